"""A mixed model's variances, its groups' effects, and tests of its random terms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
import polars as pl

from modsel.display.blocks import Block, Line, Note
from modsel.display.layouts import matrix_grid
from modsel.display.result import Result
from modsel.display.tables import TestTable, boundary_p_value, chi_squared_test
from modsel.errors import ModselError, check_choice
from modsel.formula.random_terms import RandomTerm
from modsel.formula.terms import margins
from modsel.models.fit import Fit
from modsel.models.mixed.base import MixedFit, Spread
from modsel.models.mixed.limits import drawn_responses
from modsel.models.mixed.printing import spread_grid
from modsel.models.parameters import quantile

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_PRINTED = 200


@dataclass(frozen=True, eq=False)
class VarianceComponents(Result):
    """The variances and covariances of the random effects."""

    _spreads: Sequence[Spread]

    @cached_property
    def _table(self) -> pl.DataFrame:
        """group, term1, term2, vcov, sdcor. With ``term2``, a covariance and a correlation."""
        rows = [(s.group, *(*s.effects, None, None)[:2], *s[2:]) for s in self._spreads]
        texts = dict.fromkeys(("group", "term1", "term2"), pl.String)
        schema = {**texts, "vcov": pl.Float64, "sdcor": pl.Float64}
        return pl.DataFrame(rows, schema, orient="row").fill_nan(None)

    def blocks(self) -> Sequence[Block]:
        return [spread_grid(self._spreads, variances=False, digits=5)]


def var_corr(fit: Fit) -> VarianceComponents:
    """Return the variances, standard deviations and correlations of a mixed model.

    Matches lme4's ``VarCorr``, and ``table`` its ``as.data.frame``, with the residual included.

    Parameters
    ----------
    fit : Fit
        From ``lmer`` or ``glmer``.

    Returns
    -------
    VarianceComponents

    Examples
    --------
    >>> import modsel as ms
    >>> data = {"y": [1, 2, 4, 5, 8, 9], "g": list("aabbcc")}
    >>> ms.var_corr(ms.lmer("y ~ (1 | g)", data)).table["vcov"].round(3).to_list()
    [12.083, 0.5]
    """
    return VarianceComponents(_mixed(fit, "var_corr").spreads)


@dataclass(frozen=True, eq=False)
class GroupEffects(Result):
    """Each group's conditional modes. The table has group, level, term, estimate, std_error."""

    _table: pl.DataFrame

    def blocks(self) -> Sequence[Block]:
        blocks: list[Block] = []
        for (group,), rows in self._table.group_by("group", maintain_order=True):
            parts = rows.partition_by("term", maintain_order=True)
            levels = parts[0]["level"].head(MOST_PRINTED).to_list()
            columns = {part["term"][0]: part["estimate"].head(MOST_PRINTED) for part in parts}
            blocks += [Line(f"${group}"), matrix_grid(levels, columns), Line()]
            if (count := parts[0].height) > MOST_PRINTED:
                blocks.append(Note(f"`{group}` has {count:,} groups; `.table` holds them all."))
        groups = " ".join(
            f'"{group}"' for group in self._table["group"].unique(maintain_order=True)
        )
        return [*blocks, Line(f"with conditional variances for {groups} ")]

    def plot(self) -> "Figure":
        """Draw each effect's groups in order, with 95% intervals: a caterpillar plot."""
        from modsel.display.group_plots import caterpillar_plot

        return caterpillar_plot(
            [
                (
                    f"{term} | {group}",
                    rows["level"].to_list(),
                    rows["estimate"].to_numpy(),
                    quantile(0.95) * rows["std_error"].to_numpy(),
                )
                for (group, term), rows in self._table.group_by(
                    "group", "term", maintain_order=True
                )
            ]
        )


def ranef(fit: Fit) -> GroupEffects:
    """Return how each group differs from a typical one, with conditional standard errors.

    Matches lme4's ``ranef``, and ``table`` its ``as.data.frame``. The errors take the coefficients
    and the variances as known.

    Parameters
    ----------
    fit : Fit
        From ``lmer`` or ``glmer``.

    Returns
    -------
    GroupEffects

    Examples
    --------
    >>> import modsel as ms
    >>> data = {"y": [1, 2, 4, 5, 8, 9], "g": list("aabbcc")}
    >>> ms.ranef(ms.lmer("y ~ (1 | g)", data)).table["estimate"].round(2).to_list()
    [-3.27, -0.33, 3.59]
    """
    mixed = _mixed(fit, "ranef")
    structure, frames = mixed.structure, []
    found = zip(structure.blocks, mixed.standardised_modes, mixed.mode_covariances, strict=True)
    for block, modes, covariances in sorted(
        found, key=lambda one: structure.groupings.index(one[0].grouping)
    ):
        grouping, scaling = block.grouping, block.scaling
        levels = pl.Series(grouping.levels).gather(grouping.order)
        for name, combination in zip(block.names, scaling.T, strict=True):
            variances = np.maximum(covariances @ combination @ combination, 0.0)
            columns = {"group": grouping.name, "level": levels, "term": name}
            numbers = {"estimate": modes @ combination, "std_error": np.sqrt(variances)}
            frames.append(
                pl.DataFrame(columns | {k: v[grouping.order] for k, v in numbers.items()})
            )
    return GroupEffects(pl.concat(frames))


