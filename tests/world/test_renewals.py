"""A renewal loses nothing that was signed, and is careful with files."""

import errno
import os
import stat
from unittest.mock import patch

import pandas as pd
import pytest
from world.cases import Drift
from world.figures import is_falsely_certified
from world.models import history, labelled, model_file
from world.readings import guarantees_of
from world.statements import check_renewal, the_record_names_only_files_that_were_in_place
from world.world import new_world

import demur
from demur import review


@pytest.fixture
def refuted():
    """A world in which the next renewal must change the file."""
    with new_world(cases_a_day=600) as world:
        world.drift = Drift(turn=30)
        world.work()
        yield world


def test_a_better_challenger_does_not_take_away_a_guarantee_that_holds():
    with new_world(policy="few rows", trains_challengers=True, spot_check=1) as world:
        world.work(days=2)
        renewal = world.renew()
        assert renewal.guaranteed
        check_renewal(world, renewal)


@pytest.mark.parametrize("policy", ["shortlist", "prior"])
def test_a_renewal_carries_the_policy_over(policy):
    with new_world(policy=policy, trains_challengers=policy == "prior", spot_check=1) as world:
        world.drift = Drift(turn=30)
        world.work(days=2)
        renewal = world.renew()
        assert renewal.changed
        check_renewal(world, renewal)


def test_an_aim_that_is_met_becomes_a_guarantee():
    with new_world(policy="no promise", max_error=0.07, spot_check=1, cases_a_day=400) as world:
        for _ in range(14):
            world.work()
            if world.renew().guaranteed:
                break
        assert guarantees_of(world.models[world.live].card)
        assert not is_falsely_certified(world, world.live)


def test_a_successor_can_wait_for_approval(refuted):
    proposal = refuted.folder / "proposal.onnx"
    refuted.renew(output=proposal)
    assert refuted.live == refuted.deployed
    proposal.replace(refuted.path)
    refuted.work()
    assert [model.files for model in refuted.monitor().models] == [[refuted.deployed, refuted.live]]


def test_a_file_that_is_deployed_during_a_run_is_not_overwritten(refuted):
    theirs, fsync = model_file("prices"), os.fsync

    def deploy_and_fsync(descriptor):
        refuted.path.write_bytes(theirs)
        fsync(descriptor)

    with patch("os.fsync", deploy_and_fsync), pytest.raises(demur.InputError):
        refuted.renew()
    assert refuted.path.read_bytes() == theirs


def test_a_private_file_has_only_private_copies(refuted):
    refuted.path.chmod(0o600)
    assert refuted.renew().changed
    copies = [refuted.path, *refuted.folder.glob("model.onnx.versions/*.onnx")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in copies} == {0o600}


def test_a_release_behind_a_link_is_not_rewritten(refuted):
    release = refuted.path.rename(refuted.folder / "release.onnx")
    release.chmod(0o444)
    refuted.path.symlink_to(release)
    assert refuted.renew().changed
    assert release.read_bytes() == model_file("guarantee")


def test_after_a_full_disk_the_record_does_not_say_renewed(refuted):
    replace = os.replace

    def replace_or_fail(source, target):
        if os.path.samefile(os.path.dirname(target), refuted.folder):  # noqa: PTH120, PTH121
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        replace(source, target)

    with patch("os.replace", replace_or_fail), pytest.raises(demur.InputError, match="No space"):
        refuted.renew()
    the_record_names_only_files_that_were_in_place(refuted, refuted.monitor())


def test_a_history_that_holds_the_logged_cases_does_not_flatter_the_challenger():
    """Noise cannot be learnt, so a challenger can do well only on rows that it has seen."""
    with new_world(policy="memorises", max_error=0.12, spot_check=1) as world:
        world.drift = Drift(noise=0.08)
        world.work(days=2)
        logged = labelled(world.cases)[history().columns]
        renewal = world.renew(history=pd.concat([history(), *[logged] * 4]))
        (aim,) = world.promises(world.live)
        assert world.true_error(world.live, aim) <= renewal.estimated_error + 0.025


def test_a_renamed_class_keeps_its_promises_and_its_answers():
    with new_world(policy="class promise") as world:
        world.work()
        before = world.monitor().models[-1].mistakes
        world.rename_a_class()
        assert len(guarantees_of(world.models[world.live].card)) == 2
        world.score_again()
        assert world.monitor().models[-1].mistakes == before
        assert set(pd.read_csv(world.export()).label) == set(world.names.values())


def test_outcomes_of_cases_that_were_never_scored_are_skipped():
    with new_world(reviewers=()) as world:
        world.work()
        world.new_cases(40)
        outcomes = world.cases[["id", "label"]].reset_index(drop=True)
        assert review.answer(world.log, outcomes, truth=True).new == world.setting.cases_a_day
