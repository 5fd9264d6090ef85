from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from modsel.numerics.search import branch_bound, subset_search, subset_tree
from modsel.numerics.search.leaderboard import Leaderboard, Objective
from modsel.numerics.search.monotone_search import search_monotone
from modsel.numerics.search.subset_search import SubsetSearch


def pose(blocks, y, needs=(), forced=()):
    """The problem for an intercept and these terms, measured by a singular value decomposition."""
    x = np.column_stack([np.ones(len(y)), *blocks])
    owner = np.repeat(np.arange(-1, len(blocks)), [1, *(block.shape[1] for block in blocks)])
    unit = x / np.maximum(np.linalg.norm(x, axis=0), 1e-300)

    def measure(masks):
        columns = np.column_stack([masks, np.ones(len(masks), dtype=bool)])[:, owner]
        left, values, _ = np.linalg.svd(unit * columns[:, None, :], full_matrices=False)
        left *= (values > 1e-12)[:, None, :]
        residuals = y - np.matvec(left, np.vecmat(y, left))
        return np.vecdot(residuals, residuals), (values > 1e-12).sum(axis=1)

    table = np.zeros((len(blocks), len(blocks)), dtype=bool)
    for term, needed in needs:
        table[term, needed] = True
    for _ in blocks:
        table |= table @ table
    held = np.isin(np.arange(len(blocks)), forced)
    return SubsetSearch(
        factor=np.linalg.qr(np.column_stack([x, y]), mode="r"),
        owner=owner,
        needs=table,
        forced=held | held @ table,
        floors=1e-11 * np.linalg.norm(x, axis=0),
        measure=measure,
        board=None,
    )


def objective(name, n, problem):
    k = np.arange(len(problem.owner) + 1) + 1.0
    penalty = {"bic": np.log(n) * k, "aicc": 2 * k * n / np.maximum(n - k - 1, 1)}.get(name, 2 * k)
    penalty = np.where(k < n - 1, penalty, np.inf)
    return Objective(penalty, 1.0, logarithmic=False) if name == "cp" else Objective(penalty, n)


def board_for(problem, goal, top=1, by_size=False, max_terms=None):
    terms, response = len(problem.forced), problem.factor[:, -1]
    most = terms if max_terms is None else min(max_terms, terms)
    return Leaderboard(
        goal, terms=terms, top=top, by_size=by_size, max_terms=most, largest_rss=response @ response
    )


def assert_equals_brute_force(problem, goal, top=1, by_size=False, max_terms=None, atol=1e-7):
    masks = np.array(list(product([False, True], repeat=len(problem.forced))))
    allowed = ~(masks @ problem.needs & ~masks).any(axis=1) & masks[:, problem.forced].all(axis=1)
    masks = masks[allowed & (masks.sum(axis=1) <= (99 if max_terms is None else max_terms))]
    scores = goal.score(*problem.measure(masks))
    classes = masks.sum(axis=1) * by_size
    expected = [np.sort(scores[classes == number])[:top] for number in np.unique(classes)]
    expected = np.concatenate([*expected, []])

    score_of = dict(zip(map(bytes, masks), scores, strict=True))

    def misfit(masks):
        rss, rank = problem.measure(masks)
        return goal.score(rss, rank * 0) - goal.penalty[0], rank

    widths = np.bincount(problem.owner[1:])
    linear = board_for(problem, goal, top, by_size, max_terms)
    general = board_for(problem, Objective(goal.penalty, 1, False), top, by_size, max_terms)
    for board, steps in [
        (linear, replace(problem, board=linear).run()),
        (general, search_monotone(misfit, widths, problem.needs, problem.forced, general, 9)),
    ]:
        *before, last = steps
        assert last == 1 > max(before, default=0)
        found = list(map(bytes, board.masks()))
        assert len(set(found)) == len(found)
        got = [score_of[mask] for mask in found]
        assert_allclose(got, expected[np.isfinite(expected)], rtol=0, atol=atol)


def chain(rng, n, p, rho):
    x = rng.standard_normal((n, p))
    for j in range(1, p):
        x[:, j] = rho * x[:, j - 1] + np.sqrt(1 - rho**2) * x[:, j]
    return x


