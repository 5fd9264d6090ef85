"""What lme4, glmmTMB and nlme have in common: variances, groups' effects and shares explained."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from modsel.formula.terms import names_in
from modsel.models.linear.model import LinearFit
from modsel.models.mixed.base import MixedFit
from modsel.models.mixed.generalised_fit import GeneralisedMixedFit
from modsel.models.mixed.printing import spread_grid
from modsel.models.mixed.random_effects import ranef
from modsel.models.parameters import Parameters
from modsel.models.prediction import Random
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Name, Node
from modsel.transcripts.comparing.precision import Precision
from modsel.transcripts.comparing.printouts import (
    Printout,
    Sentence,
    Shape,
    Table,
    plain,
    unless_missing,
    with_figures,
)
from modsel.transcripts.replay.classes.optimised import Optimised
from modsel.transcripts.replay.model import Classical
from modsel.transcripts.replay.objects import List, Result
from modsel.transcripts.replay.printing import named, table_of
from modsel.transcripts.replay.registry import method
from modsel.transcripts.replay.unknown import Unknown, need
from modsel.transcripts.replay.values import Frame, Value, Vec, matrix, vec

#: The error of a variance near 0, as a share of all the variance.
_LEAST_VARIANCE = 1e-5
_R2 = ["R2m", "R2c"]


class Mixed(Optimised):
    fit: MixedFit
    stable_fit: MixedFit
    bar = "groups"

    @property
    def sigma(self) -> float:
        """The residual standard deviation, which R gives as 1 where a family has none."""
        return (self.fit.residual_variance or 1.0) ** 0.5

    def assess(self) -> None:
        super().assess()
        fit = self.fit
        counts = "|".join(map(re.escape, fit.group_counts))
        self.precision = [Precision(counts), *self.precision] if counts else self.precision
        # In the data frame of ``VarCorr``, covariances and correlations stand among the others.
        largest = max((spread.covariance for spread in fit.spreads), default=0.0)
        gap = self.gaps.deviation
        for row, spread in enumerate(fit.spreads, 1):
            if len(spread.effects) == 2:
                own = {"vcov": gap * largest, "sdcor": gap}
                crossed = [Precision(name, absolute=x, rows=str(row)) for name, x in own.items()]
                self.precision = [*crossed, *self.precision]
        if any(block.size > 1 and block.label in fit.singular for block in fit.structure.blocks):
            self.caveat = "the fit is singular, and R's optimiser may stop at another boundary"

    def _least_deviation(self) -> float:
        deviations = [spread.value for spread in self.fit.spreads if len(spread.effects) < 2]
        total = sum(x * x for x in deviations) + (self.fit.residual_variance is None)
        error = _LEAST_VARIANCE * total
        return error / max(math.sqrt(error), 2 * min(deviations, default=math.inf))

    @property
    def averaged(self) -> Parameters:
        return replace(self.fit.parameters, df=float(self.fit.df_residual))

    def predictors(self, *, groups: bool) -> Iterator[Node]:
        yield from super().predictors(groups=groups)
        for term in self.fit.structure.terms if groups else ():
            yield from map(Name, names_in(term.node))

    def spread_table(self, digits: int = 4) -> Table:
        """Describe the variances, the standard deviations and the correlations."""
        grid = spread_grid(self.fit.spreads, variances=True, digits=digits)
        named = [replace(column, name=column.name or "Corr") for column in grid.columns]
        (table,) = self.shapes([replace(grid, columns=named)], coefficients=True)
        assert isinstance(table, Table)
        # R shows some correlation even for an effect that does not vary, where the engine has none.
        table = with_figures(table, unless_missing)
        return replace(table, columns=[column.name for column in grid.columns])

    def with_spreads(self, shapes: Sequence[Shape]) -> list[Shape]:
        """Put ``spread_table`` in place of the engine's, some of whose columns have no heading."""
        return [
            self.spread_table() if isinstance(s, Table) and s.columns[:1] == ["Groups"] else s
            for s in shapes
        ]

    def variances(self) -> Result:
        """Return lme4's ``VarCorr``, which prints as a table and lists each grouping's matrix."""
        spreads = self.stable_fit.spreads
        effects = [[*self.relabelled(spread.effects), None, None] for spread in spreads]
        columns = {
            "grp": vec([spread.group for spread in spreads]),
            "var1": Vec(vec([own[0] for own in effects]).strings()),
            "var2": Vec(vec([own[1] for own in effects]).strings()),
            "vcov": vec([spread.covariance for spread in spreads]),
            "sdcor": vec([spread.value for spread in spreads]),
        }
        matrices = {
            block.name: matrix(values, *[self.relabelled(block.names)] * 2)
            for block, values in zip(self.fit.structure.blocks, self.fit.covariances, strict=True)
        }
        source = Variances(Frame.of(columns))
        result = Result.showing(self.spread_table(5), content=List.of(matrices), source=source)
        return replace(result, attributes={"sc": vec(self.sigma)})

    def group_effects(self, *, with_fixed: bool = False) -> dict[str, Frame]:
        """Return each grouping's conditional modes, or their sums with the coefficients."""
        found, fixed = {}, self.estimates()
        for (group,), rows in ranef(self.fit).table.group_by("group", maintain_order=True):
            parts = rows.partition_by("term", maintain_order=True)
            levels = parts[0]["level"].to_list()
            names = self.relabelled(part["term"][0] for part in parts)
            columns = {n: part["estimate"].to_numpy() for n, part in zip(names, parts, strict=True)}
            if with_fixed:
                values = dict(zip(fixed.names or [], fixed.floats(), strict=True))
                need(columns.keys() <= values.keys(), "`coef` with an effect that is only random")
                columns = {n: x + columns.get(n, np.zeros(len(levels))) for n, x in values.items()}
            found[str(group)] = Frame.of(columns, levels)
        return found

    def shares(self) -> dict[str, dict[str, float]]:
        """Return Nakagawa's R² and the ICC, by the name of each method."""
        fit = self.fit
        need(fit.structure.blocks and len(fit.parameters.parts) == 1, "the R² of such a model")
        need(not fit.model.formula.offsets, "the R² of a model with an offset")
        if isinstance(fit, GeneralisedMixedFit) and fit.distribution != "gaussian":
            need(fit.distribution in ("binomial", "poisson", "negbin"), "this family's R²")
            return {row.pop("method"): row for row in fit.r_squared().iter_rows(named=True)}
        need(fit.frame.weights is None, "the R² of a weighted model")
        return {"": fit.variance_shares(fit.residual_variance or 0.0)}


