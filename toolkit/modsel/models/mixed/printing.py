"""lme4's ``print`` and ``summary`` of linear and generalised mixed models."""

from collections.abc import Callable, Sequence
from itertools import compress, groupby

import numpy as np

from modsel.display.abbreviation import abbreviate
from modsel.display.blocks import WIDTH, Block, Column, Figure, Grid, Line, Vector
from modsel.display.layouts import coefficient_grid, vector_grid
from modsel.display.numbers import fmt, number, rounded
from modsel.models.fit import Fit, Residual
from modsel.models.mixed.base import MixedFit, Spread
from modsel.models.summary import count_figure, quartile_row
from modsel.numerics.arrays import Floats
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Node
from modsel.rlang.rounding import r_round, signif

#: lme4 shows the correlations of no more coefficients than this.
MOST_CORRELATED = 12
_TITLES = {
    "REML": "Linear mixed model fit by REML ['lmerModLmerTest']",
    "ML": "Linear mixed model fit by maximum likelihood  ['lmerModLmerTest']",
}
_SUMMARY_TITLES = {
    "REML": "Linear mixed model fit by REML. t-tests use Satterthwaite's method [\n"
    "lmerModLmerTest]",
    "ML": "Linear mixed model fit by maximum likelihood . t-tests use Satterthwaite's\n"
    "  method [lmerModLmerTest]",
}


def lmer_opening(fit: MixedFit, formula: Node, *, summary: bool) -> list[Block]:
    """Lay out the title and the call, as lmerTest does."""
    title = (_SUMMARY_TITLES if summary else _TITLES)[fit.likelihood.method]
    return [Line(title), *call_lines(formula, fit.frame.weights_node)]


def lme4_printout(fit: MixedFit) -> list[Block]:
    """Lay out what follows the call in ``print``."""
    kept = fit.parameters.kept
    estimates: list[Block] = [Line("No fixed effect coefficients")]
    if names := list(compress(fit.names, kept)):
        estimates = [Line("Fixed Effects:"), vector_grid(names, fit.estimates[kept], 4, gap=2)]
    random = random_effect_blocks(fit, variances=False)
    return [_criterion(fit, 4), *random, *estimates, *_dropped_columns(fit)]


def lme4_summary(fit: MixedFit, scaled: Residual) -> list[Block]:
    """Lay out what follows the call in ``summary``, with residuals of the ``scaled`` kind."""
    parameters = fit.parameters
    kept, finite, letter = parameters.kept, parameters.finite, "z"
    columns = {"Estimate": parameters.estimates, "Std. Error": parameters.std_errors}
    if callable(parameters.df):
        columns["df"], letter = np.asarray(parameters.dfs), "t"
    columns |= {f"{letter} value": parameters.statistics, f"Pr(>|{letter}|)": parameters.p_values}
    names, table = list(compress(fit.names, kept)), {k: v[kept] for k, v in columns.items()}
    covariance = parameters.covariance[np.ix_(finite, finite)]
    return [
        Line(),
        _criterion(fit, 1),
        Line("\nScaled residuals: "),
        quartile_row(fit.residuals(scaled)[fit.observed.weights > 0]),
        *random_effect_blocks(fit, variances=True),
        *([Line("\nFixed effects:"), *coefficient_grid(names, table)] if names else []),
        *fixed_correlations(list(compress(fit.names, finite)), covariance),
        *_dropped_columns(fit),
    ]


def _criterion(fit: Fit, decimals: int) -> Block:
    if fit.likelihood.method == "ML":
        return criteria_row(fit, decimals)
    value = -2 * fit.loglik
    figure = Figure("REML criterion", value, number(r_round(value, decimals)))
    return Line("REML criterion at convergence: ", figure)


def call_lines(formula: Node, weights: Node | None) -> list[Block]:
    """Lay out the formula, the data and the weights, breaking lines where R's ``cat`` does."""
    lines = ["Formula:"]
    for piece in deparse(formula, 60).split("\n"):
        lines[-1] += " "
        if len(lines[-1]) + len(piece) > WIDTH:
            lines.append("")
        lines[-1] += piece
    lines += ["   Data: data", *([f"Weights: {deparse(weights)}"] if weights else [])]
    return [Line("\n".join(lines), code=True)]


def criteria_row(fit: Fit, decimals: int) -> Vector:
    """Lay out AIC and its companions: to 4 decimals in ``print``, and 1 in ``summary``."""
    likelihood = fit.likelihood
    values = [likelihood.criterion("aic"), likelihood.criterion("bic"), likelihood.value]
    values.append(-2 * likelihood.value)
    cells = [*fmt(rounded(values, decimals)), str(fit.df_residual)]
    names = ("AIC", "BIC", "logLik", "-2*log(L)", "df.resid")
    return Vector(names, Column("", cells, [*values, fit.df_residual]))


