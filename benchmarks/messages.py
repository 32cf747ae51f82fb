"""Risk on tables of short messages, with and without a text model, and what becomes of off-topic
rows.

    python benchmarks/messages.py DATA --peers message-peers.csv [--text-model NAME] [--sets
    NAME...]

It reads DATA/*/SET/train.csv.gz and test.csv.gz, and resumes from benchmarks/work/messages.csv. A
test row whose class training lacks is off topic, and accepting it is a mistake.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common import RESULTS, WORK, Log, print_table
from contestants import RISKS, TARGET, risks, timed
from scipy.stats import gmean

from demur.export import to_onnx
from demur.train import fit

SETS = ["banking77_few", "clinc150_few", "banking77", "clinc150"]


def measure(folder: Path, text_model: str | None, preset: str) -> dict:
    train, test = (
        pd.read_csv(folder / f"{part}.csv.gz", dtype=str, keep_default_na=False)
        for part in ("train", "test")
    )
    path = WORK / f"{folder.name}{'-encoder' if text_model else ''}.onnx"
    with timed(timing := {}):
        model = to_onnx(fit(train, TARGET, text_model=text_model, preset=preset), path)
    decisions = model.predict(test.drop(columns=TARGET), 0.3)
    measured = risks(decisions.best_guess != test[TARGET].to_numpy(), decisions.confidence)
    is_off = ~test[TARGET].isin(model.card.classes).to_numpy()
    return {
        "risk": round(gmean([measured[cost] for cost in RISKS]), 4),
        "off_topic_accepted": np.mean(~decisions.rejected[is_off]).round(3)
        if is_off.any()
        else None,
        "on_topic_unfamiliar": np.mean(decisions.reason[~is_off] == "unfamiliar").round(3),
        "seconds": timing["seconds"],
        "megabytes": round(path.stat().st_size / 1e6, 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", type=Path, help="CSV: dataset, peer and risk")
    parser.add_argument("--text-model")
    parser.add_argument("--preset", default="standard")
    parser.add_argument("--sets", nargs="+", default=SETS)
    options = parser.parse_args()
    log = Log(WORK / "messages.csv")
    for name in options.sets:
        keys = {
            "dataset": name,
            "text_model": options.text_model or "none",
            "preset": options.preset,
        }
        if not log.holds(**keys):
            (folder,) = options.data.glob(f"*/{name}")
            log.add([keys | measure(folder, options.text_model, options.preset)])
    log.rows.to_csv(RESULTS / "messages.csv", index=False)
    table = log.rows.set_index("dataset")
    if options.peers:
        for peer, rows in pd.read_csv(options.peers, index_col="dataset").groupby("peer"):
            table[f"/ {peer}"] = (table["risk"] / rows["risk"].reindex(table.index)).round(2)
    print_table(table)


if __name__ == "__main__":
    main()
