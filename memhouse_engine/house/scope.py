"""Which sessions a share takes in. A scope is checked data, and this is the only place it becomes SQL."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated

import msgspec

from memhouse_engine.base.repositories import FOLDER, normalized_path

MAX_TIMESTAMP = 2**32 - 1

Value = Annotated[str, msgspec.Meta(min_length=1, max_length=4096)]
Values = Annotated[tuple[Value, ...], msgspec.Meta(max_length=200)]
Timestamp = Annotated[int, msgspec.Meta(ge=0, le=MAX_TIMESTAMP)]
"""In epoch seconds."""

LIST_KEYS = ("session", "project", "folder", "host", "editor")

FORK_NOT_LINKED = "(forked_from != '' AND empty(ancestors))"
"""The condition for a fork whose ancestors are not known yet. See `ingest.lineage`."""

_NEEDS_ESCAPE = re.compile(rb"[^A-Za-z0-9 _./:@+=,-]")


class Pins(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The repositories that a scope's names stood for when the share was made, by identity."""

    repositories: tuple[str, ...] = ()
    """Those of its projects or, if it names only sessions, those that they had worked in."""
    excluded: tuple[str, ...] = ()
    """Those of the projects that it leaves out."""
    same_names: bool = False
    """A clone counts only under one of the scope's project names."""

    def covers(self, other: "Pins") -> bool:
        has_all = not self.repositories or set(other.repositories) <= set(self.repositories)
        return has_all and (other.same_names or not self.same_names)


