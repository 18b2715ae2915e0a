"""Character n-grams within words, punctuation included."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlf.core.arrays import Floats, Ints, Matrix
from mlf.core.stored import require, require_shape, stored
from mlf.data.dataset import Dataset
from mlf.features.block import FeatureSettings
from mlf.features.inputs import Inputs
from mlf.features.tfidf import inverse_frequencies, tfidf
from mlf.solvers.sequences import Sequences, stacked
from mlf.splits.texts import Texts

LONGEST = 5
MOST_GRAMS = 300_000
_UNSPACED = "\u3040-\u9fff"  # Chinese and Japanese, in which one or two characters make a word
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_SPACE = re.compile(r"[^\S\n]")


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
        is_readable |= np.array([*map(public.__contains__, found)], bool)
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


def _cut(texts: Sequence[str]) -> tuple[Sequences, list[str]]:
    """Return each text's grams, and the distinct grams. A distinct piece of text is cut up once."""
    texts = Texts.of(texts)
    sequences, pieces = texts.cut(_UNSPACED_RUN.sub(r" \g<0> ", _SPACE.sub(" ", texts.tokens[1])))
    padded = [piece if _is_unspaced(piece) else f" {piece} " for piece in pieces]
    codes = np.frombuffer("".join(padded).encode("utf-32-le", "surrogatepass"), np.int32)
    alphabet = np.flatnonzero(np.bincount(codes))
    items = np.searchsorted(alphabet, codes).astype(np.int32)
    grams = Sequences(items, np.cumsum([0, *map(len, padded)]), len(alphabet))
    names = lasts = np.array([*map(chr, alphabet)], object)
    is_spaced = np.array([not _is_unspaced(name) for name in names], bool)
    is_mark = np.array([name != " " and not name.isalnum() for name in names], bool)
    by_size = [(grams, names, is_mark | ~is_spaced)]
    for size in range(2, LONGEST + 1):
        grams, members = grams.pairs()  # two neighbouring grams overlap in all but a character
        lasts = lasts[members[:, 1]]
        names = names[members[:, 0]] + lasts
        is_spaced = is_spaced[members[:, 0]]
        by_size.append((grams, names, is_spaced | (size == 2)))
    all_grams, all_names, are_kept = zip(*by_size, strict=True)
    is_kept = np.concatenate(are_kept)
    kept = stacked(all_grams).renumbered(np.where(is_kept, is_kept.cumsum() - 1, -1), is_kept.sum())
    places = np.arange(len(kept), dtype=np.int32).reshape(LONGEST, -1).T.ravel()
    by_piece = Sequences(places, LONGEST * np.arange(len(pieces) + 1), len(kept)).replaced(kept)
    return sequences.replaced(by_piece), np.concatenate(all_names)[is_kept].tolist()


def _is_unspaced(piece: str) -> bool:
    return "\u3040" <= piece[0] <= "\u9fff"
