"""Failures that a person can act on. Each names its cause and, where there is one, the remedy."""

import errno
from pathlib import Path

FREE_SPACE = "Free some space. Nothing that was kept is lost, and shipping goes on from where it stopped."
REPAIR = "Run `memhouse-tui doctor --repair`."


class MemhouseError(Exception):
    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}".strip()


class UsageError(MemhouseError):
    """The request itself is wrong, whatever state the house is in."""


class OwnFault(MemhouseError):
    """This program has a bug. Neither the user nor their data is to blame."""


class HouseError(MemhouseError):
    """The house did not do what was asked."""


class HouseUnreachable(HouseError):
    """The house gave no answer. Trying again later may work."""


class HouseStuck(HouseUnreachable):
    """The engine's process is there, but it has stopped answering."""


class OutcomeUnknown(HouseUnreachable):
    """The answer to a statement was lost, and sending it a second time could do harm."""


class LoginRefused(HouseError):
    """The user or password is wrong, or has expired."""


class AccessDenied(HouseError):
    """The login works but lacks a grant, as after a revoked share."""


class DiskFull(HouseError):
    """There is no room on the house's disk or on this machine's. The same work succeeds once there is."""


class RequestTooLarge(HouseError):
    """A proxy in front of the house limits the size of a request."""


class Damaged(HouseError):
    """Something that the house stored is missing or unreadable."""


def from_system(error: OSError) -> MemhouseError:
    """Put the operating system's complaint in our terms."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        where = f": {error.filename} cannot be written" if error.filename else ""
        return DiskFull(f"The disk is full{where}.", FREE_SPACE)
    if isinstance(error, FileNotFoundError) and _is_in_deleted_folder(str(error.filename or "")):
        return MemhouseError(
            "The folder that you are in has been deleted.", "Go to another, or give a whole path."
        )
    reason = error.strerror or str(error)
    return MemhouseError(f"{error.filename}: {reason}" if error.filename else reason)


def _is_in_deleted_folder(path: str) -> bool:
    try:
        Path(path).absolute()
    except FileNotFoundError:
        return True
    return not path  # Only `getcwd` names no file.
