"""Checks of single rows, and of the residuals' shape, spread and order."""

from collections.abc import Iterator

import numpy as np
import scipy

from modsel.inference.checks.evidence import (
    RARE,
    Check,
    Evidence,
    excess,
    faulty,
    name_rows,
    one_way_test,
)
from modsel.numerics.arrays import Floats, Ints

_FEWEST_ROWS = 8


def outliers(evidence: Evidence) -> Iterator[Check]:
    """Ask whether the largest residual is larger than the largest of so many should be."""
    count, simulation = len(evidence.y), evidence.simulation
    if simulation and not evidence.binary:
        # The largest of many values has about Gumbel's distribution.
        logs = np.log(np.maximum(simulation.largest, 1e-300))
        sizes = evidence.distances(evidence.y)
        gaps = (np.log(np.maximum(sizes, 1e-300)) - logs[1:].mean()) / (logs[1:].std() or np.inf)
        p_values = -np.expm1(-np.exp(np.minimum(-gaps * np.pi / np.sqrt(6) - np.euler_gamma, 50)))
    elif evidence.normal and evidence.fit.df_residual > 2:
        sizes, df = np.abs(evidence.scores), count - 2
        if "student_residual" in evidence.influence:
            sizes = evidence.influence["student_residual"].fill_null(0).abs().to_numpy()
            df = evidence.fit.df_residual - 1
        else:
            sizes = sizes * np.sqrt(df / np.maximum(count - sizes**2, 1e-9))
        # Bonferroni's correction. Only a residual beyond 2 can be an outlier.
        p_values, large = np.ones(count), sizes > 2
        p_values[large] = np.minimum(2 * count * scipy.special.stdtr(df, -sizes[large]), 1.0)
    else:
        return
    rows = np.unique(evidence.rows[p_values < RARE])
    finding = f"The residual is too large for the model in {name_rows(rows)}."
    finding = finding if len(rows) else "No residual is larger than chance allows."
    remedy = "Check the values. If they are right, transform the response or choose another family."
    if not evidence.normal:
        remedy = "Check the values. If they are right, choose a family that allows more variation."
    yield Check(
        "outliers", not len(rows), float(sizes.max()), finding, remedy, float(p_values.min())
    )


def leverage(evidence: Evidence) -> Iterator[Check]:
    if "cooks_distance" not in evidence.influence:
        return
    distances = evidence.influence["cooks_distance"].fill_null(0).to_numpy()
    if evidence.simulation and not evidence.binary and not evidence.fit.likelihood.free_dispersion:
        # Overdispersion inflates every row's distance alike.
        distances = distances / max(evidence.simulation.squares[0] / evidence.fit.df_residual, 1)
    rows = np.unique(evidence.rows[distances > 1])
    finding = f"Cook's distance is above 1 in {name_rows(rows)}."
    finding = finding if len(rows) else f"The largest Cook's distance is {distances.max():.2f}."
    remedy = "One such row can decide the result. Check the values, and fit again without them."
    yield Check("leverage", not len(rows), float(distances.max()), finding, remedy)


