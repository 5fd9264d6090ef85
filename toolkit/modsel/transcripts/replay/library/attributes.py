"""What kind of thing a value is, and its attributes."""

from dataclasses import replace

from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.library.vectors import set_names
from modsel.transcripts.replay.objects import List, Result
from modsel.transcripts.replay.registry import builtin
from modsel.transcripts.replay.unknown import known, need
from modsel.transcripts.replay.values import Frame, Value, Vec, complete_rows, vec


@builtin("attr")
def attribute(x: Result, which: str) -> Value:
    need(which in x.attributes, f"the attribute `{which}`")
    return known(x.attributes[which])


@builtin("structure")
def structure(_Data: Vec | List, *, names: Vec | None = None, _Names: Vec | None = None) -> Value:
    return set_names(_Data, names or _Names) if names or _Names else _Data


@builtin("is.data.frame")
def is_data_frame(x: Frame | Vec | List) -> Vec:
    return vec(isinstance(x, Frame))


@builtin("anyNA")
def any_missing(x: Frame | Vec) -> Vec:
    return vec(not complete_rows(x.vectors()).all())


@builtin("unclass")
def unclass(context: Context, x: Vec) -> Value:
    return context.call("as.integer", x) if x.is_factor else replace(x, margins=None)
