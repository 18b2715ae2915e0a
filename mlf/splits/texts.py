"""Texts that are cut into words once, for the repeats and for every block of features.

A text is split at its spaces. All further work is done once for each distinct token.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from mlf.solvers.sequences import Sequences, numbered

# Thai, Lao, Burmese and Khmer put no spaces between words.
_UNSPACED = [*map(chr, (*range(0x0E00, 0x0F00), *range(0x1000, 0x10A0), *range(0x1780, 0x1800)))]
_LETTERS, _MARKS = ("".join(c for c in _UNSPACED if unicodedata.category(c)[0] == k) for k in "LM")
_LETTER = re.compile(f"([{_LETTERS}][{_MARKS}]*)")


class Texts(list[str]):
    """A list that keeps what is worked out from it, and so must not be changed.

    `derived` is for its readers' own results.
    """

    def __init__(self, texts: Iterable[str]) -> None:
        super().__init__(texts)
        self.derived: dict[object, Any] = {}

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Texts":
        return texts if isinstance(texts, cls) else cls(texts)

    @cached_property
    def tokens(self) -> tuple[Sequences, list[str]]:
        """What stands between spaces, and each distinct token with its case and form folded."""
        sequences, tokens = numbered(map(str.split, self))
        return sequences, [unicodedata.normalize("NFKC", token).casefold() for token in tokens]

    @cached_property
    def has_unspaced_letters(self) -> bool:
        return any(map(has_unspaced_letters, self.tokens[1]))

    def words(self, letters: bool) -> tuple[Sequences, list[str]]:
        """Return each text's words, and the distinct words.

        With `letters`, each letter of a script without spaces is a word, with its marks.
        """
        if ("words", letters) not in self.derived:
            sequences, tokens = self.tokens
            by_token, words = numbered(_words(token, letters) for token in tokens)
            self.derived["words", letters] = sequences.replaced(by_token), words
        return self.derived["words", letters]


def has_unspaced_letters(text: str) -> bool:
    return not text.isascii() and bool(_LETTER.search(text))


def _words(token: str, letters: bool) -> list[str]:
    if token.isascii() and token.isalnum():
        return [token]
    spaced = token.translate(_SPACING)
    return (" ".join(_LETTER.split(spaced)) if letters else spaced).split()


class _Spacing(dict[int, str]):
    """A table for `str.translate` that leaves spaces between words and nothing else."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        unspaced = 0x3040 <= code <= 0x9FFF  # Chinese and Japanese: each character is a word
        if unspaced or category == "So":  # as is each emoji
            self[code] = f" {character} "
        else:
            self[code] = character if category[0] in "LMN" else " "
        return self[code]


class _Kinds(dict[int, str]):
    """The same, to w in a word, s for a word by itself, m for a mark and ' for an apostrophe."""

    def __missing__(self, code: int) -> str:
        spaced, is_mark = _SPACING[code], unicodedata.category(chr(code))[0] == "M"
        kind = " " if spaced == " " else "m" if is_mark else "s" if len(spaced) > 1 else "w"
        self[code] = "'" if chr(code) in "'’" else kind
        return self[code]


_SPACING, _KINDS = _Spacing(), _Kinds()
_WORD = re.compile(r"sm*|w[wm]*(?:'w[wm]*)*")


def word_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield where each word starts and ends in `text`, with apostrophes left inside words."""
    return (found.span() for found in _WORD.finditer(text.translate(_KINDS)))
