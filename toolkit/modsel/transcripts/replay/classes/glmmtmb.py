"""``glmmTMB``, and what its package makes of one fit."""

import re
from collections.abc import Mapping
from typing import Literal

import numpy as np

from modsel.formula.random_terms import has_random_terms
from modsel.formula.terms import names_in
from modsel.models.fit import Model as Specified
from modsel.models.mixed.generalised_fit import GeneralisedMixedFit
from modsel.models.mixed.generalised_printing import tmb_printout, tmb_summary
from modsel.models.parameters import Component
from modsel.models.prediction import Scale
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Call, Node, call, walk
from modsel.transcripts.comparing.precision import Precision
from modsel.transcripts.comparing.printouts import Named, Printout, Sentence, Shape, renamed
from modsel.transcripts.replay.classes.lme4 import OLDER_HEADINGS
from modsel.transcripts.replay.classes.mixed import Mixed, random_part
from modsel.transcripts.replay.classes.optimised import Gaps, headed
from modsel.transcripts.replay.library.fitting import fitter
from modsel.transcripts.replay.objects import List, Result
from modsel.transcripts.replay.options import Options
from modsel.transcripts.replay.printing import cells, table_of
from modsel.transcripts.replay.registry import method
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Value, Vec, matrix, vec

_FAMILIES = (
    *("gaussian", "binomial", "poisson", "nbinom1", "nbinom2", "Gamma", "ziGamma", "beta_family"),
    *("betabinomial", "truncated_poisson", "truncated_nbinom2"),
)
_OTHER_FAMILIES = ("tweedie", "compois", "genpois", "ordbeta", "lognormal", "t_family")
_PARTS: dict[str, Component] = {"cond": "mean", "zi": "zero", "disp": "dispersion"}
_TITLES = {"cond": "Conditional model:", "zi": "Zero-inflation model:", "disp": "Dispersion model:"}


class GlmmTmb(Mixed):
    fit: GeneralisedMixedFit
    gaps = Gaps(2e-6, 1e-4, 5e-4, 1e-4)
    strays = Gaps(1e-5, 1e-3, 1e-3, 1e-3)

    @classmethod
    def specified(cls, formula: Call, options: Options) -> Specified:
        family, link = options.family((*_FAMILIES, *_OTHER_FAMILIES))
        need(family in _FAMILIES, f"the {family} family")
        need(not options.scalar("REML", False), "`glmmTMB` with `REML`")
        double = any(isinstance(part, Call) and part.name == "||" for part in walk(formula))
        factors = any(not column.is_numeric for column in options.translation.columns.values())
        if double and factors:
            formula = _with_diagonals(formula)
        zero, dispersion = options.side("ziformula"), options.side("dispformula")
        copied = zero is not None and "." in names_in(zero) and has_random_terms(formula)
        need(not copied, "a random term in the zero part")
        constant = dispersion is None or deparse(dispersion) == "1"
        return options.specify(
            "glmer",
            formula,
            family=family,
            link=link,
            zi=zero and call("~", zero),
            dispersion=None if constant or dispersion is None else call("~", dispersion),
        )

    def assess(self) -> None:
        super().assess()
        fit = self.fit
        if fit.distribution == "gaussian" and fit.sigma is None:
            self.caveat = "older versions of glmmTMB model the variance, and not its root"
        elif fit.log_dispersion and np.isinf(fit.log_dispersion[0]):
            self.caveat = "the dispersion runs off without end, so R stops short of its limit"

    def spelt(self, label: str) -> str:
        label = label.replace("(Intercept)", "(Int)")
        marked = re.match(r"(zi|disp)\(", label)
        return re.sub(r"\):(?:zi|disp)\(", ":", label) if marked else f"cond({label})"

    @property
    def components(self) -> dict[str, Component]:
        return {name: part for name, part in _PARTS.items() if part in self.fit.parameters.parts}

    def versions(self, *, summary: bool) -> list[list[Shape]]:
        fit, layout = self.fit, tmb_summary if summary else tmb_printout
        blocks = layout(fit, fit.model.whole.typed, fit.model.parts, fit.sigma)
        shapes = self.with_spreads(self.shapes(blocks, coefficients=True))
        older = renamed(shapes, OLDER_HEADINGS)
        return [shapes, older, [_overdispersion(shape) for shape in older]]

    def summary_parts(self) -> dict[str, Value]:
        return {
            "coefficients": lambda: _by_part(
                {k: self.z_tests(v) for k, v in self.components.items()}
            ),
            "logLik": vec(self.fit.loglik),
            "sigma": lambda: sigma(self),
            "varcor": lambda: variances(self),
        }


