"""Model selection tables, as MuMIn gives them."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from modsel.data.collation import collation_key
from modsel.formula.terms import parse_formula
from modsel.inference.criteria import CriterionName
from modsel.models.fit import Fit
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Argument, Call, Constant, Name, Node, call
from modsel.rlang.rounding import signif
from modsel.selection.search import dredging
from modsel.selection.sets.catalogues import TermSubsets
from modsel.selection.sets.model_set import ModelSet
from modsel.selection.sets.printouts import mumin_statistics, term_cells
from modsel.transcripts.comparing.printouts import Cell, Printout, Table, plain
from modsel.transcripts.replay.evaluation import FAILURES, Context
from modsel.transcripts.replay.library.averaging import named_models, ranked
from modsel.transcripts.replay.library.criteria import scope_side, widened
from modsel.transcripts.replay.library.fitting import FIT_COST
from modsel.transcripts.replay.library.indexing import positions
from modsel.transcripts.replay.library.vectors import seq_len
from modsel.transcripts.replay.model import Classical, Model
from modsel.transcripts.replay.objects import List, Result, content_of
from modsel.transcripts.replay.printing import table_of
from modsel.transcripts.replay.registry import Dots, builtin, method, word_of
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Frame, Value, Vec, numbered

MOST_SHOWN = 256
_MOST_TERMS = 16
_OPTIONS = (
    *("disp((Int))", "family", "class", "link", "dist", "REML", "method", "ziformula"),
    *("dispformula", "correlation", "weights", "offset", "control", "data", "random"),
)


def sorted_within(label: str) -> str:
    """MuMIn sorts the variables of an interaction."""
    parts = re.split(r":(?![^(]*\))", label)
    return ":".join(sorted(parts, key=collation_key))


def _unwrapped(label: str) -> str:
    return re.sub(r"\bI\((.*)\)", r"\1", label)


@dataclass(frozen=True, eq=False)
class SelectionTable:
    """A model selection table. ``names`` and ``models`` go by the positions in the catalogue."""

    ranking: ModelSet[Fit]
    names: Sequence[str]
    models: Callable[[int], Model]
    lowest: float
    #: A model of the class that they all have.
    example: Model
    #: What works out the further columns of ``extra``.
    extra: Sequence[Argument] = ()

    @property
    def in_order(self) -> list[Model]:
        return [self.models(member) for member in self.ranking.order.tolist()]

    def statistics(self) -> Frame:
        columns = mumin_statistics(self.ranking.table, self.ranking.criterion)
        columns["delta"] = columns[self.ranking.criterion.label] - self.lowest
        rows = [self.names[member] for member in self.ranking.order.tolist()]
        return Frame.of(columns, rows)

    def result(self) -> Result:
        content = List.some(self.statistics().columns)
        return Result(lambda: [Printout([self._table()])], content, self)

    def where(self, context: Context, condition: Node) -> "SelectionTable":
        return self.rows(context.within(self.statistics().columns).evaluate(condition))

    def rows(self, index: Vec | None) -> "SelectionTable":
        """Keep some models, and rescale their weights to add up to 1."""
        ranking = self.ranking
        kept = positions(index, len(ranking), self.statistics().rows).drop_nulls().to_numpy()
        return replace(self, ranking=ranking.take(kept, renormalise=True))

    def indexed(self, rows: Vec | None, columns: Vec | None) -> Value:
        """Return ``x[rows, columns]``."""
        if columns is None:
            return self.rows(rows).result()
        need(columns.is_text, "choosing such columns")
        chosen = self.rows(rows).statistics().select(columns.texts())
        return chosen if len(chosen.columns) > 1 else chosen.vectors()[0]

    def _table(self) -> Table:
        statistics = table_of(self.statistics())
        rows = (statistics.rows or [])[:MOST_SHOWN]
        ranking = self.ranking.head(MOST_SHOWN)
        columns = term_cells(
            ranking.catalogue, ranking.order, ranking.table["loglik"].is_not_null()
        )
        shown: dict[str, list[Cell]] = {
            name: [
                cell if isinstance(cell, str) else plain(cell, row, name) if cell == cell else ""
                for cell, row in zip(cells, rows, strict=True)
            ]
            for name, cells in columns.items()
        }
        shown = {self.example.spelt(_unwrapped(name)): cells for name, cells in shown.items()}
        offsets = self.example.fit.model.formula.offsets
        # These columns hold words or plus signs, and are there only if the models differ in them.
        words = {name: ["?"] * len(rows) for name in (*offsets, *_OPTIONS) if name not in shown}
        shown |= self._extra(rows) | dict(
            zip(statistics.columns, map(list, statistics.cells), strict=True)
        )
        return Table([*shown, *words], rows, [*shown.values(), *words.values()], abbreviated=True)

    def _extra(self, rows: Sequence[str]) -> dict[str, list[Cell]]:
        """Work out the columns of ``extra``. One that is not replayed is left out."""
        columns: dict[str, list[Cell]] = {}
        models = list(map(self.models, self.ranking.order[: len(rows) * bool(self.extra)].tolist()))
        for argument in self.extra:
            with suppress(*FAILURES):
                found = [_extra_values(model, argument) for model in models]
                for name in found[0]:
                    pairs = zip(rows, found, strict=True)
                    columns[name] = [plain(signif(own[name], 4), row, name) for row, own in pairs]
        return columns


def _extra_values(model: Model, argument: Argument) -> dict[str, float]:
    assert argument.value is not None
    name = argument.name or word_of(argument.value)
    if name in ("R^2", "adjR^2") and isinstance(argument.value, Constant):
        fit = model.fit
        need(isinstance(model, Classical) and model.function != "glm.nb", "this model's R²")
        null = fit.refit(fit.model.formula.with_terms(())).loglik
        share = -math.expm1(2 * (null - fit.loglik) / fit.nobs)
        return {name: share if name == "R^2" else share / -math.expm1(2 * null / fit.nobs)}
    context = model.context
    function = name if isinstance(argument.value, Constant) else context.evaluate(argument.value)
    found = content_of(context.call(function, model))
    parts = found.names if not found.dim else None
    names = (
        [f"{name}.{part}" for part in parts] if parts else [name + i for i in numbered(len(found))]
    )
    return dict(zip(names if parts or len(found) > 1 else [name], found.floats(), strict=True))


@dataclass(frozen=True, eq=False)
class RankedList(List):
    """The models of a table, which remember what ranked them."""

    criterion: str = "aicc"


def _criterion(rank: Node | None, default: str = "aicc") -> CriterionName:
    name = word_of(rank).lower() if rank else default
    need(name in ("aic", "aicc", "bic"), f"ranking by `{name}`")
    return cast(CriterionName, name)


def _plain(model: Value) -> Model:
    need(isinstance(model, Model), "selecting among these values")
    fit = model.stable_fit if isinstance(model, Classical) else model.fit
    need(not model.translation.originals, "selecting among terms that are not plain columns")
    need(fit.likelihood.method != "quasi", "selection among quasi-likelihoods")
    return model


@builtin("dredge", ignoring="trace")
def dredge(
    context: Context,
    global_model: Model,
    *,
    rank: Node | None = None,
    fixed: Value = None,
    m_lim: Vec | None = None,
    m_max: int | None = None,
    subset: Node | None = None,
    extra: Node | None = None,
    evaluate: bool = True,
    REML: bool | None = None,
) -> Result:
    global_model, _ = widened(_plain(global_model))
    fit = global_model.fit
    need(len(fit.terms) <= _MOST_TERMS, f"dredging more than {_MOST_TERMS} terms")
    need(evaluate and REML in (None, fit.likelihood.method == "REML"), "this `dredge`")
    context.session.spend(
        2 ** len(fit.terms) * (1 / 8 if isinstance(global_model, Classical) else 8)
    )
    least, most = m_lim.data.to_list() if m_lim else (0, m_max)
    need(not least, "a least number of terms")
    held = _held(global_model, fixed and scope_side(context, fixed))
    most = None if most is None or most > len(fit.terms) else int(most)
    ranking = dredging.dredge(
        fit, held, deparse(subset) if subset else None, most, criterion=_criterion(rank)
    )
    assert isinstance(ranking.catalogue, TermSubsets)
    names = ranking.catalogue.numbers(np.arange(len(ranking)))
    selection = SelectionTable(
        ranking,
        names,
        lambda member: global_model.with_fit(ranking.catalogue.fit(member)),
        ranking.rating.score[0],
        global_model,
        _listed(extra),
    )
    return global_model.session.quotable(selection.result())


def _held(model: Model, side: Node | None) -> list[str] | None:
    """List the ``fixed`` terms. MuMIn passes over one that the model lacks, with a warning."""
    formula = model.fit.model.formula
    own = {model.spelt(sorted_within(label)): label for label in formula.labels}
    named = parse_formula(call("~", Name("(response)"), side or Constant(1.0)))
    labels = {sorted_within(label.strip("`")) for label in (*named.labels, *named.offsets)}
    # MuMIn takes an offset in the formula for a term like any other.
    kept = "offset" in model.arguments or labels >= set(formula.offsets)
    need(kept, "`dredge` with and without an offset")
    return [label for spelt, label in own.items() if spelt in labels] or None


def _listed(extra: Node | None) -> Sequence[Argument]:
    if isinstance(extra, Call) and extra.name in ("c", "list", "alist"):
        return extra.arguments
    return [Argument(extra)] if extra else []


def selection_of(dots: Dots, rank: Node | None) -> SelectionTable:
    values = list(dots)
    default = values[0].criterion if isinstance(values[0], RankedList) else "aicc"
    if len(values) == 1 and isinstance(table := getattr(values[0], "source", None), SelectionTable):
        need(rank is None, "ranking a table again")
        return table
    given, names = named_models(values, dots)
    models = list(map(_plain, given))
    need(len({model.spelt("x") for model in models}) == 1, "a table of models with different parts")
    ranking = ranked(models, names, _criterion(rank, default))
    return SelectionTable(ranking, names, models.__getitem__, ranking.rating.score[0], models[0])


@builtin("model.sel")
def model_sel(dots: Dots, *, rank: Node | None = None, extra: Node | None = None) -> Result:
    selection = replace(selection_of(dots, rank), extra=_listed(extra))
    return selection.example.session.quotable(selection.result())


@builtin("get.models")
def get_models(context: Context, object: SelectionTable, subset: Node) -> List:
    selection = object if deparse(subset) == "NA" else object.where(context, subset)
    context.session.spend(FIT_COST * len(selection.ranking))
    widened(selection.example)
    names, kind = selection.statistics().rows, selection.ranking.criterion.kind
    return RankedList(selection.in_order, names, criterion=kind)


@method("subset")
def subset_of_table(context: Context, x: SelectionTable, subset: Node) -> Result:
    return x.where(context, subset).result()


@method("head")
def head_of_table(x: SelectionTable, n: int = 6) -> Result:
    return x.rows(seq_len(n)).result()
