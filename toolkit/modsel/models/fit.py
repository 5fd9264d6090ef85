"""The two interfaces behind the whole workflow: a ``Model``, and the ``Fit`` that it gives.

Ranking, searching, averaging, resampling and every test are written against these alone. A new
class fills in the abstract members, and overrides a default to print as R does or to be faster.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeAlias, TypeVar, cast

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from modsel.conventions import SAFE, Conventions
from modsel.data.frames import Data
from modsel.display.blocks import Block, Line, Note
from modsel.display.result import Result
from modsel.display.tables import TestTable, frame_of, frozen
from modsel.errors import ModselError, ModselWarning, check_choice, listing
from modsel.formula.contrasts import Contrast
from modsel.formula.frame import LeftOut, ModelFrame, Weights
from modsel.formula.terms import Formula, Term, parse_formula
from modsel.models.back_transform import log_of_ratio, transformation
from modsel.models.intervals import Intervals, wald_intervals
from modsel.models.likelihood import Likelihood
from modsel.models.parameters import Component, Parameters, quantile
from modsel.models.prediction import (
    Combinations,
    Prediction,
    Random,
    Scale,
    check_estimable,
    combined,
    limits,
    on_scale,
)
from modsel.models.response import read_response
from modsel.models.summary import Summary, coefficient_blocks, count_figure, estimate_blocks
from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.glm.families import GAUSSIAN, Family, Response
from modsel.numerics.glm.links import Link
from modsel.numerics.linear.triangle import Rows, invert, triangle_of, triangulate
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Name, Node

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Residual: TypeAlias = Literal["response", "working", "pearson", "deviance", "normalized"]
Test: TypeAlias = Literal["F", "Chisq", "LRT", "none"]
IntervalMethod: TypeAlias = Literal["profile", "wald", "bootstrap"]
FitType = TypeVar("FitType", bound="Fit")


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """What is to be fitted, and how, but to no data yet. Its further fields are its options.

    Attributes
    ----------
    formula : Formula
        The terms that a search may add or drop. Those of a zero part are spelt ``zi(x)``, and those
        of a dispersion part ``disp(x)``. Random terms and error structures are options.
    """

    formula: Formula
    conventions: Conventions = field(default=SAFE, kw_only=True)
    #: The coding of the factors that do not get R's default.
    contrasts: Mapping[str, Contrast] | None = field(default=None, kw_only=True)

    @classmethod
    def specify(cls, formula: str | Node, columns: Sequence[str], **options: Any) -> Self:
        """Read a formula, in which ``.`` stands for ``columns``, and the options of the fitter."""
        return cls(parse_formula(formula, columns), **options)

    @abstractmethod
    def fit(self, frame: ModelFrame) -> "Fit":
        """Fit to a frame that holds ``formulas``, or refuse. Never warn: see ``Fit.remarks``."""

    @property
    def title(self) -> str:
        """What a methods section calls it, after "a"."""
        return "model"

    @property
    def text(self) -> str:
        """The whole formula, as a user would write it."""
        return self.formula.text

    @property
    def formulas(self) -> tuple[Formula, ...]:
        """The formulas whose variables a frame has to evaluate."""
        return (self.formula,)

    def frame(self, data: Data, weights: Weights = None) -> ModelFrame:
        frame = ModelFrame(self.formulas, data, weights, self.conventions)
        return frame.with_contrasts(self.contrasts) if self.contrasts else frame

    def with_formula(self, formula: Formula) -> Self:
        """Change the terms, keeping the random effects, the error structure and the options."""
        return replace(self, formula=formula)

    def with_terms(self, terms: Iterable[Term]) -> Self:
        return self.with_formula(self.formula.with_terms(terms))

    def updated(self, change: str | Node) -> Self:
        """Apply a change such as ``~ . - x``."""
        return self.with_formula(self.formula.update(change))

    @property
    def approximation(self) -> str | None:
        """What a methods section calls the approximation to its likelihood, if it needs one."""
        return None

    @property
    def part_meanings(self) -> dict[str, str]:
        """What ``zi`` and ``disp`` model. Parts that mean different things are not averaged."""
        return {}

    def by_ml(self) -> Self:
        """Return the model whose likelihood compares across terms: itself, unless it uses REML."""
        return self

    def units(self, frame: ModelFrame) -> Ints | None:
        """Number the clusters that resampling keeps whole; None if the rows are independent."""
        return None


@dataclass(frozen=True, eq=False)
class Fit(Result):
    """A fitted model of any class. It never changes.

    Attributes
    ----------
    c_hat : float or None
        The overdispersion that its errors, tests and intervals allow for, if it was taken from a
        set ranked with one.
    """

    model: Model
    frame: ModelFrame
    c_hat: float | None = field(default=None, kw_only=True)

    _internal: ClassVar[Sequence[str]] = (
        *("model", "frame", "likelihood", "parameters", "mean", "log_density", "simulate"),
        *("family", "link", "follows_link", "observed", "observe", "aliasing", "refit", "by_ml"),
        *("linear_prediction", "with_c_hat", "boundaries", "own_term_tests", "own_comparison"),
        *("information_factor", "response_variance", "row_variance", "notes", "overall"),
        *("distribution", "explained_share", "unsettled", "own_log_inflation", "combinations"),
        *("widest", "original_link", "original_response", "contrasts_for_type_three"),
        *("simulate_given_groups", "independent_residuals", "group_counts", "error_parameters"),
        *("weights_are_frequencies", "candidates_class", "resampler_class"),
    )

    # What a class has to provide.

    @property
    @abstractmethod
    def likelihood(self) -> Likelihood: ...

    @property
    @abstractmethod
    def _parameters(self) -> Parameters:
        """The coefficients and their covariance, before any ``c_hat``."""

    @abstractmethod
    def mean(self, data: Data | None, scale: Scale, random: Random = "groups") -> Prediction:
        """Predict new rows, or else the fitted ones. The link scale is that of the mean part."""

    @abstractmethod
    def log_density(self, data: Data | None, weights: Floats | None = None) -> Floats:
        """Return the log probability of each row's response, taking its group to be a new one."""

    @abstractmethod
    def simulate(self, rng: "np.random.Generator", count: int) -> Floats:
        """Draw responses like ``observed.y``, with new random effects: one row for each draw."""

    # What a class may replace.

    #: Whether a continuous response's weights count repeats of a row, and are no precisions.
    weights_are_frequencies: ClassVar[bool] = False
    #: The classes that search and resample it. They are named, so that a first fit loads neither.
    candidates_class: ClassVar[str] = "modsel.models.candidates:Candidates"
    resampler_class: ClassVar[str] = "modsel.models.resampling:Resampler"

    @property
    def family(self) -> Family:
        """The GLM family with this response's range and link, which reads the response."""
        return GAUSSIAN

    @property
    def distribution(self) -> str:
        """The family's name. Models of different distributions are never nested."""
        return self.family.name

    @property
    def follows_link(self) -> bool:
        """Whether the mean is simply the inverse link of the linear predictor."""
        return False

    @property
    def remarks(self) -> tuple[str, ...]:
        """What a reader of this fit should know. The fitter warns of each."""
        return ()

    @property
    def unsettled(self) -> bool:
        """Whether, to follow R, the fit stopped short of a maximum or of its limit."""
        return False

    @property
    def boundaries(self) -> frozenset[str]:
        """Names for the variances, and any zero part, that a simpler model sets to their limit."""
        return frozenset()

    @property
    def overall(self) -> dict[str, float]:
        """The columns of ``glance`` that are the class's own."""
        return {}

    @property
    def explained_share(self) -> float | None:
        """The share of the null deviance that the terms explain, if the class has a deviance."""
        return None

    @property
    def singular(self) -> tuple[str, ...] | None:
        """The random terms whose covariance is singular; None if the model has no random term."""
        return None

    @property
    def group_counts(self) -> Mapping[str, int]:
        """The number of groups in each grouping of the random terms."""
        return {}

    @property
    def error_parameters(self) -> dict[str, dict[str, float]]:
        """The estimates of variances and correlations, in words, under headings for a report."""
        return {}

    def simulate_given_groups(self, rng: "np.random.Generator", count: int) -> Floats:
        """Draw responses as ``simulate`` does, but about the fitted effects of the rows' groups."""
        return self.simulate(rng, count)

    def independent_residuals(self) -> Floats:
        """Return residuals of equal variance, with any correlation that the model has removed."""
        return self.residuals("pearson")

    def response_variance(self) -> Floats:
        """Return the variance of each fitted row's response, given its mean."""
        return self.simulate(np.random.default_rng(1), 1000).var(axis=0)

    def row_variance(self, data: Data | None, weights: ArrayLike | None) -> Floats | float:
        """Return the variance of new responses about their means, for a prediction interval."""
        raise ModselError(
            f'A {self.model.title} has no prediction interval. Use `interval="confidence"`.'
        )

    def own_term_tests(self, type: int | None, test: Test | None) -> TestTable | None:
        """Test the terms as R does for this class, or return None for ``anova``'s own tests."""
        return None

    def own_comparison(self, fits: Sequence["Fit"], test: Test | None) -> TestTable | None:
        """Compare fits, this among them, as R does, or return None for likelihood ratio tests."""
        return None

    def own_log_inflation(self) -> list[float] | None:
        """Return each term's log GVIF, or None for ``vif`` to work from ``information_factor``."""
        return None

    def information_factor(self, component: Component) -> Floats:
        """Return an upper triangle F whose F'F inverts the slopes' covariance, up to a factor."""
        design, own = self.parameters.parts[component], self.parameters.span(component)
        skip = int(design.intercept)
        if not self.parameters.finite[own].all():
            # Nothing is known of a diverging coefficient, so the predictors alone stand in.
            rows = Rows.of(design.columns(), self.observed.weights)
            return triangulate([rows], design.intercept)[skip:, skip:]
        # In reverse order, the slopes give a lower triangle, which reversed again is an upper one.
        return invert(triangle_of(self.parameters.root[own][skip:][::-1].T)).T[::-1, ::-1]

    # What follows from the above.

    @cached_property
    def parameters(self) -> Parameters:
        own = self._parameters
        return own.with_errors(own.df, self.c_hat) if self.c_hat else own

    @property
    def link(self) -> Link:
        return self.family.link

    @property
    def original_link(self) -> Link:
        """The link, or under the identity link a transformation in the response, as in log(y)."""
        return self._original[0]

    @property
    def original_response(self) -> str:
        """The response, with that transformation undone."""
        return self._original[1]

    @cached_property
    def _original(self) -> tuple[Link, str]:
        found = transformation(self.model.formula.variables[self.response])
        if found and self.link.name == "identity":
            return found[0], deparse(found[1])
        return self.link, self.response

    @cached_property
    def observed(self) -> Response:
        """The response, prior weights and offset of the complete rows."""
        return read_response(self.frame, self._parameters.parts["mean"].formula, self.family)

    def observe(self, data: Data | None, weights: Floats | None = None) -> Response:
        """Read the response of new rows, or else return that of the fitted ones."""
        if data is None:
            return self.observed
        formula = self.parameters.parts["mean"].formula
        return read_response(self.frame, formula, self.family, data, weights)

    @cached_property
    def aliasing(self) -> dict[Component, Floats]:
        """For each part with aliased columns, the combinations of its columns that are zero."""
        from modsel.numerics.glm.separation import unconstrained

        counted = self.observed.weights > 0
        return {
            component: unconstrained(design.columns(), counted, design.intercept)
            for component, design in self.parameters.parts.items()
            if not self.parameters.kept[self.parameters.span(component)].all()
        }

    def linear_prediction(self, data: Data | None, component: Component = "mean") -> Prediction:
        """Return one part's Xβ + offset, refusing a new row that the data cannot estimate."""
        parameters = self.parameters
        design, own = parameters.parts[component], parameters.span(component)
        jacobian, offset = design.evaluate(data)
        if data is not None and not parameters.kept[own].all():
            check_estimable(design, self.aliasing[component], jacobian, data)
        value = parameters.coef[own] @ jacobian + offset
        if len(parameters.parts) > 1:
            jacobian = np.pad(jacobian, [(own.start, len(parameters.coef) - own.stop), (0, 0)])
        return Prediction(value, jacobian)

    def combinations(
        self, data: Data | None, scale: Scale, random: Random, matrix: Floats | None
    ) -> Iterator[Combinations]:
        """Combine predictions by the columns of ``matrix``, as a set of this one model would."""
        found, parameters = self.mean(data, scale, random), self.parameters
        value, jacobian = found.value, np.where(np.isfinite(found.value), found.jacobian, np.nan)
        if matrix is not None and scale == "response" and parameters.diverging.any():
            value, jacobian = combined(value, matrix), _past_limits(value, jacobian, matrix)
        elif matrix is not None:
            value, jacobian = combined(value, matrix), combined(jacobian, matrix)
        spread = np.sqrt(parameters.dispersion) * parameters.spread_at(jacobian)
        yield Combinations(self.link, np.ones(1), value[None], spread[None], jacobian)

    @property
    def widest(self) -> Sequence["Fit"]:
        """The fits that hold all the predictors: a set of models has several."""
        return [self]

    def contrasts_for_type_three(self) -> dict[str, Contrast]:
        """Return the coding under which a main effect is an average over its interactions."""
        terms = [term for part in self.parameters.parts.values() for term in part.formula.terms]
        factors = [label for term in terms for label in term if self.frame.variables[label].levels]
        caution = "R's type III tests depend on the contrasts, and need ones that sum to 0."
        misleads = any(term[1:] and set(term) & set(factors) for term in terms)
        if self.model.conventions.follows_r(
            caution if misleads and not self.frame.contrasts else None
        ):
            return {}
        return dict.fromkeys(factors, "sum")

    def with_c_hat(self, c_hat: float | None) -> Self:
        return self if c_hat == self.c_hat else replace(self, c_hat=c_hat)

    def refit(self, formula: Formula, frame: ModelFrame | None = None) -> Self:
        """Fit other terms in the same way, to the same rows unless a frame is given."""
        fit = self.model.with_formula(formula).fit(frame or self.frame)
        return cast(Self, fit.with_c_hat(self.c_hat))

    def by_ml(self) -> Self:
        """Return this fit, or if it is by REML the same model fitted by maximum likelihood."""
        return self._refitted_by_ml if self.likelihood.method == "REML" else self

    @cached_property
    def _refitted_by_ml(self) -> Self:
        return cast(Self, self.model.by_ml().fit(self.frame))

    # What the manual shows.

    @property
    def formula(self) -> str:
        """The formula as R prints it, with ``.`` written out."""
        return self.model.text

    @property
    def response(self) -> str:
        return self.model.formula.response

    @property
    def terms(self) -> tuple[str, ...]:
        """R's term labels."""
        return self.model.formula.labels

    @property
    def names(self) -> tuple[str, ...]:
        """R's coefficient names."""
        return self.parameters.names

    @property
    def nobs(self) -> int:
        """The rows that count: those that are complete and have a positive weight."""
        return self.frame.nobs

    @property
    def left_out(self) -> LeftOut:
        """The rows that missing values removed, and the variables responsible."""
        return self.frame.left_out

    @property
    def rows(self) -> Ints:
        """The positions in the data, counted from 0, of the complete rows."""
        return frozen(self.frame.rows)

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased."""
        return int(np.count_nonzero(self._parameters.kept))

    @property
    def k(self) -> int:
        """The number of parameters as R's ``logLik`` counts them, with variances and shapes."""
        return self.likelihood.k

    @property
    def df_residual(self) -> int:
        return self.nobs - self.k

    @property
    def loglik(self) -> float:
        """The log-likelihood: NaN where there is none, and infinite for a perfect fit."""
        return np.nan if self.likelihood.method == "quasi" else self.likelihood.value

    @property
    def event(self) -> tuple[str, ...]:
        """The levels of a text or factor response that count as the event."""
        variable = self.frame.variables[self.response]
        return () if variable.logical else variable.levels[1:]

    @property
    def estimates(self) -> Floats:
        """The coefficients; NaN where aliased or diverging."""
        return self.parameters.estimates

    @property
    def std_errors(self) -> Floats:
        return self.parameters.std_errors

    @property
    def statistics(self) -> Floats:
        """Each estimate over its error: t where the dispersion is estimated, otherwise z."""
        return self.parameters.statistics

    @property
    def p_values(self) -> Floats:
        return self.parameters.p_values

    @property
    def vcov(self) -> Floats:
        """The covariance of the coefficients."""
        return self.parameters.covariance

    @property
    def coef(self) -> dict[str, float | None]:
        """Each coefficient by its name, in a new dict; None where aliased or diverging."""
        values = (None if value != value else value for value in self.estimates.tolist())
        return dict(zip(self.names, values, strict=True))

    @cached_property
    def fitted(self) -> Floats:
        """The fitted means of the complete rows."""
        return frozen(self.mean(None, "response").value)

    @property
    def pearson(self) -> float:
        """Pearson's χ²: the sum of the squared Pearson residuals."""
        return float(np.square(self.residuals("pearson")).sum())

    def residuals(self, kind: Residual | None = None) -> Floats:
        """Return each complete row's residual: ``"response"``, the default, or ``"pearson"``."""
        check_choice("kind", kind or "response", ["response", "pearson"])
        raw = self.observed.y - self.fitted
        return raw / np.sqrt(self.response_variance()) if kind == "pearson" else raw

    def tidy(
        self, conf: bool = False, exponentiate: bool = False, level: float = 0.95
    ) -> pl.DataFrame:
        """Return one row for each coefficient: term, estimate, std_error, statistic, p_value.

        A linear mixed model's has ``df`` too, and that of a model in parts ``component``.

        Parameters
        ----------
        conf : bool
            Add ``lower`` and ``upper``, the limits that ``confint(level)`` gives. As in
            broom.mixed, a mixed model's are Wald's, and so agree with its tests.
        exponentiate : bool
            Give odds ratios or rate ratios. As in broom, ``std_error`` stays on the link scale.
        """
        table = self.parameters.table()
        if conf:
            intervals = self._tidy_intervals(level).table.select("term", "lower", "upper")
            ordered = frame_of(term=self.names).join(
                intervals, "term", "left", maintain_order="left"
            )
            table = table.hstack(ordered.drop("term"))
        if exponentiate:
            unit = 1.0 if self.link.name == "cloglog" else log_of_ratio(self.original_link)
            if unit is None:
                raise ModselError(
                    f"Under the {self.link.name} link, the exponential of a coefficient is no "
                    "ratio. Leave out `exponentiate`, or use a log or logit link."
                )
            table = table.with_columns((pl.col("^(estimate|lower|upper)$") * unit).exp())
        return table

    def _tidy_intervals(self, level: float) -> Intervals:
        return self.confint(level)

    @property
    def _table(self) -> pl.DataFrame:
        return self.tidy()

    def glance(self) -> pl.DataFrame:
        """Return one row of statistics about the whole fit; null where one does not exist."""
        comparable = self.by_ml().likelihood
        values = {name: value for name, value in self.overall.items() if name != "deviance"}
        values |= {"loglik": self.loglik, "k": self.k}
        values |= {"aic": comparable.criterion("aic"), "bic": comparable.criterion("bic")}
        values |= self.overall | {"df_residual": self.df_residual, "nobs": self.nobs}
        return frame_of(**{name: np.array([value]) for name, value in values.items()})

    def augment(self) -> pl.DataFrame:
        """Return the rows used, with their number, fitted value and residual."""
        added = frame_of(row=self.rows + 1, fitted=self.fitted, residual=self.residuals())
        return self.frame.with_columns(added)

    def update(self, formula: str = ". ~ .", data: Data | None = None) -> Self:
        """Refit with a change such as ``"~ . - climb"``, or on other data.

        As in R, the new fit uses the rows that are complete for its own variables.
        """
        model = self.model.updated(formula)
        source = self.frame.checked_data() if data is None else data
        fit = model.fit(model.frame(source, self.frame.given_weights))
        return cast(Self, announce(fit.with_c_hat(self.c_hat if data is None else None)))

    def predict(
        self,
        newdata: Data | None = None,
        scale: Literal["response", "link", "original"] = "response",
        interval: Literal["confidence", "prediction", "none"] | None = None,
        level: float = 0.95,
        *,
        random: Random = "groups",
        weights: ArrayLike | None = None,
    ) -> pl.DataFrame:
        """Predict for new rows, or else the fitted ones: fit and se, then lower and upper.

        Matches R's ``predict``, but refuses a row that the data cannot estimate.

        Parameters
        ----------
        scale : {"response", "link", "original"}
            ``"original"`` also undoes a transformed response such as ``log(y)``, which gives the
            median of ``y``.
        interval : {None, "confidence", "prediction"}
            A confidence interval is built on the link scale. Only a model with normal errors has
            a prediction interval.
        random : {"groups", "zero", "average"}
            For a mixed model: each row's own group, a typical group, or the mean over groups.
        weights : array, optional
            The new rows' weights, for a prediction interval. By default they are worked out from
            the new data as the fit's were from its own.
        """
        check_choice("scale", scale, ["response", "link", "original"])
        check_choice("interval", interval or "none", ["none", "confidence", "prediction"])
        check_choice("random", random, ["groups", "zero", "average"])
        computed = not isinstance(self.model.formula.variables[self.response], Name)
        if scale == "original" and computed and self.original_response == self.response:
            raise ModselError(f'`{self.response}` cannot be undone. Use `scale="response"`.')
        link = (
            Link() if scale == "link" else self.original_link if scale == "original" else self.link
        )
        is_inverse_link = self.follows_link and random != "average"
        if scale == "link" or link.name != self.link.name or is_inverse_link:
            found = self.mean(newdata, "link", random)
        else:
            found = self.mean(newdata, "response", random).to_link(link)
        variance = found.variance(self.parameters)
        mean, slope = on_scale(link, found.value)
        columns = {"fit": mean, "se": np.sqrt(variance) * slope}
        if interval == "prediction":
            variance = variance + self.row_variance(newdata, weights)
        if interval not in (None, "none"):
            df = self.parameters.df
            # Asking for the Jacobian can be costly, so it is done only if the df depend on it.
            reach = quantile(level, df(found.jacobian) if callable(df) else df) * np.sqrt(variance)
            columns["lower"], columns["upper"] = limits(link, found.value, reach)
        return frame_of(**columns)

    def confint(self, level: float = 0.95, method: IntervalMethod = "wald") -> Intervals:
        """Return each coefficient's confidence limits."""
        check_choice("method", method, ["wald"])
        return wald_intervals(self.parameters, level, self.parameters.dfs)

    @property
    def notes(self) -> list[Block]:
        """What a summary opens with: the remarks, and how to read the coefficients."""
        return list(map(Note, [*self.remarks, *_reading_notes(self)]))

    def summary(self) -> Summary:
        """Return the coefficients with their tests, as R's ``summary`` prints them."""
        footer = Line("\nLog-likelihood: ", count_figure("logLik", self.loglik))
        body = [Line(self.formula, code=True), *coefficient_blocks(self.parameters), footer]
        return Summary(self.tidy(), [*self.notes, *body])

    def blocks(self) -> Sequence[Block]:
        return [*self.notes, Line(self.formula, code=True), *estimate_blocks(self.parameters)]

    def plot(self) -> "Figure":
        """Draw the Pearson residuals against the fitted values, and against normal quantiles."""
        from modsel.display.diagnostic_plots import residual_plot

        counted = self.observed.weights > 0
        residuals = self.residuals("pearson")[counted]
        return residual_plot(self.fitted[counted], residuals, self.rows[counted], self.formula)


