"""`demur export`."""

from typing import Annotated, Literal

from typer import Argument, Option

from demur._errors import InputError, notices, quoted
from demur.cli._inspect import print_rejector
from demur.cli._options import Cost, Decimal, Delimiter, Encoding, Names, RejectLabel, csv_format


def export(
    source: Annotated[str, Argument(metavar="SOURCE", help="A model file that demur wrote.")],
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="The model file to write.")
    ],
    cost: Cost = None,
    reject_label: RejectLabel = None,
    prior: Annotated[
        list[str] | None,
        Option(metavar="CLASS=SHARE", help="A class's share of future rows. Repeatable."),
    ] = None,
    adapt_to: Annotated[
        str | None, Option(metavar="DATA", help="Estimate those shares from unlabelled rows.")
    ] = None,
    cost_matrix: Annotated[
        str | None, Option(metavar="FILE", help="A CSV of actual,predicted,price. Needs --cost.")
    ] = None,
    unfamiliar: Annotated[
        Literal["reject", "accept"] | None,
        Option(help="What to do with rows unlike the training rows."),
    ] = None,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    names: Names = None,
) -> None:
    """Put another rejector on a model, without retraining.

    Options that are not given keep their values.

    Example: demur export model.onnx --cost 0.05 --prior fraud=0.02 -o adjusted.onnx
    """
    from demur.export import rebuild

    model = rebuild(
        source,
        output,
        cost=cost,
        reject_label=reject_label,
        prior=_shares(prior) if prior else None,
        adapt_to=adapt_to,
        cost_matrix=cost_matrix,
        unfamiliar=unfamiliar,
        csv=csv_format(delimiter, decimal, encoding, names),
    )
    print_rejector(model.card)
    notices.info("Wrote %s.", output)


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
