"""Rows given as dicts are read as the table made from them is."""

import numpy as np
import pandas as pd
import pytest

from demur import Card, InputError
from demur.columns.inputs import InputReader
from demur.tables.sources import read_table

CARD = Card(
    target="y",
    classes=["a", "b"],
    reject_label="reject",
    cost=0.2,
    link="softmax",
    numbers=["age", "Size", "size"],
    categories=["region", "note"],
    known_categories={"region": ["1", "north"], "note": []},
    kinds={"note": {"name": "text"}},
)
ROW = {"age": 40, "Size": 1.5, "size": 2, "region": "north", "note": " Late again "}


def without(*names):
    return {name: cell for name, cell in ROW.items() if name not in names}


@pytest.mark.parametrize(
    "rows",
    [
        [ROW, ROW | {"age": None, "region": "moon"}],
        [ROW, without("age"), without("region", "note"), without("Size")],
        [ROW | {"age": "41", "region": 1.0}, ROW | {"age": "NA", "region": 2.0}],
        [without("note")],
        [ROW | {"age": "old"}, ROW | {"age": "7"}],
    ],
)
def test_dicts_agree_with_the_frame_made_from_them(rows):
    reader = InputReader(CARD)
    found = reader.from_records(rows, keep_unreadable=True)
    expected = reader.from_table(read_table(pd.DataFrame(rows), None), keep_unreadable=True)
    np.testing.assert_array_equal(found.numbers, expected.numbers)
    assert found.categories.tolist() == expected.categories.tolist()
    for name in ("unreadable", "unknown", "absent"):
        assert getattr(found, name) == getattr(expected, name)


def test_each_row_may_spell_a_name_its_own_way():
    inputs = InputReader(CARD).from_records([ROW, without("age") | {" AGE": 7}])
    assert inputs.numbers[:, 0].tolist() == [40, 7]


def test_a_column_that_no_row_has_is_an_error():
    with pytest.raises(InputError, match=r"every row is missing the column 'age'.*'aeg'"):
        InputReader(CARD).from_records([without("age"), without("age") | {"aeg": 1}])
