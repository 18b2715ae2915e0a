"""From rows as read to the matrix that models take. Everything is fitted on training rows."""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from mlf.arrays import Matrix
from mlf.data.dataset import Dataset, align, move_columns
from mlf.data.limits import MAX_VALUE
from mlf.data.tables.cells import folded, shown
from mlf.errors import InputError
from mlf.estimator import as_matrix, check_choice, check_positive
from mlf.features.views import Kind
from mlf.features.words import STOP_WORDS, check_language, count_terms

# Past this many numbered features, only those that the training rows use get a column.
MAX_UNUSED_WIDTH = 2**20


class Featurizer(BaseEstimator):
    """Terms of the text, weighted, followed by the other columns.

    Parameters
    ----------
    language : the stemmer's language, or "none". Stop words are dropped in English only.
    weighting : "tfidf" is (1 + log count) × idf with each text at unit length; or "counts".
    lead : how many extra times a text's first word counts, fading over the next ones. None is 0.
    word_pairs : whether neighbouring words are terms too.
    min_count, min_pair_count : how many training texts must hold a word, and a pair.
    standardize : whether dense numeric columns get mean 0 and variance 1.

    Attributes
    ----------
    kinds_ : (n_features,) each column's `Kind`.
    """

    def __init__(
        self,
        *,
        language: str = "english",
        weighting: str = "tfidf",
        lead: float | None = None,
        word_pairs: bool = False,
        min_count: int = 1,
        min_pair_count: int = 2,
        standardize: bool = True,
    ) -> None:
        self.language = language
        self.weighting = weighting
        self.lead = lead
        self.word_pairs = word_pairs
        self.min_count = min_count
        self.min_pair_count = min_pair_count
        self.standardize = standardize

    def fit(self, data: Dataset) -> Self:
        """Learn the vocabulary, the idf, and each column's mean and scale."""
        self.fit_transform(data)
        return self

    def fit_transform(self, data: Dataset) -> Matrix:
        """Fit, and return the features of the same rows."""
        check_language(self.language)
        check_choice("weighting", self.weighting, ("tfidf", "counts"))
        check_positive("min_count", self.min_count, whole=True)
        check_positive("min_pair_count", self.min_pair_count, whole=True)
        counts = self._fit_text(data)
        values = self._fit_values(data)
        words = [Kind.PAIRS if " " in term else Kind.WORDS for term in self.terms_]
        others = np.where(self.scaled_, Kind.NUMBERS, Kind.CATEGORIES)
        self.kinds_ = np.concatenate([words, others]).astype(np.int8)
        if not len(self.kinds_):
            raise InputError("there is no text and no feature to learn from", data.source)
        return self._join(counts, values)

    def transform(self, data: Dataset) -> Matrix:
        """Return the features. Words, categories and indices unseen in training are left out."""
        counts = None
        if self.reads_text_:
            if data.texts is None:
                raise InputError("the model needs text, and there is none", data.source)
            counts = align(*self._count(data.texts), self.terms_)
        return self._join(counts, self._select(data))

    def names(self) -> list[str]:
        """Return each feature's name: a term, a column's name or an index."""
        return [
            *self.terms_,
            *(map(str, self.indices_) if self.columns_ is None else self.columns_),
        ]

    def _count(self, texts: list[str]) -> tuple[Matrix, list[str]]:
        stop_words, lead = set(self.stop_words_), self.lead or 0.0
        return count_terms(texts, self.language, stop_words, pairs=self.word_pairs, lead=lead)

    def _fit_text(self, data: Dataset) -> Matrix:
        self.reads_text_ = data.texts is not None
        self.stop_words_ = sorted(STOP_WORDS) if data.texts and self.language == "english" else []
        self.terms_: list[str] = []
        if data.texts is None:
            return None
        counts, terms = self._count(data.texts)
        held = np.bincount(counts.indices, minlength=len(terms)).tolist()
        least = (self.min_count, self.min_pair_count)
        kept = (t for t, n in zip(terms, held, strict=True) if n >= least[" " in t])
        self.terms_ = sorted(kept, key=lambda term: (" " in term, term))
        counts = align(counts, terms, self.terms_)
        n_texts = np.bincount(counts.indices, minlength=len(self.terms_))
        self.idf_ = (1 + np.log((1 + len(data)) / (1 + n_texts))).astype(np.float32)
        return counts

    def _fit_values(self, data: Dataset) -> Matrix:
        self.layout_ = replace(data.layout, categories=data.layout.categories or ())
        self.columns_ = data.columns
        self.first_index_, self.n_inputs_ = (
            data.first_index,
            data.values.shape[1] - data.first_index,
        )
        if data.columns is None:
            wide = self.n_inputs_ > MAX_UNUSED_WIDTH
            stop = data.values.shape[1]
            self.indices_ = (
                np.unique(data.values.indices) if wide else np.arange(data.first_index, stop)
            )
        values = self._select(data)
        n_rows, width = values.shape
        self.dense_ = values.nnz > n_rows * width / 2
        self.scaled_ = np.zeros(width, dtype=bool)
        if self.dense_ or data.dense:
            self.scaled_[values.indices[(values.data != 1) & ~np.isnan(values.data)]] = True
        block = np.ma.masked_invalid(values[:, self.scaled_].toarray())
        self.mean_ = block.mean(axis=0).filled(0)
        spread = block.std(axis=0).filled(0)
        self.scale_ = np.where(spread > 1e-12 * np.abs(self.mean_), spread, 1.0)
        return values

    def _select(self, data: Dataset) -> Matrix:
        """Return the training data's columns, matched by name or by index."""
        if self.columns_ == ():
            return sparse.csr_array((len(data), 0))
        if (self.columns_ is None) != (data.columns is None):
            trained = "numbered features" if self.columns_ is None else "named columns"
            raise InputError(f"the model was trained on {trained}, unlike these", data.source)
        if self.columns_ is None:
            places = np.searchsorted(self.indices_, data.values.indices)
            seen = np.append(self.indices_, -1)[places] == data.values.indices
            return move_columns(data.values, np.where(seen, places, -1), len(self.indices_))
        if data.columns == self.columns_:
            return data.values
        spelling = {folded(name): name for name in self.columns_}
        spelling |= {name: name for name in self.columns_}
        names = [spelling.get(n) or spelling.get(folded(n), n) for n in data.columns or ()]
        there = {*names, *(self.layout_.categories or ())} if data.layout.features else set()
        for name in self.layout_.features:
            if name not in there:
                raise InputError(f"there is no feature column {shown(name)}", data.source)
        return align(data.values, names, self.columns_)

    def _join(self, counts: Matrix, values: Matrix) -> Matrix:
        values = self._scale(values)
        if counts is None:
            return as_matrix(values.toarray() if self.dense_ or self.scaled_.all() else values)
        if self.weighting == "tfidf":
            counts.data = (1 + np.log(counts.data)) * self.idf_[counts.indices]
            lengths = np.sqrt(counts.power(2).sum(axis=1))
            counts.data /= np.repeat(lengths, np.diff(counts.indptr))
        return as_matrix(sparse.hstack([counts, values], "csr") if values.shape[1] else counts)

    def _scale(self, values: Matrix) -> Matrix:
        """Standardise the dense columns. A missing value is their mean, and 0 elsewhere."""
        given = move_columns(values, values.indices, values.shape[1])  # a copy, with 32-bit indices
        given.data[np.isnan(given.data) | self.scaled_[given.indices]] = 0
        given.eliminate_zeros()
        if not self.scaled_.any():
            return given
        block = values[:, self.scaled_].toarray()
        block = np.where(np.isnan(block), self.mean_, block)
        if self.standardize:
            block = np.clip((block - self.mean_) / self.scale_, -MAX_VALUE, MAX_VALUE)
        scaled = sparse.csr_array(block)
        columns = np.flatnonzero(self.scaled_)[scaled.indices]
        return given + move_columns(scaled, columns, values.shape[1])
