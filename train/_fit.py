"""`fit`: a table in, a trained model out, with what it does on rows that it did not train on."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial, wraps
from inspect import Parameter, cleandoc, signature
from typing import Any, ParamSpec, Protocol

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray

from demur.assess.forecast import class_curves_of, curve_of
from demur.card.schema import demur_version
from demur.card.training import Outcome, Training, Validation
from demur.common.errors import InputError, Option, notices
from demur.common.files import check_output, replacing
from demur.policy.cost import USUAL_COSTS, cost_for_budget
from demur.policy.policy import Policy
from demur.policy.risk import outcome
from demur.policy.threshold import Tuned
from demur.policy.tied import other_costs
from demur.tables.sources import Data
from demur.tables.writing import check_table_output, write_table
from demur.train._blending import fit_blend
from demur.train._data.labelled import each_table
from demur.train._data.prepare import Prepared, prepare
from demur.train._data.pricing import with_earlier_policy
from demur.train._influence import influence
from demur.train._objectives import accepts, best_guess, probabilities
from demur.train._off_topic import with_doubt
from demur.train._paper.preset import fit_paper
from demur.train._scorers.base import Validated
from demur.train._settling import Devices, choose_devices, settled
from demur.train._side_by_side import torch_threads
from demur.train._text_model.leaning import with_leaning
from demur.train._text_model.pretrained import Pretrained
from demur.train._text_model.source import MULTILINGUAL, RECOMMENDED
from demur.train._topics import learn_topics
from demur.train._trained import Trained
from demur.train.options import ABOUT, TYPES, Options

_N_INFLUENTIAL = 10
_TEXT_MATTERS = 0.3  # as a share of all columns' influence
_WORTHWHILE_GAIN = 0.01

Keywords = ParamSpec("Keywords")


class _Fit(Protocol[Keywords]):
    def __call__(self, data: Data, *args: Keywords.args, **kwargs: Keywords.kwargs) -> Trained: ...


def _with_keywords_of(
    declared: Callable[Keywords, Options],
) -> Callable[[Callable[[Data, Options], Trained]], _Fit[Keywords]]:
    """Gives a function the options as its own keywords, for callers, `help` and type checkers."""
    keywords = [p.replace(annotation=TYPES[n]) for n, p in signature(declared).parameters.items()]
    data = Parameter("data", Parameter.POSITIONAL_OR_KEYWORD)
    shown = signature(declared).replace(parameters=[data, *keywords], return_annotation=Trained)

    def decorate(function: Callable[[Data, Options], Trained]) -> Any:
        @wraps(function)
        def with_keywords(*args: Any, **kwargs: Any) -> Trained:
            given = shown.bind(*args, **kwargs).arguments
            return function(given.pop("data"), settled(given))

        lines = (f"    {name}: {about.help}" for name, about in ABOUT.items())
        with_keywords.__doc__ = "\n".join([cleandoc(function.__doc__ or ""), *lines])
        with_keywords.__signature__ = shown  # type: ignore[attr-defined]
        return with_keywords

    return decorate


@_with_keywords_of(Options)
def fit(data: Data, options: Options) -> Trained:
    """Train a classifier with a rejector. The keywords are the options of `demur train`.

    Args:
        data: A path, a pandas, polars or Arrow table, a list of dicts, or a list of tables.
    """
    tables, held_path = each_table(data), options.holdout and options.holdout[1]
    if options.output is not None:
        check_output(options.output, [*tables, held_path])
    if held_path is not None:
        check_table_output(held_path, tables)
    devices = choose_devices(options)
    with torch_threads(1):
        prepared = prepare(data, options)
        pa.default_memory_pool().release_unused()  # or Arrow keeps the memory of the tables
        trained = _trained(prepared, options, devices)
    with ExitStack() as stack:  # neither file is replaced unless both could be written
        if options.output is not None:
            content = trained._content()
            file = stack.enter_context(replacing(options.output))
            file.write(content)
            file.flush()
        if held_path is not None and prepared.held_out is not None:
            write_table(held_path, prepared.held_out)
            notices.info("Set %s rows aside in %s.", f"{len(prepared.held_out):,}", held_path)
    return trained


def _trained(prepared: Prepared, options: Options, devices: Devices) -> Trained:
    card, rows = prepared.card, prepared.rows.given()
    columns = card.numbers + card.categories
    sources = prepared.encoding.sources(prepared.sample)
    text_model = _text_model(prepared, options)
    if text_model:  # the card has its name and its revision apart
        options = replace(options, text_model=text_model.source.name)
    blend = partial(
        fit_blend, preset=options.preset, text_model=text_model, tuning_device=devices.fine_tuning
    )
    fit = fit_paper if options.preset == "paper" else blend
    validated = fit(
        prepared.rows,
        loss=options.loss,
        cost=card.cost,
        beta=options.beta,
        seed=options.seed,
        device=devices.scorers,
        progress=options.progress or (lambda _: None),
    )
    validated = _by_weight(prepared, validated)
    shares = influence(
        validated.scorer, rows, sources, len(columns), link=card.link, seed=options.seed
    )
    by_column = dict(zip(columns, shares.tolist(), strict=True))
    validated = with_leaning(validated, prepared.encoding, rows, by_column)
    if options.text_model or not options.like:
        _notice_text(prepared, validated, by_column)
    if card.link == "softmax":
        of_texts = [by_column[name] for name in prepared.encoding.text_columns]
        validated = with_doubt(validated, rows, of_texts)
    topics, is_off_topic = learn_topics(prepared.encoding, rows, validated, by_column)
    guard = replace(prepared.guard, unfamiliar_rows=prepared.guard.unfamiliar_rows | is_off_topic)
    prepared = replace(prepared, guard=guard)
    if options.max_reject is not None:
        cost = cost_for_budget(_confidence(prepared, validated), options.max_reject)
        policy = Policy.of(card).tuned(Tuned(cost))
        card = policy.promising(max_reject=options.max_reject).to_card()
    strongest = (-shares).argsort(kind="stable")[:_N_INFLUENTIAL]
    training = Training(
        rows=len(rows),
        preset=options.preset,
        seed=options.seed,
        options=options.for_card(),
        has_default_cost=options.cost is None and options.like is None,
        text_model_revision=text_model.source.revision if text_model else None,
        choices=validated.choices,
        left_out=prepared.left_out,
        influence={columns[at]: round(float(shares[at]), 4) for at in strongest},
        fingerprints=prepared.fingerprints,
        texts=prepared.texts,
    )
    measured = {
        "training": training,
        "familiar": guard.limits(by_column),
        "topic_columns": [topic.column for topic in topics],
        "validation": _validate(prepared, validated, card.cost),
        "demur_version": demur_version(),
    }
    card = with_earlier_policy(card.replace(**measured), options)
    return Trained(card, validated.scorer, prepared.encoding, prepared.sample, topics)


def _text_model(prepared: Prepared, options: Options) -> Pretrained | None:
    if options.text_model is None:
        return None
    if prepared.rows.texts is None:
        raise InputError(
            Option("text_model"),
            " needs a text column, and none was found. Name one with ",
            Option("text"),
            ".",
        )
    pretrained = Pretrained.open(options.text_model)
    pretrained.check(prepared.rows.texts.ravel().tolist())
    return pretrained


def _notice_text(prepared: Prepared, validated: Validated, influences: dict[str, float]) -> None:
    """What a text model has gained, or that one may be worth trying."""
    gain = validated.choices.get("text_model_gain")
    if isinstance(gain, float):
        outcome = f"lowers the validation risk by {gain:.1%}" if gain > 0 else "gains nothing"
        if gain < _WORTHWHILE_GAIN:
            notices.warning(
                "The text model %s, which is not worth its time. Train without it, unless later "
                "texts will be in other languages.",
                outcome,
            )
        else:
            notices.info("The text model %s.", outcome)
    elif sum(influences[name] for name in prepared.encoding.text_columns) > _TEXT_MATTERS:
        notices.info(
            "Text matters here, so %s may do better, or %s for languages other than English.",
            Option("text_model", RECOMMENDED),
            MULTILINGUAL,
        )


def _by_weight(prepared: Prepared, validated: Validated) -> Validated:
    """The validation rows, each as often as its weight says."""
    drawn = np.sort(prepared.rows.drawn(validated.validation_rows, np.random.default_rng(0)))
    scores = validated.validation_scores[np.searchsorted(validated.validation_rows, drawn)]
    return replace(validated, validation_rows=drawn, validation_scores=scores)


def _confidence(prepared: Prepared, validated: Validated) -> NDArray[np.float32]:
    """Return that of each validation row. It is 0 for an unfamiliar one, and under a tied loss."""
    estimates = probabilities(prepared.card.link, torch.from_numpy(validated.validation_scores))
    if estimates is None:
        return np.zeros(len(validated.validation_rows), np.float32)
    unfamiliar = prepared.guard.unfamiliar_rows[validated.validation_rows]
    return estimates.amax(-1).numpy() * ~unfamiliar


def _validate(prepared: Prepared, validated: Validated, cost: float) -> Validation:
    card, rows = prepared.card, prepared.rows
    unfamiliar = prepared.guard.unfamiliar_rows[validated.validation_rows]
    scores = torch.from_numpy(validated.validation_scores)
    guess = best_guess(card.link, scores).numpy()
    wrong = guess != rows.labels[validated.validation_rows]
    costs = sorted({cost, *other_costs(card, USUAL_COSTS)})
    is_grouped = card.group is not None or (card.period and card.period.matters)

    def at(cost: float) -> Outcome:
        with_error = cost + card.reviewer_error
        rejected = unfamiliar | ~accepts(card.link, scores, with_error).numpy()
        return outcome(wrong, rejected, with_error).model_copy(update={"cost": cost})

    confidence = _confidence(prepared, validated)
    return Validation(
        rows=len(wrong),
        split="time" if rows.times is not None else "group" if is_grouped else "random",
        error_rate=float(np.mean(wrong)),
        costs=list(map(at, costs)),
        curve=curve_of(confidence, wrong),
        class_curves=class_curves_of(confidence, wrong, guess, card),
    )
