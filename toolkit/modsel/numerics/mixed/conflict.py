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
    try:
        spread = _conflicting_spread(problems, min(problems.effects.groups), problems.within)
        for groups, within in problems.groupings:
            other = _conflicting_spread(problems, groups, problems.combined(within))
            spread = np.maximum(spread, other)
    except np.linalg.LinAlgError:
        # Rounding hides the slopes within the groups, so a conflict cannot be ruled out.
        spread = np.ones(len(problems))
    return np.maximum(spread, 3 * problems.effects.magnification)


def _conflicting_spread(problems: Problems, groups: int, within: Floats) -> Floats:
    """Return about the relative SD of the groups under the slopes within them; 0 if they agree.

    They conflict if those slopes fit far better within the groups than least squares does, and
    far worse between them.
    """
    ridged, spread = within + _RIDGE * np.eye(within.shape[1]), np.zeros(len(problems))
    least, ordinary = np.linalg.cholesky(ridged)[:, -1, -1] ** 2, ridged[:, -1, -1]
    better = problems.df * np.log(ordinary / least) > groups / 2
    if better.any():
        slopes = np.linalg.solve(ridged[:, :-1, :-1], ridged[:, :-1, -1:])
        # The columns are orthonormal, so other slopes add their squares to those of the residuals.
        between = problems.squares - least + np.square(slopes).sum(axis=(1, 2))
        worse = between > 1.3 * (problems.squares - ordinary)
        spread = np.sqrt(np.where(better & worse, np.abs(between) / least, 0.0))
    return spread
