"""``summary`` of data, and of a linear or generalised linear model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress, groupby

import numpy as np

from modsel.display.blocks import Figure
from modsel.display.layouts import coefficient_grid
from modsel.display.numbers import finite, fmt, zap
from modsel.explore import describe
from modsel.models.linear.model import LinearFit
from modsel.models.summary import quartile_row
from modsel.rlang.rounding import signif
from modsel.transcripts.comparing.printouts import (
    Digests,
    Named,
    Printout,
    Sentence,
    Shape,
    Table,
    plain,
    shapes_of,
)
from modsel.transcripts.replay.library.criteria import summarise_aov
from modsel.transcripts.replay.library.factors import as_factor
from modsel.transcripts.replay.library.inference import generalised_parts, residuals, sigma
from modsel.transcripts.replay.model import Classical
from modsel.transcripts.replay.objects import List, Result
from modsel.transcripts.replay.registry import builtin
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Crossed, Frame, Value, Vec, matrix, matrix_of, vec
from modsel.transcripts.replay.wald import coefficient_tests

#: How the list of a linear model's summary begins, unless weights come among its members.
_SUMMARY_LM = "call terms residuals coefficients aliased sigma df r.squared adj.r.squared"
Rounding = Callable[[list[float]], Sequence[float | None]]
#: How R has prepared the statistics of a summary for printing, from the newest version back.
_ROUNDINGS: list[Rounding] = [
    lambda values: zap(values, 8),
    lambda values: zap(values, 7),
    lambda values: [signif(value, 4) for value in values],
]


def coefficient_matrix(model: Classical) -> Vec:
    own = model.stable_fit.parameters
    columns = coefficient_tests(own.estimates[own.kept], own.std_errors[own.kept], own.dfs)
    return matrix_of(columns, list(compress(model.names, own.kept)))


def _deviance_residuals(model: Classical) -> Shape:
    """Before R 4.3, the summary of a GLM began with these."""
    residuals = model.fit.residuals("deviance")
    if model.fit.df_residual > 5:
        return shapes_of([quartile_row(np.array(residuals))])[0]
    names = model.by_row(residuals).names or []
    cells = zip(names, residuals.tolist(), fmt(zap(residuals, 5), 4), strict=False)
    return Named(names, [Figure(name, value, text.strip()) for name, value, text in cells])


def _summary_shapes(model: Classical) -> list[Shape]:
    fit = model.fit
    shapes = model.shapes(fit.summary().blocks(), coefficients=True)
    if not isinstance(fit, LinearFit):
        return [_deviance_residuals(model), *shapes]
    if 0 < fit.df_residual <= 5 and isinstance(first := shapes[0], Named):
        shapes[0] = replace(first, names=[model.row_names[row] for row in fit.rows])
    return shapes


def summarise_at(model: Classical, dispersion: float) -> Result:
    """Summarise a GLM as if its dispersion were known to be this."""
    fit = model.fit
    need(not isinstance(fit, LinearFit), "a linear model's summary with `dispersion`")
    errors = fit.std_errors * (dispersion / fit.dispersion) ** 0.5
    grid = coefficient_grid(fit.names, coefficient_tests(fit.estimates, errors, np.inf))
    shapes = _summary_shapes(model)
    for at, shape in enumerate(shapes):
        if isinstance(shape, Table):
            shapes[at] = model.shapes(grid, coefficients=True)[0]
        elif isinstance(shape, Sentence):
            given = plain(dispersion, "Dispersion")
            parts = (given if getattr(p, "label", "") == given.label else p for p in shape.parts)
            shapes[at] = Sentence(list(parts))
    return Result(lambda: model.printout(shapes))


def _unscaled_covariance(model: Classical) -> Vec:
    fit, kept = model.stable_fit, model.fit.parameters.kept
    names = list(compress(model.names, kept))
    return matrix(fit.vcov[np.ix_(kept, kept)] / fit.dispersion, names, names)


def summarise_model(model: Classical) -> Result:
    fit = model.fit
    parts: dict[str, Value] = {
        "coefficients": lambda: coefficient_matrix(model),
        "df": vec([fit.rank, fit.df_residual, len(fit.names)]),
        "cov.unscaled": lambda: _unscaled_covariance(model),
    }
    if isinstance(fit, LinearFit):
        overall = fit.glance().row(0, named=True)
        parts |= {
            "r.squared": vec(fit.r_squared),
            "adj.r.squared": vec(fit.adj_r_squared),
            "sigma": lambda: sigma(model),
            "residuals": lambda: residuals(replace(model, padded=False), "pearson"),
            "fstatistic": vec(
                [overall["statistic"], float(overall["df"]), float(fit.df_residual)],
                ["value", "numdf", "dendf"],
            ),
        }
    else:
        parts |= generalised_parts(fit) | {"dispersion": vec(fit.dispersion)}
    first = _SUMMARY_LM if isinstance(fit, LinearFit) and fit.frame.weights is None else ""
    return Result(lambda: model.printout(_summary_shapes(model)), List.some(parts, first))


def _digest(name: str, column: Vec, lone: bool, rounding: Rounding) -> list[Figure]:
    """List a column's entries; for text, both those of text and those of a factor."""
    need(not column.is_date, "`summary` of dates")
    textual = column.is_text or column.is_factor
    data = (as_factor(column) if textual else column).data.alias(name)
    (digest,) = describe.summary(data if lone else data.to_frame()).digests.values()
    values = list(digest.values)
    if column.is_numeric and len(finite(values)) == len(values):
        values = list(rounding([*finite(values), digest.missing]))
    entries = [(k, v) for k, v in zip(digest.labels, values, strict=False) if v is not None]
    entries += [("NA's", digest.missing)] * bool(digest.missing)
    entries += [("Length", len(column))] * (textual and not lone)
    return [plain(value, label, name) for label, value in entries]


