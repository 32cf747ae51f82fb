"""A BERT-style encoder in the graph, which gives each text a vector of length 1.

Each distinct text is embedded once. A loop takes texts of one length at a time, so there is no
padding: a text's vector does not depend on its batch, and a long text does not slow the others.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, TensorProto, helper

from demur.export.graph.stage import Stage
from demur.export.graph.text_model.pooling import Floats, Pooling
from demur.export.graph.text_model.tokens import Tokenizer

Affine = tuple[Floats, Floats]
"""A weight and a bias. A matrix is [outputs, inputs]."""

_TOKENS_A_STEP = 1024
_WEIGHTS_A_SCALE = 64


@dataclass(frozen=True)
class Layer:
    query: Affine
    key: Affine
    value: Affine
    attended: Affine
    attended_norm: Affine
    widened: Affine
    narrowed: Affine
    narrowed_norm: Affine


@dataclass(frozen=True)
class Transformer:
    """An encoder's tokenizer and weights.

    Attributes:
        tokens: the vector of each token.
        positions: what is added to it at each position.
        padding: in XLM-R and MPNet, the token that has position 0. The others count from 1.
        offsets: in MPNet, [heads, 2 * max_tokens - 1]: what is added to the attention that one
            token pays to another, by how far on the other is.
    """

    tokenizer: Tokenizer
    tokens: Floats
    positions: Floats
    padding: int | None
    offsets: Floats | None
    norm: Affine
    layers: list[Layer]
    n_heads: int
    epsilon: float
    pooling: Pooling

    @property
    def token_width(self) -> int:
        return self.tokens.shape[1]

    @property
    def width(self) -> int:
        """Of a text's vector."""
        return self.pooling.width(self.token_width)

    @property
    def special_tokens(self) -> list[int]:
        tokens = self.tokenizer.opening, self.tokenizer.closing, self.padding
        return [token for token in dict.fromkeys(tokens) if token is not None]


def write_vectors(stage: Stage, cells: str, model: Transformer) -> str:
    """From string [n] to float32 [n, width]. A text without tokens of its own gets zeros."""
    # With an empty text added, some text is always done before the loop.
    cells = stage.op("Concat", stage.constant([""], object), cells, axis=0)
    texts, _, text_of_cell, _ = stage.ops("Unique", 4, cells)
    tokens, counts = model.tokenizer.write(stage, texts)
    starts = stage.op("CumSum", counts, stage.integers(0), exclusive=1)
    is_filled = stage.op("Greater", counts, stage.integers(model.tokenizer.n_prompt_tokens))
    counts = stage.op("Min", counts, stage.integers(model.tokenizer.max_tokens - 2))
    counts = stage.op("Where", is_filled, counts, stage.integers(0))
    counts, order = stage.ops("TopK", 2, counts, stage.op("Shape", counts), largest=0)
    n_empty = stage.op("Shape", stage.places(stage.op("Equal", counts, stage.integers(0))))
    shape = stage.op("Concat", n_empty, stage.integers([model.width]), axis=0)
    done, starts = stage.op("ConstantOfShape", shape), stage.op("Gather", starts, order)
    state = done, *_used_vectors(stage, tokens, model), starts, counts
    goes_on = stage.op("Greater", stage.op("Gather", counts, stage.integers(-1)), stage.integers(0))
    body = _step(Stage(f"step{len(stage.nodes)}", stage.opset), model)
    vectors = stage.ops("Loop", len(state), stage.size(counts, 0), goes_on, *state, body=body)[0]
    rank = stage.op("ScatterElements", order, order, stage.count_to(stage.size(order, 0)))
    wanted = stage.op("Slice", text_of_cell, stage.integers([1]), stage.integers([2**62]))
    return stage.op("Gather", vectors, stage.op("Gather", rank, wanted))


def _used_vectors(stage: Stage, tokens: str, model: Transformer) -> tuple[str, str]:
    """Return a table of the vectors of the special tokens and then these, and each one's row in it.

    The whole table stays outside the loop, since onnxruntime keeps a copy of what a loop holds.
    """
    special = model.special_tokens
    tokens = stage.op("Concat", stage.integers(special), tokens, axis=0)
    used, _, rows, _ = stage.ops("Unique", 4, tokens, sorted=0)
    steps, scale = _in_bytes(model.tokens)
    table = stage.cast(stage.op("Gather", stage.constant(steps, np.int8), used))
    table = stage.op("Mul", table, stage.op("Gather", stage.constant(scale), used))
    return table, stage.op("Slice", rows, stage.integers([len(special)]), stage.integers([2**62]))


