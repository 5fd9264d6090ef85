"""Average marginal effects: how much the mean response moves with each predictor."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Protocol, TypeGuard, runtime_checkable

import numpy as np
import polars as pl

from modsel.display.blocks import Block, Line, Note
from modsel.display.layouts import matrix_grid
from modsel.display.numbers import number
from modsel.display.result import Result
from modsel.display.tables import frame_of
from modsel.errors import ModselError, check_choice, check_level, listing
from modsel.formula.terms import names_in
from modsel.inference.means.estimates import Estimates, Mixture, combine, estimable
from modsel.inference.means.grid import BATCH_ROWS, MAX_HELD, MAX_WORK, PIECE_CELLS, Piece
from modsel.inference.means.nudges import NUDGE, jumps, nudged, with_each
from modsel.inference.means.predictors import Predicting, Predictor, Predictors
from modsel.inference.means.printing import level_names
from modsel.models.candidates import Candidates
from modsel.models.fit import Fit
from modsel.models.parameters import two_sided
from modsel.models.prediction import Random
from modsel.numerics.arrays import Bools, Floats
from modsel.numerics.glm.links import Link

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BLOCK_CELLS = 1_000_000
_MOST_MEMBERS = 256


@dataclass(frozen=True, eq=False)
class Slopes(Result):
    """The table has term, estimate, std_error, lower, upper, p_value, predictor and contrast."""

    _table: pl.DataFrame
    response: str
    level: float
    notes: Sequence[str]

    def blocks(self) -> list[Block]:
        table = self._table
        headings = {"contrast": "Contrast", "estimate": "Estimate", "std_error": "Std. Error"}
        headings |= {"lower": "Lower", "upper": "Upper"}
        grid = matrix_grid(
            table["predictor"].to_list(), {h: table[n] for n, h in headings.items()}, 4
        )
        title = f"Average change in {self.response}, with {number(100 * self.level)}% limits\n"
        return [*map(Note, self.notes), Line(title), grid]

    def plot(self) -> "Figure":
        """Draw the estimates with their intervals, each predictor on an axis of its own."""
        from modsel.display.effect_plots import estimate_panels

        names = (self._table[name].to_list() for name in ("predictor", "contrast"))
        limits = [self._table[name].to_numpy() for name in ("estimate", "lower", "upper")]
        return estimate_panels(next(names), next(names), *limits, null=0.0, label=self.response)


def slopes(
    fit: Predicting,
    terms: str | Iterable[str] | None = None,
    *,
    level: float = 0.95,
    random: Random = "groups",
) -> Slopes:
    """Return each predictor's average marginal effect on the response.

    For a number, this is the derivative of the mean by the column, averaged over the fitted rows.
    For a factor, or a column of two values, it is the average difference from the first level.
    Neither depends on centring or coding, so they are safe to average between models.

    Parameters
    ----------
    fit : Fit or ModelSet
        A set gives the average by its weights, with the spread between models in the errors.
    terms : str or list of str, optional
        The predictors. By default, all.
    level : float
    random : {"groups", "zero", "average"}
        For a mixed model, as in ``predict``.

    Returns
    -------
    Slopes

    Examples
    --------
    >>> import modsel as ms
    >>> fit = ms.lm("time ~ dist * climb", ms.dataset("hills"))
    >>> ms.slopes(fit).table["estimate"].round(4).to_list()
    [5.9335, 0.0064]
    """
    check_level(level)
    check_choice("random", random, ["groups", "zero", "average"])
    predictors = Predictors.of(fit)
    # A row cannot stay in its own group while the column that makes the groups changes.
    chosen: dict[Predictor, Random] = {
        p: "average" if random == "groups" and predictors.makes_groups(p.name) else random
        for p in predictors.wanted(terms)
    }
    members = _members(fit, predictors, chosen)
    for predictor, within in chosen.items():
        for source, _ in members or [(fit, 1.0)]:
            _check_size(source, predictors, predictor, within)
    labels, parts = [], []
    for predictor, within in chosen.items():
        changes = _differences if predictor.stepped or predictor.indicator else _derivative
        runs = partial(changes, predictors=predictors, predictor=predictor, random=within)
        found = [_averaged(members, runs)] if members else runs(fit)
        parts += [run.columns(level) for run in found]
        labels += [(term, predictor.name, contrast) for term, contrast in _labels(predictor)]
    numbers = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    with np.errstate(divide="ignore", invalid="ignore"):
        p_value = two_sided(numbers["estimate"] / numbers["std_error"], numbers.pop("df"))
    names, sources, contrasts = zip(*labels, strict=True)
    table = frame_of(term=names, **numbers, p_value=p_value, predictor=sources, contrast=contrasts)
    notes = []
    if undefined := table.filter(pl.col("estimate").is_null())["term"].to_list():
        notes.append(
            f"The slope of {listing(undefined)} is undefined where the curve jumps or is "
            "vertical. See `effects`."
        )
    return Slopes(table, predictors.measure, level, notes)


@runtime_checkable
class _Weighted(Protocol):
    """A set of models."""

    def weighted_groups(self) -> Iterator[tuple[Candidates[Fit], Bools, Floats]]: ...


def _members(
    source: Predicting, predictors: Predictors, chosen: Mapping[Predictor, Random]
) -> list[tuple[Predicting, float]]:
    """Return a set's fits and their weights, if it is too large to predict from all at once."""
    large = (_is_too_large(source, predictors, *pair) for pair in chosen.items())
    if not (isinstance(source, _Weighted) and any(large)):
        return []
    groups = list(source.weighted_groups())
    if (count := sum(len(weights) for _, _, weights in groups)) > _MOST_MEMBERS:
        raise ModselError(
            f"Models of {predictors.width:,} coefficients and {len(predictors.data):,} rows are "
            f"averaged one at a time. The limit is {_MOST_MEMBERS} of them, and {count:,} have "
            "weight. Keep the best with `head`."
        )
    return [
        (candidates.fit_of(row), weight)
        for candidates, present, weights in groups
        for row, weight in zip(present, weights.tolist(), strict=True)
    ]


