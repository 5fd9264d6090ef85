"""A correlation structure over a frame's rows: its checks, its names, and what resampling draws."""

from math import isqrt

import numpy as np

from modsel.conventions import Conventions
from modsel.errors import ModselError, listing
from modsel.formula.frame import ModelFrame
from modsel.models.gls.specification import SHAPES, CorrelationSpec
from modsel.models.gls.variables import groups, numbers, tiles
from modsel.models.mixed.grouping import copies_in
from modsel.numerics.arrays import Ints
from modsel.numerics.gls.correlation import CompoundSymmetry, Correlation
from modsel.numerics.gls.fitting import Estimates
from modsel.numerics.gls.serial import Serial
from modsel.numerics.gls.spatial import Spatial
from modsel.numerics.mixed.groups import coded, occurrences
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Node

#: What nlme calls each structure and its first parameter.
_TITLES = {
    "corCompSymm": ("Compound symmetry", "Rho"),
    "corAR1": ("AR(1)", "Phi"),
    "corCAR1": ("Continuous AR(1)", "Phi"),
    "corExp": ("Exponential spatial correlation", "range"),
    "corGaus": ("Gaussian spatial correlation", "range"),
    "corSpher": ("Spherical spatial correlation", "range"),
    "corRatio": ("Rational quadratic spatial correlation", "range"),
}


