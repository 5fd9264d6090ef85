"""Awkward data for the models that share the Laplace engine."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import modsel as ms
from modsel.conventions import Conventions
from modsel.models.candidates import candidates_for
from modsel.models.mixed.generalised import GeneralisedMixedModel
from modsel.numerics.laplace import estimates
from modsel.numerics.laplace.distribution import Distribution, RowLikelihood
from modsel.numerics.laplace.families import FAMILIES
from modsel.numerics.laplace.series import MEAN

pytestmark = pytest.mark.filterwarnings("ignore::modsel.ModselWarning")

rng = np.random.default_rng(3)
g, x, z = np.arange(160) % 10, *rng.normal(size=(2, 160))
counts = rng.poisson(np.exp(1 + 0.4 * x + 0.5 * rng.normal(size=10)[g])) * (rng.random(160) > 0.3)
cm = np.round(50 + 10 * x, 2)
DATA = pl.DataFrame(
    {"y": counts, "g": g, "x": x, "z": z, "cm": cm, "inch": np.round(cm / 2.54, 7)}
).with_columns(f=pl.Series(rng.choice(list("abc"), 160)), share=rng.beta(3, 4, 160))
FITTERS = {
    "glmer": lambda terms: ms.glmer(f"y ~ {terms} + (1 | g)", DATA, "poisson", zi="~ 1"),
    "hurdle": lambda terms: ms.hurdle(f"y ~ {terms} | z", DATA, "negbin"),
    "betareg": lambda terms: ms.betareg(f"share ~ {terms} | z", DATA),
}


@pytest.mark.parametrize("fitter", FITTERS.values(), ids=FITTERS)
def test_a_rounded_copy_is_aliased_but_can_stand_in_for_its_original(fitter):
    both, one = fitter("cm + inch + z"), fitter("cm + z")
    assert both.coef["inch"] is None
    assert (both.k, both.coef["cm"]) == (one.k, pytest.approx(one.coef["cm"]))
    candidates = candidates_for(both)
    sides = [term for term in candidates.terms if "(" in term[0]]
    scores = candidates.scores(
        candidates.mask_of([[("cm",), ("inch",), *sides], [("inch",), *sides]])
    )
    alone = fitter("cm")
    assert list(scores.k) == [alone.k] * 2
    assert_allclose(scores.loglik, alone.loglik, atol=1e-5)


@pytest.mark.parametrize("fitter", FITTERS.values(), ids=FITTERS)
def test_a_ranked_candidate_is_finished_from_its_maximum(fitter, monkeypatch):
    candidates = candidates_for(fitter("f * x + z"))
    present = candidates.mask_of([[("x",)], [("f",), ("z",)], [("x",), ("f", "x")]])
    afresh = [candidates.fit.refit(candidates.formula(row)) for row in present]
    candidates.scores(present)
    monkeypatch.delattr(estimates, "best_maxima")
    for row, want in zip(present, afresh, strict=True):
        got = candidates.fit_of(row)
        assert got.iterations <= 2
        assert got.loglik == pytest.approx(want.loglik, abs=1e-8)
        assert_allclose(got.estimates, want.estimates, atol=1e-6)
        assert_allclose(got.std_errors, want.std_errors, rtol=1e-5)


def test_weights_that_add_up_to_almost_nothing_are_refused():
    with pytest.raises(ms.ModselError, match="Divide them by their mean"):
        ms.zeroinfl("y ~ x | z", DATA, weights=np.full(160, 1e-8))
    shares = ms.zeroinfl("y ~ x | z", DATA, weights=np.full(160, 1 / 160))
    assert_allclose(shares.estimates, ms.zeroinfl("y ~ x | z", DATA).estimates, atol=1e-6)


def test_a_bootstrap_limit_among_diverging_draws_is_infinite():
    # A single count in four rows makes more than a third of the draws all zero there.
    rare = pl.int_range(160) < 4
    data = DATA.with_columns(rare=rare, y=pl.when(rare).then(pl.int_range(160) == 0).otherwise("y"))
    fit = ms.glmer("y ~ rare + (1 | f)", data, "poisson")
    limits = fit.confint(method="bootstrap", draws=60)
    assert limits.lower[0] == 0
    assert limits.lower[2] == -np.inf
    assert np.isfinite([limits.lower[1], *limits.upper]).all()


def test_r_squared_survives_a_null_model_that_has_no_maximum(monkeypatch):
    fit = FITTERS["glmer"]("x")
    between = ms.var_corr(fit).table["vcov"][0]
    mean = np.exp(fit.coef["(Intercept)"] + fit.coef["x"] * x + between / 2).mean()

    def refuse(model, frame):
        raise ms.ModselError(model._failure())

    monkeypatch.setattr(GeneralisedMixedModel, "fit", refuse)
    assert fit.glance()["icc"][0] == pytest.approx(between / (between + np.log1p(1 / mean)))


def test_a_bootstrap_refuses_frequency_weights():
    fit = ms.glmer("y ~ x + (1 | g)", DATA, "poisson", weights=np.full(160, 9))
    with pytest.raises(ms.ModselError, match="Repeat each row"):
        fit.confint(method="bootstrap", draws=20)


def test_a_hurdle_whose_theta_is_zero_predicts_as_the_logarithmic_series():
    y = np.repeat([0, 1, 2, 3, 8, 40, 300], [30, 40, 10, 5, 3, 3, 2])
    fit, positive = ms.hurdle("y ~ 1", {"y": y}, "negbin"), y[y > 0]
    (remark,) = fit.remarks
    assert "logarithmic series" in remark
    # The series is an exponential family, so its fitted mean is the sample's, and the variance
    # of that mean is the series' own over the number of rows.
    p = optimize.brentq(lambda p: stats.logser.mean(p) - positive.mean(), 0.5, 1 - 1e-9)
    share = len(positive) / len(y)
    variance = share * (stats.logser.var(p) + (1 - share) * positive.mean() ** 2) / len(y)
    assert_allclose(fit.predict().row(0), [y.mean(), variance**0.5], rtol=1e-4)


def binary_groups(counts):
    """Make groups of equal size, given how many have 0, 1, ... events."""
    size = len(counts) - 1
    y = np.repeat(np.tri(size + 1, size, -1), counts, axis=0).ravel()
    return {"y": y, "g": np.arange(len(y)) // size}


@pytest.mark.parametrize(
    ("counts", "nagq", "remedy"),
    [((40, 2, 12), 1, "nagq=50"), ((40, 2, 12), 50, "one row"), ((10, 0, 12), 1, "one row")],
)
def test_groups_that_nearly_separate_the_outcomes_are_refused(counts, nagq, remedy):
    arguments, as_r = ("y ~ (1 | g)", binary_groups(counts), "binomial"), Conventions(as_r=True)
    with pytest.raises(ms.ModselError, match=remedy):
        ms.glmer(*arguments, nagq=nagq)
    ms.glmer(*arguments, nagq=nagq, conventions=as_r)
    assert remedy in as_r.cautions[0]
    assert not ms.glmer("y > 2 ~ x + (1 | g)", DATA, "binomial").remarks


@pytest.mark.parametrize("nagq", [50, 100])
@pytest.mark.parametrize("counts", [(18, 4, 20), (5, 4, 4, 54)])
def test_quadrature_finds_the_exact_maximum_where_laplace_is_refused(counts, nagq):
    u, events = np.linspace(-8, 8, 2001), np.arange(len(counts))[:, None]

    def loss(at):
        p = special.expit(at[0] + at[1] * u)
        chances = p**events * (1 - p) ** events[::-1] @ stats.norm.pdf(u) * (u[1] - u[0])
        return -np.log(chances) @ counts

    exact = optimize.minimize(loss, [0, 5], method="Nelder-Mead")
    fit = ms.glmer("y ~ (1 | g)", binary_groups(counts), "binomial", nagq=nagq)
    assert fit.loglik == pytest.approx(-exact.fun, abs=0.01)
    assert fit.spreads[0].value == pytest.approx(exact.x[1], rel=0.03)


def highest_laplace(counts):
    """Search a grid for the best intercept and SD, given how many groups have 0, 1, ... events."""
    size, k = len(counts) - 1, np.arange(len(counts))
    mean, sd = np.meshgrid(np.linspace(-12, 12, 241), np.geomspace(0.5, 40, 150))
    mean, sd, low, high = mean[..., None], sd[..., None], -10.0, 10.0
    for _ in range(40):
        u = (low + high) / 2
        rising = sd * (k - size * special.expit(mean + sd * u)) > u
        low, high = np.where(rising, u, low), np.where(rising, high, u)
    p, eta = special.expit(mean + sd * u), mean + sd * u
    joint = k * eta - size * np.logaddexp(0, eta) - u * u / 2
    return ((joint - np.log1p(sd * sd * size * p * (1 - p)) / 2) @ counts).max()


@pytest.mark.parametrize("counts", [(18, 4, 20), (20, 2, 20), (20, 5, 5, 30)])
def test_a_lower_maximum_is_refused_where_the_highest_is_separated(counts):
    data = binary_groups(counts)
    first = ms.glmer("y ~ (1 | g)", data, "binomial", conventions=Conventions(as_r=True))
    assert first.loglik < highest_laplace(counts) - 1e-3
    with pytest.raises(ms.ModselError, match="nagq=50"):
        ms.glmer("y ~ (1 | g)", data, "binomial")


def test_a_binary_fit_and_its_search_go_on_to_the_higher_maximum():
    draw, pair = np.random.default_rng(32), np.arange(40) // 2
    x = draw.normal(size=40)
    y = 3 + 4 * draw.normal(size=20)[pair] + draw.logistic(size=40) > 0
    data, formula = {"y": y, "x": x, "g": pair}, "y ~ x + (1 | g)"
    first = ms.glmer(formula, data, "binomial", conventions=Conventions(as_r=True))
    fit = ms.glmer(formula, data, "binomial")
    assert fit.loglik > first.loglik + 0.01
    assert ms.dredge(fit).table["loglik"].max() == pytest.approx(fit.loglik)


def test_a_variance_of_zero_that_is_only_a_local_maximum_is_left():
    x = [0.0, 0.0, 0.5, -1.2, 0.4, -1.8, -0.4, 0.1, 0.6, 0.2, 0.1, -1.6, 0.9, -0.2, 2.5]
    data = {"y": 1 * np.isin(np.arange(15), [4, 7]), "x": x, "g": np.arange(15) % 12}
    fit = ms.glmer("y ~ x + (1 | g)", data, "poisson")
    assert fit.loglik > ms.glm("y ~ x", data, "poisson").loglik + 0.005


def test_a_double_bar_prints_as_in_lme4_and_glmmtmb():
    assert "y ~ x + ((1 | g) + (0 + x | g))" in str(ms.glmer("y ~ x + (x || g)", DATA, "poisson"))
    assert "y ~ (f || g)" in str(ms.glmer("y ~ (f || g)", DATA, "poisson"))
    as_tmb = ms.glmer("y ~ x + (x || g)", DATA, "negbin")
    for text in map(str, (as_tmb, as_tmb.summary())):
        assert "(x || g)" in text and "g.1" not in text


def test_a_structural_zero_stays_certain_however_large_its_count_mean():
    rows = RowLikelihood(Distribution(FAMILIES["poisson"], "log", "zero"), np.zeros((1, 3)))
    with np.errstate(all="ignore"):
        found = rows.derivatives(
            [np.array([[20.0, 400.0, 900.0]]), np.zeros((1, 1)), np.zeros((1, 1))], 2
        )
    assert_allclose(found[0], np.log(0.5))
    assert not (found[MEAN].any() or found[2 * MEAN].any())
