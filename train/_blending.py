"""Fit the default model: a member for each recipe, blended and calibrated out of fold."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from demur.common.cpus import usable_cpus
from demur.policy.cost import USUAL_COSTS
from demur.train._calibration import Criterion, blend, constant_scores, hinge_threshold
from demur.train._distilling import can_judge_a_student, with_student
from demur.train._folds import Fold, folds
from demur.train._objectives import OBJECTIVES
from demur.train._presets import PRESETS, Preset
from demur.train._rows import Indices, Progress, Rows
from demur.train._scorers.base import Fitted, Recipe, Task, Validated
from demur.train._scorers.blend import Blend, relinked
from demur.train._scorers.linear import LinearRecipe
from demur.train._scorers.network.stack import within_budget
from demur.train._scorers.stacked import fit_first_stage
from demur.train._side_by_side import part_of, side_by_side, torch_threads
from demur.train._text_model.meaning import fit_frozen
from demur.train._text_model.pretrained import Pretrained
from demur.train._text_model.tuning import affordable_folds, fit_tuned

_MAX_CALIBRATION_SCORES = 400_000
_HURRIED_ROWS = 10_000  # from this size on, scoring time has its full price
_LEAST_SHARE = 0.15  # of a member that validation undervalues. With less it would never decide
_TEXT_MODEL = "text_model"
_LEAST_WORK = 150_000  # reading and writing a row take about this many multiply-adds' time
_WORK_A_TERM = 8_000  # and so many more for each word or pair of words that it holds

Fits = dict[str, Fitted]
"""By the recipe's name."""


def fit_blend(
    rows: Rows,
    *,
    loss: str,
    cost: float,
    beta: float | str | None,
    preset: str,
    seed: int,
    device: torch.device,
    progress: Progress,
    text_model: Pretrained | None = None,
    tuning_device: torch.device | None = None,
) -> Validated:
    """`beta` is a number, the name of a candidate, or None to take the candidate of least risk."""
    objective, settings = OBJECTIVES[loss], PRESETS[preset]
    candidates = objective.betas(rows.n_classes, cost)
    if not candidates or beta is None:
        betas = sorted({round(value, 9) for value in candidates.values()}) or [0.0]
    else:
        betas = [candidates[beta] if isinstance(beta, str) else beta]
    labels = rows.labels[rows.drawn(np.arange(rows.n_given), np.random.default_rng(seed))]
    n_terms = sum(counts.sum() for counts in rows.terms)

    results = []
    for done, value in enumerate(betas):
        criterion = Criterion(objective, cost, value)
        with torch.enable_grad():
            task = Task(
                rows=rows,
                folds=_folds(rows, settings.n_folds, seed),
                n_refits=settings.n_refits,
                criterion=criterion,
                offset=constant_scores(criterion, torch.tensor(labels), rows.n_classes),
                seed=seed,
                device=device,
                tuning_device=tuning_device,
                least_work=_LEAST_WORK + _WORK_A_TERM * n_terms / len(rows),
            )
            part = part_of(progress, done / len(betas), (done + 1) / len(betas))
            validated = _fit(task, settings, text_model, part)
        if candidates:
            validated.choices["beta"] = value
        truth = torch.tensor(rows.labels[validated.validation_rows])
        results.append(
            (criterion.risk(torch.tensor(validated.validation_scores), truth), validated)
        )
    progress(1.0)
    return min(results, key=lambda result: result[0])[1]


def _folds(rows: Rows, n_folds: int, seed: int) -> list[Fold]:
    """A copy with hidden columns is trained on wherever its origin is."""
    given, result = rows.given(), []
    for fold in folds(given.labels, given.groups, given.times, n_folds, seed):
        copies = len(given) + np.flatnonzero(np.isin(rows.origins, fold.train))
        result.append(replace(fold, train=np.concatenate([fold.train, copies])))
    return result


