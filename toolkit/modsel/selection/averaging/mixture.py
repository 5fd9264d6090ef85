"""The mean and unconditional variance of coefficients over a weighted set of models."""

from typing import Any, NamedTuple

import numpy as np

from modsel.errors import listing
from modsel.formula.design import Key
from modsel.formula.terms import Term
from modsel.jobs import progress
from modsel.models.candidates import Coefficients
from modsel.models.parameters import quantile
from modsel.numerics.arrays import Floats, Ints
from modsel.selection.averaging.meanings import Meanings
from modsel.selection.sets.model_set import ModelSet


class Moments(NamedTuple):
    """Each coefficient's total weight and mean, and its weighted sums of variance and squared bias.

    Over the weight, ``plain`` is Burnham and Anderson's revised unconditional variance, and
    ``widened`` is that with MuMIn's adjustment.
    """

    weight: Floats
    mean: Floats
    plain: Floats
    widened: Floats

    @classmethod
    @np.errstate(invalid="ignore")
    def of(cls, batch: Coefficients, weights: Floats, level: float) -> "Moments":
        """Summarise each column over the models that have it."""
        df, places = np.unique(batch.df, return_inverse=True)
        widening = np.broadcast_to(np.square(quantile(level, df) / quantile(level)), df.shape)

        def total(values: Floats | float) -> Floats:
            return weights @ np.where(batch.kept, values, 0.0)

        weight = total(1.0)
        mean = total(batch.coef) / weight
        bias, widened = total(np.square(batch.coef - mean)), widening[places] * batch.variance
        return cls(weight, mean, bias + total(batch.variance), bias + total(widened))

    @np.errstate(invalid="ignore")
    def pooled(self, places: Ints) -> "Moments":
        """Merge the entries that have the same place, which is their number in the answer."""

        def total(values: Floats) -> Floats:
            return np.bincount(places, values).astype(float)

        weight = total(self.weight)
        mean = total(self.weight * self.mean) / weight
        bias = self.weight * np.square(self.mean - mean[places])
        return Moments(weight, mean, total(bias + self.plain), total(bias + self.widened))

    def with_zeros(self, weight: Floats) -> "Moments":
        """Add, for each coefficient, models of some weight in which it is exactly 0."""
        zeros = np.vstack([weight, np.zeros((3, len(weight)))])
        return Moments(*np.hstack([self, zeros])).pooled(np.tile(np.arange(len(weight)), 2))


def coefficient_moments(
    models: ModelSet[Any], level: float, meanings: Meanings
) -> tuple[list[str], list[Term], Moments]:
    """Average each coefficient where it is present, in their order down the ranking."""
    labels: dict[Key, tuple[str, Term]] = {}
    heaviest: dict[Key, float] = {}
    keys, parts = list[Key](), []
    with progress("Averaging", 1.0) as report:
        for candidates, present, weights in models.weighted_groups():
            done = 0
            for batch in candidates.coefficients(present):
                meanings.add(candidates.fit, batch)
                own = weights[done : done + len(batch.coef)]
                largest = np.where(batch.kept, own[:, None], 0.0).max(axis=0)
                used = np.flatnonzero(largest)
                parts.append(np.take(Moments.of(batch, own, level), used, axis=1))
                for column in used.tolist():
                    keys.append(key := batch.keys[column])
                    labels.setdefault(key, (batch.names[column], batch.terms[column]))
                    heaviest[key] = max(heaviest.get(key, 0.0), largest[column])
                report((done := done + len(own)) / len(present))
    places = {key: i for i, key in enumerate(sorted(labels, key=lambda key: -heaviest[key]))}
    moments = Moments(*np.hstack(parts)).pooled(np.array([places[key] for key in keys], int))
    return [labels[key][0] for key in places], [labels[key][1] for key in places], moments


def check_one_link(models: ModelSet[Any], what: str) -> None:
    links = {fit.link.name for fit in models.widest}
    if len(links) > 1:
        models.criterion.conventions.object_to(
            f"The models have different links, {listing(sorted(links))}, so their {what} are "
            "not on one scale. Average their predictions on the response scale."
        )
