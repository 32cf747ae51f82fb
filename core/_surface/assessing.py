"""The parts of an evaluation that need no SciPy: its bill, and its results in words."""

from demur._assess.billing import Charges, mistake_prices, thresholds
from demur._assess.seen import TrainingRowsCheck, fingerprints_of
from demur._assess.summary import Section, evaluation_summary, tuning_summary

__all__ = [
    "Charges",
    "Section",
    "TrainingRowsCheck",
    "evaluation_summary",
    "fingerprints_of",
    "mistake_prices",
    "thresholds",
    "tuning_summary",
]
