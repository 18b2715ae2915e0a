"""Compare `mlf decode` with xCOLUMNs on the same probabilities. It needs `pip install xcolumns`.

python scripts/bench_decode.py
"""

import numpy as np
from bench_br import COSTS, strength
from bench_common import print_table, words_given

from mlf import BinaryRelevance
from mlf.data.load import load_data, load_like
from mlf.features.featurizer import Featurizer
from mlf.measures import sets as metrics
from mlf.tagger.decoding import Decoding

PEERS = {
    "micro-f1": "micro_f1_score_on_conf_matrix",
    "macro-f1": "macro_f1_score_on_conf_matrix",
}


def probabilities(name):
    """Return probabilities and labels of validation and test rows, from BR on the other rows."""
    train = load_data(f"{name}:train")
    test = load_like(f"{name}:test", train)
    (featurizer, X), Y = Featurizer.fit(train), train.Y
    valid = np.random.default_rng(0).permutation(len(Y)) % 5 == 0
    model = BinaryRelevance(strength=strength(COSTS[name][0], 0.5, len(Y)), l1_ratio=0.5)
    model.fit(X[~valid], Y[~valid])
    proba = model.predict_proba(featurizer(test))
    return model.predict_proba(X[valid]), Y[valid], proba, test.labels_as(train.label_names)


def ours(metric, valid, Y, test):
    return Decoding.fit(valid, Y, metric, 1.0).decide(test).labels


def theirs(metric, valid, Y, test):
    import xcolumns.metrics
    from xcolumns.frank_wolfe import find_classifier_using_fw

    goal = getattr(xcolumns.metrics, PEERS[metric])
    classifier = find_classifier_using_fw(Y.astype(np.float64), valid, goal, k=0, seed=0)
    return classifier.predict(test, seed=0) > 0


if __name__ == "__main__":
    words_given(__doc__, 0)
    rows = []
    for name in ("bibtex", "ohsumed", "rcv1-1"):
        *given, truth = probabilities(name)
        for metric in metrics.METRICS:
            row = [name, metric, f"{100 * metrics.score(metric, truth, given[2] > 0.5):.1f}"]
            for method in (theirs, ours):
                if method is theirs and metric not in PEERS:
                    row.append("")
                    continue
                predicted = method(metric, *given)
                row.append(f"{100 * metrics.score(metric, truth, predicted):.1f}")
            rows.append(row)
    print_table(("Data", "Measure", "Threshold 0.5", "xCOLUMNs", "mlf decode"), rows)
