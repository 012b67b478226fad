"""Secrets whose name stands apart from them: in another option, attribute or element."""

import re
from collections.abc import Iterator

from memhouse_engine.secrets import names
from memhouse_engine.secrets.classifier import found, judge
from memhouse_engine.secrets.excerpt import BARE, LINE_START, QUOTED, Excerpt
from memhouse_engine.secrets.names import Holds
from memhouse_engine.secrets.rule import Rule, Secret, for_text

_VALUE = rf"(?:{QUOTED}|(?P<bare>{BARE}))"
_NAME = r"(?P<name>[\w./:#-]+)"
_SECRET_NAME = r"(?i:password|passwd|secret|token|api_?key)"

_STORES = (
    "put-parameter|create-secret|put-secret-value|update-secret|secrets? (?:set|put|create)"
    "|secrets versions add|config set|variables? set|env add|env:set|configure set"
)
"""Commands that store a value under a name."""
_COMMAND = for_text(rf"""(?:\\ ?\n|\n(?= +--)|{QUOTED}|(?!&&| (?:{_STORES}) )[^\n|;"])*""")
_COMMAND_WORD = for_text(_VALUE)
_VALUE_OPTION = for_text(rf" (?:--(?:value|secret-string|body|plaintext)|-[bv])[= ]{_VALUE}")
_PIPED_IN = for_text(rf"""(?:echo|printf)(?: -n| ["']?%s["']?)? {_VALUE} ?\| ?[^|\n"]*\Z""")
_SECRET_STORE = for_text(r"secret|SecureString|--sensitive")

_NAMED_VALUES = (
    # A Terraform variable.
    (
        'variable \\\\*"',
        rf'variable "{_NAME}" \{{(?:[^{{}}]|\{{[^{{}}]*\}})*?\sdefault\s*= *{_VALUE}',
    ),
    # A Terraform resource, and a parameter of an ARM template or a JSON schema.
    (
        rf'{_SECRET_NAME}\\*"(?:\n|\\+[rn]|: ?\{{)',
        rf'(?P<name>\w+)"(?:: ?\{{)?(?:,?{LINE_START}"?(?:type|description|overwrite)"? *[:=][^\n]*+)*'
        rf',?{LINE_START}"?(?:value|default|defaultValue)"? *[:=] ?(?:{QUOTED})',
    ),
    # A parameter of CloudFormation, GitHub Actions or OpenAPI, whose attributes are indented alike.
    (
        rf"{_SECRET_NAME}:(?:\n|\\+[rn])",
        rf"(?P<name>\w+):(?:{LINE_START}(?i:type|noecho|description|required|sensitive|m..length): [^\n]*+)+"
        rf"{LINE_START}(?i:default|value): {_VALUE}",
    ),
    (
        "ParameterKey",
        rf"""ParameterKey"?[=:] ?"?{_NAME}"?,\s*"?ParameterValue"?[=:] ?{_VALUE}""",
    ),
    # XML: Hadoop's properties and property lists.
    (
        rf"(?:{_SECRET_NAME}|Key)</(?:name|key)>",
        rf"{_NAME}</\w+>(?>(?:{LINE_START}|\s)*)<(?:value|string)>(?P<bare>[^<\s\"\\]+)</",
    ),
    # The default of a command-line option.
    (
        rf"""{_SECRET_NAME}\\*["'], ?(?:help|type|required|dest)=""",
        rf"""{_NAME}["'](?:,\s*\w+=(?:"[^"]*"|'[^']*'|\w+))*?,\s*default=(?:{QUOTED})""",
    ),
)
"""Each trigger, and the pattern that has the name and then the value."""
_FILLED_FIELD = for_text(
    rf"""(?:(?:fill|type|setValue)\([^()\n,]*?(?={_SECRET_NAME}[^(),\n]*,)|(?={_SECRET_NAME}[^(),\n]*\)\.(?:fill|type|send_?[kK]eys|setValue)\())"""
    rf"""(?P<name>\w+)[^(),\n]*(?:, ?|\)\.\w+\()(?:{QUOTED})"""
)
_SECURE_STRING = for_text(rf"""(?:SecureString["']?,\s*"?Value|SecretString)"?: ?{_VALUE}""")


