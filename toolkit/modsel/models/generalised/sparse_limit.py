"""The limit of a separated GLM that has a factor of many levels."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import scipy

from modsel.errors import ModselError
from modsel.formula.design import Design
from modsel.models.classical.separation import Separation, _describe
from modsel.models.generalised.sparse import SparseRows
from modsel.numerics.arrays import Floats, any_of
from modsel.numerics.glm.families import Family, Response
from modsel.numerics.glm.grouped import SparseDesign
from modsel.numerics.glm.irls import Iterate, irls, linear_predictor
from modsel.numerics.glm.separation import pull, separated_rows, sparse_limit_signs
from modsel.numerics.glm.sparse_separation import sparse_leaning

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, slots=True)
class SparseSeparation(Separation):
    """Its ``root`` and ``cone`` are sparse, and the cone has a row for each separated row."""

    root: "csr_array"
    cone: "csr_array"

    def limit_at(self, rows: SparseRows) -> Floats:
        """Return linear predictors, which are infinite if they go with the separated rows."""
        eta = rows.matrix @ self.coef + rows.offset
        along = sparse_leaning(rows.matrix, scipy.sparse.csr_array(self.directions))
        beyond = np.diff(along.indptr) > 0
        if rows.data is None:
            eta[self.rows], beyond[self.rows] = self.eta[self.rows], False
        places = np.flatnonzero(beyond)
        for row, sign in zip(places, sparse_limit_signs(self.cone, along[places]), strict=True):
            if not sign and rows.data is not None:
                raise ModselError(
                    f"Row {row + 1} of the new data cannot be estimated. {self.message}"
                )
            eta[row] = sign * np.inf if sign else np.nan
        return eta


def find_sparse_separation(
    design: Design, sparse: SparseDesign, family: Family, response: Response, fit: Iterate
) -> SparseSeparation | None:
    """Return the limit of a single fit, if it is separated."""
    if (rows := separated_rows(sparse, family, response, fit)) is None:
        return None
    signs, others = pull(family, response)[rows], response.without(rows)
    free = sparse.unconstrained(fit.kept[0], others.weights > 0)
    coef, root = np.zeros((1, design.width)), scipy.sparse.csr_array((design.width, 1))
    weights, deviance, pearson = np.zeros(len(rows)), 0.0, 0.0
    if others.nobs:
        limit = irls(sparse, fit.kept, family, others)
        coef, weights = limit.coef, limit.weights[0]
        root = sparse.root(limit.kept[0], weights)
        deviance, pearson = float(limit.deviance[0]), float(limit.pearson(family, others)[0])
    eta, directions = linear_predictor(sparse, coef, response)[0], free.toarray()
    eta[rows] = signs * np.inf
    cone = (sparse_leaning(sparse.matrix[rows], free) * signs[:, None]).tocsr()
    message = _describe(design, response, rows, any_of(directions))
    found = coef[0], root, eta, weights, deviance, pearson
    return SparseSeparation(message, rows, directions, cone, *found)
