"""The graph of a network that was trained here, and the check that it is that network."""

from collections.abc import Callable

import numpy as np
import torch
from onnx import ModelProto, helper

from demur._inputs import Inputs
from demur._runner import Runner
from demur.export._encoder import CODES, MISSING, VALUES, encoder_stage
from demur.export._graph import IR_VERSION, OPSET, SCORES, Stage
from demur.export._interface import table_inputs
from demur.export._paper_scorer import add_paper_scorer
from demur.export._rejector import set_rejector
from demur.export._scorer import add_scorer
from demur.train import Trained
from demur.train._encoding import encode_categories
from demur.train._objectives import accepts, best_guess, probabilities
from demur.train._paper import PaperNetwork

_TOLERANCE = 1e-3


def build_graph(trained: Trained) -> ModelProto:
    card, network = trained.card, trained._network
    encoder = encoder_stage(card, trained._scaling.centre, trained._scaling.spread)
    scorer = Stage("scorer")
    values, missing = (VALUES, MISSING) if card.numbers else (None, None)
    add: Callable[..., str] = add_paper_scorer if isinstance(network, PaperNetwork) else add_scorer
    scores = add(scorer, network, values, missing, CODES if card.categories else None)
    scorer.op("Identity", scores, output=SCORES)
    graph = helper.make_graph(
        encoder.nodes + scorer.nodes,
        "demur",
        table_inputs(card),
        [],
        encoder.constants + scorer.constants,
    )
    opsets = [helper.make_opsetid("", OPSET)]
    model = helper.make_model(
        graph, ir_version=IR_VERSION, opset_imports=opsets, producer_name="demur"
    )
    set_rejector(model, card)
    return model


def check_against_torch(trained: Trained, runner: Runner) -> None:
    """Compare on training rows, and on some with missing values and unknown categories."""
    card, sample = trained.card, trained._sample
    numbers, categories = sample.numbers.copy(), sample.categories.copy()
    numbers[::7, ::2], categories[::7, ::2], categories[3::7, ::2] = np.nan, "", " unknown"
    inputs = Inputs(numbers, categories)
    with torch.no_grad():
        scores = trained._network(
            torch.from_numpy(trained._scaling.apply(numbers)),
            torch.from_numpy(encode_categories(card, inputs)),
        )
    decided = runner.decide(inputs, card.cost)

    slack = _TOLERANCE * scores.abs().amax(-1, keepdim=True).clamp(min=1)
    guessed = torch.from_numpy(decided.class_index)[:, None]
    top = scores.gather(1, best_guess(card.link, scores)[:, None])
    agrees = (scores.gather(1, guessed) >= top - slack).flatten().numpy()
    trusted = ~np.isin(np.arange(len(inputs)), list(decided.details))
    estimates = probabilities(card.link, scores)
    if estimates is None:
        surely = accepts(card.link, scores - slack, card.cost).numpy()
        perhaps = accepts(card.link, scores + slack, card.cost).numpy()
    else:
        agrees &= (abs(estimates.numpy() - decided.probabilities) <= slack.numpy()).all(axis=1)
        surely = accepts(card.link, scores, card.cost - slack.flatten()).numpy()
        perhaps = accepts(card.link, scores, card.cost + slack.flatten()).numpy()
    agrees &= np.where(decided.rejected, ~(surely & trusted), perhaps & trusted)
    if not agrees.all():
        raise RuntimeError(
            f"the ONNX graph and torch disagree on {np.sum(~agrees)} of {len(agrees)} rows, so no "
            "file was written. This is a fault in demur."
        )
