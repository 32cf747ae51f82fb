"""The result of training, its graph, and the check that the two agree."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from onnx import ModelProto, checker, helper

from demur.card.schema import Card, CostKeys, RejectorKeys
from demur.columns.inputs import Inputs
from demur.export.graph.interface import table_inputs
from demur.export.graph.numeric import make_numeric
from demur.export.graph.rejector import set_rejector
from demur.export.graph.saving import sealed
from demur.export.graph.stage import NOVELTY, SCORES, Stage, prune
from demur.policy.rules import scored_card
from demur.runtime.model import card_html
from demur.runtime.runner import Runner
from demur.train._data.encoding import Encoding
from demur.train._objectives import accepts, best_guess, probabilities
from demur.train._scorers.base import Scorer
from demur.train._topics import Topic, write_novelty

_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Trained:
    """What `fit` returns. `card` says what was measured.

    `demur.export.to_onnx` saves it, and `evaluate`, `tune` and `score` take it as it is.
    """

    card: Card
    _scorer: Scorer = field(repr=False)
    _encoding: Encoding = field(repr=False)
    _sample: Inputs = field(repr=False)
    _topics: list[Topic] = field(repr=False)

    def _repr_html_(self) -> str:
        return card_html("Trained", self.card)

    def _content(self, *, numeric_only: bool = False) -> bytes:
        """The checked model file."""
        return _file_of(self, numeric_only=True) if numeric_only else self._file

    @cached_property
    def _file(self) -> bytes:
        options = self.card.training.options if self.card.training else {}
        return _file_of(self, numeric_only=bool(options.get("numeric_only")))


def _file_of(trained: Trained, *, numeric_only: bool) -> bytes:
    model = _checked_graph(trained)
    check = make_numeric(model, trained.card) if numeric_only else None
    checker.check_model(model, full_check=True)
    content = sealed(model)
    if check:
        check(Runner(content, "the trained model"))
    return content


def _checked_graph(trained: Trained) -> ModelProto:
    card, (stages, rows) = trained.card, trained._encoding.write()
    bare = _without_policy(card)
    scorer = Stage("scorer", opset := stages[0].opset)
    scorer.op("Identity", trained._scorer.write(scorer, rows), output=SCORES)
    if trained._topics:
        write_novelty(scorer, trained._topics, rows)
    graph = helper.make_graph([], "demur", table_inputs(bare), [])
    for stage in *stages, scorer:
        stage.append_to(graph)
    prune(graph, [SCORES, NOVELTY])  # such as the words of a text that the blend had no use for
    opsets = [helper.make_opsetid("", opset)]
    ir_version = helper.find_min_ir_version_for(opsets)
    model = helper.make_model(
        graph, ir_version=ir_version, opset_imports=opsets, producer_name="demur"
    )
    set_rejector(model, bare)
    _check(trained, Runner(sealed(model), "the trained model"))
    set_rejector(model, card)
    return model


def _without_policy(card: Card) -> Card:
    """Return a card under which the graph applies only the scorer and one cost."""
    defaults = dict(RejectorKeys()) | dict(CostKeys(cost=card.cost))
    return scored_card(card).replace(**defaults)


def _check(trained: Trained, runner: Runner) -> None:
    """Compare on training rows, and on some with missing values and unknown categories."""
    card, sample = trained.card, trained._sample
    numbers, categories = sample.numbers.copy(), sample.categories.copy()
    numbers[::7, ::2], categories[::7, ::2], categories[3::7, ::2] = np.nan, "", " unknown"
    inputs = Inputs(numbers, categories)
    with torch.no_grad():
        scores = trained._scorer.scores(trained._encoding.encode(inputs))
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
            f"the ONNX graph and the trained model disagree on {np.sum(~agrees)} of {len(agrees)} "
            "rows, so no file was written. This is a fault in demur."
        )
