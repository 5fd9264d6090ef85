"""``betareg``: proportions that lie strictly between 0 and 1."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self, TypeAlias, cast, get_args

from modsel.conventions import SAFE, Conventions
from modsel.data.frames import Data
from modsel.errors import check_choice
from modsel.formula.components import Side, parse_parts
from modsel.formula.frame import ModelFrame, Weights, dot_columns
from modsel.models.beta.fit import BetaFit
from modsel.models.fit import announce
from modsel.models.laplace.model import LaplaceModel, Prepared
from modsel.numerics.laplace.beta import BetaObjective
from modsel.numerics.laplace.distribution import Distribution
from modsel.numerics.laplace.estimates import Estimates
from modsel.numerics.laplace.families import FAMILIES
from modsel.numerics.laplace.newton import Point
from modsel.numerics.laplace.problem import Problem
from modsel.rlang.nodes import Node

BetaLink: TypeAlias = Literal["logit", "probit", "cloglog", "cauchit", "log", "loglog"]


def betareg(
    formula: str | Node,
    data: Data,
    link: BetaLink = "logit",
    weights: Weights = None,
    *,
    conventions: Conventions = SAFE,
) -> BetaFit:
    """Fit a beta regression, whose variance is μ(1 - μ) / (1 + φ) for a precision φ.

    Matches ``betareg::betareg``, with its standard errors from the expected information. A
    response of exactly 0 or 1 is refused.

    Parameters
    ----------
    formula : str
        ``"y ~ x"`` for one precision, or ``"y ~ x | z"`` to model its logarithm.
    data : data frame or dict
    link : {"logit", "probit", "cloglog", "cauchit", "log", "loglog"}
        The mean's link.
    weights : str or array, optional
        Frequencies: a column's name, an R expression, or one number for each row.
    conventions : Conventions
        ``check`` passes R's, to reproduce what R prints even where that misleads.

    Returns
    -------
    BetaFit

    Examples
    --------
    >>> import modsel as ms
    >>> fit = ms.betareg("I(sleep_total / 24) ~ log(bodywt)", ms.dataset("msleep"))
    >>> fit.k, fit.coef["log(bodywt)"] < 0
    (3, True)
    """
    model = BetaModel.specify(
        formula, dot_columns(data, weights), link=link, conventions=conventions
    )
    return announce(cast(BetaFit, model.fit(model.frame(data, weights))))


@dataclass(frozen=True, eq=False)
class BetaModel(LaplaceModel):
    after_bar: ClassVar[Side] = "dispersion"

    @classmethod
    def specify(cls, formula: str | Node, columns: Sequence[str], **options: Any) -> Self:
        check_choice("family", options.pop("family", "beta"), ["beta"])
        check_choice("link", link := options.pop("link", "logit"), get_args(BetaLink))
        parts = parse_parts(formula, columns, "dispersion")
        return cls.of_parts(parts, Distribution(FAMILIES["beta"], link), **options)

    @property
    def title(self) -> str:
        return f"beta regression with a {self.distribution.link} link"

    def estimates(self, problem: Problem, maximum: Point) -> Estimates:
        """Take the covariance from the expected information, as betareg does."""
        expected = cast(BetaObjective, problem.plain).expected_information(maximum.parameters)
        return super().estimates(problem, replace(maximum, information=expected))

    def fitted(self, frame: ModelFrame, prepared: Prepared, found: Estimates) -> BetaFit:
        return BetaFit(self, frame, prepared, found)
