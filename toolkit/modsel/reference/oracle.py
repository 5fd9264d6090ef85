"""A linear model's true values, to settle a dispute between two floating-point programs."""

from collections.abc import Iterable, Mapping
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import polars as pl

from modsel.display.blocks import Block, Column, Grid, Line, Note
from modsel.display.result import Result
from modsel.errors import ModselError
from modsel.inference import criteria
from modsel.inference.vif import vif
from modsel.models.linear.model import LinearFit
from modsel.reference.cases import Answer, Case, Model
from modsel.reference.comparison import digits_of
from modsel.reference.rational import RationalFit
from modsel.reference.recomputing import fit_model
from modsel.reference.report import digits_column
from modsel.reference.tolerances import floors

MAX_COLUMNS = 40
MAX_CELLS = 1_000_000
QUANTITIES = ["estimate", "std_error", "rss", "vif", "loglik", "aic", "aicc", "bic"]

_REPORTED = Context(prec=30)
_WORKING = Context(prec=60)
_PI = Decimal("3.14159265358979323846264338327950288419716939937510582097494459")

Exact = Mapping[str, list[Decimal | None]]


class ExactFit(Result):
    """A linear model solved in rational arithmetic, and reported to 30 digits.

    The problem solved is the one that a program sees: the design's columns as doubles, less any
    that the fit found aliased. Only logarithms and square roots are rounded, at 60 digits.

    Attributes
    ----------
    values : mapping
        Lists of ``Decimal`` by quantity, with None where there is no finite value.

    Examples
    --------
    >>> import modsel as ms
    >>> line = ms.lm("y ~ x", {"x": [0, 1, 2], "y": [0, 1, 1]})
    >>> ExactFit(line).values["rss"]
    [Decimal('0.166666666666666666666666666667')]
    """

    def __init__(self, fit: LinearFit) -> None:
        width, count = fit.design.width, fit.frame.count
        if width > MAX_COLUMNS or width * count > MAX_CELLS:
            raise ModselError(
                f"Exact arithmetic takes at most {MAX_COLUMNS} columns and {MAX_CELLS:,} cells, "
                f"but `{fit.formula}` has {width} columns of {count:,} rows. Use a smaller model."
            )
        self.fit = fit
        with localcontext(_WORKING):
            self.values: Exact = {
                quantity: [None if value is None else _REPORTED.plus(value) for value in values]
                for quantity, values in _solve(fit).items()
            }

    @cached_property
    def _table(self) -> pl.DataFrame:
        """quantity, term, the ``exact`` value as text, and the ``digits`` that modsel has right."""
        rows = [
            (quantity, term, "NA", None)
            if true is None
            else (quantity, term, f"{true or 0:g}", _correct(value, true))
            for quantity, values in self.values.items()
            for (term, value), true in zip(_by_modsel(self.fit, quantity), values, strict=True)
        ]
        schema = {"quantity": str, "term": str, "exact": str, "digits": float}
        return pl.DataFrame(rows, schema=schema, orient="row")

    def blocks(self) -> list[Block]:
        quantities, terms, exact, digits = (column.to_list() for column in self.table)
        labels = [f"{quantity} {term}" for quantity, term in zip(quantities, terms, strict=True)]
        columns = [Column("exact", exact, left=True), digits_column("modsel's digits", digits)]
        notes = [Note(str(self.fit.left_out))] if self.fit.left_out else []
        return [*notes, Line(self.fit.formula, code=True), Line(), Grid(labels, columns, gap=2)]


def _by_modsel(fit: LinearFit, quantity: str) -> list[tuple[Any, ...]]:
    """Return modsel's own values of a quantity, each after its term."""
    if quantity in ("estimate", "std_error"):
        return fit.tidy().select("term", quantity).rows()
    if quantity == "vif":
        return vif(fit).table.select("term", "vif").rows()
    if quantity in ("rss", "loglik"):
        return [("", fit.deviance if quantity == "rss" else fit.loglik)]
    try:
        return [("", getattr(criteria, quantity)(fit))]
    except ModselError:  # The fit is so nearly perfect that modsel does not rank it.
        return [("", None)]


