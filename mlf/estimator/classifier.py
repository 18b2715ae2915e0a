"""What every classifier in mlf shares: input checks, and the calls that the commands make."""

from collections.abc import Mapping, Sequence
from inspect import signature
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from mlf.config.options import BETA
from mlf.config.registry import all_options
from mlf.core.arrays import (
    Floats,
    Ints,
    LabelSets,
    Matrix,
    as_labels,
    as_matrix,
    dense,
    keep_columns,
)
from mlf.core.decisions import Decisions
from mlf.core.label_rules import LabelRules
from mlf.core.named_inputs import Features, NamedInputs, blank_row, matrix_of
from mlf.core.stored import require, require_shape
from mlf.errors import InputError
from mlf.measures.sets import weighted_score
from mlf.splits.building import as_weights, build_split, per_row
from mlf.splits.examples import Examples
from mlf.splits.repeats import equal_rows
from mlf.system.memory import require_memory
from mlf.system.scikit import BaseEstimator, ClassifierMixin, check_is_fitted, clone

NEEDS_TEXT = "an encoder reads texts; in Python, give them to a Tagger that holds this classifier"


class Classifier(ClassifierMixin, BaseEstimator):
    """A multi-label classifier. Subclasses write `_fit`, `_decide` and `rules`."""

    # The blocks of features that it wants made beside the usual ones. The `Examples` that it
    # trains on name the columns of each.
    BLOCKS: ClassVar[tuple[str, ...]] = ()

    READS_LABELS: ClassVar[bool] = False  # whether the labels' own names are of use to it
    CELL_BYTES: ClassVar[float] = 16  # of memory, for each row and label, in training

    # `fit` takes it among its other keywords, where scikit-learn's routing would not find it.
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"sample_weight": None}

    classes_: Ints
    n_features_in_: int

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        **more: Any,
    ) -> Self:
        """Train on features `X` and a 0/1 matrix `y`, each sparse or dense.

        Parameters
        ----------
        groups
            A value for each row. Rows with the same one are held out together, as equal rows are.
        times
            A number or a date for each row. Held-out rows are later than those trained on.
        more
            The model's own keywords. Among them is `sample_weight`, how much each row counts, for
            BR, `auto`, the tree and encoders.
        """
        if y is None:
            raise InputError("training requires y to be passed, but the target y is None")
        features = self._checked(X)
        Y, weights = as_labels(y), more.pop("sample_weight", None)
        if Y.shape[0] != features.shape[0]:
            raise InputError(f"X has {features.shape[0]} rows but the labels have {Y.shape[0]}")
        self.check_takes(weights is not None, False)
        if weights is not None and not (counts := as_weights(weights, Y.shape[0]) > 0).all():
            told = (
                None if each is None else per_row(each, "groups and times", len(counts))[counts]
                for each in (groups, times, weights)
            )
            features, Y, (groups, times, weights) = features[counts], Y[counts], told
            if np.isin(Y.sum(axis=0), (0, Y.shape[0])).all():
                raise InputError("sample_weight leaves rows of one class alone")
        split = build_split(Y, equal_rows(features), groups, times, weights)
        self._start_fit(Examples(features, split), (), more)
        return self

    def fit_examples(self, examples: Examples, others: Sequence[Self] = (), **more: Any) -> Self:
        """Train on rows whose `Split` is built already, and train `others` too.

        Those differ only in their measure or their decision rule. They share what work they can,
        and each ends up as if it had been trained alone.
        """
        for each in (self, *others):
            each._checked(examples.X)
        self._start_fit(examples, others, more)
        return self

    def _checked(self, X: Features) -> Features:
        self.check_settings()
        if isinstance(X, NamedInputs):  # which only a tagger makes
            self.n_features_in_ = X.shape[1]
            return X
        return self._validated(X)

    def _validated(self, X: ArrayLike, **checks: object) -> Matrix:
        from sklearn.utils.validation import validate_data  # slow to import

        return as_matrix(validate_data(self, X, accept_sparse="csr", dtype=np.float32, **checks))

    def _start_fit(self, examples: Examples, others: Sequence[Self], more: dict[str, Any]) -> None:
        X, split = matrix_of(examples.X), examples.split
        self.check_takes(split.weights is not None, split.unknown is not None)
        self.check_memory(X.nnz if sparse.issparse(X) else X.size, split.Y, X.shape[1])
        for each in (self, *others):
            each.classes_ = np.arange(split.Y.shape[1])
        self._fit_together([self, *others], examples, **more)

    def _fit_together(self, group: Sequence[Self], examples: Examples, **more: Any) -> None:
        """Train the `group`, whose first is this classifier. Write it to share work."""
        for each in group:
            each._fit(examples, **more)

    def takes(self) -> tuple[str, ...]:
        """Return which of "weights", "partial labels" and "a taxonomy" it can train with."""
        return ()

    def check_takes(self, weights: bool, partial: bool, taxonomy: bool = False) -> None:
        """Refuse what this model would ignore, and say which models take it."""
        for is_given, name, takers in (
            (weights, "weights", "BR (train-br), auto, the label tree and encoders"),
            (partial, "partial labels", "BR (train-br), auto, the label tree and encoders"),
            (taxonomy, "a taxonomy", "auto, the label tree and encoders"),
        ):
            if is_given and name not in self.takes():
                keyword = " (sample_weight)" * (name == "weights")
                raise InputError(f"this model cannot use {name}{keyword}; {takers} can")

    def predict(self, X: Any) -> NDArray[np.int64]:
        """Return a 0/1 matrix, rows by labels."""
        return self.decide(X).labels.toarray().astype(np.int64)

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the F-measure that it was trained for: instance-F1, unless it says otherwise."""
        truth, predicted = as_labels(y), self.decide(X).labels
        if truth.shape != predicted.shape:
            raise InputError(f"labels of shape {truth.shape}, not {predicted.shape}")
        return self.measure(truth, predicted, sample_weight)

    def measure(self, truth: LabelSets, predicted: LabelSets, weights: ArrayLike | None) -> float:
        """Return the F-measure that it was trained for, of any predictions."""
        n_rows = truth.shape[0]
        score = weighted_score(self._metric(), truth, predicted, getattr(self, "beta", 1.0))
        return score(np.ones(n_rows) if weights is None else as_weights(weights, n_rows))

    def _metric(self) -> str:
        return getattr(self, "metric", "instance-f1")

    def decide(
        self, X: Any, rule: str | None = None, *, beta: float | None = None, scores: bool = False
    ) -> Decisions:
        """Predict by `rule` for F_beta; None stands for what the model was trained for."""
        X = self._features(X)
        rules = self.rules()
        if rule is not None and rule not in rules:
            raise InputError(f"this model cannot decode by {rule}; it can by {', '.join(rules)}")
        if beta is not None:
            BETA.values(beta)
        rule, own = rule or rules[0], getattr(self, "beta", 1.0)
        if beta not in (None, own) and not rule.startswith("gfm"):
            cause = f"this model was trained for beta {own:g}, and the rule {rule} takes no other"
            by_gfm = "decode by gfm, " * ("gfm" in rules)
            raise InputError(f"{cause}; {by_gfm}set a threshold or retrain")
        if not X.shape[0]:  # one blank row shows what the parts of an answer look like
            return self._decide(blank_row(X), rule, beta, scores).take(np.arange(0))
        return self._decide(X, rule, beta, scores)

    def above(self, X: Any, threshold: float | Mapping[int, float]) -> Decisions:
        """Predict the labels whose score is above `threshold`, with scores.

        A mapping holds thresholds by label number. Other labels keep the model's own decision.
        """
        if not isinstance(threshold, Mapping):
            self._check_threshold(threshold)
            scores: Any = self.decide(X, "threshold", scores=True).scores
            return self._by_the_rules(scores > threshold, scores)
        for label, limit in threshold.items():
            self._check_threshold(limit)
            if not (isinstance(label, Integral) and 0 <= int(label) < len(self.classes_)):
                raise InputError(f"no label has the number {label!r:.40}")
        own, named = self.decide(X, scores=True), np.array(list(threshold), np.intp)
        if (scores := own.scores) is None:
            raise InputError("this model gives no scores to set a threshold on")
        passing = _above(scores, named, np.array(list(threshold.values())))
        others = keep_columns(own.labels, ~np.isin(self.classes_, named))
        return self._by_the_rules((others + passing).sorted_indices(), scores)

    def _by_the_rules(self, labels: Matrix, scores: Matrix) -> Decisions:
        found, rules = Decisions(labels, None, scores), self._label_rules()
        return Decisions(rules.mended(found.labels, scores), None, scores) if rules else found

    def _label_rules(self) -> LabelRules | None:
        return getattr(self._decoded()[1], "rules", None)

    def _check_threshold(self, threshold: float) -> None:
        is_margin = hasattr(self, "decision_function")
        is_number = isinstance(threshold, Real) and np.isfinite(threshold)
        if not (is_number and (is_margin or 0 <= threshold <= 1)):
            allowed = "a finite number" if is_margin else "a probability from 0 to 1"
            raise InputError(f"the threshold must be {allowed}, not {threshold!s:.40}")

    def with_recall(self, X: Any, thresholds: Mapping[int, float]) -> Decisions:
        """Predict as `decide` does with scores, and add the labels scored above their threshold.

        Such a label prevails over a rival.
        """
        own, named = self.decide(X, scores=True), np.array(list(thresholds), np.intp)
        added = _above(own.scores, named, np.array(list(thresholds.values())))
        labels = (own.labels + added).sorted_indices()
        if rules := self._label_rules():
            is_named = keep_columns(labels, np.isin(self.classes_, named))
            labels = rules.mended(labels, own.scores + 2 * is_named)
        return Decisions(labels, None, own.scores)

    def threshold_for(self, precision: float) -> Any:
        """Return the `OperatingPoint` above which the micro precision is at least this.

        That holds at 90% confidence. A model from before format 5 has only a point estimate.
        """
        check_is_fitted(self)
        check_target("precision", precision)
        record, curve = self._validation()
        if curve and not record:
            return curve.at(precision)
        return self.record().for_precision(precision)

    @property
    def has_record(self) -> bool:
        return self._validation()[0] is not None

    def record(self) -> Any:
        """Return the `HeldOutRecord`, from which every promise is made."""
        check_is_fitted(self)
        if (record := self._validation()[0]) is None:
            cause = "the model has no record of held-out rows, as it is from an older mlf or was"
            raise InputError(f"{cause} trained without validation; refit it, or set a threshold")
        return record

    def evidence(self, X: Any, labels: Ints) -> Floats:
        """Return rows by these `labels`: log-odds before calibration, or else the margin."""
        model, decoder = self._decoded()
        if decoder is None:
            return self._label_scores(X)[:, labels]
        return decoder.log_odds(model, self._features(X), labels)

    def settled(self) -> tuple[Self, dict[str, Any]]:
        """Return an untrained copy, and keywords for its `fit`, that repeat what was chosen."""
        copy = clone(self)
        # A model file must not decide where new data are sent.
        addresses = [key for key in copy.get_params() if key.endswith("scheduler")]
        return copy.set_params(**dict.fromkeys(addresses)), {}

    def _decoded(self) -> tuple[Any, Any]:
        """Return the trained distribution and its `Decoder`, if it has those."""
        return getattr(self, "model_", None), getattr(self, "decoder_", None)

    def _validation(self) -> tuple[Any, Any]:
        """Return the held-out record, and the precision curve that an older file has instead."""
        decoder = self._decoded()[1]
        return (decoder.record, decoder.curve) if decoder else (None, None)

    def top(self, X: Any, k: int) -> Decisions:
        """Predict each row's `k` best labels, which stand in `labels` best first, with scores.

        Under a taxonomy's rules a label comes after its parents, and there may be fewer.
        """
        scores = self.decide(X, scores=True).scores
        if scores is None:
            raise InputError("this model gives no scores to rank the labels by")
        if rules := self._label_rules():
            ranked = Decisions.best(scores, scores.shape[1]).labels
            return Decisions(rules.best(ranked, k), None, scores)
        return Decisions.best(scores, k)

    def _label_scores(self, X: Any) -> Floats:
        """Return the scores to which the rule "threshold" applies, rows by labels."""
        return dense(self.decide(X, "threshold", scores=True).scores)

    def _fit(self, examples: Examples) -> None:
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

    @property
    def reads_tokens(self) -> bool:
        """Whether the trained model needs the tokens of texts, which only a tagger makes."""
        return getattr(self._decoded()[0], "reads_tokens", False)

    def feature_settings(self) -> dict[str, Any]:
        """Return the settings of features that follow from its own, such as an encoder's tokens."""
        return {}

    def memory_needed(self, n_entries: int, Y: LabelSets, n_features: int) -> float:
        """Return the bytes that training may take, roughly, if `X` has so many entries.

        They go to the folds' copies of `X`, to weights, and to scores of rows by labels.
        """
        row_size, n_labels = n_entries / Y.shape[0], Y.shape[1]
        n_weights = min(n_labels * n_features, 4 * row_size * Y.nnz)
        return 90.0 * n_entries + 40.0 * n_weights + self.CELL_BYTES * Y.shape[0] * n_labels

    def check_memory(self, n_entries: int, Y: LabelSets, n_features: int) -> None:
        """Refuse to train on data for which the machine or the job's limit is too small."""
        work = f"training on {Y.shape[0]:,} rows and {Y.shape[1]:,} labels"
        advice = "train on fewer rows or features"
        if self.CELL_BYTES:
            advice = "for many labels, use mlf train --model tree (in Python, mlf.LabelTree)"
        require_memory(self.memory_needed(n_entries, Y, n_features), work, advice)

    def check_settings(self) -> None:
        """Refuse parameters that are wrong, or that do not go together."""
        check_parameters(self)

    def check(self) -> None:
        """Test a loaded model, as mlf.core.stored describes. Subclasses add their own fields."""
        self.check_settings()
        require_shape("the labels", self.classes_, None)
        require((self.classes_ == np.arange(len(self.classes_))).all(), "labels are out of order")
        require(isinstance(self.n_jobs, int | None) and self.n_jobs != 0, "a wrong number of jobs")
        require(self.n_features_in_ > 0 or self.reads_tokens, "there are no features")
        if hasattr(self, "feature_names_in_"):
            require_shape("the features' names", self.feature_names_in_, self.n_features_in_)
            require(set(map(type, self.feature_names_in_)) == {str}, "a feature's name is no text")

    def _features(self, X: Any) -> Features:
        check_is_fitted(self)
        if isinstance(X, NamedInputs):
            return X
        if self.reads_tokens:
            raise InputError(NEEDS_TEXT)
        is_sparse = isinstance(X, sparse.csr_array)
        is_plain = is_sparse or (type(X) is np.ndarray and not hasattr(self, "feature_names_in_"))
        is_ready = is_plain and X.dtype == np.float32 and X.shape[1:] == (self.n_features_in_,)
        if is_ready and np.isfinite(X.data if is_sparse else X).all():
            return as_matrix(X)  # scikit-learn's checks would take longer than tagging one text
        return self._validated(X, reset=False, ensure_min_samples=0)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.single_output = False
        tags.target_tags.multi_output = True
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.multi_label = True
        return tags


