"""Estimated marginal means and trends, of a fit or averaged over a model set."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from modsel.display.blocks import Block, Line, Note
from modsel.display.numbers import number
from modsel.errors import ModselError, check_choice, listing
from modsel.inference.means.contrasts import Adjustment, Contrasts, family_size, pairwise
from modsel.inference.means.estimates import Estimates, combine, is_additive, joined, means_of
from modsel.inference.means.grid import Grid, reference_grid
from modsel.inference.means.nudges import jumps, nudged, with_each
from modsel.inference.means.predictors import Predicting, Predictors
from modsel.inference.means.printing import EstimateTable, estimate_grids, limit_headings
from modsel.models.fit import Fit
from modsel.models.prediction import Scale
from modsel.numerics.glm.links import Link

Names = str | Iterable[str] | None

_HEADINGS = {"binomial": "prob", "poisson": "rate"}


@dataclass(frozen=True, eq=False)
class MarginalMeans(EstimateTable):
    """Means or trends. The table has the predictors, estimate, std_error, df, lower and upper."""

    _estimates: Estimates
    by: Sequence[str]
    cautions: Sequence[str]

    def pairs(self, adjust: Adjustment = "tukey") -> Contrasts:
        """Compare all pairs within each level of ``by``: as ratios, under a log or logit link.

        Parameters
        ----------
        adjust : {"tukey", "holm", "bonferroni", "none"}
        """
        return pairwise(self._estimates, self._labels, self.by, adjust, self.level, self.notes)

    def blocks(self) -> list[Block]:
        headings = [self.heading, "SE", "df", *limit_headings(self._numbers["df"])]
        columns = dict(zip(headings, self._numbers.values(), strict=True))
        notes = [*self.notes, f"Confidence level used: {number(self.level)}"]
        link = self._estimates.link
        if link.name != "identity":
            notes.append(f"Intervals are back-transformed from the {link.name} scale")
        grids = estimate_grids(self._labels, self.by, columns)
        return [*map(Note, self.cautions), *grids, *map(Line, notes)]


def emmeans(
    fit: Predicting,
    factors: Names = None,
    by: Names = None,
    at: Mapping[str, Any] | None = None,
    scale: Scale = "response",
    *,
    level: float = 0.95,
    random: Literal["zero", "average"] = "zero",
) -> MarginalMeans:
    """Estimate the mean response at each level of some predictors, adjusted for the others.

    Matches ``emmeans::emmeans``. Each mean is an average, with equal weights and on the link scale,
    over the levels of the other factors, with numbers at their means. A mean that the data cannot
    estimate is refused.

    Parameters
    ----------
    fit : Fit or ModelSet
        A set gives the average by its weights, with the spread between models in the errors.
    factors : str or list of str, optional
        The predictors whose levels are compared. With none, there is one overall mean.
        ``"a | b"`` is short for ``"a", by="b"``.
    by : str or list of str, optional
        Further predictors, within each level of which ``pairs`` compares.
    at : dict, optional
        Values for any predictors, in place of their levels or means.
    scale : {"response", "link"}
        ``"response"`` undoes the link, or a transformed response such as ``log(y)``. For a model
        with a zero part it gives the overall mean, and ``"link"`` that of the count part.
    level : float
    random : {"zero", "average"}
        For a mixed model: the mean in a typical group, or the mean over groups.

    Returns
    -------
    MarginalMeans

    Examples
    --------
    >>> import modsel as ms
    >>> fit = ms.lm("sleep_total ~ vore + log(bodywt)", ms.dataset("msleep"))
    >>> ms.emmeans(fit, "vore", at={"bodywt": 1}).pairs().table["contrast"][0]
    'carni - herbi'
    """
    check_choice("scale", scale, ["response", "link"])
    check_choice("random", random, ["zero", "average"])
    predictors = Predictors.of(fit)
    additive = is_additive(fit, scale, random)
    grid, groups = _grid(predictors, factors, by, at, additive)
    family = family_size(grid.cells, groups)
    pieces = (
        means_of(fit, data, matrix, scale, random, additive=additive, joint=family > 1)
        for data, matrix in grid.pieces(fit, family)
    )
    estimates = joined(pieces, family)
    first = predictors.fits[0]
    heading, title = "emmean", predictors.measure
    if estimates.link.name != "identity":
        heading = _HEADINGS.get(first.distribution.removeprefix("quasi"), "response")
        title = predictors.original_measure
    elif scale == "link" and first.link.name != "identity":
        title = f"{first.link.name}({title})"
    return _result(fit, predictors, grid, estimates, groups, heading, title, level)


def emtrends(
    fit: Predicting,
    slope: str,
    by: Names = None,
    at: Mapping[str, Any] | None = None,
    *,
    level: float = 0.95,
) -> MarginalMeans:
    """Estimate a predictor's slope on the link scale, at each level of some others.

    Matches ``emmeans::emtrends``, but gives the derivative of a curve where R takes a chord.

    Parameters
    ----------
    fit : Fit or ModelSet
    slope : str
        A numeric column. The slope is per unit of the column, even if the model has its logarithm.
    by : str or list of str, optional
        The predictors between whose levels ``pairs`` compares the slopes.
    at, level
        As for ``emmeans``.

    Returns
    -------
    MarginalMeans

    Examples
    --------
    >>> import modsel as ms
    >>> fit = ms.lm("time ~ dist * climb", ms.dataset("hills"))
    >>> trends = ms.emtrends(fit, "dist", by="climb", at={"climb": [1000, 5000]})
    >>> trends.table["estimate"].round(2).to_list()
    [5.13, 9.06]
    """
    predictors = Predictors.of(fit)
    found = predictors.find(slope)
    if len(found) != 1 or found[0].stepped:
        raise ModselError(
            f"`{slope}` is not one numeric predictor, so has no slope. Use `emmeans`."
        )
    (predictor,), additive = found, is_additive(fit, "link", "zero")
    grid, _ = _grid(predictors, by, None, at, additive)
    conventions, values = predictors.fits[0].model.conventions, grid.data[predictor.name]
    below, above, step = nudged(predictor, values, chord=conventions.as_r)
    data = with_each(grid.data, [above, below])
    if jumps(predictors, predictor, data):
        raise ModselError(
            f"The model jumps at that value of `{predictor.name}`, so has no slope there. "
            "Choose another with `at`."
        )
    family = family_size(grid.cells, [])
    pieces = (
        combine(fit, rows, matrix, "link", "zero", Link(), joint=family > 1)
        for rows, matrix in grid.changes(data, step).pieces(fit, family)
    )
    estimates = joined(pieces, family)
    heading, title = f"{predictor.name}.trend", f"Slope of {predictor.name}"
    return _result(fit, predictors, grid, estimates, [], heading, title, level)


def _grid(
    predictors: Predictors, factors: Names, by: Names, at: Mapping[str, Any] | None, additive: bool
) -> tuple[Grid, list[str]]:
    groups = [predictor.name for predictor in predictors.find(by)]
    if isinstance(factors, str) and "|" in factors and factors not in predictors.by_name:
        factors, _, within = factors.partition("|")
        groups += [p.name for p in predictors.find(within) if p.name not in groups]
    focal = [p.name for p in predictors.find(factors) if p.name not in groups]
    values = predictors.values(at, keep_two=True)
    return reference_grid(predictors, values, [*focal, *groups], additive), groups


def _result(
    source: Predicting,
    predictors: Predictors,
    grid: Grid,
    estimates: Estimates,
    by: list[str],
    heading: str,
    title: str,
    level: float,
) -> MarginalMeans:
    notes, cautions = [], []
    if grid.averaged:
        notes.append(f"Results are averaged over the levels of: {', '.join(grid.averaged)}")
    if not isinstance(source, Fit):
        notes.append("Results are averaged over the models, by their weights")
    partners = {p.name: None for name in grid.cells.columns for p in predictors.partners(name)}
    if hidden := [n for n in partners if n in grid.averaged and n not in predictors.nests]:
        cautions.append(
            f"These results average over an interaction with {listing(hidden)}, so they may hold "
            "at none of its levels. Name it in `by` to see each."
        )
    numbers = estimates.columns(level)
    return MarginalMeans(grid.cells, numbers, heading, title, level, notes, estimates, by, cautions)
