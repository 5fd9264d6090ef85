"""What all fits share that R finds by a numerical optimiser, and so only to some precision."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import ClassVar, NamedTuple

import numpy as np

from modsel.display.blocks import Block, Grid
from modsel.models.intervals import wald_intervals
from modsel.models.parameters import Component
from modsel.models.prediction import Random, Scale
from modsel.transcripts.comparing.precision import Precision
from modsel.transcripts.comparing.printouts import (
    Printout,
    Sentence,
    Shape,
    unless_missing,
    with_figures,
)
from modsel.transcripts.replay.library.inference import limits_matrix, new_columns, rows_of
from modsel.transcripts.replay.model import Model
from modsel.transcripts.replay.objects import List, Result
from modsel.transcripts.replay.registry import method
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Value, Vec, matrix_of, vec
from modsel.transcripts.replay.wald import coefficient_tests

_COUNTS = (
    r"K|npar|#?Df|Chi Df|[Nn]umDF|denDF|DF|df\.resid|Res\.Df|Model|Number of .*|Rows|Residual df"
    r"|Aliased|nobs|df\.residual|null|Confidence .*"
)
_CRITERIA = (
    r"d?(?:AICc?|BIC)|Delta.*|[dD]elta|d?[lL]ogLik|(?:Res\.)?LL|-2\*log\(L\)|REML ?crit.*"
    r"|log-likelihood|LRT|L\.Ratio|aic"
)
_LOGLIK = r"[lL]ogLik|(?:Res\.)?LL|log-likelihood"
_DIFFERENCES = r"d(?:AICc?|BIC)|Delta.*|[dD]elta|LRT|L\.Ratio"
_BEYOND = "it agrees only with an allowance beyond the measured precision of R's fit"
_LIMITS = r"[\d.]+ %|lower.*|upper.*|asymp\..CL|conf\.low|conf\.high|.CL"
_CORRELATIONS = "Corr|Correlation"
_QUARTILES = "Min|1Q|Q1|Med|Median|3Q|Q3|Max"


class Gaps(NamedTuple):
    """The largest gaps between R's default fits and the optimum, as measured for one package.

    That in the log-likelihood is absolute, that in a coefficient is in standard errors, and those
    in a standard error and in a standard deviation are relative.
    """

    loglik: float
    coefficient: float
    error: float
    deviation: float


class Optimised(Model):
    gaps: ClassVar[Gaps]
    #: The wider gaps that R has sometimes shown. A figure that needs them is left unchecked.
    strays: ClassVar[Gaps | None] = None

    def assess(self) -> None:
        parameters = self.fit.parameters
        wider = self._precision(self.strays or self.gaps, criteria=4)
        self.precision = [
            Precision(_LOGLIK, absolute=self.gaps.loglik),
            Precision(_DIFFERENCES, absolute=4 * self.gaps.loglik),
            *self._precision(self.gaps, criteria=2),
            *(replace(precision, doubt=_BEYOND) for precision in wider),
        ]
        if self.fit.unsettled or (parameters.kept & ~parameters.finite).any():
            self.doubt = "an estimate runs off without end, so R's digits depend on where it stops"

    def _precision(self, gaps: Gaps, criteria: int) -> list[Precision]:
        """List each figure's allowance. A criterion gets ``criteria`` times logLik's gap."""
        loglik, coefficient, error, deviation = gaps
        own = []
        errors = np.nan_to_num(self.fit.std_errors).tolist()
        for names, size in zip(self._spellings(), errors, strict=True):
            name, gap = "|".join(map(re.escape, names)), coefficient * size
            # A column that is headed by a coefficient's name holds groups' effects, covariances or
            # the estimates of several models.
            own.append(Precision(name, 2 * error, gap + error * size, rows=".*"))
            # The relative allowance is for an estimate that is exponentiated, as in exp(coef(fit)).
            own.append(Precision(name, min(gap, error), gap, functions="fixef|coef"))
            own.append(Precision(name, error + coefficient, gap))
            own.append(Precision(_LIMITS, error, gap + 3 * error * size, rows=name))
        return [
            Precision(_COUNTS),
            Precision("df|DenDF", relative=5e-3),
            Precision(_CRITERIA, absolute=criteria * loglik),
            Precision("[wW]eight|.*Wt|ModelLik", relative=4 * loglik),
            Precision("Estimate|Value|estimate|emmean|.*trend", standard_errors=coefficient),
            Precision(r"Std\. ?Error|SE|std\.error|Adjusted SE", relative=error),
            Precision("[tz][ .-](?:value|ratio)|statistic", relative=error, absolute=coefficient),
            Precision("Chisq|F.value|F|.* Sq", 2 * error + coefficient, coefficient),
            Precision(r"Pr\(.*|p.value", relative=2 * coefficient, logarithmic=2.2 * error),
            Precision(_CORRELATIONS, absolute=max(deviation, error)),
            Precision(_QUARTILES, relative=deviation, absolute=deviation),
            Precision(r"Std\.?Dev\.?|sdcor", deviation, self._least_deviation()),
            Precision("Variance|vcov", 2 * deviation, self._least_deviation() ** 2),
            *own,
            Precision(_LIMITS, relative=error, standard_errors=coefficient + 3 * error),
            Precision("resid|residuals", deviation, deviation * self._spread_of_response()),
            Precision(relative=max(error, deviation)),
        ]

    def _spellings(self) -> list[set[str]]:
        """List the names under which each coefficient may be printed."""
        parts = self.fit.parameters.parts.values()
        bare = self.relabelled(name for design in parts for name in design.names)
        listed = map(self.spelt, self.fit.names)
        return [set(names) for names in zip(self.names, bare, listed, strict=True)]

    def _least_deviation(self) -> float:
        """Return the absolute error of a standard deviation, which matters near 0."""
        return 0.0

    def _spread_of_response(self) -> float:
        return 1.0 if self.fit.likelihood.discrete else float(self.fit.observed.y.std())

    def shapes(self, blocks: Iterable[Block], *, coefficients: bool = False) -> list[Shape]:
        """Describe a printout, leaving as unknown what R prints for an estimate that diverges."""
        shapes = super().shapes(map(_by_labels, blocks), coefficients=coefficients)
        return [with_figures(shape, unless_missing) for shape in shapes] if self.doubt else shapes

    def _blocks(self, *, summary: bool) -> Sequence[Block]:
        return self.fit.summary().blocks() if summary else self.fit.blocks()

    def versions(self, *, summary: bool) -> list[list[Shape]]:
        """Describe the fit or its summary as each version of the package has it, newest first."""
        return [self.shapes(self._blocks(summary=summary), coefficients=True)]

    def printed(self) -> list[Printout]:
        return self.printout(*self.versions(summary=False))

    def summary_parts(self) -> dict[str, Value]:
        """Return what ``$`` finds in the summary."""
        raise NotImplementedError

    def estimates(self, component: Component = "mean") -> Vec:
        """Return one part's coefficients, without those that are aliased."""
        table = self.z_tests(component)
        return vec(table.array()[:, 0], table.names)

    def z_tests(self, component: Component = "mean") -> Vec:
        parameters = self.stable_fit.parameters
        own, names = parameters.span(component), parameters.parts[component].names
        kept = parameters.kept[own]
        estimates, errors = parameters.estimates[own][kept], parameters.std_errors[own][kept]
        columns = coefficient_tests(estimates, errors, np.inf)
        return matrix_of(columns, self.relabelled(compress(names, kept)))

    def wald_limits(self, level: float) -> Vec:
        found = wald_intervals(self.stable_fit.parameters, level, np.inf)
        return limits_matrix(self.names, found.lower, found.upper, level)

    def predicted(self, newdata: Value, scale: Scale, random: Random) -> tuple[Vec, Vec]:
        """Return predictions for new rows, or else the fitted ones, and their standard errors."""
        fit, frame = self.stable_fit, newdata and self.context.call("as.data.frame", newdata)
        found = fit.mean(
            frame and new_columns([self], frame, groups=random == "groups"), scale, random
        )
        value, error = found.value, np.sqrt(found.variance(fit.parameters))
        return self.by_row(value, frame), self.by_row(error, frame)


