"""What the survey times: the sizes of data, the model classes, and each call with R's beside it."""

import io
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import modsel as ms
from benchmarks.problems import draw
from benchmarks.processes import python, scratch_file


class Size(NamedTuple):
    rows: int
    numbers: int
    levels: int
    #: How many times the usual size's time a call may take. Least squares needs rows × columns².
    growth: float | None = None


SIZES = {
    "small": Size(100, 3, 3),
    "usual": Size(1000, 6, 4),
    "tall": Size(10_000, 6, 4, growth=20),
    "wide": Size(1000, 60, 4, growth=100),
    "levels": Size(1000, 6, 40, growth=40),
}


class Class(NamedTuple):
    """The formula, with a gap for its terms, and the fitter in Python and in R."""

    formula: str
    fitter: Callable[[str, pl.DataFrame], ms.Fit]
    in_r: str


CLASSES = {
    "lm": Class("y ~ {}", ms.lm, "lm({}, data)"),
    "logistic": Class("seen ~ {}", lambda *a: ms.glm(*a, "binomial"), "glm({}, binomial, data)"),
    "poisson": Class("count ~ {}", lambda *a: ms.glm(*a, "poisson"), "glm({}, poisson, data)"),
    "glm_nb": Class("count ~ {}", ms.glm_nb, "MASS::glm.nb({}, data)"),
    "lmer": Class("y ~ {} + (1 | site)", ms.lmer, "lme4::lmer({}, data)"),
    "glmer": Class(
        "count ~ {} + (1 | site)",
        lambda *a: ms.glmer(*a, "poisson"),
        "lme4::glmer({}, data, poisson)",
    ),
    "zeroinfl": Class("catch ~ {} | x1", ms.zeroinfl, "pscl::zeroinfl({}, data)"),
    "hurdle": Class("catch ~ {} | x1", ms.hurdle, "pscl::hurdle({}, data)"),
    "betareg": Class("cover ~ {}", ms.betareg, "betareg::betareg({}, data)"),
    "gls": Class(
        "y ~ {}",
        lambda *a: ms.gls(*a, correlation="corCompSymm(form = ~ 1 | site)"),
        "nlme::gls({}, data, nlme::corCompSymm(form = ~ 1 | site))",
    ),
}


