"""Credentials that are known by their position: in a URL, a command line, a statement or a call."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from memhouse_engine.secrets import values
from memhouse_engine.secrets.assignments import read_cookies
from memhouse_engine.secrets.classifier import Verdict, found, judge, judge_unlabelled
from memhouse_engine.secrets.heuristics import Texture, is_placeholder, is_stock, texture
from memhouse_engine.secrets.names import Holds
from memhouse_engine.secrets.rule import LINE_END, QUOTE, Rule, Secret, compiled, preceding, starts_word
from memhouse_engine.secrets.values import Value

COMMAND_BYTES = 1000

_SPACE = r'(?: +|\\*", ?\\*")'
"""What separates the words of a command, be it a line or a JSON list."""
_ARGUMENT = rf"""(?:{QUOTE}[^"'\\]+{QUOTE}|(?:(?!{LINE_END})[^\s"'])+) +"""
_USER = rf"""{QUOTE}?[^\s:"'`\\]{{0,80}}:"""


@dataclass(frozen=True)
class Position:
    """A place after `opening` and then `lead`, at which a password stands."""

    opening: str
    lead: str
    then: str = ""
    """What must follow the password."""

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        return compiled(f"(?:{self.opening}){self.lead}")

    def read(self, data: bytes, at: int) -> Iterator[Secret]:
        lead = starts_word(data, at) and self._pattern.match(data, at, at + COMMAND_BYTES)
        value = lead and values.read(data, lead.end(), literal=True)
        if not value or (value.raw.startswith(b"-") and not value.quoted):
            return
        if re.match(self.then.encode(), data[value.end : value.end + 200]):
            yield from found(value, "password", judge(value, Holds.PASSWORD))


def _words(programs: str) -> str:
    """Match the rest of a command, over several lines too. The next use of a program is read by itself."""
    return rf"(?>(?!(?:{programs}) )(?:\w[\w./:=,-]*+|\\+ ?{LINE_END}|(?!{LINE_END}|&&|[|;] )(?s:.)))*?"


def _option(programs: str, option: str) -> Position:
    return Position(rf'(?:{programs})(?: |\\{{0,15}}")', rf"""{_words(programs)}(?<![^ "]){option}""")


_PIPED = rf"{QUOTE}? ?\| ?(?:sudo -S|(?:sudo )?chpasswd|[^|\n]{{0,160}}--(?:password-stdin|with-token))"
_POSITIONS = (
    _option("curl|curl.exe", rf"(?:-[a-zA-Z]{{0,5}}[uU]{_SPACE}?|--(?:proxy-)?user(?:=|{_SPACE})){_USER}"),
    Position("(?:https?|xh) (?:-a|--auth)[ =]", _USER),
    _option("(?:mysql|mariadb)(?:-?(?:dump|admin|import|check|sh))?|7z|7za|unrar", "-p"),
    _option("sshpass|psexec", f"-p{_SPACE}?"),
    _option("mongo(?:sh|dump|restore|export|import)?|cqlsh|cypher-shell", f"-p{_SPACE}"),
    _option("(?:docker|podman|az|oc|cf|registry|skopeo|oras) login|twine upload", f"-p{_SPACE}"),
    _option("sqlcmd|bcp|mosquitto_[ps]ub|ipmitool", f"-P{_SPACE}"),
    Position("(?:un)?zip (?:-[a-z]{1,4} )?-P ", ""),
    _option("(?:redis|valkey)-cli", f"-a{_SPACE}"),
    _option("ldap(?:search|add|modify|delete|whoami)|add-generic-password", f"-w{_SPACE}"),
    _option("smbclient", rf"-U{_SPACE}{QUOTE}?[\w.-]+%"),
    _option("openssl", f"(?:pass:|-k{_SPACE})"),
    _option("gh secret set", f"(?:-b|--body)(?:=|{_SPACE})"),
    Position("htpasswd -[a-zA-Z]{0,4}b", r"[a-zA-Z]* (?:\S+ ){1,2}?(?=\S+?(?:\s*\Z|\\|\n|\"| [|>&]))"),
    Position("vault login ", ""),
    Position("net use ", rf"{_words('net use')} /(?i:user):\S+ (?!/)"),
    Position("(?:net user|wpa_passphrase|rabbitmqctl (?:add_user|change_password)) ", rf"{_ARGUMENT}(?!/)"),
    Position("mc (?:alias set|config host add) ", f"(?:{_ARGUMENT}){{3}}"),
    Position("mosquitto_passwd (?:-c )?-b ", f"(?:-c )?(?:{_ARGUMENT}){{2}}"),
    _option("mysqladmin|mariadb-admin|nmcli", "password "),
    _option("lftp", rf"-u {QUOTE}?[\w.@-]+,"),
    Position("ConvertTo-SecureString ", f"(?:-String )?(?={QUOTE})"),
    Position("(?:sqlplus|expdp|impdp) ", r"(?:-\w+ )*\w+/"),
    Position("(?i:identified (?:by|with)) ", r"""(?i:\w+ by )?(?=\\*["'])"""),
    Position(
        rf"(?:auth ?= ?|(?:HTTP|Set)?BasicAuth|HTTPDigestAuth|NetworkCredential|login)\({QUOTE}",
        rf"""[^\s"'`\\]+{QUOTE}, ?(?={QUOTE})""",
    ),
)
_ECHO = Position("echo ", rf"(?:-n )?(?:{QUOTE}?\w+:)?", then=_PIPED)

_URL_LOGIN = compiled(
    r"""://(?:[^\s:/@"'\\]*(?:@[\w.-]+)?):"""
    r"""(?![0-9]{1,5}[/?#,])"""
    r"""((?:[^ \t\r\n/"'`\\]|\\++u[0-9a-fA-F]{4}|/(?=[^\s/@"'\\]+@[\w.-]+[:/]))+)@[\w\[$]"""
)
_URL_TOKEN = compiled(r"://([\w-]{20,200})(?::(?:x-oauth-basic)?)?@(?![\w.-]*sentry)")
_DSN_LOGIN = compiled(r"""\w:([^\s:"'`\\]+)\Z""")
_COOKIE_OPTION = compiled(rf"curl {_words('curl')}(?<= )-b +")

_PGPASS = compiled(
    r"""(?:^|(?<=[\s"'`+])|\\[nt]|→)(?:[\w.-]+|\*)(:(?:[0-9]{4,5}|\*)(?::(?:[A-Za-z][\w.-]*|\*)){2}:)"""
)
_SOURCE_FILE = compiled(r"\.(?:[jt]sx?|py|go|rs|rb|[ch]|cpp|java|json|log|txt|md)\Z")
_REDIS_AUTH = compiled(r"(?:[\w-]+ (?=[^\s\\]))?")


def _read_url(data: bytes, at: int) -> Iterator[Secret]:
    if preceding(data, at, 3) != b"ssh" and (token := _URL_TOKEN.match(data, at)):
        value = Value(token.start(1), token[1])
        if texture(value.text) is Texture.RANDOM:
            yield from found(value, "url-password", judge(value, Holds.TOKEN))
            return
    if login := _URL_LOGIN.match(data, at, at + 400):
        yield from _url_password(Value(login.start(1), login[1]))


def _read_dsn(data: bytes, at: int) -> Iterator[Secret]:
    """Read the password of `user:password@tcp(host)`, as Go's MySQL driver has it."""
    if login := _DSN_LOGIN.search(preceding(data, at, 100)):
        yield from _url_password(Value(at - len(login[1]), login[1]))


def _url_password(value: Value) -> Iterator[Secret]:
    """Nothing but a password stands there, so any is one that is not plainly a stand-in."""
    text = value.text
    is_default = is_stock(text) and not text.startswith("example-")
    if len(text) >= 3 and not (is_placeholder(text) or is_default):
        yield from found(value, "url-password", Verdict.SURE)


def _read_piped(data: bytes, at: int) -> Iterator[Secret]:
    """Read what `echo` pipes into a login."""
    if (echo := data.rfind(b"echo ", max(at - 200, 0), at)) >= 0:
        yield from _ECHO.read(data, echo)


def _read_pgpass(data: bytes, at: int) -> Iterator[Secret]:
    """Read `host:port:database:user:password`. A line of `grep -n` may have the same shape."""
    lines = _PGPASS.finditer(data, max(at - 100, 0), at + 200)
    line = next((line for line in lines if line.start(1) == at), None)
    value = line and values.read(data, line.end(), literal=True)
    if value and not _SOURCE_FILE.search(preceding(data, at, 8)):
        yield from found(value, "password", judge(value, Holds.PASSWORD))


def _read_redis_auth(data: bytes, at: int) -> Iterator[Secret]:
    """Read `AUTH [user] password`."""
    user = _REDIS_AUTH.match(data, at + len("AUTH "))
    value = user and starts_word(data, at) and values.read(data, user.end(), literal=True)
    if value and (value.quoted or value.ends_line):
        yield from found(value, "password", judge_unlabelled(value, Holds.PASSWORD))


def _read_curl(data: bytes, at: int) -> Iterator[Secret]:
    """Read a list of cookies, and a key that is given as the user with no password."""
    if option := _COOKIE_OPTION.match(data, at, at + COMMAND_BYTES):
        yield from read_cookies(data, option.end())
    if user := re.search(rb"""(?:-u|--user) \\*["']?([\w-]{16,}):(?:X\b|[\s"'\\])""", data[at : at + 300]):
        value = Value(at + user.start(1), user[1])
        yield from found(value, "api-key", judge(replace(value, quoted=True), Holds.TOKEN))


RULES = (
    Rule(r"""://[^ \t\r\n/"'\\]*(?:@|:[^0-9 \t\r\n/"']|:[0-9]{1,5}[^0-9 \t\r\n/"'\\`)])""", _read_url),
    Rule(r"@tcp\(", _read_dsn),
    Rule("curl ", _read_curl),
    Rule(r":(?:[0-9]?[56]4[0-9]{2}|6543|26257|\*):[\w.*-]+:[\w.*-]", _read_pgpass),
    Rule("AUTH [^ ]{4}|AUTH [a-z]{2,3} ", _read_redis_auth),
    Rule(r"\| ?(?:sudo -S|(?:sudo )?chpasswd|[a-z]+ (?:auth |registry )?login)", _read_piped),
    *(Rule(position.opening, position.read) for position in _POSITIONS),
)
