"""What must be true after every step of every world, where `monitoring` is the latest look."""

import pandas as pd
from world.readings import (
    HOLDS,
    NOT_KNOWN,
    accounts_of,
    guarantees_of,
    state_in,
    state_in_metrics,
    state_in_renewal,
    worst,
)

from demur import review

_N_TRACED = 3
_POLICY = ("review_price", "mistake_price", "stake_column", "accept_only", "always_review")
_POLICY += ("adjusted_prior", "cost_matrix", "shortlist")


def every_reader_gives_the_same_state(world, monitoring):
    by_the_cards = world.monitor(max_error=None) if world.setting.max_error else monitoring
    assert state_in_metrics(world.path, world.log) == state_in(by_the_cards)
    live = world.live
    if states := [each.state for each in accounts_of(monitoring) if live in each.files]:
        assert state_in_renewal(world.renew(dry_run=True, history=None)) == worst(states)


def every_rejected_case_is_open_or_has_a_verdict(world, monitoring):
    latest = world.decisions.drop_duplicates("id", keep="last")
    elsewhere = set(latest.id[latest.rejected]) - set(world.queue().id)
    if verdicts := world.export():
        elsewhere -= set(pd.read_csv(verdicts, usecols=["id"]).id)
    # The rest may be held for a reviewer, or wait for a second opinion.
    for case in _some(sorted(elsewhere)):
        decisions = review.trace(world.log, case).decisions
        is_disputed = any(each.spot_check or len(each.answers) > 1 for each in decisions)
        assert any(each.open for each in decisions) or (is_disputed and decisions[-1].answers), case


def no_answer_is_lost(world, monitoring):
    given = pd.Series([reviewer.name or "" for reviewer, _ in world.answers]).value_counts()
    assert {each.name: each.answers for each in monitoring.reviewers} == given.to_dict()
    for (reviewer, decision_id), answer in _some(list(world.answers.items())):
        stored = review.trace(world.log, decision_id).decisions[0].answers
        assert answer in [each.answer for each in stored if reviewer.name in (each.by, None)]


def repeating_a_command_changes_nothing(world, monitoring):
    def figures(look):
        return accounts_of(look), [(model.backlog, model.events) for model in look.models]

    for command in world.commands:
        command()
    assert figures(world.monitor()) == figures(monitoring)


def the_record_names_only_files_that_were_in_place(world, monitoring):
    events = [event for model in monitoring.models for event in model.events]
    assert {event.successor for event in events if event.kind == "renewed"} <= set(world.paths)


def no_alarm_is_corrected_where_no_answer_was_wrong(world, monitoring):
    if not any(reviewer.slip for reviewer in world.setting.reviewers):
        events = [event for model in monitoring.models for event in model.events]
        assert "corrected" not in [event.kind for event in events]


STATEMENTS = (
    repeating_a_command_changes_nothing,
    every_reader_gives_the_same_state,
    every_rejected_case_is_open_or_has_a_verdict,
    no_answer_is_lost,
    the_record_names_only_files_that_were_in_place,
    no_alarm_is_corrected_where_no_answer_was_wrong,
)


def check_statements(world):
    monitoring = world.monitor()
    for statement in STATEMENTS:
        statement(world, monitoring)


def check_renewal(world, renewal):
    """Check what must be true of every run of `renew`."""
    before, after = renewal.model, world.live
    old, new = world.models[before].card, world.models[after].card
    assert renewal.changed == (after != before)
    assert [key for key in _POLICY if getattr(old, key) and not getattr(new, key)] == []
    if old.max_reject and not new.max_reject:  # the error comes before the budget
        assert 1 - world.accepted_share(after) > old.max_reject + 0.02, "the budget was given up"
    if state_in_renewal(renewal) == HOLDS and not world.setting.max_error:
        assert guarantees_of(old) <= guarantees_of(new), "a promise that holds was given up"
    if state_in_renewal(renewal) == NOT_KNOWN:
        assert world.accepted_share(after) <= world.accepted_share(before) + 0.01
        assert guarantees_of(new) <= guarantees_of(old)


def _some(items):
    """Return a few items that are spread over a list."""
    return items[:: len(items) // _N_TRACED + 1]
