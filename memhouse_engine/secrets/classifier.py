"""Deciding whether a value, under a name of some kind, is a secret."""

import re
from collections.abc import Iterator
from enum import Enum, auto

from memhouse_engine.secrets.heuristics import (
    UUID,
    Texture,
    has_stand_in,
    has_stock_word,
    has_term,
    is_a_name,
    is_placeholder,
    is_stock,
    looks_made_up,
    texture,
)
from memhouse_engine.secrets.names import Holds, words_of
from memhouse_engine.secrets.rule import Secret, for_text
from memhouse_engine.secrets.values import Value

_CHOSEN = (Holds.PASSWORD, Holds.SECRET)
"""The names whose value a person may have chosen."""
_DEFAULT_PASSWORDS = frozenset(["postgres", "mysql", "redis", "mongo", "minio", "root", "admin", "guest"])
"""Stock words that are no placeholders: each opens a real server."""
_SHORTEST_RANDOM = {Holds.PASSWORD: 6, Holds.SECRET: 8, Holds.KEY: 16}
_EXPRESSION = for_text(r"[-!*&(\[{]*(?P<head>[A-Za-z_$][\w$]*(?:[?!]?(?:\.|::|->)[\w$]+)*)(?P<rest>.*)")
_VARIABLE = for_text("user|data|result|row|field|item|te?mp|va[lr]|form|entry|buf(?:fer)?|array|type")

_TOKEN = for_text(r"(?=.*[0-9]|[A-Za-z]{20,}\Z)[\w+/=.~!#%*^-]+")
_CHOSEN_PASSWORD = for_text(r"(?=.*[A-Za-z]{3})(?=.*(?:[0-9]|[@#$%^&*].))[\w!@#$%^&*+?.-]+")
_NOT_A_PASSWORD = for_text(
    r"""(?x)
    [A-Z]+(?:-[A-Z0-9]+)+ | [A-Z]+(?:_[A-Z0-9]+)+ | -.* | [0-9]+[-+]?[a-z-]+  # ORA-01017, 8-character
    | [a-z0-9]+-(?:[a-z0-9]+-)*[a-z]+(?:ed|only) | [\w.]+\(.* | [a-z_]\w*(?:\.[a-z_]\w*)+  # code
    | (?i:(?:1password|keepass|[bs]crypt|argon|pbkdf|sha|aes|rsa|md|utf|base|http|oauth|tls|ssl|ntlm|latin|iso
      |python|node|java|win|windows|ipv|zxcvbn|str|varchar|null|error|step|line|field|option|arg|param)
      [-_v]?[0-9]{0,4}(?:id|[a-z])?(?:[-_/.][a-z0-9]+)*)
    """
)


class Verdict(Enum):
    NO = auto()
    DOUBTFUL = auto()
    SURE = auto()


def found(value: Value, kind: str, verdict: Verdict) -> Iterator[Secret]:
    if verdict is not Verdict.NO:
        yield Secret(value.start, value.end, kind, sure=verdict is Verdict.SURE)


def judge(value: Value, holds: Holds) -> Verdict:
    """Say whether this value, under a name of that kind, is a secret."""
    text = value.text
    if len(text) < 4 or len(set(text)) < 3 or re.search(r"[\x00-\x1f]", text):
        return Verdict.NO
    is_made_up = holds in _CHOSEN and not value.in_code and looks_made_up(text)
    if is_placeholder(text) or (not is_made_up and _is_code(value, text)):
        return Verdict.NO
    feel = texture(text)
    if feel is Texture.RANDOM and " " not in text:
        return _judge_random(value, text, holds)
    if holds in (Holds.UNCLEAR, Holds.KEY):
        return Verdict.NO
    if has_stand_in(text):
        return Verdict.DOUBTFUL if is_made_up and value.literal else Verdict.NO
    if feel is Texture.WORDS or " " in text:
        return _judge_words(value, text, holds)
    if not is_made_up and _is_numbered_variable(value, text):
        return Verdict.NO
    return _judge_mixed(value, text, holds)


def judge_unlabelled(value: Value, holds: Holds) -> Verdict:
    """Judge a value in a sentence or a program's output, where any word or id could stand instead."""
    text = value.text
    if holds not in _CHOSEN:
        is_token = len(text) >= 16 and texture(text) is Texture.RANDOM and _TOKEN.fullmatch(text)
        return judge(value, Holds.TOKEN) if is_token and not _is_code(value, text) else Verdict.NO
    if len(text) < 6 or is_placeholder(text) or _NOT_A_PASSWORD.fullmatch(text):
        return Verdict.NO
    match texture(text):
        case Texture.RANDOM if " " not in text:
            verdict = judge(value, Holds.PASSWORD)
            return Verdict.DOUBTFUL if len(text) < 8 and verdict is Verdict.SURE else verdict
        case Texture.DIGITS:
            return judge(value, Holds.PASSWORD)
        case Texture.MIXED if _CHOSEN_PASSWORD.fullmatch(text) and not _is_identifier(text):
            return judge(value, Holds.PASSWORD)
    is_phrase = re.fullmatch(r"[A-Za-z]{3,}[0-9]{0,4}(?:[-. ][A-Za-z]{3,}[0-9]{0,4}){3,}", text)
    return Verdict.SURE if is_phrase and not has_stock_word(text) else Verdict.NO


