"""Fit the default model: a stack for each recipe, blended and calibrated out of fold."""

from dataclasses import replace

import numpy as np
import torch

from demur.train._calibration import Goal, blend, constant_scores, hinge_threshold
from demur.train._features import FeatureTable
from demur.train._folds import Fold, folds
from demur.train._network import Ensemble
from demur.train._objectives import OBJECTIVES
from demur.train._presets import PRESETS, Preset
from demur.train._rows import Progress, Rows, Scorer
from demur.train._training import train_stack

_MAX_CALIBRATION_SCORES = 1_000_000


def fit_ensemble(
    rows: Rows,
    *,
    loss: str,
    cost: float,
    beta: float | str | None,
    preset: str,
    seed: int,
    device: torch.device,
    progress: Progress,
) -> Scorer:
    """`beta` is a number, the name of a candidate, or None to take the candidate of least risk."""
    objective = OBJECTIVES[loss]
    candidates = objective.betas(rows.n_classes, cost)
    if not candidates or beta is None:
        betas = sorted({round(value, 9) for value in candidates.values()}) or [0.0]
    else:
        betas = [candidates[beta] if isinstance(beta, str) else beta]

    results = []
    for done, value in enumerate(betas):
        goal = Goal(objective, cost, value)
        with torch.enable_grad():
            scorer = _fit(
                rows, goal, PRESETS[preset], seed, device, _part(progress, done, len(betas))
            )
        labels = torch.tensor(rows.labels[scorer.validation_rows])
        if candidates:
            scorer.choices["beta"] = value
        results.append((goal.risk(torch.from_numpy(scorer.validation_scores), labels), scorer))
    progress(1.0)
    return min(results, key=lambda result: result[0])[1]


def _fit(
    rows: Rows, goal: Goal, preset: Preset, seed: int, device: torch.device, progress: Progress
) -> Scorer:
    members = folds(rows.labels, rows.groups, rows.times, preset.n_folds, seed)
    n_refits = preset.n_refits if rows.times is None else preset.n_refits + 2
    everything = np.arange(len(rows.labels))
    members += [Fold(everything, everything[:0])] * n_refits
    validated = np.concatenate([member.valid for member in members])
    steering = _with_known_classes(members, rows)
    offset = constant_scores(goal, torch.tensor(rows.labels), rows.n_classes)

    stacks, columns = [], []
    for done, recipe in enumerate(preset.recipes):
        recipe = recipe.for_rows(len(rows.labels))
        inputs = FeatureTable(rows, recipe, seed, device)
        part = _part(progress, done, len(preset.recipes))
        learner = train_stack(inputs, steering, recipe, goal, offset, seed + done, part)
        columns.append(learner.score([member.valid for member in members]).cpu())
        stacks.append(learner.freeze().cpu())
    scores = torch.stack(columns, dim=-1)

    fair = np.flatnonzero(np.isin(validated, np.concatenate([m.valid for m in steering])))
    fair = np.random.default_rng(seed).permutation(fair)[: _MAX_CALIBRATION_SCORES // len(offset)]
    labels = torch.tensor(rows.labels[validated[fair]])
    shares = blend(goal, offset, scores[fair], labels)
    choices: dict[str, float | str] = {
        f"share_{recipe.name}": round(float(share), 4)
        for recipe, share in zip(preset.recipes, shares, strict=True)
    }
    if goal.objective.link == "hinge":
        choices["tau"] = tau = hinge_threshold(goal, offset + scores[fair] @ shares, labels)
        offset = offset - tau

    kept = [stack for stack, share in zip(stacks, shares, strict=True) if share]
    # A fold by time lacks the latest rows, so its member is never shipped.
    n_fit = len(members) if rows.times is None else n_refits
    n_affordable = max(preset.budget / sum(stack.multiply_adds() for stack in kept), 1)
    kept = [stack.last(int(min(n_fit, n_affordable))) for stack in kept]
    network = Ensemble(kept, shares[shares > 0], offset).eval()
    order = validated.argsort()
    return Scorer(network, validated[order], (offset + scores @ shares).numpy()[order], choices)


def _with_known_classes(members: list[Fold], rows: Rows) -> list[Fold]:
    """The folds without the validation rows whose class their member never saw.

    Such rows count in what is reported, but they would only teach calibration to trust nothing.
    """
    known = [
        replace(m, valid=m.valid[np.isin(rows.labels[m.valid], rows.labels[m.train], kind="table")])
        for m in members
    ]
    return known if any(len(member.valid) for member in known) else members


def _part(progress: Progress, done: int, total: int) -> Progress:
    return lambda share: progress((done + share) / total)
