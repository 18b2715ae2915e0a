"""The peer of bench_speed.py: what a user of scikit-learn would write to tag texts.

python scripts/bench_speed_peer.py TRAIN.jsonl

Tf-idf of words, word pairs and characters under LIBLINEAR's SVM, with one threshold. Both it and
C are tuned for instance-F1 on five folds, and the best is then trained on all rows.
"""

import argparse
import json

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_union
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

COSTS, THRESHOLDS = (0.125, 0.5, 2), np.linspace(-1, 0.5, 16)


def instance_f1(Y, predicted):
    sizes = Y.sum(axis=1) + predicted.sum(axis=1)
    return np.where(sizes, 2 * (Y & predicted).sum(axis=1) / sizes.clip(1), 1).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=argparse.FileType(encoding="utf-8"))
    rows = [json.loads(line) for line in parser.parse_args().train]
    X = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 5), min_df=2, sublinear_tf=True),
    ).fit_transform([row["text"] for row in rows])
    Y = MultiLabelBinarizer().fit_transform([row["labels"] for row in rows]) > 0
    folds, tried = KFold(5, shuffle=True, random_state=0), []
    for cost in COSTS:
        model = OneVsRestClassifier(LinearSVC(C=cost, dual=True, tol=0.1))  # LIBLINEAR's default
        scores = cross_val_predict(model, X, Y, cv=folds, method="decision_function")
        tried += [(instance_f1(Y, scores > cut), cost, cut) for cut in THRESHOLDS]
    score, cost, cut = max(tried)
    OneVsRestClassifier(LinearSVC(C=cost, dual=True, tol=0.1)).fit(X, Y)
    print(f"C {cost}, threshold {cut:.1f}, held-out instance-F1 {score:.3f}")


if __name__ == "__main__":
    main()
