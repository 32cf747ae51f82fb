"""Which package may import which. Lazy imports and those for type checking count too."""

import ast
import os
import subprocess
import sys
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from support import ROOT

SOURCE = ROOT / "src"
BASE = ["common", "card", "tables", "columns", "policy", "runtime"]
MAY_IMPORT = {name: BASE[:at] for at, name in enumerate(BASE)} | {
    "assess": BASE,
    "log": [*BASE, "sqlalchemy"],
    "batch": [*BASE, "log"],
    "review": [*BASE, "assess", "log", "sqlalchemy"],
    "export": [*BASE, "assess", "onnx"],
    "train": [*BASE, "assess", "export", "onnx", "torch", "lightgbm", "scikit-learn"],
    "sklearn": [*BASE, "export", "train", "onnx", "lightgbm", "scikit-learn"],
    "renewal": [*BASE, "assess", "log", "review", "export", "train", "sqlalchemy"],
    "serve": [*BASE, "assess", "log", "batch", "review", "bentoml"],
}
MAY_IMPORT["cli"] = [*MAY_IMPORT, "demur"]
HEAVY = {name: name for name in ("torch", "lightgbm", "bentoml", "onnx", "sqlalchemy")}
HEAVY["sklearn"] = "scikit-learn"


@cache
def modules():
    return {
        ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
        for folder, _, names in os.walk(SOURCE, followlinks=True)
        for path in (Path(folder, name) for name in names if name.endswith(".py"))
    }


@cache
def imports(module):
    """The modules that one imports anywhere in its text."""
    found = set()
    for node in ast.walk(ast.parse(modules()[module].read_text())):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            found |= {name if name in modules() else node.module for name in names}
    return found


def package_of(module):
    """One of demur's packages, "demur" for its top, a heavy library, or else None."""
    first, *rest = module.split(".")
    return (rest[0] if rest else first) if first == "demur" else HEAVY.get(first)


def test_every_package_has_a_place():
    assert set(map(package_of, modules())) == {"demur", *MAY_IMPORT}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_a_package_imports_only_what_it_may(package):
    allowed = {None, package, *MAY_IMPORT[package]}
    assert not [
        f"{module} imports {name}"
        for module in modules()
        if package_of(module) == package
        for name in imports(module)
        if package_of(name) not in allowed
    ]


def test_a_module_with_an_underscore_stays_inside_its_package():
    assert not [
        f"{module} imports {name}"
        for module in modules()
        for name in imports(module) & modules().keys()
        if "._" in name and package_of(name) != package_of(module)
    ]


def test_no_modules_import_each_other():
    """Importing from another package runs that package's `__init__` too."""

    def loaded_by(module):
        packages = {name.rpartition(".")[0] for name in imports(module)} & modules().keys()
        return imports(module) | {
            name for name in packages if not f"{module}.".startswith(f"{name}.")
        }

    TopologicalSorter({module: loaded_by(module) for module in modules()}).prepare()


def test_the_commands_load_no_extra_until_they_run():
    program = "import sys, demur.cli._app as app; app.build_app(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "demur.cli._train" in loaded
    assert not HEAVY.keys() & loaded
