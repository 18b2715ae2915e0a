"""Labels that are independent given the features, and sums that other joint models share."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from mlf.core.arrays import Floats, Labels, LabelSets, Matrix
from mlf.decode.by_size import by_size
from mlf.decode.candidates import Candidates, Window
from mlf.decode.marginals import Marginals
from mlf.decode.sampling import sample_labels


def softplus(z: Floats) -> Floats:
    """Return log(1 + exp(z)), several times as fast as `np.logaddexp`."""
    return np.maximum(z, 0) + np.log(1 + np.exp(-np.minimum(np.abs(z), 50)))


def smoothed_frequencies(Y: LabelSets) -> Floats:
    """Return each label's share of the rows, kept off 0 and 1 by half a row of each class."""
    return (Y.sum(axis=0) + 0.5) / (Y.shape[0] + 1)


def set_sums(values: Floats, sets: Matrix) -> Floats:
    """Return the sum of each row's `values` over each set, rows by sets."""
    return (sets @ np.ascontiguousarray(values.T)).T


@dataclass(frozen=True)
class Independent:
    """A `Joint` that is a product of one Bernoulli distribution for each label."""

    logits: Floats

    def log_proba(self, sets: Matrix) -> Floats:
        log_proba = set_sums(self.logits, sets)
        log_proba -= softplus(self.logits).sum(axis=1, keepdims=True)
        return log_proba

    def marginals(self, window: Window) -> Marginals:
        proba = expit(self.logits)
        candidates = replace(Candidates.best(self.logits, window.n_candidates), scores=proba)
        own = candidates.gather(proba)
        return by_size(candidates, own, proba.sum(axis=1) - own.sum(axis=1), window)

    def mode(self) -> Labels:
        return self.logits > 0

    def sample(self, n_samples: int, seed: int) -> Matrix:
        components = np.zeros((len(self.logits), n_samples), np.intp)
        return sample_labels(self.logits[:, None], components, np.random.default_rng(seed))
