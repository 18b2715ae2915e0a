"""Choosing the members of `auto`: tuning each, and dropping those that add nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from mlf.auto.ensemble import Viewed, label_logits
from mlf.auto.members import SUPERVISED, Member, MemberTrainer
from mlf.auto.pool import PoolLikelihood
from mlf.core.arrays import FARTHEST, Floats, row_batches
from mlf.decode.candidates import Candidates, Window
from mlf.decode.joints.independent import softplus
from mlf.models.tree.shape import SPARE
from mlf.models.tree.stage import BRANCHING
from mlf.splits.examples import Fold
from mlf.tuning.budget import Budget, timed
from mlf.tuning.goals import RARELY_KNOWN, known_share
from mlf.tuning.penalties import PenaltyGrid
from mlf.tuning.racing import MOST_STEPS, race

# What one fit roughly costs, in fits of BR; only a budget needs these.
COSTS = {"br": 1.5, "neighbours": 3.0, "forest": 20.0, "kernel": 20.0, "crf": 8.0, "tree": 0.5}
FITS_TO_FINISH = 3  # the fit to all rows, and predicting for the second stage, in fits to one fold
TREE_SAVING = 3  # trees stand in for BR where they are so many times less work
LEAST_WEIGHT = 0.04  # a member with a smaller share of the vote is dropped


def is_pooled(support: str, fold: Fold) -> bool:
    """Return whether the members get a pool: a distribution over the label sets of training."""
    if support != "auto" or fold.trained.unknown is not None:
        return support == "on"
    return not trees_pay(fold) and known_share(fold) > RARELY_KNOWN


def trees_pay(fold: Fold) -> bool:
    """Return whether label trees should stand in for BR, by the regressions that a row trains."""
    n_labels, row_size = fold.Y_train.shape[1], fold.Y_train.nnz / fold.Y_train.shape[0]
    leaves = BRANCHING / SPARE  # under one cluster
    return n_labels > BRANCHING and n_labels > TREE_SAVING * (n_labels / leaves + row_size * leaves)


@dataclass(frozen=True)
class Tried:
    """A member, its model for each of the folds that tuned it, and its share of the vote."""

    member: Member
    models: Sequence[Viewed]
    weight: float = 0.0


class MemberSearch:
    """Tunes one member after another on `folds`, the cheap and useful first.

    Under a `budget`, one fit of BR takes `unit` seconds, and each member that is kept must be
    fitted `n_later` more times.
    """

    def __init__(
        self,
        trainer: MemberTrainer,
        folds: Sequence[Fold],
        support: str,
        window: Window,
        budget: Budget,
        unit: float,
        n_later: int,
    ) -> None:
        self.trainer, self.folds = trainer, folds
        self.budget, self.unit, self.n_later = budget, unit, n_later + FITS_TO_FINISH
        self.window, self.is_pooled = window, is_pooled(support, folds[0])
        self.tried: list[Tried] = []
        self.losses: dict[str, tuple[float, Member]] = {}  # of the regressions, by view
        self.factor = 1.0  # from the start of a path of penalties to the best

    def run(self) -> list[Tried]:
        """Return the members that are worth keeping.

        The best penalty lies about as far down its path for all rescalings of the same features,
        so only the first is tuned.
        """
        trainer, (first, *others) = self.trainer, self.trainer.linear
        if first == "tf-idf" and "tree" in trainer.models and trees_pay(self.folds[0]):
            for view in (first, *others[:1], SUPERVISED):
                self._add(Member("tree", view, {}))
            self._add(Member("neighbours", SUPERVISED, {}))
            if trainer.has_embeddings:
                self._regression("embeddings", 0.0, MOST_STEPS)
            return self._useful()
        self._regression(first, 0.7 if first == "tf-idf" else 0.3, MOST_STEPS)
        if first == "tf-idf":
            self._regression(SUPERVISED, 0.2)
            self._add(Member("neighbours", SUPERVISED, {}))
            if self.is_pooled:  # the rescorer has these neighbours' votes anyway
                self._add(Member("neighbours", first, {}))
        for view in others:
            self._regression(view, 0.7)
        if trainer.has_embeddings:
            self._regression("embeddings", 0.0, MOST_STEPS)
            self._add(Member("neighbours", "embeddings", {}))
        if trainer.table:
            self._add(Member("forest", "table", {}))
            self._regression("kernel", 0.0, MOST_STEPS)
        if self.is_pooled:
            best = min(self.losses.values(), key=lambda pair: pair[0])[1]
            self._add(replace(best, model="crf"))
        return self._useful()

    def _useful(self) -> list[Tried]:
        by_fold = list(zip(*(each.models for each in self.tried), strict=True))
        weights = vote_weights(by_fold, self.folds, self.window)
        if self.is_pooled:
            own = PoolLikelihood.of(by_fold, self.folds, self.trainer.n_jobs).weights()
            weights = (weights + _shares(own[: len(weights)])) / 2
        weights = _shares(weights * (weights >= min(LEAST_WEIGHT, weights.max())))
        return [
            replace(t, weight=w) for t, w in zip(self.tried, weights.tolist(), strict=True) if w
        ]

    def _affords(self, member: Member, n_steps: int) -> bool:
        if member.model not in self.trainer.models:
            return False
        cost = self.unit * COSTS[member.model] * (COSTS["kernel"] if member.view == "kernel" else 1)
        return not self.tried or self.budget.allows(
            cost * (n_steps * len(self.folds) + self.n_later)
        )

    def _regression(self, view: str, l1_ratio: float, most_steps: int = 1) -> None:
        if not self._affords(member := Member("br", view, {}), min(most_steps, 4)):
            return
        trainer, fold = self.trainer, self.folds[0]
        grid = PenaltyGrid.of(trainer.view(view, fold)(fold.X_train), None, None, ())
        first = grid.first_strength(l1_ratio)
        start = {"strength": first * (1 if most_steps > 1 else self.factor), "l1_ratio": l1_ratio}

        def go_on() -> bool:
            return self.budget.allows(self.unit * COSTS["br"] * (len(self.folds) + self.n_later))

        walk = partial(trainer.walk, member)
        loss, settings, models = race(walk, self.folds, start, trainer.n_jobs, go_on, most_steps)
        self.factor = self.factor if self.tried else settings["strength"] / first
        self.tried.append(Tried(replace(member, settings=settings), models))
        if view != SUPERVISED:  # whose many weights would make a CRF slow
            self.losses[view] = loss, self.tried[-1].member
        self.budget.reserved += self.unit * self.n_later

    def _add(self, member: Member) -> None:
        if not self._affords(member, 1):
            return
        seconds, models = timed(lambda: self.trainer.train(member, self.folds))
        X = self.folds[0].X_valid  # what neighbours cost is their predictions
        asking = self.budget.seconds_for(lambda n: models[0].given(X[:n]), X.shape[0], 100)
        later = self.n_later * seconds / len(self.folds) + asking * (self.n_later + 3 * len(models))
        if not self.tried or self.budget.allows(later):
            self.tried.append(Tried(member, models))
            self.budget.reserved += later


def vote_weights(
    by_fold: Sequence[Sequence[Viewed]], folds: Sequence[Fold], window: Window
) -> Floats:
    """Return each member's share in the sum of logits that best predicts the held-out labels."""
    tables = []
    for models, fold in zip(by_fold, folds, strict=True):
        width, held = max(model.width for model in models) * len(models), fold.held
        for rows in row_batches(len(held), width):
            logits = [label_logits(model.given(fold.X_valid[rows])) for model in models]
            candidates = Candidates.best(np.max(logits, axis=0), window.n_candidates // 2 + 1)
            weights = held.row_weights[rows, None] * np.ones(candidates.labels.shape, np.float32)
            if held.unknown is not None:
                weights *= ~candidates.gather(held.unknown[rows])
            own = [candidates.gather(each).clip(-FARTHEST, FARTHEST) for each in logits]
            columns = *own, np.ones_like(weights), candidates.gather(held.Y[rows]), weights
            tables.append(np.stack(columns, dtype=np.float32).reshape(len(columns), -1))
    table, n_members = np.hstack(tables), len(by_fold[0])
    terms, truth, weights = table[:-2], table[-2], table[-1]
    # A few cases' worth of belief in the plain mean steadies the fit on small data.
    prior, firmness = (
        np.r_[np.full(n_members, 1 / n_members), 0],
        np.r_[np.full(n_members, 20), 0.1],
    )

    def objective(own: Floats) -> tuple[float, Floats]:
        z = own.astype(np.float32) @ terms
        loss = np.sum(weights * (softplus(z) - truth * z), dtype=float)
        slope = terms @ (weights * (expit(z) - truth)) + 2 * firmness * (own - prior)
        return (loss + firmness @ (own - prior) ** 2) / len(z), slope / len(z)

    from scipy.optimize import minimize  # slow to import

    bounds = [(0, None)] * n_members + [(None, None)]
    return _shares(minimize(objective, prior, jac=True, bounds=bounds).x[:-1])


def _shares(weights: Floats) -> Floats:
    return (weights + 1e-9 * (weights.max() <= 0)) / (weights.sum() or 1e-9 * len(weights))
