"""How well a GLM fits: overdispersion, and the counterparts of R²."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal

import numpy as np
import polars as pl
from scipy import special

from modsel.display.blocks import Block, Column, Grid, Line, Note
from modsel.display.layouts import matrix_grid
from modsel.display.numbers import fmt, pval
from modsel.display.result import Result
from modsel.display.tables import frame_of
from modsel.errors import ModselError, check_choice
from modsel.inference.comparable import check_fit
from modsel.models.fit import Fit, check_deviance
from modsel.numerics.arrays import Ints


def c_hat(
    fit: Fit, method: Literal["pearson", "deviance", "farrington", "fletcher"] = "pearson"
) -> float:
    """Estimate ĉ: how many times the counts' variance exceeds what their family allows.

    Matches ``AICcmodavg::c_hat``, and also takes the quasi families and the negative binomial.
    For the binomial, the two corrections follow their papers: AICcmodavg 2.3.4 omits a factor.
    Unlike in R, a table of frequencies gives the answer of its rows written out.

    Parameters
    ----------
    fit : Fit
    method : {"pearson", "deviance", "farrington", "fletcher"}
        Pearson's statistic or the deviance over the residual degrees of freedom, or Pearson's
        with Farrington's (1995) or Fletcher's (2012) correction for sparse counts.

    Returns
    -------
    float

    Raises
    ------
    ModselError
        If the response is not a count, or is one 0/1 trial in each row, which cannot show
        overdispersion.

    Examples
    --------
    >>> import modsel as ms
    >>> counts = {"seedlings": [1, 3, 2, 7, 9, 4, 19, 2, 11], "light": [1, 2, 3, 5, 8, 2, 7, 4, 3]}
    >>> round(ms.c_hat(ms.glm("seedlings ~ light", counts, "poisson")), 2)
    3.07
    """
    check_choice("method", method, ["pearson", "deviance", "farrington", "fletcher"])
    _check_counts(fit)
    df = dispersion_df(fit)
    if method == "deviance":
        check_deviance(fit)
        return float(np.square(fit.residuals("deviance")).sum()) / df
    if method == "pearson":
        return fit.pearson / df
    if not fit.follows_link or fit.boundaries:
        raise ModselError(f'The {method} correction is for GLMs. Use `method="pearson"`.')
    # Both corrections rest on V'(μ)/V(μ). A complex step gives that slope exactly, for any family.
    counted = fit.observed.weights > 0
    mu = fit.fitted[counted]
    variance = fit.family.variance(mu + 1e-30j * mu)
    repeats = row_counts(fit)
    gaps = repeats[counted] * (fit.observed.y[counted] - mu)
    skew = float(variance.imag / (1e-30 * mu * variance.real) @ gaps)
    if method == "farrington":
        return (fit.pearson - skew) / df
    return fit.pearson / df / (1 + skew / repeats.sum())


def frequencies(fit: Fit) -> Ints | None:
    """Return the weights, if they say how often each row was seen.

    They do not if the response is a rate or a binomial proportion, nor in a quasi family or a
    continuous GLM, which take them as precisions.
    """
    discrete = fit.likelihood.discrete
    if not (discrete or fit.weights_are_frequencies) or fit.likelihood.method == "quasi":
        return None
    if (weights := fit.frame.weights) is None or weights.max() <= 1:
        return None
    whole = [weights, fit.observed.y] if discrete and fit.observed.trials is None else [weights]
    return weights.astype(int) if np.array_equal(whole, np.rint(whole)) else None


def row_counts(fit: Fit) -> Ints:
    """Return how many observations each row stands for."""
    counted, found = fit.observed.weights > 0, frequencies(fit)
    caution = "R counts each row of a table of frequencies as one observation, whatever its weight."
    if found is None or fit.model.conventions.follows_r(caution):
        return counted.astype(int)
    return found * counted


def dispersion_df(fit: Fit) -> int:
    """Return the residual degrees of freedom, with a row counted as often as its frequency."""
    return fit.df_residual + int(row_counts(fit).sum()) - fit.nobs


def _check_counts(fit: Fit) -> None:
    check_fit(fit)
    family = fit.family
    if not (fit.likelihood.discrete or family.quasi):
        raise ModselError(
            f"Overdispersion concerns counts, but `{fit.formula}` is a {fit.distribution} model, "
            "which estimates its own variance. See `fit.summary()`."
        )
    single = (fit.observed.weights <= row_counts(fit)).all()
    if family.name == "binomial" and fit.observed.binary and single:
        raise ModselError(
            f"`{fit.response}` has one trial in each row, which cannot show overdispersion. "
            "Add up the rows of each group, and fit `cbind(successes, failures)`."
        )
    if not dispersion_df(fit):
        raise ModselError(
            f"`{fit.formula}` has as many coefficients as rows ({fit.nobs}), so nothing is left "
            "to estimate ĉ from. Fit fewer terms."
        )


@dataclass(frozen=True, kw_only=True)
class Overdispersion(Result):
    """Pearson's goodness-of-fit test. A small p-value says that the counts vary too much."""

    c_hat: float
    statistic: float
    df: int
    p_value: float

    @property
    def _table(self) -> pl.DataFrame:
        """One row: c_hat, statistic, df, p_value."""
        return pl.DataFrame([asdict(self)])

    def blocks(self) -> list[Block]:
        values = {"c-hat": self.c_hat, "Pearson Chisq": self.statistic, "Df": self.df}
        columns = [Column(name, fmt([value], 5), [value]) for name, value in values.items()]
        columns.append(Column("Pr(>Chisq)", pval([self.p_value]), [self.p_value]))
        return [Line("Test of overdispersion\n"), Grid([""], columns)]


