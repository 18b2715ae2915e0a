"""The stems of a text's words, and pairs of them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from mlf.core.arrays import Floats, Ints, Labels, Matrix
from mlf.core.stemming import check_language
from mlf.core.stored import require, require_shape, stored
from mlf.data.dataset import Dataset
from mlf.features.block import FeatureSettings
from mlf.features.inputs import Inputs
from mlf.features.terms import Terms, english_stop_words
from mlf.features.tfidf import inverse_frequencies, tfidf
from mlf.splits.texts import Texts

BUCKETS_A_WORD, LEAST_BUCKETS, MOST_BUCKETS = 2, 64, 4096
LEAST_HASHED = 0.05  # rare words that make up less of the texts are left out


@stored("Words")
@dataclass(frozen=True)
class Words:
    """The features are the `terms`, which are words and then pairs, and then the buckets.

    Attributes
    ----------
    idf
        Without it the features are counts.
    spellings
        The commonest word of each stem, or "" for the stem itself. Older files lack it.
    letters
        The way of cutting words, as in `Texts.words`.
    n_buckets
        Every word that is no term counts in one of so many columns, by its hash.
    """

    language: str
    stop_words: list[str]
    lead: float
    terms: list[str]
    idf: Floats | None
    spellings: list[str] | None = None
    letters: bool = False
    n_buckets: int = 0

    @classmethod
    def fit(cls, rows: Dataset, settings: FeatureSettings) -> "tuple[Words, Matrix] | None":
        if rows.texts is None:
            return None
        check_language(settings.language)
        is_stopped = settings.language == "english" and settings.stop_words
        stop_words = sorted(english_stop_words()) if is_stopped else []
        texts = Texts.of(rows.texts)
        block = cls(settings.language, stop_words, float(settings.lead), [], None)
        block = replace(block, letters=texts.has_unspaced_letters)
        found = block.terms_of(texts)
        public = Texts(settings.sources.public)

        is_readable = settings.sources.count(found.sequences) >= settings.min_count
        is_readable |= _among(found.stems, block.terms_of(public).stems)
        stems = sorted(compress(found.stems, is_readable))
        pairs, of_pairs = [], None
        if settings.word_pairs or block.letters:
            chosen = _readable_pairs(found, block.terms_of(public), settings)
            names = found.pair_names(chosen)
            order = sorted(range(len(names)), key=names.__getitem__)
            pairs = [names[at] for at in order]
            of_pairs = np.full(found.pairs[0].n_distinct, -1, np.int32)
            of_pairs[chosen[order]] = len(stems) + np.arange(len(pairs))

        spellings = _spellings(texts, public, found, block.letters, settings)
        block = replace(
            block,
            terms=[*stems, *pairs],
            spellings=[spellings.get(stem, "") for stem in stems],
            n_buckets=_n_buckets(found, ~is_readable) if settings.hashes_rare_words else 0,
        )
        of_stems = block._columns(found.stems, {stem: at for at, stem in enumerate(stems)})
        counts = found.counts(of_stems, of_pairs, block.width, block.lead)
        if settings.weighting == "tfidf":
            idf = inverse_frequencies(counts).astype(np.float32)
            # As of a word in one text, for every bucket, so that it shows none to be empty.
            idf[block.buckets] = 1 + np.log((1 + len(texts)) / 2)
            block = replace(block, idf=idf)
        return block, tfidf(counts, block.idf)

    @property
    def width(self) -> int:
        return len(self.terms) + self.n_buckets

    @property
    def buckets(self) -> slice:
        """The columns of the buckets. Words are the first block, so also among all features."""
        return slice(len(self.terms), self.width)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {term: number for number, term in enumerate(self.terms)}

    @cached_property
    def _stop_words(self) -> frozenset[str]:
        return frozenset(self.stop_words)

    def terms_of(self, texts: Sequence[str]) -> Terms:
        """Return all terms of the texts, also those that are no feature."""
        return Terms.of(Texts.of(texts), self.language, self._stop_words, self.letters)

    def __call__(self, rows: Dataset) -> Matrix:
        found = self.terms_of(rows.texts or [])
        of_pairs = None
        if self.terms and " " in self.terms[-1]:
            of_pairs = np.array([self._numbers.get(pair, -1) for pair in found.pair_names()], int)
        of_stems = self._columns(found.stems, self._numbers)
        return tfidf(found.counts(of_stems, of_pairs, self.width, self.lead), self.idf)

    def term_numbers(self, stems: list[str]) -> Ints:
        """Return each stem's number among the terms, or -1 if it is none."""
        return np.array([self._numbers.get(stem, -1) for stem in stems], np.int32)

    def _columns(self, stems: list[str], numbers: dict[str, int]) -> Ints:
        columns = np.array([numbers.get(stem, -1) for stem in stems], np.int32)
        if self.n_buckets:
            hashes = np.array([zlib.crc32(stem.encode()) for stem in compress(stems, columns < 0)])
            columns[columns < 0] = len(self.terms) + hashes % self.n_buckets
        return columns

    def names(self, inputs: Inputs) -> list[str]:
        return [*self.terms, *(f"#{bucket}" for bucket in range(self.n_buckets))]

    def as_written(self) -> list[str]:
        """Return the terms with a word in place of each stem."""
        words = dict(zip(self.terms, self.spellings or (), strict=False))
        return [" ".join(words.get(s) or s for s in term.split(" ")) for term in self.terms]

    def parts(self) -> dict[str, Ints]:
        is_pair = np.zeros(self.width, bool)
        is_pair[: len(self.terms)] = [" " in term for term in self.terms]
        return {"words": np.flatnonzero(~is_pair), "pairs": np.flatnonzero(is_pair)}

    def check(self, inputs: Inputs) -> None:
        check_language(self.language)
        require(inputs.has_text and 0 <= self.lead <= 1000, "words without text, or a wrong lead")
        require(0 <= self.n_buckets <= MOST_BUCKETS, "a wrong number of buckets")
        if self.idf is not None:
            require_shape("idf", self.idf, self.width)
            require((self.idf > 0).all(), "an idf is not above 0")


