"""``lmer``: linear mixed models."""

from collections.abc import Mapping
from dataclasses import dataclass

from modsel.conventions import SAFE, Conventions
from modsel.data.frames import Data
from modsel.formula.contrasts import Contrast
from modsel.formula.frame import ModelFrame, Weights, dot_columns
from modsel.jobs import single_threaded_blas
from modsel.models.fit import announce
from modsel.models.mixed.linear_fit import LinearMixedFit
from modsel.models.mixed.linear_options import LinearMixedOptions
from modsel.rlang.nodes import Node


def lmer(
    formula: str | Node,
    data: Data,
    reml: bool = True,
    weights: Weights = None,
    *,
    contrasts: Mapping[str, Contrast] | None = None,
    conventions: Conventions = SAFE,
) -> LinearMixedFit:
    """Fit a linear mixed model.

    Matches lme4's ``lmer``, with lmerTest's tests. The fit reaches its optimum or refuses, and does
    not depend on the predictors' units. Unlike lme4's, ``||`` keeps no correlation of a factor.

    Parameters
    ----------
    formula : str
        With random terms such as ``(1 | site)``, ``(x | site)``, ``(x || site)`` or
        ``(1 | site/plot)``.
    data : data frame or dict
    reml : bool
        False fits by maximum likelihood. Criteria and comparisons refit by it in any case.
    weights : str or array, optional
        Precisions: a row's residual variance is σ² over its weight. A weight of 0 drops the row.
    contrasts : dict, optional
        How to code factors, as in ``lm``. No test of ``anova`` depends on it.
    conventions : Conventions
        ``check`` passes R's, to reproduce what R prints even where that misleads.

    Returns
    -------
    LinearMixedFit

    Examples
    --------
    >>> import modsel as ms
    >>> data = {"y": [1, 2, 4, 6, 8, 9], "x": [0, 1] * 3, "g": list("aabbcc")}
    >>> fit = ms.lmer("y ~ x + (1 | g)", data)
    >>> round(fit.coef["x"], 3), round(fit.tidy()["df"][1], 3), fit.k
    (1.333, 2.0, 4)
    """
    columns = dot_columns(data, weights)
    model = LinearMixedModel.specify(
        formula, columns, reml=reml, contrasts=contrasts, conventions=conventions
    )
    return announce(model.fit(model.frame(data, weights)))


@dataclass(frozen=True, eq=False)
class LinearMixedModel(LinearMixedOptions):
    def fit(self, frame: ModelFrame) -> LinearMixedFit:
        with single_threaded_blas(frame.count):
            return LinearMixedFit.of(self, frame)
