"""Character n-grams within words, punctuation included."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlf.core.arrays import Floats, Ints, Matrix
from mlf.core.stored import require, require_shape, stored
from mlf.data.dataset import Dataset
from mlf.features.block import FeatureSettings
from mlf.features.inputs import Inputs
from mlf.features.tfidf import inverse_frequencies, tfidf
from mlf.solvers.sequences import Sequences, numbered
from mlf.splits.texts import Texts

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
        sequences, found = _cut(rows.texts)
        n_texts = sequences.n_holders()
        public = set(_cut(settings.sources.public)[1])
        is_readable = settings.sources.count(sequences) >= settings.min_count
        is_readable |= np.array([gram in public for gram in found], bool)
        kept = np.flatnonzero(is_readable & (n_texts >= settings.min_gram_count))
        kept = kept[np.argsort(-n_texts[kept], kind="stable")[:MOST_GRAMS]]
        if not len(kept):
            return None
        order = sorted(kept.tolist(), key=found.__getitem__)
        grams = [found[at] for at in order]
        columns = np.full(len(found), -1)
        columns[order] = np.arange(len(grams))
        counts = sequences.counts(columns, len(grams))
        counts.sort_indices()
        weighted = settings.weighting == "tfidf"
        idf = inverse_frequencies(counts).astype(np.float32) if weighted else None
        return cls(grams, idf), tfidf(counts, idf)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {gram: number for number, gram in enumerate(self.grams)}

    def __call__(self, rows: Dataset) -> Matrix:
        sequences, found = _cut(rows.texts or [])
        columns = np.array([self._numbers.get(gram, -1) for gram in found], np.int32)
        counts = sequences.counts(columns, len(self.grams))
        counts.sort_indices()
        return tfidf(counts, self.idf)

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


def _cut(texts: Sequence[str]) -> tuple[Sequences, list[str]]:
    """Return each text's grams, and the distinct grams. A distinct token is cut up once."""
    sequences, tokens = Texts.of(texts).tokens
    by_token, pieces = numbered(map(_TOKEN.findall, tokens))
    by_piece, grams = numbered(map(grams_of, pieces))
    return sequences.replaced(by_token).replaced(by_piece), grams
