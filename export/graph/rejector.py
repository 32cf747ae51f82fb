"""The rejector stage: the one rule, applied to the tensor `scores` from wherever it came."""

from functools import reduce

from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper
from onnx.version_converter import ConvertError, convert_version

from demur.card.outputs import OUTPUT_TYPES, outputs_of, row_shape
from demur.card.schema import METADATA_KEY, Card, demur_version, parse_card
from demur.common.errors import InputError, listed
from demur.export.graph.confidence import add_best_guess
from demur.export.graph.costs import cost_of_each_row
from demur.export.graph.guard import infinite_input, unfamiliar_input
from demur.export.graph.rules import remove_selection, select_scored, takes_text_apart
from demur.export.graph.stage import (
    NOVELTY,
    SCORES,
    STRING_OPSET,
    Stage,
    import_ml_if_used,
    opset_of,
    prune,
    remove_stage,
    remove_unused_constants,
)
from demur.policy.stake_input import with_stake_input
from demur.policy.tied import only_cost

REJECTOR = "rejector"
_PREFIX = Stage(REJECTOR).prefix


def set_rejector(model: ModelProto, card: Card) -> None:
    """Give a graph that computes `scores` this card, and its rejector in place of any other.

    Outputs that a user or a later demur has added to a demur model are kept.
    """
    if takes_text_apart(card) and opset_of(model) < STRING_OPSET:
        _raise_opset(model)
    graph, card = model.graph, with_stake_input(card)
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    has_card = METADATA_KEY in metadata
    added_outputs = [out for out in graph.output if has_card and out.name not in OUTPUT_TYPES]
    remove_stage(graph, REJECTOR)
    if has_card:
        remove_selection(graph, parse_card(metadata[METADATA_KEY], "the model"))
    select_scored(graph, card, opset_of(model))
    added_nodes = _take_readers_of_outputs(graph)
    read = [name for node in (*graph.node, *added_nodes) for name in node.input]
    rejector = GraphProto()
    _rejector_stage(card, opset_of(model)).append_to(rejector)
    prune(rejector, list(OUTPUT_TYPES))  # the guard needs only some parts of the dates it parses
    graph.MergeFrom(rejector)
    graph.node.extend(added_nodes)
    import_ml_if_used(model)

    if all(value.name != "cost" for value in graph.input):
        graph.input.append(helper.make_tensor_value_info("cost", TensorProto.FLOAT, ["costs"]))
    if added_outputs:
        _check_kept(graph, added_outputs, read)
    del graph.output[:]
    for name in outputs_of(card):
        kind = TensorProto.DataType.Value(OUTPUT_TYPES[name])
        shape: list[str | int] = ["rows", *row_shape(card, name)]
        graph.output.append(helper.make_tensor_value_info(name, kind, shape))
    graph.output.extend(added_outputs)
    remove_unused_constants(graph)  # raising the opset adds some for the old rejector
    card = card.replace(demur_version=demur_version(), format=card.oldest_format)
    helper.set_model_props(model, metadata | {METADATA_KEY: card.model_dump_json()})


def _raise_opset(model: ModelProto) -> None:
    try:
        converted = convert_version(model, STRING_OPSET)
    except (ConvertError, RuntimeError) as error:
        raise InputError(
            f"this rule or stake needs opset {STRING_OPSET}, to which this model cannot be "
            f"upgraded. Export its source with that opset. ({str(error).strip()[-200:]})"
        ) from None
    del converted.graph.value_info[:]  # the inferred shapes, which a new rejector would outdate
    model.CopyFrom(converted)
    needed = helper.find_min_ir_version_for([helper.make_opsetid("", STRING_OPSET)])
    model.ir_version = max(model.ir_version, needed)


def _take_readers_of_outputs(graph: GraphProto) -> list[NodeProto]:
    """The nodes that depend on a rejector's outputs, and so have to follow the next one too."""
    late, positions = set(OUTPUT_TYPES), []
    for at, node in enumerate(graph.node):
        if late.intersection(node.input):
            late.update(node.output)
            positions.append(at)
    return [graph.node.pop(at) for at in reversed(positions)][::-1]


def _check_kept(graph: GraphProto, outputs: list[ValueInfoProto], read: list[str]) -> None:
    """The names inside a rejector mean something else in the next one."""
    present = {name for node in graph.node for name in node.output}
    present |= {"", *(value.name for value in (*graph.input, *graph.initializer))}
    needed = [out.name for out in outputs] + read
    if lost := [name for name in needed if name not in present or name.startswith(_PREFIX)]:
        raise InputError(
            f"this model has outputs that demur does not know, {listed(o.name for o in outputs)}, "
            f"and changing it would lose {listed(lost)}, which they need. Upgrade demur, or change "
            "the model as it was before they were added."
        )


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
    guess = add_best_guess(stage, card, scores)

    never = stage.op("Xor", broken, broken)
    stage.op("Identity", either([never, *unfamiliar_input(stage, card)]), output="unfamiliar")
    distrusted = either([broken, "unfamiliar", *infinite_input(stage, card)])
    stage.op("Where", distrusted, zero, guess.confidence, output="confidence")

    # Acceptance is computed and then negated, so that a NaN cost rejects.
    cost = cost_of_each_row(stage, card, guess.class_index)
    confident = stage.op("Greater", "confidence", stage.op("Sub", one, cost))
    cost_is_valid = (
        stage.op("LessOrEqual", "cost", one)
        if only_cost(card) is None
        else stage.op("Equal", "cost", stage.constant(card.cost))
    )
    lowest = stage.constant(-card.reviewer_error)
    cost_is_valid = stage.op("And", cost_is_valid, stage.op("GreaterOrEqual", "cost", lowest))
    stage.op("Not", stage.op("And", confident, cost_is_valid), output="rejected")

    stage.op("Identity", guess.class_index, output="class_index")
    if guess.probabilities:
        stage.op("Identity", guess.probabilities, output="probabilities")
    if card.topic_columns:
        stage.op("Identity", NOVELTY, output="novelty")
    if "prediction" in outputs_of(card):
        word = stage.op("Where", "rejected", stage.integers(len(card.classes)), "class_index")
        words = stage.constant([*card.classes, card.reject_label], object)
        stage.op("Gather", words, word, output="prediction")
    return stage