@pytest.fixture(scope="module")
def no_shortcuts():
    """Make small problems take the paths of large ones: bounds at every level, and waiting."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(subset_search, "FEW_SUBSETS", 1)
        patch.setattr(branch_bound, "_WORTH_BOUNDING", 1)
        patch.setattr(branch_bound, "_FIRST_BATCH", 2)
        patch.setattr(branch_bound, "BATCH_VALUES", 1000)
        patch.setattr(subset_tree, "_WORTH_FITTING", 150)
        yield


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    n=st.sampled_from([9, 16, 60]),
    rho=st.sampled_from([0, 0.5, 0.95, -0.9]),
    widths=st.lists(st.sampled_from([1, 1, 1, 2, 3]), min_size=2, max_size=8),
    nested=st.booleans(),
    flaws=st.lists(st.sampled_from(["sum", "near", "constant", "zero"]), max_size=2),
    forcing=st.booleans(),
    criterion=st.sampled_from(["aic", "aicc", "bic", "cp"]),
    top=st.sampled_from([1, 1, 3, 40]),
    by_size=st.booleans(),
    max_terms=st.sampled_from([None, None, 0, 2, 4]),
)
def test_equals_brute_force(
    no_shortcuts, seed, n, rho, widths, nested, flaws, forcing, criterion, top, by_size, max_terms
):
    rng = np.random.default_rng(seed)
    x = chain(rng, n, sum(widths), rho)
    y = x @ (rng.standard_normal(x.shape[1]) * rng.choice([0, 0.3, 3], x.shape[1]))
    y += rng.standard_normal(n)
    for flaw in flaws:
        target, a, b = rng.integers(x.shape[1], size=3)
        x[:, target] = {
            "sum": x[:, a] + x[:, b],
            "near": x[:, a] + 1e-5 * rng.standard_normal(n),
            "constant": 3.0,
            "zero": 0.0,
        }[flaw]
    x *= 10.0 ** rng.integers(-6, 7, x.shape[1])
    order = rng.permutation(len(widths))
    needs = [(order[i], order[j]) for i in range(len(order)) for j in range(i)]
    needs = [pair for pair in needs if nested and rng.random() < 0.2]
    problem = pose(np.split(x, np.cumsum(widths)[:-1], axis=1), y, needs, [0] if forcing else [])

    goal = objective(criterion, n, problem)
    assert_equals_brute_force(problem, goal, top, by_size, max_terms, atol=1e-5)


@pytest.mark.parametrize("by_size", [False, True])
def test_raw_polynomials_and_a_nearly_perfect_fit(no_shortcuts, by_size):
    rng = np.random.default_rng(3)
    t = rng.uniform(1, 2, (40, 1))
    blocks = [t**power for power in range(1, 7)] + np.hsplit(chain(rng, 40, 3, 0.5), 3)
    y = 1e5 * t[:, 0] ** 2 + 1e5 * blocks[-1][:, 0] + rng.standard_normal(40)
    problem = pose(blocks, y)
    assert_equals_brute_force(problem, objective("aic", 40, problem), 5, by_size, atol=1e-5)


def large(p, rho=0.8):
    rng = np.random.default_rng(p)
    x = chain(rng, 200, p, rho)
    problem = pose(np.hsplit(x, p), x[:, :3].sum(axis=1) + rng.standard_normal(200))
    return problem, objective("aic", 200, problem)


def test_no_neighbour_beats_the_answer_to_a_large_problem():
    problem, goal = large(36)
    board = board_for(problem, goal)
    shares = list(replace(problem, board=board).run())
    assert np.diff([0, *shares]).min() > -1e-12
    best = board.masks()[0]
    flips = np.eye(36, dtype=bool)
    neighbours = best ^ (flips[:, None] | flips)[np.triu_indices(36)]
    assert goal.score(*problem.measure(neighbours)).min() > goal.score(*problem.measure(best[None]))


@pytest.mark.parametrize("top", [1, 4])
@pytest.mark.parametrize("strong", [3, 8, 11])
def test_strong_terms_are_settled_with_their_needs(strong, top):
    rng = np.random.default_rng(strong)
    blocks = [rng.normal(size=(80, 1 + term % 3)) for term in range(11)]
    sizes = np.where(np.arange(11) < strong, 2.0, 0.1)
    y = sum(size * block.sum(axis=1) for size, block in zip(sizes, blocks, strict=True))
    problem = pose(blocks, y + rng.normal(size=80), needs=[(0, 10), (1, 2)])
    assert_equals_brute_force(problem, objective("aic", 80, problem), top)
