"""What the training rows were like, for `mlf monitor`: sums over rows, and no row."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy import sparse
from scipy.special import expit

from mlf.core.arrays import Floats, Ints, Labels, Matrix, row_batches
from mlf.core.stored import require, require_indices, stored
from mlf.data.dataset import Dataset
from mlf.features.categories import Categories
from mlf.features.featurizer import Featurizer
from mlf.features.numbers import Numbers
from mlf.features.sources import Sources
from mlf.features.terms import Terms
from mlf.features.words import Words
from mlf.measures.moments import Moments, added
from mlf.splits.split import Split

MOST_WATCHED = 1000  # words, and as many categories
LOG_LENGTH = 17  # no text has e to this power characters


@stored("Profile")
@dataclass(frozen=True)
class Profile:
    """The moments of the rows' signs, by their kind.

    Attributes
    ----------
    words
        The commonest of the words that the model may reveal, by their number among its terms.
    categories
        The commonest categories, flags or sparse features, by their column in the data.
    moments
        All are of values from 0 to 1 but those of "standardised", which only serve to report.
    """

    words: Ints
    categories: Ints
    moments: dict[str, Moments]

    @classmethod
    def of(cls, rows: Dataset, featurizer: Featurizer, split: Split, sources: Sources) -> "Profile":
        """Take the masked training rows. With times, the later half stands for them all."""
        rows = featurizer.inputs.select(rows)
        words: Ints = np.zeros(0, np.int32)
        is_fragile = None
        if block := featurizer.words:
            found = block.terms_of(rows.texts or [])
            numbers = block.term_numbers(found.stems)
            words = numbers[_commonest(found.sequences.n_holders() * (numbers >= 0))]
            words.sort()  # or else equally common words would stand as in the first rows
            is_fragile = _known_by_one_source(found, block, sources, featurizer.min_count)
        held = rows.values.indices[rows.values.data > 0]
        n_holders = np.bincount(held, minlength=rows.values.shape[1])
        columns = _category_columns(featurizer)
        profile = cls(words, columns[_commonest(n_holders[columns])], {})

        chosen = np.arange(len(rows))
        if split.times is not None:
            chosen = np.flatnonzero(split.times >= np.median(split.times))
        moments = profile._moments(rows, featurizer, chosen, is_fragile)
        groups_a_row = len(np.unique(split.members[chosen])) / len(chosen)
        moments = {kind: replace(own, groups_a_row=groups_a_row) for kind, own in moments.items()}
        return replace(profile, moments=moments)

    def moments_of(self, rows: Dataset, featurizer: Featurizer) -> dict[str, Moments]:
        """Return the same moments for other rows, as they were read."""
        return self._moments(featurizer.rows(rows), featurizer, np.arange(len(rows)), None)

    def _moments(
        self, rows: Dataset, featurizer: Featurizer, chosen: Ints, is_fragile: Labels | None
    ) -> dict[str, Moments]:
        signs: dict[str, Matrix] = {}
        if featurizer.inputs.has_text:
            lengths = np.array([*map(len, rows.texts or ())])
            signs["length"] = (np.log1p(lengths) / LOG_LENGTH).clip(max=1)
        if block := featurizer.words:
            found = block.terms_of(rows.texts or [])
            numbers = block.term_numbers(found.stems)
            is_unknown = numbers < 0 if is_fragile is None else (numbers < 0) | is_fragile
            signs["unknown words"] = _share_of(found, is_unknown)
            places = np.full(len(block.terms) + 1, -1)  # the last is for the number -1
            places[self.words] = np.arange(len(self.words))
            signs["word"] = found.sequences.counts(places[numbers], len(self.words)) > 0
        signs["category"] = sparse.csr_array(rows.values[:, self.categories] > 0)
        moments = {kind: Moments.of(values[chosen]) for kind, values in signs.items()}
        if numeric := featurizer.numbers:
            batches = row_batches(len(chosen), len(numeric.columns))
            parts = (_number_moments(rows.values[chosen[each]], numeric) for each in batches)
            moments |= reduce(added, parts)
        return moments

    def check(self, featurizer: Featurizer) -> None:
        widths = {"category": len(self.categories)}
        require_indices(
            "the watched categories", self.categories, featurizer.inputs.width, widths["category"]
        )
        n_terms = len(featurizer.words.terms) if featurizer.words else 0
        require_indices("the watched words", self.words, n_terms, len(self.words))
        if featurizer.inputs.has_text:
            widths["length"] = 1
        if featurizer.words:
            widths |= {"unknown words": 1, "word": len(self.words)}
        if numeric := featurizer.numbers:
            kinds = "standardised", "mean", "spread", "missing"
            widths |= dict.fromkeys(kinds, len(numeric.columns))
        require(widths.keys() == self.moments.keys(), "the profile does not fit the features")
        for kind, width in widths.items():
            self.moments[kind].check(width)


def _known_by_one_source(found: Terms, block: Words, sources: Sources, min_count: int) -> Labels:
    """Mark the stems that would be unknown to any row that has them, had it been held out."""
    public = set(block.terms_of(sources.public).stems)
    is_public = np.array([stem in public for stem in found.stems], bool)
    return (sources.count(found.sequences) <= min_count) & ~is_public


def _share_of(found: Terms, is_marked: Labels) -> Floats:
    """Return the share of each text's words that are marked, or NaN if it has none."""
    n_marked = found.sequences.counts(np.where(is_marked, 0, -1), 1).sum(axis=1)
    n_words = np.diff(found.sequences.ends)
    return np.where(n_words > 0, n_marked / n_words.clip(1), np.nan)


def _number_moments(values: Matrix, block: Numbers) -> dict[str, Moments]:
    """Values are squashed, so that a few outliers neither raise an alarm nor hide a change."""
    standardised = (values[:, block.columns].toarray().astype(float) - block.mean) / block.scale
    squashed = expit(2 * standardised)
    return {
        "standardised": Moments.of(standardised),
        "mean": Moments.of(squashed),
        "spread": Moments.of(np.abs(2 * squashed - 1)),
        "missing": Moments.of(np.isnan(standardised)),
    }


def _category_columns(featurizer: Featurizer) -> Ints:
    blocks = (block.columns for block in featurizer.blocks if isinstance(block, Categories))
    return next(blocks, np.zeros(0, np.intp))


def _commonest(counts: Ints) -> Ints:
    order = np.argsort(-counts, kind="stable")[:MOST_WATCHED]
    return order[counts[order] > 0]
