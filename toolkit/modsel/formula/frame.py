"""The model frame: variables evaluated once, on the rows that are complete for all of them."""

from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import polars as pl

from modsel.conventions import SAFE, Conventions
from modsel.data.frames import CopiedFrame, Data, as_frame, index_columns
from modsel.errors import ModselError, listing
from modsel.formula.contrasts import Contrast, chosen_contrasts
from modsel.formula.expressions import Compiler
from modsel.formula.judging import (
    judge_groups,
    judge_text,
    judged_columns,
    object_to_powers,
    respellings,
)
from modsel.formula.judging_numbers import NumberJudge, judge_new_rows
from modsel.formula.learning import learning_calls
from modsel.formula.new_data import conformed, evaluate_anew
from modsel.formula.rows import CompleteRows, LeftOut
from modsel.formula.source import Source
from modsel.formula.terms import Formula, names_in
from modsel.formula.values import Numeric, collect, column_named
from modsel.formula.variables import Values, Variable, some_rows
from modsel.formula.weights import (
    WEIGHTS,
    Weights,
    refuse_negative,
    weight_array,
    weights_expression,
)
from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.rlang.nodes import Call, Name, Node

__all__ = [
    "WEIGHTS",
    "LeftOut",
    "ModelFrame",
    "Weights",
    "column_names",
    "dot_columns",
    "weights_expression",
]


