"""`redact`: erasing a text from the house for good, and keeping the rest of its sessions."""

import re
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass

import msgspec

from memhouse_engine.base.grouping import groups
from memhouse_engine.base.roles import pass_role
from memhouse_engine.base.text import fold, plural
from memhouse_engine.errors import HouseError, MemhouseError
from memhouse_engine.house import schema
from memhouse_engine.house.house import House
from memhouse_engine.house.rows import SessionRow, session_rows
from memhouse_engine.ingest import blocks, enforcement, row_redaction, stored
from memhouse_engine.ingest.blocks import REDACTED
from memhouse_engine.ingest.row_redaction import Survey
from memhouse_engine.ingest.secret_scan import Occurrence, Scanner
from memhouse_engine.secrets.eraser import Eraser
from memhouse_engine.secrets.finder import Finder
from memhouse_engine.secrets.heuristics import Texture, is_stock, texture
from memhouse_engine.secrets.redactions import MAX_LENGTH, MIN_LENGTH, Redactions
from memhouse_engine.secrets.rule import compiled, preceding
from memhouse_engine.ship import home_cleanup
from memhouse_engine.ship.checkpoints import Checkpoints
from memhouse_engine.upkeep.erase import leftovers, quoted_queries, verification

_MAX_SESSIONS = {Texture.WORDS: 10, Texture.MIXED: 50, Texture.DIGITS: 50}
"""A text in more sessions than this is common. A random one never is."""
_MAX_SESSIONS_OF_A_WORD = 4
_PARTS_PER_SESSION = 5
_LONGER = "Give it together with some of the text around it, or `memhouse-tui forget` the session."
_IN_A_KEY = compiled(r'[{,]\s*"\w*\Z')
_ENDS_A_KEY = compiled(r'\w*"\s*:')
_IN_A_FIELD = compiled(r'(?<!\\)"(?:type|role|timestamp|uuid|parentUuid|tool_use_id|call_id)": ?"[\w:.-]*\Z')


class Counts(msgspec.Struct):
    sessions: int
    """A subagent counts as its parent."""
    parts: int
    rows: dict[str, int]
    """By table."""


class Redacted(Counts):
    out_of_reach: list[str]
    peers: list[str] = []
    """Those that have not had the erasure yet."""


@dataclass(frozen=True, repr=False)
class Redaction:
    """What redacting would erase. It holds the texts, so it is never printed or stored."""

    eraser: Eraser
    fingerprints: Redactions
    """Of this redaction's texts alone. The eraser has the earlier ones too."""
    in_context: frozenset[str]
    """The secrets that are too short or plain to be erased anywhere but where they are given as secrets."""
    found: Survey
    secrets: int

    @property
    def counts(self) -> Counts:
        rows = dict(self.found.rows)
        if units := sum(map(len, self.found.archive.dirty.values())):
            rows[schema.UNITS.suffix] = units
        return Counts(len(self.found.families), rows.get(schema.PARTS.suffix, 0), rows)


def plan_text(house: House, typed: str) -> Redaction:
    """Count where a text is, or refuse it if erasing it everywhere would damage the house."""
    text = _checked(typed)
    if _names_a_session(session_rows(house, "1", {}), text):
        cause = (
            "The text is part of a session's id, folder, project, model or tool, which cannot be rewritten."
        )
        raise MemhouseError(cause, "Use `memhouse-tui forget` for those sessions.")
    finder = Finder()
    data = text.encode()
    # A tool may have put a number before each line of a key, so its lines go one by one too.
    key_lines = [
        data[each.start : each.end].decode() for each in finder.find(data) if each.kind == "private-key"
    ]
    redaction = _plan(house, [text, *filter(_is_distinctive, key_lines)], [], secrets=1)
    if "\n" in text and not key_lines:
        _refuse_if_absent(house, text, redaction)
    _refuse_if_common(text, redaction.counts)
    _refuse_if_structural(house, text, redaction)
    return redaction


