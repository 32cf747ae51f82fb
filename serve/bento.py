"""Builds a bento: the model, the parts of demur that serve it, and their requirements."""

import json
import re
import shutil
import tempfile
from contextlib import suppress
from importlib import metadata
from importlib.resources import files
from pathlib import Path

from demur.common.errors import InputError, needs_extra, quoted
from demur.common.files import FilePath
from demur.serve._settings import MODEL_NAME, SERVICE, Settings

with needs_extra("serve"):
    import bentoml
    from packaging.requirements import Requirement
    from packaging.specifiers import SpecifierSet

    from demur.serve._state.watcher import open_servable

_PACKAGES_LEFT_OUT = ("cli", "export", "renewal", "sklearn", "train")


def build_bento(model: FilePath, *, name: str) -> str:
    """Put a new version of the named bento in BentoML's store, and return its tag."""
    runner = open_servable(model, Settings())
    if not re.fullmatch(r"[a-z0-9]([-._a-z0-9]{0,61}[a-z0-9])?", name):
        raise InputError(
            "a bento's name must be up to 63 lower-case letters and digits, with '-', '_' or '.' "
            f"between them, got {quoted(name)}."
        )
    with tempfile.TemporaryDirectory() as folder:
        context = Path(folder)
        (context / MODEL_NAME).write_bytes(runner.content)
        # demur is on no package index. Its installed code is the same from a wheel or a clone.
        ignored = shutil.ignore_patterns("__pycache__", *_PACKAGES_LEFT_OUT)
        shutil.copytree(str(files("demur")), context / "demur", ignore=ignored)
        bentofile = context / "bentofile.yaml"
        bentofile.write_text(json.dumps(_bentofile(runner.content_hash), indent=2))
        return str(bentoml.bentos.build_bentofile(str(bentofile), name=name, build_ctx=folder).tag)


def _bentofile(model_hash: str) -> dict[str, object]:
    return {
        "service": SERVICE,
        "description": f"demur model {model_hash}. A running server has its API at /docs.json.",
        "labels": {"demur": metadata.version("demur"), "model": model_hash},
        "envs": [{"name": "BENTOML_DO_NOT_TRACK", "value": "True"}],
        # Locking would write the address of the builder's package index into the bento.
        "python": {"packages": _requirements(), "lock_packages": False},
    }


def _requirements() -> list[str]:
    """What serving requires, each at the version that is installed here, if one is."""
    pins = []
    for line in Path(__file__).with_name("requirements.txt").read_text().splitlines():
        if not line.startswith("#"):
            requirement = Requirement(line)
            with suppress(metadata.PackageNotFoundError):
                requirement.specifier = SpecifierSet(f"=={metadata.version(requirement.name)}")
            pins.append(str(requirement))
    return pins
