"""`to_onnx`. Importing this needs no torch; calling it does."""

from typing import TYPE_CHECKING

import onnx

from demur.common.files import FilePath, check_output, replacing
from demur.export.graph.numeric import make_numeric
from demur.export.graph.saving import sealed
from demur.runtime.model import Model
from demur.runtime.runner import Runner

if TYPE_CHECKING:
    from demur.train import Trained


def to_onnx(trained: "Trained", path: FilePath, *, numeric_only: bool = False) -> Model:
    """Write a trained model as one ONNX file, once that has been checked against the model.

    `numeric_only` gives it one float32 input, for runtimes without strings or float64. It has that
    anyway if `fit` was given the option.
    """
    check_output(path)
    content = content_of(trained, numeric_only=True) if numeric_only else trained._content()
    with replacing(path) as file:
        file.write(content)
    return Model(Runner(content, str(path)))


def content_of(trained: "Trained", *, numeric_only: bool = False) -> bytes:
    from demur.train._graph.model import checked_graph

    model, training = checked_graph(trained), trained.card.training
    numeric_only = numeric_only or bool(training and training.options.get("numeric_only"))
    check = make_numeric(model, trained.card) if numeric_only else None
    onnx.checker.check_model(model, full_check=True)
    content = sealed(model)
    if check:
        check(Runner(content, "the trained model"))
    return content
