"""A member's tables. `docs/architecture.md` explains segments, which is how an epoch is stored."""

import re

from memhouse_engine.errors import MemhouseError
from memhouse_engine.house.table import (
    BY_SESSION,
    COMPRESSED,
    LOW_CARDINALITY,
    SCOPE,
    SEGMENT_ROW,
    TIME,
    Table,
)

FORMAT = 2
_COMMENT = re.compile(r"memhouse-tui format (\d+)")
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")

_COUNT = "Nullable(UInt64) CODEC(T64, ZSTD(1))"
_FOLDED = "lower(if(mapContains(folded_labels, {0}), folded_labels[{0}], {0}))"


SESSIONS = Table(
    "sessions",
    {
        **SCOPE,
        "batch": "String",
        "origin": LOW_CARDINALITY,
        "native_id": "String",
        "birth": "String",
        "source": "String",
        "parent": "String",
        "forked_from": "String",
        "title": "String",
        "repo": LOW_CARDINALITY,
        "repository": LOW_CARDINALITY,
        "entered": f"Array({LOW_CARDINALITY})",
        "folders": "Array(String) CODEC(ZSTD(1))",
        "ancestors": "Array(String)",
        "unlinked": "Bool",
        "cwds": "Array(String) CODEC(ZSTD(1))",
        "cwd_starts": "Array(UInt32)",
        "branch": LOW_CARDINALITY,
        "root": LOW_CARDINALITY,
        "path": COMPRESSED,
        "ended": TIME,
        "ts_estimated": "Bool",
        "automated": "Bool",
        "turns": "UInt32",
        "parts": "UInt32",
        "responses": "UInt32",
        "models": f"Array({LOW_CARDINALITY})",
        "tools": f"Array({LOW_CARDINALITY})",
        "masked": "UInt32",
        "gone": "Bool",
        "reader": "UInt16",
        "segments": "Array(UInt64)",
        "part_ends": "Array(UInt32)",
        "usage_ends": "Array(UInt32)",
        "written": "UInt64",
        "folded_labels": "Map(String, String)",
    },
    "ReplacingMergeTree(written) ORDER BY (ref, host, batch, source)",
    shared=True,
    # A list reads the rows of a few scattered sessions, and each read is a whole granule.
    settings="index_granularity = 256",
    # What reads look at, in the form that is quickest to scan. The labels are folded.
    index=(
        "ref_hash UInt64 MATERIALIZED xxHash64(ref),\n"
        "    family_hash UInt64 MATERIALIZED xxHash64(family),\n"
        f"    searched_title String MATERIALIZED {_FOLDED.format('title')},\n"
        "    searched_labels String MATERIALIZED"
        f" arrayStringConcat(arrayMap(label -> {_FOLDED.format('label')},"
        " arrayConcat([title, folder, project, if(ref = family, branch, '')], tools)), '\\n')"
    ),
    erased_by=BY_SESSION,
)
PARTS = Table(
    "session_parts",
    {
        **SEGMENT_ROW,
        "ts_estimated": "Bool",
        "role": LOW_CARDINALITY,
        "kind": LOW_CARDINALITY,
        "tool": LOW_CARDINALITY,
        "call_seq": "UInt32 CODEC(Delta, ZSTD(1))",
        "is_error": "Bool",
        "copied": "Bool",
        "digest": "UInt64",
        "text": COMPRESSED,
        "folded_lines": COMPRESSED,
        "non_ascii": COMPRESSED,
        "turn_state": LOW_CARDINALITY,
    },
    "ReplacingMergeTree ORDER BY (segment, seq)",
    shared=True,
    erased_by=BY_SESSION,
    ends="part_ends",
    index=(
        "searched String ALIAS lower(concat(text, ' ', folded_lines)),\n"
        "    INDEX words searched TYPE text(tokenizer = splitByNonAlpha)"
    ),
    # A search reads the text of scattered rows, and each read is a whole granule.
    settings="index_granularity = 128",
)
CALLS = Table(
    "calls",
    {
        **SEGMENT_ROW,
        "call_seq": "UInt32 CODEC(Delta, ZSTD(1))",
        "call_id": COMPRESSED,
        "tool": LOW_CARDINALITY,
        "arguments": COMPRESSED,
        "is_result": "Bool",
        "is_error": "Bool",
        "result_length": "UInt32",
    },
    "ReplacingMergeTree ORDER BY (segment, seq)",
    shared=True,
    erased_by=BY_SESSION,
    ends="part_ends",
)
USAGE = Table(
    "usage",
    {
        **SEGMENT_ROW,
        "response": "UInt64",
        "model": LOW_CARDINALITY,
        "input": _COUNT,
        "output": _COUNT,
        "cache_read": _COUNT,
        "cache_write_5m": _COUNT,
        "cache_write_1h": _COUNT,
        "copied": "Bool",
        "estimated": "Bool",
        "digest": "UInt64",
        "uncounted_output": "UInt64 CODEC(T64, ZSTD(1))",
    },
    "ReplacingMergeTree ORDER BY (segment, seq)",
    shared=True,
    erased_by=BY_SESSION,
    ends="usage_ends",
)


