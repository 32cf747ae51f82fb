"""Scoring a folder file by file, here and on a real Dask cluster on loopback."""

import os
import signal

import pytest
from support import claims, run_demur, write_csv

import demur
from demur._batch.cluster import local_cluster


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    for part in range(3):
        write_csv(tmp_path / "in" / f"{part}.csv", claims(20, seed=part))
    return tmp_path / "in"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


def test_a_rerun_skips_a_file_unless_something_about_it_changed(model_with, folder, tmp_path):
    def skipped(loss="ce", **options):
        summary = demur.score(model_with(loss), folder, tmp_path / "out", **options)
        assert summary.rows == 60
        return summary.skipped_files

    assert (skipped(), skipped()) == (0, 3)
    write_csv(folder / "0.csv", claims(20, seed=9))
    assert skipped() == 2
    (tmp_path / "out" / "1.csv").unlink()
    (tmp_path / "out" / "2.csv").write_text("damaged")
    assert skipped() == 1
    assert skipped(cost=0.3) == 0
    assert skipped("ova-logistic", cost=0.3) == 0


def test_a_killed_worker_loses_and_doubles_no_row(model_path, folder, tmp_path):
    header, rows = (folder / "0.csv").read_text().split("\n", 1)
    for part in range(3, 15):
        (folder / f"{part}.csv").write_text(f"{header}\n{rows * (2000 + part)}")
    alone = demur.score(model_path, folder, tmp_path / "alone")

    with local_cluster(2) as cluster:
        cluster.scale(2)
        cluster.wait_for_workers(2)
        victims, done_at_kill = [cluster.workers[0].pid], []

        def kill_one(n_rows):
            if victims:
                os.kill(victims.pop(), signal.SIGKILL)
                done_at_kill.append(n_rows)

        address = cluster.scheduler_address
        spread = demur.score(
            model_path, folder, tmp_path / "spread", cluster=address, progress=kill_one
        )

    assert done_at_kill[0] < alone.rows
    assert (spread.rows, spread.rejected) == (alone.rows, alone.rejected)
    assert contents(tmp_path / "spread") == contents(tmp_path / "alone")


def test_the_command_starts_a_local_cluster(model_path, folder, tmp_path):
    demur.score(model_path, folder, tmp_path / "alone")
    result = run_demur("score", model_path, folder, "-o", tmp_path / "out", "--cluster", "local")
    assert "60 rows" in result.stderr
    assert contents(tmp_path / "out") == contents(tmp_path / "alone")


def test_a_cluster_needs_a_folder_to_write_to(model_path, folder, tmp_path):
    with pytest.raises(demur.InputError, match="give a folder"):
        demur.score(model_path, folder, tmp_path / "out.csv", cluster="local")