def judge_unnamed(value: Value) -> Verdict:
    """Judge a value that only follows a user's name, where `editor2` is as likely as a password."""
    verdict = judge_unlabelled(value, Holds.PASSWORD)
    is_numbered_word = re.fullmatch(r"[a-z]+[0-9]|[a-z]+[A-Z][A-Za-z]*[0-9][A-Za-z]+", value.text)
    return Verdict.DOUBTFUL if verdict is Verdict.SURE and is_numbered_word else verdict


def _is_identifier(text: str) -> bool:
    """Tell `db_password2` from `Password123!`."""
    return has_term(text) and not re.search(r"[0-9]{3}|[!@#$%^&*]", text)


def _is_code(value: Value, text: str) -> bool:
    expression = None if value.quoted else _EXPRESSION.fullmatch(text)
    if not expression:
        return False
    head = expression["head"]
    rest = expression["rest"]
    if re.search(r"[@#%^~]|[0-9A-Za-z][$!][0-9A-Za-z]", rest) and texture(text) is Texture.RANDOM:
        return False
    steps = re.split(r"\.|::|->", head)
    if not value.literal and is_a_name(head):
        # `Ed25519PrivateKey` is a name for all its digits, and `password123!` is not.
        return not re.search(r"[0-9]{3}\Z", head) and not re.match(r"[!@#%^&*+]+[0-9]*\Z|[-!@#].", rest)
    if re.fullmatch(r"[a-z_]+[0-9]*[a-z_]*", head) and rest.startswith("(") and not value.literal:
        return True
    if any(len(step) > 5 and texture(step) is Texture.RANDOM for step in steps):
        return False
    if re.match(r"[!?]?[(\[<{]", rest):
        is_word = texture(head.replace("$", "")) is Texture.WORDS and texture(text) is not Texture.RANDOM
        return is_word or len(steps) > 1 or (len(head) > 3 and head.islower())
    is_path = len(steps) > 1 and not any(step[0].isdigit() for step in steps)
    return is_path and not (value.literal and texture(text) is not Texture.WORDS)


def _is_numbered_variable(value: Value, text: str) -> bool:
    """Tell `password = password2` and `f(password=pw1)` from `password: hunter2`."""
    if value.quoted or value.literal or not re.fullmatch(r"[*&!]?[^\W\d]+[0-9]{0,2}[^\W\d]*\??", text):
        return False
    return value.in_code or has_term(text) or any(_VARIABLE.fullmatch(word) for word in words_of(text))


def _judge_random(value: Value, text: str, holds: Holds) -> Verdict:
    if holds is Holds.UNCLEAR:
        is_id = UUID.search(text) or not re.fullmatch(r"[\w+/=-]{24,}", text) or text.lower() == text
        return Verdict.NO if is_id else Verdict.DOUBTFUL
    if holds not in _CHOSEN and re.search(r"[\\,(\[{<]", text):
        return Verdict.NO
    least = _SHORTEST_RANDOM.get(holds, 8 if value.literal else 12)
    if len(text) >= least:
        return Verdict.SURE
    return Verdict.DOUBTFUL if len(text) >= 8 else Verdict.NO


def _judge_mixed(value: Value, text: str, holds: Holds) -> Verdict:
    """Judge digits, or words with digits or symbols."""
    if len(text) < 6 or not re.search(r"[^\W_]{3}", text):
        return Verdict.NO
    if not re.search(r"[0-9]", text) and (is_stock(text.strip("!?*#@")) or "=" in text):
        return Verdict.NO
    if re.match(r"[a-z]+[|,:=]", text) and has_stock_word(text):
        return Verdict.NO  # Rules for a field, such as `required|min:8`.
    if holds is Holds.PASSWORD:
        return Verdict.SURE
    if holds is Holds.SECRET:
        is_label = re.fullmatch(r"[a-z0-9]+(?:[-_/.][a-z0-9]+)+", text) and not value.literal
        return Verdict.DOUBTFUL if is_label or text.isdecimal() else Verdict.SURE
    if len(text) < 10:
        return Verdict.NO
    digits = len(re.findall("[0-9]", text))
    is_token = value.literal or len(text) >= 20 or (text.isalnum() and digits >= 6)
    return Verdict.SURE if is_token and digits and not has_term(text) else Verdict.DOUBTFUL


def _judge_words(value: Value, text: str, holds: Holds) -> Verdict:
    words = words_of(text)
    if text in _DEFAULT_PASSWORDS and value.literal and holds is Holds.PASSWORD:
        return Verdict.SURE
    if not text.isascii() or is_stock(text) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9 _.!-]*", text):
        return Verdict.NO
    is_sentence = len(words) >= 3 and " " in text
    if has_stock_word(text) if is_sentence else has_term(text):
        could_be_one = value.literal and holds is not Holds.TOKEN and " " not in text and not text.isupper()
        return Verdict.DOUBTFUL if could_be_one else Verdict.NO
    if holds not in _CHOSEN:
        return Verdict.DOUBTFUL if value.literal and len(text) >= 16 else Verdict.NO
    if value.literal and not re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", text):
        return Verdict.SURE if len(text) >= 6 else Verdict.DOUBTFUL
    if len(text) < 8 or "_" in text or not (value.quoted or value.ends_line):
        return Verdict.NO
    is_phrase = text.islower() and (len(words) >= 3 or (len(words) == 1 and len(text) >= 16))
    is_chosen = is_phrase or (value.quoted and text.islower() and len(words) == 1)
    if is_chosen and holds is Holds.PASSWORD:
        return Verdict.SURE
    return Verdict.DOUBTFUL if value.quoted or text.islower() else Verdict.NO
