"""The methods paragraph of a paper, written from what ``select`` really did."""

from collections.abc import Iterator

import numpy as np

from modsel import __version__
from modsel.display.numbers import number
from modsel.errors import in_words
from modsel.models.fit import Fit
from modsel.rlang.deparser import deparse
from modsel.workflow.findings import Findings

_CRITERIA = {
    "aic": "Akaike's information criterion",
    "aicc": "Akaike's information criterion corrected for small samples",
    "bic": "the Bayesian information criterion",
}
#: Each work, under the words by which the paragraph cites it.
_WORKS = {
    "Burnham and Anderson 2002": "Burnham, K. P. and Anderson, D. R. (2002). Model Selection and "
    "Multimodel Inference, 2nd edition. Springer.",
    "Dunn and Smyth 1996": "Dunn, P. K. and Smyth, G. K. (1996). Randomized quantile residuals. "
    "Journal of Computational and Graphical Statistics 5, 236–244.",
    "Ferrari and Cribari-Neto 2004": "Ferrari, S. L. P. and Cribari-Neto, F. (2004). Beta "
    "regression for modelling rates and proportions. Journal of Applied Statistics 31, 799–815.",
    "Fox and Monette 1992": "Fox, J. and Monette, G. (1992). Generalized collinearity diagnostics. "
    "Journal of the American Statistical Association 87, 178–183.",
    "Lambert 1992": "Lambert, D. (1992). Zero-inflated Poisson regression, with an application to "
    "defects in manufacturing. Technometrics 34, 1–14.",
    "Mullahy 1986": "Mullahy, J. (1986). Specification and testing of some modified count data "
    "models. Journal of Econometrics 33, 341–365.",
    "Pinheiro and Bates 2000": "Pinheiro, J. C. and Bates, D. M. (2000). Mixed-Effects Models in S "
    "and S-PLUS. Springer.",
}
#: The source of a kind of model, by words in its title.
_SOURCES = {
    "zero-inflated Poisson": "Lambert 1992",
    "Poisson hurdle": "Mullahy 1986",
    "negative binomial hurdle": "Mullahy 1986",
    "beta regression": "Ferrari and Cribari-Neto 2004",
    "generalised least squares": "Pinheiro and Bates 2000",
    "linear mixed": "Pinheiro and Bates 2000",
}
#: nlme's names for error structures, which a title holds, in a reader's words.
_STRUCTURES = {
    "corCompSymm": "equal correlation within groups",
    "corAR1": "first-order autoregressive correlation",
    "corCAR1": "first-order autoregressive correlation in continuous time",
    "corExp": "exponential spatial correlation",
    "corGaus": "Gaussian spatial correlation",
    "corSpher": "spherical spatial correlation",
    "corRatio": "rational quadratic spatial correlation",
    "varIdent": "a variance for each group",
    "varPower": "a variance that is a power of a covariate",
    "varExp": "a variance that is exponential in a covariate",
    "varFixed": "a variance proportional to a covariate",
}


def methods_paragraph(result: Findings) -> str:
    """Describe the analysis in plain text."""
    parts = (_model, _fitting, _rows, _checks, _search, _inference)
    sentences = [sentence for part in parts for sentence in part(result)]
    return " ".join([*sentences, f"Computations used modsel {__version__}."])


def references(paragraph: str) -> list[str]:
    """List the works that a paragraph cites."""
    return [work for citation, work in _WORKS.items() if citation in paragraph]


def kind_of_model(result: Findings, *, cite: bool = False) -> str:
    """Name the class, with its article. Listed models can be of several."""
    kinds = []
    for title in result.models.catalogue.titles(result.models.order):
        sources = [f" ({work})" for words, work in _SOURCES.items() if cite and words in title]
        name = title.replace("quasip", "quasi-p").replace("poisson", "Poisson")
        kinds.append(f"{'an' if name[0] in 'aeiou' else 'a'} {name}{''.join(sources)}")
    return " or ".join(kinds)


def group_counts(fit: Fit) -> list[str]:
    """Say how many groups each grouping of a mixed model has."""
    return [f"{count:,} levels of {name}" for name, count in fit.group_counts.items()]


def _model(result: Findings) -> Iterator[str]:
    full = result.full
    title, subject = full.model.title, full.response
    if event := full.event:
        subject = f"the probability that {full.response} was {' or '.join(event)}"
    elif full.frame.variables[full.response].logical and full.family.distribution == "binomial":
        subject = f"the probability of {full.response}"
    node = full.frame.weights_node
    weighted = "" if node is None else f", weighted by {deparse(node)}"
    yield f"We modelled {subject} by {kind_of_model(result, cite=True)}{weighted}."
    if structures := [words for name, words in _STRUCTURES.items() if f"{name}(" in title]:
        yield f"The errors had {in_words(structures)}."
    if len(result.formulas) > 1:
        which = "the model with all their terms" if result.full_has_every_term else "the largest"
        yield f"We compared {len(result.formulas):,} candidate models."
        yield f"As the full model, for checks, we took {which}: {full.formula}."
    else:
        yield f"The full model was {full.formula}."
    if groups := group_counts(full):
        yield f"Random effects varied among {in_words(groups)}."
    parts = full.parameters.parts
    if "zero" in parts:
        zeros = "a zero" if "hurdle" in title else "a structural zero"
        yield f"In the full model, the probability of {zeros} had {_own_terms(full, 'zero')}."
    if "dispersion" in parts and parts["dispersion"].formula.terms:
        name = "precision" if full.distribution == "beta" else "dispersion"
        yield f"In the full model, the {name} had {_own_terms(full, 'dispersion')}."