def ranova(
    fit: Fit, method: Literal["mixture", "bootstrap"] = "mixture", draws: int = 999, seed: int = 1
) -> TestTable:
    """Test each random term, or each slope of one, by the likelihood ratio without it.

    Matches lmerTest's ``ranova``, which keeps REML. A variance of 0 is the end of its range, where
    plain χ² overstates the p-value, so the reference here is a mixture of χ² or a simulation.

    Parameters
    ----------
    fit : Fit
        From ``lmer`` or ``glmer``.
    method : {"mixture", "bootstrap"}
        The parametric bootstrap is slower, and more accurate with few groups.
    draws, seed : int
        How many responses the bootstrap draws from each simpler model, and its seed.

    Returns
    -------
    TestTable

    Examples
    --------
    >>> import modsel as ms
    >>> data = {"y": [1, 2, 4, 5, 8, 9], "g": list("aabbcc")}
    >>> round(ms.ranova(ms.lmer("y ~ (1 | g)", data)).table["p_value"][1], 4)
    0.0035
    """
    full = _mixed(fit, "ranova")
    check_choice("method", method, ["mixture", "bootstrap"])
    simpler = {name: full.with_random(terms) for name, terms in _reductions(full)}
    k, loglik = np.array([(one.k, one.loglik) for one in (full, *simpler.values())]).T
    statistic = np.append(np.nan, np.maximum(2 * (loglik[0] - loglik[1:]), 0.0))
    df = np.append(np.nan, k[0] - k[1:])
    p_value, notes = chi_squared_test(statistic, df), []
    caution = "R refers a variance that is tested at 0 to plain χ², which overstates its p-value."
    if method == "bootstrap":
        notes.append(Note(f"The p-values are from {draws:,} parametric bootstrap draws."))
        for i, null in enumerate(simpler.values(), 1):
            p_value[i] = _simulated_p_value(full, null, statistic[i], draws, seed)
    elif not full.model.conventions.follows_r(caution):
        notes.append(Note("A variance tested at 0 is referred to a mixture of χ²."))
        for i, null in enumerate(simpler.values(), 1):
            lost = len(full.boundaries) - len(null.boundaries)
            p_value[i] = boundary_p_value(statistic[i], int(df[i]), lost)
    title = Line("ANOVA-like table for random-effects: Single term deletions\n\nModel:")
    columns = {"npar": k, "logLik": loglik, "AIC": 2 * (k - loglik), "LRT": statistic, "Df": df}
    heading: list[Block] = [*notes, title, Line(full.formula, code=True)]
    return TestTable(heading, ["<none>", *simpler], columns | {"Pr(>Chisq)": p_value})


def _simulated_p_value(
    full: MixedFit, null: MixedFit, statistic: float, draws: int, seed: int
) -> float:
    ratios = np.concatenate(
        [
            2 * (full.refitted_logliks(responses) - null.refitted_logliks(responses))
            for responses in drawn_responses(null, draws, seed)
        ]
    )
    # A draw that could not be fitted counts as extreme, so that it never makes a test significant.
    return float(1 + np.count_nonzero(~(ratios < statistic - 1e-7))) / (1 + draws)


def _reductions(fit: MixedFit) -> Iterator[tuple[str, list[RandomTerm]]]:
    """Name each effect that can go, and give the random terms that are left without it."""
    terms = fit.structure.terms
    for position, term in enumerate(terms):
        left, others = term.left, [*terms[:position], *terms[position + 1 :]]
        has_factor = any(fit.frame.variables[v].levels for own in left.terms for v in own)
        if not left.terms:
            yield term.text.replace("||", "|"), others
        elif not term.correlated and left.intercept and not has_factor:
            yield f"(1 | {term.group})", [*others, term.keeping(left.terms, intercept=False)]
        held = {i for inner in margins(left.terms) for i in inner if term.correlated or has_factor}
        for i, label in enumerate(left.labels):
            if i in held:
                continue
            rest = left.terms[:i] + left.terms[i + 1 :]
            # The levels of a factor that are free to correlate include a shared intercept.
            spanned = term.correlated and all(fit.frame.variables[v].levels for v in left.terms[i])
            intercept = left.intercept or spanned
            kept = [term.keeping(rest, intercept=intercept)] if rest or intercept else []
            where = term.text if term.correlated else f"(0 + {label} | {term.group})"
            yield f"{label} in {where}", [*others, *kept]


def _mixed(fit: object, function: str) -> MixedFit:
    if not (isinstance(fit, MixedFit) and fit.structure.blocks):
        what = f"`{fit.formula}` has none" if isinstance(fit, Fit) else "this is no fitted model"
        raise ModselError(
            f"`{function}` needs a model with random terms, but {what}. Fit one with `lmer` or "
            "`glmer`, as in `y ~ x + (1 | group)`."
        )
    return fit
