"""Eliminating nested or crossed factors with many groups, by a blocked Cholesky factorisation.

Notes
-----
The factor with the most effects goes first, a group at a time, as in ``one_factor``. It leaves
E = Z₂'V₁⁻¹Z₂ for the other effects, whose covariance has the factor Λ. Only K = I + Λ'EΛ is then
factorised. It is dense for crossed factors, and falls into small blocks for nested ones. This is
the order that MixedModels.jl uses.

With F = Z₁'V₁⁻¹Z₂, Γ = ΛK⁻¹Λ' and N = I - ΓE = ΛK⁻¹Λ⁻¹, the precision has the blocks
P₁₁ = Z₁'V₁⁻¹Z₁ - FΓF', P₁₂ = FN and P₂₂ = EN. Of P₁₁, only each group's own block is ever formed.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise, product

import numpy as np
import scipy

from modsel.errors import ModselError
from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.mixed.axes import principal
from modsel.numerics.mixed.effects import BATCH_CELLS, LARGE_RATIO, Eliminated, Sums, Term, paired
from modsel.numerics.mixed.matrices import (
    Components,
    Matrix,
    as_dense,
    assembled,
    blocks_times,
    flanked,
    flipped,
    inner,
    invert_one_plus,
    row_products,
)
from modsel.numerics.mixed.one_factor import OneFactor
from modsel.numerics.mixed.several_factors import SeveralEliminated, SeveralFactors, stacked

#: The most effects that may be linked with each other, besides those of the largest factor.
MAX_LINKED = 8_000
#: Up to so many, the overhead of sparse matrices outweighs what they save.
ALWAYS_DENSE = 130
_CHUNK_CELLS = 2_000_000


class Blocked(SeveralFactors):
    """Several groupings, of which the first has the most effects."""

    def __init__(self, terms: Sequence[Term], sizes: tuple[int, ...]) -> None:
        super().__init__(terms, sizes)
        leading, size = terms[0], len(terms[0].columns)
        self.first = OneFactor([leading], sizes[: list(accumulate(sizes)).index(size) + 1])
        #: How many effects the first factor has, and how many the others have.
        self.split = self.starts[size]
        self.rest = rest = self.starts[-1] - self.split
        self.counts = [term.groups for term in terms[1:]]
        columns = [column for term in terms[1:] for column in term.columns]
        codes = [term.codes for term in terms[1:] for _ in term.columns]
        places = [
            c + (start - self.split) for c, start in zip(codes, self.starts[size:-1], strict=True)
        ]
        self.components = _components(leading, places, rest)
        self.dense = self.components is None
        self.costly = self.dense and rest > 400

        basis = self.first.coordinates(leading.columns.copy(), leading.codes)
        own = [leading.codes + i * leading.groups for i in range(size)]
        cells = self.split * rest
        filled = self.dense and (cells * rest < 2e7 or cells < 12 * len(basis[0]) * len(columns))
        self.links = _products(basis, own, columns, places, (self.split, rest), filled)
        self.transposed = self.links.T
        #: Whether every matrix is dense, so that several problems can be eliminated at once.
        self.in_batches = isinstance(self.links, np.ndarray)
        self.squares = _products(columns, places, columns, places, (rest, rest), self.dense)
        self.within = self.squares - self.square(self.transposed @ self.links)

    def square(self, matrix: Matrix) -> Matrix:
        """Store a matrix over the other factors' effects as K is stored."""
        return as_dense(matrix) if self.dense else matrix

    def sums(self, totals: Sequence[Floats], products: Floats) -> Sums:
        between, within = self.first.sums(totals, products)
        between = between.mT.reshape(len(products), self.split, -1)
        others = paired(stacked(totals[1:]), len(products))
        others = others - np.array([self.transposed @ part for part in between])
        return Sums(np.concatenate([between, others], axis=1), within)

    def remainder(self, data: Floats) -> Floats:
        return self.first.remainder(data)

    def eliminate(self, factors: Floats, sums: Sums) -> Eliminated:
        return _BlockedEliminated(self, factors, sums)

    def batch(self, width: int) -> int:
        cells = self.starts[-1] * max(self.rest, len(self.exchanges) * width)
        return 1 + self.in_batches * BATCH_CELLS // (2 * cells)

    def start(self, sums: Sums) -> Floats:
        """Estimate each variance by moments, as if its effects were the only ones."""
        between, left = np.split(sums.between[0, :, -1], [self.split])
        roots, rows = self.first.roots, len(self.terms[0].codes)
        own = blocks_times(roots.swapaxes(0, 1), between[:, None])[:, 0]
        totals = np.concatenate([own, left + self.transposed @ between])
        sizes = np.concatenate([np.square(roots).sum(axis=0).ravel(), self.squares.diagonal()])
        excess = np.add.reduceat((rows * totals**2 - sizes) / (sizes + 1), self.starts[:-1])
        shares = np.maximum(excess / rows, 0.1 * self.unit**2)
        return np.sqrt(shares / max(1 - shares.sum(), 0.1))


