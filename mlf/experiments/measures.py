"""What a cell records of a trained model, or of a data set."""

from typing import Any

import numpy as np
from scipy import sparse

from mlf.arrays import Labels, Matrix, row_batches
from mlf.experiments.cells import Reliability, Rows, Size, Trace
from mlf.measures.sets import summary
from mlf.plain import plain
from mlf.tagger.gfm import GFMClassifier
from mlf.tagger.tagger import Prepared

N_BINS = 10


def of_model(
    classifier: Any, X: Matrix, truth: Labels, predicted: Labels, beta: float
) -> dict[str, Any]:
    """Return a cell's results. `truth` may have more labels than the model."""
    predicted = _widened(predicted, truth)
    return {
        "scores": {key: round(value, 8) for key, value in summary(truth, predicted, beta).items()},
        "chosen": plain(classifier.chosen()),
        "rows": Rows.of(truth, predicted),
        "size": _size(classifier),
        "reliability": _reliability(classifier, X, truth),
        "trace": _trace(classifier),
    }


def of_data(prepared: Prepared, kept: Labels | None, truth: Labels) -> dict[str, Any]:
    """Return the counts of both papers' first tables."""
    Y = np.vstack([_widened(prepared.Y.toarray(), truth), truth])
    frequency = Y.mean(axis=0)
    facts = {
        "rows": len(Y),
        "train_rows": prepared.Y.shape[0],
        "test_rows": len(truth),
        "features": prepared.X.shape[1] if kept is None else kept.sum(),
        "labels": Y.shape[1],
        "label_sets": len(np.unique(np.packbits(prepared.Y.toarray(), axis=1), axis=0)),
        "cardinality": frequency.sum(),
        "rows_per_label": Y.sum() / Y.shape[1],
        "least_frequency": frequency.min(),
        "most_frequency": frequency.max(),
    }
    return {"scores": {key: round(float(value), 8) for key, value in facts.items()}}


def _widened(Y: Labels, truth: Labels) -> Labels:
    return np.pad(Y, ((0, 0), (0, truth.shape[1] - Y.shape[1])))


def _size(classifier: Any) -> Size | None:
    found = classifier.linear_weights()
    if found is None:
        return None
    weights = sparse.csr_array(found[0])
    used = np.zeros(weights.shape[1], bool)
    used[weights.indices[weights.data != 0]] = True
    n_weights = int(np.count_nonzero(weights.data))
    # A float32 and an int32 index for each weight; an offset and an intercept for each vector.
    n_bytes = 8 * (n_weights + weights.shape[0])
    return Size(weights=n_weights, features=int(used.sum()), bytes=n_bytes)


def _reliability(classifier: Any, X: Matrix, truth: Labels) -> Reliability | None:
    if not isinstance(classifier, GFMClassifier) or classifier.decode != "gfm":
        return None
    model, decoder = classifier.estimator_.model_, classifier.estimator_.decoder_
    if decoder.calibrator is None or decoder.calibrator.kind == "none":
        return None
    tallies = np.zeros((2, 3, N_BINS))
    n_pairs = decoder.support.sets.shape[1] * len(np.unique(decoder.support.sizes))
    for rows in row_batches(len(truth), n_pairs):
        before = decoder.marginals(model, X[rows])
        events = before.events(truth[rows]).ravel()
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
