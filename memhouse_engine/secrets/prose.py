"""Secrets given in a sentence, in English and other languages: "the password for staging is …"."""

import re
from collections.abc import Iterable, Iterator

from memhouse_engine.secrets import names
from memhouse_engine.secrets.classifier import Verdict, found, judge_unlabelled, judge_unnamed
from memhouse_engine.secrets.excerpt import LINE_START, QUOTED, Excerpt
from memhouse_engine.secrets.heuristics import UUID, Texture, is_stock, texture
from memhouse_engine.secrets.names import Holds
from memhouse_engine.secrets.rule import Rule, Secret, compiled, for_text
from memhouse_engine.secrets.values import Value

_ENGLISH = ("password", "passwd", "passphrase", "passcode")
_FOREIGN = (
    *("passwort", "kennwort", "wachtwoord", "lösenord", "passord", "adgangskode", "salasana", "jelszó"),
    *("mot de passe", "mdp", "contraseña", "contrasena", "clave", "senha", "palavra-passe", "parola"),
    *("hasło", "haslo", "heslo", "lozinka", "пароль", "парола", "κωδικός", "şifre", "סיסמה", "كلمة المرور"),
    *("密码", "密碼", "口令", "パスワード", "비밀번호", "비번", "암호"),
    *("mật khẩu", "kata sandi", "पासवर्ड", "รหัสผ่าน"),
)
_AMBIGUOUS = ("clave", "parola", "mdp")
"""These have other meanings, so what merely follows one is no password."""
PASSWORD_WORDS = (*_ENGLISH, *_FOREIGN)
_FOREIGN_KEY_WORDS = (
    *("schlüssel", "clé", "chave", "chiave", "ключ", "токен"),
    *("密钥", "秘钥", "令牌", "トークン", "토큰"),
)
_KEY_WORDS = ("token", "key", "secret", *_FOREIGN_KEY_WORDS)