@dataclass(frozen=True, eq=False)
class Variances:
    """The data frame to which a ``VarCorr`` converts."""

    frame: Frame


@method("as.data.frame", "data.frame", "as_tibble")
def variances_as_frame(x: Variances) -> Frame:
    return x.frame


def random_part(re_form: Node | None) -> Random:
    """Read ``re.form``, which may only keep all the random terms or leave them all out."""
    text = deparse(re_form) if re_form else "NULL"
    need(text in ("NULL", "NA", "~0"), f"`re.form = {text}`")
    return "groups" if text == "NULL" else "zero"


@method("r.squaredGLMM")
def shares_explained(object: Mixed | Classical) -> Value:
    if isinstance(object, Classical):
        fit = object.fit
        need(isinstance(fit, LinearFit) and fit.frame.weights is None, "this model's R²")
        explained = float(fit.fitted.var(ddof=1))
        return matrix([[explained / (explained + fit.dispersion)] * 2], None, _R2)
    shares = object.shares()
    values = {name: [own["r2_marginal"], own["r2_conditional"]] for name, own in shares.items()}
    names: list[str] = [
        name for name in ("theoretical", "delta", "lognormal", "trigamma") if name in values
    ]
    if "theoretical" in names:
        unknown = Unknown("a binomial model's R² by the delta method is not replayed")
        table = table_of(matrix([values[names[0]], [np.nan] * 2], [*names, "delta"], _R2))
        return Result.showing(with_figures(table, unless_missing), content=unknown)
    both = matrix([values[name] for name in names or [""]], names or None, _R2)
    older = [] if names else [named(dict(zip(_R2, values[""], strict=True)))]
    return Result(lambda: [Printout([table_of(both)], variants=[older])], both)


def _labelled(
    values: dict[str, float], fields: dict[str, float], *older: dict[str, float]
) -> Result:
    newest, *others = (
        [Sentence([f"{label}:", plain(value, label)]) for label, value in labels.items()]
        for labels in (values, *older)
    )
    content = List.of({name: vec(value) for name, value in fields.items()})
    return Result(lambda: [Printout(newest, variants=others)], content)


def _default_shares(model: Mixed) -> dict[str, float]:
    need(not model.fit.singular, "the R² of a singular fit")
    name, shares = next(iter(model.shares().items()))
    if (name and model.fit.observed.weights.max() > 1) or name == "lognormal":
        model.session.suspect("versions of performance work out this variance differently")
    return shares


@method("r2", "r2_nakagawa")
def r2(model: Mixed | Classical) -> Result:
    if isinstance(model, Classical):
        fit = model.fit
        if not isinstance(fit, LinearFit):
            raise Unknown("`r2` of a GLM is not replayed")
        fields = {"R2": fit.r_squared, "R2_adjusted": fit.adj_r_squared}
        return _labelled(dict(zip(["R2", "adj. R2"], fields.values(), strict=True)), fields)
    shares = _default_shares(model)
    fields = {"R2_conditional": shares["r2_conditional"], "R2_marginal": shares["r2_marginal"]}
    labels = ["Conditional R2", "Marginal R2"]
    return _labelled(dict(zip(labels, fields.values(), strict=True)), fields)


@method("icc")
def icc(model: Mixed) -> Result:
    shares = _default_shares(model)
    adjusted, plain_share = shares["icc"], shares["r2_conditional"] - shares["r2_marginal"]
    return _labelled(
        {"Adjusted ICC": adjusted, "Unadjusted ICC": plain_share},
        {"ICC_adjusted": adjusted, "ICC_conditional": plain_share, "ICC_unadjusted": plain_share},
        {"Adjusted ICC": adjusted, "Conditional ICC": plain_share},
    )
