"""``lmer``, ``glmer`` and ``glmer.nb``, and what lme4 and lmerTest make of one fit."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from modsel.display.blocks import Block, Figure, Line
from modsel.formula.random_terms import has_random_terms
from modsel.models.fit import Model as Specified
from modsel.models.generalised.fitters import FAMILY_NAMES
from modsel.models.mixed.generalised_fit import GeneralisedMixedFit
from modsel.models.mixed.generalised_printing import lme4_blocks
from modsel.models.mixed.linear_intervals import spread_names
from modsel.models.mixed.printing import criteria_row, fixed_correlations
from modsel.models.prediction import Scale
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Call, Node
from modsel.transcripts.comparing.precision import Precision
from modsel.transcripts.comparing.printouts import (
    Printout,
    Sentence,
    Shape,
    plain,
    renamed,
    shapes_of,
)
from modsel.transcripts.replay.classes.mixed import Mixed, random_part
from modsel.transcripts.replay.classes.optimised import Gaps, correlation_table
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.fitting import FIT_COST, fitter
from modsel.transcripts.replay.library.inference import limits_matrix, rows_of
from modsel.transcripts.replay.objects import List, Result
from modsel.transcripts.replay.options import Options
from modsel.transcripts.replay.printing import table_of
from modsel.transcripts.replay.registry import method
from modsel.transcripts.replay.unknown import Unknown, need
from modsel.transcripts.replay.values import Value, Vec, matrix, matrix_of, vec

#: Until version 1.1-36, this is what lme4 called it.
OLDER_HEADINGS = {"-2*log(L)": "deviance"}
_CANONICAL = {"binomial": "logit", "poisson": "log", "negbin": "log"}
#: From so many rows or parameters on, recent versions take the variances as known in the errors.
_MANY_ROWS, _MANY_PARAMETERS = 10_000, 20


class Lme4(Mixed):
    """R's class "merMod"."""

    def versions(self, *, summary: bool) -> list[list[Shape]]:
        blocks = self._blocks(summary=summary)
        titles = [getattr(block, "text", "").strip() for block in blocks]
        end = next((at for at, title in enumerate(titles) if title.startswith("Correlation")), None)
        shapes = self.with_spreads(self.shapes(blocks[:end], coefficients=True))
        if end is not None:
            parameters = self.fit.parameters
            names, finite = np.array(self.names, object), parameters.finite
            covariance = parameters.covariance[np.ix_(finite, finite)]
            grid = fixed_correlations(names[finite].tolist(), covariance)
            shapes += [*map(correlation_table, shapes_of(grid)), *shapes_of(blocks[end + 2 :])]
        return [shapes, renamed(shapes, OLDER_HEADINGS)]

    def summary_parts(self) -> dict[str, Value]:
        fit = self.fit
        criteria = criteria_row(fit, 1)
        by_ml = vec([float(x or 0) for x in criteria.column.values or ()], criteria.names)
        return {
            "coefficients": self.coefficient_table,
            "logLik": vec(fit.loglik),
            "AICtab": vec(-2 * fit.loglik, ["REML"]) if fit.likelihood.method == "REML" else by_ml,
            "sigma": vec(self.sigma),
            "varcor": self.variances,
            "vcov": lambda: vcov(self),
            "ngrps": vec(list(fit.group_counts.values()), fit.group_counts),
        }

    def coefficient_table(self) -> Vec:
        return self.z_tests()


class Lmer(Lme4):
    gaps = Gaps(1e-5, 1e-4, 1e-3, 3e-3)
    # Published tables from lme4 1.0 are up to 3e-4 short in log-likelihood; today's are closer.
    strays = Gaps(1e-4, 3e-4, 1e-3, 3e-3)
    #: Whether lmerTest made it, so that it has Satterthwaite's degrees of freedom.
    tested = False

    @classmethod
    def specified(cls, formula: Call, options: Options) -> Specified:
        return options.specify("lmer", formula, reml=bool(options.scalar("REML", True)))

    def assess(self) -> None:
        super().assess()
        loaded = {"lmerTest", "afex"} & set(self.session.packages)
        self.tested = self.function == "lmerTest::lmer" or (
            self.function == "lmer" and bool(loaded)
        )

    def coefficient_table(self) -> Vec:
        table, own = self.z_tests(), self.fit.parameters
        estimate, error, t, _ = table.array().T
        columns = {"Estimate": estimate, "Std. Error": error}
        if not self.tested:
            return matrix_of(columns | {"t value": t}, table.names)
        df, p_value = np.asarray(own.dfs)[own.kept], own.p_values[own.kept]
        return matrix_of(columns | {"df": df, "t value": t, "Pr(>|t|)": p_value}, table.names)


