"""What a cell records of a trained model, or of a data set."""

from typing import Any

import numpy as np
from scipy import sparse

from mlf.core.arrays import Matrix, row_batches
from mlf.core.plain import plain
from mlf.decode.support import Support
from mlf.experiments.cells import Reliability, Rows, Size, Trace
from mlf.measures import ranking
from mlf.measures.sets import summary
from mlf.models.gfm import GFMClassifier
from mlf.store.summary import count_weights

N_BINS = 10


def of_model(
    classifier: Any, X: Matrix, train: Matrix, truth: Matrix, predicted: Matrix, beta: float
) -> dict[str, Any]:
    """Return a cell's results. `truth` may have more labels than the model."""
    truth = sparse.csr_array(truth)
    predicted = _widened(predicted, truth)
    values = summary(truth, predicted, beta)
    if (scores := classifier.decide(X, scores=True).scores) is not None:
        values |= ranking.summary(truth, scores, train, missing=ranking.floor_of(scores))
    return {
        "scores": {key: round(value, 8) for key, value in values.items()},
        "chosen": plain(classifier.chosen()),
        "rows": Rows.of(truth, predicted),
        "size": _size(classifier),
        "reliability": _reliability(classifier, X, truth),
        "trace": _trace(classifier),
    }


def of_data(train: Matrix, truth: Matrix, n_features: int) -> dict[str, Any]:
    """Return the counts of both papers' first tables."""
    Y = sparse.vstack([_widened(train, truth), sparse.csr_array(truth)])
    frequency = Y.sum(axis=0) / Y.shape[0]
    facts = {
        "rows": Y.shape[0],
        "train_rows": train.shape[0],
        "test_rows": truth.shape[0],
        "features": n_features,
        "labels": Y.shape[1],
        "label_sets": len(Support.of(train).counts),
        "cardinality": frequency.sum(),
        "rows_per_label": Y.sum() / Y.shape[1],
        "least_frequency": frequency.min(),
        "most_frequency": frequency.max(),
    }
    return {"scores": {key: round(float(value), 8) for key, value in facts.items()}}


def _widened(Y: Matrix, truth: Matrix) -> Matrix:
    wide = sparse.csr_array(Y, copy=True)
    wide.resize(Y.shape[0], truth.shape[1])
    return wide


def _size(classifier: Any) -> Size | None:
    found = classifier.linear_weights()
    if found is None:
        return None
    n_weights, n_features = count_weights(found[0])
    # A float32 and an int32 index for each weight; an offset and an intercept for each vector.
    return Size(weights=n_weights, features=n_features, bytes=8 * (n_weights + len(found[1])))


def _reliability(classifier: Any, X: Matrix, truth: Matrix) -> Reliability | None:
    if not isinstance(classifier, GFMClassifier) or classifier.decode != "gfm":
        return None
    model, decoder = classifier.estimator_.model_, classifier.estimator_.decoder_
    if decoder.calibrator is None or decoder.calibrator.kind == "none":
        return None
    tallies = np.zeros((2, 3, N_BINS))
    n_pairs = len(decoder.marginals(model, X[:1]).labels)
    for rows in row_batches(X.shape[0], max(n_pairs, truth.shape[1])):
        before = decoder.marginals(model, X[rows])
        events = before.events(truth[rows].toarray()).ravel()
        for tally, marginals in zip(tallies, (before, decoder.calibrator(before)), strict=True):
            values = marginals.values.ravel()
            bins = np.minimum(values * N_BINS, N_BINS - 1).astype(np.intp)
            tally += [np.bincount(bins, weights, N_BINS) for weights in (None, values, events)]
    raw, calibrated = (
        [(int(cases), round(total, 3), int(hits)) for cases, total, hits in tally.T.tolist()]
        for tally in tallies
    )
    return Reliability(before=raw, after=calibrated)


def _trace(classifier: Any) -> Trace | None:
    trace = getattr(classifier, "trace_", None)
    if trace is None or trace["loops"] == 1 or trace["held_out"] is None:
        return None
    train, test = (np.round(trace[key], 4).tolist() for key in ("train", "held_out"))
    return Trace(beta=trace["beta"], labels=len(trace["order"]), train=train, test=test)
