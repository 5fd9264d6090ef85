"""Reduces rows that have a factor of many levels, without ever building its dummies.

The dummies of one term mark groups of rows that do not overlap. All that least squares needs of
them is each group's weight, the group means of the other columns, and the triangular factor of
those columns about their group means.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from modsel.jobs import single_threaded_blas
from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.linear.least_squares import lengths
from modsel.numerics.linear.triangle import Rows, safe_cholesky, triangle_of, triangulate


class CodedRows(NamedTuple):
    """A stretch of rows, in which some terms are given by codes and the rest as ``narrow`` columns.

    A code is the number of the term's dummy that is 1, counted from 1, or else 0.
    """

    narrow: Rows
    codes: Sequence[Ints]


@dataclass(frozen=True, eq=False)
class GroupedFactor:
    """Stands for the triangular factor of [X y].

    Attributes
    ----------
    span : range
        The columns of X that are the dummies. Every other array covers the other columns and y.
    sizes, means : array
        Each group's weight, and its row of means less ``shift``. Group 0 has no dummy.
    within : array
        The factor of the other columns about their group means.
    """

    span: range
    sizes: Floats
    means: Floats
    within: Floats
    shift: Floats

    @property
    def width(self) -> int:
        return len(self.span) + len(self.within) - 1

    @cached_property
    def others(self) -> Ints:
        """The positions in [X y] of the columns that are not the dummies."""
        return np.r_[: self.span.start, self.span.stop : self.width + 1]

    def triangle(self, shared: Bools | slice) -> Floats:
        """Return the shifted columns' factor, once all groups but the ``shared`` have a dummy."""
        between = np.sqrt(self.sizes[shared])[:, None] * self.means[shared]
        return triangle_of(np.vstack([between, self.within]))

    def _unshifted(self, factor: Floats) -> Floats:
        factor[0] += factor[0, 0] * self.shift
        return factor

    @cached_property
    def pooled(self) -> Floats:
        """The factor of the other columns in a model without the dummies."""
        return self._unshifted(self.triangle(slice(None)))

    @cached_property
    def adjusted(self) -> Floats:
        """The factor of what the dummies leave of the other columns."""
        return self._unshifted(self.triangle(slice(1)))

    def spread_out(self, of_others: Floats, of_dummies: Floats | float) -> Floats:
        """Put values in the order of the columns of [X y]."""
        values = np.empty(self.width + 1)
        values[self.others], values[self.span] = of_others, of_dummies
        return values

    @property
    def lengths(self) -> Floats:
        return self.spread_out(lengths(self.pooled), np.sqrt(self.sizes[1:]))

    def dense(self) -> Floats:
        """Return the triangular factor itself, whose size is the square of the width."""
        count, roots = len(self.sizes), np.sqrt(self.sizes)
        rows = np.zeros((count + len(self.within), self.width + 1))
        rows[:count, self.others], rows[count:, self.others] = (
            roots[:, None] * self.means,
            self.within,
        )
        rows[np.arange(1, count), self.span] = roots[1:]
        factor = triangle_of(rows)
        factor[0] += factor[0, 0] * self.spread_out(self.shift, 0.0)
        return factor


def reduce_groups(
    stretches: Callable[[], Iterable[CodedRows]],
    spans: Sequence[range],
    width: int,
    intercept: bool,
) -> GroupedFactor:
    """Pass over the rows for the means, and again for the spread about them.

    ``spans`` are the columns of the coded terms, of which the first makes the groups.
    """
    layout = _Layout(spans, width)
    sizes, sums = np.zeros(layout.groups), np.zeros((layout.groups, layout.width))
    shift = np.zeros(layout.width)
    with single_threaded_blas():
        for number, rows in enumerate(stretches()):
            if intercept and not number:
                shift[layout.narrow] = rows.narrow.centre()
            sizes += np.bincount(rows.codes[0], rows.narrow.weights, layout.groups)
            layout.add_sums(sums, rows, shift)
        means = sums / np.where(sizes > 0, sizes, 1.0)[:, None]
        within = layout.by_counts(stretches(), sums, means, shift) if layout.counted else None
        if within is None:
            # The intercept is exactly 0 about its means, which would rule out cross-products.
            skip, within = int(intercept), np.zeros((layout.width, layout.width))
            parts = (layout.centred(rows, means, shift, skip) for rows in stretches())
            within[skip:, skip:] = triangulate(parts, intercept=False)
    return GroupedFactor(spans[0], sizes, means, within, shift)


