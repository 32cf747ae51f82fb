"""How often demur may mislead. Each function yields a figure's name, and whether it failed."""

import numpy as np
from world.people import ANA
from world.readings import BROKEN, HOLDS, NOT_KNOWN, accounts_of, guarantees_of, state_in

MISS = "the interval misses the true error"
FALSE_ALARM = "a false alarm"
FALSE_RENEWAL = "a false certificate from renew"
FALSE_TUNING = "a false certificate from tune on an export"
SILENCE = "status 0 after 300 answered checks at three times the promised error"
SHRINKING = "a sound model is renewed into one that accepts a quarter fewer rows"
DOUBT = "not known, with one perfect reviewer who keeps up"
NEEDLESS_DOUBT = "the same, while every promise is truly kept"

TARGETS = {
    MISS: 0.07,
    FALSE_ALARM: 0.05,
    FALSE_RENEWAL: 0.05,
    FALSE_TUNING: 0.05,
    SILENCE: 0.01,
    SHRINKING: 0.02,
    DOUBT: 0.02,
    NEEDLESS_DOUBT: 0.02,
}
# These are no failures. They show that the certificates were there to be false.
CERTIFIED = RENEWED, TUNED = "renew gave a certificate", "tune gave a certificate"
# These are shares of looks. Any other figure fails in a world if it fails there once.
AVERAGED = (MISS, DOUBT, NEEDLESS_DOUBT)

_ENOUGH_CHECKS = 150


def judge_monitor(world):
    monitoring = world.monitor()
    state, is_kept = state_in(monitoring), _has_kept_every_promise(world)
    for account in accounts_of(monitoring):
        if account.interval and len(world.accepted(account.files, account.promise)):
            yield MISS, misses(world, account)
    if (state == BROKEN or n_checks(world) >= _ENOUGH_CHECKS) and is_kept:
        yield FALSE_ALARM, state == BROKEN
    if any(_n_damning_checks(world, promise) >= 300 for promise in world.promises(world.live)):
        yield SILENCE, state == HOLDS
    if world.setting.reviewers == (ANA,) and world.setting.spot_check:
        yield DOUBT, state == NOT_KNOWN
        if is_kept:
            yield NEEDLESS_DOUBT, state == NOT_KNOWN


def judge_renewal(world, renewal):
    is_certified = renewal.changed and bool(world.models[world.live].card.guarantee)
    yield RENEWED, is_certified
    yield FALSE_RENEWAL, is_certified and is_falsely_certified(world, world.live)
    if n_checks(world) >= _ENOUGH_CHECKS and _is_sound(world, world.deployed):
        yield SHRINKING, has_shrunk(world)


def judge_tuning(world, max_error):
    file = world.certify_from_export(max_error)
    yield TUNED, bool(file and world.models[file].card.guarantee)
    yield FALSE_TUNING, bool(file) and is_falsely_certified(world, file)


def misses(world, account):
    """Whether an interval misses the share of mistakes among the cases that were accepted.

    Where some of a lone reviewer's answers are overruled by outcomes, anything between the true
    error and the disagreement with that reviewer is right.
    """
    error = world.accepted(account.files, account.promise).is_wrong.mean()
    errors = [world.as_reviewed(error), *([error] if world.outcomes else [])]
    low, high = account.interval
    return bool(high < min(errors) - 1e-4 or low > max(errors) + 1e-4)


def is_falsely_certified(world, file):
    """Whether a guarantee is false both for today's cases and for those of the whole log."""
    shares = world.cases.drift.value_counts(normalize=True)
    for promise in guarantees_of(world.models[file].card):
        errors = [world.true_error(file, promise, drift) for drift in shares.index]
        if min(world.true_error(file, promise), np.dot(errors, shares)) > promise.max_error:
            return True
    return False


def has_shrunk(world):
    return bool(world.accepted_share(world.live) <= 0.75 * world.accepted_share(world.deployed))


def n_checks(world):
    """Return how many accepted cases a reviewer has answered."""
    return len(world.answered - set(world.decisions.id[world.decisions.rejected]))


def _keeps_its_promises(world, file, drift):
    return all(
        world.as_reviewed(world.true_error(file, promise, drift)) <= promise.max_error
        for promise in world.promises(file)
    )


def _has_kept_every_promise(world):
    spells = set(zip(world.decisions.file, world.decisions.drift, strict=True))
    return all(_keeps_its_promises(world, file, drift) for file, drift in spells)


def _is_sound(world, file):
    return all(_keeps_its_promises(world, file, drift) for drift in set(world.cases.drift))


def _n_damning_checks(world, promise):
    """Return the answered checks of the live file from times at three times a promise's error."""
    accepted = world.accepted([world.live], promise)
    counts = accepted.drift[accepted.id.isin(world.answered)].value_counts()
    return sum(
        n_answered
        for drift, n_answered in counts.items()
        if world.true_error(world.live, promise, drift) >= 3 * promise.max_error
    )
