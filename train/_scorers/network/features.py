"""What the first layer sees of a row."""

from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from demur.export.graph.stage import Stage
from demur.train._rows import Rows, Tensors
from demur.train._scorers.network.settings import NetworkSettings

_SOFT_LIMIT = 3.0
_MAX_INDICATORS = 512
_MAX_INDICATORS_PER_COLUMN = 64
_MAX_WHITENED = 256
_MAX_CACHED = 2**25
_MAX_SCREENED = 2**23
# Up to this many columns, a product with a 0/1 matrix repeats columns faster than Gather does.
_MAX_SELECTION_ROWS = 64


class Features(nn.Module):
    """A fixed expansion of [rows, columns] into four blocks, in this order.

    - each number, clipped smoothly to a limit;
    - a flag for each numeric column that had missing values;
    - ramps, which rise from 0 to 1 across one bin of one column;
    - an indicator for each frequent category.
    """

    flagged: Tensor
    ramp_columns: Tensor
    ramp_starts: Tensor
    ramp_slopes: Tensor
    indicator_columns: Tensor
    indicator_codes: Tensor

    def __init__(self, rows: Rows, sample: NDArray[np.int64], settings: NetworkSettings) -> None:
        super().__init__()
        numbers = rows.numbers[sample]
        self.n_numbers = numbers.shape[1]
        self.register_buffer("flagged", torch.tensor(np.flatnonzero(np.isnan(numbers).any(0))))

        edges = _all_edges(numbers, settings.n_bins, settings.max_ramps)
        ramps = [(j, a, 1 / (b - a)) for j, e in edges.items() for a, b in pairwise(e)]
        columns, starts, slopes = torch.tensor(ramps, dtype=torch.float32).reshape(-1, 3).T
        self.register_buffer("ramp_columns", columns.long())
        self.register_buffer("ramp_starts", starts.contiguous())
        self.register_buffer("ramp_slopes", slopes.contiguous())

        used = [j for j in range(len(rows.n_codes)) if j not in rows.number_codes]
        share = _MAX_INDICATORS // max(len(used), 1)
        limit = min(max(share, 8), _MAX_INDICATORS_PER_COLUMN) + 2
        pairs = [
            (j, code) for j in used for code in np.unique(rows.codes[sample, j]) if code < limit
        ]
        columns, codes = torch.tensor(pairs, dtype=torch.int64).reshape(-1, 2).T
        self.register_buffer("indicator_columns", columns.contiguous())
        self.register_buffer("indicator_codes", codes.contiguous())
        # These columns have categories without an indicator, and need an embedding as well.
        self.embedded = [j for j in used if rows.n_codes[j] > limit]

    def forward(self, numbers: Tensor, codes: Tensor) -> Tensor:
        values = numbers.nan_to_num(0.0)
        ramps = (values[:, self.ramp_columns] - self.ramp_starts) * self.ramp_slopes
        blocks = [
            values / (1 + values.square() / _SOFT_LIMIT**2).sqrt(),
            numbers[:, self.flagged].isnan(),
            ramps.clamp(0, 1),
            codes[:, self.indicator_columns] == self.indicator_codes,
        ]
        return torch.cat([block.float() for block in blocks], dim=1)

    def write(self, stage: Stage, rows: Tensors) -> str:
        blocks = []
        if rows.values and rows.missing:
            square = stage.op("Mul", rows.values, rows.values)
            square = stage.op("Mul", square, stage.constant(_SOFT_LIMIT**-2))
            root = stage.op("Sqrt", stage.op("Add", square, stage.constant(1)))
            blocks.append(stage.op("Div", rows.values, root))
            if len(self.flagged):
                blocks.append(_select(stage, stage.cast(rows.missing), self.flagged))
            if len(self.ramp_columns):
                x = _select(stage, rows.values, self.ramp_columns)
                x = stage.op("Sub", x, stage.constant(self.ramp_starts.numpy()))
                x = stage.op("Mul", x, stage.constant(self.ramp_slopes.numpy()))
                blocks.append(stage.op("Clip", x, stage.constant(0), stage.constant(1)))
        if rows.codes and len(self.indicator_codes):
            x = _select(stage, stage.cast(rows.codes), self.indicator_columns)
            is_code = stage.op("Equal", x, stage.constant(self.indicator_codes.numpy()))
            blocks.append(stage.cast(is_code))
        return stage.side_by_side(blocks)

    def source_columns(self) -> Tensor:
        """The column behind each feature, counting the numbers and then the categories."""
        own = torch.arange(self.n_numbers, device=self.flagged.device)
        categories = self.indicator_columns + self.n_numbers
        return torch.cat([own, self.flagged, self.ramp_columns, categories])


