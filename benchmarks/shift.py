"""Changed data: rows in the wrong unit on every set, and covtype's changed class shares.

python benchmarks/shift.py DATA
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common import COSTS, RESULTS, WORK, covtype, print_table, trained
from scipy.stats import gmean

import demur
from demur.export import rebuild, to_onnx
from demur.train import fit

TARGET = "label"


def unfamiliar_rows(folder: Path) -> dict[str, object]:
    """The limits come from the training rows and not the network, so the fast preset will do."""
    train, test = (pd.read_csv(folder / f"{part}.csv.gz") for part in ("train", "test"))
    model = to_onnx(fit(folder / "train.csv.gz", TARGET, preset="fast"), WORK / "shift.onnx")
    sample = test.sample(min(len(test), 2000), random_state=0)

    def flagged(rows: pd.DataFrame) -> float:
        return np.mean(model.predict(rows).reason == "unfamiliar")

    positive = [name for name in model.card.numbers if train[name].min() > 0]
    larger, smaller = (
        [flagged(sample.assign(**{name: sample[name] * factor})) for name in positive]
        for factor in (1000, 0.001)
    )
    return {
        "set": folder.name,
        "clean rows flagged": f"{flagged(test):.3%}",
        "positive columns": len(positive),
        "caught, times 1,000": f"{np.mean(larger):.1%}" if positive else "",
        "in the worst column": f"{min(larger):.1%}" if positive else "",
        "caught, over 1,000": f"{np.mean(smaller):.1%}" if positive else "",
    }


def adapted_prior(data: Path) -> pd.DataFrame:
    model, test = trained(data, "standard"), pd.read_csv(covtype(data, "test"))
    adapted = rebuild(model, WORK / "shift.onnx", adapt_to=test.drop(columns=TARGET))
    results = demur.evaluate(adapted, test, cost=COSTS, against=model).costs
    risks = pd.DataFrame(
        {f"{at.cost:g}": {"as trained": at.against.risk, "adapted": at.risk} for at in results}
    )
    risks["geometric mean"] = gmean(risks, axis=1)
    risks.loc["ratio"] = risks.loc["adapted"] / risks.loc["as trained"]
    return risks.rename_axis("risk at cost").round(4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    folders = [path.parent for path in sorted(data.glob("*/*/train.csv.gz"))]
    folders = [each for each in folders if each.parent.name != "messages"]  # they hold no numbers
    for name, table in {
        "unfamiliar": pd.DataFrame(map(unfamiliar_rows, folders)).set_index("set"),
        "adapted-prior": adapted_prior(data),
    }.items():
        table.to_csv(RESULTS / f"{name}.csv")
        print_table(table)


if __name__ == "__main__":
    main()
