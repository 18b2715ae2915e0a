"""Finding a penalty with few fits, by a loss that varies smoothly with it.

F on a few hundred rows is too noisy to tell neighbouring penalties apart, so a search by F needs
every fold and small steps. The loss of the labels' probabilities peaks at nearly the same penalty,
and needs neither.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from mlf.core.arrays import FARTHEST, Floats, Matrix, batch_of, log_odds, row_batches
from mlf.decode.joints.independent import Independent, smoothed_frequencies, softplus
from mlf.splits.examples import Fold
from mlf.system.parallel import thread_map
from mlf.tuning.search import Settings, SettingsPath

STEP, MOST_STEPS = 3.0, 12  # a path divides the strength by the first
LEAST_GAIN = 0.003  # a share of the loss; a step that gains less ends the path
IDLE = 0.02  # a model must beat the labels' frequencies by this share of the loss
ENOUGH_LABELS = 800  # true ones in the held-out rows
UNLIKELY, THINNING = -6.0, 16  # of false labels below this logit, one in so many stands for all

Walk = Callable[[Fold, SettingsPath, int], Iterator[Any]]


class Raced(NamedTuple):
    """The best settings, the log of their loss, and their model for each fold.

    The models have `given`, which returns independent labels.
    """

    loss: float
    settings: Settings
    models: Sequence[Any]


class Frequencies:
    """The model that knows only how common each label is."""

    def __init__(self, fold: Fold) -> None:
        self.logits = log_odds(smoothed_frequencies(fold.trained.guessed()))
        self.width = len(self.logits)

    def given(self, X: Matrix) -> Independent:
        return Independent(np.tile(self.logits, (X.shape[0], 1)))


def enough_folds(folds: Sequence[Fold]) -> Sequence[Fold]:
    """Return the first folds, as many as a race needs."""
    n_true = np.cumsum([fold.held.Y.nnz for fold in folds])
    return folds[: int(np.searchsorted(n_true, ENOUGH_LABELS)) + 1]


def race(
    walk: Walk,
    folds: Sequence[Fold],
    start: Settings,
    n_jobs: int,
    go_on: Callable[[], bool] = lambda: True,
    most_steps: int = MOST_STEPS,
) -> Raced:
    """Weaken the penalty from `start` while that pays; if it never does, strengthen it."""

    def follow(powers: range, best: Raced | None) -> Raced:
        path = [start | {"strength": float(f"{start['strength'] * STEP**k:.3g}")} for k in powers]
        each = 1 if len(folds) % n_jobs == 0 else n_jobs  # threads take folds, or else labels
        walkers = [walk(fold, path, each) for fold in folds]
        for settings in path:
            models = thread_map(next, walkers, n_jobs // each)
            found = Raced(tempered_loss(models, folds), settings, models)
            gain = best.loss - found.loss if best else math.inf
            best = found if gain > 0 else best
            # Under a strong penalty a model has learnt nothing: that plateau is no peak.
            is_idle = powers.step < 0 and best and best.loss > idle - IDLE
            if (gain < LEAST_GAIN and not is_idle) or not go_on():
                break
        assert best
        return best

    idle = tempered_loss([Frequencies(fold) for fold in folds], folds) if most_steps > 1 else 0.0
    best = follow(range(0, -most_steps, -1), None)
    is_first = best.settings["strength"] > start["strength"] / 2
    return follow(range(1, most_steps), best) if is_first and most_steps > 1 and go_on() else best


def tempered_loss(models: Sequence[Any], folds: Sequence[Fold]) -> float:
    """Return the log of the geometric mean of the log-loss and the squared error.

    The logits first get their best slope and shift, as calibration mends those anyway.
    """
    parts = []
    for model, fold in zip(models, folds, strict=True):
        for rows in row_batches(len(held := fold.held), model.width):
            logits, truth = model.given(batch_of(fold.X_valid, rows)).logits, held.Y[rows].toarray()
            counts: Floats = np.broadcast_to(held.row_weights[rows, None], truth.shape).copy()
            if held.unknown is not None:
                counts *= np.where(held.unknown[rows].toarray(), held.unknown_weights, 1)
            counts = counts.ravel()
            is_idle = ((logits < UNLIKELY) & ~truth).ravel()
            counts[is_idle] *= THINNING * (np.arange(is_idle.sum()) % THINNING == 0)
            kept = np.flatnonzero(counts)
            parts.append([logits.ravel()[kept], truth.ravel()[kept], counts[kept]])
    logits, truth, counts = (np.concatenate(each, dtype="f") for each in zip(*parts, strict=True))
    terms = np.stack([logits.clip(-FARTHEST, FARTHEST), np.ones_like(logits)])
    scaling = np.array([0.7, 0], np.float32)
    for _ in range(20):
        proba = expit(scaling @ terms)
        curvature = (terms * (counts * proba * (1 - proba))) @ terms.T + 0.1 * np.eye(2)
        step = np.linalg.solve(curvature, terms @ (counts * (proba - truth)))
        scaling -= step / max(1, 4 * abs(step[0]), abs(step[1]))
        if np.abs(step).max() < 3e-3:
            break
    z = scaling @ terms
    losses = softplus(z) - truth * z, (expit(z) - truth) ** 2
    return float(np.mean([np.log(np.sum(counts * each, dtype=float) + 1) for each in losses]))
