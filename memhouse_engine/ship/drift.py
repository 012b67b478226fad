"""Noticing that an editor has changed its format.

The evidence is what each source gave (`tally`), and the tables and files that no source has (`unread`).
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import get_args

import msgspec

from memhouse_engine.base.problems import Problem
from memhouse_engine.base.text import plural
from memhouse_engine.editors import editor
from memhouse_engine.editors.kit.editor import Editor
from memhouse_engine.editors.kit.store import Machine, Store
from memhouse_engine.ship import unread
from memhouse_engine.ship.checkpoints import Checkpoint, Memos
from memhouse_engine.ship.roots import StoreId
from memhouse_engine.ship.stores import Listing
from memhouse_engine.ship.tally import MIN_STALLS, Content, Tally

MIN_SESSIONS = 3
"""Sessions of a new version that must all lack something before that is reported."""
MIN_UNVERSIONED_SESSIONS = 5
"""The same for the latest sessions of an editor that records no version."""
BASELINE_SESSIONS = 20
BASELINE_SHARE = 0.75
"""Of that many sessions before them, the share that must have had it."""
SIDECAR_SECONDS = 2
"""A file that is written this soon after a source belongs to the same turn."""

_UPDATE = "Run `memhouse-tui update`, and report it if that does not help."
_KEEP = f"{_UPDATE} Until then, keep the editor's own files: this is not in the archive."
_ARCHIVED = f"{_UPDATE} The sessions are in the archive, and are read again then."


class _History(msgspec.Struct):
    """What earlier sweeps saw of a store's unread data."""

    tables: dict[str, list[str]] = {}
    """By database, the tables that it had when it was first seen."""
    volumes: dict[str, int] = {}
    changes: dict[str, int] = {}
    """By unread file, how often it has grown since the store's newest source was written."""
    newest: float = 0
    """When that source was written."""


class DriftMonitor:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._findings: dict[StoreId, list[_Finding]] = {}

    def probe(self, listings: Mapping[StoreId, Listing], memos: Memos) -> bool:
        """Look at what the readers leave alone, and say whether the findings have changed."""
        before = self._findings
        self._findings = {
            store: _Probe(listing, Store(*store, self._machine, memos)).run()
            for store, listing in listings.items()
            if listing.exists and not editor(listing.editor).shares_root
        }
        return self._findings != before

    def problems(self, listings: Mapping[StoreId, Listing], known: Mapping[str, Checkpoint]) -> list[Problem]:
        problems: list[Problem] = []
        for store, listing in listings.items():
            reader = editor(listing.editor)
            checkpoints = filter(None, (known.get(found.key) for found in listing.found))
            tallies = sorted(filter(None, (each.tally for each in checkpoints)), key=lambda t: t.started)
            findings = [
                *self._findings.get(store, ()),
                *_stalled(listing.root, tallies),
                *_missing_content(reader, listing.root, tallies),
            ]
            last_version = next((tally.version for tally in reversed(tallies) if tally.version), "")
            problems += (finding.problem(reader, last_version) for finding in findings)
        return problems


class _Finding(msgspec.Struct, frozen=True):
    path: str
    version: str
    """The editor's version as the evidence gives it. It is empty if that names none."""
    what: str
    """A sentence that follows the editor's name."""
    remedy: str
    is_loss: bool = True

    def problem(self, reader: Editor, last_version: str) -> Problem:
        unsure = f"(last read at version {last_version})" if last_version else "(version not recorded)"
        reason = f"{reader.label} {self.version or unsure} {self.what}"
        return Problem(reader.name, self.path, "drift", reason, self.remedy, failed=self.is_loss)


