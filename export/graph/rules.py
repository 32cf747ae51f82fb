"""The part of the rejector that applies the card's rules, and the columns that only they read."""

from functools import reduce

import numpy as np
from onnx import GraphProto

from demur.card.interfaces import has_strings
from demur.card.promises import Rule
from demur.card.schema import Card
from demur.columns.kinds import column_of
from demur.columns.kinds.category import FIRST_KNOWN, Category
from demur.columns.kinds.quantity import Quantity
from demur.export.graph.interface import (
    codes,
    input_columns,
    is_one_of,
    number_type,
    raw_numbers,
    table_inputs,
)
from demur.export.graph.kinds.base import RawColumns
from demur.export.graph.kinds.quantity import value_of
from demur.export.graph.stage import Stage, remove_stage
from demur.export.graph.strings import matches
from demur.policy.rules import matching_categories, scored_card
from demur.policy.spellings import other_categories, plausible_spellings
from demur.policy.stake_input import stake_input
from demur.tables.arrays import from_texts
from demur.tables.numbers import as_numbers

_SELECTION = "selection"
_OPERATORS = {">": "Greater", ">=": "GreaterOrEqual", "<": "Less", "<=": "LessOrEqual"}


def first_rule(stage: Stage, card: Card, class_index: str) -> str:
    """Return int64 [rows]: the position among `rule_details` of the first rule met, or -1."""
    by_class = np.full(len(card.classes), -1)
    if card.accept_only:
        by_class[~np.isin(card.classes, card.accept_only)] = len(card.always_review)
    by_class[np.isin(card.classes, card.retired_guesses)] = len(card.always_review) + 1
    rule = stage.op("Gather", stage.integers(by_class), class_index)
    for at, each in reversed(list(enumerate(card.always_review))):
        is_text = isinstance(each.values[0], str)
        is_met = (_category_meets if is_text else _number_meets)(stage, card, each)
        rule = stage.op("Where", is_met, stage.integers(at), rule)
    return rule


def takes_text_apart(card: Card) -> bool:
    """Whether a rule or the stake needs the operators on strings that only a later opset has."""
    has_pattern = any(rule.takes_other_spellings for rule in card.always_review)
    return has_strings(card) and (has_pattern or stake_input(card) in card.categories)


def _category_meets(stage: Stage, card: Card, rule: Rule) -> str:
    column = column_of(card, rule.column)
    assert isinstance(column, Category)
    if rule.takes_other_spellings and has_strings(card):
        cells = RawColumns(stage, card).text(rule.column)
        is_met = matches(stage, cells, plausible_spellings(str(rule.value), column))
        if others := other_categories(str(rule.value), column):
            return stage.op("And", is_met, stage.op("Not", is_one_of(stage, card, column, others)))
        return is_met
    candidates = [*column.lookup, *map(str, rule.values)]
    is_named = is_one_of(stage, card, column, matching_categories(rule, column, candidates))
    return is_named if rule.comparison == "==" else stage.op("Not", is_named)


def _number_meets(stage: Stage, card: Card, rule: Rule) -> str:
    number, operator = number_in(stage, card, rule.column), _OPERATORS.get(rule.comparison, "Equal")
    compared = [
        stage.op(operator, number, stage.constant(value, number_type(card)))
        for value in rule.values
    ]
    holds = reduce(lambda a, b: stage.op("Or", a, b), compared)
    if rule.comparison == "!=":
        holds = stage.op("Not", holds)
    return stage.op("Or", holds, stage.op("IsNaN", stage.cast(number)))


def number_in(stage: Stage, card: Card, name: str) -> str:
    """Return [rows] of `number_type`: a column's values, with NaN where a cell is no number."""
    column = column_of(card, name)
    if name in card.numbers:
        return stage.column(raw_numbers(stage, card), card.numbers.index(name))
    if has_strings(card):
        return value_of(RawColumns(stage, card), Quantity(name, column.kind, [], column.familiar))
    values = np.append([np.nan] * FIRST_KNOWN, as_numbers(from_texts(column.known)))
    by_code = stage.constant(np.where(np.isfinite(values), values, np.nan), number_type(card))
    return stage.op("Gather", by_code, stage.flat(codes(stage, card, [name])))


def remove_selection(graph: GraphProto, card: Card) -> None:
    """Undo `select_scored`, so that the graph's inputs are those of `scored_card(card)` again."""
    prefix = Stage(_SELECTION).prefix
    sources = {n.output[0]: n.input[0] for n in graph.node if n.name.startswith(prefix)}
    remove_stage(graph, _SELECTION)
    _rename_inputs(graph, sources)
    if card.rule_columns:
        _declare_inputs(graph, scored_card(card))


def select_scored(graph: GraphProto, card: Card, opset: int) -> None:
    """Widen the inputs by the rules' own columns, and hand the scorer only those that it knows."""
    if not card.rule_columns:
        return
    stage, selected = Stage(_SELECTION, opset), {}
    for name, columns in input_columns(card).items():
        scored = [at for at, column in enumerate(columns) if column not in card.rule_columns]
        if 0 < len(scored) < len(columns):
            selected[name] = stage.op("Gather", name, stage.integers(scored), axis=1)
    _rename_inputs(graph, selected)
    later = list(graph.node)
    del graph.node[:]
    stage.append_to(graph)
    graph.node.extend(later)
    _declare_inputs(graph, card)


def _rename_inputs(graph: GraphProto, names: dict[str, str]) -> None:
    for node in graph.node if names else ():
        node.input[:] = [names.get(name, name) for name in node.input]


def _declare_inputs(graph: GraphProto, card: Card) -> None:
    cost = [value for value in graph.input if value.name == "cost"]
    del graph.input[:]
    graph.input.extend([*table_inputs(card), *cost])
