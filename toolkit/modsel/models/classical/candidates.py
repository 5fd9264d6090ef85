"""Candidates of a linear model or a GLM, as subsets of the columns of one design."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain, compress, repeat
from typing import TYPE_CHECKING

import numpy as np

from modsel.data.frames import Data
from modsel.display.tables import chi_squared_test, f_test
from modsel.formula.coding import Coding, full_dummies
from modsel.formula.design import Key
from modsel.formula.terms import Formula, Term
from modsel.models.candidates import Candidates, Coefficients
from modsel.models.classical.column_pool import ColumnPool, codings_used
from modsel.models.classical.fit import ClassicalFit
from modsel.models.fit import Test, check_deviance
from modsel.models.linear.grouped import CodedDesign
from modsel.models.prediction import Combinations, Random, Scale, combined, on_scale
from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.glm.links import Link
from modsel.numerics.linear.least_squares import leaning
from modsel.numerics.linear.triangle import Rows, triangulate
from modsel.numerics.search.goal import Goal, Search, SubsetLimits
from modsel.numerics.search.results import Scores, spanned
from modsel.rlang.deparser import deparse

if TYPE_CHECKING:
    from concurrent.futures import Executor

_BATCH_CELLS = 500_000
#: Under separation, up to so many candidates are each examined for what diverges in them.
_MOST_EXAMINED = 256
_MOST_REFITTED, _WIDEST_BATCHED = 64, 500


class ClassicalCandidates(Candidates[ClassicalFit]):
    """Fits whole batches through the fit's solver, and builds no model."""

    _pool: ColumnPool | None = None

    @property
    def seconds_on_columns(self) -> float:
        """Roughly how long one candidate takes to read its rows, with every dummy written out."""
        return 0.0

    @property
    def _may_write_dummies(self) -> bool:
        """Without an intercept, dropping one factor recodes the next, which then has two forms."""
        return not self.fit.design.intercept and len(self.fit.design.factors) > 1

    def pool(self, codings: Sequence[Coding]) -> ColumnPool:
        """Reuse the last pool if it has these codings. Their order decides what is aliased."""
        pool = self._pool
        if pool is None or pool.including(codings) is not pool:
            pool = self._pool = ColumnPool(self.fit, codings)
        return pool

    def columns(self, present: Bools) -> tuple[ColumnPool, Bools]:
        """Return a pool for some candidates, and a mask of each one's columns in it."""
        users = codings_used(self.fit.design, self.terms, present)
        pool = self.pool(list(users))
        return pool, pool.masks(users, len(present))

    def scores(self, present: Bools, executor: "Executor | None" = None) -> Scores:
        pool, masks = self.columns(present)
        return pool.solver.scores(masks, executor)

    def score(self, fit: ClassicalFit) -> Scores:
        return super().score(fit)._replace(deviance=np.array([fit.deviance]))

    def owned_columns(self, limits: SubsetLimits) -> tuple[ColumnPool, Ints] | None:
        """Return a pool and each column's term, or None if dropping a term can recode another."""
        design, count = self.fit.design, len(self.terms)
        # A term that is coded alike in the smallest and the largest model with it is always so.
        smallest = limits.needs | limits.forced | np.eye(count, dtype=bool)
        extremes = np.vstack([smallest, np.ones(count, bool)])
        full = full_dummies(self.terms, design.factors, design.intercept, extremes)
        if any(flags[term] != flags[-1] for term in full for flags in full[term].values()):
            return None
        # The fit's own columns are at hand, but serve only if R codes both orders of terms alike.
        codings = design.code(self.terms)
        places = {frozenset(coding): place for place, coding in enumerate(codings)}
        if all(frozenset(coding) in places for coding in design.codings):
            codings = design.codings
        pool = self._pool = ColumnPool(self.fit, codings)
        owners = np.array([*(places[frozenset(coding)] for coding in codings), -1])
        return pool, owners[pool.design.assign]

    def best(self, limits: SubsetLimits, goal: Goal, executor: "Executor | None") -> Search | None:
        owned = self.owned_columns(limits)
        return owned and goal.search(owned[0].solver, owned[1], limits, executor)

    def coefficients(self, present: Bools) -> Iterator[Coefficients]:
        if len(present) <= (_MOST_EXAMINED if self.fit.separation else 1):
            yield from super().coefficients(present)
            return
        pool, masks = self.columns(present)
        design, diverging = pool.design, self._diverging(present)
        for part, found in pool.errors(masks):
            coef = np.where([key in diverging for key in design.keys], np.nan, found.coef)
            dispersion = self.fit.c_hat or found.dispersion[:, None]
            used = np.flatnonzero(masks[part].any(axis=0)).tolist()
            yield Coefficients(
                [design.keys[i] for i in used],
                [design.names[i] for i in used],
                [pool.terms[i] for i in used],
                coef.take(used, axis=1),
                (dispersion * found.variances).take(used, axis=1),
                found.kept.take(used, axis=1),
                self.fit.nobs - found.kept.sum(axis=1, keepdims=True),
            )

    def _diverging(self, present: Bools) -> set[Key]:
        """Return the columns whose coefficient diverges in any of the candidates.

        What diverges in one model does so in every model that contains it, so only the models
        that no other contains need fitting.
        """
        found: set[Key] = set()
        while self.fit.separation and len(present):
            largest = present[present.sum(axis=1).argmax()]
            own = self.fit_of(largest).parameters
            found.update(compress(own.keys, own.diverging))
            present = present[(present > largest).any(axis=1)]
        return found

    def error_df(self, fit: ClassicalFit) -> float:
        """As in MuMIn, even a model of known dispersion has its residual degrees of freedom."""
        return fit.df_residual

    def combinations(
        self,
        present: Bools,
        weights: Floats,
        data: Data | None,
        scale: Scale,
        random: Random,
        matrix: Floats | None,
    ) -> Iterator[Combinations]:
        if self._refits_are_quicker(len(present)) or not self._can_estimate(data):
            yield from super().combinations(present, weights, data, scale, random, matrix)
            return
        pool, masks = self.columns(present)
        link, (columns, offset) = self.fit.link, pool.design.evaluate(data)
        curved = scale == "response" and link.name != "identity"
        if matrix is not None and not curved:
            columns, offset = combined(columns, matrix), combined(offset, matrix)
        batches = self._solutions(pool, masks, weights)
        if (link if matrix is None else self.fit.original_link).name == "identity":
            nothing: tuple[Floats, ...] = ()
            batches = iter([reduce(_mixture, batches, nothing)])
        plain = curved and np.isfinite(columns).all() and np.isfinite(offset).all()
        if plain and matrix is not None and columns.size * matrix.shape[1] <= 16 * _BATCH_CELLS:
            yield from _combined_means(link, batches, columns, offset, matrix)
            return
        size = max(1, 8 * _BATCH_CELLS // max(columns.size, 1))
        for coef, root, shares in batches:
            for part in (slice(start, start + size) for start in range(0, len(coef), size)):
                values, spread = coef[part] @ columns + offset, root[part].mT @ columns
                if curved:
                    slopes = link.slope(values, means := on_scale(link, values)[0])
                    values, spread = means, spread * slopes[:, None]
                    if matrix is not None:
                        values, spread = combined(values, matrix), combined(spread, matrix)
                yield Combinations(link, shares[part], values, spread)

    def _refits_are_quicker(self, count: int) -> bool:
        """A refit works from group means, where a batch has a cell for each pair of dummies."""
        design = self.fit.design
        is_costly = count <= _MOST_REFITTED or design.width > _WIDEST_BATCHED
        return count == 1 or (is_costly and bool(CodedDesign.of(design)))

    def _solutions(
        self, pool: ColumnPool, masks: Bools, weights: Floats
    ) -> Iterator[tuple[Floats, ...]]:
        """Yield batches of coefficients, the roots of their covariances, and their weights."""
        for part, (coef, _, root, dispersion) in pool.estimates(masks):
            yield coef, root * np.sqrt(self.fit.c_hat or dispersion[:, None, None]), weights[part]

    def _can_estimate(self, data: Data | None) -> bool:
        """Tell whether the global model, and hence every subset, can estimate all the rows."""
        fit = self.fit
        free = fit.aliasing.get("mean", np.zeros((fit.design.width, 0)))
        free = np.hstack([free, fit.separation.directions]) if fit.separation else free
        return not (free.size and leaning(free, fit.design.evaluate(data)[0]).any())

    def neighbours(self, model: Formula, drops: Ints, adds: Sequence[Term]) -> Scores:
        pool = self._pool or ColumnPool(self.fit, self.fit.design.code(self.terms))
        if not self.fit.theta:
            self._pool, scores = self._without_recoding(pool, model, drops, adds)
            return scores
        # MASS refits each neighbour of a negative binomial model, and so codes it afresh.
        terms = model.terms
        models = [terms, *(terms[:i] + terms[i + 1 :] for i in drops)]
        models += [tuple(sorted([*terms, term], key=len)) for term in adds]
        coded = list(map(self.fit.design.code, models))
        self._pool = pool = pool.including(list(chain(*coded)))
        masks = pool.masks({}, len(coded))
        for mask, codings in zip(masks, coded, strict=True):
            mask[spanned(pool.spans[list(map(pool.place, codings))])] = True
        return pool.solver.scores(masks)

    def _without_recoding(
        self, pool: ColumnPool, model: Formula, drops: Ints, adds: Sequence[Term]
    ) -> tuple[ColumnPool, Scores]:
        """Score neighbours as R does: a dropped term takes its columns away, and no more.

        Added terms are coded as they would be if all were added together.
        """
        terms = [*model.terms, *adds]
        places = np.fromiter(map(pool.settled.get, terms, repeat(-1)), int, len(terms))
        if (places < 0).any():
            code, together = self.fit.design.code, sorted(terms, key=len)
            coded = dict(zip(together, code(together), strict=True)) if adds else {}
            codings = [*code(model.terms), *(coded[term] for term in adds)]
            pool = pool.including(codings)
            places[:] = list(map(pool.place, codings))
        return pool, pool.neighbours(places, len(model.terms), drops)

    def single_terms(
        self, drops: Sequence[int], adds: Sequence[Term], test: Test, k: float
    ) -> dict[str, Floats]:
        fit = self.fit
        check_deviance(fit)
        pool = ColumnPool(fit, fit.design.codings, fixed_theta=True)
        scores = self._without_recoding(pool, fit.design.formula, np.array(drops, int), adds)[1]
        deviance = scores.deviance
        deviance[0] = fit.deviance
        columns = self.changes(scores) | ({"Deviance": deviance} if fit.generalised else {})
        if not (fit.family.quasi or fit.likelihood_problem):
            columns["AIC"] = self.step_scores(scores, k, fit.design.formula)
        df, larger = columns["Df"], np.minimum(deviance, deviance[0])
        change = (deviance[1:] - deviance[0]) * (-1 if adds else 1)
        change = np.append(np.nan, np.maximum(change, 0.0))
        with np.errstate(divide="ignore", invalid="ignore"):
            if test == "F":
                error_df = fit.nobs - np.maximum(scores.rank, scores.rank[0])
                tested = f_test(change, df, larger / error_df, error_df)
                columns["F value"], columns["Pr(>F)"] = tested
            elif test != "none":
                statistic = change / fit.dispersion
                if fit.family.name == "gaussian":
                    statistic = fit.nobs * np.log1p(change / larger)
                if fit.generalised:
                    columns["scaled dev." if fit.family.estimates_dispersion else "LRT"] = statistic
                columns["Pr(>Chi)"] = chi_squared_test(statistic, df)
        return columns

    @property
    def call(self) -> str:
        return deparse(self.fit.call, 60)


def _combined_means(
    link: Link,
    batches: Iterable[tuple[Floats, ...]],
    columns: Floats,
    offset: Floats,
    matrix: Floats,
) -> Iterator[Combinations]:
    """Combine the rows' derivatives before any root is applied, as the rows can be thousands."""
    products = (columns.T[:, :, None] * matrix[:, None]).reshape(len(matrix), -1)
    size = max(1, _BATCH_CELLS // max(*products.shape, 1))
    for coef, root, shares in batches:
        for part in (slice(start, start + size) for start in range(0, len(coef), size)):
            eta = coef[part] @ columns + offset
            means = on_scale(link, eta)[0]
            jacobian = (link.slope(eta, means) @ products).reshape(
                len(eta), len(columns), matrix.shape[1]
            )
            yield Combinations(
                link, shares[part], combined(means, matrix), root[part].mT @ jacobian
            )


def _mixture(so_far: tuple[Floats, ...], batch: tuple[Floats, ...]) -> tuple[Floats, ...]:
    """Replace any number of linear predictors by one with their mixture's mean and covariance."""
    coef, root, weights = map(np.concatenate, zip(so_far, batch, strict=True)) if so_far else batch
    mean = np.average(coef, axis=0, weights=weights)
    if not len(mean):
        return mean[None], root[:1], weights.sum(keepdims=True)
    spread = np.concatenate([root, (coef - mean)[:, :, None]], axis=2)
    shares = np.repeat(weights / weights.sum(), spread.shape[2])
    rows = Rows.of(spread.transpose(1, 0, 2).reshape(len(mean), -1), shares)
    return mean[None], triangulate([rows], intercept=False).T[None], weights.sum(keepdims=True)
