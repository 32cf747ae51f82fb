"""`renew`, on synthetic rows whose class follows one number until that changes."""

import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from support import read_csv, run_demur, write_csv

import demur
from demur import InputError, review
from demur.export import rebuild
from demur.renewal.relatives import one_third
from demur.renewal.versions import Versions
from demur.train import fit


def cases(n_rows, seed, *, noise=0.3, new_rule=None):
    """With `new_rule`, the rows of one region get that class."""
    rng = np.random.default_rng(seed)
    rows = []
    for at, (x, z) in enumerate(rng.normal(size=(n_rows, 2)).round(4).tolist()):
        region = str(rng.choice(["north", "south", "east", "west"]))
        label = "pay" if x + rng.normal(0, noise) > 0 else "deny"
        label = new_rule if new_rule and region == "west" else label
        rows.append({"id": f"C{seed}-{at}", "x": x, "z": z, "region": region, "y": label})
    return rows


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    history = write_csv(folder / "history.csv", cases(800, 0))
    fit(history, "y", preset="fast", review_price=2, mistake_price=10, output=folder / "model.onnx")
    return folder


class Desk:
    def __init__(self, folder):
        self.folder, self.model, self.log = folder, folder / "model.onnx", folder / "log.db"
        self.history = folder / "history.csv"

    def work(self, rows, answer=lambda row: row["y"], spot_check=0.3):
        """Score and review these rows. Gives the error among the accepted, and their share."""
        scored = self.folder / "scored.csv"
        demur.score(self.model, rows, scored, log=self.log, id_column="id", spot_check=spot_check)
        review.queue(self.log, queue := self.folder / "queue.csv")
        by_id = {row["id"]: row for row in rows}
        review.answer(
            self.log, [row | {"answer": answer(by_id[row["id"]])} for row in read_csv(queue)]
        )
        accepted = [row for row in read_csv(scored) if row["rejected"] == "false"]
        n_wrong = sum(row["best_guess"] != row["y"] for row in accepted)
        return n_wrong / max(len(accepted), 1), len(accepted) / len(rows)

    def renew(self, **options):
        return demur.renew(self.model, self.log, **options)

    def status(self):
        (status,) = review.monitor(self.log, drift=False).models
        return status


@pytest.fixture
def desk(first, tmp_path):
    return Desk(shutil.copytree(first, tmp_path / "desk"))


def test_it_steers_to_the_target_and_loosens_again_but_not_beyond_the_prices(desk):
    error, share = desk.work(cases(1500, 1, noise=1))
    assert error > 0.15
    assert desk.renew(max_error=0.1).changed
    card = demur.load(desk.model).card
    assert (card.steered_error, card.guarantee) == (0.1, None)
    error, strict_share = desk.work(cases(1500, 2, noise=1))
    assert error < 0.1 and 0.05 < strict_share < share
    for seed in range(3, 7):
        desk.renew()
        _, later_share = desk.work(cases(1500, seed))
    assert later_share > 0.7
    decided = demur.load(desk.model).predict(cases(500, 9))
    assert decided.confidence[~decided.rejected].min() > 0.8
    assert len(desk.status().files) > 3


def test_with_few_verdicts_a_dry_run_or_a_second_run_nothing_changes(desk):
    before = desk.model.read_bytes()
    desk.work(cases(40, 1, noise=1))
    assert not desk.renew(max_error=0.1).changed
    desk.work(cases(1000, 2, noise=1))
    dry = desk.renew(max_error=0.1, dry_run=True)
    assert dry.successor and not dry.changed and desk.model.read_bytes() == before
    assert not desk.status().events
    assert desk.renew(max_error=0.1).successor == dry.successor
    assert not desk.renew(max_error=0.1).changed and not desk.renew().changed


def test_undo_goes_back_one_and_the_next_run_does_not_repeat_it(desk):
    files = [desk.model.read_bytes()]
    for seed, noise in (1, 1), (2, 0.1):
        desk.work(cases(1200, seed, noise=noise))
        desk.renew(max_error=0.1)
        files.append(desk.model.read_bytes())
    run_demur("renew", desk.model, "--undo")
    assert desk.model.read_bytes() == files[1] != files[2]
    assert not desk.renew().changed
    assert desk.status().events[-1].kind == "undone"
    demur.renew(desk.model, undo=True)
    assert desk.model.read_bytes() == files[0]
    assert not desk.renew(max_error=0.1).changed
    with pytest.raises(InputError, match="nothing to undo"):
        demur.renew(desk.model, undo=True)


