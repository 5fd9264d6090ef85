"""pscl's ``zeroinfl`` and ``hurdle``, and ``betareg``: models with a second part after a bar."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar, Literal, cast

import numpy as np
import polars as pl

from modsel.formula.components import split_bar
from modsel.formula.terms import parse_formula
from modsel.models import registry
from modsel.models.beta.fit import BetaFit
from modsel.models.fit import Model as Specified
from modsel.models.parameters import quantile
from modsel.models.two_part.fit import TwoPartFit
from modsel.rlang.nodes import Call, call
from modsel.rlang.parser import parse
from modsel.transcripts.comparing.printouts import Named, Sentence, Shape, figures_in
from modsel.transcripts.replay.classes.optimised import Gaps, Optimised
from modsel.transcripts.replay.library.fitting import fitter
from modsel.transcripts.replay.library.inference import limits_matrix, new_columns
from modsel.transcripts.replay.model import fields_of
from modsel.transcripts.replay.objects import List
from modsel.transcripts.replay.options import Options
from modsel.transcripts.replay.registry import chosen, method
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Value, Vec, matrix, matrix_of, vec
from modsel.transcripts.replay.wald import coefficient_tests


class InParts(Optimised):
    bar = "part"
    #: One of the engine's fitters that reads the formula as this class does.
    reader: ClassVar[str]

    @property
    def names(self) -> list[str]:
        return self.relabelled(map(self.spelt, self.fit.names))

    @classmethod
    def written_out(cls, formula: Call, columns: Sequence[str]) -> Call:
        first, second = split_bar(formula)
        response, right = parse_formula(first, columns).node.operands
        if second is not None:
            other = parse_formula(call("~", response, second), columns).node.operands[1]
            right = call("|", right, other)
        return call("~", response, right)

    @classmethod
    def changed(cls, formula: Call, change: Call) -> Call:
        if split_bar(formula)[1] is None and split_bar(change)[1] is None:
            return super().changed(formula, change)
        return cast(Call, parse(registry.specify(formula, (), cls.reader).updated(change).text))


class Pscl(InParts):
    fit: TwoPartFit
    gaps = Gaps(1e-5, 3e-3, 1e-3, 1e-3)
    reader = "zeroinfl"

    @classmethod
    def specified(cls, formula: Call, options: Options) -> Specified:
        family = chosen(options.word("dist", "poisson"), ["poisson", "negbin"], "dist")
        chosen(options.word("zero.dist", "binomial"), ["binomial"], "zero.dist")
        # An offset given as an argument belongs to the counts alone.
        need("offset" not in options.arguments or split_bar(formula)[1], "this `offset`")
        link = options.word("link", "logit")
        return options.specify(options.function, formula, family=family, link=link)

    def assess(self) -> None:
        super().assess()
        if self.fit.theta == np.inf:
            self.caveat = "θ runs off without end, so R stops short of its limit"

    def spelt(self, label: str) -> str:
        inner = label.replace("):zi(", ":")
        return f"zero_{inner[3:-1]}" if label.startswith("zi(") else f"count_{label}"

    def summary_parts(self) -> dict[str, Value]:
        def tables() -> List:
            count = self.z_tests()
            if found := self.fit.log_dispersion:
                count = _with_row(count, "Log(theta)", *found)
            return List.of({"count": count, "zero": self.z_tests("zero")})

        return fields_of(self) | {"coefficients": tables}


class Betareg(InParts):
    fit: BetaFit
    gaps = Gaps(1e-7, 1e-5, 1e-5, 1e-5)
    reader = "betareg"

    @classmethod
    def specified(cls, formula: Call, options: Options) -> Specified:
        return options.specify("betareg", formula, link=options.word("link", "logit"))

    def spelt(self, label: str) -> str:
        return f"(phi)_{label[5:-1]}" if label.startswith("disp(") else label

    def precision_tests(self) -> Vec:
        if "dispersion" in self.fit.parameters.parts:
            return self.z_tests("dispersion")
        phi, (_, error) = self.fit.phi or 0.0, self.fit.log_dispersion or (0.0, 0.0)
        none = matrix(np.zeros((0, 4)), [], self.z_tests().columns)
        return _with_row(none, "(phi)", phi, phi * error)

    def all_tests(self) -> Vec:
        """Return the tests of both parts, under the names that ``coef`` gives."""
        mean, precision = self.z_tests(), self.precision_tests()
        names = [*self.names, "(phi)"][: len(mean.array()) + len(precision.array())]
        return matrix(np.vstack([mean.array(), precision.array()]), names, mean.columns)

    def versions(self, *, summary: bool) -> list[list[Shape]]:
        """Before version 3.2 the residuals were of another kind, so their title has to be there."""
        (shapes,) = super().versions(summary=summary)
        if summary and isinstance(first := shapes[0], Named):
            shapes[0] = Sentence(["Quantile residuals:", *(first.names or ()), *figures_in(first)])
        return [shapes]

    def wald_limits(self, level: float) -> Vec:
        table = self.all_tests()
        estimate, reach = table.array()[:, 0], quantile(level) * table.array()[:, 1]
        return limits_matrix(list(table.names or []), estimate - reach, estimate + reach, level)

    def summary_parts(self) -> dict[str, Value]:
        tables = {"mean": self.z_tests, "precision": self.precision_tests}
        return fields_of(self) | {"coefficients": List.of(tables)}


def _with_row(tests: Vec, name: str, estimate: float, error: float) -> Vec:
    row = np.hstack([*coefficient_tests(np.array([estimate]), np.array([error]), np.inf).values()])
    return matrix(np.vstack([tests.array(), row]), [*(tests.names or []), name], tests.columns)


_SHARED, _HARMLESS = "formula data subset na.action weights offset", "control model x y maxit"
fitter("zeroinfl", Pscl, f"{_SHARED} dist link ...", f"{_HARMLESS} EM")
fitter("hurdle", Pscl, f"{_SHARED} dist zero.dist link ...", _HARMLESS)
fitter("betareg", Betareg, f"{_SHARED} link ...", _HARMLESS)


def _shared_fields(model: InParts) -> dict[str, Value]:
    return {
        "loglik": vec(model.fit.loglik),
        "df.residual": vec(model.fit.df_residual),
        "n": vec(model.fit.nobs),
        "fitted.values": lambda: model.by_row(model.stable_fit.fitted),
        "residuals": lambda: model.by_row(model.stable_fit.residuals("response")),
    }


@fields_of.register
def _count_fields(model: Pscl) -> dict[str, Value]:
    parts = {"count": model.estimates, "zero": partial(model.estimates, "zero")}
    found = _shared_fields(model) | {"coefficients": List.of(parts)}
    if theta := model.fit.theta:
        found["theta"] = vec(theta, ["count"] if model.function == "hurdle" else None)
    return found


@fields_of.register
def _beta_fields(model: Betareg) -> dict[str, Value]:
    parts = {name: partial(beta_coef, model, name) for name in ("mean", "precision")}
    share = vec(model.fit.pseudo_r_squared)
    return _shared_fields(model) | {"coefficients": List.of(parts), "pseudo.r.squared": share}


@method("coef", "coefficients")
def count_coef(object: Pscl, model: Literal["full", "count", "zero"] = "full") -> Vec:
    if model == "full":
        return vec(np.array(object.stable_fit.estimates), object.names)
    return object.estimates("mean" if model == "count" else "zero")


@method("coef", "coefficients")
def beta_coef(object: Betareg, model: str = "full") -> Vec:
    tables = {"full": object.all_tests, "mean": object.z_tests, "precision": object.precision_tests}
    table = tables[chosen(model, list(tables), "model")]()
    return vec(table.array()[:, 0], table.names)


@method("vcov")
def beta_vcov(object: Betareg) -> Vec:
    need("dispersion" in object.fit.parameters.parts, "the covariance of a constant precision")
    return matrix(object.stable_fit.vcov, object.names, object.names)


@method("residuals", "resid")
def residuals(object: InParts, type: str | None = None) -> Vec:
    # The default has changed from one version of each package to another.
    need(type or isinstance(object, Pscl), "betareg's default residuals")
    kind = chosen(type or "pearson", ["pearson", "response", "deviance", "quantile"], "type")
    return object.by_row(object.stable_fit.residuals(kind))


@method("predict")
def predict(object: Pscl | Betareg, newdata: Value = None, type: str = "response") -> Vec:
    own = (
        ["count", "zero", "prob"] if isinstance(object, Pscl) else ["link", "precision", "variance"]
    )
    kind = chosen(type, ["response", *own], "type")
    if kind in ("response", "link"):
        return object.predicted(newdata, kind, "zero")[0]
    need(object.stable_fit and (kind, object.function) != ("zero", "hurdle"), "a hurdle's ratio")
    frame = newdata and object.context.call("as.data.frame", newdata)
    columns: pl.DataFrame | None = frame and new_columns([object], frame)
    if isinstance(object, Pscl) and kind == "prob":
        table = object.fit.probabilities(columns)
        return matrix_of(table.to_dict(), object.by_row(table[:, 0].to_numpy(), frame).names)
    return object.by_row(object.fit.predict_parts(columns)[kind].to_numpy(), frame)
