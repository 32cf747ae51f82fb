"""The commands, each in a process of its own."""

import json
import os
import re
import resource
import signal
import subprocess
import sys

import pytest
from serving import wait_until
from support import claims, command, read_csv, run_demur, write_csv

import demur

COMMANDS = ["demo", "train", "score", "evaluate", "tune", "export", "inspect", "serve", "bento"]
COMMANDS += ["monitor"]
ROWS = claims(300, seed=1)


@pytest.fixture
def rows_csv(tmp_path):
    return write_csv(tmp_path / "rows.csv", ROWS)


def run_without(libraries, *arguments):
    """As if these libraries were not installed."""
    program = f"""
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in {libraries!r}:
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent())
from demur.cli import main
main()
"""
    return subprocess.run(
        [sys.executable, "-c", program, *map(str, arguments)], capture_output=True, text=True
    )


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_and_needs_no_heavy_library(name):
    result = run_without(["torch", "bentoml", "onnx", "onnxruntime", "numpy"], name, "--help")
    assert (result.returncode, "Example:" in result.stdout) == (0, True)


def test_the_help_of_train_opens_with_five_options_and_ends_with_the_papers():
    sections = run_without([], "train", "--help").stdout.split("\n\n")
    flags = [re.findall(r"^  (?:-\w, )?(--[\w-]+)", section, re.M) for section in sections]
    first, *_, last = filter(None, flags)
    assert first == ["--target", "--output", "--cost", "--preset", "--holdout"]
    assert last == ["--loss", "--beta"]
    assert {"--decimal", "--help"} < {flag for each in flags for flag in each}


def test_the_base_install_scores_evaluates_and_names_a_missing_extra(
    model_path, rows_csv, tmp_path
):
    extras = ["torch", "bentoml", "onnx", "distributed", "sklearn", "pandas"]
    for arguments in [
        ["score", model_path, rows_csv],
        ["evaluate", model_path, rows_csv, "--report", tmp_path / "report.html"],
        ["inspect", model_path],
    ]:
        assert run_without(extras, *arguments).returncode == 0
    for extra, arguments in {
        "train": ["train", rows_csv, "--target", "outcome"],
        "export": ["export", model_path, "-o", tmp_path / "m.onnx"],
        "serve": ["serve", model_path],
        "cluster": ["score", model_path, rows_csv, "-o", tmp_path / "out", "--cluster", "local"],
    }.items():
        result = run_without(extras, *arguments)
        assert (result.returncode, f"demur[{extra}]" in result.stderr) == (2, True)


def test_tune_and_export_write_a_model_without_torch(model_path, rows_csv, tmp_path):
    tuned = tmp_path / "tuned.onnx"
    result = run_without(
        ["torch"], "tune", model_path, rows_csv, "--max-reject", 0.2, "--json", "-o", tuned
    )
    assert (
        run_without(["torch"], "export", tuned, "--prior", "pay=0.5", "-o", tuned).returncode == 0
    )
    card = json.loads(run_demur("inspect", tuned, "--json").stdout)
    assert (card["cost"], card["adjusted_prior"][2]) == (
        json.loads(result.stdout)["cost"],
        pytest.approx(0.5),
    )


def test_train_prints_the_roles_and_the_validation(rows_csv, tmp_path):
    result = run_demur("train", rows_csv, "--target", "outcome", "--preset", "fast", cwd=tmp_path)
    validation = demur.load(tmp_path / "model.onnx").card.validation
    assert "numeric      amount, age\ncategorical  region (4), channel (2)" in result.stdout
    assert f"0.1 (default)  {validation.costs[1].risk:.4f}" in result.stdout
    assert "Training" in result.stderr


@pytest.mark.parametrize("cost", [0.05, 0.3])
def test_score_from_standard_input_decides_like_python(model_path, rows_csv, cost):
    result = run_demur("score", model_path, "-", "--cost", cost, input=rows_csv.read_text())
    expected = demur.load(model_path).predict(ROWS, cost)
    assert [row["prediction"] for row in read_csv(result.stdout)] == expected.prediction.tolist()
    assert f"{expected.rejected.sum()} rejected" in result.stderr


def test_evaluate_prints_json(model_path, rows_csv):
    printed = json.loads(
        run_demur("evaluate", model_path, rows_csv, "--cost", 0, "--cost", 0.3, "--json").stdout
    )
    assert printed == demur.evaluate(model_path, ROWS, cost=[0, 0.3]).model_dump(mode="json")
    assert printed["costs"][0].keys() > {"cost", "risk", "reject_rate", "accepted_accuracy"}


