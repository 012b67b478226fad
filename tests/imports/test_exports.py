"""What is read from an export, however it was saved, and what is refused. No house is needed."""

import io
import json
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memhouse_engine.editors.kit.capture import Capture
from memhouse_engine.errors import MemhouseError
from memhouse_engine.imports import jsonstream, reader
from memhouse_engine.imports.export import STREAM, quiet
from memhouse_engine.imports.web import WebExport
from tests.fixtures.exports import (
    EPOCH,
    MONDAY,
    chat,
    design_chat,
    encoded,
    gpt_chat,
    node,
    part_zips,
    rich_chat,
    rich_gpt_chat,
    unpacked,
    zipped,
)
from tests.support.instance import Instance
from tests.support.readers import SAMPLES, needs_samples


def captures(*sources):
    export = WebExport(sources)
    for conversation in export.conversations(quiet):
        capture = Capture(conversation.id, {STREAM: partial(io.BytesIO, conversation.versions[0])})
        reader(export.format).derive(capture)
        yield conversation, capture


def said(session):
    return [(part.role, part.kind, part.text) for part in session.parts]


def whole_result(*sources):
    return [
        (conversation.ref, conversation.updated, [(s.facts, s.parts) for s in capture.transcripts.values()])
        for conversation, capture in captures(*sources)
    ]


def test_a_claude_chat_keeps_every_block_and_branch(tmp_path):
    ((_, capture),) = captures(unpacked(tmp_path, {"conversations.json": [rich_chat()]}))
    own, edited = capture.transcripts.values()
    assert said(own) == [
        ("user", "text", "Any otters?"),
        ("system", "text", "[attachment: notes.txt]\nurchin"),
        ("assistant", "reasoning", "ponder"),
        ("assistant", "tool_call", "command: ls tide"),
        ("tool", "tool_result", "returncode: 1\nstdout: no\nkelp\nstderr: "),
        ("assistant", "text", "None there 完了"),
        ("system", "summary", "Looked for otters."),
    ]
    assert (own.parts[4].call_seq, own.parts[4].is_error, own.usages) == (3, True, [])
    assert said(edited) == [("user", "text", "Any sealions?")]
    assert [(s.reason, s.count) for s in capture.progress.skipped] == [("A token budget marker.", 1)]


def test_design_chats_are_read_from_their_part(tmp_path):
    part_zips(tmp_path, [chat("a", "alpha")])
    zipped(tmp_path / "design_chats-000.zip", {"design_chats/design.json": design_chat()})
    assert WebExport([tmp_path]).found == {"conversations": 1, "design chats": 1}
    _, (conversation, capture) = captures(tmp_path)
    assert (conversation.project, capture.session().facts.title) == ("claude-ai-design", "Bolder hero")
    assert [part.text for part in capture.session().parts] == ["Bolder hero", "path: a.html", "ok", "Done."]


def test_a_chatgpt_chat_keeps_every_node_and_branch(tmp_path):
    ((_, capture),) = captures(unpacked(tmp_path, {"conversations.json": [rich_gpt_chat()]}))
    own, retried = capture.transcripts.values()
    assert said(own) == [
        ("user", "text", "Any otters?"),
        ("assistant", "reasoning", "ponder"),
        ("assistant", "tool_call", "count(tide)"),
        ("tool", "tool_result", "no kelp\n\nTimeout\nlate"),
        ("assistant", "text", "None there 完了"),
    ]
    assert (own.parts[3].tool, own.parts[3].is_error, own.facts.models) == ("python", True, ["gpt-4o"])
    assert said(retried) == [("assistant", "text", "Only sealions.")]