def _step(stage: Stage, model: Transformer) -> GraphProto:
    """Embeds the next texts that have one length, and adds their vectors to those that are done.

    Here a token is its row in `table`.
    """
    given: dict[str, tuple[int, list[int | None]]] = {
        "step": (TensorProto.INT64, []),
        "goes_on": (TensorProto.BOOL, []),
        "done": (TensorProto.FLOAT, [None, model.width]),
        "table": (TensorProto.FLOAT, [None, model.token_width]),
        "tokens": (TensorProto.INT64, [None]),
        "starts": (TensorProto.INT64, [None]),
        "counts": (TensorProto.INT64, [None]),
    }
    inputs = [helper.make_tensor_value_info(stage.prefix + name, *x) for name, x in given.items()]
    done, table, tokens, starts, counts = (value.name for value in inputs[2:])

    first = stage.size(done, 0)
    count = stage.op("Gather", counts, first)
    stop = stage.size(stage.places(stage.op("LessOrEqual", counts, count)), 0)
    room = stage.op("Div", stage.integers(_TOKENS_A_STEP), count)
    stop = stage.op("Min", stop, stage.op("Add", first, room))
    start = stage.upright(
        stage.op("Gather", starts, stage.op("Range", first, stop, stage.integers(1)))
    )
    inner = stage.op("Gather", tokens, stage.op("Add", start, stage.count_to(count)))
    opening, closing = (
        stage.op(
            "Expand", stage.integers(model.special_tokens.index(token)), stage.op("Shape", start)
        )
        for token in (model.tokenizer.opening, model.tokenizer.closing)
    )
    vectors = _embedded(stage, table, stage.op("Concat", opening, inner, closing, axis=1), model)
    results = [
        stage.op("Less", stop, stage.size(counts, 0)),
        stage.op("Concat", done, vectors, axis=0),
    ]
    results += [stage.op("Identity", name) for name in (table, tokens, starts, counts)]
    outputs = [helper.make_value_info(n, x.type) for n, x in zip(results, inputs[1:], strict=True)]
    return helper.make_graph(stage.nodes, "step", inputs, outputs, stage.constants)


def _embedded(stage: Stage, table: str, tokens: str, model: Transformer) -> str:
    """From [texts, tokens] to [texts, width]."""

    def linear(x: str, affine: Affine) -> str:
        weight = _write_matrix(stage, affine[0].T)
        return stage.op("Add", stage.op("MatMul", x, weight), stage.constant(affine[1]))

    def normed(x: str, added: str, affine: Affine) -> str:
        total = stage.op("Add", x, added)
        return stage.op(
            "LayerNormalization", total, *map(stage.constant, affine), epsilon=model.epsilon
        )

    def by_head(x: str, order: list[int]) -> str:
        split = stage.op("Reshape", x, stage.integers([0, 0, model.n_heads, -1]))
        return stage.op("Transpose", split, perm=order)

    x = stage.op("Gather", table, tokens)
    x = normed(x, _position_vectors(stage, tokens, model), model.norm)
    sharpness = stage.constant((model.token_width / model.n_heads) ** -0.5)
    offsets = None if model.offsets is None else _attention_offsets(stage, tokens, model.offsets)
    for layer in model.layers:
        query = by_head(linear(x, layer.query), [0, 2, 1, 3])
        scores = stage.op("MatMul", query, by_head(linear(x, layer.key), [0, 2, 3, 1]))
        scores = stage.op("Mul", scores, sharpness)
        if offsets:
            scores = stage.op("Add", scores, offsets)
        shares = stage.op("Softmax", scores, axis=-1)
        mixed = stage.op("MatMul", shares, by_head(linear(x, layer.value), [0, 2, 1, 3]))
        mixed = stage.op("Transpose", mixed, perm=[0, 2, 1, 3])
        mixed = stage.op("Reshape", mixed, stage.integers([0, 0, model.token_width]))
        x = normed(x, linear(mixed, layer.attended), layer.attended_norm)
        hidden = stage.op("Gelu", linear(x, layer.widened))
        x = normed(x, linear(hidden, layer.narrowed), layer.narrowed_norm)
    return model.pooling.write(stage, x)


def _position_vectors(stage: Stage, tokens: str, model: Transformer) -> str:
    if model.padding is None:
        position = stage.count_to(stage.size(tokens, 1))
    else:
        padding = stage.integers(model.special_tokens.index(model.padding))
        is_padding = stage.op("Equal", tokens, padding)
        counts = stage.cast(stage.op("Not", is_padding), TensorProto.INT64)
        position = stage.op("Mul", stage.op("CumSum", counts, stage.integers(1)), counts)
    return stage.op("Gather", stage.constant(model.positions), position)


def _attention_offsets(stage: Stage, tokens: str, offsets: Floats) -> str:
    """Return [heads, tokens, tokens]."""
    position = stage.count_to(stage.size(tokens, 1))
    distance = stage.op("Sub", position, stage.upright(position))
    column = stage.op("Add", distance, stage.integers(offsets.shape[1] // 2))
    return stage.op("Gather", stage.constant(offsets), column, axis=1)


def _write_matrix(stage: Stage, matrix: Floats) -> str:
    """Store a matrix as int8, and return the name of its float32 form.

    Each short run of a column has its own scale, so that one large weight blurs few others.
    """
    blocks = matrix.reshape(-1, math.gcd(len(matrix), _WEIGHTS_A_SCALE), matrix.shape[1])
    steps, scale = _in_bytes(blocks)
    restored = stage.op("Mul", stage.cast(stage.constant(steps, np.int8)), stage.constant(scale))
    return stage.op("Reshape", restored, stage.integers(matrix.shape))


def _in_bytes(matrix: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Return whole steps, and their size along axis 1. That makes the file a quarter as large.

    Only storage is in bytes. Arithmetic in bytes would decide differently on different processors.
    """
    scale = abs(matrix).max(1, keepdims=True).clip(1e-12) / 127
    steps = matrix / scale
    return np.rint(steps, out=steps).astype(np.int8), scale
