"""Why a row got a label: how far the label's log-odds fall when a word or column is taken away.

This asks a model only for its scores, so it holds for any model and any block of features.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, LabelSets, Matrix, as_matrix, dense
from mlf.data.dataset import Dataset
from mlf.estimator import Classifier
from mlf.features.featurizer import Featurizer
from mlf.features.numbers import Numbers
from mlf.features.terms import word_spans

Explanation: TypeAlias = dict[str, list[tuple[str, float]]]

N_REASONS = 5
LEAST_WEIGHT = 0.001
# Of more parts than the first number, whole groups are taken away, and the weightiest go on.
MOST_PARTS, N_GROUPS, N_KEPT = 256, 128, 32


class Explainer:
    """Explains the predictions of a classifier, or of the one in a `Tagger`.

    A word is taken out of the text. A column is treated as missing, so it takes its `usual` value.
    """

    def __init__(
        self,
        classifier: Classifier,
        label_names: Sequence[str],
        featurizer: Featurizer | None = None,
        features: Callable[[Dataset], Matrix] | None = None,
    ) -> None:
        self.classifier, self.label_names, self.features = classifier, label_names, features
        width = classifier.n_features_in_
        self.usual, self.is_column = np.zeros(width, np.float32), np.full(width, not featurizer)
        if featurizer is None:
            self.names = [*map(str, getattr(classifier, "feature_names_in_", range(width)))]
            return
        self.names, blocks = featurizer.names(), featurizer.columns()
        for name in blocks.keys() & {"numbers", "categories"}:
            self.is_column[blocks[name]] = True
        for block in featurizer.blocks:
            if isinstance(block, Numbers) and not block.standardize:
                self.usual[blocks["numbers"]] = block.mean

    def __call__(
        self, rows: Dataset, X: Matrix, labels: LabelSets, top: int = N_REASONS
    ) -> list[Explanation]:
        """Return for each of the `rows`, whose features are `X`, the reasons for its `labels`."""
        return [
            dict(self._explain(rows.take([at]), X[[at]], labels.indices[start:end], top))
            if end > start
            else {}
            for at, (start, end) in enumerate(pairwise(labels.indptr))
        ]

    def _explain(
        self, row: Dataset, x: Matrix, labels: Ints, top: int
    ) -> Iterator[tuple[str, list[tuple[str, float]]]]:
        text = _Text(row.texts[0] if row.texts and self.features else "")
        shifts = np.where(self.is_column, self.usual - dense(x)[0], 0)
        columns = np.flatnonzero(shifts)
        names = [*text.words, *(self.names[column] for column in columns)]
        without = partial(self._without, row, x, text, columns, shifts[columns])

        def falls(groups: Sequence[Ints]) -> Floats:
            scores = self.classifier.evidence(without([np.zeros(0, np.intp), *groups]), labels)
            return scores[0] - scores[1:]

        parts = np.arange(len(names))
        while len(parts) > MOST_PARTS:
            groups = np.array_split(parts, N_GROUPS)
            ranks = np.argsort(np.argsort(-falls(groups), axis=0), axis=0).min(axis=1)
            parts = np.concatenate([groups[k] for k in np.argsort(ranks, kind="stable")[:N_KEPT]])
        for label, weights in zip(labels, falls(list(parts[:, None])).T, strict=True):
            best = np.argsort(-weights, kind="stable")[:top]
            best = best[weights[best] >= LEAST_WEIGHT]
            reasons = [(names[parts[k]], round(float(weights[k]), 3)) for k in best]
            yield self.label_names[label], reasons

    def _without(
        self,
        row: Dataset,
        x: Matrix,
        text: "_Text",
        columns: Ints,
        shifts: Floats,
        groups: Sequence[Ints],
    ) -> Matrix:
        """Return the row's features without each group. Parts count the words, then `columns`."""
        copies, n_words = np.zeros(len(groups), np.intp), len(text.words)
        if self.features and n_words:
            texts = [text.without(set(group.tolist())) for group in groups]
            X = self.features(replace(row.take(copies), texts=texts))
        else:
            X = x[copies]
        rows, parts = np.repeat(np.arange(len(groups)), [*map(len, groups)]), np.concatenate(groups)
        rows, at = rows[parts >= n_words], parts[parts >= n_words] - n_words
        return as_matrix(X + sparse.csr_array((shifts[at], (rows, columns[at])), shape=X.shape))


class _Text:
    """A text's distinct `words`, whatever their case, each as it was first typed."""

    def __init__(self, text: str) -> None:
        numbers: dict[str, int] = {}
        self.words: list[str] = []
        self.pieces: list[tuple[str, int]] = []  # of the text, with a word's number or -1
        last = 0
        for start, end in word_spans(text):
            word = text[start:end]
            number = numbers.setdefault(word.casefold(), len(numbers))
            if number == len(self.words):
                self.words.append(word)
            self.pieces += [(text[last:start], -1), (word, number)]
            last = end
        self.pieces.append((text[last:], -1))

    def without(self, words: set[int]) -> str:
        return "".join([" " if number in words else piece for piece, number in self.pieces])