class _Probe:
    """One look at one store's unread tables and files."""

    def __init__(self, listing: Listing, store: Store) -> None:
        self.listing = listing
        self.store = store
        reader = editor(listing.editor)
        self.known_tables = reader.known_tables
        # A revised reader may have learned the tables that were reported, so it starts afresh.
        self.key = f"{reader.name}:drift {reader.revision}:{listing.root}"
        self.before = _History()
        self.now = _History()
        with suppress(KeyError, ValueError):
            self.before = msgspec.json.decode(store.memos[self.key][1], type=_History)

    def run(self) -> list[_Finding]:
        findings = list(self._unknown_tables())
        findings += self._unread_files(reported={each.path for each in findings if each.is_loss})
        if self.now != self.before:
            self.store.memos[self.key] = ("", msgspec.json.encode(self.now))
        return findings

    def _databases(self) -> Iterable[Path]:
        """List those that sessions are read from, or would be, which leaves out indexes of titles."""
        listing = self.listing
        with_log = {path for path in listing.consulted if path.name.endswith("-wal")}
        opened = {path.with_name(path.name.removesuffix("-wal")) for path in with_log}
        if listing.found:
            return sorted({found.source.path for found in listing.found} & opened)
        return sorted(path for path in opened if path.is_relative_to(listing.root))

    def _unknown_tables(self) -> Iterator[_Finding]:
        for database in self._databases():
            path = str(database)
            first_seen = self.before.tables.get(path)
            if first_seen is not None:
                self.now.tables[path] = first_seen
            tables = unread.tables(self.store, database, self.known_tables)
            if tables is None:
                continue
            first_seen = self.now.tables.setdefault(path, list(tables))
            unknown = {
                name: table
                for name, table in sorted(tables.items())
                if table.rows
                and (name not in first_seen or (self.known_tables and (table.has_reply or table.has_prose)))
            }
            if not unknown:
                continue
            conversations = [name for name, table in unknown.items() if unread.is_conversation(name, table)]
            what = "keeps conversations in" if conversations else "has rows in"
            names = ", ".join(conversations or unknown)
            has_new_text = any(table.has_prose for name, table in unknown.items() if name not in first_seen)
            is_loss = bool(conversations) or has_new_text
            yield _Finding(
                path,
                max(table.version for table in tables.values()),
                f"{what} tables that are not read: {names}.",
                _KEEP if is_loss else "Its sessions still ship. `memhouse-tui update` may read more.",
                is_loss=is_loss,
            )

    def _unread_files(self, reported: set[str]) -> Iterator[_Finding]:
        newest = max((found.modified for found in self.listing.found), default=0)
        files = unread.files(self.store, self.listing, self.known_tables, newest + SIDECAR_SECONDS)
        earlier = self.before.changes if self.before.newest == newest else {}
        for path in files.keys() - reported:
            has_grown = files[path].volume > self.before.volumes.get(path, 0)
            self.now.volumes[path] = files[path].volume
            self.now.changes[path] = earlier.get(path, 0) + has_grown
        changes = self.now.changes
        self.now.newest = newest if changes else 0
        if sum(changes.values()) >= (MIN_STALLS if newest else 1):
            path = max(sorted(changes), key=changes.__getitem__)
            what = f"keeps writing conversations to {plural(len(changes), 'file')} from which none is read."
            yield _Finding(path, files[path].version, what, _KEEP)


def _stalled(root: Path, tallies: list[Tally]) -> Iterator[_Finding]:
    derived_at = max((tally.derived_at for tally in tallies), default=0)
    stalls = sorted((at, each.stalled_version) for each in tallies for at in each.stalls if at > derived_at)
    if len(stalls) >= MIN_STALLS:
        what = "keeps writing to its sessions, and nothing new can be read from them."
        yield _Finding(str(root), stalls[-1][1], what, _ARCHIVED)


def _missing_content(reader: Editor, root: Path, tallies: list[Tally]) -> Iterator[_Finding]:
    """Compare the newest versions' sessions with those before. `tallies` are in order of their start."""
    for content in get_args(Content):
        if content == "usage" and not reader.records_usage:
            continue
        groups = _by_version([tally for tally in tallies if content in tally.content])
        lacking = _trailing_without(content, groups)
        count = sum(map(len, lacking))
        earlier = [tally for group in groups[: len(groups) - len(lacking)] for tally in group]
        baseline = earlier[-BASELINE_SESSIONS:]
        if not (lacking and baseline):
            continue
        version = lacking[0][0].version
        had_it = sum(tally.content[content] for tally in baseline) >= BASELINE_SHARE * len(baseline)
        if had_it and count >= (MIN_SESSIONS if version else MIN_UNVERSIONED_SESSIONS):
            last = f"version {baseline[-1].version}" if baseline[-1].version else "earlier ones"
            what = f"has {count:,} new sessions in which no {content} can be read, unlike {last}."
            yield _Finding(str(root), version, what, _ARCHIVED)


def _by_version(tallies: list[Tally]) -> list[list[Tally]]:
    """Group sessions in the order in which their versions appeared. One with no version stands alone."""
    groups: dict[str | int, list[Tally]] = {}
    for index, tally in enumerate(tallies):
        groups.setdefault(tally.version or index, []).append(tally)
    return list(groups.values())


def _trailing_without(content: Content, groups: list[list[Tally]]) -> list[list[Tally]]:
    """Give the last groups in which no session has `content`, the newest first."""
    return list(takewhile(lambda group: not any(each.content[content] for each in group), reversed(groups)))
