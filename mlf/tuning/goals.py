"""Scoring trained models by the instance-F that a decision rule gets on held-out rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlf.core.arrays import LabelSets
from mlf.core.decisions import Decisions
from mlf.decode.candidates import Window
from mlf.decode.decoder import MARGINAL_RULES, Decoder
from mlf.decode.policy import Policy, instance_policy
from mlf.decode.protocols import Conditional
from mlf.decode.support import Support
from mlf.decode.validation import HeldOut
from mlf.errors import InputError
from mlf.measures.sets import weighted_score
from mlf.splits.examples import Fold
from mlf.splits.split import Split
from mlf.system.parallel import thread_map

# More held-out rows than this change no choice, and cost time and memory.
MOST_ROWS = 30_000
MOST_CELLS = 2**26  # held-out rows times the sets of the support, or times its (label, size) pairs
LEAST_ROWS = 2_000
# Shares of held-out rows whose label set is in the support. Below the second it is not even tried.
MOSTLY_KNOWN, RARELY_KNOWN = 0.5, 0.25


class Goal(NamedTuple):
    """What a model is tuned for. With no `calibration`, no calibrator or threshold is fitted."""

    rule: str
    calibration: str | None = None
    beta: float = 1.0
    support: str = "on"

    @property
    def needs_validation(self) -> bool:
        """Whether held-out rows are needed even if the hyperparameters are given."""
        calibrated = self.calibration not in (None, "none")
        return calibrated or self.rule == "threshold" or self.support == "auto"

    def for_partial_labels(self) -> "Goal":
        """The sets that partial labels show are not whole, so they make no support."""
        if self.rule not in ("gfm", "threshold", "mode") or (
            self.support == "on" and self.rule != "mode"
        ):
            raise InputError("partial labels show no whole sets, so there is no support to keep to")
        return self._replace(support="off")


class Learned(NamedTuple):
    """What the `held` rows taught, beside a score, and what was `decided` for them."""

    policy: Policy = Policy("mode", None, 0.5, 0.0)
    window: Window | None = None
    decided: Decisions | None = None
    held: Split | None = None

    def decoder(self, goal: Goal, trained: Split, n_samples: int, seed: int) -> Decoder:
        """Return the decoder of a model that is `trained` on these rows."""
        window = self.window
        if window is None and goal.support == "off":
            window = Window.of(trained.guessed())
        decoder = self.policy.decoder(Support.of(trained.Y), seed, window)
        may_be_empty = goal.rule == "gfm" and goal.support != "on"
        decoder = decoder.validated(trained, self.decided, self.held, goal.beta, may_be_empty)
        return replace(decoder, n_samples=n_samples)


class Judge:
    """Scores one model for each fold, over the support of its training rows or in a `window`."""

    def __init__(
        self,
        folds: Sequence[Fold],
        n_samples: int,
        seed: int,
        n_jobs: int | None,
        window: Window | None = None,
    ) -> None:
        self.n_jobs = n_jobs
        if window:
            self.decoders, width = [Decoder(None, window=window)] * len(folds), window.width
        else:
            supports = [Support.of(fold.Y_train) for fold in folds]
            self.decoders = [Decoder(each, n_samples=n_samples, seed=seed) for each in supports]
            n_sets, n_labels = supports[0].sets.shape
            width = max(n_sets, n_labels * len(np.unique(supports[0].sizes)))
        n_rows = min(MOST_ROWS, max(LEAST_ROWS, MOST_CELLS // width)) // len(folds) + 1
        self.folds = [fold.thinned(n_rows, seed) for fold in folds]

    def __call__(
        self, models: Sequence[Conditional], goals: Sequence[Goal]
    ) -> dict[Goal, tuple[float, Learned]]:
        held_out = cache(lambda beta: self.held_out(models, beta))
        results = {}
        for goal in goals:
            if goal.calibration:
                learned = self._learn(models, goal, held_out(goal.beta))
                results[goal] = (learned.policy.score, learned)
            elif goal.rule in MARGINAL_RULES:
                results[goal] = (held_out(goal.beta).score("none"), Learned())
            else:
                results[goal] = (self._score(self._predicted(models, goal), goal.beta), Learned())
        return results

    def _learn(self, models: Sequence[Conditional], goal: Goal, held_out: HeldOut) -> Learned:
        kind = str(goal.calibration)
        policy = instance_policy(held_out, goal.rule, kind)
        pairs = held_out.pairs(kind)
        if goal.rule == "threshold":
            labels = pairs.spread(pairs.proba > policy.threshold)
        elif goal.rule in MARGINAL_RULES:
            labels = held_out.predicted(kind if goal.rule == "gfm" else "none")
        else:
            labels = self._predicted(models, goal)
            policy = policy._replace(score=self._score(labels, goal.beta))
            labels = labels[held_out.order]
        decided = Decisions(labels, None, pairs.spread(pairs.proba))
        return Learned(policy, self.decoders[0].window, decided, held_out.judged)

    def held_out(self, models: Sequence[Conditional], beta: float) -> HeldOut:
        """Return the models' marginals on the held-out rows."""
        marginals = thread_map(
            lambda k: self.decoders[k].marginals(models[k], self.folds[k].X_valid),
            range(len(models)),
            self.n_jobs,
        )
        parts = [(each, fold.held) for each, fold in zip(marginals, self.folds, strict=True)]
        return HeldOut(parts, beta, self.n_jobs)

    def _predicted(self, models: Sequence[Conditional], goal: Goal) -> LabelSets:
        def predict(k: int) -> LabelSets:
            X = self.folds[k].X_valid
            return self.decoders[k].decide(models[k], X, goal.rule, goal.beta).labels

        return sparse.vstack(thread_map(predict, range(len(models)), self.n_jobs), "csr")

    def _score(self, labels: LabelSets, beta: float) -> float:
        return held_out_f(labels, Split.join([fold.held for fold in self.folds]), beta)


def held_out_f(labels: LabelSets, held: Split, beta: float) -> float:
    """Return the instance-F of predicted `labels`. Unknown cells count neither way."""
    labels = labels if held.unknown is None else labels > held.unknown
    return weighted_score("instance-f1", held.Y, labels, beta)(held.row_weights.astype(float))


def known_share(fold: Fold) -> float:
    """Return the share of the validation rows whose label set the training rows show."""
    return float((Support.of(fold.Y_train).find(sparse.csr_array(fold.Y_valid)) >= 0).mean())
