"""The rows of a linear mixed model, reduced once to sums over the groups."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, chain

import numpy as np

from modsel.numerics.arrays import Floats, Ints, keep_freed_memory
from modsel.numerics.linear.triangle import Rows, cross_products, invert
from modsel.numerics.mixed.blocked import Blocked
from modsel.numerics.mixed.effects import Effects, Term
from modsel.numerics.mixed.few_effects import FewEffects
from modsel.numerics.mixed.groups import CHUNK_ROWS, add_totals
from modsel.numerics.mixed.likelihood import Problems
from modsel.numerics.mixed.nested import Nested, links_of
from modsel.numerics.mixed.one_factor import OneFactor

#: Up to so many effects, one dense matrix is quicker than blocks.
FEW_EFFECTS = 110
#: Columns are summed as they are only if making them orthonormal afterwards magnifies the rounding
#: errors less than this. Nearly collinear ones are made orthonormal first.
_MAGNIFICATION = 50
#: So many columns seldom pass that test, and their cross-products are too costly to try.
_WIDE = 50


class Reduced:
    """The rows of a linear mixed model, reduced to what its likelihood needs.

    Parameters
    ----------
    stretches : function
        Passes over the weighted rows of the fixed columns and then the response less its offset.
    factorise : function
        Returns the fixed columns to keep, which are of full rank, and the triangular factor of
        those and the response. It is not called if the columns are plainly far from collinear.
    blocks : sequence of Term
        Each has a covariance matrix of its own. Those with the same ``codes`` object share groups.
    repeated : function, optional
        Names the fixed columns that are also random effects, which need not be summed twice. It
        maps each one's position to its block, and to the combination of that block's columns.

    Attributes
    ----------
    triangle : array
        That factor. The fit works on the orthonormal columns that it gives, so units do not matter.
    spans : list of slice
        Where each block stands in Ψ.
    """

    kept: Ints

    def __init__(
        self,
        stretches: Callable[[], Iterable[Rows]],
        factorise: Callable[[], tuple[Ints, Floats]],
        blocks: Sequence[Term],
        weights: Floats | None,
        repeated: Callable[[], Mapping[int, tuple[int, Floats]]] = dict,
    ) -> None:
        if len(blocks[0].codes) > CHUNK_ROWS:
            keep_freed_memory()
        self._stretches = stretches
        self.rows, self.log_weights, self.mean_weight = len(blocks[0].codes), 0.0, 1.0
        self.root_weights = None if weights is None else np.sqrt(weights)
        if weights is not None:
            positive = weights[weights > 0]
            self.rows, self.log_weights = len(positive), float(np.log(positive).sum())
            self.mean_weight = float(positive.mean())
        scale = None if weights is None else np.sqrt(weights / self.mean_weight)
        self.effects, self.spans = _prepared(blocks, scale)
        if plain := self._plain_pass(repeated() if len(blocks[0].codes) > CHUNK_ROWS else {}):
            totals, self.triangle, self.inverse = plain
            self.kept, products = np.arange(len(self.triangle) - 1), np.eye(len(self.triangle))
        else:
            self.kept, self.triangle = factorise()
            self.inverse = invert(self.triangle)
            totals, products = self._totals(map(self._orthonormal, self._chunks()))
        self._groupings = _within_groupings(self.effects, totals, products[None])
        self.sums = self.effects.sums(totals, products[None])
        if self.sums.is_inexact:
            self.sums = self.effects.summarise(self.data[:-1], self.data[-1:])

    def _chunks(self) -> Iterator[Floats]:
        for rows in self._stretches():
            size = CHUNK_ROWS if rows.width < _WIDE else CHUNK_ROWS // 16
            yield from rows.blocks(None, range(rows.count), size)

    def _orthonormal(self, chunk: Floats) -> Floats:
        whole = len(chunk) == len(self.triangle)
        return self.inverse.T @ (chunk if whole else chunk[np.append(self.kept, -1)])

    def _totals(
        self, chunks: Iterable[Floats], summed: list[int] | slice = slice(None)
    ) -> tuple[list[Floats], Floats]:
        """Return each term's Z'D for the ``summed`` columns, and D'D for all."""
        terms, start, products = self.effects.terms, 0, np.zeros(())
        totals: list[Floats] = []
        intercepts = self.effects.intercepts
        for chunk in chunks:
            rows, data = slice(start, start := start + chunk.shape[1]), chunk[summed]
            totals = totals or [np.zeros((len(t.columns), len(data), t.groups)) for t in terms]
            products = products + cross_products(chunk)
            for total, term, ones in zip(totals, terms, intercepts, strict=True):
                add_totals(total, term.codes[rows], term.columns[:, rows], data, ones)
        return totals, products

    def _plain_pass(
        self, repeated: Mapping[int, tuple[int, Floats]]
    ) -> tuple[list[Floats], Floats, Floats] | None:
        """Sum the columns as they are, and make the totals orthonormal if that loses few digits.

        Returns those totals, the triangular factor and its inverse.
        """
        chunks = self._chunks()
        first = next(chunks)
        if len(first) >= _WIDE:
            return None
        chunks, effects = chain([first], chunks), self.effects
        if repeated and isinstance(effects, OneFactor):
            others = [j for j in range(len(first)) if j not in repeated]
            totals = [np.empty((effects.parameters.size, len(first), effects.term.groups))]
            (totals[0][:, others],), products = self._totals(chunks, others)
            for j, (block, combination) in repeated.items():
                own = effects.products[:, self.spans[block]]
                totals[0][:, j] = self.mean_weight**0.5 * combination @ own
        else:
            totals, products = self._totals(chunks)
        try:
            triangle = np.asarray(np.linalg.cholesky(products, upper=True), np.float64)
        except np.linalg.LinAlgError:
            return None
        inverse = invert(triangle)
        if not (np.sqrt(products.diagonal()) @ np.abs(inverse)).max() < _MAGNIFICATION:
            return None
        return [inverse.T @ total for total in totals], triangle, inverse

    @cached_property
    def data(self) -> Floats:
        """D, the weighted columns made orthonormal, one to a row."""
        return np.concatenate(list(map(self._orthonormal, self._chunks())), axis=1)

    def absorbed(self) -> list[int]:
        """List the blocks with an effect whose value in every group the fixed columns can fit."""
        effects = self.effects
        if min(effects.groups) >= len(self.triangle):
            return []
        fixed = self.data[:-1]
        shares = [
            np.square(term.totals(fixed)).sum(axis=(1, 2)) / np.square(term.columns).sum(axis=1)
            for term in effects.terms
        ]
        whole = np.concatenate(shares) > 1 - 1e-9
        return [block for block, span in enumerate(self.spans) if whole[span].any()]

    def confounded(self) -> list[int]:
        """List the blocks whose variances REML cannot tell apart, given the fixed columns."""
        effects, parameters = self.effects, self.effects.parameters
        if len(self.spans) == 1 or sorted(effects.groups)[1] > len(self.triangle) + parameters.size:
            return []
        found = self.problem(reml=True).derivatives(np.diag(effects.unit)[None])
        information = -found.determinant_curvature[0]
        sizes = np.sqrt(np.maximum(information.diagonal(), 1e-300))
        values, vectors = np.linalg.eigh(information / np.outer(sizes, sizes))
        level = parameters.rows[(np.abs(vectors[:, values < 1e-9]) > 1e-3).any(axis=1)]
        return [
            i for i, s in enumerate(self.spans) if any(s.start <= row < s.stop for row in level)
        ]

    def df(self, reml: bool) -> int:
        return self.rows - reml * (len(self.triangle) - 1)

    def problem(self, reml: bool) -> Problems:
        df = np.array([float(self.df(reml))])
        return Problems(self.effects, self.sums, reml, df, groupings=self._groupings)

    @property
    def condensed(self) -> Problems:
        """The problem of ML, made smaller for many fits to this one response."""
        effects, sums = self.effects.condensed(self.sums)
        return replace(self.problem(reml=False), effects=effects, sums=sums)

    def loglik(self, deviance: Floats, reml: bool) -> Floats:
        """Restore the constants and the units to log|V| + ν log r and REML's determinant."""
        df, logs = self.df(reml), 2 * np.log(np.abs(self.triangle.diagonal()))
        constant = df * (1 + np.log(2 * np.pi / df) + logs[-1]) + reml * logs[:-1].sum()
        return (self.log_weights - constant - deviance) / 2

    def coefficients(self, transform: Floats) -> Floats:
        """Return each problem's coefficients, from the combination that is its residual."""
        residual = transform[:, :, -1] @ self.inverse.T
        return -residual[:, :-1] / residual[:, -1:]


