"""Follows the error of R's loosely converged fits into whatever is computed from them.

A figure gets a fit's allowance only if it is known to come from that fit. Where a statement mixes
such figures with others, one that needs the allowance is unchecked.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from modsel.rlang.deparser import deparse
from modsel.rlang.nodes import Call, Name, Node, walk
from modsel.transcripts.comparing.precision import Precision
from modsel.transcripts.replay.first_cause import names_read, target_of
from modsel.transcripts.replay.model import Model
from modsel.transcripts.replay.values import Frame, Value

_ANY = Precision().figures
_UNCLEAR = "it differs slightly, and it is not clear how much it owes to a loosely converged fit"
#: A column of p-values that is picked out of a summary has lost its heading.
_PICKS_P_VALUES = re.compile(r'(?:coef|tTable).*, (?:[45]|"Pr\(.*"|"p-value")\]')
_CRITERIA = r"AICc?|BIC|logLik|deviance|extractAIC|REMLcrit"
_COLLECTS = ("c", "cbind", "rbind", "list", "cat", "paste", "paste0", "sprintf", "data.frame")
_SHOWS_COLUMNS = ("summary", "str", "glimpse", "print", "kable", "kbl", "colMeans")
#: These reach a frame's columns without naming them.
_ANY_COLUMN = {".", "across", "c_across", "pick", "cur_data", "get"}
_MOST_FOLLOWED = 64


@dataclass(frozen=True, slots=True)
class Basis:
    """The loose fits on which a value rests."""

    models: Sequence[Model] = ()
    #: Whether it may also hold figures that owe nothing to them.
    mixed: bool = False
    #: Whether it may hold a criterion such as AIC, for which a relative allowance would be too
    #: wide.
    criteria: bool = False
    #: The columns that owe nothing to the fits, and those that were computed from them.
    exact: frozenset[str] = frozenset()
    loose: frozenset[str] = frozenset()
    #: The names of the exact fits that stand beside the loose ones.
    rivals: frozenset[str] = frozenset()


@dataclass(eq=False)
class Looseness:
    """The loose fits behind each variable, and behind the columns that were made of them."""

    _variables: dict[str, Basis] = field(default_factory=dict)
    _columns: dict[str, Sequence[Model]] = field(default_factory=dict)

    def follow(
        self, node: Node, read: Mapping[str, Value], made: Sequence[Model], value: Value
    ) -> Basis:
        """Return the basis of a statement that ``read`` variables and ``made`` models."""
        # An exact fit to columns that came from a loose fit, such as its residuals, is loose too.
        for model in (model for model in made if not model.precision):
            sources = [s for name in model.translation.columns for s in self._columns.get(name, [])]
            model.precision = _doubted(p for s in sources for p in s.precision if p.figures == _ANY)
            model.caveat = next(filter(None, (source.caveat for source in sources)), "")
        held = [model for model in read.values() if isinstance(model, Model)]
        # A new model depends only on the columns in its formula, which were dealt with above. A
        # loose column elsewhere in its data does not matter.
        behind = [] if made else list(self._bases(node, read))
        models = dict.fromkeys([*made, *held, *(m for basis in behind for m in basis.models)])
        loose = [model for model in models if model.precision][:_MOST_FOLLOWED]
        calls = [part for part in walk(node) if isinstance(part, Call)]
        basis = Basis()
        if loose:
            rivals = {name for name, m in read.items() if isinstance(m, Model) and not m.precision}
            criteria = any(re.fullmatch(_CRITERIA, call.name) for call in calls)
            criteria |= any(b.criteria for b in behind)
            mixed = any(b.mixed for b in behind) or any(self._mixes(c, read) for c in calls)
            basis = Basis(loose, mixed, criteria, rivals=frozenset(rivals))
            shows = not held and calls and calls[0].name in _SHOWS_COLUMNS
            in_part = any(isinstance(target_of(call), Call) for call in calls)
            if not made and (isinstance(value, Frame) or shows or in_part or not calls):
                exact, computed = self._sorted_columns(calls, read, behind)
                if exact:
                    basis = replace(basis, mixed=True, exact=exact, loose=computed)
        for call in calls:
            if target := target_of(call):
                self._assigned(target, basis, whole=call is node)
            elif loose and not made and (held or call.name == "data.frame"):
                named = (a.name for a in call.arguments if a.name and a.name not in basis.exact)
                self._columns.update(dict.fromkeys(named, loose))
        return basis

    def _bases(self, node: Node, read: Mapping[str, Value]) -> Iterator[Basis]:
        """Yield the bases of some code's variables, except frames used only in exact columns."""
        pending = [node]
        while pending:
            part = pending.pop()
            if isinstance(part, Name):
                if (basis := self._basis(part, read)).models:
                    yield basis
            elif isinstance(part, Call) and part.name not in ("::", "function"):
                operands = list(part.operands)
                if isinstance(target_of(part), Name):
                    del operands[0]
                elif part.name in ("$", "[[") and len(operands) == 2:
                    basis, column = self._basis(operands[0], read), _key(part)
                    if column in basis.exact | basis.loose:
                        yield from [Basis(basis.models, criteria=basis.criteria)] * (
                            column in basis.loose
                        )
                        continue
                    operands = operands[:1] if part.name == "$" else operands
                elif part.name == "with" or (
                    part.name.endswith((".test", "aggregate", "xtabs"))
                    and any(isinstance(x, Call) and x.name == "~" for x in operands)
                ):
                    operands = [x for x in operands if not self._spared(x, part, read)]
                pending += operands

    def _basis(self, node: Node, read: Mapping[str, Value]) -> Basis:
        if not isinstance(node, Name) or node.text not in read:
            return Basis()
        if isinstance(model := read[node.text], Model):
            return Basis([model] if model.precision else [])
        return self._variables.get(node.text, Basis())

    def _spared(self, data: Node, call: Call, read: Mapping[str, Value]) -> bool:
        """Tell whether a call names none but the exact columns of a frame that it is given."""
        frame = read.get(data.text) if isinstance(data, Name) else None
        if not isinstance(frame, Frame):
            return False
        return not _words(call) & (
            _ANY_COLUMN | (set(frame.columns) - self._basis(data, read).exact)
        )

    def _mixes(self, call: Call, read: Mapping[str, Value]) -> bool:
        """Tell whether a call sets values from a loose fit beside others."""
        if call.name not in _COLLECTS:
            return False
        computed = [x for x in call.operands if any(name in read for name in names_read(x))]
        return len({any(self._bases(x, read)) for x in computed}) == 2

    def _sorted_columns(
        self, calls: Sequence[Call], read: Mapping[str, Value], behind: Sequence[Basis]
    ) -> tuple[frozenset[str], frozenset[str]]:
        """Name the columns of a result that are exact, and those that come from a loose fit."""
        exact = {name for basis in behind for name in basis.exact}
        loose = {name for basis in behind for name in basis.loose}
        suspect = set(_ANY_COLUMN)
        for name, frame in read.items():
            if isinstance(frame, Frame):
                basis = self._variables.get(name, Basis())
                own = basis.exact if basis.models else set(frame.columns)
                exact |= own
                suspect |= set(frame.columns) - own
        defined = [(a.name, a.value) for c in calls for a in c.arguments if a.name and a.value]
        for target, *source in (call.operands for call in calls if target_of(call)):
            parts = (part for part in walk(target) if isinstance(part, Call))
            defined += [(key, source[0]) for key in map(_key, parts) if key and source]
        # One new column may be made from another.
        while fresh := {
            name
            for name, code in defined
            if name not in suspect and (_words(code) & suspect or any(self._bases(code, read)))
        }:
            suspect |= fresh
            loose |= fresh
        exact |= {name for name, code in defined if _words(code)}
        return frozenset(exact - suspect), frozenset(loose)

    def _assigned(self, target: Node, basis: Basis, *, whole: bool) -> None:
        """Record the basis of what is assigned. Unless ``whole``, the earlier basis stays too."""
        if isinstance(target, Call) and basis.models and _key(target) not in ("", *basis.exact):
            self._columns[_key(target)] = basis.models
        elif isinstance(target, Name) and (basis.models or whole):
            self._columns[target.text] = basis.models
        # Columns that are chosen by position, or renamed, can no longer be told apart.
        if isinstance(target, Call) and not any(_key(p) for p in walk(target)):
            basis = replace(basis, exact=frozenset(), loose=frozenset())
        while isinstance(target, Call) and target.operands:
            target, whole = target.operands[0], False
        if isinstance(target, Name):
            earlier = Basis() if whole else self._variables.get(target.text, Basis())
            if earlier.models and not basis.models:
                return
            self._variables[target.text] = replace(
                basis,
                models=list(dict.fromkeys([*basis.models, *earlier.models])),
                mixed=basis.mixed or earlier.mixed,
                criteria=basis.criteria or earlier.criteria,
                loose=basis.loose | (earlier.loose if basis.exact else set()),
            )


