"""Cross-validation of a model, of several, or of a whole way of selecting one."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import polars as pl

from modsel.display.blocks import Block, Line, Note
from modsel.display.layouts import matrix_grid
from modsel.display.result import Result
from modsel.display.tables import frame_of, frozen
from modsel.errors import ModselError
from modsel.inference.criteria import CriterionName
from modsel.models.candidates import counted_rows
from modsel.models.fit import Fit
from modsel.models.resampling import LOG_LOSS
from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.rcompat.sampling import RandomStream
from modsel.selection.resampling.costs import TITLES, CostFunction, CostName, PredictionCost
from modsel.selection.resampling.folds import (
    DEFAULT_FOLDS,
    NEVER_HELD,
    FoldPlan,
    Labels,
    check_levels,
    plan_folds,
    splits_clusters,
    stream_for,
)
from modsel.selection.resampling.held_out import FoldResults, hold_out, training_costs
from modsel.selection.resampling.selection_rules import (
    Refitting,
    SelectionRule,
    Selector,
    refits_are_quicker,
)
from modsel.selection.resampling.subjects import check_size, given_models, selection
from modsel.selection.sets.model_set import ModelSet

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from matplotlib.figure import Figure

_MOST_PRINTED = 64


def cross_validate(
    fit: Fit | ModelSet[Any] | Mapping[str, Fit] | Sequence[Fit],
    folds: int | Labels = DEFAULT_FOLDS,
    seed: int | RandomStream = 1,
    *,
    holdout: float | None = None,
    repeats: int = 1,
    groups: Labels | None = None,
    cost: CostName | CostFunction | None = None,
    select: Selector | bool | None = None,
    criterion: CriterionName | None = None,
    fixed: str | Iterable[str] | None = None,
    max_terms: int | None = None,
    executor: "Executor | None" = None,
) -> "CrossValidation":
    """Estimate how well models predict rows that they were not fitted to.

    Matches ``boot::cv.glm`` after ``set.seed(seed)``, folds included. Several models share their
    folds. A held-out row that the other rows cannot estimate is refused. The folds of a mixed or
    correlated model take whole groups, which are predicted as new groups. A proportion counts by
    its trials.

    Parameters
    ----------
    fit : Fit, ModelSet, or a dict or list of fits
    folds : int, "loo", a column's name, or one label for each row
    holdout : float, optional
        Hold out this share of the rows once, in place of folds.
    repeats : int
        Draw the folds this many times, and average.
    groups : a column's name, or one label for each row, optional
        Rows of one group are always held out together. By default, the model's own groups.
    seed : int
        Draws the folds that R draws after ``set.seed(seed)``.
    cost : {"mse", "mae", "deviance", "misclassification", "log_loss"} or function, optional
        ``"log_loss"`` is minus the log density of a held-out response. A function takes the
        observed and the predicted values, and returns one number.
    select : {"subsets", "step"}, function or True, optional
        Select again in each fold, so that the error includes the selection. A function takes the
        fit to the fold's training rows and returns a fit, or a search's result. True takes the
        best of a model set, or of a fit's subsets.
    criterion, fixed, max_terms
        For the selection, as in ``dredge``. By default AICc, and AIC for ``"step"``.
    executor : optional
        Any ``concurrent.futures`` executor or a Dask client. By default, this machine's cores.

    Returns
    -------
    CrossValidation

    Examples
    --------
    >>> import modsel as ms
    >>> fit = ms.lm("time ~ dist + climb", ms.dataset("hills"))
    >>> round(ms.cross_validate(fit, folds="loo").mse, 1)
    280.5
    """
    if not select and any(option is not None for option in (criterion, fixed, max_terms)):
        raise ModselError(
            "`criterion`, `fixed` and `max_terms` steer a selection. Give `select` too."
        )
    quicker = isinstance(folds, int) and folds <= 100 and refits_are_quicker(fit)
    refitting = Refitting(relearn=True, plain=cost == LOG_LOSS or quicker)
    if select:
        subject = selection(fit, select, criterion, fixed, max_terms, refitting)
    else:
        subject = given_models(fit, refitting)
    first = subject.fits[0]
    plan = plan_folds(subject.fits, folds, holdout, repeats, groups, stream_for(seed))
    chosen_cost = PredictionCost.choose(cost, subject.fits)
    check_size(subject, plan, chosen_cost, executor)
    for each in subject.fits:
        check_levels(each, plan)
    positions = first.rows[counted_rows(first)]
    training = training_costs(subject.work, chosen_cost)
    held = hold_out(subject.work, plan.folds, chosen_cost, executor)

    notes = [*([str(first.left_out)] if first.left_out else []), *subject.notes, *plan.notes]
    if splits_clusters(plan, subject.fits):
        notes.append(
            "These folds split the model's groups. Held-out rows are predicted as if from new "
            "groups, but are not independent of the training rows."
        )
    if held.separated:
        notes.append(
            f"In {held.separated:,} of the fits the training rows are separated, so some "
            "predictions are at or near their limits."
        )
    selections: tuple[tuple[int, int, str], ...] = ()
    if isinstance(rule := subject.work, SelectionRule):
        selections = tuple((r + 1, f + 1, rule.describe(model)[0]) for r, f, model in held.chosen)
    return CrossValidation(
        subject.names,
        plan,
        chosen_cost,
        held,
        training,
        frozen(positions),
        selections,
        tuple(notes),
    )


@dataclass(frozen=True, eq=False)
class CrossValidation(Result):
    """The outcome of ``cross_validate``."""

    names: pl.Series
    plan: FoldPlan
    cost: PredictionCost
    held: FoldResults
    training: Floats
    positions: Ints
    selections: tuple[tuple[int, int, str], ...]
    notes: tuple[str, ...]

    _internal: ClassVar[Sequence[str]] = (
        *("plan", "cost", "held", "training", "positions", "selections"),
    )

    @cached_property
    def _table(self) -> pl.DataFrame:
        """One row for each model, lowest cost first: model, mse, and any other cost.

        Then come that cost's std_error, its value adjusted for the smaller training sets, and its
        value on the training rows.
        """
        order = np.argsort(self._columns[self.cost.name], kind="stable")
        columns = {name: values[order] for name, values in self._columns.items()}
        return frame_of(model=self.names.gather(order), **columns)

    @property
    def mse(self) -> float:
        """The mean squared error of the held-out rows; of several models, the best one's."""
        return float(self._columns["mse"][self._best])

    @property
    def delta(self) -> tuple[float, float]:
        """The cost and the adjusted cost, as R's ``cv.glm`` reports them."""
        plain, adjusted = (self._columns[name][self._best] for name in (self.cost.name, "adjusted"))
        return float(plain), float(adjusted)

    @cached_property
    def predictions(self) -> pl.DataFrame:
        """One row for each prediction: model, repeat, fold, row, observed, predicted.

        ``row`` is the position in the data, from 0; repeats and folds count from 1.
        """
        repeats, rows = np.nonzero(self.plan.folds != NEVER_HELD)
        shared: dict[str, Floats | Ints] = {
            "repeat": repeats + 1,
            "fold": self.plan.folds[repeats, rows] + 1,
        }
        shared |= {"row": self.positions[rows], "observed": self.cost.response.y[rows]}
        return frame_of(
            model=self.names.gather(np.repeat(np.arange(len(self.names)), len(rows))),
            **{name: np.tile(values, len(self.names)) for name, values in shared.items()},
            predicted=self.held.predicted[:, repeats, rows].ravel(),
        )

    @property
    def selected(self) -> pl.DataFrame:
        """With ``select``, the model that each fold chose: repeat, fold, model."""
        schema = {"repeat": pl.Int64, "fold": pl.Int64, "model": pl.String}
        return pl.DataFrame(list(self.selections), schema, orient="row")

    def blocks(self) -> Sequence[Block]:
        shown, notes = self.table.head(_MOST_PRINTED), list(self.notes)
        if len(shown) < len(self.table):
            notes.append(f"These are the best {len(shown)} of {len(self.table):,} models.")
        headings = {"mse": "MSE", "mae": "MAE", "std_error": "SE", LOG_LOSS: "Log loss"}
        columns = {headings.get(c.name, c.name.capitalize()): c for c in shown.drop("model")}
        blocks: list[Block] = [
            Line(f"{self.plan.title}:\n"),
            matrix_grid(shown["model"].to_list(), columns, 5),
        ]
        if self.selections:
            counts = self.selected.group_by("model", maintain_order=True).len()
            counts = counts.sort("len", descending=True, maintain_order=True)
            heading = (
                "Models selected"
                if len(counts) <= 10
                else f"Ten of the {len(counts):,} models selected"
            )
            grid = matrix_grid(counts["model"].to_list()[:10], {"Folds": counts["len"][:10]})
            blocks += [Line(f"\n{heading}:\n"), grid]
        return [*map(Note, notes), *blocks]

    def plot(self) -> "Figure":
        """Draw the models' held-out costs, with one standard error either side."""
        from modsel.display.selection_plots import validation_plot

        table, name = self.table, self.cost.name
        return validation_plot(
            table["model"].to_list(), table[name], table["std_error"], TITLES.get(name, "Cost")
        )

    @property
    def _best(self) -> int:
        return int(np.argsort(self._columns[self.cost.name], kind="stable")[0])

    @cached_property
    def _columns(self) -> dict[str, Floats]:
        by_repeat = [self._summarise(*pair) for pair in enumerate(self.plan.folds)]
        mse, cost, variance = np.mean(by_repeat, axis=0)
        with np.errstate(invalid="ignore"):  # An impossible prediction has an infinite cost.
            adjusted = cost + self.training - self.held.overall.mean(axis=1)
        rest = {"std_error": np.sqrt(variance), "adjusted": adjusted, "training": self.training}
        return {"mse": mse, self.cost.name: cost, **rest}

    def _summarise(self, repeat: int, folds: Ints) -> tuple[Floats, Floats, Floats]:
        """Return one repeat's squared error, its cost, and the variance of that cost."""
        short = folds.astype(np.min_scalar_type(-folds.max() - 1))  # Short integers sort quickest.
        rows = np.argsort(short, kind="stable")[np.count_nonzero(folds == NEVER_HELD) :]
        predicted, sizes = self.held.predicted[:, repeat, rows], np.bincount(folds[rows])
        trials, weights = self.cost.trials[rows], self.cost.weights[rows]
        mse = np.square(predicted - self.cost.response.y[rows]) @ trials / trials.sum()
        if self.cost.function is None:
            # With a single fold, the spread has to come from its rows.
            starts = np.arange(len(rows)) if len(sizes) == 1 else np.cumsum(sizes) - sizes
            losses = self.held.log_loss
            each = self.cost.each(rows, predicted) if losses is None else losses[:, repeat, rows]
            totals = np.add.reduceat(weights, starts)
            costs = np.add.reduceat(each * weights, starts, axis=1) / totals
        else:
            parts = np.split(np.arange(len(rows)), np.cumsum(sizes)[:-1])
            costs = np.column_stack([self.cost.mean(rows[p], predicted[:, p]) for p in parts])
            totals = sizes.astype(float)
        shares = totals / totals.sum()
        cost = costs @ shares
        with np.errstate(invalid="ignore"):
            variance = np.square(costs - cost[:, None]) @ shares / (len(totals) - 1 or np.nan)
        return mse, cost, variance
