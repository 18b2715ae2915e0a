"""The model that the commands train: features, label names and a classifier."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from mlf.config.options import FEATURES
from mlf.config.registry import METHODS
from mlf.core.arrays import Floats
from mlf.core.decisions import Decisions
from mlf.core.named_inputs import Features, NamedInputs, as_sequences, with_columns
from mlf.core.stored import require, require_shape, stored
from mlf.data.dataset import Dataset, align
from mlf.data.predictions import named_labels, named_scores
from mlf.data.taxonomy import Taxonomy
from mlf.errors import InputError
from mlf.estimator import Classifier, check_parameters
from mlf.features.featurizer import Featurizer
from mlf.features.profile import Profile
from mlf.features.words import Words
from mlf.measures.precision import OperatingPoint
from mlf.microf.classifier import MicroFClassifier
from mlf.system.scikit import BaseEstimator, available_if, check_is_fitted, clone
from mlf.tagger.answering import Answerer, Question
from mlf.tagger.explanations import N_REASONS, Explanation
from mlf.tagger.kept_encoder import as_read, keep_encoder
from mlf.tagger.label_matrix import LabelMatrix
from mlf.tagger.label_meanings import under_taxonomy
from mlf.tagger.monitoring import Monitor
from mlf.tagger.prepared import Prepared
from mlf.tagger.python_rows import rows_like, text_rows, training_rows, with_true_labels
from mlf.tagger.row_choices import counted, counting, repeating
from mlf.tagger.skipped_rows import refuse_skipped
from mlf.tagger.strongest import strongest

_OF_THE_SEARCH = ("budget", "valid")  # settings that a refit does not repeat

log = logging.getLogger("mlf")


@stored("Tagger")
class Tagger(BaseEstimator):
    """Learns to give named labels to texts, rows of numbers or a table's rows.

    Parameters
    ----------
    classifier
        One of mlf's; a copy is trained. None stands for `AutoClassifier()`.
    language, stop_words, characters, word_pairs, keep_words, min_count
    weighting, lead, standardize
        As the commands' options of these names. None is the default, or leaves it to the data.
    duplicates
        "together", the default, holds out rows that are the same or nearly so together; "apart"
        takes all rows for distinct.
    empty
        What a row without labels means: "none" applies, or it is "unlabelled" and left out. It is
        needed only where many rows seem to have been skipped.
    partial
        Whether a label may be unknown in a row: None in a map of flags, or NaN in a matrix.
    taxonomy
        A file or a DataFrame that says what the labels mean and how they relate. With one,
        `fit([], [])` needs no rows.
    settings
        The training config, for the record.

    Attributes
    ----------
    classifier_
        The trained copy.
    label_names_, classes_
        The name of each column of the predictions, as a list and as an array.
    """

    classifier_: Classifier
    featurizer_: Featurizer
    kept_: NDArray[np.bool_] | None
    label_names_: list[str]
    origin_: dict[str, Any]
    taxonomy_: Taxonomy | None
    had_rows_: NDArray[np.bool_] | None  # for each label, if there is a taxonomy
    profile_: Profile | None

    def __init__(
        self,
        classifier: Any = None,
        *,
        language: str | None = None,
        keep_words: int | None = None,
        weighting: str | None = None,
        lead: float | None = None,
        stop_words: bool | None = None,
        characters: bool | None = None,
        word_pairs: bool | None = None,
        min_count: int | None = None,
        standardize: bool | None = None,
        duplicates: str | None = None,
        partial: bool | None = None,
        empty: str | None = None,
        taxonomy: Any = None,
        settings: dict[str, Any] | None = None,
    ) -> None:
        self.classifier = classifier
        self.language = language
        self.keep_words = keep_words
        self.weighting = weighting
        self.lead = lead
        self.stop_words = stop_words
        self.characters = characters
        self.word_pairs = word_pairs
        self.min_count = min_count
        self.standardize = standardize
        self.duplicates = duplicates
        self.partial = partial
        self.empty = empty
        self.taxonomy = taxonomy
        self.settings = settings

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        out_of_fold: Callable[[Decisions], None] | None = None,
    ) -> Self:
        """Train on texts, a matrix or a DataFrame, and a list of label names for each row.

        `groups`, `times` and `sample_weight` hold a value for each row, as in `Classifier.fit`.
        An `AutoClassifier` calls `out_of_fold` with each row's held-out labels and scores. Rows
        that were never held out are marked `is_undecided`.
        """
        if out_of_fold and not isinstance(self._untrained(), METHODS["auto"].load()):
            raise InputError("only an AutoClassifier makes out-of-fold predictions")
        more = {"out_of_fold": out_of_fold} if out_of_fold else {}
        if isinstance(X, Sequence) and not X and self.taxonomy is not None:
            return self.fit_prepared(self.prepare(text_rows([])), **more)
        rows = training_rows(
            X, y, partial=bool(self.partial), groups=groups, times=times, weights=sample_weight
        )
        return self.fit_prepared(self.prepare(rows), **more)

    def refit(
        self,
        X: Any,
        y: Any,
        *,
        groups: ArrayLike | None = None,
        times: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        fewer_rows: bool = False,
    ) -> Self:
        """Return a new tagger that is trained on these rows, with the choices of this one.

        The columns that a command took for groups, time and weights serve again, if `X` has them.
        Under half as many rows as it had are refused, unless `fewer_rows`.
        """
        check_is_fitted(self)
        named: dict[str, Any] = {
            role: (self.settings or {}).get(role) for role in ("groups", "time", "weights")
        }
        roles = replace(self.featurizer_.inputs.layout, **named)
        told = {"groups": groups, "times": times, "weights": sample_weight}
        partial = bool(self.partial)
        rows = training_rows(X, y, roles, partial=partial, known=self.label_names_, **told)
        return self.refit_rows(rows, None, fewer_rows)

    def refit_rows(
        self, train: Dataset, valid: Dataset | None = None, fewer_rows: bool = False
    ) -> Self:
        """Do the work of `refit` on rows as they were read."""
        if self.featurizer_.inputs.has_text != (train.texts is not None):
            having = "with" if self.featurizer_.inputs.has_text else "without"
            raise InputError(
                f"the model was made for rows {having} text, unlike these", train.source
            )
        for name in self.origin_.get("trained_with", ()):
            if getattr(train, name, None) is None:
                log.warning("the model was trained with %s, and these rows have none", name)
        classifier, more = self.classifier_.settled()
        keep_encoder(classifier, self.classifier_, self.featurizer_.tokenizer)
        train = counted(train, self.empty)
        if 2 * len(train) < self.origin_["rows"] and not fewer_rows:
            cause = f"{len(train):,} rows would replace the {self.origin_['rows']:,} of the model"
            raise InputError(f"{cause}; give the old rows too, or --fewer-rows", train.source)
        if "label_costs" in more:
            costs = dict(zip(self.label_names_, more["label_costs"], strict=False))
            more["label_costs"] = [costs.get(name) for name in train.label_names]
        given = self.get_params(deep=False) | (self._text_choices() if self.origin_["rows"] else {})
        given |= {"classifier": classifier, "taxonomy": self._taxonomy_for(train)}
        if self.settings:
            given["settings"] = {k: v for k, v in self.settings.items() if k not in _OF_THE_SEARCH}
        new = type(self)(**given)
        return new.fit_prepared(new.prepare(train, valid), **more)

    def _taxonomy_for(self, rows: Dataset) -> Taxonomy | None:
        """Return the taxonomy without the labels that had rows and now have none."""
        if self.taxonomy_ is None or self.had_rows_ is None:
            return self.taxonomy_
        now = under_taxonomy(rows, self.taxonomy_, warns=False)
        have_rows = compress(now.label_names, now.labels.sum(axis=0))
        left = self.taxonomy_.without({*compress(self.label_names_, self.had_rows_)} - {*have_rows})
        return left if left.labels else None

    def _text_choices(self) -> dict[str, Any]:
        characters = "characters" in self.featurizer_.columns()
        return {
            name: value
            for block in self.featurizer_.blocks
            if isinstance(block, Words)
            for name, value in (
                ("lead", block.lead),
                ("stop_words", bool(block.stop_words)),
                ("characters", self.origin_.get("characters", characters)),
            )
        }

    def tag(
        self,
        X: Any,
        *,
        top_k: int | None = None,
        threshold: float | Mapping[str, float] | None = None,
        precision: float | None = None,
        recall: Mapping[str, float] | None = None,
    ) -> list[list[str]]:
        """Return the names of each row's labels.

        With `top_k` they are that many, best first. With a `threshold`, or that of
        `threshold_for(precision)`, they are those scored above it. A mapping gives some labels a
        threshold each, and leaves the others to the model. `recall` gives some labels the least
        recall that they must have, at 90% confidence.
        """
        question = Question(top_k=top_k, threshold=threshold, precision=precision, recall=recall)
        decisions = self.answerer().decide(self.features(X), question)
        return named_labels(decisions.labels, self.label_names_)

    def accepted(self, X: Any, f: float) -> NDArray[np.bool_]:
        """Mark the rows whose labels may pass unread: at 90% confidence, their mean F is `f`."""
        rows, answerer = self._rows(X), self.answerer()
        accepted = answerer(rows, self.features(rows), Question(accept=f)).accepted
        assert accepted is not None
        return accepted

    def monitor(self, X: Any) -> dict[str, Any]:
        """Say how rows differ from the training rows: `rows`, `changed`, and the `signs` of it."""
        rows = self._rows(X)
        return self.monitoring()([(rows, self.features(rows))])

    def monitoring(self, names: Sequence[str] | None = None) -> Monitor:
        """Return what monitors batches of rows, with other `names` for the labels if given."""
        check_is_fitted(self)
        if self.profile_ is None:
            cause = "the model keeps no statistics of its training rows"
            raise InputError(f"{cause}, as it is from an older mlf or had no rows; refit it")
        names = names or self.label_names_
        return Monitor(self.profile_, self.featurizer_, self.classifier_, names)

    def scores(self, X: Any) -> list[dict[str, float]]:
        """Return each row's probabilities or margins by label. The tree gives only its best."""
        scores = self.decide(X, scores=True).scores
        if scores is None:
            raise InputError("this model gives no scores")
        return [dict(named_scores(scores, at, self.label_names_)) for at in range(scores.shape[0])]

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return the F-measure that it was trained for, on rows whose true labels are `y`.

        A label that it never saw counts as missed. With `partial`, unknown ones count neither way.
        """
        rows = self._rows(X)
        true = with_true_labels(rows, y, self.label_names_, partial=bool(self.partial))
        names = list(dict.fromkeys([*self.label_names_, *true.label_names]))
        predicted = align(self.decide(rows).labels, self.label_names_, names)
        predicted = predicted > true.unknown_as(names)
        truth = align(true.labels, true.label_names, names)
        return self.classifier_.measure(truth, predicted, sample_weight)

    @property
    def classes_(self) -> NDArray[np.object_]:
        check_is_fitted(self)
        return np.array(self.label_names_, object)

    def answerer(self, names: Sequence[str] | None = None) -> Answerer:
        """Return what answers rows for this tagger, with other `names` for its labels if given."""
        check_is_fitted(self)
        names = names or self.label_names_
        return Answerer(self.classifier_, names, self.featurizer_, self.features)

    def threshold_for(self, precision: float) -> OperatingPoint:
        """Return the threshold that keeps this micro precision, at 90% confidence."""
        check_is_fitted(self)
        return self.classifier_.threshold_for(precision)

    def explain(
        self,
        X: Any,
        top: int = N_REASONS,
        *,
        top_k: int | None = None,
        threshold: float | Mapping[str, float] | None = None,
        precision: float | None = None,
    ) -> list[Explanation]:
        """Return, for each label that `tag` gives a row, its `top` words or columns and weights."""
        question = Question(top_k=top_k, threshold=threshold, precision=precision)
        rows, answerer = self._rows(X), self.answerer()
        features = self.features(rows)
        return answerer.explainer(rows, features, answerer.decide(features, question).labels, top)

    def strongest(self, label: str, top: int = 10) -> list[tuple[str, float]]:
        """Return the words and columns that weigh most for a label, or against it."""
        number = self.answerer().number(label)
        return strongest(self.classifier_, self.featurizer_, number, top)

    def predict(self, X: Any) -> NDArray[np.int64]:
        """Return a 0/1 matrix, rows by `label_names_`."""
        features = self.features(X)
        return LabelMatrix.of(self.classifier_.predict(features), self.label_names_)

    @available_if(lambda self: hasattr(self._untrained(), "predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """Return each label's probability, rows by `label_names_`."""
        features = self.features(X)
        if not features.shape[0]:
            return np.zeros((0, len(self.label_names_)))
        return self.classifier_.predict_proba(features)

    @available_if(lambda self: hasattr(self._untrained(), "decision_function"))
    def decision_function(self, X: Any) -> Floats:
        """Return each label's score, rows by `label_names_`."""
        features = self.features(X)
        return self.classifier_.decision_function(features)

    def decide(self, X: Any, rule: str | None = None, **options: Any) -> Decisions:
        """Return what `Classifier.decide` does."""
        features = self.features(X)
        return self.classifier_.decide(features, rule, **options)

    def features(self, X: Any) -> Features:
        """Return the features as the classifier takes them."""
        rows = self._rows(X)
        if not len(rows):
            nothing = sparse.csr_array((0, self.classifier_.n_features_in_), dtype=np.float32)
            return NamedInputs(nothing, as_sequences([])) if self.featurizer_.tokenizer else nothing
        return with_columns(self.featurizer_(rows), self.kept_)

    def _rows(self, X: Any) -> Dataset:
        check_is_fitted(self)
        return X if isinstance(X, Dataset) else rows_like(X, self.featurizer_.inputs)

    def feature_settings(self) -> dict[str, Any]:
        """Return all that `prepare` depends on beside the rows."""
        check_parameters(self)
        given = {o.name: v for o in FEATURES if (v := getattr(self, o.name)) is not None}
        classifier = self._untrained()
        own = classifier.feature_settings()
        if given and own.get("only_tokens"):
            raise InputError(f"{next(iter(given))} has no effect on an encoder")
        given |= own
        if "pairs" in classifier.BLOCKS:
            given = {"word_pairs": True, "min_pair_count": 3, **given}
        given["reads_labels"] = classifier.READS_LABELS or "encoder" in own
        return given | {"wanted": classifier.BLOCKS, "budget": getattr(classifier, "budget", None)}

    def prepare(
        self, train: Dataset, valid: Dataset | None = None, *, private: bool = True
    ) -> Prepared:
        """Do the first half of `fit`, which taggers with equal `feature_settings` can share.

        A model that nobody is handed need not be `private`, and then has every word as it is.
        """
        if not isinstance(self._untrained(), Classifier):
            raise InputError("a Tagger takes a classifier of mlf; wrap others in GFMClassifier")
        check_parameters(self)
        taxonomy, n_jobs = (
            None if self.taxonomy is None else Taxonomy.of(self.taxonomy),
            self._untrained().n_jobs,
        )
        self._untrained().check_takes(train.weights is not None, bool(self.partial), bool(taxonomy))
        counts = counting(train, self.empty)
        train, valid = counted(train, self.empty), valid and counted(valid, self.empty)
        if taxonomy:
            train, valid = (
                under_taxonomy(train, taxonomy),
                valid and under_taxonomy(valid, taxonomy, False),
            )
        settings: dict[str, Any] = self.feature_settings() | {"is_private": private}
        if taxonomy and not len(train):
            return Prepared.of(train, self.duplicates, None, n_jobs, taxonomy, **settings)
        # Making the features takes long, so their number is guessed from the texts' length first.
        n_entries = train.values.nnz + sum(map(len, train.texts or ())) // 10
        n_features = train.values.shape[1] + (n_entries // 20 if train.texts else 0)
        self._untrained().check_memory(n_entries, train.labels, n_features)
        if not train.labels.nnz:
            raise InputError("no row has a label", train.source)
        if valid and self.duplicates != "apart" and (n_seen := repeating(valid, train).sum()):
            cause = f"{n_seen:,} of its {len(valid):,} rows repeat a training row, or nearly so"
            log.warning(
                "%s: %s, and so will favour a model that only remembers", valid.source, cause
            )
        prepared = Prepared.of(train, self.duplicates, valid, n_jobs, taxonomy, **settings)
        if self.empty is None:
            refuse_skipped(prepared.examples, train.source)
        return replace(prepared, counts=counts)

    def fit_prepared(self, prepared: Prepared, **more: Any) -> Self:
        """Train the classifier, whose `fit` also gets `more`."""
        classifier = clone(self._untrained())
        if isinstance(classifier, MicroFClassifier):
            more["validate"] = True
        if getattr(classifier, "budget", None):
            more.setdefault("spent", prepared.seconds)
        if (report := more.get("out_of_fold")) and (counts := prepared.counts) is not None:
            rows = np.flatnonzero(counts)
            more["out_of_fold"] = lambda decided: report(decided.placed(rows, len(counts)))
        self.classifier_ = classifier.fit_examples(prepared.examples, **more)
        self.featurizer_, self.kept_ = prepared.featurizer, prepared.kept
        if tokens := self.featurizer_.tokenizer:
            self.featurizer_ = replace(
                self.featurizer_, tokenizer=as_read(tokens, self.classifier_)
            )
        rowless = prepared.examples.meanings.rowless
        self.taxonomy_, self.had_rows_ = prepared.taxonomy, None if rowless is None else ~rowless
        self.label_names_, self.origin_ = list(prepared.label_names), prepared.origin
        self.profile_ = prepared.profile
        return self

    def _untrained(self) -> Any:
        return METHODS["auto"].load()() if self.classifier is None else self.classifier

    def check(self) -> None:
        check_parameters(self)
        require(isinstance(self.settings, dict | None), "wrong settings")
        self.featurizer_.check()
        self.classifier_.check()
        width, names = len(self.featurizer_.places), self.label_names_
        require(self.classifier_.n_features_in_ == width, "the features do not fit the model")
        has_tokens = self.featurizer_.tokenizer is not None
        require(has_tokens or not self.classifier_.reads_tokens, "the tokenizer is missing")
        fitting = len(set(names)) == len(names) == len(self.classifier_.classes_)
        require(fitting, "the labels' names do not fit the model")
        if self.taxonomy_:
            self.taxonomy_.check()
        if self.profile_:
            self.profile_.check(self.featurizer_)
        if self.had_rows_ is not None:
            require_shape("the labels with rows", self.had_rows_, len(names))
        if self.kept_ is not None:
            require_shape("the kept words", self.kept_, width)
