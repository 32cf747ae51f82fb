"""`demur serve` and `demur bento`."""

from typing import Annotated

from typer import Option

from demur.cli._options import (
    Cost,
    DayFirst,
    IdColumn,
    Keep,
    Log,
    MistakePrice,
    ModelFile,
    ReviewerError,
    ReviewPrice,
    SpotCheck,
    StakeColumn,
)


def serve(
    model: ModelFile,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="The IP address to listen on.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", help="0 takes a free port.")] = 3000,
    workers: Annotated[
        int | None, Option(metavar="N", help="Processes, at most one a core. 1 if not given.")
    ] = None,
    cost: Cost = None,
    review_price: ReviewPrice = None,
    mistake_price: MistakePrice = None,
    stake_column: StakeColumn = None,
    reviewer_error: ReviewerError = None,
    day_first: DayFirst = None,
    log: Log = None,
    id_column: IdColumn = None,
    spot_check: SpotCheck = None,
    keep: Keep = None,
) -> None:
    """Decide rows over HTTP.

    It answers POST /predict and the Open Inference Protocol, and has a page at /.

    Replacing the model file swaps the model. With --log, reviewers work at /review. Keys come from
    DEMUR_API_KEY, DEMUR_ADMIN_KEY and DEMUR_REVIEW_KEY. Each option from --workers on has a
    variable too, such as DEMUR_SPOT_CHECK.

    Example: demur serve model.onnx --log decisions.db --id claim --spot-check 0.02
    """
    from demur.serve import run

    run(
        model,
        host=host,
        port=port,
        workers=workers,
        cost=cost,
        review_price=review_price,
        mistake_price=mistake_price,
        stake_column=stake_column,
        reviewer_error=reviewer_error,
        day_first=day_first,
        log=log,
        id_column=id_column,
        spot_check=spot_check,
        keep=keep,
    )


def bento(
    model: ModelFile,
    name: Annotated[
        str, Option("--name", metavar="NAME", help="Its name in BentoML's store.")
    ] = "demur",
) -> None:
    """Build a bento with the model and no torch, and print its tag.

    Example: bentoml containerize $(demur bento model.onnx --name claims)
    """
    from demur.serve.bento import build_bento

    print(build_bento(model, name=name))
