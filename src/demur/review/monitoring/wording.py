"""The monitor's figures in words, for the command and for the report."""

import sys
from datetime import UTC, datetime
from importlib.resources import files

from demur.common.errors import quoted
from demur.common.files import FilePath, replacing
from demur.review.monitoring.alarm import THRESHOLD
from demur.review.monitoring.results import LogFigures, ModelStatus, Monitoring


def header(period: str) -> list[str]:
    rest = ["decisions", "rejected", "open", "oldest", "spot checks", "wrong", "95% interval"]
    return [period, *rest]


def rows(model: ModelStatus) -> list[list[str]]:
    """One for each period, and one for all if there are several."""
    lines = [[str(period.start), *_cells(period)] for period in model.periods]
    return lines if len(lines) == 1 else [*lines, ["all", *_cells(model)]]


def _cells(figures: LogFigures) -> list[str]:
    interval = figures.accepted_error_interval
    return [
        f"{figures.decisions:,}",
        f"{figures.reject_rate:.1%}",
        f"{figures.backlog:,}",
        _age(figures.backlog_age_seconds),
        f"{figures.spot_checks:,}",
        "-" if figures.accepted_error is None else f"{figures.accepted_error:.1%}",
        "-" if interval is None else "{:.1%} to {:.1%}".format(*interval),
    ]


def _age(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if seconds < 2 * 3600:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.0f} h" if seconds < 48 * 3600 else f"{seconds / 86_400:.0f} days"


def verdict(model: ModelStatus) -> str:
    if model.promise is None or model.evidence is None:
        return "Nothing is watched: this model has no guarantee. Give --max-error."
    promise = f"at most {100 * model.promise:g}% of accepted rows are wrong"
    if model.alarm:
        opening = "ALARM" if model.in_use else "It was replaced, and so raises no alarm"
        return f"{opening}: the spot checks refute the promise that {promise}."
    if not model.spot_checks:
        advice = "Answer some" if model.unanswered_spot_checks else "Draw some with --spot-check"
        return f"No spot check has tested the promise that {promise}. {advice}."
    return (
        f"No alarm. The evidence against the promise that {promise} has reached "
        f"{model.evidence:.1f}. It starts at 1, and the alarm sounds at {THRESHOLD:g}."
    )


def remarks(model: ModelStatus) -> list[str]:
    lines = [
        f"Drifted since {'training' if model.drift_from == 'training' else 'the first period'}, "
        f"as of {period.start}: "
        + ", ".join(f"{quoted(drift.column)} ({drift.score:.2f})" for drift in period.drifted[:8])
        + (f" and {len(period.drifted) - 8} more." if len(period.drifted) > 8 else ".")
        for period in model.periods
        if period.drifted
    ]
    if model.promise and model.unanswered_spot_checks and not model.alarm:
        lines.append(
            f"Spot checks with no answer, which the alarm counts as right: "
            f"{model.unanswered_spot_checks:,}."
        )
    return lines


def write_report(path: FilePath, monitoring: Monitoring) -> None:
    """One offline HTML file."""
    from jinja2 import Environment, StrictUndefined

    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    page = jinja.from_string(files(__package__).joinpath("report.html").read_text("utf-8")).render(
        monitoring=monitoring,
        watched=any(m.in_use and m.promise and m.spot_checks for m in monitoring.models),
        words=sys.modules[__name__],
        axis_end=_axis_end,
        now=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
    )
    with replacing(path) as file:
        file.write(page.encode())


def _axis_end(model: ModelStatus) -> float:
    """The highest error that the model's bars must show."""
    intervals = [period.accepted_error_interval or (0, 0) for period in model.periods]
    return 1.05 * max(2 * (model.promise or 0.01), *(high for _, high in intervals))
