"""The loop through `score` and the commands, with a real model."""

import json

import pytest
from support import claims, read_csv, run_demur, write_csv
from typer.testing import CliRunner

import demur
from demur import InputError, review
from demur.cli._app import build_app


def numbered(rows):
    return [{"claim": f"{n:03}", **row} for n, row in enumerate(rows)]


@pytest.fixture
def score(model_path, tmp_path):
    """Scores rows into a log, and gives their decision IDs."""

    def run(rows, log, **options):
        data, scored = write_csv(tmp_path / "new.csv", rows), tmp_path / "scored.csv"
        demur.score(model_path, data, scored, log=log, **options)
        return [row["decision_id"] for row in read_csv(scored)]

    return run


def counts(log):
    (model,) = review.monitor(log, drift=False).models
    return model.decisions, model.backlog, model.unanswered_spot_checks


def test_scoring_a_file_again_gives_the_same_ids_and_adds_nothing(score, store_location):
    rows = claims(300, seed=1) * 2
    ids = score(rows, store_location, spot_check=0.2)
    before = counts(store_location)
    assert (len(set(ids)), before[0]) == (600, 300)
    review.forget(store_location, ids[:1])
    before = counts(store_location)
    assert score(rows, store_location, spot_check=0.2) == ids
    assert counts(store_location) == before
    assert review.trace(store_location, ids[0]).decisions[0].inputs is None


def test_another_file_or_cost_makes_other_decisions(score, tmp_path):
    rows, log = claims(20), tmp_path / "log.db"
    ids = score(rows, log) + score(rows[:-1], log) + score(rows, log, cost=0.3)
    assert (len(set(ids)), counts(log)[0]) == (59, 39)


def test_a_case_with_an_id_is_one_decision_in_whichever_file(score, tmp_path):
    rows, log = numbered(claims(30)), tmp_path / "log.db"
    monday = score(rows[:20], log, id_column="claim")
    rows[19]["amount"] += 1
    tuesday = score([*rows[10:], rows[29]], log, id_column="claim")
    assert tuesday[:9] == monday[10:19]
    assert counts(log)[0] == 31
    assert [story.decision_id for story in review.trace(log, "019").decisions] == [
        monday[19],
        tuesday[9],
    ]


def test_identical_rows_with_ids_are_drawn_by_chance_and_alike_in_any_log(
    score, model_path, tmp_path
):
    rows = claims(50)
    surest = rows[demur.load(model_path).predict(rows).confidence.argmax()]
    drawn = []
    for log in (tmp_path / "a.db", tmp_path / "b.db"):
        score(numbered([surest] * 3000), log, spot_check=0.1, id_column="claim")
        (tmp_path / "queue.csv").unlink(missing_ok=True)
        review.queue(log, tmp_path / "queue.csv")
        drawn.append(read_csv(tmp_path / "queue.csv"))
    assert drawn[0] == drawn[1]
    assert 220 < len(drawn[0]) < 380


def test_a_run_that_stops_logs_nothing_and_a_bad_cell_is_shown_as_typed(score, tmp_path):
    rows, log = claims(5), tmp_path / "log.db"
    rows[4]["amount"] = "12..5"
    with pytest.raises(InputError, match="line 6"):
        score(rows, log)
    assert review.monitor(log).models == []
    bad = score(rows, log, bad_rows="reject")[4]
    review.queue(log, tmp_path / "queue.csv")
    first = read_csv(tmp_path / "queue.csv")[0]
    assert (first["decision_id"], first["amount"]) == (bad, "12..5")
    review.answer(log, [{**first, "answer": "pay"}])
    review.export(log, tmp_path / "answers.csv")
    assert read_csv(tmp_path / "answers.csv")[0]["amount"] == ""


def run(*arguments):
    result = CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_commands_walk_from_a_queue_to_an_alarm(score, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = numbered(claims(300, seed=2))
    ids = score(rows, tmp_path / "log.db", id_column="claim", spot_check=0.5, explain=1)
    cases = [{**case, "answer": "inspect"} for case in read_csv(run("review", "queue", "log.db"))]
    write_csv(tmp_path / "queue.csv", cases)
    assert f"{len(cases)} new" in run("review", "answer", "log.db", "queue.csv", "--by", "ana")

    told = run("review", "trace", "log.db", cases[0]["claim"])
    assert told.startswith(f"Decision {ids[int(cases[0]['claim'])]}, case {cases[0]['claim']}")
    assert "because: " in told
    assert told.endswith("ana answered inspect\n")

    assert "Give --max-error" in run_demur("monitor", "log.db", status=4).stdout
    alarmed = run_demur("monitor", "log.db", "--max-error", 0.1, "--json", status=3)
    assert json.loads(alarmed.stdout)["alarm"] is True
    assert len(read_csv(run("review", "export", "log.db"))) == len(cases)
    assert "erased: 300" in run("review", "forget", "log.db", "--older-than", 0)
