"""``diagnose``: every check that suits a fit, each passed or failed."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
import scipy

from modsel.display.blocks import WIDTH, Block, Column, Grid, Line
from modsel.display.numbers import number
from modsel.display.result import Result
from modsel.display.tables import frame_of
from modsel.errors import ModselError, check_choice
from modsel.inference.checks import residuals, structure
from modsel.inference.checks.evidence import Check, Evidence
from modsel.inference.comparable import check_fit
from modsel.inference.simulation import check_seed
from modsel.models.fit import Fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The checks that read no row, and so suit any fit.
OF_TERMS = (structure.collinearity, structure.separation, structure.singularity)
_OF_RESIDUALS = (
    residuals.outliers,
    residuals.leverage,
    structure.linearity,
    residuals.spread,
    residuals.normality,
    residuals.distribution,
    residuals.dispersion,
    residuals.excess_zeros,
    residuals.binary_fit,
    residuals.autocorrelation,
    structure.groups,
    structure.integer_codes,
)


@dataclass(frozen=True, eq=False)
class Diagnosis(Result):
    """The table has check, passed, statistic, remedy (null if passed), p_value and finding."""

    checks: Sequence[Check]
    _evidence: Evidence

    @property
    def passed(self) -> bool:
        return not self.failed

    @property
    def failed(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    @property
    def quantile_residuals(self) -> pl.Series:
        """Each row's residual as a probability, which is uniform if the model is right."""
        return pl.Series("quantile_residual", scipy.special.ndtr(self._evidence.scores))

    def __getitem__(self, name: str) -> Check:
        by_name = {check.check: check for check in self.checks}
        check_choice("check", name, by_name)
        return by_name[name]

    @property
    def _table(self) -> pl.DataFrame:
        checks = self.checks
        return frame_of(
            check=[check.check for check in checks],
            passed=np.array([check.passed for check in checks], bool),
            statistic=np.array([check.statistic for check in checks], float),
            remedy=pl.Series([None if c.passed else c.remedy for c in checks], dtype=pl.String),
            p_value=np.array([check.p_value for check in checks], float),
            finding=[check.finding for check in checks],
        )

    def blocks(self) -> list[Block]:
        checks, formula = self.checks, Line(self._evidence.fit.formula, code=True)
        values = [float(check.statistic) for check in checks]
        columns = [
            Column("Result", ["passed" if c.passed else "FAILED" for c in checks], left=True),
            Column("Statistic", [number(value, 3) for value in values], values),
        ]
        advice = [
            Line(
                "\n"
                + textwrap.fill(f"{c.check}: {c.finding} {c.remedy}", WIDTH, subsequent_indent="  ")
            )
            for c in self.failed
        ]
        title = Line(f"{len(checks) - len(self.failed)} of {len(checks)} checks passed")
        return [title, formula, Line(), Grid([check.check for check in checks], columns), *advice]

    def plot(self) -> "Figure":
        """Draw the residuals' distribution and their trend; for 0/1 data, binned residuals."""
        from modsel.display.check_plots import check_plot

        evidence = self._evidence
        bins = residuals.binned(evidence) if evidence.binary else None
        simulated = evidence.simulation is not None
        return check_plot(evidence.fitted, evidence.scores, bins, simulated, evidence.fit.formula)


def diagnose(fit: Fit, seed: int = 1) -> Diagnosis:
    """Run every check that suits a model, and say of each whether it passed.

    The counterpart of DHARMa and ``performance::check_model``. Where residuals are not normal, each
    row is placed among up to 250 responses simulated from the fit. A check fails only if what it
    sees is both beyond chance, at p < 0.01, and large enough to matter.

    Parameters
    ----------
    fit : Fit
    seed : int
        For the simulation.

    Returns
    -------
    Diagnosis

    Examples
    --------
    >>> import modsel as ms
    >>> checks = ms.diagnose(ms.lm("time ~ dist + climb", ms.dataset("hills")))
    >>> checks["outliers"].finding
    'The residual is too large for the model in row 18.'
    """
    check_fit(fit)
    check_seed(seed)
    if fit.nobs <= fit.rank or fit.loglik == np.inf:
        raise ModselError(
            f"`{fit.formula}` fits every row exactly, so it has no residuals to check. "
            "Fit fewer terms."
        )
    evidence = Evidence.of(fit, seed)
    checks = [check for run in (*OF_TERMS, *_OF_RESIDUALS) for check in run(evidence)]
    return Diagnosis(tuple(checks), evidence)