def test_a_challenger_learns_a_new_class_and_answers_the_alarm(desk):
    rebuild(desk.model, desk.model, tuning=demur.tune(desk.model, cases(1500, 9), max_error=0.08))
    rows = cases(2000, 1, new_rule="hold")
    demur.score(
        desk.model, rows, desk.folder / "s.csv", log=desk.log, id_column="id", spot_check=0.5
    )
    answers = [{"id": row["id"], "answer": row["y"]} for row in rows]
    review.answer(desk.log, answers, id_column="id", truth=True, new_classes=["hold"])
    assert desk.status().alarm
    assert desk.renew(history=desk.history).promoted
    assert "hold" in demur.load(desk.model).card.classes
    assert [event.kind for event in desk.status().events] == ["alarm", "renewed", "answered"]
    error, share = desk.work(cases(1000, 2, new_rule="hold"))
    assert error < 0.08 and share > 0.4 and not desk.status().alarm


@pytest.mark.parametrize("poison", ["flipped", "random", "earlier"])
def test_a_challenger_from_poisoned_answers_is_not_promoted(desk, poison):
    rng, flipped = np.random.default_rng(0), {"pay": "deny", "deny": "pay"}
    bad = (lambda _: rng.choice(list(flipped))) if poison == "random" else lambda r: flipped[r["y"]]
    desk.work(cases(2000, 1), bad)
    if poison == "earlier":
        desk.renew(history=desk.history)
        demur.renew(desk.model, undo=True)
        desk.work(cases(2500, 2))
    assert not desk.renew(history=[desk.history]).promoted


def test_a_target_that_cannot_be_held_has_status_3_and_the_alarm_goes_on(desk):
    desk.work(cases(1500, 1, noise=4))
    for _ in range(2):
        result = run_demur(
            "renew", desk.model, "--log", desk.log, "--max-error", 0.02, "--json", status=3
        )
        assert json.loads(result.stdout)["target_is_held"] is False
    assert desk.work(cases(500, 2, noise=4))[1] < 0.05
    assert desk.status().alarm


def test_enough_clean_spot_checks_certify_a_fixed_threshold_and_then_it_stays(desk):
    desk.work(cases(300, 1), spot_check=0.15)
    first = desk.renew(max_error=0.09)
    assert not first.guaranteed and first.spot_checks_needed > 20
    desk.work(cases(1500, 2), spot_check=0.5)
    assert desk.renew().action == "certify"
    card = demur.load(desk.model).card
    assert (card.guarantee.max_error, card.steered_error) == (0.09, None)
    error, share = desk.work(cases(500, 3))
    assert error < 0.09 and share > 0.6
    assert (desk.renew().action, desk.status().state) == ("keep", "holds")


def test_a_file_whose_own_checks_are_clean_is_certified_as_it_is(desk):
    desk.work(cases(1500, 2), spot_check=0.5)
    before = demur.load(desk.model).predict(cases(300, 8)).rejected
    assert desk.renew(max_error=0.1).guaranteed
    assert (demur.load(desk.model).predict(cases(300, 8)).rejected == before).all()


def test_a_kill_before_the_file_is_replaced_is_made_good_by_the_next_run(desk, monkeypatch):
    desk.work(cases(1000, 1, noise=1))
    before = desk.model.read_bytes()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Versions, "install", lambda *_: sys.exit(137))
        desk.renew(max_error=0.1)
    assert desk.model.read_bytes() == before
    assert desk.renew(max_error=0.1).changed
    demur.renew(desk.model, undo=True)
    assert desk.model.read_bytes() == before


def test_two_runs_at_once_renew_once_and_need_no_torch(desk):
    desk.work(cases(1000, 1, noise=1))
    program = (
        "import sys, demur; print(demur.renew(*sys.argv[1:], max_error=0.1).changed);"
        "assert 'torch' not in sys.modules"
    )
    command = [sys.executable, "-c", program, desk.model, desk.log]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert sorted(run.communicate()[0].strip() for run in runs) == ["False", "True"]
    assert [run.returncode for run in runs] == [0, 0]


def guarantee(desk, rows, **options):
    rebuild(desk.model, desk.model, tuning=demur.tune(desk.model, rows, **options))
    return demur.load(desk.model).card.guarantee


def hard_to_see(rows):
    """Where the model is unsure, a column that it has learnt to ignore decides the class."""
    return [
        row | {"y": "pay" if row["z"] > 0 else "deny"} if abs(row["x"]) < 0.2 else row
        for row in rows
    ]


def test_a_challenger_waits_in_the_shadow_until_it_has_the_same_guarantee(desk):
    signed = guarantee(desk, hard_to_see(cases(2000, 9, noise=0.1)), max_error=0.05)
    before = desk.model.read_bytes()
    desk.work(hard_to_see(cases(3000, 1, noise=0.1)), spot_check=0.5)
    waiting = desk.renew(history=desk.history)
    assert "waits as a candidate" in " ".join(step.words for step in waiting.steps)
    assert (waiting.action, desk.model.read_bytes()) == ("keep", before)
    _, share_before = desk.work(hard_to_see(cases(2000, 2, noise=0.1)), spot_check=0.5)
    assert desk.renew().action == "promote"
    assert demur.load(desk.model).card.guarantee.max_error == signed.max_error
    error, share = desk.work(hard_to_see(cases(2000, 3, noise=0.1)))
    assert error < 0.05 and share > share_before
    assert not list(desk.folder.glob("*.versions/trial-*"))