def _fit(
    task: Task, preset: Preset, text_model: Pretrained | None, progress: Progress
) -> Validated:
    share = 1 if text_model is None else 0.15 if preset.fine_tunes else 0.4
    own, fits = part_of(progress, 0, share), {}
    if first := fit_first_stage(task, part_of(own, 0, 0.2)):
        task, own, fits = first.task, part_of(own, 0.2, 1), {LinearRecipe.name: first.fitted}
    if text_model is None:
        validated = _without_text_model(task, preset, fits, own)
    else:
        fits = _fit_members(task, preset, fits, own)
        validated = _with_text_model(task, preset, fits, text_model, part_of(progress, share, 1))
    return replace(validated, scorer=first.before(validated.scorer)) if first else validated


def _without_text_model(task: Task, preset: Preset, done: Fits, progress: Progress) -> Validated:
    """The blend, or a student of it that scores faster."""
    student = preset.student if can_judge_a_student(task) else None
    fits = _fit_members(task, preset, done, part_of(progress, 0, 0.7) if student else progress)
    shares = _shares(task, fits, preset)
    validated = _blended(task, preset, fits, shares)
    if student is None:
        return validated
    return with_student(validated, task, fits, shares, student, part_of(progress, 0.7, 1))


def _with_text_model(
    task: Task, preset: Preset, fits: Fits, text_model: Pretrained, progress: Progress
) -> Validated:
    """The blend with the encoder as one more member, and the share of the risk that this saves."""
    if preset.fine_tunes:
        task = replace(task, folds=affordable_folds(task.folds))
        fits = _on_folds_of(task, fits)
        with torch_threads(usable_cpus()):
            meaning, logits = fit_tuned(task, text_model, progress)
    else:
        meaning, logits = fit_frozen(task, text_model.embedder, progress)
    encoder = {_TEXT_MODEL: relinked(task, meaning, logits)}
    without, validated, alone = (
        _blended(task, preset, each, _shares(task, each, preset))
        for each in (fits, fits | encoder, encoder)
    )
    labels = torch.tensor(task.rows.labels[validated.validation_rows])
    before, after = (
        sum(
            math.log(
                replace(task.criterion, cost=cost).risk(
                    torch.tensor(each.validation_scores), labels
                )
                + 1e-9
            )
            for cost in USUAL_COSTS
        )
        for each in (without, validated)
    )
    validated.choices["text_model_gain"] = round(
        1 - math.exp((after - before) / len(USUAL_COSTS)), 4
    )
    return replace(validated, embedding=meaning.embedder, encoder_alone=alone)


def _on_folds_of(task: Task, fits: Fits) -> Fits:
    """The members, with their scores on the last folds only, which are those of `task`."""
    n_rows = sum(len(fold.valid) for fold in task.folds)
    return {name: replace(each, scores=each.scores[-n_rows:]) for name, each in fits.items()}


def _fit_members(task: Task, preset: Preset, done: Fits, progress: Progress) -> Fits:
    """A slow recipe is fitted on all folds only if it adds to the others on the last one.

    A small fold cannot tell, and on a small table no recipe is slow.
    """
    recipes = [
        recipe for recipe in preset.recipes if recipe.name not in done and recipe.suits(task)
    ]
    on_trial = [recipe for recipe in recipes if task.can_hold_trials and recipe.needs_trial(task)]
    trial = replace(task, folds=task.folds[-1:], n_refits=0)

    def fit(chosen: list[Recipe], tried: list[Recipe], part: Progress) -> Fits:
        jobs = [partial(recipe.fit, trial if recipe in tried else task) for recipe in chosen]
        return dict(zip([recipe.name for recipe in chosen], side_by_side(jobs, part), strict=True))

    fits = done | fit(recipes, on_trial, part_of(progress, 0, 0.8 if on_trial else 1))
    if not on_trial:
        return fits
    useful = _shares(trial, _on_folds_of(trial, fits), preset, strictness=0.8)
    passed = [recipe for recipe in on_trial if recipe.name in useful]
    failed = {recipe.name for recipe in on_trial if recipe not in passed}
    fits |= fit(passed, [], part_of(progress, 0.8, 1))
    return {name: fitted for name, fitted in fits.items() if name not in failed}


