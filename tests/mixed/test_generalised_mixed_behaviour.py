"""What `glmer` promises where R gives no answer: invariance, limits, refusals and the workflow."""

import pickle
import warnings
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats

import modsel as ms
from modsel.models.candidates import Candidates, candidates_for

pytestmark = pytest.mark.filterwarnings("ignore:The fit is singular")
seeds = st.integers(0, 10_000)


def survey(seed=1, groups=12, size=10):
    rng = np.random.default_rng(seed)
    rows = groups * size
    g, x, z = np.arange(rows) % groups, *rng.normal(size=(2, rows))
    eta = 0.8 + 0.4 * x + 0.6 * rng.normal(size=groups)[g] + 0.3 * x * rng.normal(size=groups)[g]
    columns = {"g": g, "h": rng.permutation(rows) % 5, "x": x, "z": z, "row": np.arange(rows)}
    columns["f"] = np.array(list("abc"))[rng.permutation(rows) % 3]
    columns["y"] = rng.poisson(np.exp(eta))
    columns["spread"] = rng.poisson(rng.gamma(3, np.exp(eta + 1) / 3)) * (rng.random(rows) > 0.25)
    columns["event"] = (rng.logistic(size=rows) < 1.5 * (eta - 0.8)).astype(int)
    columns["mass"] = rng.gamma(60, 1 / (8 + eta))
    return pl.DataFrame(columns)


DATA = survey()


def quietly(*arguments, **options):
    with warnings.catch_warnings(action="ignore", category=ms.ModselWarning):
        return ms.glmer(*arguments, **options)


@settings(max_examples=6)
@given(seed=seeds, kind=st.sampled_from([("y", "poisson", "log"), ("event", "binomial", "probit")]))
def test_a_variance_of_zero_gives_the_glm(seed, kind):
    # Groups that are copies of one another cannot differ.
    one, (response, family, link) = survey(seed, 1, 60), kind
    data = pl.concat([one.with_columns(g=g) for g in range(4)])
    mixed = quietly(f"{response} ~ x + (1 | g)", data, family, link)
    with warnings.catch_warnings(action="ignore"):
        plain = ms.glm(f"{response} ~ x", data, family, link)
    assert mixed.singular == ("(1 | g)",)
    assert (mixed.loglik, mixed.k) == (pytest.approx(plain.loglik, abs=1e-6), plain.k + 1)
    assert_allclose(mixed.estimates, plain.estimates, atol=1e-3)


@settings(max_examples=5)
@given(seed=seeds, power=st.integers(-8, 8))
def test_units_and_the_order_of_rows_do_not_matter(seed, power):
    data, formula = survey(seed), "y ~ x + f + (x | g) + (1 | h)"
    other = data.sample(fraction=1, shuffle=True, seed=seed)
    other = other.with_columns(x=(pl.col("x") + 2000) * 10.0**power)
    first, second = (quietly(formula, frame, "poisson") for frame in (data, other))
    assert second.loglik == pytest.approx(first.loglik, abs=1e-7)
    assert second.singular == first.singular
    assert_allclose(second.statistics[1:], first.statistics[1:], atol=1e-4)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_the_response_does_not_matter_under_the_inverse_link(unit):
    first = ms.glmer("mass ~ x + (1 | g)", survey(4), "Gamma")
    second = ms.glmer(f"I(mass * {unit}) ~ x + (1 | g)", survey(4), "Gamma")
    assert second.loglik == pytest.approx(first.loglik - 120 * np.log(unit), abs=1e-7)
    assert second.singular == first.singular == ()
    assert_allclose(second.statistics, first.statistics, rtol=1e-5)


def test_counts_of_billions_keep_their_digits():
    rng = np.random.default_rng(2)
    effects = rng.normal(size=12)
    data = DATA.with_columns(y=rng.poisson(np.exp(22 + effects[DATA["g"]] + DATA["x"].to_numpy())))
    fit = ms.glmer("y ~ x + (1 | g)", data, "poisson")
    # Each group's effect is known exactly, so these are the estimates from a normal sample.
    assert fit.spreads[0].value == pytest.approx(effects.std(), rel=1e-4)
    assert fit.std_errors[0] == pytest.approx(effects.std() / 12**0.5, rel=1e-3)


