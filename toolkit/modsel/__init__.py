"""Model selection that agrees with R digit for digit.

Each public name is imported when it is first used, so ``import modsel`` loads nothing heavy.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
