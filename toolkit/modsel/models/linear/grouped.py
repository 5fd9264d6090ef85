"""Rows of a design that has a factor of many levels, held as codes in place of its dummies."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from modsel.data.frames import Data
from modsel.formula.design import Design
from modsel.formula.variables import Values, incomplete_rows, some_rows
from modsel.models.fit import Fit
from modsel.models.parameters import Df, Parameters
from modsel.models.prediction import Prediction, check_estimable, on_scale
from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.glm.links import Link
from modsel.numerics.linear.deferred import Deferred
from modsel.numerics.linear.group_solution import GroupedSolution
from modsel.numerics.linear.groups import CodedRows, GroupedFactor, reduce_groups

#: A term with so many dummies is absorbed as group means. With fewer they are written out, so that
#: the fit can be refined to more digits.
_LEAST_GROUPS = 150
#: Beside such a term, any other with so many dummies is held as codes too.
_LEAST_COUNTED = 20
_BLOCK_CELLS = 500_000
#: Within these limits, a job on all the dummies takes up to about a gigabyte and half a minute.
_MOST_CELLS, _MOST_REPEATED_WORK = 20_000_000, 10_000_000_000


def most_rows_with_dummies(width: int) -> int:
    """Return the rows up to which a factor of many levels is cheap to write out."""
    return min(_MOST_CELLS // width, _MOST_REPEATED_WORK // width**2)


@dataclass(frozen=True, eq=False)
class CodedDesign:
    """A design whose ``coded`` terms, the widest first, are never written out."""

    design: Design
    coded: list[int]

    @classmethod
    def of(cls, design: Design) -> "CodedDesign | None":
        """Return None unless some term has enough dummies."""
        if design.width < _LEAST_GROUPS:
            return None
        sizes = [len(span) * design.has_dummies(term) for term, span in enumerate(design.spans)]
        coded = [term for term, size in enumerate(sizes) if size >= _LEAST_COUNTED]
        coded.sort(key=lambda term: -sizes[term])
        return cls(design, coded) if max(sizes) >= _LEAST_GROUPS else None

    @property
    def spans(self) -> list[range]:
        return [self.design.spans[term] for term in self.coded]

    @cached_property
    def narrow(self) -> Design:
        """The design of the other terms."""
        design = self.design
        codings = [coding for term, coding in enumerate(design.codings) if term not in self.coded]
        return Design(design.frame, design.formula, codings)

    def codes(self, values: Values) -> list[Ints]:
        return [self.design.dummy_codes(term, values) for term in self.coded]

    def reduce(self) -> GroupedFactor:
        def stretches() -> Iterator[CodedRows]:
            for values in self.design.frame.batches():
                yield CodedRows(self.narrow.stretch(values), self.codes(values))

        return reduce_groups(stretches, self.spans, self.design.width, self.design.intercept)

    def products(self, matrix: Floats, values: Values, count: int) -> Iterator[tuple[Floats, Ints]]:
        """Yield ``matrix.T @ x`` for blocks of rows x, with the rows' groups."""
        of_narrow = matrix[~np.isin(self.design.assign, self.coded)].T
        tables = [np.pad(matrix[span], [(1, 0), (0, 0)]) for span in self.spans]
        size = max(1, _BLOCK_CELLS // max(*of_narrow.shape, 1))
        for start in range(0, max(count, 1), size):
            part = some_rows(values, slice(start, start + size))
            total = of_narrow @ self.narrow.columns(part, min(size, count - start))
            codes = self.codes(part)
            for table, code in zip(tables, codes, strict=True):
                total += table[code].T
            yield total, codes[0]

    def predictor(self, coef: Floats, values: Values, count: int) -> Floats:
        """Return Xβ plus the offset."""
        blocks = self.products(coef[:, None], values, count)
        total = np.concatenate([block[0] for block, _ in blocks])
        offset = self.design.offset(values)
        return total if offset is None else total + offset

    def variances(self, solution: GroupedSolution, values: Values, count: int) -> Floats:
        """Return the variance of each row's Xβ, at a dispersion of 1."""
        blocks = self.products(solution.shared_root, values, count)
        return np.concatenate([solution.variance_at(*block) for block in blocks])

    def prediction(self, fit: Fit, solution: GroupedSolution, data: Data | None) -> Prediction:
        """Return a fit's ``linear_prediction``."""
        values, count = self.design.values_of(data)
        value = self.predictor(fit.parameters.coef, values, count)
        if data is not None:
            value[incomplete_rows(values)] = np.nan
            if fit.aliasing:
                self._check_estimable(fit.aliasing["mean"], values, value, data)
        return DeferredPrediction(
            value,
            lambda: self.design.evaluate(data)[0],
            lambda: fit.parameters.dispersion * self.variances(solution, values, count),
        )

    def _check_estimable(self, null: Floats, values: Values, predicted: Floats, data: Data) -> None:
        """Refuse new rows as any fit does, but write out the dummies only if one is in doubt."""
        count = len(predicted)
        sizes = {label: np.abs(array) for label, array in values.items()}
        pairs = self.products(null, values, count), self.products(np.abs(null), sizes, count)
        leaning = [
            (np.abs(along) > 1e-7 * np.abs(size)).any(axis=0)
            for (along, _), (size, _) in zip(*pairs, strict=True)
        ]
        if (broken := np.concatenate(leaning) & np.isfinite(predicted)).any():
            count = int(broken.argmax()) + 1
            columns = self.design.columns(some_rows(values, slice(count)), count)
            columns[:, :-1] = 0.0
            check_estimable(self.design, null, columns, data)


class GroupedParameters(Parameters):
    """Parameters whose ``root``, which has a cell for each pair of them, is built when read."""

    root = Deferred()
    #: This is no field, so that a copy with another root loses it.
    _solution: GroupedSolution | None = None

    @classmethod
    def of(cls, design: Design, coef: Floats, solution: GroupedSolution, **errors: Any) -> Self:
        arrays = coef, cast(Floats, solution.root), solution.kept, solution.kept
        found = cls({"mean": design}, *arrays, variances=solution.variances, **errors)
        vars(found)["_solution"] = solution
        return found

    def with_errors(self, df: Df, dispersion: float) -> Parameters:
        if self._solution is None:
            return super().with_errors(df, dispersion)
        return self.of(self.parts["mean"], self.coef, self._solution, df=df, dispersion=dispersion)

    def spread_at(self, contrasts: Floats) -> Floats:
        if self._solution is None:
            return super().spread_at(contrasts)
        return self._solution.spread_at(contrasts)


class DeferredPrediction(Prediction):
    """Predictions whose variances are found without their ``jacobian``."""

    jacobian = Deferred()

    def __init__(
        self, value: Floats, jacobian: Callable[[], Floats], variance: Callable[[], Floats]
    ) -> None:
        super().__init__(value, cast(Floats, jacobian))
        vars(self)["_variance"] = variance

    def variance(self, parameters: Parameters) -> Floats:
        return np.where(np.isfinite(self.value), vars(self)["_variance"](), np.nan)

    def to_response(self, link: Link) -> Prediction:
        if link.name == "identity":
            return self
        with np.errstate(all="ignore"):
            mean = on_scale(link, self.value)[0]
            slope = link.slope(self.value, mean)
        own = vars(self)["_variance"]
        return DeferredPrediction(mean, lambda: self.jacobian * slope, lambda: own() * slope**2)