def _decimal(value: Fraction) -> Decimal:
    return Decimal(value.numerator) / value.denominator


def _solve(fit: LinearFit) -> Exact:
    design, observed, kept = fit.design, fit.observed, fit.parameters.kept
    offsets = np.zeros(len(observed.y)) if observed.offset is None else observed.offset
    response = [Fraction(y) - Fraction(o) for y, o in zip(observed.y, offsets, strict=True)]
    weights = observed.weights.tolist()
    solved = RationalFit(design.columns()[kept].tolist(), response, weights)
    n, k, rss = fit.nobs, fit.rank + 1, _decimal(solved.rss)

    def in_place(values: Iterable[Decimal]) -> list[Decimal | None]:
        remaining = iter(values)
        return [next(remaining) if is_kept else None for is_kept in kept]

    found = {"estimate": in_place(map(_decimal, solved.estimates))}
    if n > fit.rank:
        variances = (_decimal(v) * rss / (n - fit.rank) for v in solved.unscaled_variances)
        found["std_error"] = in_place(variance.sqrt() for variance in variances)
    found["rss"] = [rss]
    if kept.all() and len(fit.terms) > 1:
        factors = (
            solved.inflation(list(span), intercept=design.intercept) for span in design.spans
        )
        found["vif"] = [*map(_decimal, factors)]
    if rss:
        with localcontext(Emin=-(10**15), Emax=10**15):
            log_weights = prod((Decimal(w) for w in weights if w), start=Decimal(1)).ln()
        misfit = n * ((2 * _PI * rss / n).ln() + 1) - log_weights
        found |= {"loglik": [-misfit / 2], "aic": [misfit + 2 * k]}
        if n > k + 1:
            found["aicc"] = [misfit + Decimal(2 * k * n) / (n - k - 1)]
        found["bic"] = [misfit + k * Decimal(n).ln()]
    return found


def _correct(value: float | None, true: Decimal, floor: float = 0.0) -> float:
    if value is None or not np.isfinite(value):
        return 0.0
    return digits_of(
        float(abs(_WORKING.subtract(Decimal(value), true))), max(float(abs(true)), floor)
    )


class Oracle:
    """Answers cases exactly, solving each model once."""

    def __init__(self) -> None:
        self._solved: dict[tuple[str, Model], Exact] = {}

    def answer(self, case: Case, data: pl.DataFrame) -> Exact:
        """Return those of a case's quantities that are known exactly."""
        if case.iterated or case.function not in ("lm", "vif", "aic", "aicc", "bic"):
            return {}
        for model in case.models:
            if (case.data, model) not in self._solved:
                self._solved[case.data, model] = ExactFit(fit_model(model, data)).values
        solved = [self._solved[case.data, model] for model in case.models]
        return {
            quantity: [value for values in solved for value in values[quantity]]
            for quantity in QUANTITIES
            if quantity in case.expected
        }

    def grade(
        self, answered: Iterable[tuple[Case, Answer, pl.DataFrame]], name: str
    ) -> pl.DataFrame:
        """Return, for each quantity, the fewest digits that R and the answers have right."""
        rows = [
            (quantity, _correct(by_r, true, floor), _correct(given, true, floor))
            for case, answer, data in answered
            for quantity, exact in self.answer(case, data).items()
            if len(answer.get(quantity, ())) == len(exact)
            for true, by_r, given, floor in zip(
                exact,
                case.expected[quantity],
                answer[quantity],
                floors(case, quantity),
                strict=True,
            )
            if true is not None
        ]
        schema = {"quantity": pl.Enum(QUANTITIES), "R": pl.Float64(), name: pl.Float64()}
        return (
            pl.DataFrame(rows, schema=schema, orient="row")
            .group_by("quantity")
            .agg(pl.len().alias("numbers"), pl.col("R", name).min())
            .sort("quantity")
            .cast({"quantity": pl.String})
        )
