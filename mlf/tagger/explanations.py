"""Why a row got a label: how far the label's log-odds fall when a word or column is taken away.

This asks a model only for its scores, so it holds for any model and any block of features.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from mlf.auto.planned import PlannedClassifier
from mlf.core.arrays import Floats, Ints, LabelSets, Matrix, as_matrix, dense
from mlf.core.named_inputs import map_matrix, matrix_of
from mlf.data.dataset import Dataset
from mlf.estimator import Classifier
from mlf.features.featurizer import Featurizer
from mlf.features.identifiers import identifiers
from mlf.features.numbers import Numbers
from mlf.second_stage.evidence.label_text import LabelText
from mlf.splits.texts import word_spans
from mlf.tagger.python_rows import text_rows

Explanation: TypeAlias = dict[str, list[tuple[str, float]]]

N_REASONS = 5
LEAST_WEIGHT = 0.001
NAME_MATCHED = "(name matched: {})"
# Of more parts than the first number, whole groups are taken away, and the weightiest go on.
MOST_PARTS, N_GROUPS, N_KEPT = 256, 128, 32
# A text of more characters than this is searched in an excerpt: its opening and some passages.
LONG_TEXT, OPENING = 4000, 1500
# The words found there are weighed in the whole text: as many as keep to so many characters.
MOST_CHARACTERS, LEAST_WEIGHED = 2_000_000, 8
_PASSAGE = re.compile(r".{1,60}(?:\s|\Z)|.{1,60}", re.DOTALL)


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
        self.words = featurizer.words if featurizer else None
        self.masks = featurizer is not None and featurizer.masks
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
        text = row.texts[0] if row.texts and self.features else ""
        whole = _Parts(self, row, x, text, labels)
        if len(text) <= LONG_TEXT:
            parts = whole.narrowed()
        else:
            excerpt = _Parts(self, row, x, whole.excerpt(text), labels)
            found = excerpt.narrowed()
            found = found[_best_first(excerpt.falls(list(found[:, None])))]
            parts = whole.same_as(excerpt, found)[
                : max(LEAST_WEIGHED, MOST_CHARACTERS // len(text))
            ]
        for label, weights in zip(labels, whole.falls(list(parts[:, None])).T, strict=True):
            best = np.argsort(-weights, kind="stable")[:top]
            best = best[weights[best] >= LEAST_WEIGHT]
            reasons = [(whole.names[parts[k]], round(float(weights[k]), 3)) for k in best]
            if len(named := self._name_in(whole, label)):
                words = " ".join(whole.names[part] for part in named[:8])
                fall = round(float(whole.falls([named])[0, labels == label][0]), 3)
                if fall >= LEAST_WEIGHT:
                    matched = NAME_MATCHED.format(words), fall
                    reasons = [*reasons[: max(top - 1, 1)], matched][:top]
            yield self.label_names[label], reasons

    def _name_in(self, parts: "_Parts", label: int) -> Ints:
        """Return the words of a row that make up a name of the label, if the model looks for it."""
        if not isinstance(self.classifier, PlannedClassifier) or not self.words:
            return np.zeros(0, np.intp)
        model: Any = self.classifier.without_encoder()
        matchers = [getattr(member.model, "text", None) for member in model.first.members]
        for each in (*model.evidence, *matchers):
            if isinstance(each, LabelText) and len(own := each.whole_names(parts.matrix, label)):
                return np.flatnonzero(self.words(text_rows(parts.text.words))[:, own].sum(axis=1))
        return np.zeros(0, np.intp)


class _Parts:
    """What can be taken from one row: the distinct words of `text`, and then its columns."""

    def __init__(
        self, explainer: Explainer, row: Dataset, x: Matrix, text: str, labels: Ints
    ) -> None:
        self.classifier, self.features = explainer.classifier, explainer.features
        self.row, self.x, self.text, self.labels = row, x, _Text(text, explainer.masks), labels
        self.matrix = matrix_of(x)
        shifts = np.where(explainer.is_column, explainer.usual - dense(self.matrix)[0], 0)
        self.columns = np.flatnonzero(shifts)
        self.shifts = shifts[self.columns]
        self.names = [*self.text.words, *(explainer.names[column] for column in self.columns)]

    def falls(self, groups: Sequence[Ints]) -> Floats:
        """Return groups of parts by labels: how far the evidence falls without the group."""
        X = self._without([np.zeros(0, np.intp), *groups])
        scores = self.classifier.evidence(X, self.labels)
        return scores[0] - scores[1:]

    def narrowed(self) -> Ints:
        """Return the parts that are worth weighing one by one."""
        return _narrow(len(self.names), MOST_PARTS, self.falls)

    def excerpt(self, text: str) -> str:
        """Return the opening, and the passages that by themselves speak most for the labels."""
        passages = _PASSAGE.findall(text)
        n_first = np.searchsorted(np.cumsum([*map(len, passages)]), OPENING)
        opening, rest = passages[:n_first], passages[n_first:]

        def alone(groups: Sequence[Ints]) -> Floats:
            texts = ["".join(rest[at] for at in group) for group in groups]
            return self.classifier.evidence(self._with_texts(texts), self.labels)

        return "".join([*opening, *(rest[at] for at in sorted(_narrow(len(rest), N_KEPT, alone)))])

    def same_as(self, other: "_Parts", parts: Ints) -> Ints:
        """Return the numbers that these `parts` of an excerpt have here, if they are here."""
        numbers = [self.text.numbers.get(word.casefold(), -1) for word in other.text.words]
        own = np.array([*numbers, *range(len(self.text.words), len(self.names))], np.intp)[parts]
        return own[own >= 0]

    def _with_texts(self, texts: list[str]) -> Matrix:
        assert self.features
        return self.features(replace(self.row.take(np.zeros(len(texts), np.intp)), texts=texts))

    def _without(self, groups: Sequence[Ints]) -> Matrix:
        if n_words := len(self.text.words):
            X = self._with_texts([self.text.without(set(group.tolist())) for group in groups])
        else:
            X = self.x[np.zeros(len(groups), np.intp)]
        rows, parts = np.repeat(np.arange(len(groups)), [*map(len, groups)]), np.concatenate(groups)
        rows, at = rows[parts >= n_words], parts[parts >= n_words] - n_words
        shifts = sparse.csr_array((self.shifts[at], (rows, self.columns[at])), shape=X.shape)
        return map_matrix(lambda matrix: as_matrix(matrix + shifts), X)


def _narrow(n_parts: int, most: int, weigh: Callable[[Sequence[Ints]], Floats]) -> Ints:
    """Return at most so many parts: those of the groups that weigh most for some label."""
    parts = np.arange(n_parts)
    while len(parts) > most:
        groups = np.array_split(parts, min(N_GROUPS, len(parts)))
        parts = np.concatenate([groups[k] for k in _best_first(weigh(groups))[:N_KEPT]])
    return parts


def _best_first(weights: Floats) -> Ints:
    """Order the rows of `weights`: each label's best, then each one's second, and so on."""
    ranks = np.argsort(np.argsort(-weights, axis=0), axis=0).min(axis=1)
    return np.argsort(ranks, kind="stable")


def _spans(text: str, masks: bool) -> Iterator[tuple[int, int]]:
    last = 0
    for start, end, _ in identifiers(text) if masks else ():
        yield from ((last + first, last + stop) for first, stop in word_spans(text[last:start]))
        yield start, end
        last = end
    yield from ((last + first, last + stop) for first, stop in word_spans(text[last:]))


class _Text:
    """A text's distinct `words`, whatever their case, each as it was first typed.

    Where the model `masks` identifiers, each is one word.
    """

    def __init__(self, text: str, masks: bool) -> None:
        self.numbers: dict[str, int] = {}
        self.words: list[str] = []
        self.pieces: list[tuple[str, int]] = []  # of the text, with a word's number or -1
        last = 0
        for start, end in _spans(text, masks):
            word = text[start:end]
            number = self.numbers.setdefault(word.casefold(), len(self.words))
            if number == len(self.words):
                self.words.append(word)
            self.pieces += [(text[last:start], -1), (word, number)]
            last = end
        self.pieces.append((text[last:], -1))

    def without(self, words: set[int]) -> str:
        return "".join([" " if number in words else piece for piece, number in self.pieces])
