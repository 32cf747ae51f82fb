"""Which rows of a run go to people, when they can take only so many.

A first pass keeps the best candidates alone, so memory grows with the capacity and not with the
rows. The second pass then accepts every other rejected row as overflow.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from demur.common.errors import InputError, Option

Places = NDArray[np.int64]
"""For each row, a number that rises through the run and is the same in both passes."""


def places_of(n_table: int, lines: NDArray[np.int64]) -> Places:
    return (n_table << 44) + lines.astype(np.int64)


@dataclass(frozen=True)
class Candidates:
    """The rows of some parts that would go to review if there were room.

    Attributes:
        n_demanded: the rows that a rule sends, or that could not be read.
        n_rejected, n_drawn: the other rejected rows, and the spot checks.
        places, savings: of those rejected rows whose review saves most, up to the capacity.
        draws: the random numbers that drew the spot checks, the lowest up to the capacity.
    """

    n_demanded: int
    n_rejected: int
    n_drawn: int
    places: Places
    savings: NDArray[np.float64]
    draws: NDArray[np.float64]

    def joined(self, other: "Candidates", limit: int) -> "Candidates":
        places = np.concatenate([self.places, other.places])
        savings = np.concatenate([self.savings, other.savings])
        best = np.lexsort((places, -savings))[:limit]
        return Candidates(
            self.n_demanded + other.n_demanded,
            self.n_rejected + other.n_rejected,
            self.n_drawn + other.n_drawn,
            places[best],
            savings[best],
            np.sort(np.concatenate([self.draws, other.draws]))[: limit + 1],
        )


@dataclass(frozen=True)
class Allocation:
    """How the capacity is used.

    Attributes:
        places: the rejected rows that keep their review.
        spot_check: the chance of a spot check, if it had to be lowered.
    """

    places: Places
    spot_check: float | None

    @classmethod
    def of(cls, parts: Iterable[Candidates], capacity: int) -> "Allocation":
        """Divide the capacity. Spot checks keep their share, or the promise would go untested."""
        found = Candidates(0, 0, 0, np.empty(0, np.int64), np.empty(0), np.empty(0))
        for part in parts:
            found = found.joined(part, capacity)
        if (room := capacity - found.n_demanded) < 0:
            raise InputError(
                Option("capacity", capacity),
                f" is too small: {found.n_demanded:,} rows must be reviewed, since a rule demands "
                "it or they cannot be read. Nothing was written.",
            )
        share = room * found.n_drawn // max(found.n_drawn + found.n_rejected, 1)
        n_checks = min(found.n_drawn, max(share, room - found.n_rejected))
        chance = float(found.draws[n_checks]) if n_checks < found.n_drawn else None
        return cls(np.sort(found.places[: room - n_checks]), chance)
