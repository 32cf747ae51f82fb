"""`fit`: a table in, a trained model out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from torch import nn

from demur._card import Card, Training
from demur._cost import check_share
from demur._errors import InputError, notices, quoted
from demur._files import FilePath
from demur._inputs import Inputs
from demur._table.dialect import CsvFormat
from demur._table.sources import Data, read_table
from demur._table.writing import check_table_output, write_table
from demur.train._encoding import Scaling
from demur.train._ensemble import fit_ensemble
from demur.train._influence import giveaways, influence
from demur.train._options import check_recipe, choose_device, training_cost
from demur.train._paper import fit_paper
from demur.train._prepare import Split, prepare
from demur.train._roles import CATEGORY, NUMBER
from demur.train._validation import budget_cost, validate

_N_INFLUENTIAL = 10


@dataclass(frozen=True, eq=False)
class Trained:
    """What `fit` returns and `demur.export.to_onnx` takes. `card` says what was measured."""

    card: Card
    _network: nn.Module = field(repr=False)
    _scaling: Scaling = field(repr=False)
    _sample: Inputs = field(repr=False)


def fit(
    data: Data,
    target: str,
    *,
    cost: float | None = None,
    max_reject: float | None = None,
    loss: str = "ce",
    preset: str = "standard",
    beta: float | str | None = None,
    seed: int = 0,
    numeric: Sequence[str] = (),
    categorical: Sequence[str] = (),
    ignore: Sequence[str] = (),
    group: str | None = None,
    time: str | None = None,
    holdout: tuple[float, FilePath] | None = None,
    reject_label: str | None = None,
    device: Literal["auto", "cpu", "cuda"] = "auto",
    csv: CsvFormat | None = None,
    progress: Callable[[float], None] | None = None,
) -> Trained:
    """Train a classifier with a rejector.

    Args:
        data: a path, a pandas, polars or Arrow table, or a list of dicts.
        target: the column that holds the class.
        cost: the price of a rejection over the price of a mistake. The default is 0.1.
        max_reject: pick the cost that rejects at most this share of the validation rows.
        loss: one of the nine in docs/method.md.
        preset: "fast", "standard", "best" or "paper".
        beta: for APC and MPC, a number or "acc", "rej" or "mean". By default validation picks.
        numeric, categorical, ignore: columns whose role is not to be inferred.
        group: a column whose rows must stay in one fold, such as a customer.
        time: a column by which validation rows must be later than training rows.
        holdout: a share of the rows to set aside by the same rule, and the file to write it to.
        reject_label: the word for a rejection.
        csv: settles what a CSV file leaves ambiguous.
        progress: called now and then with the share of the fitting that is done.
    """
    check_recipe(loss, preset, beta, seed)
    cost = training_cost(loss, cost, max_reject)
    chosen_device = choose_device(device)
    if group is not None and time is not None:
        raise InputError("give a group column or a time column, not both.")
    if holdout is not None:
        if not isinstance(holdout, tuple | list) or len(holdout) != 2:
            raise InputError(f"holdout must be a fraction and a file, got {quoted(holdout)}.")
        check_share("the holdout fraction", holdout[0])
        check_table_output(holdout[1], [data])

    prepared = prepare(
        read_table(data, csv),
        target,
        {NUMBER: numeric, CATEGORY: categorical, "ignored": ignore},
        Split(group=group, time=time, holdout=holdout[0] if holdout else None, seed=seed),
        loss=loss,
        cost=cost,
        reject_label=reject_label,
    )
    card, rows = prepared.card, prepared.rows
    columns = card.numbers + card.categories
    for at in giveaways(rows):
        notices.warning(
            "The column %s alone nearly gives the target away. If it is not known before the "
            "decision is made, it is a leak: leave it out with --ignore.",
            quoted(columns[at]),
        )

    fit_scorer = fit_paper if preset == "paper" else partial(fit_ensemble, preset=preset)
    scorer = fit_scorer(
        rows,
        loss=loss,
        cost=cost,
        beta=beta,
        seed=seed,
        device=chosen_device,
        progress=progress or (lambda _: None),
    )
    if max_reject is not None:
        cost = budget_cost(prepared, scorer, max_reject)
    shares = influence(scorer.network, rows, link=card.link, seed=seed)
    strongest = (-shares).argsort(kind="stable")[:_N_INFLUENTIAL]
    training = Training(
        rows=len(rows.labels),
        preset=preset,
        seed=seed,
        choices=scorer.choices,
        left_out=prepared.left_out,
        influence={columns[at]: round(float(shares[at]), 4) for at in strongest},
    )
    validation = validate(prepared, scorer, cost)
    card = card.model_copy(update={"cost": cost, "training": training, "validation": validation})

    if holdout is not None and prepared.held_out is not None:
        write_table(holdout[1], prepared.held_out)
        notices.info("Set %s rows aside in %s.", f"{len(prepared.held_out):,}", holdout[1])
    return Trained(card, scorer.network, prepared.scaling, prepared.sample)
