"""Draws a world and all that happens in it from one seed, and plays it."""

from collections import defaultdict
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np
from world.cases import NO_DRIFT, Drift
from world.figures import AVERAGED, judge_monitor, judge_renewal, judge_tuning
from world.models import POLICIES, PROMISE
from world.people import ANA, OUTCOMES, TEAMS
from world.statements import check_renewal, check_statements
from world.world import Setting, World, new_world

N_DAYS = 5
DRIFTS = (
    Drift(turn=15),
    Drift(turn=30),
    Drift(turn=45),
    Drift(noise=0.06),
    Drift(noise=0.22),
    Drift(noise=0.3),
    Drift(noise=0.2, where="usual == 'deny'"),
    Drift(noise=0.22, where="region == 'south'"),
)
EVENTS = (
    World.score_again,
    World.score_again_with_other_inputs,
    World.score_with_a_wrong_clock,
    World.score_on_an_old_replica,
    World.limit_the_capacity,
    World.take_a_holiday,
    World.deploy_by_hand,
    World.put_the_old_file_back,
    World.undo,
    World.interrupt_a_renewal,
    World.renew_with_approval,
    World.rename_a_class,
    World.retire_a_class,
)
# A file without a promise is watched at an error that it just meets, just misses or easily meets.
_AIMS = (0.056, 0.045, 0.1)


@dataclass(frozen=True)
class Day:
    """The day's work is followed by `monitor`, then perhaps by `renew`, and then by the event."""

    drift: Drift
    renews: bool
    event: object


def draw_story(seed):
    """Return a setting and its days.

    Chance alone would seldom give a certificate from `renew`, or 300 checks of one very bad file.
    So one world in six seeks a certificate, and one in six leaves a bad file in place.
    """
    rng = np.random.default_rng([seed, 1])

    def one_of(choices, usual=None, chance_of_usual=0.0):
        choices = list(choices)
        return usual if rng.random() < chance_of_usual else choices[rng.integers(len(choices))]

    policy = one_of(POLICIES, "no promise", 0.1)
    setting = Setting(
        policy=policy,
        reviewers=one_of(TEAMS.values(), (ANA,), 0.2),
        outcomes=one_of(OUTCOMES, "none", 0.6),
        spot_check=one_of([0, 0.05, 0.15], 0.5, 0.7),
        cases_a_day=300,
        max_error=None if "max_error" in POLICIES[policy][2] else one_of(_AIMS),
        trains_challengers=one_of([True], False, 0.92),
    )
    drift, first_day = one_of(DRIFTS, NO_DRIFT, 0.6), one_of([0, 0, 1, 2])
    chance_of_renewal = one_of([0, 0.5, 0.5, 1])
    if seed % 6 == 0:  # its first day suggests that the aim is met, and half the time it then isn't
        setting = replace(setting, policy="no promise", max_error=0.12, spot_check=0.8)
        drift, first_day = one_of([Drift(noise=0.085), Drift(turn=25)], NO_DRIFT, 0.5), 1
        chance_of_renewal = 1
    elif seed % 6 == 1:
        setting = replace(setting, spot_check=0.7)
        drift, chance_of_renewal = one_of([Drift(noise=0.25), Drift(turn=45)]), 0
    days = [
        Day(
            drift if day >= first_day else NO_DRIFT,
            bool(rng.random() < chance_of_renewal),
            one_of(EVENTS, None, 0.5),
        )
        for day in range(N_DAYS)
    ]
    return setting, days


def play(seed, *, checks_every_day=True, checking=nullcontext):
    """Check the statements, and return how badly the world failed each figure that applies to it.

    Args:
        checks_every_day: if false, most statements are checked after the last day only.
        checking: makes the context in which they are checked, which may note a false one and go on.
    """
    setting, days = draw_story(seed)
    judgements = []
    with new_world(seed, setting) as world:
        for day in days:
            world.drift = day.drift
            world.work()
            judgements += judge_monitor(world)
            if day.renews:
                renewal = world.renew()
                with checking():
                    check_renewal(world, renewal)
                judgements += judge_renewal(world, renewal)
            if checks_every_day or day is days[-1]:
                with checking():
                    _check(world, day)
            if day.event:
                with checking():
                    day.event(world)
        judgements += judge_tuning(world, setting.max_error or PROMISE)
    failures = defaultdict(list)
    for figure, has_failed in judgements:
        failures[figure].append(has_failed)
    return {
        figure: float(np.mean(failed) if figure in AVERAGED else any(failed))
        for figure, failed in failures.items()
    }


def _check(world, day):
    if day.renews:
        assert not world.renew().changed, "a second renewal changed the file again"
    check_statements(world)
