"""The Open Inference Protocol, with Triton's own client."""

import json

import numpy as np
import onnx
import pytest
import tritonclient.http as triton
from onnx import TensorProto, helper
from serving import in_process
from support import claims, complaints
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

import demur
from demur.export import rebuild, wrap

ROWS = claims(50, seed=7)
INFER = "/v2/models/demur/infer"
BOTH_WAYS = pytest.mark.parametrize("binary", [False, True], ids=["json", "binary"])


def columns_of(rows, card):
    numbers = {name: np.array([row[name] for row in rows], float) for name in card.numbers}
    return numbers | {n: np.array([str(row[n]) for row in rows], object) for n in card.categories}


def tensors(arrays, binary):
    return [
        triton.InferInput(
            name, list(array.shape), np_to_triton_dtype(array.dtype)
        ).set_data_from_numpy(array, binary_data=binary)
        for name, array in arrays.items()
    ]


def post(server, arrays, binary=True, headers=(), **options):
    """The client's own bytes, to a server without a socket."""
    client = triton.InferenceServerClient
    body, length = client.generate_request_body(tensors(arrays, binary), **options)
    headers = dict(headers) | ({"Inference-Header-Content-Length": str(length)} if length else {})
    response = server.http.post(INFER, content=body, headers=headers)
    assert response.status_code == 200, response.text
    length = int(response.headers["Inference-Header-Content-Length"])
    return client.parse_response_body(response.content, header_length=length)


def texts(result, name):
    return [t.decode() if isinstance(t, bytes) else t for t in result.as_numpy(name).tolist()]


def assert_same(result, decisions):
    assert texts(result, "prediction") == decisions.prediction.tolist()
    assert result.as_numpy("rejected").tolist() == decisions.rejected.tolist()
    assert result.as_numpy("cost").tolist() == decisions.cost.tolist()
    np.testing.assert_allclose(result.as_numpy("probabilities"), decisions.probabilities, atol=1e-6)


@pytest.fixture(scope="module")
def model(model_path):
    return demur.load(model_path)


@pytest.fixture(scope="module")
def client(server):
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as opened:
        yield opened


def test_health_and_metadata(client, model):
    (listed,) = client.get_model_repository_index()
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready(listed["name"], listed["version"])
    assert not client.is_model_ready("other")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    metadata = client.get_model_metadata(listed["name"])
    result = client.infer(listed["name"], tensors(columns_of(ROWS, model.card), True))
    assert [i["name"] for i in metadata["inputs"]] == model.card.numbers + model.card.categories
    for output, sent in zip(metadata["outputs"], result.get_response()["outputs"], strict=True):
        assert sent.items() >= (output | {"shape": [len(ROWS), *output["shape"][1:]]}).items()


@BOTH_WAYS
def test_a_tensor_for_each_column_is_decided_as_python_does(client, model, binary):
    names = "prediction", "rejected", "cost", "probabilities"
    outputs = [triton.InferRequestedOutput(name, binary_data=binary) for name in names]
    arrays = columns_of(ROWS, model.card)
    arrays["amount"] = arrays["amount"][:, None]
    options = {"outputs": outputs, "request_id": "é7", "parameters": {"cost": 0.3}}
    result = client.infer("demur", tensors(arrays, binary), **options)
    assert_same(result, model.predict(ROWS, 0.3))
    assert result.get_response()["id"] == "é7"
    assert result.get_response()["parameters"]["model"] == model.content_hash


@BOTH_WAYS
@pytest.mark.parametrize("cost", [[0.3], [at / 50 for at in range(50)]], ids=["one", "each"])
def test_the_graphs_own_inputs_are_taken_with_a_cost_tensor(client, model, binary, cost):
    columns, card = columns_of(ROWS, model.card), model.card
    arrays = {
        "numbers": np.column_stack([columns[name] for name in card.numbers]),
        "categories": np.column_stack([columns[name] for name in card.categories]),
        "cost": np.array(cost, np.float32),
    }
    expected = model.predict(ROWS, cost if cost[1:] else cost[0])
    assert_same(client.infer("demur", tensors(arrays, binary)), expected)


def test_a_refusal_reaches_the_client(client, model):
    with pytest.raises(InferenceServerException, match="unknown field `cots`"):
        client.infer("demur", tensors(columns_of(ROWS, model.card), True), parameters={"cots": 1})


def tensor(name, data, datatype="FP64", **changes):
    return {"name": name, "datatype": datatype, "shape": [len(data)], "data": data} | changes


GOOD = [tensor("amount", [5]), tensor("region", ["NA"], "BYTES"), tensor("channel", [1], "INT8")]


