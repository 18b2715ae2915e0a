"""Character n-grams within words, punctuation included."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Matrix
from mlf.core.stored import require, require_shape, stored
from mlf.data.dataset import Dataset, align
from mlf.features.block import FeatureSettings
from mlf.features.inputs import Inputs
from mlf.features.tfidf import inverse_frequencies, tfidf

SIZES = range(2, 6)
MOST_GRAMS = 300_000
_UNSPACED = "\u3040-\u9fff"  # Chinese and Japanese, in which one or two characters make a word
_TOKEN = re.compile(f"[{_UNSPACED}]+|[^\\s{_UNSPACED}]+")


@stored("Characters")
@dataclass(frozen=True)
class Characters:
    """A space in a gram stands for the start or end of a word."""

    grams: list[str]
    idf: Floats | None

    @classmethod
    def fit(cls, rows: Dataset, settings: FeatureSettings) -> "tuple[Characters, Matrix] | None":
        if rows.texts is None or not settings.characters:
            return None
        numbers: dict[str, int] = defaultdict(count().__next__)
        counts = _count(rows.texts, numbers.__getitem__, numbers.__len__)
        found, held = list(numbers), np.bincount(counts.indices, minlength=len(numbers))
        kept = np.argsort(-held, kind="stable")[:MOST_GRAMS]
        least = max(settings.min_gram_count, settings.min_count)
        grams = sorted(found[j] for j in kept[held[kept] >= least])
        if not grams:
            return None
        counts, weighted = align(counts, found, grams), settings.weighting == "tfidf"
        idf = inverse_frequencies(counts).astype(np.float32) if weighted else None
        return cls(grams, idf), tfidf(counts, idf)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {gram: number for number, gram in enumerate(self.grams)}

    def __call__(self, rows: Dataset) -> Matrix:
        return tfidf(_count(rows.texts or [], self._numbers.get, self.grams.__len__), self.idf)

    def names(self, inputs: Inputs) -> list[str]:
        return [f"~{gram.replace(' ', '_')}~" for gram in self.grams]

    def parts(self) -> dict[str, Ints]:
        return {"characters": np.arange(len(self.grams))}

    def check(self, inputs: Inputs) -> None:
        require(inputs.has_text and len(self._numbers) == len(self.grams), "wrong character grams")
        if self.idf is not None:
            require_shape("idf", self.idf, len(self.grams))
            require((self.idf > 0).all(), "an idf is not above 0")


def grams_of(token: str) -> Iterator[str]:
    """Yield them one by one: a text without spaces is one token, with millions."""
    sizes: Sequence[int] = (1, 2)
    if not "\u3040" <= token[0] <= "\u9fff":
        yield from (mark for mark in token if not mark.isalnum())
        token, sizes = f" {token} ", SIZES
    for size in sizes:
        for at in range(len(token) + 1 - size):
            yield token[at : at + size]


def _count(
    texts: Sequence[str], number_of: Callable[[str], int | None], n_grams: Callable[[], int]
) -> Matrix:
    """Return texts by grams, as texts by tokens times tokens by grams: a token is cut up once."""
    tokens: dict[str, int] = defaultdict(count().__next__)
    folded = (unicodedata.normalize("NFKC", text).casefold() for text in texts)
    by_text = [[tokens[token] for token in _TOKEN.findall(text)] for text in folded]
    by_token = [[j for j in map(number_of, grams_of(token)) if j is not None] for token in tokens]
    if len(texts) == 1:  # the product would take as long as all the rest
        counts = _listed([[j for token in by_text[0] for j in by_token[token]]], n_grams())
        counts.sum_duplicates()
        return counts
    counts = _listed(by_text, len(tokens)) @ _listed(by_token, n_grams())
    counts.sort_indices()
    return counts


def _listed(rows: list[list[int]], width: int) -> Matrix:
    indices = np.array([j for row in rows for j in row], np.int32)
    ends = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return sparse.csr_array((np.ones(len(indices), "f"), indices, ends), shape=(len(rows), width))
