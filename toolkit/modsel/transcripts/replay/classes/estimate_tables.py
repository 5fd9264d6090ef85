"""A table of marginal means or of their contrasts, as emmeans works it out and prints it."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import polars as pl

from modsel.inference.means.printing import level_names
from modsel.models.back_transform import log_of_ratio
from modsel.models.parameters import quantile, two_sided
from modsel.models.prediction import limits, on_scale
from modsel.numerics.arrays import Floats, Ints
from modsel.numerics.glm.links import LINKS, Link
from modsel.numerics.studentised_range import range_quantile, range_tail
from modsel.rlang.rounding import signif
from modsel.transcripts.comparing.printouts import (
    Cell,
    Printout,
    Sentence,
    Shape,
    Table,
    plain,
    renamed,
)
from modsel.transcripts.replay.library.pairwise import p_adjust
from modsel.transcripts.replay.model import Model
from modsel.transcripts.replay.objects import List, Result
from modsel.transcripts.replay.registry import chosen
from modsel.transcripts.replay.unknown import Unknown, need
from modsel.transcripts.replay.values import Frame, Value, Vec, vec

_ADJUSTMENTS = ["tukey", "sidak", "bonferroni", "holm", "fdr", "bh", "none", "dunnettx"]
_DEFAULTS = {"pairwise": "tukey", "revpairwise": "tukey", "tukey": "tukey", "eff": "fdr"}
_DEFAULTS |= dict.fromkeys(["trt.vs.ctrl", "trt.vs.ctrl1", "trt.vs.ctrlk", "dunnett"], "dunnettx")
_MOST_ROWS = 5_000


@dataclass(frozen=True)
class Uncertainty:
    """The coefficients' covariance, and contrasts' degrees of freedom, or NaN if unknown."""

    covariance: Floats
    df: Callable[[Floats], Floats | float]


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimates:
    """Linear functions of the coefficients, one in each column of ``jacobian``."""

    model: Model
    labels: pl.DataFrame
    by: Sequence[str]
    centre: Floats
    jacobian: Floats
    uncertainties: Sequence[Uncertainty]
    link: Link
    heading: str
    response_heading: str = "response"
    level: float = 0.95
    #: Whether the values are shown through the link's inverse.
    undone: bool = False
    limits: bool = True
    tests: bool = False
    adjust: str = "none"
    #: For comparisons of all pairs, the number of means in each family.
    means: int = 0
    is_contrast: bool = False
    #: What some versions print over the names of the contrasts.
    title: str = "contrast"
    #: Older versions adjust the means' limits by the method that was given for the contrasts.
    older_adjust: str | None = None

    def on_scale(self, type: str) -> "Estimates":
        scale = chosen(type, ["link", "response", "lp"], "type")
        return replace(self, undone=scale == "response")

    def _families(self) -> Iterator[tuple[str, Ints]]:
        """Yield the heading and the rows of each level of ``by``."""
        names = {name: level_names(self.labels[name]) for name in self.by}
        groups: dict[str, list[int]] = {}
        for row in range(len(self.centre)):
            groups.setdefault(", ".join(f"{n} = {names[n][row]}" for n in self.by), []).append(row)
        return ((heading, np.array(rows)) for heading, rows in groups.items())

    def contrast(self, method: Value, adjust: str | None, ref: int | None = None) -> "Estimates":
        families = [rows for _, rows in self._families()]
        own = self.labels.drop(self.by)[families[0]]
        need(own.height**2 * len(families) <= 2 * _MOST_ROWS, "so many contrasts")
        self.model.rely_on_order(own.columns)
        weights = _weights(method, _cell_names(own), ref)
        by_family = np.zeros((len(self.centre), len(families), len(weights)))
        for at, rows in enumerate(families):
            by_family[rows, at] = np.transpose(list(weights.values()))
        matrix = by_family.reshape(len(self.centre), -1)
        firsts = np.repeat([rows[0] for rows in families], len(weights))
        labels = [pl.Series("contrast", list(weights) * len(families))]
        labels += [self.labels[name].gather(firsts) for name in self.by]
        default = _DEFAULTS.get(method, "none") if isinstance(method, str) else "none"
        # Only a difference of logarithms or of logits can be transformed back, into a ratio.
        is_ratio = log_of_ratio(self.link) and np.allclose(matrix.sum(axis=0), 0)
        return replace(
            self,
            labels=pl.DataFrame(labels),
            centre=self.centre @ matrix,
            jacobian=self.jacobian @ matrix,
            link=self.link if is_ratio else Link(),
            heading="estimate",
            response_heading="odds.ratio" if self.link.name == "logit" else "ratio",
            limits=False,
            tests=True,
            adjust=adjust or default,
            means=own.height if default == "tukey" else 0,
            is_contrast=True,
        )

    def _method(self, count: int) -> str:
        method = chosen(self.adjust.lower(), _ADJUSTMENTS, "adjust")
        return "none" if count == 1 else "sidak" if method == "tukey" and not self.means else method

    def _p_values(self, statistic: Floats, df: Floats) -> Floats:
        method, each = self._method(len(df)), two_sided(statistic, df)
        if method == "dunnettx" or np.isnan(each).any():
            return np.full(len(df), np.nan)
        if method == "tukey":
            return range_tail(math.sqrt(2) * np.abs(statistic), self.means, df)
        if method == "sidak":
            return -np.expm1(len(df) * np.log1p(-each))
        return p_adjust(vec(each), method.replace("bh", "BH")).floats()

    def _multiples(self, df: Floats) -> Floats:
        method, count = self._method(len(df)), len(df)
        if method == "dunnettx" or np.isnan(df).any():
            return np.full(count, np.nan)
        if method == "tukey":
            return range_quantile(self.level, self.means, df) / math.sqrt(2)
        levels = {"none": self.level, "sidak": self.level ** (1 / count)}
        return quantile(levels.get(method, 1 - (1 - self.level) / count), df) + np.zeros(count)

    def _numbers(self, uncertainty: Uncertainty) -> dict[str, Floats]:
        """Return the columns under R's headings, with NaN for what is not replayed."""
        centre, jacobian, link = self.centre, self.jacobian, self.link if self.undone else Link()
        error = np.sqrt(np.einsum("ai,ab,bi->i", jacobian, uncertainty.covariance, jacobian))
        df = uncertainty.df(jacobian) + np.zeros(len(centre))
        multiple, p_value = np.zeros((2, len(centre)))
        for _, rows in self._families():
            multiple[rows] = self._multiples(df[rows]) if self.limits else 0.0
            p_value[rows] = self._p_values((centre / error)[rows], df[rows]) if self.tests else 0.0
        heading = self.heading if link.name == "identity" else self.response_heading
        unit = 1.0
        if self.is_contrast and link.name != "identity":
            unit, link = log_of_ratio(link) or 1.0, LINKS["log"]
        value, slope = on_scale(link, unit * centre)
        columns = {heading: value, "SE": unit * error * slope, "df": df}
        if self.limits:
            ends = limits(link, unit * centre, unit * multiple * error)
            names = ("asymp.LCL", "asymp.UCL") if np.isinf(df).all() else ("lower.CL", "upper.CL")
            columns |= dict(zip(names, ends, strict=True))
        if self.tests:
            if link.name != "identity":
                columns["null"] = on_scale(link, 0 * centre)[0]
            ratio = "z.ratio" if np.isinf(df).all() else "t.ratio"
            columns |= {ratio: centre / error, "p.value": p_value}
        return columns

    def _shown_labels(self) -> pl.DataFrame:
        if not (self.is_contrast and self.undone and self.link.name != "identity"):
            return self.labels
        return self.labels.with_columns(pl.col("contrast").str.replace(" - ", " / ", literal=True))

    def result(self) -> Result:
        numbers, labels = self._numbers(self.uncertainties[0]), self._shown_labels()
        unknown = Unknown("this adjustment, or these degrees of freedom, is not replayed")
        columns: dict[str, Vec | Unknown] = {column.name: Vec(column) for column in labels}
        columns |= {k: unknown if np.isnan(x).any() else vec(x) for k, x in numbers.items()}
        frame = Frame(columns, len(self.centre))
        return self.model.session.quotable(Result(self._printouts, frame, self))

    def _printouts(self) -> list[Printout]:
        versions = [self._numbers(uncertainty) for uncertainty in self.uncertainties]
        if self.older_adjust and self.older_adjust.lower() in _ADJUSTMENTS:
            adjusted = replace(self, adjust=self.older_adjust)
            versions += map(adjusted._numbers, self.uncertainties)
        # Recent versions round the errors to three digits, and then pad them with zeros.
        versions += [v | {"SE": np.array([signif(x, 3) for x in v["SE"]])} for v in versions]
        # lsmeans has NA for infinite degrees of freedom.
        versions += [v | {"df": v["df"] * np.nan} for v in versions if np.isinf(v["df"]).all()]
        families, printouts = list(self._families()), []
        for heading, rows in families:
            opening: list[Shape] = [Sentence([f"{heading}:"])] * bool(heading)
            notes = self._notes(len(rows)) if rows is families[-1][1] else []
            newest, *older = ([*opening, self._table(v, rows), *notes] for v in versions)
            if self.is_contrast:
                older += [list(map(self._without_prefixes, shapes)) for shapes in (newest, *older)]
            if self.is_contrast and self.title != "contrast":
                older += [renamed(shapes, {"contrast": self.title}) for shapes in (newest, *older)]
            printouts.append(Printout(newest, self.model.doubt, bool(heading), older))
        return printouts

    def _without_prefixes(self, shape: Shape) -> Shape:
        """Older versions do not put a predictor's name before a level that is a number."""
        if not isinstance(shape, Table) or shape.rows is None:
            return shape
        prefix = rf"\b(?:{'|'.join(map(re.escape, self.model.translation.columns))})(?=-?\d)"
        return replace(shape, rows=[re.sub(prefix, "", row) for row in shape.rows])

    def _table(self, numbers: dict[str, Floats], rows: Ints) -> Table:
        labels = [c.gather(rows) for c in self._shown_labels() if c.name not in self.by]
        labels = labels or [pl.Series("1", ["overall"] * len(rows))]
        texts = [level_names(column) for column in labels]
        names = [" ".join(row) for row in zip(*texts, strict=True)]
        cells: list[list[Cell]] = [
            [
                None if x != x else plain(x, name, heading)
                for name, x in zip(names, v[rows].tolist(), strict=True)
            ]
            for heading, v in numbers.items()
        ]
        headings = [*(column.name for column in labels), *numbers]
        if not any(column.dtype.is_float() for column in labels):
            return Table(headings, names, [*[[""] * len(rows)] * len(labels), *cells])
        # A number is printed to few digits, so the rows are known only by their order.
        own: list[list[Cell]] = [
            [plain(x, column.name) for x in column] if column.dtype.is_numeric() else [*text]
            for column, text in zip(labels, texts, strict=True)
        ]
        return Table(headings, None, [*own, *cells])

    def _notes(self, count: int) -> list[Shape]:
        level = [Sentence(["Confidence level used:", plain(self.level, "Confidence level")])]
        size = plain(self.means, "Number of means")
        family = Sentence(["family of", size, "estimates"])
        counted = [Sentence(["method for", plain(count, "Number of rows")])]
        # The note on the adjustment may stand twice: for the limits, and for the tests.
        adjustment = [family] if self._method(count) == "tukey" else counted
        return [*level * self.limits, *adjustment * 2]