def _averaged(
    members: Iterable[tuple[Predicting, float]], runs: Callable[[Predicting], Iterable[Estimates]]
) -> Estimates:
    """Average what each fit estimates by itself."""
    mixture = Mixture()
    for fit, weight in members:
        values, variances = np.hstack([(run.value, run.variance) for run in runs(fit)])
        mixture.add(np.array([weight]), values[None], variances[None])
    return Estimates(Link(), mixture.mean, mixture.variance, mixture.mean, mixture.variance**0.5)


def _is_too_large(
    source: Predicting, predictors: Predictors, predictor: Predictor, random: Random
) -> bool:
    """Tell whether a predictor's effects would take gigabytes or many minutes."""
    rows, width = 2 * len(predictors.data), predictors.width
    # A hundred numbers for each row are in proportion to the data, however many rows there are.
    fits_in = rows * width <= MAX_HELD or width <= 100 or _adds_up(source, predictor)
    return not (
        (fits_in and _predictions(predictors, predictor) * width <= 20 * MAX_WORK)
        or _is_straight(predictors, predictor, random)
        or _shifted_fit(source, predictors, predictor, random)
    )


def _predictions(predictors: Predictors, predictor: Predictor) -> int:
    return 2 * len(predictors.data) * (len(predictor.levels) - 1 if predictor.stepped else 1)


def _check_size(
    source: Predicting, predictors: Predictors, predictor: Predictor, random: Random
) -> None:
    if _is_too_large(source, predictors, predictor, random):
        raise ModselError(
            f"The average effect of `{predictor.name}` would need "
            f"{_predictions(predictors, predictor):,} predictions from {predictors.width:,} "
            "coefficients. Name other predictors in `terms`, or use `emmeans` or `emtrends`."
        )


def _adds_up(source: Predicting, predictor: Predictor) -> TypeGuard[Fit]:
    """Tell whether a change can be averaged one block of rows at a time."""
    if not isinstance(source, Fit):
        return False
    if not source.parameters.diverging.any():
        return True
    return source.follows_link and not _diverges([source], predictor)


