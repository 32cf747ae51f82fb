"""Rerun the synthetic study of Ni et al. (2019), where the best possible rule is known.

    python benchmarks/paper_synthetic.py

Finished trials are kept in benchmarks/work/paper-synthetic.csv: a second run adds only what is
missing. Delete that file to start over.
"""

import argparse
import sys
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from common import COSTS, IMAGES, RESULTS, WORK, Log, print_table
from matplotlib.figure import Figure
from paper_common import COLOURS, LOSSES, Trial, train
from scipy.special import softmax

from demur.train._objectives import OBJECTIVES
from demur.train._paper.protocol import PaperSettings, candidates_for

N_CLASSES = 8
VARIANCE = 0.2
MEANS = np.random.default_rng(0).uniform(-2, 2, (N_CLASSES, 2))
SIZES = (20, 50, 100, 200, 500, 1000, 1500, 2000, 5000, 10000)
D_HIDDEN = 3
# A control, to tell a limit of the loss from a limit of the paper's tiny network.
D_WIDE, WIDE_SIZE, WIDE_METHODS = 50, 2000, ("CE", "OVA+log", "OVA+exp")
METHODS = [method for method in LOSSES if method != "OVA+hin"]
MEASURES = ["excess_risk", "false_acceptance", "false_rejection"]


def sample(n_per_class: int, *seed: int) -> tuple[np.ndarray, np.ndarray]:
    labels = np.repeat(np.arange(N_CLASSES), n_per_class)
    points = np.random.default_rng(seed).normal(MEANS[labels], VARIANCE**0.5)
    return points.astype(np.float32), labels


TEST = sample(5000, 0)[0]
ETA = softmax(-np.square(TEST[:, None] - MEANS).sum(-1) / (2 * VARIANCE), axis=1)


def measure(accepted: np.ndarray, guesses: np.ndarray, cost: float) -> dict:
    """Expectations under the true eta. Both rates are shares of all test points."""
    least_error = 1 - ETA.max(1)
    bayes_risk = np.minimum(cost, least_error).mean()
    risk = np.where(accepted, 1 - ETA[np.arange(len(ETA)), guesses], cost).mean()
    return {
        "cost": cost,
        "bayes_risk": bayes_risk,
        "excess_risk": risk - bayes_risk,
        "false_acceptance": (accepted & (least_error >= cost)).mean(),
        "false_rejection": (~accepted & (least_error < cost)).mean(),
    }


def variants(method: str, cost: float) -> dict[str, float | None]:
    """The names under which a method is reported, each with its beta."""
    betas = OBJECTIVES[LOSSES[method]].betas(N_CLASSES, cost)
    return {f"{method}+{name}": betas[name] for name in ("acc", "rej")} if betas else {method: None}


def run(d_hidden: int, size: int, method: str, n_trials: int, log: Log) -> None:
    loss = LOSSES[method]
    unit = {"hidden": d_hidden, "size": size, "loss": loss}
    seeds = [seed for seed in range(n_trials) if not log.holds(**unit, trial=seed)]
    trials = [Trial(*sample(size, size, seed), seed) for seed in seeds]
    candidates = [
        each
        for each in candidates_for(OBJECTIVES[loss], N_CLASSES, COSTS)
        if not each.beta or each.beta in variants(method, each.cost).values()
    ]
    for trained in train(
        trials, loss, N_CLASSES, candidates, PaperSettings(d_hidden, n_epochs=100)
    ):
        inputs = trained.trial.standardise(TEST)
        keys = unit | {"trial": trained.trial.seed}
        log.add(
            [
                keys | {"method": name} | measure(*trained.decide(inputs, cost, beta), cost)
                for cost in COSTS
                for name, beta in variants(method, cost).items()
            ]
        )


