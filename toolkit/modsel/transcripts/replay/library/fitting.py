"""Fitting a model of any class to what a call gives it, ``update``, and formulas."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import cast

import numpy as np
import polars as pl

from modsel.formula.learning import learning_calls
from modsel.formula.terms import names_in
from modsel.models.fit import Fit
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Argument, Call, Name, Node, call, walk
from modsel.rlang.parser import parse
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.factors import with_contrasts
from modsel.transcripts.replay.library.indexing import positions
from modsel.transcripts.replay.model import AnyModel, Classical, Model
from modsel.transcripts.replay.objects import Formula, content_of
from modsel.transcripts.replay.options import Options
from modsel.transcripts.replay.registry import Dots, builtin, match_arguments, word_of
from modsel.transcripts.replay.session import draws_at_random
from modsel.transcripts.replay.translation import Translation
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import (
    Frame,
    Value,
    Vec,
    factor_of,
    numbered,
    pick,
    unique_names,
    vec,
)

#: What a fit costs, in calls.
FIT_COST = 25

#: R's default. A higher limit changes only a fit that does not converge, which is doubted anyway.
_MAX_ITERATIONS = 25


@dataclass(frozen=True)
class _Fitter:
    """``parameters`` are those that are replayed, and ``harmless`` those that change no number."""

    kind: type[Model]
    parameters: Sequence[str]
    harmless: Sequence[str]


_FITTERS: dict[str, _Fitter] = {}


def fitter(name: str, kind: type[Model], parameters: str, harmless: str = "") -> None:
    """Register one of R's fitting functions. Its first parameter is the formula."""
    _FITTERS[name] = _Fitter(kind, parameters.split(), harmless.split())
    builtin(name)(_fit)


@builtin("formula", "as.formula", "terms")
def as_formula(context: Context, x: Value) -> Formula:
    if isinstance(x, Frame) and len(x.columns) > 1:
        names: list[Node] = list(map(Name, x.columns))
        first, *others = names
        x = Formula(call("~", first, reduce(partial(call, "+"), others)), context.scope)
    if isinstance(x, Vec):
        node = parse(x.data.item())
        x = Formula(node, context.scope) if isinstance(node, Call) else None
    x = x.formula if isinstance(x, Model) else x
    need(isinstance(x, Formula) and x.node.name == "~", "this kind of formula")
    return x


@builtin("reformulate")
def reformulate(context: Context, termlabels: Vec, response: str = "") -> Formula:
    return as_formula(context, vec(f"{response} ~ {' + '.join(termlabels.texts())}"))


def fit_model(
    context: Context,
    function: str,
    formula: Formula,
    arguments: Mapping[str, Node],
    scopes: Sequence[Node] = (),
    *,
    uncoded: bool = False,
) -> Model:
    """Fit a model, with the columns that some further right-hand sides will need."""
    session, kind = context.session, _FITTERS[function].kind
    session.spend(FIT_COST)
    need(not draws_at_random(formula.node), "drawing random numbers inside a formula")
    data = content_of(context.evaluate(arguments["data"])) if "data" in arguments else None
    need(data is None or isinstance(data, Frame), "fitting to what is not a data frame")
    inside = Context(session, formula.scope).within(data.columns if data else {})
    formula = replace(
        formula, node=kind.written_out(formula.node, list(data.columns if data else ()))
    )
    left, right = formula.node.operands
    if "offset" in arguments:
        right = _with_offset(right, arguments["offset"])
    need(function != "aov" or Name("Error") not in walk(right), "`aov` with `Error` strata")
    rows = data.row_names if data else _rows_of(content_of(inside.evaluate(left)))
    height = len(rows)

    codings = _codings(context, arguments.get("contrasts"))
    translation = Translation(inside, height, codings, bar=kind.bar, uncoded=uncoded)
    options = Options(function, arguments, context, translation)
    engine_formula = call("~", translation.variable(left), translation.right_side(right))
    specified = kind.specified(engine_formula, options)
    for scope in scopes:
        translation.right_side(scope)
    _settle_event(context, translation, left)
    columns = translation.data()
    weighted = "weights" in arguments and kind.has_prior_weights
    weights = inside.evaluate(arguments["weights"]) if weighted else None
    if weights is not None:
        columns = columns.with_columns(pl.Series("(prior)", weights.floats()))
    if "subset" in arguments and (index := inside.evaluate(arguments["subset"])) is not None:
        kept = positions(index, height, rows).drop_nulls()
        columns, rows = _subset(columns, kept, engine_formula, rows)

    fit = specified.fit(specified.frame(columns, None if weights is None else "(prior)"))
    _check_margins(fit, translation)
    na_action = word_of(arguments.get("na.action", Name(session.na_action)))
    model = kind(
        fit, function, arguments, context, formula, translation, rows, na_action == "na.exclude"
    )
    model.assess()
    session.models.append(model)
    return model


