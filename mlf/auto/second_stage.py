"""Fitting what follows the members, on held-out rows: the pool, the rescorer and the decision."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from mlf.auto.pool import PoolLikelihood
from mlf.auto.stack import FirstStage, mix
from mlf.core.arrays import Floats, LabelSets, row_batches
from mlf.core.decisions import Decisions
from mlf.decode.calibration import UNCALIBRATED
from mlf.decode.candidates import Window
from mlf.decode.marginals import Marginals
from mlf.decode.policy import Policy, choose_policy
from mlf.decode.scored_pairs import ScoredPairs
from mlf.decode.validation import HeldOut
from mlf.estimator import Fold
from mlf.second_stage.pairs import Pairs
from mlf.second_stage.rescoring import Rescored, Rescorer
from mlf.system.parallel import thread_map
from mlf.tuning.goals import RARELY_KNOWN, known_share

SHARES = {"auto": (0.0, 0.5, 1.0), "on": (1.0,), "off": (0.0,)}  # of the pool, by `support`


def is_pooled(support: str, folds: Sequence[Fold]) -> bool:
    return support == "on" or (support == "auto" and known_share(folds[0]) > RARELY_KNOWN)


class Ending(NamedTuple):
    """How a stack ends for one measure.

    `single_score` is that of the best member under a plain threshold. If the stack falls short of
    it, that member decides `alone`.
    """

    rescorer: Rescorer
    pooled: float
    policy: Policy
    single_score: float = 0.0
    alone: int | None = None


@dataclass(frozen=True)
class SecondStage:
    """The held-out rows of all folds in turn, with their marginals `free` of the support or not."""

    weights: Floats | None
    window: Window
    rescorer: Rescorer
    pairs: Pairs
    free: Marginals
    known: Marginals | None
    Y: LabelSets
    seed: int
    n_jobs: int

    @classmethod
    def fit(
        cls,
        by_fold: Sequence[Sequence[Any]],
        folds: Sequence[Fold],
        view: Any,
        support: str,
        most_pairs: int,
        seed: int,
        n_jobs: int,
    ) -> "SecondStage":
        """`by_fold` holds each fold's trained members."""
        weights, window = None, Window.of(folds[0].Y_train)
        if is_pooled(support, folds):
            weights = PoolLikelihood.of(by_fold, folds, n_jobs).weights()

        def describe(fold_number: int) -> list[tuple[Pairs, Any]]:
            fold, found = folds[fold_number], []
            own = by_fold[fold_number], weights, view, fold.X_train, fold.Y_train, window
            first = FirstStage.of(*own)
            for rows in row_batches(fold.X_valid.shape[0], first.width):
                pairs, pool = first.describe(fold.X_valid[rows])
                pairs = pairs.take(slice(None))  # without the scores of all labels
                found.append((pairs, pool and first.pooled_marginals(pool, pairs.candidates)))
            return found

        batches = [b for found in thread_map(describe, range(len(folds)), n_jobs) for b in found]
        pairs = Pairs.join([pairs for pairs, _ in batches])
        known = None if weights is None else Marginals.join([known for _, known in batches])
        del batches
        Y = sparse.vstack([fold.Y_valid for fold in folds], "csr")
        rescorer, logits = Rescorer.fit(pairs, Y, seed, n_jobs, most_pairs)
        free = Rescored(pairs, logits).marginals(window)
        return cls(weights, window, rescorer, pairs, free, known, Y, seed, n_jobs)

    def ending(self, metric: str, beta: float, support: str) -> Ending:
        """Return the best mixture with its decision, unless one member under a threshold wins."""
        endings = []
        for share in SHARES[support] if self.known else (0.0,):
            held_out = HeldOut([(self._mixed(share), self.Y)], beta, self.n_jobs)
            endings.append(Ending(self.rescorer, share, choose_policy(held_out, metric, self.seed)))
        # Held-out scores are noisy, and an even mixture is seldom far from the best.
        noise = 0.1 / np.sqrt(self.Y.shape[0])
        best = max(endings, key=lambda each: each.policy.score + noise * (0 < each.pooled < 1))

        @cache
        def scored(member: int) -> ScoredPairs:
            proba = expit(self.pairs.features[..., member])
            return ScoredPairs.of(self.pairs.candidates, proba, self.Y, beta)

        n_models = self.pairs.n_models
        members = range(n_models - (self.known is not None))
        scores = thread_map(lambda m: scored(m).cross_validate(metric), members, self.n_jobs)
        if max(scores) > best.policy.score:
            best = max(endings, key=lambda each: each.policy.score)
        if support == "on" or max(scores) <= best.policy.score:
            return best._replace(single_score=max(scores))
        member = int(np.argmax(scores))
        limit, curve = scored(member).thresholds(metric), scored(member).curve()
        policy = Policy("threshold", UNCALIBRATED, limit, max(scores), curve)
        passing = Rescorer.passing(member, n_models, self.Y.shape[1])
        return Ending(passing, 0.0, policy, max(scores), member)

    def shares(self, ending: Ending) -> Floats:
        """Return the members' weights in the pool; without one, they count alike."""
        if ending.alone is not None:
            return np.eye(self.pairs.n_models)[ending.alone]
        n_models = self.pairs.n_models
        return np.full(n_models, 1 / n_models) if self.weights is None else self.weights

    def decisions(self, ending: Ending, beta: float) -> Decisions:
        """Return what is predicted for the held-out rows, with their candidates' scores."""
        marginals = self._mixed(ending.pooled)
        if ending.alone is not None:
            marginals = Rescored(self.pairs, ending.rescorer(self.pairs)).marginals(self.window)
        decoder = ending.policy.decoder(None, self.seed, self.window)
        scores = self.pairs.candidates.spread(ending.policy.calibrator(marginals).by_label())
        return replace(decoder.apply(marginals, ending.policy.rule, beta), scores=scores)

    def _mixed(self, share: float) -> Marginals:
        return mix(self.free, self.known, share) if self.known and share else self.free
