"""Stepwise search, best subsets and cross-validation."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from modsel.display.blocks import Block, Line
from modsel.formula.terms import names_in
from modsel.models.candidates import candidates_for
from modsel.models.classical.fit import ClassicalFit
from modsel.models.likelihood import penalty
from modsel.models.linear.model import LinearFit, lm
from modsel.numerics.arrays import Floats
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Node
from modsel.selection.resampling.cross_validation import cross_validate
from modsel.selection.resampling.folds import as_cv_glm
from modsel.selection.search.best_subsets import best_subsets
from modsel.selection.search.stepwise import Stepwise, step_aic
from modsel.transcripts.comparing.printouts import (
    Printout,
    Sentence,
    Shape,
    Table,
    sentence,
    unless_missing,
    with_figures,
)
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.criteria import scope_side, widened
from modsel.transcripts.replay.library.fitting import FIT_COST, as_formula, fit_model
from modsel.transcripts.replay.library.random import draw
from modsel.transcripts.replay.model import R_TOLERANCE, Classical
from modsel.transcripts.replay.objects import List, Result
from modsel.transcripts.replay.printing import table_of
from modsel.transcripts.replay.registry import builtin, chosen, method
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Frame, Value, Vec, matrix, vec


def _trace(model: Classical, search: Stepwise[ClassicalFit]) -> list[Printout]:
    """Describe each step by itself, under its formula, as a document may show only some."""
    steps: list[list[Block]] = []
    for block in search.trace_blocks():
        if isinstance(block, Line) and any(block.figures()):
            steps.append([])
        steps[-1].append(block)
    printouts = []
    for blocks, here in zip(steps, search.rounds, strict=True):
        banner, *table = model.shapes(blocks)
        assert isinstance(banner, Sentence)
        formula = deparse(model.translation.restored(here.formula.node))
        shapes: list[Shape] = [Sentence([*banner.parts, formula]), *table]
        printouts.append(Printout(shapes, model.doubt, anchored=True))
    return printouts


def _path(model: Classical, search: Stepwise[ClassicalFit], *, signed: bool) -> Result:
    """Return ``$anova``, in which ``step`` gives an addition negative degrees of freedom."""
    table = search.table
    moves = list(map(model.term, table["step"]))
    signs = np.array([-1 if signed and move.startswith("+") else 1 for move in moves])
    names = ["Df", "Deviance", "Resid. Df", "Resid. Dev", "AIC"]
    columns = dict(zip(names, table[:, 1:].to_numpy().astype(float).T, strict=True))
    columns["Df"] = columns["Df"] * signs
    frame = Frame.of({"Step": moves, **columns})
    # `stepAIC` leaves the missing values blank.
    shown = with_figures(table_of(frame), lambda x: x if signed else unless_missing(x) or "")
    return Result.showing(shown, content=frame)


@builtin("step", "stepAIC", ignoring="test data")
def step(
    context: Context,
    called: str,
    object: Classical,
    scope: Value = None,
    scale: float = 0,
    direction: Vec | None = None,
    trace: float = 1,
    *,
    steps: int = 1000,
    k: float = 2,
) -> Classical:
    need(not scale, f"`{called}` with `scale`")
    need(called == "stepAIC" or object.function != "glm.nb", "`step` with a negative binomial")
    need(object.counts_every_row, "stepping with zero weights")
    scope = scope if isinstance(scope, List) else List.of({"upper": scope})
    given = dict(zip(scope.names or [], scope.values, strict=False))
    need(set(given) <= {"upper", "lower"} and given, "this `scope`")
    sides = {key: scope_side(context, side) for key, side in given.items() if side is not None}
    model, texts = widened(object, list(sides.values()))
    ways = ["both", "backward", "forward"]
    way = chosen(direction.texts()[0], ways, "direction") if direction else None
    context.session.spend(FIT_COST * len(object.fit.terms))
    bounds = dict(zip(sides, texts, strict=True))
    search = step_aic(model.fit, bounds.get("upper"), bounds.get("lower"), way, k, steps=steps)
    need(search.start.nobs == object.fit.nobs, "stepping over missing values")
    traced = context.session.quotable(Result(lambda: _trace(model, search)))
    if trace:
        context.session.printed.append(traced.printouts)
    final = model.with_fit(search.final)
    final.extras = {"anova": lambda: _path(model, search, signed=called == "step")}
    return final


@dataclass(frozen=True, eq=False)
class ColumnSubsets:
    """What leaps selects: columns, and not terms. ``chosen`` lists their positions in ``names``."""

    fit: LinearFit
    names: list[str]
    chosen: list[list[int]]

    def statistics(self) -> Table:
        parts, headings = summary(self).content, {"R²": "rsq", "adjusted R²": "adjr2", "BIC": "bic"}
        rows = ["~ " + " + ".join(self.names[at] for at in chosen) for chosen in self.chosen]
        return table_of(Frame.of({k: parts.part(name) for k, name in headings.items()}, rows))


@method("coef", "coefficients")
def coef(object: ColumnSubsets, id: int) -> Vec:
    fit, columns = object.fit, object.chosen[id - 1]
    refit = fit.refit(fit.model.formula.with_terms((f"x{at}",) for at in columns))
    return vec(np.array(refit.estimates), ["(Intercept)", *(object.names[at] for at in columns)])


@method("summary")
def summary(object: ColumnSubsets) -> Result:
    fit, names, candidates = object.fit, object.names, candidates_for(object.fit)
    masks = candidates.mask_of([[(f"x{at}",) for at in columns] for columns in object.chosen])
    scores = candidates.scores(masks)
    size, found = scores.rank, candidates.least_squares_columns(scores)
    which = [[True, *(at in columns for at in range(len(names)))] for columns in object.chosen]
    # leaps shifts BIC by a constant.
    bic = fit.nobs * np.log(scores.deviance / fit.null_deviance) + penalty("bic", size, fit.nobs)
    parts = {
        "which": matrix(which, [str(count - 1) for count in size], ["(Intercept)", *names]),
        "rsq": vec(found["r_squared"]),
        "rss": vec(scores.deviance),
        "adjr2": vec(found["adj_r_squared"]),
        "cp": vec(found["cp"]),
        "bic": vec(bic),
    }
    # R prints only stars and row numbers. Describing them keeps the numbers out of the findings.
    places = [int((size[:at] == size[at]).sum()) + 1 for at in range(len(size))]
    rows = [f"{count - 1} ( {place} )" for count, place in zip(size, places, strict=True)]
    return Result.showing(
        sentence(f"{len(names)} Variables (and intercept)"),
        sentence(f"{max(places)} subsets of each size up to {size.max() - 1}"),
        Table(names, rows, [[""] * len(rows)] * len(names)),
        content=List.some(parts, " ".join(parts)),
    )


def _greedy(fit: LinearFit, most: int, *, forward: bool) -> list[list[int]]:
    """Add, or drop, the column that leaves the least residual sum of squares."""
    candidates, width = candidates_for(fit), len(fit.terms)
    held = np.full(width, not forward)
    path = [] if forward else [held]
    while held.sum() < most if forward else held.sum() > 1:
        masks = held ^ np.eye(width, dtype=bool)[held != forward]
        held = masks[candidates.scores(masks).deviance.argmin()]
        path.append(held)
    return sorted((np.flatnonzero(mask).tolist() for mask in path if mask.sum() <= most), key=len)


@builtin("regsubsets", ignoring="really.big")
def regsubsets(
    context: Context,
    x: Value,
    data: Node,
    *,
    nbest: int = 1,
    nvmax: int | None = 8,
    method: Literal["exhaustive", "forward", "backward"] = "exhaustive",
) -> Result:
    model = fit_model(context, "lm", as_formula(context, x), {"data": data})
    assert isinstance(model, Classical)
    fit, names = model.fit, model.names[1:]
    need(
        fit.model.formula.intercept and fit.parameters.kept.all(),
        "`regsubsets` with aliased columns",
    )
    need(len(names) <= 30 or method != "exhaustive", "an exhaustive search of over 30 columns")
    columns = {f"x{at}": column for at, column in enumerate(fit.design.columns()[1:])}
    plain = lm("y ~ .", pl.DataFrame({**columns, "y": fit.observed.y}), tol=R_TOLERANCE)
    most = min(nvmax or len(names), len(names))
    if method == "exhaustive":
        table = best_subsets(plain, "aic", nbest, by_size=True, max_terms=most).table
        found = [
            sorted(int(term[1:]) for term in terms) for terms in table["terms"].to_list() if terms
        ]
    else:
        need(nbest == 1, "a sequential search with `nbest`")
        found = _greedy(plain, most, forward=method == "forward")
    subsets = ColumnSubsets(plain, names, found)
    # The prose may quote any of them, from a plot.
    context.session.quotable(Result(lambda: [Printout([subsets.statistics()])]))
    return Result(list, source=subsets)


@builtin("cv.glm")
def cv_glm(
    context: Context, data: Frame, glmfit: Classical, cost: Value = None, K: int | None = None
) -> List:
    fit, n = glmfit.stable_fit, data.height
    variables = fit.model.formula.variables.values()
    own = {name for node in variables for name in names_in(node)} <= set(data.columns)
    same_rows = fit.nobs == n and "subset" not in glmfit.arguments
    need(own and same_rows, "`cv.glm` on other rows than the fit's")
    for name, fitted in glmfit.translation.columns.items():
        need(data.column(name).data.equals(fitted.data), "`cv.glm` on other data")
    count = as_cv_glm(n, K or n)
    pool = np.tile(np.arange(count), math.ceil(n / count))
    # Leaving one out needs no seed, though R draws the order of the rows even then.
    seeded = count < n or not isinstance(context.session.stream, Exception)
    folds = pool[draw(context, len(pool), n)] if seeded else pool
    context.session.spend(count)

    def costing(observed: Floats, predicted: Floats) -> float:
        return context.call(cost, vec(np.array(observed)), vec(np.array(predicted))).data.item()

    found = cross_validate(fit, "loo" if count == n else folds, cost=cost and costing)
    return List.some({"K": vec(count), "delta": vec(list(found.delta))})
