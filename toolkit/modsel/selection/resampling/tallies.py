"""Sums up what bootstrap samples chose: how often each model and term, and with what estimates."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from modsel.display.tables import frame_of
from modsel.errors import listing
from modsel.formula.design import Key
from modsel.models.fit import Fit
from modsel.models.parameters import Parameters
from modsel.models.resampling import SampleCoefficients
from modsel.numerics.arrays import Floats
from modsel.selection.resampling.selection_rules import (
    ModelId,
    SelectionRule,
)
from modsel.selection.sets.model_set import ModelSet

_BOUNDLESS = 1e300


def frequency_tables(
    rule: SelectionRule,
    counts: Counter[ModelId],
    labels: Sequence[str],
    ranked: ModelSet[Any] | None,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Tabulate the terms and the models. A model with weight is listed even if never picked."""
    by_term, by_model = dict.fromkeys(labels, 0), {}
    for model, count in counts.items():
        name, terms = rule.describe(model)
        by_model[name] = count
        for term in terms:
            by_term[term] += count
    total = counts.total()
    terms_table = frame_of(term=list(by_term), frequency=np.array(list(by_term.values())) / total)
    models = frame_of(model=list(by_model), frequency=np.array(list(by_model.values())) / total)
    if ranked is None:
        terms_table, models = (
            t.with_columns(weight=pl.lit(None, pl.Float64)) for t in (terms_table, models)
        )
    else:
        weights = np.nan_to_num(ranked.weights / np.nansum(ranked.weights))
        present = ranked.catalogue.membership(ranked.order)[1]
        terms_table = terms_table.with_columns(weight=pl.Series(np.minimum(weights @ present, 1.0)))
        listed = (pl.col("frequency") > 0) | (pl.col("weight") >= 0.01) | (len(ranked) <= 64)
        models = (
            frame_of(model=ranked.table["model"], weight=weights)
            .join(models, on="model", how="full", coalesce=True, maintain_order="left_right")
            .select("model", pl.col("frequency").fill_null(0.0), "weight")
            .filter(listed)
        )
    return (
        terms_table.sort("frequency", "weight", descending=True, maintain_order=True),
        models.sort("frequency", "weight", descending=True, maintain_order=True),
    )


def coefficient_table(
    samples: Sequence[SampleCoefficients], fits: Sequence[Fit], level: float
) -> tuple[pl.DataFrame, list[str]]:
    """Summarise each coefficient over the samples, of which the first is the data themselves."""
    names: dict[Key, str] = {}
    sources: list[Parameters | SampleCoefficients] = [*(fit.parameters for fit in fits), *samples]
    for source in sources:
        for key, name in zip(source.keys, source.names, strict=True):
            names.setdefault(key, name)
    places = {key: place for place, key in enumerate(names)}
    draws, start = np.zeros((sum(len(sample.coef) for sample in samples), len(names))), 0
    for sample in samples:
        # A term that is coded in two ways has some of its columns twice.
        block = draws[start : start + len(sample.coef)]
        np.add.at(block.T, [places[key] for key in sample.keys], sample.coef.T)
        start += len(sample.coef)
    estimate, draws, labels = draws[0], draws[1:], np.array(list(names.values()), object)
    summaries = np.array([_summary(column[~np.isnan(column)], level) for column in draws.T])
    mean, error, *ends = summaries.reshape(-1, 4).T
    limits = np.array(ends)
    limits = np.where(np.abs(limits) > _BOUNDLESS**0.9, np.copysign(np.inf, limits), limits)
    notes = []
    if (gaps := np.isnan(draws)).any():
        notes.append(
            f"{gaps.any(axis=1).sum():,} resamples cannot estimate some of "
            f"{listing(labels[gaps.any(axis=0)])}, and do not count in those rows."
        )
    if (diverging := np.isinf(draws)).any():
        notes.append(
            f"{diverging.any(axis=1).sum():,} resamples are separated, which leaves "
            f"{listing(labels[diverging.any(axis=0)])} with no mean or standard error."
        )
    estimate, mean = (np.where(np.isinf(values), np.nan, values) for values in (estimate, mean))
    columns = {"estimate": estimate, "mean": mean, "std_error": error}
    return frame_of(term=labels.tolist(), **columns, lower=limits[0], upper=limits[1]), notes


@np.errstate(invalid="ignore")
def _summary(draws: Floats, level: float) -> list[float]:
    """Return the mean, the standard deviation and the percentile limits."""
    if len(draws) < 2:
        return [np.nan] * 4
    # Quantiles interpolate, which they cannot do between infinities.
    finite = np.clip(draws, -_BOUNDLESS, _BOUNDLESS)
    limits = np.quantile(finite, [(1 - level) / 2, (1 + level) / 2])
    return [draws.mean(), draws.std(ddof=1), *limits]