def _data_summary(x: Frame | Vec) -> Result:
    def shapes(rounding: Rounding) -> list[Shape]:
        if isinstance(x, Vec):
            figures = _digest("", x, True, rounding)
            return [Named([figure.label for figure in figures], figures)]
        # The columns that are printed beside a date, or beside an unknown one, go unchecked.
        runs = groupby(x.columns, lambda name: not getattr(x.columns[name], "is_date", True))
        usable = [list(names) for is_plain, names in runs if is_plain]
        need(usable or not x.vectors(), "`summary` of dates")
        return [
            Digests(names, [_digest(name, x.column(name), False, rounding) for name in names])
            for names in usable
        ]

    def printouts() -> list[Printout]:
        newest, *older = map(shapes, _ROUNDINGS)
        return [Printout(newest, variants=older)]

    if isinstance(x, Frame):
        return Result(printouts)
    need(not x.dim and not isinstance(x.margins, Crossed), "`summary` of a matrix or a table")
    figures = _digest("", x, True, list)
    return Result(printouts, vec([f.value for f in figures], [f.label for f in figures]))


@builtin("summary", "summary.lm", "summary.glm")
def summary(
    called: str,
    object: Value,
    *,
    digits: int = 7,
    dispersion: float | None = None,
    correlation: bool = False,
) -> Result:
    if isinstance(object, Classical) and dispersion is not None:
        return summarise_at(object, dispersion)
    if isinstance(object, Classical):
        by_terms = object.function == "aov" and called == "summary"
        return summarise_aov(object) if by_terms else summarise_model(object)
    need(isinstance(object, Frame | Vec) and digits == 7, "`summary` of this value")
    if getattr(object, "dim", None) and object.margins is None:
        names = object.columns or [f"V{at + 1}" for at in range(object.dim[1])]
        object = Frame.of(dict(zip(names, object.array().T, strict=True)))
    return _data_summary(object)
