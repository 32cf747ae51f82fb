"""Scoring a folder again: what is skipped, what is done again, and what is never lost."""

import json

import pytest
from support import claims, read_csv, write_csv

import demur


@pytest.fixture
def score(model_with, tmp_path):
    (tmp_path / "in").mkdir()
    for part in range(3):
        write_csv(tmp_path / "in" / f"{part}.csv", claims(20, seed=part))

    def score(loss="ce", **options):
        return demur.score(model_with(loss), tmp_path / "in", tmp_path / "out", **options)

    return score


def test_a_rerun_skips_a_file_unless_its_input_or_the_options_changed(score, tmp_path):
    assert [(s.rows, s.skipped_files) for s in (score(), score())] == [(60, 0), (60, 3)]
    write_csv(tmp_path / "in" / "0.csv", claims(20, seed=9))
    (tmp_path / "out" / "1.csv").unlink()
    assert score().skipped_files == 1
    assert score(cost=0.3).skipped_files == 0


@pytest.mark.parametrize("folder", ["out", "queue"])
def test_an_edited_output_is_replaced_only_by_force(score, tmp_path, caplog, folder):
    score(rejects=tmp_path / "queue")
    edited = tmp_path / folder / "0.csv"
    edited.write_text(answers := edited.read_text() + "my answer")
    write_csv(tmp_path / "in" / "0.csv", claims(20, seed=9))
    for options in {}, {"cost": 0.3}, {"loss": "ova-logistic"}:
        assert score(rejects=tmp_path / "queue", **options).edited_files == (str(edited),)
        assert edited.read_text() == answers
    assert f"'{folder}/0.csv'. `force`" in caplog.text
    assert score(rejects=tmp_path / "queue", force=True).skipped_files == 0
    assert "my answer" not in edited.read_text()


def test_a_file_that_demur_has_no_receipt_for_is_kept(score, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "1.csv").write_text("mine")
    assert (score().rows, (tmp_path / "out" / "1.csv").read_text()) == (40, "mine")


def test_a_new_model_scores_new_files_and_leaves_past_decisions(score, tmp_path, caplog):
    score(audit=True)
    write_csv(tmp_path / "in" / "3.csv", claims(20, seed=3))

    def models():
        return [read_csv(tmp_path / "out" / f"{part}.csv")[0]["model"] for part in (0, 3)]

    assert len(score("ova-logistic", audit=True).outdated_files) == 3
    assert "another model" in caplog.text
    old, new = models()
    score("ova-logistic", audit=True, force=True)
    assert old != new and models() == [new, new]


def test_a_run_that_was_killed_before_it_replaced_an_output_is_finished(score, tmp_path):
    score(cost=0)
    earlier = (output := tmp_path / "out" / "0.csv").read_bytes()
    score(cost=1)
    output.write_bytes(earlier)
    assert (score(cost=1).edited_files, output.read_bytes() == earlier) == ((), False)


def test_a_receipt_of_the_first_release_still_vouches_for_its_output(score, tmp_path):
    score()
    path = tmp_path / "out" / ".0.csv.done"
    receipt = json.loads(path.read_text())
    job = " ".join([*receipt["job"].split()[:2], "Options(cost=0.2)"])
    path.write_text(
        json.dumps({"job": job, "output_hashes": receipt["output_hashes"], "summary": {}})
    )
    assert (score().edited_files, score().rows) == ((), 60)


def test_a_finished_file_is_scored_again_for_a_log_that_lacks_it(score, tmp_path):
    runs = [score(log=tmp_path / name) for name in ("a.db", "a.db", "b.db")]
    assert [summary.skipped_files for summary in runs] == [0, 3, 0]
