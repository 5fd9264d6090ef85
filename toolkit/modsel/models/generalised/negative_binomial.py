"""The negative binomial model: a GLM whose θ is estimated too, as by ``MASS::glm.nb``."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from modsel.display.blocks import Block, Figure, Line
from modsel.display.layouts import matrix_grid
from modsel.display.numbers import number
from modsel.display.tables import TestTable, chi_squared_test, drops
from modsel.models.fit import Fit, Test, response_name
from modsel.models.generalised.model import GeneralisedFit, GeneralisedModel
from modsel.models.generalised.printing import theta_lines
from modsel.numerics.arrays import Floats
from modsel.numerics.glm.families import Family, NegativeBinomial
from modsel.numerics.glm.negative_binomial import MAX_THETA
from modsel.rlang.nodes import Call, Constant, Name
from modsel.rlang.rounding import r_round

#: Beyond this, rounding error decides the printed digits of R's θ.
_NOISY_THETA = 1e4


@dataclass(frozen=True, eq=False)
class NegativeBinomialModel(GeneralisedModel):
    @property
    def title(self) -> str:
        return f"negative binomial GLM with the {self.family.link.name} link"

    @property
    def _fit_class(self) -> type["NegativeBinomialFit"]:
        return NegativeBinomialFit


@dataclass(frozen=True, eq=False)
class NegativeBinomialFit(GeneralisedFit):
    """A fit from ``glm_nb``."""

    _family: NegativeBinomial

    @property
    def distribution(self) -> str:
        return "negbin"

    @property
    def theta(self) -> float:
        assert self._family.estimate
        return float(self._family.estimate[0][0])

    @property
    def theta_se(self) -> float:
        assert self._family.estimate
        return float(self._family.estimate[1][0])

    @property
    def remarks(self) -> tuple[str, ...]:
        poisson = "θ is infinite: the counts are not overdispersed. Use the poisson family."
        return (*super().remarks, *[poisson] * (self.theta >= MAX_THETA))

    @property
    def unsettled(self) -> bool:
        return super().unsettled or (self.model.conventions.as_r and self.theta > _NOISY_THETA)

    @property
    def _null_start(self) -> tuple[Family, Floats | None]:
        """``MASS`` fits a null model with an offset afresh, at the newest θ."""
        return replace(self._family, theta=self.theta), None

    @property
    def call(self) -> Call:
        theta, link = Constant(float(f"{self.theta:.10g}")), Name(self.link.name)
        given = {} if self.link.name == "log" else {"link": link}
        return self._call("glm.nb", {}, {**given, "init.theta": theta, "link": link})

    @property
    def family_words(self) -> Sequence[str | Figure]:
        theta = Figure("Theta", self.theta, number(r_round(self.theta, 4)))
        return ["Negative Binomial(", theta, ")"]

    @property
    def overall(self) -> dict[str, float]:
        return super().overall | {"theta": self.theta, "theta_se": self.theta_se}

    def own_comparison(self, fits: Sequence[Fit], test: Test | None) -> TestTable | None:
        alike = [fit for fit in fits if isinstance(fit, NegativeBinomialFit)]
        if len(alike) < len(fits):
            return None
        return _likelihood_ratio_tests(sorted(alike, key=lambda fit: fit.rank))

    def _summary_body(self) -> list[Block]:
        own = theta_lines(self.theta, self.theta_se, self.loglik, self._family.out_of_turns)
        return [*super()._summary_body(), *own]


@dataclass(frozen=True, eq=False)
class _ThetaTests(TestTable):
    """``MASS`` prints its comparison of negative binomial models as a plain data frame."""

    def blocks(self) -> Sequence[Block]:
        c = self.columns
        shown: dict[str, Iterable[object]] = {
            "Model": [model.partition(" ~ ")[2] for model in self.models or ()],
            "theta": c["theta"],
            "Resid. df": c["Resid. Df"],
            "   2 x log-lik.": 2 * c["loglik"],
            "Test": ["", *(f"{i} vs {i + 1}" for i in range(1, len(self.rows)))],
            "   df": c["Df"],
            "LR stat.": c["LRT"],
            "Pr(Chi)": c["Pr(>Chi)"],
        }
        return [*self.heading, matrix_grid(self.rows, shown, na="")]


def _likelihood_ratio_tests(fits: Sequence[NegativeBinomialFit]) -> TestTable:
    loglik = np.array([fit.loglik for fit in fits])
    residual_df = np.array([float(fit.df_residual) for fit in fits])
    df, statistic = drops(residual_df), -2 * drops(loglik)
    columns = {
        "theta": np.array([fit.theta for fit in fits], float),
        "Resid. Df": residual_df,
        "loglik": loglik,
        "Df": df,
        "LRT": statistic,
        "Pr(>Chi)": chi_squared_test(statistic, df),
    }
    title = (
        f"Likelihood ratio tests of Negative Binomial Models\n\nResponse: {response_name(fits[0])}"
    )
    rows = [str(i + 1) for i in range(len(fits))]
    return _ThetaTests([Line(title)], rows, columns, [fit.formula for fit in fits])
