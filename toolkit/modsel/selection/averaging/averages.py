"""Inference from a whole model set: the importance of terms, and averaged coefficients."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

import numpy as np
import polars as pl

from modsel.display.blocks import Block, Column, Grid, Line, Note, pad
from modsel.display.layouts import coefficient_grid, matrix_grid
from modsel.display.numbers import fmt, number, rounded
from modsel.display.result import Result
from modsel.display.tables import frame_of
from modsel.errors import ModselError, check_choice, listing, suggestion
from modsel.formula.design import INTERCEPT
from modsel.formula.terms import parse_formula
from modsel.models.parameters import quantile, two_sided
from modsel.selection.averaging.meanings import Meanings
from modsel.selection.averaging.mixture import check_one_link, coefficient_moments
from modsel.selection.sets.model_set import ModelSet, check_set

if TYPE_CHECKING:
    from matplotlib.figure import Figure

AverageKind: TypeAlias = Literal["full", "conditional"]


@dataclass(frozen=True, eq=False)
class Importance(Result):
    """Each term's summed ``weight``, largest first, and the number of ``models`` that hold it."""

    _table: pl.DataFrame
    notes: tuple[str, ...] = ()

    def blocks(self) -> Sequence[Block]:
        terms, weights, counts = (column.to_list() for column in self.table)
        cells = fmt(rounded(weights, 2))
        cells = pad(["<0.01" if w < 0.01 else c for w, c in zip(weights, cells, strict=True)])
        columns = [
            Column(term, [cell, f"{count:{len(cell)}}"], [weight, count], left=True)
            for term, cell, weight, count in zip(terms, cells, weights, counts, strict=True)
        ]
        return [*map(Note, self.notes), Grid(["Sum of weights:", "N containing models:"], columns)]

    def plot(self) -> "Figure":
        from modsel.display.selection_plots import importance_plot

        return importance_plot(self.table["term"].to_list(), self.table["weight"].to_list())


def importance(models: ModelSet[Any]) -> Importance:
    """Add up, for each term, the Akaike weights of the models that hold it.

    Matches ``MuMIn::sw``. Sums are comparable only between terms that are in equally many models.

    Parameters
    ----------
    models : ModelSet
        The weights are those of its table, so a subset's are renormalised only if it says so.

    Returns
    -------
    Importance

    Examples
    --------
    >>> import modsel as ms
    >>> models = ms.dredge(ms.lm("time ~ dist + climb", ms.dataset("hills")))
    >>> ms.importance(models).table["term"].to_list()
    ['dist', 'climb']
    """
    check_set(models)
    ranked = ~np.isnan(models.weights)
    labels, holds = models.catalogue.membership(models.order[ranked])
    weights = models.weights[ranked]
    sums = np.minimum([weights[held].sum() for held in holds.T], 1.0)
    order = np.argsort(-sums, kind="stable")
    terms = [labels[i] for i in order]
    table = frame_of(term=terms, weight=sums[order], models=holds.sum(axis=0)[order])
    return Importance(table, tuple(filter(None, [models.subset_note])))


@dataclass(frozen=True, eq=False)
class Average(Result):
    """Averaged coefficients: term, estimate, std_error, lower, upper, statistic and p_value.

    Then unadjusted_se has the errors without MuMIn's adjustment. If a term is averaged beside an
    interaction that contains it, a last column ``condition`` says where its effect applies, as in
    "at z = 0".
    """

    _table: pl.DataFrame
    kind: AverageKind
    level: float
    adjusted: bool
    notes: tuple[str, ...]

    @property
    def labels(self) -> list[str]:
        """The coefficients' names, each with its condition if it has one."""
        rows = self._table.iter_rows(named=True)
        return [
            f"{r['term']} ({r['condition']})" if r.get("condition") else r["term"] for r in rows
        ]

    def blocks(self) -> Sequence[Block]:
        table, notes = self.table, list(map(Note, self.notes))
        if partial := [a for a, b in zip(self.labels, table["term"], strict=True) if a != b]:
            notes.append(
                Note(
                    f"Beside an interaction, a main effect holds at one point: "
                    f"{'; '.join(partial)}. Centre the variables, or `exclude` the interaction."
                )
            )
        columns = {"Estimate": table["estimate"], "Std. Error": table["unadjusted_se"]}
        heading = Line(f"Model-averaged coefficients:  \n({self.kind} average) ")
        terms = table["term"].to_list()
        if self.adjusted:
            columns["Adjusted SE"] = table["std_error"]
            columns |= {"z value": table["statistic"], "Pr(>|z|)": table["p_value"]}
            return [*notes, heading, *coefficient_grid(terms, columns)]
        tails = [f"{number(50 + sign * 50 * self.level, 3)} %" for sign in (-1, 1)]
        columns |= dict(zip(tails, (table["lower"], table["upper"]), strict=True))
        return [*notes, heading, matrix_grid(terms, columns, digits=4)]

    def plot(self) -> "Figure":
        from modsel.display.selection_plots import interval_plot

        slopes = self.table.with_columns(term=pl.Series(self.labels, dtype=pl.String))
        slopes = slopes.filter((pl.col("term") != INTERCEPT) | (pl.len() == 1))
        terms, estimate, _, lower, upper = (column.to_list() for column in slopes[:, :5])
        label = f"Estimate ({self.kind} average)"
        return interval_plot(terms, estimate, lower, upper, label, self.level)


