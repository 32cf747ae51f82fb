"""The table reader: each kind of file gives the right cells, or an error that names the cause."""

import csv
import gzip
import io
import random

import numpy as np
import pyarrow as pa
import pytest

from demur import CsvFormat, InputError
from demur.tables import records
from demur.tables.cells import as_text
from demur.tables.dialect import Dialect
from demur.tables.numbers import as_numbers
from demur.tables.records import BLOCK_BYTES
from demur.tables.sources import read_table
from demur.tables.table import find_columns

CLEAN = "name,size,kind\nAndré,1.5,a\nZoë,-2.25,b\nBo,30,a\n"


@pytest.fixture
def read(tmp_path):
    def read(content, **stated):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, CsvFormat(**stated))

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.rstrip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n") + "   \n,,\n",
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("a\n", "a,\n").replace("b\n", "b,\n"),
        "\n\n" + CLEAN,
        "Claims of May\n" + CLEAN,
        "Claims, May\n\n" + CLEAN,
        "Claims, all regions, May\n\n" + CLEAN,
        "Claims of May,,\nBy region,,\n,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        '"name", "size", "kind"\n"André", "1,5", "a"\n"Zoë", "-2,25", "b"\n"Bo", 30, "a"\n',
        '"name","size","kind"\n"1","André",1.5,"a"\n"2","Zoë",-2.25,"b"\n"3","Bo",30,"a"\n',
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, content):
    table = read(content)
    name, size, kind = (table.cells.column(table.find(n)) for n in ("name", "size", "kind"))
    assert as_text(name).tolist() == ["André", "Zoë", "Bo"]
    assert as_numbers(size, table.dialect).tolist() == [1.5, -2.25, 30]
    assert as_text(kind).tolist() == ["a", "b", "a"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("cell", ["Ü30", "½", "£", "é"])
@pytest.mark.parametrize("n_rows", [1, 300])
def test_rare_characters_are_read_in_each_usual_encoding(read, encoding, cell, n_rows):
    content = ("x,c\n" + f"1,{cell}\n2,U30\n" * n_rows).encode(encoding)
    table = read(content, encoding="cp1252" if encoding != "utf-8" else None)  # a mark outranks it
    assert table.cells["c"][0].as_py() == cell
    assert table.dialect.needs_bom == (encoding != "utf-8")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x;k\n950;a\n1.200;b\n", [950, np.inf]),
        ("x;k\n0.5;a\n1.200;b\n", [0.5, 1.2]),
        ("x;k\n950;12,50 €\n1,200;b\n", [950, 1.2]),
        ("x;k\n1.250.000;a\n1.200;b\n", [1_250_000, np.inf]),
        ('x,k\n950,"1,2"\n"1,200","2,3"\n', [950, np.inf]),
        ('x,k\n"0,5",a\n"1,200",b\n', [0.5, 1.2]),
        ("x\n1,5\n2,5\n", [1.5, 2.5]),
        ('x\n1\n""\n\n', [1, np.nan]),
    ],
)
def test_a_mark_before_three_digits_is_decimal_only_on_evidence(read, content, expected):
    table = read(content)
    np.testing.assert_array_equal(as_numbers(table.cells["x"], table.dialect), expected)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("cell", ["é", "€", "é€é€"])