def _own_terms(full: Fit, part: str) -> str:
    labels = next(d.formula.labels for name, d in full.parameters.parts.items() if name == part)
    return f"terms of its own ({', '.join(labels)})" if labels else "an intercept alone"


def _fitting(result: Findings) -> Iterator[str]:
    full = result.full
    if result.instead_of_reml:
        yield (
            "Models were fitted by maximum likelihood, because REML likelihoods of different fixed "
            "effects cannot be compared."
        )
    elif full.group_counts:
        using = f", using {full.model.approximation}" if full.model.approximation else ""
        yield f"Models were fitted by maximum likelihood{using}."
    if group_counts(full) and not result.formulas:
        yield "Every candidate had the same random effects."


def _rows(result: Findings) -> Iterator[str]:
    full, lost = result.full, []
    if full.left_out:
        variables = in_words(list(full.left_out.by_variable))
        lost.append(f"{len(full.left_out):,} with missing values (in {variables})")
    if weightless := full.frame.count - full.nobs:
        lost.append(f"{weightless:,} with zero weight")
    after = f", after excluding {in_words(lost)}" if lost else ""
    yield f"All models were fitted to the same {full.nobs:,} observations{after}."


def _checks(result: Findings) -> Iterator[str]:
    checks = result.checks
    if any(check.check == "distribution" for check in checks.checks):
        yield "We checked the full model by simulated quantile residuals (Dunn and Smyth 1996)."
    if checks.vif:
        table = checks.vif.table
        largest = format(max(table["adjusted"]) ** 2, ".2f")
        if (table["df"] > 1).any():
            measure = "generalised variance inflation factor (GVIF^(1/df); Fox and Monette 1992)"
        else:
            measure = "variance inflation factor"
        yield f"Among the main effects, the largest {measure} was {largest}."
    if test := checks.overdispersion:
        yield (
            f"The full model's dispersion, estimated as Pearson's χ² over its {test.df:,} residual "
            f"degrees of freedom, was ĉ = {test.c_hat:.2f}."
        )


def _search(result: Findings) -> Iterator[str]:
    search, models, criterion = result.search, result.models, result.models.criterion
    named = _CRITERIA[criterion.kind]
    if criterion.c_hat:
        named = f"the quasi-likelihood form of {named}, with ĉ = {criterion.c_hat:.2f}"
    named += f" ({criterion.label})"
    if len(models) == 1:
        yield f"There was one candidate, which we scored by {named}."
    elif search.name == "hypotheses":
        yield f"We ranked the candidates by {named}."
    elif search.name == "all":
        yield f"We ranked all {len(models):,} admissible subsets of its terms by {named}."
    elif search.name == "best":
        how = "an exact branch-and-bound search" if search.proved else "a search of limited time"
        yield f"We retained the {len(models):,} best subsets of its terms by {named}, from {how}."
    else:
        yield (
            f"We selected terms stepwise in both directions by {named}, starting from the "
            f"{'full' if search.from_full else 'smallest'} model, and retained the {len(models):,} "
            "models that were on the path or one step from its end."
        )
    limits, rules = search.limits, []
    if not result.formulas and any(len(term) > 1 for term in result.full.model.formula.terms):
        rules.append("included an interaction only with the terms that it contains")
    if search.fixed:
        rules.append(f"always included {in_words(search.fixed)}")
    if limits.max_terms is not None:
        rules.append(f"had at most {limits.max_terms} term{'s' * (limits.max_terms != 1)}")
    if limits.max_cor is not None:
        rules.append(f"never combined predictors with |r| above {limits.max_cor:g}")
    if limits.subset is not None:
        text = isinstance(limits.subset, str)
        rules.append(f"met the condition {limits.subset}" if text else "met a further condition")
    if rules:
        yield f"Candidate models {in_words(rules)}."
    if unranked := int(np.isnan(models.weights).sum()):
        yield f"The criterion was undefined for {unranked:,} of them, which were given no weight."


def _inference(result: Findings) -> Iterator[str]:
    average = result.average
    weights = "Schwarz" if result.models.criterion.kind == "bic" else "Akaike"
    rule = {
        "full": "across all these models, with a coefficient taken as zero where it was absent",
        "conditional": "across the models that contained them",
    }[average.kind]
    yield (
        f"We measured each term's importance as the sum of the {weights} weights of the models "
        f"containing it, and averaged coefficients by the same weights {rule} "
        f"({average.kind} averaging)."
    )
    yield (
        f"We report {number(100 * average.level)}% confidence intervals from adjusted "
        "unconditional standard errors, which include the variation among models (Burnham and "
        "Anderson 2002)."
    )
    if result.show_slopes and not result.why_no_slopes:
        yield (
            "We summarised each predictor by its average marginal effect on the response, "
            "averaged across all the models."
        )
    if result.predictions is not None:
        yield "Predictions were averaged on the response scale."
