"""A model class that modsel has never seen works with the whole workflow, and so do its own."""

import pickle
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import modsel as ms
from modsel.formula.design import Design
from modsel.models.candidates import Candidates, candidates_for
from modsel.models.fit import Fit, Model
from modsel.models.likelihood import Likelihood
from modsel.models.parameters import Parameters
from modsel.models.resampling import Resampler, resampler_class
from modsel.selection.resampling.costs import PredictionCost

RNG = np.random.default_rng(3)
A, B, C, NOISE = RNG.normal(size=(4, 48))
SITE = np.repeat(np.arange(8), 6)
DATA = pl.DataFrame(
    {"a": A, "b": B, "c": C, "f": list("pqr") * 16, "site": SITE, "y": 2 + A + B / 3 + NOISE}
).with_columns(count=pl.Series(RNG.negative_binomial(1, 1 / (1 + np.exp(2 + A / 2)))))


@dataclass(frozen=True, eq=False)
class Toy(Model):
    """Least squares written from scratch, so that ``lm`` gives the right answers for it."""

    clustered: bool = False
    by_reml: bool = False
    refuses: str = ""

    title = "toy model"

    def fit(self, frame):
        if self.formula.labels == (self.refuses,):
            raise ms.ModselError("The toy refuses.")
        return ToyFit(self, frame)

    def by_ml(self):
        return Toy(self.formula, self.clustered)

    def units(self, frame):
        return SITE[frame.rows] if self.clustered else None


@dataclass(frozen=True, eq=False)
class ToyFit(Fit):
    @cached_property
    def _parameters(self):
        design = Design(self.frame, self.model.formula)
        root, y = np.linalg.pinv(design.columns().T), self.frame.values[self.response]
        df, kept = len(y) - len(root), np.ones(len(root), bool)
        variance = np.sum((y - root @ y @ design.columns()) ** 2) / df
        return Parameters({"mean": design}, root @ y, root, kept, kept, df, variance)

    @property
    def likelihood(self):
        n, reml = self.nobs, self.model.by_reml
        value = -n / 2 * (np.log(2 * np.pi * np.mean(self.residuals() ** 2)) + 1)
        method = "REML" if reml else "ML"
        return Likelihood(
            value=value + 50 * self.rank * reml,
            k=self.rank + 1,
            nobs=n,
            discrete=False,
            method=method,
        )

    def mean(self, data, scale, random="groups"):
        return self.linear_prediction(data)

    def log_density(self, data, weights=None):
        errors = self.observe(data).y - self.mean(data, "response").value
        variance = self.parameters.dispersion
        return -(np.log(2 * np.pi * variance) + errors**2 / variance) / 2

    def simulate(self, rng, count):
        return rng.normal(self.fitted, self.parameters.dispersion**0.5, (count, self.nobs))


def toy(formula, **options):
    model = Toy.specify(formula, DATA.columns, **options)
    return model.fit(model.frame(DATA))


def same(got, want):
    assert got.select(pl.selectors.string()).equals(want.select(pl.selectors.string()))
    numbers = pl.selectors.numeric()
    assert_allclose(got.select(numbers), want.select(numbers), rtol=1e-7, atol=1e-10)


JOBS = {
    "aictab": lambda fit: ms.aictab([fit, fit.update("~ a"), ms.lm("y ~ b", DATA)]).table,
    "dredge": lambda fit: ms.dredge(fit, max_cor=0.9).table,
    "importance": lambda fit: ms.importance(ms.dredge(fit)).table,
    "model_avg": lambda fit: ms.model_avg(ms.dredge(fit)).table.sort("term"),
    "modavg_pred": lambda fit: ms.modavg_pred(ms.dredge(fit), DATA.head(3)).table,
    "emmeans": lambda fit: ms.emmeans(ms.dredge(fit), "f").table,
    "step_aic": lambda fit: ms.step_aic(fit, criterion="aicc").table["step", "aicc"],
    "forward": lambda fit: ms.step_aic(fit.update("~ 1"), fit).table["step", "df"],
    "drop1": lambda fit: ms.drop1(fit, test="LRT").table["term", "df", "p_value"],
    "add1": lambda fit: ms.add1(fit, "~ . + c", test="LRT").table["term", "df", "p_value"],
    "best_subsets": lambda fit: ms.best_subsets(fit, top=3).table["size", "k", "aicc"],
    "cross_validate": lambda fit: ms.cross_validate(ms.dredge(fit).head(3), 4).table,
    "log_loss": lambda fit: ms.cross_validate(fit, 4, cost="log_loss").table,
    "selecting": lambda fit: ms.cross_validate(fit, 3, select="subsets").table,
    "stepping": lambda fit: ms.cross_validate(fit, 3, select="step").table,
    "stability": lambda fit: ms.stability(fit, 6).coefficients,
    "stability of steps": lambda fit: ms.stability(fit, 4, select="step").coefficients,
    "select": lambda fit: ms.select(DATA, fit.model, newdata=DATA.head(2)).average.table,
}


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_a_new_class_gets_the_answers_of_the_fast_paths(job):
    same(job(toy("y ~ a * b + f")), job(ms.lm("y ~ a * b + f", DATA)))


