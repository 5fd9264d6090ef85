"""Several fits in one table, a column for each, as papers print them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import polars as pl

from modsel.display.blocks import Block, Column, Grid, Line, Note
from modsel.display.paper.columns import interval
from modsel.display.paper.rounding import MINUS, estimate_decimals, fixed
from modsel.display.paper.table import BLANK, PaperColumn, PaperTable
from modsel.display.result import Result
from modsel.errors import ModselError, check_choice, check_level, listing
from modsel.models.likelihood import penalty

Uncertainty = Literal["se", "ci"]

#: The rows beneath the coefficients: each one's column in the table, its label and its decimals.
_FOOT = (("nobs", "n", 0), ("k", "K", 0), ("loglik", "Log-likelihood", 2), ("aicc", "AICc", 2))
_TYPES = {"nobs": pl.Int64, "k": pl.Int64, "loglik": pl.Float64, "aicc": pl.Float64}


class Tidy(Protocol):
    """A fit of any class."""

    def tidy(self, *, conf: bool, level: float) -> pl.DataFrame: ...
    def glance(self) -> pl.DataFrame: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class SideBySide(Result):
    """The coefficients of several fits.

    ``table`` has a row for each coefficient of each model: model, component (if any model comes
    in parts), term, estimate, std_error, lower and upper (if shown), p_value, and the model's nobs,
    k, loglik and aicc.
    """

    _table: pl.DataFrame
    show: Uncertainty
    level: float
    notes: tuple[str, ...]

    def paper_tables(self) -> list[PaperTable]:
        columns, breaks = self._layout()
        return [PaperTable(columns, [self._legend, *self.notes], breaks=breaks)]

    def blocks(self) -> Sequence[Block]:
        (terms, *models), _ = self._layout()
        columns = [Column(m.heading, [c.replace(MINUS, "-") for c in m.cells]) for m in models]
        return [*map(Note, self.notes), Grid(terms.cells, columns, gap=2), Line(self._legend)]

    @property
    def _legend(self) -> str:
        spread = (
            "standard errors"
            if self.show == "se"
            else f"{100 * self.level:g}% confidence intervals"
        )
        return f"Estimates, with {spread} in parentheses. K, number of estimated parameters."

    def _layout(self) -> tuple[list[PaperColumn], list[int]]:
        """Return the columns, and the rows at which a new part begins."""
        by_term: dict[tuple[str, str], dict[str, dict[str, Any]]] = {}
        by_model: dict[str, dict[str, Any]] = {}
        for row in self._table.iter_rows(named=True):
            by_model[row["model"]] = row
            if row["term"] is not None:
                key = (row.get("component", "mean"), row["term"])
                by_term.setdefault(key, {})[row["model"]] = row
        parts = list(dict.fromkeys(["mean", *(part for part, _ in by_term)]))
        keys = sorted(by_term, key=lambda key: (parts.index(key[0]), key[1] != "(Intercept)"))

        labels = [term if part == "mean" else f"{part}: {term}" for part, term in keys]
        rows = [self._cells(by_term[key]) for key in keys]
        columns = [PaperColumn("Term", [*labels, *(name for _, name, _ in _FOOT)], numeric=False)]
        for model, whole in by_model.items():
            foot = [fixed(whole[column], decimals) for column, _, decimals in _FOOT]
            columns.append(PaperColumn(model, [*(row.get(model, "") for row in rows), *foot]))
        breaks = [i for i in range(1, len(keys)) if keys[i][0] != keys[i - 1][0]]
        return columns, [*breaks, len(keys)]

    def _cells(self, rows: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
        """Round one term's estimates alike, so that they can be compared across the models."""
        estimates, errors = (
            [row[key] for row in rows.values()] for key in ("estimate", "std_error")
        )
        cells = {}
        for (model, row), decimals in zip(
            rows.items(), estimate_decimals(estimates, errors), strict=True
        ):
            if self.show == "se":
                spread = fixed(row["std_error"], decimals)
            else:
                spread = interval((row["lower"], row["upper"]), decimals)
            cells[model] = fixed(row["estimate"], decimals) + f" ({spread})" * (spread != BLANK)
        return cells