class Glmer(Lme4):
    gaps = Gaps(1e-2, 3e-2, 5e-2, 1e-2)

    @classmethod
    def specified(cls, formula: Call, options: Options) -> Specified:
        negbin = options.function == "glmer.nb"
        family, link = ("negbin", None) if negbin else options.family(FAMILY_NAMES)
        need(has_random_terms(formula), "`glmer` without a random term")
        if family not in _CANONICAL or link not in (None, _CANONICAL[family]):
            kind = f"the {link} link" if family in _CANONICAL else f"the {family} family"
            raise Unknown(f"with {kind}, lme4 approximates the likelihood in a way of its own")
        nodes = int(options.scalar("nAGQ", 1))
        need(nodes, "`nAGQ = 0`")
        return options.specify("glmer", formula, family=family, nagq=nodes)

    def assess(self) -> None:
        super().assess()
        fit = self.fit
        if getattr(fit.model, "nagq", 1) > 1:
            binary = fit.distribution == "binomial" and fit.observed.weights.max() == 1
            need(binary, "lme4's likelihood by quadrature, which lacks a constant,")
        control = deparse(self.arguments["control"]) if "control" in self.arguments else ""
        if fit.nobs >= _MANY_ROWS or fit.k >= _MANY_PARAMETERS or "calc.derivs" in control:
            self.caveat = "versions of lme4 differ in how they find such a model's standard errors"


class GlmerNb(Glmer):
    """lme4 takes the expected curvature for the observed one, and θ as known in the errors."""

    fit: GeneralisedMixedFit
    strays = Gaps(0.15, 0.3, 0.15, 5e-2)

    def assess(self) -> None:
        super().assess()
        self.caveat = "`glmer.nb` approximates the likelihood in a way of its own"

    def _blocks(self, *, summary: bool) -> Sequence[Block]:
        fit = self.fit
        theta = Figure("Theta", fit.theta or np.inf, "")
        family = Line("Family: Negative Binomial(", theta, ")")
        return [family, *lme4_blocks(fit, fit.model.whole.typed, fit.model.nagq, summary=summary)]


_SHARED, _HARMLESS = "subset weights na.action offset contrasts", "start verbose"
for _name in ("lmer", "lme4::lmer", "lmerTest::lmer"):
    fitter(_name, Lmer, f"formula data REML control ... {_SHARED}", _HARMLESS)
fitter("glmer", Glmer, f"formula data family control ... nAGQ {_SHARED}", _HARMLESS)
fitter("glmer.nb", GlmerNb, f"formula data ... control {_SHARED}", f"{_HARMLESS} nb.control")


@method("fixef", "fixed.effects")
def fixef(object: Mixed) -> Vec:
    return object.estimates()


@method("ranef", "random.effects", "coef", "coefficients", ignoring="condVar postVar")
def group_effects(called: str, object: Lme4) -> List:
    return List.of(object.group_effects(with_fixed=called.startswith("coef")))


@method("VarCorr")
def variances(x: Lme4) -> Result:
    return x.variances()


@method("vcov")
def vcov(object: Lme4) -> Result:
    kept, names = object.fit.parameters.kept, object.estimates().names
    values = matrix(object.fit.vcov[np.ix_(kept, kept)], names, names)
    size = plain(len(names or []), "Rows")
    heading = Sentence([size, "x", size, "Matrix of class"])
    return Result.showing(heading, table_of(values), content=values)


@method("sigma")
def sigma(object: Mixed) -> Vec:
    return vec(object.sigma)


