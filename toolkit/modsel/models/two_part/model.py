"""``zeroinfl`` and ``hurdle``: counts with a model of their own for the zeros."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self, TypeAlias, cast, get_args

from modsel.conventions import SAFE, Conventions
from modsel.data.frames import Data
from modsel.errors import ModselError, check_choice
from modsel.formula.components import parse_parts, split_bar
from modsel.formula.frame import ModelFrame, Weights, dot_columns
from modsel.models.fit import announce
from modsel.models.laplace.model import LaplaceModel, Prepared
from modsel.models.two_part.fit import TwoPartFit
from modsel.numerics.laplace.distribution import Distribution
from modsel.numerics.laplace.estimates import Estimates
from modsel.numerics.laplace.families import FAMILIES
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Node
from modsel.rlang.parser import parse

CountFamily: TypeAlias = Literal["poisson", "negbin"]
ZeroLink: TypeAlias = Literal["logit", "probit", "cloglog", "cauchit"]


def zeroinfl(
    formula: str | Node,
    data: Data,
    family: CountFamily = "poisson",
    link: ZeroLink = "logit",
    weights: Weights = None,
    *,
    conventions: Conventions = SAFE,
) -> TwoPartFit:
    """Fit counts that are mixed with structural zeros.

    Matches ``pscl::zeroinfl``. Inflation that the data do not need gets no estimate, where pscl
    prints a huge one, and the likelihood is its limit.

    Parameters
    ----------
    formula : str
        ``"y ~ x | z"``: the counts' terms, and then those of the probability of a structural
        zero. Without a bar both parts have the same terms and offsets; ``| 1`` is a constant.
    data : data frame or dict
    family : {"poisson", "negbin"}
        The counts' distribution, which pscl calls ``dist``. Its link is the logarithm.
    link : {"logit", "probit", "cloglog", "cauchit"}
        The zero part's link.
    weights : str or array, optional
        Frequencies: a column's name, an R expression, or one number for each row.
    conventions : Conventions
        ``check`` passes R's, to reproduce what R prints even where that misleads.

    Returns
    -------
    TwoPartFit

    Examples
    --------
    >>> import modsel as ms
    >>> traps = {"caught": [0, 0, 3, 0, 5, 4, 0, 8, 6, 0], "bait": [1, 2, 2, 3, 3, 4, 4, 5, 5, 6]}
    >>> ms.zeroinfl("caught ~ bait | 1", traps).names
    ('(Intercept)', 'bait', 'zi((Intercept))')
    """
    options = {"family": family, "link": link, "conventions": conventions}
    model = InflatedModel.specify(formula, dot_columns(data, weights), **options)
    return announce(cast(TwoPartFit, model.fit(model.frame(data, weights))))


def hurdle(
    formula: str | Node,
    data: Data,
    family: CountFamily = "poisson",
    link: ZeroLink = "logit",
    weights: Weights = None,
    *,
    conventions: Conventions = SAFE,
) -> TwoPartFit:
    """Fit whether a count is positive, and its size if it is.

    Matches ``pscl::hurdle`` with its binomial zero part. As there, and unlike in ``zeroinfl`` and
    ``glmer``, a positive coefficient in that part makes a zero less likely.

    Parameters
    ----------
    formula : str
        ``"y ~ x | z"``: the positive counts' terms, and then those of the probability that a
        count is positive. Without a bar both parts have the same terms and offsets.
    data : data frame or dict
    family : {"poisson", "negbin"}
        The distribution that is truncated at zero, which pscl calls ``dist``.
    link : {"logit", "probit", "cloglog", "cauchit"}
        The zero part's link.
    weights : str or array, optional
        Frequencies: a column's name, an R expression, or one number for each row.
    conventions : Conventions
        ``check`` passes R's, to reproduce what R prints even where that misleads.

    Returns
    -------
    TwoPartFit

    Examples
    --------
    >>> import modsel as ms
    >>> traps = {"caught": [0, 0, 3, 0, 5, 4, 0, 8, 6, 2], "bait": [1, 2, 2, 3, 3, 4, 4, 5, 5, 6]}
    >>> round(ms.hurdle("caught ~ bait | 1", traps).predict_parts()["zero"][0], 6)
    0.4
    """
    options = {"family": family, "link": link, "conventions": conventions}
    model = HurdleModel.specify(formula, dot_columns(data, weights), **options)
    return announce(cast(TwoPartFit, model.fit(model.frame(data, weights))))


@dataclass(frozen=True, eq=False)
class TwoPartModel(LaplaceModel):
    """If the formula had no bar, the zero part is the very ``Formula`` of the mean."""

    is_hurdle: ClassVar[bool]
    tolerance: ClassVar[float] = 1e-13  # pscl prints up to seven digits of a standard error.

    @classmethod
    def specify(cls, formula: str | Node, columns: Sequence[str], **options: Any) -> Self:
        family, link = options.pop("family", "poisson"), options.pop("link", "logit")
        check_choice("family", family, get_args(CountFamily))
        check_choice("link", link, get_args(ZeroLink))
        parts = parse_parts(formula, columns, "zero")
        parts = replace(parts, zero=parts.zero or parts.mean)
        if cls.is_hurdle:
            distribution = Distribution(FAMILIES[f"truncated_{family}"], "log", "positive", link)
        else:
            distribution = Distribution(FAMILIES[family], "log", "zero", link)
        return cls.of_parts(parts, distribution, **options)

    def __post_init__(self) -> None:
        if self.parts.dispersion:
            raise ModselError(
                "`zeroinfl` and `hurdle` have no dispersion part. Use `glmer` with `zi=` and "
                "`dispersion=`."
            )

    @property
    def title(self) -> str:
        family = "negative binomial" if self.distribution.family.has_dispersion else "Poisson"
        return f"{family} hurdle model" if self.is_hurdle else f"zero-inflated {family} model"

    def updated(self, change: str | Node) -> Self:
        """As in R, a change that names no part applies to both, if the formula had no bar."""
        tree = parse(change) if isinstance(change, str) else change
        names_a_part = split_bar(tree)[1] is not None or "zi(" in deparse(tree)
        if names_a_part or self.parts.zero is not self.parts.mean:
            return super().updated(tree)
        mean = super().updated(tree).parts.mean
        return self.with_parts(replace(self.parts, mean=mean, zero=mean))

    def fitted(self, frame: ModelFrame, prepared: Prepared, found: Estimates) -> TwoPartFit:
        return TwoPartFit(self, frame, prepared, found)


class InflatedModel(TwoPartModel):
    is_hurdle = False


class HurdleModel(TwoPartModel):
    is_hurdle = True
