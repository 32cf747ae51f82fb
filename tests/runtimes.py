"""Rows for other runtimes to decide, and what it means to agree with demur on them."""

import json
import os
import subprocess

import numpy as np
import pytest
from support import ROOT, claims

import demur

EXAMPLES = ROOT / "examples"
PRICES = [
    {"actual": actual, "predicted": predicted, "price": 5 if predicted == "pay" else 2}
    for actual in ("deny", "inspect", "pay")
    for predicted in ("deny", "inspect", "pay")
    if actual != predicted
]


def give_up(reason):
    """Skip the test for want of a tool, except in CI, which must have them all."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def awkward_claims(n_rows=300):
    """Ordinary rows, and then each way in which a cell can be missing, new or written oddly."""
    rows = claims(n_rows, seed=7)
    cells = [
        *({"age": age} for age in (None, "", "NA", " ? ", " 41 ", "4.1e1")),
        *({"amount": amount} for amount in (None, 1e9, -1e300)),
        *({"region": region} for region in (None, "", "NA", " north ", "moon")),
        *({"channel": channel} for channel in (None, 1, "01", "fax")),
    ]
    return rows + [row | cell for row in rows[:5] for cell in cells]


def assert_agrees(model, rows, cost, *, confidence, rejected, best_guess):
    """The same decisions as demur's, except within 1e-6 of the threshold."""
    ours = demur.load(model).predict(rows, cost)
    assert 0 < ours.rejected.sum() < len(rows)
    np.testing.assert_allclose(confidence, ours.confidence, rtol=0, atol=1e-5)
    is_clear = abs(ours.confidence - (1 - ours.cost)) > 1e-6
    assert np.array_equal(np.asarray(rejected)[is_clear], ours.rejected[is_clear])
    assert list(best_guess) == list(ours.best_guess)


def assert_results_agree(model, rows, cost, results):
    """The same, for the list of results that each example gives."""
    names = ("confidence", "rejected", "best_guess")
    assert_agrees(model, rows, cost, **{name: [row[name] for row in results] for name in names})
    word = demur.load(model).card.reject_label
    assert all(r["prediction"] == (word if r["rejected"] else r["best_guess"]) for r in results)


def run_example(program, model, rows, cost, folder):
    """The results of an example that is a command, such as [python, "decide.py"]."""
    (folder / "rows.json").write_text(json.dumps(rows))
    arguments = [*program, model, folder / "rows.json", *([] if cost is None else [cost])]
    result = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]