class CorrelatedRows:
    """A structure bound to the rows of one frame.

    In a frame that repeats rows, as a bootstrap sample does, the copies are independent.

    Attributes
    ----------
    held : tuple of float or None
        The natural parameters, if the search leaves them alone.
    stalled : bool
        Whether they are held only to follow R, whose search does not move.
    """

    def __init__(
        self, frame: ModelFrame, response: Node, spec: CorrelationSpec, conventions: Conventions
    ) -> None:
        self.spec = spec
        self.grouping = groups(frame, response, spec.groups) if spec.groups else None
        codes = self.grouping.codes if self.grouping else np.zeros(frame.count, int)
        if (copies := copies_in(frame)) is not None:
            codes = coded(codes * (copies.max() + 1) + copies)[0]
        self._groups = codes
        self._places = np.array([numbers(frame, response, axis) for axis in spec.axes])
        if spec.kind != "corCompSymm" and not spec.axes:
            what, example = ("coordinates", "x + y") if spec.kind in SHAPES else ("time", "year")
            conventions.object_to(
                f"`{deparse(spec.node)}` names no {what}, so the result would depend on the order "
                f"of the rows. Name the {what} before any bar, as in "
                f"`{spec.kind}(form = ~ {example}{' | group' * bool(spec.groups)})`."
            )
            self._places = occurrences(self._groups)[None].astype(float)
        self.engine = engine = self._engine(frame)
        self.title, first = _TITLES[spec.kind]
        self.stalled = False
        if spec.kind == "corAR1" and isinstance(engine, Serial) and not engine.is_regular:
            self.title, first = "ARMA(1,0)", "Phi1"
            self.stalled = engine.shortest > 1 and not (spec.fixed or any(spec.values))
            self.stalled = self.stalled and conventions.follows_r(
                "No two times are 1 apart, so R leaves the autocorrelation at its start of 0."
            )
        self.names = (first, "nugget")[: engine.size]
        self.held = spec.values if spec.fixed else (0.0,) if self.stalled else None
        if spec.fixed and spec.kind == "corCompSymm" and spec.values[0] <= engine.domain[0]:
            raise ModselError(
                f"In groups of this size the correlation must exceed {engine.domain[0]:.4g}, not "
                f"be {spec.values[0]:g}. Correct it, or leave out `fixed = TRUE`."
            )

    def _engine(self, frame: ModelFrame) -> Correlation:
        spec, codes, places = self.spec, self._groups, self._places
        if spec.kind == "corCompSymm":
            symmetry = CompoundSymmetry(codes)
            self._check_pairs(symmetry.largest > 1)
            if len(symmetry.sizes) == 1 and not spec.fixed:
                raise ModselError(
                    f"`{deparse(spec.node)}` puts all the rows in one group, whose correlation "
                    "cannot be told from their mean. Name at least two groups after a bar, as "
                    "in `form = ~ 1 | site`."
                )
            return symmetry
        engine: Serial | Spatial
        if spec.kind == "corAR1":
            if (broken := places[0] != np.rint(places[0])).any():
                raise ModselError(
                    f"`corAR1` needs whole numbers as times, but `{deparse(spec.axes[0])}` is "
                    f"{places[0][broken][0]:g} in row {frame.rows[broken.argmax()] + 1}. "
                    "Use `corCAR1`, which takes any times."
                )
            engine = Serial(codes, places[0], "discrete")
        elif spec.kind == "corCAR1":
            engine = Serial(codes, places[0], "continuous")
        elif spec.kind == "corExp" and len(places) == 1:
            engine = Serial(codes, places[0], "range", spec.nugget)
        else:
            engine = Spatial(codes, places, SHAPES[spec.kind], spec.metric, spec.nugget)
        if engine.repeated is not None and not spec.nugget:
            self._refuse_repeat(frame, engine.repeated)
        self._check_pairs(engine.has_pairs)
        return engine

    def _check_pairs(self, found: bool) -> None:
        if not found:
            raise ModselError(
                f"No group of `{deparse(self.spec.form)}` has two distinct rows, so there is no "
                "correlation to estimate. Use larger groups, or leave out `correlation`."
            )

    def _refuse_repeat(self, frame: ModelFrame, row: int) -> None:
        spec, places = self.spec, self._places
        same = (self._groups == self._groups[row]) & (places[:, row] == places.T).all(axis=1)
        first, second = frame.rows[same][:2] + 1
        axes = " + ".join(map(deparse, spec.axes))
        where = f" in one group of {listing(map(deparse, spec.groups))}" if spec.groups else ""
        kind = spec.kind if spec.kind in SHAPES else "corExp"
        raise ModselError(
            f"Rows {first} and {second} have the same {listing(map(deparse, spec.axes))} "
            f"({', '.join(f'{value:.10g}' for value in places[:, row])}){where}, so `{spec.kind}` "
            f"would correlate them perfectly. Separate them by groups, as in `form = ~ {axes} | "
            f"group`, average them, or use `{kind}` with `nugget = TRUE`."
        )

    @property
    def k(self) -> int:
        return 0 if self.spec.fixed else self.engine.size

    def units(self) -> Ints:
        """Number the groups or, if there is only one, about √n blocks of neighbouring rows."""
        count = len(self._groups)
        if self._groups.any() or not len(self._places):
            return self._groups
        units = np.empty(count, np.intp)
        for number, rows in enumerate(tiles(self._places, min(count, max(10, isqrt(count))))):
            units[rows] = number
        return units

    def remark(self, found: Estimates) -> str | None:
        """Say so if the estimate is at an end of its range."""
        if self.held is not None:
            return None
        limit, shortfall, name = found.limit, found.shortfall, f"`{self.spec.kind}`"
        if shortfall:
            return (
                f"The fit is the highest maximum of {name}, but the log-likelihood is "
                f"{shortfall:.2g} higher still in the limit of an endless correlation. The data "
                f"put no upper bound on `{self.names[0]}`. A missing trend often does this."
            )
        if limit == "absent":
            return (
                f"The correlation of {name} is estimated as zero, so the fit is the same as one "
                "without it. K still counts its parameters."
            )
        if limit == "constant":
            return (
                f"The range of {name} is estimated as infinite: the correlation does not fade with "
                "distance. `corCompSymm` gives the same fit with one parameter fewer."
            )
        if limit == "total":
            return (
                f"The likelihood of {name} rises to a limit as `{self.names[0]}` goes to the end "
                "of its range, and the fit is that limit. The estimate, the residual standard "
                "error and the intercept's error then mean little. A missing trend often does this."
            )
        if self.spec.nugget and self.engine.natural(found.working[:2])[1] == 0:
            return f"The nugget of {name} is estimated as zero. K still counts it."
        return None
