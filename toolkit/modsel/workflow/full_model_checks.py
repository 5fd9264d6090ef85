"""Checks of the full model, on which every candidate rests: ``diagnose``, put as cautions."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from modsel.display.blocks import Block, Note
from modsel.errors import ModselError
from modsel.inference.checks.diagnose import OF_TERMS, Diagnosis, diagnose
from modsel.inference.checks.evidence import Check, Evidence
from modsel.inference.criteria import Criterion
from modsel.inference.goodness import Overdispersion, overdispersion
from modsel.inference.vif import Inflation
from modsel.models.fit import Fit
from modsel.selection.sets.ranking import OVERDISPERSION_REMEDY, is_overdispersed

_ROWS_PER_PARAMETER = 3
_OF_ROWS = "outliers, leverage, linearity, spread, distribution, autocorrelation and groups"


@dataclass(frozen=True, eq=False, kw_only=True)
class Checks(Diagnosis):
    """What ``diagnose`` finds in the full model, with the figures that a paper reports.

    Attributes
    ----------
    explained : float
        The share of the null deviance that it explains: for a linear model, R². NaN if the class
        has no deviance.
    vif : Inflation or None
        Of the main effects alone, since an interaction is always collinear with its parts. None
        if there are fewer than two, or they are aliased.
    overdispersion : Overdispersion or None
        None where the family or the data cannot show any.
    cautions : tuple of str
        What calls for attention, each with a remedy.
    not_run : str or None
        Which checks were left out, and why.
    """

    explained: float
    vif: Inflation | None
    overdispersion: Overdispersion | None
    cautions: tuple[str, ...]
    not_run: str | None

    def blocks(self) -> list[Block]:
        return [*map(Note, filter(None, [self.not_run])), *super().blocks()]


def is_streamed(fit: Fit) -> bool:
    """Whether the rows are still on disk, perhaps because they are too many to hold."""
    return isinstance(fit.frame.data, pl.LazyFrame)


def screen(full: Fit, criterion: Criterion) -> Checks:
    """Check a model that has no ĉ yet, allowing for any that the criterion has."""
    inflation = dispersion = None
    if full.likelihood.discrete:
        with suppress(ModselError):
            dispersion = overdispersion(full)
    checked = full.with_c_hat(None if criterion.c_hat == 1 else criterion.c_hat)
    found, not_run = _diagnose(checked, dispersion)
    with suppress(ModselError):
        inflation = found._evidence.inflation
    checks = [*found.checks, _sample_size(full)]
    return Checks(
        tuple(checks),
        found._evidence,
        explained=math.nan if full.explained_share is None else full.explained_share,
        vif=inflation,
        overdispersion=dispersion,
        cautions=tuple(_cautions(full, checks, dispersion, criterion)),
        not_run=not_run,
    )


def _diagnose(fit: Fit, dispersion: Overdispersion | None) -> tuple[Diagnosis, str | None]:
    """Run all the checks, or else those that need no residuals, and say which were not run."""
    allowed_for = bool(fit.c_hat) or fit.likelihood.method == "quasi"
    if is_streamed(fit):
        reason = "The data are streamed. To check them, pass `data.collect()` or a sample."
    else:
        try:
            return diagnose(fit), (
                "Not checked: outliers, distribution and zeros. A model that allows for ĉ has no "
                "distribution to hold them against."
                if allowed_for
                else None
            )
        except ModselError as error:
            reason = str(error)
    evidence, checks = Evidence(fit, 1), list[Check]()
    for run in OF_TERMS:
        with suppress(ModselError):
            checks += run(evidence)
    if dispersion and not allowed_for and not fit.likelihood.free_dispersion:
        ratio, passed = dispersion.c_hat, not is_overdispersed(dispersion)
        finding = f"Pearson's χ² is {ratio:.2f} times its degrees of freedom."
        checks.append(
            Check("dispersion", passed, ratio, finding, OVERDISPERSION_REMEDY, dispersion.p_value)
        )
    return Diagnosis(tuple(checks), evidence), f"Not checked: {_OF_ROWS}. {reason}"


def _sample_size(full: Fit) -> Check:
    ratio, plural = full.nobs / max(full.k, 1), "s" * (full.k != 1)
    finding = f"The full model has {full.k:,} parameter{plural} for {full.nobs:,} rows."
    remedy = "Chance will decide much of the ranking. Consider fewer terms."
    return Check("sample size", ratio >= _ROWS_PER_PARAMETER, ratio, finding, remedy)


def _cautions(
    full: Fit, checks: Sequence[Check], test: Overdispersion | None, criterion: Criterion
) -> Iterator[str]:
    failed = [check for check in checks if not check.passed]
    # Overdispersion makes other checks fail as well, so it is the thing to mend first.
    for check in sorted(failed, key=lambda check: check.check != "dispersion"):
        if check.check == "dispersion" and check.statistic > 1 and test:
            yield (
                f"The counts are overdispersed (c-hat = {test.c_hat:.2f}), so {criterion.label} "
                f"favours large models and errors are too small. {check.remedy}"
            )
        elif not (check.check in ("separation", "singularity") and full.remarks):
            yield f"{check.finding} {check.remedy}"
