"""Importing NumPy, polars and SciPy without paying for garbage collection."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Import without searching for garbage, which finds none and takes a tenth of the time."""
    if not gc.isenabled() or gc.get_freeze_count():  # The program manages the collector itself.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        # This files the new objects as old ones, which are seldom searched.
        gc.freeze()
        gc.unfreeze()
        gc.enable()