def limits() -> Iterator[dict]:
    """What the exact minimiser of APC or MPC would do, given unlimited rows and any network.

    At r = 0 the best scores are log eta, halved for the exponential. The least risk at each r is
    convex in r, so the best r is positive exactly where the slope at 0 is negative.
    """
    eta = torch.tensor(ETA)
    labels = torch.arange(N_CLASSES)[:, None]
    for method in ("APC+log", "APC+exp", "MPC+log"):
        scores = eta.log() / (2 if method == "APC+exp" else 1)
        for cost in COSTS:
            for name, beta in variants(method, cost).items():
                r = eta.new_zeros(len(eta), 1, requires_grad=True)
                outputs = torch.cat([scores, r], dim=1).expand(N_CLASSES, -1, -1)
                per_label = OBJECTIVES[LOSSES[method]].per_row(
                    outputs, labels.expand(-1, len(eta)), cost, beta
                )
                (slope,) = torch.autograd.grad((eta.T * per_label).sum(), r)
                accepted = slope[:, 0].numpy() < 0
                yield {"size": np.inf, "method": name} | measure(accepted, ETA.argmax(1), cost)


def report(cells: pd.DataFrame, wide: pd.DataFrame) -> None:
    means = cells.groupby(["size", "method"], sort=False)[MEASURES].mean()
    sizes = {size: f"{size:,} a class" for size in (100, WIDE_SIZE, SIZES[-1])} | {np.inf: "limit"}
    columns = {name: means.loc[size, "excess_risk"] for size, name in sizes.items()}
    columns |= {name: means.loc[SIZES[-1], name] for name in MEASURES[1:]}
    table = pd.DataFrame(columns).reindex(cells["method"].unique()).fillna({"limit": 0})
    print_table(table.map("{:.4f}".format))
    control = wide.groupby("method")[["excess_risk"]].mean().map("{:.4f}".format)
    print_table(control.rename_axis(f"{D_WIDE} hidden units, {WIDE_SIZE:,} a class"))
    print(f"\nBayes risk, mean over the costs: {cells['bayes_risk'].mean():.4f}")


def draw(cells: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(13, 5), layout="constrained")
    panels = figure.subplots(1, len(MEASURES))
    for axes, name in zip(panels, MEASURES, strict=True):
        for method, lines in cells.groupby("method", sort=False):
            line = lines.groupby("size")[name].mean()
            colour, is_rej = COLOURS[method[:7]], method.endswith("rej")
            finite = line.drop(np.inf, errors="ignore")
            axes.plot(finite, ls="--" if is_rej else "-", color=colour, lw=1.3, label=method)
            face = "none" if is_rej else colour
            axes.plot(30000, line.get(np.inf, 0), "o", color=colour, mfc=face)
        axes.set(xscale="log", xlabel="training rows a class", title=name.replace("_", " "))
        axes.set_xticks([20, 100, 1000, 10000, 30000], ["20", "100", "1,000", "10,000", "limit"])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--trials", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)

    log = Log(WORK / "paper-synthetic.csv")
    for size in SIZES:
        started = time.process_time()
        for method in METHODS:
            run(D_HIDDEN, size, method, options.trials, log)
        print(f"{size} rows a class: {time.process_time() - started:.0f} CPU s", file=sys.stderr)
    for method in WIDE_METHODS:
        run(D_WIDE, WIDE_SIZE, method, options.trials, log)
    grouped = log.rows.groupby(["hidden", "size", "method", "cost"], sort=False)
    cells = grouped[["bayes_risk", *MEASURES]].mean().assign(trials=grouped.size()).reset_index()
    cells = pd.concat([cells, pd.DataFrame(limits())])
    cells.round(5).to_csv(RESULTS / "paper-synthetic.csv", index=False, float_format="%g")
    is_wide = cells["hidden"] == D_WIDE
    draw(cells[~is_wide]).savefig(IMAGES / "paper-synthetic.png", dpi=100)
    report(cells[~is_wide], cells[is_wide])


if __name__ == "__main__":
    main()
