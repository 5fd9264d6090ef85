"""nlme's printouts of a GLS fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modsel.display.blocks import Block, Column, Grid, Line
from modsel.display.layouts import matrix_grid, vector_grid
from modsel.display.numbers import Numbers, as_list, fmt, rounded, zap
from modsel.models.fit import Fit
from modsel.models.gls.problem import Problem
from modsel.models.mixed.printing import correlation_columns
from modsel.models.summary import count_figure, quartiles_of
from modsel.numerics.gls.fitting import Estimates
from modsel.rlang.deparser import deparse


@dataclass(frozen=True)
class Printout:
    fit: Fit
    problem: Problem
    found: Estimates

    @property
    def correlation(self) -> dict[str, float]:
        correlated = self.problem.errors.correlated
        if correlated is None:
            return {}
        engine = correlated.engine
        values = correlated.held or engine.natural(self.found.working[: engine.size])
        return dict(zip(correlated.names, values, strict=True))

    @property
    def variance(self) -> dict[str, float]:
        parts = self._variance_parts()
        return {
            f"{chr(65 + place)}." * (len(parts) > 1) + name: value
            for place, part in enumerate(parts)
            for name, value in part.items()
        }

    def _variance_parts(self) -> list[dict[str, float]]:
        function = self.problem.errors.variance
        return [
            {}
            if part.spec.kind == "varFixed"
            else dict(zip(part.names, part.natural(slopes).tolist(), strict=True))
            for part, slopes in zip(
                function.parts, function.slopes(self.found.variance), strict=True
            )
        ]

    def brief(self) -> list[Block]:
        fit, restricted = self.fit, "restricted-" * self.problem.reml
        return [
            *self._heading(),
            Line(f"  Log-{restricted}likelihood: ", count_figure("logLik", fit.loglik)),
            Line("\nCoefficients:"),
            vector_grid(fit.names, fit.estimates),
            Line(),
            *self._structure(),
            *self._footer(),
        ]

    def summary(self) -> list[Block]:
        fit, structure = self.fit, self._structure()
        criteria = {"AIC": fit.likelihood.criterion("aic"), "BIC": fit.likelihood.criterion("bic")}
        criteria["logLik"] = fit.loglik
        columns = [
            zapped("Value", fit.estimates),
            zapped("Std.Error", fit.std_errors),
            zapped("t-value", fit.statistics),
            Column("p-value", fmt(rounded(fit.p_values, 4)), as_list(fit.p_values)),
        ]
        return [
            *self._heading(),
            matrix_grid([" "], {name: [value] for name, value in criteria.items()}),
            *([Line(), *structure] if structure else []),
            Line("\nCoefficients:"),
            Grid(fit.names, columns),
            *self._coefficient_correlations(),
            Line("\nStandardized residuals:"),
            vector_grid(("Min", "Q1", "Med", "Q3", "Max"), quartiles_of(fit.residuals("pearson"))),
            Line(),
            *self._footer()[::-1],
        ]

    def _heading(self) -> list[Block]:
        method = "REML" if self.problem.reml else "maximum likelihood"
        return [
            Line(f"Generalized least squares fit by {method}"),
            Line(f"  Model: {deparse(self.fit.model.formula.typed)} ", code=True),
            Line("  Data: data "),
        ]

    def _footer(self) -> list[Block]:
        total = count_figure("Rows", self.fit.nobs)
        residual = count_figure("Residual df", self.fit.df_residual)
        return [
            Line("Degrees of freedom: ", total, " total; ", residual, " residual"),
            Line(
                "Residual standard error: ",
                count_figure("Residual standard error", self.fit.overall["sigma"]),
                " ",
            ),
        ]

    def _structure(self) -> list[Block]:
        correlated, function = self.problem.errors
        blocks: list[Block] = []
        if correlated:
            blocks += [
                Line(f"Correlation Structure: {correlated.title}"),
                Line(f" Formula: {deparse(correlated.spec.form)} ", code=True),
                *_named(" Parameter estimate(s):", self.correlation),
            ]
        if function.parts:
            several = len(function.parts) > 1
            blocks.append(
                Line("Combination of variance functions: " if several else "Variance function:")
            )
        for part, values in zip(function.parts, self._variance_parts(), strict=True):
            blocks += [
                Line(f" Structure: {part.title}"),
                Line(f" Formula: {deparse(part.spec.form)} ", code=True),
                *_named(" Parameter estimates:", values),
            ]
        return blocks

    def _coefficient_correlations(self) -> list[Block]:
        kept = self.problem.kept
        if len(kept) < 2:
            return []
        names = [self.fit.names[place] for place in kept]
        covariance = self.fit.vcov[np.ix_(kept, kept)]
        columns = correlation_columns(names, covariance, lambda values: fmt(rounded(values, 3)))
        return [Line("\n Correlation: "), Grid(names[1:], columns)]


def zapped(name: str, values: Numbers) -> Column:
    """Format a column to seven digits of its largest value."""
    return Column(name, fmt(zap(values)), as_list(values))


def _named(heading: str, values: dict[str, float]) -> Sequence[Block]:
    return [Line(heading), vector_grid(list(values), values.values())] if values else []
