"""`demur.score`."""

import csv
import gzip
import random
import uuid

import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from support import claims, read_csv, write_csv

import demur
from demur import InputError
from demur.export import rebuild
from demur.review import monitor
from demur.runtime.runner import Runner
from demur.runtime.scored import find_scored
from demur.train import fit

ADDED = ["prediction", "best_guess", "confidence", "rejected", "reason", "detail"]
HEADER = "amount,age,region,channel"


@pytest.fixture
def scored(model_path, tmp_path):
    """Scores text, and gives the output's text."""

    def scored(content, **options):
        source, output = tmp_path / "in.csv", tmp_path / "out.csv"
        source.write_bytes(content if isinstance(content, bytes) else content.encode())
        demur.score(model_path, source, output, **options)
        return output.read_bytes().decode()

    return scored


def test_input_cells_come_back_as_typed_before_the_added_columns(scored):
    lines = ["id,region,channel,age,amount,note", '007,NA,01,+40,3.50e2,"a, ""b""\nc"']
    text = scored("\n".join(lines) + "\n")
    assert text.startswith(f"{lines[0]},{','.join(ADDED)}\n{lines[1]},")


def test_a_header_and_no_rows_gives_a_header_and_no_rows(scored):
    assert scored(HEADER + "\n") == f"{HEADER},{','.join(ADDED)}\n"


def test_a_taken_name_prefixes_every_added_column_each_time(scored):
    once = scored(f"{HEADER},prediction\n300,40,north,1,mine\n", audit=True)
    (row,) = read_csv(scored(once))
    assert row["prediction"] == "mine"
    assert list(row)[5:13] == [f"demur_{name}" for name in [*ADDED, "cost", "model"]]
    assert row["demur_demur_prediction"] == row["demur_prediction"]


def test_a_spreadsheets_file_comes_back_in_its_own_dialect(scored):
    saved = "amount;age;region;channel\r\n300,5;40;île;1\r\n".encode("cp1252")
    text = scored(saved, csv=demur.CsvFormat(encoding="cp1252"))
    assert text.startswith("\ufeffamount;age;region;channel;prediction;")
    (row,) = read_csv(text, delimiter=";")
    assert (row["region"], row["confidence"][:2], text.count("\r\n")) == ("île", "0,", 2)


def test_formulas_stay_text_and_negative_numbers_stay_numbers(scored):
    notes = ["=1+1", "@SUM(A1)", "-2+3", "+cmd", "-5", "-1.5e3", "-", "a=b", "-$1.50"]
    content = f"{HEADER},=note\n" + "".join(f"0300.0,-1,north,1,{note}\n" for note in notes)
    rows = read_csv(scored(content))
    assert [row["'=note"] for row in rows] == [f"'{note}" for note in notes[:4]] + notes[4:]
    assert {(row["amount"], row["age"]) for row in rows} == {("0300.0", "-1")}
    assert [row["=note"] for row in read_csv(scored(content, verbatim=True))] == notes


def test_a_bad_last_row_leaves_an_earlier_output_untouched(scored, tmp_path):
    earlier = scored(f"{HEADER}\n300,40,north,1\n")
    with pytest.raises(InputError, match=r"in\.csv, line 100002, column 'age': 'abc'"):
        scored(f"{HEADER}\n" + "300,40,north,1\n" * 100_000 + "300,abc,north,1\n")
    assert (tmp_path / "out.csv").read_text() == earlier
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv"]


def test_bad_rows_can_be_rejected_as_unreadable(scored):
    cells = ["40", "inf", "1e999", "abc", '"1,234"']
    content = f"{HEADER}\n" + "".join(f"300,{cell},north,1\n" for cell in cells)
    rows = read_csv(scored(content, bad_rows="reject", cost=1))
    assert [row["reason"] for row in rows] == [""] + ["unreadable"] * 4
    assert [row["rejected"] for row in rows] == ["false"] + ["true"] * 4
    assert rows[3]["detail"] == "column 'age': 'abc' is not a finite number"
    assert "`decimal`" in rows[4]["detail"]


def test_a_cost_column_gives_each_row_its_own_cost(scored):
    content = f"{HEADER},c\n" + "".join(f"300,40,north,1,{c}\n" for c in ["0", "1", "10", ""])
    with pytest.raises(InputError, match="line 4, column 'c': cost must be between 0 and 1"):
        scored(content, cost_column="c")
    rows = read_csv(scored(content, cost_column="c", bad_rows="reject", audit=True))
    assert [row["reason"] for row in rows] == ["uncertain", "", "unreadable", "unreadable"]
    assert [row["cost"] for row in rows] == ["0", "1", "", ""]