def _judged(excerpt: Excerpt, match: re.Match[str], holds: Holds | None) -> Iterator[Secret]:
    """Judge the last group of the match."""
    if not holds or holds in (Holds.UNCLEAR, Holds.COOKIE):
        return
    start, end = match.span(match.lastindex or 0)
    is_bare = match.lastgroup == "bare"
    if is_bare:
        end = start + len(match["bare"].rstrip(",;)"))
    value = excerpt.value(start, end, quoted=not is_bare)
    if not value.text.startswith(("{", "[", "-")):
        yield from found(value, holds.value, judge(value, holds))


def _named_value_rule(trigger: str, pattern: str) -> Rule:
    expression = for_text(pattern)

    def read(data: bytes, at: int) -> Iterator[Secret]:
        excerpt = Excerpt(data, at, before=80)
        text = excerpt.text
        lead = re.search(r"(?:\w+[.-]?)?\Z", text[max(excerpt.at - 24, 0) : excerpt.at])
        start = excerpt.at - len(lead[0] if lead else "")
        match = expression.match(text, start) or expression.match(text, excerpt.at)
        if match:
            yield from _judged(excerpt, match, names.holds(match["name"]))

    return Rule(trigger, read)


def _read_store_command(data: bytes, at: int) -> Iterator[Secret]:
    """Read the value of an option, the word after the name, or what is piped in."""
    excerpt = Excerpt(data, at, before=300, after=1000)
    text = excerpt.text
    verb = re.compile(_STORES).match(text, excerpt.at)
    command = verb and _COMMAND.match(text, verb.end())
    if not (verb and command):
        return
    words = [word for word in _COMMAND_WORD.finditer(text, *command.span()) if not word[0].startswith("-")]
    option = _VALUE_OPTION.search(text, *command.span())
    named = [word for word in words if not (option and word.end() == option.end())]
    kinds = [names.holds(word[0].rpartition("/")[2]) if "=" not in word[0] else None for word in named]
    holds = next(filter(None, kinds), None)
    if holds in (None, Holds.UNCLEAR) and _SECRET_STORE.search(text, excerpt.at, command.end()):
        holds = Holds.KEY if verb[0].startswith("secret") and not option else Holds.SECRET
    if match := option or _PIPED_IN.search(text, 0, excerpt.at):
        yield from _judged(excerpt, match, holds)
    elif len(words) >= 2 and kinds[-2] and not text[words[-2].end() : words[-1].start()].strip():
        yield from _judged(excerpt, words[-1], kinds[-2])


def _read_form_field(data: bytes, at: int) -> Iterator[Secret]:
    """Read what a browser test types into a password field."""
    excerpt = Excerpt(data, at, before=60, after=300)
    for field in _FILLED_FIELD.finditer(excerpt.text):
        yield from _judged(excerpt, field, names.holds(field["name"]))


def _read_secure_string(data: bytes, at: int) -> Iterator[Secret]:
    """Read what AWS prints of a stored secret."""
    excerpt = Excerpt(data, at)
    match = _SECURE_STRING.match(excerpt.text)
    if match and not match["bare"]:
        yield from _judged(excerpt, match, Holds.SECRET)


RULES = (
    *(_named_value_rule(trigger, pattern) for trigger, pattern in _NAMED_VALUES),
    Rule(rf"""{_SECRET_NAME}(?:[-_]?(?i:input|field))?[\\"'\]]+(?:\)\.[fts]|, ?\\*["'])""", _read_form_field),
    Rule(f"(?:{_STORES}) ", _read_store_command),
    Rule(r'Sec(?:ure|ret)String\\*"', _read_secure_string),
)