def model_avg(
    models: ModelSet[Any],
    kind: AverageKind = "full",
    *,
    adjusted: bool = True,
    level: float = 0.95,
    exclude: str | Iterable[str] = (),
) -> Average:
    """Average each coefficient over the models, by their Akaike weights.

    Standard errors include the spread between models (Burnham and Anderson's revised formula), and
    intervals use normal quantiles.

    Parameters
    ----------
    models : ModelSet
    kind : {"full", "conditional"}
        A full average counts a coefficient as 0 where it is absent, as ``AICcmodavg::modavgShrink``
        does. A conditional one uses only the models that hold it, as ``modavg`` does.
    adjusted : bool
        Widen each model's error by the ratio of its t quantile to the normal one, which gives the
        errors, tests and intervals of ``MuMIn::model.avg``. False gives AICcmodavg's.
    level : float
    exclude : str or list of str, optional
        Leave out the models with any of these terms, as ``AICcmodavg::modavg`` does. Beside an
        interaction, a main effect is the effect where the other variable is 0.

    Returns
    -------
    Average

    Raises
    ------
    ModselError
        If a variable's coefficients mean different things in different models: under other
        baselines, with and without an intercept, or as ``x`` and ``poly(x, 2)``.

    Examples
    --------
    >>> import modsel as ms
    >>> models = ms.dredge(ms.lm("time ~ dist + climb", ms.dataset("hills")))
    >>> ms.model_avg(models).table["estimate"].round(3).to_list()
    [-8.992, 0.011, 6.218]
    """
    check_set(models)
    if excluded := [exclude] if isinstance(exclude, str) else list(exclude):
        models = _without(models, excluded)
    return average(models, kind, adjusted, level, refuse=True)


def _without(models: ModelSet[Any], excluded: Sequence[str]) -> ModelSet[Any]:
    labels, holds = models.catalogue.membership(models.order)
    terms = [frozenset(parse_formula(f"`(response)` ~ {label}").terms[0]) for label in labels]
    keep = ~np.isnan(models.weights)
    for text in excluded:
        # As in AICcmodavg, `a*b` names the interaction alone.
        named = parse_formula(f"`(response)` ~ {text}").terms
        if not named or frozenset(named[-1]) not in terms:
            raise ModselError(f"No model has the term `{text}`. {suggestion(text, labels)}")
        keep &= ~holds[:, terms.index(frozenset(named[-1]))]
    if not keep.any():
        raise ModselError(f"Every model has one of {listing(excluded)}. Exclude fewer terms.")
    return models.take(np.flatnonzero(keep), renormalise=True)


def average(
    models: ModelSet[Any], kind: AverageKind, adjusted: bool, level: float, *, refuse: bool
) -> Average:
    """Average the coefficients. Those of no single meaning are refused, or else left blank."""
    check_choice("kind", kind, get_args(AverageKind))
    check_one_link(models, "coefficients")
    reach, meanings, notes = quantile(level), Meanings(), []
    if models.subset_note:
        notes.append(f"The average renormalises the weights of these {len(models):,} models.")
    names, terms, moments = coefficient_moments(models, level, meanings)
    notes += meanings.unit_notes
    if unknown := [name for name, x in zip(names, moments.mean, strict=True) if x != x]:
        notes.append(f"Separation in some models leaves no finite average of {listing(unknown)}.")
    if conflicts := meanings.settle():
        message = (
            f"The coefficients of {listing(conflicts)} cannot be averaged: "
            f"{'; '.join(dict.fromkeys(conflicts.values()))}. Code the variable in one way, "
            "`exclude` a term, or average predictions with `modavg_pred`."
        )
        if refuse:
            models.criterion.conventions.object_to(message)
        else:
            notes.append(message)
            moments.mean[[not term or bool(conflicts.keys() & term) for term in terms]] = np.nan
    if kind == "full":
        lacking = moments.weight < 1 - 1e-12
        # A model with no zero part has no extra zeros, where an intercept of 0 would give it half.
        of_parts = np.array(
            [not t and x != INTERCEPT for x, t in zip(names, terms, strict=True)], bool
        )
        if partial := list(compress(names, of_parts & lacking)):
            notes.append(f"The average of {listing(partial)} is over the models that have it.")
        moments = moments.with_zeros(np.where(lacking & ~of_parts, 1 - moments.weight, 0.0))
    estimate = moments.mean
    plain, widened = np.where(
        np.isnan(estimate), np.nan, np.sqrt(np.divide(moments[2:], moments.weight))
    )
    error = widened if adjusted else plain
    statistic = np.abs(estimate) / error
    table = frame_of(
        term=names,
        estimate=estimate,
        std_error=error,
        lower=estimate - reach * error,
        upper=estimate + reach * error,
        statistic=statistic,
        p_value=two_sided(statistic, np.inf),
        unadjusted_se=plain,
    )
    if any(conditions := list(map(meanings.condition, terms))):
        table = table.with_columns(condition=pl.Series(conditions, dtype=pl.String))
    return Average(table, kind, level, adjusted, tuple(notes))
