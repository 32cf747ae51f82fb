"""Rules that demand a review: reading them, and the columns that only rules need."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace

from demur.card.columns import Kind
from demur.card.interfaces import check_takes_tables, has_strings
from demur.card.promises import Rule
from demur.card.schema import Card
from demur.columns.kinds import column_of
from demur.columns.kinds.category import Category
from demur.columns.kinds.number import Number
from demur.columns.kinds.quantity import Quantity
from demur.common.errors import InputError, Option, listed, notices, quoted, suggestion
from demur.policy.spellings import other_categories, plausible_spellings
from demur.tables.cells import NULL_WORDS, PLAIN_NUMBER
from demur.tables.table import fold

_QUOTED = r""""[^"]*"|'[^']*'|`[^`]*`"""
_RULE = re.compile(rf"\s*({_QUOTED}|[^<>=!]+?)\s*(>=|<=|==|!=|>|<|=)((?:{_QUOTED}|[^<>=])+)")
_COMMAS = ",\uff0c\ufe50\u060c"  # also full-width, small and Arabic
_LIST_MARKS = ";\uff1b\ufe54\u061b|\uff5c\u3001\uff64\ufe51\n"  # also ideographic commas
_BRACKETS = ("[]", "()", "{}", "\uff3b\uff3d", "\uff08\uff09", "\uff5b\uff5d", "\u3010\u3011")
_SEPARATOR = rf"[{_COMMAS}{_LIST_MARKS}]+|\s(?i:or)\s"
_ITEM = re.compile(rf"\s*({_QUOTED}|.*?)\s*(?:{_SEPARATOR}|$)")
_WEAK_SEPARATOR = re.compile(r"\s*[/&+\uff0f\u30fb]\s*|\s+(?:and\s+)?")
_CODES = re.compile(r"[A-Z\d]{1,3}([\s\u30fb]+(and\s+)?[A-Z\d]{1,3})+|[^/]+(/[^/]+)+")
_EQUALITIES = ("==", "!=")
_GROUPED = re.compile(r"-?\d{1,3}([,_ ]\d{3})+(\.\d+)?")


@dataclass(frozen=True)
class _Draft:
    """A rule before it is fitted to a card. `values` is None until `typed` has been split."""

    column: str
    comparison: str
    needs_number: bool
    typed: str = ""
    values: list[str] | None = None


def with_rules(card: Card, rules: Sequence[str | Rule]) -> Card:
    """Return the card with these rules in place of its own, and with the columns that they need.

    A rule is either text as a user typed it, or a rule of another card.
    """
    if isinstance(rules, str):
        rules = [rules]
    card = scored_card(card)
    if rules:
        check_takes_tables(card, Option("always_review"))
    drafts = [_parsed(rule) if isinstance(rule, str) else _redrafted(rule) for rule in rules]
    # Numbers first, so that a column which is both ordered and matched is numeric.
    for draft in sorted(drafts, key=lambda draft: not draft.needs_number):
        if fold(draft.column) not in map(fold, card.columns):
            card = _with_column(card, draft)
    fitted = [rule for draft in drafts for rule in _fitted(card, draft)]
    known = dict(card.known_categories)
    for rule in fitted:
        if rule.column in card.rule_columns and rule.column in known:
            named = [str(value) for value in rule.values if value]
            known[rule.column] = list(dict.fromkeys(known[rule.column] + named))
    return card.replace(always_review=fitted, known_categories=known)


def scored_card(card: Card) -> Card:
    """Return the card without its rules, and so with only the columns that the scorer reads."""
    if not (card.always_review or card.rule_columns):
        return card
    gone = card.rule_columns
    return card.replace(
        numbers=[name for name in card.numbers if name not in gone],
        categories=[name for name in card.categories if name not in gone],
        known_categories={n: x for n, x in card.known_categories.items() if n not in gone},
        always_review=[],
        rule_columns=[],
    )


def rule_details(card: Card) -> list[str]:
    """Return the `detail` of a row for each value of the graph's output `rule`."""
    accept_only = f"accept only {', '.join(card.accept_only)}"
    return [*map(str, card.always_review), accept_only, "the best guess is a retired class"]


def matching_categories(rule: Rule, column: Category, texts: Sequence[str]) -> list[str]:
    """Return those texts that count as one of the values of a rule on a categorical column.

    Doubt leads to a review. So `==` takes any plausible spelling, and `!=` only the exact ones.
    """
    if rule.comparison == "!=":
        return [text for text in texts if text in rule.values]
    pattern = re.compile(plausible_spellings(str(rule.value), column))
    others = other_categories(str(rule.value), column)
    return [text for text in texts if pattern.fullmatch(text) and text not in others]


def accepted_classes(card: Card, names: Sequence[str]) -> list[str]:
    """Return the classes that `names` gives, singly or as lists, in the card's order."""
    accepted = []
    for name in [names] if isinstance(names, str) else map(str, names):
        accepted += [name] if name in card.classes else _items(name)
    for name in accepted:
        check_class(name, card.classes)
    return [name for name in card.classes if name in accepted]


def check_class(name: str, classes: list[str], place: str = "") -> None:
    if name not in classes:
        hint = suggestion(name, classes) or f" The classes are {listed(classes)}."
        raise InputError(f"{place}{quoted(name)} is not a class of this model.{hint}")


