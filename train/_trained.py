"""The result of training."""

from dataclasses import dataclass, field
from functools import cached_property

from demur.card.schema import Card
from demur.columns.inputs import Inputs
from demur.runtime.model import card_html
from demur.train._data.encoding import Encoding
from demur.train._scorers.base import Scorer


@dataclass(frozen=True, eq=False)
class Trained:
    """What `fit` returns. `card` says what was measured.

    `demur.export.to_onnx` saves it, and `evaluate`, `tune` and `score` take it as it is.
    """

    card: Card
    _scorer: Scorer = field(repr=False)
    _encoding: Encoding = field(repr=False)
    _sample: Inputs = field(repr=False)

    def _repr_html_(self) -> str:
        return card_html("Trained", self.card)

    def _content(self) -> bytes:
        """The checked model file."""
        return self._file

    @cached_property
    def _file(self) -> bytes:
        from demur.export._to_onnx import content_of

        return content_of(self)
