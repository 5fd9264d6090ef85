"""nlme's ``lme``: the model of ``lmer``, with another printout and degrees of freedom by level."""

from dataclasses import replace
from functools import partial

import numpy as np

from modsel.display.abbreviation import abbreviate
from modsel.models.fit import Fit
from modsel.models.fit import Model as Specified
from modsel.models.intervals import wald_intervals
from modsel.models.likelihood import CriterionKind
from modsel.models.mixed.structure import Block
from modsel.models.parameters import Parameters
from modsel.models.summary import quartiles_of
from modsel.numerics.arrays import Floats
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Call, Name, Node, call
from modsel.transcripts.comparing.printouts import (
    Cell,
    Named,
    Printout,
    Sentence,
    Shape,
    Table,
    plain,
)
from modsel.transcripts.replay.classes.mixed import Mixed
from modsel.transcripts.replay.classes.nlme import Nlme, NlmeResidual, by_reml
from modsel.transcripts.replay.library.fitting import fitter
from modsel.transcripts.replay.model import fields_of
from modsel.transcripts.replay.objects import Formula, List, Result
from modsel.transcripts.replay.options import Options
from modsel.transcripts.replay.printing import cells, named, table_of
from modsel.transcripts.replay.registry import method
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Frame, Value, Vec, matrix_of, vec


class Lme(Mixed, Nlme):
    @classmethod
    def specified(cls, formula: Call, options: Options) -> Specified:
        for name in ("correlation", "weights"):
            need(options.value(name) is None, f"`lme` with `{name}`")
        random = options.value("random")
        if isinstance(random, List) and random.names and len(random.names) == 1:
            need(isinstance(random.values[0], Formula), "this kind of `random`")
            bar: Node = call("|", random.values[0].node.operands[-1], Name(random.names[0]))
        else:
            need(isinstance(random, Formula), "this kind of `random`")
            bar = random.node.operands[-1]
        need(isinstance(bar, Call) and bar.name == "|", "`lme` with the data's own grouping")
        response, right = formula.operands
        whole = call("+", right, options.translation.right_side(call("(", bar)))
        return options.specify("lmer", call("~", response, whole), reml=by_reml(options))

    def _own_formula(self, fit: Fit) -> Call:
        return fit.model.formula.node

    def criterion(self, kind: CriterionKind) -> float:
        fit = self.fit
        if kind != "bic" or fit.likelihood.method == "ML":
            return super().criterion(kind)
        return replace(fit.likelihood, nobs=fit.nobs - fit.rank).criterion(kind)

    @property
    def levels(self) -> list[tuple[str, Block]]:
        """The groupings from the outermost in, each under the name of its own factor."""
        blocks = sorted(self.fit.structure.blocks, key=lambda block: len(block.term.factors))
        return [(deparse(block.term.factors[0]), block) for block in blocks]

    @property
    def term_dfs(self) -> Floats:
        """Give each column the degrees of freedom of the level at which its term varies.

        The rule is that of Pinheiro and Bates (2000), section 2.4.2.
        """
        design = self.fit.parameters.parts["mean"]
        columns, levels = design.columns(), self.levels
        level = np.zeros(design.width, int)
        for _, block in levels:
            codes = block.grouping.codes
            first = np.unique(codes, return_index=True)[1]
            level += (columns != columns[:, first[codes]]).any(axis=1)
        sizes = [int(design.intercept), *(b.grouping.count for _, b in levels), self.fit.nobs]
        slopes = design.assign >= 0
        left = np.diff(sizes) - np.bincount(level[slopes], minlength=len(levels) + 1)
        return np.where(slopes, left[level], left.max()).astype(float)

    @property
    def averaged(self) -> Parameters:
        """The coefficients as they are tested: under ML, with their errors enlarged."""
        fit, dfs = self.stable_fit, self.term_dfs
        scale = fit.nobs / (fit.nobs - fit.rank) if fit.likelihood.method == "ML" else 1.0
        dispersion = fit.parameters.dispersion * scale
        return replace(fit.parameters, dispersion=dispersion, df=partial(least_df, dfs))

    def versions(self, *, summary: bool) -> list[list[Shape]]:
        fit, shapes = self.fit, self._random_effects()
        if not summary:
            restricted = "restricted-" * (fit.likelihood.method == "REML")
            loglik = Sentence([f"Log-{restricted}likelihood:", plain(fit.loglik, "logLik")])
            fixed = Named(self.names, cells(self.estimates(), self.names))
            return [[loglik, fixed, *shapes, *self._counts()]]
        quartiles = quartiles_of(fit.residuals("normalized"))
        shapes += [table_of(self.t_tests()), *self.coefficient_correlations()]
        shapes.append(named(dict(zip(["Min", "Q1", "Med", "Q3", "Max"], quartiles, strict=True))))
        return [[self.criteria_line(), *shapes, *self._counts()]]

    def _random_effects(self) -> list[Shape]:
        shapes: list[Shape] = []
        for _, block in self.levels:
            table = self.spread_rows(block)
            if block.size > 1:
                shapes.append(table)
                continue
            rows, deviations = table.rows or [], table.cells[1]
            shapes.append(Table(rows, ["StdDev:"], [[cell] for cell in deviations]))
        return shapes

    def spread_rows(self, block: Block) -> Table:
        """Describe one level's variances; the innermost level has the residual's after its own."""
        groups = (block.name, "Residual" if block is self.levels[-1][1] else None)
        spreads = [spread for spread in self.fit.spreads if spread.group in groups]
        own = [spread for spread in spreads if len(spread.effects) < 2]
        rows = self.relabelled("".join(spread.effects) or "Residual" for spread in own)
        columns: list[list[Cell]] = [
            [plain(s.covariance, row, "Variance") for s, row in zip(own, rows, strict=True)],
            [plain(s.value, row, "StdDev") for s, row in zip(own, rows, strict=True)],
        ]
        pairs = {spread.effects: spread.value for spread in spreads}
        for first, short in zip(
            block.names[:-1], abbreviate(rows[: block.size - 1], 6), strict=True
        ):
            below = (
                pairs.get((first, *spread.effects)) if spread.effects else None
                for spread in own[1:]
            )
            figures = (
                "" if x is None else plain(x, row, "Corr")
                for x, row in zip(below, rows[1:], strict=True)
            )
            columns.append([short, *figures])
        headings = ["Variance", "StdDev", "Corr", *[""] * block.size][: len(columns)]
        return Table(headings, rows, columns)

    def _counts(self) -> list[Shape]:
        rows = Sentence(["Number of Observations:", plain(self.fit.nobs, "Number of rows")])
        counts = [plain(block.grouping.count, "Number of groups") for _, block in self.levels]
        names = [" %in% ".join(map(deparse, block.term.factors)) for _, block in self.levels]
        groups = Named(names, counts) if names[1:] else Sentence(["Number of Groups:", *counts])
        return [rows, groups]


