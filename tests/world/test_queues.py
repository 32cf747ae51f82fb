"""No case falls out of the queue, and nobody's work is done twice."""

from world.people import ANA, BEN, GUESSING, Reviewer
from world.statements import every_rejected_case_is_open_or_has_a_verdict
from world.world import new_world


def test_cases_that_overflowed_are_queued_when_they_are_scored_again():
    with new_world(policy="budget", reviewers=(), spot_check=0) as world:
        world.capacity = 10
        world.work()
        world.score_again()
        assert set(world.queue().id) == set(world.decisions.id[world.decisions.rejected])


def test_cases_that_only_a_guesser_answered_open_again():
    guesser = Reviewer("cai", GUESSING)
    with new_world(policy="budget", reviewers=(guesser,), spot_check=1) as world:
        world.work()
        for reviewer in (ANA, BEN):
            world.review(reviewer)
        monitoring = world.monitor()
        assert [each.name for each in monitoring.reviewers if each.is_guessing] == ["cai"]
        every_rejected_case_is_open_or_has_a_verdict(world, monitoring)


def test_two_reviewers_get_different_cases():
    with new_world(reviewers=()) as world:
        world.work()
        first, second = (set(world.queue(by=name, limit=30).id) for name in ("ana", "ben"))
        assert len(first) == len(second) == 30
        assert not first & second


def test_cases_that_were_passed_over_go_to_someone_else_first():
    with new_world(reviewers=()) as world:
        world.work()
        world.queue(by="ben", limit=1)
        world.wait(days=3)
        sheet = world.review(Reviewer("ana", skips_hard_cases=True, limit=60))
        passed_over = set(sheet.id[sheet.answer == ""][:3])
        assert not passed_over & set(world.queue(by="ana", limit=20).id)
        assert passed_over <= set(world.queue(by="ben").id)


def test_a_tie_gets_a_third_opinion():
    with new_world(reviewers=()) as world:
        world.work()
        world.queue(by="cai", limit=1)
        first = world.review(Reviewer("ana", slip=0.2)).set_index("id").answer
        second = world.review(BEN).set_index("id").answer
        tied = {case for case, answer in second.items() if first.get(case, answer) != answer}
        assert tied
        assert tied <= set(world.queue(by="cai").id)