def test_prices_give_each_row_the_cost_of_its_stake(scored):
    content = f"{HEADER},stake\n" + "".join(f"300,40,north,1,{s}\n" for s in ["400", "5", "-1"])
    prices = {"review_price": 20, "audit": True}
    assert {row["cost"] for row in read_csv(scored(content, mistake_price=80, **prices))} == {
        "0.25"
    }
    with pytest.raises(InputError, match="line 4, column 'stake'"):
        scored(content, stake_column="stake", **prices)
    rows = read_csv(scored(content, stake_column="stake", bad_rows="reject", **prices))
    assert ([row["cost"] for row in rows], rows[2]["reason"]) == (["0.05", "1", ""], "unreadable")
    with pytest.raises(InputError, match="missing the column 'stake'"):
        scored(HEADER + "\n", stake_column="stake", **prices)


def test_reasons_shortlists_and_ids_are_columns_that_training_knows(model_path, tmp_path):
    model, rows, output = tmp_path / "tuned.onnx", claims(50, seed=2), tmp_path / "out.csv"
    rebuild(model_path, model, tuning=demur.tune(model_path, claims(600, seed=1), shortlist=0.9))
    demur.score(model, rows, output, explain=2, log=tmp_path / "log.db", probabilities=True)
    written, expected = read_csv(output), demur.load(model).predict(rows, explain=2)
    assert [row["because_1"] for row in written] == [str(row[0]) for row in expected.because]
    assert [row["shortlist"] for row in written] == [" | ".join(row) for row in expected.shortlist]
    assert any(row["shortlist"] for row in written)
    assert find_scored(list(written[0])) == [list(written[0])[len(rows[0]) :]]


def test_a_log_gets_each_decision_once_and_nothing_from_a_failed_run(scored, tmp_path):
    content = f"id,{HEADER}\n" + "".join(f"00{i},300,40,north,1\n" for i in range(3))
    options = {"log": tmp_path / "log.db", "id_column": "id", "spot_check": 0.5}
    with pytest.raises(InputError, match="'abc'"):
        scored(content + "1,300,40,north,1\n" * 70_000 + "2,abc,40,north,1\n", **options)
    once, again = (
        [row["decision_id"] for row in read_csv(scored(content, **options))] for _ in "12"
    )
    assert once == again and len(set(once)) == 3
    assert [model.decisions for model in monitor(tmp_path / "log.db").models] == [3]
    with pytest.raises(InputError, match="`log`"):
        scored(content, id_column="id")
    for taken in "in.csv", "out.csv":
        with pytest.raises(InputError, match="same file"):
            scored(content, log=tmp_path / taken)


def test_a_trained_model_needs_no_file(claims_csv, tmp_path):
    trained = fit(claims(100), "outcome", preset="fast")
    assert demur.score(trained, claims_csv, tmp_path / "out.csv").rows == 600


def test_parts_are_sized_by_what_comes_out(model_path, tmp_path):
    source = tmp_path / "in.csv"
    source.write_text(f"{HEADER}\n" + "300,40,north,1\n" * 3000)
    runner, done = Runner.open(model_path), []
    many_classes = runner.card.model_copy(update={"classes": [str(i) for i in range(1000)]})
    runner.card = runner.stored_card = many_classes
    demur.score(demur.Model(runner), source, tmp_path / "out.csv", progress=done.append)
    assert done[0] < done[-1] == 3000


def test_every_output_format_holds_the_decisions_of_predict(model_path, tmp_path):
    rows, model = claims(200, seed=1), demur.load(model_path)
    source, expected = write_csv(tmp_path / "in.csv", rows), model.predict(rows)
    options = {"audit": True, "probabilities": True, "rejects": tmp_path / "queue.csv"}
    summary = demur.score(model, source, tmp_path / "out.parquet", **options)
    demur.score(model, tmp_path / "out.parquet", tmp_path / "again.csv.gz")

    table = pq.read_table(tmp_path / "out.parquet").to_pydict()
    assert table["rejected"] == expected.rejected.tolist()
    assert (
        table["probability_pay"]
        == expected.probabilities[:, model.card.classes.index("pay")].tolist()
    )
    assert table["channel"] == [row["channel"] for row in rows]
    assert set(table["model"]) == {model.content_hash}
    again = read_csv(gzip.decompress((tmp_path / "again.csv.gz").read_bytes()).decode())
    assert [row["demur_prediction"] for row in again] == expected.prediction.tolist()
    queue = [float(row["amount"]) for row in read_csv(tmp_path / "queue.csv")]
    assert queue == [row["amount"] for row, out in zip(rows, expected.rejected, strict=True) if out]
    assert (summary.rows, summary.rejected["uncertain"]) == (200, len(queue))


