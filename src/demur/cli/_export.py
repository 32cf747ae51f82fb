"""`demur export`."""

from typing import Annotated, Any, Literal

from typer import Argument, Option

from demur.cli._inspect import print_card, print_rejector
from demur.cli._options import (
    Cost,
    MistakePrice,
    NumericOnly,
    RejectLabel,
    ReviewerError,
    ReviewPrice,
    StakeColumn,
    reading_options,
    split_names,
)
from demur.common.errors import InputError, notices, quoted
from demur.tables.dialect import CsvFormat


@reading_options()
def export(
    source: Annotated[
        str,
        Argument(metavar="SOURCE", help="A model file that demur wrote, or any ONNX classifier."),
    ],
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="The model file to write.")
    ],
    cost: Cost = None,
    review_price: ReviewPrice = None,
    mistake_price: MistakePrice = None,
    stake_column: StakeColumn = None,
    reviewer_error: ReviewerError = None,
    accept_only: Annotated[
        list[str] | None,
        Option(metavar="CLASS", help="Never accept another best guess. Repeatable."),
    ] = None,
    always_review: Annotated[
        list[str] | None,
        Option(metavar="RULE", help="Reject rows such as 'amount > 50000'. Repeatable."),
    ] = None,
    no_rules: Annotated[
        bool, Option("--no-rules", help="Drop the model's rules of those two kinds.")
    ] = False,
    rename_class: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW", help="Rename a class, or merge it into NEW. Repeatable."),
    ] = None,
    retire_class: Annotated[
        list[str] | None,
        Option(metavar="CLASS", help="Review this guess, and drop it in retraining. Repeatable."),
    ] = None,
    reject_label: RejectLabel = None,
    prior: Annotated[
        list[str] | None,
        Option(metavar="CLASS=SHARE", help="A class's share of future rows. Repeatable."),
    ] = None,
    adapt_to: Annotated[
        str | None, Option(metavar="DATA", help="Estimate those shares from unlabelled rows.")
    ] = None,
    cost_matrix: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="A table of actual,predicted,price. Needs --review-price or --cost.",
        ),
    ] = None,
    unfamiliar: Annotated[
        Literal["reject", "accept"] | None,
        Option(help="What to do with rows unlike the training rows."),
    ] = None,
    numeric_only: NumericOnly = False,
    reseal: Annotated[
        bool, Option("--reseal", help="Give a model that was edited on purpose a new checksum.")
    ] = False,
    calibration: Annotated[
        str | None,
        Option(metavar="DATA", help="Labelled rows that it was not trained on."),
    ] = None,
    target: Annotated[
        str | None, Option(metavar="COL", help="The column that holds their labels.")
    ] = None,
    columns: Annotated[
        str | None, Option(metavar="A,B,C", help="The columns that it takes, in order.")
    ] = None,
    classes: Annotated[
        str | None, Option(metavar="A,B,C", help="The classes that it scores, in order.")
    ] = None,
    scores: Annotated[
        str | None, Option(metavar="OUTPUT", help="The output that holds its scores.")
    ] = None,
    score_kind: Annotated[
        Literal["logits", "probabilities"] | None, Option(help="What its scores are.")
    ] = None,
    interface: Annotated[
        Literal["table", "tensor"] | None, Option(help="tensor keeps its own inputs.")
    ] = None,
    *,
    csv: CsvFormat,
) -> None:
    """Change a model's rejector, or add one to your own classifier.

    On a demur model, options that are not given keep their values. A change that voids a
    guarantee leaves an aim at the same error.

    Example: demur export forest.onnx --calibration rows.csv --target label -o model.onnx

    Example: demur export model.onnx --cost 0.05 --prior fraud=0.02 -o adjusted.onnx
    """
    from demur.export import rebuild, wrap
    from demur.export.wrapping.source import has_card, parse_onnx

    rejector: dict[str, Any] = {
        "cost": cost,
        "review_price": review_price,
        "mistake_price": mistake_price,
        "stake_column": stake_column,
        "reviewer_error": reviewer_error,
        "accept_only": accept_only or ([] if no_rules else None),
        "always_review": always_review or ([] if no_rules else None),
        "reject_label": reject_label,
        "prior": _shares(prior) if prior else None,
        "adapt_to": adapt_to,
        "cost_matrix": cost_matrix,
        "unfamiliar": unfamiliar,
        "numeric_only": numeric_only,
        "csv": csv,
    }
    wrapping: dict[str, Any] = {
        "calibration": calibration,
        "target": target,
        "columns": None if columns is None else split_names(columns),
        "classes": None if classes is None else split_names(classes),
        "scores": scores,
        "score_kind": score_kind,
        "interface": interface,
    }
    if not has_card(parse_onnx(source)):
        if rename_class or retire_class:
            raise InputError(
                f"only a demur model's classes can be renamed or retired, and {source} has no "
                "card. Name them with --classes."
            )
        card = wrap(
            source, output, **wrapping, **{k: v for k, v in rejector.items() if v is not None}
        ).card
        print_rejector(card)
        print_card(card)
    elif given := [name for name, value in wrapping.items() if value is not None]:
        raise InputError(
            f"--{given[0].replace('_', '-')} is for a classifier without a rejector, and {source} "
            "is a demur model. To fit its cost to new rows, use demur tune."
        )
    else:
        if rename_class:
            rejector["rename_class"] = _new_names(rename_class, source)
        rebuilt = rebuild(source, output, retire_class=retire_class, reseal=reseal, **rejector)
        print_rejector(rebuilt.card)
    notices.info("Wrote %s.", output)


def _new_names(entries: list[str], source: str) -> dict[str, str]:
    from demur.runtime.runner import Runner

    classes, new_names = Runner.open(source, verify=False).card.classes, dict[str, str]()
    for entry in entries:
        # A class such as <=50K has an equals sign of its own.
        named = [name for name in classes if entry.startswith(f"{name}=")]
        old = max(named, key=len, default=entry.partition("=")[0])
        if old == entry:
            raise InputError(
                f"a rename must be written OLD=NEW, such as bills=billing, got {quoted(entry)}."
            )
        if old in new_names:
            raise InputError(f"a class can have one new name, got {quoted(old)} twice.")
        new_names[old] = entry[len(old) + 1 :]
    return new_names


def _shares(entries: list[str]) -> dict[str, float]:
    shares: dict[str, float] = {}
    for entry in entries:
        name, _, share = entry.rpartition("=")  # a class such as <=50K has its own
        if name in shares:
            raise InputError(f"a prior names each class once, got {quoted(name)} twice.")
        try:
            shares[name] = float(share)
        except ValueError:
            raise InputError(
                f"a prior must be written CLASS=SHARE, such as fraud=0.02, got {quoted(entry)}."
            ) from None
    return shares
