"""The covariance and the predictions of a GLM from its sparse model matrix."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from modsel.data.frames import Data
from modsel.formula.design import Design
from modsel.formula.levels import sparse_rows
from modsel.formula.variables import incomplete_rows
from modsel.models.linear.grouped import DeferredPrediction
from modsel.models.parameters import Df, Parameters
from modsel.models.prediction import Prediction, check_estimable
from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.glm.links import Link
from modsel.numerics.glm.sparse_separation import sparse_leaning
from modsel.numerics.linear.deferred import Deferred
from modsel.numerics.search.results import slices

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_BLOCK_CELLS = 2_000_000


class SparseParameters(Parameters):
    """Parameters whose ``root``, which is mostly zeros, is written out only when read."""

    root = Deferred()
    #: This is no field, so that a copy with another root loses it.
    _sparse: "csr_array | None" = None

    @classmethod
    def of(
        cls,
        design: Design,
        coef: Floats,
        root: "csr_array",
        kept: Bools,
        finite: Bools,
        **errors: Any,
    ) -> Self:
        arrays = coef, cast(Floats, root.toarray), kept, finite
        found = cls({"mean": design}, *arrays, variances=(root * root).sum(axis=1), **errors)
        vars(found)["_sparse"] = root
        return found

    def with_errors(self, df: Df, dispersion: float) -> Parameters:
        if self._sparse is None:
            return super().with_errors(df, dispersion)
        arrays = self.coef, self._sparse, self.kept, self.finite
        return self.of(self.parts["mean"], *arrays, df=df, dispersion=dispersion)

    def spread_at(self, contrasts: Floats) -> Floats:
        return super().spread_at(contrasts) if self._sparse is None else self._sparse.T @ contrasts


@dataclass(frozen=True, eq=False)
class SparseRows:
    """The model matrix of new or fitted rows. An incomplete row is empty, and its offset NaN."""

    design: Design
    data: Data | None
    matrix: "csr_array"
    offset: Floats

    @classmethod
    def of(cls, design: Design, data: Data | None) -> "SparseRows":
        values, count = design.values_of(data)
        offset = np.zeros(count) if (own := design.offset(values)) is None else own
        offset = np.where(incomplete := incomplete_rows(values), np.nan, offset)
        matrix = sparse_rows(design, values, count)
        matrix.data[incomplete.repeat(np.diff(matrix.indptr))] = 0.0
        return cls(design, data, matrix, offset)

    def check_estimable(self, null: "csr_array") -> None:
        """Refuse new rows as any fit does, but write out the dummies only if one is in doubt."""
        if self.data is not None and len(broken := sparse_leaning(self.matrix, null).nonzero()[0]):
            columns = np.zeros((self.design.width, broken[0] + 1))
            columns[:, -1] = self.matrix[broken[:1]].toarray()
            check_estimable(self.design, null.toarray(), columns, self.data)

    def variances(self, root: "csr_array") -> Floats:
        """Return the variance of each row's Xβ, at a dispersion of 1."""
        size = _BLOCK_CELLS // (1 + int(np.diff(root.indptr).max()))
        spreads = (self.matrix[part] @ root for part in slices(len(self.offset), size))
        return np.concatenate([np.zeros(0), *((s * s).sum(axis=1) for s in spreads)])

    def prediction(self, eta: Floats, root: "csr_array", dispersion: float) -> Prediction:
        return _LimitPrediction(
            eta,
            lambda: self.design.evaluate(self.data)[0],
            lambda: np.where(np.isfinite(eta), dispersion * self.variances(root), np.nan),
        )


class _LimitPrediction(DeferredPrediction):
    """Linear predictors that may be infinite, in which case their means have no derivative."""

    def to_response(self, link: Link) -> Prediction:
        rates = Prediction(self.value, np.ones(len(self.value))).to_response(link)
        return DeferredPrediction(
            rates.value,
            lambda: self.jacobian * rates.jacobian,
            lambda: vars(self)["_variance"]() * rates.jacobian**2,
        )
