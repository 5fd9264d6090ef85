"""The random terms of a model over a frame's rows.

A term is held as a group code for each row and the few columns of its left side. The matrix with
a column for every group is never built.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from modsel.data.frames import Data, as_frame
from modsel.errors import ModselError, listing
from modsel.formula.design import INTERCEPT, Design
from modsel.formula.frame import ModelFrame
from modsel.formula.random_terms import RandomTerm
from modsel.models.mixed.grouping import Grouping, copies_in
from modsel.numerics.arrays import Bools, Floats, Ints
from modsel.numerics.mixed.groups import CHUNK_ROWS, group_products

MAX_EFFECTS = 30
#: A column is aliased if less than this share of its length is its own, as in R's `lm`.
ALIASED = 1e-7


@dataclass(frozen=True, eq=False)
class Block:
    """Effects that share a grouping and one covariance matrix. ``||`` makes a block per column.

    Attributes
    ----------
    name : str
        The grouping's name, numbered as in lme4 if several blocks have it.
    names : tuple of str
        The effects.
    standardised : array
        ``scaling @ columns``: uncorrelated columns with a mean square of 1. A fit that works on
        these does not depend on units. Its effects ``u`` are ``scaling.T @ u`` for ``columns``.
    """

    term: RandomTerm
    name: str
    grouping: Grouping
    names: tuple[str, ...]
    design: Design
    span: slice
    standardised: Floats
    scaling: Floats

    @property
    def size(self) -> int:
        return len(self.names)

    @cached_property
    def columns(self) -> Floats:
        """The left side, with one row for each effect."""
        return self.design.columns()[self.span]

    @property
    def label(self) -> str:
        """The block as a formula would write it."""
        if self.term.correlated or self.design.width == 1:
            return self.term.text
        effect = "1" if self.design.intercept and not self.span.start else f"0 + {self.names[0]}"
        return f"({effect} | {self.term.group})"


class Structure:
    """A model's blocks of random effects, in lme4's order: the most groups first.

    In a frame that repeats rows, as a bootstrap sample of ``clusters`` does, each copy of a
    cluster has groups of its own.

    Parameters
    ----------
    residual : bool
        Whether the model also has a residual variance, from which the terms must differ.

    Attributes
    ----------
    groupings : tuple of Grouping
        Each grouping once. Blocks with the same grouping share the object.
    k : int
        The number of variances and covariances, without the residual's.
    """

    def __init__(self, frame: ModelFrame, terms: Sequence[RandomTerm], *, residual: bool) -> None:
        terms = [part for term in terms for part in _by_conventions(frame, term)]
        self.frame, self.terms = frame, tuple(terms)
        weights = frame.weights
        self._used = None if weights is None or frame.nobs == frame.count else weights > 0
        groupings = _groupings(frame, terms)
        blocks = [b for term in terms for b in self._blocks(term, groupings[term.group])]
        counts = [block.grouping.count for block in blocks]
        if counts != sorted(counts, reverse=True):
            # lme4 reverses an increasing order, so ties change places too.
            blocks = sorted(blocks, key=lambda block: block.grouping.count)[::-1]
        self.blocks = _numbered(blocks)
        self.groupings = tuple(dict.fromkeys(block.grouping for block in blocks))
        self.k = sum(block.size * (block.size + 1) // 2 for block in blocks)
        for block in self.blocks:
            self._check_size(block, residual)
        for grouping in self.groupings:
            self._check_identified(grouping, residual)

    @cached_property
    def counts(self) -> dict[str, int]:
        """How many groups of each grouping have a row with a positive weight."""
        used = self._used
        return {
            g.name: g.count if used is None else len(np.unique(g.codes[used]))
            for g in self.groupings
        }

    @cached_property
    def clusters(self) -> Grouping:
        """What resampling draws whole: the outermost grouping; of crossed ones, the finest."""
        return _outermost(self.groupings)

    def columns_at(self, newdata: Data | None) -> list[Floats]:
        """Return each block's ``standardised`` columns, in new or fitted rows; NaN if missing."""
        if newdata is None:
            return [block.standardised for block in self.blocks]
        return [b.scaling @ b.design.evaluate(newdata)[0][b.span] for b in self.blocks]

    def codes_at(self, newdata: Data | None) -> list[Ints]:
        """Return each block's group in new rows, -1 if missing. A new group is refused."""
        if newdata is None:
            return [block.grouping.codes for block in self.blocks]
        data = as_frame(newdata).lazy().collect()
        codes = {grouping: grouping.locate(data) for grouping in self.groupings}
        return [codes[block.grouping] for block in self.blocks]

    def _blocks(self, term: RandomTerm, grouping: Grouping) -> list[Block]:
        design = Design(self.frame, term.left)
        if design.width > MAX_EFFECTS:
            raise ModselError(
                f"`{term.text}` gives each group {design.width} effects, and the limit is "
                f"{MAX_EFFECTS}. For a factor with many levels, use `(1 | {term.group}:factor)`."
            )
        if not term.left.terms:  # An intercept alone needs no pass over the rows.
            ones, span = np.ones((1, self.frame.count)), slice(0, 1)
            return [Block(term, term.group, grouping, (INTERCEPT,), design, span, ones, np.eye(1))]
        parts = [design.columns(v, v[term.left.response].shape[-1]) for v in self.frame.batches()]
        columns, width = np.concatenate(parts, axis=1) if parts[1:] else parts[0], design.width
        spans = [slice(0, width)] if term.correlated else [slice(i, i + 1) for i in range(width)]
        blocks = []
        for span in spans:
            names = design.names[span]
            scaling = _standardise(columns[span], self._used, names, term)
            blocks.append(
                Block(term, term.group, grouping, names, design, span, columns[span], scaling)
            )
        return blocks

    def _check_size(self, block: Block, residual: bool) -> None:
        name, rows = block.grouping.name, self.frame.nobs
        groups = self.counts[name]
        if groups < 2:
            raise ModselError(
                f"`{name}` has only one group in the rows used, and a variance between groups "
                f"needs at least two. Leave out `{block.term.text}`."
            )
        if residual and groups == rows:
            raise ModselError(
                f"`{name}` has one row in each of its {groups:,} groups, so their variance cannot "
                f"be told from the residual variance. Leave out `{block.term.text}`."
            )
        if groups * block.size > rows - residual:
            raise ModselError(
                f"`{block.label}` has {groups * block.size:,} random effects ({block.size} in "
                f"each of {groups:,} groups) for {rows:,} rows, which is more than the data can "
                f"identify. Let fewer effects vary, as in `(1 | {name})`."
            )

    def _check_identified(self, grouping: Grouping, residual: bool) -> None:
        """Refuse variances that can trade places without changing the response's covariance."""
        blocks = [
            block
            for block in self.blocks
            if block.grouping is grouping
            or (block.grouping.count == grouping.count and block.grouping.is_within(grouping))
        ]
        if len(blocks) == 1 and blocks[0].size == 1:
            return
        if _shows_all_effects(blocks, grouping.codes, self._used):
            return
        rows = slice(None) if self._used is None else self._used
        columns = np.concatenate([block.standardised[:, rows] for block in blocks])
        products = group_products(grouping.codes[rows], grouping.count, columns)
        if _independent(products, [block.size for block in blocks], self.frame.nobs * residual):
            return
        self.frame.conventions.object_to(
            f"The data cannot identify the variances of {listing(b.label for b in blocks)}: "
            "different values of them fit equally well. This happens when terms repeat an "
            "effect or have the same groups, or when a slope's variable never changes within a "
            f"group. Keep fewer random effects, as in `(1 | {grouping.name})`."
        )


