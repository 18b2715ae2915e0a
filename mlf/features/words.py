"""The stems of a text's words, and pairs of them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mlf.core.arrays import Floats, Ints, Matrix
from mlf.core.stemming import check_language
from mlf.core.stored import require, require_shape, stored
from mlf.data.dataset import Dataset, align, move_columns
from mlf.features.block import FeatureSettings
from mlf.features.inputs import Inputs
from mlf.features.terms import count_terms, english_stop_words, has_unspaced_letters
from mlf.features.tfidf import inverse_frequencies, tfidf


@stored("Words")
@dataclass(frozen=True)
class Words:
    """`terms` holds the words, then the pairs. Without an `idf` the features are counts.

    `spellings` has the commonest word of each stem, or "" if that is the stem. Older files lack it.
    `letters` is the way of cutting words, as in `count_terms`.
    """

    language: str
    stop_words: list[str]
    lead: float
    terms: list[str]
    idf: Floats | None
    spellings: list[str] | None = None
    letters: bool = False

    @classmethod
    def fit(cls, rows: Dataset, settings: FeatureSettings) -> "tuple[Words, Matrix] | None":
        if rows.texts is None:
            return None
        language, lead = settings.language, float(settings.lead)
        check_language(language)
        is_stopped = language == "english" and settings.stop_words
        stop_words = english_stop_words() if is_stopped else frozenset()
        letters = any(map(has_unspaced_letters, rows.texts))
        words: dict[str, str] = {}
        counts, found = count_terms(
            rows.texts,
            language,
            stop_words,
            pairs=settings.word_pairs,
            letters=letters,
            lead=lead,
            spellings=words,
        )
        held = np.bincount(counts.indices, minlength=len(found)).tolist()
        least = (settings.min_count, settings.min_pair_count)
        kept = (t for t, n in zip(found, held, strict=True) if n >= least[" " in t])
        terms = sorted(kept, key=lambda term: (" " in term, term))
        counts = align(counts, found, terms)
        weighted = settings.weighting == "tfidf"
        idf = inverse_frequencies(counts).astype(np.float32) if weighted else None
        spellings = ["" if words[term] == term else words[term] for term in terms if term in words]
        block = cls(language, sorted(stop_words), lead, terms, idf, spellings, letters)
        return block, tfidf(counts, idf)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {term: number for number, term in enumerate(self.terms)}

    @cached_property
    def _stop_words(self) -> frozenset[str]:
        return frozenset(self.stop_words)

    def __call__(self, rows: Dataset) -> Matrix:
        pairs = bool(self.terms) and " " in self.terms[-1]
        counts, found = count_terms(
            rows.texts or [],
            self.language,
            self._stop_words,
            pairs=pairs,
            letters=self.letters,
            lead=self.lead,
        )
        places = np.array([self._numbers.get(term, -1) for term in found], np.int64)
        return tfidf(move_columns(counts, places[counts.indices], len(self.terms)), self.idf)

    def names(self, inputs: Inputs) -> list[str]:
        return self.terms

    def as_written(self) -> list[str]:
        """Return the terms with a word in place of each stem."""
        words = dict(zip(self.terms, self.spellings or (), strict=False))
        return [" ".join(words.get(s) or s for s in term.split(" ")) for term in self.terms]

    def parts(self) -> dict[str, Ints]:
        is_pair = np.array([" " in term for term in self.terms], bool)
        return {"words": np.flatnonzero(~is_pair), "pairs": np.flatnonzero(is_pair)}

    def check(self, inputs: Inputs) -> None:
        check_language(self.language)
        require(inputs.has_text and 0 <= self.lead <= 1000, "words without text, or a wrong lead")
        if self.idf is not None:
            require_shape("idf", self.idf, len(self.terms))
            require((self.idf > 0).all(), "an idf is not above 0")
