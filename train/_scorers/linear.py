"""A sparse linear model on words, codes and binned numbers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from onnx import TensorProto
from scipy import sparse
from scipy.special import softmax
from torch import Tensor

from demur.card.links import TIED_LINKS
from demur.export.graph.stage import Stage
from demur.train._calibration import tempered_log_loss
from demur.train._rows import Encoded, Indices, Progress, Rows, Tensors
from demur.train._scorers.base import Fitted, Task
from demur.train._scorers.blend import relinked

Floats = NDArray[np.float32]

_N_BINS = 10
_MANY_CODES = 40
_MAX_WEIGHTS = 2_000_000  # of codes; the vocabulary has its own limit
_MAX_SCORES = 8_000_000  # rows times classes, for one member
_CELL_SIZE = 0.2  # of one code or bin, beside a whole text's length of 1
_FRAGMENT_SIZE = 0.38  # of a rare word's fragment, beside a known word
_SPELLING_SIZE = 1.4  # of what a known word shares with others, beside what is its own
_MOMENTUM = 0.8
_PRIOR_ROWS = 10
_MAX_STEPS = 150
_CHECK_EVERY = 3
_PATIENCE = 3


@dataclass(frozen=True)
class Linear:
    """The bias, plus a row of `weights` for each code, each number's bin and each term of a row.

    Attributes:
        edges: [numbers, bins - 1]. A number's bin is the count of edges below it, or else, if it is
            missing, the one after the last.
        rarities: for each text, its terms' inverse document frequencies. A term counts by its
            rarity, over the root of 1 + the sum of the squared rarities in that text.
        weights: [codes, then bins, then terms; classes].
    """

    recalls: ClassVar[bool] = False
    n_codes: tuple[int, ...]
    edges: Floats
    rarities: list[Floats]
    weights: Floats
    bias: Floats

    @property
    def starts(self) -> Indices:
        """Where the weights of each column of codes and bins begin, and then those of terms."""
        return np.cumsum([0, *self.n_codes, *[_N_BINS + 1] * len(self.edges)])

    @property
    def work(self) -> float:
        return 200 * len(self.starts)

    def design(self, rows: Encoded) -> sparse.csr_array:
        bins = [
            np.where(np.isnan(column), _N_BINS, np.searchsorted(edges, column))
            for column, edges in zip(rows.numbers.T, self.edges, strict=True)
        ]
        cells = (np.column_stack([rows.codes, *bins]) + self.starts[:-1]).astype(np.int32)
        ends = np.arange(len(rows) + 1) * cells.shape[1]
        ones = np.ones(cells.size, np.float32), cells.ravel(), ends
        blocks = [sparse.csr_array(ones, (len(rows), self.starts[-1]))]
        for counts, rarity in zip(rows.terms, self.rarities, strict=True):
            shrink = sparse.diags_array(1 / np.sqrt(counts @ rarity**2 + 1))
            blocks.append(shrink @ counts @ sparse.diags_array(rarity))
        return sparse.hstack(blocks, "csr", np.float32)

    def scores(self, rows: Encoded) -> Tensor:
        return torch.from_numpy(self.design(rows) @ self.weights + self.bias)

    def write(self, stage: Stage, rows: Tensors) -> str:
        cells = [rows.codes] if rows.codes else []
        if rows.values and rows.missing:
            values = stage.op("Unsqueeze", rows.values, stage.integers([2]))
            is_above = stage.cast(stage.op("Greater", values, stage.constant(self.edges)))
            missing_bin = stage.constant(self.edges.shape[1] + 1)
            bins = stage.op(
                "Where", rows.missing, missing_bin, stage.reduce("ReduceSum", is_above, 2)
            )
            cells.append(stage.cast(bins, TensorProto.INT64))
        ends = np.cumsum([self.starts[-1], *map(len, self.rarities)])
        of_cells, *of_terms = np.split(self.weights, ends[:-1])
        at = stage.op("Add", stage.side_by_side(cells), stage.integers(self.starts[:-1]))
        total = stage.reduce("ReduceSum", stage.op("Gather", stage.constant(of_cells), at))

        n_classes = len(self.bias)
        for add_up, weights, rarity in zip(rows.terms, of_terms, self.rarities, strict=True):
            sums = add_up(stage, np.column_stack([weights * rarity[:, None], rarity**2]))
            squares = stage.op(
                "Add", stage.columns(sums, n_classes, n_classes + 1), stage.constant(1)
            )
            term = stage.op("Div", stage.columns(sums, 0, n_classes), stage.op("Sqrt", squares))
            total = stage.op("Add", total, term)
        return stage.op("Add", total, stage.constant(self.bias))


@dataclass(frozen=True)
class LinearRecipe:
    """Gradient descent, stopped early. It starts fastest on the features that say most by
    themselves, and moves words with shared letters, and neighbouring bins, together."""

    name: str = "linear"

    def suits(self, task: Task) -> bool:
        rows, is_tied = task.rows, task.criterion.objective.link in TIED_LINKS
        has_codes = max(rows.n_codes, default=0) > _MANY_CODES and not is_tied
        is_small = sum(rows.n_codes) * rows.n_classes < _MAX_WEIGHTS
        return bool(rows.terms) or (has_codes and is_small)

    def needs_trial(self, task: Task) -> bool:
        return not task.rows.terms and len(task.rows) * task.rows.n_classes > 50_000

    def fit(self, task: Task, progress: Progress) -> Fitted:
        return relinked(task, *fit_linear(task, progress))


def fit_linear(task: Task, progress: Progress) -> tuple[Linear, Floats]:
    """The model to ship, and the logits of the validation rows."""
    rows, rng = task.rows, np.random.default_rng(task.seed)
    model = _unfitted(rows)
    design, ties = model.design(rows), _ties(model, rows)
    trained = [fold.train for fold in task.folds] + [task.everything]
    trained = [np.sort(rng.permutation(i)[: _MAX_SCORES // rows.n_classes]) for i in trained]
    descents = [_descend(design[index], ties, rows, index) for index in trained]
    checked = [(design[fold.valid], fold.valid) for fold in task.folds]
    validated = np.concatenate([fold.valid for fold in task.folds])

    least, n_worse = np.inf, 0
    for step, members in enumerate(zip(*descents, strict=True), 1):
        progress(step / _MAX_STEPS)
        if step % _CHECK_EVERY:
            continue
        logits = np.vstack([x @ w + b for (x, _), (w, b) in zip(checked, members, strict=False)])
        loss, n_worse = tempered_log_loss(logits, rows, validated), n_worse + 1
        if loss < least * 0.9995:
            shipped = members if task.ships_folds else members[-1:]
            weights, bias = (np.mean(part, 0) for part in zip(*shipped, strict=True))
            least, n_worse, best = loss, 0, logits
        if n_worse == _PATIENCE or step >= _MAX_STEPS:
            break
    return replace(model, weights=weights, bias=bias), best


def _unfitted(rows: Rows) -> Linear:
    edges = np.zeros((rows.numbers.shape[1], _N_BINS - 1), np.float32)
    for column_edges, column in zip(edges, rows.numbers.T, strict=True):
        values = column[~np.isnan(column)]
        distinct = np.unique(values)
        if len(distinct) > _N_BINS:
            distinct = np.unique(
                np.quantile(values, np.arange(1, _N_BINS) / _N_BINS, method="lower")
            )
        # Just above a value, so that rounding cannot move it into the next bin.
        found = distinct[: _N_BINS - 1] + 1e-4 * np.maximum(abs(distinct[: _N_BINS - 1]), 1)
        column_edges[:] = np.pad(found, (0, _N_BINS - 1 - len(found)), constant_values=1e30)
    rarities = list(map(_rarities, rows.terms, rows.spellings))
    nothing = np.zeros(0, np.float32)
    return Linear(rows.n_codes, edges, rarities, nothing, nothing)


def _rarities(counts: sparse.csr_array, spellings: sparse.csr_array) -> Floats:
    """A fragment is only a part of a rare word."""
    n_rows, n_terms = counts.shape
    rarities = np.log(n_rows / np.bincount(counts.indices, minlength=n_terms).clip(1)) + 1
    rarities[-spellings.shape[1] :] *= _FRAGMENT_SIZE
    return rarities.astype(np.float32)


def _ties(model: Linear, rows: Rows) -> sparse.csr_array:
    """[features, parameters]: the weights are this matrix times the parameters."""
    smooth = np.eye(_N_BINS + 1)
    smooth[:-1, :-1] = np.exp(-abs(np.subtract.outer(*[np.arange(_N_BINS)] * 2)) / 3) / 1.5
    blocks = [_CELL_SIZE * sparse.eye_array(sum(model.n_codes))]
    blocks += [_CELL_SIZE * sparse.csr_array(smooth)] * len(model.edges)
    for each in rows.spellings:
        n_terms, n_buckets = each.shape
        own = sparse.eye_array(n_terms, n_terms - n_buckets)
        blocks.append(sparse.hstack([own, _SPELLING_SIZE * each]))
    return sparse.block_diag(blocks, "csr", np.float32)


def _descend(
    x: sparse.csr_array, ties: sparse.csr_array, rows: Rows, index: Indices
) -> Iterator[tuple[Floats, Floats]]:
    """The weights and the bias after each step."""
    truth = np.zeros((len(index), rows.n_classes), np.float32)
    truth[np.arange(len(index)), rows.labels[index]] = 1
    share = (rows.weights_at(index) / rows.weights_at(index).sum())[:, None]
    prior = (share * truth).sum(0) + np.float32(0.5 / len(index))
    ties = sparse.diags_array(_telling(x, truth)) @ ties

    weights, bias = np.zeros((x.shape[1], rows.n_classes), np.float32), np.log(prior)
    velocity = np.zeros((ties.shape[1], rows.n_classes), np.float32)
    length, energy, last_loss = rows.n_classes**0.5 * (len(index) / 5000) ** 0.4 * 1.3, 0.0, np.inf
    for step in count(1):
        p = softmax(x @ weights + bias, axis=1)
        loss = -float((share[:, 0] * np.log((p * truth).sum(1) + 1e-9)).sum())
        length, last_loss = length * (0.7 if loss > last_loss else 1), loss
        residual = (p - truth) * share
        gradient = ties.T @ (x.T @ residual)
        velocity += (1 - _MOMENTUM) * (gradient - velocity)
        energy = 0.95 * energy + 0.05 * float(np.square(gradient).sum())
        rate = length / ((energy / (1 - 0.95**step)) ** 0.5 + 1e-12)
        weights = weights - rate * (ties @ velocity)
        bias = bias - 0.3 * (residual.sum(0) / prior).clip(-2, 2)
        yield weights, bias


def _telling(x: sparse.csr_array, truth: Floats) -> Floats:
    """For each feature, the root of how far the classes of its rows are from those of all rows."""
    present = sparse.csr_array((np.ones_like(x.data), x.indices, x.indptr), x.shape)
    counts, prior = present.T @ truth, truth.mean(0) + 1e-6
    n_rows = counts.sum(1)
    shares = (counts + _PRIOR_ROWS * prior) / (n_rows[:, None] + _PRIOR_ROWS)
    squared = (shares * np.log(shares / prior)).sum(1).clip(0) + 1e-3
    return np.sqrt(squared / np.average(squared, weights=n_rows + 1e-9)).astype(np.float32)