@pytest.mark.parametrize(
    ("age", "phrase"),
    [
        (tensor("aeg", [1]), "missing the column 'age'"),
        (tensor("amount", [1]), "a name of its own"),
        (tensor("age", [1, 2]), "the number of rows"),
        (tensor("age", [1, 2], shape=[1]), "its shape has 1 values"),
        (tensor("age", [1, 2], shape=[1, 2]), "must have the shape [1]"),
        (tensor("age", [1.5], "INT32"), "is not INT32"),
        (tensor("age", [300], "UINT8"), "is not UINT8"),
        (tensor("age", ["old"], "BYTES"), "row 0, column 'age'"),
        (tensor("age", [1], "BF16"), "'BF16'"),
        (tensor("age", [1], parameters={"binary_data_size": 8}), "add up to"),
        (tensor("age", ["NDA="], "BYTES", parameters={"content_type": "base64"}), "'base64'"),
        (tensor("age", [1]) | {"data": None}, "either data or"),
    ],
)
def test_a_bad_tensor_is_refused(server, age, phrase):
    response = server.http.post(INFER, json={"inputs": [*GOOD, age]})
    assert response.status_code == 400
    assert phrase in response.json()["error"]


@pytest.mark.parametrize(("name", "status"), [("cots", 400), ("Cost", 400), ("count", 200)])
def test_a_spare_tensor_is_passed_over_unless_it_may_be_the_cost(server, name, status):
    inputs = [*GOOD, tensor("age", [40]), tensor(name, [0.3])]
    assert server.http.post(INFER, json={"inputs": inputs}).status_code == status


def test_the_limit_on_rows_holds_before_any_data_is_read(server):
    response = server.http.post(INFER, json={"inputs": [tensor("age", [], shape=[10**9])]})
    assert "at most 10,000 rows" in response.json()["error"]


def test_it_has_the_log_the_stakes_and_the_metrics_of_predict(model_path, model, tmp_path):
    settings = {"log": str(tmp_path / "log.db"), "id_column": "claim"}
    arrays = columns_of(ROWS, model.card) | {"claim": np.arange(len(ROWS))}
    arrays["region"][3] = "moon"
    with in_process(model_path, review_price=50, stake_column="amount", **settings) as server:
        options = {"headers": {"Idempotency-Key": "k"}, "parameters": {"explain": 1}}
        first, again = (post(server, arrays, **options) for _ in range(2))
        metrics = server.metrics()
        answer = {"answers": [{"id": 7, "answer": "pay"}]}
        assert server.http.post("/answers", json=answer).json()["new"] == 1
    assert texts(first, "decision_id") == texts(again, "decision_id")
    assert first.as_numpy("cost").tolist() == (50 / arrays["amount"]).tolist()
    assert texts(first, "unknown_categories")[2:4] == ["[]", '["region"]']
    assert json.loads(texts(first, "because")[0])[0]["column"] in arrays
    assert metrics["demur_logged_decisions", model.content_hash] == len(ROWS)
    assert metrics["demur_confidence_count",] == len(ROWS)
    assert metrics["demur_requests_total", INFER, "200"] == 2


def test_text_and_dates_are_tensors_of_bytes(text_model):
    model, rows = demur.load(text_model), complaints(20, seed=4)
    arrays = {name: np.array([str(row[name] or "") for row in rows], object) for name in rows[0]}
    with in_process(text_model) as server:
        assert_same(post(server, arrays), model.predict(rows))


def test_a_numeric_only_graph_takes_its_features(model_path, tmp_path):
    model = rebuild(model_path, tmp_path / "numeric.onnx", numeric_only=True)
    columns, card = columns_of(ROWS, model.card), model.card
    for name, known in card.known_categories.items():
        columns[name] = [known.index(text) if text else np.nan for text in columns[name]]
    features = np.column_stack(list(columns.values())).astype(np.float32)
    with in_process(tmp_path / "numeric.onnx") as server:
        assert_same(post(server, {"features": features}), model.predict(ROWS))


def test_a_model_that_takes_images_is_served_and_logged(tmp_path):
    graph = helper.make_graph(
        [helper.make_node("ReduceMean", ["image"], ["logits"], axes=[2, 3], keepdims=0)],
        "brightest channel",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["n", 3, 4, 4])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["n", 3])],
    )
    source, path, opset = (
        tmp_path / "source.onnx",
        tmp_path / "model.onnx",
        helper.make_opsetid("", 17),
    )
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[opset]), source)
    rng = np.random.default_rng(0)
    images = rng.normal(0, 8, (200, 3, 4, 4)).astype(np.float32)
    labels = (images.mean(axis=(2, 3)) + rng.gumbel(size=(200, 3))).argmax(axis=1)
    np.savez(tmp_path / "rows.npz", image=images, label=labels)
    model = wrap(source, path, calibration=tmp_path / "rows.npz", target="label")

    with in_process(path, log=str(tmp_path / "log.db")) as server:
        for binary in (False, True):
            assert_same(post(server, {"image": images}, binary), model.predict(images))
        assert server.metrics()["demur_logged_decisions", model.content_hash] == 400
        (described,) = server.http.get("/v2/models/demur").json()["inputs"]
        assert described == {"name": "image", "datatype": "FP32", "shape": [-1, 3, 4, 4]}
        misshapen = tensor("image", [0.5] * 3, "FP32", shape=[1, 3, 1, 1])
        assert server.http.post(INFER, json={"inputs": [misshapen]}).status_code == 400
        assert INFER in server.http.post("/predict", json={"rows": []}).json()["error"]
        assert "/predict" not in server.http.get("/docs.json").json()["paths"]
