"""The base of every part of the card."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    # Keys that a later demur or a user has added are kept, so that a rewritten file has them too.
    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False, defer_build=True)

    def replace(self, **changes: Any) -> Self:
        """Return a copy with these values, validated as a whole."""
        if unknown := changes.keys() - type(self).model_fields.keys():
            raise TypeError(f"{type(self).__name__} has no key {min(unknown)!r}")
        stated = {key: getattr(self, key) for key in self.model_fields_set & vars(self).keys()}
        return self.model_validate(stated | (self.model_extra or {}) | changes)
