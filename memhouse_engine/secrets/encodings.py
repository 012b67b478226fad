"""How a given text may be written in raw bytes, and masking it there without breaking JSON."""

import json
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import quote

from memhouse_engine.secrets.rule import Secret, compiled, preceding, touches_mask

MAX_DEPTH = 3
NUMBER = "number"
"""The kind of a secret that may be a number of JSON. It becomes 0, since a mask is not valid there."""

_OPEN_ESCAPE = compiled(r"\\+(?:u[0-9a-fA-F]{0,3})?\Z")
_ESCAPE = re.compile(r'(?<!\\)\\++(?:u([0-9a-fA-F]{4})|([/"]))')
_BARE_QUOTE = compiled(r'(?<!\\)"')
_NUMBER_BEFORE = compiled(r'(?:":|[\[,]|\n)\s*(-?[0-9.]*)\Z')
_NUMBER_AFTER = compiled(r"([0-9.eE+-]*)\s*(?:[,}\]]|\Z)")


@lru_cache(maxsize=64)
def spellings(text: str) -> frozenset[bytes]:
    """List the text as it is, as a URL has it, and as JSON writers escape it once or several times."""
    level = {text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))}
    level |= {form.replace("\n", "\r\n") for form in level}
    found = level | {quote(text, safe=""), " ".join(text.split())}
    for _ in range(MAX_DEPTH):
        level = {escaped for form in level for escaped in _escapings(form)}
        found |= level
    return frozenset(form.encode(errors="replace") for form in found)


def _escapings(text: str) -> set[str]:
    """Escape as JavaScript, Python, Swift and Go each do."""
    plain = json.dumps(text, ensure_ascii=False)[1:-1]
    for_html = re.sub("[<>&]", lambda sign: f"\\u{ord(sign[0]):04x}", plain)
    return {plain, json.dumps(text)[1:-1], plain.replace("/", "\\/"), for_html}


def unescaped(value: bytes) -> str:
    """Return the text that a value found in raw JSON stands for."""
    text = value.decode(errors="replace")
    if "\\" not in text:
        return text
    text = _ESCAPE.sub(lambda escape: escape[2] or chr(int(escape[1], 16)), text)
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def standing_alone(data: bytes, secret: Secret) -> Iterator[Secret]:
    """Fit a match that knows nothing of JSON, so that masking it leaves JSON valid, or drop it."""
    value = data[secret.start : secret.end]
    before = preceding(data, secret.start, 64)
    if _BARE_QUOTE.search(value) and _is_json(data, secret.start):
        return  # It runs over the end of a string, so it is not one text.
    if touches_mask(data, secret.start, secret.end):
        return
    if re.fullmatch(rb"[0-9.]+", value) and _is_json(data, secret.start):
        lead = _NUMBER_BEFORE.search(before)
        tail = _NUMBER_AFTER.match(data, secret.end, secret.end + 64)
        if lead and tail:
            yield Secret(secret.start - len(lead[1]), tail.end(1), NUMBER)
            return
    escape = _OPEN_ESCAPE.search(before)
    if escape and (b"u" in escape[0] or value[:1] in b'nrtbfu/"\\'):
        secret = secret._replace(start=secret.start - len(escape[0]))
    yield secret


def _is_json(data: bytes, at: int) -> bool:
    """Guess from how its line starts whether this offset lies in JSON. Only JSON has very long lines."""
    window = preceding(data, at + 1, 4096)
    line = window.rpartition(b"\n")[2]
    return len(line) == 4096 or bool(re.match(rb'\s*(?:[{\["]|-?[0-9.]+\Z)', line) and line != window[-1:])