def test_what_chatgpt_drew_from_metadata_is_found(tmp_path):
    report = node(None, "assistant", "Otters are back.")["message"]
    report["metadata"] = {"content_references": [{"items": [{"title": "Census", "url": "https://o.org"}]}]}
    widget = {"chatgpt_sdk": {"widget_state": json.dumps({"status": "completed", "report_message": report})}}
    run = {"aggregate_result": {"messages": [{"message_type": "stream", "text": "41 counted"}]}}
    answers = node("1", "tool", "", metadata=run), node("2", "tool", "", metadata=widget)
    ((_, capture),) = captures(
        unpacked(tmp_path, {"conversations.json": [gpt_chat("a", "Otters?", *answers)]})
    )

    assert said(capture.session())[1:] == [
        ("tool", "tool_result", "41 counted"),
        ("assistant", "text", "Otters are back."),
        ("system", "text", "Sources:\nCensus https://o.org"),
    ]


def test_chatgpts_links_formulas_and_titles_are_kept(tmp_path):
    link = "\ue200url\ue202the census\ue202https://o.org\ue201"
    formula = '\ue200genui\ue202{"math_block_widget": {"content": "n^2"}}\ue201'
    reply = node("1", "assistant", f"By {link}, {formula}", metadata={"image_gen_title": "Otter raft"})
    ((_, capture),) = captures(unpacked(tmp_path, {"conversations.json": [gpt_chat("a", "Otters?", reply)]}))

    assert [text for *_, text in said(capture.session())[1:]] == [
        "By [the census](https://o.org), n^2",
        "Otter raft",
    ]


def test_a_loop_of_parents_and_half_a_character_lose_no_words(tmp_path):
    looped = gpt_chat("a", "cut \ud83d here", "bravo", current_node=None)
    looped["mapping"]["1"]["parent"] = "2"
    ((_, capture),) = captures(unpacked(tmp_path, {"conversations.json": [looped]}))
    texts = {part.text for session in capture.transcripts.values() for part in session.parts}
    assert texts == {"cut \ufffd here", "bravo"}


def hollowed(value, keep_keys):
    """Every empty value as null, or left out."""
    if isinstance(value, dict):
        return {k: hollowed(v, keep_keys) if v else None for k, v in value.items() if v or keep_keys}
    return [hollowed(item, keep_keys) for item in value] if isinstance(value, list) else value


def respelled(chats, time):
    return encoded(chats).replace(encoded(MONDAY), encoded(time)).replace(encoded(EPOCH), encoded(time))


RESAVED = {
    "bom": lambda chats: b"\xef\xbb\xbf" + encoded(chats),
    "pretty crlf": lambda chats: (
        json.dumps(chats, indent=2, ensure_ascii=False).replace("\n", "\r\n").encode()
    ),
    "utf-16": lambda chats: json.dumps(chats).encode("utf-16"),
    "sorted keys": lambda chats: json.dumps(chats, sort_keys=True).encode(),
    "wrapped": lambda chats: {"conversations": chats},
    "lines": lambda chats: b"\n".join(map(encoded, chats)),
    "nulls": partial(hollowed, keep_keys=True),
    "missing keys": partial(hollowed, keep_keys=False),
    "offset": partial(respelled, time="2026-03-02 12:00:00.250+02:00"),
    "nanoseconds": partial(respelled, time="2026-03-02T10:00:00.250000000+00:00"),
    "milliseconds": partial(respelled, time=EPOCH * 1000),
}


@pytest.mark.parametrize("resave", RESAVED)
@pytest.mark.parametrize("chats", [[rich_chat(), design_chat()], [rich_gpt_chat(), gpt_chat("b", "x")]])
def test_a_resaved_export_reads_as_the_clean_one(tmp_path, chats, resave):
    clean = whole_result(zipped(tmp_path / "clean.zip", {"conversations.json": chats}))
    files = {
        "My export/conversations.json": RESAVED[resave](chats),
        "__MACOSX/My export/._conversations.json": b"\0\5\x16\7",
    }
    assert len(clean) == 2
    assert whole_result(zipped(tmp_path / "resaved.zip", files)) == clean
    assert whole_result(unpacked(tmp_path / "resaved", files)) == clean