def _activity(suffix: str, columns: dict[str, str], index: str = "") -> Table:
    """Declare a table that `ingest.activity` derives from the parts. A row is live while its part is.

    `base` is the version of the session that its pass was changing. See `ingest.unfinished`.
    """
    versions = {"base": "UInt64", "written": "UInt64 CODEC(Delta, ZSTD(1))"}
    return Table(
        suffix,
        {**SEGMENT_ROW, "number": "UInt32", **columns, **versions},
        "ReplacingMergeTree(written) ORDER BY (segment, seq, number)",
        shared=True,
        index=index,
        settings="index_granularity = 256",
        role="derived",
        erased_by=BY_SESSION,
        ends="part_ends",
        backed_up=False,
    )


TURNS = _activity(
    "turns",
    {
        "ask": COMPRESSED,
        "conclusion": COMPRESSED,
        "conclusion_seq": "UInt32",
        "is_final": "Bool",
        "last_segment": "UInt64",
        "last_seq": "UInt32",
        "ended": TIME,
        "outcome": LOW_CARDINALITY,
        "pending": COMPRESSED,
        "chatter": "Bool",
        "copied": "Bool",
    },
)
CHANGES = _activity(
    "changes",
    {
        "call_id": COMPRESSED,
        "path": COMPRESSED,
        "in_repository": LOW_CARDINALITY,
        "relative_path": COMPRESSED,
        "old_path": COMPRESSED,
        "kind": LOW_CARDINALITY,
        "diff": "Array(String) CODEC(ZSTD(1))",
        "added": "UInt32",
        "removed": "UInt32",
        "whole": "Bool",
        "fragment": "Bool",
        "by_shell": "Bool",
        "applied": "Bool",
    },
    # Blame looks an edit up by its file's name or by a line that it added or removed, without white space.
    index=(
        "hashes String ALIAS arrayStringConcat(arrayMap("
        "text -> toString(xxHash64(replaceAll(replaceAll(text, ' ', ''), '\\t', ''))), arrayPushBack("
        "arrayMap(line -> substring(line, 2), arrayFilter(line -> left(line, 1) != ' ', diff)),"
        " basename(path))), ' '),\n"
        "    INDEX lines hashes TYPE text(tokenizer = splitByNonAlpha)"
    ),
)
COMMANDS = _activity(
    "commands",
    {
        "call_id": COMPRESSED,
        "kind": LOW_CARDINALITY,
        "command": COMPRESSED,
        "outcome": LOW_CARDINALITY,
        "hash": COMPRESSED,
        "subject": COMPRESSED,
        "branch": LOW_CARDINALITY,
        "checks": f"Array({LOW_CARDINALITY})",
        "ran_in": COMPRESSED,
        "running": "Bool",
        "processes": "Array(String)",
    },
)
ACTIVITY = (TURNS, CHANGES, COMMANDS)
META = Table(
    "meta",
    {"key": "String", "value": "String", "written": "DateTime64(6, 'UTC') DEFAULT now64(6)"},
    "ReplacingMergeTree(written) ORDER BY key",
)
EVENTS = Table(
    "events",
    {
        "at": "DateTime64(6, 'UTC') DEFAULT now64(6)",
        "kind": LOW_CARDINALITY,
        "host": LOW_CARDINALITY,
        "detail": "String",
    },
    "MergeTree ORDER BY at",
    append_only=True,
)
ACCESS = Table(
    "access",
    {
        "id": "String",
        "at": "DateTime64(6, 'UTC') DEFAULT now64(6)",
        "kind": LOW_CARDINALITY,
        "request": "String",
    },
    "MergeTree ORDER BY at",
    # In another house these requests would be taken for new ones, and they hold password hashes.
    backed_up=False,
)
SOURCES = Table(
    "session_sources",
    {
        "source": "String",
        "host": LOW_CARDINALITY,
        "batch": "String",
        "generation": "UInt32",
        "manifest": COMPRESSED,
        "written": "UInt64",
    },
    "ReplacingMergeTree(written) ORDER BY (source, host, batch, generation)",
    archive=True,
    erased_by=("source",),
    settings="index_granularity = 256",
)
UNITS = Table(
    "session_units",
    {"source": "String", "hash": "String", "data": "String CODEC(NONE)"},
    "ReplacingMergeTree ORDER BY (source, hash)",
    archive=True,
    erased_by=("source",),
    # The data is compressed already, and merging large parts would only copy it.
    settings="index_granularity_bytes = 1048576, max_bytes_to_merge_at_max_space_in_pool = 268435456",
)
MARKS = Table(
    "marks",
    {
        "ref": "String",
        "family": "String",
        "owner": LOW_CARDINALITY,
        "kind": LOW_CARDINALITY,
        "name": "String",
        "value": "String",
        "written": "UInt64",
    },
    # A row for each fact, so that two machines that mark one session at once both get their way.
    "ReplacingMergeTree(written) ORDER BY (ref, owner, kind, name)",
    erased_by=BY_SESSION,
)
"""What a member has marked: stars, tags, titles, notes and saved searches."""
TABLES = (SESSIONS, PARTS, CALLS, USAGE, *ACTIVITY, META, EVENTS, ACCESS, SOURCES, UNITS, MARKS)
"""Sessions come first, since nothing else of a session is read once its row is erased."""


