"""The monitor's figures in words, for the command and for the report."""

import sys
from datetime import UTC, datetime
from importlib.resources import files

from demur.common.errors import listed, quoted
from demur.common.files import FilePath, replacing
from demur.policy.wording import amount
from demur.review.account.alarm import THRESHOLD
from demur.review.account.results import Account
from demur.review.account.wording import breach_in_words, in_words
from demur.review.monitoring.next_step import renaming_command
from demur.review.monitoring.results import (
    Event,
    LogFigures,
    ModelStatus,
    Monitoring,
    ReplacedClass,
)

REVIEWERS_HEADER = ["reviewer", "answers", "compared", "estimated error"]

_HEADLINES = {
    "broken": "Alarm: a model in use makes more mistakes than promised.",
    "not known": "Not known: the log does not show whether a model in use keeps a promise.",
    "holds": "No alarm. Every promise has been tested, and holds so far.",
}
_EVENTS = {
    "alarm": "an alarm began for {model}",
    "corrected": "the alarm ended, since the answers no longer bear it out",
    "retired": "the alarm ended, since {model} stopped deciding",
    "acknowledged": "the alarm was acknowledged",
    "answered": "the alarm ended, since a renewal replaced {model}",
    "prepared": "{successor} was written for approval",
    "renewed": "renewed as {successor}",
    "kept": "renew kept the file",
    "undone": "a renewal was undone, and {successor} was put back",
}
_N_EVENTS, _N_NAMED = 10, 8


def headline(monitoring: Monitoring) -> str:
    return _HEADLINES[monitoring.state]


def title(model: ModelStatus) -> str:
    words = f"Model {model.model}"
    if (n_others := len(model.files) - 1) == 1:
        words += " and 1 earlier file"
    elif n_others:
        words += f" and {n_others:,} earlier files"
    words += f", for {model.target}"
    return words if model.in_use else f"{words} (replaced)"


def header(model: ModelStatus, period: str) -> list[str]:
    names = [period, "decisions", "rejected", "open", "oldest", "spot checks", "wrong"]
    return [*names, "95% interval", "bill"] if _has_money(model) else [*names, "95% interval"]


def rows(model: ModelStatus) -> list[list[str]]:
    """Return one for each period, and one for all if there are several."""
    named: list[tuple[str, LogFigures]] = [(str(period.start), period) for period in model.periods]
    if len(named) > 1:
        named.append(("all", model))
    if _has_money(model):
        return [[name, *_cells(figures), _bill(figures)] for name, figures in named]
    return [[name, *_cells(figures)] for name, figures in named]


def _has_money(model: ModelStatus) -> bool:
    return bool(model.review_bill or model.bill)


def _bill(figures: LogFigures) -> str:
    if figures.bill is None:
        return f"{amount(figures.review_bill)} + ?" if figures.review_bill else "-"
    return amount(figures.bill)


def _cells(figures: LogFigures) -> list[str]:
    return [
        f"{figures.decisions:,}",
        f"{figures.reject_rate:.1%}",
        f"{figures.backlog:,}",
        _age(figures.backlog_age_seconds),
        f"{figures.spot_checks:,}",
        *_error_cells(figures.accepted_error, figures.accepted_error_interval),
    ]


def _error_cells(error: float | None, interval: tuple[float, float] | None) -> list[str]:
    if interval is None:
        return ["-", "-"]
    return ["?" if error is None else f"{error:.1%}", "{:.1%} to {:.1%}".format(*interval)]


def _age(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    if seconds < 2 * 3600:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.0f} h" if seconds < 48 * 3600 else f"{seconds / 86_400:.0f} days"


def segments_header(by: str) -> list[str]:
    return [by, "accepted", "spot checks", "wrong", "95% interval", "latest file"]


def segment_rows(model: ModelStatus) -> list[list[str]]:
    return [
        [
            each.value or "(empty)",
            f"{each.accepted:,}",
            f"{each.checks:,}",
            *_error_cells(each.error, each.interval),
            each.state or "-",
        ]
        for each in model.segments
    ]


def findings(model: ModelStatus) -> list[tuple[Account, list[str]]]:
    """Return the lines for each account. Of many that hold, only the first few are named."""
    holding = [account for account in model.accounts if account.state == "holds"]
    others = [account for account in model.accounts if account.state != "holds"]
    has_other_files = any(account.file != model.model for account in model.accounts)
    found = []
    for account in holding[:_N_NAMED] + others:
        line = _finding(account)
        if has_other_files:
            line += f" That is for the file {account.file}."
        found.append((account, [line, *_breach(account)]))
    return found


def _finding(account: Account) -> str:
    if account.promise is None:
        return f"Nothing is watched. {account.advice}"
    promise = in_words(account.promise)
    if account.state == "not known":
        return f"Not known: {promise}. {account.advice}"
    if account.state == "holds":
        return (
            f"No alarm: {promise} holds so far. The evidence against it has reached "
            f"{account.evidence:.1f}, and the alarm sounds at {THRESHOLD:g}."
        )
    opening = "ALARM" if account.is_deciding else "It was replaced, and so raises no alarm"
    is_from_outcomes = account.breach is not None and account.breach.is_from_outcomes
    source = "real outcomes" if is_from_outcomes else "spot checks"
    return f"{opening}: the {source} refute {promise}."