def _by_conventions(frame: ModelFrame, term: RandomTerm) -> list[RandomTerm]:
    if not (term.double_bar and frame.conventions.as_r):
        return [term]
    variables = [frame.variables[label] for own in term.left.terms for label in own]
    if not all(variable.is_vector for variable in variables):
        frame.conventions.follows_r(f"In `{term.text}`, lme4 keeps the correlations within a term.")
    return term.as_in_lme4()


def _groupings(frame: ModelFrame, terms: Sequence[RandomTerm]) -> dict[str, Grouping]:
    named = {term.group: term for term in terms}
    found = {name: Grouping.of(frame, term) for name, term in named.items()}
    if not found or (copies := copies_in(frame)) is None:
        return found
    clusters = _outermost(list(found.values()))
    return {n: g.separating(copies) if g.is_within(clusters) else g for n, g in found.items()}


def _outermost(groupings: Sequence[Grouping]) -> Grouping:
    outer = [
        grouping
        for grouping in groupings
        if not any(o.count < grouping.count and grouping.is_within(o) for o in groupings)
    ]
    return max(outer, key=lambda grouping: (grouping.count, grouping.name))


def _numbered(blocks: Sequence[Block]) -> tuple[Block, ...]:
    """If two blocks share a name, spell every name as R's ``make.names`` does."""
    if len({block.name for block in blocks}) == len(blocks):
        return tuple(blocks)
    seen: Counter[str] = Counter()
    named = []
    for block in blocks:
        name = re.sub(r"[^\w.]", ".", block.name)
        named.append(replace(block, name=f"{name}.{seen[name]}" if seen[name] else name))
        seen[name] += 1
    return tuple(named)


