"""Tests of a model's terms, and between nested models, for any class."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Literal, get_args

import numpy as np

from modsel.display.blocks import Block, Line, Note
from modsel.display.tables import TestTable, boundary_p_value, chi_squared_test, drops, f_test
from modsel.errors import ModselError, check_choice
from modsel.formula.design import Design
from modsel.inference.comparable import check_comparable, check_fit
from modsel.inference.recoding import recoded_contrasts
from modsel.models.fit import Fit, Test, response_name
from modsel.models.wald_tests import wald_statistics
from modsel.numerics.arrays import Floats
from modsel.numerics.linear.least_squares import solve
from modsel.numerics.linear.triangle import Rows, triangulate

TESTS: tuple[str, ...] = get_args(Test)
#: What each overdispersed family becomes when its extra variance is 0.
_LIMITS = {"negbin": "poisson", "nbinom1": "poisson", "betabinomial": "binomial"}
_LIMITS |= {"truncated_negbin": "truncated_poisson"}


def anova(
    fit: Fit, *others: Fit, test: Test | None = None, type: Literal[1, 2, 3] | None = None
) -> TestTable:
    """Test a model's terms, or compare nested models in the order given.

    Matches R's ``anova``, and with ``type=2`` ``car::Anova``. Models that are not fitted to the
    same rows are refused. Those fitted by REML are compared by their ML fits, and a variance that
    is tested at 0 is referred to a mixture of χ² distributions. So is the overdispersion by which
    a negative binomial model exceeds a Poisson one.

    Parameters
    ----------
    fit, *others : Fit
    test : {"F", "Chisq", "LRT", "none"}, optional
        By default F where the dispersion is estimated and χ² otherwise; as in car, a GLM's type II
        tests are χ².
    type : {1, 2, 3}, optional
        Test each term after those before it, after all that do not contain it, or after all the
        others, with each factor's effects summing to 0 whatever the fit's own coding. By default 1,
        or for ``lmer`` 3, as in R.

    Returns
    -------
    TestTable

    Examples
    --------
    >>> import modsel as ms
    >>> ms.anova(ms.lm("time ~ dist + climb", ms.dataset("hills"))).table["df"].to_list()
    [1, 1, 32]
    """
    check_fit(fit)
    check_choice("test", test or "none", TESTS)
    check_choice("type", 1 if type is None else type, [1, 2, 3])
    if others and type not in (None, 1):
        raise ModselError(
            "Type II and III tests are of one model's terms. Pass one fit, or omit `type`."
        )
    if others:
        return _between([fit, *others], test)
    if type in (2, 3) and not fit.terms:
        raise ModselError(f"`{fit.formula}` has no term to test. Fit at least one.")
    if own := fit.own_term_tests(type, test):
        return own
    return _wald_tests(fit, type, test) if type in (2, 3) else _sequential(fit.by_ml())


def _sequential(fit: Fit) -> TestTable:
    """Add the terms one at a time, and test each by its likelihood ratio."""
    formula = fit.model.formula
    fits = [fit.refit(formula.with_terms(formula.terms[:i])) for i in range(len(formula.terms))]
    title = f"Likelihood ratio tests, terms added sequentially\n\nResponse: {response_name(fit)}"
    return TestTable([Line(title)], ["NULL", *fit.terms], _likelihood_ratios([*fits, fit]))


def _wald_tests(fit: Fit, type: int, test: Test | None) -> TestTable:
    """Test each term by itself, or for type II by what it adds to those that contain it."""
    parameters, terms = fit.parameters, fit.model.formula.terms
    if type == 3 and (contrasts := fit.contrasts_for_type_three()):
        parameters = recoded_contrasts(fit, contrasts)
    statistic, df = wald_statistics(parameters, terms, type)
    columns = {"Chisq": statistic, "Df": df, "Pr(>Chisq)": chi_squared_test(statistic, df)}
    if test == "F":
        ratio, p_value = f_test(statistic, df, 1.0, fit.nobs - fit.rank)
        columns = {"Df": df, "F": ratio, "Pr(>F)": p_value}
    title = f"Type {'I' * type} Wald {'F' if test == 'F' else 'chisquare'} tests"
    heading = Line(f"Analysis of Deviance Table ({title})\n\nResponse: {response_name(fit)}")
    return TestTable([heading], fit.terms, columns)


def _between(given: list[Fit], test: Test | None) -> TestTable:
    check_comparable({f"model {i}": fit for i, fit in enumerate(given, 1)})
    kinds = {(fit.distribution, fit.link.name) for fit in given}
    limits = {(_LIMITS.get(name, name), link) for name, link in kinds}
    # R's own table for GLMs subtracts deviances, which mean nothing between families.
    if given[0].model.conventions.as_r and given[0].explained_share is not None:
        limits = kinds
    if len(limits) > 1 or len(kinds - limits) > 1:
        raise ModselError(
            "Models with different families or links are not nested, so `anova` cannot test them: "
            f"{', '.join(map(' with '.join, sorted(kinds)))}. Rank them with `aictab`."
        )
    own = (fit.own_comparison(given, test) for fit in given if len(kinds) == 1)
    if table := next(filter(None, own), None):
        by_formula = {fit.formula: fit for fit in given}
        in_order = [by_formula[formula] for formula in table.models or ()]
    else:
        in_order = sorted(given, key=lambda fit: fit.k)
        table = _likelihood_ratio_table(in_order)
    return replace(table, heading=[*_nesting_notes(in_order), *table.heading])


def _likelihood_ratio_table(given: Sequence[Fit]) -> TestTable:
    """Lay out the tests as lme4 does."""
    fits, rows = [fit.by_ml() for fit in given], [str(i + 1) for i in range(len(given))]
    heading: list[Block] = []
    if any(fit.likelihood.method == "REML" for fit in given):
        heading.append(Note("The models were refitted by maximum likelihood."))
    if any(big.k > small.k and _at_boundary(small, big) for small, big in pairwise(fits)):
        heading.append(Note("A parameter tested at its limit is referred to a mixture of χ²."))
    heading.append(Line("Models:"))
    titles = [f" ({fit.model.title})" for fit in fits]
    # Formulas show random terms and zero parts, but neither a family nor an error structure.
    hidden = len({fit.distribution for fit in fits}) > 1 or any("(" in t[2:] for t in titles)
    for row, fit, title in zip(rows, fits, titles, strict=True):
        heading.append(Line(f"{row}: {fit.formula}{title * hidden}", code=True))
    return TestTable(heading, rows, _likelihood_ratios(fits), [fit.formula for fit in fits])


def _likelihood_ratios(fits: Sequence[Fit]) -> dict[str, Floats]:
    k = np.array([float(fit.k) for fit in fits])
    loglik = np.array([fit.loglik for fit in fits])
    df, statistic = -drops(k), np.maximum(-2 * drops(loglik), 0.0) / (fits[-1].c_hat or 1.0)
    p_value = chi_squared_test(statistic, df)
    for i, (small, big) in enumerate(pairwise(fits), 1):
        if count := min(_at_boundary(small, big), int(df[i])):
            p_value[i] = boundary_p_value(statistic[i], int(df[i]), count)
    return {
        "npar": k,
        "AIC": np.array([fit.likelihood.criterion("aic") for fit in fits]),
        "BIC": np.array([fit.likelihood.criterion("bic") for fit in fits]),
        "logLik": loglik,
        "-2*log(L)": -2 * loglik,
        "Chisq": statistic,
        "Df": df,
        "Pr(>Chisq)": p_value,
    }


def _boundaries(fit: Fit) -> frozenset[str]:
    overdispersed = fit.distribution in _LIMITS and fit.likelihood.free_dispersion
    return fit.boundaries | ({"overdispersion"} if overdispersed else set())


def _at_boundary(small: Fit, big: Fit) -> int:
    """Count the parameters that the smaller model holds at the end of their range."""
    count = len(_boundaries(big) - _boundaries(small))
    caution = "R refers a variance that is tested at 0 to plain χ², which overstates its p-value."
    return 0 if count and big.model.conventions.follows_r(caution) else count


def _nesting_notes(fits: Sequence[Fit]) -> list[Block]:
    """Point out neighbours in the table of which neither is a special case of the other."""
    return [
        Note(
            f"Models {i} and {i + 1} are not nested, so the test between them has no meaning. "
            "Rank them with `aictab`."
        )
        for i in range(1, len(fits))
        if not _is_nested(*sorted(fits[i - 1 : i + 1], key=lambda fit: fit.k))
    ]


def _is_nested(small: Fit, big: Fit) -> bool:
    outer = big.parameters.parts
    return _boundaries(small) <= _boundaries(big) and all(
        _is_spanned(design, outer[component]) if component in outer else not design.codings
        for component, design in small.parameters.parts.items()
    )


def _is_spanned(small: Design, big: Design) -> bool:
    """Tell whether one design's columns can make up the other's, and the gap between offsets."""
    same_offsets = small.formula.offsets == big.formula.offsets
    if small.frame.count != big.frame.count or (
        same_offsets and set(small.names) <= set(big.names)
    ):
        return True
    (inner, shift), (outer, base) = small.evaluate(None), big.evaluate(None)
    rows = Rows.of(np.vstack([outer, inner, shift - base, shift]), big.frame.weights)
    factor = triangulate([rows], big.intercept)
    return bool((solve(factor, 1e-9 * np.linalg.norm(factor, axis=0)).kept < big.width).all())