class ModelFrame(CompleteRows):
    """The variables of one or more formulas, on the rows that are complete for all of them.

    As in R, functions see every row and unused levels go afterwards. A large scan is read in
    batches and is not kept, unless ``values`` is asked for. ``judge=False`` skips the checks of
    what the columns mean, for rows that have passed them before. ``compiled`` variables keep the
    constants that they learnt from other rows.

    Attributes
    ----------
    contrasts : mapping
        The coding of each factor that was given one, by label.
    drawn : array or None
        For a frame made by ``resample``, the rows that were drawn.
    """

    drawn: Ints | None = None

    def __init__(
        self,
        formulas: Sequence[Formula],
        data: Data,
        weights: Weights,
        conventions: Conventions = SAFE,
        *,
        judge: bool = True,
        compiled: Mapping[str, Variable] | None = None,
    ) -> None:
        self.formulas, self.conventions = tuple(formulas), conventions
        source = Source(data)
        array = weight_array(weights, source.data)
        self.given_weights: Weights = weights if array is None else array
        if hasattr(weights, "iloc"):  # Its index matches it to any other data that it is used on.
            self.given_weights = deepcopy(weights)
        compiler = Compiler(source.data)
        weighing = (
            weights_expression(weights, compiler.schema) if isinstance(weights, str) else None
        )
        nodes, idle, names, doubted = _outline(self.formulas, weighing)
        judged = [name for name in doubted if name in compiler.schema] if judge else []
        self._respelt: list[str] = []
        if judge:
            object_to_powers(self.formulas, conventions)
            if exprs := respellings(compiler, names, conventions):
                self._respelt = list(exprs)
                source.replace_columns(list(exprs.values()))
                compiler = Compiler(source.data)
            judge_text(compiler, judged, conventions)
            judge_groups(compiler, self.formulas[1:], conventions)
        judge_numbers = NumberJudge(compiler, judged, conventions)
        self.schema, self._judged = compiler.schema, judge_numbers.names
        variables = {
            label: _compile(compiler, label, node, label in idle) for label, node in nodes.items()
        }
        variables |= compiled or {}
        self.contrasts: Mapping[str, Contrast] = {}
        super().__init__(source, variables, array, judge_numbers)

    @property
    def weights(self) -> Floats | None:
        return self.values.get(WEIGHTS) if self.given_weights is not None else None

    @property
    def weights_node(self) -> Node | None:
        """The weights as an R call would name them."""
        if WEIGHTS in self.variables:
            return self.variables[WEIGHTS].node
        return None if self.given_weights is None else Name("weights")

    def including(self, formula: Formula) -> "ModelFrame":
        """Return a frame that serves another formula too, on the rows complete for both."""
        object_to_powers([formula], self.conventions)
        used = {label for known in self.formulas for label in _used(known)}
        if used >= set(_used(formula)) and self.variables.keys() >= formula.variables.keys():
            return self
        wider = ModelFrame(
            [*self.formulas, formula], self.checked_data(), self.given_weights, self.conventions
        )
        wider.contrasts, wider._respelt = self.contrasts, self._respelt + wider._respelt
        return wider

    def with_contrasts(self, contrasts: Mapping[str, str]) -> "ModelFrame":
        """Code some factors otherwise, as R's ``contrasts`` argument does. The rows are shared."""
        chosen = {**self.contrasts, **chosen_contrasts(contrasts, self.variables, self.schema)}
        if chosen == self.contrasts:
            return self
        recoded = copy(self)
        recoded.contrasts = chosen
        return recoded

    def take(self, rows: Ints | Bools) -> "ModelFrame":
        """Return some of the complete rows, with repeats if asked. Levels and constants stay."""
        values = some_rows(self.values, rows)
        taken = copy(self)
        taken.values = values
        taken.rows = self.rows[rows]
        taken.count = taken.nobs = len(taken.rows)
        if taken.weights is not None:
            taken.log_weights = 0.0
            taken.nobs = taken._weigh(taken.weights)
        return taken

    def resample(self, rows: Ints, formula: Formula | None = None) -> "ModelFrame":
        """Evaluate afresh on some of the complete rows, without judging the columns again.

        Unlike ``take``, this learns levels and constants from those rows alone. A response such as
        ``scale(y)`` keeps its own, or each sample would predict a different quantity.
        """
        places = self.rows[rows]
        weights = self.given_weights if self._weight_array is None else self._weight_array[places]
        formulas = self.formulas if formula is None else [formula]
        data = CopiedFrame(self.collected()[places].get_columns())
        response = self.variables.get(formulas[0].response)
        kept = {response.label: response} if response and learning_calls(response.node) else None
        drawn = ModelFrame(formulas, data, weights, self.conventions, judge=False, compiled=kept)
        drawn.drawn, drawn._respelt = np.asarray(rows), self._respelt
        drawn.contrasts = self.contrasts
        return drawn

    def evaluate(self, labels: Sequence[str], newdata: Data) -> tuple[Values, int]:
        """Evaluate some variables on new data, and count its rows."""
        data = as_frame(newdata)
        data = data.collect() if isinstance(data, pl.LazyFrame) else data
        variables = [self.variables[label] for label in labels]
        names = (name for variable in variables for name in names_in(variable.node))
        used = {name: self.schema[name] for name in names if name in self.schema}
        data = conformed(data, used, self._respelt)
        judge_new_rows(data, [x for x in self._judged if x in used], self.data, self.conventions)
        return evaluate_anew(variables, data, self.conventions), data.height

    def collected(self) -> pl.DataFrame:
        """Return the data, with all their columns and the rows that ``rows`` counts."""
        return self._source.collected()

    def checked_data(self) -> pl.DataFrame | pl.LazyFrame:
        """Return the data for another frame, unless they have changed. A scan stays a scan."""
        if isinstance(self.data, pl.DataFrame):
            return self.collected()
        for _ in self._source.another_pass():
            pass
        return self.data

    def with_columns(self, added: pl.DataFrame) -> pl.DataFrame:
        """Return the complete rows of the data, in the order fitted, with more columns.

        An added ``row`` comes first, then any pandas index, and the other added columns last. A
        column of the data that has one of the added names gains the suffix ``_data``.
        """
        data = self.collected()
        data = pl.DataFrame([*index_columns(data), *data])[self.rows]
        for name in set(added.columns).intersection(data.columns):
            spare = f"{name}_data"
            while spare in data.columns or spare in added.columns:
                spare += "_"
            data = data.rename({name: spare})
        first = [added["row"]] if "row" in added.columns else []
        return pl.DataFrame([*first, *data, *added.drop("row", strict=False)])

    @cached_property
    def units(self) -> Mapping[str, str]:
        """What one unit of each date, time or duration is, "day" or "second", by label."""
        dtypes = {
            label: self.schema.get(variable.node.text)
            for label, variable in self.variables.items()
            if isinstance(variable.node, Name) and variable.is_vector
        }
        return {
            label: "day" if dtype == pl.Date else "second"
            for label, dtype in dtypes.items()
            if dtype is not None and dtype.is_temporal()
        }

    def weights_of(self, newdata: Data) -> Floats | None:
        """Work out the weights of new rows, or return None if the model has no weights."""
        if self.given_weights is None:
            return None
        if WEIGHTS not in self.variables:
            raise ModselError(
                "The weights were given as an array, so those of new rows are unknown. Fit with "
                "the name of a column as `weights`, and give that column in the new data too."
            )
        data = as_frame(newdata)
        node = self.variables[WEIGHTS].node
        absent = {name for name in names_in(node) if name in self.schema} - {*column_names(data)}
        if absent:
            raise ModselError(
                f"The weights `{self.given_weights}` of the new rows need {listing(sorted(absent))}"
                ", which the new data lack. Add it to them."
            )
        weights = self.evaluate([WEIGHTS], data)[0][WEIGHTS]
        refuse_negative(weights)
        return weights

    @cached_property
    def remarks(self) -> tuple[str, ...]:
        """What the user should be told, such as that ``log`` made a value missing."""
        found = []
        for label, count in self.left_out.by_variable.items():
            node = self.variables[label].node if label in self.variables else None
            if not isinstance(node, Call):
                continue
            names = [name for name in names_in(node) if name in self.schema]
            columns = [
                column_named(name).fill_nan(None) if self.schema[name].is_float() else pl.col(name)
                for name in names
            ]
            absent = collect(self.data, pl.any_horizontal(c.is_null() for c in columns).sum())
            if count > absent.item():
                found.append(
                    f"`{label}` is undefined for {count - absent.item():,} of the values of "
                    f"{listing(dict.fromkeys(names))}, so those rows are left out."
                )
        return tuple(found)