def _cell_names(cells: pl.DataFrame) -> list[str]:
    """Name the means as emmeans does, with a predictor's name before a number."""
    columns = []
    for column in cells:
        names = level_names(column)
        numeric = all(name.lstrip("-").replace(".", "", 1).isdigit() for name in names)
        columns.append([column.name * numeric + name for name in names])
    return [
        f"({n})" if set(n) & set("-+*/") else n for n in map(" ".join, zip(*columns, strict=True))
    ]


def _weights(method: Value, names: Sequence[str], ref: int | None) -> dict[str, Floats]:
    """Return each contrast's weights for the means, under its name."""
    count, one = len(names), np.eye(len(names))
    if isinstance(method, List):
        need(method.names, "contrasts without names")
        return {name: x.floats() for name, x in zip(method.names or [], method.values, strict=True)}
    need(method in _DEFAULTS, f"the contrasts `{method}`")
    if method == "eff":
        return {f"{name} effect": row - 1 / count for name, row in zip(names, one, strict=True)}
    control = (ref or (count if method == "trt.vs.ctrlk" else 1)) - 1
    pairs = [(at, control) for at in range(count) if at != control]
    if method == "revpairwise":
        pairs = [(first, second) for first in range(count) for second in range(first)]
    elif _DEFAULTS[method] == "tukey":
        pairs = list(combinations(range(count), 2))
    return {f"{names[a]} - {names[b]}": one[a] - one[b] for a, b in pairs}
