"""Character n-grams within words, punctuation included."""

import re
import sys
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
AT_ONCE = 2**16  # characters whose grams are looked up
_UNSPACED = "\u3040-\u9fff"  # Chinese and Japanese, in which one or two characters make a word
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]+")
_SPACE = re.compile(r"[^\S\n]")
_N_CODES = sys.maxunicode + 1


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
    def _trie(self) -> list[tuple[Ints, Ints]]:
        """For each size, the sorted keys of the grams' prefixes, and each one's column or -1.

        A key is made of the shorter prefix's place among its own size, and of the last character.
        """
        codes = np.array(self.grams, f"U{LONGEST}").view(np.int32).reshape(-1, LONGEST)
        sizes = np.array([*map(len, self.grams)])
        prefixes = np.zeros(len(sizes), np.int64)
        levels: list[tuple[Ints, Ints]] = []
        for size in range(1, LONGEST + 1):
            own = np.flatnonzero(sizes >= size)
            keys = prefixes[own] * _N_CODES + codes[own, size - 1]
            keys, prefixes[own] = np.unique(keys, return_inverse=True)
            whole = np.flatnonzero(sizes == size)
            columns = np.full(len(keys), -1, np.int32)
            columns[prefixes[whole]] = whole
            levels.append((np.append(keys, np.iinfo(np.int64).max), columns))
        return levels

    def __call__(self, rows: Dataset) -> Matrix:
        """Walk the trie from each character, so that no unknown gram is ever made."""
        sequences, pieces = _pieces(rows.texts or [])
        codes = _codes("\n".join([*pieces, "\n" * LONGEST]))  # no gram holds a line feed
        ends = np.cumsum([0, *(len(piece) + 1 for piece in pieces)])
        found = np.full((ends[-1], LONGEST), -1, np.int32)
        for first in range(0, len(found), AT_ONCE):
            starts = np.arange(first, min(first + AT_ONCE, len(found)))
            prefixes = np.zeros(len(starts), np.int64)
            for offset, (keys, columns) in enumerate(self._trie):
                wanted = prefixes * _N_CODES + codes[starts + offset]
                places = np.searchsorted(keys, wanted)
                is_known = keys[places] == wanted
                starts, prefixes = starts[is_known], places[is_known]
                found[starts, offset] = columns[prefixes]
        is_found = found >= 0
        n_before = np.cumsum(is_found.sum(axis=1, dtype=np.int8))
        by_piece = Sequences(found[is_found], np.r_[0, n_before[ends[1:] - 1]], len(self.grams))
        columns = np.arange(len(self.grams), dtype=np.int32)
        counts = sequences.replaced(by_piece).counts(columns, len(self.grams))
        counts.sort_indices()
        return tfidf(counts, self.idf)

    def names(self, inputs: Inputs) -> list[str]:
        return [f"~{gram.replace(' ', '_')}~" for gram in self.grams]

    def parts(self) -> dict[str, Ints]:
        return {"characters": np.arange(len(self.grams))}

    def check(self, inputs: Inputs) -> None:
        are_distinct = len(set(self.grams)) == len(self.grams)
        require(inputs.has_text and are_distinct, "wrong character grams")
        if self.idf is not None:
            require_shape("idf", self.idf, len(self.grams))
            require((self.idf > 0).all(), "an idf is not above 0")


def _pieces(texts: Sequence[str]) -> tuple[Sequences, list[str]]:
    """Return each text's pieces, and the distinct ones with a space at each end of a word."""
    texts = Texts.of(texts)
    sequences, pieces = texts.cut(_UNSPACED_RUN.sub(r" \g<0> ", _SPACE.sub(" ", texts.tokens[1])))
    return sequences, [piece if _is_unspaced(piece) else f" {piece} " for piece in pieces]


def _codes(text: str) -> Ints:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)


def _cut(texts: Sequence[str]) -> tuple[Sequences, list[str]]:
    """Return each text's grams, and the distinct grams. A distinct piece of text is cut up once."""
    sequences, padded = _pieces(texts)
    codes = _codes("".join(padded))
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
    by_piece = Sequences(places, LONGEST * np.arange(len(padded) + 1), len(kept)).replaced(kept)
    return sequences.replaced(by_piece), np.concatenate(all_names)[is_kept].tolist()


def _is_unspaced(piece: str) -> bool:
    return "\u3040" <= piece[0] <= "\u9fff"
