"""What a GLS fit was fitted to: its design and its errors' structure."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from modsel.formula.design import Design
from modsel.models.gls.correlation import CorrelatedRows
from modsel.models.gls.variance import VarianceFunction
from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.gls.correlation import Correlation, Independence
from modsel.numerics.gls.fitting import Estimates
from modsel.numerics.gls.likelihood import Likelihood
from modsel.numerics.gls.uncertainty import Uncertainty, uncertainty
from modsel.numerics.gls.variances import Variances


class Errors(NamedTuple):
    correlated: CorrelatedRows | None
    variance: VarianceFunction

    @property
    def k(self) -> int:
        """The estimated parameters, without the residual variance."""
        return (self.correlated.k if self.correlated else 0) + self.variance.size


@dataclass(frozen=True, eq=False)
class Problem:
    """``triangle`` is the factor of the ``kept`` columns and the response."""

    design: Design
    kept: Ints
    triangle: Floats
    errors: Errors
    reml: bool

    @cached_property
    def correlation(self) -> Correlation:
        correlated = self.errors.correlated
        return correlated.engine if correlated else Independence(self.design.frame.count)

    def columns(self) -> Floats:
        """Return the kept columns and then the response less its offset, one row for each."""
        design, values = self.design, self.design.frame.values
        columns, offset = design.columns(), design.offset(values)
        target = values[design.formula.response] - (0.0 if offset is None else offset)
        kept = columns if len(self.kept) == design.width else columns[self.kept]
        return np.concatenate([kept, target[None]])

    def variances(self, columns: Floats, coef: Floats) -> Variances:
        """Return the variance function at the fitted values that some coefficients give."""
        frame, residuals = self.design.frame, columns[-1] - coef @ columns[:-1]
        fitted = frame.values[self.design.formula.response] - residuals
        return self.errors.variance.engine(frame, fitted)

    def free(self, found: Estimates) -> Bools:
        """Mark the working parameters that are neither held nor at an end of their range."""
        correlated, engine = self.errors.correlated, self.correlation
        free, theta = np.ones(len(found.working), bool), found.working[: engine.size]
        if correlated and (correlated.held is not None or found.limit):
            free[: engine.size] = False
        elif engine.size == 2:
            free[1] = engine.natural(theta)[1] > 0
        return free

    def uncertainty(self, found: Estimates) -> Uncertainty:
        columns, engine = self.columns(), self.correlation
        variances = self.variances(columns, found.coef)
        likelihood = Likelihood(columns, self.triangle, engine, variances, self.reml)
        working = found.working[: engine.size], np.linalg.solve(variances.basis, found.variance)
        free = np.flatnonzero(self.free(found)).tolist()
        return uncertainty(likelihood, np.concatenate(working), found.root, free)
