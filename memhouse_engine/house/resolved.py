"""The one truth: SQL for each session once, at its current epoch, and for each call and response once."""

from collections.abc import Collection, Sequence
from functools import reduce

from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.segments import live_join
from memhouse_engine.house.table import SCOPE, Table

# Among a session's copies: a shipped one over an import, the latest import, the one that got furthest.
PREFERENCE = (
    "origin = 'ship' DESC, if(origin = 'ship', 0, written) DESC, ended DESC, parts DESC, responses DESC,"
    " gone, host, source"
)
_SCOPE_COLUMNS = ", ".join(SCOPE)
_INTERNAL_COLUMNS = (
    "birth, reader, segments, part_ends, usage_ends, written, folded_labels, unlinked, cwds, cwd_starts"
)
TOKENS = ("input", "output", "cache_read", "cache_write_5m", "cache_write_1h")
_COUNTS = f"cityHash64(t.editor, t.model, {', '.join(f'ifNull(t.{name}, 0)' for name in TOKENS)})"
"""What a replay keeps of a response, even where it renews its id and time."""
_UNKNOWN = 2**64 - 1
_ENDED = "toUInt32(intDiv(toUnixTimestamp64Milli(ended), 1000)) AS last_second"
"""A fork may not say that it is one, and starts when its original does. It is taken to end later."""


def copies(house: House, owner: str) -> str:
    return f"SELECT * FROM {house.table(schema.SESSIONS, owner)} FINAL"


def _current(house: House, owner: str) -> str:
    return f"{copies(house, owner)} ORDER BY {PREFERENCE} LIMIT 1 BY ref"


def is_current(table: str, among: str) -> str:
    """Build the condition that a session's row is the preferred one `among` its copies.

    Only the sessions with several rows are sorted, which pays for the planning if there are many others.
    """
    key = "ref_hash, host, batch, source"
    repeated = f"SELECT ref_hash FROM {table} GROUP BY ref_hash HAVING count() > 1"
    return (
        f"({key}) NOT IN (SELECT {key} FROM {table} FINAL WHERE ref_hash IN ({repeated}) AND {among}"
        f" ORDER BY {PREFERENCE} LIMIT 1, 4294967295 BY ref)"
    )


def live(house: House, owner: str, table: Table, where: str = "1") -> str:
    """Write what follows FROM for the live rows of every session's current copy. See `live_join`.

    With `where`, it has only the rows that meet that, and only their sessions are looked at.
    """
    current = (
        f"SELECT segments, {table.ends}, {_ENDED} FROM {_copies_with(house, owner, table, where)}"
        f" ORDER BY ref, {PREFERENCE} LIMIT 1 BY ref"
    )
    return f"{live_join(house.table(table, owner), table, current, 'last_second')} AND {where}"


def _live_usage(house: House, owner: str, where: str) -> str:
    """Do as `live` does, and add the other machines' copies: a session may have gone on in two places.

    Their rows have `is_other`, and `shown` is a segment of the current copy.
    """
    counted = (
        f"SELECT segments, usage_ends, {_ENDED}, row_number() OVER preferred > 1 AS is_other,"
        " first_value(segments[1]) OVER preferred AS shown"
        f" FROM {_copies_with(house, owner, schema.USAGE, where)}"
        f" WINDOW preferred AS (PARTITION BY ref_hash ORDER BY {PREFERENCE} ROWS UNBOUNDED PRECEDING)"
        " QUALIFY origin = 'ship' OR NOT is_other"
    )
    rows = live_join(
        house.table(schema.USAGE, owner), schema.USAGE, counted, "is_other", "shown", "last_second"
    )
    return f"{rows} AND {where}"


def _copies_with(house: House, owner: str, table: Table, where: str) -> str:
    """Write what follows FROM for the copies of the sessions that have a row which meets `where`."""
    theirs = f"ref IN (SELECT ref FROM {house.table(table, owner)} AS t WHERE {where})"
    return f"{house.table(schema.SESSIONS, owner)} FINAL WHERE {'1' if where == '1' else theirs}"


def _union(selects: Sequence[str]) -> str:
    return " UNION ALL ".join(f"({select})" for select in selects)


def _owner(owner: str) -> str:
    return f"'{schema.checked(owner)}' AS owner"


def sessions(house: House, owners: Sequence[str]) -> str:
    columns = f"* EXCEPT ({_INTERNAL_COLUMNS}), length(segments) - 1 AS epoch"
    return _union([f"SELECT {_owner(o)}, {columns} FROM ({_current(house, o)})" for o in owners])


def parts(house: House, owners: Sequence[str]) -> str:
    columns = f"{_SCOPE_COLUMNS}, seq, ts, ts_estimated, role, kind, tool, call_seq, is_error, copied, text"
    return _union([f"SELECT {_owner(o)}, {columns} FROM {live(house, o, schema.PARTS)}" for o in owners])


