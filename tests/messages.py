"""A synthetic table with every kind of column, and the ways in which people spell its cells."""

import unicodedata

import numpy as np
from support import complaints, write_csv

_TEXTS = [
    *("", "  ", "NA", "REFUND MY INVOICE!!!", "Parcel,courier;never-arrived (again)"),
    *(
        "broken\r\ncracked\tleaking\n",
        "😡 refund 😡 invoice😡",
        "café doorstep",
        "won\u2019t start",
    ),
    *("cafe\u0301 doorstep", "\u00a0 refund\u2003", "\ufeffrefund", "退款 invoice", "x" * 5000),
    *("refund " * 1500 + "parcel", "won\u2019t start"),
    "refund my invoice\n\nKind regards,\nAnn\n\nOn Monday, Bo wrote:\n> parcel never arrived",
]
RAW_CELLS = [
    *({"message": text} for text in _TEXTS),
    *({"ordered": day} for day in ("", "2023-08-24", "4/8/2023", " 24/08/2031 ", "31/02/2023")),
    *({"received": time} for time in ("2023-09-30T04:30:00Z", "2023-09-30", "soon", None)),
    *({"discount": rate} for rate in ("16.2 %", "(4.1%)", "7", 7.5, "", "7 kg")),
]
_RESPELT_CELLS = [
    *({"urgent": word} for word in ("TRUE", "false", " True ", True, False, "1", 0, "maybe")),
    *({"floor": floor} for floor in ("1.0", "2.00", 1.0, 2, "01", "B", 2.5)),
    *({"town": town} for town in (unicodedata.normalize("NFD", "Nîmes"), "nîmes", "NULL", None)),
    *({"town": town} for town in ("'=Lyon", "=Lyon")),
    *({"insured": flag} for flag in ("TRUE", "false", True, "1.0")),
    *({"shop": shop} for shop in ("1014.0", "1014", 1014.0, 7)),
]


def messages(n_rows, seed=0):
    """`complaints`, with a yes or no, a digit and an accented name that tell of the team too."""
    rng, rows = np.random.default_rng(seed), complaints(n_rows, seed)
    for row in rows:
        team = ["billing", "delivery", "repair"].index(row["team"])
        hints = np.where(rng.random(4) < 0.4, team, rng.integers(3, size=4)).tolist()
        row["urgent"] = str(hints[0] == 0)
        row["floor"] = ["1", "2", "2.50"][hints[1]] if rng.random() < 0.9 else "B"
        row["town"] = ["Nîmes", "=Lyon", ""][hints[2]]
        row["insured"] = int(hints[3] == 2)
    return rows


def with_each(rows, cells):
    return [row | cell for row in rows for cell in cells]


def awkward_messages():
    return messages(60, seed=3) + with_each(messages(3, seed=4), RAW_CELLS + _RESPELT_CELLS)


def trained_on_messages(tmp_path_factory):
    """The path of a model, which is trained once a run. Tests must not change it."""
    from demur.export import to_onnx
    from demur.train import fit

    path = tmp_path_factory.getbasetemp() / "messages.onnx"
    if not path.exists():
        table = write_csv(path.with_suffix(".csv"), messages(600))
        to_onnx(fit(table, "team", cost=0.15, preset="fast", categorical=["floor"]), path)
    return path
