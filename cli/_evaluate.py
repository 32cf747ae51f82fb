"""`demur evaluate`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Option

from demur._errors import notices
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
from demur.cli._printing import percent, print_table

if TYPE_CHECKING:
    from demur._assess.results import Evaluation


def evaluate(
    model: ModelFile,
    data: DataFile,
    cost: Annotated[
        list[float] | None, Option(metavar="C", help="A cost to measure at. Repeatable.")
    ] = None,
    target: Target = None,
    against: Annotated[
        str | None, Option(metavar="OLD.onnx", help="Another model to compare with.")
    ] = None,
    report: Annotated[
        str | None, Option(metavar="FILE", help="Also write an offline HTML report.")
    ] = None,
    as_json: Json = False,
    delimiter: Delimiter = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    names: Names = None,
) -> None:
    """Measure a model on labelled rows that it was not trained on.

    Example: demur evaluate model.onnx held-out.csv --cost 0.1 --report report.html
    """
    import demur

    csv = csv_format(delimiter, decimal, encoding, names)
    evaluation = demur.evaluate(
        model, data, cost=cost, target=target, against=against, report=report, csv=csv
    )
    if as_json:
        print(evaluation.model_dump_json(indent=2))
    else:
        _print(evaluation)
    if report is not None:
        notices.info("Wrote %s.", report)


def _ranged(value: float | None, interval: Sequence[float] | None, spec: str) -> str:
    if value is None or interval is None:
        return "-"
    return f"{value:{spec}} ({interval[0]:{spec}} to {interval[1]:{spec}})"


def _print(evaluation: "Evaluation") -> None:
    first, results = evaluation.costs[0], sorted(evaluation.costs, key=lambda at: at.cost)
    risk = "priced risk" if evaluation.priced else "risk"
    print(f"On {evaluation.rows:,} rows, with 95% intervals:")
    print_table(
        ["cost", risk, "rejected", "accepted accuracy", "never reject", "reject all"],
        [
            [
                f"{at.cost:g}",
                _ranged(at.risk, at.risk_interval, ".4f"),
                _ranged(at.reject_rate, at.reject_rate_interval, ".1%"),
                _ranged(at.accepted_accuracy, at.accepted_accuracy_interval, ".1%"),
                f"{at.never_reject_risk:.4f}",
                f"{at.reject_all_risk:.4f}",
            ]
            for at in results
        ],
    )
    if first.against:
        print("\nAgainst the other model (a negative difference favours this one):")
        print_table(
            ["cost", f"its {risk}", "difference", "changed decisions"],
            [
                [
                    f"{at.cost:g}",
                    f"{at.against.risk:.4f}",
                    _ranged(
                        at.against.risk_difference, at.against.risk_difference_interval, "+.4f"
                    ),
                    f"{at.against.changed_decisions:,}",
                ]
                for at in results
                if at.against
            ],
        )
    print(f"\nAt cost {first.cost:g}:")
    print_table(
        ["class", "rows", "right", "wrong", "rejected"],
        [
            [c.name, *(f"{n:,}" for n in (c.rows, c.right, c.wrong, c.rejected))]
            for c in first.classes
        ],
    )
    print(
        f"\nCalibration error {percent(evaluation.calibration_error)}, AURC {evaluation.aurc:.4f}, "
        f"AUGRC {evaluation.augrc:.4f}, unfamiliar rows {evaluation.unfamiliar_rows:,}."
    )
