"""Finding, by name alone, the files of a web export that hold conversations, in zips and folders."""

import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO

from memhouse_engine.errors import MemhouseError

# Real exports expand about tenfold. A small file may do so by any factor.
EXPANSION_LIMIT = 500
EXPANSION_FREE_BYTES = 64 << 20
SIZE_LIMIT = 64 << 30
FOLDER_DEPTH = 6

_COPY = r"(?: ?\(\d+\)| copy(?: \d+)?| \d|-\d)?"
PART = re.compile(rf"([a-z_]+)-(\d{{3}}){_COPY}\.zip", re.IGNORECASE)
CONVERSATIONS = re.compile(rf"conversations(?:-\d+)?{_COPY}\.json", re.IGNORECASE)
_FILED = re.compile(r"(?:^|/)projects/([^/]+)/chats/(?:[^/]+/)?[^/]+$")
_UNFILED = re.compile(r"(?:^|/)chats-unfiled/(?:[^/]+/)?[^/]+$")
_DESIGN = re.compile(r"(?:^|/)design[_-]chats/(?:[^/]+/)?[^/]+$")
_MANIFEST = re.compile(r"manifest-.*\.json")
_CHATLESS_PARTS = ("projects", "memories", "frames", "light_metadata", "claude_code_cloud")
# Some of these hold phone numbers and addresses, so they stay shut even when named on the command line.
_CHATLESS = re.compile(
    r"(users?|user_settings|login_history|projects|memories|message_feedback|shared_conversations"
    r"|model_comparisons|library_files|group_chats|codex|export_manifest|conversation_asset_file_names)\.json"
)


@dataclass(frozen=True)
class Member:
    """A JSON file of conversations, on the disk or in a zip."""

    path: str
    size: int
    open: Callable[[], IO[bytes]]
    project: str | None = None
    """What an archive folder files it under. Empty if that is no project."""
    is_design_part: bool = False


@dataclass
class Package:
    members: list[Member] = field(default_factory=list)
    ignored: dict[str, None] = field(default_factory=dict)
    _seen: dict[object, Path] = field(default_factory=dict)

    def add(self, source: Path) -> None:
        if source.is_dir():
            self._add_folder(source)
        elif not source.exists():
            raise MemhouseError(f"{source} does not exist.", "Check the path.")
        elif not source.is_file():
            raise MemhouseError(f"{source} is not a file.", "Save the export to a file first.")
        elif source.suffix.lower() == ".zip" or (source.suffix != ".json" and zipfile.is_zipfile(source)):
            self._add_zip(source)
        elif source.suffix.lower() in (".json", ".jsonl") and not _is_chatless(source.name):
            self._once(source.resolve(), source)
            size = source.stat().st_size
            project = _project(source.as_posix())
            self.members.append(Member(str(source), size, _opener(source), project))
        else:
            self.ignored[source.name] = None

    def _add_folder(self, folder: Path) -> None:
        self._once(folder.resolve(), folder)
        before = len(self.members)
        other_zips = []
        for path in _files(folder):
            name = path.relative_to(folder).as_posix()
            if PART.fullmatch(path.name) and not _is_artifact(name):
                self._add_zip(path)
            elif path.suffix.lower() == ".zip" and path.parent == folder:
                other_zips.append(path)
            elif _holds_chats(name, folder.name):
                self._add_member(str(path), f"{folder.name}/{name}", path.stat().st_size, _opener(path))
            else:
                self._ignore(name)
        # A zip of any other name is taken for the export only if nothing else can be.
        if len(other_zips) == 1 and len(self.members) == before:
            self._add_zip(other_zips.pop())
        self.ignored |= dict.fromkeys(path.name for path in other_zips)

    def _add_zip(self, path: Path) -> None:
        part = PART.fullmatch(path.name)
        self._once((part[1].lower(), part[2]) if part else path.resolve(), path)
        with unzipping(str(path)):
            archive = zipfile.ZipFile(path)
        files = {info.filename.replace("\\", "/"): info for info in archive.infolist()}
        names = sorted(
            (name for name in files if not name.endswith("/") and not _is_litter(name)), key=_natural
        )
        chats = dict.fromkeys(() if part and part[1] in _CHATLESS_PARTS else filter(_holds_chats, names))
        _check_entries(path, [files[name] for name in chats])
        for name in names if chats else ():
            if name in chats:
                info = files[name]
                self._add_member(f"{path}/{name}", name, info.file_size, partial(archive.open, info))
            else:
                self._ignore(name)
        if not chats:
            self.ignored[path.name] = None

    def _add_member(self, path: str, name: str, size: int, opener: Callable[[], IO[bytes]]) -> None:
        self.members.append(Member(path, size, opener, _project(name), "design_chats/" in name))

    def _ignore(self, name: str) -> None:
        folder, slash, _ = name.rpartition("/")
        self.ignored[
            name if name.count("/") < 2 and _is_chatless(name) else folder.split("/")[0] + slash or name
        ] = None

    def _once(self, key: object, path: Path) -> None:
        if key in self._seen:
            cause = f"The same part is there twice: {self._seen[key]} and {path}."
            raise MemhouseError(cause, "Leave one of them out. Import separate exports one at a time.")
        self._seen[key] = path


