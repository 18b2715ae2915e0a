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
    from scipy.optimize import isotonic_regression  # slow to import

    if held.unknown is None:
        return held
    proba, truth = marginals.by_label(), marginals.truth(held.Y)[0]
    unknown = marginals.truth(held.unknown)[0]
    if unknown.any() and not unknown.all():
        order = np.argsort(proba[~unknown], kind="stable")
        fitted = isotonic_regression(truth[~unknown][order].astype(float)).x
        proba = np.interp(proba, proba[~unknown][order], fitted)
    draws = np.random.default_rng(0).random(held.Y.shape, np.float32)
    draws = marginals.candidates.gather(draws) if marginals.candidates else draws
    return replace(held, Y=held.Y + marginals.label_sets(unknown & (draws < proba)), unknown=None)
