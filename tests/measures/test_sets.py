import numpy as np
import pytest
from scipy import sparse
from sklearn import metrics as reference

from mlf.measures import sets as metrics


@pytest.mark.parametrize("seed", range(3))
def test_summary_agrees_with_scikit_learn(seed):
    truth, predicted = np.random.default_rng(seed).random((2, 40, 6)) < 0.3
    truth[~truth.any(axis=1), 0] = True  # the two conventions differ only on empty against empty
    ours = metrics.summary(truth, predicted, beta=2)
    for name, average in (("instance", "samples"), ("micro", "micro"), ("macro", "macro")):
        settings = {"average": average, "zero_division": 0}
        expected = reference.precision_recall_fscore_support(truth, predicted, beta=2, **settings)
        found = [ours[f"{name}_{key}"] for key in ("precision", "recall", "f_beta")]
        assert found == pytest.approx(expected[:3])
        f1 = reference.f1_score(truth, predicted, **settings)
        assert ours[f"{name}_f1"] == pytest.approx(f1)
        assert metrics.score(f"{name}-f1", truth, predicted) == pytest.approx(f1)
    assert ours["subset_accuracy"] == reference.accuracy_score(truth, predicted)
    assert ours["hamming_loss"] == pytest.approx(reference.hamming_loss(truth, predicted))


def test_empty_for_empty_scores_one_and_absent_labels_do_not_count():
    truth, predicted = np.array([[[0, 0, 0], [1, 1, 0]], [[0, 0, 0], [1, 0, 0]]], dtype=bool)
    ours = metrics.summary(truth, predicted)
    assert ours["instance_f1"] == pytest.approx((1 + 2 / 3) / 2)
    assert ours["macro_f1"] == 0.5


@pytest.mark.parametrize("first", [np.asarray, sparse.csr_array, sparse.coo_matrix])
@pytest.mark.parametrize("second", [sparse.csr_array, sparse.csc_matrix])
def test_sparse_labels_score_as_dense_ones(first, second):
    truth, predicted = np.random.default_rng(0).random((2, 40, 30)) < 0.03
    stored = second(predicted)
    stored.data[0] = False  # a stored zero is no label
    predicted = stored.toarray()
    assert metrics.summary(first(truth), stored, 2) == metrics.summary(truth, predicted, 2)
    assert metrics.row_f(first(truth), stored).tolist() == metrics.row_f(truth, predicted).tolist()
    for metric in metrics.METRICS:
        assert metrics.score(metric, stored, first(truth)) == metrics.score(
            metric, predicted, truth
        )


def test_sparse_labels_stay_sparse():
    truth = sparse.eye_array(10**6, dtype=bool, format="csr")  # a terabyte if dense
    ours = metrics.summary(truth, truth + sparse.eye_array(10**6, k=1, dtype=bool))
    assert ours["micro_recall"] == 1
    assert ours["hamming_loss"] == (10**6 - 1) / 10**12
