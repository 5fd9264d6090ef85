"""Starting values, which need no units and are near enough for a few Newton steps."""

from typing import cast

import numpy as np

from modsel.numerics.arrays import Floats
from modsel.numerics.glm.links import Link
from modsel.numerics.laplace.beta import BetaObjective
from modsel.numerics.laplace.distribution import RowLikelihood
from modsel.numerics.laplace.effects import Effects, sandwich
from modsel.numerics.laplace.functions import LINKS
from modsel.numerics.laplace.nested import Factorisation, inner_products
from modsel.numerics.laplace.newton import confine
from modsel.numerics.laplace.objective import FixedObjective
from modsel.numerics.laplace.series import MEAN

_REWEIGHTINGS = 3


def guessed_means(rows: RowLikelihood) -> Floats:
    """Move each response towards the middle, so that every link can take it."""
    y, support = rows.y, rows.distribution.family.support
    centre = y.sum(1, keepdims=True) / y.shape[1]
    if support == "trials":
        pooled = (centre * y.shape[1] + 0.5) / (np.mean(rows.trials) * y.shape[1] + 1)
        return np.divide(y + pooled, rows.trials + 1.0)
    if support == "real":
        return y if rows.distribution.link == "identity" else np.abs(y) + np.abs(centre) / 10
    return y + np.clip(centre, 1e-3, 0.5) if support == "counts" else 0.98 * y + 0.02 * centre


def starting_coefficients(
    plain: FixedObjective, models: int, confined: Floats | None, zeros: float
) -> Floats:
    """Regress each part on a guess. A share ``zeros`` of the zeros is taken to be structural."""
    rows, start = plain.rows, np.zeros((models, plain.fixed))
    distribution, family = rows.distribution, rows.distribution.family
    link, count = LINKS[distribution.link], rows.y.shape[1]

    def regress(index: int, target: Floats) -> None:
        part, span = plain.parts[index], plain.spans[index]
        target = target if target.shape[1] == count else target.repeat(count, axis=1)
        target = target if part.offset is None else target - part.offset
        if index == 0 and distribution.is_hurdle:
            start[:, span] = (among_positives @ (weighted @ target[:, :, None]))[:, :, 0]
        else:
            start[:, span] = target @ part.columns.T / count
        if confined is not None:
            start[:, span] = (confined[:, span, span] @ start[:, span, None])[:, :, 0]

    def fitted(target: Floats) -> tuple[Floats, Floats]:
        regress(0, target / rows.unit)
        eta = plain.parts[0].predictor(start[:, plain.spans[0]]) * rows.unit
        return eta, link.inverse(eta)

    means = guessed_means(rows)
    if distribution.zero_part:
        empty, zero_link = rows.y == 0, LINKS[distribution.zero_link]
        share = np.clip(empty.mean(1, keepdims=True), 0.02, 0.98)
        if distribution.is_hurdle:
            # The zeros say nothing of the mean. A little weight keeps the system solvable.
            weighted = (1.0 - 0.99 * empty)[:, None] * plain.parts[0].columns
            among_positives = np.linalg.inv(weighted @ plain.parts[0].columns.T)
        else:
            share *= zeros
        flipped = distribution.zero_part == "positive"
        zeta = zero_link(share := 1 - share if flipped else share)
        if distribution.is_hurdle:
            zeta = _working_response(zero_link, zeta, share, 1.0 * (empty != flipped))
        regress(1, zeta)
        if distribution.is_hurdle or zeros > 0.9:
            means = np.where(empty, np.mean(means, 1, keepdims=True, where=~empty), means)
    (eta, mu), top = fitted(link(means)), 1.0 if family.support in ("trials", "unit") else np.inf
    if family.support != "real" and not (0 < mu.min() <= mu.max() < top and all(link.accepts(eta))):
        eta, mu = fitted(link(means.mean(1, keepdims=True)))
    y = rows.y / rows.trials
    if shifted := family.truncated and link.name == "log":
        # Truncation adds up to 1 to the mean. Zeros say nothing of it, so they get no residual.
        y = np.where(y == 0, mu, y - 1 / (1 + mu / 4))
    refining = isinstance(plain, BetaObjective) and confined is None
    if shifted or ((family.support, link.name) == ("unit", "logit") and not refining):
        eta, mu = fitted(_working_response(link, eta, mu, y))
    if family.has_dispersion:
        squares = np.square(y - mu)
        mu = mu if mu.shape == squares.shape else np.broadcast_to(mu, squares.shape)
        phi = np.array(list(map(family.starting_dispersion, mu, squares)))[:, None]
        delta = np.log(phi)
        if family.support == "unit" and not (precision := plain.parts[2]).is_constant:
            # Rows with large residuals start with a lower precision. The regression estimates the
            # variances' relative shortfall s, and -log(1 - s) is about s + s²/2.
            shortfall = 1 - np.minimum(squares / family.variance(mu, phi, 1.0), 12.0)
            shortfall = shortfall @ precision.columns.T / count @ precision.columns
            delta = delta + shortfall * (1 + shortfall / 2)
        regress(2, delta)
    return cast(BetaObjective, plain).refined(start) if refining else start