@method("isSingular")
def is_singular(x: Lme4) -> Vec:
    return vec(bool(x.fit.singular))


@method("REMLcrit")
def reml_criterion(object: Lmer) -> Vec:
    need(object.fit.likelihood.method == "REML", "`REMLcrit` of a fit by ML")
    return vec(-2 * object.fit.loglik)


@method("deviance")
def deviance(object: Lme4) -> Vec:
    fit = object.fit
    if isinstance(object, Glmer):
        return vec(float(np.square(fit.residuals("deviance")).sum()))
    need(fit.likelihood.method == "ML", "the deviance of a fit by REML")
    return vec(-2 * fit.loglik)


@method("extractAIC")
def extract_aic(fit: Lme4, *, k: float = 2) -> Vec:
    found = fit.fit.by_ml()
    return vec([float(found.k), k * found.k - 2 * found.loglik])


@method("residuals", "resid")
def residuals(
    object: Lme4,
    type: Literal["response", "pearson", "deviance"] | None = None,
    *,
    scaled: bool = False,
) -> Vec:
    values = object.stable_fit.residuals(
        type or ("deviance" if isinstance(object, Glmer) else "response")
    )
    return object.by_row(values / (object.sigma if scaled else 1.0))


@method("predict", ignoring="allow.new.levels")
def predict(
    object: Lme4, newdata: Value = None, *, re_form: Node | None = None, type: Scale = "link"
) -> Vec:
    return object.predicted(newdata, type, random_part(re_form))[0]


@method("confint", "confint.merMod", ignoring="quiet parallel ncpus")
def confint(
    context: Context,
    object: Lme4,
    parm: Vec | None = None,
    level: float = 0.95,
    method: Literal["profile", "Wald"] = "profile",
    *,
    oldNames: bool = True,
    signames: bool = True,
) -> Result:
    fit = object.fit
    spreads, fixed = _spread_order(object), object.estimates().names or []
    names = object.relabelled(spread_names(fit)[at] for at in spreads)
    if oldNames and signames:
        names = [".sigma" if n == "sigma" else f".sig{i:02}" for i, n in enumerate(names, 1)]
    wanted = parm.texts() if parm else []
    parm = vec(fixed) if wanted == ["beta_"] else vec(names) if wanted == ["theta_"] else parm
    if method == "Wald":
        own = object.wald_limits(level).array()[fit.parameters.kept]
        limits = np.vstack([np.full((len(names), 2), np.nan), own])
    else:
        context.session.spend(10 * FIT_COST * fit.k)
        found = object.stable_fit.confint(level, "profile")
        rows = [*spreads, *(len(spreads) + np.flatnonzero(fit.parameters.kept))]
        limits = np.column_stack([found.lower, found.upper])[rows]
        need(not np.isnan(limits).any(), "a profile that does not reach its limit")
    table = rows_of(limits_matrix([*names, *fixed], limits[:, 0], limits[:, 1], level), parm)
    if method == "Wald":
        return Result.showing(table_of(table), content=table)
    # R reads the limits off a spline through a few points of each profile.
    widths = zip([*names, *fixed], np.ptp(limits, axis=1).tolist(), strict=True)
    share = 1e-3 + object.gaps.coefficient / 2
    precision = [Precision(r".* %", absolute=share * x, rows=re.escape(n)) for n, x in widths]
    object.precision = [*precision, *object.precision]
    correlated = any(block.size > 1 for block in fit.structure.blocks)
    doubt = "R's profile of a correlation often goes astray" if correlated else ""
    return Result(lambda: [Printout([table_of(table)], doubt)], table)


def _spread_order(model: Lme4) -> list[int]:
    """Order the standard deviations and correlations as lme4 does: down each lower triangle."""
    spreads = model.fit.spreads
    places = {(spread.group, *spread.effects): at for at, spread in enumerate(spreads)}
    order = [
        places[block.name, first, *([second] if second != first else [])]
        for block in model.fit.structure.blocks
        for column, first in enumerate(block.names)
        for second in block.names[column:]
    ]
    return [*order, *range(len(order), len(spreads))]