def _past_limits(means: Floats, jacobian: Floats, matrix: Floats) -> Floats:
    """Combine the derivatives of means, some of which separation holds at exactly 0 or 1.

    Where those cancel, as in the slope of another predictor, they add nothing to the combination
    and so nothing to its error. Anywhere else the error stays unknown.
    """
    unknown, sizes = np.isnan(jacobian).any(axis=0), np.abs(matrix)
    ends = np.array([unknown & (means == 0), unknown & (means == 1)])
    cancel = (np.abs(ends @ matrix) <= 1e-9 * ends @ sizes).all(axis=0) & (~unknown @ sizes > 0)
    without = combined(np.where(ends.any(axis=0), 0.0, jacobian), matrix)
    return np.where(cancel, without, combined(jacobian, matrix))


def _reading_notes(fit: Fit) -> list[str]:
    """Say what a reader could not tell from the coefficients' names."""
    notes = []
    if fit.event:
        which = listing(fit.event) if len(fit.event) == 1 else f"any of {listing(fit.event)}"
        notes.append(f"The model gives the probability that `{fit.response}` is {which}.")
    parts = fit.parameters.parts.values()
    for label, unit in fit.frame.units.items():
        if any(label in term for part in parts for term in part.formula.terms):
            notes.append(f"The slope of `{label}` is per {unit}.")
    if fit.c_hat:
        notes.append(f"Errors and tests allow for overdispersion, with ĉ = {fit.c_hat:.4g}.")
    return notes


def check_deviance(fit: Fit) -> None:
    """Refuse to use a deviance that changes with the response's units."""
    if fit.family.has_pulling_zeros(fit.observed):
        fit.model.conventions.object_to(
            f"`{fit.response}` has zeros, so under the variance mu^2 its deviance changes with its "
            'units. Use `summary`, `confint`, QAIC or another cost, or the variance "mu".'
        )


def response_name(fit: Fit) -> str:
    """Name the response as the heading of an analysis of variance does: with no backticks."""
    node = fit.model.formula.variables[fit.response]
    return node.text if isinstance(node, Name) else fit.response


def announce(fit: FitType) -> FitType:
    """Warn the caller of a public fitter of whatever the fit and its frame have to say."""
    for remark in (*fit.frame.remarks, *fit.remarks):
        warnings.warn(remark, ModselWarning, stacklevel=3)
    return fit
