"""The codings of a factor's levels as columns: R's ``contr.treatment`` and its kin."""

from collections.abc import Container, Mapping
from functools import lru_cache
from typing import Literal, TypeAlias, cast, get_args

import numpy as np

from modsel.errors import ModselError, check_choice, suggestion
from modsel.formula.terms import names_in
from modsel.formula.variables import Variable
from modsel.numerics.arrays import Floats

Contrast: TypeAlias = Literal["treatment", "sum", "helmert", "poly"]


def chosen_contrasts(
    given: Mapping[str, str], variables: Mapping[str, Variable], columns: Container[str]
) -> dict[str, Contrast]:
    """Check contrasts that are given by a factor's label or by its column, and label them all."""
    if not isinstance(given, Mapping):
        raise ModselError('`contrasts` must name each factor and its coding, as in {"f": "sum"}.')
    factors = {label: variable for label, variable in variables.items() if variable.levels}
    chosen: dict[str, Contrast] = {}
    for name, kind in given.items():
        kind = str(kind).removeprefix("contr.")
        check_choice("contrasts", kind, get_args(Contrast))
        made_of = [
            label
            for label, factor in factors.items()
            if {column for column in names_in(factor.node) if column in columns} == {name}
        ]
        if name not in factors and not made_of:
            raise ModselError(
                f"`{name}` is not a factor of the model, so it cannot have contrasts. "
                + suggestion(str(name), factors)
            )
        chosen |= dict.fromkeys([name] if name in factors else made_of, cast(Contrast, kind))
    return chosen


def contrast_suffixes(kind: Contrast, levels: tuple[str, ...]) -> list[str]:
    """Name the columns as R does.

    >>> contrast_suffixes("sum", ("a", "b", "c")), contrast_suffixes("poly", ("a", "b", "c"))
    (['1', '2'], ['.L', '.Q'])
    """
    if kind == "treatment":
        return list(levels[1:])
    if kind == "poly":
        return [f"^{d}" if d > 3 else "." + "LQC"[d - 1] for d in range(1, len(levels))]
    return list(map(str, range(1, len(levels))))


@lru_cache(maxsize=64)
def contrast_matrix(kind: Contrast, count: int) -> Floats:
    """Return one row for each column of the design, and one column for each level.

    >>> contrast_matrix("helmert", 3).tolist()
    [[-1.0, 1.0, 0.0], [-1.0, -1.0, 2.0]]
    """
    if kind == "poly":
        from modsel.formula.bases import OrthogonalPolynomial

        scores = np.linspace(-1.0, 1.0, count)
        return OrthogonalPolynomial.learn(lambda: [scores], 0.0, count - 1)(scores)
    if kind == "sum":
        return np.column_stack([np.eye(count - 1), -np.ones(count - 1)])
    later = np.eye(count)[1:]
    if kind == "treatment":
        return later
    return later * np.arange(1, count)[:, None] - np.tri(count - 1, count)
