"""A GLM's candidates, which IRLS fits in batches."""

from typing import cast

import numpy as np

from modsel.formula.terms import Formula
from modsel.models.classical.candidates import ClassicalCandidates
from modsel.models.generalised.model import GeneralisedFit
from modsel.numerics.arrays import Floats
from modsel.numerics.glm.grouped import SparseDesign
from modsel.numerics.search.results import Scores


class GeneralisedCandidates(ClassicalCandidates):
    @property
    def _rows_read(self) -> int:
        """Estimating θ takes about ten fits."""
        return self.fit.nobs * (10 if self.fit.theta else 1)

    @property
    def seconds(self) -> float:
        design = cast(GeneralisedFit, self.fit).prepared.design
        if isinstance(design, SparseDesign) and not self._may_write_dummies:
            # Sums by level take the place of the dummies, but candidates are fitted one by one.
            return 7e-11 * self._rows_read * (design.shared_width**2 + 25_000)
        return self.seconds_on_columns

    @property
    def seconds_on_columns(self) -> float:
        return 7e-11 * self._rows_read * (self.fit.design.width**2 + 500)

    @property
    def quick_count(self) -> int:
        # Separated candidates take many iterations, and are examined before they are averaged.
        most = 1 << 12 if self.fit.separation else 1 << 16
        return min(most, max(64, 10_000_000 // self._rows_read))

    def step_scores(self, scores: Scores, k: float, model: Formula | None = None) -> Floats:
        """R's scale leaves out the negative binomial's θ, and always charges 2 for a dispersion."""
        family = self.fit.family
        aic = -2 * scores.loglik + k * scores.rank + 2 * (not family.discrete)
        caution = (
            f"R only approximates each {family.name} candidate's AIC, so it can choose wrongly."
        )
        inexact = model and len(aic) > 1 and family.name in ("Gamma", "inverse.gaussian")
        if model and inexact and self.fit.model.conventions.follows_r(caution):
            approximate = scores.deviance / self.fit.refit(model).dispersion + k * scores.rank
            return approximate + aic[0] - approximate[0]
        return np.where(np.isfinite(aic), aic, np.nan)

    def changes(self, scores: Scores) -> dict[str, Floats]:
        """Deviances at different θ do not compare, so MASS prints none."""
        return super().changes(scores) | ({} if self.fit.theta else {"Deviance": scores.deviance})
