"""Answering a batch of rows: the one way of `mlf predict`, `mlf serve` and a `Tagger`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral

import numpy as np

from mlf.core.arrays import Matrix
from mlf.core.decisions import Decisions
from mlf.core.named_inputs import blank_row, stack_rows
from mlf.data.dataset import Dataset
from mlf.data.predictions import Answers
from mlf.data.tables.cells import shown, suggestion
from mlf.errors import InputError
from mlf.estimator import Classifier, check_target
from mlf.features.featurizer import Featurizer
from mlf.measures.precision import OperatingPoint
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
    recall: Mapping[str, float] | None = None  # the least, for some labels by name
    accept: float | None = None  # the least mean F of the rows that are marked as accepted
    scores: bool = False
    explain: bool = False

    def __post_init__(self) -> None:
        has_cut = (self.top_k, self.threshold, self.precision) != (None, None, None)
        if self.accept is not None:
            check_target("accept", self.accept)
        if self.recall is not None and not isinstance(self.recall, Mapping):
            raise InputError("recall must give a number for each of some labels")
        for target in (self.recall or {}).values():
            check_target("recall", target)
        if (self.accept or self.recall) and (has_cut or self.rule or self.beta):
            name = "accept" if self.accept else "recall"
            cause = f"{name} holds for the model's own decision"
            raise InputError(f"{cause}, so it takes no rule, beta, top_k, threshold or precision")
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
        decisions = self.decide(X, replace(question, scores=True) if question.accept else question)
        lacking, accepted = self._known.lacking(rows, X), None
        if question.accept:
            # The promise is of the model's own labels, on rows that it has something to go by.
            own = self.decide(X, Question(scores=True)) if question.recall else decisions
            accepted = self.classifier.record().accepted(own, question.accept) & ~lacking
            accepted &= (own.labels != decisions.labels).sum(axis=1) == 0
            decisions = decisions if question.scores else replace(decisions, scores=None)
        explanations = self.explainer(rows, X, decisions.labels) if question.explain else None
        return Answers(rows.ids, decisions, explanations, lacking, accepted=accepted)

    def decide(self, X: Matrix, question: Question) -> Decisions:
        """Return the labels, and their scores if those are asked for."""
        if X.shape[0] != 1:
            return self._decide(X, question)
        # NumPy sums a lone row in another order than a batch's, which would show in the last digit.
        return self._decide(stack_rows([X, blank_row(X)]), question).take(np.arange(1))

    def _decide(self, X: Matrix, question: Question) -> Decisions:
        classifier, threshold = self.classifier, question.threshold
        if question.precision is not None:
            threshold = classifier.threshold_for(question.precision).threshold
        if question.recall:
            points = self.recall_points(question.recall).items()
            cut = classifier.with_recall(X, {self.number(name): p.threshold for name, p in points})
        elif question.top_k:
            cut = classifier.top(X, question.top_k)
        elif isinstance(threshold, Mapping):
            cut = classifier.above(X, {self.number(name): t for name, t in threshold.items()})
        elif threshold is not None:
            cut = classifier.above(X, threshold)
        else:
            return classifier.decide(X, question.rule, beta=question.beta, scores=question.scores)
        return cut if question.scores else replace(cut, scores=None)

    def recall_points(self, targets: Mapping[str, float]) -> dict[str, OperatingPoint]:
        """Return for each label the threshold that keeps its recall, and what that costs."""
        record, points = self.classifier.record(), {}
        for name, target in targets.items():
            number = self.number(name)
            try:
                points[name] = record.recall.at(number, target)
            except InputError as error:
                raise InputError(f"label {shown(str(name))}: {error.cause}") from None
        return points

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
