"""The queries behind a brief."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from memhouse_engine.base.repositories import normalized_path
from memhouse_engine.editors.kit.edits.checks import kind_of
from memhouse_engine.editors.kit.edits.diffs import shortened
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.marks import mark_rows
from memhouse_engine.house.scope import literal
from memhouse_engine.house.segments import live_rows
from memhouse_engine.query.sessions.loader import SHORT_ID, hashes
from memhouse_engine.query.sessions.repository_scope import RepositoryScope
from memhouse_engine.query.sessions.session import Key, Session
from memhouse_engine.query.sessions.turns import batches

MIN_REPEATS = 3
"""So many one-prompt sessions with the same title were started by a program."""
SESSIONS_FOR_COMMANDS = 100
COMMANDS_PER_KIND = {"build": 1, "test": 2, "lint": 1}
OPENING_PARTS = 6
"""A session that takes another over names it within so many parts."""

# A command with other characters needs quoting, which the stored form lacks, or names a machine's own paths.
_PLAIN = re.compile(r"(?!.*[ =]/)(?![/ ]|\w:)[\w ./:=@,+-]{1,80}")


def latest_heads(house: House, owner: str, scope: RepositoryScope, branch: str, most: int) -> list[str]:
    """Find the latest top-level sessions: `most` each of the starred, of this branch's and of the rest."""
    sessions = f"{house.table(schema.SESSIONS, owner)} FINAL WHERE ref = family AND {scope.condition(owner)}"
    marks = mark_rows(house, "kind IN ('star', 'hide') AND value != ''")
    stars = ", ".join(literal(row.family) for row in marks if row.kind == "star") or "''"
    hidden = hashes(row.ref for row in marks if row.kind == "hide" and (row.owner or house.member) == owner)
    repeated = f"SELECT title FROM {sessions} AND turns <= 1 GROUP BY title HAVING uniq(ref) >= {MIN_REPEATS}"
    typed_once = f"turns = 1 AND NOT automated AND title NOT IN ({repeated})"
    sql = (
        f"SELECT ref FROM {sessions} AND ref_hash NOT IN {hidden}"
        f" AND (family IN ({stars}) OR turns > 1 OR ({typed_once}))"
        f" ORDER BY ended DESC LIMIT {most} BY branch = {{branch:String}}, family IN ({stars})"
    )
    return house.client.column(str, sql, {"branch": branch})


def taken_over(house: House, sessions: Sequence[Session]) -> set[Key]:
    """Find those that a later one carries on: as a fork, by a hand-over, or by starting on its plan."""
    found = {
        session.key
        for session in sessions
        for later in sessions
        if later.ended > session.ended and _is_fork(later, session)
    }
    by_id = {s.native_id[: 2 * SHORT_ID]: s for s in sessions if len(s.native_id) >= 2 * SHORT_ID}
    for owner, by_segment, _ in batches(sessions) if by_id else ():
        opening = live_rows(dict.fromkeys(by_segment, OPENING_PARTS))
        sql = (
            "SELECT segment, arrayFilter(id -> position(text, id) > 0, {ids:Array(String)})"
            f" FROM {house.table(schema.PARTS, owner)} WHERE {opening} AND role = 'user'"
        )
        for segment, ids in house.client.rows(tuple[int, list[str]], sql, {"ids": list(by_id)}):
            found |= {by_id[id].key for id in ids if by_id[id].ended < by_segment[segment].ended}
    return found


def _is_fork(later: Session, session: Session) -> bool:
    """A fork may not say that it is one, but it starts as its original does."""
    starts_alike = (later.started, later.folder, later.title) == (
        session.started,
        session.folder,
        session.title,
    )
    return starts_alike or later.forked_from in (session.ref, session.native_id)


def usual_commands(house: House, scope: RepositoryScope) -> list[str]:
    """The commands that have built, tested and linted the repository in the most of the member's sessions."""
    latest = (
        f"SELECT segments, folder FROM {house.table(schema.SESSIONS)} FINAL"
        f" WHERE {scope.condition(house.member)} ORDER BY ended DESC LIMIT {SESSIONS_FOR_COMMANDS}"
    )
    rows = house.client.rows(tuple[list[int], str], latest)
    folders = {segment: folder for segments, folder in rows for segment in segments}
    sql = (
        f"SELECT DISTINCT segment, family, command, ran_in FROM {house.table(schema.COMMANDS)} FINAL"
        f" WHERE segment IN {list(folders)} AND kind = 'check' AND outcome = 'passed'"
    )
    runs = set()
    for segment, family, script, ran_in in (
        house.client.rows(tuple[int, str, str, str], sql) if folders else ()
    ):
        subfolder = _subfolder(ran_in, folders[segment])
        runs |= {(family, command, subfolder) for command in script.split(" && ")}
    counts = Counter(
        (command, subfolder)
        for _, command, subfolder in runs
        if all(_PLAIN.fullmatch(text) for text in (command, subfolder or "."))
    )
    chosen: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for run in sorted(counts, key=lambda run: (-counts[run], len("".join(run)), run)):
        others = chosen[kind_of(run[0].split()) or ""]
        # A second of its kind must be a habit too, and not the first with more arguments.
        is_habit = not others or 4 * counts[run] >= max(counts[others[0]], 12)
        if is_habit and not any(run[0].startswith(f"{command} ") for command, _ in others):
            others.append(run)
    return [
        f"cd {subfolder} && {command}" if subfolder else command
        for kind, most in COMMANDS_PER_KIND.items()
        for command, subfolder in chosen[kind][:most]
    ]


def _subfolder(path: str, folder: str) -> str:
    """Make a path relative to a folder. One outside it stays absolute."""
    if not path or normalized_path(path) == normalized_path(folder):
        return ""
    return shortened(path, folder)