class _BlockedEliminated(SeveralEliminated):
    effects: Blocked

    def __init__(self, effects: Blocked, factors: Floats, sums: Sums) -> None:
        self.effects, size = effects, effects.first.parameters.size
        #: Picks the problems out of an array. Sparse matrices have no axis for them.
        self._each = each = slice(None) if effects.in_batches else 0
        between, left = np.split(sums.between, [effects.split], axis=1)
        grouped = np.ascontiguousarray(between.reshape(len(left), size, -1, left.shape[2]).mT)
        first = effects.first.eliminate(factors[:, :size, :size], Sums(grouped, sums.within))
        self._first = first
        shrunk = blocks_times(first.shrinkage[each], effects.links)
        self._left = effects.square(effects.transposed @ shrunk)
        self._left += effects.within
        self._data = data = left[each] + flipped(shrunk) @ between[each]
        self._root, self._inverse_root = self._roots(factors)
        self._transposed = [block.mT for block in self._root]
        core = flanked(self._transposed, self._left, self._root, effects.counts)
        invert = effects.components.invert_one_plus if effects.components else invert_one_plus
        inverse, logarithm = invert(core)
        self._inverse: Matrix = inverse
        self.log_determinant = first.log_determinant + logarithm
        self._modes = self._covariance @ data
        if np.abs(factors).max() > LARGE_RATIO:
            # A step of iterative refinement restores the digits that an explicit inverse loses.
            unexplained = data - self._left @ self._modes - flipped(self._remainder) @ data
            self._modes += self._covariance @ unexplained
            self._data = data + unexplained
        self.products = first.products - data.mT @ self._modes

    def _roots(self, factors: Floats) -> tuple[list[Floats], list[Floats]]:
        """Return the blocks of Λ and of its inverse, of which each term's groups share one."""
        effects, size = self.effects, self.effects.first.parameters.size
        axes, lengths = np.split(principal(effects.parameters, factors), [-1], axis=1)
        # A variance of 1e-80 is as good as zero, and lets Λ be inverted.
        floored = np.maximum(lengths, 1e-40)
        ends = accumulate((len(term.columns) for term in effects.terms[1:]), initial=size)
        spans = [(self._each, slice(*e), slice(*e)) for e in pairwise(ends)]
        return [(axes * floored)[s] for s in spans], [(axes / floored)[s].mT for s in spans]

    @cached_property
    def _covariance(self) -> Matrix:
        """Γ."""
        return flanked(self._root, self._inverse, self._transposed, self.effects.counts)

    @cached_property
    def _remainder(self) -> Matrix:
        """N."""
        return flanked(self._root, self._inverse, self._inverse_root, self.effects.counts)

    @cached_property
    def _links(self) -> Matrix:
        """F."""
        return blocks_times(self._first.pulled[self._each], self.effects.links)

    @cached_property
    def _passed(self) -> list[Matrix]:
        """F'E_kF, for the parameters of the first factor."""
        effects, links = self.effects, self._links
        found = []
        for (one, other), *twin in effects.exchanges[: len(effects.first.parameters.rows)]:
            half = effects.square(flipped(links[..., one, :]) @ links[..., other, :])
            found.append(half + flipped(half) if twin else half)
        return found

    @cached_property
    def _rest_exchanges(self) -> list[list[tuple[slice, ...]]]:
        effects, split = self.effects, self.effects.split
        return [
            [tuple(slice(s.start - split, s.stop - split) for s in pair) for pair in pairs]
            for pairs in effects.exchanges[len(effects.first.parameters.rows) :]
        ]

    @cached_property
    def _lost(self) -> Floats:
        """Each group's block of FΓF'."""
        links, (_, size, _, count) = self._links, self._first.blocks.shape
        lost = np.empty_like(self._first.blocks)
        step = _CHUNK_CELLS // self.effects.rest if self.effects.dense else count
        for a, start in product(range(size), range(0, count, step)):
            stop = min(start + step, count)
            groups = np.arange(start, stop)
            spread = links[..., a * count + start : a * count + stop, :] @ self._covariance
            for b in range(a + 1):
                products = row_products(links, b * count + groups, spread, groups - start)
                lost[:, a, b, start:stop] = lost[:, b, a, start:stop] = products
        return lost

    def all_scores(self) -> Floats:
        own = self._first.group_scores().mT
        first = own.reshape(len(own), self.effects.split, -1) - self._links @ self._modes
        rest = flipped(self._remainder) @ self._data
        return np.concatenate([first, rest.reshape(len(first), -1, first.shape[2])], axis=1)

    def times(self, columns: Floats) -> Floats:
        # Problems that share one Ψ stand side by side.
        own, (_, _, height, width) = len(self.log_determinant), columns.shape
        flat = columns.reshape(own, -1, height, width).swapaxes(1, 2).reshape(own, height, -1)
        first, rest = np.split(flat[self._each], [self.effects.split], axis=-2)
        passed = flipped(self._links) @ first
        top = blocks_times(self._first.blocks[self._each], first)
        top += self._links @ (self._remainder @ rest - self._covariance @ passed)
        bottom = flipped(self._remainder) @ (passed + self._left @ rest)
        whole = np.concatenate([top, bottom], axis=-2).reshape(own, height, -1, width)
        return whole.swapaxes(1, 2).reshape(columns.shape)

    def traces(self) -> Floats:
        count, remainder = len(self._passed), self._remainder
        total = np.empty((len(self.log_determinant), len(self.effects.exchanges)))
        total[:, :count] = self._first.traces()
        for i, passed in enumerate(self._passed):
            total[:, i] -= inner(self._covariance, passed)
        for i, pairs in enumerate(self._rest_exchanges, count):
            total[:, i] = sum(inner(remainder[..., a], self._left[..., b]) for a, b in pairs)
        return total

    def curvature(self) -> Floats:
        count, remainder = len(self._passed), self._remainder
        precision = self._left @ remainder
        total = np.zeros((len(self.log_determinant), *[len(self.effects.exchanges)] * 2))
        total[:, :count, :count] = self._first.contract(self._first.blocks - 2 * self._lost)
        spread = [self._covariance @ passed for passed in self._passed]
        for i, passed in enumerate(self._passed):
            for j, other in enumerate(spread):
                total[:, i, j] += inner(spread[i], flipped(other))
            carried = passed @ remainder
            for j, pairs in enumerate(self._rest_exchanges, count):
                total[:, i, j] = total[:, j, i] = sum(
                    inner(carried[..., a], remainder[..., b]) for a, b in pairs
                )
        for i, pairs in enumerate(self._rest_exchanges, count):
            for j, others in enumerate(self._rest_exchanges[: i - count + 1], count):
                total[:, i, j] = total[:, j, i] = sum(
                    inner(precision[..., a, c], precision[..., b, d])
                    for (a, b), (c, d) in product(pairs, others)
                )
        return (total + total.mT) / 2

    @cached_property
    def _conditional(self) -> tuple[Floats, Matrix, Matrix]:
        """Each group's own conditional covariance, Ψ₁F and Γ, in the first problem."""
        first, only = self._first, 0 if self.effects.in_batches else ...
        pulled = np.tensordot(first.factors[0] @ first.factors[0].T, first.pulled[0], 1)
        own = first.conditional(first.blocks - self._lost)
        return own, blocks_times(pulled, self.effects.links), self._covariance[only]

    def covariance(self, first: Ints, second: Ints) -> Floats:
        split, count = self.effects.split, self.effects.terms[0].groups
        low, high = np.minimum(first, second), np.maximum(first, second)
        own, links, rest = self._conditional
        if high[0] < split:
            return own[low // count, high // count, low % count]
        if low[0] >= split:
            return rest[low - split, high - split]
        step = max(_CHUNK_CELLS * split // max(links.size, 1), 1)
        parts = [slice(start, start + step) for start in range(0, len(low), step)]
        return -np.concatenate(
            [row_products(links, low[part], rest, high[part] - split) for part in parts]
        )


def _products(
    left: Sequence[Floats] | Floats,
    rows: Sequence[Ints],
    right: Sequence[Floats],
    columns: Sequence[Ints],
    shape: tuple[int, int],
    dense: bool,
) -> Matrix:
    """Return the cross-products of two sets of effects, given each row's value and its effect."""
    pairs = product(zip(left, rows, strict=True), zip(right, columns, strict=True))
    parts = (assembled(a * b, i, j, shape, dense=dense) for (a, i), (b, j) in pairs)
    total = next(parts)
    for part in parts:
        total += part
    return total


def _components(leading: Term, places: Sequence[Ints], count: int) -> Components | None:
    """Find the sets of the other effects that rows link, or None if K is best kept dense."""
    if count <= ALWAYS_DENSE:
        return None
    member = np.empty(leading.groups, np.intp)
    member[leading.codes] = places[0]
    rows, columns = np.concatenate(places), np.tile(member[leading.codes], len(places))
    graph = assembled(np.ones(len(rows)), rows, columns, (count, count), dense=False)
    labels = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
    sizes = np.bincount(labels)
    if sizes @ sizes > MAX_LINKED**2:
        raise ModselError(
            f"Besides those of the largest grouping, the model has {count:,} random effects, of "
            f"which {sizes.max():,} are linked by crossing. The limit is {MAX_LINKED:,}. Leave "
            "out a crossed term or a slope, or fit parts of the data."
        )
    return None if 16 * (sizes @ sizes) > count**2 and count <= MAX_LINKED else Components(labels)
