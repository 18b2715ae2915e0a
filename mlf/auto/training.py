"""The steps of `auto`: the search, the estimate, and the training on all rows."""

import copy
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlf.auto.members import Member, MemberSearch, MemberTrainer
from mlf.auto.second_stage import SecondStage
from mlf.auto.stack import FirstStage, Stack
from mlf.core.arrays import Ints, LabelSets, Matrix
from mlf.errors import InputError
from mlf.estimator import Fold, as_seed
from mlf.measures.resampling import estimate
from mlf.second_stage.rescoring import MOST_PAIRS
from mlf.system.parallel import n_threads
from mlf.system.progress import progress
from mlf.tuning.budget import Budget
from mlf.tuning.folds import N_FOLDS, audit_rows, fold_numbers, make_folds

ROWS_TO_STACK = 12_000  # the second stage is fitted on the first folds that hold so many rows
FEW_ROWS = 10_000  # up to these, it is fitted again on folds of all rows
PAIRS_A_SECOND, STACK_SHARE = 1500, 0.15  # of a budget: for the rescorer, for the second stage


class Training:
    """One search, and the training of a `group` of `AutoClassifier`s from it."""

    def __init__(
        self,
        group: Sequence[Any],
        X: Matrix,
        Y: LabelSets,
        valid: Sequence[Fold] | None,
        kinds: Ints,
        budget: Budget,
    ) -> None:
        self.group, self.X, self.Y, self.valid = group, X, Y, valid
        self.kinds, self.budget, first = kinds, budget, group[0]
        self.seed, self.n_jobs = as_seed(first.random_state), n_threads(first.n_jobs)
        self.beta, self.support = float(first.beta), first.support
        self.most_pairs = int(min(MOST_PAIRS, PAIRS_A_SECOND * (first.budget or math.inf)))
        self.audited: tuple[Ints, list[Any]] | None = None  # rows, and models that never saw them

    def run(self, recorded: Mapping[str, Any] | None, out_of_fold: Any) -> None:
        n_rows, stage, endings, tried = self.Y.shape[0], None, None, len(recorded or ())
        if recorded is None:
            members, tried, stage, endings, n_rows = self._search()
        else:
            members = [Member.recorded(name, settings) for name, settings in recorded.items()]
            for each in self.group:
                each.estimate_ = {}
        trainer, Y = self._trainer(np.sort(shuffled(self.Y.shape[0])[:n_rows]))
        if recorded is not None:
            members = trainer.possible(members)
        if stage is None or out_of_fold:
            if out_of_fold and n_rows < self.Y.shape[0]:
                raise InputError("the budget is too short for out-of-fold predictions of all rows")
            folds = self._folds(trainer.X, Y, every=bool(out_of_fold))
            models = [trainer.train_folds(m, folds) for m in progress(members, desc="stacking")]
            stage, endings = self._second_stage(trainer, models, folds)
            if out_of_fold:
                order = np.argsort(fold_numbers(Y, N_FOLDS, self.seed), kind="stable")
                out_of_fold(stage.decisions(endings[0], self.beta).take(np.argsort(order)))
        self._train(members, trainer, Y, stage, endings)
        for each in self.group:
            each.search_ |= {"models_tried": tried, "cut_short": self.budget.cut_short}

    def _search(self) -> tuple[list[Member], int, SecondStage | None, Any, int]:
        """Choose the members and estimate their score, without the rows that are set aside.

        Return the members; how many were tried; the second stage and its endings, unless they
        are worth fitting again on all rows; and the number of rows that there is time to train on.
        """
        budget, audit, order = self.budget, audit_rows(self.Y), shuffled(self.Y.shape[0])
        rows, audited = order[~audit[order]], order[audit[order]]
        if math.isfinite(budget.left):
            budget.reserved = STACK_SHARE * budget.left
            n_rows = MemberSearch.rows_within(budget, self._trainer, rows)
            rows, audited = rows[:n_rows], audited[: max(500, n_rows // 4)]
        trainer, Y = self._trainer(np.sort(rows))
        found = MemberSearch(trainer, self._folds(trainer.X, Y), self.beta, budget, self.support)
        found.run()
        members, models = found.useful()
        started, tried, n_folds = time.monotonic(), len(found.members), len(found.folds)
        stage, endings = self._second_stage(trainer, models, found.folds)
        del found, models
        stacked = time.monotonic()
        self._train(members, trainer, Y, stage, endings)
        seconds, audited = time.monotonic() - stacked, np.sort(audited)
        for each in self.group:
            predicted = each._decide(self.X[audited], each.rule_, None, False).labels
            each.estimate_ = estimate(each.metric, self.Y[audited], predicted, self.beta)
        if self.group[0].encoder:
            self.audited = audited, [copy.copy(each) for each in self.group]

        budget.reserved, growth = 0.0, len(order) / len(rows)
        if not budget.allows(seconds * growth**1.2):
            growth = max(1, (max(budget.left, 0) / seconds) ** (1 / 1.2))
        n_rows, again = round(growth * len(rows)), stacked - started + N_FOLDS * seconds
        if len(rows) < (~audit).sum():  # the penalty was tuned on a sample
            members = [member.for_more_rows(0.8 * growth) for member in members]
        elif n_rows <= FEW_ROWS and n_folds > 1 and budget.allows(1.4 * (again + seconds)):
            return members, tried, None, None, n_rows
        return members, tried, stage, endings, n_rows

    def _trainer(self, rows: Ints) -> tuple[MemberTrainer, LabelSets]:
        X, Y = (self.X, self.Y) if len(rows) == self.Y.shape[0] else (self.X[rows], self.Y[rows])
        return MemberTrainer(X, self.kinds, self.seed, self.n_jobs), Y

    def _folds(self, X: Matrix, Y: LabelSets, every: bool = False) -> list[Fold]:
        if self.valid:
            return [replace(self.valid[0], X_train=X, Y_train=Y, rows=None)]
        n_folds = N_FOLDS if every else -(-ROWS_TO_STACK * N_FOLDS // Y.shape[0])
        return make_folds(X, Y, N_FOLDS, self.seed, n_folds)

    def _second_stage(
        self, trainer: MemberTrainer, models: list[list[Any]], folds: Sequence[Fold]
    ) -> tuple[SecondStage, Any]:
        by_fold, view = list(zip(*models, strict=True)), trainer.nearness
        stage = SecondStage.fit(
            by_fold, folds, view, self.support, self.most_pairs, self.seed, self.n_jobs
        )
        return stage, [stage.ending(each.metric, self.beta, self.support) for each in self.group]

    def _train(
        self,
        members: list[Member],
        trainer: MemberTrainer,
        Y: LabelSets,
        stage: SecondStage,
        endings: Any,
    ) -> None:
        X, window = trainer.X, stage.window.widened(Y)
        models = [trainer.train(m, X, Y, self.n_jobs) for m in progress(members, desc="training")]
        first = FirstStage.of(models, stage.weights, trainer.nearness, X, Y, window)
        for each, ending in zip(self.group, endings, strict=True):
            each.model_, each.rule_ = Stack(first, *ending[:2]), ending.policy.rule
            each.decoder_ = ending.policy.decoder(first.support, self.seed, window)
            each.members_ = {
                member.name: {"weight": round(float(weight), 3), **member.settings}
                for member, weight in zip(members, stage.shares(ending), strict=False)
            }
            each.search_ = {
                "rows": Y.shape[0],
                "support_share": ending.pooled,
                "rescored": ending.alone is None and ending.pooled < 1,
                "held_out_score": round(ending.policy.score, 6),
                "best_single_score": round(ending.single_score, 6),
            }


def shuffled(n_rows: int) -> NDArray[np.intp]:
    """Return the order in which a budget takes the rows."""
    return np.random.default_rng(0).permutation(n_rows)
