"""Information criteria, of one fit or of many candidates."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias, cast, get_args, overload

import numpy as np
import polars as pl

from modsel.conventions import SAFE, Conventions
from modsel.display.blocks import Block
from modsel.display.layouts import matrix_grid
from modsel.display.result import Result
from modsel.display.tables import frame_of
from modsel.errors import ModselError, check_choice
from modsel.formula.terms import Formula
from modsel.inference.comparable import check_comparable, check_fit
from modsel.inference.goodness import dispersion_df
from modsel.models.candidates import candidates_for, for_ranking, on_common_rows
from modsel.models.fit import Fit
from modsel.models.likelihood import CriterionKind, penalty
from modsel.models.options import check_number
from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.search.goal import Goal
from modsel.numerics.search.results import Scores

CriterionName: TypeAlias = Literal["aicc", "aic", "bic", "qaicc", "qaic", "qbic"]

LABELS: dict[CriterionKind, str] = {"aic": "AIC", "aicc": "AICc", "bic": "BIC"}


class Rating(NamedTuple):
    """Candidates' K, log-likelihood and criterion, which is NaN where they cannot be ranked."""

    k: Ints
    loglik: Floats
    score: Floats

    def of(self, models: Ints | slice) -> "Rating":
        return Rating(self.k[models], self.loglik[models], self.score[models])


@dataclass(frozen=True)
class Criterion:
    """AIC, AICc or BIC at ``nobs`` rows. With ``c_hat`` it is the quasi-likelihood version.

    Attributes
    ----------
    c_hat_source : str or None
        The formula of the model that ĉ was estimated from, unless it was given.
    """

    kind: CriterionKind
    nobs: int
    c_hat: float | None = None
    conventions: Conventions = SAFE
    c_hat_source: str | None = None

    @classmethod
    def choose(
        cls, name: str, c_hat: float | None, fits: Sequence[Fit], scope: Formula | None = None
    ) -> "Criterion":
        """Settle the criterion for some fits, and for any further terms in ``scope``."""
        name = str(name).lower()
        check_choice("criterion", name, get_args(CriterionName))
        for fit in fits:
            if fit.likelihood.problem:
                fit.model.conventions.object_to(fit.likelihood.problem)
        kind = cast(CriterionKind, name.removeprefix("q"))
        plain = cls(kind, fits[0].nobs, None, fits[0].model.conventions)
        if c_hat is None and len({fit.c_hat for fit in fits}) == 1:
            c_hat = fits[0].c_hat
        quasi = any(fit.likelihood.method == "quasi" for fit in fits)
        if name == kind and (c_hat == 1 or (c_hat is None and not quasi)):
            return plain
        for fit in fits:
            if fit.likelihood.free_dispersion:
                raise ModselError(
                    f"ĉ corrects binomial and Poisson models, but `{fit.formula}` is "
                    f"{fit.distribution} and estimates its own dispersion. Use AIC, AICc or BIC."
                )
        least = 1.0 if fits[0].likelihood.discrete else 1e-300
        if c_hat is not None:
            check_number("c_hat", c_hat)
            if c_hat < least:
                raise ModselError(
                    f"`c_hat` must be at least 1, not {c_hat}. Use 1 for underdispersion."
                )
            return replace(plain, c_hat=float(c_hat))
        source = global_fit(fits, scope).with_c_hat(None)
        if (df := dispersion_df(source)) < 1:
            raise ModselError(f"`{source.formula}` leaves no rows to estimate ĉ. Pass `c_hat`.")
        estimate = max(source.pearson / df, least)
        return replace(plain, c_hat=estimate, c_hat_source=source.formula)

    @property
    def label(self) -> str:
        return ("Q" if self.c_hat else "") + LABELS[self.kind]

    @property
    def name(self) -> str:
        return self.label.lower()

    @property
    def notes(self) -> list[str]:
        """Where ĉ comes from."""
        source = f"estimated from `{self.c_hat_source}`" if self.c_hat_source else "as given"
        return [f"{self.label} uses ĉ = {self.c_hat:.4g}, {source}."] if self.c_hat else []

    def count(self, k: Ints) -> Ints:
        """Add ĉ to the models' parameters, unless it is 1 and so corrects nothing."""
        return k if self.c_hat in (None, 1) else k + (k >= 0)

    def penalty(self, k: Ints) -> Floats:
        """Return what models of K parameters pay, with ĉ; NaN where AICc is undefined."""
        n, k = self.nobs, self.count(k)
        cost = penalty(self.kind, k, n)
        caution = f"AICc is undefined for a model with {n - 1} or more parameters in {n} rows."
        if self.kind != "aicc" or k.max(initial=0) < n - 1 or self.conventions.follows_r(caution):
            return cost
        return np.where(k < n - 1, cost, np.nan)

    def rate(self, scores: Scores) -> Rating:
        loglik = scores.loglik
        score = self.penalty(scores.k) - 2 * loglik / (self.c_hat or 1.0)
        return Rating(self.count(scores.k), loglik, np.where(loglik == np.inf, np.nan, score))

    def rate_fits(self, fits: Sequence[Fit]) -> Rating:
        """Rate fits, each at its own n, which can differ from the others' only in following R."""
        own = [fit.likelihood for fit in fits]
        if len({likelihood.nobs for likelihood in own}) > 1:
            each = (self.rate_fits([fit]) for fit in fits)
            return Rating._make(map(np.concatenate, zip(*each, strict=True)))
        k = [likelihood.k for likelihood in own]
        scores = Scores.of_likelihoods([likelihood.value for likelihood in own], k, k)
        return replace(self, nobs=own[0].nobs).rate(scores)

    @property
    def goal(self) -> Goal:
        """The search for the one best subset by this criterion."""
        return Goal(self.penalty, self.c_hat or 1.0)

    def objection(self, rating: Rating, model: int) -> str:
        """Say why one of the candidates cannot be ranked."""
        k, loglik = int(rating.k[model]), rating.loglik[model]
        if self.kind == "aicc" and self.nobs <= k + 1:
            return f"K = {k} parameters need at least {k + 2} complete rows, but n = {self.nobs}"
        if loglik == np.inf:
            return f"it fits its n = {self.nobs} rows perfectly with K = {k} parameters"
        return "it cannot be fitted" if k < 0 else "its fit does not converge"


