"""Ships one small network in place of a blend with a forest, if it decides nearly as well.

Two students learn side by side. One imitates the blend as it was fitted without the last fold, and
is judged on that fold. If it passes, the other is shipped, which imitates the blend of all rows.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy.stats import gmean
from torch import Tensor

from demur.train._calibration import Criterion
from demur.train._rows import Progress
from demur.train._scorers.base import Fitted, Scorer, Task, Validated
from demur.train._scorers.blend import Blend
from demur.train._scorers.forest import ForestRecipe
from demur.train._scorers.network.settings import NetworkSettings
from demur.train._scorers.network.student import teach
from demur.train._side_by_side import side_by_side

_MOST_EXCESS = 0.01
_COSTS = np.geomspace(0.05, 0.4, 30)  # so many that no one row near a threshold decides the trial


def can_judge_a_student(task: Task) -> bool:
    """Whether the loss gives probabilities to imitate, and the last fold is large enough."""
    return task.can_hold_trials and task.criterion.objective.link == "softmax"


def with_student(
    validated: Validated,
    task: Task,
    fits: dict[str, Fitted],
    shares: dict[str, float],
    settings: NetworkSettings,
    progress: Progress,
) -> Validated:
    """Return the blend of these shares, or a student in its place. The validation scores stay."""
    blended, fold = [fits[name] for name in shares], task.folds[-1]
    of_fold = [each.of_last_fold for each in blended if each.of_last_fold]
    # No student could learn what a member knows by heart.
    can_imitate = len(of_fold) == len(blended) and not any(m.recalls for m in of_fold)
    if ForestRecipe.name not in shares or not can_imitate:
        return validated

    weights = torch.tensor(list(shares.values()))
    trial_teacher = Blend(of_fold, weights, task.offset)
    teacher = Blend([each.member for each in blended], weights, task.offset)
    lessons = [
        partial(teach, trial_teacher, task, fold.train, settings),
        partial(teach, teacher, task, task.everything, settings),
    ]
    trial_student, student = side_by_side(lessons, progress)

    excess = _excess(trial_student, trial_teacher, task)
    choices = validated.choices | {"student_excess": round(excess, 4)}
    if excess > _MOST_EXCESS:
        return replace(validated, choices=choices)
    return replace(validated, scorer=student, choices=choices | {"shipped": "student"})


@torch.no_grad()
def _excess(student: Scorer, teacher: Scorer, task: Task) -> float:
    """Return by what share the student is worse on the last fold.

    Risk is what counts, but log loss is less noisy, so this is the mean for the two.
    """
    index = task.rows.drawn(task.fair(task.folds[-1]), np.random.default_rng(task.seed))
    rows, labels = task.rows.at(index), torch.tensor(task.rows.labels[index])
    own, theirs = (
        _loss_and_risk(task.criterion, scorer.scores(rows), labels) for scorer in (student, teacher)
    )
    return float(gmean(own / theirs)) - 1


def _loss_and_risk(criterion: Criterion, scores: Tensor, labels: Tensor) -> np.ndarray:
    """Return both with one row's worth added, so that neither is 0."""
    risks = [replace(criterion, cost=cost).risk(scores, labels) for cost in _COSTS.tolist()]
    loss = float(criterion.validation_loss(scores, labels))
    return np.array([loss, gmean(risks)]) + 1 / len(labels)