def test_a_new_class_prints_and_pickles():
    fit = toy("y ~ a + f")
    chosen = ms.select(DATA, fit.model)
    assert "We modelled y by a toy model." in chosen.methods
    assert chosen.as_dict()["best"]["formula"] == chosen.best.formula
    assert str(ms.dredge(fit)).endswith(str(ms.dredge(ms.lm("y ~ a + f", DATA))).split("---")[-1])
    results = [chosen, ms.dredge(fit), ms.step_aic(fit), ms.best_subsets(fit), ms.drop1(fit)]
    for result in [*results, ms.cross_validate(fit, 3), ms.stability(fit, 3)]:
        assert str(result) == str(pickle.loads(pickle.dumps(result)))


def test_reml_fits_are_ranked_by_maximum_likelihood():
    reml, ml = toy("y ~ a + c", by_reml=True), toy("y ~ a + c")
    for job in (ms.dredge, ms.step_aic, ms.drop1, ms.best_subsets, lambda f: ms.aictab([f])):
        assert job(reml).table.equals(job(ml).table)
        assert "refitted by maximum likelihood" in str(job(reml))
        assert "refitted" not in str(job(ml))


def test_a_candidate_that_refuses_is_not_rankable():
    models = ms.dredge(toy("y ~ a + b", refuses="b"))
    assert models.table.row(-1) == ("b", None, None, None, None, None, None)
    assert "`b`, as it cannot be fitted" in " ".join(str(models).split())
    assert models.table["weight"].sum() == pytest.approx(1)
    assert ms.model_avg(models).table["estimate"].null_count() == 0


def test_clusters_are_resampled_whole():
    fit = toy("y ~ a + b", clustered=True)
    by_site = ms.cross_validate(ms.lm("y ~ a + b", DATA), 4, groups="site")
    same(ms.cross_validate(fit, 4).predictions, by_site.predictions)
    assert "split the model's groups" in str(ms.cross_validate(fit, [0, 1] * 24))
    drawn = []
    ms.stability(fit, 3, select=lambda start: drawn.append(start.frame.collected()) or start)
    assert any(sample["site"].n_unique() < 8 for sample in drawn)
    for sample in drawn:
        counts = sample.group_by("site", "a").len().group_by("site").agg("len")["len"]
        assert all(len(rows) == 6 and len(set(rows)) == 1 for rows in counts.to_list())


@pytest.mark.parametrize("family", [None, "poisson", "quasipoisson", "negbin"])
def test_the_fast_paths_equal_the_plain_default(family):
    formula = "count ~ a * f + b"
    fit = ms.glm(formula, DATA, family) if family else ms.lm(formula, DATA)
    fast = candidates_for(fit)
    plain = Candidates(fit, fast.terms, fast.scope)
    present = np.array([[1, 1, 1, 1], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0], [1, 1, 0, 1]], bool)
    assert_allclose(fast.scores(present)[1:], plain.scores(present)[1:], rtol=1e-7)
    moves = fit.model.formula, np.array([2, 3]), []
    assert_allclose(fast.neighbours(*moves)[1:], plain.neighbours(*moves)[1:], rtol=1e-7)
    (batch,) = fast.coefficients(present)
    for row, one in enumerate(plain.coefficients(present)):
        assert_allclose(batch.coef[row, batch.kept[row]], one.coef[0], rtol=1e-4)
        assert_allclose(batch.variance[row, batch.kept[row]], one.variance[0], rtol=1e-4)
    cost, folds = PredictionCost.choose("mae", [fit]), np.arange(48) // 24
    pair = resampler_class(fit)(fast, present, True), Resampler(plain, present, True)
    got, want = (each.hold_out(each.masks, folds, np.arange(2), cost) for each in pair)
    assert_allclose(got.predicted, want.predicted, rtol=1e-4)
    assert_allclose(got.overall, want.overall, rtol=1e-4)
