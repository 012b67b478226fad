"""Where a house is, and who logs in to it."""

import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from memhouse_engine.errors import MemhouseError

Params = Mapping[str, Any] | None
"""The parameters or the settings of a statement."""

KEY_HEADER = "X-House-Key"


class Constants(dict[str, str]):
    """Parameters that a SELECT uses by their bare names, which the client declares before it.

    The driver reads a statement in Python up to its last placeholder, which takes as long as a search.
    """

    def declared_in(self, select: str) -> str:
        declarations = ", ".join(f"{{{name}:String}} AS {name}" for name in self)
        if select.startswith("WITH "):
            return f"WITH {declarations}, {select.removeprefix('WITH ')}"
        return f"WITH {declarations} {select}"


@dataclass(frozen=True)
class Endpoint:
    url: str
    user: str
    password: str = field(repr=False)
    key: str = field(default="", repr=False)
    """Only for the bundled engine, which answers no request without it."""
    ca_file: str = ""
    fingerprint: str = ""
    """The SHA-256 of the one certificate to accept, whoever signed it and whatever names it has."""
    writing: Callable[[], AbstractContextManager[None]] = field(
        default=nullcontext, compare=False, repr=False
    )
    """Entered around each write. It raises if the house cannot be trusted to have stored it."""


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    return host in ("localhost", "::1") or bool(re.fullmatch(r"127(\.\d+){3}|.+\.localhost", host))


def check_url(url: str) -> None:
    remedy = "Write it as https://HOST:PORT, the server's HTTP interface, with no user or password in it."
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or "@" in url or "?" in url:
        raise MemhouseError("The house's URL is not usable.", remedy)
