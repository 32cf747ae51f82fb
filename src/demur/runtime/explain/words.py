"""The words of a text that most moved its row."""

import re

import numpy as np
from numpy.typing import NDArray

from demur.columns.inputs import Inputs
from demur.columns.kinds.text import MAX_CHUNKS
from demur.runtime.explain.dependence import Dependence
from demur.runtime.explain.odds import TopTwo, log_probabilities
from demur.runtime.runner import Runner

_N_TRIED, _N_SHOWN = 5, 3
_WORD = re.compile(r"((?:[^\W_]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])+)")  # with its marks
_LEAST_SHARE = 0.1  # of the strongest word's effect
_WORDS_A_RUN = 1024


class WordFinder:
    """Ranks a text's words by what each does alone, and then takes the best out of the text."""

    def __init__(self, runner: Runner, curves: list[Dependence], column: int) -> None:
        card = runner.card
        self._runner, self._column = runner, column
        middles = [curve.points[curve.probes[len(curve.probes) // 2]] for curve in curves]
        self._typical_row = Inputs(
            np.array([middles[: len(card.numbers)]], float),
            np.array([middles[len(card.numbers) :]], object),
        )
        self._alone: dict[str, int] = {}
        self._logs = np.empty((0, len(card.classes)), np.float32)

    def find(
        self, top_two: TopTwo, rows: NDArray[np.intp], signs: NDArray
    ) -> list[tuple[str, ...]]:
        """For each of these rows, the words that moved its lead in the direction of its sign."""
        texts = [
            _WORD.split(text, 2 * MAX_CHUNKS) for text in top_two.inputs.columns[self._column][rows]
        ]
        distinct = [list(dict.fromkeys(pieces[1::2])) for pieces in texts]
        self._learn({word: None for words in distinct for word in words})
        tried = []
        for row, sign, words in zip(rows, signs, distinct, strict=True):
            at = [self._alone[word] for word in words]
            alone = self._logs[at, top_two.best[row]] - self._logs[at, top_two.second[row]]
            tried.append([words[i] for i in np.argsort(-sign * alone, kind="stable")[:_N_TRIED]])

        counts = [len(words) for words in tried]
        changed = top_two.inputs.take(np.repeat(rows, counts))
        changed.columns[self._column][:] = [
            "".join([piece for piece in pieces if piece != taken])
            for pieces, words in zip(texts, tried, strict=True)
            for taken in words
        ]
        lost = top_two.lead_lost(np.repeat(rows, counts), changed) * np.repeat(signs, counts)
        return list(map(_strongest, tried, np.split(lost, np.cumsum(counts)[:-1])))

    def _learn(self, words: dict[str, None]) -> None:
        if self._logs.size > 10_000_000:
            self._alone, self._logs = {}, self._logs[:0]
        new = [word for word in words if word not in self._alone]
        self._alone.update((word, at) for at, word in enumerate(new, len(self._logs)))
        logs = [self._logs]
        for start in range(0, len(new), _WORDS_A_RUN):
            part = new[start : start + _WORDS_A_RUN]
            rows = self._typical_row.take(np.zeros(len(part), np.intp))
            rows.columns[self._column][:] = part
            logs.append(log_probabilities(self._runner, self._runner.probabilities(rows)))
        self._logs = np.vstack(logs)


def _strongest(words: list[str], effects: NDArray[np.float64]) -> tuple[str, ...]:
    order = np.argsort(-effects, kind="stable")
    strong = [words[at] for at in order if effects[at] > _LEAST_SHARE * effects.max() > 0]
    return tuple(strong[:_N_SHOWN])
