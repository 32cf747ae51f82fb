"""The base of every part of the card."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    # Keys that a later demur or a user has added are kept, so that a rewritten file has them too.
    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False, defer_build=True)
