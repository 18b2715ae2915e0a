"""Texts that are cut into words once, for the repeats and for every block of features.

A text is split at its spaces. All further work is done once for each distinct token.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from mlf.solvers.sequences import Sequences, split_at_spaces, split_lines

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
    def tokens(self) -> tuple[Sequences, str]:
        """Each text's tokens, and a line for each distinct one, with its case and form folded."""
        sequences, lines = split_at_spaces(self)
        return sequences, unicodedata.normalize("NFKC", lines).casefold()

    @cached_property
    def has_unspaced_letters(self) -> bool:
        return has_unspaced_letters(self.tokens[1])

    def words(self, letters: bool) -> tuple[Sequences, list[str]]:
        """Return each text's words, and the distinct words.

        With `letters`, each letter of a script without spaces is a word, with its marks.
        """
        if ("words", letters) not in self.derived:
            spaced = self.tokens[1].translate(_SPACING)
            self.derived["words", letters] = self.cut(
                _LETTER.sub(r" \1 ", spaced) if letters else spaced
            )
        return self.derived["words", letters]

    def cut(self, lines: str) -> tuple[Sequences, list[str]]:
        """Return each text's pieces and the distinct pieces, given each token's line in pieces."""
        by_token, pieces = split_lines(lines)
        return self.tokens[0].replaced(by_token), pieces.split("\n")[:-1]


def has_unspaced_letters(text: str) -> bool:
    return not text.isascii() and bool(_LETTER.search(text))


class _Spacing(dict[int, str]):
    """A table for `str.translate` that leaves only words, spaces and the ends of lines."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        unspaced = 0x3040 <= code <= 0x9FFF  # Chinese and Japanese: each character is a word
        if unspaced or category == "So":  # as is each emoji
            self[code] = f" {character} "
        else:
            self[code] = character if category[0] in "LMN" or character == "\n" else " "
        return self[code]


class _Kinds(dict[int, str]):
    """The same, to w in a word, s for a word by itself, m for a mark and ' for an apostrophe."""

    def __missing__(self, code: int) -> str:
        spaced, is_mark = _SPACING[code], unicodedata.category(chr(code))[0] == "M"
        kind = " " if spaced.isspace() else "m" if is_mark else "s" if len(spaced) > 1 else "w"
        self[code] = "'" if chr(code) in "'’" else kind
        return self[code]


_SPACING, _KINDS = _Spacing(), _Kinds()
_WORD = re.compile(r"sm*|w[wm]*(?:'w[wm]*)*")


def word_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield where each word starts and ends in `text`, with apostrophes left inside words."""
    return (found.span() for found in _WORD.finditer(text.translate(_KINDS)))