def spread_grid(spreads: Sequence[Spread], *, variances: bool, digits: int = 4) -> Grid:
    """Lay out the standard deviations, with each block's correlations beside them."""
    own = [spread for spread in spreads if len(spread.effects) < 2]
    groups = [s.group if not i or own[i - 1].group != s.group else "" for i, s in enumerate(own)]
    columns = [
        Column("Groups", groups, left=True),
        Column("Name", ["".join(spread.effects) for spread in own], left=True),
    ]
    numbers = {"Variance": [s.covariance for s in own]} if variances else {}
    numbers["Std.Dev."] = [spread.value for spread in own]
    for name, values in numbers.items():
        # Balanced data can give an exact tie such as 168.75, which the last bit must not decide.
        cells = fmt([signif(value, 12) for value in values], digits)
        columns.append(Column(name, cells, values, left=True))
    return Grid([""] * len(own), [*columns, *_effect_correlations(spreads, len(own), digits - 2)])


def _effect_correlations(spreads: Sequence[Spread], height: int, decimals: int) -> list[Column]:
    found: dict[tuple[int, int], tuple[str, float]] = {}
    top = 0
    for _, members in groupby(spreads, lambda spread: spread.group):
        block = list(members)
        names = [spread.effects for spread in block if len(spread.effects) < 2]
        pairs = block[len(names) :]
        cells = _fixed([pair.value for pair in pairs], decimals)
        for pair, cell in zip(pairs, cells, strict=True):
            row, column = names.index(pair.effects[1:]), names.index(pair.effects[:1])
            found[top + row, column] = cell, pair.value
        top += len(names)
    columns = []
    # lme4 keeps the last column of the triangle, although it is blank.
    for j in range(max((column + 2 for _, column in found), default=0)):
        texts, values = zip(*(found.get((i, j), ("", None)) for i in range(height)), strict=True)
        columns.append(Column("" if j else "Corr", texts, values, left=True))
    return columns


def _fixed(values: Sequence[float], decimals: int) -> list[str]:
    """Write correlations to one width."""
    numbers = rounded(values, decimals)
    cells = [f"{v + 0:.{decimals}f}" if v is not None and v == v else "NaN" for v in numbers]
    return [cell.rjust(max(decimals + 2, *map(len, cells))) for cell in cells]


def random_effect_blocks(fit: MixedFit, *, variances: bool) -> list[Block]:
    """Lay out "Random effects", with variances for ``summary``, and count the rows and groups."""
    counts = fit.structure.counts
    listed = "; ".join(f"{name}, {count}" for name, count in counts.items())
    # R moves the groups to a line of their own if they would reach its 80th column.
    wraps = len(f"Number of obs: {fit.nobs}, groups:  {listed}") >= 80
    opening = ", groups:  " + "\n" * wraps
    parts: list[str | Figure] = ["Number of obs: ", count_figure("Number of obs", fit.nobs)]
    for i, (name, count) in enumerate(counts.items()):
        parts += ["; " if i else opening, f"{name}, ", count_figure(name, count)]
    heading = Line("\nRandom effects:" if variances else "Random effects:")
    return [heading, spread_grid(fit.spreads, variances=variances), Line(*parts)]


def fixed_correlations(names: Sequence[str], covariance: Floats) -> list[Block]:
    """Lay out the correlations of the estimates, unless there are too many to read."""
    if not 1 < len(names) <= MOST_CORRELATED:
        return []
    columns = correlation_columns(names, covariance, lambda values: _fixed(values, 3))
    return [Line("\nCorrelation of Fixed Effects:"), Grid(abbreviate(names, 11)[1:], columns)]


def correlation_columns(
    names: Sequence[str], covariance: Floats, written: Callable[[list[float]], Sequence[str]]
) -> list[Column]:
    """Lay out the correlations below the diagonal, whose cells are all ``written`` together."""
    errors = np.sqrt(covariance.diagonal())
    below = [
        (covariance[j, j + 1 :] / errors[j] / errors[j + 1 :]).tolist()
        for j in range(len(names) - 1)
    ]
    cells = iter(written([value for column in below for value in column]))
    return [
        Column(name, [""] * j + [next(cells) for _ in values], [None] * j + values, left=True)
        for j, (name, values) in enumerate(zip(abbreviate(names, 6)[:-1], below, strict=True))
    ]


def _dropped_columns(fit: Fit) -> list[Block]:
    """Say, in lme4's words, how many coefficients are aliased."""
    if not (count := len(fit.names) - fit.rank):
        return []
    opening = "fit warnings:\nfixed-effect model matrix is rank deficient so dropping "
    words = " column / coefficient" if count == 1 else " columns / coefficients"
    return [Line(opening, count_figure("Aliased", count), words)]
