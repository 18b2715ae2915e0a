"""What every classifier in mlf shares: input checks, and the calls that the commands make."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from mlf.arrays import Floats, Labels, Matrix
from mlf.errors import InputError


@dataclass(frozen=True)
class Fold:
    """Rows to train on and rows to validate on. Every fold has the same columns and labels."""

    X_train: Matrix
    Y_train: Labels
    X_valid: Matrix
    Y_valid: Labels


@dataclass(frozen=True)
class Decisions:
    """Predicted label sets; from GFM their expected F; on request each label's score."""

    labels: Labels
    expected_f: Floats | None = None
    scores: Floats | None = None


class Classifier(ClassifierMixin, BaseEstimator):
    """A multi-label classifier. Subclasses write `_fit`, `_decide` and `rules`."""

    # The blocks of features that it wants made beside the usual ones. If it names any, its `fit`
    # takes `blocks`, the columns of each block by name.
    BLOCKS: ClassVar[tuple[str, ...]] = ()

    def fit(self, X: Any, y: Any, *, folds: Sequence[Fold] | None = None) -> Self:
        """Train on features `X` and a 0/1 matrix `y`, each sparse or dense.

        Tuning takes `folds` if they are given, and else makes folds of these rows.
        """
        self._fit(*self._training_arrays(X, y), folds)
        return self

    def predict(self, X: Any) -> NDArray[np.int64]:
        """Return a 0/1 matrix, rows by labels."""
        return self.decide(X).labels.astype(np.int64)

    def decide(
        self, X: Any, rule: str | None = None, *, beta: float | None = None, scores: bool = False
    ) -> Decisions:
        """Predict by `rule` for F_beta; None stands for what the model was trained for."""
        X = self._features(X)
        rules = self.rules()
        if rule is not None and rule not in rules:
            raise InputError(f"this model cannot decode by {rule}; it can by {', '.join(rules)}")
        if beta is not None:
            check_positive("beta", beta)
        return self._decide(X, rule or rules[0], beta, scores)

    def _label_scores(self, X: Any) -> Floats:
        """Return the scores to which the rule "threshold" applies, rows by labels."""
        scores = self.decide(X, "threshold", scores=True).scores
        assert scores is not None
        return scores

    def _fit(self, X: Matrix, Y: Labels, folds: Sequence[Fold] | None) -> None:
        raise NotImplementedError

    def _decide(self, X: Matrix, rule: str, beta: float | None, scores: bool) -> Decisions:
        raise NotImplementedError

    def rules(self) -> tuple[str, ...]:
        """Return the decision rules that this model serves, the one it was trained for first."""
        raise NotImplementedError

    def chosen(self) -> dict[str, Any]:
        """Return what training settled, such as tuned hyperparameters, as JSON values."""
        return {}

    def linear_weights(self) -> tuple[Matrix, NDArray[np.intp]] | None:
        """Return every linear weight vector, one a row, and each row's label (-1 for none)."""
        return None

    def _training_arrays(self, X: Any, y: Any) -> tuple[Matrix, Labels]:
        if y is None:
            raise InputError("training requires y to be passed, but the target y is None")
        X = as_matrix(validate_data(self, X, accept_sparse="csr", dtype=np.float32))
        Y = as_labels(y)
        if len(Y) != X.shape[0]:
            raise InputError(f"X has {X.shape[0]} rows but the labels have {len(Y)}")
        self.classes_ = np.arange(Y.shape[1])
        return X, Y

    def _features(self, X: Any) -> Matrix:
        check_is_fitted(self)
        return as_matrix(validate_data(self, X, accept_sparse="csr", dtype=np.float32, reset=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.single_output = False
        tags.target_tags.multi_output = True
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.multi_label = True
        return tags


def as_matrix(X: Any) -> Matrix:
    """Return `X` as the layers expect it, copying only what has to change."""
    if not sparse.issparse(X):
        return np.ascontiguousarray(X, dtype=np.float32)
    X = sparse.csr_array(X, dtype=np.float32)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def as_labels(y: Any) -> Labels:
    """Return a 0/1 matrix as dense booleans. A vector is a single label."""
    Y = y.toarray() if sparse.issparse(y) else np.asarray(y)
    if Y.ndim == 1:
        Y = Y[:, None]
    if Y.ndim != 2 or Y.shape[1] == 0:
        raise InputError(f"labels must be a 0/1 matrix of rows by labels, not of shape {Y.shape}")
    wrong = (Y != 0) & (Y != 1)
    if wrong.any():
        raise InputError(f"Unknown label type: labels must be 0 or 1, but one is {Y[wrong][0]}")
    return np.ascontiguousarray(Y == 1)


def as_seed(random_state: Any) -> int:
    """Return a whole-number seed as it is, and draw one from None or a `RandomState`."""
    if isinstance(random_state, Integral):
        if int(random_state) < 0:
            raise InputError(f"the seed must be 0 or more, not {random_state}")
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def check_positive(name: str, value: Any, *, whole: bool = False) -> None:
    """Refuse a setting that is not a finite number above zero."""
    if not isinstance(value, Integral if whole else Real) or not 0 < float(value) < np.inf:
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{name} must be {kind} above 0, not {value!r}")


def check_choice(name: str, value: Any, choices: Sequence[Any]) -> None:
    """Refuse a setting that is not one of `choices`."""
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")
