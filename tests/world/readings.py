"""What demur says, in one form. It reads release 0.2.0 too, to show that the tests fail there."""

from typing import NamedTuple

from serving import in_process

HOLDS, BROKEN, NOT_KNOWN = "holds", "broken", "not known"


class Promise(NamedTuple):
    """The highest error among the accepted cases, or among those with one guess or region."""

    max_error: float
    guess: str | None = None
    region: str | None = None


class Account(NamedTuple):
    files: tuple[str, ...]
    promise: Promise
    state: str
    interval: tuple[float, float] | None


def state_of(alarm, untested):
    if alarm:
        return BROKEN
    return NOT_KNOWN if untested else HOLDS


def state_in(monitoring):
    return state_of(monitoring.alarm, monitoring.untested)


def worst(states):
    states = set(states)
    return state_of(BROKEN in states, NOT_KNOWN in states)


def accounts_of(monitoring):
    if hasattr(monitoring, "accounts"):
        return [
            Account(
                (each.file,),
                Promise(each.promise.max_error, each.promise.best_guess, each.promise.value),
                each.state,
                each.interval,
            )
            for each in monitoring.accounts
            if each.promise
        ]
    return [
        Account(
            tuple(model.files),
            Promise(model.promise),
            state_of(model.alarm, model.untested),
            model.accepted_error_interval,
        )
        for model in monitoring.models
        if model.promise
    ]


def state_in_renewal(renewal):
    """Release 0.2.0 has no such field, and its status is 0 whenever it holds the target."""
    return getattr(renewal, "state", HOLDS if renewal.target_is_held else BROKEN)


def state_in_metrics(model, log):
    with in_process(model, log=str(log), is_restarted=True) as server:
        metrics = server.metrics()
    assert metrics["demur_log_up",]
    raised = {name for (name, *_), value in metrics.items() if value}
    return state_of("demur_alarm" in raised, "demur_untested" in raised)


def guarantees_of(card):
    """Return each promise that the card's guarantee makes."""
    if not (guarantee := card.guarantee):
        return set()
    promises = {Promise(error, guess=name) for name, error in guarantee.class_errors.items()}
    if guarantee.max_error:
        regions = [None, *guarantee.segments]
        promises |= {Promise(guarantee.max_error, region=region) for region in regions}
    return promises
