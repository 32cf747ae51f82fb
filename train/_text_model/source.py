"""Where an encoder's files come from: a folder, or one revision of a model on Hugging Face."""

import re
from dataclasses import dataclass
from pathlib import Path

from demur.common.errors import InputError, Option, needs_extra, quoted
from demur.common.files import FilePath

RECOMMENDED = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_WITH_REVISION = re.compile(r"(.+)@([0-9a-f]{40})", re.DOTALL)
_SETTINGS = ["*.json", "*vocab.txt", "*.model"]
_OTHER_RUNTIMES = ["onnx/*", "openvino/*"]


class UnusableError(Exception):
    """An encoder that demur cannot use. The message is a clause that follows "since"."""


@dataclass(frozen=True)
class Source:
    """An encoder as the user named it.

    Attributes:
        name: a folder's absolute path, or `owner/model` on Hugging Face.
        revision: the one that is asked for, if any: a commit, or the hash of a folder's weights.
    """

    name: str
    revision: str | None = None

    @classmethod
    def of(cls, given: FilePath) -> "Source":
        """Read NAME or NAME@REVISION. Whatever could be meant as a folder is taken as one."""
        name, revision = str(given), None
        if pinned := _WITH_REVISION.fullmatch(name):
            name, revision = pinned.groups()
        if isinstance(given, str) and _HUB_NAME.fullmatch(name):
            owner = Path(name).parent
            if revision or not owner.exists():
                return cls(name, revision)
        return cls(str(Path(name).expanduser().absolute()), revision)

    def __str__(self) -> str:
        return f"{self.name}@{self.revision}" if self.revision else self.name

    @property
    def is_folder(self) -> bool:
        return not _HUB_NAME.fullmatch(self.name)

    def folder(self) -> Path:
        """Return the folder with its files. That of a download is named after the commit."""
        if self.is_folder:
            if not Path(self.name).is_dir():
                raise UnusableError(
                    "there is no such folder. A model on Hugging Face is named with its owner, as "
                    f"in {RECOMMENDED}"
                )
            return Path(self.name)
        folder = self._download("*model*.safetensors", self.revision)
        if any(folder.rglob("*.safetensors")):
            return folder
        return self._download("*pytorch_model*.bin", folder.name)

    def _download(self, weights: str, revision: str | None) -> Path:
        with needs_extra("text"):
            from huggingface_hub import snapshot_download
        return Path(
            snapshot_download(
                self.name,
                revision=revision,
                allow_patterns=[*_SETTINGS, weights],
                ignore_patterns=_OTHER_RUNTIMES,
            )
        )

    def refusal(self, cause: object) -> InputError:
        return InputError(
            Option("text_model"), f" cannot use {quoted(self.name, 300)}, since {cause}."
        )