@method("summary", ignoring="correlation corr")
def summary(object: Optimised) -> Result:
    parts = List.some(object.summary_parts())
    return Result(lambda: object.printout(*object.versions(summary=True)), parts)


@method("confint", "confint.default")
def confint(object: Optimised, parm: Vec | None = None, level: float = 0.95) -> Vec:
    need(object.bar != "groups", "this `confint` of a mixed model")
    return rows_of(object.wald_limits(level), parm)


def headed(tables: dict[str, Shape], content: Value) -> Result:
    """Make a result that prints each table under its heading."""
    printouts = [
        Printout([Sentence([title]), table], anchored=True) for title, table in tables.items()
    ]
    return Result(lambda: printouts, content)


def _by_labels(block: Block) -> Block:
    """Name a table's rows by its columns of text, if they have no names of their own."""
    if not isinstance(block, Grid) or any(row.strip() for row in block.rows):
        return block
    labels = [column for column in block.columns if column.values is None]
    if not labels:
        return block
    rows = [" ".join(texts).strip() for texts in zip(*(c.cells for c in labels), strict=True)]
    blank = [""] * len(rows)
    return Grid(rows, [replace(c, cells=blank) if c.values is None else c for c in block.columns])


def correlation_table(shape: Shape) -> Shape:
    """Mark a table's figures as correlations, since its headings are only coefficients' names."""
    return with_figures(
        shape, lambda x: replace(x, label=f"{x.label}, {x.column}", column="Correlation")
    )
