"""Choosing the features' scaling, the models and the decision rule by cross-validation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from mlf.arrays import Floats, Ints, Labels, LabelSets, Matrix, dense
from mlf.auto.members import Member, MemberSearch, MemberTrainer
from mlf.auto.pool import Pool, PoolLikelihood
from mlf.decode.decoder import Decoder
from mlf.decode.policy import Policy, choose_policy
from mlf.decode.protocols import Conditional
from mlf.decode.support import Support
from mlf.errors import InputError
from mlf.estimator import Classifier, Decisions, Fold, as_seed
from mlf.features.views import column_kinds
from mlf.measures import sets as metrics
from mlf.parallel import n_threads, single_threaded_blas
from mlf.progress import progress
from mlf.rules import RULES
from mlf.stored import require
from mlf.tuning.budget import Budget
from mlf.tuning.folds import N_FOLDS, audit_rows, make_folds
from mlf.tuning.goals import Judge

LEAST_WEIGHT = 0.04  # a member with a smaller share of the pool's weight is dropped
ROWS_TO_POOL = 20_000  # the pool is fitted on the first folds that hold so many rows


@dataclass(frozen=True)
class _Recipe:
    """All that is chosen on held-out rows."""

    members: list[Member]
    weights: Floats
    policy: Policy


class AutoClassifier(Classifier):
    """Pools the models that cross-validate best, and decides as `metric` needs.

    A fifth of the rows is set aside before anything is chosen. `estimate_` is the score on those
    of the model that the other rows gave. The final model is then trained on all rows.

    Parameters
    ----------
    metric
        "instance-f1", "micro-f1" or "macro-f1", with `beta` in place of 1.
    budget
        Seconds. Models that would not finish in time are left out.
    """

    BLOCKS = ("pairs",)

    model_: Pool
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
        budget: float | None = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.metric = metric
        self.beta = beta
        self.budget = budget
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
        spent: float = 0.0,
    ) -> Self:
        """Train. `blocks` names the columns that are words, pairs, numbers and categories."""
        X, Y = self._training_arrays(X, y)
        if Y.shape[0] < 5:
            raise InputError(f"auto needs at least 5 rows, but there is {Y.shape[0]} sample(s)")
        budget, seed, kinds = (
            Budget(self.budget and self.budget - spent),
            as_seed(self.random_state),
            column_kinds(X, blocks),
        )
        n_jobs, audit = n_threads(self.n_jobs), audit_rows(Y)

        def folds_of(X: Matrix, Y: LabelSets) -> list[Fold]:
            if folds:
                return [replace(folds[0], X_train=X, Y_train=Y)]
            return make_folds(X, Y, N_FOLDS, seed)[: -(-ROWS_TO_POOL * N_FOLDS // Y.shape[0])]

        with single_threaded_blas():
            X_open, Y_open = X[~audit], Y[~audit]
            trainer = MemberTrainer(X_open, kinds, seed, n_jobs)
            found = MemberSearch(trainer, folds_of(X_open, Y_open), float(self.beta), budget)
            found.run()
            recipe = self._pool(found.members, found.models, found.folds, seed)
            tried, n_folds = len(found.members), len(found.folds)
            del found
            self._train(recipe, trainer, X_open, Y_open)
            predicted = self._decide(X[audit], self.rule_, None, False).labels
            self.estimate_ = _estimate(self.metric, dense(Y[audit]), dense(predicted), self.beta)

            trainer, seconds = (
                MemberTrainer(X, kinds, seed, n_jobs),
                sum(m.seconds for m in recipe.members),
            )
            budget.reserved = 2 * seconds
            if budget.allows(2 * seconds * n_folds):
                again = folds_of(X, Y)[:n_folds]
                models = [
                    trainer.train_folds(m, again) for m in progress(recipe.members, desc="pooling")
                ]
                recipe = self._pool(recipe.members, models, again, seed)
            self._train(recipe, trainer, X, Y)
        self.search_ = {"models_tried": tried, "cut_short": budget.cut_short}
        return self

    def _pool(
        self,
        members: list[Member],
        models: list[list[Conditional]],
        folds: Sequence[Fold],
        seed: int,
    ) -> _Recipe:
        """Weigh the members, whose `models` are by member and fold; drop the idle; fit the rule."""
        judge = Judge(folds, 0, seed, self.n_jobs)
        by_fold = list(zip(*models, strict=True))
        likelihood = PoolLikelihood.of(by_fold, judge.folds, self.n_jobs)
        shares = likelihood.weights(range(len(members)))[: len(members)]
        kept = np.flatnonzero(shares >= min(LEAST_WEIGHT * shares.sum(), shares.max())).tolist()
        weights = likelihood.weights(kept)
        pools = [
            Pool([trained[m] for m in kept], weights, Support.of(fold.Y_train))
            for trained, fold in zip(by_fold, folds, strict=True)
        ]
        policy = choose_policy(judge.held_out(pools, float(self.beta)), self.metric, seed)
        return _Recipe([members[m] for m in kept], weights, policy)

    def _train(self, recipe: _Recipe, trainer: MemberTrainer, X: Matrix, Y: LabelSets) -> None:
        members, support, policy = recipe.members, Support.of(Y), recipe.policy
        models = [
            trainer.train(m, X, Y, trainer.n_jobs) for m in progress(members, desc="training")
        ]
        self.model_, self.rule_ = Pool(models, recipe.weights, support), policy.rule
        self.decoder_ = Decoder(support, policy.calibrator, policy.threshold, seed=trainer.seed)
        self.members_ = {
            member.name: {"weight": round(float(weight), 3), **member.settings}
            for member, weight in zip(members, recipe.weights, strict=False)
        }

    def _decide(self, X: Matrix, rule: str, beta: float | None, scores: bool) -> Decisions:
        with single_threaded_blas():
            return self.decoder_.decide(self.model_, X, rule, beta or self.beta, scores)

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


def _estimate(metric: str, truth: Labels, predicted: Labels, beta: float) -> dict[str, float]:
    """Return the score, and its standard error by the bootstrap."""
    rng, n_rows = np.random.default_rng(0), min(len(truth), 2000)
    draws = (rng.integers(len(truth), size=n_rows) for _ in range(100))
    scores = [metrics.score(metric, truth[rows], predicted[rows], beta) for rows in draws]
    return {
        "score": metrics.score(metric, truth, predicted, beta),
        "standard_error": float(np.std(scores) * np.sqrt(n_rows / len(truth))),
        "rows": len(truth),
    }