def _labels(predictor: Predictor) -> list[tuple[str, str]]:
    """Return the term and the contrast of each of a predictor's effects."""
    if not (predictor.stepped or predictor.indicator):
        return [(predictor.name, f"per {predictor.unit[0]}")]
    variable, names = predictor.variables[0], level_names(predictor.levels)
    if predictor.measured and not predictor.categorical and len(variable.levels) == len(names):
        names = list(variable.levels)
    return [
        (variable.label + level if predictor.stepped else predictor.name, f"{level} - {names[0]}")
        for level in names[1:]
    ]


def _differences(
    source: Predicting, predictors: Predictors, predictor: Predictor, random: Random
) -> Iterator[Estimates]:
    """Yield the average difference of each level from the first, a batch of levels at a time."""
    (rows, shares), levels = _rows(predictors, predictor, random), predictor.levels
    base = levels.new_from_index(0, len(rows))
    if fit := _shifted_fit(source, predictors, predictor, random):
        yield _by_shifts(fit, with_each(rows, [base]), shares, levels, 1.0, random)
        return
    size = max(1, BATCH_ROWS // len(rows))
    for start in range(1, len(levels), size):
        others = [levels.new_from_index(i, len(rows)) for i in range(len(levels))[start:][:size]]
        yield _changes(source, predictor, rows, others, base, shares, random)


def _changes(
    source: Predicting,
    predictor: Predictor,
    rows: pl.DataFrame,
    others: Sequence[pl.Series],
    base: pl.Series,
    shares: Floats,
    random: Random,
) -> Estimates:
    """Estimate the weighted sum over rows of the change from ``base`` to each other column."""
    signs = np.vstack([np.eye(len(others)), -np.ones(len(others))])

    def piece(part: slice) -> Piece:
        weights = np.tile(shares[part], len(signs))[:, None]
        data = with_each(rows[part], [column[part] for column in [*others, base]])
        return data, signs.repeat(len(shares[part]), axis=0) * weights

    size = max(BATCH_ROWS, PIECE_CELLS // (2 * len(source.widest[0].parameters.coef) or 1))
    if len(rows) <= size or not _adds_up(source, predictor):
        return combine(source, *piece(slice(len(rows))), "response", random, Link())
    value, jacobian = np.zeros(len(others)), np.zeros((len(source.parameters.coef), len(others)))
    is_separated = source.parameters.diverging.any()
    for start in range(0, len(rows), size):
        data, matrix = piece(slice(start, start + size))
        if is_separated and np.isinf(source.mean(data, "link", random).value).all():
            continue  # Rows that another predictor separates add nothing.
        (own,) = estimable(source, data, matrix, "response", random)
        assert own.jacobian is not None
        value, jacobian = value + own.values[0], jacobian + own.jacobian
    return _of_one_fit(source, value, jacobian)


def _of_one_fit(fit: Fit, value: Floats, jacobian: Floats) -> Estimates:
    variance = fit.parameters.variance_at(jacobian)
    return Estimates(Link(), value, variance, value, np.sqrt(variance), fit, jacobian)


def _derivative(
    source: Predicting, predictors: Predictors, predictor: Predictor, random: Random
) -> Iterator[Estimates]:
    """Yield the average derivative, which is NaN if the curve jumps."""
    undefined = Estimates(Link(), *np.full((4, 1), np.nan))
    if _diverges(predictors.fits, predictor):
        yield undefined
        return
    rows, shares = _rows(predictors, predictor, random)
    # Along a straight line a long step is as true as a short one, and loses fewer digits.
    share = 1.0 if _is_straight(predictors, predictor, random) else NUDGE
    below, above, step = nudged(predictor, rows[predictor.name], share=share)
    if fit := _shifted_fit(source, predictors, predictor, random):
        ends = pl.concat([below.head(1), above.head(1)])
        yield _by_shifts(fit, with_each(rows, [below]), shares, ends, step[0], random)
        return
    data = with_each(rows, [above, below])
    found = _changes(source, predictor, rows, [above], below, shares / step, random)
    yield undefined if jumps(predictors, predictor, data, or_steps=True) else found


def _diverges(fits: Iterable[Fit], predictor: Predictor) -> bool:
    """Tell whether one of the predictor's own coefficients is infinite, so that its curve jumps."""
    labels = {variable.label for variable in predictor.variables}
    return any(
        labels.intersection(fit.parameters.terms[place])
        for fit in fits
        for place in np.flatnonzero(fit.parameters.diverging).tolist()
    )


def _is_shift(predictors: Predictors, predictor: Predictor, random: Random) -> bool:
    """Tell whether a change in the predictor moves each row's linear predictor by one amount."""
    return (
        (predictor.stepped or predictor.plain)
        and not any(predictor.name in term and len(term) > 1 for term in predictors.together)
        and all(
            fit.follows_link
            and (random != "average" or fit.link.name == "identity")
            and not (fit.boundaries and predictor.name in _beyond_the_mean(fit))
            for fit in predictors.fits
        )
    )


def _is_straight(predictors: Predictors, predictor: Predictor, random: Random) -> bool:
    """Tell whether a change in the predictor moves each row's mean by one amount."""
    linear = all(fit.link.name == "identity" for fit in predictors.fits)
    return linear and _is_shift(predictors, predictor, random)


def _beyond_the_mean(fit: Fit) -> set[str]:
    """Return the columns of a fit's random terms and further parts."""
    nodes = (node for formula in fit.model.formulas[1:] for node in formula.variables.values())
    return {name for node in nodes for name in names_in(node)}


def _rows(
    predictors: Predictors, predictor: Predictor, random: Random
) -> tuple[pl.DataFrame, Floats]:
    """Return the rows to average over, and their shares. Precisions play no part."""
    first, data = predictors.fits[0], predictors.data
    if _is_straight(predictors, predictor, random):
        return data.head(1), np.ones(1)
    weights = first.observed.weights[first.observed.weights > 0]
    if not (first.likelihood.discrete or first.weights_are_frequencies):
        weights = np.ones(len(data))
    return data, weights / weights.sum()


def _shifted_fit(
    source: Predicting, predictors: Predictors, predictor: Predictor, random: Random
) -> Fit | None:
    """Return the source, if it is one curved fit whose changes ``_by_shifts`` can work out."""
    if isinstance(source, Fit) and source.link.name != "identity":
        offsets = source.model.formula.offsets
        if source.parameters.finite.all() and not any(
            v.label in offsets for v in predictor.variables
        ):
            return source if _is_shift(predictors, predictor, random) else None
    return None


def _by_shifts(
    fit: Fit, rows: pl.DataFrame, shares: Floats, values: pl.Series, step: float, random: Random
) -> Estimates:
    """Estimate the average change, over ``step``, from the first of some values to each other one.

    The first row tells how far each value shifts the linear predictor. So the design is built once
    and not for each level, and only a block of its rows at a time.
    """
    turns = fit.mean(rows[[0] * len(values)].with_columns(values), "link", random).jacobian
    turns = turns - turns[:, :1]
    # The differences of the linear predictors would lose digits to a predictor far from 0.
    shifts = fit.parameters.coef @ turns
    (value, rate), jacobian = np.zeros((2, len(values))), np.zeros(turns.shape)
    size = max(1, _BLOCK_CELLS // max(turns.shape))
    for start in range(0, len(rows), size):
        block, own = fit.mean(rows.slice(start, size), "link", random), shares[start : start + size]
        means = fit.link.inverse(eta := block.value[:, None] + shifts)
        rates = own[:, None] * fit.link.slope(eta, means)
        used = block.jacobian.any(axis=1)
        value += own @ means
        rate += rates.sum(axis=0)
        jacobian[used] += block.jacobian[used] @ (rates - rates[:, :1])
    turns *= rate
    jacobian += turns
    jacobian /= step
    return _of_one_fit(fit, (value[1:] - value[0]) / step, jacobian[:, 1:])
