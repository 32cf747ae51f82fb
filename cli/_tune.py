"""`demur tune`."""

import textwrap
from typing import Annotated

from typer import Option

from demur._errors import notices
from demur._files import check_output
from demur.cli._options import (
    DataFile,
    Decimal,
    Delimiter,
    Encoding,
    Json,
    ModelFile,
    Names,
    Target,
    csv_format,
)
from demur.cli._printing import percent


def tune(
    model: ModelFile,
    data: DataFile,
    max_error: Annotated[
        float | None, Option(metavar="E", help="Guarantee this error among accepted rows.")
    ] = None,
    confidence: Annotated[
        float, Option(metavar="P", help="The probability that the guarantee holds.")
    ] = 0.95,
    max_reject: Annotated[
        float | None, Option(metavar="R", help="Reject at most this share. Needs no labels.")
    ] = None,
    output: Annotated[
        str | None,
        Option(
            "--output", "-o", metavar="FILE", help="Write the model with that cost as its default."
        ),
    ] = None,
    target: Target = None,
    as_json: Json = False,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    names: Names = None,
) -> None:
    """Pick the cost that meets an error target or a review budget.

    Example: demur tune model.onnx held-out.csv --max-error 0.02 -o tuned.onnx
    """
    import demur

    if output is not None:
        check_output(output, [data])
    loaded = demur.load(model)
    tuning = demur.tune(
        loaded,
        data,
        max_error=max_error,
        max_reject=max_reject,
        confidence=confidence,
        target=target,
        csv=csv_format(delimiter, decimal, encoding, names),
    )
    if output is not None:
        from demur.export import rebuild

        rebuild(loaded, output, cost=tuning.cost)
        notices.info("Wrote %s.", output)
    if as_json:
        print(tuning.model_dump_json(indent=2))
        return
    print(
        f"Cost {tuning.cost:g} rejects {percent(tuning.reject_rate)} of these {tuning.rows:,} rows."
    )
    if max_error is not None:
        print(
            f"With {100 * confidence:g}% confidence, at most {100 * max_error:g}% of accepted rows "
            f"are wrong. Here {percent(tuning.accepted_error)} were."
        )
    print(textwrap.fill(tuning.assumptions, 100))