def test_a_broken_segment_is_steered_and_stays_an_aim(desk):
    guarantee(desk, cases(4000, 9), max_error=0.1, by="region")

    def noisy_in_the_west(seed):
        pairs = zip(cases(3000, seed), cases(3000, seed, noise=1.2), strict=True)
        return [noisy if row["region"] == "west" else row for row, noisy in pairs]

    desk.work(noisy_in_the_west(1))
    assert desk.renew().state == "broken"
    card, west = (
        demur.load(desk.model).card,
        [r for r in noisy_in_the_west(2) if r["region"] == "west"],
    )
    assert (card.guarantee, card.steered_by, len(card.steered_segments)) == (None, "region", 4)
    assert desk.work(west)[0] < 0.13


def test_a_challenger_that_cannot_be_trained_does_not_stop_the_steering(desk, monkeypatch):
    def fit(*_, **__):
        raise InputError("the text model's folder does not exist.")

    monkeypatch.setattr("demur.train.fit", fit)
    desk.work(cases(1500, 1, noise=1))
    renewal = desk.renew(max_error=0.1, history=desk.history)
    assert (renewal.action, renewal.changed) == ("steer", True)
    assert "folder does not exist" in " ".join(step.words for step in renewal.steps)


def test_an_undo_is_on_record_at_once_and_spares_a_file_that_was_put_there_by_hand(desk):
    desk.work(cases(1500, 1, noise=1))
    desk.renew(max_error=0.1)
    renewed = desk.model.read_bytes()
    fit(desk.history, "y", preset="fast", seed=5, output=desk.model)
    with pytest.raises(InputError, match="was not made from"):
        demur.renew(desk.model, undo=True)
    desk.model.write_bytes(renewed)
    assert not review.monitor(desk.log, max_error=0.1, drift=False).alarm
    demur.renew(desk.model, undo=True)
    assert review.monitor(desk.log, max_error=0.1, drift=False).alarm
    assert desk.renew(max_error=0.1).status == 3


def test_a_renamed_class_costs_no_guarantee(desk):
    guarantee(desk, cases(1500, 9), max_error=0.1)
    rows = [row | {"y": row["y"].replace("pay", "paid")} for row in cases(600, 1)]
    demur.score(desk.model, rows, desk.folder / "s.csv", log=desk.log, id_column="id")
    outcomes = [{"id": row["id"], "answer": row["y"]} for row in rows]
    review.answer(desk.log, outcomes, id_column="id", truth=True, new_classes=["paid"])
    renewal = desk.renew(history=desk.history)
    assert (renewal.action, renewal.status, renewal.guaranteed) == ("wait", 3, True)
    assert "--rename-class pay=paid" in " ".join(step.words for step in renewal.steps)
    rebuild(desk.model, desk.model, rename_class={"pay": "paid"})
    renewal = desk.renew()
    assert (renewal.state, renewal.guaranteed) == ("holds", True)


@pytest.mark.parametrize("cost", [None, 0.1])
def test_only_a_cost_that_was_given_limits_the_steering(desk, cost):
    fit(desk.history, "y", preset="fast", cost=cost, output=desk.model)
    _, before = desk.work(cases(1500, 1), spot_check=0.1)
    desk.renew(max_error=0.07)
    _, after = desk.work(cases(1500, 2))
    assert (after > before + 0.1) == (cost is None)


def test_trying_a_successor_does_not_approve_it(desk):
    desk.work(cases(1500, 1, noise=1))
    proposal = desk.folder / "next.onnx"
    assert desk.renew(max_error=0.1, output=proposal).status == 3
    demur.score(proposal, cases(40, 2), desk.folder / "tried.csv", log=desk.log)
    monitoring = review.monitor(desk.log, max_error=0.1, drift=False)
    assert monitoring.alarm
    assert "renewed" not in [event.kind for event in monitoring.models[0].events]


def test_a_contest_sets_whole_days_aside(tmp_path):
    rows = [
        row | {"filed": f"2026-03-{1 + at % 12:02} {at % 24:02}:{at % 60:02}:00"}
        for at, row in enumerate(cases(600, 1))
    ]
    fit(rows, "y", preset="fast", time="filed", ignore="id", output=tmp_path / "model.onnx")
    card = demur.load(tmp_path / "model.onnx").card
    card = card.replace(period=card.period.replace(matters="days"))
    logged = SimpleNamespace(table=pa.Table.from_pylist(rows), days=np.zeros(len(rows), int))
    is_held = one_third(card, logged)
    days = np.array([row["filed"][:10] for row in rows])
    assert len(set(days[is_held])) == 4 and set(days[is_held]).isdisjoint(days[~is_held])
