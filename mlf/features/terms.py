"""From texts to counts of words and word pairs."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import count

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Matrix
from mlf.core.stemming import stem_words

_TOPICAL = "amount back bill bottom call cry describe detail empty fill find fire found front full"
_TOPICAL += " interest mill mine move name part serious show side system thick thin top"
LEAD_WORDS = 10  # about the length of a title

# Thai, Lao, Burmese and Khmer put no spaces between words.
_UNSPACED = [*map(chr, (*range(0x0E00, 0x0F00), *range(0x1000, 0x10A0), *range(0x1780, 0x1800)))]
_LETTERS, _MARKS = ("".join(c for c in _UNSPACED if unicodedata.category(c)[0] == k) for k in "LM")
_LETTER = re.compile(f"([{_LETTERS}][{_MARKS}]*)")


@cache
def english_stop_words() -> frozenset[str]:
    """Return scikit-learn's list, less the words in it that can be what a text is about."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS  # slow to import

    return ENGLISH_STOP_WORDS - set(_TOPICAL.split())


def has_unspaced_letters(text: str) -> bool:
    return not text.isascii() and bool(_LETTER.search(text))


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


def count_terms(
    texts: Sequence[str],
    language: str,
    stop_words: Collection[str],
    *,
    pairs: bool,
    letters: bool = False,
    lead: float = 0.0,
    spellings: dict[str, str] | None = None,
) -> tuple[Matrix, list[str]]:
    """Return how often each text holds each term, and the terms.

    A term is a stem or, with `pairs`, two stems that are neighbours once stop words are gone.
    With `letters`, each letter of a script without spaces is a word, with its marks. One says
    little, so two such neighbours are always a term.
    A term with k words before it counts 1 + `lead` exp(-k / `LEAD_WORDS`) times.
    `spellings` is filled with each stem's commonest word.
    """
    numbers: dict[str, int] = defaultdict(count().__next__)
    sequence: list[int] = []
    ends = [0]
    for text in texts:
        text = unicodedata.normalize("NFKC", text).casefold().translate(_SPACING)
        words = (" ".join(_LETTER.split(text)) if letters else text).split()
        sequence.extend(map(numbers.__getitem__, words))
        ends.append(len(sequence))

    # Each distinct word is looked up and stemmed once.
    words = list(numbers)
    stems = words if language == "none" else stem_words(words, language)
    columns: dict[str, int] = defaultdict(count().__next__)
    column_of = [-1 if w in stop_words else columns[s] for w, s in zip(words, stems, strict=True)]
    met = np.array(sequence, dtype=np.int32)
    if spellings is not None:
        rising = np.argsort(np.bincount(met), kind="stable").tolist()
        spellings |= {stems[k]: words[k] for k in rising if column_of[k] >= 0}
    found = np.array(column_of, dtype=np.int32)[met]
    del met
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(ends))[found >= 0]
    found = found[found >= 0]
    terms = list(columns)
    places = np.arange(len(rows)) - np.searchsorted(rows, np.arange(len(texts)))[rows]
    weights = (1 + lead * np.exp(-places / LEAD_WORDS)).astype(np.float32)
    counts = _tally(weights, rows, found, (len(texts), len(terms)))
    if pairs or letters:
        same_text = rows[1:] == rows[:-1]
        if not pairs:
            is_letter = np.array([*map(has_unspaced_letters, terms)], bool)[found]
            same_text &= is_letter[1:] & is_letter[:-1]
        keys = (found[:-1].astype(np.int64) * len(terms) + found[1:])[same_text]
        distinct, which = np.unique(keys, return_inverse=True)
        more = _tally(
            weights[:-1][same_text], rows[1:][same_text], which, (len(texts), len(distinct))
        )
        counts = sparse.hstack([counts, more], "csr")
        left, right = np.divmod(distinct, max(1, len(terms)))
        terms += [
            f"{terms[a]} {terms[b]}" for a, b in zip(left.tolist(), right.tolist(), strict=True)
        ]
    return counts, terms


def _tally(weights: Floats, rows: Ints, columns: Ints, shape: tuple[int, int]) -> Matrix:
    return sparse.csr_array((weights, (rows, columns)), shape=shape)
