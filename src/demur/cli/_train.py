"""`demur train`. Its flags are made from the options of `fit`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

from typer import Argument, Option

from demur.cli._inspect import print_card, print_policy
from demur.cli._options import reading_options
from demur.cli._printing import showing_progress
from demur.common.errors import notices
from demur.tables.dialect import CsvFormat
from demur.train.options import ABOUT, TYPES

_TYPED_AS = {"output": str, "beta": str, "like": str, "holdout": tuple[float, str]}
_SPELT_AS = {
    "output": ["--output", "-o"],
    "numeric_only": ["--numeric-only"],
    "shuffle": ["--shuffle"],
}


def _with_options_of_fit(command: Callable[..., None]) -> Callable[..., None]:
    """In the place of `**options`. Those of `csv` are made like any other command's."""
    data, csv, _ = signature(command).parameters.values()
    flags = [_flag(name) for name in ABOUT if name not in ("csv", "day_first", "progress")]
    vars(command)["__signature__"] = Signature([data, *flags, csv])
    return command


def _flag(name: str) -> Parameter:
    """One that is not given is None, so that `--like` can fill it in."""
    about, repeats = ABOUT[name], TYPES[name] == Sequence[str]
    kind = list[str] if repeats else _TYPED_AS.get(name, TYPES[name])
    words = f"{about.help} Repeatable." if repeats else about.help
    flag = Option(*_SPELT_AS.get(name, []), metavar=about.metavar, help=words)
    default = "model.onnx" if name == "output" else None
    annotation: Any = Annotated[kind | None, flag]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


@reading_options()
@_with_options_of_fit
def train(
    data: Annotated[
        list[str], Argument(metavar="DATA...", help="One or more tables, or - for standard input.")
    ],
    *,
    csv: CsvFormat,
    **options: Any,
) -> None:
    """Train on a table, and write one ONNX file that can reject.

    Example: demur train claims.csv --target outcome --cost 0.1 -o model.onnx
    """
    from demur.train import fit

    with suppress(ValueError, TypeError):  # or else it names a candidate
        options["beta"] = float(options["beta"])
    with showing_progress("Training", as_share=True) as progress:
        card = fit(data, csv=csv, day_first=csv.day_first, progress=progress, **options).card
    if card.review_price is not None or card.reviewer_error or card.has_rules:
        print_policy(card)
    print_card(card)
    notices.info("Wrote %s.", options["output"])
