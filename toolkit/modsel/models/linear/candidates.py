"""A linear model's candidates, which all come from the triangular factor of its design."""

import numpy as np

from modsel.formula.terms import Formula
from modsel.models.classical.candidates import ClassicalCandidates
from modsel.numerics.arrays import Floats
from modsel.numerics.linear.least_squares import adjusted
from modsel.numerics.search.grouped_solver import GroupedSolver
from modsel.numerics.search.results import Scores


class LinearCandidates(ClassicalCandidates):
    reads_rows = False
    step_note = "This AIC is n log(RSS/n) + k p, which differs from `aic` by a constant."

    @property
    def seconds(self) -> float:
        # The dummies of a factor of many levels are not solved for.
        solver, width = self.fit.solver(), self.fit.design.width
        if isinstance(solver, GroupedSolver) and not self._may_write_dummies:
            width = len(solver.groups.others)
        return 7e-11 * width**3 * (width > 100)

    @property
    def quick_count(self) -> int:
        return 1 << 16

    def step_scores(self, scores: Scores, k: float, model: Formula | None = None) -> Floats:
        with np.errstate(divide="ignore"):
            misfit = self.fit.nobs * np.log(scores.deviance / self.fit.nobs)
        return np.where(scores.loglik < np.inf, misfit + k * scores.rank, np.nan)

    def changes(self, scores: Scores) -> dict[str, Floats]:
        df = super().changes(scores)["Df"]
        change = np.where(df == 0, 0.0, np.abs(scores.deviance - scores.deviance[0]))
        return {"Df": df, "Sum of Sq": np.append(np.nan, change[1:]), "RSS": scores.deviance}

    def misfit_columns(self, scores: Scores) -> dict[str, Floats]:
        return {"rss": scores.deviance}

    def least_squares_columns(self, scores: Scores) -> dict[str, Floats]:
        full = self.fit
        variance = full.dispersion if np.isfinite(full.loglik) else np.nan
        r_squared = 1 - scores.deviance / (full.null_deviance or np.nan)
        r_squared[scores.rank <= full.design.intercept] = 0.0
        return {
            "cp": scores.deviance / variance - full.nobs + 2 * scores.rank,
            "r_squared": r_squared,
            "adj_r_squared": adjusted(r_squared, full.df_null, full.nobs - scores.rank),
        }