def _by_part(parts: Mapping[str, Value]) -> List:
    """Hold a value for each part. R's list also has members for the parts that the model lacks."""
    return List.some(parts, "cond zi" if "zi" in parts else "cond")


def _with_diagonals(node: Node) -> Call:
    """Write ``(f || g)`` as ``diag(f | g)``: unlike lme4, glmmTMB correlates no levels."""
    assert isinstance(node, Call)
    inner = node.operands[0]
    if node.name == "(" and isinstance(inner, Call) and inner.name == "||":
        return call("diag", call("|", *inner.operands))
    if node.name not in ("~", "+"):
        return node
    return call(
        node.name, *(_with_diagonals(x) if isinstance(x, Call) else x for x in node.operands)
    )


def _overdispersion(shape: Shape) -> Shape:
    """Reword a line as glmmTMB printed it before version 1.1."""
    if not isinstance(shape, Sentence):
        return shape
    old, new = "Overdispersion parameter", "Dispersion parameter"
    return Sentence([p.replace(new, old) if isinstance(p, str) else p for p in shape.parts])


fitter(
    "glmmTMB",
    GlmmTmb,
    "formula data family ziformula dispformula weights offset contrasts na.action ... REML subset",
    "control verbose se",
)


@method("fixef")
def fixef(object: GlmmTmb) -> Result:
    parts = {name: object.estimates(component) for name, component in object.components.items()}
    shapes: dict[str, Shape] = {
        _TITLES[name]: Named(x.names, cells(x, x.names or [])) for name, x in parts.items()
    }
    return headed(shapes, _by_part(parts))


@method("ranef", "coef", ignoring="condVar")
def group_effects(called: str, object: GlmmTmb) -> Result:
    effects = object.group_effects(with_fixed=called == "coef")
    tables: dict[str, Shape] = {f"${name}": table_of(frame) for name, frame in effects.items()}
    return headed(tables, _by_part({"cond": List.of(effects)}))


@method("VarCorr")
def variances(x: GlmmTmb) -> Result:
    own = x.variances()
    return Result(own.printouts, _by_part({"cond": own.content}))


@method("vcov")
def vcov(object: GlmmTmb) -> Result:
    parameters, parts = object.stable_fit.parameters, {}
    need(parameters.kept.all(), "`vcov` with aliased columns")
    for name, component in object.components.items():
        own, mark = parameters.span(component), "" if name == "cond" else f"{name}~"
        names = [mark + name for name in object.estimates(component).names or []]
        parts[name] = matrix(parameters.covariance[own, own], names, names)
    return headed({_TITLES[name]: table_of(x) for name, x in parts.items()}, _by_part(parts))


@method("sigma")
def sigma(object: GlmmTmb) -> Vec:
    need(object.fit.sigma is not None, "`sigma` with a dispersion formula")
    return vec(object.fit.sigma)


@method("residuals", "resid")
def residuals(object: GlmmTmb, type: Literal["response", "pearson"] = "response") -> Vec:
    need(type == "response" or object.fit.follows_link, "Pearson residuals with a zero part")
    return object.by_row(object.stable_fit.residuals(type))


@method("predict", ignoring="allow.new.levels")
def predict(
    object: GlmmTmb,
    newdata: Value = None,
    *,
    re_form: Node | None = None,
    type: Scale = "link",
    se_fit: bool = False,
) -> Value:
    value, error = (Vec(x.data) for x in object.predicted(newdata, type, random_part(re_form)))
    return List.of({"fit": value, "se.fit": error}) if se_fit else value


@method("confint")
def confint(
    object: GlmmTmb, parm: Vec | None = None, level: float = 0.95, method: str = "wald"
) -> Result:
    need(method.lower() == "wald" and parm is None, "this `confint` of a glmmTMB fit")
    limits = object.wald_limits(level)
    values = np.column_stack([limits.array(), object.fit.estimates])
    columns = [*(limits.columns or []), "Estimate"]
    marked = [
        (f"{name}.", row)
        for name, component in object.components.items()
        for row in object.relabelled(object.fit.parameters.parts[component].names)
    ]
    errors = object.fit.std_errors.tolist()
    precision = [
        Precision(
            ".* %|Estimate",
            absolute=4 * object.gaps.error * error,
            rows=f"({re.escape(mark)})?{re.escape(row)}",
        )
        for (mark, row), error in zip(marked, errors, strict=True)
    ]
    # Each name has its part before it if there are several parts, and in older versions always.
    whole = table_of(matrix(values, [mark + row for mark, row in marked], columns))
    bare = table_of(matrix(values, [row for _, row in marked], columns))
    variants = [[bare]] * (len(object.components) == 1)
    return Result(lambda: [Printout([whole], variants=variants, precision=precision)])
