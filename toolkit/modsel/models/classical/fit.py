"""A fit with one design and one family, whose subsets of columns a solver can refit."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, ClassVar, cast

import numpy as np
import polars as pl

from modsel.data.frames import Data
from modsel.display.blocks import Block, Line, Note
from modsel.display.tables import frame_of, frozen
from modsel.errors import ModselError, check_choice, check_level
from modsel.formula.design import Design
from modsel.formula.terms import Formula
from modsel.formula.variables import some_rows
from modsel.models.classical.influence import Influence, balanced_groups, row_namer
from modsel.models.fit import Fit, IntervalMethod, Residual
from modsel.models.intervals import Intervals, wald_intervals
from modsel.models.likelihood import Likelihood
from modsel.models.parameters import Parameters
from modsel.models.prediction import Prediction, Random, Scale
from modsel.models.summary import Summary, call_line
from modsel.numerics.arrays import EPSILON, Floats, Ints
from modsel.numerics.glm.distributions import draw, log_densities
from modsel.numerics.glm.far_rows import far_rows
from modsel.rlang.nodes import Argument, Call, Name, Node, call

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from modsel.models.classical.separation import Separation
    from modsel.numerics.search.solvers import Solver


@dataclass(frozen=True, eq=False)
class ClassicalFit(Fit):
    """A fit from ``lm``, ``glm`` or ``glm_nb``."""

    design: Design

    #: Whether R treats it as a GLM: with deviance residuals, and analyses of deviance.
    generalised: ClassVar[bool]
    resampler_class = "modsel.models.classical.resampling:ColumnResampler"

    _internal: ClassVar[Sequence[str]] = (
        *("design", "generalised", "coefficients", "full_loglik", "working_weights", "call"),
        *("solver", "likelihood_problem"),
    )

    @property
    @abstractmethod
    def coefficients(self) -> Parameters:
        """The solution, with its covariance at a dispersion of 1."""

    @property
    @abstractmethod
    def deviance(self) -> float:
        """For a linear model, the residual sum of squares."""

    @property
    @abstractmethod
    def null_deviance(self) -> float: ...

    @property
    @abstractmethod
    def dispersion(self) -> float:
        """The residual variance, or its counterpart; 1 where the family fixes it."""

    @property
    @abstractmethod
    def full_loglik(self) -> float:
        """The log-likelihood; for a quasi family, that of the family behind it."""

    @property
    @abstractmethod
    def linear_predictor(self) -> Floats: ...

    @property
    @abstractmethod
    def working_weights(self) -> Floats: ...

    @property
    @abstractmethod
    def call(self) -> Call:
        """The R call that makes this fit."""

    @abstractmethod
    def solver(self, design: Design | None = None, *, fixed_theta: bool = False) -> "Solver":
        """Prepare to fit subsets of a design's columns, by default this fit's, in the same way."""

    @abstractmethod
    def _summary_body(self) -> list[Block]: ...

    @property
    def theta(self) -> float | None:
        """The negative binomial's θ: the variance is μ + μ²/θ."""
        return None

    @property
    def theta_se(self) -> float | None:
        return None

    @property
    def separation(self) -> "Separation | None":
        """The limit of a GLM some of whose coefficients diverge."""
        return None

    @property
    def likelihood_problem(self) -> str | None:
        return None

    @cached_property
    def rank(self) -> int:
        return int(np.count_nonzero(self.coefficients.kept))

    @property
    def k(self) -> int:
        return self.rank + self.family.extra_parameters

    @property
    def df_residual(self) -> int:
        return self.nobs - self.rank

    @property
    def df_null(self) -> int:
        return self.nobs - self.design.intercept

    @property
    def names(self) -> tuple[str, ...]:
        return self.design.names

    @cached_property
    def likelihood(self) -> Likelihood:
        family, quasi = self.family, bool(self.family.quasi)
        if quasi and not family.discrete:
            value = float(family.quasi_loglik(self.observed, self.deviance, self.fitted))
        else:
            value = self.full_loglik
        return Likelihood(
            value=value,
            k=self.rank if quasi else self.k,
            nobs=self.nobs,
            discrete=family.discrete,
            method="quasi" if quasi else "ML",
            free_dispersion=not quasi and family.extra_parameters > 0,
            problem=self.likelihood_problem,
        )

    @property
    def _parameters(self) -> Parameters:
        df = self.df_residual if self.family.estimates_dispersion else np.inf
        return self.coefficients.with_errors(df, self.dispersion)

    @property
    def explained_share(self) -> float:
        if self.family.has_pulling_zeros(self.observed):
            return np.nan
        return 1 - self.deviance / (self.null_deviance or np.nan)

    @property
    def follows_link(self) -> bool:
        return True

    def mean(self, data: Data | None, scale: Scale, random: Random = "groups") -> Prediction:
        found = self.linear_prediction(data)
        if self.separation:
            found = replace(found, value=self.separation.limit(found, new=data is not None))
        return found if scale == "link" else found.to_response(self.link)

    def log_density(self, data: Data | None, weights: Floats | None = None) -> Floats:
        self._need_distribution()
        mu = self.mean(data, "response").value
        return log_densities(self.family, self.observe(data, weights), mu, self.dispersion)

    def simulate(self, rng: "np.random.Generator", count: int) -> Floats:
        self._need_distribution()
        return draw(self.family, self.observed, self.fitted, self.dispersion, rng, count)

    def _need_distribution(self) -> None:
        if self.family.quasi or self.likelihood_problem:
            raise ModselError(
                self.likelihood_problem
                or f"A {self.family.name} model has a mean and a variance, but no distribution. "
                "Fit a family that has one, such as the negative binomial or the beta-binomial."
            )

    @cached_property
    def fitted(self) -> Floats:
        """The fitted means. That of a row of weight 0 can lie outside the family's range."""
        with np.errstate(all="ignore"):
            return frozen(self.link.inverse(self.linear_predictor))

    @cached_property
    def leverage(self) -> Floats:
        hat = self._unscaled_variances() * self.working_weights
        hat[hat > 1 - 1000 * EPSILON] = 1.0
        near = np.flatnonzero((hat > 0.999) & (hat < 1))
        for rows in (near[start : start + 100] for start in range(0, len(near), 100)):
            hat[rows[1 - hat[rows] < self._leverage_error(rows)]] = 1.0
        return frozen(hat)

    def _leverage_error(self, rows: Ints) -> Floats:
        """Bound the rounding in some rows' leverage, which a predictor far from 0 magnifies."""
        values = some_rows(self.frame.values, rows)
        errors = np.nan_to_num(self.coefficients.std_errors)
        sizes = errors @ np.abs(self.design.columns(values, len(rows)))
        return 100 * EPSILON * sizes * np.sqrt(self.working_weights[rows])

    def _unscaled_variances(self) -> Floats:
        """Return the variance of each row's linear predictor, at a dispersion of 1."""
        return self.design.by_blocks(self.coefficients.variance_at)

    def response_variance(self) -> Floats:
        with np.errstate(divide="ignore"):
            return self.dispersion * self.family.variance(self.fitted) / self.observed.weights

    @np.errstate(all="ignore")
    def residuals(self, kind: Residual | None = None) -> Floats:
        """Return residuals of one of R's kinds: response, working, pearson or deviance.

        As in R, the default is ``"response"`` for a linear model and otherwise ``"deviance"``.
        """
        kind = kind or ("deviance" if self.generalised else "response")
        check_choice("kind", kind, ["response", "working", "pearson", "deviance"])
        observed, family, mu = self.observed, self.family, self.fitted
        raw = observed.y - mu
        if kind == "response":
            return raw
        if kind == "working":
            return raw / family.link.slope(self.linear_predictor, mu)
        if kind == "pearson":
            weighted = raw * np.sqrt(observed.weights / family.variance(mu))
        else:
            squares = 2 * observed.weights * family.half_deviances(observed, mu)
            if not family.conventions.as_r and (
                far := far_rows(family, observed, self.linear_predictor, mu)
            ):
                squares += far.deviances
            weighted = np.sign(raw) * np.sqrt(np.maximum(squares, 0.0))
        return np.where(observed.weights > 0, weighted, 0.0)

    def confint(self, level: float = 0.95, method: IntervalMethod = "profile") -> Intervals:
        """Return R's ``confint``, or with ``method="wald"`` its ``confint.default``."""
        check_choice("method", method, ["profile", "wald"])
        if self.family.estimates_dispersion and not self.df_residual:
            raise ModselError(
                f"`{self.formula}` has as many coefficients as rows ({self.nobs}), so nothing is "
                "left to estimate their errors from. Fit fewer terms."
            )
        if method == "profile":
            check_level(level)
            return self._profile_intervals(level)
        notes = [self.separation.message] if self.separation else []
        return replace(wald_intervals(self.parameters, level, np.inf), notes=notes)

    def _profile_intervals(self, level: float) -> Intervals:
        """A linear model's profile gives the exact t interval."""
        return wald_intervals(self.parameters, level, self.df_residual)

    def summary(self) -> Summary:
        """Return R's ``summary``."""
        notes = self.notes
        if self.full_loglik == np.inf and self.df_residual:
            notes.append(Note("The fit is exact, so its errors and tests reflect only rounding."))
        printout = (*notes, Line("\nCall:"), self._call_line, *self._summary_body())
        return Summary(cast(pl.DataFrame, self.parameters.deferred_table()), printout)

    @property
    def _influence(self) -> Influence:
        return Influence(
            deviance_residuals=self.residuals("deviance"),
            pearson_residuals=self.residuals("pearson"),
            leverage=np.where(self.observed.weights > 0, self.leverage, np.nan),
            dispersion=self.dispersion,
            known_dispersion=self.family.name in ("binomial", "poisson"),
            deviance=self.deviance,
            df_residual=self.df_residual,
            rank=self.rank,
        )

    def augment(self) -> pl.DataFrame:
        """Return the complete rows of the data, with what the fit says about each.

        The added columns are ``row`` (counted from 1), and R's ``fitted``, ``residuals``,
        ``hatvalues``, ``rstandard``, ``rstudent`` and ``cooks.distance``. The last three are null
        where the leverage is 1, and the last four where the weight is 0. A column of the data that
        has one of the added names gains the suffix ``_data``.
        """
        influence = self._influence
        added = frame_of(
            row=self.rows + 1,
            fitted=self.fitted,
            residual=self.residuals(),
            leverage=influence.leverage,
            std_residual=influence.standardised(influence.deviance_residuals),
            student_residual=influence.studentised,
            cooks_distance=influence.cooks_distance,
        )
        return self.frame.with_columns(added)

    def plot(self) -> "Figure":
        """Draw panels 1, 2, 3 and 5 of R's ``plot`` of a fit."""
        from modsel.display.diagnostic_plots import Diagnostics, diagnostic_plot

        shown = np.flatnonzero((self.observed.weights > 0) & np.isfinite(self.linear_predictor))
        if not (self.df_residual and len(shown)):
            raise ModselError(
                f"`{self.formula}` fits every row exactly, so it has no residuals to plot. "
                "Fit fewer terms."
            )
        influence, name_of = self._influence, row_namer(self.frame)
        values = Diagnostics(
            fitted=self.linear_predictor[shown],
            residuals=self.residuals("pearson" if self.generalised else "response")[shown],
            standardised=influence.standardised(influence.pearson_residuals)[shown],
            quantile_residuals=influence.standardised(influence.deviance_residuals)[shown],
            leverage=self.leverage[shown],
            cooks_distance=influence.cooks_distance[shown],
            rank=self.rank,
            generalised=self.generalised,
            name_of=lambda position: name_of(int(self.rows[shown[position]])),
            groups=balanced_groups(self.design, self.leverage, shown),
        )
        return diagnostic_plot(values, f"{self.call.name}({self.formula})")

    @property
    def _call_line(self) -> Line:
        whole = self.call
        return _printed_call(whole.function, self.design.formula, whole.arguments[1:])

    def _call(self, function: str, before: Mapping[str, Node], after: Mapping[str, Node]) -> Call:
        arguments = {"formula": self.design.formula.typed, **before, "data": Name("data")}
        if self.frame.weights_node is not None:
            arguments["weights"] = self.frame.weights_node
        return call(function, **arguments, **after)


@lru_cache(maxsize=64)
def _printed_call(function: Node, formula: Formula, others: tuple[Argument, ...]) -> Line:
    """A formula that is fitted again and again is written out once, as it is parsed once."""
    return call_line(Call(function, (Argument(formula.typed, "formula"), *others)))
