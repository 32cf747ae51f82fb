"""From rows to a model's decisions and reasons."""

from demur._decisions import REASONS, Contribution, Decisions, RawDecisions
from demur._explain.reasons import check_explain, explain
from demur._inputs import InputReader, Inputs, notice_absent, notice_unknown
from demur._model import AnyModel, Model, Unsaved, card_html, load, runner_of
from demur._runner import Costs, GraphError, Runner, open_session, read_model_file

__all__ = [
    "REASONS",
    "AnyModel",
    "Contribution",
    "Costs",
    "Decisions",
    "GraphError",
    "InputReader",
    "Inputs",
    "Model",
    "RawDecisions",
    "Runner",
    "Unsaved",
    "card_html",
    "check_explain",
    "explain",
    "load",
    "notice_absent",
    "notice_unknown",
    "open_session",
    "read_model_file",
    "runner_of",
]
