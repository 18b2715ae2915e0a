"""Finding e-mail addresses, the paths of URLs and long numbers. docs/privacy.md has the rules.

Stored models mask by these rules, so a change of them changes their predictions.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mlf.splits.texts import Texts

EMAIL, PATH, NUMBER = "emailaddress", "urlpath", "longnumber"
LEAST_DIGITS = 7
_REACH = 40  # characters around a number that tell what it is

_UNSPACED = r"\u0e00-\u0eff\u3000-\u9fff\uff01-\uff0f\uff1a-\uff1f"  # scripts that run into a URL
_LETTER = rf"[^\W{_UNSPACED}]"
# Classes as wide as these are slow to compile, so that waits for a text that needs them.
_EMAIL = (
    rf"(?<!{_LETTER}){_LETTER}(?:{_LETTER}|[.%+'=&-]){{0,63}}+[@\uff20]"
    rf"(?:{_LETTER}|-)++(?:\.(?:{_LETTER}|-)++)+"
)

_PATH = rf"[/?#]([^\s<>\"{_UNSPACED}]*[^\s<>\"'.,;:!?)\]{_UNSPACED}])"
# Each starts with fixed characters, which are searched for many times faster than a choice is.
_URLS = (
    rf"://[^\s/?#]{{0,255}}+{_PATH}",
    rf"www\.[^\s/?#]{{1,255}}+{_PATH}",
    (
        rf"\.(?<=\w\.)(?:com|org|net|edu|gov|info|app|dev|(?!js)[a-z]{{2}})(?::\d+)?"
        rf"(?=/|\?\w+=){_PATH}"
    ),
)

_SPACE, _DASH = r"[ \t\xa0\u2009\u202f\u3000]", r"[-\u2010-\u2013\uff0d]"
_GAP = rf"(?:\)?{_SPACE}{{0,2}}{_DASH}?{_SPACE}?(?:\((?=\d+\)\W?\d))?|\.)"
_MANY_DIGITS = re.compile(rf"\d(?:\W{{0,4}}+\d){{{LEAST_DIGITS - 1},}}+")
_YEAR, _DAY = r"(?:19|20)\d\d", r"(?:[0-2]?\d|3[01])"
_NO_IDENTIFIER = rf"""
    (?: {_YEAR}[-./]{_DAY}[-./]{_DAY} | {_DAY}[-./]{_DAY}[-./]{_YEAR}  # dates
      | \d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:-\d\d:?\d\d)?               # times
      | [1-9]\d{{0,2}}(?:,\d{{2,3}}){{1,6}}(?:\.\d+)?                  # 1,234,567.89
      | [1-9]\d{{0,2}}(?:[. ]\d{{3}}){{1,6}},\d\d?                     # 1.234.567,89
      | \d{{1,9}}[.,]\d\d? | \d\d?\.\d+                                # decimals
      | (?:[1-9]\d?\.\d\d?|[1-9]\d\d\.\d)\.\d+(?:\.\d+)?               # versions
    ) (?![-.]?\d)
