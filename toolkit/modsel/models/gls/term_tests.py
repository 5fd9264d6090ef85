"""nlme's ``anova``: Wald F tests of one fit's terms, and likelihood ratios between fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from modsel.display.blocks import Block, Column, Grid, Line, Note
from modsel.display.layouts import matrix_grid
from modsel.display.numbers import fmt, rounded
from modsel.display.tables import TestTable, boundary_p_value, chi_squared_test, drops, f_test
from modsel.formula.design import INTERCEPT
from modsel.models.fit import Fit, Test
from modsel.models.gls.printing import zapped
from modsel.models.gls.problem import Problem
from modsel.models.gls.specification import CorrelationSpec, VarianceSpec
from modsel.models.wald_tests import wald_statistics
from modsel.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class WaldTests(TestTable):
    """F tests of a GLS fit's terms."""

    def blocks(self) -> Sequence[Block]:
        df = matrix_grid(self.rows, {"numDF": self.columns["Df"].astype(int)}).columns[0]
        columns = [df, zapped("F-value", self.columns["F"]), _p_values(self.columns["Pr(>F)"])]
        return [*self.heading, Grid(self.rows, columns)]


@dataclass(frozen=True, eq=False)
class RatioTests(TestTable):
    """Likelihood ratio tests between GLS fits."""

    def blocks(self) -> Sequence[Block]:
        given, places = self.columns, range(1, len(self.rows) + 1)
        shown = {"Model": list(places), "df": given["npar"].astype(int).tolist()}
        shown |= {name: given[name] for name in ("AIC", "BIC", "logLik")}
        columns = list(matrix_grid(self.rows, shown).columns)
        if (tested := ~np.isnan(given["Chisq"])).any():
            labels = [f"{i - 1} vs {i}" * bool(tested[i - 1]) for i in places]
            ratios = matrix_grid(self.rows, {"L.Ratio": given["Chisq"]}, na="").columns[0]
            columns += [Column("Test", labels), ratios, _p_values(given["Pr(>Chisq)"])]
        return [*self.heading, Grid(self.rows, columns)]


def _p_values(values: Floats) -> Column:
    shown = rounded(values, 4)
    cells = [
        "" if np.isnan(exact) else cell if value else "<.0001"
        for exact, value, cell in zip(values, shown, fmt(shown), strict=True)
    ]
    return Column("p-value", cells, values.tolist())


def term_tests(fit: Fit, type: int, test: Test | None) -> TestTable:
    """Test each term after those before it, those that do not contain it, or all the others."""
    formula = fit.model.formula
    intercept = formula.intercept and type != 2
    statistic, df = wald_statistics(fit.parameters, [*[()] * intercept, *formula.terms], type)
    rows = [*[INTERCEPT] * intercept, *formula.labels]
    if test in ("Chisq", "LRT"):
        columns = {"Df": df, "Chisq": statistic, "Pr(>Chisq)": chi_squared_test(statistic, df)}
        return TestTable([Line(f"Type {'I' * type} Wald chisquare tests")], rows, columns)
    ratio, p_value = f_test(statistic, df, 1.0, fit.df_residual)
    heading = [Line(f"Denom. DF: {fit.df_residual} ")]
    return WaldTests(heading, rows, {"Df": df, "F": ratio, "Pr(>F)": p_value})


def comparison(
    given: Sequence[Fit], problems: Sequence[Problem | None], test: Test | None
) -> TestTable | None:
    """Compare fits in the order given: by REML if all are, with the same columns, else by ML."""
    if any(
        problem is None and fit.boundaries for fit, problem in zip(given, problems, strict=True)
    ):
        return None
    designs = {(frozenset(fit.parameters.keys), fit.model.formula.offsets) for fit in given}
    methods = {fit.likelihood.method for fit in given}
    keeps_method = methods == {"ML"} or (
        methods == {"REML"}
        and (
            len(designs) == 1
            or given[0].model.conventions.follows_r(
                "R compares REML fits with different fixed effects, so their units decide."
            )
        )
    )
    fits = given if keeps_method else [fit.by_ml() for fit in given]
    heading: list[Block] = (
        [] if keeps_method else [Note("The models were refitted by maximum likelihood.")]
    )
    k, loglik = np.array([float(fit.k) for fit in fits]), np.array([fit.loglik for fit in fits])
    df = np.abs(drops(k))
    statistic = np.where(df > 0, np.maximum(2 * drops(loglik) * np.sign(drops(k)), 0.0), np.nan)
    p_value = chi_squared_test(statistic, df)
    for i, pair in enumerate(pairwise(problems), 1):
        small, big = pair if k[i] > k[i - 1] else pair[::-1]
        if df[i] and not _is_nested(small, big):
            words = "have error structures that are not nested, so the test has no meaning"
            heading.append(Note(f"Models {i} and {i + 1} {words}. Rank them with `aictab`."))
        elif (
            df[i]
            and _gains_nugget(small, big)
            and not fits[i].model.conventions.follows_r(
                "R refers a nugget that is tested at 0 to plain χ², which overstates its p-value."
            )
        ):
            heading.append(Note("A nugget tested at 0 is referred to a mixture of χ²."))
            p_value[i] = boundary_p_value(statistic[i], int(df[i]), 1)
    columns = {
        "npar": k,
        "AIC": np.array([fit.likelihood.criterion("aic") for fit in fits]),
        "BIC": np.array([fit.likelihood.criterion("bic") for fit in fits]),
        "logLik": loglik,
        "Chisq": statistic,
        "Df": df,
        "Pr(>Chisq)": p_value,
    }
    rows = [f"fit{i + 1}" for i in range(len(fits))]
    return RatioTests(heading, rows, columns, [fit.formula for fit in fits])


def _gains_nugget(small: Problem | None, big: Problem | None) -> bool:
    return (
        small is not None and big is not None and small.correlation.size == 1 < big.correlation.size
    )


def _is_nested(small: Problem | None, big: Problem | None) -> bool:
    """Tell whether the larger error structure has the smaller as a special case."""
    if small is None:
        return True
    inner = small.errors.correlated
    outer = big.errors.correlated if big else None
    if inner and not (outer and _family(inner.spec) == _family(outer.spec)):
        return False
    larger = [part.spec for part in big.errors.variance.parts] if big else []
    return all(
        any(_contains(spec, part.spec) for spec in larger) for part in small.errors.variance.parts
    )


def _family(spec: CorrelationSpec) -> object:
    serial = spec.kind in ("corAR1", "corCAR1", "corExp")
    return serial or spec.kind, set(spec.axes), set(spec.groups), spec.metric


def _contains(big: VarianceSpec, small: VarianceSpec) -> bool:
    kinds = big.kind == small.kind or (big.kind, small.kind) == ("varPower", "varFixed")
    return kinds and big.covariate == small.covariate and set(small.strata) <= set(big.strata)
