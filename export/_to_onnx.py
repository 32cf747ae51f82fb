"""`to_onnx`. Importing this needs no torch; calling it does."""

from typing import TYPE_CHECKING

from demur._files import FilePath, check_output
from demur._model import Model
from demur.export._saving import save_checked

if TYPE_CHECKING:
    from demur.train import Trained


def to_onnx(trained: "Trained", path: FilePath) -> Model:
    """Write a trained model as one ONNX file, once that has been checked against torch."""
    from demur.export._trained import build_graph, check_against_torch

    check_output(path)
    return save_checked(build_graph(trained), path, lambda r: check_against_torch(trained, r))
