"""Answering a batch of rows: the one way of `mlf predict`, `mlf serve` and a `Tagger`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral

import numpy as np
from scipy import sparse

from mlf.core.arrays import Matrix
from mlf.core.decisions import Decisions
from mlf.data.dataset import Dataset
from mlf.data.predictions import Answers
from mlf.data.tables.cells import shown, suggestion
from mlf.errors import InputError
from mlf.estimator import Classifier
from mlf.features.featurizer import Featurizer
from mlf.tagger.explanations import Explainer
from mlf.tagger.known_features import KnownFeatures


@dataclass(frozen=True, kw_only=True)
class Question:
    """Which labels to give, and what beside them. `rule` and `beta` are for the model's own."""

    rule: str | None = None
    beta: float | None = None
    top_k: int | None = None
    threshold: float | Mapping[str, float] | None = None  # for all labels, or for some by name
    precision: float | None = None
    scores: bool = False
    explain: bool = False

    def __post_init__(self) -> None:
        if self.threshold is not None and self.precision is not None:
            raise InputError("give a threshold or a precision, not both")
        if self.top_k is None:
            return
        if self.threshold is not None or self.precision is not None:
            raise InputError("give top_k, or a threshold or precision, not both")
        if isinstance(self.top_k, bool) or not isinstance(self.top_k, Integral) or self.top_k < 1:
            raise InputError(f"top_k must be a whole number from 1, not {self.top_k!r:.40}")


@dataclass(frozen=True)
class Answerer:
    """A classifier with its labels' names and, if it is a tagger's, with what makes its features.

    It keeps what it has worked out about the model, so make one for many batches.
    """

    classifier: Classifier
    label_names: Sequence[str]
    featurizer: Featurizer | None = None
    features: Callable[[Dataset], Matrix] | None = None

    def __call__(self, rows: Dataset, X: Matrix, question: Question) -> Answers:
        """Return all that is written for the `rows`, whose features are `X`."""
        decisions, explanations = self.decide(X, question), None
        if question.explain:
            explanations = self.explainer(rows, X, decisions.labels)
        return Answers(rows.ids, decisions, explanations, self._known.lacking(rows, X))

    def decide(self, X: Matrix, question: Question) -> Decisions:
        """Return the labels, and their scores if those are asked for."""
        if X.shape[0] != 1:
            return self._decide(X, question)
        # NumPy sums a lone row in another order than a batch's, which would show in the last digit.
        if sparse.issparse(X):
            X = sparse.csr_array((X.data, X.indices, X.indptr[[0, 1, 1]]), (2, X.shape[1]))
        else:
            X = np.vstack([X, np.zeros_like(X)])
        return self._decide(X, question).take(np.arange(1))

    def _decide(self, X: Matrix, question: Question) -> Decisions:
        classifier, threshold = self.classifier, question.threshold
        if question.precision is not None:
            threshold = classifier.threshold_for(question.precision).threshold
        if question.top_k:
            cut = classifier.top(X, question.top_k)
        elif isinstance(threshold, Mapping):
            cut = classifier.above(X, {self.number(name): t for name, t in threshold.items()})
        elif threshold is not None:
            cut = classifier.above(X, threshold)
        else:
            return classifier.decide(X, question.rule, beta=question.beta, scores=question.scores)
        return cut if question.scores else replace(cut, scores=None)

    def number(self, label: str) -> int:
        """Return the column of a label that a user names."""
        if (name := str(label)) not in self._numbers:
            raise InputError(f"no label {shown(name)}{suggestion(name, self.label_names)}")
        return self._numbers[name]

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.classifier, self.label_names, self.featurizer, self.features)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.label_names)}

    @cached_property
    def _known(self) -> KnownFeatures:
        return KnownFeatures(self.classifier.n_features_in_, self.featurizer)
