"""Jobs on one model: fitting, printing and predicting."""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from benchmarks.problems import LEVELS, Problem, draw
from benchmarks.timing import Call, Job, Race, RCall

MIXED = ", with factors and interactions"
R_NUMBERS = "text <- paste(result, collapse = ' '); regmatches(text, gregexpr('{}', text))[[1]]"
DECIMAL = "[0-9]+[.][0-9]+"


def estimates(table: pl.DataFrame) -> np.ndarray:
    return np.concatenate([table["estimate"], table["std_error"]])


def small_lm(rng, mixed):
    problem = draw(rng, 50, 7 if mixed else 5, mixed=mixed)
    peer = RCall(problem.data, f"coef(summary(lm({problem.formula}, data)))", "result[, 1:2]")
    return Race(Call(lambda: problem.fit().tidy(), estimates), peer)


def columns(problem: Problem) -> Iterator[pl.Expr]:
    """Write out the design, for a peer that has no formulas."""
    for term in problem.terms:
        *numbers, last = term.split(":")
        parts = [pl.col(last)]
        if last in ("f", "g"):
            parts = [(pl.col(last) == level).cast(pl.Float64) for level in LEVELS[1:]]
        for place, part in enumerate(parts):
            yield (pl.col(numbers[0]) * part if numbers else part).alias(f"{term} {place}")


def large_lm(rng, mixed):
    problem = draw(rng, 1_000_000, 14 if mixed else 20, mixed=mixed)

    def peer():
        import polars_ds

        report = polars_ds.lin_reg_report(*columns(problem), target="y", add_bias=True)
        return problem.data.select(report.alias("report")).unnest("report")

    def read(report):
        return np.concatenate([np.roll(report["beta"], 1), np.roll(report["std_err"], 1)])

    return Race(Call(lambda: problem.fit().tidy(), estimates), Call(peer, read, "polars-ds"))


def large_logistic(rng, mixed):
    problem = draw(rng, 500_000, 14 if mixed else 20, family="binomial", mixed=mixed)

    def peer():
        from glum import GeneralizedLinearRegressor

        x, y = problem.data.select(columns(problem)).to_numpy(), problem.data["y"].to_numpy()
        model = GeneralizedLinearRegressor(family="binomial", alpha=0, solver="irls-ls").fit(x, y)
        errors = model.std_errors(x, y, robust=False, expected_information=True, dispersion=1)
        return np.concatenate([[model.intercept_], model.coef_, errors])

    ours = Call(lambda: problem.fit().tidy(), estimates)
    return Race(ours, Call(peer, np.asarray, "glum"), tolerance=1e-2)  # glum stops early


def printing(rng, rows, terms):
    problem = draw(rng, rows, terms, mixed=True)
    ours = Call(
        lambda: str(problem.fit().summary()),
        lambda text: np.array(re.findall(DECIMAL, text), dtype=float),
    )
    run = f"capture.output(summary({problem.r_fit}))"
    return Race(ours, RCall(problem.data, run, R_NUMBERS.format(DECIMAL)))


def predicting(rng, rows):
    problem = draw(rng, rows, 10, mixed=True)
    fit = problem._replace(data=problem.data.head(500)).fit()
    ours = Call(
        lambda: fit.predict(problem.data, interval="prediction"),
        lambda frame: np.concatenate([frame[name].tail(50) for name in ("fit", "lower", "upper")]),
    )
    setup = f"fit <- lm({problem.formula}, head(data, 500))"
    run = "predict(fit, data, interval = 'prediction')"
    return Race(ours, RCall(problem.data, run, "tail(result, 50)", setup=setup))


def both(name, title, prepare, target=2) -> list[Job]:
    """Return a job on numbers alone, and its twin with factors and interactions."""
    return [
        Job(name, title, partial(prepare, mixed=False), target),
        Job(f"{name}-mixed", title + MIXED, partial(prepare, mixed=True), target),
    ]


JOBS = [
    *both("lm-small", "`lm` and its coefficient table, 50 rows", small_lm),
    *both("lm-large", "`lm` with standard errors, 1,000,000 × 20", large_lm),
    *both("logistic-large", "logistic with standard errors, 500,000 × 20", large_logistic),
    Job(
        "print-small", "`lm` and its printed summary, 50 rows", partial(printing, rows=50, terms=7)
    ),
    Job(
        "print-large",
        "`lm` and its printed summary, 50,000 rows, 60 terms",
        partial(printing, rows=50_000, terms=60),
    ),
    Job("predict-small", "`predict` with intervals, 50 rows", partial(predicting, rows=50)),
    Job(
        "predict-large", "`predict` with intervals, 200,000 rows", partial(predicting, rows=200_000)
    ),
]
