"""Tests of every pair of groups, and the adjustment of many p-values."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy

from modsel.numerics.arrays import Floats
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.sample_tests import by_group
from modsel.transcripts.replay.objects import List, Result
from modsel.transcripts.replay.printing import table_of
from modsel.transcripts.replay.registry import Dots, builtin, chosen
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Vec, matrix, vec


@builtin("p.adjust")
def p_adjust(p: Vec, method: str = "holm") -> Vec:
    method = chosen(method, ["holm", "bonferroni", "BH", "fdr", "BY", "none"], "method")
    values = p.floats()
    need(not np.isnan(values).any(), "adjusting missing p-values")
    if method in ("BH", "fdr", "BY"):
        values = scipy.stats.false_discovery_control(
            values, method="by" if method == "BY" else "bh"
        )
    elif method == "holm":
        order = np.argsort(values)
        values = np.maximum.accumulate(values[order] * np.arange(len(p), 0, -1))[np.argsort(order)]
    elif method == "bonferroni":
        values = values * len(p)
    return vec(np.minimum(values, 1), p.names)


def _every_pair(
    context: Context,
    groups: dict[str, Floats],
    method: str,
    test: Callable[[Floats, Floats], float],
) -> Result:
    names, samples = list(groups), list(groups.values())
    context.session.spend(len(names) ** 2)
    rows, columns = np.tril_indices(len(names) - 1)
    raw = [float(test(samples[i + 1], samples[j])) for i, j in zip(rows, columns, strict=True)]
    values = np.full([len(names) - 1] * 2, np.nan)
    values[rows, columns] = p_adjust(vec(raw), method).floats()
    p_values = matrix(values, names[1:], names[:-1])
    table = table_of(p_values)
    cells = [[*"-" * at, *column[at:]] for at, column in enumerate(table.cells)]
    content = List.some({"p.value": p_values}, "method data.name p.value")
    return Result.showing(replace(table, cells=cells), content=content)


def _p_value_of(name: str, dots: Dots) -> Callable[[Floats, Floats], float]:
    def test(x: Floats, y: Floats) -> float:
        return float(dots.context.call(name, vec(x), vec(y), more=dots.arguments).source.p_value)

    return test


@builtin("pairwise.t.test")
def pairwise_t_test(
    context: Context,
    x: Vec,
    g: Vec,
    p_adjust_method: str = "holm",
    pool_sd: bool = True,
    *,
    dots: Dots,
) -> Result:
    need(not (dots and x.missing().any()) and "alternative" not in dots.names, "these options")
    groups = by_group(context, x, g)
    paired = any(value.data.item() for name, value in dots.items() if name == "paired")
    if paired or not pool_sd:
        return _every_pair(context, groups, p_adjust_method, _p_value_of("t.test", dots))
    df = sum(len(sample) - 1 for sample in groups.values())
    variance = sum(sample.var() * len(sample) for sample in groups.values()) / df

    def pooled(first: Floats, second: Floats) -> float:
        t = (first.mean() - second.mean()) / np.sqrt(variance * (1 / len(first) + 1 / len(second)))
        return float(2 * scipy.special.stdtr(df, -abs(t)))

    return _every_pair(context, groups, p_adjust_method, pooled)


@builtin("pairwise.wilcox.test")
def pairwise_wilcox_test(
    context: Context, x: Vec, g: Vec, p_adjust_method: str = "holm", *, dots: Dots
) -> Result:
    need(not (dots and x.missing().any()) and "alternative" not in dots.names, "these options")
    groups = by_group(context, x, g)
    return _every_pair(context, groups, p_adjust_method, _p_value_of("wilcox.test", dots))
