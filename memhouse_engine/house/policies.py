"""The row filters that enforce shares, and a standalone server's statements for them.

A share's scope is tested on the session's row alone. A row of any other shared table is visible if it is live
in a session that the reader can see. So a session is shared whole or not at all, at its current version.

On a server a reader's policy is permissive, so that their own share and their group's add up. The policies
for exclusions and for deleted rows are restrictive.
"""

from collections.abc import Sequence

from memhouse_engine.house import schema
from memhouse_engine.house.plan import Share
from memhouse_engine.house.resolved import PREFERENCE
from memhouse_engine.house.scope import Scope, literal
from memhouse_engine.house.table import Table

PREFIX = "memhouse_"
# A member's name holds no hyphen, so these names are never taken for a reader's.
HIDING_PREFIX = f"{PREFIX}hide-"
EXCLUDING_PREFIX = f"{PREFIX}exclude-"


def visible_sessions(shares: Sequence[Share], others: Sequence[Share] = ()) -> str:
    """Write the filter on an owner's sessions for one reader. The shares add up, and every exclusion wins.

    Of `others`, only the exclusions count.
    """
    terms = [" OR ".join(f"({share.inclusion()})" for share in shares)]
    terms += [f"NOT ({excluded})" for share in (*shares, *others) if (excluded := share.exclusion())]
    return " AND ".join(f"({term})" for term in terms)


def live_in(sessions: str, table: Table, settings: str = "") -> str:
    """Write `segments.is_live` as a row filter, for the current copies among these session rows.

    A filter's subquery runs as the reader, so it finds only the sessions that they can see.
    """
    current = f"SELECT segments, {table.ends} FROM {sessions} ORDER BY {PREFERENCE} LIMIT 1 BY ref{settings}"
    ends = (
        f"(SELECT (groupArray(live), groupArray(upto)) FROM ({current})"
        f" ARRAY JOIN segments AS live, arrayResize({table.ends}, length(segments)) AS upto)"
    )
    # A turn quotes up to its last part, which may have been removed since or may not be shared yet.
    seq, segment = ("last_seq", "last_segment") if table is schema.TURNS else ("seq", "segment")
    return f"{seq} < transform({segment}, tupleElement({ends}, 1), tupleElement({ends}, 2), toUInt32(0))"


def row_filter(database: str, owner: str, table: Table, shares: Sequence[Share]) -> str:
    """Write the filter on one of an owner's shared tables, for the reader of these shares."""
    if table is schema.SESSIONS:
        is_scoped = any(share.scope != Scope() for share in shares)
        return visible_sessions(shares) + " AND NOT unlinked" * is_scoped
    # Otherwise a server's reader could turn it off, and be judged by a session row that was replaced.
    settings = " SETTINGS apply_row_policy_after_final = 1"
    return live_in(f"{schema.qualified(database, owner, schema.SESSIONS)} FINAL", table, settings)


def show(table: str, reader: str, condition: str) -> str:
    """Let a user or role see the rows that pass. It replaces what they could see of the table."""
    return (
        f"CREATE ROW POLICY OR REPLACE {quoted(PREFIX + reader)} ON {table}"
        f" FOR SELECT USING {condition} TO {quoted(reader)}"
    )


def stop_showing(table: str, reader: str) -> str:
    return f"DROP ROW POLICY IF EXISTS {quoted(PREFIX + reader)} ON {table}"


def exclude(table: str, reader: str, owner: str, condition: str) -> str:
    """Keep these rows from a user or role, whatever else they are given. The owner may hold the role too."""
    return (
        f"CREATE ROW POLICY OR REPLACE {quoted(EXCLUDING_PREFIX + reader)} ON {table} FOR SELECT"
        f" USING currentUser() = {literal(owner)} OR NOT ({condition} OR unlinked)"
        f" AS RESTRICTIVE TO {quoted(reader)}"
    )


def stop_excluding(table: str, reader: str) -> str:
    return f"DROP ROW POLICY IF EXISTS {quoted(EXCLUDING_PREFIX + reader)} ON {table}"


def hide(table: str, id: str, condition: str) -> str:
    return (
        f"CREATE ROW POLICY OR REPLACE {quoted(HIDING_PREFIX + id)} ON {table}"
        f" FOR SELECT USING NOT ({condition}) AS RESTRICTIVE TO ALL"
    )


def stop_hiding(table: str, id: str) -> str:
    return f"DROP ROW POLICY IF EXISTS {quoted(HIDING_PREFIX + id)} ON {table}"


def quoted(name: str) -> str:
    """Quote the name of a user, role or policy. An administrator's may hold any character."""
    return "`" + literal(name)[1:-1] + "`"
