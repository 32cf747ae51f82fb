"""The manual's script for cron, over several nights."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from support import ROOT, claims, read_csv, write_csv

from demur import review


def test_the_script_stores_answers_and_outcomes_and_outlives_a_typo(model_path, tmp_path):
    page = (ROOT / "docs" / "unattended.md").read_text()
    script = re.search(r"<<'END'\n(.*?)^END$", page, re.DOTALL | re.MULTILINE)[1]
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    shutil.copy(model_path, tmp_path / "model.onnx")
    queue, truth = tmp_path / "queue.csv", {}

    def night(seed):
        write_csv(tmp_path / "new.csv", claims(500, seed))
        ended = subprocess.run(
            ["sh", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        truth.update({r["decision_id"]: r["outcome"] for r in read_csv(tmp_path / "scored.csv")})
        return ended.stderr

    def type_answers(first=None):
        rows = [row | {"answer": truth[row["decision_id"]]} for row in read_csv(queue)]
        rows[0]["answer"] = first or rows[0]["answer"]
        write_csv(queue, rows)
        return len(rows)

    assert "status 2" not in night(1)
    n_typed = type_answers(first="paay")
    assert "is not a class" in night(2)
    assert len(truth) == 1000
    assert type_answers() == n_typed  # the queue was left as the reviewer had it

    known = {"decision_id": next(iter(truth)), "answer": "pay"}
    write_csv(tmp_path / "outcomes.csv", [known, {"decision_id": "never scored", "answer": "pay"}])
    assert "status 2" not in night(3)
    n_typed += type_answers()
    assert "status 2" not in night(4)
    monitoring = review.monitor(tmp_path / "log.db", drift=False)
    assert sum(reviewer.answers for reviewer in monitoring.reviewers) == n_typed
    assert len(truth) == 2000