def field_data(rng: np.random.Generator, size: Size) -> pl.DataFrame:
    """Draw numbers, a factor `f`, sites of ten rows, and a response for each class."""
    rows = size.rows
    data = draw(rng, rows, size.numbers).data.drop("y")
    level, site = rng.permutation(rows) % size.levels, np.arange(rows) // 10
    eta = (0.4 * data["x1"] - 0.3 * data["x2"]).to_numpy() + 0.2 * (level % 3)
    eta += 0.5 * rng.standard_normal(rows // 10)[site]
    share, count = 1 / (1 + np.exp(-eta)), rng.poisson(np.exp(1 + eta))
    return data.with_columns(
        f=pl.Series([f"f{code:02}" for code in level]),
        site=pl.Series([f"s{code:04}" for code in site]),
        y=eta + rng.standard_normal(rows),
        seen=rng.binomial(1, share),
        count=count,
        catch=count * rng.binomial(1, 0.7, rows),
        cover=rng.beta(20 * share, 20 * (1 - share)),
    )


@dataclass
class Study:
    """What a call may use. survey.R defines the same names."""

    kind: Class
    data: pl.DataFrame

    @cached_property
    def numbers(self) -> list[str]:
        return [name for name in self.data.columns if name.startswith("x")]

    @cached_property
    def formulas(self) -> list[str]:
        """The full model, and two simpler ones."""
        terms = [*self.numbers, "f"]
        return [self.kind.formula.format(" + ".join(terms[first:])) for first in range(3)]

    @property
    def fixed(self) -> list[str]:
        """The terms that leave a search 16 subsets."""
        return self.numbers[3:]

    @cached_property
    def _fits(self) -> list[ms.Fit]:
        return [self.kind.fitter(formula, self.data) for formula in self.formulas]

    @property
    def fits(self) -> list[ms.Fit]:
        """Copies, so that no call profits from what the one before it worked out."""
        return [replace(fit) for fit in self._fits]

    @property
    def fit(self) -> ms.Fit:
        return replace(self._fits[0])

    @cached_property
    def models(self) -> ms.ModelSet:
        return ms.dredge(self.fit, fixed=self.fixed)

    @cached_property
    def path(self) -> str:
        self.data.write_csv(path := scratch_file(f"survey-{id(self)}.csv"))
        return str(path)

    @cached_property
    def transcript(self) -> str:
        lines = [f'> data <- read.csv("{self.path}")', f"> fit <- lm({self.formulas[0]}, data)"]
        text = "\n".join([*lines, "> summary(fit)", str(self.fit.summary())])
        (path := scratch_file(f"survey-{id(self)}.txt")).write_text(text, encoding="utf-8")
        return str(path)


class Timing(NamedTuple):
    ours: Callable[[Study], Any]
    in_r: str | None = None
    classes: str = " ".join(CLASSES)
    sizes: str = " ".join(SIZES)


def drawn(figure) -> None:
    figure.savefig(io.BytesIO(), format="png", dpi=100)


def saved(suffix: str) -> Timing:
    return Timing(lambda s: s.fit.save(scratch_file(f"table.{suffix}"), overwrite=True), None, "lm")


def command(*arguments: str) -> str:
    return python("-m", "modsel", *arguments)


GLMS, MIXED, COUNTS = "logistic poisson glm_nb", "lmer glmer", "poisson glm_nb"
CLASSICAL, EXTREMES = f"lm {GLMS}", "usual tall wide"
LEAVE_ONE_OUT = lambda s: ms.cross_validate(s.fit, "loo"), "held_out(fit, nrow(data))"

# A call that returns a result is timed up to its table. Calls on data alone go under `lm`.
CALLS = {
    "fit": Timing(lambda s: s.kind.fitter(s.formulas[0], s.data), "coef(summary(eval(call)))"),
    "print": Timing(lambda s: str(s.fit), "shown(fit)"),
    "summary": Timing(lambda s: str(s.fit.summary()), "shown(summary(fit))"),
    "glance": Timing(lambda s: s.fit.glance()),
    "augment": Timing(lambda s: s.fit.augment(), "influence.measures(fit)", CLASSICAL),
    "residuals": Timing(lambda s: s.fit.residuals("pearson"), "residuals(fit, 'pearson')"),
    "predict": Timing(lambda s: s.fit.predict(s.data), "predict(fit, data, se.fit = TRUE)"),
    "confint": Timing(lambda s: s.fit.confint(), "confint(fit)"),
    "update": Timing(lambda s: s.fit.update("~ . - x2"), "summary(update(fit, ~ . - x2))"),
    "criteria": Timing(lambda s: [ms.aic(f := s.fit), ms.aicc(f), ms.bic(f), ms.extract_aic(f)]),
    "cp": Timing(lambda s: ms.cp(*s.fits[1::-1]), None, "lm"),
    # lme4's table of one `glmer` fit has no tests, and so is no counterpart of these refits.
    "anova-refits": Timing(lambda s: ms.anova(s.fit), None, "glmer"),
    "anova": Timing(
        lambda s: ms.anova(s.fit), "anova(with_tests(fit))", " ".join(CLASSES.keys() - {"glmer"})
    ),
    "anova-2": Timing(lambda s: ms.anova(s.fit, type=2), "car::Anova(fit)"),
    "anova-3": Timing(lambda s: ms.anova(s.fit, type=3), "car::Anova(fit, type = 3)"),
    "anova-fits": Timing(lambda s: ms.anova(*s.fits[1::-1]), "anova(by_ml(fits[[2]]), by_ml(fit))"),
    "drop1": Timing(lambda s: ms.drop1(s.fit), "drop1(fit)"),
    "add1": Timing(lambda s: ms.add1(s.fit, "~ . + x1:x2"), "add1(fit, ~ . + x1:x2)"),
    "vif": Timing(lambda s: ms.vif(s.fit), "car::vif(fit)"),
    "c_hat": Timing(lambda s: ms.c_hat(s.fit), None, "poisson glmer"),
    "overdispersion": Timing(
        lambda s: ms.overdispersion(s.fit),
        "performance::check_overdispersion(fit)",
        "poisson glmer",
    ),
    "pseudo_r2": Timing(lambda s: ms.pseudo_r2(s.fit), "MuMIn::r.squaredLR(fit)", GLMS),
    "simulate": Timing(lambda s: ms.simulate(s.fit, 100), "simulate(fit, 100)"),
    "diagnose": Timing(lambda s: ms.diagnose(s.fit), "DHARMa::simulateResiduals(fit)"),
    "standardised": Timing(lambda s: ms.standardised(s.fit), "MuMIn::std.coef(fit, FALSE)"),
    "emmeans": Timing(lambda s: ms.emmeans(s.fit, "f").pairs(), "summary(pairs(means(fit, 'f')))"),
    "emtrends": Timing(
        lambda s: ms.emtrends(s.fit, "x1", "f"), "summary(emmeans::emtrends(fit, 'f', 'x1'))"
    ),
    "effects": Timing(lambda s: ms.effects(s.fit), "lapply(numbers, curve_of, fit = fit)"),
    "slopes": Timing(lambda s: ms.slopes(s.fit)),
    "side_by_side": Timing(lambda s: str(ms.side_by_side(dict(zip("abc", s.fits, strict=True))))),
    "ranef": Timing(lambda s: ms.ranef(s.fit), "as.data.frame(lme4::ranef(fit))", MIXED),
    "var_corr": Timing(lambda s: ms.var_corr(s.fit), "as.data.frame(lme4::VarCorr(fit))", MIXED),
    "ranova": Timing(lambda s: ms.ranova(s.fit), "lmerTest::ranova(fit)", MIXED),
    "predict_parts": Timing(lambda s: s.fit.predict_parts(s.data), None, "zeroinfl hurdle betareg"),
    "probabilities": Timing(
        lambda s: s.fit.probabilities(s.data), "predict(fit, data, 'prob')", "zeroinfl hurdle"
    ),
    "intervals": Timing(lambda s: s.fit.intervals(), "nlme::intervals(fit)", "gls"),
    "aictab": Timing(lambda s: ms.aictab(s.fits), "MuMIn::model.sel(lapply(fits, by_ml))"),
    "dredge": Timing(lambda s: ms.dredge(s.fit, s.fixed), "MuMIn::dredge(fit, fixed = fixed)"),
    "best_subsets": Timing(lambda s: ms.best_subsets(s.fit, fixed=s.fixed)),
    "step_aic": Timing(
        lambda s: ms.step_aic(s.fit, steps=3), "MASS::stepAIC(fit, trace = 0, steps = 3)"
    ),
    "cross_validate": Timing(lambda s: ms.cross_validate(s.fit, 5), "held_out(fit, 5)"),
    "leave-one-out": Timing(*LEAVE_ONE_OUT, "lm"),
    # A fit for each row has to grow as the square of the rows, so it is not timed on tall data.
    "leave-one-out-refits": Timing(*LEAVE_ONE_OUT, "logistic", "small usual wide levels"),
    "stability": Timing(lambda s: ms.stability(s.fit, 3, fixed=s.fixed)),
    "set-print": Timing(lambda s: str(s.models.confidence_set())),
    "set-importance": Timing(lambda s: ms.importance(s.models)),
    "set-model_avg": Timing(lambda s: ms.model_avg(s.models)),
    "set-modavg_pred": Timing(lambda s: ms.modavg_pred(s.models, s.data)),
    "set-emmeans": Timing(lambda s: ms.emmeans(s.models, "f").pairs()),
    "set-effects": Timing(lambda s: ms.effects(s.models, "x1")),
    "set-slopes": Timing(lambda s: ms.slopes(s.models, "x1")),
    "select": Timing(
        lambda s: str(ms.select(s.data, s.fit.model, fixed=s.fixed)),
        "MuMIn::model.avg(MuMIn::dredge(eval(call), fixed = fixed))",
    ),
    "plot": Timing(lambda s: drawn(s.fit.plot()), "drawn(plot(fit), 750, 640)", "lm", EXTREMES),
    "plot-effects": Timing(lambda s: drawn(ms.effects(s.fit).plot()), None, "lm", EXTREMES),
    "plot-diagnose": Timing(lambda s: drawn(ms.diagnose(s.fit).plot()), None, "poisson", EXTREMES),
    "plot-set": Timing(lambda s: drawn(s.models.plot()), None, "lm", EXTREMES),
    **{f"save-{suffix}": saved(suffix) for suffix in ("docx", "xlsx", "tex", "md", "html", "csv")},
    "read": Timing(lambda s: ms.read(s.path), "read.csv(path)", "lm"),
    "data-summary": Timing(lambda s: str(ms.summary(s.data)), "shown(summary(data))", "lm"),
    "data-structure": Timing(lambda s: str(ms.structure(s.data)), "shown(str(data))", "lm"),
    "data-cor": Timing(lambda s: ms.cor(s.data[s.numbers]), "cor(data[numbers])", "lm"),
    "data-pairs": Timing(
        lambda s: drawn(ms.pairs(s.data, s.numbers[:6])),
        "drawn(pairs(data[head(numbers, 6)]), if (length(numbers) > 3) 750 else 500)",
        "lm",
        "small usual tall",
    ),
    "dataset": Timing(lambda s: ms.dataset("hills"), None, "lm", "small"),
    "check": Timing(lambda s: ms.check(s.transcript, s.path), None, "lm"),
    "validate": Timing(lambda s: ms.validate(functions=["vif"]), None, "lm", "small"),
    "command-select": Timing(
        lambda s: command("select", s.path, s.formulas[0]), None, "lm", "usual tall"
    ),
    "command-check": Timing(
        lambda s: command("check", s.transcript, "--data", s.path), None, "lm", EXTREMES
    ),
}