def dot_columns(data: Data, weights: Weights) -> list[str]:
    """Return the columns that ``.`` in a formula may stand for: all but those of the weights."""
    data = as_frame(data)
    names = column_names(data)
    own: Any = getattr(weights, "name", None)
    if isinstance(weights, str):
        weighing = set(names_in(weights_expression(weights, names)))
    elif own in names and data.collect_schema()[own].is_numeric():
        # A Series that is one of the data's own columns counts as naming it.
        column = collect(data, column_named(own).cast(pl.Float64)).to_series().to_numpy()
        array = np.asarray(weight_array(weights, data))
        weighing = {own} if np.array_equal(column, array, equal_nan=True) else set()
    else:
        return names
    return [name for name in names if name not in weighing]


def column_names(data: pl.DataFrame | pl.LazyFrame) -> list[str]:
    return data.columns if isinstance(data, pl.DataFrame) else data.collect_schema().names()


def _used(formula: Formula) -> list[str]:
    return [formula.response, *formula.offsets, *(v for term in formula.terms for v in term)]


@lru_cache(maxsize=64)
def _outline(
    formulas: tuple[Formula, ...], weights: Node | None
) -> tuple[dict[str, Node], set[str], set[str], list[str]]:
    """Return the trees by label, the labels that no term uses, all names, and those to judge."""
    nodes = {label: node for formula in formulas for label, node in formula.variables.items()}
    idle = set(nodes).difference(*map(_used, formulas))
    if weights is not None:
        nodes[WEIGHTS] = weights
    names = {name for node in nodes.values() for name in names_in(node)}
    used = (node for label, node in nodes.items() if label not in idle)
    return nodes, idle, names, judged_columns(used)


def _compile(compiler: Compiler, label: str, node: Node, idle: bool) -> Variable:
    if label == WEIGHTS:
        return Variable(WEIGHTS, node, Numeric(compiler.number(node)))
    return (Variable.presence if idle else Variable.compile)(compiler, label, node)
