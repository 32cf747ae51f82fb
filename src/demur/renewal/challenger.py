"""Trains a model like the live one on history and verdicts, and says whether it is better."""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from demur.assess.billing import Charges, mistake_prices
from demur.card.schema import Card
from demur.common.errors import collected_warnings, listed
from demur.policy.policy import Policy
from demur.renewal.calibrating import Guesses, fit_recalibration
from demur.renewal.evidence import Evidence, Floats, Judged, Memory, Sample
from demur.renewal.steering import confidences, renewed_policy, thresholds
from demur.review.records.export import Example
from demur.runtime.model import Model, runner_of
from demur.runtime.runner import Runner
from demur.tables.sources import Data

_MIN_NEW, _MIN_GROWTH = 200, 0.15  # of the verdicts, since the last challenger
_MIN_HELD, _MAX_HELD = 80, 3000
_RECENT = 1000  # verdicts, or as many as are new. About a third of them are held out
_MIN_CLASS_ROWS = 5
_MIN_AGREEMENT = 0.15  # Cohen's kappa
_SIGMAS = 1.0  # by which the log loss must be lower too, since a bill from few verdicts is noisy


@dataclass(frozen=True)
class Contest:
    """`winner` is the challenger if it is promoted. It has not trained on `held`."""

    words: str
    memory: Memory
    winner: Runner | None = None
    held: Judged | None = None


def is_due(evidence: Evidence) -> bool:
    tried = evidence.memory.tried
    return evidence.n_verdicts - tried >= max(_MIN_NEW, _MIN_GROWTH * tried)


def challenge(
    evidence: Evidence,
    live: Runner,
    policy: Policy,
    history: Sequence[Data],
    target: float | None,
    slip: float,
) -> Contest:
    """`live` is as it was trained."""
    memory, examples = evidence.memory, _held_out(evidence, live.card)
    if len(examples) < _MIN_HELD:
        return Contest(
            f"A comparison needs {_MIN_HELD} recent verdicts that are set aside.", memory
        )
    held, memory = evidence.judged(examples), replace(memory, tried=evidence.n_verdicts)
    if _agreement(Guesses.of(live, held), held) < _MIN_AGREEMENT:
        return Contest(
            "The recent verdicts agree with the live model little better than chance. Bad answers "
            "look like that, so none was trained. Check the answers, and retrain by hand if they "
            "are right.",
            memory,
        )
    keys = [each.decision.case_key for each in examples]
    challenger = _trained(evidence, live, history, set(keys))
    promoted = replace(memory, trained_until=evidence.examples[-1].decision.serial, held_out=keys)
    (old_bill, old_loss), (new_bill, new_loss) = (
        _losses(model, policy_for(model, policy), held, evidence.latest(its), target, slip)
        for model, its in ((live, memory), (challenger, promoted))
    )
    gain = (old_loss - new_loss) * np.sqrt(held.weights)
    is_clear = gain.mean() > _SIGMAS * gain.std() / np.sqrt(len(gain))
    before, after = (np.average(bill, weights=held.weights) for bill in (old_bill, new_bill))
    words = (
        f"On {len(keys):,} recent verdicts that neither trained on, a row costs {after:.4g} with "
        f"the challenger and {before:.4g} with the live model"
    )
    if after >= before or not is_clear:
        doubt = ", which could be chance" * bool(after < before)
        return Contest(f"{words}{doubt}. The live model stays.", memory)
    added = [name for name in challenger.card.classes if name not in live.card.classes]
    words += ". The challenger is promoted" + f", with the new classes {listed(added)}" * bool(
        added
    )
    return Contest(f"{words}.", promoted, challenger, held)


def policy_for(model: Runner, policy: Policy) -> Policy:
    """The live policy on this model's card, whose classes may be more."""
    return replace(policy, card=model.card)


def _held_out(evidence: Evidence, card: Card) -> list[Example]:
    """Equal rows stay together, and so do a group's, and a day's where days matter."""
    recent = evidence.unseen()[-max(_RECENT, evidence.n_verdicts - evidence.memory.tried) :]
    if not recent:
        return []
    table, dated = (
        evidence.judged(recent).table,
        card.period and card.period.matters and card.period.column,
    )
    unit = card.group or dated
    names = [unit] if unit in table.column_names else card.numbers + card.categories
    lots = (zlib.crc32(repr(row).encode()) for row in table.select(names).to_pylist())
    return [each for each, lot in zip(recent, lots, strict=True) if lot % 3 == 0][-_MAX_HELD:]


def _agreement(guesses: Guesses, held: Judged) -> float:
    """1 for full agreement and 0 for that of chance. A class that is new to the model is left
    out."""
    names, index = np.unique(np.concatenate([guesses.names, held.answers]), return_inverse=True)
    guess, answer = index.reshape(2, -1)
    weights = np.sqrt(held.weights) * np.isin(answer, guess)
    weights /= max(weights.sum(), 1e-9)
    by_chance = np.bincount(guess, weights, len(names)) @ np.bincount(answer, weights, len(names))
    return float((weights @ (guess == answer) - by_chance) / max(1 - by_chance, 1e-9))


def _trained(evidence: Evidence, live: Runner, history: Sequence[Data], held: set[int]) -> Runner:
    from demur.train import fit

    examples = [each for each in evidence.examples if each.decision.case_key not in held]
    counts = Counter(each.verdict.answer for each in examples)
    known = {*live.card.classes, *(name for name, n in counts.items() if n >= _MIN_CLASS_ROWS)}
    training = live.card.training
    weight = str((training.options.get("weight") if training else None) or "demur_weight")
    with collected_warnings(quiet=True):  # they would repeat those of the first training
        table = evidence.training_table([each for each in examples if each.verdict.answer in known])
        table = table.select(range(1, table.num_columns - 3)).append_column(
            weight, table.column(-3)
        )
        # Verdicts are mostly of hard rows, which training would take for a change over time.
        is_random = live.card.validation is not None and live.card.validation.split == "random"
        trained = fit([*history, table], like=Model(live), weight=weight, shuffle=is_random)
    return runner_of(trained)


def _losses(
    model: Runner, stored: Policy, held: Judged, latest: Sample, target: float | None, slip: float
) -> tuple[Floats, Floats]:
    """Each held row's share of the bill, and the log loss of its confidence, once this is
    renewed."""
    guesses = Guesses.of(model, held)
    fitted = fit_recalibration(guesses, held, slip, len(model.card.classes))
    policy = renewed_policy(stored, Guesses.of(model, latest), fitted, target=target, aim=target)
    names, index = np.unique(np.concatenate([held.answers, guesses.names]), return_inverse=True)
    price = mistake_prices(model.card, list(names), *index.reshape(2, -1))
    stakes = np.nan_to_num(held.stakes) if policy.stake_column else None
    charges = Charges(
        policy, confidences(policy, guesses), thresholds(policy, guesses), price, stakes
    )
    amounts, sure = charges.amounts(), guesses.recalibrated(fitted).clip(0.01, 0.999)
    rest = (1 - sure) / (len(model.card.classes) - 1)
    is_right = guesses.names == held.answers
    return charges.losses() if amounts is None else amounts, -np.log(np.where(is_right, sure, rest))
