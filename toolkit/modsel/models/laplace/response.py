"""Reads the response of a model in parts, and refuses what its distribution cannot give."""

from dataclasses import dataclass

import numpy as np

from modsel.data.frames import Data
from modsel.errors import ModselError
from modsel.formula.frame import ModelFrame
from modsel.formula.terms import Formula
from modsel.models.response import check_numeric, fractional, read_response, refuse_rows
from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.glm import families as glm
from modsel.numerics.laplace.distribution import Distribution
from modsel.numerics.laplace.functions import LINKS


@dataclass(frozen=True, slots=True)
class Observations:
    """A response as the workflow sees it, and as the engine does.

    Attributes
    ----------
    y, trials, frequencies : array
        The engine's: ``y`` counts the successes where there are trials. None stands for ones.
    """

    response: glm.Response
    y: Floats
    trials: Floats | None
    frequencies: Floats | None


def glm_family(distribution: Distribution) -> glm.Family:
    """Return the GLM family with the same link and, as far as there is one, the same range."""
    kinds = {"counts": glm.Poisson, "trials": glm.Binomial, "positive": glm.Gamma}
    return kinds.get(distribution.family.support, glm.Family)(LINKS[distribution.link])


def read_observations(
    frame: ModelFrame,
    formula: Formula,
    distribution: Distribution,
    newdata: Data | None = None,
    new_weights: Floats | None = None,
) -> Observations:
    """Read the fitted rows, or new ones."""
    family, label = distribution.family, formula.response
    given = frame.weights if newdata is None else new_weights
    if family.support != "trials":
        check_numeric(frame.variables[label], f"the {family.name} family")
    reader = glm_family(distribution) if family.support == "trials" else glm.GAUSSIAN
    response = read_response(frame, formula, reader, newdata, new_weights)
    y, trials, frequencies = response.y, None, given

    def refuse(bad: Bools, *wording: str) -> None:
        bad = bad if given is None and trials is None else bad & (response.weights > 0)
        refuse_rows(frame if newdata is None else None, family.name, label, bad, *wording)

    if family.support == "trials":
        if response.trials is not None:
            trials = response.trials
        elif given is not None and not (
            family.name == "binomial" and response.binary and fractional(given).any()
        ):
            trials, frequencies = given, None
        counts = y if trials is None else y * trials
        bad = fractional(counts, 1e-3) | (trials is not None and fractional(trials, 1e-3))
        remedy = "Give `cbind(successes, failures)`, or a proportion with its trials as `weights`."
        refuse(bad, "whole numbers of successes and trials", remedy)
        y = np.rint(counts)
    elif family.support == "counts":
        refuse(y < 0, "at least 0")
        refuse(fractional(y), "whole numbers", "Use total counts, with an offset for the effort.")
        y = np.rint(y)
    elif family.support == "positive":
        refuse(y < 0, "positive")
    elif family.support == "unit":
        remedy = "Give proportions; for successes out of trials, use the binomial family."
        refuse((y < 0) | (y > 1), "between 0 and 1", remedy)
        remedy = (
            "A beta distribution has no density at exactly 0 or 1. For successes out of trials, "
            "use the binomial or betabinomial family. For true zeros, use `glmer` with "
            '`family="beta"` and `zi="~ 1"`. If they are only rounded, move them inside: '
            f"`I(({label} * {frame.nobs - 1} + 0.5) / {frame.nobs})`."
        )
        ends = y == 1 if distribution.zero_part else (y == 0) | (y == 1)
        refuse(ends, "strictly between 0 and 1", remedy)
    if (family.truncated or family.support == "positive") and not distribution.zero_part:
        refuse(y == 0, "positive", 'To model the zeros as well, use `glmer` with `zi="~ 1"`.')
    return Observations(response, y, trials, frequencies)


def check_informative(observed: Observations, distribution: Distribution, label: str) -> None:
    """Refuse a response from which some part of the model could learn nothing."""
    family, counted = distribution.family, observed.response.weights > 0
    y = observed.response.y if counted.all() else observed.response.y[counted]
    if (y == y[0]).all() and (
        not family.discrete or y[0] == 0 or (family.support == "trials" and y[0] == 1)
    ):
        raise ModselError(
            f"The response `{label}` is the same in every row used, so there is nothing to model."
        )
    if observed.frequencies is not None and (total := observed.frequencies.sum()) < 0.01:
        raise ModselError(
            f"The weights count how often each row occurred, and these add up to only {total:.2g}. "
            "Divide them by their mean."
        )
    single = observed.trials is None or observed.trials.max() <= 1
    if family.support == "trials" and single and (family.has_dispersion or distribution.zero_part):
        extra = "a zero part" if distribution.zero_part else "overdispersion"
        raise ModselError(
            f"`{label}` has one trial in each row, from which {extra} cannot be estimated. Use the "
            "plain binomial family, or give `cbind(successes, failures)` for each group of trials."
        )