def test_weights_are_frequencies():
    data = DATA.with_columns(w=(pl.col("row") % 5) * (pl.col("g") > 0))
    weighted = ms.glmer("spread ~ x + (1 | g)", data, "negbin", weights="w", zi="~ 1")
    copies = data[np.arange(120).repeat(data["w"])]
    repeated = ms.glmer("spread ~ x + (1 | g)", copies, "negbin", zi="~ 1")
    assert weighted.loglik == pytest.approx(repeated.loglik, abs=1e-8)
    assert_allclose(weighted.std_errors, repeated.std_errors, rtol=1e-5)
    assert weighted.nobs == (data["w"] > 0).sum()
    own, typical = (weighted.predict(data[:1], random=random) for random in ("groups", "zero"))
    assert own["fit"][0] == typical["fit"][0]
    assert own["se"][0] > typical["se"][0]


def test_quadrature_keeps_the_constant():
    fit = ms.glmer("y ~ x + (1 | g)", DATA, "poisson", nagq=15)
    grid = np.linspace(-8, 8, 1601)
    means = np.exp(fit.predictors(None, "zero")[0][:, None] + fit.spreads[0].value * grid)
    logs = stats.poisson.logpmf(DATA["y"].to_numpy()[:, None], means).reshape(10, 12, -1).sum(0)
    exact = np.log(integrate.trapezoid(np.exp(logs) * stats.norm.pdf(grid), grid)).sum()
    assert fit.loglik == pytest.approx(exact, abs=1e-6)


def test_separation_gives_no_estimate_and_the_limit():
    data = DATA.with_columns(y=pl.col("y") * (pl.col("f") != "c"))
    with pytest.warns(ms.ModselWarning, match="`fc` cannot be estimated"):
        fit = ms.glmer("y ~ x + f + (1 | g)", data, "poisson")
    rest = ms.glmer("y ~ x + f + (1 | g)", data.filter(pl.col("f") != "c"), "poisson")
    assert fit.coef["fc"] is None
    assert fit.loglik == pytest.approx(rest.loglik, abs=1e-8)
    assert_allclose(fit.std_errors[:3], rest.std_errors, rtol=1e-5)
    new = {"x": [0.0, 0.0], "f": ["a", "c"], "g": [1, 1]}
    assert fit.predict(new).row(1) == (0.0, None)
    assert_allclose(fit.predict(new).row(0), rest.predict(pl.DataFrame(new)[:1]).row(0), rtol=1e-5)
    assert fit.glance()["r2_marginal"][0] is None
    assert "NA" in str(fit.summary())