def test_several_files_become_one_in_the_first_ones_layout(model_path, tmp_path):
    rows, folder = claims(20), tmp_path / "in"
    folder.mkdir()
    write_csv(folder / "a.csv", rows[:10])
    write_csv(folder / "b.csv", [dict(reversed(row.items())) for row in rows[10:]], delimiter=";")
    demur.score(model_path, folder, tmp_path / "joined.csv")
    demur.score(model_path, write_csv(tmp_path / "whole.csv", rows), tmp_path / "expected.csv")
    for got, row in zip(
        *(read_csv(tmp_path / f"{n}.csv") for n in ("joined", "expected")), strict=True
    ):
        assert float(got.pop("confidence")) == pytest.approx(float(row.pop("confidence")), abs=1e-6)
        assert got == row

    write_csv(folder / "c.csv", [rows[0] | {"extra": 1}])
    with pytest.raises(InputError, match="lacks: 'extra'"):
        demur.score(model_path, folder, tmp_path / "joined.csv")


def test_columns_of_unusual_types_pass_through(model_path, tmp_path):
    rows = claims(30)
    polars = pl.DataFrame(rows).with_columns(pl.col("region").cast(pl.Categorical))
    demur.score(model_path, polars, tmp_path / "a.parquet", cost=0, rejects=tmp_path / "b.tsv")
    assert [row["region"] for row in read_csv(tmp_path / "b.tsv", delimiter="\t")] == [
        r["region"] for r in rows
    ]
    frame = pd.DataFrame(rows).assign(month=pd.Period("2020-01"), id=uuid.UUID(int=1), none=None)
    demur.score(
        model_path, frame.assign(band=pd.cut(frame["amount"], [0, 1000])), tmp_path / "c.csv"
    )
    row = read_csv(tmp_path / "c.csv")[0]
    assert (row["month"], row["id"], row["band"]) == ("2020-01", str(uuid.UUID(int=1)), "(0, 1000]")


def test_an_output_folder_may_lie_inside_the_input_folder(model_path, tmp_path):
    write_csv(tmp_path / "in.csv", claims(3))
    assert [demur.score(model_path, tmp_path, tmp_path / "out").rows for _ in range(2)] == [3, 3]


def test_an_output_may_not_be_an_input(model_path, tmp_path):
    source = write_csv(tmp_path / "in.csv", claims(3))
    (tmp_path / "link.csv").symlink_to(source)
    for output, rejects in [
        (source, None),
        (tmp_path / "link.csv", None),
        (model_path, None),
        (tmp_path, None),
        (tmp_path / "out.csv", source),
        (tmp_path / "out.csv", tmp_path / "out.csv"),
    ]:
        with pytest.raises(InputError, match="same file"):
            demur.score(model_path, source, output, rejects=rejects)


@pytest.mark.parametrize("seed", range(30))
def test_a_table_in_any_dialect_scores_like_the_clean_one(model_path, scored, tmp_path, seed):
    rng = random.Random(seed)
    notes = ["", "a,b;c|d", 'say "no"', "two\nlines", "café"]
    rows = [row | {"note": rng.choice(notes)} for row in claims(rng.randint(2, 40), seed)]
    delimiter, decimal = rng.choice(",;\t|"), rng.choice(".,")
    names = rng.sample(list(rows[0]), 6)
    saved = [
        {name: row[name] for name in names} | {"amount": str(row["amount"]).replace(".", decimal)}
        for row in rows
    ]
    dialect = {"delimiter": delimiter, "lineterminator": rng.choice(["\n", "\r\n"])}
    write_csv(
        tmp_path / "saved", saved, quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]), **dialect
    )
    text = (tmp_path / "saved").read_bytes().decode()
    text = rng.choice(["", "Claims\n\n", f"sep={delimiter}\n"]) + text + rng.choice(["", "\n\n"])
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    content = rng.choice([bytes, gzip.compress])(text.encode(encoding))
    stated = demur.CsvFormat(encoding="cp1252" if encoding == "cp1252" else None)

    got = read_csv(scored(content, csv=stated).lstrip("\ufeff"), delimiter=delimiter)
    expected = demur.load(model_path).predict(rows)
    assert [row["note"] for row in got] == [row["note"] for row in rows]
    assert [row["prediction"] for row in got] == expected.prediction.tolist()
    assert [float(row["confidence"].replace(",", ".")) for row in got] == pytest.approx(
        expected.confidence
    )
