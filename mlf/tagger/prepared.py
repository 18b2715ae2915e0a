"""Training rows as features, on which any number of classifiers may be fitted."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlf.core.arrays import LabelSets, Matrix, as_labels
from mlf.data.dataset import Dataset, align
from mlf.errors import InputError
from mlf.estimator import Classifier, Fold, as_seed
from mlf.features.block import FeatureSettings
from mlf.features.featurizer import Featurizer
from mlf.features.selection import keep_columns, select_words
from mlf.tagger.text_features import choose_text_features
from mlf.tuning.folds import N_FOLDS, make_folds

log = logging.getLogger("mlf")


@dataclass(frozen=True)
class Prepared:
    """`X` has all the words, of which `kept` marks the `keep_words` that tell most."""

    featurizer: Featurizer
    X: Matrix
    Y: LabelSets
    label_names: tuple[str, ...]
    valid: tuple[Matrix, LabelSets] | None
    origin: dict[str, Any]
    keep_words: int | None
    kept: Any = None
    seconds: float = 0.0

    @classmethod
    def of(
        cls,
        train: Dataset,
        valid: Dataset | None,
        n_jobs: int | None,
        *,
        wanted: Sequence[str] = (),
        budget: float | None = None,
        keep_words: int | None = None,
        **given: Any,
    ) -> "Prepared":
        """Fit the features, choosing those of their settings that are not `given`.

        `wanted` are the blocks that the classifier asks for, and `budget` its seconds.
        """
        if not train.labels.nnz:
            raise InputError("no row has a label", train.source)
        started, Y, settings = time.monotonic(), as_labels(train.labels), FeatureSettings(**given)
        origin: dict[str, Any] = {"data": train.source, "rows": len(train)}
        origin["data_digest"] = train.digest
        if settings.only_tokens and train.texts is not None and train.values.nnz:
            log.warning("an encoder reads only the text; mlf auto takes the other columns too")
        if train.texts is not None and not settings.only_tokens:
            tokens = {key: given.pop(key) for key in ("encoder", "max_length") if key in given}
            settings = replace(choose_text_features(train, given, wanted, budget, n_jobs), **tokens)
            origin |= {key: getattr(settings, key) for key in ("lead", "stop_words", "characters")}
        featurizer, X = Featurizer.fit(train, settings)
        held_out = None
        if valid is not None:
            held_out = featurizer(valid), _labels_as(valid, train.label_names)
            if not held_out[1].sum():
                raise InputError("no row has a label of the training data", valid.source)
            origin["valid_digest"] = valid.digest
        prepared = cls(featurizer, X, Y, train.label_names, held_out, origin, keep_words)
        return replace(prepared, kept=prepared._select(X, Y), seconds=time.monotonic() - started)

    def arrays(self, other: Dataset) -> tuple[Matrix, LabelSets]:
        """Return other rows' features and labels. Labels that training lacks follow the rest."""
        names = list(dict.fromkeys([*self.label_names, *other.label_names]))
        return keep_columns(self.featurizer(other), self.kept), _labels_as(other, names)

    def arguments(self, classifier: Classifier) -> dict[str, Any]:
        """Return the keywords for `classifier.fit`."""
        X, folds = keep_columns(self.X, self.kept), None
        if self.valid is not None:
            folds = [Fold(X, self.Y, keep_columns(self.valid[0], self.kept), self.valid[1])]
        elif self.kept is not None:
            given = classifier.get_params(deep=False)
            n_folds, seed = given.get("cv") or N_FOLDS, as_seed(given.get("random_state") or 0)
            folds = [*map(self._select_within, make_folds(self.X, self.Y, n_folds, seed))]
        arguments = {"X": X, "y": self.Y, "folds": folds}
        if classifier.BLOCKS:
            arguments["blocks"] = self.featurizer.columns()
        if getattr(classifier, "budget", None):
            arguments["spent"] = self.seconds
        return arguments

    def _select(self, X: Matrix, Y: LabelSets) -> Any:
        if self.keep_words is None:
            return None
        is_word = np.ones(X.shape[1], bool)
        is_word[self.featurizer.columns().get("numbers", [])] = False
        if self.keep_words >= is_word.sum():
            return None
        return select_words(X, Y, is_word, self.keep_words)

    def _select_within(self, fold: Fold) -> Fold:
        """Choose the words anew, or the validation labels would have helped to choose them."""
        kept = self._select(fold.X_train, fold.Y_train)
        X_train, X_valid = keep_columns(fold.X_train, kept), keep_columns(fold.X_valid, kept)
        return Fold(X_train, fold.Y_train, X_valid, fold.Y_valid)


def _labels_as(rows: Dataset, names: Sequence[str]) -> LabelSets:
    return as_labels(align(rows.labels, rows.label_names, names))
