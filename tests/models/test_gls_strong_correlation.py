"""GLS fits in which conflicting slopes within and between groups put the correlation near 1."""

import numpy as np
import polars as pl
import pytest

import modsel as ms


def conflicting(slope, plots=6, sites=25):
    """Within a site y falls by ``slope`` for each unit of x; between sites it rises as fast."""
    rng = np.random.default_rng(1)
    site, year = np.arange(sites).repeat(plots), np.tile(np.arange(plots), sites)
    between, (within, noise) = 3 * rng.normal(size=sites)[site], rng.normal(size=(2, len(site)))
    east, north = rng.uniform(0, 10, (2, len(site)))
    columns = {"x": between + within, "y": slope * (between - within) + noise}
    return pl.DataFrame(columns | {"site": site, "year": year, "east": east, "north": north})


@pytest.mark.filterwarnings("ignore:.*(estimated as infinite|nugget of)")
@pytest.mark.parametrize("slope", [10, 100])
@pytest.mark.parametrize(
    "correlation",
    [
        "corExp(form = ~ east + north | site)",
        "corSpher(form = ~ east + north | site)",
        "corExp(form = ~ east + north | site, nugget = TRUE)",
        "corGaus(form = ~ east + north | site, nugget = TRUE)",
        "corRatio(form = ~ east + north | site, nugget = TRUE)",
        "corExp(form = ~ east | site, nugget = TRUE)",
    ],
)
def test_a_spatial_fit_finds_the_higher_maximum(correlation, slope):
    data = conflicting(slope)

    fit = ms.gls("y ~ x", data, correlation)

    assert fit.coef["x"] == pytest.approx(-slope, abs=0.5)
    if "nugget" in correlation:
        # With an infinite range, the structure is compound symmetry.
        assert fit.loglik > ms.gls("y ~ x", data, "corCompSymm(form = ~ 1 | site)").loglik - 1e-3


@pytest.mark.filterwarnings("error::modsel.ModselWarning")
def test_a_maximum_very_near_1_is_no_limit():
    fit = ms.gls("y ~ x", conflicting(40), "corAR1(form = ~ year | site)")

    table = fit.intervals().table
    phi = table.row(by_predicate=pl.col("part") == "correlation", named=True)
    assert 0.999 < phi["lower"] < phi["estimate"] < phi["upper"] < 1
    assert table["upper"].null_count() == 0


def test_a_tiny_nugget_with_an_infinite_range_is_named_as_compound_symmetry():
    with pytest.warns(ms.ModselWarning, match="`corCompSymm` gives the same fit"):
        ms.gls("y ~ x", conflicting(10), "corGaus(form = ~ east + north | site, nugget = TRUE)")
