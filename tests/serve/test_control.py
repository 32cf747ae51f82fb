"""Changing the cost and the model of a running server."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from serving import serving, wait_until
from support import claims

import demur
from demur.export import rebuild
from demur.policy import succession
from demur.policy.policy import Policy

ROWS = claims(20, seed=6)


def check_successor(new, first):
    succession.check_successor(Policy.of(new), Policy.of(first))


def notice_changed_policy(new, old):
    succession.notice_changed_policy(Policy.of(new), Policy.of(old))


@pytest.fixture(scope="module")
def live_file(model_path, tmp_path_factory):
    return shutil.copyfile(model_path, tmp_path_factory.mktemp("live") / "model.onnx")


@pytest.fixture(scope="module")
def temporary_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("temporary")


@pytest.fixture(scope="module")
def running(live_file, temporary_folder):
    options = "--workers", 2, "--cost", 0.25
    with serving(live_file, *options, DEMUR_COST=0.35, TMPDIR=temporary_folder) as server:
        assert server.http.get("/cost").json() == {"cost": 0.25, "source": "start"}
        yield server


@pytest.fixture
def live(running, live_file, model_path):
    """The server, with its first model back in force."""
    swap(running, live_file, model_path)
    return running


def swap(server, live_file, model):
    shutil.copyfile(model, live_file.with_suffix(".new")).replace(live_file)
    wanted = demur.load(model).content_hash
    wait_until(lambda: server.predict([])["model"] == wanted)


def refuse(server, change_the_file):
    key = "demur_model_swaps_total", "refused"
    before = server.metrics()[key]
    change_the_file()
    wait_until(lambda: server.metrics()[key] > before)


def test_a_new_cost_holds_in_every_worker_once_it_is_answered(live):
    with ThreadPoolExecutor(8) as pool:
        for cost in (0.0, 0.05, 0.3, 1.0):
            answer = live.http.put("/cost", json={"cost": cost}).json()
            assert answer == {"cost": cost, "source": "put"}
            assert set(pool.map(lambda _: live.predict(ROWS[:1])["cost"], range(24))) == {cost}
    assert live.predict(ROWS[:1], cost=0.1)["cost"] == 0.1
    assert live.metrics()["demur_cost",] == 1


def test_a_new_cost_lapses_with_the_model(live, live_file, model_with):
    live.http.put("/cost", json={"cost": 0.4}).raise_for_status()
    swap(live, live_file, model_with("ova-logistic"))
    assert live.http.get("/cost").json() == {"cost": 0.25, "source": "start"}


def test_a_swap_under_load_fails_no_request_and_mixes_no_models(live, live_file, model_with):
    paths = [model_with("ova-logistic"), model_with("ce")]
    models = {model.content_hash: model for model in map(demur.load, paths)}
    stop = threading.Event()

    def ask(rows):
        seen = set()
        while not stop.is_set():
            answer = live.predict(rows)
            expected = models[answer["model"]].predict(rows).confidence.tolist()
            assert [r["confidence"] for r in answer["results"]] == pytest.approx(expected, abs=1e-6)
            seen.add(answer["model"])
        return seen

    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(ask, rows) for rows in (ROWS[:1], ROWS[1:2], ROWS, ROWS * 20)]
        try:
            for path in paths * 2:
                swap(live, live_file, path)
        finally:
            stop.set()
        assert set().union(*(client.result() for client in clients)) == set(models)


def test_an_unfit_file_is_refused_and_logged_and_the_old_model_goes_on(live, live_file, with_card):
    live.http.put("/cost", json={"cost": 0.15}).raise_for_status()
    before = live.predict(ROWS)
    other_classes = with_card(classes=["deny", "inspect", "settle"])
    for change, reason in [
        (lambda: live_file.write_bytes(b"half a file"), "is not a demur model"),
        (live_file.unlink, "the file does not exist"),
        (lambda: shutil.copyfile(with_card(numbers=["amount", "x"]), live_file), "columns: 'x'"),
        (lambda: shutil.copyfile(with_card(numbers=["amount"]), live_file), "fails on a row"),
        (lambda: shutil.copyfile(other_classes, live_file), "other classes"),
    ]:
        refuse(live, change)
        assert reason in live.log()
        assert live.predict(ROWS) == before


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"numbers": ["amount", "region"], "categories": []}, "held text: 'region'"),
        ({"reject_label": "later"}, "another word for a rejection"),
        ({"review_price": 4, "stake_column": "value"}, "new columns: 'value'"),
        ({"cost_is_fixed": True}, "tied to cost 0.2"),
    ],
)
def test_a_model_that_would_break_clients_may_not_follow(model_path, changes, reason):
    card = demur.load(model_path).card
    check_successor(card.model_copy(update={"numbers": [], "classes": card.classes[::-1]}), card)
    with pytest.raises(demur.InputError, match=reason):
        check_successor(card.model_copy(update=changes), card)


def test_a_descendant_may_have_other_classes_and_may_be_undone(
    live, live_file, model_path, tmp_path
):
    renamed = rebuild(model_path, tmp_path / "renamed.onnx", rename_class={"pay": "settle"})
    rebuild(renamed, tmp_path / "grandchild.onnx", cost=0.9)
    swap(live, live_file, tmp_path / "grandchild.onnx")
    n_settled = sum(row["prediction"] == "settle" for row in live.predict(ROWS)["results"])
    assert live.metrics()["demur_decisions_total", "settle"] == n_settled > 0
    wait_until(lambda: "The classes have changed: 'pay' is now 'settle'." in live.log())
    swap(live, live_file, model_path)


def test_a_model_with_one_flipped_bit_is_never_swapped_in(live, live_file, model_with):
    before, content = live.predict(ROWS), bytearray(model_with("ova-logistic").read_bytes())
    content[len(content) // 2] ^= 1
    refuse(live, lambda: live_file.write_bytes(content))
    assert "checksum" in live.log()
    assert live.predict(ROWS) == before


def test_a_swap_that_changes_the_prices_is_a_warning(live, live_file, model_path, with_card):
    swap(live, live_file, with_card(review_price=4.0, mistake_price=20.0))
    swap(live, live_file, model_path)
    wait_until(lambda: "Prices were a review 4, a mistake 20; now none." in live.log())
    assert "WARNING The new model decides at other prices" in live.log()


def test_a_swap_is_silent_unless_the_policy_changes(model_path, caplog):
    card = demur.load(model_path).card
    notice_changed_policy(card.model_copy(update={"data_hash": "other"}), card)
    assert not caplog.records
    matrix = [[0, 1, 1], [5, 0, 1], [1, 1, 0]]
    notice_changed_policy(card, card.model_copy(update={"cost_matrix": matrix, "cost": 0.3}))
    assert "The cost was 0.3; now 0.2. The cost matrix is gone." in caplog.text


def test_a_cleaned_temporary_folder_and_killed_workers_lose_no_cost_model_or_count(
    live, live_file, model_with, temporary_folder
):
    for folder in temporary_folder.iterdir():
        shutil.rmtree(folder) if folder.is_dir() else folder.unlink()
    for path in ("/readyz", "/livez", "/schema.json"):
        assert live.http.get(path).status_code == 200
    swap(live, live_file, model_with("ova-logistic"))
    live.http.put("/cost", json={"cost": 0.45}).raise_for_status()
    refuse(live, lambda: live_file.write_bytes(b"broken"))
    before, n_rows = live.predict(ROWS), live.metrics()["demur_confidence_count",]
    workers = live.workers()
    assert len(workers) == 2
    for worker in workers:
        worker.kill()
    assert live.predict(ROWS) == before
    assert before["cost"] == 0.45
    assert live.metrics()["demur_confidence_count",] == n_rows + len(ROWS)


def test_a_model_may_not_lose_a_column_named_cost(model_path):
    card = demur.load(model_path).card
    with pytest.raises(demur.InputError, match="lacks the column 'cost'"):
        check_successor(card, card.model_copy(update={"numbers": [*card.numbers, "cost"]}))
