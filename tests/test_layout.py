"""Which stage may import which."""

import ast
from importlib import import_module

import pytest
from support import ROOT

STAGES = {f"demur.{name}" for name in ("train", "export", "serve", "review", "sklearn", "cli")}
HEAVY = {"torch", "lightgbm", "sklearn", "bentoml", "onnx", "sqlalchemy"}
MAY_IMPORT = {
    "core": {"demur.review"},
    "train": {"demur.train", "torch", "lightgbm", "sklearn"},
    "export": {"demur.export", "onnx"},
    "serve": {"demur.serve", "demur.review", "bentoml"},
    "review": {"demur.review", "sqlalchemy"},
    "estimator": {"demur.sklearn", "demur.train", "demur.export", "onnx", "sklearn", "lightgbm"},
}
ONLY_FOR_TO_ONNX = {"_to_onnx.py", "_trained.py", "_scorers", "_kinds"}


def imported(nodes):
    names = []
    for node in nodes:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    return names


def watched_imports(nodes):
    names = imported(nodes)
    return {part for part in STAGES | HEAVY for name in names if f"{name}.".startswith(f"{part}.")}


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_stage_imports_only_what_it_may(folder):
    paths = list((ROOT / folder).rglob("*.py"))
    assert paths
    for path in paths:
        for_to_onnx = folder == "export" and ONLY_FOR_TO_ONNX & set(path.parts)
        allowed = MAY_IMPORT[folder] | (MAY_IMPORT["train"] if for_to_onnx else set())
        allowed |= {"demur.export"} if path == ROOT / "train" / "_trained.py" else set()
        assert watched_imports(ast.walk(ast.parse(path.read_text()))) <= allowed, path


def test_the_commands_import_each_stage_lazily():
    for path in (ROOT / "cli").glob("*.py"):
        assert watched_imports(ast.parse(path.read_text()).body) <= {"demur.cli"}, path


def test_core_imports_the_log_only_when_one_is_asked_for():
    for path in (ROOT / "core").rglob("*.py"):
        assert not watched_imports(ast.parse(path.read_text()).body), path


def is_on_the_surface(module):
    if module.startswith("demur.columns.kinds."):  # a kind's three files share its constants
        return module != "demur.columns.kinds.base"
    return module.startswith("demur._surface.") or not module.startswith("demur._")


def test_the_other_stages_use_core_through_its_surface_and_use_all_of_that():
    used = set()
    for folder in {*MAY_IMPORT, "cli"} - {"core"}:
        for path in (ROOT / folder).rglob("*.py"):
            for name in imported(ast.walk(ast.parse(path.read_text()))):
                assert name.startswith("demur._") == name.rpartition(".")[0].startswith("demur._")
                assert is_on_the_surface(name.rpartition(".")[0]), f"{path} imports {name}"
                used.add(name)
    for path in (ROOT / "core" / "_surface").glob("[a-z]*.py"):
        module = f"demur._surface.{path.stem}"
        assert {f"{module}.{name}" for name in import_module(module).__all__} <= used
