"""A fitted model as a replayed document holds it: the engine's fit, and the call that made it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import singledispatch
from typing import ClassVar, Literal, Self, TypeVar, cast

import numpy as np

from modsel.display.blocks import Block, Figure, Line
from modsel.display.layouts import matrix_grid
from modsel.formula.random_terms import has_random_terms, parse_mixed
from modsel.formula.terms import parse_formula
from modsel.inference import criteria
from modsel.inference.anova import anova
from modsel.models.classical.fit import ClassicalFit
from modsel.models.fit import Fit
from modsel.models.fit import Model as Specified
from modsel.models.generalised.fitters import FAMILY_NAMES
from modsel.models.likelihood import CriterionKind
from modsel.models.parameters import Parameters
from modsel.numerics.arrays import Floats
from modsel.rlang.nodes import Call, Node
from modsel.rlang.parser import parse
from modsel.transcripts.comparing.precision import Precision
from modsel.transcripts.comparing.printouts import Cell, Named, Printout, Shape, Table, shapes_of
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.objects import Formula, List
from modsel.transcripts.replay.options import Options
from modsel.transcripts.replay.session import Session
from modsel.transcripts.replay.translation import Translation
from modsel.transcripts.replay.unknown import Unknown, known
from modsel.transcripts.replay.values import Frame, Value, Vec, vec

R_TOLERANCE = 1e-7

AnyModel = TypeVar("AnyModel", bound="Model")


@dataclass(eq=False)
class Model:
    """``arguments`` are those of the call to ``function``, to be evaluated again in ``context``.

    There is a subclass for each of R's classes, on which its generic functions dispatch.
    """

    fitted: Fit | Unknown
    function: str
    arguments: Mapping[str, Node]
    context: Context
    formula: Formula
    translation: Translation
    #: The names of the rows that the engine was given.
    row_names: Sequence[str]
    #: Whether results for each row keep a place for the rows left out, as with ``na.exclude``.
    padded: bool = False
    #: Why its estimates would differ from one machine to the next, if they would.
    doubt: str = ""
    #: What the document calls it.
    label: str = ""
    extras: Mapping[str, Value] = field(default_factory=dict)
    #: How far R's figures may be from this fit's, and why they may be further still.
    precision: Sequence[Precision] = ()
    caveat: str = ""
    #: Whether ``formula`` and ``arguments`` would fit it again.
    is_as_called: bool = True

    bar: ClassVar[Literal["or", "groups", "part"]] = "or"
    has_prior_weights: ClassVar[bool] = True
    #: The names with which R's list for such a fit begins.
    first_fields: ClassVar[str] = ""

    @classmethod
    def written_out(cls, formula: Call, columns: Sequence[str]) -> Call:
        """Put the data's columns in place of a dot."""
        return (parse_mixed if cls.bar == "groups" else parse_formula)(formula, columns).node

    @classmethod
    def changed(cls, formula: Call, change: Call) -> Call:
        """Apply a change such as ``. ~ . - x``."""
        if has_random_terms(formula) or has_random_terms(change):
            return parse_mixed(formula).update(change).node
        return parse_formula(formula).update(change).node

    @classmethod
    def specified(cls, formula: Call, options: Options) -> Specified:
        """Turn a translated formula and the call's options into the engine's model."""
        raise NotImplementedError

    def assess(self) -> None:
        """Settle how closely R's own fit can be expected to agree with this one."""

    @property
    def session(self) -> Session:
        return self.context.session

    @property
    def fit(self) -> Fit:
        return known(self.fitted)

    @property
    def stable_fit(self) -> Fit:
        if self.doubt:
            raise Unknown(self.doubt)
        return self.fit

    @property
    def counts_every_row(self) -> bool:
        """Whether no row has a weight of zero, which R's functions count in different ways."""
        return self.fit.nobs == len(self.fit.rows)

    @property
    def names(self) -> list[str]:
        """R's names for the coefficients."""
        return self.relabelled(self.fit.names)

    def relabelled(self, names: Iterable[str]) -> list[str]:
        return [self.translation.relabelled(name, coefficient=True) for name in names]

    def term(self, label: str) -> str:
        """Give one of the engine's terms the name that R gives it."""
        return self.translation.relabelled(label, coefficient=False)

    def rely_on_order(self, factors: Iterable[str]) -> None:
        self.session.rely_on_order(*filter(None, map(self.translation.columns.get, factors)))

    def spelt(self, label: str) -> str:
        """Spell one of the engine's terms or coefficients as MuMIn does."""
        return label

    @property
    def averaged(self) -> Parameters:
        """The coefficients with the errors and degrees of freedom by which MuMIn averages them."""
        return self.fit.parameters

    def predictors(self, *, groups: bool) -> Iterator[Node]:
        """Yield the variables that a prediction needs."""
        for design in self.fit.parameters.parts.values():
            formula = design.formula
            labels = (*(label for term in formula.terms for label in term), *formula.offsets)
            yield from map(formula.variables.__getitem__, labels)

    def criterion(self, kind: CriterionKind) -> float:
        """Return the criterion that R prints, which for a fit by REML is of that likelihood."""
        return getattr(criteria, kind)(self.fit, reml=True)

    def with_fit(self, fit: Fit) -> Self:
        """Return the model that a search made of this one."""
        model = replace(self, fitted=fit, label="")
        model.is_as_called = len(fit.parameters.parts) == 1
        if model.is_as_called:
            node = self.translation.restored(self._own_formula(fit))
            model.formula = replace(self.formula, node=node)
        if self.precision:
            model.assess()
        self.session.models.append(model)
        return model

    def _own_formula(self, fit: Fit) -> Call:
        return cast(Call, parse(fit.formula)) if self.bar == "groups" else fit.model.formula.node

    def disown(self) -> None:
        """Record that the document's model cannot be this one."""
        reason = "the model that is printed has other terms than the code gives it"
        self.fitted = Unknown(reason, self.session.line)

    def by_row(self, values: Floats, new: Frame | None = None) -> Vec:
        """Name values, one for each of the ``new`` rows or else for each row of the fit."""
        if new is not None:
            return vec(np.array(values), new.row_names)
        rows = self.fit.rows
        if not self.padded:
            return vec(np.array(values), (self.row_names[row] for row in rows.tolist()))
        every = np.full(len(self.row_names), np.nan)
        every[rows] = values
        return vec(every, self.row_names)

    def shapes(self, blocks: Iterable[Block], *, coefficients: bool = False) -> list[Shape]:
        """Describe one of the engine's printouts, with R's names for the terms."""

        def renamed(names: Sequence[str] | None) -> list[str]:
            return [self.translation.relabelled(n, coefficient=coefficients) for n in names or []]

        def labelled(cells: Sequence[Cell], names: Sequence[str]) -> list[Cell]:
            pairs = zip(cells, names, strict=True)
            return [replace(c, label=name) if isinstance(c, Figure) else c for c, name in pairs]

        shapes = shapes_of(blocks)
        for at, shape in enumerate(shapes if self.translation.originals else ()):
            if isinstance(shape, Table):
                rows = renamed(shape.rows)
                shapes[at] = replace(
                    shape, rows=rows, cells=[labelled(c, rows) for c in shape.cells]
                )
            elif isinstance(shape, Named):
                names = renamed(shape.names)
                shapes[at] = Named(names, labelled(shape.cells, names))
        return shapes

    def printout(self, shapes: Sequence[Shape], *older: Sequence[Shape]) -> list[Printout]:
        return [Printout(shapes, self.doubt, variants=older, on_foreign=self.disown)]

    def printed(self) -> list[Printout]:
        """Describe what printing the fit itself shows."""
        return self.printout(self.shapes(self.fit.blocks(), coefficients=True))

    def parts(self) -> List:
        return List.some({**fields_of(self), **self.extras}, self.first_fields)