TEXT = st.text('a"\\\n,]}é🛒', max_size=8)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@given(st.lists(st.dictionaries(TEXT, JSON, max_size=3), max_size=4), st.integers(1, 40))
def test_elements_do_not_depend_on_where_reads_end(records, chunk):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jsonstream, "CHUNK_SIZE", chunk)
        assert list(jsonstream.elements(io.BufferedReader(io.BytesIO(encoded(records))), "x")) == records


def chats_zip(folder, content, name="export.zip"):
    return zipped(folder / name, {"conversations.json": content})


def damaged(folder, damage):
    path = chats_zip(folder, [chat(f"c{n}", f"word {n}") for n in range(50)])
    path.write_bytes(damage(path.read_bytes()))
    return [path]


REFUSED = {
    "no conversations part": lambda folder: [zipped(folder / "projects-000.zip", {"projects/p.json": {}})],
    "same part is there twice": lambda folder: [
        chats_zip(folder, [], f"conversations-000{copy}.zip") for copy in ("", " (1)")
    ],
    "damaged zip (File is not": partial(damaged, damage=lambda data: data[:-40]),
    "damaged zip (Bad CRC": partial(
        damaged, damage=lambda data: data.replace(data[14:18], bytes(byte ^ 1 for byte in data[14:18]))
    ),
    "the export's manifest": lambda folder: [
        unpacked(folder, {"manifest-a-1.json": {"data_files": [{"export_url": "SECRET"}]}})
        / "manifest-a-1.json"
    ],
    "`memhouse-tui import chatgpt`": lambda folder: [chats_zip(folder, [gpt_chat("a", "x")])],
    "ends in the middle": lambda folder: [chats_zip(folder, encoded([chat("a", "x"), chat("b", "y")])[:-30])],
    "not valid JSON": lambda folder: [chats_zip(folder, b"<html>You have been signed out.</html>")],
    "more than 100 levels": lambda folder: [chats_zip(folder, b"[" * 200_000)],
    "100 levels deep": lambda folder: [chats_zip(folder, b"[" * 150 + b"]" * 150)],
    "would expand to 65 MB": lambda folder: [chats_zip(folder, b" " * (65 << 20))],
    "no conversations in": lambda folder: [chats_zip(folder, [1, {"a": 2}])],
    "does not exist": lambda folder: [folder / "nope.zip"],
}


@pytest.mark.parametrize("reason", REFUSED)
def test_bad_input_is_refused_before_the_house_is_touched(tmp_path, reason):
    instance = Instance(tmp_path, MEMHOUSE_USER="ada")
    url = instance.closed_url()
    ran = instance.cli("import", "claude-ai", *REFUSED[reason](tmp_path), "--write", MEMHOUSE_URL=url)
    assert ran.code == 1 and reason in ran.err and "SECRET" not in ran.err


def test_an_export_that_changes_between_the_check_and_the_read_is_refused(tmp_path):
    export = WebExport([unpacked(tmp_path, {"conversations.json": [chat("a", "x")]})])
    unpacked(tmp_path, {"conversations.json": []})
    with pytest.raises(MemhouseError, match="changed while"):
        list(export.conversations(quiet))


@needs_samples
@pytest.mark.parametrize(
    ("sample", "conversations", "parts", "calls"),
    [
        ("chatgpt/browsing-2024", 2, 21, 4),
        ("chatgpt/branches-2024", 1, 11, 0),
        ("claude-ai/unpacked-synthetic", 2, 6, 0),
        ("claude-ai/single-conversation-api-shape", 1, 5, 0),
    ],
)
def test_public_samples(sample, conversations, parts, calls):
    read = [capture.progress for _, capture in captures(SAMPLES / "public" / sample)]
    facts = [each for progress in read for each in progress.sessions.values()]
    assert (len(read), sum(f.parts for f in facts), sum(f.calls for f in facts)) == (
        conversations,
        parts,
        calls,
    )
    assert not [skipped for progress in read for skipped in progress.skipped if skipped.kind == "malformed"]
