"""Jobs with many levels, terms or refits, where the plain method grows faster than the data."""

import json
import resource
import sys
import warnings
from functools import partial
from time import perf_counter

import numpy as np
import polars as pl

import modsel as ms
from benchmarks.fitting import estimates
from benchmarks.problems import draw
from benchmarks.processes import python, scratch_file
from benchmarks.scale import GIGABYTE, Trial, Usage, apart, peak_memory, require
from benchmarks.timing import Call, Job, Race, RCall

GROUPED = "y ~ x1 + x2 + site"
#: The peak memory of R's `lm` on a text id of 4,000 levels.
R_MEMORY = 443_000_000


def sites(rng, rows, levels) -> pl.DataFrame:
    """Draw two numbers and a text column of many levels, each of which occurs."""
    site = rng.permutation(rows) % levels
    return draw(rng, rows, 2).data.with_columns(
        pl.col("y") + pl.Series(rng.standard_normal(levels)[site]),
        site=pl.Series([f"s{code:04}" for code in range(levels)]).gather(site),
    )


def many_levels(rng):
    data = sites(rng, 20_000, 1000)
    peer = RCall(data, f"coef(summary(lm({GROUPED}, data)))", "result[, 1:2]")
    return Race(Call(lambda: ms.lm(GROUPED, data).tidy(), estimates), peer)


def beside_pyfixest(rng, rows, levels):
    """The peer absorbs the factor, and so does not estimate its coefficients or their errors."""
    data = sites(rng, rows, levels)
    frame = data.to_pandas()

    def peer():
        import pyfixest

        fit = pyfixest.feols("y ~ x1 + x2 | site", frame, vcov="iid")
        return np.concatenate([fit.coef(), fit.se()])

    ours = Call(lambda: ms.lm(GROUPED, data).tidy(), lambda table: estimates(table[1:3]))
    return Race(ours, Call(peer, np.asarray, "pyfixest"), tolerance=1e-6)


def marginal_tests(rng, terms):
    problem = draw(rng, 2000, terms, mixed=True)
    # A copy of the fit has solved nothing yet, so no call profits from the one before.
    fit = problem.fit()
    ours = Call(
        lambda: ms.anova(fit.refit(fit.model.formula), type=2).table, lambda table: table["sum_sq"]
    )
    setup = f"fit <- {problem.r_fit}"
    return Race(ours, RCall(problem.data, "Anova(fit)", "result[['Sum Sq']]", "car", setup))


def profiling(rng):
    problem = draw(rng, 20_000, 20, family="binomial")
    fit = problem.fit()
    ours = Call(lambda: fit.confint().table, lambda t: np.concatenate([t["lower"], t["upper"]]))
    run, setup = "suppressMessages(confint(fit))", f"fit <- {problem.r_fit}"
    return Race(ours, RCall(problem.data, run, "result", setup=setup))


def clumped_counts(rng):
    problem = draw(rng, 1000, 8)
    means = np.exp(1 + 0.4 * problem.data["x1"] - 0.3 * problem.data["x5"]).to_numpy()
    return problem.formula, problem.data.with_columns(y=rng.poisson(rng.gamma(2, means / 2)))


def dredging_counts(rng):
    formula, data = clumped_counts(rng)
    ours = Call(lambda: ms.dredge(ms.glm_nb(formula, data)).table, lambda table: table["aicc"])
    run = f"dredge(MASS::glm.nb({formula}, data, na.action = na.fail))"
    return Race(ours, RCall(data, run, "result$AICc", "MuMIn"))


def resampling_counts(seed: int) -> Usage:
    formula, data = clumped_counts(np.random.default_rng(seed))
    fit, start = ms.glm_nb(formula, data), perf_counter()
    table = ms.stability(fit, resamples=100, seed=1).table
    usage = Usage(perf_counter() - start, peak_memory(), GIGABYTE)
    require(table["frequency"].max() == 1, "the strongest predictor is not always chosen")
    return usage


def using_levels(rows: int, levels: int, allowed: int, seed: int) -> Usage:
    data, start = sites(np.random.default_rng(seed), rows, levels), perf_counter()
    fit = ms.lm(GROUPED, data)
    shown = [str(fit.summary()), str(ms.anova(fit)), str(ms.anova(fit, type=2))]
    predicted = fit.predict(data, interval="confidence")["fit"]
    usage = Usage(perf_counter() - start, peak_memory(), allowed)
    require(all("site" in text for text in shown), "the factor is not shown")
    means = data.with_columns(pl.col("y") - predicted).group_by("site").mean()["y"]
    require(means.abs().max() < 1e-9, "some level's residuals do not sum to 0")
    return usage