class FeatureTable:
    """A table on the device, which hands out the centred and scaled features of any of its rows."""

    def __init__(
        self, rows: Rows, settings: NetworkSettings, seed: int, device: torch.device
    ) -> None:
        n_sampled = min(32768, max(2048, 2**23 // (rows.numbers.shape[1] + 1)))
        sample = np.random.default_rng(seed).permutation(len(rows.labels))[:n_sampled]
        self.features = Features(rows, sample, settings).to(device)
        self.numbers = torch.as_tensor(rows.numbers, device=device)
        self.codes = torch.as_tensor(rows.codes, device=device)
        self.labels = torch.as_tensor(rows.labels, device=device)
        self.counts = [
            torch.bincount(self.codes[:, j], minlength=rows.n_codes[j])
            for j in self.features.embedded
        ]

        x = self.features(self.numbers[sample], self.codes[sample])
        n = self.features.n_numbers
        self.mean = x.mean(0)
        self.gain = torch.ones_like(self.mean)
        # The range keeps a column that is nearly always zero from being blown up.
        spread = torch.maximum(x.std(0, correction=0), (x.amax(0) - x.amin(0)) / 6)
        self.gain[:n] = torch.where(spread > 1e-6, 1 / spread, 0)[:n]
        start = n + len(self.features.flagged)
        self.gain[start : start + len(self.features.ramp_columns)] = settings.ramp_gain
        self.whitening = x.new_zeros(n, 0)
        if settings.whitened_gain and n <= _MAX_WHITENED:
            standard = ((x - self.mean) * self.gain)[:, :n]
            self.whitening = settings.whitened_gain * _whitening(standard)
        self.width = x.shape[1] + self.whitening.shape[1]

        self.n_columns = n + len(rows.n_codes)
        whitened = torch.arange(self.whitening.shape[1], device=device)
        self.sources = torch.cat([self.features.source_columns(), whitened])

        self._all = None
        if len(rows.labels) * self.width <= _MAX_CACHED:
            self._all = self[torch.arange(len(rows.labels), device=device)]

    def __getitem__(self, index: Tensor) -> Tensor:
        flat = index.flatten()
        if self._all is not None:
            return self._all.index_select(0, flat).unflatten(0, index.shape)
        x = (self.features(self.numbers[flat], self.codes[flat]) - self.mean) * self.gain
        x = torch.cat([x, x[:, : self.features.n_numbers] @ self.whitening], dim=1)
        return x.unflatten(0, index.shape)

    def relevance(self, rows: NDArray[np.int64]) -> Tensor:
        """For each column, near 1 if a feature's mean differs by class more than chance explains.

        This alone reads the labels, so each member asks about its own training rows.
        """
        index = torch.as_tensor(rows, device=self.labels.device)
        index = index[:: 1 + len(rows) * self.width // _MAX_SCREENED]
        x = self[index][:, : len(self.mean)]
        x = x - x.mean(0)
        classes = nn.functional.one_hot(self.labels[index].unique(return_inverse=True)[1]).float()
        between = ((classes.T @ x).square() / classes.sum(0)[:, None]).sum(0)
        chi_squared = between / (x.square().mean(0) + 1e-12)
        freedom = x.new_tensor(max(classes.shape[1] - 1, 1))
        chance = torch.special.gammaincc(freedom / 2, chi_squared / 2) * x.shape[1]
        least = x.new_full([self.n_columns], torch.inf)
        return 1 / (1 + least.scatter_reduce(0, self.sources[: x.shape[1]], chance, "amin"))


def _select(stage: Stage, x: str, columns: Tensor) -> str:
    """x[:, columns], where a column may come many times."""
    distinct, positions = np.unique(columns.numpy(), return_inverse=True)
    if len(distinct) > _MAX_SELECTION_ROWS or len(distinct) == len(columns):
        return stage.op("Gather", x, stage.integers(columns.numpy()), axis=1)
    x = stage.op("Gather", x, stage.integers(distinct), axis=1)
    return stage.op("Gemm", x, stage.constant(np.eye(len(distinct))[:, positions]))


def _whitening(x: Tensor) -> Tensor:
    """A matrix that takes centred columns to uncorrelated ones, stretching by 10 at most."""
    variances, axes = torch.linalg.eigh((x.T @ x).double() / len(x))
    return (axes * (variances.clamp(min=0) + 0.01).rsqrt() @ axes.T).float()


def _all_edges(
    numbers: NDArray[np.float32], n_bins: int, max_ramps: int
) -> dict[int, NDArray[np.float32]]:
    """Bin edges by column, with fewer bins where there are many columns to share the ramps."""
    while n_bins >= 3:
        edges = {j: _edges(column, n_bins) for j, column in enumerate(numbers.T)}
        edges = {j: column_edges for j, column_edges in edges.items() if len(column_edges) > 2}
        n_ramps = sum(len(column_edges) - 1 for column_edges in edges.values())
        if n_ramps <= max_ramps:
            return edges
        n_bins = n_bins * max_ramps // n_ramps
    return {}


def _edges(column: NDArray[np.float32], n_bins: int) -> NDArray[np.float32]:
    """Quantiles in which no value weighs more than one bin.

    Plain quantiles of a column that is mostly zero would leave its other values in a bin or two.
    """
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    if len(values) > n_bins + 1:
        descending = np.sort(counts)[::-1]
        rest = counts.sum() - np.cumsum(descending) + descending
        cap = (rest[:n_bins] / np.arange(n_bins, 0, -1)).min()
        mass = np.cumsum(np.minimum(counts, cap))
        values = values[np.searchsorted(mass, np.linspace(0, mass[-1], n_bins + 1))]
    return values[np.diff(values, prepend=-np.inf) > 1e-6]
