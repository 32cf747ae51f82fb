"""The commands' progress, under a clock that runs on as it does on a large table."""

import io
import re
from contextlib import redirect_stderr
from itertools import count

import numpy as np
import pytest
from encoders import tickets, tiny_encoder
from support import claims, read_csv, write_csv

from demur.cli import _printing
from demur.cli._app import build_app


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def _a_minute_passes_at_each_look(monkeypatch):
    monkeypatch.setattr(_printing, "monotonic", count(0, 60).__next__)
    monkeypatch.setenv("TERM", "xterm")


def shown_by(*arguments, screen):
    """Run a command in this process, and return its standard error."""
    with redirect_stderr(screen()) as stderr:
        build_app(arguments[0])([*map(str, arguments)], standalone_mode=False)
    return stderr.getvalue()


@pytest.mark.parametrize("number", [float, np.float32, np.float64])
@pytest.mark.parametrize(
    ("share", "seconds", "line"),
    [
        (0, 600, "Training 0%"),
        (0.01, 600, "Training 1%"),
        (0.25, 20, "Training 25%"),
        (0.25, 600, "Training 25%, about 30 min left"),
        (0.99, 600, "Training 99%"),
        (1, 600, "Training 100%"),
    ],
)
def test_the_time_left_is_shown_once_the_pace_is_known(
    monkeypatch, capsys, number, share, seconds, line
):
    with _printing.showing_progress("Training", as_share=True) as show:
        monkeypatch.setattr(_printing, "monotonic", lambda: seconds)
        show(number(share))
    assert capsys.readouterr().err == f"{line}\n"


@pytest.mark.parametrize("screen", [io.StringIO, Terminal])
def test_a_slow_training_with_an_encoder_writes_its_model(tmp_path, screen):
    rows, model = write_csv(tmp_path / "rows.csv", tickets(90)), tmp_path / "model.onnx"
    options = ["--preset", "fast", "--text-model", tiny_encoder(tmp_path / "encoder")]
    shown = shown_by("train", rows, "--target", "team", *options, "-o", model, screen=screen)
    assert model.exists()
    assert "Training 100%" in shown
    if screen is not Terminal:  # a live bar draws only some of its states
        assert re.search(r"Training \d+%, about [\d,]+ min left", shown)


@pytest.mark.parametrize("screen", [io.StringIO, Terminal])
def test_slow_scoring_counts_its_rows(model_path, tmp_path, screen):
    rows, scored = write_csv(tmp_path / "rows.csv", claims(1200)), tmp_path / "scored.csv"
    assert "Scored 1,200 rows" in shown_by("score", model_path, rows, "-o", scored, screen=screen)
    assert len(read_csv(scored)) == 1200