@pytest.mark.parametrize("n_bytes_left", [1, 2, 3])
def test_the_first_accent_may_lie_across_two_blocks(read, encoding, cell, n_bytes_left):
    rows = "a,b\n" + "1,plain\n" * (BLOCK_BYTES // 8 - 2)
    start = rows.ljust(BLOCK_BYTES - n_bytes_left - 1, "2")
    table = read(f"{start},{cell}\n3,plain\n".encode(encoding), encoding=encoding)
    assert table.cells["b"][-2].as_py() == cell


@pytest.mark.parametrize("n_rows", [0, 150_000])
def test_bytes_that_are_not_utf8_are_refused_with_the_usual_encodings(read, n_rows):
    content = ("town,n\n" + "plain,1\n" * n_rows + "Białystok,2\n").encode("cp1250")
    with pytest.raises(InputError, match=r"not valid utf-8.*cp1252.*cp1250") as caught:
        read(content)
    assert caught.value.option == "encoding"
    assert caught.value.place.endswith(f"table.csv, line {n_rows + 2}")
    assert read(content, encoding="cp1250").cells["town"][-1].as_py() == "Białystok"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n\n3\n4,5\n", "line 4: the row has 1 field, but the header has 2"),
        ('a,b\n"x\ny",2\n3,4,5\n6,7\n', "line 4: the row has 3 fields"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2: the row has 3 fields"),
        ('a,b\n1,2\n3,"x\n4,5\n', "line 3: a quote is opened"),
        ('a,b\n1,"x\n2,y\n3,"z"\n', "line 2: a quote is opened"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot read"),
        (b"PK\x03\x04 and so on", "as a workbook"),
        (b"PAR1 and no more", "as Parquet"),
        (bytes(range(256)) * 8, "not (valid|a CSV)"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=rf"table\.csv.*{message}|{message}.*table\.csv"):
        read(content)


def test_input_past_a_limit_is_refused(read):
    with pytest.raises(InputError, match="20,001 columns"):
        read(",".join(f"c{i}" for i in range(20_001)) + "\n")
    for start, line in ("", 1), ("a,b\n" + "1,2\n" * 20, 22), ('a,b\n1,"', 2):
        with pytest.raises(InputError, match=f"line {line}: .* limit of 16 MB"):
            read(start + "x" * (records.MAX_RECORD_BYTES + (2 << 20)))


def test_options_settle_what_detection_cannot(read):
    table = read(
        "Łódź 1\nKraków 2\n".encode("cp1250"), delimiter=" ", encoding="cp1250", names=["c", "n"]
    )
    assert table.cells.to_pydict() == {"c": ["Łódź", "Kraków"], "n": ["1", "2"]}


@pytest.mark.parametrize(
    ("cell", "point", "comma", "stated_point", "stated_comma"),
    [
        (" 1e3 ", 1000, 1000, 1000, 1000),
        ("1.5", 1.5, 1.5, 1.5, np.inf),
        ("1,5", 1.5, 1.5, np.inf, 1.5),
        ("0,125", 0.125, 0.125, np.inf, 0.125),
        ("1,234", np.inf, 1.234, 1234, 1.234),
        ("1.234", 1.234, np.inf, 1.234, 1234),
        ("1,234.5", 1234.5, 1234.5, 1234.5, np.inf),
        ("-1.234.567", -1234567, -1234567, np.inf, -1234567),
        ("1\u00a0234,5", 1234.5, 1234.5, np.inf, 1234.5),
        ("-$1,234.50", -1234.5, -1234.5, -1234.5, np.inf),
        ("(8.13)", -8.13, -8.13, -8.13, np.inf),
        ("($1,234.50)", -1234.5, -1234.5, -1234.5, np.inf),
        ("641-", -641, -641, -641, -641),
        ("7 €", 7, 7, 7, 7),
        ("\u22123", -3, -3, -3, -3),
        *[(marker, *[np.nan] * 4) for marker in ("", "?", "NA", " null ")],
        *[
            (bad, *[np.inf] * 4)
            for bad in ("abc", "12..5", "inf", "1e999", "1,2,3", "0x10", "(-1)", "(1")
        ],
    ],
)
def test_a_number_is_read_one_way_or_not_at_all(cell, point, comma, stated_point, stated_comma):
    dialects = [Dialect(";", mark, stated) for stated in (False, True) for mark in ".,"]
    for neighbour in "7", "?", "1,000,000":
        values = [as_numbers(pa.array([cell, neighbour]), dialect)[0] for dialect in dialects]
        np.testing.assert_array_equal(values, [point, comma, stated_point, stated_comma])


def test_names_match_exactly_first_and_then_without_case_or_spaces():
    assert find_columns(["a", "A", "size"], ["A", " Size ", "a"], "t") == [2, 0, 1]
    with pytest.raises(InputError, match="missing the column 'a'"):
        find_columns(["a", "A"], ["A"], "t")
    with pytest.raises(InputError, match="'size' twice"):
        find_columns(["size"], ["Size", "SIZE"], "t")
    with pytest.raises(InputError, match="Did you mean 'outcome'"):
        find_columns(["outcom"], ["amount", "outcome"], "t")


@pytest.mark.parametrize("seed", range(5))
def test_records_are_those_of_pythons_csv_module_wherever_the_blocks_end(seed):
    rng = random.Random(seed)
    for _ in range(100):
        written = io.StringIO(newline="")
        writer = csv.writer(written, quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]))
        expected = []
        for _ in range(rng.randint(1, 6)):
            start = written.tell()
            writer.writerow(
                "".join(rng.choices('a ,"\r\né', k=rng.randint(0, 5))) for _ in range(3)
            )
            before, record = written.getvalue()[:start], written.getvalue()[start:]
            expected.append((record.encode(), len(before.splitlines()) + 1))
        data, size = written.getvalue().encode(), rng.randint(1, 30)
        blocks = [data[at : at + size] for at in range(0, len(data), size)]
        found = [
            pair
            for part in records.split_records(blocks, ",", "t")
            for pair in zip(part.text.to_pylist(), part.lines, strict=True)
            if pair[0] != b"\n"
        ]
        assert found == expected


@pytest.mark.parametrize("seed", range(5))
def test_any_bytes_give_a_table_or_an_input_error(read, seed):
    rng = random.Random(seed)
    pieces = [
        b'"',
        b'""',
        b",",
        b";",
        b"\t",
        b" ",
        b"\n",
        b"\r",
        b"\r\n",
        b"1",
        b"a",
        b"\xe9",
        b"\0",
    ]
    pieces += [b"\xef\xbb\xbf", b"sep=", b"1,5", b"\x0c"]
    n_read = 0
    for _ in range(150):
        content = bytearray(CLEAN.encode())
        for _ in range(rng.randint(1, 6)):
            at = rng.randrange(len(content) + 1)
            content[at : at + rng.randint(0, 3)] = rng.choice(pieces)
        try:
            table = read(bytes(content))
        except InputError:
            continue
        n_read += 1
        assert table.cells.num_rows == len(table.lines)
    assert n_read > 10


def test_a_character_that_straddles_two_blocks_is_read(read):
    for padding in "", "x":
        table = read(f"a{padding},b\n" + ("é" * 500 + ",1\n") * (BLOCK_BYTES // 900))
        assert set(table.cells.column(0).to_pylist()) == {"é" * 500}
