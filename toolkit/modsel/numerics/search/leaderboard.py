"""The best subsets found so far, and the residual sum of squares that it takes to join them."""

from dataclasses import dataclass

import numpy as np

from modsel.numerics.arrays import Bools, Floats, Ints

_TINY, _HUGE = 1e-250, 1e250
#: What a term adds to a score, so that an aliased one cannot get in by rounding error.
_TIE = 1e-9


@dataclass(frozen=True, slots=True, eq=False)
class Objective:
    """A score to minimise: ``weight * log(rss) + penalty[rank]``, or that without the logarithm.

    AIC, AICc and BIC take the logarithm and Mallows' Cp does not. An infinite penalty rules a
    rank out.
    """

    penalty: Floats
    weight: float
    logarithmic: bool = True

    def score(self, rss: Floats, rank: Ints) -> Floats:
        fit = np.log(np.maximum(rss, _TINY)) if self.logarithmic else rss
        return self.weight * fit + self.penalty[rank]

    def rss_for(self, score: Floats) -> Floats:
        """Return, for each rank, the residual sum of squares that has this score."""
        fit = (score - self.penalty) / self.weight
        return np.exp(np.minimum(fit, np.log(_HUGE))) if self.logarithmic else fit


class Leaderboard:
    """Keeps the ``top`` best subsets of at most ``max_terms`` terms: in all, or of each size."""

    def __init__(
        self,
        objective: Objective,
        *,
        terms: int,
        top: int,
        by_size: bool,
        max_terms: int,
        largest_rss: float,
    ) -> None:
        self.objective = objective
        self.top = top
        self.terms = terms
        self.max_terms = max_terms
        self._unopposed = np.where(np.isfinite(objective.penalty), 2 * largest_rss + _TINY, 0.0)
        self._least_price = 1e-32 * largest_rss + _TINY
        self._best = (np.inf, largest_rss, 0)  # its score, residual sum and rank
        #: How many sets of leaders there are.
        self.contests = max_terms + 1 if by_size else 1
        self._classes: list[dict[bytes, float]] = [{} for _ in range(self.contests)]
        self._cutoffs = np.full(self.contests, np.inf)

    def offer(self, masks: Bools, rss: Floats, rank: Ints) -> bool:
        """Consider some subsets, and tell whether it has become harder to join."""
        sizes = masks.sum(axis=1)
        scores = np.where(sizes <= self.max_terms, self.objective.score(rss, rank), np.inf)
        scores += _TIE * sizes
        classes = np.minimum(sizes, self.contests - 1)
        good = np.flatnonzero(scores < self._cutoffs[classes])
        if len(good):
            row = int(scores.argmin())
            self._best = min(self._best, (float(scores[row]), float(rss[row]), int(rank[row])))
        harder = False
        for number in set(classes[good].tolist()):
            rows = good[classes[good] == number]
            members = self._classes[number]
            for row in rows[np.argsort(scores[rows], kind="stable")[: self.top]].tolist():
                members.setdefault(masks[row].tobytes(), float(scores[row]))
            if len(members) >= self.top:
                leaders = sorted(members.items(), key=lambda member: member[1])[: self.top]
                self._classes[number] = dict(leaders)
                harder |= bool(leaders[-1][1] < self._cutoffs[number])
                self._cutoffs[number] = leaders[-1][1]
        return harder

    def cutoff(self, sizes: range) -> float:
        """Return the score that a subset must beat, if it may have any of these sizes."""
        sizes = range(sizes.start, min(sizes.stop, self.max_terms + 1))
        classes = np.minimum(sizes, self.contests - 1)
        return float(self._cutoffs[classes].max()) if sizes else -np.inf

    def limits(self) -> Floats:
        """Return what a residual sum of squares must be below, by number of terms and by rank.

        A limit of 0 is one that no subset can meet.
        """
        table = np.zeros((self.terms + 1, len(self._unopposed)))
        cutoffs = np.minimum(self._cutoffs, _HUGE)[:, None]
        table[: self.max_terms + 1] = np.clip(self.objective.rss_for(cutoffs), 0, self._unopposed)
        return table

    def column_price(self) -> float:
        """Return the fall in the residual sum that just pays for a column, near the best subset."""
        rss, rank = self._best[1:]
        step = np.diff(self.objective.penalty[max(rank - 1, 0) : rank + 1]).sum()
        scale = rss if self.objective.logarithmic else 1.0
        return max(float(step * scale / self.objective.weight), self._least_price)

    def masks(self) -> Bools:
        """Return the leaders, one row each: best first, within each size if sizes are apart."""
        keys = [
            key for members in self._classes for key in sorted(members, key=members.__getitem__)
        ]
        return np.frombuffer(b"".join(keys), dtype=bool).reshape(len(keys), self.terms).copy()