def refitted(model: AnyModel, scopes: Sequence[Node] = (), *, uncoded: bool = False) -> AnyModel:
    """Evaluate a model's call again, which R's searches do, on data that must not have changed."""
    need(model.is_as_called, "refitting a model in parts that a search made")
    again = fit_model(
        model.context, model.function, model.formula, model.arguments, scopes, uncoded=uncoded
    )
    before, after = model.fit.fitted, again.fit.fitted
    unchanged = len(before) == len(after) and np.allclose(
        before, after, 1e-6, 1e-6 * np.ptp(before)
    )
    need(unchanged, "a search on data that have changed since the fit")
    return cast(AnyModel, again)


def _with_offset(right: Node, offset: Node) -> Node:
    """Add an offset to the mean, which comes before any bar."""
    if isinstance(right, Call) and right.name == "|":
        return call("|", _with_offset(right.operands[0], offset), right.operands[1])
    return call("+", right, call("offset", offset))


def _rows_of(response: Vec) -> Sequence[str]:
    return response.names or numbered(response.dim[0] if response.dim else len(response))


def _codings(context: Context, node: Node | None) -> dict[str, Callable[[Vec], Vec]]:
    given = context.evaluate(node) if node else None
    pairs = zip(given.names, given.values, strict=True) if given else ()
    return {name: partial(with_contrasts, coding=coding) for name, coding in pairs}


def _settle_event(context: Context, translation: Translation, response: Node) -> None:
    """Try a factor response's levels in either order, since a text file does not record theirs."""
    column = translation.columns.get(deparse(response))
    if column and column.guessed:
        need(len(column.levels) == 2, "a response whose levels are of unknown order")
        if context.session.uses("other event"):
            translation.columns[deparse(response)] = factor_of(column.data, column.levels[::-1])


def _subset(
    columns: pl.DataFrame, kept: pl.Series, formula: Call, rows: Sequence[str]
) -> tuple[pl.DataFrame, Sequence[str]]:
    """Keep some rows. In R, functions such as ``poly`` learn from all of them first."""
    if not learning_calls(formula):
        return columns[kept], unique_names(pick(rows, kept) or [])
    response = formula.operands[0]
    whole = kept.is_unique().all() and not any(column.has_nulls() for column in columns)
    need(whole and isinstance(response, Name), "this `subset` with a function such as `poly`")
    (name,) = names_in(response)
    inside = pl.Series(np.isin(np.arange(columns.height), kept.to_numpy()))
    return columns.with_columns(pl.when(inside).then(columns[name])), rows


def _check_margins(fit: Fit, translation: Translation) -> None:
    """R uses a factor's contrasts only in terms whose margin is in the model."""
    formula = fit.model.formula
    held = {frozenset(term) for term in formula.terms} | {frozenset[str]()}
    for term in held:
        for label in term & translation.recoded:
            need(formula.intercept and term - {label} in held, "a coding without its margins")


def _fit(context: Context, called: str, dots: Dots) -> Model:
    arguments, first = _matched(called, dots.arguments), _FITTERS[called].parameters[0]
    need(first in arguments, f"`{called}` without a formula")
    given = context.evaluate(arguments.pop(first))
    if isinstance(given, Model) and "data" not in arguments:
        # As in `aov(lm(...))`: R takes the model frame of the fit.
        need({given.function, called} <= {"lm", "aov"}, "refitting a GLM")
        return fit_model(given.context, called, given.formula, {**given.arguments, **arguments})
    return fit_model(context, called, as_formula(context, given), arguments)


def _matched(function: str, arguments: Sequence[Argument]) -> dict[str, Node]:
    own = _FITTERS[function]
    matched, rest = match_arguments(own.parameters, arguments)
    for argument in rest:
        limit = getattr(argument.value, "value", 0) if argument.name == "maxit" else 0
        need(
            argument.value is None or argument.name in own.harmless or limit >= _MAX_ITERATIONS,
            f"`{function}` with `{argument.name or 'so many arguments'}`",
        )
    return matched


@builtin("update")
def update(context: Context, object: Model | Formula, dots: Dots) -> Model | Formula:
    matched, rest = match_arguments(["formula.", "..."], dots.arguments)
    formula = as_formula(context, object)
    if matched:
        change = as_formula(context, context.evaluate(matched["formula."])).node
        kind = type(object) if isinstance(object, Model) else Model
        formula = replace(formula, node=kind.changed(formula.node, change))
    if isinstance(object, Formula):
        return formula
    need(all(argument.name for argument in rest) and object.fit, "this `update`")
    need(object.is_as_called, "`update` of a model in parts that a search made")
    changes = _matched(object.function, rest)
    # What is given anew is evaluated here, and the rest where the model was first fitted.
    held = {"*data": context.evaluate(changes["data"])} if "data" in changes else {}
    arguments = {**object.arguments, **changes, **{key[1:]: Name(key) for key in held}}
    return fit_model(object.context.within(held), object.function, formula, arguments)


_SHARED, _KEPT = "na.action ... offset contrasts", "x y model qr"
fitter("lm", Classical, f"formula data subset weights {_SHARED}", _KEPT)
fitter("aov", Classical, "formula data ... subset weights na.action offset contrasts", _KEPT)
fitter("glm", Classical, f"formula family data weights subset {_SHARED}", _KEPT)
fitter("glm.nb", Classical, f"formula data weights subset {_SHARED} link", _KEPT)
