"""Importing NumPy, polars and SciPy with less of a wait."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import lazy_loader

_SELDOM_USED = {"f2py", "testing", "polynomial", "fft", "ctypeslib", "char", "rec"}


@contextmanager
def quick_imports() -> Iterator[None]:
    """Spare the imports within two costs, each about a tenth of their time."""
    with _collector_paused():
        import numpy as np

        # SciPy touches every name in NumPy, which would load these. They now load when first used.
        for name in _SELDOM_USED - vars(np).keys():
            setattr(np, name, lazy_loader.load(f"numpy.{name}", suppress_warning=True))
        yield


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Imports make no garbage, but so many objects that Python searches for it a hundred times."""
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