def plan_found(house: House) -> Redaction:
    """Count where the secrets are that `scan` is sure of."""
    occurrences = Scanner(house, Finder.of(house.settings)).everything()
    return plan_sightings(house, [occurrence for occurrence in occurrences if occurrence.sure])


def plan_sightings(house: House, occurrences: Iterable[Occurrence]) -> Redaction:
    """Count where these secrets are. One that could be a plain word goes only where it is a secret."""
    secrets = {occurrence.lines for occurrence in occurrences}
    lines = {line for secret in secrets for line in secret}
    copies = session_rows(house, "1", {})
    everywhere = {line for line in lines if _is_distinctive(line) and not _names_a_session(copies, line)}
    return _plan(house, everywhere, lines - everywhere, secrets=len(secrets))


def _plan(house: House, everywhere: Iterable[str], in_context: Iterable[str], secrets: int) -> Redaction:
    """The earlier redactions are looked for too, which finishes one that was cut short."""
    texts = frozenset(everywhere)
    weak = frozenset(in_context)
    earlier = blocks.in_force(house).redactions
    fingerprints = earlier.fingerprints_for(texts, weak)
    eraser = Eraser(earlier | fingerprints, Finder.of(house.settings), texts)
    found = row_redaction.survey(house, eraser) if eraser.redactions else Survey()
    return Redaction(eraser, fingerprints, weak, found, secrets)


def redact(house: House, redaction: Redaction) -> Redacted:
    """Block, erase and verify."""
    home = house.settings.home
    eraser = redaction.eraser
    counts = redaction.counts
    quoted_queries.of_texts(house, eraser.texts | redaction.in_context).remove(house)
    erasures = blocks.record(
        house, {REDACTED + each.salt: each for each in redaction.fingerprints.fingerprints}
    )
    with pass_role(home).hold(wait=-1, doing="a redact"):
        # The home first, so that a run which is killed later has left nothing there.
        with closing(Checkpoints(home, house.id)) as checkpoints:
            home_cleanup.remove_texts(home, checkpoints, eraser)
        leftovers.remove_backups_in_transit(home)
        last = _scrub_until_clean(house, eraser, redaction.found)
        if erasures.redactions == eraser.redactions:
            enforcement.note_applied(house, erasures, REDACTED)
        enforcement.apply(house)
    house.record("redact", sessions=counts.sessions, rows=counts.rows)
    peers, left = leftovers.on_peers(house)
    left += leftovers.outside_the_house(house, _copies(house, redaction.found.families))
    left += [f"a damaged piece of the archive of {source}" for source in sorted(last.archive.damaged)]
    left += leftovers.on_disk(house)
    _verify(house, eraser.texts)
    return Redacted(counts.sessions, counts.parts, counts.rows, left, peers)


def reapply(house: House) -> None:
    """Apply every erasure again, as is needed once rows have been rebuilt from the archive."""
    if blocks.exchange(house).entries:
        enforcement.apply(house, again=True)


def undo(house: House, typed: str) -> None:
    """Let a text be shipped again."""
    if not (fingerprints := blocks.in_force(house).redactions.of_text(_trimmed(typed))):
        raise MemhouseError("That text has not been redacted.", "It must be given exactly as it was then.")
    blocks.record(house, {REDACTED + each.salt: None for each in fingerprints})
    house.record("unredact")


def _scrub_until_clean(house: House, eraser: Eraser, found: Survey) -> Survey:
    """Erase what a survey found and whatever was written since. Returns the last survey."""
    for _ in range(enforcement.ROUNDS):
        row_redaction.scrub(house, eraser, found)
        if (found := row_redaction.survey(house, eraser)).is_clean:
            return found
    tables = ", ".join([*found.refs, *(["the archive"] if found.archive.dirty else [])])
    raise HouseError(f"The text is blocked, but is still in {tables}.", "Run the same command again.")


