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
from mlf.splits.split import N_FOLDS, Split

SHRINKAGES = (np.inf, 1000.0, 300.0, 100.0, 30.0, 10.0, 3.0, 0.0)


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
    rows = np.repeat(np.arange(len(Y)), Y.shape[1])
    return ThresholdCurve.of(scores.ravel(), Y.ravel(), rows, Y.sum(axis=1), beta).best()


@dataclass(frozen=True)
class ThresholdCurve:
    """The distinct `scores`, falling, and the `gains` in F of predicting down to each."""

    scores: Floats
    gains: Floats

    @classmethod
    def of(
        cls,
        scores: Floats,
        hit: Labels,
        owners: Ints,
        n_true: Floats | Ints,
        beta: float,
        pair_weights: Floats | None = None,
        owner_weights: Floats | None = None,
    ) -> Self:
        """Take a score for each (row, label) pair. F is summed over the pairs' `owners`.

        Those are the rows for instance-F, the labels for macro-F, and one for all for micro-F.
        `n_true` holds each owner's true pairs, also those that have no score.
        """
        falling = np.argsort(-scores, kind="stable")
        by_owner = np.argsort(owners[falling], kind="stable")
        order = falling[by_owner]
        owners, hit = owners[order], hit[order]
        weights = np.ones(len(order)) if pair_weights is None else pair_weights[order].astype(float)
        is_first = np.diff(owners, prepend=-1) > 0
        firsts = np.flatnonzero(is_first)[np.cumsum(is_first) - 1]
        hits, n_on = (np.cumsum(w) - (np.cumsum(w) - w)[firsts] for w in (weights * hit, weights))
        # As the threshold falls past a score, that score's owner changes its F by a known amount.
        f, steps = metrics.f_from_counts(hits, n_true[owners], n_on, beta), np.empty(len(order))
        steps[by_owner] = f - np.where(is_first, n_true[owners] == 0, np.roll(f, 1))
        if owner_weights is not None:
            steps[by_owner] *= owner_weights[owners]
        ranked = scores[falling].astype(np.float64)
        is_last = np.diff(ranked, append=-np.inf) < 0
        return cls(ranked[is_last], np.cumsum(steps)[is_last])

    def best(self, blur: float = 0.0) -> float:
        """Return the threshold of highest F, halfway between two scores.

        The peak is flat and ragged. With `blur`, each threshold is judged by the mean F of those
        within that distance, which places it better than the best single point does.
        """
        if not len(self.scores) or self.gains.max() <= 0:
            return self.scores.max(initial=0) + 1
        below = np.append(self.scores[1:], self.scores[-1] - 1)
        middles, gains = (self.scores + below) / 2, self.gains
        if blur:
            edges = np.r_[-self.scores, np.inf].clip(max=1 + 2 * blur - self.scores[-1])
            areas = np.r_[0, np.cumsum(gains * np.diff(edges))]
            gains = np.interp(blur - middles, edges, areas) - np.interp(
                -blur - middles, edges, areas
            )
        best = np.argmax(gains)
        return np.minimum(middles[best], np.nextafter(self.scores[best], -np.inf))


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
    held: Split,
    metric: str,
    beta: float,
    seed: int,
    candidates: Sequence[float] = SHRINKAGES,
) -> Floats:
    """Return each candidate's `metric`, with each row judged by thresholds from other rows."""
    Y, folds = held.Y.toarray(), held.parts(N_FOLDS, seed)
    if not folds.any():
        return np.zeros(len(candidates))
    predicted = np.empty((len(candidates), *Y.shape), dtype=bool)
    for own_rows in (folds == fold for fold in np.unique(folds)):
        own, shared = _own_and_shared(scores[~own_rows], Y[~own_rows], metric, beta)
        n_positives, held_scores = Y[~own_rows].sum(axis=0), scores[own_rows]
        for out, shrinkage in zip(predicted, candidates, strict=True):
            out[own_rows] = held_scores > shrink(own, shared, n_positives, shrinkage)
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
