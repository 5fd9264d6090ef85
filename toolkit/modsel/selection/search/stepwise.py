"""Stepwise search."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Generic, Literal

import numpy as np
import polars as pl

from modsel.display.blocks import Block, Figure, Line, Note, as_text
from modsel.display.layouts import anova_grid, matrix_grid
from modsel.display.numbers import number
from modsel.display.result import Result
from modsel.display.tables import frame_of, renamed
from modsel.errors import ModselError, check_choice
from modsel.formula.frame import LeftOut
from modsel.formula.terms import Formula
from modsel.inference.comparable import check_fit
from modsel.inference.criteria import Criterion, CriterionName
from modsel.inference.single_terms import check_within, model_text
from modsel.jobs import single_threaded_blas
from modsel.models.candidates import REFITTED_BY_ML, Candidates, candidates_for, on_common_rows
from modsel.models.fit import Fit, FitType
from modsel.models.options import Scope, check_count, check_number, scope_terms
from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.search.results import Scores, joined
from modsel.rlang.rounding import r_round
from modsel.selection.search.steps import Round, StepwiseSearch

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Picture


def step_aic(
    fit: FitType,
    upper: Scope | None = None,
    lower: Scope | None = None,
    direction: Literal["backward", "forward", "both"] | None = None,
    k: float = 2,
    criterion: CriterionName = "aic",
    *,
    c_hat: float | None = None,
    steps: int = 1000,
) -> "Stepwise[FitType]":
    """Add or drop one term at a time, for as long as the criterion falls.

    Matches ``MASS::stepAIC``. Every candidate uses the rows that are complete for the whole scope,
    and gets its exact AIC.

    Parameters
    ----------
    fit : Fit
        The start. Its random terms and error structure stay, and REML gives way to ML.
    upper, lower : str, Fit or list of str, optional
        The largest and the smallest model allowed, as formulas in which ``.`` is the start.
    direction : {"backward", "forward", "both"}, optional
        By default backward if there is no scope, and otherwise both.
    k : float
        AIC's penalty for each parameter.
    criterion, c_hat
        As for ``aictab``. AIC is on the scale of ``extract_aic``, and the others on that of
        ``aicc`` and ``bic``.
    steps : int
        The most steps to take.

    Returns
    -------
    Stepwise

    Examples
    --------
    >>> import modsel as ms
    >>> step = ms.step_aic(ms.lm("time ~ 1", ms.dataset("hills")), upper="~ dist + climb")
    >>> step.table["step"].to_list(), step.final.formula
    (['', '+ dist', '+ climb'], 'time ~ dist + climb')
    """
    check_fit(fit)
    unscoped = upper is None and lower is None
    direction = direction or ("backward" if unscoped else "both")
    check_choice("direction", direction, ["backward", "forward", "both"])
    check_number("k", k)
    check_count("steps", steps, 0)
    start = fit.model.formula
    largest = start if upper is None else start.widened(scope_terms(upper))
    smallest = start.widened([] if lower is None else scope_terms(lower))
    if direction == "forward" or (direction == "both" and not start.terms):
        _check_room(fit, largest, upper, direction)
    check_within(start, largest, ("The starting model", "`upper`"))
    check_within(smallest, start, ("`lower`", "the starting model"))
    adding = direction != "backward" and (upper is not None or unscoped)
    notes = [REFITTED_BY_ML] * (fit.likelihood.method == "REML")
    fit = on_common_rows(fit.by_ml(), largest) if adding else fit.by_ml()
    chosen = Criterion.choose(criterion, c_hat, [fit], largest)
    if k != 2 and chosen.name != "aic":
        raise ModselError(f"`k` is AIC's penalty, so it cannot be {k} for {chosen.label}. Omit it.")
    candidates = candidates_for(fit.with_c_hat(chosen.c_hat), scope=largest if adding else start)

    def rate(model: Formula, scores: Scores) -> Floats:
        if chosen.name == "aic":
            return candidates.step_scores(scores, k, model)
        return chosen.rate(scores).score

    kept = candidates.mask_of([smallest.terms])[0] | (direction == "forward")
    search = StepwiseSearch(candidates, ~kept, adding, rate)
    with single_threaded_blas(4 * max(len(fit.names), len(largest.terms)) ** 2):
        rounds = list(search.walk(start, steps))
    if np.isnan(rounds[0].values[0]):
        reason = chosen.objection(chosen.rate(rounds[0].scores), 0)
        raise ModselError(
            f"The search cannot start from `{start.text}`, which has no {chosen.label}: {reason}. "
            "Start from a smaller model, and search forward."
        )
    return Stepwise(candidates, chosen, tuple(rounds), tuple(notes))


def _check_room(fit: Fit, largest: Formula, upper: Scope | None, direction: str) -> None:
    """Refuse a search that can only add, if a missing scope or its ``.`` leaves nothing to add."""
    start = fit.model.formula
    if upper is None and direction == "forward":
        fit.model.conventions.object_to(
            'A forward search has nothing to add. Name the terms, as in upper="~ a + b".'
        )
    right = upper.rpartition("~")[2] if isinstance(upper, str) else ""
    if largest.terms == start.terms and re.fullmatch(r"[\s()]*\.[\s()^\d]*", right):
        fit.model.conventions.object_to(
            f"`{upper}` has nothing to add, as `.` in a scope means the terms of `{start.text}` "
            "and not the data's columns. Name the terms, or give the largest fit as `upper`."
        )


@dataclass(frozen=True, eq=False)
class Stepwise(Result, Generic[FitType]):
    """The outcome of ``step_aic``. It prints as R does: the trace, and then the final model."""

    candidates: Candidates[FitType]
    criterion: Criterion
    rounds: tuple[Round, ...]
    notes: tuple[str, ...]

    _internal: ClassVar[Sequence[str]] = ("candidates", "rounds", "trace_blocks", "visited")

    @property
    def start(self) -> FitType:
        """The first model, on the rows that the search used."""
        return self.candidates.fit

    @cached_property
    def final(self) -> FitType:
        """The model at which the search stopped, on the rows that the search used."""
        last = self.rounds[-1]
        if not last.accepted and not self.criterion.conventions.follows_r(
            "R's last step ends worse than the one before."
        ):
            last = self.rounds[-2]
        return self.start.refit(last.formula) if last.move else self.start

    @property
    def left_out(self) -> LeftOut:
        return self.start.left_out

    @cached_property
    def _table(self) -> pl.DataFrame:
        """The path: step, df, deviance, df_residual, residual_deviance and aic.

        Any other criterion follows under its own name.
        """
        return frame_of(step=self._moves).with_columns(**renamed(self._path))

    @property
    def trace(self) -> str:
        """R's trace, as text."""
        return as_text(self.trace_blocks())

    @property
    def anova(self) -> "StepPath":
        """The path, printed as R prints the ``anova`` of ``stepAIC``'s result."""
        initial, final = model_text(self.start), model_text(self.final)
        heading = Line(
            f"Stepwise Model Path \nAnalysis of Deviance Table\n\nInitial Model:\n{initial}\n\n"
            f"Final Model:\n{final}\n\n"
        )
        return StepPath(
            self.table, [heading, matrix_grid(None, {"Step": self._moves, **self._path}, na="")]
        )

    def visited(self) -> tuple[Bools, Scores]:
        """Return the terms and scores of the models on the path, or one step from its end."""
        candidates, path = self.candidates, [here for here in self.rounds if here.accepted]
        *earlier, last = path
        moves = [here.term(here.choice) for here in earlier]
        moves += map(last.term, range(1, len(last.values)))
        marks = candidates.mask_of([path[0].formula.terms, *([term] for term in moves)])
        np.logical_xor.accumulate(marks[: len(path)], out=marks[: len(path)])
        marks[len(path) :] ^= marks[len(path) - 1]
        # As in R, a neighbour was scored without the recoding that its own formula might get.
        alike = last.formula.intercept and all(len(term) == 1 for term in candidates.terms)
        ending = last.scores if alike else candidates.scores(marks[len(earlier) :])
        scores = joined([*(here.scores.of(slice(1)) for here in earlier), ending])
        distinct = {row.tobytes(): model for model, row in enumerate(marks)}
        models = np.array([distinct[key] for key in sorted(distinct)])
        return marks[models], scores.of(models)

    def trace_blocks(self) -> list[Block]:
        label, blocks = self.criterion.label, list[Block]()
        for here in self.rounds:
            value = float(here.values[0])
            figure = Figure(label, value, number(r_round(value, 2)))
            blocks += [
                Line("\nStep:  " if here.move else "Start:  ", f"{label}=", figure),
                Line(model_text(self.start, here.formula), code=True),
                Line(),
            ]
            if len(shown := here.shown):
                columns = self.candidates.changes(here.scores) | {label: here.values}
                rows = [here.label(row) for row in shown.tolist()]
                blocks += anova_grid(rows, {name: c[shown] for name, c in columns.items()})
        return blocks

    def blocks(self) -> Sequence[Block]:
        notes = [*[str(self.left_out)] * bool(self.left_out), *self.notes, *self.criterion.notes]
        if self.criterion.name == "aic" and self.candidates.step_note:
            notes.append(self.candidates.step_note)
        return [*map(Note, notes), *self.trace_blocks(), *self.final.blocks()]

    def plot(self) -> "Picture":
        """Draw the criterion along the path."""
        from modsel.display.selection_plots import path_plot

        return path_plot(self._moves, self._path[self.criterion.label], self.criterion.label)

    @property
    def _moves(self) -> list[str]:
        return [here.move for here in self.rounds if here.accepted]

    @cached_property
    def _path(self) -> dict[str, Floats]:
        taken = [here for here in self.rounds if here.accepted]
        scores = joined([here.scores.of(slice(1)) for here in taken])
        df = (self.start.nobs - scores.rank).astype(float)
        columns = {
            "Df": np.abs(np.diff(df, prepend=np.nan)),
            "Deviance": np.abs(np.diff(scores.deviance, prepend=np.nan)),
            "Resid. Df": df,
            "Resid. Dev": scores.deviance,
        }
        if self.criterion.name != "aic" and self.start.likelihood.method != "quasi":
            columns["AIC"] = self.candidates.step_scores(scores, 2)
        return columns | {self.criterion.label: np.array([here.values[0] for here in taken])}


@dataclass(frozen=True, eq=False)
class StepPath(Result):
    """A stepwise path."""

    _table: pl.DataFrame
    printout: Sequence[Block]

    def blocks(self) -> Sequence[Block]:
        return self.printout
