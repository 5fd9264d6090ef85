"""Runs a document's statements in order, and says what each would have printed."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial

from modsel.rlang.nodes import Call, Name, Node, walk
from modsel.transcripts.comparing.evidence import Evidence
from modsel.transcripts.comparing.outputs import Unreplayed, is_output
from modsel.transcripts.comparing.printouts import Printout
from modsel.transcripts.documents.document import Piece
from modsel.transcripts.findings import Caution, Statistic
from modsel.transcripts.replay import effects, quoting
from modsel.transcripts.replay.evaluation import FAILURES, Context, Jump
from modsel.transcripts.replay.first_cause import first_cause, names_read, target_of
from modsel.transcripts.replay.looseness import Basis, Looseness, inherited_precision
from modsel.transcripts.replay.model import Model
from modsel.transcripts.replay.objects import List
from modsel.transcripts.replay.printing import printouts_of
from modsel.transcripts.replay.session import STATEMENT_BUDGET, Session
from modsel.transcripts.replay.unknown import Unknown
from modsel.transcripts.replay.values import Value

_ERROR = re.compile(r"\s*Error(?: in |:)")
_UNCONVERGED = re.compile(
    r"(?i)failed? to converge|convergence problem|false convergence|nearly unidentifiable"
    r"|degenerate +Hessian|non-positive-definite|convergence code:? [1-9]|iteration limit"
)
_TABULATES = re.compile(r"kable|kbl|pander|gt|flextable|stargazer|tab_model|tbl_\w+|modelsummary")
_MOST_MODELS = 500


@dataclass(frozen=True, slots=True)
class Step:
    """A statement that has been run. What it prints is worked out only if output follows it."""

    line: int
    statement: Piece
    printed: Sequence[Callable[[], Sequence[Printout]]]
    failure: Unknown | None
    #: The models that it makes or, if it makes none, those that its values come from.
    models: Sequence[Model] = ()
    #: The loosely converged fits on which its values rest.
    loose: Basis = field(default_factory=Basis)

    @property
    def node(self) -> Node | None:
        return self.statement.node

    @property
    def tabulates(self) -> bool:
        """Whether what it prints is a Markdown or HTML table."""
        parts = walk(self.node) if self.node and not _is_silent(self.node) else ()
        return any(isinstance(p, Call) and _TABULATES.fullmatch(p.name) for p in parts)


@dataclass(eq=False)
class Replay:
    """``warned`` is the list of cautions that the session's conventions fill."""

    session: Session
    warned: list[str]
    cautions: list[Caution] = field(default_factory=list)
    #: What each statement gives the prose to quote, by its place in the text.
    evidence: dict[int, Evidence] = field(default_factory=dict)
    #: The models from which each variable's value was computed.
    _origins: dict[str, Sequence[Model]] = field(default_factory=dict)
    _looseness: Looseness = field(default_factory=Looseness)
    _criteria: Callable[[Model], list[Statistic]] = field(
        default_factory=lambda: cache(lambda model: list(quoting.criteria_of(model)))
    )
    _tests: Callable[[Model], list[Statistic]] = field(
        default_factory=lambda: cache(lambda model: list(quoting.tests_and_factors_of(model)))
    )

    def __post_init__(self) -> None:
        self.session.allow_for = effects.allow_for

    @property
    def _context(self) -> Context:
        return Context(self.session, self.session.workspace)

    def run(self, statement: Piece, line: int) -> Step:
        session, node = self.session, statement.node
        session.line, session.printed = line, []
        session.allowance = session.spent + STATEMENT_BUDGET
        if node is None:
            failure = Unknown("the code is not valid R", line)
            effects.allow_for_text(statement.text, failure, self._context)
            self.evidence[statement.start] = Evidence(
                statement.start, line, statement.text, list, failure=str(failure)
            )
            return Step(line, statement, [], failure)
        variables = session.workspace.variables
        read = {name: variables[name] for name in names_read(node) if name in variables}
        models_before, tables_before = len(session.models), len(session.tables)
        value: Value
        try:
            value = self._context.attempt(node)
        except Jump:
            value = Unknown("`return` or `break` stands outside a function or loop", line)
        if session.visible and not isinstance(value, Unknown):
            session.printed.append(partial(printouts_of, value, session))
        self._collect_cautions(line)
        target = assigned.text if isinstance(assigned := target_of(node), Name) else ""
        value = variables.get(target) if target and not isinstance(value, Unknown) else value
        if isinstance(value, Unknown):
            cause = first_cause(node, value, read)
            if isinstance(variables.get(target), Unknown):
                variables[target] = cause
            value = cause
        models = session.models[models_before:] or self._sources(read)
        if target:
            models = [value] if isinstance(value, Model) else models
            self._origins[target] = models
        failed = value if isinstance(value, Unknown) else None
        loose = self._looseness.follow(node, read, session.models[models_before:], value)
        step = Step(line, statement, session.printed, failed, models[-_MOST_MODELS:], loose)
        is_model = isinstance(value, Model) or (failed and effects.holds_model(node))
        tables = [table.printouts for table in session.tables[tables_before:]]
        self.evidence[statement.start] = Evidence(
            statement.start,
            line,
            statement.text,
            cache(lambda: self._computed(step, tables)),
            target if is_model else "",
            str(failed or ""),
            session.general_doubt or session.suspicions.get(line, ""),
        )
        return step

    def _sources(self, read: dict[str, Value]) -> list[Model]:
        """List the models that some variables hold, or were computed from."""
        models: list[Model] = []
        for name, value in read.items():
            parts = value.values[:_MOST_MODELS] if isinstance(value, List) else [value]
            models += [p for p in parts if isinstance(p, Model)] or self._origins.get(name, [])
        return list(dict.fromkeys(models))

    def expected(self, steps: Sequence[Step]) -> list[Printout | Unreplayed]:
        """List what some statements print, in order."""
        entries: list[Printout | Unreplayed] = []
        for step in steps:
            self.session.line = step.line
            caveat = next(filter(None, (model.caveat for model in step.loose.models)), "")
            for printouts in step.printed:
                try:
                    entries += [
                        replace(
                            printout,
                            doubt=self.session.general_doubt or printout.doubt or caveat,
                            suspicion=self.session.suspicions.get(step.line, ""),
                            precision=[
                                *printout.precision,
                                *inherited_precision(step.node, step.loose),
                            ],
                            statement=step.statement,
                        )
                        for printout in printouts()
                    ]
                except FAILURES as error:
                    reason = str(self._context.explain(error))
                    self.evidence[step.statement.start].failure = reason
                    entries.append(Unreplayed(reason, statement=step.statement))
            self._collect_cautions(step.line)
            silent = _is_silent(step.node)
            if step.failure and not (silent and (entries or step is not steps[-1])):
                entries.append(Unreplayed(str(step.failure), silent, step.statement))
        return entries

    def settle(self, step: Step, lines: Sequence[Piece]) -> None:
        """Learn from a statement's output that R failed, did not converge, or printed nothing."""
        if step.node is None:
            return
        self.session.line = step.line
        output = any(line.kind == "output" or is_output(line, likely=False) for line in lines)
        if (
            step.failure
            and (not output or _is_silent(step.node))
            and effects.holds_model(step.node)
        ):
            self.evidence[step.statement.start].blind = True
        if any(_UNCONVERGED.search(line.text) for line in lines):
            for model in step.loose.models:
                model.caveat = "R warned that its fit had not converged"
        if any(_ERROR.match(line.text) for line in lines):
            effects.allow_for(
                step.node, Unknown("R stopped with an error", step.line), self._context
            )
        elif step.failure and not output:
            effects.allow_for_silent_call(step.node, step.failure, self._context)

    def _collect_cautions(self, line: int) -> None:
        self.cautions += [Caution(line, text) for text in self.warned[len(self.cautions) :]]

    @contextmanager
    def _unheeded(self) -> Iterator[None]:
        """Drop the cautions that arise while modsel computes statistics only for the prose."""
        count = len(self.warned)
        yield
        del self.warned[count:]

    def criteria(self) -> list[Statistic]:
        """Return the criteria and R² of the models so far."""
        with self._unheeded():
            models = _fitted(self.session.models[-_MOST_MODELS:])
            return [s for model in models for s in self._criteria(model)]

    def _computed(
        self, step: Step, tables: Sequence[Callable[[], Sequence[Printout]]]
    ) -> list[Statistic]:
        found: list[Statistic] = []
        with self._unheeded():
            for model in _fitted(step.models):
                found += [*self._criteria(model), *self._tests(model)]
            for table in tables:
                found += quoting.statistics_in(table, f"the table from line {step.line}")
        # Prose is tied to the latest line first. These are dated a line early, so that what the
        # statement prints is preferred to what it only computes.
        return [replace(s, line=step.line - 1) for s in found]


def _fitted(models: Sequence[Model]) -> list[Model]:
    return [model for model in models if not isinstance(model.fitted, Unknown)]


def _is_silent(node: Node | None) -> bool:
    """Tell whether a statement that was not replayed is one that prints nothing."""
    while isinstance(node, Call) and node.name == "+" and node.operands:
        node = node.operands[0]
    return isinstance(node, Call) and (node.name in ("<-", "=") or effects.draws(node.name))
