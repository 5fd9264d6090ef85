"""Importing NumPy, polars and SciPy with less of a wait."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

_SELDOM_USED = {"f2py", "testing", "polynomial", "fft", "ctypeslib", "char", "rec"}


@contextmanager
def quick_imports(*unlikely: str) -> Iterator[None]:
    """Spare the imports within two costs, each about a tenth of their time.

    A command, which shares its process with no user's code, may name more parts of NumPy that it is
    ``unlikely`` to need.
    """
    with _collector_paused():
        import numpy as np

        # SciPy touches every name in NumPy, which would load these. They now load when first used.
        for name in _SELDOM_USED.union(unlikely) - vars(np).keys():
            vars(np).setdefault(name, _stand_in(f"numpy.{name}"))
        yield


def _stand_in(name: str) -> ModuleType:
    """Pass every use on to a module, whose ordinary import then takes the stand-in's place.

    The lazy modules of ``importlib`` will not do: a second thread finds one empty, and importing
    a submodule of one runs that submodule twice.
    """

    class StandIn(ModuleType):
        def __getattribute__(self, attribute: str) -> object:
            if attribute == "__reduce_ex__":  # A function sent to a worker takes its modules along.
                return lambda _: (import_module, (name,))
            return getattr(import_module(name), attribute)

        def __setattr__(self, attribute: str, value: object) -> None:
            setattr(import_module(name), attribute, value)

        def __delattr__(self, attribute: str) -> None:
            delattr(import_module(name), attribute)

    return StandIn(name)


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
