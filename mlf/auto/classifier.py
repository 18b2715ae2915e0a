"""Choosing the features' scaling, the models and the decision rule by cross-validation."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from mlf.auto.encoded import Encoded
from mlf.auto.encoder_training import EncoderTraining
from mlf.auto.pool import Pool
from mlf.auto.stack import Stack
from mlf.auto.training import Training, shuffled
from mlf.core.arrays import Floats, Ints, LabelSets, Matrix
from mlf.core.decisions import Decisions
from mlf.core.rules import RULES
from mlf.core.stored import require
from mlf.decode.decoder import Decoder
from mlf.decode.support import Support
from mlf.encoders.settings import check_encoding, token_settings
from mlf.errors import InputError
from mlf.estimator import Classifier, Fold
from mlf.features.views import column_kinds
from mlf.models.tree.classifier import LabelTree, Tree
from mlf.system.parallel import single_threaded_blas
from mlf.tuning.budget import Budget
from mlf.tuning.folds import cross_decide

MANY_LABELS = 1500  # past these, the label tree takes the place of the search
TREE = "label tree"


class AutoClassifier(Classifier):
    """Stacks the models that cross-validate best, and decides as `metric` needs.

    A fifth of the rows is set aside before anything is chosen. `estimate_` is the score on those
    of the model that the other rows gave. The final model is then trained on all rows.

    Parameters
    ----------
    metric
        "instance-f1", "micro-f1" or "macro-f1", with `beta` in place of 1.
    support
        Whether to keep to the label sets seen in training: "on", "off", or "auto" for the mixture
        of the two that cross-validates best.
    budget
        Seconds. Models, and then rows, that would not be done in time are left out.
    encoder, fine_tune, epochs, max_length, device
        A pretrained text encoder to add to the search, as `EncoderClassifier` takes it.
    """

    BLOCKS = ("pairs", "characters")

    model_: Stack | Encoded | Tree | Pool  # a bare pool only from a file of format 1
    decoder_: Decoder
    rule_: str
    members_: dict[str, Any]
    search_: dict[str, Any]
    estimate_: dict[str, float]

    def __init__(
        self,
        *,
        metric: str = "instance-f1",
        beta: float = 1.0,
        support: str = "auto",
        budget: float | None = None,
        encoder: str | None = None,
        fine_tune: bool | None = None,
        epochs: float | None = None,
        max_length: int | None = None,
        device: str | None = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.metric = metric
        self.beta = beta
        self.support = support
        self.budget = budget
        self.encoder = encoder
        self.fine_tune = fine_tune
        self.epochs = epochs
        self.max_length = max_length
        self.device = device
        self.n_jobs = n_jobs
        self.random_state = random_state

    def predict_proba(self, X: Any) -> Floats:
        """Return each label's probability after calibration."""
        return self._label_scores(X)

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        folds: Sequence[Fold] | None = None,
        blocks: Mapping[str, Ints] | None = None,
        **more: Any,
    ) -> Self:
        """Train. `blocks` names the columns that are words, pairs, numbers and categories."""
        self.fit_with([], X, y, folds, blocks, **more)
        return self

    def fit_with(
        self,
        others: "Sequence[AutoClassifier]",
        X: Any,
        y: Any,
        folds: Sequence[Fold] | None = None,
        blocks: Mapping[str, Ints] | None = None,
        *,
        spent: float = 0.0,
        members: Mapping[str, Any] | None = None,
        out_of_fold: Callable[[Decisions], None] | None = None,
    ) -> None:
        """Train this and `others`, which differ only in their `metric`, with one search.

        Parameters
        ----------
        spent
            The seconds of the budget that are gone already.
        members
            Another model's `members_`, to train in place of a search. There is then no estimate.
        out_of_fold
            Is given the prediction for each row by the models of the fold that held it out.
        """
        group = [self, *others]
        for each in group:
            X, y = each._training_arrays(X, y)
        if y.shape[0] < 5:
            raise InputError(f"auto needs at least 5 rows, but there is {y.shape[0]} sample(s)")
        if out_of_fold and folds:
            raise InputError("out-of-fold predictions need cross-validation, not validation rows")
        if y.shape[1] > MANY_LABELS:
            if self.support == "on" or self.encoder:
                asked = "encoder" if self.encoder else "support"
                raise InputError(f"{y.shape[1]:,} labels take the label tree, which has no {asked}")
            if out_of_fold and self.budget:
                raise InputError("the label tree's out-of-fold predictions take no budget")
            for each in group:
                each._fit_tree(X, y, folds, blocks, spent)
            if out_of_fold:
                out_of_fold(cross_decide(self._tree(), X, y, blocks=blocks))
            return
        budget = Budget(self.budget and self.budget - spent)
        with single_threaded_blas():
            if self.encoder:
                return EncoderTraining(group, X, y, folds, blocks, budget).run(members, out_of_fold)
            Training(group, X, y, folds, column_kinds(X, blocks), budget).run(members, out_of_fold)

    def settled(self) -> tuple[Self, dict[str, Any]]:
        return super().settled()[0].set_params(budget=None), {"members": self.members_}

    def _tree(self) -> LabelTree:
        shared = ("metric", "beta", "n_jobs", "random_state")
        return LabelTree(**{key: getattr(self, key) for key in shared})

    def check_settings(self) -> None:
        super().check_settings()
        check_encoding(self)

    def feature_settings(self) -> dict[str, Any]:
        return token_settings(self)

    def _fit_tree(self, X: Matrix, Y: LabelSets, folds: Any, blocks: Any, spent: float) -> None:
        budget, order = Budget(self.budget and self.budget - spent), shuffled(Y.shape[0])
        n_rows = min(2000, len(order)) if self.budget else len(order)
        while True:  # under a budget, each tree tells how many rows the next one can afford
            started, rows = time.monotonic(), np.sort(order[:n_rows])
            own = (X, Y) if n_rows == len(order) else (X[rows], Y[rows])
            valid = folds and [replace(folds[0], X_train=own[0], Y_train=own[1])]
            tree = self._tree().fit(*own, folds=valid, blocks=blocks)
            times = min(6, 0.8 * budget.left / (time.monotonic() - started))
            if n_rows == len(order) or times < min(1.5, len(order) / n_rows):
                break
            n_rows = min(len(order), int(n_rows * times))
        self.model_, self.rule_, self.estimate_ = tree.model_, tree.rule_, tree.estimate_
        self.decoder_ = replace(tree.decoder_, support=Support.of(Y))
        self.members_ = {TREE: {"weight": 1.0}}
        self.search_ = {"models_tried": 1, "cut_short": n_rows < len(order), "rows": n_rows}

    def memory_needed(self, n_entries: int, Y: LabelSets, n_features: int) -> float:
        if Y.shape[1] > MANY_LABELS:
            return LabelTree().memory_needed(n_entries, Y, n_features)
        return 1.5 * super().memory_needed(n_entries, Y, n_features)

    def _decide(self, X: Matrix, rule: str, beta: float | None, scores: bool) -> Decisions:
        with single_threaded_blas():
            return self.decoder_.decide(
                self.model_, X, rule, beta or self.beta, scores, self.n_jobs
            )

    def rules(self) -> tuple[str, ...]:
        return (self.rule_, *(rule for rule in RULES if rule != self.rule_))

    def chosen(self) -> dict[str, Any]:
        assert self.decoder_.calibrator
        return {
            "models": self.members_,
            **self.search_,
            "calibration": self.decoder_.calibrator.kind,
            "rule": self.rule_,
            "estimate": self.estimate_,
        }

    def check(self) -> None:
        super().check()
        self.model_.check(self.n_features_in_, len(self.classes_))
        self.decoder_.check(len(self.classes_))
        require(self.rule_ in RULES and self.decoder_.calibrator, "no rule or no calibration")
        own = getattr(getattr(self.model_, "first", self.model_), "window", None)
        require(self.decoder_.support and self.decoder_.window == own, "the decoder does not fit")
