"""`demur serve` and `demur bento`."""

from typing import Annotated

from typer import Option

from demur.cli._options import Cost, ModelFile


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
) -> None:
    """Answer POST /predict over HTTP, with a page to try it at /.

    Replacing the model file swaps the model. Keys come from DEMUR_API_KEY and DEMUR_ADMIN_KEY.

    Example: demur serve model.onnx --port 3000 --cost 0.2
    """
    from demur.serve import run

    run(model, host=host, port=port, workers=workers, cost=cost)


def bento(
    model: ModelFile,
    name: Annotated[
        str, Option("--name", metavar="NAME", help="Its name in BentoML's store.")
    ] = "demur",
) -> None:
    """Build a bento with the model and no torch, and print its tag.

    Example: bentoml containerize $(demur bento model.onnx --name claims)
    """
    from demur.serve._bento import build_bento

    print(build_bento(model, name=name))