_PASSWORD = "|".join((*PASSWORD_WORDS, r"\bpwd?\b", r"\bpass\b"))
_SUBJECT = for_text(
    rf"(?i)(?:(?P<password>{_PASSWORD})|{'|'.join(_KEY_WORDS)})(?:si|niz|m|n|et|ul|(?:_[A-Z]+)+(?==))?(?![a-z_])"
)
_INSIDE_A_WORD = for_text(r"(?i)(?<=[a-z0-9+/])(?:clave|senha|mdp|parola|clé|chave|pw)|mdp\w")
_PREPOSITIONS = (
    "for|of|on|to|in|at|from|that|which|we|i|you|they|used|i'm|is generated|here|there|instead|now|again"
    "|für|vom|von|des|der|zum|zur|de|du|d'\\w+|pour|del|della|di|per|para|do|da|voor|van|dla|pro|k|för|til|till"
    "|от|для|к|до|на|của|cho|untuk"
)
_WORD = (
    r"""(?!(?:and|but|or|when|if|because|where|while|so) )(?:[^\s"\\:;=?!{}]*[^\s"\\:;=?!{}.,]|"[\w.@-]+")"""
)
_ASIDE = r"(?: \([^()\n\"]{1,100}\)|, [a-z' ]{1,30}(?=:))"
_QUALIFIER = (
    r"(?: (?:api|admin|root|wi-?fi|[0-9]))?"
    rf"(?P<qualifier> (?:{_PREPOSITIONS})(?: {_WORD}){{0,8}}?)??{_ASIDE}?"
)
"""What may say whose password it is. A noun there, as in "the password policy", makes it another subject."""
_COPULAS = (
    "(?:(?:is|was|has been) (?:now )?)?(?:set|reset|changed|updated|rotated) to"
    "|(?:is|was)(?! (?:generated|given|sent|issued))|(?:should|will|would|must|might|to) be"
    "|ist|lautet|war|est|c'est|es|era|é|è|e|är|er|je|to jest|это|là|adalah"
    "|είναι|היא|هي"
)
_ADVERBS = "now|still|just|actually|currently|probably|simply|always|jetzt|ahora|agora|maintenant|nu|теперь"
_LINK = for_text(
    rf"(?i){_QUALIFIER}[*`]{{0,2}}(?:"
    rf" ?[:=：]| [-=]>| [-—–→](?= )|(?:['’]s| (?:{_COPULAS}))(?: (?:{_ADVERBS}))?(?: ?:|(?=\s))"
    r"| ?[\u4e00-\u9fff]{0,3}?[是为為成][:：]?|[はがを는은:]、?)\*{0,2}"
)
_CHANGED_TO = for_text(rf"(?i){_QUALIFIER} (?:back )?(?:to|on|auf|na|на|a|en|para|por)(?= )")
_NO_LINK = for_text(r"\*{0,2}(?= )")
_NON_LATIN_OWNER = for_text(r" (?:от|для|к) [^\x00-\x7f]+(?= )")
_INSTRUCTION = for_text(r", (?:just )?(?:type|use|enter|try|it's|it is)(?= )")
_GAP = rf"(?:[ \t]*|(?P<own_line>[ \t]*(?:{LINE_START}(?:```\w*)?){{1,3}}))\*{{0,2}}"
_LATIN_VALUE = r"[!#-&(-\[\]-_a-~À-ɏ]+"
"""Chinese and Japanese go on after it with no space."""
_VALUE = for_text(rf"{_GAP}(?:{QUOTED}|[«“「„‘]?(?P<bare>{_LATIN_VALUE}))")
_ENDS_LINE = for_text(r"""[`'"]?[ \t]*(?:[\r\n"]|\Z)""")
_DESCRIBES_FURTHER = for_text(r"[`']? (?:[a-z]+ed|char\w*|compliant|based|long|bits?|bytes?|hash\w*)\b")
_CHANGES = for_text(
    r"(?i)\b(?:(?:re)?set|chang|updat|rotat|änder|cambi|zmie|смени|измени|поменя)[^.\n]{0,40}\Z"
)
_USES = for_text(
    r"(?i)(?:\b(?:with|use|using|and|try|enter|type|my|mit|und|avec|et|con|y|com|e)|[,/])"
    r" (?:the |a |le |la |dem )?\Z"
)
_OWNED_KEY = for_text(r"(?:\b(?i:this|my|our|new|your) |\b(?i:the|my|our|your) (?:[A-Z]+[a-z]+\w* ){1,2})\Z")
_LAST_WORDS = for_text(r"(?:[A-Za-z]+[ _-]){0,2}[A-Za-z]*\Z")
_ABOUT_AN_ID = for_text(
    r"(?i)\b(?:page|cursor|cache|commit|id|hash|fingerprint|checksum|contract|name|named)\b"
)
_VALUE_FIRST = for_text(
    rf"""(?i)(?<![^\s"'`(])({_LATIN_VALUE})[`'"]?"""
    r" (?:is|as|for) (?:the|my|its|your|our|a) (?:[\w-]+ ){0,2}\Z"
)
_CLAUSE_END = for_text(r"""[.,;!)"\n]|\Z| (?:for|of|on|to|and|when|if|there|now)\b""")
_AFTER_A_PLAIN_WORD = compiled(r"""[`'*]*(?:[.,!]?(?:\\*["\n]|\\+[rn]|\Z)|[.,] | (?:and|btw|for|now|on)\b)""")
_DESCRIPTION = for_text(
    r"(?i)\w*(?:ed|ing|ly|[ai]ble|ive|ous|less|[ae]nt|[ao]ry|ial|ical|where|thing|oire|ori[ao]|lich|ig|[ai]d[ao])"
    r"|(?:in|un)?(?:correct|secure|safe|known|usual)|(?:re|un)?(?:set|written)|broken|simple|unique|stolen|complex"
    r"|public|private|static|longer|shorter|better|instead|enough|there|below|above|twice|again|before|falsch"
)
_LOGIN = "cred(?:ential)?s|login|log in|sign in|user(?:name)? ?/ ?pass(?:word)?"
_PAIR = for_text(
    rf"(?i)(?:{_LOGIN}){_QUALIFIER}\**(?: ?:| (?:is|are|with|as|using):?)\**"
    rf" `?[a-z][\w.@+-]{{1,40}}`?(?: / |:|/)`?(?P<bare>{_LATIN_VALUE})"
)


def _read_sentence(data: bytes, at: int) -> Iterator[Secret]:
    excerpt = Excerpt(data, at, before=100, after=400)
    subject = _SUBJECT.match(excerpt.text, excerpt.at)
    if not subject or is_inside_a_word(excerpt):
        return
    before = excerpt.text[: excerpt.at]
    holds = Holds.PASSWORD if subject["password"] else _key_kind(before, subject[0])
    if not holds or before.endswith("[sudo] "):
        return
    for value in _candidates(excerpt, subject):
        verdict = _judge(value, holds, is_abbreviated=subject[0].lower() == "pass")
        if verdict is Verdict.NO and subject["password"] and _is_plain_password(data, value):
            verdict = Verdict.DOUBTFUL
        if verdict is not Verdict.NO:
            yield from found(value, "password" if holds is Holds.PASSWORD else "token", verdict)
            return


def _is_plain_password(data: bytes, value: Value) -> bool:
    """Tell "the password is sunshine" from "the password is required", as far as one word can."""
    word = value.text
    is_word = word.isalpha() and len(word) >= 6 and not (is_stock(word) or _DESCRIPTION.fullmatch(word))
    return is_word and bool(_AFTER_A_PLAIN_WORD.match(data, value.end))


def is_inside_a_word(excerpt: Excerpt) -> bool:
    """Tell "enclave" and a run of base64 from compounds such as "Datenbankpasswort"."""
    return bool(_INSIDE_A_WORD.match(excerpt.text, excerpt.at))


def _key_kind(before: str, word: str) -> Holds | None:
    """Tell "the API key" from "the cache key"."""
    if word.lower() in _FOREIGN_KEY_WORDS:
        return Holds.TOKEN if "api" in before[-8:].lower() else Holds.UNCLEAR
    label = _LAST_WORDS.search(before[-40:])
    holds = names.holds(f"{label[0] if label else ''}{word}".lower())
    if holds is Holds.UNCLEAR:
        return holds if _OWNED_KEY.search(before) else None
    return holds and Holds.TOKEN


