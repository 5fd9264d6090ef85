"""Refuses to compare fits whose likelihoods are not of the same data."""

from collections.abc import Mapping

import numpy as np

from modsel.errors import ModselError, listing
from modsel.formula.frame import WEIGHTS
from modsel.models.fit import Fit
from modsel.numerics.arrays import Floats
from modsel.rlang.deparser import deparse


def check_fit(fit: object, name: str = "`fit`") -> None:
    """Refuse anything but a fitted model."""
    if not isinstance(fit, Fit):
        raise ModselError(
            f"{name} must be a model, such as `lm` gives, not a `{type(fit).__name__}`."
        )


def check_comparable(fits: Mapping[str, Fit], *, likelihoods: bool = True) -> None:
    """Refuse unless the fits share their rows, response, weights and kind of likelihood."""
    for name, fit in fits.items():
        check_fit(fit, f"`{name}`")
    (first_name, first), *others = fits.items()
    for name, fit in others:
        if problem := _difference(first, fit, likelihoods):
            first.model.conventions.object_to(
                f"`{first_name}` and `{name}` cannot be compared: {problem}"
            )


def _difference(a: Fit, b: Fit, likelihoods: bool) -> str | None:
    variances = a.family.variance_name, b.family.variance_name
    if likelihoods and variances[0] != variances[1] and "quasi" in (a.distribution, b.distribution):
        return (
            f"quasi-likelihoods with the variances {listing(variances)} are on different scales. "
            "Use one variance, or compare them by cross-validation."
        )
    if likelihoods and a.likelihood.discrete != b.likelihood.discrete:
        return (
            f"the {a.distribution} and {b.distribution} likelihoods are a probability and a "
            "density, which are on different scales. Compare them by cross-validation."
        )
    if likelihoods and _mixes_scales(a) != _mixes_scales(b):
        return (
            "one gives each zero a probability and the other a density, so the response's units "
            "would decide. Give both a zero part, or compare them by cross-validation."
        )
    weighted = likelihoods and all(fit.frame.given_weights is not None for fit in (a, b))
    if weighted and _weighs_by_precision(a) != _weighs_by_precision(b):
        return (
            "one takes the weights as precisions and the other as numbers of repeats, so their "
            "likelihoods differ in scale. Compare them by cross-validation."
        )
    one, other = a.frame, b.frame
    if one.count != other.count or (
        one.height == other.height and not np.array_equal(one.left_out.rows, other.left_out.rows)
    ):
        return _different_rows(a, b)
    plain = all(isinstance(frame.given_weights, str | None) for frame in (one, other))
    same_source = (
        plain
        and one.given_weights == other.given_weights
        and all(one.shares_values(other, label) for label in (a.response, WEIGHTS))
    )
    if a.response == b.response and (one is other or same_source):
        return None
    if not _same(a.observed.y, b.observed.y):
        if a.response != b.response:
            return (
                f"their responses `{a.response}` and `{b.response}` differ, so their AICs are not "
                "comparable. Use one response, with a link in place of a transformation."
            )
        return _different_rows(a, b)
    if not _same(a.observed.weights, b.observed.weights):
        names = [f"`{deparse(f.weights_node)}`" if f.weights_node else "none" for f in (one, other)]
        return f"their weights differ ({names[0]} and {names[1]}). Give both the same weights."
    return None


def _mixes_scales(fit: Fit) -> bool:
    """Tell whether a likelihood has probabilities for the zeros and densities for the rest."""
    if fit.likelihood.discrete or "zi" not in fit.model.part_meanings:
        return False
    return bool((fit.observed.y == 0).any())


def _weighs_by_precision(fit: Fit) -> bool:
    if fit.distribution != "gaussian" or fit.weights_are_frequencies:
        return False
    return not np.isin(fit.observed.weights, (0, 1)).all()


def _different_rows(a: Fit, b: Fit) -> str:
    one, other = a.frame.left_out.by_variable, b.frame.left_out.by_variable
    causes = [label for label in {**one, **other} if one.get(label) != other.get(label)]
    sizes = f"they are fitted to different rows ({a.frame.count:,} and {b.frame.count:,}"
    if a.frame.height == b.frame.height and (causes or one):
        common = len(np.intersect1d(a.rows, b.rows))
        return (
            f"{sizes}, with {common:,} in common), because of missing values in "
            f"{listing(causes or one)}. Leave out the incomplete rows first, or give `aictab` "
            "the formulas and `data=`."
        )
    missing = f" Values of {listing(causes)} are missing." if causes else ""
    return (
        f"{sizes}, with at most {_overlap(a, b):,} in common) or to different values of "
        f"`{a.response}`.{missing} Fit both to one data frame, in one order."
    )


def _overlap(a: Fit, b: Fit) -> int:
    """Count the rows of two data sets that agree on the response and their shared numbers."""
    shared = [
        label
        for label, variable in a.frame.variables.items()
        if label in b.frame.variables and not variable.levels and a.frame.values[label].ndim == 1
    ]
    rows = [np.column_stack([f.observed.y, *(f.frame.values[k] for k in shared)]) for f in (a, b)]
    kinds = np.unique(np.vstack(rows), axis=0, return_inverse=True)[1]
    counts = [np.bincount(part, minlength=len(kinds)) for part in np.split(kinds, [len(rows[0])])]
    return int(np.minimum(*counts).sum())


def _same(a: Floats, b: Floats) -> bool:
    """Allow only the last-digit differences between two ways of computing one column."""
    return np.array_equal(a, b) or np.allclose(a, b, rtol=1e-14, atol=0)