def unpack(sources: Sequence[Path]) -> Package:
    """Refuses input with no file of conversations."""
    package = Package()
    for source in sorted((source.expanduser().absolute() for source in sources), key=_natural):
        package.add(source)
    if all(member.is_design_part for member in package.members):
        if any(_MANIFEST.fullmatch(source.name) for source in sources):
            raise manifest_refusal()
        names = ", ".join(source.name or str(source) for source in sources[:5])
        raise MemhouseError(
            f"There is no conversations part in {names}.",
            "Give conversations-000.zip too, or the zip or folder with conversations.json in it."
            " A zip inside a zip must be unpacked first.",
        )
    return package


def manifest_refusal() -> MemhouseError:
    remedy = "Download the zips that it lists, then give those, or their folder."
    return MemhouseError("That is the export's manifest, which holds no conversations.", remedy)


@contextmanager
def unzipping(name: str) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError) as error:
        raise MemhouseError(f"{name} is a damaged zip ({error}).", "Download it again.") from error


def _check_entries(path: Path, entries: list[zipfile.ZipInfo]) -> None:
    """Declared sizes can be trusted: `zipfile` reads no further than an entry declares."""
    remedy = "If you trust it, unpack it yourself and give the folder."
    size = sum(entry.file_size for entry in entries)
    if size > min(SIZE_LIMIT, max(EXPANSION_FREE_BYTES, EXPANSION_LIMIT * path.stat().st_size)):
        limits = f"{EXPANSION_LIMIT} times its size, or {SIZE_LIMIT >> 30} GB"
        raise MemhouseError(f"{path} would expand to {size >> 20:,} MB, past the limit of {limits}.", remedy)
    for entry in entries:
        if entry.flag_bits & 1:
            raise MemhouseError(f"{path} is encrypted.", remedy)
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise MemhouseError(f"{path} is compressed by a method other than deflate.", remedy)


def _opener(path: Path) -> Callable[[], IO[bytes]]:
    return lambda: path.open("rb")


def _files(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error

    top = folder.resolve()
    walked = {top}

    def is_new(subfolder: Path) -> bool:
        """Links are followed, but not out to a folder around the export, and not to one folder twice."""
        real = subfolder.resolve()
        if real in walked or top.is_relative_to(real):
            return False
        walked.add(real)
        return True

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        deeper = len(here.parts) - len(folder.parts) < FOLDER_DEPTH
        wanted = sorted((name for name in folders if deeper and not _is_litter(name)), key=_natural)
        folders[:] = [name for name in wanted if is_new(here / name)]
        paths = (here / name for name in sorted(names, key=_natural) if not _is_litter(name))
        yield from filter(Path.is_file, paths)


def _holds_chats(name: str, folder: str = "") -> bool:
    if not name.lower().endswith(".json") or _is_artifact(name):
        return False
    whole = f"{folder}/{name}"
    return (
        bool(CONVERSATIONS.fullmatch(whole.rpartition("/")[2]) or _DESIGN.search(whole))
        or _project(whole) is not None
    )


def _project(name: str) -> str | None:
    filed = _FILED.search(name)
    return filed[1] if filed else "" if _UNFILED.search(name) else None


def _is_artifact(name: str) -> bool:
    """A file that Claude wrote can have any name."""
    return "artifacts" in name.split("/")[:-1] and _project(name) is None


def _is_chatless(name: str) -> bool:
    name = name.rpartition("/")[2]
    return bool(_CHATLESS.fullmatch(name) or _MANIFEST.fullmatch(name))


def _is_litter(name: str) -> bool:
    return any(step == "__MACOSX" or (step.startswith(".") and step != ".") for step in name.split("/"))


def _natural(name: object) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(name))