def least_df(dfs: Floats, contrasts: Floats) -> Floats:
    """Give each contrast the fewest degrees of freedom of the coefficients that it involves."""
    return np.where(np.abs(contrasts) > 1e-4, dfs[:, None], dfs.max()).min(axis=0)


fitter(
    "lme",
    Lme,
    "fixed data random correlation weights subset method na.action ... contrasts",
    "control keep.data",
)


@fields_of.register
def _fields(model: Lme) -> dict[str, Value]:
    fixed = List.some({"fixed": model.estimates}, "fixed")
    return {"coefficients": fixed, "sigma": vec(model.sigma), "logLik": vec(model.fit.loglik)}


@method("ranef", "random.effects", "coef", "coefficients")
def group_effects(called: str, object: Lme) -> Frame:
    need(len(object.levels) == 1, "the effects of nested groups in `lme`")
    (frame,) = object.group_effects(with_fixed=called.startswith("coef")).values()
    return frame


@method("VarCorr")
def variances(x: Lme) -> Result:
    if len(x.levels) == 1:
        shapes: list[Shape] = [x.spread_rows(x.levels[0][1])]
    else:
        shapes = []
        for name, block in x.levels:
            table = x.spread_rows(block)
            need(block.size == 1, "`VarCorr` of nested slopes")
            rows = zip(table.rows or [], *table.cells, strict=True)
            shapes.append(
                Sentence([f"{name} = pdLogChol(1)", *(p for row in rows for p in row if p)])
            )
    return Result(lambda: [Printout(shapes, x.doubt)])


@method("fitted", "fitted.values")
def fitted(object: Lme, level: int | None = None) -> Vec:
    return predict(object, None, level)


@method("residuals", "resid")
def residuals(object: Lme, *, type: NlmeResidual = "response") -> Vec:
    return vec(object.stable_fit.residuals("response" if type == "response" else "normalized"))


@method("predict")
def predict(object: Lme, newdata: Value = None, level: int | None = None) -> Vec:
    """R names the values by their groups, which is not replayed."""
    need(level in (None, 0, len(object.levels)), f"`level = {level}`")
    return Vec(object.predicted(newdata, "link", "zero" if level == 0 else "groups")[0].data)


@method("intervals")
def intervals(object: Lme, level: float = 0.95, which: str = "all") -> Result:
    found = wald_intervals(object.stable_fit.parameters, level, object.term_dfs)
    limits = {"lower": found.lower, "est.": found.estimates, "upper": found.upper}
    table = matrix_of(limits, object.names)
    return Result.showing(table_of(table), content=List.some({"fixed": table}, "fixed"))
