"""Checks a request against what is in force, in whichever protocol it came."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.common.errors import InputError, Spelling, quoted
from demur.policy.changes import rows_matching_file
from demur.policy.cost import Costs
from demur.policy.tied import check_switchable
from demur.runtime.explain.reasons import check_explain
from demur.serve._deciding.contract import MAX_VALUES
from demur.serve._http.bodies import in_service_words
from demur.serve._state.worker import InForce

TensorInputs = dict[str, NDArray[Any]]

# So much is decided and worded in about a millisecond, which is not worth a thread.
_FEW_ROWS, _FEW_VALUES = 128, 2000
_FEW_CHARACTERS, _FEW_CHARACTERS_TO_EMBED = 10_000, 100


@dataclass(slots=True)
class CheckedRows:
    """A request, ready to be decided.

    Attributes:
        kept: the cells of those columns that the cost or the log needs.
        named_cost: the one cost of all rows as the caller knows it, without the reviewers' error.
        by_file_policy: for all rows or each, whether it is decided as the model file itself would.
        is_light: whether it may be decided on the event loop.
    """

    now: InForce
    inputs: Inputs | TensorInputs
    n_rows: int
    kept: dict[str, list[Any]]
    cost: Costs
    named_cost: float | None
    by_file_policy: bool | NDArray[Any]
    probabilities: bool
    n_reasons: int
    is_light: bool


def check_rows(
    now: InForce,
    inputs: Inputs | TensorInputs,
    kept: dict[str, list[Any]],
    *,
    cost: Any,
    probabilities: bool,
    explain: int | None,
    bad_rows: str,
) -> CheckedRows:
    card = now.card
    n_rows = len(inputs if isinstance(inputs, Inputs) else next(iter(inputs.values())))
    if probabilities:
        check_switchable(card, "this model has no probabilities")
    for column in now.required_columns:
        if n_rows and column not in kept:
            use = "the ID for the log" if column == now.id_column else "which the log keeps"
            raise InputError(f"the rows lack the column {quoted(column)}, {use}.")
    n_reasons = check_explain(explain, card) if explain else 0
    n_values = check_size(card, n_rows, probabilities=probabilities, n_reasons=n_reasons)

    unreadable = inputs.unreadable if isinstance(inputs, Inputs) and bad_rows == "reject" else None
    if isinstance(inputs, Inputs) and inputs.faults:
        word_faults(inputs, in_service_words)
    policy, named = now.policy, None
    by_file_policy: bool | NDArray[Any] = now.by_file_policy
    if cost is None and (name := policy.stake_in_force):
        stakes = [{name: cell} for cell in kept[name]] if name in kept else [{}] * n_rows
        costs = policy.costs(stakes, unreadable)
    elif cost is None:
        costs, named = policy.costs_at(None), policy.cost
    else:
        costs = policy.given(cost, n_rows)
        named = float(cost) if isinstance(costs, float) else None
        if now.recorder or card.guarantee:
            by_file_policy = rows_matching_file(policy, costs, None)
    is_light = (
        not n_reasons
        and n_rows <= _FEW_ROWS
        and n_values <= _FEW_VALUES
        and _is_brief(card, inputs)
    )
    options = probabilities, n_reasons, is_light
    return CheckedRows(now, inputs, n_rows, kept, costs, named, by_file_policy, *options)


def _is_brief(card: Card, inputs: Inputs | TensorInputs) -> bool:
    if not isinstance(inputs, Inputs):
        return False
    has_text_model = card.training and card.training.has_text_model
    limit = _FEW_CHARACTERS_TO_EMBED if has_text_model else _FEW_CHARACTERS
    return not card.kinds or sum(map(len, inputs.categories.ravel().tolist())) <= limit


def word_faults(inputs: Inputs, spell: Spelling) -> None:
    """Have the `detail` of each unreadable row name options as its reader knows them."""
    for fault in reversed(inputs.faults):
        detail = InputError(*fault.words, column=fault.column).worded(spell)
        inputs.unreadable[fault.row or 0] = detail.removesuffix(".")


def check_size(card: Card, n_rows: int, *, probabilities: bool = False, n_reasons: int = 0) -> int:
    """How many values a request makes the service work out, if they are within the limit."""
    n_a_row, what = 1, ""
    if probabilities or card.shortlist:
        n_a_row, what = len(card.classes), "probabilities" if probabilities else "shortlists"
    if n_reasons and (n_columns := len(card.numbers) + len(card.categories)) > n_a_row:
        n_a_row, what = n_columns, "reasons"
    if n_rows * n_a_row > MAX_VALUES:
        raise InputError(
            f"with {what}, a request to this model may hold at most {MAX_VALUES // n_a_row:,} "
            f"rows, got {n_rows:,}. Split it, or use `demur score`."
        )
    return n_rows * n_a_row


def unknown_categories(card: Card, inputs: Inputs | TensorInputs) -> dict[int, list[str]]:
    """The columns whose category training did not see, for each row that has any."""
    found: dict[int, list[str]] = {}
    if isinstance(inputs, Inputs):
        for name in inputs.unknown:
            known = {"", *card.known_categories[name]}
            for row, text in enumerate(inputs.categories[:, card.categories.index(name)]):
                if text not in known:
                    found.setdefault(row, []).append(name)
    return found