def test_complete_separation_has_a_likelihood_of_one():
    fit = quietly("I(x > 0) ~ x + (1 | g)", DATA, "binomial")
    assert fit.coef["x"] is None
    assert fit.loglik == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "poisson", "zi": "~ 1"}, "The zero part is not needed"),
        ({"family": "negbin"}, "θ is infinite"),
        ({"family": "nbinom1"}, "The dispersion is zero"),
    ],
)
def test_what_is_not_needed_gives_the_poisson_likelihood(options, message):
    data = DATA.with_columns(y=pl.col("row") // 12 % 3 + pl.col("g"))
    with pytest.warns(ms.ModselWarning, match=message):
        fit = ms.glmer("y ~ x + (1 | g)", data, **options)
    poisson = ms.glmer("y ~ x + (1 | g)", data, "poisson")
    assert (fit.loglik, fit.k) == (pytest.approx(poisson.loglik, abs=1e-8), poisson.k + 1)
    assert_allclose(fit.predict(data[:3]), poisson.predict(data[:3]), rtol=1e-5)


def test_the_mean_over_groups_and_its_error():
    fit = ms.glmer("y ~ 1 + (1 | g)", DATA, "poisson")
    average = fit.predict(DATA[:1].drop("g"), random="average")
    deviation, root = fit.spreads[0].value, fit.found
    assert average["fit"][0] == pytest.approx(np.exp(fit.estimates[0] + deviation**2 / 2))
    moves = root.root[0] + root.terms[0].factor[0, 0] * root.terms[0].factor_root[0, 0]
    assert average["se"][0] == pytest.approx(average["fit"][0] * np.linalg.norm(moves))
    with pytest.raises(ms.ModselError, match='random="average"'):
        fit.predict({"g": [99]})


def test_draws_and_densities_are_those_of_new_groups():
    fit = ms.glmer("spread ~ x + (x | g)", DATA, "negbin", zi="~ z")
    new = pl.DataFrame({"spread": range(1500)}).with_columns(x=DATA["x"][0], z=DATA["z"][0])
    chances = np.exp(fit.log_density(new))
    assert chances.sum() == pytest.approx(1, abs=1e-5)
    mean = fit.predict(random="average")["fit"].to_numpy()
    assert chances @ np.arange(1500) == pytest.approx(mean[0], rel=1e-3)
    rng = np.random.default_rng(1)
    assert fit.simulate(rng, 2000).mean() == pytest.approx(mean.mean(), rel=0.03)
    assert fit.simulate_given_groups(rng, 500).mean() == pytest.approx(fit.fitted.mean(), rel=0.03)
    gaps = pl.DataFrame({"spread": [1, 1], "x": [None, 0.0], "z": [0.0, 0.0], "g": [1, None]})
    assert np.isnan(fit.log_density(gaps)).tolist() == [True, False]
    assert fit.predict(gaps)["fit"].to_list() == [None, None]


@settings(max_examples=6)
@given(
    seed=seeds,
    model=st.sampled_from(
        [
            ("y ~ x * f + (1 | g) + (1 | h)", {"family": "poisson"}),
            ("event ~ 0 + f + x + I(2 * x) + (1 | g)", {"family": "binomial", "nagq": 3}),
            ("spread ~ x + (1 | g)", {"family": "negbin", "zi": "~ z", "dispersion": "~ z"}),
        ]
    ),
)
def test_a_batched_search_equals_its_refits(seed, model):
    fit = quietly(model[0], survey(seed), **model[1])
    batched = candidates_for(fit)
    assert type(batched) is not Candidates
    present = np.array(list(product([False, True], repeat=len(batched.terms))))
    ours, refits = (
        c.scores(present) for c in (batched, Candidates(fit, batched.terms, batched.scope))
    )
    assert_allclose(ours.loglik, refits.loglik, atol=1e-6, rtol=0)
    assert (ours.k.tolist(), ours.rank.tolist()) == (refits.k.tolist(), refits.rank.tolist())


def test_searches_range_over_every_part():
    fit = ms.glmer("spread ~ x + (1 | g)", DATA, "negbin", zi="~ z", dispersion="~ z")
    assert len(ms.dredge(fit)) == 8
    assert len(ms.dredge(fit, fixed="zi(z)")) == 4
    assert fit.formula == "spread ~ x + zi(z) + disp(z) + (1 | g)"
    assert ms.glmer(fit.formula, DATA, "negbin").loglik == pytest.approx(fit.loglik, abs=1e-8)
    for change in ("~ . - zi(z) - disp(z) + (1 | h)", ". ~ . - disp(z) + (1 | h) | 1"):
        assert fit.model.updated(change).text == "spread ~ x + zi(1) + (1 | g) + (1 | h)"


def test_profile_limits_are_where_the_likelihood_has_fallen():
    fit = ms.glmer("spread ~ x + (1 | g)", DATA, "negbin", zi="~ 1")
    limits = fit.confint(0.9).table
    assert limits["term"].to_list()[:2] == ["sd_(Intercept)|g", "theta"]
    for slope in limits.filter(term="x").select("lower", "upper").row(0):
        held = ms.glmer(f"spread ~ offset({slope} * x) + (1 | g)", DATA, "negbin", zi="~ 1")
        assert 2 * (fit.loglik - held.loglik) == pytest.approx(stats.chi2.ppf(0.9, 1), abs=1e-5)


def test_a_normal_model_has_the_profiles_of_lmer():
    data = survey(3, 20).with_columns(y=pl.col("y").sqrt())
    ours = ms.glmer("y ~ x + (x | g)", data, "gaussian").confint().table
    theirs = ms.lmer("y ~ x + (x | g)", data).confint().table
    assert ours["term"].to_list() == theirs["term"].to_list()
    assert_allclose(ours["lower", "upper"], theirs["lower", "upper"], atol=1e-4)


def test_bootstrap_limits_are_percentiles_of_refits():
    fit = ms.glmer("y ~ x + (1 | g)", DATA, "poisson")
    draws = fit.simulate(np.random.default_rng(7), 19)
    refits = [quietly(fit.formula, DATA.with_columns(y=y), "poisson") for y in draws]
    values = np.array([[refit.spreads[0].value, *refit.estimates] for refit in refits])
    limits = fit.confint(0.9, "bootstrap", draws=19, seed=7)
    assert_allclose([limits.lower, limits.upper], [values.min(0), values.max(0)], atol=1e-5)


def test_a_fit_pickles_and_allows_for_c_hat():
    fit = ms.glmer("y ~ x + (1 | g) + (1 | h)", DATA, "poisson")
    copy = pickle.loads(pickle.dumps(fit))
    assert str(copy.summary()) == str(fit.summary())
    assert copy.predict(DATA[:3]).equals(fit.predict(DATA[:3]))
    assert_allclose(replace(fit, c_hat=4.0).std_errors, 2 * fit.std_errors)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + (1 | g)", {"family": "quasipoisson"}, "nbinom1"),
        ("y ~ x + (1 | g)", {"family": "poison"}, "Did you mean `poisson`"),
        ("y ~ x + (1 | g)", {"family": "poisson", "link": "logit"}, "`link` cannot be"),
        ("y ~ x + (x | g)", {"family": "poisson", "nagq": 5}, "one scalar random effect"),
        ("y ~ x + (1 | g)", {"family": "poisson", "nagq": 0}, "from 1 to 100"),
        ("y ~ x | z", {"family": "poisson"}, 'zi="~ z"'),
        ("y ~ x", {"family": "poisson", "zi": "~ (1 | g)"}, "only the mean"),
        ("y ~ x", {"family": "poisson", "zi": "y ~ x"}, "takes no response"),
        ("y ~ x", {"family": "poisson", "zi": True}, "one-sided formula"),
        ("y ~ x", {"family": "poisson", "dispersion": "~ x"}, "no dispersion"),
        ("y ~ x:zi(z)", {"family": "poisson"}, "different parts"),
        ("mass ~ x + (1 | g)", {"family": "poisson"}, "whole numbers"),
        ("x ~ z + (1 | g)", {"family": "Gamma"}, "must be positive"),
        ("y ~ x + (1 | g)", {"family": "truncated_poisson"}, 'zi="~ 1"'),
        ("mass ~ x + (1 | g)", {"family": "beta"}, "between 0 and 1"),
        ("I(event / 2) ~ x + (1 | g)", {"family": "binomial"}, "whole numbers"),
        ("event ~ x + (1 | g)", {"family": "betabinomial"}, "one trial in each row"),
        ("event ~ x + (1 | row)", {"family": "binomial"}, "single trial"),
        ("I(0 * y) ~ x + (1 | g)", {"family": "poisson"}, "same in every row"),
        ("I(exp(x)) ~ x + (1 | g)", {"family": "Gamma", "link": "log"}, "no maximum"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(ms.ModselError, match=message):
        ms.glmer(formula, DATA, **options)


def test_a_profile_that_never_falls_has_an_infinite_limit():
    fit = ms.glmer("y ~ x + (1 | g)", survey(5), "negbin")
    poisson = ms.glmer("y ~ x + (1 | g)", survey(5), "poisson")
    assert 2 * (fit.loglik - poisson.loglik) < stats.chi2.ppf(0.9999, 1)
    _, theta, lower, upper = fit.confint(0.9999).table.row(1)
    assert 0 < lower < theta < upper == np.inf


def test_gamma_groups_far_below_the_mean_do_not_spoil_the_start():
    rng, g = np.random.default_rng(1), np.arange(400) // 20
    x, z = rng.normal(size=(2, 400))
    x = x / 10 + rng.normal(size=20)[g]
    y = np.exp(2 * x + 2 * rng.normal(size=20)[g]) * rng.gamma(5, 0.2, 400)
    data = {"y": y, "x": x, "z": z, "g": g, "w": rng.integers(1, 50, 400)}
    fit = ms.glmer("y ~ x + z + (1 | g)", data, "Gamma", link="log", weights="w")
    glmmtmb = [1074.5112, 1043.6728, 596.1516, 588.0380]
    assert_allclose(ms.dredge(fit).table["loglik"].sort(), sorted(glmmtmb), rtol=0, atol=1e-3)
