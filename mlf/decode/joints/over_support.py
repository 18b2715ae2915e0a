"""A distribution over the label sets that were seen in training."""

from dataclasses import dataclass

import numpy as np

from mlf.core.arrays import Floats, Labels, Matrix
from mlf.decode.sampling import choose
from mlf.decode.support import Support, normalise


@dataclass(frozen=True)
class OverSupport:
    """A `Joint` on the sets of a support, given by their scores. Other sets have probability 0."""

    scores: Floats
    support: Support

    def log_proba(self, sets: Matrix) -> Floats:
        top = self.scores.max(axis=1, keepdims=True)
        log_proba = self.scores - top
        log_proba -= np.log(np.exp(np.maximum(log_proba, -60)).sum(axis=1, keepdims=True))
        places = self.support.find(sets)
        if np.array_equal(places, np.arange(log_proba.shape[1])):
            return log_proba
        return np.where(places >= 0, log_proba[:, places], -np.inf)

    def label_proba(self) -> Floats:
        return (self.support.by_label @ normalise(self.scores).T).T

    def mode(self) -> Labels:
        return self.support.best(self.scores)

    def sample(self, n_samples: int, seed: int) -> Matrix:
        drawn = choose(normalise(self.scores), n_samples, np.random.default_rng(seed))
        return self.support.sets[drawn.ravel()]
