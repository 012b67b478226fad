"""What the driver's failures mean, in plain words."""

import re
import socket
import ssl
from collections.abc import Iterator

from clickhouse_connect.driver.exceptions import ClickHouseError, OperationalError
from urllib3 import exceptions as http

from memhouse_engine.base.text import one_line
from memhouse_engine.errors import (
    FREE_SPACE,
    REPAIR,
    AccessDenied,
    Damaged,
    DiskFull,
    HouseError,
    HouseStuck,
    HouseUnreachable,
    LoginRefused,
    RequestTooLarge,
)

STUCK_CODE = 209
"""ClickHouse's SOCKET_TIMEOUT, by which a gate says that the engine behind it is stuck."""

_LOGIN_CODES = {192, 193, 194, 516}
_DENIED_CODES = {164, 497}
_NOT_ENOUGH_SPACE = 243
_SYSTEM_SAYS_FULL = re.compile(r"errno: (28|122|69), strerror: (No space left|Dis[kc] quota)")
_DAMAGE_CODES = {
    40,  # CHECKSUM_DOESNT_MATCH
    226,  # NO_FILE_IN_DATA_PART
    228,  # BAD_SIZE_OF_FILE_IN_DATA_PART
    231,  # TOO_MANY_UNEXPECTED_DATA_PARTS
    246,  # CORRUPTED_DATA
    271,  # CANNOT_DECOMPRESS
    432,  # UNKNOWN_CODEC
    740,  # POTENTIALLY_BROKEN_DATA_PART
}
_READING_CODES = {
    32,  # ATTEMPT_TO_READ_AFTER_EOF
    33,  # CANNOT_READ_ALL_DATA
    39,  # TOO_LARGE_SIZE_COMPRESSED
    69,  # ARGUMENT_OUT_OF_BOUND
    74,  # CANNOT_READ_FROM_FILE_DESCRIPTOR
    107,  # FILE_DOESNT_EXIST
    117,  # INCORRECT_DATA
    131,  # TOO_LARGE_STRING_SIZE
}
"""These mean damage only when they come from reading a data part."""
_FROM_A_PART = re.compile(r"[Ww]hile reading (from )?part|/store/\w{3}/[\w-]{36}/")
_ERROR_AT_END = re.compile(
    rb"__exception__\r\n(?P<tag>\w+)\r\n"
    rb"(?P<message>Code: (?P<code>\d+).*)\n\d+ (?P=tag)\r\n__exception__\r\n\Z",
    re.S,
)
_REPLICA_CODES = {
    242,  # TABLE_IS_READ_ONLY
    285,  # TOO_FEW_LIVE_REPLICAS
    286,  # UNSATISFIED_QUORUM_FOR_PREVIOUS_WRITE
    289,  # REPLICA_IS_NOT_IN_QUORUM
    319,  # UNKNOWN_STATUS_OF_INSERT
    999,  # KEEPER_EXCEPTION
}
_WAIT_STATUSES = {"429", "502", "503", "504"}
_CHECK_URL = "Check that the server is up and that its address is right."


class NotReady(HouseUnreachable):
    """Something answers for the house and says to wait, as while it restarts or wakes."""


class TookTooLong(HouseUnreachable):
    """The house took a request, and did not answer it in the time allowed."""


def translate(error: Exception, url: str, user: str) -> HouseError | None:
    """Explain a failure of the driver or the network. Return None for any other exception."""
    if not isinstance(error, ClickHouseError | http.HTTPError | OSError):
        return None
    if code := getattr(error, "code", None):
        return from_server(code, str(error), url, user)
    if status := re.search(r"received HTTP status (\d+)|Tunnel connection failed: (\d+)", str(error)):
        return _from_status(status[1] or status[2], _words_of(str(error)), url)
    if isinstance(error, OperationalError | http.HTTPError | OSError):
        return _from_network(error, url)
    return HouseError(f"The house failed: {_words_of(str(error))}")


def was_never_sent(error: Exception) -> bool:
    """Return whether a request failed before the house can have seen it."""
    # urllib3 makes every failure to connect a kind of ConnectTimeoutError.
    return any(isinstance(cause, http.ConnectTimeoutError) for cause in _causes(error))


def error_at_end(answer: bytes, url: str, user: str) -> HouseError | None:
    """Find the error that ClickHouse put at the end of an answer before it broke the connection off."""
    if found := _ERROR_AT_END.search(answer):
        return from_server(int(found["code"]), found["message"].decode(errors="replace"), url, user)
    return None


