"""A secret-like name that is given a literal value, in the syntax of code, configuration or a header."""

import re
import string
from collections.abc import Iterator
from dataclasses import replace

from memhouse_engine.secrets import names, values
from memhouse_engine.secrets.classifier import Verdict, found, judge, judge_unlabelled
from memhouse_engine.secrets.heuristics import Texture, has_term, texture
from memhouse_engine.secrets.names import Holds
from memhouse_engine.secrets.rule import (
    BLANK,
    LINE_END,
    NEXT_LINE,
    QUOTE,
    Rule,
    Secret,
    compiled,
    preceding,
    starts_word,
)
from memhouse_engine.secrets.values import Value

_GAP = f"{BLANK}{{0,40}}"
_OPENS = rf"(?=[bru@]?{QUOTE})"
_TYPE = r"(?:&(?:'static )?)?[\w\[\]<>?.]{2,}(?: \| \w+)?"
# What may stand between a name and its value. The first that fits is taken.
_JOINS = {
    "pair": rf"{QUOTE}?(?:,| \{{)?(?:{NEXT_LINE}| ?){QUOTE}?(?:[vV]alue|default){QUOTE}? ?[:=] ?",
    "typed": rf"(?:\??: ?{_TYPE}| [a-z]{{4,8}}| As String|\[\]| *\{{ get;[ a-z;]*\}}) ?= ?{_OPENS}",
    "block": rf": [|>][-+]?{NEXT_LINE}",
    "default": rf":-|{QUOTE}?[\])]? (?:\|\||\?\?|or) {_OPENS}",
    "prompt": r" \[[\w*]{0,24}\]: ",
    "sign": rf"{QUOTE}?\]?\*{{0,2}}{_GAP}(?::=|=>|\?=|<-|=(?![=~])|:(?!:))(?:\*\* )?{_GAP}",
    "element": rf"{QUOTE}?>",
    "argument": rf"(?:{QUOTE}, ?(?:default=)?|\(){_OPENS}",
    "cell": r" +\| (?=[^|\n]*\|)",
    "space": f"{BLANK}{{1,16}}",
}
_JOIN = compiled("|".join(f"(?P<{name}>{pattern})" for name, pattern in _JOINS.items()))
_NAME_BYTES = f"{string.ascii_letters}{string.digits}_.-".encode()
_ESCAPE_REST = compiled(r"\\(?:[nrt]|u[0-9a-fA-F]{4})|\[[0-9]*m|;[0-9]+m")
_LABEL = compiled(r"(?i:(?:secret )?(?:api|access|secret|private|licen[cs]e|page)) \Z")
"""The first words of a name that is written for people, such as "API key"."""
_NAME_END = compiled(r"[\w-]{0,48}+(?:\.value)?")
_SCHEMES = "(?i:bearer|basic|token|bot|api-?key|key|ssws|splunk|ntlm|negotiate|oauth)"
_SCHEME = compiled(f"{QUOTE}?{_SCHEMES} ")
_SETS = compiled(
    rf"(?:\b(?:set|setx|setenv|ENV|define|add_header|proxy_set_header|(?i:with|login|user))"
    rf"(?: +[\w.:/@-]+){{0,3}}) +{QUOTE}?\Z"
)
_INDENT = compiled(rf'(?:{LINE_END}|^|": ?\\*"){BLANK}*\Z')
_COOKIE = compiled(r"""([\w.-]{1,64})=([^\s;,"'`\\]*+);? ?""")
_SESSION_COOKIE = compiled(r"(?i)sess|sid|auth|token|jwt|login|remember|key")
_CREDENTIAL = compiled(r"[\w+/=.~:|%-]{8,4096}+(?![({])")

_VARIANT = rf"(?i:[_.-]?(?:{'|'.join(sorted(names.VARIANTS))}))"
_SUFFIX = rf"(?:_[A-Z0-9_]{{1,20}}|{_VARIANT}?(?:[_-]?[bBvV]?[0-9]{{1,2}})?)"
_VALUE = r"""[^ \t\r\n"'`\\(){}\[\],;]"""
_NOT_SPACE = r"""[^ \t\r\n"'`\\]"""
_STRONG = r"(?i:password|passwd|passphrase|secret|token|api.?key|(?:require|store|key)pass|masterauth)"
_SIGN = rf"\]?\*{{0,2}}{BLANK}*(?:[:=]|:=|=>|\?=|<-)(?:\*\* )?{BLANK}*"
_DOTTED_TOKEN = r"[\w-]{1,7}\.(?:\w{0,7}[0-9]|[A-Za-z0-9]{16})"
_BEFORE_A_QUOTE = (
    rf"{QUOTE}?{_SIGN}[bru@]?",
    rf"{QUOTE}, (?:default=)?|',|\(|\[\] ?= ?| (?:[a-z]{{4,8}}|As String) = | +",
    rf"\??: ?{_TYPE} ?= ?[bru@]?",
    rf"{QUOTE}?[\])]? (?:\|\||\?\?|or) ",
)


