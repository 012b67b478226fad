"""The spellings that stand for a word: its other forms.

They are made from the word alone. The index's dictionary would give them too, but a reader of a scoped
share is refused it, since it holds the words of hidden sessions.
"""

from collections.abc import Iterable
from functools import lru_cache

import Stemmer

_ENDINGS = """
    abilities ability able al ally als ance ances ancies ancy ant ants ate ated ates ating ation ations ator
    ators d e ed ely ence ences encies ency ent ents er ers es ful fully ibility ible ic ical ically ics ied
    ies ily ing ings ion ional ions ism ities ity ive ively ives ization izations ize ized izer izes izing
    ly ment ments ness or ors ous ously s y
"""

_IRREGULAR = """
    become/became begin/began/begun break/broke/broken bring/brought build/built buy/bought catch/caught
    child/children choose/chose/chosen come/came draw/drew/drawn drive/drove/driven eat/ate/eaten
    fall/fell/fallen feel/felt find/found fly/flew/flown forget/forgot/forgotten freeze/froze/frozen
    get/got/gotten give/gave/given go/goes/went/gone grow/grew/grown hang/hung hear/heard hide/hid/hidden
    hold/held index/indices keep/kept know/knew/known lead/led lose/lost make/made mean/meant meet/met
    overwrite/overwrote/overwritten pay/paid person/people rebuild/rebuilt rewrite/rewrote/rewritten run/ran
    say/said see/saw/seen sell/sold send/sent show/shown speak/spoke/spoken spend/spent stick/stuck
    take/took/taken teach/taught tell/told think/thought throw/threw/thrown understand/understood win/won
    write/wrote/written
"""
_BASE_OF = {form: verb.partition("/")[0] for verb in _IRREGULAR.split() for form in verb.split("/")}


def stem(word: str) -> str:
    """Give what the forms of a lower-case word have in common."""
    return _stems([word])[0]


def _stems(words: Iterable[str]) -> list[str]:
    # A stemmer must not be shared between threads, and a new one costs a microsecond.
    return list(Stemmer.Stemmer("english", 0).stemWords([_BASE_OF.get(word, word) for word in words]))


@lru_cache(4096)
def forms(word: str) -> frozenset[str]:
    """Give the word and every spelling with its stem, such as `retries` for `retrying`. Many are no words."""
    root = stem(word)
    if not (word.isascii() and word.isalpha()) or len(word) < 2:
        return frozenset([word])
    bases = {root, root + root[-1], root[:-1], root[:-1] + "y", root + "e"}
    guesses = {base + ending for base in bases for ending in ("", *_ENDINGS.split())}
    guesses |= {word, *_BASE_OF}
    stems = zip(guesses, _stems(guesses), strict=True)
    return frozenset(guess for guess, its_root in stems if guess and its_root == root)
