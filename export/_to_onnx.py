"""`to_onnx`. A trained model writes its own graph, so this needs nothing of training."""

from typing import Protocol

from demur.common.files import FilePath, check_output, replacing
from demur.runtime.model import Model
from demur.runtime.runner import Runner


class Trained(Protocol):
    """What `demur.train.fit` returns."""

    def _content(self, *, numeric_only: bool = False) -> bytes: ...


def to_onnx(trained: Trained, path: FilePath, *, numeric_only: bool = False) -> Model:
    """Write a trained model as one ONNX file, once that has been checked against the model.

    `numeric_only` gives it one float32 input, for runtimes without strings or float64. It has that
    anyway if `fit` was given the option.
    """
    check_output(path)
    content = trained._content(numeric_only=numeric_only)
    with replacing(path) as file:
        file.write(content)
    return Model(Runner(content, str(path)))