def _within_groupings(
    effects: Effects, totals: Sequence[Floats], products: Floats
) -> tuple[tuple[int, Floats], ...]:
    """Return the ``groupings`` of ``Problems``. An intercept alone has no slope to compare."""
    first = 0 if isinstance(effects, FewEffects) else 1
    pairs = zip(effects.terms[first:], totals[first:], strict=True) if products[0, 2:].size else ()
    return tuple(
        (term.groups, OneFactor([term], (len(total),)).sums([total.copy()], products).within)
        for term, total in pairs
    )


def _prepared(blocks: Sequence[Term], scale: Floats | None) -> tuple[Effects, list[slice]]:
    """Gather the blocks of each grouping, and choose how to eliminate them."""
    sharing: dict[int, list[int]] = {}
    for position, block in enumerate(blocks):
        sharing.setdefault(id(block.codes), []).append(position)
    sizes = [len(block.columns) for block in blocks]
    gathered = sorted(
        sharing.values(), key=lambda own: -sum(sizes[i] * blocks[i].groups for i in own)
    )
    terms = []
    for own in gathered:
        first = blocks[own[0]]
        columns = np.concatenate([blocks[i].columns for i in own]) if own[1:] else first.columns
        terms.append(first._replace(columns=columns if scale is None else columns * scale))
    order = [position for own in gathered for position in own]
    starts = dict(zip(order, accumulate((sizes[i] for i in order), initial=0), strict=False))
    count = sum(size * block.groups for size, block in zip(sizes, blocks, strict=True))
    spans = [slice(starts[i], starts[i] + size) for i, size in enumerate(sizes)]
    ordered = tuple(sizes[i] for i in order)
    if links := links_of(terms):
        return Nested(terms, ordered, links), spans
    kind = OneFactor if len(terms) == 1 else FewEffects if count <= FEW_EFFECTS else Blocked
    return kind(terms, ordered), spans
