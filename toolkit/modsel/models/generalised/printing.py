"""R's ``print`` and ``summary`` of a generalised linear model."""

import math
from collections.abc import Sequence

from modsel.display.blocks import Block, Figure, Line
from modsel.display.numbers import fmt, number
from modsel.models.classical.fit import ClassicalFit
from modsel.models.summary import (
    brief_figure,
    call_line,
    count_figure,
    estimate_blocks,
    missingness,
    padded_figure,
)
from modsel.rlang.rounding import r_round


def printout(fit: ClassicalFit) -> list[Block]:
    """Match R's ``print`` of a fit."""
    return [
        call_line(fit.call, "\nCall:  "),
        *estimate_blocks(fit.parameters),
        Line("" if fit.names else "\n"),
        Line(
            "Degrees of Freedom: ",
            count_figure("Null df", fit.df_null),
            " Total (i.e. Null);  ",
            count_figure("Residual df", fit.df_residual),
            " Residual",
        ),
        *missingness(fit.left_out),
        Line("Null Deviance:\t    ", brief_figure("Null deviance", fit.null_deviance), " "),
        Line(
            "Residual Deviance: ",
            brief_figure("Residual deviance", fit.deviance),
            " \tAIC: ",
            brief_figure("AIC", fit.likelihood.criterion("aic"), nan="NA"),
        ),
    ]


def summary_footer(
    fit: ClassicalFit, family: Sequence[str | Figure], iterations: int
) -> list[Line]:
    """Lay out what follows the coefficients in a summary."""
    dispersion = Figure("Dispersion", fit.dispersion, number(fit.dispersion, nan="NaN"))
    aic = fit.likelihood.criterion("aic")
    deviances, dfs = [fit.null_deviance, fit.deviance], [fit.df_null, fit.df_residual]
    rows = zip(
        ("Null", "Residual"), deviances, fmt(deviances, 5, nan="NaN"), dfs, fmt(dfs), strict=True
    )
    return [
        Line("\n(Dispersion parameter for ", *family, " family taken to be ", dispersion, ")\n"),
        *(
            Line(
                f"{name:>8} deviance: ",
                *padded_figure(f"{name} deviance", deviance, deviance_text),
                "  on ",
                *padded_figure(f"{name} df", df, df_text),
                "  degrees of freedom",
            )
            for name, deviance, deviance_text, df, df_text in rows
        ),
        *missingness(fit.left_out),
        Line("AIC: ", Figure("AIC", aic, number(aic, 5))),
        Line(
            "\nNumber of Fisher Scoring iterations: ",
            count_figure("Iterations", iterations if fit.names else 0),
            "\n",
        ),
    ]


def theta_lines(theta: float, error: float, loglik: float, out_of_turns: bool) -> list[Line]:
    """Lay out what ``MASS`` adds to the summary of a negative binomial model."""
    # θ is shown to the third digit of its error.
    decimals = max(2 - math.floor(math.log10(error)), 0) if 0 < error < 1e3 else 0

    def line(opening: str, value: float, places: int) -> Line:
        shown = r_round(value, places)
        text = number(shown, nan="NaN")
        if text.lstrip("-").replace(".", "").isdigit() and len(text.partition(".")[2]) < decimals:
            text = f"{shown:.{decimals}f}"
        return Line(f"{opening}:  ", Figure(opening.strip(), value, text), " ")

    return [
        line("\n              Theta", theta, decimals),
        line("          Std. Err.", error, decimals),
        *[Line("Warning while fitting theta: alternation limit reached ")] * out_of_turns,
        line("\n 2 x log-likelihood", 2 * loglik, 3),
    ]
