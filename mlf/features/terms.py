"""From texts to their terms: the stems of words, and pairs of neighbouring stems."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from mlf.core.arrays import Ints, Labels, Matrix
from mlf.core.stemming import stem_words
from mlf.solvers.sequences import Sequences
from mlf.splits.texts import Texts, has_unspaced_letters
from mlf.system.process import deferring

_TOPICAL = "amount back bill bottom call cry describe detail empty fill find fire found front full"
_TOPICAL += " interest mill mine move name part serious show side system thick thin top"
LEAD_WORDS = 10  # about the length of a title
_DECAY = np.exp(-np.arange(30 * LEAD_WORDS) / LEAD_WORDS)  # further on, it is lost in rounding


@cache
def english_stop_words() -> frozenset[str]:
    """Return scikit-learn's list, less the words in it that can be what a text is about."""
    with deferring("pandas", "scipy.stats"):
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS  # slow to import

    return ENGLISH_STOP_WORDS - set(_TOPICAL.split())


@dataclass(frozen=True)
class Terms:
    """Each text's `sequences` of `stems`, without its stop words.

    `stem_of` gives the stem of each of the texts' distinct words, or -1 for a stop word.
    """

    sequences: Sequences
    stems: list[str]
    stem_of: Ints

    @classmethod
    def of(cls, texts: Texts, language: str, stop_words: frozenset[str], letters: bool) -> "Terms":
        """`letters` is the way of cutting words, as in `Texts.words`."""
        key = cls, language, stop_words, letters
        if key not in texts.derived:
            sequences, words = texts.words(letters)
            is_kept = np.array([word not in stop_words for word in words], bool)
            kept = [word for word in words if word not in stop_words]
            stemmed = kept if language == "none" else stem_words(kept, language)
            numbers: dict[str, int] = {}
            stem_of = np.full(len(words), -1)
            stem_of[is_kept] = [numbers.setdefault(stem, len(numbers)) for stem in stemmed]
            stems = list(numbers)
            texts.derived[key] = cls(sequences.renumbered(stem_of, len(stems)), stems, stem_of)
        return texts.derived[key]

    @cached_property
    def pairs(self) -> tuple[Sequences, Ints]:
        """Each text's pairs, and the two stems of each distinct pair."""
        return self.sequences.pairs()

    def pair_names(self, chosen: Ints | slice = slice(None)) -> list[str]:
        firsts, seconds = np.array(self.stems, object)[self.pairs[1][chosen].T]
        return (firsts + " " + seconds).tolist()

    def letter_pairs(self) -> Labels:
        """Mark the pairs of two letters of a script without spaces."""
        is_letter = np.array([*map(has_unspaced_letters, self.stems)], bool)
        firsts, seconds = is_letter[self.pairs[1].T]
        return firsts & seconds

    def counts(self, of_stems: Ints, of_pairs: Ints | None, width: int, lead: float) -> Matrix:
        """Return texts by columns, given the column of each stem and each pair, or -1 for none.

        A term with k words before it counts 1 + `lead` exp(-k / `LEAD_WORDS`) times.
        """
        weights = (1 + lead * _DECAY).astype(np.float32)
        counts = self.sequences.counts(of_stems, width, weights)
        counts.sort_indices()
        if of_pairs is None:
            return counts
        more = self.pairs[0].counts(of_pairs, width, weights)
        more.sort_indices()
        return counts + more
