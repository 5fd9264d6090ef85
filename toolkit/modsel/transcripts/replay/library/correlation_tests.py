"""``cor.test``, for Pearson's, Spearman's and Kendall's coefficients."""

from itertools import permutations
from typing import Literal

import numpy as np
import scipy

from modsel.numerics.arrays import Floats
from modsel.rlang.nodes import Node
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.htest import Side, Test, limit_levels, side_of, tail
from modsel.transcripts.replay.library.sample_tests import EXACT_BELOW
from modsel.transcripts.replay.library.tabulating import sides
from modsel.transcripts.replay.objects import Formula, Result
from modsel.transcripts.replay.registry import builtin
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Frame, Vec

#: R counts Spearman's permutations up to the first size, and uses a series up to the second.
_COUNTED, _SERIES = 9, 1289


def _by_t(r: float, n: int, side: Side) -> tuple[float, float]:
    t = np.sqrt(n - 2) * r / np.sqrt(1 - r * r)
    return t, tail(scipy.special.stdtr(n - 2, t), scipy.special.stdtr(n - 2, -t), side)


def _pearson(x: Floats, y: Floats, side: Side, level: float) -> Test:
    n, r = len(x), np.clip(np.corrcoef(x, y)[0, 1], -1, 1)
    t, p_value = _by_t(r, n, side)
    margins = scipy.special.ndtri(limit_levels(level, side)) / np.sqrt(n - 3)
    return Test(
        statistic={"t": t},
        parameter={"df": n - 2},
        p_value=p_value,
        estimate={"cor": r},
        interval=np.tanh(np.arctanh(r) + margins) if n > 3 else (),
        level=level,
        null=0,
        side=side,
    )


def _at_least(s: float, n: int) -> float:
    """Return the chance that the squared differences of ranks add up to ``s`` or more.

    The Edgeworth series is that of Best and Roberts (1975), Applied Statistics 24, 377-379.
    """
    if n <= _COUNTED:
        ranks = np.array(list(permutations(range(n))), np.int16)
        return float(np.mean(((ranks - np.arange(n)) ** 2).sum(axis=1) >= s))
    if not 0 < s <= (n**3 - n) / 3:
        return float(s <= 0)
    z = (6 * (s - 1) / (n**3 - n) - 1) * np.sqrt(n - 1)
    # Rows are powers of z squared, and columns are powers of 1 / n.
    terms = [
        [0.2274, 0.2531, 0.1745],
        [-0.0758, 0.1033, 0.3932],
        [0, -0.0879, -0.0151],
        [0, 0.0072, -0.0831],
        [0, 0, 0.0131],
        [0, 0, -0.00046],
    ]
    series = z / n * np.polynomial.polynomial.polyval2d(z * z, 1 / n, terms)
    return float(np.clip(series * np.exp(-z * z / 2) + scipy.special.ndtr(-z), 0, 1))


def _spearman(x: Floats, y: Floats, side: Side, exact: bool) -> Test:
    n, rho = len(x), scipy.stats.spearmanr(x, y).statistic
    s = (n**3 - n) * (1 - rho) / 6
    if exact and n <= _SERIES:
        # The sum is even, and the distribution is symmetric.
        p_value = tail(_at_least(round(s), n), _at_least((n**3 - n) // 3 - round(s), n), side)
    else:
        p_value = _by_t(rho, n, side)[1]
    return Test(statistic={"S": s}, p_value=p_value, estimate={"rho": rho}, null=0, side=side)


def _kendall(x: Floats, y: Floats, side: Side, exact: bool) -> Test:
    need(not exact or len(x) <= 170, "an exact test of so many values")
    method = "exact" if exact else "asymptotic"
    tau, p_value = scipy.stats.kendalltau(x, y, method=method, alternative=side)
    if exact:
        statistic = {"T": round((tau + 1) * len(x) * (len(x) - 1) / 4)}
    else:
        both = scipy.stats.kendalltau(x, y, method=method).pvalue
        need(both > 0, "a test so far in the tail")
        statistic = {"z": -np.sign(tau) * scipy.special.ndtri(both / 2)}
    return Test(statistic=statistic, p_value=p_value, estimate={"tau": tau}, null=0, side=side)


@builtin("cor.test", ignoring="use na.rm")
def cor_test(
    context: Context,
    x: Vec | Formula,
    y: Vec | Frame | None = None,
    alternative: str = "two.sided",
    method: Literal["pearson", "spearman", "kendall"] = "pearson",
    exact: bool | None = None,
    conf_level: float = 0.95,
    *,
    data: Frame | None = None,
    subset: Node | None = None,
) -> Result:
    given = [x, y]
    if isinstance(x, Formula) and not isinstance(y, Vec):
        given = [column for _, column in sides(context, x, data or y, subset)[1]]
    pairs = np.array([column.floats() for column in given if isinstance(column, Vec)])
    first, second = pairs[:, ~np.isnan(pairs).any(axis=0)]
    n, side = len(first), side_of(alternative)
    untied = len(set(first)) == n == len(set(second))
    if method == "pearson":
        test = _pearson(first, second, side, conf_level)
    elif method == "spearman":
        test = _spearman(first, second, side, untied and exact is not False)
    else:
        exact = n < EXACT_BELOW if exact is None else exact
        test = _kendall(first, second, side, untied and exact)
    return test.result(context.session)
