"""An evaluation as one offline HTML file, for a reader who does not know the method."""

from importlib.resources import files

import numpy as np
from jinja2 import Environment, StrictUndefined

from demur._assess import plots
from demur._assess.judged import Judged
from demur._assess.results import Evaluation
from demur._assess.statistics import Coverage, Reliability
from demur._cost import rejects
from demur._files import FilePath, replacing
from demur._risk import row_losses
from demur._runner import Runner

_MAX_CONFUSED_CLASSES = 30


def write_report(
    path: FilePath,
    runner: Runner,
    evaluation: Evaluation,
    judged: Judged,
    curve: Coverage,
    reliability: Reliability | None,
) -> None:
    chosen, confidence = evaluation.costs[0], judged.decided.confidence
    sweep = np.linspace(0, max(0.5, chosen.cost), 101).tolist()
    costs = [chosen.cost] if runner.card.cost_is_fixed else sweep
    risks = [float(row_losses(judged.price, rejects(confidence, c), c).mean()) for c in costs]

    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    jinja.filters |= {"percent": _percent, "count": "{:,}".format, "risk": "{:.4f}".format}
    page = jinja.from_string(files(__package__).joinpath("report.html").read_text("utf-8")).render(
        card=runner.card,
        model=runner.content_hash,
        evaluation=evaluation,
        chosen=chosen,
        risk_plot=plots.risk_against_cost(costs, risks, chosen),
        coverage_plot=plots.error_against_coverage(curve, chosen),
        reliability_plot=reliability and plots.reliability(reliability),
        confusion=_confusion(judged, chosen.cost),
    )
    with replacing(path) as file:
        file.write(page.encode())


def _percent(share: float) -> str:
    """One decimal, but never a rounded "0%" or "100%" that is not quite true."""
    digits = 3 if 0 < min(share, 1 - share) < 0.0005 else 1
    return f"{100 * share:.{digits}f}".removesuffix(".0") + "%"


def _confusion(judged: Judged, cost: float) -> list[tuple[str, list[int], int, int]]:
    """For the commonest classes: the name, the answers among them, the rejections, the total."""
    totals = np.bincount(judged.actual, minlength=len(judged.names))
    shown = np.sort(np.argsort(-totals, kind="stable")[:_MAX_CONFUSED_CLASSES])
    rejected = rejects(judged.decided.confidence, cost)
    rows = []
    for at in shown:
        mine = judged.actual == at
        answers = np.bincount(judged.decided.class_index[mine & ~rejected], minlength=len(totals))
        rows.append(
            (judged.names[at], answers[shown].tolist(), int(rejected[mine].sum()), int(totals[at]))
        )
    return rows
