"""`to_onnx`. Importing this needs no torch; calling it does."""

from typing import TYPE_CHECKING

from demur._files import FilePath, check_output
from demur._model import Model
from demur._runner import Runner
from demur.export._numeric import make_numeric
from demur.export._saving import save_checked

if TYPE_CHECKING:
    from demur.train import Trained


def to_onnx(trained: "Trained", path: FilePath, *, numeric_only: bool = False) -> Model:
    """Write a trained model as one ONNX file, once that has been checked against torch.

    `numeric_only` gives it one float32 input, for runtimes without strings or float64.
    """
    from demur.export._trained import build_graph, check_against_torch

    check_output(path)
    model = build_graph(trained)
    if not numeric_only:
        return save_checked(model, path, lambda runner: check_against_torch(trained, runner))
    check_against_torch(trained, Runner(model.SerializeToString(), str(path)))
    return save_checked(model, path, make_numeric(model, trained.card))
