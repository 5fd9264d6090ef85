"""Fits candidates again to some of their rows, for folds and bootstrap samples.

``Resampler`` refits the model, so it serves any class. Rows are numbered among those that count:
the complete ones with a positive weight.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from modsel.errors import ModselError
from modsel.formula.design import Key
from modsel.models.candidates import Candidates, counted_rows
from modsel.models.fit import Fit
from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.search.goal import Goal, SubsetLimits
from modsel.numerics.search.results import Scores

#: The one cost that needs more of a fit than its means.
LOG_LOSS = "log_loss"


class Cost(Protocol):
    """What wrong predictions cost."""

    @property
    def name(self) -> str: ...

    def mean(self, rows: Ints | slice, predicted: Floats) -> Floats: ...


class HeldOut(NamedTuple):
    """What some models, which are the first axis, make of the rows of some folds.

    Attributes
    ----------
    predicted, log_loss : array
        For each of ``rows``. The second is empty unless it is the cost.
    overall : array
        For each fold, the cost over all rows of the fit without that fold.
    separated : int
        How many of the fits had a diverging coefficient.
    """

    rows: Ints
    predicted: Floats
    log_loss: Floats
    overall: Floats
    separated: int

    @classmethod
    def of_folds(cls, parts: Sequence["HeldOut"]) -> "HeldOut":
        *arrays, separated = zip(*parts, strict=True)
        rows, predicted, log_loss, overall = map(np.hstack, arrays)
        return cls(rows, predicted, log_loss, overall, sum(separated))


class SampleCoefficients(NamedTuple):
    """One row for each sample: 0 if absent, NaN if it cannot be estimated, ±∞ if it diverges."""

    keys: Sequence[Key]
    names: Sequence[str]
    coef: Floats


class Sample(Protocol):
    """Some rows, to which the ``masks`` of a resampler can be fitted."""

    def scores(self, masks: Bools) -> Scores: ...

    def best(self, limits: SubsetLimits, goal: Goal) -> Bools:
        """Search for the best subsets of the terms."""

    def coefficients(self, mask: Bools) -> SampleCoefficients: ...

    def predict(self, masks: Bools, held: Ints, cost: Cost) -> HeldOut: ...


class Resampler:
    """Refits the candidates that ``present`` marks.

    With ``relearn``, each sample works out levels, knots and other constants from its own rows, so
    that nothing leaks from the others. Without it, coefficients mean the same in every sample.

    Attributes
    ----------
    masks : array
        One row for each candidate, in the form that this resampler's samples take.
    seconds : float
        Roughly how long one fit takes.
    """

    def __init__(self, candidates: Candidates[Any], present: Bools, relearn: bool) -> None:
        self._candidates, self._relearn = candidates, relearn
        self.masks, self.seconds = present, candidates.seconds

    @classmethod
    def for_search(
        cls, candidates: Candidates[Any], limits: SubsetLimits, relearn: bool
    ) -> Self | None:
        """Prepare for samples to find their own ``best`` subsets, unless that cannot be done."""
        return cls(candidates, np.ones((1, len(candidates.terms)), bool), relearn)

    @classmethod
    def is_slow_for(cls, fit: Fit) -> bool:
        """Tell whether a subclass's short cut would take longer on this fit than plain refits."""
        return False

    def masks_of(self, present: Bools) -> Bools:
        """Turn the subsets that a search has found into masks."""
        return present

    def on(self, rows: Ints) -> Sample:
        whole = self._candidates
        fit = refit_on(whole.fit, rows, afresh=self._relearn)
        return _RefittedSample(whole.fit, type(whole)(fit, whole.terms, whole.scope))

    def hold_out(self, masks: Bools, folds: Ints, numbers: Ints, cost: Cost) -> HeldOut:
        """Predict each of some consecutive folds from the other rows."""
        parts = []
        for number in numbers.tolist():
            held = np.flatnonzero(folds == number)
            with blaming(self._candidates.fit, held):
                parts.append(self.on(np.flatnonzero(folds != number)).predict(masks, held, cost))
        return HeldOut.of_folds(parts)

    def needs_refits(self, folds: int, cost: Cost) -> bool:
        """Tell whether each fold takes about ``seconds`` for each model."""
        return True

    def task_size(self, folds: int, cost: Cost) -> tuple[int, int]:
        """Return how many models, and how many folds, make a task of a fraction of a second."""
        return 32, 1

    def batch_size(self, limits: SubsetLimits) -> int:
        """Return how many bootstrap samples ``best_in_each`` can search at once, if any."""
        return 0

    def best_in_each(
        self, samples: Ints, limits: SubsetLimits, goal: Goal
    ) -> tuple[Bools, Bools, SampleCoefficients]:
        """Return which samples were searched, with the best terms and coefficients of those."""
        raise NotImplementedError