def side_by_side(
    fits: Mapping[str, Tidy], *, show: Uncertainty = "se", level: float = 0.95
) -> SideBySide:
    """Set the coefficients of several fits side by side, as R's ``modelsummary`` does.

    Parameters
    ----------
    fits : mapping
        Fits of any class, each under the heading of its column.
    show : {"se", "ci"}
        What follows each estimate: its standard error, or the interval that its ``confint`` gives.
    level : float
        The confidence level.

    Returns
    -------
    SideBySide
        The estimates, above each model's n, K, log-likelihood and AICc. ``save`` writes it.

    Examples
    --------
    >>> import modsel as ms
    >>> hills = ms.dataset("hills")
    >>> fits = {"flat": ms.lm("time ~ dist", hills), "steep": ms.lm("time ~ dist + climb", hills)}
    >>> side_by_side(fits)
                            flat            steep
    (Intercept)     -4.84 (5.76)     -8.99 (4.30)
    dist             8.33 (0.62)      6.22 (0.60)
    climb                         0.0110 (0.0021)
    n                         35               35
    K                          3                4
    Log-likelihood       -153.41          -142.11
    AICc                  313.59           293.56
    Estimates, with standard errors in parentheses. K, number of estimated parameters.
    """
    check_choice("show", show, ("se", "ci"))
    check_level(level)
    if not isinstance(fits, Mapping) or not fits:
        raise ModselError(
            '`fits` must name one fit or more, as in `{"area": first, "both": second}`. From a set '
            "of models, take `{name: models[name] for name in models.head(3)}`."
        )
    if others := [name for name, fit in fits.items() if not hasattr(fit, "glance")]:
        raise ModselError(f"There is no fit under {listing(others)}. Fit each model first.")
    frames, notes = [], []
    for name, fit in fits.items():
        glance = fit.glance().row(0, named=True)
        whole = _whole_fit(glance)
        notes += _cautions(name, glance, whole)
        coefficients = _coefficients(fit.tidy(conf=show == "ci", level=level))
        columns = {key: pl.lit(value, _TYPES[key]) for key, value in whole.items()}
        frames.append(coefficients.select(pl.lit(str(name)).alias("model"), pl.all(), **columns))
    table = pl.concat(frames, how="vertical_relaxed")
    if (table["component"] == "mean").all():
        table = table.drop("component")
    if table["nobs"].n_unique() > 1:
        notes.append("The models were fitted to different rows, so their AICc cannot be compared.")
    elif len(fits) > 1 and len({_response(fit) for fit in fits.values()}) > 1:
        notes.append("The models have different responses, so their AICc cannot be compared.")
    return SideBySide(_table=table, show=show, level=level, notes=tuple(notes))


def _response(fit: Tidy) -> str:
    return str(getattr(fit, "formula", "")).partition("~")[0].strip()


def _coefficients(tidy: pl.DataFrame) -> pl.DataFrame:
    if tidy.is_empty():  # A model with no coefficients still has a likelihood to show.
        tidy = tidy.clear(1)
    component = "component" if "component" in tidy.columns else pl.lit("mean").alias("component")
    limits = [name for name in ("lower", "upper") if name in tidy.columns]
    return tidy.select(component, "term", "estimate", "std_error", *limits, "p_value")


def _whole_fit(glance: Mapping[str, Any]) -> dict[str, Any]:
    n, k, aic = glance["nobs"], glance["k"], glance["aic"]
    known = aic is not None and math.isfinite(aic)
    # The AIC is by maximum likelihood even for a REML fit, so the log-likelihood is taken from it.
    return {
        "nobs": n,
        "k": k,
        "loglik": k - aic / 2 if known else None,
        "aicc": aic - 2 * k + float(penalty("aicc", k, n)) if known and n > k + 1 else None,
    }


def _cautions(name: str, glance: Mapping[str, Any], shown: Mapping[str, Any]) -> list[str]:
    notes = []
    if shown["aicc"] is None:
        why = "no finite likelihood" if shown["loglik"] is None else "too few rows for its K"
        notes.append(f"Model {name} has {why}, and so no AICc.")
    elif not math.isclose(shown["loglik"], glance["loglik"], rel_tol=1e-9, abs_tol=1e-9):
        notes.append(f"The log-likelihood and AICc of model {name} are by maximum likelihood.")
    if (glance.get("c_hat") or 1) != 1:
        notes.append(f"The errors of model {name} allow for ĉ = {glance['c_hat']:.2f}.")
    return notes