def _parsed(text: str) -> _Draft:
    if not (found := _RULE.fullmatch(text)) or not found[3].strip():
        raise InputError(
            'a rule is one comparison of a column with a value, such as "amount > 50000" or '
            f'"region == north", got {quoted(text)}. Quote a name or value that holds <, > or =.'
        )
    comparison = "==" if found[2] == "=" else found[2]
    return _Draft(_unquoted(found[1]), comparison, comparison not in _EQUALITIES, found[3].strip())


def _redrafted(rule: Rule) -> _Draft:
    is_number = not isinstance(rule.values[0], str)
    return _Draft(rule.column, rule.comparison, is_number, values=list(map(str, rule.values)))


def _unquoted(text: str) -> str:
    return (text[1:-1] if re.fullmatch(_QUOTED, text) else text).strip()


def _items(text: str) -> list[str]:
    """Return the values of a list such as `IR,KP`, `IR or KP` or `['IR', 'KP']`, or the one."""
    inner = text[1:-1] if text[:1] + text[-1:] in _BRACKETS else text
    items = [item for item in _ITEM.findall(inner) if item]
    is_list = len(items) > 1 or (items and re.fullmatch(_QUOTED, items[0]))
    return list(map(_unquoted, items)) if is_list else items or [text]


def _with_column(card: Card, draft: _Draft) -> Card:
    name = draft.column
    if not name or fold(name) == fold(card.target):
        raise InputError(f"a rule needs a column that new rows have, got {quoted(name)}.")
    left_out = {fold(own): own for own in (card.training.left_out if card.training else ())}
    is_stake = fold(name) == fold(card.stake_column or "")
    if draft.values is None and not (is_stake or fold(name) in left_out):
        hint = suggestion(name, [*card.columns, *left_out.values()])
        notices.warning("The column %s is new: every row must now have it.%s", quoted(name), hint)
    name = left_out.get(fold(name), name)
    card = card.replace(rule_columns=[*card.rule_columns, name])
    if draft.needs_number or is_stake:
        return card.replace(numbers=[*card.numbers, name])
    known = {**card.known_categories, name: []}
    return card.replace(categories=[*card.categories, name], known_categories=known)


def _fitted(card: Card, draft: _Draft) -> list[Rule]:
    """Return the rules for a draft, with the card's name for the column and values as it has them.

    `==` with a list becomes a rule for each value, so that `detail` names the one that was met.
    """
    names = card.columns
    if draft.column not in names:
        draft = replace(draft, column=next(n for n in names if fold(n) == fold(draft.column)))
    column = column_of(card, draft.column)
    values: list[str] | list[float]
    if isinstance(column, Category) and draft.comparison in _EQUALITIES:
        texts = draft.values or _typed_categories(draft.typed, column)
        values = [_category(card, column, text, draft) for text in texts]
    elif isinstance(column, Number | Quantity) or column.kind.name == "code":
        texts = draft.values or _typed_numbers(draft)
        values = [_number(column.name, column.kind, text) for text in texts]
    else:
        can = "== or !=" if isinstance(column, Category) else "no comparison"
        raise InputError(f"{quoted(column.name)} is not numeric, so a rule can use {can} on it.")
    is_one_rule = draft.comparison == "!=" and len(values) > 1
    keys = {"column": column.name, "comparison": draft.comparison}
    return [Rule.model_validate(keys | {"value": v}) for v in ([values] if is_one_rule else values)]


def _typed_categories(typed: str, column: Category) -> list[str]:
    if typed in column.known or typed in NULL_WORDS:
        return [typed]
    items = _items(typed)
    if len(items) > 1 or re.fullmatch(_QUOTED, typed):
        return items
    if set(parts := _WEAK_SEPARATOR.split(items[0])) <= set(column.known):
        return parts
    if _CODES.fullmatch(unicodedata.normalize("NFKC", items[0])):
        raise InputError(
            f"a rule's value must be one value or a list with commas, got {quoted(typed)}. "
            "If it is one value, put it in quotes."
        )
    return items


def _typed_numbers(draft: _Draft) -> list[str]:
    """A comma between digits may be a decimal or thousands mark, so it does not make a list."""
    if draft.needs_number or re.search(rf"\d[{_COMMAS}]\d", draft.typed):
        return [_unquoted(draft.typed)]
    return _items(draft.typed)


def _category(card: Card, column: Category, value: str, draft: _Draft) -> str:
    if draft.needs_number:  # the column was numeric in the model that the rule comes from
        value = value.removesuffix(".0")
    text = column.vocabulary.text(value)
    if text and text not in column.known and column.is_scored:
        unseen = f"{quoted(value)} is not a category that training saw in {quoted(column.name)}."
        hint = suggestion(value, column.known)
        is_mistyped = draft.values is None and fold(text) in map(fold, column.known)
        if is_mistyped or not has_strings(card):
            raise InputError(unseen + hint)
        notices.warning("%s%s", unseen, hint)
    return text


def _number(name: str, kind: Kind, value: str) -> float:
    for unit in sorted(filter(None, kind.spelling.split("|")), key=len, reverse=True):
        value = value.removeprefix(unit).removesuffix(unit).strip()
    if re.match(PLAIN_NUMBER, value) and abs(float(value)) < 1e300:
        return float(value)
    hint = ""
    if _GROUPED.fullmatch(value):
        hint = " Leave out the thousands marks."
    elif any(comma in value for comma in _COMMAS):
        hint = " Use a decimal point, and in a list for == or != a space after each comma."
    raise InputError(f"a rule compares {quoted(name)} with a number, got {quoted(value)}.{hint}")