@singledispatch
def fields_of(model: Model) -> dict[str, Value]:
    """Return what ``$`` finds in R's list for a fit. Each class registers its own."""
    return {}


class Classical(Model):
    """A fit by ``lm``, ``aov``, ``glm`` or ``glm.nb``, which the engine follows step by step."""

    fit: ClassicalFit
    stable_fit: ClassicalFit
    first_fields = "coefficients residuals"

    @classmethod
    def specified(cls, formula: Call, options: Options) -> Specified:
        if options.function == "glm":
            family, link = options.family(FAMILY_NAMES)
            return options.specify("glm", formula, family=family, link=link)
        if options.function == "glm.nb":
            return options.specify(
                "glm", formula, family="negbin", link=options.word("link", "log")
            )
        return options.specify("lm", formula, tol=R_TOLERANCE)

    def assess(self) -> None:
        fit = self.fit
        if fit.unsettled:
            self.doubt = "the fit is separated or does not converge, so its digits are unstable"
        elif fit.df_residual and fit.deviance <= 1e-22 * fit.null_deviance:
            self.doubt = "the fit is exact, so its errors are rounding noise"

    def printed(self) -> list[Printout]:
        if self.function != "aov":
            return super().printed()
        table = anova(self.fit)
        terms = map(self.term, table.rows)
        columns = zip(terms, table.columns["Sum Sq"], table.columns["Df"], strict=True)
        grid = matrix_grid(["Sum of Squares", "Deg. of Freedom"], {t: x for t, *x in columns})
        error = Figure("Residual standard error", self.fit.dispersion**0.5, "")
        return self.printout(shapes_of([grid, Line(f"{error.label}:", error)]))