def _among(strings: Sequence[str], others: Sequence[str]) -> Labels:
    return np.array([*map(set(others).__contains__, strings)], bool)


def _readable_pairs(found: Terms, public: Terms, settings: FeatureSettings) -> Ints:
    """Return the numbers of the pairs to keep. One letter says little, so two are always a pair."""
    sequences, members = found.pairs
    is_kept = sequences.n_holders() >= settings.min_pair_count
    if not settings.word_pairs:
        is_kept &= found.letter_pairs()
    if settings.is_private:
        rare = np.flatnonzero(is_kept & (settings.sources.count(sequences) < settings.min_count))
        is_kept[rare] = False
        rare = rare[_among(found.stems, public.stems)[members[rare]].all(axis=1)]
        is_kept[rare] = _among(found.pair_names(rare), public.pair_names())
    return np.flatnonzero(is_kept)


def _spellings(
    texts: Texts, public: Texts, found: Terms, letters: bool, settings: FeatureSettings
) -> dict[str, str]:
    """Return for each stem its commonest word that may be read, or "" if that is the stem."""
    sequences, words = texts.words(letters)
    n_sources = settings.sources.count(sequences)
    is_readable = (n_sources >= settings.min_count) | _among(words, public.words(letters)[1])
    readable = np.flatnonzero(is_readable & (found.stem_of >= 0))
    rising = readable[np.argsort(n_sources[readable], kind="stable")].tolist()
    commonest = {found.stems[found.stem_of[at]]: words[at] for at in rising}
    return {stem: word for stem, word in commonest.items() if word != stem}


def _n_buckets(found: Terms, is_rare: Labels) -> int:
    """Return few enough that about two in five of all words share one with a rare word."""
    n_texts = found.sequences.n_holders()
    n_wanted = BUCKETS_A_WORD * int(is_rare.sum())
    if n_texts[is_rare].sum() <= LEAST_HASHED * n_texts.sum() or n_wanted > 2 * MOST_BUCKETS:
        return 0
    return min(max(n_wanted, LEAST_BUCKETS), MOST_BUCKETS)