def spread(evidence: Evidence) -> Iterator[Check]:
    """Compare the residuals' sizes between thirds of the fitted values, and between levels."""
    if evidence.binary or len(evidence.y) < 15 or evidence.absorbed:
        return
    sizes, fitted = np.abs(evidence.scores[evidence.sample]), evidence.fitted[evidence.sample]
    ranks = np.searchsorted(np.sort(fitted.round(12)), fitted.round(12))
    splits: dict[str, Ints] = {"the fitted values": 3 * ranks // len(ranks)}
    for predictor in evidence.predictors.in_terms if evidence.normal else ():
        if predictor.categorical and predictor.codes:
            splits[f"`{predictor.name}`"] = predictor.codes[0][evidence.sample]
    found = {name: test for name, codes in splits.items() if (test := _levene(sizes, codes))}
    if found:
        failed, worst, ratio, p_value = faulty(found, 1.4)
        finding = f"The residuals' spread changes {ratio:.1f}-fold with {worst}."
        finding = finding if failed else "The residuals' spread is even."
        remedy = "Transform the response, or model the variance with weights or `gls`."
        if not evidence.normal:
            remedy = "Choose a family with another variance, or give `glmer` a dispersion formula."
        yield Check("spread", not failed, ratio, finding, remedy, p_value)


def _levene(sizes: Floats, codes: Ints) -> tuple[float, float] | None:
    """Return the ratio of the largest mean size to the smallest, and their F test's p-value."""
    counts = np.bincount(codes)
    large = counts >= 5
    if large.sum() < 2:
        return None
    kept = large[codes]
    means = np.bincount(codes, sizes)[large] / counts[large]
    # With many groups the extremes differ by chance, so the outer tenths stand in for them.
    low, high = np.quantile(means, [0.1, 0.9], method="nearest")
    return float(high / max(low, 1e-12)), one_way_test(sizes[kept], codes[kept])[1]


def normality(evidence: Evidence) -> Iterator[Check]:
    """Shapiro and Francia's test, with Royston's (1993) p-value."""
    ordered = np.sort(evidence.scores[evidence.sample])
    if not evidence.normal or len(ordered) < _FEWEST_ROWS or not np.ptp(ordered):
        return
    count = len(ordered)
    expected = scipy.special.ndtri((np.arange(1, count + 1) - 0.375) / (count + 0.25))
    w = min(float(np.corrcoef(ordered, expected)[0, 1]) ** 2, 1 - 1e-15)
    u = np.log(min(count, 5000))
    centre, width = -1.2725 + 1.0521 * (np.log(u) - u), 1.0308 - 0.26758 * (np.log(u) + 2 / u)
    p_value = float(scipy.special.ndtr((centre - np.log1p(-w)) / width))
    passed, skew = p_value >= RARE or w > 0.99, float(np.mean((ordered - ordered.mean()) ** 3))
    shape = f"skewed to the {'right' if skew > 0 else 'left'}" if abs(skew) > 0.5 else "not normal"
    finding = f"The residuals are {'near normal' if passed else shape}."
    remedy = "Transform the response, or choose a family that suits it."
    yield Check("normality", passed, w, finding, remedy, p_value)


def distribution(evidence: Evidence) -> Iterator[Check]:
    """Kolmogorov's test that the simulated quantile residuals are uniform."""
    if not evidence.simulation or evidence.binary or len(evidence.y) < _FEWEST_ROWS:
        return
    if evidence.absorbed:
        return
    ordered = np.sort(evidence.simulation.quantiles)
    gap = float(np.abs(ordered - (np.arange(len(ordered)) + 0.5) / len(ordered)).max())
    gap += 0.5 / len(ordered)
    p_value = float(scipy.special.kolmogorov(gap * np.sqrt(len(ordered))))
    passed = p_value >= RARE or gap < 0.05
    finding = f"The simulated quantile residuals are {'near' if passed else 'not'} uniform."
    remedy = "Choose another family or link, or look for a missing term."
    yield Check("distribution", passed, gap, finding, remedy, p_value)


def dispersion(evidence: Evidence) -> Iterator[Check]:
    """Compare Pearson's χ² with that of simulated counts, allowing for the fitted coefficients."""
    fit, simulation = evidence.fit, evidence.simulation
    if not simulation or not fit.likelihood.discrete or evidence.binary or fit.df_residual < 3:
        return
    ratios = simulation.squares / max(simulation.squares[1:].mean(), 1e-300)
    ratios[0] *= fit.nobs / fit.df_residual
    # Cube roots of a χ² are near normal. Estimating the coefficients widens the observed one.
    z = excess(np.cbrt(ratios)) * np.sqrt(fit.df_residual / fit.nobs)
    ratio, p_value = float(ratios[0]), float(2 * scipy.special.stdtr(len(ratios) - 2, -abs(z)))
    # Random effects take up some of the variation, so too little is no fault in a mixed model.
    under = ratio < 0.7 and fit.singular is None
    passed = p_value >= RARE or not (ratio > 1.2 or under)
    finding = f"The counts vary {ratio:.2f} times as much as the model expects."
    remedy = f"Use the {'betabinomial' if fit.family.bounds[1] == 1 else 'negbin'} family"
    remedy += ", or rank by QAICc." if fit.follows_link and not fit.boundaries else "."
    if ratio < 1:
        remedy = "Errors are too large. Use a quasi family, or look for a limit on the counts."
    elif fit.likelihood.free_dispersion:
        remedy = "Look for outliers or a missing term, or give `glmer` a dispersion formula."
    yield Check("dispersion", passed, ratio, finding, remedy, p_value)


def excess_zeros(evidence: Evidence) -> Iterator[Check]:
    simulation = evidence.simulation
    if not simulation or not evidence.fit.likelihood.discrete or evidence.binary:
        return
    seen, expected = simulation.zeros[0], simulation.zeros[1:].mean()
    # Where zeros are rare their number is skewed, as a Poisson count is.
    rare = scipy.special.pdtrc(seen - 1, max(expected, 0.01)) if seen else 1.0
    common = scipy.special.stdtr(len(simulation.zeros) - 2, -excess(simulation.zeros))
    p_value = float(rare if expected < 5 else common)
    passed = p_value >= RARE or seen < 1.05 * expected
    finding = f"There are {seen:,.0f} zeros, where the model expects {expected:,.1f}."
    remedy = "Add a zero part: `zeroinfl`, `hurdle`, or `zi=` in `glmer`."
    if evidence.fit.distribution == "poisson":
        remedy = "Try the negbin family first, and then a zero part: `zeroinfl`, `hurdle` or `zi=`."
    yield Check("excess zeros", bool(passed), seen / max(expected, 0.01), finding, remedy, p_value)


def autocorrelation(evidence: Evidence) -> Iterator[Check]:
    """Correlate each residual with the next, in the order of the rows."""
    if len(evidence.y) <= _FEWEST_ROWS or evidence.repeated or evidence.sorted_by_response:
        return
    scores = evidence.pearson if evidence.binary else evidence.scores
    scores = scores - scores.mean()
    r = float(scores[1:] @ scores[:-1] / (scores @ scores or 1.0))
    p_value = float(scipy.special.ndtr(-r * np.sqrt(len(scores))))
    passed = p_value >= RARE or r < 0.1
    finding = f"The residuals of neighbouring rows have a correlation of {r:z.2f}."
    remedy = (
        "If the rows are in order of time, place or group, model that with `gls` or a random term."
    )
    yield Check("autocorrelation", passed, r, finding, remedy, p_value)


def binned(evidence: Evidence) -> tuple[Floats, Floats, Floats]:
    """Return the mean fitted value, mean residual and its error in bins of the fitted values."""
    count = int(np.clip(np.sqrt(len(evidence.y)) / 1.5, 3, 30))
    # Equal fitted values share a bin, lest the order of the rows decide.
    bins = count * np.searchsorted(np.sort(evidence.fitted), evidence.fitted) // len(evidence.y)
    weights = evidence.fit.observed.weights[evidence.places]
    sizes = np.bincount(bins, weights)
    parts = evidence.fitted, evidence.y - evidence.fitted, evidence.fitted * (1 - evidence.fitted)
    fitted, residual, variance = (
        np.bincount(bins, weights * part)[sizes > 0] / sizes[sizes > 0] for part in parts
    )
    # Half an event is added, as a single one where almost none is expected proves nothing.
    return fitted, residual, np.sqrt((variance + 0.5 / sizes[sizes > 0]) / sizes[sizes > 0])


def binary_fit(evidence: Evidence) -> Iterator[Check]:
    """Hosmer and Lemeshow's test of the binned residuals, and the area under the ROC curve."""
    y, weights = evidence.y, evidence.fit.observed.weights[evidence.places]
    if not evidence.binary or not np.ptp(y) or not np.ptp(evidence.fitted):
        return
    _, residual, error = binned(evidence)
    if len(residual) > 2 and evidence.fit.singular is None:
        statistic = float(np.square(residual / error).sum())
        p_value = float(scipy.special.chdtrc(len(residual) - 2, statistic))
        passed = p_value >= RARE or np.abs(residual).max() < 0.02
        finding = f"The observed shares {'follow' if passed else 'stray from'} the fitted ones."
        remedy = "Add a square or an interaction, or try another link."
        yield Check("binned residuals", bool(passed), statistic, finding, remedy, p_value)
    places = np.unique(evidence.fitted, return_inverse=True)[1]
    ones, zeros = (np.bincount(places, weights * side) for side in (y, 1 - y))
    area = float(ones @ (np.cumsum(zeros) - zeros / 2) / (ones.sum() * zeros.sum()))
    finding = f"The AUC is {area:.3f}: an event outranks a non-event in that share of pairs."
    remedy = "The model hardly tells the outcomes apart. Do not use it to predict."
    yield Check("AUC", area >= 0.6, area, finding, remedy)
