"""`rebuild`: another rejector on the scorer of a demur file, without torch or the training rows."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import onnx
from numpy.typing import NDArray

from demur._card import Card, choose_reject_label
from demur._cost import check_cost, why_tied
from demur._errors import InputError, check_choice, notices
from demur._files import FilePath, check_output
from demur._model import Model, runner_of
from demur._runner import Runner
from demur._table.dialect import CsvFormat
from demur._table.sources import Data
from demur.export._numeric import make_numeric
from demur.export._prices import read_prices
from demur.export._prior import estimate_prior, stated_prior
from demur.export._rejector import set_rejector
from demur.export._saving import graph_of, save_checked


def rebuild(
    model: Model | FilePath,
    output: FilePath,
    *,
    cost: float | None = None,
    reject_label: str | None = None,
    prior: Mapping[str, float] | None = None,
    adapt_to: Data | None = None,
    cost_matrix: Data | None = None,
    unfamiliar: Literal["reject", "accept"] | None = None,
    numeric_only: bool = False,
    csv: CsvFormat | None = None,
) -> Model:
    """Write a model with a changed rejector. An option that is not given keeps its value.

    Args:
        cost: the default cost.
        reject_label: the word for a rejection.
        prior: the share of each class among future rows.
        adapt_to: a table of future rows, from which those shares are estimated. No labels needed.
        cost_matrix: a table with the columns actual, predicted and price. It needs `cost`, which
            is then a fraction of the dearest price.
        unfamiliar: "accept" stops rejecting rows for being unlike the training rows.
        numeric_only: give the model one float32 input, for runtimes without strings or float64.
            There is no way back to the table interface.
        csv: settles what the CSV file `adapt_to` leaves ambiguous.
    """
    check_output(output, [adapt_to, cost_matrix])
    runner = runner_of(model)
    card, graph = runner.card, graph_of(runner)
    if card.cost_is_fixed and not (prior is None and adapt_to is None and cost_matrix is None):
        raise InputError(f"a prior or a cost matrix needs probabilities, but {why_tied(card)}")

    changes: dict[str, Any] = {}
    if cost is not None:
        changes["cost"] = check_cost(cost, card)
    if reject_label is not None:
        changes["reject_label"] = choose_reject_label(card.classes, reject_label)
    if unfamiliar is not None:
        check_choice("unfamiliar", unfamiliar, ("reject", "accept"))
        changes["unfamiliar"] = unfamiliar
    if cost_matrix is not None:
        if cost is None:
            raise InputError(
                "a cost matrix needs --cost: the price of a review over the dearest price in it."
            )
        changes["cost_matrix"] = read_prices(cost_matrix, card.classes)
    if prior is not None or adapt_to is not None:
        changes["adjusted_prior"] = _new_prior(graph, card, prior, adapt_to, csv)

    card = card.model_copy(update=changes)
    set_rejector(graph, card)
    rebuilt = save_checked(graph, output, make_numeric(graph, card) if numeric_only else None)
    if card.validation and {"cost_matrix", "adjusted_prior"} & changes.keys():
        notices.info("The confidence has changed: evaluate the model again, and repeat any tuning.")
    return rebuilt


def _new_prior(
    graph: onnx.ModelProto,
    card: Card,
    shares: Mapping[str, float] | None,
    rows: Data | None,
    csv: CsvFormat | None,
) -> list[float] | None:
    """Always against the training prior, so that adjustments do not pile up. None if it is that."""
    if shares is not None and rows is not None:
        raise InputError("give a prior or rows to adapt to, not both.")
    if card.class_prior is None or min(card.class_prior) <= 0:
        raise InputError(
            "a new prior needs the old one, and this model does not know every class's share. "
            "Wrap its source again with calibration rows of every class."
        )
    trained = np.array(card.class_prior)
    if shares is not None:
        prior = stated_prior(shares, card.classes, trained)
    else:
        prior = estimate_prior(_unadjusted_probabilities(graph, card, rows, csv), trained)
    return None if np.allclose(prior, trained, rtol=1e-6, atol=0) else prior.tolist()


def _unadjusted_probabilities(
    graph: onnx.ModelProto, card: Card, rows: Data, csv: CsvFormat | None
) -> NDArray[np.float32]:
    set_rejector(graph, card.model_copy(update={"adjusted_prior": None, "unfamiliar": "reject"}))
    decisions = Model(Runner(graph.SerializeToString(), "the model")).predict(rows, csv=csv)
    assert decisions.probabilities is not None  # a tied model was refused
    familiar = decisions.probabilities[decisions.reason != "unfamiliar"]
    if not len(familiar):
        raise InputError("the table to adapt to has no rows that are familiar to this model.")
    if len(familiar) < 50 * len(card.classes):
        notices.warning("Class shares estimated from %d rows are rough.", len(familiar))
    return familiar
