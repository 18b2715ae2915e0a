"""Print the tables of docs/micro-f.md: the learners by cross-validation, the default on test rows.

python scripts/compare_microf.py [cv] [test]
"""

import sys
import time

import numpy as np
from bench_common import print_table

from mlf import MicroFClassifier
from mlf.data.features import Featurizer
from mlf.data.load import load_data, load_like
from mlf.metrics import micro_f
from mlf.microf.classifier import LEARNERS
from mlf.tuning.folds import fold_numbers

SETS = ("reuters", "rcv1-1", "yeast", "scene", "emotions")
OTHER_SETS = ("tmc2007-500", "ohsumed")
N_OUTER_FOLDS = 3


def predictions(train, test, **settings):
    """Return what `mlf optimize-microf` on `train` predicts for `test`."""
    featurizer = Featurizer()
    model = MicroFClassifier(**settings).fit(featurizer.fit_transform(train), train.Y)
    return model.predict(featurizer.transform(test)) == 1


def cross_validated(data, learner):
    """Return micro-F1 of all out-of-fold predictions. Features and tuning stay inside a fold."""
    numbers, predicted = fold_numbers(data.Y, N_OUTER_FOLDS, 0), np.empty_like(data.Y)
    for fold in range(N_OUTER_FOLDS):
        inner, outer = np.flatnonzero(numbers != fold), np.flatnonzero(numbers == fold)
        predicted[outer] = predictions(data.take(inner), data.take(outer), learner=learner)
    return micro_f(data.Y, predicted)


def compare_learners():
    sets, rows = [load_data(f"{name}:train") for name in SETS], []
    for learner in LEARNERS:
        start = time.process_time()
        scores = [cross_validated(data, learner) for data in sets]
        figures = [f"{f:.3f}" for f in (*scores, np.mean(scores))]
        rows.append([learner, *figures, f"{time.process_time() - start:.0f}"])
    print_table(["Learner", *SETS, "Mean", "CPU seconds"], rows)


def score_default():
    scores = []
    for name in (*SETS, *OTHER_SETS):
        train = load_data(f"{name}:train")
        test = load_like(f"{name}:test", train)
        unseen = [label for label in test.label_names if label not in train.label_names]
        predicted = np.pad(predictions(train, test), ((0, 0), (0, len(unseen))))
        scores.append(f"{micro_f(test.labels_as([*train.label_names, *unseen]), predicted):.3f}")
    print_table([*SETS, *OTHER_SETS], [scores])


if __name__ == "__main__":
    for table in sys.argv[1:] or ("cv", "test"):
        {"cv": compare_learners, "test": score_default}[table]()