class Selection(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Values that select sessions."""

    session: Values = ()
    """Refs of top-level sessions, whose subagents go with them."""
    project: Values = ()
    folder: Values = ()
    """Each with the folders under it."""
    host: Values = ()
    editor: Values = ()

    def lists(self) -> dict[str, tuple[str, ...]]:
        """Give each key's values."""
        return {key: getattr(self, key) for key in LIST_KEYS}

    def tests(self) -> list[str]:
        """Write, for each key that is set, the condition for a session that has one of its values."""
        return [matching(key, values) for key, values in self.lists().items() if values]

    def selects(self, key: str, value: str) -> bool:
        """Say whether this key's values select every session that `value` does."""
        if key == "folder":
            return _slashed(value).startswith(tuple(map(_slashed, self.folder)))
        return value in self.lists()[key]


class Scope(Selection, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A session is in scope if it passes every field that is set, by any one of that field's values."""

    since: Timestamp | None = None
    until: Timestamp | None = None
    """Both are compared with when a session started, so that no session is shared in part."""
    without: Selection | None = None
    """A session that has any one of these values is left out, whatever else it passes."""

    def __str__(self) -> str:
        terms = [f"{key}={value}" for key, values in self.lists().items() for value in values]
        terms += [f"{key}={day}" for key, day in self._period().items()]
        exclusions = [f"-{key}={value}" for key, value in self.exclusions()]
        return ", ".join([*(terms or ["everything"]), *exclusions])

    def exclusions(self) -> list[tuple[str, str]]:
        """List each key and value that leaves sessions out."""
        lists = self.without.lists() if self.without else {}
        return [(key, value) for key, values in lists.items() for value in values]

    def typed(self) -> dict[str, str]:
        """Give, for each field that is set, what to type to get it."""
        texts = {key: as_typed(values) for key, values in self.lists().items() if values}
        if exclusions := self.exclusions():
            texts["without"] = ", ".join(f"{key}={as_typed([value])}" for key, value in exclusions)
        return texts | self._period()

    def _period(self) -> dict[str, str]:
        ends = {"since": self.since, "until": self.until}
        return {key: _day(moment, end=key == "until") for key, moment in ends.items() if moment is not None}

    @property
    def needs_pins(self) -> bool:
        return bool(self.project or self.session or (self.without and self.without.project))

    def began_inside(self, pins: Pins) -> str:
        """Write the condition for a session row that passes every key, by where and when it began."""
        terms = [matching(key, values) for key, values in self.lists().items() if values and key != "project"]
        if self.project:
            terms.append(_in_pinned_project(self.project, pins))
        if self.since is not None:
            terms.append(f"started >= toDateTime({self.since:d})")
        if self.until is not None:
            terms.append(f"started < toDateTime({self.until:d})")
        return " AND ".join(terms) or "1"

    def stayed_inside(self, pins: Pins) -> str:
        """Write the condition for a session that has worked in no other repository than the scope's."""
        terms = []
        if self.project or (self.session and not self.folder):
            terms.append(f"arrayAll(x -> x = repository OR {_among('x', pins.repositories)}, entered)")
        if self.folder:
            inside = f"notEmpty(folders) AND arrayAll(x -> {_under('x', _normalized(self.folder))}, folders)"
            terms.append(f"(length(entered) <= 1 OR ({inside}))")
        return " AND ".join(terms) or "1"

    def named_exclusions(self) -> list[str]:
        """Write the conditions for a session that has an excluded value itself."""
        return self.without.tests() if self.without else []

    def fork_exclusions(self) -> list[str]:
        """Write the conditions for a fork, at any remove, of an excluded session."""
        if not (self.without and self.without.session):
            return []
        return [f"arrayExists(x -> {_among('x', self.without.session)}, ancestors)", FORK_NOT_LINKED]

    def visit_exclusions(self, pins: Pins) -> list[str]:
        """Write the conditions for a session that has worked in an excluded project or folder."""
        without = self.without or Selection()
        terms = [visited(key, value) for key in ("project", "folder") for value in without.lists()[key]]
        if terms:
            terms.append(_masked_visit(without))
        if pins.excluded:
            terms.append(f"arrayExists(x -> {_among('x', pins.excluded)}, entered)")
        return terms

    def covers(self, other: "Scope") -> bool:
        """Say whether `other` can take in nothing, now or later, that this does not."""
        asked = other.lists()
        for key, mine in self.lists().items():
            if mine and not (asked[key] and all(self.selects(key, value) for value in asked[key])):
                return False
        if self.since is not None and (other.since is None or other.since < self.since):
            return False
        if self.until is not None and (other.until is None or other.until > self.until):
            return False
        return all(other._excludes(key, value) for key, value in self.exclusions())

    def _excludes(self, key: str, value: str) -> bool:
        """Say whether no session with this value can be in scope."""
        if self.without and self.without.selects(key, value):
            return True
        wanted = self.lists()[key]
        has_folders_under_it = key == "folder" and any(
            Selection(folder=(value,)).selects(key, f) for f in wanted
        )
        return bool(wanted) and not self.selects(key, value) and not has_folders_under_it


def matching(key: str, values: Sequence[str]) -> str:
    """Write the condition for a session row that has one of these values of a key."""
    if key == "folder":
        return _under("folder", values)
    if key == "project":
        return f"({_among('project', values)} OR {_among('repository', values)})"
    return _among("family" if key == "session" else key, values)


def visited(key: str, value: str) -> str:
    """Write the condition for a session that has worked in a folder, or in any project of this name."""
    if key == "folder":
        [folder] = _normalized([value])
        outside_git = f"arrayExists(x -> {_under('x', [FOLDER + folder])}, entered)"
        return f"(arrayExists(x -> {_under('x', [folder])}, folders) OR {outside_git})"
    # A repository in which no session began has no project, so its origin's or folder's name stands for one.
    name = f"lower({literal(f'/{value}/')})"
    by_origin = f"arrayExists(x -> endsWith(lower(concat('/', x, '/')), {name}), entered)"
    by_folder = (
        f"(length(entered) > 1 OR startsWith(repository, {literal(FOLDER)}))"
        f" AND position(lower(concat(folder, '/')), {name}) = 0"
        f" AND arrayExists(x -> position(lower(concat(x, '/')), {name}) > 0, folders)"
    )
    return f"({by_origin} OR ({by_folder}))"


def _masked_visit(excluded: Selection) -> str:
    """Write the condition for a session with a folder in which a mask may stand for an excluded name."""
    mask = "position(x, '[masked')"
    heads = (f"startsWith({literal(f)}, substring(x, 1, {mask} - 1))" for f in _normalized(excluded.folder))
    fits = "1" if excluded.project else " OR ".join(heads)
    return f"arrayExists(x -> {mask} > 0 AND ({fits}), folders)"


def _in_pinned_project(names: Sequence[str], pins: Pins) -> str:
    """Write the condition for a session that began in one of a project's repositories.

    A pinned folder goes on counting once a repository is found there. It needs the project's name too, since
    all sessions that have no folder have one identity.
    """
    known = [identity for identity in pins.repositories if not identity.startswith(FOLDER)]
    folders = [identity for identity in pins.repositories if identity.startswith(FOLDER)]
    main_checkout = f"concat({literal(FOLDER)}, folders[1])"
    by_folder = f"{_among('repository', folders)} OR {_among(main_checkout, folders)}"
    named = matching("project", names)
    if pins.same_names:
        return f"({named} AND ({_among('repository', known)} OR {by_folder}))"
    return f"({_among('repository', known)} OR ({named} AND ({by_folder})))"


def _among(column: str, values: Sequence[str]) -> str:
    return f"{column} IN ({', '.join(map(literal, values))})" if values else "0"


def _under(column: str, folders: Sequence[str]) -> str:
    tests = (f"startsWith(concat({column}, '/'), {literal(_slashed(folder))})" for folder in folders)
    return f"({' OR '.join(tests)})"


def _normalized(folders: Iterable[str]) -> list[str]:
    return [normalized_path(folder) for folder in folders]


def as_typed(values: Iterable[str]) -> str:
    """Write values as a person would type them, in quotes where they could be misread."""
    return ", ".join(f'"{value}"' if re.search("[,=]", value) else value for value in values)


def literal(text: str) -> str:
    """Quote a string where parameters are not allowed. It holds nothing that SQL, XML or the driver reads."""
    return "'" + _NEEDS_ESCAPE.sub(lambda match: b"\\x%02X" % match[0][0], text.encode()).decode() + "'"


def _slashed(folder: str) -> str:
    return folder.rstrip("/") + "/"


def _day(moment: int, *, end: bool = False) -> str:
    """Write a moment as it would be typed. An end at midnight is the day before."""
    local = datetime.fromtimestamp(moment)
    if local.time() != datetime.min.time():
        return local.isoformat()
    return datetime.fromtimestamp(moment - 1 if end else moment).date().isoformat()
