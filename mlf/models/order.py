"""The order in which a chain, or a loop of retraining, takes the labels."""

import numpy as np

from mlf.core.arrays import Ints, LabelSets


def label_order(Y: LabelSets, order: str, seed: int | None) -> Ints:
    """Return the labels in the order of their visits; by frequency, the commonest is first."""
    if order == "frequency":
        return np.argsort(-Y.sum(axis=0), kind="stable")
    if order == "random":
        return np.random.default_rng(seed).permutation(Y.shape[1])
    return np.arange(Y.shape[1])
