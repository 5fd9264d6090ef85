"""Recognising data whose slopes between the groups contradict those within them.

The likelihood can then have two maxima, however many groups there are. One follows the slopes
between the groups, with a small variance. The other follows those within them, and puts the
groups' means down to a large variance. A search from either side never finds the other.
"""

import numpy as np

from modsel.numerics.arrays import Floats
from modsel.numerics.mixed.likelihood import Problems

#: A column with less of its variation within the groups has no slope there.
_RIDGE = 1e-9


def distant_spread(problems: Problems) -> Floats:
    """Return about the groups' relative SD at a second maximum, from this cause or alike effects.

    It is 0 where there is no reason to expect one.
    """
    squares, df = problems.squares, problems.df
    spread = conflicting_spread(problems.within, squares, df, min(problems.effects.groups))
    for groups, within in problems.groupings:
        other = conflicting_spread(problems.combined(within), squares, df, groups)
        spread = np.maximum(spread, other)
    return np.maximum(spread, np.full(len(df), 3 * problems.effects.magnification))


def conflicting_spread(
    within: Floats, squares: Floats | float, df: Floats | float, groups: int
) -> Floats:
    """Return about the relative SD of the groups under the slopes within them; 0 if they agree.

    They conflict if those slopes fit far better within the groups than least squares does, and
    far worse between them. ``within`` holds the cross-products within the groups of orthonormal
    columns, and last of the residuals of least squares, which have these ``squares`` in all.
    """
    ridged = within + _RIDGE * np.eye(within.shape[1])
    try:
        least, ordinary = np.linalg.cholesky(ridged)[:, -1, -1] ** 2, ridged[:, -1, -1]
        better = df * np.log(ordinary / least) > groups / 2
        if not better.any():
            return np.zeros(len(within))
        slopes = np.linalg.solve(ridged[:, :-1, :-1], ridged[:, :-1, -1:])
    except np.linalg.LinAlgError:
        # Rounding hides the slopes within the groups, so a conflict cannot be ruled out.
        return np.ones(len(within))
    # The columns are orthonormal, so other slopes add their squares to those of the residuals.
    between = squares - least + np.square(slopes).sum(axis=(1, 2))
    worse = between > 1.3 * (squares - ordinary)
    return np.sqrt(np.where(better & worse, np.abs(between) / least, 0.0))
