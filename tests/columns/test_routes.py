"""A cell is read alike from a file, a frame, dicts, a request's cells and the page's form."""

import csv
import io
import json
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from demur import Card, CsvFormat, InputError
from demur.card.schema import parse_card
from demur.columns.inputs import InputReader
from demur.tables.dialect import typed_dialect
from demur.tables.sources import Upload, read_table

CARD = Card(
    target="y",
    classes=["a", "b"],
    reject_label="reject",
    cost=0.2,
    link="softmax",
    numbers=["size", "Size"],
    categories=["region", "note", "day", "price"],
    known_categories={"region": ["1", "north", "True"], "note": [], "day": [], "price": []},
    kinds={
        "note": {"name": "text"},
        "day": {"name": "date", "spelling": "%m/%d/%Y"},
        "price": {"name": "quantity", "spelling": "€", "decimal": ","},
    },
)
NAMES, READER = CARD.numbers + CARD.categories, InputReader(CARD)
ROW = dict(zip(NAMES, [2, 1.5, "north", " Late again ", "01/31/2024", "3,50 €"], strict=True))

DAYS = st.dates(date(2020, 1, 1), date(2026, 1, 1))
SPELLINGS = ["%m/%d/%Y", "%d/%m/%Y", "%d.%m.%y", "%Y-%m-%d", "%a %d %b %Y"]
NUMBERS = [
    st.integers(-5000, 5000),
    st.floats(-1e6, 1e6),
    st.sampled_from([" 7", "NA", "1 200", "(4)", "12..5", "1e999", "0.125"]),
]
# For each column, the ways in which one table may hold it.
CELLS = {
    "size": NUMBERS,
    "Size": NUMBERS,
    "region": [st.sampled_from(["north ", "moon", "1.0", "é"]), st.integers(0, 2), st.booleans()],
    "note": [st.text('ab ,"é\n', max_size=8), st.integers(0, 99)],
    "day": [
        DAYS,
        *(DAYS.map(f"{{:{spelling}}}".format) for spelling in SPELLINGS),
        st.sampled_from(["13/02/2024", "02/04/2024", "02/13/2024", "2024-13-45", "soon", "NA"]),
    ],
    "price": [st.integers(-9, 9000), st.sampled_from(["3,5 €", "€ 1.200,5", "4o €", "(2)", "?"])],
}


@st.composite
def tables(draw):
    cells = {name: draw(st.sampled_from(ways)) | st.none() for name, ways in CELLS.items()}
    return draw(
        st.lists(st.fixed_dictionaries(cells | {"id": st.just("x")}), min_size=1, max_size=6)
    )


def as_csv(rows):
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return Upload(text.getvalue().encode(), "the file")


def as_json_lines(rows):
    return Upload("\n".join(json.dumps(row, default=str) for row in rows).encode(), "the file")


def assert_same(found, expected):
    np.testing.assert_array_equal(found.numbers, expected.numbers)
    assert found.categories.tolist() == expected.categories.tolist()


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(tables())
def test_all_routes_agree(rows):
    expected = READER.from_records(rows, keep_unreadable=True)
    numbers = [[row[name] for name in CARD.numbers] for row in rows]
    categories = [[row[name] for row in rows] for name in CARD.categories]
    routes = [READER.from_cells(numbers, categories, keep_unreadable=True)]
    for data in rows, pd.DataFrame(rows, dtype=object), as_csv(rows), as_json_lines(rows):
        routes.append(READER.from_table(read_table(data), keep_unreadable=True))
    for found in routes:
        assert_same(found, expected)
        assert (found.unknown, found.bad_cells) == (expected.unknown, expected.bad_cells)
        assert [(f.row, f.column) for f in found.faults] == [
            (f.row, f.column) for f in expected.faults
        ]
    for row, cells in enumerate(zip(*READER.typed(expected), strict=True)):
        form = READER.from_records([dict(zip(NAMES, cells, strict=True))], keep_unreadable=True)
        assert_same(form, expected.take(slice(row, row + 1)))


@pytest.mark.parametrize("n_other_days", [0, 300])
def test_one_date_that_shows_the_order_settles_its_neighbours(n_other_days):
    others = [f"20/01/{1800 + n}" for n in range(n_other_days)]
    rows = [ROW | {"day": day} for day in ["02/04/2024", "13/02/2024", *others]]
    for inputs in READER.from_records(rows), READER.from_table(read_table(as_csv(rows))):
        assert inputs.categories[0, 2].startswith("2024-04-02")


def test_a_stated_decimal_mark_is_for_text_and_not_for_typed_numbers():
    rows = [ROW | {"size": "1.200", "price": 1.234}, ROW | {"size": 1.234, "price": "1.234"}]
    inputs = READER.from_records(rows, dialect=typed_dialect(CsvFormat(decimal=",")))
    assert READER.typed(inputs)[::5] == [["1200", "1.2340"], ["1,234", "1.234"]]


def without(name):
    return {key: cell for key, cell in ROW.items() if key != name}


@pytest.mark.parametrize("name", CARD.categories)
def test_a_column_is_needed_whatever_its_kind_but_a_row_may_lack_its_key(name):
    for read, data in (READER.from_records, list), (READER.from_table, read_table):
        with pytest.raises(InputError, match=f"missing the column '{name}'.*'{name}s'"):
            read(data([without(name), without(name) | {f"{name}s": 1}]))
        assert read(data([ROW, without(name)])).columns[NAMES.index(name)][1] == ""


def test_each_row_may_spell_a_name_its_own_way():
    inputs = READER.from_records([ROW, without("region") | {" REGION": 1}])
    assert inputs.categories[:, 0].tolist() == ["north", "1"]


@pytest.mark.parametrize("cell", [{"Size": "old"}, {"note": ["a"]}])
def test_an_error_has_its_row_and_column(cell):
    with pytest.raises(InputError) as error:
        READER.from_records([ROW, ROW | cell])
    assert (error.value.row, error.value.column) == (1, *cell)


def test_a_kind_from_a_later_version_is_refused():
    with pytest.raises(InputError, match="does not know the kind 'image', so upgrade"):
        parse_card(CARD.model_dump_json().replace('"text"', '"image"'), "later.onnx")