def _breach(account: Account) -> list[str]:
    if account.breach is None:
        return []
    if not account.is_deciding:
        return [breach_in_words(account.breach)]
    return [
        breach_in_words(account.breach),
        f"Look at some with `demur review trace`: {listed(account.breach.examples)}. If the "
        "answers are wrong, correct them. To go on as it is, give --acknowledge.",
    ]


def next_step(monitoring: Monitoring) -> str | None:
    """Return the words that lead to the next command, if there is one."""
    command = monitoring.next_command
    if command is None:
        return None
    if command.startswith("demur inspect"):
        return (
            "A file that was replaced is still deciding. To find where, compare each copy's hash:"
        )
    if command.startswith("demur review export"):
        return "This model cannot be renewed. To train another on the answers, begin with:"
    return "Next, run:"


def reviewer_rows(monitoring: Monitoring) -> list[list[str]]:
    """Return a row for each reviewer, or none if no answer has a name."""
    if not any(each.name for each in monitoring.reviewers):
        return []
    return [
        [
            each.name or "(no name)",
            f"{each.answers:,}",
            f"{each.compared:,}",
            "-" if each.error is None else f"{each.error:.1%}",
        ]
        for each in sorted(monitoring.reviewers, key=lambda each: -(each.error or 0))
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
    """Return all that is worth saying of a model besides its figures and its promises."""
    latest = model.events[-_N_EVENTS:]
    alarms = [event for event in model.events if event.kind == "alarm"]
    if alarms and alarms[-1] not in latest:
        latest.insert(0, alarms[-1])
    if model.breach:  # which is told in full below
        latest = [e.model_copy(update={"note": ""}) if e in alarms[-1:] else e for e in latest]
    return [*map(_event, latest), *_changes(model), *_answers(model)]


def _event(event: Event) -> str:
    what = _EVENTS.get(event.kind, event.kind).format(model=event.model, successor=event.successor)
    note = f": {event.note.rstrip('.')}" if event.note else ""
    return f"{event.time:%Y-%m-%d}: {what}{note}."


def replacements_in_words(replaced: list[ReplacedClass], path: str) -> str:
    """Return which classes seem to have other names now, and the command that renames them."""
    sentences = " ".join(map(_replacement, replaced))
    return f"{sentences} If so, run: {renaming_command(replaced, path)}"


def _replacement(replaced: ReplacedClass) -> str:
    change = "renamed" if replaced.is_new else "merged into"
    why = "a later file in the log has that name"
    if replaced.cases:
        why = (
            f"that is the answer to {replaced.cases:,} of the latest {replaced.out_of:,} cases "
            "that were accepted as it"
        )
    return f"{quoted(replaced.old)} seems to be {change} {quoted(replaced.new)}: {why}."


def _answers(model: ModelStatus) -> list[str]:
    lines = [
        f"Answered {quoted(other.answer)}, which is not a class: {other.cases:,}, such as "
        f"{listed(other.examples)}."
        for other in model.other_answers[:_N_NAMED]
    ]
    if model.replaced_classes:
        lines.append(replacements_in_words(model.replaced_classes, "MODEL"))
    if model.outcomes:
        lines.append(
            f"Real outcomes of accepted cases: {model.outcomes:,}, of which "
            f"{model.wrong_outcomes:,} are mistakes. They say nothing of the cases without one."
        )
    if model.disputed_spot_checks:
        lines.append(f"Spot checks that wait for a second opinion: {model.disputed_spot_checks:,}.")
    if model.outside_promise and model.evidence is not None:
        lines.append(
            f"Cases decided at another cost than the file's, or as overflow: "
            f"{model.outside_promise:,}."
        )
    if worse := [each.value or "(empty)" for each in model.segments if each.is_worse]:
        lines.append(f"The error is clearly worse than the others' for {listed(worse)}.")
    return lines


def _changes(model: ModelStatus) -> list[str]:
    since, lines = "training" if model.drift_from == "training" else "the first period", []
    for period in (each for each in model.periods if each.drifted):
        named = [f"{quoted(drift.column)} ({drift.score:.2f})" for drift in period.drifted]
        more = f" and {len(named) - _N_NAMED} more" if len(named) > _N_NAMED else ""
        columns = ", ".join(named[:_N_NAMED])
        lines.append(f"Drifted since {since}, as of {period.start}: {columns}{more}.")
    for jump in model.jumps:
        what = "The reject rate"
        if jump.column:
            what = f"The share of unknown words in {quoted(jump.column)}"
        lines.append(
            f"{what} has jumped from {jump.before:.0%} to {jump.now:.0%} in the latest cases."
        )
    return lines


def write_report(path: FilePath, monitoring: Monitoring) -> None:
    """Write one offline HTML file."""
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
    """Return the highest error that the model's bars must show."""
    intervals = [period.accepted_error_interval or (0, 0) for period in model.periods]
    return 1.05 * max(2 * (model.promise or 0.01), *(high for _, high in intervals))
