"""What a server reads from its environment."""

import csv
import io
import os
import sys
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SecretStr,
    ValidationError,
)

from demur.card.schema import Card
from demur.common.errors import InputError, Option, quoted
from demur.log.location import LogLocation
from demur.policy.policy import Policy
from demur.policy.prices import Prices

SERVICE = "demur.serve.service:Demur"
MODEL_NAME = "model.onnx"

_Share = Annotated[float | None, Field(description="a number between 0 and 1")]
_Amount = Annotated[float | None, Field(description="an amount")]
_Key = Annotated[SecretStr | None, Field(exclude=True)]


def _split_names(given: Any) -> Any:
    """In a variable, names are one line of CSV, so that a name can hold a comma."""
    return next(csv.reader([given], skipinitialspace=True)) if isinstance(given, str) else given


def _joined_names(names: list[str]) -> str:
    csv.writer(line := io.StringIO(), lineterminator="").writerow(names)
    return line.getvalue()


_Names = Annotated[
    list[str] | None,
    BeforeValidator(_split_names),
    PlainSerializer(_joined_names, when_used="unless-none"),
    Field(description="the names of columns"),
]


def variable_of(name: str) -> str:
    return "DEMUR_" + name.upper().replace("ID_COLUMN", "ID")


class Settings(BaseModel):
    """The options of `run`, which reach the server's processes as variables, and the keys."""

    model_config = ConfigDict(frozen=True, alias_generator=variable_of, populate_by_name=True)

    workers: int = Field(default=1, ge=1, description="1 or more")
    cost: _Share = None
    review_price: _Amount = None
    mistake_price: _Amount = None
    stake_column: str | None = None
    reviewer_error: _Share = None
    day_first: bool | None = Field(default=None, description="true or false")
    log: str | None = Field(default=None, repr=False)
    id_column: str | None = None
    spot_check: _Share = None
    keep: _Names = None
    api_key: _Key = None
    admin_key: _Key = None
    review_key: _Key = None

    @classmethod
    def read(cls, **options: Any) -> "Settings":
        """Each setting that is not given, or is None, comes from its variable."""
        if sys.platform == "win32":  # where workers cannot inherit open files or take signals
            raise InputError("the service does not run on Windows. Use WSL or a container.")
        names = {variable_of(name): name for name in cls.model_fields}
        given = {variable_of(name): value for name, value in options.items() if value is not None}
        found = {name: os.environ[name] for name in names.keys() & os.environ.keys() - given.keys()}
        for variable, text in found.items():
            if not text.strip():  # most often a secret that failed to load
                raise InputError(f"{variable} is set but empty. Give it a value, or unset it.")
        try:
            return cls.model_validate(found | given)._checked()
        except ValidationError as error:
            fault = error.errors()[0]
            name = names[variable := str(fault["loc"][0])]
            rule = cls.model_fields[name].description or "text"
            setting = Option(name) if variable in given else variable
            raise InputError(setting, f" must be {rule}, got {quoted(fault['input'])}.") from None

    def _checked(self) -> "Settings":
        for name in ("id_column", "spot_check", "keep"):
            if self.log is None and getattr(self, name) is not None:
                raise InputError(Option(name), " is for the log. Give ", Option("log"), " too.")
        if self.log is None:
            return self
        return self.model_copy(update={"log": LogLocation.of(self.log).unmasked})

    def as_variables(self) -> dict[str, str]:
        given = self.model_dump(by_alias=True, exclude_none=True)
        return {variable: str(value) for variable, value in given.items()}

    @property
    def prices(self) -> Prices:
        return Prices(self.review_price, self.mistake_price, self.stake_column, self.reviewer_error)

    def policy(self, card: Card) -> Policy:
        """By which this server decides, until a request or a PUT names a cost."""
        return Policy.of(card).under(self.prices, self.cost)
