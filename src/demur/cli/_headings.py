"""The headings under which `--help` and the reference list a command's options.

To place a new option, add its flag to a heading here. Until then it is under "Other options".
"""

from collections.abc import Iterable
from typing import Any

from typer.core import TyperCommand

HelpLine = tuple[str, str]
"""An option as it is typed, and its help."""

_USUAL, _OTHER = "Usual options", "Other options"
_PRICES = {"Prices": "--review-price --mistake-price --stake-column --reviewer-error"}
_LOG = {"The decision log": "--log --id --spot-check --keep"}
_LABELS = {"Labels and rows": "--target --group --weight"}
_READING = {"Reading tables": "--delimiter --decimal --encoding --names --sheet --day-first"}

# In the order of the help. A command that is not here has few options, and lists them together.
_HEADINGS: dict[str, dict[str, str]] = {
    "train": {
        _USUAL: "--target --output --cost --preset --holdout",
        "Prices, or a budget, in place of a cost": f"{_PRICES['Prices']} --max-reject",
        "Columns": "--ignore --numeric --categorical --text --date --text-model",
        "Rows and validation": "--group --time --shuffle --weight",
        **_READING,
        _OTHER: "--like --seed --device --reject-label --numeric-only",
        "The paper's methods": "--loss --beta",
    },
    "score": {
        _USUAL: "--output --cost --rejects --explain --bad-rows",
        **_PRICES,
        "Which rows go to review": "--capacity --cost-column",
        "The output": "--probabilities --audit --verbatim --force",
        **_LOG,
        **_READING,
        _OTHER: "--cluster",
    },
    "evaluate": {_USUAL: "--cost --by --against --report --json", **_PRICES, **_LABELS, **_READING},
    "tune": {
        _USUAL: "--max-error --max-reject --output --json",
        "What is promised": "--confidence --by --shortlist",
        **_PRICES,
        **_LABELS,
        **_READING,
    },
    "export": {
        _USUAL: "--output --cost",
        "Prices": f"{_PRICES['Prices']} --cost-matrix",
        "Rules": "--accept-only --always-review --no-rules --unfamiliar",
        "Classes": "--rename-class --retire-class --prior --adapt-to",
        "Your own classifier": "--calibration --target --columns --classes --scores --score-kind "
        "--interface",
        **_READING,
        _OTHER: "--reject-label --numeric-only --reseal",
    },
    "serve": {_USUAL: "--host --port --workers --cost", **_PRICES, **_LOG, _OTHER: "--day-first"},
}


def lines_by_heading(
    command: str, parameters: Iterable[Any], context: Any
) -> dict[str, list[HelpLine]]:
    """Return the help of each option among these parameters, under its heading."""
    options = [each for each in parameters if each.param_type_name == "option"]
    unplaced = {max(option.opts, key=len): option.get_help_record(context) for option in options}
    if command not in _HEADINGS:
        return {"Options": list(unplaced.values())}
    placed = {
        heading: [unplaced.pop(flag) for flag in flags.split()]
        for heading, flags in _HEADINGS[command].items()
    }
    if unplaced:
        placed.setdefault(_OTHER, []).extend(unplaced.values())
    return placed


class CommandWithHeadings(TyperCommand):
    """A command whose plain-text help has headings, which Typer offers only in its boxed help."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters = self.get_params(ctx)
        arguments = [p.get_help_record(ctx) for p in parameters if p.param_type_name == "argument"]
        sections = {"Arguments": arguments, **lines_by_heading(str(self.name), parameters, ctx)}
        for heading, lines in sections.items():
            if lines:
                with formatter.section(heading):
                    formatter.write_dl(lines)