def averaging_levels(seed: int) -> Usage:
    data, start = sites(np.random.default_rng(seed), 200_000, 2000), perf_counter()
    models = ms.dredge(ms.lm(GROUPED, data))
    predicted, means = ms.modavg_pred(models, data).table, ms.emmeans(models, "site").table
    held_out = ms.cross_validate(models, "loo")
    usage = Usage(perf_counter() - start, peak_memory(), GIGABYTE)
    training = ((data["y"] - predicted["fit"]) ** 2).mean()
    require(len(means) == 2000, "some level has no mean")
    require(1 < held_out.mse / training < 1.05, "leaving a row out does not cost a little")
    return usage


def counting_levels(formula: str, family: str, rows: int, seed: int) -> Usage:
    data = sites(np.random.default_rng(seed), rows, 2000)
    data = data.with_columns(seen=(pl.col("y") > 0) * 1, count=(pl.col("y") / 3).exp().floor())
    start = perf_counter()
    with warnings.catch_warnings(action="ignore", category=ms.ModselWarning):
        fit = ms.glm(formula, data, family)
        shown, predicted = str(fit.summary()), fit.predict(data)["fit"]
    usage = Usage(perf_counter() - start, peak_memory(), GIGABYTE)
    require("site" in shown, "the factor is not shown")
    means = data.select("site", left=pl.col(fit.response) - predicted).group_by("site").mean()
    require(means["left"].abs().max() < 1e-5, "some level's residuals do not sum to 0")
    return usage


def command(path, formula: str, allowed: int) -> Usage:
    # An installed package has its bytecode, so a first, tiny run compiles it.
    draw(np.random.default_rng(0), 30, 2).data.write_csv(tiny := scratch_file("tiny.csv"))
    python("-m", "modsel", "select", tiny, "y ~ .", "--json")
    start = perf_counter()
    best = json.loads(python("-m", "modsel", "select", path, formula, "--json"))["best"]
    seconds, peak = perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    require("x1" in best["formula"].split(), "the best model lacks a true predictor")
    return Usage(seconds, peak if sys.platform == "darwin" else peak * 1024, allowed)


def selecting_levels(seed: int) -> Usage:
    sites(np.random.default_rng(seed), 20_000, 4990).write_csv(path := scratch_file("sites.csv"))
    return apart(command, path, GROUPED, R_MEMORY)


def selecting_predictors(seed: int) -> Usage:
    problem = draw(np.random.default_rng(seed), 3000, 2000, spacing=200)
    problem.data.write_csv(path := scratch_file("predictors.csv"), float_precision=4)
    return apart(command, path, "y ~ .", 2 * GIGABYTE)


JOBS = [
    Job("levels-r", "`lm` with standard errors, 20,000 rows, 1,000 levels", many_levels, 50),
    *(
        Job(
            f"levels-{levels}",
            f"`lm` with standard errors, {rows:,} rows, {levels:,} levels",
            partial(beside_pyfixest, rows=rows, levels=levels),
        )
        for rows, levels in [(20_000, 1000), (200_000, 2000)]
    ),
    *(
        Job(
            f"type-two-{terms}",
            f"type II tests, 2,000 rows, {terms} terms",
            partial(marginal_tests, terms=terms),
            20,
        )
        for terms in (300, 800)
    ),
    Job("profile", "profile intervals, logistic, 20,000 × 20", profiling, 20),
    Job("negbin-dredge", "negative binomial `dredge`, 1,000 × 8", dredging_counts, 30),
]

TRIALS = [
    Trial(
        "memory-levels",
        "`lm`, its summary, tests and predictions, 200,000 rows, 2,000 levels",
        partial(apart, using_levels, 200_000, 2000, GIGABYTE),
    ),
    Trial(
        "memory-id",
        "the same, 5,000 rows, a text id of 4,000 levels",
        partial(apart, using_levels, 5000, 4000, R_MEMORY),
    ),
    Trial(
        "memory-set",
        "a set's predictions, means and leave-one-out, 200,000 rows, 2,000 levels",
        partial(apart, averaging_levels),
    ),
    Trial(
        "memory-separated",
        "logistic, 10,000 rows, 2,000 levels, many of them separated",
        partial(apart, counting_levels, "seen ~ x1 + x2 + site", "binomial", 10_000),
        10,
    ),
    Trial(
        "memory-slopes",
        "Poisson, 100,000 rows, 2,000 levels, each with a slope",
        partial(apart, counting_levels, "count ~ x1 * site", "poisson", 100_000),
        10,
    ),
    Trial("select-levels", "`modsel select`, 20,000 rows, 4,990 levels", selecting_levels),
    Trial("select-wide", "`modsel select`, 3,000 rows, 2,000 predictors", selecting_predictors, 10),
    Trial(
        "negbin-stability",
        "negative binomial `stability`, 100 resamples of 1,000 × 8",
        partial(apart, resampling_counts),
        3,
    ),
]
