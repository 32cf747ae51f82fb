"""Answers that do not fit a model's classes: new names, and names that have replaced a class."""

from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np

from demur.card.schema import Card
from demur.review.account.cases import Cases, fair_checks
from demur.review.account.contents import LogContents
from demur.review.account.files import NO_LIMIT
from demur.review.answers.classes import NONE_OF_THESE
from demur.review.answers.verdicts import Verdicts
from demur.review.monitoring.results import OtherAnswer, ReplacedClass

_N_NAMED = 5
_LATEST, _FEWEST = 30, 10  # accepted cases with one best guess
_NEARLY_ALL, _HARDLY_ANY = 0.75, 0.1


def other_answers(verdicts: Verdicts, files: Collection[str], card: Card) -> list[OtherAnswer]:
    """Return the answers to these files' cases that are none of the card's classes."""
    found = defaultdict(list)
    classes = [verdicts.names.current(card.target, name) for name in card.classes]
    for case in verdicts.cases.values():
        given = {each.answer for each in (*case.opinions.values(), case.truth) if each}
        for answer in given.difference(classes):
            if any(decision.model in files for decision in case.decisions):
                found[answer].append(case.id)
    return [
        OtherAnswer(answer=answer, cases=len(ids), examples=ids[-_N_NAMED:])
        for answer, ids in sorted(found.items(), key=lambda pair: -len(pair[1]))
    ]


def replaced_classes(
    contents: LogContents, files: Collection[str], card: Card
) -> list[ReplacedClass]:
    """Return the classes whose accepted cases now get another name, while nobody gives theirs."""
    cases = contents.cases_of(dict.fromkeys(files, NO_LIMIT))
    found = []
    for old in card.classes:
        if (renamed_to := contents.verdicts.names.current(card.target, old)) != old:
            found.append(ReplacedClass(old=old, new=renamed_to, is_new=True, cases=0, out_of=0))
        latest, n_cases = _latest_known(cases[cases["guess"] == old])
        if len(latest) < _FEWEST:
            continue
        ((new, n_new),) = Counter(latest["verdict"].tolist()).most_common(1)
        if new in (old, NONE_OF_THESE, "") or n_new < _NEARLY_ALL * n_cases:
            continue
        first = latest["serial"][latest["verdict"] == new].min()
        if _n_answered(contents.verdicts, old, first) <= _HARDLY_ANY * n_new:
            is_new = new not in card.classes
            found.append(
                ReplacedClass(old=old, new=new, is_new=is_new, cases=n_new, out_of=n_cases)
            )
    renamed = {each.old: each.new for each in found}
    # One answer to everything is a careless reviewer, and a swap is a broken model.
    is_plausible = len({renamed.get(name, name) for name in card.classes}) > 1
    return [each for each in found if each.new not in renamed] if is_plausible else []


def _latest_known(cases: Cases) -> tuple[Cases, int]:
    """Return the latest spot checks or else outcomes, and out of how many cases they are."""
    checks = fair_checks(cases)[-_LATEST:]
    outcomes = cases[cases["has_outcome"]]
    if len(checks) >= _FEWEST or not len(outcomes):
        return checks, len(checks)
    first_batch = outcomes["batch"][-_LATEST:].min()
    batches = cases[(cases["batch"] >= first_batch) & np.isin(cases["batch"], outcomes["batch"])]
    return batches[batches["has_outcome"]], int(batches["count"].sum())


def _n_answered(verdicts: Verdicts, name: str, first: int) -> int:
    """Return how many cases have this verdict, from the decision `first` on."""
    return sum(
        verdict.answer == name and verdicts.cases[key].decisions[-1].serial >= first
        for key, verdict in verdicts.settled.items()
    )
