"""Model averages and the importance of terms, as MuMIn gives them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from modsel.display.numbers import zap
from modsel.models.candidates import Candidates, Coefficients
from modsel.models.fit import Fit
from modsel.models.parameters import Parameters
from modsel.numerics.arrays import Bools, Ints
from modsel.rlang.nodes import Node
from modsel.selection.averaging.averages import AverageKind, importance, model_avg
from modsel.selection.search.enumeration import in_mumin_order
from modsel.selection.sets.catalogues import NamedFits
from modsel.selection.sets.model_set import ModelSet
from modsel.transcripts.comparing.printouts import Printout, Sentence, Shape, Table, shapes_of
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.dredging import (
    MOST_SHOWN,
    SelectionTable,
    selection_of,
    sorted_within,
)
from modsel.transcripts.replay.library.fitting import FIT_COST
from modsel.transcripts.replay.library.inference import limits_matrix
from modsel.transcripts.replay.model import Classical
from modsel.transcripts.replay.objects import List, Result
from modsel.transcripts.replay.printing import named, table_of
from modsel.transcripts.replay.registry import Dots, builtin, method
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Vec, matrix, vec


@dataclass(eq=False)
class _Tested(Candidates[Fit]):
    """One model, with the errors and degrees of freedom that MuMIn takes from it."""

    tested: Parameters

    def coefficients(self, present: Bools) -> Iterator[Coefficients]:
        own = self.tested
        values = own.estimates, own.std_errors**2, own.kept, own.dfs
        yield Coefficients(own.keys, own.names, own.terms, *map(np.atleast_2d, values))


@dataclass(frozen=True, eq=False)
class _TestedFits(NamedFits[Fit]):
    tested: Sequence[Parameters] = ()

    def groups(self, models: Ints) -> list[tuple[Candidates[Fit], Bools]]:
        pairs = zip(super().groups(models), models.tolist(), strict=True)
        return [(_Tested(c.fit, c.terms, c.scope, self.tested[at]), row) for (c, row), at in pairs]


@dataclass(frozen=True, eq=False)
class Average:
    selection: SelectionTable

    @cached_property
    def ranking(self) -> ModelSet[Any]:
        ranking = self.selection.ranking
        if isinstance(self.selection.example, Classical):
            return ranking
        self.selection.example.session.spend(FIT_COST * len(ranking))
        models = self.selection.in_order
        need(
            not any(model.doubt for model in models), "averaging estimates that run off without end"
        )
        fits = {str(at): model.fit for at, model in enumerate(models)}
        catalogue = _TestedFits(fits, [model.averaged for model in models])
        return replace(ranking, catalogue=catalogue, order=np.arange(len(models)))

    def _spelt(self, label: str) -> str:
        return self.selection.example.spelt(sorted_within(label))

    def table(self, full: bool, level: float = 0.95) -> pl.DataFrame:
        table = model_avg(self.ranking, "full" if full else "conditional", level=level).table
        return table.with_columns(term=pl.Series(map(self._spelt, table["term"])))

    def coefficients(self) -> Vec:
        both = [coef(self, full=full) for full in (True, False)]
        return matrix([part.floats() for part in both], ["full", "subset"], both[0].names)

    def printouts(self) -> list[Printout]:
        """Describe the summary."""
        return [self._components(), self._tests("full"), self._tests("conditional")]

    def _components(self) -> Printout:
        ranking = self.ranking
        fits = [ranking[at] for at in range(min(len(ranking), MOST_SHOWN))]
        formulas = [fit.model.formula for fit in fits]
        # An offset counts as a term, unless it was given apart from the formula.
        apart = "offset" in self.selection.example.arguments
        listed = [[*f.terms, *((label,) for label in f.offsets if not apart)] for f in formulas]
        terms = in_mumin_order({frozenset(t): t for f in formulas for t in f.terms}.values())
        terms += dict.fromkeys((label,) for f in formulas for label in f.offsets if not apart)
        codes = {self._spelt(":".join(term)): code for code, term in enumerate(terms, 1)}
        held = [sorted(codes[self._spelt(":".join(term))] for term in own) for own in listed]
        rows = [("/" * (len(codes) > 9)).join(map(str, terms)) or "(Null)" for terms in held]
        statistics = replace(self.selection, lowest=ranking.rating.score[0]).statistics()
        return Printout([replace(table_of(statistics), rows=rows), named(codes)])

    def _tests(self, kind: AverageKind) -> Printout:
        """Recent versions round away whatever is negligible beside the largest p-value."""
        found = model_avg(self.ranking, kind)
        exact = found.table.with_columns(term=pl.Series(map(self._spelt, found.table["term"])))
        zapped = exact.with_columns(p_value=pl.Series(zap(exact["p_value"])))
        recent, older = (
            [Sentence([f"({kind} average)"]), *shapes_of(replace(found, _table=table).blocks())]
            for table in (zapped, exact)
        )
        return Printout(recent, variants=[older, self._oldest(kind)], anchored=True)

    def _oldest(self, kind: AverageKind) -> list[Shape]:
        """Before version 1.10, the conditional table came first, and then two named vectors."""
        ranking, example = self.ranking, self.selection.example
        intercept_only = ranking.rating.k == example.fit.k - example.fit.rank + 1
        if example.bar == "groups" and intercept_only.any():
            return []  # those versions lost the intercept of a mixed model that had no other term
        if kind == "full":
            found = model_avg(ranking, "conditional")
            table = found.table.with_columns(p_value=pl.Series(zap(found.table["p_value"], 5)))
            tests = shapes_of(replace(found, _table=table).blocks())
            return [shape for shape in tests if isinstance(shape, Table)]
        tables = self.table(full=True)["term", "estimate"], importance(ranking).table[:, :2]
        return [named({self._spelt(term): x for term, x in table.rows()}) for table in tables]


@method("coef", "coefficients")
def coef(object: Average, full: bool = False) -> Vec:
    table = object.table(full)
    return vec(table["estimate"].to_numpy(), table["term"])


@method("confint", "confint.default")
def confint(object: Average, *, level: float = 0.95, full: bool = False) -> Vec:
    terms, lower, upper = object.table(full, level)["term", "lower", "upper"]
    return limits_matrix(terms.to_list(), lower.to_numpy(), upper.to_numpy(), level)


@method("summary", ignoring="digits")
def summary(object: Average) -> Result:
    statistics, old_names = object.selection.statistics(), {"delta": "Delta", "weight": "Weight"}
    older = statistics.renamed(old_names.get(name, name) for name in statistics.columns)
    return Result(object.printouts, List.some({"msTable": statistics, "summary": older}))


@builtin("model.avg", ignoring="fit")
def average(
    context: Context, dots: Dots, *, subset: Node | None = None, rank: Node | None = None
) -> Result:
    selection = selection_of(dots, rank)
    found = Average(selection.where(context, subset) if subset else selection.rows(None))
    content = List.some({"coefficients": found.coefficients, "msTable": found.selection.statistics})
    return Result(lambda: [Printout([table_of(found.coefficients())])], content, found)


@builtin("sw", "importance")
def summed_weights(x: Average | SelectionTable) -> Result:
    selection = x.selection if isinstance(x, Average) else x
    terms, weights, counts = (column.to_list() for column in importance(selection.ranking).table)
    terms = [selection.example.spelt(sorted_within(term)) for term in terms]
    rows = ["Sum of weights:", "N containing models:"]
    table = table_of(matrix(np.array([weights, counts], float), rows, terms))
    return Result.showing(table, content=vec(weights, terms))
