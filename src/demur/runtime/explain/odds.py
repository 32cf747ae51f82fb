"""Asks the graph what it makes of rows in which one cell has been changed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from demur.columns.inputs import Inputs
from demur.runtime.runner import Runner

# Below this, a link's probabilities are rounding or clipping, and their logarithm is noise.
_FLOORS = {"softmax": 1e-30, "squared": 1e-3}
_SIGMOID_FLOOR = 1e-6


def log_probabilities(runner: Runner, probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.log(probabilities + np.float32(_FLOORS.get(runner.card.link, _SIGMOID_FLOOR)))


@dataclass(frozen=True)
class TopTwo:
    """Rows, each with its best guess, its runner-up and the log odds of the two: its `lead`."""

    runner: Runner
    inputs: Inputs
    best: NDArray[np.intp]
    second: NDArray[np.intp]
    lead: NDArray[np.float32]

    @classmethod
    def of(
        cls, runner: Runner, inputs: Inputs, best: NDArray[np.intp], estimates: NDArray[np.float32]
    ) -> "TopTwo":
        rows, logs = np.arange(len(best)), log_probabilities(runner, estimates)
        second = np.where(best[:, None] == np.arange(logs.shape[1]), -1, estimates).argmax(axis=1)
        return cls(runner, inputs, best, second, logs[rows, best] - logs[rows, second])

    def lead_lost(self, rows: NDArray[np.intp], changed: Inputs) -> NDArray[np.float32]:
        """How much smaller the lead is in each changed copy of these rows."""
        estimates, at = self.runner.probabilities(changed), np.arange(len(rows))
        pairs = np.stack([estimates[at, self.best[rows]], estimates[at, self.second[rows]]])
        best, second = log_probabilities(self.runner, pairs)
        return self.lead[rows] - (best - second)