def _working_response(link: Link, eta: Floats, mu: Floats, y: Floats) -> Floats:
    """Carry each residual over to the scale of the link, where no outlier may count for much."""
    return eta + np.minimum(np.maximum((y - mu) / link.slope(eta, mu), -4.0), 4.0)


def starting_effects(
    plain: FixedObjective, effects: Effects, start: Floats, confined: Floats | None, *, afresh: bool
) -> tuple[Floats, Floats]:
    """Return all the parameters and the modes, after a few rounds of reweighting.

    Each round solves a weighted linear mixed model for the mean's coefficients and the modes, and
    takes a scoring step in the columns' variances. That alone is penalised quasi-likelihood, which
    is biased, so the determinant's pull on the predictors joins as a second working response.
    ``afresh`` starts from the responses themselves.
    """
    rows, cells, mean, span = plain.rows, effects.cells, plain.parts[0], plain.spans[0]
    models, columns = len(start), mean.columns
    deviations = np.full((models, effects.width), 0.7)
    eta, *others = plain.predictors(start)
    if afresh:
        eta = LINKS[rows.distribution.link](guessed_means(rows)) + np.zeros((models, 1))
    start, identity = start.copy(), np.eye(len(columns))
    for remaining in range(_REWEIGHTINGS - 1, -1, -1):
        found = rows.derivatives([eta, *others], 3, varying=1)
        weights = np.maximum(-found[2 * MEAN], 0.0)
        root = deviations[:, :, None] * np.eye(effects.width)
        factor = effects.factorise(root, cells.matrices(weights))
        covariance = factor.covariance()
        working = weights * (eta if mean.offset is None else eta - mean.offset) + found[MEAN]
        pull = cells.quadratic(sandwich(root, covariance[:, None])[:, 0] / 2)
        pull = pull * found.get(3 * MEAN, 0.0) * (weights > 0)

        products = np.zeros((models, len(columns) + 2, len(columns)))
        sides = np.empty((models, len(columns) + 2, *effects.shares.shape))
        for stretch, within, block in cells.blocks:
            weighted = np.empty((models, len(columns) + 2, block.runs.size))
            np.multiply(weights[:, None, stretch], columns[:, stretch], out=weighted[:, :-2])
            weighted[:, -2], weighted[:, -1] = working[:, stretch], pull[:, stretch]
            products += weighted @ columns[:, stretch].T
            sides[..., within] = block.vectors(weighted)
        sides *= deviations[:, None, :, None]
        solved = factor.solve(sides)
        products -= inner_products(sides, solved[:, :-2]) if len(columns) else 0.0
        system, target = products[:, :-2] + 1e-8 * identity, products[:, -2:].sum(1)[:, :, None]
        if confined is not None:
            own = confined[:, span, span]
            system, target = confine(system, own), own @ target
        start[:, span] = beta = np.linalg.solve(system, target)[:, :, 0]
        u = solved[:, -2] - np.einsum("mj,mjac->mac", beta, solved[:, :-2])
        b = deviations[:, :, None] * u

        ratios = 1 + _scoring_step(effects, factor, covariance, u, solved[:, -1])
        deviations = np.minimum(np.fmax(deviations * np.fmax(ratios, 0.05) ** 0.5, 0.05), 5.0)
        if remaining:
            # A step overshoots upwards for a large count, and downwards for a small Gamma value.
            eta = np.clip(mean.predictor(beta) + cells.linear(b), eta - 5.0, eta + 2.5)
    row, column = effects.entries
    return np.hstack([start, deviations[:, row] * (row == column)]), b / deviations[:, :, None]


def _scoring_step(
    effects: Effects, factor: Factorisation, covariance: Floats, u: Floats, pulled: Floats
) -> Floats:
    """Return the variances' relative changes, by average information (Gilmour et al. 1995)."""
    identity, shared = np.eye(effects.width), effects.shares * u
    freedom = np.vecdot(1 - covariance.diagonal(0, 1, 2).mT, effects.shares)
    slopes = np.vecdot(shared, u + 2 * pulled) - freedom
    # Each column's modes are scaled to the size that its present variance leads one to expect.
    shared *= np.sqrt(freedom / np.vecdot(shared, u))[:, :, None]
    sides = shared[:, None] * identity[:, :, None]
    # A little more on the diagonal holds back the variances that the data hardly tell apart.
    information = (1.02 * freedom[:, None] + 1e-8) * identity
    information -= inner_products(sides, factor.solve(sides))
    return np.linalg.solve(information, slopes[:, :, None])[:, :, 0]