def _verify(house: House, texts: frozenset[str]) -> None:
    if remaining := verification.remaining(house, texts):
        refs = sorted(set().union(*remaining.values()) - {""})
        cause = (
            f"The text is blocked, but is still in {', '.join(remaining)}, in a form that cannot be masked."
        )
        raise HouseError(cause, f"To erase those sessions whole: memhouse-tui forget {' '.join(refs[:20])}")


def _copies(house: House, families: Iterable[str]) -> list[SessionRow]:
    where = "family IN {families:Array(String)}"
    return [row for some in groups(families) for row in session_rows(house, where, {"families": some})]


def _trimmed(typed: str) -> str:
    """A quote or backslash at an end could be mistaken for JSON's own."""
    return typed.removeprefix("\ufeff").replace("\r\n", "\n").strip().strip('"\\')


def _checked(typed: str) -> str:
    text = _trimmed(typed)
    if len(text) > MAX_LENGTH:
        raise MemhouseError(f"The text has over {MAX_LENGTH:,} characters.", "Give only the secret.")
    if len(text) < MIN_LENGTH:
        cause = f"The text is too short: under {MIN_LENGTH} characters, it would be masked in other words."
        raise MemhouseError(cause, _LONGER)
    if is_stock(text) or len(set(text)) < 3 or "[masked:" in text:
        raise MemhouseError("The text is too common: it would be masked in every session to come.", _LONGER)
    return text


def _is_distinctive(value: str) -> bool:
    feel = texture(value)
    if not MIN_LENGTH <= len(value) <= MAX_LENGTH or value != _trimmed(value):
        return False
    if feel is Texture.RANDOM:
        return True
    letters = re.sub(r"[^A-Za-z]", "", value)
    return not is_stock(letters) and (feel is Texture.MIXED or len(value) >= 2 * MIN_LENGTH)


def _names_a_session(copies: list[SessionRow], text: str) -> bool:
    names = (
        name
        for row in copies
        for name in (
            row.ref,
            row.folder,
            row.project,
            row.path,
            row.host,
            *row.entered,
            *row.models,
            *row.tools,
        )
    )
    folded = fold(text)
    return any(folded in fold(name) for name in names)


def _refuse_if_absent(house: House, text: str, redaction: Redaction) -> None:
    """Lines that are nowhere together are probably a list of secrets, all of which would stay."""
    if redaction.found.is_clean and not blocks.in_force(house).redactions.of_text(text):
        cause = "These lines are taken as one text, which is not in the house. Nothing was changed."
        raise MemhouseError(cause, "Run `memhouse-tui redact` once for each secret, or for each line.")


def _refuse_if_common(text: str, counts: Counts) -> None:
    most = _MAX_SESSIONS.get(texture(text))
    if most and text.isalpha() and len(text) < 2 * MIN_LENGTH:
        most = _MAX_SESSIONS_OF_A_WORD
    if most and (counts.sessions > most or counts.parts > _PARTS_PER_SESSION * most):
        places = f"{plural(counts.parts, 'part')} of {plural(counts.sessions, 'session')}"
        raise MemhouseError(f"The text is too common to be a secret: it is in {places}.", _LONGER)


def _refuse_if_structural(house: House, text: str, redaction: Redaction) -> None:
    """Refuse a text that the editors' formats use, without which no session could be read or resumed."""
    is_name = texture(text) is not Texture.RANDOM
    eraser = Eraser(redaction.fingerprints)
    for sources in groups(redaction.found.archive.dirty):
        for unit in stored.units(house, "source IN {sources:Array(String)}", {"sources": sources}):
            data = unit.data or b""
            for secret in eraser.find(data):
                before = preceding(data, secret.start, 80)
                in_key = is_name and _IN_A_KEY.search(before) and _ENDS_A_KEY.match(data, secret.end)
                if in_key or _IN_A_FIELD.search(before):
                    cause = "The text is too common: an editor's own format uses it."
                    raise MemhouseError(cause, "Erasing it would leave sessions that cannot be resumed.")
