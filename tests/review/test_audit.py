"""The decisions as they were made, and the columns that are kept for an auditor."""

import pytest
from logs import answer, card_with, log
from support import claims, read_csv, write_csv

import demur
from demur import InputError, review
from demur.card.promises import Guarantee
from demur.review.queues.claims import claim
from demur.tables.sources import read_table


@pytest.fixture
def table(tmp_path):
    return tmp_path / "decisions.csv"


def written(store, path, **period):
    n_rows, rows = review.decisions(store, path, **period), read_csv(path)
    assert n_rows == len(rows)
    return rows


def test_the_decisions_have_what_score_wrote(model_path, store_location, table, tmp_path):
    rows = [{"claim": f"{n:03}", "band": "0" + str(n % 3), **r} for n, r in enumerate(claims(60))]
    rows[7]["amount"] = "12..5"
    data, scored = write_csv(tmp_path / "new.csv", rows), tmp_path / "scored.csv"
    options = {"id_column": "claim", "keep": ["band"], "bad_rows": "reject", "explain": 2}
    demur.score(model_path, data, scored, log=store_location, audit=True, **options)
    answer(store_location, [("007", "pay")], by="Ana")
    found, results = written(store_location, table), read_csv(scored)
    names = ["claim", "band", *list(results[0])[len(rows[0]) :]]
    assert [[row[n] for n in names] for row in found] == [
        [row[n] for n in names] for row in results
    ]
    assert [found[7][n] for n in ("amount", "verdict", "answered_by")] == ["12..5", "pay", "Ana"]
    assert (float(found[8]["amount"]), found[8]["verdict"]) == (rows[8]["amount"], "")


def test_a_period_has_whole_days_or_ends_at_a_time(sqlite, table, clock):
    for _ in range(3):
        log(sqlite, [0.9])
        clock.pass_days(1)

    def days(**period):
        return [row["time"][8:10] for row in written(sqlite, table, **period)]

    assert days(since="2026-01-06") == ["06", "07"]
    assert days(since="2026-01-06", until="2026-01-06") == ["06"]
    assert days(until="2026-01-06T13:00+02:00") == ["05"]
    assert days(since="2027-01-01") == []
    with pytest.raises(InputError, match="must be a date"):
        days(since="06/01/2026")
    with pytest.raises(InputError, match="is before"):
        days(since="2026-01-07", until="2026-01-05")


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "jsonl"])
def test_models_with_other_columns_share_one_table(sqlite, tmp_path, suffix):
    (first,) = log(sqlite, [0.5])
    card = card_with(numbers=["cost"], categories=["amount"], known_categories={"amount": []})
    log(sqlite, [0.9] * 2, model="new", card=card)
    review.forget(sqlite, first.decision_id)
    review.decisions(sqlite, path := tmp_path / f"decisions.{suffix}")
    found = read_table(path)
    assert found.names[:5] == ["decision_id", "time", "amount", "region", "cost"]
    assert found.cells["prediction"].to_pylist() == ["reject", "pay", "pay"]
    assert list(map(float, found.cells["demur_cost"].to_pylist())) == [0.2] * 3


def test_a_kept_column_is_hidden_from_reviewers_and_erased_with_the_inputs(sqlite, table, tmp_path):
    kept = {"age": ["secret-60s"], "customer": ["secret-7"]}
    card = card_with(group="customer")
    (record,) = log(sqlite, [0.5], card=card, keep=["age", "Customer", "region"], kept=kept)
    review.queue(sqlite, queue := tmp_path / "queue.csv")
    assert list(read_csv(queue)[0]) == ["decision_id", "amount", "region", "answer"]
    assert list(review.take(sqlite)[0].row) == list(claim(sqlite, "ana").fields)
    assert list(claim(sqlite, "ana").fields) == ["amount", "region"]
    assert review.trace(sqlite, record.decision_id).decisions[0].inputs["age"] == "secret-60s"
    review.forget(sqlite, record.decision_id)
    assert "age" not in written(sqlite, table)[0]
    assert not any(b"secret" in path.read_bytes() for path in tmp_path.iterdir())


def test_a_forgotten_decision_keeps_the_users_id(sqlite, table):
    log(sqlite, [0.9] * 2, id_column="claim")
    review.forget(sqlite, "C0")
    rows = written(sqlite, table)
    assert [row["claim"] for row in rows] == ["C0", "C1"]
    assert (rows[0]["amount"], "case_id" in rows[0]) == ("", False)

    log(sqlite, [0.9], id_column="ticket", kept={"ticket": ["007"]})
    assert [row["case_id"] for row in written(sqlite, table)] == ["C0", "C1", "007"]
    review.forget(sqlite, older_than=0)
    assert [row["case_id"] for row in written(sqlite, table)] == ["C0", "C1", "007"]


def test_the_column_of_a_promises_segments_is_always_logged(sqlite, table):
    tested = {"confidence": 0.95, "cost": 0.2, "rows": 900, "rows_hash": "0"}
    card = card_with(guarantee=Guarantee(max_error=0.1, by="site", segments=["a"], **tested))
    log(sqlite, [0.9], card=card, kept={"site": ["a"]})
    assert written(sqlite, table)[0]["site"] == "a"


def test_scoring_again_adds_a_kept_column_and_an_absent_one_is_refused(model_path, table, tmp_path):
    data = write_csv(tmp_path / "new.csv", [{**row, "band": "x"} for row in claims(5)])
    store, scored = tmp_path / "log.db", tmp_path / "scored.csv"
    for keep in [], ["band"], []:
        demur.score(model_path, data, scored, log=store, keep=keep)
    assert [row["band"] for row in written(store, table)] == ["x"] * 5
    with pytest.raises(InputError, match="Did you mean 'band'"):
        demur.score(model_path, data, scored, log=store, keep=["bands"])


def test_outcomes_of_cases_that_were_never_scored_are_counted_and_skipped(sqlite):
    log(sqlite, [0.9] * 3, id_column="claim")
    outcomes = [(f"C{n}", "pay") for n in range(40)]
    with pytest.raises(InputError, match="only 3 of 40 IDs are known"):
        answer(sqlite, outcomes, truth=True)
    with pytest.raises(InputError, match="'C3'"):
        answer(sqlite, outcomes[:10])
    assert answer(sqlite, outcomes[:10], truth=True) == review.Answered(3, 0, 0, unknown=7)
