"""Risk on requests in five languages, and in eight others after training in English.

    python benchmarks/languages.py DATA --peers message-peers.csv

It reads DATA/languages/SET/train.csv.gz and test.csv.gz, trains without an encoder and with the
multilingual one, and resumes from benchmarks/work/languages.csv.
"""

import argparse
from pathlib import Path

import pandas as pd
from common import RESULTS, WORK, Log, print_table
from messages import measure
from scipy.stats import gmean

from demur.train._text_model.source import MULTILINGUAL

PEER = "multilingual-minilm-logistic"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", type=Path, required=True, help="CSV: dataset, peer and risk")
    options = parser.parse_args()
    log = Log(WORK / "languages.csv")
    for folder in sorted(options.data.glob("languages/*/")):
        for text_model in (None, MULTILINGUAL):
            keys = {"dataset": folder.name, "text_model": text_model or "none"}
            if not log.holds(**keys):
                log.add([keys | measure(folder, text_model, "standard")])
    log.rows.drop(columns="seconds").to_csv(RESULTS / "languages.csv", index=False)

    risks = log.rows.pivot(index="dataset", columns="text_model", values="risk")
    peers = pd.read_csv(options.peers, index_col=["peer", "dataset"])["risk"]
    table = pd.DataFrame(
        {"peer": peers[PEER], "no encoder": risks["none"], "encoder": risks[MULTILINGUAL]}
    )
    table["over the better"] = table["encoder"] / table[["peer", "no encoder"]].min(axis=1)
    print_table(table.round(3))
    print(f"\nGeometric mean: {gmean(table['over the better']):.3f}")


if __name__ == "__main__":
    main()
