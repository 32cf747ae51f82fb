"""New class shares, as a user states them."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from demur.common.errors import InputError, listed, quoted, suggestion

_ROUNDING = 0.011  # shares such as 0.33, 0.33 and 0.33 are meant to sum to 1


def stated_prior(
    shares: Mapping[str, float], classes: list[str], trained: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Classes that are not named divide the rest in their training proportions."""
    prior = np.full(len(classes), np.nan)
    for name, share in shares.items():
        if not 0 < share < 1:
            raise InputError(
                f"a class's share must be above 0 and below 1, got {share:g} for {quoted(name)}."
            )
        prior[class_position(str(name), classes)] = share
    rest, total = np.isnan(prior), np.nansum(prior)
    if total >= 1 if rest.any() else abs(total - 1) > _ROUNDING:
        rule = "less than 1, to leave some for the other classes" if rest.any() else "1"
        raise InputError(f"the shares of the prior must sum to {rule}, got {total:g}.")
    prior[rest] = (1 - total) * trained[rest] / trained[rest].sum()
    return prior / prior.sum()


def class_position(name: str, classes: list[str], place: str = "") -> int:
    if name not in classes:
        hint = suggestion(name, classes) or f" The classes are {listed(classes)}."
        raise InputError(f"{place}{quoted(name)} is not a class of this model.{hint}")
    return classes.index(name)
