"""The steps of training, from checked options to a trained model."""

from functools import partial

import numpy as np

from demur.card.schema import demur_version
from demur.card.training import Training
from demur.common.errors import notices, quoted
from demur.policy.money import priced
from demur.tables.sources import Data
from demur.tables.table import Table
from demur.train._blending import fit_blend
from demur.train._data.prepare import prepare
from demur.train._influence import giveaways, influence
from demur.train._options import Options, choose_device
from demur.train._paper.preset import fit_paper
from demur.train._rows import Progress
from demur.train._side_by_side import one_torch_thread
from demur.train._trained import Trained
from demur.train._validation import budget_cost, by_weight, validate

_N_INFLUENTIAL = 10


@one_torch_thread()
def train(data: Data, options: Options, progress: Progress) -> tuple[Trained, Table | None]:
    """The model, and the rows that were set aside, which are not written yet."""
    device = choose_device(options.device)
    prepared = prepare(data, options)
    card, rows = prepared.card, prepared.rows.given()
    columns = card.numbers + card.categories
    sources = prepared.encoding.sources(prepared.sample)
    features = np.vstack([sources.numbers, sources.codes])
    for first, last in dict.fromkeys(map(tuple, features[giveaways(rows)].tolist())):
        names = " with ".join(quoted(columns[at]) for at in dict.fromkeys([first, last]))
        notices.warning(
            "The column %s alone nearly gives the target away. If it is not known before the "
            "decision is made, it is a leak: leave it out with --ignore.",
            names,
        )

    fit = fit_paper if options.preset == "paper" else partial(fit_blend, preset=options.preset)
    validated = fit(
        prepared.rows,
        loss=options.loss,
        cost=card.cost,
        beta=options.beta,
        seed=options.seed,
        device=device,
        progress=progress,
    )
    validated = by_weight(prepared, validated)
    if options.max_reject is not None:
        card = priced(card, cost=budget_cost(prepared, validated, options.max_reject))
    shares = influence(
        validated.scorer, rows, sources, len(columns), link=card.link, seed=options.seed
    )
    strongest = (-shares).argsort(kind="stable")[:_N_INFLUENTIAL]
    training = Training(
        rows=len(rows),
        preset=options.preset,
        seed=options.seed,
        options=options.for_card(),
        choices=validated.choices,
        left_out=prepared.left_out,
        influence={columns[at]: round(float(shares[at]), 4) for at in strongest},
        fingerprints=prepared.fingerprints,
    )
    measured = {
        "training": training,
        "validation": validate(prepared, validated, card.cost),
        "max_reject": options.max_reject,
        "demur_version": demur_version(),
        "parent": options.parent,
    }
    card = card.model_copy(update=measured)
    return Trained(card, validated.scorer, prepared.encoding, prepared.sample), prepared.held_out
