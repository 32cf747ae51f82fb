"""Rules that demand a review: reading one, and the columns that only rules need."""

import re
from collections.abc import Sequence

from demur.card.columns import Kind
from demur.card.promises import Rule
from demur.card.schema import Card
from demur.columns.kinds import column_of
from demur.columns.kinds.category import Category
from demur.columns.kinds.number import Number
from demur.columns.kinds.quantity import Quantity
from demur.common.errors import InputError, Option, listed, notices, quoted, suggestion
from demur.tables.cells import PLAIN_NUMBER
from demur.tables.table import fold

_WORDS = r"""\s*(?:"([^"]*)"|'([^']*)'|`([^`]*)`|%s)\s*"""
_RULE = re.compile(_WORDS % r"([^<>=!]+?)" + "(>=|<=|==|!=|>|<|=)" + _WORDS % r"([^<>=]+?)")
_EQUALITIES = ("==", "!=")
_GROUPED = re.compile(r"-?\d{1,3}([,_ ]\d{3})+(\.\d+)?")


def with_rules(card: Card, texts: Sequence[str]) -> Card:
    """The card with these rules in place of its own, and with the columns that they need."""
    if isinstance(texts, str):
        texts = [texts]
    card = scored_card(card)
    if texts and card.interface == "tensor":
        raise InputError(Option("always_review"), " needs a model of a table, not of tensors.")
    parsed = [_parsed(text) for text in texts]
    # Orderings first, so that a column which is both ordered and matched is numeric.
    for name, comparison, _ in sorted(parsed, key=lambda rule: rule[1] in _EQUALITIES):
        if not any(fold(name) == fold(own) for own in card.numbers + card.categories):
            is_stake = fold(name) == fold(card.stake_column or "")
            card = _with_column(card, name, is_number=is_stake or comparison not in _EQUALITIES)
    rules = [_settled(card, *each) for each in parsed]
    known = dict(card.known_categories)
    for rule in rules:
        if rule.column in card.rule_columns and isinstance(rule.value, str):
            known[rule.column] = list(dict.fromkeys([*known[rule.column], rule.value]))
    return card.replace(always_review=rules, known_categories=known)


def scored_card(card: Card) -> Card:
    """The card without its rules, and so with only the columns that the scorer reads."""
    if not (card.always_review or card.rule_columns):
        return card
    gone = card.rule_columns
    changes = {
        "numbers": [name for name in card.numbers if name not in gone],
        "categories": [name for name in card.categories if name not in gone],
        "known_categories": {n: x for n, x in card.known_categories.items() if n not in gone},
    }
    return card.replace(**changes, always_review=[], rule_columns=[])


def as_typed(rule: Rule) -> str:
    """Text from which `with_rules` reads this rule again."""

    def enclosed(text: str) -> str:
        mark = next((mark for mark in "\"'`" if mark not in text), "")
        return f"{mark}{text}{mark}"

    value = enclosed(rule.value) if isinstance(rule.value, str) else repr(rule.value)
    return f"{enclosed(rule.column)} {rule.comparison} {value}"


def rule_details(card: Card) -> list[str]:
    """The `detail` of a row for each value of the graph's output `rule`."""
    return [*map(str, card.always_review), f"accept only {', '.join(card.accept_only)}"]


def accepted_classes(card: Card, names: Sequence[str]) -> list[str]:
    names = [names] if isinstance(names, str) else list(map(str, names))
    for name in names:
        check_class(name, card.classes)
    return [] if set(names) == set(card.classes) else [c for c in card.classes if c in names]


def check_class(name: str, classes: list[str], place: str = "") -> None:
    if name not in classes:
        hint = suggestion(name, classes) or f" The classes are {listed(classes)}."
        raise InputError(f"{place}{quoted(name)} is not a class of this model.{hint}")


def _parsed(text: str) -> tuple[str, str, str]:
    if not (found := _RULE.fullmatch(text)) or not found[0].strip():
        raise InputError(
            'a rule is one comparison of a column with a value, such as "amount > 50000" or '
            f'"region == north", got {quoted(text)}. Quote a name or value that holds <, > or =.'
        )
    name, comparison, value = (part for part in found.groups() if part is not None)
    return name.strip(), "==" if comparison == "=" else comparison, value.strip()


def _with_column(card: Card, name: str, *, is_number: bool) -> Card:
    if not name or fold(name) == fold(card.target):
        raise InputError(f"a rule needs a column that new rows have, got {quoted(name)}.")
    left_out = {fold(own): own for own in (card.training.left_out if card.training else ())}
    if fold(name) not in left_out:
        hint = suggestion(name, [*card.numbers, *card.categories, *left_out.values()])
        notices.warning("The column %s is new: every row must now have it.%s", quoted(name), hint)
    name = left_out.get(fold(name), name)
    changes: dict[str, object] = {"numbers": [*card.numbers, name]}
    if not is_number:
        known: dict[str, list[str]] = {**card.known_categories, name: []}
        changes = {"categories": [*card.categories, name], "known_categories": known}
    return card.replace(**changes, rule_columns=[*card.rule_columns, name])


def _settled(card: Card, name: str, comparison: str, value: str) -> Rule:
    """The rule with the card's own name for its column, and its value as that column reads it."""
    names = card.numbers + card.categories
    name = name if name in names else next(own for own in names if fold(own) == fold(name))
    column = column_of(card, name)
    read: str | float | None = None
    if isinstance(column, Category) and comparison in _EQUALITIES:
        read = _category(card, column, value)
    elif isinstance(column, Number | Quantity) or column.kind.name == "code":
        read = _number(column.name, column.kind, value)
    if read is None:
        can = "== or !=" if isinstance(column, Category) else "no comparison"
        raise InputError(f"{quoted(name)} is not numeric, so a rule can use {can} on it.")
    return Rule.model_validate({"column": name, "comparison": comparison, "value": read})


def _category(card: Card, column: Category, value: str) -> str:
    text = column.vocabulary.text(value)
    if text and text not in column.known and column.name not in card.rule_columns:
        unseen = f"{quoted(value)} is not a category that training saw in {quoted(column.name)}."
        hint = suggestion(value, column.known)
        if card.interface == "numeric" or fold(text) in map(fold, column.known):
            raise InputError(unseen + hint)
        notices.warning("%s%s", unseen, hint)
    return text


def _number(name: str, kind: Kind, value: str) -> float:
    for unit in sorted(filter(None, kind.spelling.split("|")), key=len, reverse=True):
        value = value.removeprefix(unit).removesuffix(unit).strip()
    if re.match(PLAIN_NUMBER, value) and abs(float(value)) < 1e300:
        return float(value)
    hint = " Leave out the thousands marks." * bool(_GROUPED.fullmatch(value))
    raise InputError(f"a rule compares {quoted(name)} with a number, got {quoted(value)}.{hint}")
