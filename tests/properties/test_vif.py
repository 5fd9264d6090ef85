import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import modsel as ms
from strategies import NUMBERS, problems, term_lists

quick = settings(max_examples=40)
main_effects = term_lists(least=2, most=5, interactions=0)


def inflation(fit):
    return ms.vif(fit).table["vif"].to_numpy()


def r_squared(y, others, weights):
    x = np.column_stack([np.ones(len(y)), others])
    root = np.sqrt(weights)
    residuals = y - x @ np.linalg.lstsq(x * root[:, None], y * root)[0]
    return 1 - (weights @ residuals**2) / (weights @ (y - np.average(y, weights=weights)) ** 2)


@quick
@given(problems(families=[None], terms=term_lists(NUMBERS, least=2, interactions=0)))
def test_vif_is_one_over_one_minus_r_squared(problem):
    x = problem.data.select(problem.terms).to_numpy()
    weights = problem.data["w"].to_numpy() if problem.weights else np.ones(len(x))
    explained = [r_squared(x[:, j], np.delete(x, j, axis=1), weights) for j in range(x.shape[1])]

    np.testing.assert_allclose(inflation(problem.fit()), 1 / (1 - np.array(explained)), rtol=1e-9)


@quick
@given(problems(terms=term_lists(least=2)))
def test_vif_is_at_least_one(problem):
    assert (inflation(problem.fit()) >= 1 - 1e-12).all()


@quick
@given(problems(terms=main_effects), st.sampled_from([1e-9, -2.5, 1e9]), st.floats(-100, 100))
def test_vif_does_not_depend_on_scale_or_origin(problem, unit, origin):
    converted = problem.data.with_columns((pl.col(NUMBERS) + origin) * unit)

    np.testing.assert_allclose(
        inflation(problem.fit(data=converted)), inflation(problem.fit()), rtol=1e-7
    )


@quick
@given(problems(terms=term_lists([*NUMBERS, "g"], interactions=0)), st.permutations("aBc"))
def test_gvif_does_not_depend_on_the_reference_level(problem, levels):
    terms = [*problem.terms, "f"]
    reordered = problem.data.with_columns(pl.col("f").cast(pl.Enum(levels)))

    fit = problem.fit(terms, reordered)

    assert list(fit.names[-2:]) == [f"f{level}" for level in levels[1:]]
    np.testing.assert_allclose(inflation(fit), inflation(problem.fit(terms)), rtol=1e-7)


@pytest.mark.parametrize(
    ("fitter", "random"),
    [(ms.lm, ""), (ms.gls, ""), (ms.betareg, ""), (ms.lmer, "+ (1 | g)")],
)
def test_many_coefficients_have_the_inflation_that_their_covariance_gives(fitter, random):
    rng, names = np.random.default_rng(1), [f"x{i}" for i in range(70)]
    x, g = rng.normal(size=(400, 70)) + rng.normal(size=(400, 1)), np.arange(400) // 20
    y = 1 / (1 + np.exp(rng.normal(size=400) + rng.normal(size=20)[g]))
    data = pl.DataFrame(x, names).with_columns(y=y, g=g)

    fit = fitter(f"y ~ {' + '.join(names)} {random}", data)

    slopes = fit.vcov[1:71, 1:71]
    np.testing.assert_allclose(inflation(fit), slopes.diagonal() * np.linalg.inv(slopes).diagonal())
