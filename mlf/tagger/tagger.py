"""The model that the commands train: features, label names and a classifier."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.utils.metaestimators import available_if

from mlf.arrays import Floats, Labels, Matrix
from mlf.data.dataset import Dataset
from mlf.errors import InputError
from mlf.estimator import Classifier, Decisions, Fold
from mlf.features.featurizer import Featurizer
from mlf.features.selection import keep_columns, select_words
from mlf.features.views import Kind
from mlf.tagger import lead
from mlf.tagger.memory import as_dataset
from mlf.tuning.folds import N_FOLDS, make_folds


@dataclass(frozen=True)
class Prepared:
    """Training rows as features. Any number of taggers with the same featurizer may fit on it."""

    featurizer: Featurizer
    X: Matrix
    Y: Labels
    label_names: tuple[str, ...]
    valid: tuple[Matrix, Labels] | None
    origin: dict[str, Any]


class Tagger(BaseEstimator):
    """Labels rows of the kind that it was trained on.

    `predict` and `predict_proba` take a list of strings if it was trained on text, a matrix of
    unscaled values if on numbers, and a pandas DataFrame if on named columns of any kind.

    Parameters
    ----------
    classifier, featurizer
        Both are fitted in place.
    keep_words
        Keep this many of the columns that are not dense numbers, by information gain.
    settings
        The training config, for the record.

    Attributes
    ----------
    label_names_
        The name of each column of the predictions.
    """

    def __init__(
        self,
        classifier: Classifier,
        featurizer: Featurizer,
        *,
        keep_words: int | None = None,
        settings: dict[str, Any] | None = None,
    ) -> None:
        self.classifier = classifier
        self.featurizer = featurizer
        self.keep_words = keep_words
        self.settings = settings

    def predict(self, X: Any) -> NDArray[np.int64]:
        """Return a 0/1 matrix, rows by `label_names_`."""
        return self.classifier.predict(self._transform(as_dataset(X, self.featurizer)))

    @available_if(lambda self: hasattr(self.classifier, "predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """Return each label's probability, rows by `label_names_`."""
        return self.classifier.predict_proba(self._transform(as_dataset(X, self.featurizer)))

    @available_if(lambda self: hasattr(self.classifier, "decision_function"))
    def decision_function(self, X: Any) -> Floats:
        """Return each label's score, rows by `label_names_`."""
        return self.classifier.decision_function(self._transform(as_dataset(X, self.featurizer)))

    def _prepare(self, train: Dataset, valid: Dataset | None = None) -> Prepared:
        """Fit a copy of the featurizer on `train`. The tagger itself does not change."""
        if not train.labels.nnz:
            raise InputError("no row has a label", train.source)
        Y = train.Y
        featurizer, X = self._fit_features(train)
        origin = {"data": train.source, "rows": len(train), "data_digest": train.digest}
        if featurizer.reads_text_:
            origin["lead"] = featurizer.lead or 0.0
        held_out = None
        if valid is not None:
            held_out = featurizer.transform(valid), valid.labels_as(train.label_names)
            if not held_out[1].any():
                raise InputError("no row has a label of the training data", valid.source)
            origin["valid_digest"] = valid.digest
        return Prepared(featurizer, X, Y, train.label_names, held_out, origin)

    def _fit_features(self, train: Dataset) -> tuple[Featurizer, Matrix]:
        """Return a fitted copy of the featurizer, with its lead tuned if open, and the features."""
        plain = clone(self.featurizer)
        X = plain.fit_transform(train)
        is_open = plain.lead is None and plain.weighting == "tfidf" and plain.reads_text_
        if not is_open or len(train) < lead.LEAST_ROWS:
            return plain, X
        weighted = clone(plain).set_params(lead=lead.LEAD)
        X_weighted = weighted.fit_transform(train)
        if lead.lead_helps(X, X_weighted, train.Y, self.classifier.n_jobs):
            return weighted, X_weighted
        return plain, X

    def _adopt(self, prepared: Prepared) -> None:
        """Take over the features and choose the words, which is all that `_transform` needs."""
        self.featurizer, self.origin_ = prepared.featurizer, prepared.origin
        self.label_names_ = list(prepared.label_names)
        self.kept_ = self._select(prepared.X, prepared.Y)

    def _fit_prepared(self, prepared: Prepared, **more: Any) -> Self:
        """Train the classifier, tuning on the validation rows if there are any."""
        self._adopt(prepared)
        X, Y = keep_columns(prepared.X, self.kept_), prepared.Y
        folds: Sequence[Fold] | None = None
        if prepared.valid is not None:
            folds = [Fold(X, Y, keep_columns(prepared.valid[0], self.kept_), prepared.valid[1])]
        elif self.kept_ is not None:
            given = self.classifier.get_params(deep=False)
            n_folds, seed = given.get("cv") or N_FOLDS, given.get("random_state") or 0
            folds = make_folds(prepared.X, Y, n_folds, seed)
            folds = [self._select_within(fold) for fold in folds]
        if self.classifier.BLOCKS:
            kinds = self.featurizer.kinds_
            more["blocks"] = {kind.name.lower(): np.flatnonzero(kinds == kind) for kind in Kind}
        self.classifier.fit(X, Y, folds=folds, **more)
        return self

    def _select(self, X: Matrix, Y: Labels) -> Labels | None:
        is_word = self.featurizer.kinds_ != Kind.NUMBERS
        if self.keep_words is None or self.keep_words >= is_word.sum():
            return None
        return select_words(X, Y, is_word, self.keep_words)

    def _select_within(self, fold: Fold) -> Fold:
        """Choose the words anew, or the validation labels would have helped to choose them."""
        kept = self._select(fold.X_train, fold.Y_train)
        X_train, X_valid = keep_columns(fold.X_train, kept), keep_columns(fold.X_valid, kept)
        return Fold(X_train, fold.Y_train, X_valid, fold.Y_valid)

    def _transform(self, data: Dataset) -> Matrix:
        """Return the features as the classifier takes them."""
        return keep_columns(self.featurizer.transform(data), self.kept_)

    def decide(
        self,
        data: Dataset,
        rule: str | None = None,
        *,
        beta: float | None = None,
        scores: bool = False,
    ) -> Decisions:
        return self.classifier.decide(self._transform(data), rule, beta=beta, scores=scores)
