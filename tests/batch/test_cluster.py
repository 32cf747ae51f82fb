"""Scoring on a real Dask cluster on loopback."""

import os
import signal
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
from support import claims, read_csv, run_demur, write_csv

import demur
from demur.batch import cluster as cluster_module
from demur.batch.cluster import local_cluster
from demur.tables.sources import read_table

NOTES = ["plain", 'two\nlines, "quoted"\r\n1,2,3', "=1+1"]


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as started:
        yield started


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    for part in range(3):
        write_csv(tmp_path / "in" / f"{part}.csv", claims(20, seed=part))
    return tmp_path / "in"


@pytest.fixture(scope="module")
def large_csv(tmp_path_factory):
    rows = [row | {"note": note * 40} for row, note in zip(claims(300), NOTES * 100, strict=True)]
    return write_csv(tmp_path_factory.mktemp("large") / "large.csv", rows * 120)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


def killing_a_worker(cluster, rows_at_kill):
    """A progress function that kills a worker when it is first called."""
    cluster.wait_for_workers(2)

    def progress(n_rows):
        if not rows_at_kill:
            os.kill(cluster.workers[0].pid, signal.SIGKILL)
            rows_at_kill.append(n_rows)

    return progress


def test_a_killed_worker_loses_and_doubles_no_row(model_path, cluster, folder, tmp_path):
    header, rows = (folder / "0.csv").read_text().split("\n", 1)
    for part in range(3, 15):
        (folder / f"{part}.csv").write_text(f"{header}\n{rows * (200 + part)}")
    alone, rows_at_kill = demur.score(model_path, folder, tmp_path / "alone"), []
    spread = demur.score(
        model_path,
        folder,
        tmp_path / "spread",
        cluster=cluster.scheduler_address,
        progress=killing_a_worker(cluster, rows_at_kill),
    )
    assert rows_at_kill[0] < alone.rows
    assert (spread.rows, spread.rejected) == (alone.rows, alone.rejected)
    assert contents(tmp_path / "spread") == contents(tmp_path / "alone")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_one_file_is_split_and_gives_the_bytes_of_one_process(
    model_path, cluster, large_csv, tmp_path, suffix
):
    source, rows_at_kill = large_csv, []
    if suffix == "parquet":
        source = tmp_path / "large.parquet"
        pq.write_table(read_table(large_csv).cells, source, use_dictionary=False)
    written = {}
    for address in None, cluster.scheduler_address:
        paths = [tmp_path / f"{name}-{bool(address)}.{suffix}" for name in ("scored", "queue")]
        progress = killing_a_worker(cluster, rows_at_kill) if address else None
        summary = demur.score(
            model_path, source, paths[0], rejects=paths[1], cluster=address, progress=progress
        )
        written[bool(address)] = [path.read_bytes() for path in paths]
    assert rows_at_kill[0] < summary.rows / 3
    assert written[True] == written[False]


def test_a_worker_names_the_true_line_and_gives_the_same_decision_ids(
    model_path, cluster, tmp_path
):
    address, source = cluster.scheduler_address, write_csv(tmp_path / "in.csv", claims(30))
    for name, where in ("here", None), ("there", address):
        demur.score(
            model_path, source, tmp_path / f"{name}.csv", log=tmp_path / name, cluster=where
        )
    assert read_csv(tmp_path / "here.csv") == read_csv(tmp_path / "there.csv")
    source.write_text("amount,age,region,channel\n" + "300,40,north,1\n" * 80_000 + "x,1,a,1\n")
    with pytest.raises(demur.InputError, match="line 80002, column 'amount'"):
        demur.score(model_path, source, tmp_path / "out.csv", cluster=address)


def test_the_command_starts_a_local_cluster(model_path, folder, tmp_path):
    demur.score(model_path, folder, tmp_path / "alone")
    result = run_demur("score", model_path, folder, "-o", tmp_path / "out", "--cluster", "local")
    assert "60 rows" in result.stderr
    assert contents(tmp_path / "out") == contents(tmp_path / "alone")


def test_a_cluster_without_workers_is_not_waited_for_in_silence(
    model_path, folder, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(cluster_module, "LOOK_SECONDS", 0.1)
    monkeypatch.setattr(cluster_module, "PATIENCE_SECONDS", 0.5)
    with local_cluster(0) as empty, pytest.raises(demur.InputError, match="has had no workers"):
        demur.score(model_path, folder, tmp_path / "out", cluster=empty.scheduler_address)
    assert "Waiting for one" in caplog.text


def test_a_scheduler_without_demur_is_named(model_path, folder, tmp_path):
    program = """
import sys
sys.modules["demur"] = None
from distributed import LocalCluster
loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
cluster = LocalCluster(n_workers=0, silence_logs=50, **loopback)
print(cluster.scheduler_address, flush=True)
sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as scheduler:
        address = scheduler.stdout.readline().strip()
        with pytest.raises(demur.InputError, match=r"the scheduler .* cannot run this demur"):
            demur.score(model_path, folder, tmp_path / "out", cluster=address)
