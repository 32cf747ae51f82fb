"""Logs that an earlier demur stored. The fixtures are never written again."""

import sqlite3
from contextlib import closing

import psycopg
import pytest
from logs import entry_of, log
from sqlalchemy import inspect
from support import ROOT, read_csv

from demur import InputError, review
from demur.log import migrations as _migrations
from demur.log.ids import decision_ids, hashed_id_bytes
from demur.log.requests import KeyedRequest
from demur.log.store import Store
from demur.log.writing import append


@pytest.fixture
def old_log(store_location):
    folder = ROOT / "tests" / "fixtures" / "log-1"
    if store_location.startswith("postgresql"):
        with psycopg.connect(store_location) as connection:
            connection.execute((folder / "postgresql.sql").read_text("utf-8"))
    else:
        with closing(sqlite3.connect(store_location)) as connection:
            connection.executescript((folder / "sqlite.sql").read_text("utf-8"))
    return store_location


def layout(location, **options):
    with Store(location, **options) as store, store.reading() as connection:
        tables = inspect(connection)
        return {
            name: (
                [(c["name"], str(c["type"]), c["nullable"]) for c in tables.get_columns(name)],
                tables.get_pk_constraint(name)["constrained_columns"],
                sorted((i["name"], i["column_names"]) for i in tables.get_indexes(name)),
            )
            for name in tables.get_table_names()
        }


def test_a_stored_log_opens_whole(old_log, tmp_path):
    (first,) = review.trace(old_log, "d5f82c2d9cfeb0fa321d7").decisions
    assert first.inputs == {"claim": "C0", "amount": 10.5, "region": "north"}
    assert [(a.answer, a.by) for a in first.answers] == [("pay", "ana"), ("deny", "ben")]
    assert review.trace(old_log, "C4").decisions[0].inputs is None

    (model,) = review.monitor(old_log).models
    assert (model.promise, model.backlog, model.spot_checks, model.mistakes) == (0.05, 3, 2, 1)
    assert [period.decisions for period in model.periods] == [6, 1]
    review.queue(old_log, tmp_path / "queue.csv")
    regions = {row["claim"]: row["region"] for row in read_csv(tmp_path / "queue.csv")}
    assert regions == {"C1": "île", "C2": "", "C5": "north"}

    assert first.answer == "deny"

    repeated = entry_of([0.9])
    repeated.request = KeyedRequest("key-1", "rows", b"new")
    with Store(old_log) as store:
        assert append(store, [repeated]) == [b"{}"]
        log(store, [0.5])
    assert review.monitor(old_log).models[0].decisions == 8


def test_a_stored_log_is_brought_to_the_layout_of_a_new_one(old_log, request, tmp_path):
    """This fails when `_schema.py` changes without a step in `_migrations.py`."""
    is_server = old_log.startswith("postgresql")
    new = request.getfixturevalue("postgres").new_database() if is_server else tmp_path / "new.db"
    assert layout(old_log) == layout(new, create=True)


def test_a_migration_runs_once_and_whole_or_not_at_all(old_log, monkeypatch):
    def add(column):
        return lambda connection: connection.exec_driver_sql(
            f"ALTER TABLE demur_models ADD {column}"
        )

    before, steps = layout(old_log), _migrations.STEPS
    monkeypatch.setattr(_migrations, "STEPS", [*steps, add("owner TEXT"), add("card TEXT")])
    with pytest.raises(InputError, match="card"):
        Store(old_log)
    monkeypatch.setattr(_migrations, "STEPS", steps)
    assert layout(old_log) == before

    monkeypatch.setattr(_migrations, "STEPS", [*steps, add("owner TEXT")])
    assert layout(old_log) == layout(old_log) != before
    monkeypatch.setattr(_migrations, "STEPS", steps)
    with pytest.raises(InputError, match="Upgrade demur"):
        Store(old_log)


def test_a_decision_keeps_its_id_from_release_to_release():
    assert decision_ids(hashed_id_bytes(["C1042"], ["m\x000.2\x00[1]"])) == [
        "de880ca7c522e9a85bb4b"
    ]


def test_a_stored_log_of_format_2_opens_whole(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "log.db")) as connection:
        connection.executescript((ROOT / "tests/fixtures/log-2/sqlite.sql").read_text("utf-8"))
    (status,) = review.monitor(path).models
    assert (status.decisions, status.backlog) == (90, 10)
    assert [event.kind for event in status.events] == ["renewed"]
    assert len(review.trace(path, "C2-0").decisions[0].answers) == 2
    assert review.export(path, tmp_path / "answers.csv") == 80