def resampler_class(fit: Fit) -> type[Resampler]:
    """Return the ``Resampler`` that serves a class of fit."""
    return resolve_name(fit.resampler_class)


def refit_on(fit: Fit, rows: Ints, *, afresh: bool) -> Fit:
    """Fit a model to some rows: with the levels and constants of all rows, or else ``afresh``."""
    places = counted_rows(fit)[rows]
    frame = fit.frame.resample(places) if afresh else fit.frame.take(places)
    return fit.refit(fit.model.formula, frame)


def predict_rows(whole: Fit, fits: Sequence[Fit], held: Ints, cost: Cost) -> HeldOut:
    """Test fits to some rows on the others. A held-out group is new, so it gets the mean."""
    places, frame = counted_rows(whole), whole.frame
    data = frame.collected()[frame.rows[places]]
    means = np.array([fit.mean(data, "response", "average").value for fit in fits])
    check_predictable(whole, means)
    separated = sum(bool(fit.parameters.diverging.any()) for fit in fits)
    if cost.name == LOG_LOSS:
        weights = None if frame.weights is None else frame.weights[places]
        losses = -np.array([fit.log_density(data, weights) for fit in fits])
        losses, overall = losses[:, held], losses.mean(axis=1)
    else:
        losses, overall = means[:, :0], cost.mean(slice(None), means)
    return HeldOut(held, means[:, held], losses, overall[:, None], separated)


def check_predictable(fit: Fit, values: Floats) -> None:
    """Refuse predictions, or the columns behind them, that are missing for some rows."""
    if np.isnan(values).any():
        raise ModselError(
            f"`{fit.formula}` has no value for some of the held-out rows. Give `cut` fixed "
            "breaks that span the data, and leave out rows with missing values."
        )


def without_rows(positions: Ints) -> str:
    """Open a message about a fold, given its rows' positions in the data."""
    rows = (positions + 1).tolist()
    more = f" and {len(rows) - 5:,} more" if len(rows) > 5 else ""
    return f"Without row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:5]))}{more}"


@contextmanager
def blaming(fit: Fit, held: Ints) -> Iterator[None]:
    """Say which fold a refusal comes from."""
    try:
        yield
    except ModselError as error:
        opening = without_rows(fit.rows[counted_rows(fit)[held]])
        raise ModselError(f"{opening}, there is no prediction to test. {error}") from None


@dataclass(frozen=True)
class _RefittedSample:
    whole: Fit
    candidates: Candidates[Any]

    def scores(self, masks: Bools) -> Scores:
        return self.candidates.scores(masks)

    def best(self, limits: SubsetLimits, goal: Goal) -> Bools:
        search = Candidates.best(self.candidates, limits, goal, None)
        assert search
        return search.run()[0]

    def coefficients(self, mask: Bools) -> SampleCoefficients:
        fit = self.candidates.fit_of(mask)
        own = fit.parameters
        coef = np.where(own.finite, own.coef, np.copysign(np.inf, own.coef))
        coef[~own.kept] = np.nan
        if self.candidates.fit.rank < self.whole.rank:
            # A sample that lacks a baseline changes the meaning of the other levels' coefficients.
            for component, combinations in fit.aliasing.items():
                coef[own.span(component)][combinations.any(axis=1)] = np.nan
        return SampleCoefficients(own.keys, own.names, coef[None])

    def predict(self, masks: Bools, held: Ints, cost: Cost) -> HeldOut:
        return predict_rows(self.whole, list(map(self.candidates.fit_of, masks)), held, cost)
