"""The outcome of a classical test, as R's class "htest" holds and prints it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Literal

from modsel.display.blocks import Figure
from modsel.rlang.rounding import signif
from modsel.transcripts.comparing.printouts import Printout, Sentence, Shape, plain
from modsel.transcripts.replay.objects import List, Result
from modsel.transcripts.replay.printing import named
from modsel.transcripts.replay.registry import chosen, method
from modsel.transcripts.replay.session import Session
from modsel.transcripts.replay.unknown import Unknown, need
from modsel.transcripts.replay.values import Frame, Value, vec

Side = Literal["two-sided", "less", "greater"]

_RELATIONS = {"two-sided": "equal to", "less": "less than", "greater": "greater than"}
#: What older versions of R call an estimate.
_OLDER = {"mean difference": "mean of the differences"}


def side_of(alternative: str) -> Side:
    """Read R's ``alternative``, which may be cut short, as scipy spells it."""
    return chosen(alternative, ["two.sided", "less", "greater"], "alternative").replace(".", "-")


def tail(below: float, above: float, side: Side) -> float:
    """Return the p-value from the probabilities of a result as low, and as high."""
    return {"less": below, "greater": above}.get(side, min(1.0, 2 * min(below, above)))


def limit_levels(level: float, side: Side) -> list[float]:
    """Return the probabilities below the two ends of a confidence interval."""
    one_sided = {"less": [0.0, level], "greater": [1 - level, 1.0]}
    return one_sided.get(side, [(1 - level) / 2, (1 + level) / 2])


@dataclass(frozen=True, kw_only=True)
class Test:
    """Each mapping goes from R's name for a number to its value."""

    p_value: float
    statistic: Mapping[str, float] = field(default_factory=dict)
    parameter: Mapping[str, float] = field(default_factory=dict)
    estimate: Mapping[str, float] = field(default_factory=dict)
    interval: Sequence[float] = ()
    level: float = 0.95
    null: float | None = None
    #: None for a test that has no ``alternative``.
    side: Side | None = None
    #: The estimate that R prints where its rounding error falls the other way.
    other_estimate: Mapping[str, float] | None = None
    #: Further components, such as ``expected``.
    extras: Mapping[str, Value] = field(default_factory=dict)

    def result(self, session: Session) -> Result:
        own = {"statistic": self.statistic, "parameter": self.parameter, "estimate": self.estimate}
        parts = {k: vec([float(x) for x in v.values()], v) for k, v in own.items() if v}
        parts["p.value"] = vec(float(self.p_value))
        if len(self.interval):
            parts["conf.int"] = vec([float(limit) for limit in self.interval])
        first = "statistic parameter p.value" if self.statistic and self.parameter else ""
        content = List.some({**parts, **self.extras}, first)
        return session.quotable(Result(self.printouts, content, self))

    def printouts(self) -> list[Printout]:
        newest, *others = (self._shapes(*form) for form in product(["=", ""], [{}, _OLDER]))
        if self.other_estimate:
            (other,) = replace(self, estimate=self.other_estimate, other_estimate=None).printouts()
            others += [other.shapes, *other.variants]
        return [Printout(newest, variants=others)]

    def _shapes(self, equals: str, names: Mapping[str, str]) -> Sequence[Shape]:
        """A tiny p-value is printed as a bound, without an equals sign."""
        line: list[str | Figure] = []
        for name, value in {**self.statistic, **self.parameter}.items():
            figure = plain(value, name)
            # Older versions pad a large number with zeros after its fifth digit.
            padded = replace(figure, text=f"{signif(figure.value, 5):.0f}")
            line += [f"{name} =", padded if 1e5 <= abs(value) < math.inf else figure, ","]
        line += [f"p-value {equals}", plain(self.p_value, "p-value")]
        shapes: list[Shape] = [Sentence(["data:"]), Sentence(line)]
        if self.null is not None and self.side:
            shapes.append(Sentence([_RELATIONS[self.side], plain(self.null, "null value")]))
        if len(self.interval):
            limits = map(plain, self.interval, ("lower limit", "upper limit"))
            level = plain(100 * self.level, "confidence level")
            shapes.append(Sentence([level, "percent confidence interval:", *limits]))
        if self.estimate:
            shapes.append(named({names.get(name, name): x for name, x in self.estimate.items()}))
        return shapes


@method("tidy", ignoring="conf.int conf.level exponentiate")
def tidy(x: Test) -> Frame:
    """Return the row that broom makes of a test."""
    estimates = list(x.estimate.values())
    columns = {f"estimate{at}": value for at, value in enumerate(estimates, 1)}
    if len(estimates) == 1:
        columns = {"estimate": estimates[0]}
    elif len(estimates) == 2 and "t" in x.statistic:
        columns = {"estimate": estimates[0] - estimates[1], **columns}
    columns |= dict(zip(["statistic"], x.statistic.values(), strict=False))
    columns["p.value"] = x.p_value
    need(len(x.parameter) < 2, "`tidy` of this test")
    columns |= dict(zip(["parameter"], x.parameter.values(), strict=False))
    columns |= dict(zip(("conf.low", "conf.high"), x.interval, strict=False))
    titles = ["method", "alternative"] if x.side else ["method"]
    texts = dict.fromkeys(titles, Unknown("a test's title is not replayed"))
    return Frame({**{k: vec(float(v)) for k, v in columns.items()}, **texts}, 1, tibble=True)