def _above(scores: Matrix, labels: Ints, limits: Floats) -> LabelSets:
    """Return where each of these `labels` is scored above its limit."""
    rows, at = np.nonzero(dense(scores[:, labels]) > limits.astype(scores.dtype))
    return sparse.csr_array((np.ones(len(at), bool), (rows, labels[at])), shape=scores.shape)


def check_target(name: str, target: Any) -> None:
    """Refuse what cannot be the target of a promise."""
    if isinstance(target, bool) or not isinstance(target, Real) or not 0 < float(target) <= 1:
        raise InputError(f"{name} must be above 0 and at most 1, not {target!s:.40}")


def as_seed(random_state: Any) -> int:
    """Return a whole-number seed as it is, and draw one from None or a `RandomState`."""
    if isinstance(random_state, Integral):
        if int(random_state) < 0:
            raise InputError(f"the seed must be 0 or more, not {random_state}")
        return int(random_state)
    from sklearn.utils import check_random_state  # slow to import

    return int(check_random_state(random_state).randint(2**31 - 1))


def check_parameters(estimator: BaseEstimator) -> None:
    """Refuse a parameter's value that the option of its name does not allow."""
    options = all_options()
    for name, declared in signature(type(estimator)).parameters.items():
        value = getattr(estimator, name)
        if name == "taxonomy" or (name == "cv" and hasattr(value, "get_n_splits")):
            continue
        if name in options and not (value is None and declared.default is None):
            options[name].values(value)
