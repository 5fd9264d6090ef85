"""``kable`` and the other functions that lay a data frame out as a table."""

from dataclasses import replace

from modsel.rlang.nodes import Node
from modsel.transcripts.replay.evaluation import Context
from modsel.transcripts.replay.objects import Result
from modsel.transcripts.replay.printing import table_of
from modsel.transcripts.replay.registry import Dots, builtin
from modsel.transcripts.replay.unknown import need
from modsel.transcripts.replay.values import Frame, Vec, numbered, recycled, vec

#: Options, and functions of a finished table, that change its looks and none of its cells.
_LOOKS = """align caption label escape booktabs longtable linesep table.attr position
    centering valign vline toprule bottomrule midrule padding style justify
    split.table split.tables"""
_DECORATORS = """kable_styling kable_classic kable_classic_2 kable_paper kable_minimal
    kable_material kable_material_dark row_spec column_spec scroll_box add_header_above
    footnote add_footnote
    pack_rows group_rows add_indent landscape autofit theme_vanilla theme_booktabs theme_box
    set_caption bold fontsize tab_header tab_options tab_source_note"""


@builtin("kable", "kbl", ignoring=_LOOKS)
def kable(
    context: Context,
    x: Frame | Vec,
    format: Node | None = None,
    digits: Vec | None = None,
    row_names: bool | None = None,
    col_names: Vec | None = None,
) -> Result:
    two_way = isinstance(x, Vec) and x.dim
    frame = replace(context.call("as.data.frame" + ".matrix" * bool(two_way), x), tibble=False)
    places = recycled(digits or vec(7), len(frame.columns)).data
    for (name, column), count in zip(frame.columns.items(), places, strict=True):
        if isinstance(column, Vec) and column.is_numeric:
            frame = frame.with_column(name, context.call("round", column, vec(count)))
    table = table_of(frame)
    if isinstance(x, Vec) and not two_way and len(table.columns) == 1:
        table = replace(table, columns=["x"])
    if col_names is not None:
        need(len(col_names) >= len(table.columns), "naming only some columns")
        table = replace(table, columns=col_names.texts()[-len(table.columns) :])
    if not (frame.row_names != numbered(frame.height) if row_names is None else row_names):
        table = replace(table, rows=None)
    return Result.showing(table)


@builtin("pander", "gt", "flextable", "qflextable", "tt", ignoring=_LOOKS)
def unrounded(context: Context, x: Frame | Vec | Result, *, digits: Node | None = None) -> Result:
    """Lay out a table unrounded. R rounds it while printing, which the comparison allows for."""
    if isinstance(x, Result) and not isinstance(x.content, Frame | Vec):
        return x
    return kable(context, x.content if isinstance(x, Result) else x, digits=vec(300))


@builtin(*_DECORATORS.split())
def decorated(kable_input: Result, dots: Dots) -> Result:
    return kable_input
