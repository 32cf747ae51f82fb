"""Trained models in onnxruntime 1.17, which needs NumPy 1 and so an environment of its own.

python -m venv build/oldest
build/oldest/bin/pip install onnxruntime==1.17.0 "numpy<2"
OLDEST_PYTHON=build/oldest/bin/python pytest tests/examples/test_oldest_runtime.py
"""

import os
import subprocess

import pytest
import sources
from encoders import model_with_everything
from messages import awkward_messages, trained_on_messages
from runtimes import EXAMPLES, PRICES, assert_results_agree, awkward_claims, run_example
from support import claims

from demur.card.links import LINKS, TIED_LINKS
from demur.export import rebuild, to_onnx, wrap
from demur.train import fit

LOSS_OF_LINK = {link: loss for loss, link in reversed(LINKS.items())}


@pytest.fixture(scope="module")
def oldest():
    python = os.environ.get("OLDEST_PYTHON")
    if not python:
        pytest.skip("Set OLDEST_PYTHON to a Python with onnxruntime 1.17, as this file shows.")
    code = "import onnxruntime; print(onnxruntime.__version__)"
    assert subprocess.check_output([python, "-c", code], text=True).startswith("1.17.")
    return [python, EXAMPLES / "decide.py"]


def assert_agrees_there(program, model, rows, folder):
    assert_results_agree(model, rows, None, run_example(program, model, rows, None, folder))


@pytest.mark.parametrize("link", LOSS_OF_LINK)
def test_each_link_agrees_also_with_a_prior_and_prices(link, oldest, model_with, tmp_path):
    model, adjusted = model_with(LOSS_OF_LINK[link]), tmp_path / "adjusted.onnx"
    assert_agrees_there(oldest, model, awkward_claims(), tmp_path)
    if link not in TIED_LINKS:
        rebuild(model, adjusted, cost=0.1, prior={"pay": 0.6}, cost_matrix=PRICES)
        assert_agrees_there(oldest, adjusted, awkward_claims(), tmp_path)


@pytest.mark.parametrize("preset", ["fast", "standard", "best", "paper"])
def test_each_preset_agrees_also_on_a_column_of_many_categories(preset, oldest, tmp_path):
    def with_branch(rows):
        return [row | {"branch": f"b{at % 90}"} for at, row in enumerate(rows)]

    model = tmp_path / "model.onnx"
    to_onnx(fit(with_branch(claims(600)), "outcome", cost=0.2, preset=preset), model)
    assert_agrees_there(oldest, model, with_branch(awkward_claims()), tmp_path)


def test_a_wrapped_source_of_an_old_opset_agrees(oldest, tmp_path):
    source, model = sources.export(sources.lightgbm, tmp_path), tmp_path / "model.onnx"
    wrap(source.path, model, calibration=source.rows(600, 2), target="outcome", cost=0.2)
    assert_agrees_there(oldest, model, awkward_claims(), tmp_path)


def test_raw_text_dates_and_quantities_agree(oldest, tmp_path_factory, tmp_path):
    model = trained_on_messages(tmp_path_factory)
    assert_agrees_there(oldest, model, awkward_messages(), tmp_path)


@pytest.mark.parametrize("kind", ["mpnet", "xlm-roberta"])
def test_a_text_model_and_rules_agree(oldest, kind, tmp_path_factory, tmp_path):
    assert_agrees_there(oldest, *model_with_everything(tmp_path_factory, kind), tmp_path)
