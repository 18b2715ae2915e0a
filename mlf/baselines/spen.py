"""SPEN (Belanger and McCallum, 2016): predict the labels that minimise a learned energy."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any, NamedTuple

from mlf.baselines.base import Baseline
from mlf.baselines.spen_training import BATCH, Network, Stage
from mlf.core.arrays import Floats, Labels, Matrix
from mlf.splits.examples import Fold
from mlf.system.parallel import thread_map
from mlf.tuning.edges import edges, warn_of_edges
from mlf.tuning.search import judge_scores

STRENGTHS = (1e-5, 1e-4, 1e-3)
MOST_BATCHES = {"local": 10_000, "energy": 5_000, "joint": 50_000}
CHECK_BATCHES = 200  # validation comes after the epoch in which so many batches are done
PATIENCE = 3  # checks


class Checkpoint(NamedTuple):
    f: float
    threshold: float
    epochs: dict[str, int]
    network: Network


@dataclass(eq=False, repr=False, kw_only=True)
class Spen(Baseline):
    """Two layers of `hidden` units, under an L2 penalty of `strength`.

    One fold chooses the penalty, each stage's epochs and the threshold. Then all rows train.
    """

    hidden: int = 150
    strength: Sequence[float] | None = None

    def _train(self, X: Matrix, Y: Labels, folds: Sequence[Fold]) -> dict[str, Any]:
        fold, seed, strengths = folds[0], self.random_state, self.strength or STRENGTHS
        blank = Checkpoint(0, 0, {}, Network(fold.X_train, fold.Y_train, self.hidden, seed))
        tried = thread_map(lambda s: self._stage("local", blank, fold, s), strengths, self.n_jobs)
        strength, best = max(zip(strengths, tried, strict=True), key=lambda pair: pair[1].f)
        steps = [({"strength": s}, each.f) for s, each in zip(strengths, tried, strict=True)]
        warn_of_edges(edges({"strength": strength}, steps))
        local_f = best.f
        for name in ("energy", "joint"):
            best = self._stage(name, best, fold, strength)

        self.network_ = Network(X, Y, self.hidden, seed)
        for name, epochs in best.epochs.items():
            stage = Stage(name, self.network_, X, Y, strength, seed)
            for _ in range(epochs):
                stage.epoch()
        return {
            "strength": strength,
            "epochs": best.epochs,
            "threshold": best.threshold,
            "cv_local_instance_f": local_f,
            "cv_instance_f": best.f,
        }

    def _stage(self, name: str, before: Checkpoint, fold: Fold, strength: float) -> Checkpoint:
        """Return the stage's best checkpoint by validation F1.

        Only the joint stage may keep its start: with no trained energy, this would be no SPEN.
        """
        network = copy.deepcopy(before.network)
        stage = Stage(name, network, fold.X_train, fold.Y_train, strength, self.random_state)
        between = ceil(CHECK_BATCHES / ceil(len(fold.Y_train) / BATCH))
        best = before._replace(epochs={**before.epochs, name: 0})
        if name != "joint":
            best = best._replace(f=-1)
        epochs = 0
        while epochs - best.epochs[name] < PATIENCE * between and stage.steps < MOST_BATCHES[name]:
            for _ in range(between):
                stage.epoch()
            epochs += between
            f, threshold = judge_scores(network.scores(fold.X_valid), fold.Y_valid, True)
            if f > best.f:
                done = {**best.epochs, name: epochs}
                best = Checkpoint(f, threshold, done, copy.deepcopy(network))
        return best

    def _scores(self, X: Matrix) -> Floats:
        return self.network_.scores(X)
