import json
from dataclasses import replace

import polars as pl
import pytest

import modsel as ms
from display.golden_fits import CASES, FOLDER, PLOTS, SEPARATED, refit
from modsel.conventions import Conventions


@pytest.mark.parametrize(
    ("method", "value"), json.loads((FOLDER / "c_hat.json").read_text()).items()
)
def test_c_hat_matches_aiccmodavg(method, value):
    fit = refit(CASES["poisson"])
    # The case has whole weights, which only R does not take for frequencies.
    fit = replace(fit.model, conventions=Conventions(as_r=True)).fit(fit.frame)
    assert ms.c_hat(fit, method) == pytest.approx(value, rel=1e-9)


def test_the_binomial_correction_follows_fletchers_formula():
    fit = ms.glm("cbind(y, 20 - y) ~ x", PLOTS, "binomial")
    p, y = fit.fitted, PLOTS["y"].drop_nulls().to_numpy()
    skew = (1 - 2 * p) / (20 * p * (1 - p)) * (y - 20 * p)
    assert ms.c_hat(fit, "fletcher") == pytest.approx(ms.c_hat(fit) / (1 + skew.mean()))


def test_the_test_of_one_mean_is_the_index_of_dispersion():
    y = PLOTS["y"].drop_nulls()
    result = ms.overdispersion(ms.glm("y ~ 1", PLOTS, "poisson"))
    assert result.table.row(0)[:3] == pytest.approx((y.var() / y.mean(), 8 * y.var() / y.mean(), 8))
    assert str(result).split("\n")[2].split() == ["c-hat", "Pearson", "Chisq", "Df", "Pr(>Chisq)"]


def test_three_variants_are_r_squared_in_a_linear_model():
    fit = ms.lm("y ~ x + f", PLOTS, weights="some")
    result = ms.pseudo_r2(fit)
    for variant in ("explained", "efron", "cox_snell"):
        assert result[variant] == pytest.approx(fit.r_squared)
    assert "change with its units" in str(result)


def test_the_null_model_keeps_the_fits_rows():
    data = PLOTS.with_columns(pl.col("x").replace(8, None))
    gappy, clean = (ms.pseudo_r2(ms.glm("y ~ x", d, "poisson")) for d in (data, data.drop_nulls()))
    assert gappy.values == pytest.approx(clean.values)


def test_variants_of_a_binary_response():
    fit = ms.glm("present ~ x", SEPARATED, "binomial")
    result, ones = ms.pseudo_r2(fit), SEPARATED["present"].to_numpy() == 1
    assert result["mcfadden"] == pytest.approx(result["explained"])
    assert result["tjur"] == pytest.approx(fit.fitted[ones].mean() - fit.fitted[~ones].mean())


def test_a_quasi_family_has_only_the_variants_without_a_likelihood():
    result = ms.pseudo_r2(ms.glm("y ~ x", PLOTS, "quasipoisson"))
    assert result.table["variant"].to_list() == ["explained", "efron"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ms.c_hat(ms.lm("y ~ x", PLOTS)), "concerns counts"),
        (lambda: ms.c_hat(ms.glm("present ~ x", SEPARATED, "binomial")), "one trial in each row"),
        (lambda: ms.c_hat(ms.glm("y ~ x", PLOTS.head(2), "poisson")), "as many coefficients"),
        (lambda: ms.c_hat(ms.glm("y ~ x", PLOTS, "poisson"), "fletchr"), "Did you mean"),
        (lambda: ms.overdispersion("y ~ x"), "must be a model"),
        (lambda: ms.pseudo_r2(ms.glm("y ~ 1", {"y": [2, 2]}, "poisson")), "nothing to explain"),
        (lambda: ms.pseudo_r2(ms.glm("y ~ x", PLOTS, "poisson"))["tjur"], "cannot be `tjur`"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ms.ModselError, match=message):
        call()
