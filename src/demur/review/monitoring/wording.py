"""The monitor's figures in words, for the command and for the report."""

import sys
from datetime import UTC, datetime
from importlib.resources import files

from demur.common.errors import listed, quoted
from demur.common.files import FilePath, replacing
from demur.policy.wording import amount
from demur.review.monitoring.alarm import THRESHOLD
from demur.review.monitoring.results import LogFigures, ModelStatus, Monitoring

_EVENTS = {
    "alarm": "an alarm began",
    "corrected": "the alarm ended, since the answers behind it were corrected",
    "retired": "the alarm ended, since the model went out of use",
    "acknowledged": "the alarm was acknowledged",
    "answered": "the alarm ended with a renewal",
    "renewed": "renewed",
    "kept": "renew kept the file",
    "undone": "a renewal was undone",
}
_N_EVENTS = 10
REVIEWERS_HEADER = ["reviewer", "answers", "compared", "estimated error"]


def headline(monitoring: Monitoring) -> str:
    if monitoring.alarm:
        return "Alarm: a model in use makes more mistakes than promised."
    if monitoring.untested:
        return "Not tested: a model in use has a promise that no recent answer has tested."
    if any(model.in_use and model.evidence is not None for model in monitoring.models):
        return "No alarm."
    return "Nothing is watched: no model in use has a promise."


def title(model: ModelStatus) -> str:
    n_earlier = len(model.files) - 1
    earlier = f" and {n_earlier:,} earlier file{'s' * (n_earlier > 1)}" * bool(n_earlier)
    return f"Model {model.model}{earlier}, for {model.target}" + " (replaced)" * (not model.in_use)


def header(model: ModelStatus, period: str) -> list[str]:
    rest = ["decisions", "rejected", "open", "oldest", "spot checks", "wrong", "95% interval"]
    return [period, *rest, *["bill"] * _has_money(model)]


def rows(model: ModelStatus) -> list[list[str]]:
    """One for each period, and one for all if there are several."""
    named = [(str(period.start), period) for period in model.periods]
    return [
        [name, *_cells(each), *[_bill(each)] * _has_money(model)]
        for name, each in [*named, *[("all", model)] * (len(named) > 1)]
    ]


def _has_money(model: ModelStatus) -> bool:
    return bool(model.review_bill or model.bill)


def _bill(figures: LogFigures) -> str:
    if figures.bill is None:
        return f"{amount(figures.review_bill)} + ?" if figures.review_bill else "-"
    return amount(figures.bill)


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


def _promise(model: ModelStatus) -> str:
    bounds = [f"{100 * model.promise:g}% of accepted rows"] if model.promise else []
    bounds += [
        f"{100 * e:g}% of those accepted as {quoted(c)}" for c, e in model.class_promises.items()
    ]
    noun = "aim" if model.is_steered else "promise"
    return f"the {noun} that at most {' and '.join(bounds)} are wrong"


def verdict(model: ModelStatus) -> str:
    if model.evidence is None:
        return "Nothing is watched: this model has no guarantee. Give --max-error."
    promise = _promise(model)
    if model.alarm:
        opening = "ALARM" if model.in_use else "It was replaced, and so raises no alarm"
        source = "real outcomes" if model.wrong_outcomes > model.mistakes else "spot checks"
        return f"{opening}: the {source} refute {promise}."
    if model.untested:
        advice = "Answer some" if model.unanswered_spot_checks else "Draw some with --spot-check"
        if 2 * model.outside_promise > model.decisions:
            advice = "Most cases were decided at another cost, which it does not cover"
        return f"No recent spot check has tested {promise}. {advice}."
    return (
        f"No alarm. The evidence against {promise} has reached "
        f"{model.evidence:.1f}. It starts at 1, and the alarm sounds at {THRESHOLD:g}."
    )