def _triggers(keywords: str, quoted: str, bare: str) -> str:
    """Write the triggers of names whose value starts like `quoted` or `bare`.

    They need not be exact, but each stop at harmless code costs as much as passing over 50 KB.
    """
    after_the_name = (
        rf"(?:{'|'.join(_BEFORE_A_QUOTE)}){QUOTE}{quoted}",
        rf"(?:{_SIGN}|{QUOTE}?>){bare}",
        rf"{QUOTE}?(?:,| \{{)?(?:{NEXT_LINE}| ?){QUOTE}?(?:[vV]alue|default){QUOTE}? ?[:=]",
        r": [|>]| \{ get;| \[[\w*]{4,24}\]: ",
    )
    return f"(?:{keywords}){_SUFFIX}(?:{'|'.join(after_the_name)})"


_TRIGGERS = (
    # `PASS` alone is left out, since a test's output is full of it.
    _triggers(
        f"(?i:{names.ANY_VALUE_KEYWORDS}|secret.?key)|[Pp]ass|[A-Z_]PASS",
        r"[^,:}\]]",
        f"(?:{_VALUE}{{2}}|{_NOT_SPACE}{{8}})",
    ),
    _triggers(
        f"(?i:{names.LONG_VALUE_KEYWORDS})|_PAT",
        rf"(?:{_SCHEMES} |(?:{_VALUE}|\\+[/u]){{8}})",
        rf"(?:{_SCHEMES} |(?:[\w+/=~:%!@#$^&*|-]|\\+[/u]){{8}}|{_DOTTED_TOKEN})",
    ),
    "PASS ?=",
    rf"[_-](?:{_STRONG}|(?i:pass|key|auth|cookie)) +{_VALUE}{{4}}",
    rf'{_STRONG}\\{{0,15}}",{QUOTE}',
    rf"{_STRONG}(?: +\|)?{BLANK}+{QUOTE}?(?:[A-Za-z_-]*[0-9!@#$%^&*+]|[A-Za-z]{{12}})",
)


def _read_assignment(data: bytes, at: int) -> Iterator[Secret]:
    start = _name_start(data, at)
    tail = _NAME_END.match(data, at)
    assert tail
    name = data[start : tail.end()].decode()
    before = preceding(data, start, 64)
    if name.lower() in ("key", "token") and (label := _LABEL.search(before)):
        name = label[0].decode() + name
    holds = Holds.TOKEN if name.endswith("_PAT") else names.holds(name)
    join = holds and _JOIN.match(data, tail.end(), tail.end() + 200)
    if not (holds and join):
        return
    if holds is Holds.COOKIE:
        yield from read_cookies(data, join.end())
    elif scheme := _SCHEME.match(data, join.end()):
        yield from _read_credential(data, scheme.end(), holds)
    elif value := _read_value(data, name, join, before):
        if name == "sig" and before.endswith((b"&", b"u0026", b"&amp;")):
            holds = Holds.TOKEN  # The signature of a shared-access URL.
        if name == "key" and before.endswith((b"?", b"&")):
            holds = Holds.KEY
        if name.lower() == "pwd" and before.endswith(b";"):
            holds = Holds.PASSWORD
        elif name.lower() == "pwd" and re.search(r"[|/\\]", value.text):
            return  # The working directory.
        verdict = judge(value, holds)
        is_prose = join.lastgroup in ("cell", "space") and not value.literal
        if is_prose and verdict is not Verdict.NO:
            verdict = judge_unlabelled(value, holds) if join.lastgroup == "cell" else _in_prose(value, holds)
        yield from found(value, _kind(name, holds), verdict)


def _name_start(data: bytes, at: int) -> int:
    """Find where the name around a keyword starts: after the letters of an escape or a colour, if any."""
    window = preceding(data, at, 48)
    start = at - len(window) + len(window.rstrip(_NAME_BYTES))
    escape = _ESCAPE_REST.match(data, max(start - 1, 0), at)
    return escape.end() if escape else start


def _read_value(data: bytes, name: str, join: re.Match[bytes], before: bytes) -> Value | None:
    """Read the value, if the syntax around it does give it to the name."""
    value = values.read(data, join.end())
    if not value:
        return None
    after = data[value.end : value.end + 20]
    is_flag = name.startswith("--") or bool(re.fullmatch(r"-[^_]{5,}", name))
    match join.lastgroup:
        case "element":
            return replace(value, literal=True) if after.startswith(b"</") else None
        case "argument" if join[0] == b"(":
            is_setter = re.match(r"(?:.*\.)?(?:[sS]et|[wW]ith|password\Z)", name)
            return value if is_setter and re.match(rb"""\\*["']\)""", after) else None
        case "argument":
            is_call = re.search(rb"""[({] ?\\*["']\Z""", before) and re.match(rb"""\\*["'] ?[)}]""", after)
            return replace(value, literal=is_flag) if is_flag or is_call else None
        case "space":
            if name.lower() == "pass" or data[value.start - 1 : value.start] == b"`":
                return None
            return replace(value, literal=_is_setting(name, value, before, is_flag=is_flag))
        case "pair" | "block" | "default":
            return replace(value, literal=not value.quoted or name.isupper())
        case "sign":
            return _signed(value, name, join[0], before)
    return value