def from_server(code: int, message: str, url: str, user: str) -> HouseError:
    """Explain an error that ClickHouse, or a gate, gave a code."""
    said = _words_of(message)
    if code in _LOGIN_CODES:
        remedy = "Check the password; an invitation may have expired. `memhouse-tui install` sets a new one."
        return LoginRefused(f"{url} refused the login of {user}.", remedy)
    if code in _DENIED_CODES:
        return AccessDenied(f"The house refused: {said}")
    if code == STUCK_CODE:
        return HouseStuck(f"The house at {url} has stopped answering.", "Try again in a minute.")
    if code in _REPLICA_CODES:
        return NotReady(f"The house's replicas are not in step: {said}", "Try again in a minute.")
    if code == _NOT_ENOUGH_SPACE or _SYSTEM_SAYS_FULL.search(message):
        return DiskFull("The disk is full where the house keeps its data.", FREE_SPACE)
    if code in _DAMAGE_CODES or (code in _READING_CODES and _FROM_A_PART.search(message)):
        return Damaged("The house is damaged: one of its data files cannot be read.", REPAIR)
    return HouseError(f"The house failed: {said}")


def _from_status(status: str, said: str, url: str) -> HouseError:
    """Explain an answer with no ClickHouse code, which came from something in front of the house."""
    if status in _WAIT_STATUSES:
        remedy = "It may be restarting or waking. Try again in a minute."
        return NotReady(f"The house at {url} does not answer (HTTP status {status}).", remedy)
    if status == "413":
        cause = f"A proxy in front of {url} refuses a request of this size (HTTP status 413)."
        return RequestTooLarge(
            cause, "Have its limit raised to 64 MB: in nginx, that is client_max_body_size."
        )
    if status == "407":
        remedy = "Put it in https_proxy or http_proxy, as http://USER:PASSWORD@HOST:PORT."
        return HouseError(f"The proxy on the way to {url} wants a login, or refused the one given.", remedy)
    if "is for clickhouse-client" in said:
        remedy = "Use the HTTP port, which is usually 8123, or 8443 with https."
        return HouseError(f"{url} is ClickHouse's native port.", remedy)
    remedy = "Check MEMHOUSE_URL, and any proxy on the way."
    return HouseError(f"What answers at {url} is not a house (HTTP status {status}).", remedy)


def _from_network(error: Exception, url: str) -> HouseError:
    causes = list(_causes(error))

    def first(*kinds: type[BaseException]) -> BaseException | None:
        return next((cause for cause in causes if isinstance(cause, kinds)), None)

    if first(http.ProxyError):
        remedy = "Check https_proxy and http_proxy, or list the house's host in no_proxy."
        return HouseUnreachable(f"The proxy on the way to {url} does not answer.", remedy)
    if untrusted := first(ssl.SSLCertVerificationError):
        reason = getattr(untrusted, "verify_message", str(untrusted)).rstrip(".")
        remedy = (
            "For a served house, give `install` the --fingerprint that `serve` prints. For another that is"
            " self-signed or from a private authority, set MEMHOUSE_CA_FILE to that certificate."
        )
        return HouseError(f"The certificate of {url} is not trusted: {reason}.", remedy)
    if "Fingerprints did not match" in str(first(http.SSLError)):
        remedy = "Nothing was sent. If its owner has changed it, change or remove MEMHOUSE_FINGERPRINT."
        return HouseError(f"The certificate of {url} is not the one that is pinned.", remedy)
    if re.search("WRONG_VERSION_NUMBER|RECORD_LAYER_FAILURE", str(first(ssl.SSLError))):
        return HouseError(f"{url} does not speak HTTPS.", "Check the port, or whether it should be http://.")
    if first(http.ReadTimeoutError):
        return TookTooLong(f"The house at {url} did not answer in time.", "It may be busy. Try again.")
    if first(socket.gaierror):
        reason = "no host has that name"
    elif first(ConnectionRefusedError):
        reason = "nothing listens on that port"
    elif first(TimeoutError):
        reason = "the connection timed out"
    elif (system := first(OSError)) and not first(ConnectionError, ssl.SSLError):
        reason = (getattr(system, "strerror", None) or "the network failed").lower()
    else:
        reason = "the connection was broken off"
    return HouseUnreachable(f"The house at {url} does not answer ({reason}).", _CHECK_URL)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _words_of(message: str) -> str:
    """Return the server's own words, less what the driver puts around them."""
    said = re.split(r"DB::Exception: |server response: ", message)[-1]
    return one_line(re.sub(r" \((version|for url) .*", "", said, flags=re.S), 600)