def breach(model: ModelStatus) -> list[str]:
    """What broke, since when, and what to do next."""
    if not (model.breach and model.in_use):
        return []
    found = model.breach
    kinds = (
        f"{c.cases:,} accepted as {quoted(c.guess)} were {quoted(c.answer)}"
        for c in found.confusions
    )
    return [
        f"Known mistakes since {found.since}: {found.mistakes:,}. Of those, {'; '.join(kinds)}.",
        "Look at a few with `demur review trace`. If the answers are wrong, correct them. If the "
        "model is, run `demur renew`. To go on as it is, run `demur monitor --acknowledge NAME`.",
    ]


def reviewer_rows(monitoring: Monitoring) -> list[list[str]]:
    """None if no answer has a name."""
    if not any(each.name for each in monitoring.reviewers):
        return []
    return [
        [each.name or "(no name)", f"{each.answers:,}", f"{each.compared:,}", error]
        for each in sorted(monitoring.reviewers, key=lambda each: -(each.error or 0))
        for error in ["-" if each.error is None else f"{each.error:.1%}"]
    ]


def team_remarks(monitoring: Monitoring) -> list[str]:
    lines = []
    if (error := monitoring.reviewer_error) is not None:
        lines.append(
            f"The reviewers are wrong about {error:.1%} of the time: --reviewer-error {error:.2g}"
        )
    if guessers := [each.name for each in monitoring.reviewers if each.is_guessing]:
        lines.append(
            f"No better than chance, and so left out of the verdicts: {listed(guessers, 30)}."
        )
    return lines


def remarks(model: ModelStatus) -> list[str]:
    return [*_history(model), *_changes(model), *_answers(model)]


def _history(model: ModelStatus) -> list[str]:
    return [
        f"{event.time:%Y-%m-%d}: {_EVENTS.get(event.kind, event.kind)}"
        + f" as {event.successor}" * (event.kind == "renewed")
        + (f": {event.note.rstrip('.')}." if event.note else ".")
        for event in model.events[-_N_EVENTS:]
    ]


def _answers(model: ModelStatus) -> list[str]:
    lines = [
        f"Answered {quoted(other.answer)}, which is not a class: {other.cases:,}, such as "
        f"{listed(other.examples)}."
        for other in model.other_answers[:8]
    ]
    if model.outcomes:
        lines.append(
            f"Real outcomes of accepted cases: {model.outcomes:,}, of which "
            f"{model.wrong_outcomes:,} are mistakes."
        )
    if model.outcomes and not model.outcomes_are_complete:
        lines[-1] += (
            " They may have been picked for being wrong, so a case without one counts as right."
        )
    if model.disputed_spot_checks:
        lines.append(f"Spot checks that wait for a second opinion: {model.disputed_spot_checks:,}.")
    if model.outside_promise and model.evidence is not None:
        lines.append(
            f"Cases decided at another cost than the file's, or as overflow: "
            f"{model.outside_promise:,}."
        )
    return lines


def _changes(model: ModelStatus) -> list[str]:
    lines = [
        f"Drifted since {'training' if model.drift_from == 'training' else 'the first period'}, "
        f"as of {period.start}: "
        + ", ".join(f"{quoted(drift.column)} ({drift.score:.2f})" for drift in period.drifted[:8])
        + (f" and {len(period.drifted) - 8} more." if len(period.drifted) > 8 else ".")
        for period in model.periods
        if period.drifted
    ]
    for jump in model.jumps:
        what = (
            f"The share of unknown words in {quoted(jump.column)}"
            if jump.column
            else "The reject rate"
        )
        lines.append(
            f"{what} has jumped from {jump.before:.0%} to {jump.now:.0%} in the latest cases."
        )
    return lines


def write_report(path: FilePath, monitoring: Monitoring) -> None:
    """One offline HTML file."""
    from jinja2 import Environment, StrictUndefined

    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    page = jinja.from_string(files(__package__).joinpath("report.html").read_text("utf-8")).render(
        monitoring=monitoring,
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
