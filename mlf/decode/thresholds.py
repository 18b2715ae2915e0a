"""Thresholds on label scores that maximise an F-measure. A label is on above its threshold.

A rare label's own threshold overfits, so each search offers shrinkage: a label with P positives
moves P / (P + shrinkage) of the way from the best shared threshold to its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mlf.core.arrays import Floats, Ints, Labels
from mlf.measures import sets as metrics

SHRINKAGES = (np.inf, 1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 0.0)
_N_FOLDS = 5


@dataclass(frozen=True)
class Cuts:
    """The thresholds of one label that can be best, highest first, with their counts.

    The first predicts nothing. Each other lies just below a positive's score, because to go on
    past negatives alone never raises F.
    """

    thresholds: Floats
    hits: Ints
    n_predicted: Ints

    @classmethod
    def of(cls, scores: Floats, truth: Labels, anchor: float = 0.0) -> Self:
        """List the cuts. Those beyond the range of the scores reach out to `anchor`."""
        ranked = np.sort(scores).astype(np.float64)
        levels, repeats = np.unique(scores[truth].astype(np.float64), return_counts=True)
        n_below = np.searchsorted(ranked, levels)
        just_below = np.nextafter(levels, -np.inf)
        between = np.where(n_below > 0, (levels + ranked[n_below - 1]) / 2, anchor)
        return cls(
            np.r_[max(ranked[-1], anchor), np.minimum(between, just_below)[::-1]],
            np.r_[0, np.cumsum(repeats[::-1])],
            np.r_[0, len(ranked) - n_below[::-1]],
        )

    def best(self, beta: float, numerator: float = 0.0, denominator: float = 0.0) -> float:
        """Return the threshold of highest F, with other labels' parts added to its fraction."""
        below = beta**2 * self.hits[-1] + self.n_predicted + denominator
        above = (1 + beta**2) * self.hits + numerator
        return float(self.thresholds[np.argmax(above / np.where(below > 0, below, 1))])


def shared_threshold(scores: Floats, Y: Labels, beta: float = 1.0) -> float:
    """Return the one threshold for all labels that has the highest micro-F."""
    # A NumPy scalar, since a Python float would be rounded when compared with float32 scores.
    return np.float64(Cuts.of(scores.ravel(), Y.ravel()).best(beta))


def instance_threshold(scores: Floats, Y: Labels, beta: float = 1.0) -> float:
    """Return the one threshold for all labels that has the highest instance-F."""
    # As the threshold falls past a score, that score's row changes its F by a known amount.
    order = np.argsort(-scores, axis=1)
    hits = np.pad(np.take_along_axis(Y, order, axis=1).cumsum(axis=1), ((0, 0), (1, 0)))
    f = metrics.f_from_counts(hits, hits[:, -1:], np.arange(Y.shape[1] + 1), beta)
    ranked = np.take_along_axis(scores, order, axis=1).ravel()
    falling = np.argsort(-ranked)
    ranked, gains = ranked[falling].astype(np.float64), np.diff(f).ravel()[falling].cumsum()
    below = np.append(ranked[1:], ranked[-1] - 1)
    best = np.argmax(np.where(below < ranked, gains, -np.inf))
    if gains[best] <= 0:
        return ranked[0] + 1
    return np.minimum((ranked[best] + below[best]) / 2, np.nextafter(ranked[best], -np.inf))


def micro_thresholds(
    scores: Floats, Y: Labels, beta: float = 1.0, shrinkage: float = 0.0
) -> Floats:
    """Return a threshold for each label. Without shrinkage, no others have a higher micro-F."""
    return shrink(*_own_and_shared(scores, Y, "micro-f1", beta), Y.sum(axis=0), shrinkage)


def macro_thresholds(
    scores: Floats, Y: Labels, beta: float = 1.0, shrinkage: float = 0.0
) -> Floats:
    """Return a threshold for each label. Without shrinkage, each maximises its label's F."""
    return shrink(*_own_and_shared(scores, Y, "macro-f1", beta), Y.sum(axis=0), shrinkage)


def shrink(own: Floats | float, shared: float, n_positives: Ints, shrinkage: float) -> Floats:
    """Return the labels' own thresholds, moved toward the shared one."""
    if shrinkage == 0:
        return np.asarray(own, dtype=np.float64)
    return shared + (own - shared) * (n_positives / (n_positives + shrinkage))


def cross_validate_shrinkage(
    scores: Floats,
    Y: Labels,
    metric: str,
    beta: float,
    seed: int | None,
    candidates: Sequence[float] = SHRINKAGES,
) -> Floats:
    """Return each candidate's `metric`, with each row judged by thresholds from other rows."""
    if len(Y) < 2:
        return np.zeros(len(candidates))
    folds = np.random.default_rng(seed).permutation(len(Y)) % _N_FOLDS
    predicted = np.empty((len(candidates), *Y.shape), dtype=bool)
    for fold in range(min(_N_FOLDS, len(Y))):
        held = folds == fold
        own, shared = _own_and_shared(scores[~held], Y[~held], metric, beta)
        n_positives, held_scores = Y[~held].sum(axis=0), scores[held]
        for out, shrinkage in zip(predicted, candidates, strict=True):
            out[held] = held_scores > shrink(own, shared, n_positives, shrinkage)
    return np.array([metrics.score(metric, Y, each, beta) for each in predicted])


def label_cuts(scores: Floats, Y: Labels, beta: float) -> tuple[list[Cuts], float]:
    """Return each label's cuts, and the best shared threshold, to which they reach out."""
    shared = shared_threshold(scores, Y, beta)
    return [Cuts.of(*pair, shared) for pair in zip(scores.T, Y.T, strict=True)], shared


def _own_and_shared(scores: Floats, Y: Labels, metric: str, beta: float) -> tuple[Floats, float]:
    cuts, shared = label_cuts(scores, Y, beta)
    if metric == "macro-f1":
        return np.array([label.best(beta) for label in cuts]), shared
    return _dinkelbach(cuts, beta), shared


def _dinkelbach(cuts: list[Cuts], beta: float) -> Floats:
    # For a trial value f, numerator - f * denominator splits by label. Its maximiser has a micro-F
    # above f unless f is the maximum, so f rises to it in a few rounds.
    n_true = np.sum([label.hits[-1] for label in cuts])
    f = 0.0
    while True:
        picks = [(c, np.argmax((1 + beta**2) * c.hits - f * c.n_predicted)) for c in cuts]
        hits, n_predicted = np.sum([(c.hits[i], c.n_predicted[i]) for c, i in picks], axis=0)
        reached = float(metrics.f_from_counts(hits, n_true, n_predicted, beta))
        if reached <= f:
            return np.array([c.thresholds[i] for c, i in picks])
        f = reached
