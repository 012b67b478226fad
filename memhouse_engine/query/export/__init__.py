"""A session as Markdown, as a web page, as JSON, or as the files that its editor wrote."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

import msgspec

from memhouse_engine.base.files import private_folder
from memhouse_engine.base.home import file_name
from memhouse_engine.base.text import one_line, without_escapes
from memhouse_engine.errors import MemhouseError, UsageError
from memhouse_engine.house import archive
from memhouse_engine.house.archive import Archived, Entry
from memhouse_engine.house.house import House
from memhouse_engine.query.changes.window import edits_in, failed_checks_in
from memhouse_engine.query.json_output import SecretFacts, describe, part_json
from memhouse_engine.query.sessions.catalog import Catalog
from memhouse_engine.query.sessions.part_selection import EVERYTHING, TOOL_KINDS, PartSelection
from memhouse_engine.query.sessions.parts import StoredPart
from memhouse_engine.query.sessions.session import Session

_SPEAKERS = {"assistant": "Assistant", "system": "Note"}
_KINDS = {"reasoning": "Thinking", "summary": "Summary", "tool_call": "Call", "tool_result": "Result"}


def heading(part: StoredPart, user: str = "You") -> str:
    """Say whose or what a part is. `user` is what to call the person who wrote the prompts."""
    speaker = user if part.role == "user" else _SPEAKERS.get(part.role, part.role)
    words = [_KINDS.get(part.kind, speaker), part.tool]
    if part.is_error:
        words.append("(failed)")
    return one_line(" ".join(words))


def user_name(catalog: Catalog, session: Session) -> str:
    """Return the `user` for `heading`: a teammate's prompts must not read as the member's own."""
    return "You" if session.owner == catalog.member else session.owner


def as_json(
    house: House, catalog: Catalog, session: Session, chosen: PartSelection = EVERYTHING
) -> Iterator[str]:
    """Write one object, in pieces, in ASCII so that it is safe on a terminal."""
    parts = chosen.parts(house, session, as_stored=chosen.tools)
    yield _ascii_json(describe(catalog, session, house.notices())).removesuffix("}") + ', "parts": ['
    for number, part in enumerate(parts):
        yield (",\n" if number else "\n") + _ascii_json(part_json(part))
    yield "]}\n"


def as_markdown(
    house: House, catalog: Catalog, session: Session, chosen: PartSelection = EVERYTHING
) -> Iterator[str]:
    """Write the session, then each of its subagents."""
    for member in exported_sessions(catalog, session, chosen):
        parts = chosen.parts(house, member)
        hashes = "#" if member is session else "##"
        if member is not session:
            yield "\n"
        yield f"{hashes} {member.name}\n\n{_byline(member, chosen)}\n"
        for part in parts:
            yield f"\n{hashes}# {heading(part, user_name(catalog, member))}\n\n{_markdown_text(part)}\n"


def as_html(
    house: House, catalog: Catalog, session: Session, chosen: PartSelection = EVERYTHING
) -> Iterator[str]:
    """Write the session, then each of its subagents folded. It is for others, so it names the user."""
    from memhouse_engine.query.export.page import Section, as_page  # Its libraries are slow to load.

    def section(member: Session) -> Section:
        edits = edits_in(house, member, range(member.parts)) if chosen.tools else {}
        failed = failed_checks_in(house, member, range(member.parts)) if chosen.tools else set()
        user = "task" if member.parent else member.owner
        return Section(member, _byline(member, chosen), user, chosen.parts(house, member), edits, failed)

    # The first is made at once, so that a range which the session lacks is refused before any output.
    first, *subagents = exported_sessions(catalog, session, chosen)
    return as_page(chain([section(first)], map(section, subagents)), session, house.settings.user_home)


def exported_sessions(catalog: Catalog, session: Session, chosen: PartSelection) -> list[Session]:
    """List a session and, unless only its prose or some turns are wanted, the subagents that go with it."""
    if chosen.turns or not chosen.notes or session.ref != session.family:
        return [session]
    return [session, *(member for member in catalog.family(session).members if member.ref != session.ref)]


def likely_secrets(
    house: House, catalog: Catalog, session: Session, form: str, chosen: PartSelection = EVERYTHING
) -> list[SecretFacts]:
    """Find what looks like a secret in the titles and parts that an export would hold."""
    from memhouse_engine.secrets.finder import Finder  # Its rules are slow to load.

    finder = Finder.of(house.settings)
    found = []
    for member in [session] if form == "json" else exported_sessions(catalog, session, chosen):
        parts = chosen.parts(house, member, as_stored=form in ("json", "raw") and chosen.tools)
        texts = ((part.seq, part.text) for part in parts)
        for seq, text in chain([(None, member.title)], texts):
            kinds = [secret.kind for secret in finder.find(text) if not secret.continues]
            found += [SecretFacts(member.ref, seq, kind) for kind in kinds]
    return found


def _byline(session: Session, chosen: PartSelection) -> str:
    started = f"{session.started.astimezone():%Y-%m-%d %H:%M}"
    facts = [f"by {session.owner}", started]
    if chosen.turns:
        facts.append(f"turns {chosen.turns.first} to {chosen.turns.last or 'the end'}")
    if not chosen.tools:
        facts.append("without tools")
    if not chosen.thinking:
        facts.append("without thinking")
    where = (one_line(text, 400) for text in (session.ref, session.folder, session.branch))
    return " · ".join(filter(None, [*where, *facts]))


def _markdown_text(part: StoredPart) -> str:
    text = without_escapes(part.text).strip("\n")
    if part.kind not in TOOL_KINDS and (closed := _with_blocks_closed(text)) is not None:
        return closed
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}\n{text}\n{fence}"


def _with_blocks_closed(text: str) -> str | None:
    """Close a code fence that would swallow the next heading. It is None if open HTML would do so."""
    if not re.search("```|~~~|<", text):
        return text
    from markdown_it import MarkdownIt  # It is slow to load.

    tokens = MarkdownIt("commonmark").disable("inline").parse(f"{text}\n\n# heading\n")
    last = tokens[-1]
    if last.type == "heading_close":
        return text
    return f"{text}\n{last.markup}" if last.type == "fence" else None


def _ascii_json(facts: msgspec.Struct) -> str:
    return json.dumps(msgspec.to_builtins(facts))


def originals(house: House, session: Session) -> Archived:
    """Find the archived capture behind a session, the latest that could be read."""
    if session.owner != house.member:
        raise MemhouseError(f"The original files are {session.owner}'s alone.", "Export it as md or json.")
    where = "source = {source:String} AND host = {host:String} AND batch = {batch:String}"
    params: dict[str, object] = {"source": session.source, "host": session.host, "batch": session.batch}
    found = archive.generations(house, where, params, latest=False)
    if not found:
        raise MemhouseError(f"The archive has no files for {session.ref}.", "Export it as md or json.")
    return next((generation for generation in found if generation.manifest.derived), found[0])


def write_originals(house: House, archived: Archived, entries: list[Entry], folder: Path) -> list[Path]:
    """Write entries under `folder`, masked as they were archived. Their names cannot lead out of it."""
    written = []
    for entry in entries:
        steps = [step for step in PurePosixPath(entry.name.replace("\\", "/")).parts if step.strip("./")]
        path = folder.joinpath(*steps or ["source"])
        private_folder(path.parent)
        _write_file(path, archive.read_entry(house, archived.source, entry))
        written.append(path)
    return written


def render(
    house: House, catalog: Catalog, session: Session, form: str, chosen: PartSelection = EVERYTHING
) -> Iterator[bytes]:
    """Write a session as md, html, json or raw. Raw is the one archived file that holds its transcript."""
    if form != "raw":
        write = {"md": as_markdown, "html": as_html, "json": as_json}[form]
        return map(str.encode, write(house, catalog, session, chosen))
    if chosen != EVERYTHING:
        raise UsageError("The original files can only be written whole.", "Export it as md or json.")
    archived = originals(house, session)
    entries = [entry for entry in archived.manifest.entries if not entry.companion]
    own = [entry for entry in entries if session.ref != session.source and session.native_id in entry.name]
    return archive.read_entry(house, archived.source, max(own, key=lambda e: e.size, default=entries[0]))


def save(
    house: House, catalog: Catalog, session: Session, form: str, out: Path, chosen: PartSelection = EVERYTHING
) -> list[Path]:
    """Write to a new file, or into a folder that exists. Raw into a folder is all of the session's files.

    In a folder, a name that is taken gets a number. If it fails, it leaves nothing behind.
    """
    into_folder = out.is_dir()
    if into_folder:
        out = _free_path(out, file_name(catalog.address(session)), "" if form == "raw" else f".{form}")
    if os.path.lexists(out):
        raise MemhouseError(f"{out} exists already.", "Remove it, or choose another path.")
    if not out.parent.is_dir():
        raise MemhouseError(f"There is no folder {out.parent}.", "Make it, or choose another path.")
    if into_folder and form == "raw" and chosen == EVERYTHING:
        archived = originals(house, session)
        with _staged(out) as folder:
            written = write_originals(house, archived, archived.manifest.entries, private_folder(folder))
        return [out / path.relative_to(folder) for path in written]
    _write_file(out, render(house, catalog, session, form, chosen))
    return [out]


def _free_path(folder: Path, stem: str, suffix: str) -> Path:
    stems = chain([stem], (f"{stem}-{number}" for number in count(2)))
    return next(path for name in stems if not os.path.lexists(path := folder / f"{name}{suffix}"))


def _write_file(path: Path, pieces: Iterable[bytes]) -> None:
    with _staged(path) as staged:
        staged.touch(mode=0o600)
        with staged.open("wb") as file:
            file.writelines(pieces)


@contextmanager
def _staged(path: Path) -> Iterator[Path]:
    """Return a path beside `path` to write to, which takes its place once all is written."""
    with TemporaryDirectory(prefix=".memhouse-export-", dir=path.parent) as folder:
        staged = Path(folder, path.name)
        yield staged
        staged.replace(path)
