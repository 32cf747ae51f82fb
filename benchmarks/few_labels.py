"""What a guarantee from 300 or 1,000 labelled rows accepts on real tables, beside MAPIE's.

    python benchmarks/few_labels.py DATA

Each table's rows are shuffled. A model is trained on 2,000, and the others stand for the future, so
each threshold's true error and share of accepted rows are known. The tested rows are drawn from
them with replacement. The targets are those of 2%, 5%, 10% and 20% that allow 30 to 99% of rows.
"Accepted" is a share of what the target allows, and 0 where nothing is certified.

MAPIE controls the precision of "the best guess is right" over the same thresholds, by its default
of Bonferroni-Holm, and by its split fixed sequence. That learns its order on 1,000 further rows.
The plan's constants were chosen on other tables: adult, airbnb, covtype, hotels, letter, satimage.
"""

import argparse
import logging
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import RESULTS, WORK, Log, print_table
from mapie.risk_control import BinaryClassificationController

import demur
from demur.assess.forecast import Forecast
from demur.assess.guarantee import Counts, certified_cost
from demur.assess.planning import GRID
from demur.train import fit

TABLES = [
    *(f"mixed/{name}" for name in ("bank", "drybean", "student")),
    *(f"business/{name}" for name in ("amazon_access", "clothing_reviews", "flight_delays")),
    *(f"business/{name}" for name in ("kickstarter", "lending_club", "msha_injuries")),
]
N_TRAINED, N_ORDERING, N_DRAWS = 2000, 1000, 200
SIZES, TARGETS, LEVEL = (300, 1000), (0.02, 0.05, 0.1, 0.2), 0.05

Rows = tuple[np.ndarray, np.ndarray]
"""Confidences, and which best guesses are wrong."""
Method = Callable[[Rows], float | None]


def decided(data: Path, name: str) -> tuple[Forecast, Rows]:
    """Return the validation curve and the future rows of a model that is trained once."""
    model = WORK / f"few-labels-{Path(name).name}.onnx"
    paths = (data / name / f"{part}.csv.gz" for part in ("train", "test"))
    rows = pd.concat(pd.read_csv(path, dtype=str, keep_default_na=False) for path in paths)
    rows = rows.sample(frac=1, random_state=0)
    if not model.exists():
        fit(rows[:N_TRAINED], "label", preset="fast", shuffle=True, output=model)
    loaded, future = demur.load(model), rows[N_TRAINED:]
    decisions = loaded.predict(future)
    wrong = decisions.best_guess != future["label"].to_numpy()
    return Forecast(loaded.card.validation.curve), (decisions.confidence, wrong)


def with_demur(max_error: float, forecast: Forecast | None) -> Method:
    def certify(rows: Rows) -> float | None:
        return certified_cost(replace(Counts.of(*rows), forecast=forecast), max_error, LEVEL)

    return certify


def with_mapie(max_error: float, ordering: Rows | None) -> Method:
    thresholds = 1 - np.array(GRID)
    controller = BinaryClassificationController(
        lambda confidence: np.column_stack([1 - confidence, confidence]),
        risk="precision",
        target_level=1 - max_error,
        confidence_level=1 - LEVEL,
        list_predict_params=thresholds,
        fwer_method="bonferroni_holm" if ordering is None else "split_fixed_sequence",
    )
    if ordering is not None:
        controller.learn_fixed_sequence_order(ordering[0], (~ordering[1]).astype(int))

    def certify(rows: Rows) -> float | None:
        valid = controller.calibrate(rows[0], (~rows[1]).astype(int)).valid_predict_params
        return GRID[np.abs(thresholds - valid.min()).argmin()] if len(valid) else None

    return certify


def trials(name: str, forecast: Forecast, future: Rows) -> list[dict[str, object]]:
    rng, truth = np.random.default_rng(0), Counts.of(*future)
    accepted = pd.Series(truth.n_accepted / truth.n_rows, GRID)
    errors = pd.Series(truth.n_wrong / truth.n_accepted.clip(min=1), GRID)

    def draw(n_rows: int) -> Rows:
        chosen = rng.integers(truth.n_rows, size=n_rows)
        return future[0][chosen], future[1][chosen]

    results = []
    for max_error in TARGETS:
        if not 0.3 < (possible := accepted[errors <= max_error].max()) < 0.99:
            continue
        methods = {
            "demur": with_demur(max_error, forecast),
            "demur, without a plan": with_demur(max_error, None),
            "MAPIE, Bonferroni-Holm": with_mapie(max_error, None),
            "MAPIE, split fixed sequence": with_mapie(max_error, draw(N_ORDERING)),
        }
        for n_rows in SIZES:
            draws = [draw(n_rows) for _ in range(N_DRAWS)]
            for method, certify in methods.items():
                costs = [cost for cost in map(certify, draws) if cost is not None]
                figures = {
                    "accepted": accepted[costs].sum() / N_DRAWS / possible,
                    "certified": len(costs) / N_DRAWS,
                    "false": (errors[costs] > max_error).sum() / N_DRAWS,
                }
                keys = {"table": name, "max error": max_error, "rows": n_rows, "method": method}
                results.append(keys | {key: round(x, 3) for key, x in figures.items()})
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, log = parser.parse_args().data, Log(RESULTS / "few-labels.csv")
    logging.disable(logging.WARNING)
    warnings.filterwarnings("ignore", module="mapie")  # whenever it certifies nothing
    for name in TABLES:
        if not log.holds(table=name):
            log.add(trials(name, *decided(data, name)))
    each = log.rows.groupby(["rows", "method"], sort=False)
    table = each[["accepted", "certified", "false"]].mean()
    table["false, of certificates"] = table["false"] / table["certified"]
    table["false, at most"] = each["false"].max()
    print_table(table.map("{:.1%}".format))


if __name__ == "__main__":
    main()
