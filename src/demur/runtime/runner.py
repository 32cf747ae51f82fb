"""Runs a model file's graph in onnxruntime. Every way of scoring ends up here."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

from demur.card.checksum import verify_checksum
from demur.card.outputs import outputs_of
from demur.card.schema import METADATA_KEY, parse_card
from demur.columns.familiar import explain_unfamiliar
from demur.columns.inputs import InputReader, Inputs
from demur.columns.kinds import column_of
from demur.common.cpus import usable_cpus
from demur.common.errors import InputError
from demur.common.files import FilePath, open_input
from demur.policy.cost import Costs
from demur.policy.policy import Policy
from demur.policy.rules import rule_details
from demur.policy.stake_input import without_stake_input
from demur.runtime.decisions import REASONS, RawDecisions
from demur.runtime.feeds import feed_for

_SLICE_ROWS = 1024  # small enough for a layer's activations to stay in the processor's cache
_SLICE_CHARACTERS = 300_000
_MAX_MODEL_BYTES = 2 << 30  # protobuf's own limit
_UNREAD_OUTPUTS = ("prediction", "row_cost")
_JUST_BELOW_1 = np.nextafter(np.float32(1), np.float32(0))
_NO_MEMORY = r"bad.alloc|Failed to allocate"
_MISFIT = r"(?i)shape|dimension|broadcast|rank|index|indices|numpy|convert"


class GraphError(RuntimeError):
    """onnxruntime failed, and not because of what the caller gave."""


def open_session(content: bytes, origin: str, threads: int | None = None) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = threads or usable_cpus()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Tensors stored outside the file would be read from the working directory. Nothing is here.
    folder_key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(folder_key, os.devnull)
    try:
        return ort.InferenceSession(content, options, ["CPUExecutionProvider"], enable_fallback=0)
    except Exception as error:  # onnxruntime's errors share no narrower base
        cause = str(error).strip().rpartition(" : ")[2][:300]
        raise InputError(
            f"{origin} is not a demur model: it does not load as one self-contained ONNX file "
            f"({cause})"
        ) from None


def read_model_file(path: FilePath) -> bytes:
    with open_input(path) as file:
        if os.fstat(file.fileno()).st_size > _MAX_MODEL_BYTES:
            raise InputError(f"{path} is not a demur model: an ONNX file holds at most 2 GB.")
        return file.read()


class Runner:
    """A loaded model file. Its methods may be called from several threads at once.

    Attributes:
        stored_card: the card as the file holds it.
        card: the same, without a column that the graph reads only as the stake.
    """

    def __init__(
        self,
        content: bytes,
        origin: str,
        threads: int | None = None,
        *,
        verify: bool = True,
        day_first: bool | None = None,
    ) -> None:
        if verify:
            verify_checksum(content, origin)
        self._session = open_session(content, origin, threads)
        metadata = self._session.get_modelmeta().custom_metadata_map
        self.stored_card = parse_card(metadata.get(METADATA_KEY), origin)
        self.card = without_stake_input(self.stored_card)
        self.content = content
        self.content_hash = hashlib.sha256(content).hexdigest()[:16]
        self.reader = InputReader(self.card, day_first)
        columns = [column_of(self.card, name) for name in self.card.categories]
        self._prose = [at for at, column in enumerate(columns) if column.is_prose]
        has_ceilings = self.card.class_costs or self.card.reviewer_error
        self._ceilings = Policy.of(self.card).ceilings() if has_ceilings else None
        self.graph_inputs = [i for i in self._session.get_inputs() if i.name != "cost"]
        self.input_names = [i.name for i in self.graph_inputs]
        self._table_feed = feed_for(self.card, self.input_names)
        self._outputs = [name for name in outputs_of(self.card) if name not in _UNREAD_OUTPUTS]
        present = {output.name for output in self._session.get_outputs()}
        self._reads_stakes = "row_cost" in present and bool(Policy.of(self.card).stake_in_force)
        if not present >= set(self._outputs):
            raise InputError(f"{origin} is not a demur model: it has a card but no rejector.")

    @classmethod
    def open(cls, path: FilePath, threads: int | None = None, *, verify: bool = True) -> "Runner":
        return cls(read_model_file(path), str(path), threads, verify=verify)

    def __reduce__(self) -> tuple[Any, ...]:
        return Runner, (self.content, "the pickled model")

    def decide(self, inputs: Inputs, cost: Costs) -> RawDecisions:
        """Decide rows at one cost or one a row, as a `Policy` gives them."""
        costs = np.full(len(inputs), cost, float)
        return self._with_reasons(self._run_sliced(self._outputs, inputs, costs), costs, inputs)

    def probabilities(self, inputs: Inputs) -> NDArray[np.float32]:
        """[rows, classes], of a model that is not tied to one cost."""
        return self._run_sliced(["probabilities"], inputs, np.zeros(len(inputs)))[0]

    def decide_tensors(self, tensors: Mapping[str, Any], cost: Costs) -> RawDecisions:
        """As `decide`, for a model that has kept its own inputs."""
        outputs = self._run(self._outputs, tensors, np.atleast_1d(cost))
        return self._with_reasons(outputs, np.full(len(outputs[0]), cost, float), None)

    def _run_sliced(
        self, names: list[str], inputs: Inputs, costs: NDArray[np.float64]
    ) -> list[Any]:
        slices = self._slices(inputs)
        runs = [self._run(names, self._feed(inputs.take(rows)), costs[rows]) for rows in slices]
        if len(runs) == 1:
            return runs[0]
        every_row = np.arange(len(inputs))
        original_order = np.concatenate([every_row[rows] for rows in slices]).argsort(kind="stable")
        return [np.concatenate(parts)[original_order] for parts in zip(*runs, strict=True)]

    def _slices(self, inputs: Inputs) -> Sequence[slice | NDArray[np.intp]]:
        """Return the rows of each run of the graph.

        Its memory grows with the text of a run, so a run takes only so much. It pads texts to the
        longest of their run, so those of like length go together.
        """
        if not self._prose:
            return [slice(at, at + _SLICE_ROWS) for at in range(0, len(inputs) or 1, _SLICE_ROWS)]
        texts: Any = inputs.categories[:, self._prose]
        lengths = np.fromiter(map(len, texts.flat), np.intp, texts.size).reshape(texts.shape).sum(1)
        shares_of_a_run = np.clip(lengths / _SLICE_CHARACTERS, 1 / _SLICE_ROWS, 1)
        if shares_of_a_run.sum() <= 1:
            return [slice(None)]
        order = lengths.argsort(kind="stable")
        run = np.ceil(shares_of_a_run[order].cumsum())
        return np.split(order, np.flatnonzero(np.diff(run)) + 1)

    def _run(
        self, names: list[str], feed: Mapping[str, Any], costs: NDArray[np.float64]
    ) -> list[Any]:
        given = (costs - self.card.reviewer_error).astype(np.float32)  # the graph adds that error
        if self._reads_stakes:  # at the card's own cost, the graph would take the stake's instead
            given[given == np.float32(self.card.cost)] *= _JUST_BELOW_1
        try:
            return self._session.run(names, {**feed, "cost": given})
        except Exception as error:  # onnxruntime's errors share no narrower base
            if self._is_callers_fault(error):
                raise InputError(f"the model cannot run on this input: {error}") from None
            raise GraphError(f"onnxruntime failed to run the model: {error}") from error

    def _is_callers_fault(self, error: Exception) -> bool:
        """A graph that demur trained takes any row. A wrapped one can refuse a value or a shape."""
        if self.card.loss or isinstance(error, MemoryError) or re.search(_NO_MEMORY, str(error)):
            return False
        if isinstance(error, InvalidArgument):
            return True
        # An array that onnxruntime cannot convert, or a size that only an operator can check.
        return not self.card.columns and bool(re.search(_MISFIT, str(error)))

    def _feed(self, inputs: Inputs) -> dict[str, Any]:
        if self.stored_card is not self.card:  # the stake is not looked at, but has a place
            inputs = Inputs(np.pad(inputs.numbers, ((0, 0), (0, 1))), inputs.categories)
        return self._table_feed(inputs)

    def _with_reasons(
        self, outputs: list[Any], costs: NDArray[np.float64], inputs: Inputs | None
    ) -> RawDecisions:
        rejected, class_index, confidence, unfamiliar = outputs[:4]
        others = dict(zip(self._outputs[4:], outputs[4:], strict=True))
        reason_index = rejected.astype(np.int8)
        details: dict[int, str] = {}
        novelty = others.get("novelty")
        if inputs is not None and unfamiliar.any():
            rows = np.flatnonzero(unfamiliar)
            reason_index[rows] = REASONS.index("unfamiliar")
            theirs = None if novelty is None else novelty[rows]
            explained = explain_unfamiliar(self.card, inputs.take(rows), theirs)
            details.update(zip(rows.tolist(), explained, strict=True))
        if self._ceilings is not None:
            costs = np.minimum(costs, self._ceilings[class_index])
        if "rule" in others and len(rows := np.flatnonzero(others["rule"] >= 0)):
            reason_index[rows], costs[rows] = REASONS.index("rule"), 0
            rules = np.array(rule_details(self.card), object)[others["rule"][rows]]
            details.update(zip(rows.tolist(), rules, strict=True))
        if inputs is not None and inputs.unreadable:
            reason_index[list(inputs.unreadable)] = REASONS.index("unreadable")
            details.update(inputs.unreadable)
        estimates = others.get("probabilities")
        return RawDecisions(
            class_index, confidence, rejected, reason_index, details, costs, estimates, novelty
        )
