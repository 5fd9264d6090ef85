"""What every result shares: one printout, shown as R's text or as a table."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from modsel.display.blocks import Block, as_text

if TYPE_CHECKING:
    import polars as pl

    from modsel.display.paper.table import PaperTable


class Result(ABC):
    """A result that prints as R prints it, and shows as a table in Jupyter and Quarto.

    A subclass gives ``blocks()`` and ``_table``, the latter as a field or a property.
    """

    #: The attributes that are no part of the manual. Each subclass lists only its own.
    _internal: ClassVar[Sequence[str]] = ("blocks", "page_blocks", "paper_tables")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # `dataclass` writes its own __repr__ unless the class itself already holds one.
        if "__repr__" not in vars(cls):
            cls.__repr__ = cls.__repr__  # type: ignore[method-assign]

    if TYPE_CHECKING:  # Absent at run time, where it would stand in the way of a dataclass field.

        @property
        @abstractmethod
        def _table(self) -> pl.DataFrame: ...

    @property
    def table(self) -> "pl.DataFrame":
        """The result's numbers, unrounded. It is a copy, so changing it changes nothing here."""
        return self._table.clone()

    def save(
        self, path: str | os.PathLike[str], *, caption: str | None = None, overwrite: bool = False
    ) -> Path:
        """Write the result as a table for a paper, or as a spreadsheet. R has no counterpart.

        Parameters
        ----------
        path : str or path
            Its ending gives the format. ``.docx``, ``.tex``, ``.md`` and ``.html`` are rounded
            and labelled for a journal; ``.xlsx`` and ``.csv`` hold ``table`` in full precision.
        caption : str, optional
            The text above the table.
        overwrite : bool
            Replace the file if it exists. A file that ``read`` took data from is never replaced.

        Returns
        -------
        Path
            The file that was written.

        Examples
        --------
        >>> import tempfile, modsel as ms
        >>> fit = ms.lm("time ~ dist", ms.dataset("hills"))
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     print(fit.save(f"{folder}/table.md").read_text("utf-8").splitlines()[3])
        | dist        |     8.33 | 0.62 | 13.45 | <0.001 |
        """
        from modsel.display.paper.files import save_result

        return save_result(self, path, caption, overwrite)

    def paper_tables(self) -> "Sequence[PaperTable]":
        """Describe what ``save`` writes in a document: by default, ``table`` and its notes."""
        from modsel.display.paper.layout import default_tables

        return default_tables(self)

    def __dir__(self) -> list[str]:
        """Keep what only modsel itself uses out of a notebook's completions."""
        hidden = {name for kind in type(self).__mro__ for name in vars(kind).get("_internal", ())}
        return [name for name in super().__dir__() if name not in hidden]

    @abstractmethod
    def blocks(self) -> Sequence[Block]:
        """Describe the printout."""

    def page_blocks(self) -> Sequence[Block]:
        """Describe what a notebook or a document shows: by default, the printout."""
        return self.blocks()

    def __str__(self) -> str:
        return as_text(self.blocks())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from modsel.display.markup import as_html

        return as_html(self.page_blocks())

    def _repr_markdown_(self) -> str:
        from modsel.display.markup import as_markdown

        return as_markdown(self.page_blocks())
