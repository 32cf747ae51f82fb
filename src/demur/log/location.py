"""Where a log is. This needs none of the `review` extra."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qsl, unquote

from demur.common.errors import InputError
from demur.common.files import FilePath

# Wide on purpose: a mistyped URL that was taken for a file would be printed, or even created.
_MEANT_AS_URL = re.compile(
    r"\w\w:/|(password|pwd)\s*=|(^|\s)(host|dbname)\s*=|^(?!/[^/]|\w:[/\\]).*:.*@", re.I | re.S
)
_HOST = r"(\[[\w:.]+\]|[\w.%-]*)(?::(\d+))?"
_URL = re.compile(
    r"postgres(?:ql)?(?:\+\w+)?://(?:(?P<user>[^:@/?]*)(?::(?!.*password=.*@)(?P<password>[^@]*))?@)?"
    rf"(?P<hosts>{_HOST}(?:,{_HOST})*)(?:/(?P<dbname>[\w.%+$-]*))?(?:\?(?P<query>[^@]*))?"
)


@dataclass(frozen=True)
class LogLocation:
    """A SQLite file or a PostgreSQL database. Printing one never shows a password.

    Attributes:
        name: for messages.
        path: the file's absolute path, or None for a database.
        unmasked: what another process needs to find the log, with any password.
    """

    name: str
    path: Path | None
    unmasked: str = field(repr=False)

    @classmethod
    def of(cls, given: "FilePath | LogLocation") -> "LogLocation":
        if isinstance(given, LogLocation):
            return given
        text = os.fspath(given)
        if not _MEANT_AS_URL.search(text):
            return cls(text, Path(text).absolute(), str(Path(text).absolute()))
        if not (url := _URL.fullmatch(text.strip())):
            raise InputError(
                "a log must be a file's path, or a URL like postgresql://user:password@host:5432/"
                "database. In a password, write @ as %40 and / as %2F."
            )
        user = f"{url['user']}@" if url["user"] else ""
        return cls(f"postgresql://{user}{url['hosts']}/{url['dbname'] or ''}", None, url[0])

    def __str__(self) -> str:
        return self.name

    def libpq_keywords(self) -> dict[str, str]:
        url = _URL.fullmatch(self.unmasked)
        assert url
        hosts, ports = zip(*re.findall(f"{_HOST},", url["hosts"] + ","), strict=True)
        parts = {name: url[name] or "" for name in ("user", "password", "dbname")}
        parts |= {"host": ",".join(host.strip("[]") for host in hosts), "port": ",".join(ports)}
        given = {name: unquote(text) for name, text in parts.items() if text.strip(",")}
        return given | dict(parse_qsl(url["query"] or ""))
