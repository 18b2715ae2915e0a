"""Choosing the features' scaling, the models and the decision rule by cross-validation."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from mlf.auto.encoded import Encoded
from mlf.auto.encoder_training import EncoderTraining
from mlf.auto.pool import Pool
from mlf.auto.training import AutoTraining, OutOfFold
from mlf.auto.untrained import LABEL_TEXT, fit_untrained
from mlf.core.arrays import Floats, LabelSets
from mlf.core.stored import require
from mlf.decode.support import Support
from mlf.encoders.settings import check_encoding, token_settings
from mlf.errors import InputError
from mlf.estimator import as_seed
from mlf.features.views import column_kinds
from mlf.models.label_rows import with_useful_label_rows
from mlf.models.tree.classifier import LabelTree, tree_divisions
from mlf.second_stage.classifier import TwoStageClassifier
from mlf.second_stage.model import TwoStageModel
from mlf.splits.examples import Examples
from mlf.splits.split import N_FOLDS, Role
from mlf.system.parallel import single_threaded_blas
from mlf.tuning.budget import Budget

MANY_LABELS = 1500  # past these, the label tree takes the place of the search
TREE, LEAST_TREE_ROWS = "label tree", 2000  # a budget leaves it so many


class AutoClassifier(TwoStageClassifier):
    """Joins the models that cross-validate best, and decides as `metric` needs.

    `estimate_` is the score on a fifth of the rows, on which no choice is judged, by models that
    did not train on them. The final model is then trained on all rows.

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

    model_: TwoStageModel | Encoded | Pool  # a bare pool only from a file of format 1
    members_: dict[str, Any]
    search_: dict[str, Any]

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
        """Return each label's probability after calibration. None is quite 0 or 1."""
        return self._label_scores(X).clip(1e-30, 1 - 1e-7)

    def takes(self) -> tuple[str, ...]:
        return "weights", "partial labels", "a taxonomy"

    def _fit_together(
        self,
        group: Sequence[Self],
        examples: Examples,
        *,
        spent: float = 0.0,
        members: Mapping[str, Any] | None = None,
        out_of_fold: OutOfFold | None = None,
        **more: Any,
    ) -> None:
        """Train with one search.

        Parameters
        ----------
        spent
            The seconds of the budget that are gone already.
        members
            Another model's `members_`, to train in place of a search. There is then no estimate.
        out_of_fold
            Is given the prediction for each row by the models of the fold that held it out.
        """
        examples, budget = examples.without_given(), Budget(self.budget and self.budget - spent)
        split, n_labels = examples.split, examples.Y.shape[1]
        n_rows = len(split.having(Role.EITHER))
        if more:
            raise TypeError(f"fit() got an unexpected keyword argument {next(iter(more))!r}")
        if not n_rows and examples.meanings.texts:
            if self.encoder:
                return EncoderTraining(group, examples, budget).run_without_rows()
            fit_untrained(group, examples)
            return None
        if n_rows < N_FOLDS:
            raise InputError(f"auto needs at least 5 rows, but there is {n_rows} sample(s)")
        if out_of_fold and len(split.whole.held):
            raise InputError("out-of-fold predictions need cross-validation, not validation rows")
        if out_of_fold and split.times is not None:
            raise InputError("under time the earliest rows have no out-of-fold prediction")
        if split.unknown is not None and self.support == "on":
            raise InputError("partial labels show no whole sets, so there is no support to keep to")
        examples = with_useful_label_rows(examples, self.n_jobs)
        if n_labels > MANY_LABELS and split.unknown is None:
            if self.support == "on" or self.encoder:
                asked = "encoder" if self.encoder else "support"
                raise InputError(f"{n_labels:,} labels take the label tree, which has no {asked}")
            if out_of_fold and self.budget:
                raise InputError("the label tree's out-of-fold predictions take no budget")
            return self._fit_tree(group, examples, budget, out_of_fold)
        with single_threaded_blas():
            if self.encoder:
                return EncoderTraining(group, examples, budget).run(members, out_of_fold)
            kinds = column_kinds(examples.X, examples.blocks)
            AutoTraining(group, examples, kinds, budget).run(members, out_of_fold)

    def settled(self) -> tuple[Self, dict[str, Any]]:
        recorded = {} if LABEL_TEXT in self.members_ else {"members": self.members_}
        return super().settled()[0].set_params(budget=None), recorded

    def check_settings(self) -> None:
        super().check_settings()
        check_encoding(self)

    def feature_settings(self) -> dict[str, Any]:
        return token_settings(self)

    def _fit_tree(
        self,
        group: Sequence[Self],
        examples: Examples,
        budget: Budget,
        out_of_fold: OutOfFold | None,
    ) -> None:
        tree, seed, n_all = (
            LabelTree(n_jobs=self.n_jobs),
            as_seed(self.random_state),
            len(examples.split),
        )

        def train(n_rows: int) -> None:
            own = examples.take(examples.split.sample(n_rows))
            divisions = (
                own.split.folds(seed=seed) if out_of_fold else tree_divisions(own.split, seed)
            )
            # A sample stands for many rows, of which the tree holds out one part alone.
            divisions = divisions if n_rows == n_all else divisions[:1]
            stage, decisions, models = tree.train(group, own, divisions, seed)
            n_trained, support = len(own.split.having(Role.EITHER)), Support.of(examples.Y)
            for each, decision, model in zip(group, decisions, models, strict=True):
                each.adopt(model, decision, support, seed, examples.meanings.rules)
                each.members_ = {TREE: {"weight": 1.0}}
                each.search_ = {"models_tried": 1, "cut_short": n_rows < n_all, "rows": n_trained}
            if out_of_fold:
                places = np.argsort(np.concatenate([each.held for each in divisions]))
                out_of_fold(stage.decide(decisions[0], self.beta).take(places))
            done.append(n_rows)

        done = [0]
        seconds = budget.seconds_for(train, n_all, LEAST_TREE_ROWS)
        if (n_rows := budget.rows_within(1.25 * seconds, n_all, done[-1])) > done[-1]:
            train(n_rows)

    def memory_needed(self, n_entries: int, Y: LabelSets, n_features: int) -> float:
        if Y.shape[1] > MANY_LABELS:
            return LabelTree().memory_needed(n_entries, Y, n_features)
        return 1.5 * super().memory_needed(n_entries, Y, n_features)

    def chosen(self) -> dict[str, Any]:
        return {"models": self.members_, **self.search_, **super().chosen()}

    def check(self) -> None:
        super().check()
        require(self.decoder_.support, "the decoder does not fit")
