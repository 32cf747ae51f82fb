"""What a server reads from its environment."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from demur._cost import check_cost
from demur._errors import InputError, quoted

SERVICE = "demur.serve.service:Demur"
MODEL_NAME = "model.onnx"


@dataclass(frozen=True)
class Keys:
    api: bytes | None = field(repr=False)
    admin: bytes | None = field(repr=False)
    review: bytes | None = field(default=None, repr=False)


def keys() -> Keys:
    return Keys(_key("DEMUR_API_KEY"), _key("DEMUR_ADMIN_KEY"), _key("DEMUR_REVIEW_KEY"))


def _key(name: str) -> bytes | None:
    key = os.environ.get(name)
    if key is None:
        return None
    if not key.strip():  # most often a secret that failed to load, which must not open the server
        raise InputError(f"{name} is set but empty. Give it a key, or unset it.")
    return os.fsencode(key.strip())


def start_cost() -> float | None:
    text = os.environ.get("DEMUR_COST")
    if text is None:
        return None
    try:
        return check_cost(float(text))
    except ValueError:
        raise InputError(
            f"DEMUR_COST must be a number between 0 and 1, got {quoted(text)}."
        ) from None


def n_workers() -> int:
    text = os.environ.get("DEMUR_WORKERS", "1")
    if not text.isdecimal() or int(text) < 1:
        raise InputError(f"DEMUR_WORKERS must be 1 or more, got {quoted(text)}.")
    return int(text)


def model_path(folder: Path) -> Path:
    """`DEMUR_MODEL`, or else the model in the service's own folder, where a bento has it."""
    if named := os.environ.get("DEMUR_MODEL"):
        return Path(named).absolute()  # not resolved: a link may be pointed at another model
    if not (folder / MODEL_NAME).exists():
        raise InputError(f"set DEMUR_MODEL to the model file: {folder} has no {MODEL_NAME}.")
    return folder / MODEL_NAME
