"""Builds a bento: the model, the parts of demur that serve it, and their requirements."""

import json
import re
import shutil
import tempfile
from importlib import metadata
from pathlib import Path

import demur
from demur._errors import InputError, needs_extra, quoted
from demur._files import FilePath
from demur.serve._settings import MODEL_NAME, SERVICE, Settings
from demur.serve._watcher import open_servable

with needs_extra("serve"):
    import bentoml
    from packaging.requirements import Requirement

_NOT_NEEDED = shutil.ignore_patterns("__pycache__", "cli", "export", "serve", "train")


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
        shutil.copytree(Path(demur.__file__).parent, context / "demur", ignore=_NOT_NEEDED)
        shutil.copytree(Path(__file__).parent, context / "demur" / "serve", ignore=_NOT_NEEDED)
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
    """What demur[serve] requires, at the versions that are installed."""
    pins = []
    for requirement in map(Requirement, metadata.requires("demur") or ()):
        if not requirement.marker or requirement.marker.evaluate({"extra": "serve"}):
            pins.append(f"{requirement.name}=={metadata.version(requirement.name)}")
    return pins