def _key(node: Node) -> str:
    """Return the name of the column that ``d$x``, ``d[["x"]]`` or ``d[, "x"]`` picks."""
    if not isinstance(node, Call) or node.name not in ("$", "[[", "[") or not node.operands:
        return ""
    last = node.operands[-1]
    if node.name == "$" and isinstance(last, Name):
        return last.text
    quoted = re.fullmatch(r'"([^"]+)"', deparse(last))
    return quoted[1] if quoted else ""


def _words(node: Node) -> set[str]:
    """List the variables, columns and functions that some code names."""
    parts = list(walk(node))
    names = {part.text for part in parts if isinstance(part, Name)}
    return names | {_key(part) or part.name for part in parts if isinstance(part, Call)}


def _doubted(precisions: Iterable[Precision]) -> list[Precision]:
    """Keep the widest allowance, marked so that a figure that needs it is left unchecked."""
    widest = sorted(precisions, key=lambda precision: precision.relative)[-1:]
    return [replace(precision, doubt=_UNCLEAR) for precision in widest]


def _one_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(names)))


def inherited_precision(node: Node | None, basis: Basis) -> list[Precision]:
    """Give what a statement computes from loose fits the precision that those declare.

    A figure without a heading of its own, as from ``AIC(fit)``, goes by the functions that made it.
    """
    if node is None or not (models := basis.models):
        return []
    labels = {Name(model.label) for model in models}
    calls = [part for part in walk(node) if isinstance(part, Call)]
    makers = {
        call.name
        for call in calls
        if any(x in labels for x in call.operands if isinstance(x, Name))
    }

    def made_by(pattern: str) -> bool:
        return bool(makers) and all(re.fullmatch(pattern, name) for name in makers)

    declared = [p for m in models for p in m.precision if not p.functions or made_by(p.functions)]
    named = [precision for precision in declared if precision.figures != _ANY]
    general = [precision for precision in declared if precision.figures == _ANY]
    exact = [Precision(_one_of(basis.exact))] if basis.exact else []
    exact += [Precision(_CRITERIA, rows=_one_of(basis.rivals))] if basis.rivals else []
    exact += [replace(precision, doubt=_UNCLEAR) for precision in exact]
    if basis.criteria:
        gap = min((p.absolute for p in named if p.names("AIC")), default=0.0)
        general = [p if p.doubt else replace(p, at_most=gap) for p in general] + _doubted(general)
    if basis.mixed:
        columns = [replace(p, figures=_one_of(basis.loose)) for p in general if basis.loose]
        general = [*columns, *_doubted(general)]
    if _PICKS_P_VALUES.search(deparse(node)):
        return [*(replace(p, figures=_ANY) for p in named if p.logarithmic), *named, *general]
    # If the statement reads a variable that is not a model, the function's name no longer tells
    # what kind of figure it prints.
    alone = set(map(Name, names_read(node))) <= labels
    called = [replace(p, figures=_ANY) for p in named if p.rows is None and made_by(p.figures)]
    return [*exact, *named, *(called if called and alone else general)]