def is_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def checked(name: str, what: str = "member") -> str:
    """The only way that a member's or database's name gets into SQL or XML."""
    if not is_name(name) or name.lower() in ("system", "information_schema"):
        remedy = "Use up to 64 letters, digits and underscores, starting with a letter."
        raise MemhouseError(f"{name!r} cannot be the name of a {what}.", remedy)
    return name


def place(database: str, member: str, table: Table) -> tuple[str, str]:
    """The database and name of a member's table."""
    home = checked(database, "database") + ("_archive" if table.archive else "")
    return home, f"{checked(member)}_{table.suffix}"


def qualified(database: str, member: str, table: Table) -> str:
    return "`{}`.`{}`".format(*place(database, member, table))


def comment(number: int = FORMAT) -> str:
    return f"memhouse-tui format {number}"


def format_of(comment: str) -> int | None:
    """None for a table that is not ours."""
    match = _COMMENT.fullmatch(comment)
    return int(match[1]) if match else None


def create_table(database: str, member: str, table: Table) -> str:
    columns = [f"`{name}` {kind}" for name, kind in table.columns.items()]
    body = ",\n    ".join(
        filter(None, [*columns, f"user_id {LOW_CARDINALITY} MATERIALIZED currentUser()", table.index])
    )
    settings = f"\nSETTINGS {table.settings}" if table.settings else ""
    return (
        f"CREATE TABLE IF NOT EXISTS {qualified(database, member, table)} (\n    {body}\n)\n"
        f"ENGINE = {table.engine}{settings}\nCOMMENT '{comment()}'"
    )


def create_all(database: str, member: str) -> list[str]:
    """Statements that make whatever of a member's is missing."""
    homes = dict.fromkeys(place(database, member, table)[0] for table in TABLES)
    return [f"CREATE DATABASE IF NOT EXISTS `{home}`" for home in homes] + [
        create_table(database, member, table) for table in TABLES
    ]