def overdispersion(fit: Fit) -> Overdispersion:
    """Test whether counts vary more than their family allows, by Pearson's χ².

    The χ² distribution is a poor guide when many expected counts are below about 5.

    Parameters
    ----------
    fit : Fit
        A model of counts.

    Returns
    -------
    Overdispersion

    Examples
    --------
    >>> import modsel as ms
    >>> counts = {"seedlings": [1, 3, 2, 7, 9, 4, 19, 2, 11], "light": [1, 2, 3, 5, 8, 2, 7, 4, 3]}
    >>> round(ms.overdispersion(ms.glm("seedlings ~ light", counts, "poisson")).p_value, 3)
    0.003
    """
    ratio, df = c_hat(fit), dispersion_df(fit)
    p_value = float(special.chdtrc(df, ratio * df))
    return Overdispersion(c_hat=ratio, statistic=ratio * df, df=df, p_value=p_value)


@dataclass(frozen=True)
class PseudoR2(Result):
    """The variants that apply to a fit. ``result["nagelkerke"]`` is one of them."""

    variants: tuple[tuple[str, float], ...]
    notes: Sequence[str]

    @property
    def values(self) -> dict[str, float]:
        return dict(self.variants)

    def __getitem__(self, variant: str) -> float:
        check_choice("variant", variant, self.values)
        return self.values[variant]

    @property
    def _table(self) -> pl.DataFrame:
        """One row for each variant: variant, value."""
        return frame_of(variant=list(self.values), value=np.array(list(self.values.values())))

    def blocks(self) -> list[Block]:
        grid = matrix_grid(
            list(self.values), {"Pseudo R-squared": self.values.values()}, decimals=4
        )
        return [*map(Note, self.notes), grid]


def pseudo_r2(fit: Fit) -> PseudoR2:
    """Return the counterparts of R² for a GLM, each under its own name, for they differ widely.

    Parameters
    ----------
    fit : Fit

    Returns
    -------
    PseudoR2

    Notes
    -----
    With ℓ₀ the log-likelihood of the intercept and any offset, on the same n rows:

    - ``explained``: 1 - deviance / null deviance.
    - ``efron``: 1 - the residual over the total sum of squares of the response.
    - ``mcfadden``: 1 - ℓ/ℓ₀, and ``mcfadden_adjusted``: 1 - (ℓ - K)/ℓ₀.
    - ``cox_snell``: 1 - exp(2(ℓ₀ - ℓ)/n), and ``nagelkerke``: that over its largest possible
      value. These match ``MuMIn::r.squaredLR``.
    - ``tjur``, for a 0/1 response: the mean fitted probability of the ones less that of the zeros.

    Examples
    --------
    >>> import modsel as ms
    >>> round(ms.pseudo_r2(ms.lm("time ~ dist", ms.dataset("hills")))["explained"], 3)
    0.846
    """
    check_fit(fit)
    fit = fit.by_ml()
    counted, notes = fit.observed.weights > 0, []
    observed, fitted = fit.observed.rows(counted), fit.fitted[counted]
    y, weights = observed.y, observed.weights
    if np.ptp(y) == 0:
        raise ModselError(
            f"`{fit.response}` is the same in every row, so there is nothing to explain. "
            "Choose a response that varies."
        )
    total = weights @ (y - np.average(y, weights=weights)) ** 2
    values = {}
    if fit.explained_share is not None:
        values["explained"] = fit.explained_share
    values["efron"] = float(1 - weights @ (y - fitted) ** 2 / total)
    if math.isfinite(fit.loglik):
        null, count = _null_loglik(fit), row_counts(fit).sum()
        with np.errstate(over="ignore", divide="ignore"):
            gain, most = -np.expm1(2 * np.array([null - fit.loglik, null]) / count)
            values |= {
                "mcfadden": 1 - fit.loglik / null,
                "mcfadden_adjusted": 1 - (fit.loglik - fit.k) / null,
                "cox_snell": float(gain),
                "nagelkerke": float(gain / most),
            }
        if not fit.likelihood.discrete:
            notes.append(
                "For a continuous response, McFadden's and Nagelkerke's values change with its "
                "units. Use one of the others."
            )
    else:
        notes.append(
            "The fit has no finite likelihood, so the variants that need one are left out."
        )
    if fit.family.distribution == "binomial" and observed.binary:
        ones, zeros = (np.average(fitted, weights=weights * side) for side in (y, 1 - y))
        values["tjur"] = float(ones - zeros)
    return PseudoR2(tuple(values.items()), tuple(notes))


def _null_loglik(fit: Fit) -> float:
    formula = replace(fit.model.formula.with_terms([]), intercept=True)
    return fit.refit(formula).loglik
