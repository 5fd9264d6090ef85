"""``glmer``: generalised linear mixed models, with or without a zero part and a dispersion."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from numbers import Integral
from typing import Any, Literal, Self, TypeAlias, cast

import numpy as np

from modsel.conventions import SAFE, Conventions
from modsel.data.frames import Data
from modsel.errors import ModselError, check_choice, listing
from modsel.formula.components import Parts, side_formula, split_bar, unmarked
from modsel.formula.frame import ModelFrame, Weights, dot_columns
from modsel.formula.random_terms import MixedFormula, parse_mixed, split_random
from modsel.formula.terms import Formula
from modsel.models.fit import announce
from modsel.models.laplace.model import Designs, Prepared
from modsel.models.mixed.generalised_fit import (
    GeneralisedMixedFit,
    MixedLaplaceModel,
    MixedPrepared,
)
from modsel.models.mixed.structure import Structure
from modsel.numerics.arrays import Ints
from modsel.numerics.laplace.distribution import Distribution
from modsel.numerics.laplace.effects import Grouping
from modsel.numerics.laplace.estimates import Estimates
from modsel.numerics.laplace.families import FAMILIES, Family
from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Call, Constant, Node, call
from modsel.rlang.parser import parse

MixedFamilyName: TypeAlias = Literal[
    "binomial",
    "poisson",
    "negbin",
    "nbinom1",
    "Gamma",
    "beta",
    "betabinomial",
    "truncated_poisson",
    "truncated_negbin",
    "gaussian",
]
MixedLinkName: TypeAlias = Literal[
    "logit", "probit", "cloglog", "cauchit", "loglog", "log", "identity", "inverse", "sqrt"
]

MAX_NODES = 100
_SPELLINGS = {
    "gamma": "Gamma",
    "ziGamma": "Gamma",
    "nbinom2": "negbin",
    "negative.binomial": "negbin",
    "truncated_nbinom2": "truncated_negbin",
    "beta_family": "beta",
}
_INSTEAD = {"quasipoisson": "nbinom1", "quasibinomial": "betabinomial"}
_TITLES = {
    "poisson": "Poisson",
    "negbin": "negative binomial",
    "nbinom1": "negative binomial (linear variance)",
    "betabinomial": "beta-binomial",
    "truncated_poisson": "truncated Poisson",
    "truncated_negbin": "truncated negative binomial",
    "gaussian": "Gaussian",
}


def glmer(
    formula: str | Node,
    data: Data,
    family: MixedFamilyName,
    link: MixedLinkName | None = None,
    weights: Weights = None,
    nagq: int = 1,
    zi: str | Node | None = None,
    dispersion: str | Node | None = None,
    *,
    conventions: Conventions = SAFE,
) -> GeneralisedMixedFit:
    """Fit a generalised linear mixed model by maximum likelihood.

    Matches ``glmmTMB``, and for the logit and log links of the binomial and Poisson families a
    tightly converged ``lme4::glmer``. The fit reaches its optimum or refuses. What diverges gets no
    estimate, and the likelihood is then its limit.

    Parameters
    ----------
    formula : str
        With any number of random terms, such as ``(1 | site)`` or ``(x | site)``, or with none.
    data : data frame or dict
    family : str
        binomial, poisson, negbin, nbinom1, Gamma, beta, betabinomial, truncated_poisson,
        truncated_negbin or gaussian. A binomial response takes the forms that ``glm`` allows.
    link : str, optional
        By default logit for proportions, log for counts, and R's inverse for the Gamma.
    weights : str or array, optional
        Frequencies, or the trials of a binomial proportion.
    nagq : int
        The nodes of adaptive quadrature, for a single scalar random effect. 1 gives the Laplace
        approximation. Unlike lme4's, the log-likelihood keeps its constant.
    zi : str, optional
        A one-sided formula for the log odds of a structural zero, such as ``"~ 1"``. With a family
        that has no zeros of its own, it makes a hurdle model.
    dispersion : str, optional
        A one-sided formula for the logarithm of the family's dispersion parameter.
    conventions : Conventions
        As for ``lm``.

    Returns
    -------
    GeneralisedMixedFit

    Examples
    --------
    >>> import modsel as ms
    >>> data = {"y": [0, 2, 3, 7, 9, 21], "x": [0, 1] * 3, "g": list("aabbcc")}
    >>> fit = ms.glmer("y ~ x + (1 | g)", data, "poisson")
    >>> round(fit.coef["x"], 3), fit.k
    (0.916, 3)
    """
    model = GeneralisedMixedModel.specify(
        formula,
        dot_columns(data, weights),
        family=family,
        link=link,
        nagq=nagq,
        zi=zi,
        dispersion=dispersion,
        conventions=conventions,
    )
    return announce(cast(GeneralisedMixedFit, model.fit(model.frame(data, weights))))


@dataclass(frozen=True, eq=False)
class GeneralisedMixedModel(MixedLaplaceModel):
    @classmethod
    def specify(cls, formula: str | Node, columns: Sequence[str], **options: Any) -> Self:
        family, link = _find_family(options.pop("family", None)), options.pop("link", None)
        check_choice("link", link or family.links[0], family.links)
        try:
            whole = parse_mixed(formula, columns)
        except ModselError:
            _refuse_bare_bar(parse(formula) if isinstance(formula, str) else formula)
            raise
        given = {"zero": options.pop("zi", None), "dispersion": options.pop("dispersion", None)}
        sides = {
            side: side_formula(text, whole.fixed, cast(Any, side))
            for side, text in given.items()
            if text is not None
        }
        if (zero := sides.get("zero")) and not (zero.intercept or zero.terms or zero.offsets):
            del sides["zero"]  # glmmTMB's way of asking for no zero part is `~ 0`.
        parts = unmarked(Parts(whole.fixed, **sides))
        whole = whole if parts.mean is whole.fixed else whole.with_fixed(parts.mean)
        distribution = Distribution(family, link or family.links[0], "zero" if parts.zero else None)
        return cls.of_parts(parts, distribution, whole=whole, **options)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (isinstance(self.nagq, Integral) and 1 <= self.nagq <= MAX_NODES):
            raise ModselError(
                f"`nagq` must be a whole number from 1 to {MAX_NODES}, not {self.nagq}."
            )
        if self.distribution.zero_part and self.distribution.family.support == "real":
            raise ModselError("The gaussian family takes no zero part. Leave out `zi`.")

    @property
    def approximation(self) -> str | None:
        if self.distribution.family.name == "gaussian" and self.distribution.link == "identity":
            return None
        quadrature = f"adaptive Gauss-Hermite quadrature with {self.nagq} points"
        return quadrature if self.nagq > 1 else "the Laplace approximation"

    @property
    def title(self) -> str:
        distribution = self.distribution
        name = _TITLES.get(distribution.family.name, distribution.family.name)
        if distribution.zero_part:
            hurdle = f"{name.removeprefix('truncated ')} hurdle"
            name = hurdle if distribution.is_hurdle else f"zero-inflated {name}"
        return f"{name} {'mixed ' * bool(self.whole.random)}model with the {distribution.link} link"

    @cached_property
    def text(self) -> str:
        """The formula, with the other parts' terms marked, so that ``glmer`` would read it back."""
        if not self.parts.sides:
            return self.whole.text
        response, right = self.formula.node.operands
        bare = self.parts.zero and not self.parts.zero.terms
        added = [*([call("zi", Constant(1.0))] if bare else []), *self.whole.written]
        return deparse(call("~", response, reduce(lambda a, b: call("+", a, b), added, right)))

    @property
    def formulas(self) -> tuple[Formula, ...]:
        return *self.whole.formulas, *self.parts.sides.values()

    def with_parts(self, parts: Parts) -> Self:
        return replace(
            self, formula=parts.flat, parts=parts, whole=self.whole.with_fixed(parts.mean)
        )

    def updated(self, change: str | Node) -> Self:
        first, after_bar = split_bar(parse(change) if isinstance(change, str) else change)
        # The random terms see the whole change, and the parts see what is left without them.
        whole = self.whole.update(first)
        fixed = without_random(first)
        if after_bar is not None:
            fixed = call("~", *fixed.operands[:-1], call("|", fixed.operands[-1], after_bar))
        parts = self.parts.update(fixed, "zero")
        distribution = replace(self.distribution, zero_part="zero" if parts.zero else None)
        whole = MixedFormula(parts.mean, whole.random, whole.written)
        return replace(
            self, formula=parts.flat, parts=parts, whole=whole, distribution=distribution
        )

    def units(self, frame: ModelFrame) -> Ints | None:
        clusters = self._structure(frame).clusters if self.whole.random else None
        return None if clusters is None or clusters.count == frame.count else clusters.codes

    def prepare(self, frame: ModelFrame, designs: Designs | None = None) -> MixedPrepared:
        structure = self._structure(frame)
        blocks = structure.blocks
        if self.nagq > 1 and sum(block.size for block in blocks) > 1:
            raise ModselError(
                f"Quadrature integrates over one scalar random effect, but `{self.text}` has "
                f"{listing(block.label for block in blocks)}. Use `nagq=1`."
            )
        groupings = [Grouping(b.grouping.codes, b.grouping.count, b.standardised) for b in blocks]
        prepared = self._prepare(frame, designs, groupings, int(self.nagq) if blocks else 1)
        seen = prepared.observations
        if self.distribution.family.support == "trials" and (
            seen.trials is None or seen.trials.max() <= 1
        ):
            for block in blocks:
                if structure.counts[block.grouping.name] == frame.nobs:
                    raise ModselError(
                        f"`{block.grouping.name}` has a single trial in each of its groups, which "
                        f"says nothing of a variance between them. Leave out `{block.term.text}`."
                    )
        return MixedPrepared(prepared.designs, seen, prepared.problem, structure)

    def fitted(
        self, frame: ModelFrame, prepared: Prepared, found: Estimates
    ) -> GeneralisedMixedFit:
        assert isinstance(prepared, MixedPrepared)
        fit = GeneralisedMixedFit(self, frame, prepared, found)
        if (lost := fit.unidentified) and not found.diverging.any():
            raise ModselError(
                f"The data cannot identify the variance of {listing(lost)} in `{self.text}`: very "
                "different values of it fit equally well. Fit fewer random effects."
            )
        if prepared.problem.is_separated(found.point.parameters)[0] and not lost:
            spread = sum(np.square(factor).sum() for factor in fit.factors) ** 0.5
            if prepared.problem.effects and prepared.problem.effects.magnification > 10:
                self.conventions.object_to(
                    f"In `{self.text}` an uncorrelated slope is nearly the same as its intercept, "
                    f"and their effects get a standard deviation of {spread:.0f} on the link "
                    "scale. Centre the slope's variable, or let the effects correlate with `|`."
                )
                return fit
            remedy = "Use `nagq=50`."
            if self.nagq >= 50 or not prepared.problem.mixed_groups().any():
                remedy = "Too few groups have both outcomes: keep one row of each, and use `glm`."
            elif prepared.structure.k > 1:
                remedy = "Fit fewer random effects, or just one with `nagq=50`."
            self.conventions.object_to(
                f"The groups nearly separate the outcomes in `{self.text}`, which makes "
                f"{self.approximation} unreliable: its maximum gives their effects a standard "
                f"deviation of {spread:.0f} on the link scale. {remedy}"
            )
        return fit

    def _failure(self) -> str:
        if not (self.whole.random and self.distribution.is_inflated and self.nagq == 1):
            return super()._failure()
        return (
            f"{super()._failure()} Where a group's zeros could equally come from the zero part or "
            "from a low mean, the Laplace approximation breaks down: fit one random "
            "intercept with `nagq=25`, or a hurdle, with a truncated family."
        )

    def _structure(self, frame: ModelFrame) -> Structure:
        normal = self.distribution.family.support == "real"
        return Structure(frame, self.whole.random, residual=normal)


def without_random(change: Node) -> Call:
    """Take the random terms out of a change such as ``~ . - x + (1 | g)``."""
    assert isinstance(change, Call)
    return call("~", *change.operands[:-1], split_random(change.operands[-1])[0])


def _refuse_bare_bar(tree: Node) -> None:
    if (after_bar := split_bar(tree)[1]) is not None:
        raise ModselError(
            f"`{deparse(tree)}` has a bar outside parentheses. Write a random term as "
            f'`(1 | group)`, and give a zero part as `zi="~ {deparse(after_bar)}"`.'
        ) from None


def _find_family(name: object) -> Family:
    if str(name) in _INSTEAD:
        raise ModselError(
            f"The {name} family has no likelihood to integrate over random effects. Use "
            f'"{_INSTEAD[str(name)]}", which allows for overdispersion.'
        )
    name = _SPELLINGS.get(str(name), name)
    check_choice("family", name, FAMILIES)
    return FAMILIES[str(name)]
