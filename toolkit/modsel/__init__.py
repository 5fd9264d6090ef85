"""Model selection that agrees with R digit for digit.

Each public name is imported when it is first used, so ``import modsel`` loads nothing heavy.
"""

import lazy_loader

__version__ = "0.2.0"
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    import inspect

    from modsel.loading import quick_imports

    with quick_imports():
        value = globals()[name] = _load(name)
    if inspect.isfunction(value):
        # Spelt out, the types fill a screen of `help()`. The docstring gives them in words.
        plain = inspect.Parameter.empty
        parameters = inspect.signature(value).parameters.values()
        bare = [parameter.replace(annotation=plain) for parameter in parameters]
        vars(value)["__signature__"] = inspect.Signature(bare)
    return value
