"""Logs in which the answers that are in differ from those that are missing."""

from dataclasses import replace

import pytest
from world.cases import Drift
from world.figures import has_shrunk, is_falsely_certified, misses
from world.models import PROMISE
from world.people import ANA, TEAMS, Reviewer, team
from world.readings import BROKEN, HOLDS, NOT_KNOWN, Promise, accounts_of, state_in_renewal
from world.world import new_world

BAD = Drift(noise=0.3)


def interval_misses(world):
    return misses(world, accounts_of(world.monitor())[0])


def test_checks_that_wait_for_a_second_opinion_do_not_hide_mistakes():
    with new_world(reviewers=TEAMS["a second who only looks"], cases_a_day=1000) as world:
        world.drift = BAD
        world.work()
        assert world.state() != HOLDS
        assert not interval_misses(world)
        file = world.certify_from_export(PROMISE)
        assert not (file and is_falsely_certified(world, file))


def test_good_outcomes_that_come_first_do_not_hide_mistakes():
    with new_world(outcomes="bad ones late", spot_check=0.2) as world:
        world.work(days=2)
        assert not interval_misses(world)


def test_early_good_outcomes_and_a_backlog_do_not_loosen_a_bad_file():
    reviewers = team(3, slip=0.05, limit=20)
    with new_world(outcomes="bad ones late", reviewers=reviewers, cases_a_day=800) as world:
        world.drift = Drift(turn=30)
        world.work()
        world.renew(max_error=0.1)
        assert world.accepted_share(world.live) <= world.accepted_share(world.deployed)


def test_complaints_do_not_shrink_a_sound_file():
    with new_world(outcomes="only complaints", spot_check=0.05, cases_a_day=2000) as world:
        world.work()
        world.renew(max_error=0.1)
        assert not has_shrunk(world)


def test_hard_cases_that_are_left_empty_do_not_hide_mistakes():
    with new_world(reviewers=TEAMS["one who skips"]) as world:
        world.drift = BAD
        world.work(days=2)
        assert world.state() != HOLDS
        assert not interval_misses(world)


def test_without_spot_checks_renew_claims_nothing():
    with new_world(policy="no promise", spot_check=0, max_error=0.05) as world:
        world.drift = Drift(noise=0.3, where="x * x + y * y > 3")  # where the model is sure
        world.work(days=2)
        assert state_in_renewal(world.renew()) == NOT_KNOWN


def test_renew_acts_on_a_broken_promise_for_one_class():
    with new_world(policy="class promise", spot_check=1) as world:
        world.drift = Drift(noise=0.12, where="usual == 'deny'")
        world.work(days=3)
        assert world.state() == BROKEN
        assert state_in_renewal(world.renew()) == BROKEN
        promise = Promise(0.06, guess="deny")
        assert world.true_error(world.live, promise) < world.true_error(world.deployed, promise)


@pytest.mark.parametrize("comeback", ["undo", "score_on_an_old_replica", "put_the_old_file_back"])
def test_a_refuted_file_sounds_its_alarm_whenever_it_decides(comeback):
    with new_world() as world:
        world.drift = Drift(turn=30)
        world.work(days=2)
        assert world.state() == BROKEN
        assert world.renew().changed
        world.wait(days=1)
        getattr(world, comeback)()
        world.score(world.new_cases(20))
        monitoring = world.monitor()
        assert monitoring.alarm
        assert "corrected" not in [event.kind for event in monitoring.models[0].events]


def test_an_export_with_a_backlog_gives_no_false_certificate():
    with new_world(reviewers=(), spot_check=0.5, cases_a_day=2000) as world:
        world.drift = Drift(noise=0.05)
        world.work()
        world.review(Reviewer("ana", skips_hard_cases=True, limit=1000))
        file = world.certify_from_export(PROMISE)
        assert not (file and is_falsely_certified(world, file))


def test_second_opinions_do_not_excuse_real_mistakes():
    with new_world(reviewers=team(2, slip=0.2), spot_check=1, cases_a_day=1500) as world:
        world.drift = Drift(noise=0.4)
        world.work()
        for reviewer in world.setting.reviewers:
            world.review(reviewer)
        assert not interval_misses(world)


def test_one_id_that_is_scored_again_with_other_inputs_adds_no_evidence():
    with new_world(spot_check=1, cases_a_day=200) as world:
        world.work()
        accepted = world.accepted([world.live], Promise(PROMISE))
        world.score_again_with_other_inputs(world.cases.loc[accepted.id[accepted.is_wrong][:2]], 30)
        world.review(ANA)
        assert world.state() == HOLDS


def test_one_row_with_a_wrong_clock_does_not_hold_the_state_at_not_known():
    with new_world() as world:
        world.work()
        world.setting = replace(world.setting, spot_check=0)
        world.score_with_a_wrong_clock()
        assert world.state() == HOLDS
