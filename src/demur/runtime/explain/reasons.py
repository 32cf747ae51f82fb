"""`explain`: the strongest columns of each row, with direction and size."""

from numbers import Integral
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from demur.card.interfaces import check_takes_tables
from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.common.errors import InputError, quoted
from demur.policy.tied import check_switchable
from demur.runtime.decisions import Contribution, RawDecisions
from demur.runtime.explain.dependence import Dependence, measure_dependence
from demur.runtime.explain.effects import column_effects
from demur.runtime.explain.odds import TopTwo
from demur.runtime.explain.words import WordFinder
from demur.runtime.runner import Runner

_LEAST_SIZE = 0.005  # a smaller one would be shown as 0.00
_CELLS_A_BLOCK = 50_000  # of the rows and their probabilities. Each row is copied about 20 times

_curves = WeakKeyDictionary[Runner, list[Dependence]]()


def check_explain(n: object, card: Card) -> int:
    """How many reasons a row can have, if `n` are asked for. None is 0."""
    if n is None:
        return 0
    if isinstance(n, bool) or not isinstance(n, Integral) or int(n) < 0:
        raise InputError(f"explain must be a number of columns, such as 3, got {quoted(n)}.")
    if n:
        check_takes_tables(card, "a reason")
        check_switchable(card, "reasons need probabilities")
    return min(int(n), len(card.numbers) + len(card.categories))


def explain(
    runner: Runner, inputs: Inputs, decided: RawDecisions, n: int
) -> list[list[Contribution]]:
    """At most `n` contributions for each row, the largest first. The caller has checked `n`."""
    card, estimates = runner.card, decided.probabilities
    because: list[list[Contribution]] = [[] for _ in range(len(inputs))]
    if not n or not because or estimates is None:
        return because
    if runner not in _curves:
        _curves[runner] = measure_dependence(runner)
    curves = _curves[runner]
    finders = {
        column: WordFinder(runner, curves, column)
        for column, kind in enumerate(runner.reader.columns)
        if kind.is_prose
    }
    is_void = (decided.confidence == 0) & _had_equal_scores(card, estimates)
    answered = np.flatnonzero(~is_void & ~np.isinf(inputs.numbers).any(axis=1))
    size = min(_CELLS_A_BLOCK // (len(curves) + len(card.classes)) + 1, 1024)
    for start in range(0, len(answered), size):
        rows = answered[start : start + size]
        top_two = TopTwo.of(runner, inputs.take(rows), decided.class_index[rows], estimates[rows])
        for at, contribution in _strongest(top_two, curves, finders, n):
            because[rows[at]].append(contribution)
    return because


def _had_equal_scores(card: Card, estimates: NDArray[np.float32]) -> NDArray[np.bool_]:
    """That is what the rejector sees where a wrapped classifier has no answer."""
    if card.adjusted_prior and card.class_prior:
        ratio = np.divide(card.adjusted_prior, card.class_prior)
        return np.isclose(estimates * ratio.sum(), estimates.sum(1, keepdims=True) * ratio).all(1)
    return np.ptp(estimates, axis=1) == 0


def _strongest(
    top_two: TopTwo, curves: list[Dependence], finders: dict[int, WordFinder], n: int
) -> list[tuple[int, Contribution]]:
    card = top_two.runner.card
    effects = column_effects(top_two, curves)
    order = np.argsort(-abs(effects), axis=1, kind="stable")[:, :n]
    rows, ranks = np.nonzero(abs(np.take_along_axis(effects, order, 1)) >= _LEAST_SIZE)
    columns = order[rows, ranks]
    sizes = effects[rows, columns]

    values, cells = np.empty(len(rows), object), top_two.inputs.columns
    words: dict[int, tuple[str, ...]] = {}
    for column in np.unique(columns).tolist():
        at = np.flatnonzero(columns == column)
        values[at] = cells[column][rows[at]]
        if column in finders:
            found = finders[column].find(top_two, rows[at], np.sign(sizes[at]))
            words.update(zip(at.tolist(), found, strict=True))
    values[(values == "") | (values != values)] = None

    pair = np.array(card.classes, object)[[top_two.best[rows], top_two.second[rows]]]
    favours, over = np.where(sizes > 0, pair, pair[::-1])
    names = np.array(card.numbers + card.categories, object)[columns]
    fields = zip(names, values, favours, over, sizes.round(4).tolist(), strict=True)
    made = [Contribution(*field, words.get(at, ())) for at, field in enumerate(fields)]
    return list(zip(rows.tolist(), made, strict=True))
