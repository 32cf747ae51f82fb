"""Whether a source takes a table, and which column then feeds which of its inputs."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from demur.common.errors import InputError, Option, listed, notices, quoted
from demur.export.wrapping.source import Feed, Port, SourceModel, attributes
from demur.runtime.scored import find_scored
from demur.tables.table import Table, fold

Interface = Literal["table", "tensor"]
_COLUMNS = Option("columns")
_FEW_ROWS, _FEW_SPLITS = 100, 5
_SHARE_INSIDE = 0.1
_NO_THRESHOLD = 1e30  # LightGBM's, for a split of the missing values from the rest


@dataclass(frozen=True)
class Slot:
    """An input of the source, and the columns that fill it."""

    port: Port
    columns: list[str]

    @property
    def is_categorical(self) -> bool:
        return self.port.dtype.kind in "Ob"


def choose_interface(source: SourceModel, *, given_table: bool, given_arrays: bool) -> Interface:
    """`given_table` is whether the user has named columns or given a table of rows."""
    ports = source.ports
    if given_arrays or any(len(port.shape) > 2 for port in ports):
        return "tensor"
    if given_table or all(port.width == 1 for port in ports):
        return "table"
    if all(port.dtype.kind in "iub" and port.width != 1 for port in ports):
        return "tensor"  # tokens and their masks
    raise InputError(
        f"{source.origin} does not name its columns: it takes {describe(ports)}. List them in "
        "order with ",
        *(_COLUMNS, ", or give ", Option("calibration"), " rows. "),
        *("If it does not read a table, say ", Option("interface", "tensor"), "."),
    )


def describe(ports: Sequence[Port]) -> str:
    shapes = (["rows", *(str(size or "any") for size in port.shape[1:])] for port in ports)
    shown = [f"{quoted(p.name)} [{', '.join(s)}]" for p, s in zip(ports, shapes, strict=True)]
    return ", ".join(shown[:8]) + (", ..." if len(shown) > 8 else "")


def assign_columns(
    source: SourceModel, stated: Sequence[str] | None, table: Table | None, target: str
) -> list[Slot]:
    ports = source.ports
    if any(len(port.shape) > 2 for port in ports):
        raise InputError(f"{source.origin} cannot read a table: it takes {describe(ports)}.")
    if stated is not None:
        names = [name.strip() for name in stated]
        if twice := [name for name, n in Counter([*names, target]).items() if n > 1 or not name]:
            raise InputError(
                _COLUMNS, f" must name each column once, and not the target, got {listed(twice)}."
            )
        slots = _by_name(ports, names) or _in_order(ports, names)
        if not slots:
            raise InputError(
                _COLUMNS,
                f" names {len(names)} columns, but {source.origin} takes {describe(ports)}.",
            )
        _check_not_crossed(slots)
        return slots
    if table is None:
        if any(port.width != 1 for port in ports):
            raise InputError(f"name the columns of {describe(ports)} with ", _COLUMNS, ".")
        return [Slot(port, [port.name]) for port in ports]
    return _from_header(source, table, target)


def _check_not_crossed(slots: Sequence[Slot]) -> None:
    """A column that has the name of one input must not fill another because of its position."""
    ports = [slot.port for slot in slots]
    for slot in slots:
        owners = [port for port in ports if _by_name([port], slot.columns[:1])]
        if slot.port.width == 1 and owners and slot.port not in owners:
            raise InputError(
                _COLUMNS,
                f" must be in the order of the inputs, {describe(ports)}, but "
                f"{quoted(slot.columns[0])} stands in the place of {quoted(slot.port.name)}.",
            )


def _from_header(source: SourceModel, table: Table, target: str) -> list[Slot]:
    ports, header = source.ports, [name.strip() for name in table.names]
    unused = {"", target}.union(*find_scored(header))
    names = [name for name in header if name not in unused]
    if slots := _by_name(ports, names):
        return slots
    if len(ports) == 1 and (slots := _in_order(ports, names)):
        notices.info("The source is given the columns in this order: %s.", listed(names, 100))
        return slots
    if len(ports) > 1 and all(port.width == 1 for port in ports):
        absent = [port.name for port in ports if not _by_name([port], names)]
        problem = f"{table.origin} has no column for the inputs {listed(absent)}"
    else:
        problem = f"{table.origin} has {len(names)} columns besides {quoted(target)}"
    raise InputError(
        f"{problem}, and {source.origin} takes {describe(ports)}. "
        "List its columns in that order with ",
        _COLUMNS,
        ".",
    )


def _by_name(ports: Sequence[Port], names: Sequence[str]) -> list[Slot] | None:
    """One input a column. skl2onnx names them alike, with _ for each space or sign."""

    def plain(name: str) -> str:
        return re.sub(r"[\W_]+", "_", fold(name)).strip("_")

    alike: dict[str, list[str]] = {}
    for name in names:
        alike.setdefault(plain(name), []).append(name)
    slots = [
        Slot(port, [port.name] if port.name in names else alike.get(plain(port.name), []))
        for port in ports
    ]
    fits = all(slot.port.width == len(slot.columns) == 1 for slot in slots)
    return slots if fits and len({slot.columns[0] for slot in slots}) == len(slots) else None


def _in_order(ports: Sequence[Port], names: Sequence[str]) -> list[Slot] | None:
    widths = [port.width or (len(names) if len(ports) == 1 else 0) for port in ports]
    if 0 in widths or sum(widths) != len(names):
        return None
    left = iter(names)
    return [Slot(p, [next(left) for _ in range(n)]) for p, n in zip(ports, widths, strict=True)]


def notice_misplaced(source: SourceModel, slots: Sequence[Slot], feed: Feed) -> None:
    """A source's trees show where each column's values lay in training. A matrix has no names,
    so this is all that can tell of two columns that changed places."""
    names = [name for slot in slots for name in _misplaced(source, slot, feed)]
    if names:
        notices.warning(
            "The source splits %s at values far from those in the calibration rows, so the "
            "columns are probably in another order than in training. List them with %s.",
            listed(names),
            _COLUMNS,
        )


def _misplaced(source: SourceModel, slot: Slot, feed: Feed) -> list[str]:
    splits: dict[int, list[float]] = {}
    for node in source.model.graph.node:
        if node.op_type.startswith("TreeEnsemble") and node.input[0] == slot.port.name:
            trees = attributes(node)
            lists = (trees.get(f"nodes_{key}", []) for key in ("modes", "featureids", "values"))
            for mode, at, value in zip(*lists, strict=False):
                if mode != b"LEAF" and abs(value) < _NO_THRESHOLD:
                    splits.setdefault(at, []).append(value)
    names = []
    for at, values in sorted(splits.items()):
        column, thresholds = feed[slot.port.name][:, at], np.array(values)
        present = column[~np.isnan(column)]
        if len(present) < _FEW_ROWS or len(values) < _FEW_SPLITS or np.ptp(present) == 0:
            continue
        inside = (thresholds >= present.min()) & (thresholds <= present.max())
        if inside.mean() < _SHARE_INSIDE:
            names.append(slot.columns[at])
    return names
