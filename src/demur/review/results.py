"""The base class of everything that the review commands return."""

from pydantic import BaseModel, ConfigDict

from demur.common.notebook import as_html


class LogResult(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def _repr_html_(self) -> str:
        return as_html(type(self).__name__, self.model_dump())
