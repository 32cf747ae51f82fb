"""Bentos, and the parts of BentoML that serve/_hosting/internals.py relies on without a promise."""

import inspect
import os
import shutil
import subprocess
import sys
import tomllib
from importlib import import_module
from operator import attrgetter

import bentoml
import pytest
from packaging.requirements import Requirement
from serving import started
from support import ROOT, claims, write_csv

import demur
from demur.serve._deciding.contract import PredictRequest
from demur.serve.bento import build_bento

LEFT_OUT = ("filelock", "matplotlib", "typer", "torch", "onnx", "pandas")
INTERNALS = [
    ("service_class", "bentoml", "Service.to_asgi", ["is_main"]),
    ("service_class", "bentoml", "service", ["service_class"]),
    ("asked_address", "bentoml_cli.serve", "build_serve_command", ['"--host"', '"--port"']),
    ("bound_host", "_bentoml_impl.server.serving", "serve_http", ['"--fd"']),
    ("worker_position", "_bentoml_impl.server.serving", "serve_http", ['"$(CIRCUS.WID)"']),
    ("worker_position", "circus.watcher", "Watcher._nextwid.fget", ["numprocesses * 2"]),
    ("repeat_stop_signals", "circus.sighandler", "SysHandler.quit", ["self.controller.loop"]),
    ("the inherited state", "bentoml.serving", "create_watcher", ["use_sockets: bool = True"]),
    ("the inherited state", "circus.process", "Process.spawn", ["close_fds=not self.use_fds"]),
]


@pytest.mark.parametrize(("user", "module", "name", "phrases"), INTERNALS)
def test_bentomls_internals_are_where_demur_expects(user, module, name, phrases):
    try:
        source = inspect.getsource(attrgetter(name)(import_module(module)))
    except (ImportError, AttributeError):
        source = ""
    assert all(phrase in source for phrase in phrases), (
        f"BentoML {bentoml.__version__} has changed {module}.{name}. "
        f"See to {user} in serve/_hosting/internals.py."
    )


def test_bentomls_client_is_offered_every_key_of_the_contract():
    from demur.serve.service import Demur

    offered = Demur.apis["predict"].input_spec.model_fields
    assert tuple(offered) == PredictRequest.__struct_fields__


def requirement_names(lines):
    return {Requirement(line).name for line in lines if line and not line.startswith("#")}


def test_a_bento_requires_all_that_serving_does_and_no_more():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    declared = requirement_names([*project["dependencies"], *extras["serve"], *extras["review"]])
    listed = requirement_names((ROOT / "serve" / "requirements.txt").read_text().splitlines())
    of_bentoml = {"click", "jinja2", "packaging", "prometheus-client", "rich", "starlette"}
    assert listed == declared - of_bentoml - set(LEFT_OUT)


def built_by_demur(model_path, folder):
    command = [sys.executable, "-m", "demur.cli", "bento", model_path, "--name", "claims"]
    return command, folder, "demur/serve"


def built_in_a_clone(model_path, folder):
    for name in ("src", "serve", "export", "train"):
        shutil.copytree(ROOT / name, folder / name, symlinks=True)
    for name in ("bentofile.yaml", "service.py", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    shutil.copy(model_path, folder / "model.onnx")
    return [sys.executable, "-m", "bentoml", "build"], folder, "serve"


@pytest.mark.parametrize("way", [built_by_demur, built_in_a_clone])
def test_a_bento_serves_its_own_model_and_code_without_what_it_leaves_out(
    way, model_path, tmp_path
):
    home, absent, work = (tmp_path / name for name in ("home", "absent", "work"))
    for folder in (absent, work):
        folder.mkdir()
    command, cwd, serve = way(model_path, work)
    subprocess.run(command, cwd=cwd, env=os.environ | {"BENTOML_HOME": str(home)}, check=True)
    (bento,) = [path.parent for path in home.glob("bentos/*/*/bento.yaml")]
    required = (bento / "env" / "python" / "requirements.txt").read_text()
    assert {"bentoml", "onnxruntime"} <= requirement_names(required.splitlines())
    assert not requirement_names(required.splitlines()) & {"demur", *LEFT_OUT}
    assert not list(bento.rglob("train"))

    for name in LEFT_OUT:
        (absent / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    page = bento / "src" / serve / "_page" / "static" / "index.html"
    page.write_text(page.read_text() + "from the bento")
    command = [sys.executable, "-m", "bentoml", "serve", f"{bento.parent.name}:latest"]
    settings = {"BENTOML_HOME": home, "PYTHONPATH": absent, "DEMUR_LOG": "log.db"}
    settings |= {"DEMUR_REVIEW_PRICE": 2, "DEMUR_MISTAKE_PRICE": 10}
    table = write_csv(tmp_path / "labelled.csv", claims(30)).read_bytes()
    with started(command, cwd=tmp_path, **settings) as server:
        model = demur.load(model_path).content_hash
        assert server.predict(claims(2), explain=1)["model"] == model
        assert server.metrics()["demur_logged_decisions", model] == 2
        assert "Bill" in server.http.post("/_table", content=table).text
        assert server.http.get("/").text.endswith("from the bento")
    assert list(tmp_path.rglob("log.db")) == [tmp_path / "log.db"]


def test_a_bad_name_is_refused(model_path):
    with pytest.raises(demur.InputError, match="lower-case letters"):
        build_bento(model_path, name="My Claims")
