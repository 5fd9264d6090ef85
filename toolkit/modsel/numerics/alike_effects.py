"""Recognising uncorrelated random effects with nearly the same column, as in ``(year || site)``.

The likelihood can then have two maxima, however many groups there are. With small variances the
effects act as one intercept. The groups' slopes can differ only if both variances are very large.
"""

import numpy as np

from modsel.numerics.arrays import Floats

#: With a smaller variance inflation than this, one climb finds the highest maximum.
_ALIKE = 4.0


def magnification(columns: Floats) -> float:
    """Return how many times wider the effects are at the second maximum, or 0 if there is none.

    The columns are those of one grouping, one to a row, each with a mean square of 1.
    """
    products = columns @ columns.T / columns.shape[1]
    inflation = float(np.linalg.pinv(products, 1e-14).diagonal().max())
    return inflation**0.5 if inflation > _ALIKE else 0.0
