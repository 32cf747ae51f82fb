"""Who may ask for what."""

import hashlib
import hmac
import ipaddress
from collections.abc import Mapping
from enum import Enum, auto
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.types import Scope

from demur.serve._settings import Settings

Headers = Mapping[bytes, bytes]

_OF_A_PROXY = {b"forwarded", b"x-forwarded-for", b"x-real-ip", b"via"}


class Level(Enum):
    ANYONE = auto()
    CLIENT = auto()
    REVIEWER = auto()
    ANSWERER = auto()  # a reviewer, or a client that has a key
    ADMIN = auto()


def headers_of(scope: Scope) -> Headers:
    headers = dict(scope["headers"])
    if scope["http_version"] == "1.0":  # all that gives away a bare nginx
        headers[b"via"] = b"1.0"
    return headers


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


class Access:
    def __init__(self, settings: Settings, *, bound_to_loopback: bool) -> None:
        self._api, self._admin, self._review = (
            _digest(key.get_secret_value().strip().encode()) if key else None
            for key in (settings.api_key, settings.admin_key, settings.review_key)
        )
        self._bound_to_loopback = bound_to_loopback

    @property
    def needs_key(self) -> bool:
        return bool(self._api)

    def check(self, level: Level, headers: Headers) -> None:
        if level is Level.CLIENT:
            if self._api and not _bears(headers, self._api, self._admin):
                raise _unauthorised("DEMUR_API_KEY")
        elif level is Level.ADMIN:
            self._check_own_key(headers, self._admin, "DEMUR_ADMIN_KEY", "changing the cost")
        elif level is Level.ANSWERER and self._api:
            if not _bears(headers, self._api, self._admin, self._review):
                raise _unauthorised("DEMUR_API_KEY")
        elif level is not Level.ANYONE:
            self._check_own_key(headers, self._review, "DEMUR_REVIEW_KEY", "reviewing")

    def check_not_forged(self, headers: Headers) -> None:
        """A browser adds no key by itself, but without one any page could have it post rows."""
        if self._api or b"origin" not in headers:
            return
        is_direct = self._bound_to_loopback and headers.keys().isdisjoint(_OF_A_PROXY)
        if _is_from_another_site(headers) or (is_direct and not _is_direct_to_loopback(headers)):
            raise HTTPException(403, "another site's page may post only to a server with a key.")

    def _check_own_key(self, headers: Headers, digest: bytes | None, name: str, act: str) -> None:
        """For an act that has a key of its own, and without that key is for local callers."""
        if _is_from_another_site(headers):
            raise HTTPException(403, f"{act} is not allowed from another site's page.")
        if digest:
            if _bears(headers, digest):
                return
            if _bears(headers, self._api):
                raise HTTPException(403, f"{act} needs {name}, not the API key.")
            raise _unauthorised(name)
        if self._api or not self._bound_to_loopback or not _is_direct_to_loopback(headers):
            raise HTTPException(
                403,
                f"for {act}, start the server with {name}. Without it, the server must be bound "
                "to loopback, have no API key, and be called there directly.",
            )


def _digest(key: bytes) -> bytes:
    """Digests have one length, so comparing them does not give away the length of a key."""
    return hashlib.sha256(key).digest()


def _bears(headers: Headers, *digests: bytes | None) -> bool:
    scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
    given = _digest(key.strip())
    matches = [hmac.compare_digest(given, digest) for digest in digests if digest]
    return scheme.lower() == b"bearer" and any(matches)


def _unauthorised(name: str) -> HTTPException:
    message = f"send the server's {name} in the header 'Authorization: Bearer KEY'."
    return HTTPException(401, message, {"www-authenticate": "Bearer"})


def _is_from_another_site(headers: Headers) -> bool:
    if site := headers.get(b"sec-fetch-site"):  # which holds behind a proxy that rewrites Host
        return site not in (b"none", b"same-origin")
    origin = headers.get(b"origin")
    return origin is not None and origin.partition(b"://")[2] != headers.get(b"host")


def _is_direct_to_loopback(headers: Headers) -> bool:
    """False behind a proxy, and for a page whose own host name has been pointed at loopback."""
    if headers.keys() & _OF_A_PROXY:
        return False
    try:
        host = urlsplit("//" + headers.get(b"host", b"").decode())
        page = headers.get(b"origin") or headers.get(b"referer")
        is_own_page = page is None or urlsplit(page.decode()).netloc == host.netloc
        return is_own_page and is_loopback(host.hostname)
    except ValueError:
        return False
