import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import TensorProto, helper

from demur.export.graph.stage import IR_VERSION, OPSET, Stage
from demur.train._blending import fit_blend
from demur.train._rows import Encoded, Rows, Tensors


def table(n_numbers, n_codes):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(200, n_numbers)).astype(np.float32)
    codes = rng.integers(0, n_codes, size=(200, len(n_codes)))
    labels = ((numbers[:, :2] > 0).sum(1) + codes[:, :1].sum(1)) % 3
    numbers[:, :1][rng.random(200) < 0.1] = np.nan
    return Rows(numbers, codes, n_codes, labels, 3)


def graph_of(network, rows):
    kinds = {"values": TensorProto.FLOAT, "missing": TensorProto.BOOL, "codes": TensorProto.INT64}
    shapes = {name: ["rows", x.shape[1]] for name, x in feed(rows.numbers, rows.codes).items()}
    stage = Stage("scorer")
    scores = network.write(stage, Tensors(*(n if n in shapes else None for n in kinds)))
    inputs = [helper.make_tensor_value_info(name, kinds[name], shapes[name]) for name in shapes]
    output = helper.make_tensor_value_info(scores, TensorProto.FLOAT, ["rows", 3])
    graph = helper.make_graph(stage.nodes, "scorer", inputs, [output], stage.constants)
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("ai.onnx.ml", 2)]
    return helper.make_model(graph, ir_version=IR_VERSION, opset_imports=opsets)


def feed(numbers, codes):
    arrays = {"values": np.nan_to_num(numbers), "missing": np.isnan(numbers), "codes": codes}
    return {name: array for name, array in arrays.items() if array.shape[1]}


@pytest.mark.parametrize(
    ("n_numbers", "n_codes", "preset"),
    [(3, (4, 100), "standard"), (70, (), "fast"), (0, (5, 3), "fast"), (0, (150,), "fast")],
)
def test_the_graph_scores_as_the_network_does_in_any_batch(n_numbers, n_codes, preset):
    rows = table(n_numbers, n_codes)
    options = {"loss": "ce", "cost": 0.1, "beta": None, "seed": 0, "device": torch.device("cpu")}
    network = fit_blend(rows, preset=preset, progress=lambda _: None, **options).scorer
    model = graph_of(network, rows)
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(model.SerializeToString())

    numbers = rows.numbers.copy()
    numbers[1], numbers[2], numbers[3] = 1e6, -1e6, np.nan
    expected = network.scores(Encoded(numbers, rows.codes)).numpy()
    assert expected.std(0).min() > 0
    for size in (200, 1, 0):
        (scores,) = session.run(None, feed(numbers[:size], rows.codes[:size]))
        np.testing.assert_allclose(scores, expected[:size], atol=1e-4, rtol=1e-4)
