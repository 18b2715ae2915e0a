"""Compare the micro-F learners by nested cross-validation on the training rows.

python scripts/compare_microf.py [LEARNER...]
"""

import time

import numpy as np
from bench_common import print_table, words_given

from mlf import MicroFClassifier
from mlf.config.registry import all_options
from mlf.data.load import load_data
from mlf.features.featurizer import Featurizer
from mlf.measures.sets import micro_f
from mlf.splits.split import Split

SETS = ("reuters", "rcv1-1", "yeast", "scene", "emotions")
N_OUTER_FOLDS = 3


def predictions(train, test, **settings):
    """Return what `mlf optimize-microf` on `train` predicts for `test`."""
    featurizer, X = Featurizer.fit(train)
    model = MicroFClassifier(**settings).fit(X, train.Y)
    return model.predict(featurizer(test)) == 1


def cross_validated(data, learner):
    """Return micro-F1 of all out-of-fold predictions. Features and tuning stay inside a fold."""
    predicted = np.empty_like(data.Y)
    for inner, outer in Split(data.labels).folds(N_OUTER_FOLDS):
        predicted[outer] = predictions(data.take(inner), data.take(outer), learner=learner)
    return micro_f(data.Y, predicted)


def compare_learners(learners):
    sets, rows = [load_data(f"{name}:train") for name in SETS], []
    for learner in learners:
        start = time.process_time()
        scores = [cross_validated(data, learner) for data in sets]
        figures = [f"{f:.3f}" for f in (*scores, np.mean(scores))]
        rows.append([learner, *figures, f"{time.process_time() - start:.0f}"])
    print_table(["Learner", *SETS, "Mean", "CPU seconds"], rows)


if __name__ == "__main__":
    compare_learners(words_given(__doc__) or all_options()["learner"].kind)
