import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import modsel as ms
from strategies import formula, problems, respects_marginality, term_lists, variables_of

quick = settings(max_examples=30)
CANDIDATE = re.compile(r"^(<none>|[+-] \S+) .* (-?[\d.]+)$", re.MULTILINE)


class Search:
    """A stepwise search, and what refitting says about it."""

    def __init__(self, problem, start, direction, criterion):
        self.problem, self.direction, self.criterion = problem, direction, criterion
        self.result = ms.step_aic(
            problem.fit(start),
            upper=formula("", problem.terms),
            direction=direction,
            criterion=criterion,
        )
        self.path = [start]
        for move in self.result.table["step"][1:]:
            self.path.append(self.moved(self.path[-1], move))

    @staticmethod
    def moved(terms, move):
        sign, _, term = move.partition(" ")
        others = [held for held in terms if variables_of([held]) != variables_of([term])]
        return [*others, term] if sign == "+" else others

    def neighbours(self, terms):
        held = variables_of(terms)
        allowed = {"forward": [1], "backward": [-1], "both": [-1, 1]}[self.direction]
        return [
            other
            for other in self.problem.submodels()
            if len(held ^ variables_of(other)) == 1 and len(other) - len(terms) in allowed
        ]

    def score(self, terms):
        """The criterion, up to a constant: a trace has R's other scale for linear models."""
        score = getattr(ms, self.criterion)
        return score(self.problem.fit(terms)) - score(self.problem.fit(self.path[0]))


@st.composite
def searches(draw, criteria=("aic", "aicc", "bic")):
    problem = draw(problems(terms=term_lists(least=2)))
    start = draw(st.sampled_from(problem.submodels()))
    direction = draw(st.sampled_from(["both", "backward", "forward"]))
    return Search(problem, start, direction, draw(st.sampled_from(criteria)))


def reported(search):
    return search.result.table[:, -1].to_numpy()


@quick
@given(searches())
def test_the_criterion_falls_at_each_step_by_what_refitting_gives(search):
    scores = reported(search)

    assert (np.diff(scores) < 0).all()
    np.testing.assert_allclose(scores - scores[0], list(map(search.score, search.path)), atol=1e-5)


@quick
@given(searches())
def test_each_step_is_the_best_and_the_end_is_a_local_optimum(search):
    for here, chosen in zip(search.path, [*search.path[1:], search.path[-1]], strict=True):
        best = min(map(search.score, [here, *search.neighbours(here)]))
        assert search.score(chosen) == pytest.approx(best, abs=1e-5)
    assert variables_of(search.result.final.terms) == variables_of(search.path[-1])


@quick
@given(searches())
def test_marginality_holds_along_the_path(search):
    assert all(map(respects_marginality, search.path))


@quick
@given(searches(criteria=["aic"]))
def test_the_trace_lists_every_candidate_with_the_aic_of_its_refit(search):
    rounds = search.result.trace.split("\nStep:")
    for terms, text in zip(search.path, rounds, strict=True):
        listed = [(search.moved(terms, move), aic) for move, aic in CANDIDATE.findall(text)]

        assert {variables_of(other) for other, _ in listed} - {variables_of(terms)} == set(
            map(variables_of, search.neighbours(terms))
        )
        for other, printed in listed:
            last_place = 10.0 ** -len(printed.partition(".")[2])
            refitted = ms.extract_aic(search.problem.fit(other))
            assert float(printed) == pytest.approx(refitted, abs=0.56 * last_place)
