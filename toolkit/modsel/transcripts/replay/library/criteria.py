"""Tests between models, information criteria, and variance inflation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal

from modsel.display.blocks import Block
from modsel.display.layouts import anova_grid
from modsel.display.tables import TestTable
from modsel.inference import anova as tests
from modsel.inference import criteria, goodness, single_terms
from modsel.inference import vif as inflation
from modsel.models.fit import Test
from modsel.models.likelihood import CriterionKind
from modsel.models.linear.model import LinearFit
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Node
from modsel.transcripts.comparing.precision import Precision
from modsel.transcripts.comparing.printouts import Printout, Sentence, plain
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.fitting import as_formula, refitted
from modsel.transcripts.replay.model import AnyModel, Classical, Model
from modsel.transcripts.replay.objects import List, Result
from modsel.transcripts.replay.registry import Dots, builtin
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Frame, Value, Vec, matrix, vec

_VIF_PACKAGES = ("car", "faraway", "DAAG", "HH", "rms", "usdm")


def tabled(
    model: Model,
    table: TestTable,
    *layouts: Sequence[Block],
    precision: Sequence[Precision] = (),
) -> Result:
    """Describe a table of tests. Any ``layouts`` replace its own, from the newest version back."""
    rows = list(map(model.term, table.rows))

    def printouts() -> list[Printout]:
        newest, *older = map(model.shapes, layouts or [table.blocks()])
        return [Printout(newest, model.doubt, variants=older, precision=precision)]

    return model.session.quotable(Result(printouts, Frame.of(table.columns, rows)))


@builtin("anova")
def anova(dots: Dots, *, test: Test | None = None) -> Result:
    models = list(dots)
    need(models and all(isinstance(model, Classical) for model in models), "this `anova`")
    need(len({model.fit.response for model in models}) == 1, "`anova` of different responses")
    return tabled(models[0], tests.anova(*(model.fit for model in models), test=test))


@builtin("summary.aov")
def summarise_aov(object: Classical) -> Result:
    table = tests.anova(object.fit)
    result = tabled(object, table, anova_grid(table.rows, table.columns, digits=4))
    return Result(result.printouts, List([result]))


def scope_side(context: Context, scope: Value) -> Node:
    """Return the right-hand side of a scope that is a formula, a model or some labels."""
    if isinstance(scope, Vec) and "~" not in scope.texts()[0]:
        scope = vec("~" + " + ".join(scope.texts()))
    return as_formula(context, scope).node.operands[-1]


def widened(model: AnyModel, sides: Sequence[Node] = ()) -> tuple[AnyModel, list[str]]:
    """Refit a model with the columns of some scopes, and write these as the engine takes them.

    R's searches evaluate the model's call again, so they see the data as they now are.
    """
    again = refitted(model, sides)
    return again, [f"~ {deparse(again.translation.right_side(side))}" for side in sides]


@builtin("drop1")
def drop1(
    context: Context,
    object: Classical,
    scope: Value = None,
    *,
    test: Test | None = None,
    k: float = 2,
) -> Result:
    terms = scope and f"~ {deparse(object.translation.right_side(scope_side(context, scope)))}"
    return tabled(object, single_terms.drop1(object.fit, terms, test, k))


@builtin("add1")
def add1(
    context: Context, object: Classical, scope: Value, *, test: Test | None = None, k: float = 2
) -> Result:
    model, (upper,) = widened(object, [scope_side(context, scope)])
    need(
        model.fit.frame.including(model.fit.model.formula.widened(upper)).nobs == model.fit.nobs,
        "`add1` with missing values",
    )
    return tabled(model, single_terms.add1(model.fit, upper, test, k))


@builtin("vif")
def vif(context: Context, mod: Model) -> Vec:
    need(len(mod.fit.parameters.parts) == 1, "`vif` of a model in parts")
    fit, table = mod.stable_fit, inflation.vif(mod.fit).table
    terms = list(map(mod.term, table["term"]))
    single = table["df"].max() == 1
    # Other packages have a `vif` that goes by column, ignores a GLM's weights, or rounds.
    owners = [name for name in context.session.packages if name in _VIF_PACKAGES]
    alike = single and isinstance(fit, LinearFit) and owners[-1:] == ["faraway"]
    need(alike or owners[-1:] in ([], ["car"]), "another package's `vif`")
    if single:
        return vec(table["vif"].to_numpy(), terms)
    return matrix(table[:, 1:].to_numpy().astype(float), terms, ["GVIF", "Df", "GVIF^(1/(2*Df))"])


def _compared(dots: Dots, label: str, score: Callable[[Model], float]) -> Value:
    models = list(dots)
    need(models and all(isinstance(model, Model) for model in models), f"`{label}` of this value")
    scores = vec([score(model) for model in models])
    if len(models) == 1:
        return scores
    # Only for the caution, if the models should not be compared.
    criteria.aic({str(name): model.fit for name, model in zip(dots.labels, models, strict=True)})
    return Frame.of({"df": [model.fit.k for model in models], label: scores}, dots.labels)


@builtin("AIC")
def aic(dots: Dots, *, k: float = 2) -> Value:
    return _compared(dots, "AIC", lambda model: model.criterion("aic") + (k - 2) * model.fit.k)


@builtin("BIC")
def bic(dots: Dots) -> Value:
    return _compared(dots, "BIC", lambda model: _counted(model).criterion("bic"))


def _counted(model: AnyModel) -> AnyModel:
    need(model.counts_every_row, "counting rows of zero weight")
    return model


@builtin("AICc")
def aicc(dots: Dots, *, second_ord: bool = True, return_K: bool = False) -> Value:
    kind: CriterionKind = "aicc" if second_ord else "aic"
    return _compared(dots, "AICc", lambda m: m.fit.k if return_K else _counted(m).criterion(kind))


@builtin("extractAIC")
def extract_aic(fit: Classical, *, k: float = 2) -> Vec:
    return vec([float(_counted(fit).fit.rank), criteria.extract_aic(fit.fit, k)])


@builtin("logLik")
def log_likelihood(context: Context, object: Model) -> Result:
    fit = object.fit
    k = fit.k + (bool(fit.family.quasi) and not context.session.uses("old count of parameters"))
    line = Sentence(
        ["'log Lik.'", plain(fit.loglik, "log-likelihood"), "(df=", plain(k, "df"), ")"]
    )
    counts = {"df": vec(k), "nobs": vec(fit.nobs)}
    return replace(Result.showing(line, content=vec(fit.loglik)), attributes=counts)


@builtin("c_hat")
def c_hat(mod: Classical, method: Literal["pearson", "deviance"] = "pearson") -> Result:
    value = goodness.c_hat(mod.fit, method)
    return Result.showing(Sentence(["'c-hat'", plain(value, "c-hat")]), content=vec(value))