def _standardise(
    columns: Floats, used: Bools | None, names: Sequence[str], term: RandomTerm
) -> Floats:
    """Make columns orthonormal in place, by Gram and Schmidt, and return the matrix that does."""
    scaling, intercept = np.eye(len(columns)), term.left.intercept and names[0] == INTERCEPT
    count = columns.shape[1] if used is None else np.count_nonzero(used)

    def mean_product(a: Floats, b: Floats) -> float:
        return float((a @ b if used is None else a[used] @ b[used]) / count)

    for i, column in enumerate(columns):
        whole = own = mean_product(column, column)
        for j in range(i):
            overlap = mean_product(column, columns[j])
            column -= overlap if j == 0 and intercept else overlap * columns[j]
            scaling[i] -= overlap * scaling[j]
            own = mean_product(column, column)
        if own <= ALIASED**2 * whole:
            raise ModselError(
                f"In `{term.text}`, `{names[i]}` is zero throughout or a combination of the other "
                "effects, so it has no variance of its own. Leave it out of the term."
            )
        if own != 1:
            column *= own**-0.5
            scaling[i] /= own**0.5
    return scaling


def _shows_all_effects(blocks: Sequence[Block], codes: Ints, used: Bools | None) -> bool:
    """Tell whether the first row's group could fit all the effects alone, with rows to spare.

    One such group identifies every variance, which spares the full check.
    """
    rows = (codes[:CHUNK_ROWS] == codes[0]).nonzero()[0]
    rows = rows if used is None else rows[used[rows]]
    columns = np.concatenate([block.standardised[:, rows] for block in blocks])
    return len(rows) > len(columns) and np.linalg.eigvalsh(columns @ columns.T)[0] > 1e-3


def _independent(products: Floats, sizes: Sequence[int], rows: int) -> bool:
    """Tell whether each variance and covariance changes the response's covariance in its own way.

    Entry (a, b) adds ``z_a z_b' + z_b z_a'`` within every group. The inner products of those
    matrices, and of the identity if ``rows`` counts a residual, follow from the groups' sums.
    """
    starts = np.cumsum([0, *sizes]).tolist()
    pairs = [
        (s + i, s + j)
        for s, q in zip(starts, sizes, strict=False)
        for i in range(q)
        for j in range(i + 1)
    ]
    a, b = np.array(pairs).T
    flat = products.reshape(-1, products.shape[-1])
    fourth = (flat @ flat.T).reshape((starts[-1],) * 4)
    gram = np.empty((len(pairs) + 1,) * 2)
    c, d = a[:, None], b[:, None]
    gram[1:, 1:] = 2 * (fourth[c, a, d, b] + fourth[c, b, d, a])
    gram[0, 1:] = gram[1:, 0] = 2 * products.sum(axis=-1)[a, b]
    gram[0, 0] = rows
    gram = gram if rows else gram[1:, 1:]
    lengths = np.sqrt(gram.diagonal())
    if not lengths.min() > 1e-9 * lengths.max():
        return False
    return bool(np.linalg.eigvalsh(gram / lengths / lengths[:, None])[0] > 1e-11)