def _is_setting(name: str, value: Value, before: bytes, *, is_flag: bool) -> bool:
    """Tell `ENV DB_PASSWORD x` and `ALTER ROLE a PASSWORD 'x'` from prose."""
    if value.quoted:
        return is_flag or name == "PASSWORD" or bool(_SETS.search(before) or _INDENT.search(before))
    if is_flag or name in ("requirepass", "masterauth"):
        return value.ends_line or texture(value.text) is not Texture.WORDS or len(value.raw) >= 16
    is_set = _SETS.search(before) or (name == "password" and value.ends_line and _INDENT.search(before))
    return bool(is_set) and b"define" not in before and texture(value.text) is not Texture.WORDS


def _signed(value: Value, name: str, sign: bytes, before: bytes) -> Value | None:
    if before.endswith((b"?", b"&", b"u0026")) and sign == b"=" and not value.quoted:
        in_query = re.split(rb"[&#)]|\\+u0026", value.raw)[0]
        return replace(value, raw=in_query, literal=True)
    if re.search(rb"""\? \\*["']?\Z""", before) or (sign == b":" and before.endswith((b"/", b":"))):
        return None  # The first branch of a conditional, or a step in a path.
    if sign == b"=":
        is_setting = name.isupper() or name.startswith("-") or before.endswith(b";")
        is_property = value.ends_line and "." in name and not name.startswith(("self.", "this."))
        return replace(value, literal=is_setting or is_property)
    if not sign.startswith(b":"):
        return value
    if texture(value.text) is not Texture.WORDS:
        is_header = "-" in name
        return replace(value, literal=is_header or (name.isupper() and "_" in name and value.ends_line))
    # `DB_PASSWORD: falcon` is a Compose file's, but `DB_PASSWORD: SecretStr` and `: db_password` are code.
    is_plain_word = (
        value.text.replace("-", "").isalpha() and not has_term(value.text) and not value.text.istitle()
    )
    return replace(value, literal=name.isupper() and "_" in name and value.ends_line and is_plain_word)


def _in_prose(value: Value, holds: Holds) -> Verdict:
    """Judge the word after "password" or "token", where an id or a file's name could stand too."""
    feel = texture(value.text)
    if feel is Texture.RANDOM and len(value.raw) >= (8 if holds is Holds.PASSWORD else 20):
        return Verdict.DOUBTFUL if holds is Holds.UNCLEAR else Verdict.SURE
    is_likely = holds is Holds.PASSWORD and (feel is Texture.RANDOM or re.search("[0-9]", value.text))
    return Verdict.DOUBTFUL if is_likely else Verdict.NO


def _kind(name: str, holds: Holds) -> str:
    words = names.words_of(name)
    if words[:1] == ["memhouse"]:
        return "memhouse-setting"
    if words[-3:] == ["secret", "access", "key"]:
        return "aws-secret"
    return "api-key" if holds in (Holds.TOKEN, Holds.KEY) and words[-1].endswith("key") else holds.value


def _read_credential(data: bytes, at: int, holds: Holds) -> Iterator[Secret]:
    """Read what follows a scheme such as `Bearer`."""
    if match := _CREDENTIAL.match(data, at):
        value = Value(at, match[0].rstrip(b".:"), literal=holds is Holds.AUTHORIZATION)
        yield from found(value, "authorization", judge(value, Holds.TOKEN))


def _read_bearer(data: bytes, at: int) -> Iterator[Secret]:
    if starts_word(data, at):
        yield from _read_credential(data, at + len("Bearer "), Holds.TOKEN)


def read_cookies(data: bytes, at: int) -> Iterator[Secret]:
    """Find the values in a list of cookies that could open a session."""
    if quote := re.match(QUOTE.encode(), data[at : at + 16]):
        at += quote.end()
    limit = at + 4 * values.MAX_LENGTH
    if not _COOKIE.match(data, at, limit) and (whole := values.read(data, at)):
        yield from found(whole, "cookie", judge(whole, Holds.UNCLEAR))
    while cookie := _COOKIE.match(data, at, limit):
        value = Value(cookie.start(2), cookie[2], literal=True)
        if _SESSION_COOKIE.search(cookie[1]):
            yield from found(value, "cookie", judge(value, Holds.TOKEN))
        elif len(value.raw) >= 20 and not cookie[1].startswith((b"_g", b"_fb")):
            yield from found(value, "cookie", judge(value, Holds.KEY))
        at = cookie.end()


RULES = (
    Rule("|".join(_TRIGGERS), _read_assignment),
    Rule(r"Bearer [\w+/=.~-]{12}", _read_bearer),
)