def global_fit(fits: Sequence[Fit], scope: Formula | None) -> Fit:
    """Return the fit of all the candidates' terms, whatever the order of the candidates."""

    def precedence(fit: Fit) -> tuple[int, bool, int, str, str]:
        lacks_intercept = not fit.model.formula.intercept
        return -len(fit.boundaries), lacks_intercept, -fit.rank, fit.formula, fit.link.name

    fits = sorted(fits, key=precedence)
    formulas = [*(fit.model.formula for fit in fits), *filter(None, [scope])]
    for fit in fits:
        union = own = fit.model.formula
        for formula in formulas:
            held = set(map(frozenset, union.terms))
            if new := [term for term in formula.terms if frozenset(term) not in held]:
                union = union.with_terms([*union.terms, *new], formula)
        if union is own:
            return fit
        # The fits may come from different frames, of which only some have all the columns.
        with suppress(ModselError):
            return on_common_rows(fit, union).refit(union)
    raise ModselError(
        f"ĉ comes from the model with all the candidates' terms, but `{union.text}` cannot be "
        "fitted. Pass `c_hat`."
    )


@dataclass(frozen=True, eq=False)
class CriterionTable(Result):
    """Several fits' K and criterion in the order given, as R's ``AIC(a, b)`` prints them."""

    _table: pl.DataFrame
    label: str

    def blocks(self) -> Sequence[Block]:
        models, k, scores = (column.to_list() for column in self.table)
        return [matrix_grid(models, {"df": k, self.label: scores})]


@overload
def aic(fit: Fit, *, reml: bool = False) -> float: ...
@overload
def aic(fit: Mapping[str, Fit], *, reml: bool = False) -> CriterionTable: ...
def aic(fit: Fit | Mapping[str, Fit], *, reml: bool = False) -> float | CriterionTable:
    """Return Akaike's criterion, -2ℓ + 2K; for a dict of comparable fits, a table of them.

    Matches R's ``AIC``. For a linear model, K includes the residual variance. Not comparable with
    the AIC that ``step_aic`` prints, which is ``extract_aic``.

    Parameters
    ----------
    fit : Fit or dict of Fit
    reml : bool
        Give a REML fit's own figure, as R does. By default it is that of the ML fit.

    Returns
    -------
    float or CriterionTable

    Examples
    --------
    >>> import modsel as ms
    >>> round(ms.aic(ms.lm("time ~ dist + climb", ms.dataset("hills"))), 2)
    292.22
    """
    return _evaluate("aic", fit, reml)


@overload
def aicc(fit: Fit, *, reml: bool = False) -> float: ...
@overload
def aicc(fit: Mapping[str, Fit], *, reml: bool = False) -> CriterionTable: ...
def aicc(fit: Fit | Mapping[str, Fit], *, reml: bool = False) -> float | CriterionTable:
    """Return AIC corrected for small samples, -2ℓ + 2Kn / (n - K - 1), or a table as ``aic`` does.

    Matches ``AICcmodavg::AICc``.

    Parameters
    ----------
    fit : Fit or dict of Fit
    reml : bool
        Give a REML fit's own figure, as R does. By default it is that of the ML fit.

    Returns
    -------
    float or CriterionTable

    Raises
    ------
    ModselError
        If n <= K + 1, where R returns infinity or rewards complexity.

    Examples
    --------
    >>> import modsel as ms
    >>> round(ms.aicc(ms.lm("time ~ dist + climb", ms.dataset("hills"))), 2)
    293.56
    """
    return _evaluate("aicc", fit, reml)


