"""The rejector stage: the one rule, applied to the tensor `scores` from wherever it came."""

from functools import reduce

from onnx import ModelProto, TensorProto, helper

from demur._card import METADATA_KEY, Card
from demur._outputs import OUTPUT_TYPES, outputs_of
from demur.export._confidence import add_belief
from demur.export._graph import SCORES, Stage, import_ml_if_used, opset_of, remove_stage
from demur.export._guard import infinite_input, unfamiliar_input

REJECTOR = "rejector"
OUTPUTS = OUTPUT_TYPES


def set_rejector(model: ModelProto, card: Card) -> None:
    """Give a graph that computes `scores` this card, and its rejector in place of any other."""
    graph = model.graph
    remove_stage(graph, REJECTOR)
    stage = _rejector_stage(card, opset_of(model))
    stage.append_to(graph)
    import_ml_if_used(model)

    if all(value.name != "cost" for value in graph.input):
        graph.input.append(helper.make_tensor_value_info("cost", TensorProto.FLOAT, ["costs"]))
    del graph.output[:]
    for name in outputs_of(card):
        kind = TensorProto.DataType.Value(OUTPUT_TYPES[name])
        shape: list[str | int] = (
            ["rows", len(card.classes)] if name == "probabilities" else ["rows"]
        )
        graph.output.append(helper.make_tensor_value_info(name, kind, shape))
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    helper.set_model_props(model, metadata | {METADATA_KEY: card.model_dump_json()})


def _rejector_stage(card: Card, opset: int) -> Stage:
    stage = Stage(REJECTOR, opset)
    zero, one = stage.constant(0), stage.constant(1)

    def either(flags: list[str]) -> str:
        return reduce(lambda a, b: stage.op("Or", a, b), flags)

    # ReduceMax and ArgMax can pass over a NaN, so it is looked for first.
    is_nan = stage.op("IsNaN", SCORES)
    broken = stage.any(is_nan)
    scores = stage.op("Where", is_nan, zero, SCORES)
    scores = stage.op("Clip", scores, stage.constant(-1e30), stage.constant(1e30))
    belief = add_belief(stage, card, scores)

    never = stage.op("Xor", broken, broken)
    stage.op("Identity", either([never, *unfamiliar_input(stage, card)]), output="unfamiliar")
    distrusted = either([broken, "unfamiliar", *infinite_input(stage, card)])
    stage.op("Where", distrusted, zero, belief.confidence, output="confidence")

    # Acceptance is computed and then negated, so that a NaN cost rejects.
    confident = stage.op("Greater", "confidence", stage.op("Sub", one, "cost"))
    cost_is_valid = (
        stage.op("Equal", "cost", stage.constant(card.cost))
        if card.cost_is_fixed
        else stage.op("LessOrEqual", "cost", one)
    )
    cost_is_valid = stage.op("And", cost_is_valid, stage.op("GreaterOrEqual", "cost", zero))
    stage.op("Not", stage.op("And", confident, cost_is_valid), output="rejected")

    stage.op("Identity", belief.class_index, output="class_index")
    if belief.probabilities:
        stage.op("Identity", belief.probabilities, output="probabilities")
    if card.interface != "numeric":
        word = stage.op("Where", "rejected", stage.integers(len(card.classes)), "class_index")
        words = stage.constant([*card.classes, card.reject_label], object)
        stage.op("Gather", words, word, output="prediction")
    return stage