class _Layout:
    """Where the narrow columns, and the dummies of further coded terms, lie among the others."""

    def __init__(self, spans: Sequence[range], width: int) -> None:
        own = spans[0]
        self.groups, self.width = len(own) + 1, width + 1 - len(own)
        starts = [span.start - len(own) * (span.start > own.start) for span in spans[1:]]
        self.counted = [slice(at, at + len(s)) for at, s in zip(starts, spans[1:], strict=True)]
        is_narrow = np.ones(self.width, bool)
        for place in self.counted:
            is_narrow[place] = False
        self.narrow = np.flatnonzero(is_narrow)

    def add_sums(self, sums: Floats, rows: CodedRows, shift: Floats) -> None:
        groups, weights, start = rows.codes[0], rows.narrow.weights, 0
        plain = Rows(rows.narrow.count, rows.narrow.width, rows.narrow.fill)
        for block in plain.blocks(shift[self.narrow], range(plain.count)):
            part = slice(start, start := start + block.shape[1])
            if weights is not None:
                block *= weights[part]
            sums[:, self.narrow] += _group_sums(groups[part], block, self.groups)
        for place, codes in zip(self.counted, rows.codes[1:], strict=True):
            sums[:, place] += _table(groups, codes, weights, self.groups, _size(place))[:, 1:]

    def centred(self, rows: CodedRows, means: Floats, shift: Floats, skip: int) -> Rows:
        """Return the other columns, but for the first ``skip``, less their group means."""
        centres = np.ascontiguousarray(means.T)

        def fill(part: slice, out: Floats) -> None:
            whole = np.zeros((self.width, out.shape[1]))
            narrow = np.empty((len(self.narrow), out.shape[1])) if self.counted else whole
            rows.narrow.fill(part, narrow)
            if self.counted:
                whole[self.narrow] = narrow
            for place, codes in zip(self.counted, rows.codes[1:], strict=True):
                marked = np.flatnonzero(codes[part])
                whole[place.start - 1 + codes[part][marked], marked] = 1.0
            whole -= shift[:, None]
            np.subtract(whole[skip:], centres[skip:].take(rows.codes[0][part], axis=1), out=out)

        return Rows(rows.narrow.count, self.width - skip, fill, rows.narrow.weights)

    def by_counts(
        self, stretches: Iterable[CodedRows], sums: Floats, means: Floats, shift: Floats
    ) -> Floats | None:
        """Find the factor within groups from tables of counts, unless that would lose digits."""
        products = np.zeros((self.width, self.width))
        for rows in stretches:
            self._add_products(products, rows, means[:, self.narrow].T, shift[self.narrow])
        whole = products.diagonal().copy()
        dummies = np.setdiff1d(np.arange(self.width), self.narrow)
        products[np.ix_(dummies, dummies)] -= sums[:, dummies].T @ means[:, dummies]
        # The intercept, and a factor in which the groups are nested, never vary within a group.
        varying = whole > 0
        varying[dummies] = ((means[:, dummies] != 0) & (means[:, dummies] != 1)).any(axis=0)
        part = safe_cholesky(products[np.ix_(varying, varying)], whole[varying])
        if part is None:
            return None
        factor = np.zeros_like(products)
        factor[np.ix_(varying, varying)] = part
        return factor

    def _add_products(
        self, products: Floats, rows: CodedRows, centres: Floats, shift: Floats
    ) -> None:
        weights, start = rows.narrow.weights, 0
        terms = list(zip(self.counted, rows.codes[1:], strict=True))
        for (first, left), (second, right) in combinations_with_replacement(terms, 2):
            counts = _table(left, right, weights, _size(first), _size(second))[1:, 1:]
            products[first, second] += counts
            if first != second:
                products[second, first] += counts.T
        fill = partial(_fill_centred, rows, centres, shift)
        plain = Rows(rows.narrow.count, rows.narrow.width, fill)
        for block in plain.blocks(None, range(plain.count)):
            part = slice(start, start := start + block.shape[1])
            weighted = block if weights is None else block * weights[part]
            products[np.ix_(self.narrow, self.narrow)] += weighted @ block.T
            for place, codes in terms:
                totals = _group_sums(codes[part], weighted, _size(place))[1:]
                products[place, self.narrow] += totals
                products[self.narrow, place] += totals.T


def _fill_centred(
    rows: CodedRows, centres: Floats, shift: Floats, part: slice, out: Floats
) -> None:
    rows.narrow.fill(part, out)
    out -= shift[:, None]
    out -= centres.take(rows.codes[0][part], axis=1)


def _size(place: slice) -> int:
    """Count a term's codes: one for each dummy, and 0."""
    return int(place.stop - place.start + 1)


def _group_sums(codes: Ints, block: Floats, count: int) -> Floats:
    return np.array([np.bincount(codes, column, count) for column in block], np.float64).T


def _table(left: Ints, right: Ints, weights: Floats | None, height: int, width: int) -> Floats:
    """Add up the weights of each pair of codes."""
    counts = np.bincount(left * width + right, weights, height * width)
    return counts.reshape(height, width).astype(float, copy=False)