"""
_NUMBERS = re.compile(
    rf"""{_NO_IDENTIFIER}
    | (?P<number> (?:0\d{{2,5}}\ ?/\ ?(?=\d{{3}}))? \d++
        (?: (?:[-.]|{_GAP}(?!{_NO_IDENTIFIER})) \d++ )* )""",
    re.VERBOSE,
)
_YEARS_OR_ROUND = re.compile(
    rf"{_YEAR}(?:{_GAP}{_YEAR})+|{_DAY} {_DAY} {_YEAR}"
    rf"|[1-9](?:\W\d{{3}}){{2}}|[1-9]\d{{0,2}}(?:\W\d{{3}}){{1,2}}\W000"
)
_AMOUNT = re.compile(rf"[1-9]\d{{0,8}}|[1-9]\d{{0,2}}(?:\W\d{{3}})+|\d{{1,7}} ?{_DASH} ?\d+0")
_CURRENCY = r"(?:[$€£¥₹₩₽元円]|\b(?:usd|eur|gbp|chf|jpy|cny|inr|rs|dollars?|euros?|pounds|yen)\b)"
_CURRENCY_BEFORE = re.compile(rf"(?<!\d)(?<!\d ){_CURRENCY}\.? ?\Z", re.IGNORECASE)
_CURRENCY_AFTER = re.compile(rf" ?{_CURRENCY}(?! ?\d)", re.IGNORECASE)
_CODE_BEFORE = re.compile(
    r"\b(?:0x[\da-f]*|kb|cve-|(?:error|error code|errno|hresult|version|build)\W{1,3}[a-z]?)\Z",
    re.IGNORECASE,
)
_IBAN = re.compile(
    r"\b[a-z]{2}\d\d[ -]?[a-z\d]{4}(?:[ -]?(?=[a-z]{0,3}\d)[a-z\d]{1,4}+){2,7}+\b", re.I | re.ASCII
)
_ATTACHED_BEFORE = re.compile(r"(?:[A-Za-z\d]+|\(?\+ ?|\()\Z")
_ATTACHED_AFTER = re.compile(r"[A-Za-z\d]*")


class Identifier(NamedTuple):
    """Where it stands in a text, and the word for its kind."""

    start: int
    end: int
    word: str


class MaskedTexts(Texts):
    """Texts that hold no identifier."""


def masked_texts(texts: Sequence[str]) -> MaskedTexts:
    return texts if isinstance(texts, MaskedTexts) else MaskedTexts(map(masked, texts))


def masked(text: str) -> str:
    """Return the text with a word for its kind in place of each identifier."""
    pieces = []
    last = 0
    for start, end, word in identifiers(text):
        pieces += [text[last:start], word]
        last = end
    return "".join([*pieces, text[last:]])


def identifiers(text: str) -> list[Identifier]:
    """Return the identifiers in order. Those that overlap are one, of the first one's kind."""
    found = [*_long_numbers(text)]
    if "@" in text or "\uff20" in text:
        found += [Identifier(*each.span(), EMAIL) for each in re.finditer(_EMAIL, text)]
    if "/" in text or "=" in text:
        for url in _URLS:
            found += [Identifier(*each.span(1), PATH) for each in re.finditer(url, text)]
    apart: list[Identifier] = []
    for each in sorted(found, key=lambda each: (each.start, -each.end, each.word == NUMBER)):
        if apart and each.start < apart[-1].end:
            apart[-1] = apart[-1]._replace(end=max(each.end, apart[-1].end))
        else:
            apart.append(each)
    return apart


def _long_numbers(text: str) -> Iterator[Identifier]:
    for digits in _MANY_DIGITS.finditer(text):
        for found in _NUMBERS.finditer(text, *digits.span()):
            if sum(map(str.isdecimal, found["number"] or "")) < LEAST_DIGITS:
                continue
            start, end = found.span()
            near = max(start - _REACH, 0)
            for iban in _IBAN.finditer(text, near, end + _REACH):
                if iban.start() < end and start < iban.end():
                    yield Identifier(*iban.span(), NUMBER)
            if _is_identifier(found[0], text[near:start], text[end : end + _REACH]):
                before = _ATTACHED_BEFORE.search(text, near, start)
                after = _ATTACHED_AFTER.match(text, end, end + _REACH)
                yield Identifier((before or found).start(), (after or found).end(), NUMBER)


def _is_identifier(number: str, before: str, after: str) -> bool:
    """Tell a long number from years, an amount, a version and an error's code."""
    if before.endswith("+"):
        return True
    if _YEARS_OR_ROUND.fullmatch(number):
        return False
    if _CODE_BEFORE.search(before) and " " not in number:
        return False
    has_currency = _CURRENCY_BEFORE.search(before) or _CURRENCY_AFTER.match(after)
    return not (has_currency and _AMOUNT.fullmatch(number))
