"""Joins the adapter to the body, and checks that the two give the source's scores."""

from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, checker, helper, shape_inference

from demur.common.errors import InputError
from demur.export.graph.stage import Stage, import_ml_if_used, opset_of
from demur.export.wrapping.adapter import Adapter
from demur.export.wrapping.batch import in_batches, with_free_reshapes
from demur.export.wrapping.body import RAW, blanked
from demur.export.wrapping.running import Feed, Runnable, take_rows
from demur.export.wrapping.source import SourceModel

ANSWERED = "demur.answered_scores"

_TOLERANCE = 2e-3  # float16 sums differ by this much from one batch size to another


def checked_scorer(
    source: SourceModel,
    body: ModelProto,
    adapter: Adapter,
    feed: Feed,
    expected: NDArray[np.float64],
) -> tuple[ModelProto, NDArray[np.float64]]:
    """A graph from the adapter's inputs to ANSWERED, and its values: NaN in a refused row."""

    def attempt(body: ModelProto) -> tuple[ModelProto, NDArray[np.float64]]:
        model = _joined(adapter, body)
        return model, _checked_values(model, source.origin, feed, expected)

    if source.batch is None:
        return attempt(body)
    with suppress(InputError):
        return attempt(with_free_reshapes(body, source.batch))
    return attempt(in_batches(body, source.batch))


def _joined(adapter: Adapter, body: ModelProto) -> ModelProto:
    model = ModelProto()
    model.CopyFrom(body)
    graph, refusal = model.graph, Stage("refusal", opset_of(body))
    del graph.node[:], graph.input[:]
    graph.input.extend(adapter.inputs)
    for stage in adapter.stages:
        stage.append_to(graph)
    graph.node.extend(body.graph.node)
    scores = RAW
    if adapter.refusals:
        scores = blanked(refusal, RAW, refusal.op("Concat", *adapter.refusals, axis=1))
    refusal.op("Identity", scores, output=ANSWERED)
    refusal.append_to(graph)
    kind = graph.output.pop().type.tensor_type.elem_type
    graph.output.append(helper.make_tensor_value_info(ANSWERED, kind, ["rows", None]))
    import_ml_if_used(model)
    return model


def _checked_values(
    model: ModelProto, origin: str, feed: Feed, expected: NDArray[np.float64]
) -> NDArray[np.float64]:
    try:
        checker.check_model(model, full_check=True)
    except (checker.ValidationError, shape_inference.InferenceError) as error:
        cause = " ".join(str(error).split())[:400]
        raise InputError(f"{origin} does not pass ONNX's checks: {cause}") from None
    runnable = Runnable(model, origin)
    for n_rows in (1, 3, None):  # a frozen number of rows shows only at another
        values = runnable.scores(ANSWERED, take_rows(feed, slice(n_rows)))
        answered = ~np.isnan(values).any(axis=1)
        got, wanted = values[answered], expected[: len(values)][answered]
        size = abs(np.nan_to_num(wanted, posinf=0, neginf=0)).max(axis=1, keepdims=True, initial=1)
        if got.shape != wanted.shape or not np.isclose(got, wanted, 0, _TOLERANCE * size).all():
            raise InputError(
                f"{origin} gives other scores once it is wrapped, so no file was written. A row's "
                "scores must not depend on chance or on other rows: export it in evaluation mode."
            )
    if not answered.any():
        raise InputError(
            f"{origin} has no answer for any of the rows: each gives NaN, or has a missing value "
            "or a category that it cannot take. Check --calibration and --columns."
        )
    return values
