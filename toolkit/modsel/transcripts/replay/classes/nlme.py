"""nlme's ``gls``, its error structures, and what ``lme`` shares with it."""

import re
from dataclasses import dataclass
from itertools import compress
from typing import Literal, cast

import numpy as np

from modsel.display.abbreviation import abbreviate
from modsel.formula.terms import names_in
from modsel.models.fit import Model as Specified
from modsel.models.gls.fit import GlsFit
from modsel.rlang.nodes import Argument, Call, Name, call
from modsel.transcripts.comparing.precision import Precision
from modsel.transcripts.comparing.printouts import Printout, Shape, Table, plain
from modsel.transcripts.replay.classes.optimised import Gaps, Optimised, correlation_table
from modsel.transcripts.replay.library.elementwise import as_node
from modsel.transcripts.replay.library.fitting import fitter
from modsel.transcripts.replay.model import fields_of
from modsel.transcripts.replay.objects import Formula, Result
from modsel.transcripts.replay.options import Options
from modsel.transcripts.replay.printing import named
from modsel.transcripts.replay.registry import Dots, builtin, chosen, method
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Value, Vec, matrix_of, vec

_STRUCTURES = (
    *("corCompSymm", "corAR1", "corCAR1", "corExp", "corGaus", "corSpher", "corRatio"),
    *("varIdent", "varPower", "varExp", "varFixed", "varComb"),
)


NlmeResidual = Literal["response", "pearson", "normalized"]


@dataclass(frozen=True)
class Structure:
    """A call such as ``corAR1(form = ~ year)``, kept for the engine with its arguments' values."""

    node: Call


@builtin(*_STRUCTURES)
def structure(called: str, dots: Dots) -> Structure:
    arguments = (
        Argument(x.node if isinstance(x, Structure | Formula) else as_node(x), key or None)
        for key, x in dots.items()
    )
    return Structure(Call(Name(called), tuple(arguments)))


def by_reml(options: Options) -> bool:
    return chosen(options.word("method", "REML"), ["REML", "ML"], "method") == "REML"


class Nlme(Optimised):
    """What ``gls`` and ``lme`` share. Their ``weights`` are a variance function."""

    gaps = Gaps(1e-5, 1e-3, 1e-3, 3e-3)
    has_prior_weights = False

    def criteria_line(self) -> Shape:
        criteria = {"AIC": self.criterion("aic"), "BIC": self.criterion("bic")}
        return named(criteria | {"logLik": self.fit.loglik})

    def coefficient_correlations(self) -> list[Shape]:
        kept = self.fit.parameters.kept
        names, covariance = list(compress(self.names, kept)), self.fit.vcov[np.ix_(kept, kept)]
        values = covariance / np.sqrt(np.outer(covariance.diagonal(), covariance.diagonal()))
        columns = abbreviate(names[:-1], 6)
        cells = [
            [plain(values[i, j], names[i], column) if i > j else "" for i in range(1, len(names))]
            for j, column in enumerate(columns)
        ]
        return [correlation_table(Table(columns, names[1:], cells))] if columns else []

    def t_tests(self) -> Vec:
        tested = self.averaged
        columns = {"Value": tested.estimates, "Std.Error": tested.std_errors}
        columns |= {"DF": np.asarray(tested.dfs)} if self.bar == "groups" else {}
        columns |= {"t-value": tested.statistics, "p-value": tested.p_values}
        return matrix_of(columns, self.names)

    def summary_parts(self) -> dict[str, Value]:
        criteria = {"AIC": vec(self.criterion("aic")), "BIC": vec(self.criterion("bic"))}
        return fields_of(self) | criteria | {"tTable": self.t_tests, "coefficients": self.t_tests}


class Gls(Nlme):
    @classmethod
    def specified(cls, formula: Call, options: Options) -> Specified:
        structures = {}
        for name, option in {"correlation": "correlation", "weights": "variance"}.items():
            given = options.value(name)
            if isinstance(given, Formula):
                structures[option] = call("varFixed", given.node)
            elif given is not None:
                need(isinstance(given, Structure), f"this kind of `{name}`")
                structures[option] = given.node
        for node in structures.values():
            for name in set(names_in(node)) - {"."}:
                options.translation.variable(Name(name))
        return options.specify("gls", formula, reml=by_reml(options), **structures)

    @property
    def fit(self) -> GlsFit:
        return cast(GlsFit, super().fit)

    def assess(self) -> None:
        super().assess()
        fit = self.fit
        if fit.remarks or "range" in fit.correlation:
            self.caveat = "this likelihood may have several peaks, of which nlme climbs one"
        elif "fitted" in fit.model.title:
            self.caveat = "nlme stops early where the variance follows the fitted values"
        if not fit.correlation and not fit.variance:
            self.precision = ()

    def versions(self, *, summary: bool) -> list[list[Shape]]:
        (own,) = super().versions(summary=summary)
        if not summary:
            return [own]
        shapes = [self.criteria_line()]
        for shape in own[1:]:
            correlations = isinstance(shape, Table) and shape.columns[0] != "Value"
            shapes += self.coefficient_correlations() if correlations else [shape]
        return [shapes]


fitter("gls", Gls, "model data correlation weights subset method na.action ...", "control verbose")


@fields_of.register
def _fields(model: Gls) -> dict[str, Value]:
    return {
        "coefficients": model.estimates,
        "sigma": vec(model.fit.sigma),
        "logLik": vec(model.fit.loglik),
        "fitted": lambda: model.by_row(model.fit.fitted),
        "residuals": lambda: residuals(model),
    }


@method("coef", "coefficients")
def coef(object: Gls) -> Vec:
    return object.estimates()


@method("sigma")
def sigma(object: Gls) -> Vec:
    return vec(object.fit.sigma)


@method("residuals", "resid")
def residuals(object: Gls, type: NlmeResidual = "response") -> Vec:
    return object.by_row(object.stable_fit.residuals(type))


@method("predict")
def predict(object: Gls, newdata: Value = None) -> Vec:
    found = object.predicted(newdata, "link", "zero")[0]
    return Vec(found.data) if newdata else found


@method("intervals")
def intervals(object: Gls, level: float = 0.95, which: str = "all") -> Result:
    shapes = object.shapes(object.fit.intervals(level).blocks(), coefficients=True)
    # nlme takes these limits from a rough numerical Hessian.
    rough = [
        Precision("lower|upper", relative=2e-2, rows=re.escape(name))
        for name in (*object.fit.correlation, *object.fit.variance)
    ]
    return Result(lambda: [Printout(shapes, object.doubt, precision=rough)])
