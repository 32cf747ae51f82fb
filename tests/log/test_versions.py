"""Logs that an earlier demur stored. The fixtures are never written again."""

import re
import sqlite3
from contextlib import closing
from inspect import getmodule, getsource

import psycopg
import pytest
from logs import entry_of, log
from sqlalchemy import inspect
from support import ROOT, read_csv

from demur import InputError, review
from demur.log import migrations as _migrations
from demur.log.ids import decision_ids, hashed_id_bytes
from demur.log.requests import KeyedRequest
from demur.log.schema import metadata
from demur.log.store import Store
from demur.log.writing import append


def restored(name, location):
    """Load a fixture into an empty database, and return its location."""
    folder = ROOT / "tests" / "fixtures" / name
    if location.startswith("postgresql"):
        with psycopg.connect(location) as connection:
            connection.execute((folder / "postgresql.sql").read_text("utf-8"))
    else:
        with closing(sqlite3.connect(location)) as connection:
            connection.executescript((folder / "sqlite.sql").read_text("utf-8"))
    return location


def run_plainly(location, statement):
    """Commit a statement as a program that knows nothing of the log's format would."""
    connect = psycopg.connect if location.startswith("postgresql") else sqlite3.connect
    with closing(connect(location)) as connection:
        cursor = connection.execute(statement)
        rows = cursor.fetchall() if cursor.description else None
        connection.commit()
    return rows


@pytest.fixture
def old_log(store_location):
    return restored("log-1", store_location)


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


@pytest.mark.parametrize("name", ["log-1", "log-2", "log-3"])
def test_a_stored_log_is_brought_to_the_layout_of_a_new_one(
    name, store_location, request, tmp_path
):
    """This fails when `schema.py` changes without a step in `migrations.py`."""
    is_server = store_location.startswith("postgresql")
    new = request.getfixturevalue("postgres").new_database() if is_server else tmp_path / "new.db"
    assert layout(restored(name, store_location)) == layout(new, create=True)


def test_no_step_uses_todays_tables_or_card():
    for step in _migrations.STEPS:
        imported = re.findall(r"^from (demur\S+)", getsource(getmodule(step)), re.MULTILINE)
        assert set(imported) <= {"demur.common.errors", "demur.log.ids", "demur.log.to_format_2"}


@pytest.mark.parametrize("name", ["log-1", "log-2"])
def test_after_a_migration_every_table_refuses_an_older_writer(name, store_location):
    Store(restored(name, store_location)).close()
    statements = [f"INSERT INTO {table} SELECT * FROM {table}" for table in metadata.tables]
    for statement in [*statements, "DELETE FROM demur_models WHERE model = ''"]:
        with pytest.raises((sqlite3.Error, psycopg.Error), match=r"(?i)upgrade.demur"):
            run_plainly(store_location, statement)


def test_a_later_migration_refuses_todays_writers(store, store_location, monkeypatch):
    log(store, [0.5])
    monkeypatch.setattr(_migrations, "STEPS", [*_migrations.STEPS, lambda connection: None])
    with Store(store_location) as newer:
        for attempt in store.ping, lambda: log(store, [0.5]):
            with pytest.raises(InputError, match=r"(?i)upgrade.demur"):
                attempt()
        log(newer, [0.5])
        assert len(review.take(newer)) == 2


def test_rows_that_an_older_server_wrote_after_a_migration_get_their_cases(store_location, caplog):
    """0.1.0 logged C6 to C14, and C1 and C7 again, and answered C2 and C6. 0.2.0 answered C8,
    which closed all of those cases and was stored under C14."""
    store = restored("log-2-with-rows-of-1", store_location)
    stories = {n: review.trace(store, f"C{n}").decisions for n in range(18)}
    assert "had written 11 decisions" in caplog.text
    assert "could belong to any of those cases: 1" in caplog.text
    assert {n: s[0].answer for n, s in stories.items() if s[0].answer} == {
        0: "pay",
        2: "deny",
        6: "deny",
    }
    assert [n for n, story in stories.items() if len(story) > 1] == [1, 7]
    claims = [case.row["claim"] for case in review.take(store)]
    assert sorted(claims) == sorted(f"C{n}" for n in range(18) if n not in (0, 2, 6))
    assert run_plainly(store, "SELECT count(*) FROM demur_answers") == [(4,)]
    assert run_plainly(store, "SELECT sum(decisions) FROM demur_tallies") == [(18,)]
    assert review.forget(store, ["C9"]) == 1


@pytest.mark.parametrize("name", ["log-1", "log-3"])
def test_a_log_that_is_only_read_stays_as_it_is(name, store_location, tmp_path):
    def state():
        files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
        return files, run_plainly(store_location, "SELECT version FROM demur_version")

    restored(name, store_location)
    before = state()
    with Store(store_location, read_only=True) as store:
        story = review.trace(store, "C0")
        with pytest.raises(InputError, match="opened for reading"):
            store.ping()
    assert state() == before
    assert review.trace(store_location, "C0") == story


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


def check_claims_c0_to_c11(store):
    """Ana paid C0 to C5, C6 has an outcome, C7 is forgotten, and Ben skipped C8."""
    stories = [review.trace(store, f"C{n}").decisions[0] for n in range(12)]
    assert [story.answer for story in stories] == ["pay"] * 6 + ["deny"] + [None] * 5
    assert [story.open for story in stories] == [False] * 8 + [True] * 4
    assert [story.id for story in stories if story.forgotten] == ["C7"]
    passed = "SELECT case_id FROM demur_decisions JOIN demur_passes USING (case_key)"
    assert run_plainly(store, f"{passed} WHERE reviewer = 'ben'") == [("C8",)]
    return stories


def test_a_stored_log_of_format_2_opens_whole_on_postgresql(postgres):
    check_claims_c0_to_c11(restored("log-2", postgres.new_database()))


def test_a_stored_log_of_format_3_opens_whole(store_location):
    stories = check_claims_c0_to_c11(restored("log-3", store_location))
    assert [story.inputs["band"] for story in stories[:2]] == ["a", "b"]