@overload
def bic(fit: Fit, *, reml: bool = False) -> float: ...
@overload
def bic(fit: Mapping[str, Fit], *, reml: bool = False) -> CriterionTable: ...
def bic(fit: Fit | Mapping[str, Fit], *, reml: bool = False) -> float | CriterionTable:
    """Return R's ``BIC``, -2ℓ + K log n, or a table as ``aic`` does.

    Parameters
    ----------
    fit : Fit or dict of Fit
    reml : bool
        Give a REML fit's own figure, as R does. By default it is that of the ML fit.

    Returns
    -------
    float or CriterionTable

    Examples
    --------
    >>> import modsel as ms
    >>> round(ms.bic(ms.lm("time ~ dist + climb", ms.dataset("hills"))), 2)
    298.44
    """
    return _evaluate("bic", fit, reml)


def extract_aic(fit: Fit, k: float = 2) -> float:
    """Return the AIC that ``step_aic``, ``drop1`` and ``add1`` print, with a penalty of ``k``.

    Matches the second value of R's ``extractAIC``; the first is ``fit.rank``. For a linear model
    it is n log(RSS / n) + k p, which differs from ``aic`` by a constant.

    Parameters
    ----------
    fit : Fit
    k : float

    Returns
    -------
    float

    Examples
    --------
    >>> import modsel as ms
    >>> round(ms.extract_aic(ms.lm("time ~ dist + climb", ms.dataset("hills"))), 2)
    190.9
    """
    check_fit(fit)
    check_number("k", k)
    _evaluate("aic", fit)  # refuses a fit that has no AIC
    candidates = candidates_for(fit.by_ml())
    return float(candidates.step_scores(candidates.score(candidates.fit), k)[0])


def cp(fit: Fit, full: Fit) -> float:
    """Return Mallows' Cp, RSS / s² - n + 2p, where s² is the residual variance of ``full``.

    Matches the ``cp`` of ``leaps::regsubsets``.

    Parameters
    ----------
    fit, full : Fit
        Linear models of the same rows.

    Returns
    -------
    float

    Examples
    --------
    >>> import modsel as ms
    >>> full = ms.lm("time ~ dist + climb", ms.dataset("hills"))
    >>> round(ms.cp(full.update("~ dist"), full), 1)
    30.0
    """
    check_comparable({"fit": fit, "full": full})
    residual_variance(full)
    own = candidates_for(fit)
    if not own.least_squares_columns(scores := own.score(own.fit)):
        raise ModselError("Mallows' Cp is for linear models from `lm`. For a GLM, use `aic`.")
    return float(candidates_for(full).least_squares_columns(scores)["cp"][0])


def residual_variance(full: Fit) -> float:
    """Return the variance that Mallows' Cp measures by, or refuse a model that has none."""
    own = candidates_for(full)
    if not (own.least_squares_columns(own.score(own.fit)) and np.isfinite(full.loglik)):
        raise ModselError(
            f"Mallows' Cp needs the residual variance of a linear model from `lm`, which "
            f"`{full.formula}` does not give. Use a smaller full model, or `aic`."
        )
    return full.parameters.dispersion


def _evaluate(
    kind: CriterionKind, fit: Fit | Mapping[str, Fit], reml: bool = False
) -> float | CriterionTable:
    if isinstance(fit, Mapping) and fit:
        check_comparable(fit)
        values = np.array([_evaluate(kind, one, reml) for one in fit.values()])
        k = np.array([one.k for one in fit.values()])
        return CriterionTable(frame_of(model=list(fit), k=k, **{kind: values}), LABELS[kind])
    check_fit(fit)
    assert isinstance(fit, Fit)
    conventions = fit.model.conventions
    if fit.likelihood.method == "quasi":
        conventions.object_to(
            f"A {fit.distribution} model has no {LABELS[kind]}. Rank it by QAICc with `aictab`."
        )
        return np.nan
    criterion, fit = Criterion.choose(kind, 1, [fit]), fit if reml else for_ranking(fit)
    rating = criterion.rate_fits([fit])
    if np.isnan(rating.score[0]):
        conventions.object_to(
            f"{criterion.label} is undefined for `{fit.formula}`: "
            f"{criterion.objection(rating, 0)}. Fit fewer terms."
        )
    # Under REML, a class may count other rows than n in its BIC.
    reml = fit.likelihood.method == "REML"
    return fit.likelihood.criterion(kind) if reml else float(rating.score[0])
