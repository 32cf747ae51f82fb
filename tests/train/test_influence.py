import numpy as np
import torch

from demur.train._data.encoding import Sources
from demur.train._influence import influence
from demur.train._rows import Rows


def table(labels, numbers, codes):
    codes = np.column_stack(codes).astype(np.int64)
    numbers = np.column_stack(numbers).astype(np.float32)
    return Rows(numbers, codes, tuple(codes.max(0) + 1), labels, int(labels.max()) + 1)


class Formula:
    def scores(self, rows):
        score = torch.tensor(3 * rows.numbers[:, 1] + rows.codes[:, 0])
        return torch.stack([score, torch.zeros_like(score)], dim=1)


def test_influence_ranks_the_columns_that_the_network_uses():
    rng = np.random.default_rng(0)
    rows = table(np.arange(500) % 2, rng.normal(size=(2, 500)), rng.integers(2, size=(2, 500)))
    own = np.arange(4).repeat(2).reshape(4, 2)
    shares = influence(
        Formula(), rows, Sources(own[:2], own[2:], own[:0], own[:0]), 4, link="softmax", seed=0
    )
    assert shares[1] > shares[2] > 0.01 and shares[0] == shares[3] == 0
    assert np.isclose(shares.sum(), 1)
