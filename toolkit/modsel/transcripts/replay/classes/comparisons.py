"""All pairs of a factor's levels, as ``TukeyHSD`` and multcomp's ``glht`` compare them."""

import math
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np
import scipy

from modsel.models.linear.model import LinearFit
from modsel.numerics.arrays import Floats
from modsel.numerics.studentised_range import range_quantile, range_tail
from modsel.rlang.nodes import Call, Node
from modsel.transcripts.comparing.precision import Precision
from modsel.transcripts.comparing.printouts import Printout, Sentence, Shape
from modsel.transcripts.replay.classes.parts import InParts
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.fitting import FIT_COST, refitted
from modsel.transcripts.replay.library.pairwise import p_adjust
from modsel.transcripts.replay.model import Classical, Model
from modsel.transcripts.replay.objects import List, Result
from modsel.transcripts.replay.printing import table_of
from modsel.transcripts.replay.registry import builtin, method
from modsel.transcripts.replay.unknown import Unknown, need
from modsel.transcripts.replay.values import Value, Vec, matrix, matrix_of, vec
from modsel.transcripts.replay.wald import coefficient_tests, covariance_of

_MOST_CELLS = 200
#: R finds the quantile of the studentised range by a search that stops at about this distance.
_QUANTILE_ERROR = 1e-4
#: multcomp integrates by simulation, and aims at an error of a third of this.
_SIMULATION_ERROR = 3e-3


@builtin("TukeyHSD")
def tukey(
    context: Context,
    x: Classical,
    which: Vec | None = None,
    ordered: bool = False,
    conf_level: float = 0.95,
) -> Result:
    """R compares means of each term's sequential effects, which in a balanced design are raw."""
    model = refitted(x, uncoded=True) if x.translation.recoded else x
    fit = model.stable_fit
    need(isinstance(fit, LinearFit) and fit.frame.weights is None, "`TukeyHSD` of this fit")
    design, kept = fit.design, fit.parameters.kept
    basis = np.linalg.qr(design.columns()[kept].T)[0]
    effects, terms = basis * (fit.observed.y @ basis), design.formula.terms
    tables, quantile_errors = {}, {}
    for term, label in zip(terms, design.formula.labels, strict=True):
        name = model.term(label)
        if not set(term) <= design.factors or (which and name not in which.texts()):
            continue
        model.rely_on_order(term)
        levels = [fit.frame.variables[factor].levels for factor in term]
        names = [":".join(cell[::-1]) for cell in product(*levels[::-1])]
        need(len(names) <= _MOST_CELLS, f"`TukeyHSD` of more than {_MOST_CELLS} means")
        codes = [fit.frame.values[factor].astype(int) for factor in term]
        cell = np.ravel_multi_index(codes, list(map(len, levels)), order="F")
        within = [at for at, other in enumerate(terms) if set(other) <= set(term)]
        counts = np.bincount(cell, minlength=len(names))
        summed = effects[:, np.isin(design.assign[kept], within)].sum(axis=1)
        means = np.bincount(cell, summed, len(names)) / counts
        order = np.argsort(means, kind="stable") if ordered else np.arange(len(names))
        first, second = (order[side] for side in np.triu_indices(len(names), 1))
        gaps = means[second] - means[first]
        errors = np.sqrt(fit.dispersion / 2 * (1 / counts[first] + 1 / counts[second]))
        reach = range_quantile(conf_level, len(names), fit.df_residual) * errors
        p_values = range_tail(np.nan_to_num(np.abs(gaps) / errors), len(names), fit.df_residual)
        values = np.column_stack([gaps, gaps - reach, gaps + reach, p_values + 0 * gaps])
        rows = [f"{names[b]}-{names[a]}" for a, b in zip(first, second, strict=True)]
        tables[name] = matrix(values, rows, ["diff", "lwr", "upr", "p adj"])
        quantile_errors[name] = _QUANTILE_ERROR * errors[np.isfinite(errors)].max()

    def printout(name: str) -> Printout:
        precision = [
            Precision("p adj", absolute=1e-6),
            Precision("lwr|upr", absolute=quantile_errors[name]),
        ]
        shapes: list[Shape] = [Sentence([f"${name}"]), table_of(tables[name])]
        return Printout(shapes, anchored=True, precision=precision)

    return context.session.quotable(Result(lambda: list(map(printout, tables)), List.of(tables)))


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """Differences between levels, with their covariance."""

    model: Model
    names: list[str]
    estimates: Floats
    covariance: Floats
    df: float

    def table(self, columns: dict[str, Floats]) -> Shape:
        return table_of(matrix_of(columns, [f"{name} == 0" for name in self.names]))

    def largest_statistics(self) -> Floats:
        """Draw the largest |t| under the null hypothesis, from a fixed and even set of points."""
        errors = np.sqrt(self.covariance.diagonal())
        values, vectors = np.linalg.eigh(self.covariance / np.outer(errors, errors))
        root = (vectors * np.sqrt(np.maximum(values, 0)))[:, values > 1e-10]
        points = scipy.stats.qmc.Sobol(root.shape[1] + 1, seed=1).random_base2(17)
        largest = np.zeros(len(points))
        normal = scipy.special.ndtri(points[:, 1:])
        for row in root:
            np.maximum(largest, np.abs(normal @ row), out=largest)
        if math.isfinite(self.df):
            largest /= np.sqrt(scipy.special.chdtri(self.df, points[:, 0]) / self.df)
        return np.sort(largest)


