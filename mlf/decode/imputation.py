"""Filling the unknown cells of held-out rows, so that whole label sets can be scored."""

from dataclasses import replace

import numpy as np

from mlf.decode.marginals import Marginals
from mlf.splits.split import Split


def imputed(marginals: Marginals, held: Split) -> Split:
    """Return the rows with each unknown cell drawn from its probability.

    The probabilities are first calibrated on the known cells, so a model gains nothing by being too
    sure. A cell's random number is always the same, which keeps noise out of comparisons.
    """
    if held.unknown is None:
        return held
    from scipy.optimize import isotonic_regression  # slow to import

    proba, truth = marginals.by_label(), marginals.truth(held.Y)[0]
    unknown = marginals.truth(held.unknown)[0]
    if unknown.any() and not unknown.all():
        order = np.argsort(proba[~unknown], kind="stable")
        fitted = isotonic_regression(truth[~unknown][order].astype(float)).x
        proba = np.interp(proba, proba[~unknown][order], fitted)
    labels = marginals.candidates.labels if marginals.candidates else np.arange(proba.shape[1])
    # One random number for each row and for each label make one for each cell, with no table.
    rng = np.random.default_rng(0)
    draws = (rng.random((len(held), 1)) * (1 + labels) + rng.random(held.Y.shape[1])[labels]) % 1
    return replace(held, Y=held.Y + marginals.label_sets(unknown & (draws < proba)), unknown=None)
