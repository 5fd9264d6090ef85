"""What a replay remembers from one statement to the next."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from modsel.conventions import Conventions
from modsel.numerics.rcompat.sampling import RandomStream
from modsel.rlang.nodes import Call, Node, walk
from modsel.transcripts.comparing.printouts import Printout
from modsel.transcripts.replay.objects import List, Result, Scope
from modsel.transcripts.replay.sources import Sources
from modsel.transcripts.replay.unknown import Unknown
from modsel.transcripts.replay.values import Frame, Value, Vec

#: What a document does not say about the R that ran it, and a replay may have to try both ways:
#: ``sample`` before 3.6, text read as factors before 4.0, the event of a package's factor, dplyr's
#: order of text before 1.1, a byte order mark that Windows read as letters, ``logLik`` before
#: 4.3, which did not count a quasi family's dispersion, and ``sigma`` from a GLM's deviance.
Setting = Literal[
    "old sampler",
    "strings as factors",
    "other event",
    "dictionary order",
    "mark as letters",
    "old count of parameters",
    "old sigma",
]

#: Work is counted in calls, so that the outcome does not depend on the machine.
STATEMENT_BUDGET = 30_000
DOCUMENT_BUDGET = 300_000
#: Long vectors are counted in values too, each time that they are made or used. The budget grows
#: with the data that are read.
_VALUES_BUDGET = 100_000_000
_VALUES_PER_CELL = 200
_SHORT = 1_000
_TOO_MUCH = "it takes more computing than a check allows"

#: The functions that move the random number stream.
RANDOM = re.compile(
    r"sample\w*|slice_sample|r(l?norm|unif|binom|pois)|cv\.glm|set\.seed|RNG\w+|.*jitter.*"
)


def draws_at_random(node: Node) -> bool:
    return any(isinstance(part, Call) and RANDOM.fullmatch(part.name) for part in walk(node))


@dataclass(eq=False)
class Session:
    """One run through a document."""

    sources: Sources
    settings: frozenset[Setting] = frozenset()
    #: The settings that made a difference, and those without which a statement failed.
    consulted: set[Setting] = field(default_factory=set)
    wanted: set[Setting] = field(default_factory=set)

    #: Every model of the document follows R, and leaves its cautions here.
    conventions: Conventions = field(default_factory=lambda: Conventions(as_r=True))
    workspace: Scope = field(default_factory=lambda: Scope({}))
    packages: list[str] = field(default_factory=list)
    stream: RandomStream | Unknown = field(
        default_factory=lambda: Unknown("random numbers are drawn without a seed")
    )
    #: Why a seed would not give the draws of R's default generator, if it would not.
    other_generator: Unknown | None = None
    #: The coding of unordered factors, from ``options(contrasts =)``.
    contrasts: str | Unknown = "contr.treatment"
    na_action: str = "na.omit"
    #: Why a name that was never assigned cannot be taken for a data set, if it cannot.
    hidden_code: Unknown | None = None
    #: The last script or workspace that was asked for and is absent, which may define any name.
    absent_file: Unknown | None = None
    #: Why no difference in any output would prove anything.
    general_doubt: str = ""
    #: Why the statement on a line, or a variable, may rest on something that the replay cannot see.
    suspicions: dict[int, str] = field(default_factory=dict)
    suspects: dict[str, str] = field(default_factory=dict)
    #: The expressions, such as ``d$x``, that reach the engine as columns of that name.
    aliases: dict[str, Node] = field(default_factory=dict)

    #: Given a tree that failed, the failure and its context, this forgets what it may have changed.
    allow_for: Callable[[Node, Unknown, Value], None] = field(default=lambda *_: None)

    line: int = 0
    visible: bool = True
    printed: list[Callable[[], Sequence[Printout]]] = field(default_factory=list)
    #: Every model that has been fitted, in order.
    models: list[Value] = field(default_factory=list)
    #: The tables of tests and criteria, printed or not.
    tables: list[Result] = field(default_factory=list)
    spent: float = 0
    allowance: float = STATEMENT_BUDGET
    values_handled: int = 0

    def suspect(self, reason: str) -> None:
        """Note that this statement rests on an assumption, as will whatever it assigns."""
        self.suspicions.setdefault(self.line, reason)

    def quotable(self, table: Result) -> Result:
        """Keep a table's numbers for the prose, which may quote them even if they are not shown."""
        self.tables.append(table)
        return table

    def rely_on_order(self, *factors: Vec) -> None:
        if any(factor.guessed for factor in factors):
            self.suspect("the data file does not record the order of a factor's levels")

    def uses(self, setting: Setting) -> bool:
        self.consulted.add(setting)
        return setting in self.settings

    def data_set(self, name: str) -> Frame | Vec:
        """Return a package's data. DAAG has other ``hills`` than the example, which is MASS's."""
        return self.sources.named(name, example=name != "hills" or "DAAG" not in self.packages)

    def foresee(self, calls: float) -> None:
        if self.spent + calls > min(self.allowance, DOCUMENT_BUDGET):
            raise Unknown(_TOO_MUCH)

    def spend(self, calls: float) -> None:
        self.foresee(calls)
        self.spent += calls

    def handled(self, value: Value) -> Value:
        """Count a value against the budget, and end the statement if that is spent."""
        if isinstance(value, Vec):
            size = len(value)
        else:
            size = len(value.values) if isinstance(value, List) else getattr(value, "height", 0)
        if size > _SHORT:
            self.values_handled += size
            if self.values_handled > _VALUES_BUDGET + _VALUES_PER_CELL * self.sources.most_cells:
                self.allowance = self.spent
                raise Unknown(_TOO_MUCH)
        return value
