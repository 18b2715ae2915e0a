from itertools import permutations

import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics as reference

from mlf.measures import ranking


def problem(seed, n_rows=40, n_labels=7):
    """Truth with empty and full rows, and signed scores with many ties and zeros."""
    rng = np.random.default_rng(seed)
    truth = rng.random((n_rows, n_labels)) < 0.3
    truth[0], truth[1] = False, True
    return truth, np.round(rng.normal(truth * 0.8, 1)) * (rng.random(truth.shape) < 0.7)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize("seed", range(3))
def test_measures_agree_with_scikit_learn(seed, form):
    truth, scores = problem(seed)
    expected = {
        "ranking_loss": reference.label_ranking_loss(truth, scores),
        "coverage": reference.coverage_error(truth, scores),
        "average_precision": reference.label_ranking_average_precision_score(truth, scores),
        "micro_auc": reference.roc_auc_score(truth, scores, average="micro"),
        "macro_auc": reference.roc_auc_score(truth, scores),
        "macro_ap": reference.average_precision_score(truth, scores),
    } | {f"ndcg_at_{k}": reference.ndcg_score(truth, scores, k=k) for k in (1, 3, 5)}
    ours = ranking.summary(form(truth), form(scores))
    assert {name: ours[name] for name in expected} == pytest.approx(expected)


def test_measures_at_k_are_the_mean_over_every_order_of_ties():
    truth, scores = problem(0, 20, 5)
    train = np.random.default_rng(1).random((200, 5)) < [0.5, 0.2, 0.05, 0.01, 0]
    weights = 1 + (np.log(200) - 1) * 2.5**0.55 / (train.sum(axis=0) + 1.5) ** 0.55
    ours = ranking.summary(truth, scores, sparse.csr_array(train[:, :4]))
    orders = [np.argsort(1e-3 * np.array(each) - scores) for each in permutations(range(5))]
    for k in (1, 3, 5):
        found, weighted = (
            np.mean([np.take_along_axis(gains, order[:, :k], 1).sum() for order in orders])
            for gains in (truth, truth * weights)
        )
        assert ours[f"precision_at_{k}"] == pytest.approx(found / (20 * k))
        assert ours[f"psp_at_{k}"] == pytest.approx(
            weighted / np.sort(truth * weights)[:, -k:].sum()
        )
    assert ours["one_error"] == pytest.approx(1 - ours["precision_at_1"])


def test_labels_without_scores_come_last_among_signed_scores():
    truth, scores = problem(0)
    ours = ranking.summary(truth, scores[:, :5], missing=ranking.floor_of(scores))
    scores[:, 5:] = -99
    assert ours == ranking.summary(truth, scores)
    assert ranking.floor_of(sparse.csr_array(np.abs(scores))) == 0


def test_undefined_measures_are_left_out():
    ours = ranking.summary(np.zeros((3, 2), bool), sparse.csr_array((3, 2)), np.eye(2))
    assert not {"micro_auc", "macro_auc", "macro_ap", "psp_at_1"} & set(ours)
    assert ours["one_error"] == 1


def test_sparse_scores_stay_sparse():
    n = 300_000  # dense, the scores would take 720 GB
    truth = sparse.eye_array(n, dtype=bool)
    ours = ranking.summary(truth, 0.4 * truth + 0.6 * sparse.eye_array(n, k=1), truth)
    assert ours["coverage"] == pytest.approx(2 - 1 / n)
    assert ours["psp_at_3"] == pytest.approx(1)