def made_calls(house: House, owner: str) -> str:
    """Select each call once, with its `segment` and without its result.

    Calls with one id and time are one call that a fork repeats. It is credited to the earliest session
    that has its result. Few are repeated, so only those are compared.
    """
    table = house.table(schema.CALLS, owner)
    rows = live(house, owner, schema.CALLS)
    repeated = (
        f"SELECT cityHash64(call_id) FROM {table} WHERE call_id != '' AND cityHash64(ts, call_id) IN"
        f" (SELECT cityHash64(ts, call_id) AS id FROM {table} WHERE NOT is_result"
        " GROUP BY id HAVING count() > 1)"
    )
    repeats = (
        f"SELECT copy, call_seq FROM {rows} AND cityHash64(call_id) IN ({repeated})"
        " GROUP BY copy, call_seq HAVING NOT min(is_result)"
        " ORDER BY max(is_result) DESC, any(started), any(last_second), any(ref)"
        " LIMIT 1, 4294967295 BY any(editor), minIf(ts, NOT is_result), any(call_id)"
    )
    failed = f"SELECT copy, call_seq FROM {rows} AND is_error"
    return (
        f"SELECT {_SCOPE_COLUMNS}, segment, copy, seq, ts, call_id, tool, arguments,"
        f" (copy, seq) IN ({failed}) AS failed"
        f" FROM {rows} AND NOT is_result AND (copy, seq) NOT IN ({repeats})"
    )


def calls(house: House, owners: Sequence[str]) -> str:
    """Select each call joined with its result."""
    columns = (
        f"{_SCOPE_COLUMNS}, seq, ts, call_id, tool, arguments, toBool(failed) AS is_error, result_length"
    )
    return _union(
        [
            f"SELECT {_owner(o)}, {columns} FROM ({made_calls(house, o)}) AS c LEFT ANY JOIN"
            " (SELECT copy, call_seq AS seq, toNullable(result_length) AS result_length"
            f" FROM {live(house, o, schema.CALLS)} AND is_result) AS r USING (copy, seq)"
            for o in owners
        ]
    )


def responses(
    house: House, owner: str, where: str = "1", scope: Collection[str] = (), *, has_copies: bool = True
) -> str:
    """Select the largest report of each response, with the `segment` of the session that made it.

    A copy counts only if its original is not in the house. With `where`, only the responses with a report
    that meets it are worked out. The result may not meet it, so test that again. Of the `SCOPE`
    columns it has those in `scope`. Without `has_copies` it is quicker, and leaves out any copy.
    """
    table = house.table(schema.USAGE, owner)
    wanted = "1" if where == "1" else f"response IN (SELECT response FROM {table} WHERE {where})"
    has_copy = f"{_COUNTS} IN (SELECT {_COUNTS} FROM {table} AS t WHERE copied AND {wanted})"
    originals = f"SELECT {_COUNTS} FROM {_live_usage(house, owner, has_copy)} AND NOT copied"
    is_replay = f"copied AND {_COUNTS} IN ({originals})" if has_copies else "copied"
    started, ts = (f"toUnixTimestamp64Milli({name})" for name in ("started", "ts"))
    made = _in_order("copied * 2 + is_other", started, ts, "last_second * 1024 + segment % 1024")
    size = _in_order("NOT is_other", "ifNull(output, 0)", "ifNull(input, 0)", "uncounted_output")
    reports = (
        f"SELECT t.*, if(is_other, shown, segment) AS credited, {made} AS made, {size} AS size"
        f" FROM {_live_usage(house, owner, wanted)} AND NOT ({is_replay})"
    )
    merged = {name: f"argMin(r.{name}, made)" for name in (*scope, "ts")}
    merged["segment"] = "argMin(credited, made)"
    # `argMax` skips a NULL, and would take an unknown count from another report.
    merged |= {name: f"nullIf(argMax(ifNull(r.{name}, {_UNKNOWN}), size), {_UNKNOWN})" for name in TOKENS}
    merged |= {name: f"argMax(r.{name}, size)" for name in ("model", "estimated", "uncounted_output")}
    columns = ", ".join(f"{expression} AS {name}" for name, expression in merged.items())
    return f"SELECT {columns} FROM ({reports}) AS r GROUP BY response"


def _in_order(first: str, *others: str) -> str:
    """Pack numbers of 42 bits into one that sorts as their tuple does. Comparing tuples is much slower."""
    return reduce(lambda packed, number: f"({packed} * {1 << 42} + {number})", others, f"toUInt128({first})")


def usage(house: House, owners: Sequence[str]) -> str:
    return _union(
        [f"SELECT {_owner(o)}, * EXCEPT segment FROM ({responses(house, o, scope=SCOPE)})" for o in owners]
    )