def _candidates(excerpt: Excerpt, subject: re.Match[str]) -> Iterator[Value]:
    text = excerpt.text
    before = text[: subject.start()]
    is_english = subject[0].lower() in (*_ENGLISH, "pass", "pw", "pwd", "key", "token", "secret")
    is_plain = not is_english and subject[0].lower() not in _AMBIGUOUS
    link = _LINK.match(text, subject.end())
    if link and not _ABOUT_AN_ID.search(link["qualifier"] or ""):
        # `password: x` and `password = x` are assignments, whose rule knows code from text.
        is_assignment = is_english and re.fullmatch(r" ?[:=]", link[0]) and text[link.end() :][:1] != "\n"
        if not is_assignment:
            yield from _value_at(excerpt, link.end())
    if (is_plain or _CHANGES.search(before, len(before) - 48)) and (
        link := _CHANGED_TO.match(text, subject.end())
    ):
        yield from _value_at(excerpt, link.end())
    if (is_plain or _USES.search(before, len(before) - 12)) and (gap := _NO_LINK.match(text, subject.end())):
        yield from _value_at(excerpt, gap.end())
    if not subject["password"]:
        return
    if is_plain and (owner := _NON_LATIN_OWNER.match(text, subject.end())):
        yield from _value_at(excerpt, owner.end())
    if instruction := _INSTRUCTION.match(text, subject.end()):
        yield from _value_at(excerpt, instruction.end())
    if _CLAUSE_END.match(text, subject.end()) and (first := _VALUE_FIRST.search(before)):
        yield excerpt.value(*first.span(1))


def _value_at(excerpt: Excerpt, at: int) -> Iterator[Value]:
    text = excerpt.text
    match = _VALUE.match(text, at)
    if not match:
        return
    start, end = match.span(match.lastindex or 0)
    if match["bare"]:
        end = start + len(re.sub(r"(?:\*\*|[.,;?)\]])+\Z|</.*", "", match["bare"]))
    if match["own_line"] and not _ENDS_LINE.match(text, match.end()):
        return
    if start < end and not _DESCRIBES_FURTHER.match(text, end):
        yield excerpt.value(start, end, quoted=text[start - 1] in "\"'“«「„‘")


def _judge(value: Value, holds: Holds, *, is_abbreviated: bool) -> Verdict:
    text = value.text
    if holds is Holds.UNCLEAR and (UUID.search(text) or re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", text)):
        return Verdict.NO
    if holds is not Holds.PASSWORD:
        return judge_unlabelled(value, Holds.TOKEN)
    if is_abbreviated and (text.isdecimal() or ("_" in text and text.islower())):
        return Verdict.NO
    is_quoted_word = value.quoted and re.fullmatch(r"[A-Za-z]{6,}(?<!ed)(?<!ing)(?<!ly)", text)
    if is_quoted_word and not is_stock(text) and texture(text) is Texture.WORDS and not is_abbreviated:
        return Verdict.SURE
    return judge_unlabelled(value, holds)


def _read_pair(data: bytes, at: int) -> Iterator[Secret]:
    """Read "creds are admin / …"."""
    excerpt = Excerpt(data, at, after=300)
    if pair := _PAIR.match(excerpt.text):
        for value in _value_at(excerpt, pair.start("bare")):
            if "/" not in value.text:
                yield from found(value, "password", judge_unnamed(value))


def any_of(words: Iterable[str]) -> str:
    """Write a trigger for these words in the usual cases, in UTF-8 and as JSON may escape them."""
    forms = {form for word in words for form in (word, word.capitalize())}
    forms |= {form.upper() for form in forms if form.isascii() and len(form) > 3}
    escaped = {re.sub(r"[^\x00-\x7f]", lambda char: rf"\\+u{ord(char[0]):04x}", form) for form in forms}
    return "|".join(sorted(forms | escaped))


_TRIGGERS = (
    rf"""(?:{any_of(_ENGLISH)})(?:'s|’s|\*\*|[.,]?(?: [^=]|\n|\\+n|\\*"[,}}]|$)|: ?(?:\n|\\+n))""",
    any_of((*_FOREIGN, *_FOREIGN_KEY_WORDS)),
    r"(?:pwd?|pass) (?:is |[A-Za-z_!#%*+^-]*[0-9])|key [A-Za-z0-9]{16}",
    r"(?i:token|key|secret)(?:, don| (?:is|was|will|should|for|we|I|you|that|to|from|instead|here)[ :]"
    r"| [0-9]: | \([a-z]+\): |\*\*|: ?(?:\n|\\+n){2})",
)

RULES = (
    Rule("|".join(_TRIGGERS), _read_sentence),
    Rule(rf"(?i:{_LOGIN})(?:\**:\** [`a-zA-Z]| (?:are|is|for|with|as|using) )", _read_pair),
)