def test_a_mistake_gets_one_message_and_status_2(model_path, rows_csv, tmp_path):
    wrong = write_csv(tmp_path / "wrong.csv", [ROWS[0] | {"age": "old"}])
    for arguments, message in [
        ([model_path, "absent.csv"], "absent.csv: the file does not exist"),
        ([rows_csv, rows_csv], "not a demur model"),
        ([model_path, rows_csv, "--cost", 5], "cost must be between 0 and 1, got 5."),
        ([model_path, wrong], "line 2, column 'age': 'old'"),
        ([model_path, rows_csv, "-o", tmp_path / "no" / "out.csv"], "does not exist"),
    ]:
        result = run_demur("score", *arguments, status=2)
        assert (result.stdout, result.stderr.count("\n")) == ("", 1)
        assert message in result.stderr


@pytest.fixture
def large_csv(rows_csv):
    header, rows = rows_csv.read_text().split("\n", 1)
    rows_csv.write_text(f"{header}\n{rows * 1000}")
    return rows_csv


def test_a_closed_pipe_ends_quietly(model_path, large_csv):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command("score", model_path, large_csv), **pipes) as process:
        assert process.stdout.readline().startswith(b"amount,")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_the_rejected_rows_are_written_although_the_pipe_closes(model_path, large_csv, tmp_path):
    arguments = command(
        "score", model_path, large_csv, "--cost", 0, "--rejects", tmp_path / "r.csv"
    )
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.readline()
        process.stdout.close()
    assert (process.returncode, (tmp_path / "r.csv").read_text().count("\n")) == (0, 300_001)


def test_closed_standard_streams_do_not_break_scoring(model_path, rows_csv, tmp_path):
    def closing(*numbers):
        return {"preexec_fn": lambda: [os.close(number) for number in numbers]}

    expected = run_demur("score", model_path, rows_csv, **closing(2)).stdout
    run_demur("score", model_path, rows_csv, "-o", tmp_path / "out.csv", **closing(0, 1, 2))
    assert (tmp_path / "out.csv").read_text() == expected
    assert "it is closed" in run_demur("score", model_path, rows_csv, status=2, **closing(1)).stderr


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_scoring_a_file_does_not_import_pandas(model_path, rows_csv, tmp_path, suffix):
    source = tmp_path / f"in.{suffix}"
    demur.score(model_path, [*ROWS, ROWS[0] | {"region": "=new", "age": "(1,5)"}], source)
    options = ["-o", tmp_path / f"out.{suffix}", "--rejects", tmp_path / "r.csv", "--audit"]
    timing = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    imported = run_demur("score", model_path, source, *options, env=timing).stderr
    assert " pyarrow\n" in imported and " pandas\n" not in imported


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_full_disk_leaves_an_earlier_output(model_path, large_csv, tmp_path, name):
    output = tmp_path / name
    output.write_text("earlier")

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    result = run_demur(
        "score", model_path, large_csv, "-o", output, status=2, preexec_fn=little_room
    )
    assert f"cannot write {output}" in result.stderr
    assert (output.read_text(), list(tmp_path.glob(".*"))) == ("earlier", [])


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
def test_a_kill_leaves_an_earlier_output(model_path, large_csv, tmp_path, stop):
    output = tmp_path / "out.csv"
    output.write_text("earlier")
    with subprocess.Popen(
        command("score", model_path, "-", "-o", output),
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # even under nohup
    ) as process:
        process.stdin.write(large_csv.read_bytes())
        wait_until(lambda: any(path.stat().st_size for path in tmp_path.glob(".*")))
        process.send_signal(stop)
    assert output.read_text() == "earlier"
    assert stop == signal.SIGKILL or not list(tmp_path.glob(".*"))


def test_ctrl_c_in_training_leaves_an_earlier_model(rows_csv, tmp_path):
    output = tmp_path / "model.onnx"
    output.write_text("earlier")
    arguments = command("train", rows_csv, "--target", "outcome", "--preset", "best", "-o", output)

    def listening():  # a background job starts with Ctrl-C ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        arguments, stderr=subprocess.PIPE, text=True, preexec_fn=listening
    ) as process:
        next(line for line in process.stderr if line.startswith("Training"))
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
        assert process.wait() == 130
    assert output.read_text() == "earlier"


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_labels_are_printed_as_utf8_whatever_the_locale(model_path, tmp_path, options):
    rows = write_csv(tmp_path / "rows.csv", ROWS)
    rows.write_bytes(rows.read_bytes().replace(b"pay", "支払".encode(), 1))
    windows = os.environ | {"PYTHONIOENCODING": "cp1252"}
    result = run_demur("evaluate", model_path, rows, *options, env=windows, encoding="utf-8")
    assert "支払" in result.stdout
