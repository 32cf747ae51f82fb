"""How much faster a network trains in the paper preset's stack than alone in a loop.

    python benchmarks/stack_speed.py

Times are the least of several turns, with torch's default threads and with one. The rows are
random, since only their shape matters to the time.
"""

import time
from collections.abc import Callable
from functools import partial

import pandas as pd
import torch
from common import COSTS, RESULTS, print_table
from torch import Tensor, nn

from demur.train._objectives import OBJECTIVES
from demur.train._paper.protocol import Candidate, PaperSettings, candidates_for, train_candidates

OBJECTIVE = OBJECTIVES["apc-logistic"]
SETTINGS = PaperSettings(n_epochs=5)
N_ROWS = 1280
N_TURNS = 5
# The columns and classes of the paper's sets.
SHAPES = {
    "vehicle": (18, 4),
    "yeast": (8, 10),
    "satimage": (36, 6),
    "covtype": (54, 7),
    "letter": (16, 26),
}


def loop(x: Tensor, y: Tensor, n_classes: int, candidates: list[Candidate], *, fused: bool) -> None:
    for candidate in candidates:
        network = nn.Sequential(
            nn.Linear(x.shape[1], SETTINGS.d_hidden),
            nn.ReLU(),
            nn.Linear(SETTINGS.d_hidden, OBJECTIVE.n_outputs(n_classes)),
        )
        optimizer = torch.optim.Adam(
            network.parameters(), weight_decay=candidate.weight_decay, amsgrad=True, fused=fused
        )
        for _ in range(SETTINGS.n_epochs):
            for batch in torch.randperm(len(y)).split(SETTINGS.batch_size):
                outputs = network(x[batch])
                loss = OBJECTIVE.per_row(outputs, y[batch], candidate.cost, candidate.beta)
                optimizer.zero_grad()
                loss.mean().backward()
                optimizer.step()


def stack(x: Tensor, y: Tensor, n_classes: int, candidates: list[Candidate]) -> None:
    train_candidates(
        x[None],
        y[None],
        n_classes=n_classes,
        objective=OBJECTIVE,
        candidates=candidates,
        seeds=[0],
        settings=SETTINGS,
    )


def microseconds_a_step(train: Callable[[], None], n_networks: int) -> float:
    started = time.perf_counter()
    train()
    n_steps = SETTINGS.n_epochs * N_ROWS // SETTINGS.batch_size
    return (time.perf_counter() - started) * 1e6 / n_steps / n_networks


def measure(d_in: int, n_classes: int) -> dict[str, float]:
    data = torch.randn(N_ROWS, d_in), torch.randint(n_classes, (N_ROWS,)), n_classes
    study = candidates_for(OBJECTIVE, n_classes, COSTS)
    preset = candidates_for(OBJECTIVE, n_classes, COSTS[:1])
    ways = {
        "loop": (partial(loop, fused=False), preset),
        "fused loop": (partial(loop, fused=True), preset),
        f"stack of {len(preset)}": (stack, preset),
        f"stack of {len(study)}": (stack, study),
    }
    turns = [
        {
            name: microseconds_a_step(partial(train, *data, candidates), len(candidates))
            for name, (train, candidates) in ways.items()
        }
        for _ in range(N_TURNS)
    ]
    times = pd.DataFrame(turns).min()
    return dict(times) | {
        f"{name} / {times.index[-1]}": times[name] / times.iloc[-1] for name in times.index[:2]
    }


def main() -> None:
    torch.manual_seed(0)
    rows = {}
    for n_threads in torch.get_num_threads(), 1:
        torch.set_num_threads(n_threads)
        rows |= {(n_threads, name): measure(*shape) for name, shape in SHAPES.items()}
    table = pd.DataFrame(rows).T.rename_axis(["threads", "shape"]).round(1)
    table.to_csv(RESULTS / "stack-speed.csv")
    print_table(table)


if __name__ == "__main__":
    main()
