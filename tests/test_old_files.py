"""Model files that earlier releases wrote. The fixtures are never regenerated."""

import json
from itertools import groupby

import onnx
import pytest
from support import ROOT, read_csv

import demur
from demur.card.schema import FORMAT
from demur.export import rebuild

FIXTURES = ROOT / "tests" / "fixtures"
MODELS = sorted(FIXTURES.glob("format-*/*.onnx"))


def test_every_format_has_fixtures():
    assert {path.parent.name.split("-")[1] for path in MODELS} == {
        str(n + 1) for n in range(FORMAT)
    }


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_file_opens_whole_and_decides_as_it_did_also_with_a_new_rejector(path, tmp_path):
    stored = {entry.key: entry.value for entry in onnx.load(path).metadata_props}["demur"]
    assert demur.load(path).card.model_dump(mode="json", exclude_unset=True) == json.loads(stored)

    expected = [
        row for row in read_csv(path.with_name("decisions.csv")) if row["model"] == path.name
    ]
    assert expected
    for model in demur.load(path), rebuild(path, tmp_path / "rebuilt.onnx"):
        for cost, group in groupby(
            expected, lambda row: float(row["cost"]) if row["cost"] else None
        ):
            rows, decisions = list(group), model.predict(path.with_name("rows.csv"), cost)
            for name in "prediction", "best_guess", "reason":
                assert getattr(decisions, name).tolist() == [row[name] for row in rows]
            assert decisions.confidence == pytest.approx(
                [float(row["confidence"]) for row in rows], abs=1e-5
            )