def _blended(task: Task, preset: Preset, fits: Fits, shares: dict[str, float]) -> Validated:
    offset = task.offset
    added = sum(share * fits[name].scores for name, share in shares.items())
    choices: dict[str, float | str] = {f"share_{n}": round(shares.get(n, 0), 4) for n in fits}
    validated = np.concatenate([fold.valid for fold in task.folds])
    if task.criterion.objective.link == "hinge":
        fair = _calibration_rows(task)
        labels = torch.tensor(task.rows.labels[validated[fair]])
        choices["tau"] = tau = hinge_threshold(task.criterion, (offset + added)[fair], labels)
        offset = offset - tau
    members = within_budget(
        [fits[name].member for name in shares],
        [*shares.values()],
        preset.budget / _time_weight(task),
    )
    order = validated.argsort()
    scorer = Blend(members, torch.tensor(list(shares.values())), offset)
    return Validated(scorer, validated[order], (offset + added).numpy()[order], choices)


def _shares(task: Task, fits: Fits, preset: Preset, strictness: float = 1) -> dict[str, float]:
    """The share of each member that pays for its time.

    A member stays if it lowers the validation loss by `preset.least_gain` for each doubling of the
    time that scoring takes, and by three times that past twice the budget. On a small table it
    needs far less, since few rows are scored there and the measured loss is noisy. Folds keep a
    row's copies together, and so hide what a member gains by recalling them. That gain counts here,
    and never in the reported figures.
    """
    fair = _calibration_rows(task)
    validated = np.concatenate([fold.valid for fold in task.folds])
    labels = torch.tensor(task.rows.labels[validated[fair]])

    is_new = torch.tensor(~np.isin(validated[fair], task.rows.repeated))

    time_weight = _time_weight(task)

    def judge(names: list[str]) -> tuple[float, dict[str, float]]:
        scores = torch.stack([fits[name].scores[fair] for name in names], dim=-1)
        floors = _LEAST_SHARE * torch.tensor(
            [fits[n].member.recalls or n == _TEXT_MODEL for n in names]
        )
        weights, loss = blend(task.criterion, task.offset, scores, labels, floors)
        shares = {name: w for name, w in zip(names, weights.tolist(), strict=True) if w}
        members = within_budget(
            [fits[name].member for name in shares], [*shares.values()], preset.budget / time_weight
        )
        if any(member.recalls for member in members) and is_new.any():
            blended = (task.offset + scores @ weights)[is_new]
            loss = float(
                task.criterion.validation_loss(blended, labels[is_new]) * is_new.float().mean()
            )
        work = task.least_work + sum(member.work for member in members)
        beyond = max(work / (task.least_work + 2 * preset.budget), 1)
        price = preset.least_gain * time_weight * math.log2(work * beyond**2)
        return math.log(loss + 0.01) + strictness * price, shares

    # A member with no share stays a candidate, since it may take the place of a slower one.
    left = list(fits)
    best = judge(left)
    while len(left) > 1:
        without = {gone: judge([name for name in left if name != gone]) for gone in best[1]}
        without.pop(_TEXT_MODEL, None)  # it knows words that no validation row has
        gone = min(without, key=lambda name: without[name][0], default="")
        if not gone or without[gone][0] >= best[0]:
            break
        best = without[gone]
        left.remove(gone)
    return best[1]


def _time_weight(task: Task) -> float:
    """How much scoring time counts, from nearly 0 on a small table to 1 on a large one."""
    return min(task.rows.n_given / _HURRIED_ROWS, 1) ** 2


def _calibration_rows(task: Task) -> Indices:
    """Positions among the validation rows, drawn by weight."""
    validated = np.concatenate([fold.valid for fold in task.folds])
    rng = np.random.default_rng(task.seed)
    fair = np.concatenate([task.fair(fold) for fold in task.folds])
    drawn = rng.permutation(task.rows.drawn(fair, rng))[
        : _MAX_CALIBRATION_SCORES // len(task.offset)
    ]
    order = validated.argsort()
    return order[np.searchsorted(validated[order], drawn)]
