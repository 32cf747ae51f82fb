"""Opening a log, writing to it, and what happens when its database fails."""

import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Timer

import pytest
from logs import card_with, entry_of, inputs_of, log
from postgres import PASSWORD

from demur import InputError, review
from demur.columns.inputs import InputReader
from demur.log.requests import KeyedRequest
from demur.log.store import Store, StoreError
from demur.log.writing import append


def n_logged(store):
    return sum(model.decisions for model in review.monitor(store, drift=False).models)


def keyed(key, fingerprint, response):
    entry = entry_of([0.5, 0.9], first=2 * ord(key))
    entry.request = KeyedRequest(key, fingerprint, response)
    return entry


def test_a_repeated_key_gets_the_first_response_and_adds_nothing(store):
    together = [
        keyed("k", "rows", b"first"),
        keyed("k", "rows", b"second"),
        keyed("l", "rows", b""),
    ]
    assert append(store, together) == [None, b"first", None]
    again, other = append(store, [keyed("k", "rows", b"third"), keyed("k", "other rows", b"")])
    assert again == b"first"
    assert "with another request" in str(other)
    assert n_logged(store) == 4


def test_forgetting_a_row_erases_the_response_that_held_it_and_no_other(store):
    entries = [keyed(key, "rows", key.encode()) for key in "abc"]
    append(store, entries)
    review.forget(store, entries[1].ids[0])
    a, b, c = append(store, [keyed(key, "rows", b"") for key in "abc"])
    assert (a, c) == (b"a", b"c")
    assert "forgotten" in str(b)


def test_writers_that_start_together_share_one_new_log(store_location):
    def write(n_writer):
        with Store(store_location, create=True) as mine:
            for n in range(10):
                log(mine, [0.5, 0.9], first=100 * n_writer + 2 * n)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    (model,) = review.monitor(store_location).models
    assert (model.decisions, model.rejected, model.backlog) == (80, 40, 40)


def test_a_failed_group_leaves_nothing(store):
    log(store, [0.5])
    refused = entry_of([0.5], model="another")
    refused.records.best_guess[0] = None
    with pytest.raises(StoreError):
        append(store, [entry_of([0.5], first=7), refused])
    assert n_logged(store) == 1


def test_any_text_comes_back_from_either_database(store):
    odd = "tab\t, line\r\n, nul\0, \\N, é and \U0001f600"
    kept = {"claim": ["a\tb\\N 'é'"]}
    log(store, [0.5], inputs=inputs_of([float("nan")], odd), id_column="claim", kept=kept)
    (decision,) = review.trace(store, kept["claim"][0]).decisions
    assert decision.inputs == {"claim": kept["claim"][0], "amount": None, "region": odd}


def test_a_requests_bad_cell_is_kept_as_typed(sqlite):
    rows = [{"amount": 1.5, "region": "north"}, {"amount": "x", "region": "south"}]
    inputs = InputReader(card_with()).from_records(rows, keep_unreadable=True)
    records = log(sqlite, [0.5, 0], inputs=inputs)
    assert [review.trace(sqlite, r.decision_id).decisions[0].inputs for r in records] == rows


@pytest.mark.parametrize("case_id", ["x" * 201, "a\0b"])
def test_an_id_that_a_database_would_refuse_is_the_callers_mistake(case_id):
    with pytest.raises(InputError, match="row 0, column 'claim': an ID must be text"):
        entry_of([0.5], id_column="claim", kept={"claim": [case_id]})


def test_the_log_recovers_when_postgresql_does(postgres):
    with Store(postgres.new_database(), create=True, patience=2) as store:
        log(store, [0.5])
        postgres.stop()
        try:
            for attempt in (store.ping, lambda: log(store, [0.5])):
                with pytest.raises(StoreError, match="cannot use the log postgresql://") as raised:
                    attempt()
                assert PASSWORD not in str(raised.value)
        finally:
            postgres.start()
        log(store, [0.5])
        postgres.stop()  # and a restart that it did not see costs no decision
        postgres.start()
        log(store, [0.5])
        assert n_logged(store) == 3


def test_a_writer_gives_up_on_a_log_that_stays_locked(store, store_location):
    with Store(store_location, patience=0.05) as impatient:
        with store.writing(), pytest.raises(StoreError, match="lock"):
            impatient.ping()
        impatient.ping()


def test_nothing_is_written_to_a_file_that_was_moved_away(sqlite, tmp_path):
    (tmp_path / "log.db").rename(tmp_path / "away.db")
    with pytest.raises(StoreError):
        log(sqlite, [0.5])
    (tmp_path / "away.db").rename(tmp_path / "log.db")
    log(sqlite, [0.5])


def test_no_message_shows_a_password(postgres):
    url = postgres.new_database()
    wrong = [
        url,
        url + "_absent",
        url.replace(PASSWORD, "hunter2"),
        url.replace(PASSWORD, "hunter2@hunter2"),
        url.replace(f":{PASSWORD}", "") + "?password=hunter2",
        url.replace("postgresql", "mysql"),
        url.replace("://", ":/"),
        url.replace(str(postgres.port), "port"),
        "host=127.0.0.1 password=hunter2",
    ]
    for location in wrong:
        with pytest.raises(InputError) as raised:
            review.monitor(location)
        assert PASSWORD not in str(raised.value)
        assert "hunter2" not in str(raised.value)


def test_reading_makes_no_log_and_writing_spares_another_file(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        review.monitor(tmp_path / "typo.db")
    table = tmp_path / "claims.csv"
    table.write_text("amount,region\n1,north\n" * 50)
    with pytest.raises(InputError, match="not a database"):
        Store(table, create=True)
    assert table.read_text() == "amount,region\n1,north\n" * 50
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE things (name)")
    with pytest.raises(InputError, match="holds no demur log"):
        review.monitor(tmp_path / "other.db")
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="a pipe"):
        Store(tmp_path / "pipe", create=True)
    assert {path.name for path in tmp_path.iterdir()} == {"claims.csv", "other.db", "pipe"}


def test_a_new_file_waits_for_another_program_that_is_setting_it_up(tmp_path):
    Store(tmp_path / "log.db", create=True).close()
    with closing(sqlite3.connect(tmp_path / "log.db", check_same_thread=False)) as other:
        other.executescript("PRAGMA journal_mode = DELETE; BEGIN IMMEDIATE")
        finish = Timer(0.3, other.rollback)
        finish.start()
        try:
            Store(tmp_path / "log.db", create=True).close()
        finally:
            finish.join()


def test_only_its_owner_can_read_a_new_log(sqlite, tmp_path):
    log(sqlite, [0.5])
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}


def test_the_log_works_behind_pgbouncer_and_with_several_hosts(postgres):
    with postgres.pooler() as port:
        url = postgres.new_database().replace(f":{postgres.port}", f":1,127.0.0.1:{port}")
        with Store(url, create=True) as store, ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda n: log(store, [0.5], first=n), range(100)))
            assert n_logged(store) == 100
