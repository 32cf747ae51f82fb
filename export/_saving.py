"""A model becomes a file only after it has passed its checks."""

from collections.abc import Callable

import onnx

from demur._files import FilePath, replacing
from demur._model import Model
from demur._runner import Runner


def save_checked(
    model: onnx.ModelProto, path: FilePath, check: Callable[[Runner], None] | None = None
) -> Model:
    """`check` runs the very bytes that will be written, and raises if they decide wrongly."""
    onnx.checker.check_model(model, full_check=True)
    runner = Runner(model.SerializeToString(), str(path))
    if check:
        check(runner)
    with replacing(path) as file:
        file.write(runner.content)
    return Model(runner)
