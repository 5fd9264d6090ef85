"""The neighbours of one GLM after another, each step starting from what the last one learnt."""

import numpy as np

from modsel.numerics.arrays import Bools, Floats, any_of
from modsel.numerics.glm.families import Family, Response
from modsel.numerics.glm.nearby import Neighbourhood

#: A curvature is worked out afresh once the model has moved by this much deviance for each row,
#: or once no more than this share of its columns is in use.
_FAR, _FEW_USED = 0.001, 0.8


class NearbySteps:
    """Holds the coefficients ``found`` for the last models, under the bytes of their masks."""

    def __init__(self) -> None:
        self.found: dict[bytes, Floats] = {}
        self._bends: dict[bytes, Floats] = {}
        self._nearby: Neighbourhood | None = None
        self._used = np.empty(0, bool)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_nearby": None}

    def deviances(
        self, masks: Bools, start: Floats, columns: Floats, family: Family, response: Response
    ) -> Floats:
        """Fit a model, from its coefficients ``start``, and its neighbours. A failure is NaN."""
        if not self._still_serves(needed := any_of(masks, 0), start):
            self._used, chosen = needed, slice(None) if needed.all() else needed
            self._nearby = Neighbourhood.around(start[chosen], columns[chosen], family, response)
        if self._nearby is None:
            return np.full(len(masks), np.nan)
        # Making the same move from the next model bends the fit in much the same way.
        moves, used = [row.tobytes() for row in masks.astype(np.int8) - masks[0]], self._used
        coef, bends = np.zeros((2, *masks.shape))
        for bend, move in zip(bends, moves, strict=True):
            bend[:] = self._bends.get(move, 0.0)
        minima = self._nearby.of_subsets(masks[:, used], bends[:, used])
        deviance, coef[:, used], bends[:, used] = minima
        sound = np.flatnonzero(np.isfinite(deviance)).tolist()
        self.found = {masks[model].tobytes(): coef[model] for model in sound}
        self._bends = {moves[model]: bends[model] for model in sound}
        return deviance

    def _still_serves(self, needed: Bools, start: Floats) -> bool:
        nearby, used = self._nearby, self._used
        if nearby is None or (needed > used).any() or needed.sum() <= _FEW_USED * used.sum():
            return False
        moved = start[used] - nearby.coef
        return bool(moved @ nearby.information @ moved < _FAR * len(nearby.response.y))
