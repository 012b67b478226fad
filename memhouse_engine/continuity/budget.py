"""Size limits for text that is written for an agent, and cutting text to them.

Sizes are in UTF-8 bytes, which follow tokens in any script far better than characters do.
"""

from memhouse_engine.errors import UsageError
from memhouse_engine.query.sessions.replies import SENTENCE_END, sentences

BYTES_PER_TOKEN = 4
MAX_INJECTED_BYTES = 9_600
"""Of a hook's text or an MCP result. Claude Code, Codex and Copilot CLI cut them from about 10,000."""

_GAP = "\n[…]\n"


def byte_limit(tokens: int, what: str, least: int, most: int) -> int:
    """Convert a budget in tokens, or refuse it. `what` starts the message."""
    if not least <= tokens <= most:
        verdict = "too few to be useful" if tokens < least else "too many"
        remedy = f"Give --tokens from {least:,} to {most:,}."
        raise UsageError(f"{what} cannot be written in {tokens:,} tokens: that is {verdict}.", remedy)
    return tokens * BYTES_PER_TOKEN


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


def without_middle(text: str, limit: int, head_share: float = 2 / 3) -> str:
    """Keep the start and the end, where a request or an error usually is. Cut between sentences if near."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    room = max(limit - size(_GAP), 0)
    head = data[: int(room * head_share)].decode(errors="ignore")
    ends = [end.start() for end in SENTENCE_END.finditer(head)]
    if ends and ends[-1] >= len(head) // 3:
        head = head[: ends[-1]]
    elif " " in head[len(head) // 2 :]:
        head = head.rpartition(" ")[0]
    tail = data[len(data) - room + size(head) :].decode(errors="ignore")
    if end := SENTENCE_END.search(tail):
        tail = tail[end.end() :]
    elif " " in tail[: len(tail) // 2]:
        tail = tail.partition(" ")[2]
    return (head + _GAP + tail).rstrip()


def first_sentences(text: str, limit: int) -> str:
    """Put as many whole sentences as fit on one line. Only a first one that is too long is cut, at a word."""
    first, *rest = sentences(text) or [""]
    if size(first) > limit:
        start = first.encode(errors="replace")[: limit - size("…")].decode(errors="ignore")
        return (start.rpartition(" ")[0] if " " in start[len(start) // 2 :] else start) + "…"
    kept = [first]
    for sentence in rest:
        if size(" ".join([*kept, sentence])) > limit:
            break
        kept.append(sentence)
    while len(kept) > 1 and kept[-1].endswith(":"):  # It introduces what was cut.
        kept.pop()
    return " ".join(kept)
