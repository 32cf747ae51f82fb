"""What a server reads from its environment."""

import os
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from demur.card.schema import Card
from demur.common.errors import InputError, quoted
from demur.policy.cost import check_cost
from demur.policy.money import check_prices, priced

SERVICE = "demur.serve.service:Demur"
MODEL_NAME = "model.onnx"

_VARIABLES: dict[str, tuple[str, Callable[[str], Any], str]] = {
    "workers": ("DEMUR_WORKERS", int, "1 or more"),
    "cost": ("DEMUR_COST", lambda text: check_cost(float(text)), "a number between 0 and 1"),
    "review_price": ("DEMUR_REVIEW_PRICE", float, "an amount"),
    "mistake_price": ("DEMUR_MISTAKE_PRICE", float, "an amount"),
    "stake_column": ("DEMUR_STAKE_COLUMN", str, "a column's name"),
    "log": ("DEMUR_LOG", str, "a file or a URL"),
    "id_column": ("DEMUR_ID", str, "a column's name"),
    "spot_check": ("DEMUR_SPOT_CHECK", float, "a number between 0 and 1"),
}


@dataclass(frozen=True)
class Settings:
    """The options of `run`, which reach the server's processes as variables."""

    workers: int = 1
    cost: float | None = None
    review_price: float | None = None
    mistake_price: float | None = None
    stake_column: str | None = None
    log: str | None = field(default=None, repr=False)
    id_column: str | None = None
    spot_check: float | None = None

    def __post_init__(self) -> None:
        if self.workers < 1:
            raise InputError(f"workers must be 1 or more, got {self.workers}.")
        if self.cost is not None:
            check_cost(self.cost)
        check_prices(self.review_price, self.mistake_price, self.stake_column)
        if self.log is None and not (self.id_column is None and self.spot_check is None):
            raise InputError("--id and --spot-check are for the log. Give --log, or DEMUR_LOG.")

    @classmethod
    def read(cls, **given: Any) -> "Settings":
        """Each setting that is not given, or is None, comes from its variable."""
        found = {name: value for name, value in given.items() if value is not None}
        for name, (variable, parse, rule) in _VARIABLES.items():
            if name not in found and (text := _variable(variable, rule)) is not None:
                try:
                    found[name] = parse(text)
                except ValueError:
                    raise InputError(f"{variable} must be {rule}, got {quoted(text)}.") from None
        if "log" in found and not _is_url(log := os.fspath(found["log"])):
            found["log"] = str(Path(log).absolute())  # workers start in another folder
        return cls(**found)

    def as_variables(self) -> dict[str, str]:
        given = {name: value for name, value in asdict(self).items() if value is not None}
        return {_VARIABLES[name][0]: str(value) for name, value in given.items()}

    @property
    def sets_cost(self) -> bool:
        return any(value is not None for value in self._pricing.values())

    def policy(self, card: Card) -> Card:
        """The card by which this server decides, until a request or a PUT names a cost."""
        return priced(card, **self._pricing)

    def start_log(self, card: Card) -> None:
        """At the start, when a wrong address or password is better told than waited on."""
        if self.log is not None:
            from demur.serve._log import Log

            Log(self).create(card)

    @property
    def _pricing(self) -> dict[str, Any]:
        names = ("cost", "review_price", "mistake_price", "stake_column")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class Keys:
    api: bytes | None = field(repr=False)
    admin: bytes | None = field(repr=False)
    review: bytes | None = field(default=None, repr=False)


def keys() -> Keys:
    found = [_variable(f"DEMUR_{name}_KEY", "a key") for name in ("API", "ADMIN", "REVIEW")]
    return Keys(*(os.fsencode(key.strip()) if key else None for key in found))


def _is_url(location: str) -> bool:
    return ":/" in location or "password=" in location


def _variable(name: str, rule: str) -> str | None:
    """An empty one is most often a secret that failed to load. It must not switch anything off."""
    text = os.environ.get(name)
    if text is not None and not text.strip():
        raise InputError(f"{name} is set but empty. Give it {rule}, or unset it.")
    return text


def check_platform() -> None:
    """Workers inherit open files and are stopped by signals, as Windows does not allow."""
    if sys.platform == "win32":
        raise InputError("the service does not run on Windows. Use WSL or a container.")


def model_path(folder: Path) -> Path:
    """`DEMUR_MODEL`, or else the model in the service's own folder, where a bento has it."""
    if named := os.environ.get("DEMUR_MODEL"):
        return Path(named).absolute()  # not resolved: a link may be pointed at another model
    if not (folder / MODEL_NAME).exists():
        raise InputError(f"set DEMUR_MODEL to the model file: {folder} has no {MODEL_NAME}.")
    return folder / MODEL_NAME