@builtin("glht")
def general_hypotheses(context: Context, model: Model, linfct: Node) -> Result:
    simple = isinstance(linfct, Call) and linfct.name == "mcp" and len(linfct.arguments) == 1
    need(simple and not isinstance(model, InParts), "`glht` of these hypotheses")
    assert isinstance(linfct, Call)
    factor, kind = linfct.arguments[0].name or "", context.evaluate(linfct.operands[0]).data.item()
    fit = model.stable_fit
    design, parameters = fit.parameters.parts["mean"], fit.parameters
    plain_factor = (
        factor in design.factors and (factor,) in design.formula.terms and design.intercept
    )
    need(plain_factor and kind in ("Tukey", "Dunnett") and parameters.kept.all(), "this `mcp`")
    context.session.spend(20 * FIT_COST)
    model.rely_on_order([factor])
    levels = fit.frame.variables[factor].levels
    need(len(levels) <= 20, "`glht` of more than 20 levels")
    effects = np.vstack(
        [0 * parameters.coef, np.eye(len(parameters.coef))[parameters.of_term((factor,))]]
    )
    pairs = list(combinations(range(len(levels)), 2))
    pairs = pairs if kind == "Tukey" else pairs[: len(levels) - 1]
    rows = np.array([effects[second] - effects[first] for first, second in pairs])
    found = Hypotheses(
        model,
        [f"{levels[second]} - {levels[first]}" for first, second in pairs],
        rows @ parameters.coef,
        rows @ covariance_of(parameters) @ rows.T,
        fit.df_residual if isinstance(fit, LinearFit) else math.inf,
    )
    return Result.showing(found.table({"Estimate": found.estimates}), source=found)


@method("summary")
def summary(context: Context, object: Hypotheses, test: Node | None = None) -> Result:
    errors = np.sqrt(object.covariance.diagonal())
    columns = coefficient_tests(object.estimates, errors, float(object.df))
    *_, (_, statistics), (p_heading, p_values) = columns.items()
    adjustment = "single-step"
    if test is not None:
        need(isinstance(test, Call) and test.name == "adjusted", "this `test`")
        assert isinstance(test, Call)
        adjustment = context.evaluate(test.operands[0]).data.item() if test.operands else adjustment
    precision = []
    if adjustment == "single-step" and len(errors) > 1:
        largest = object.largest_statistics()
        p_values = 1 - np.searchsorted(largest, np.abs(statistics)) / len(largest)
        own = [p for p in object.model.precision if p.names("Pr(>|z|)")] or [Precision()]
        precision = [replace(own[0], figures=r"Pr\(.*", absolute=_SIMULATION_ERROR)]
    else:
        p_values = p_adjust(vec(p_values), adjustment.replace("single-step", "none")).floats()
    printouts = [Printout([object.table(columns | {p_heading: p_values})], precision=precision)]
    parts = {"coefficients": object.estimates, "sigma": errors, "tstat": statistics}
    tests: dict[str, Value] = {k: vec(v, object.names) for k, v in parts.items()}
    tests["pvalues"] = Unknown("multcomp finds these by simulation") if precision else vec(p_values)
    content = List.some({"test": List.some(tests)})
    return object.model.session.quotable(Result(lambda: printouts, content))
