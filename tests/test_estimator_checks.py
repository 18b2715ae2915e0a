"""scikit-learn's own checks of its estimator conventions."""

import pytest
from sklearn.utils.estimator_checks import check_estimator

import mlf

PENALTY = {"strength": 0.01, "l1_ratio": 0.5}
ESTIMATORS = [
    mlf.BinaryRelevance(**PENALTY),
    mlf.ClassifierChain(**PENALTY),
    mlf.PairwiseCRF(**PENALTY),
    mlf.BernoulliMixture(**PENALTY, n_components=2, n_iter=1, blend=0.5),
    mlf.LabelSquare(**PENALTY, form="factored"),
    mlf.GFMClassifier(mlf.BinaryRelevance(**PENALTY), cv=2),
    mlf.MicroFClassifier(**PENALTY, cv=2),
    mlf.LabelTree(),
    mlf.AutoClassifier(),
]

# These take the target for one column of classes, where ours is a 0/1 matrix.
OTHER_CLASSES = "it trains on classes other than 0 and 1"
ONE_OUTPUT = "it expects a vector of predictions, or a probability for each of two classes"
NOT_MULTI_LABEL = {
    "check_classifier_data_not_an_array": OTHER_CLASSES,
    "check_classifier_not_supporting_multiclass": OTHER_CLASSES,
    "check_classifiers_classes": OTHER_CLASSES,
    "check_estimators_dtypes": OTHER_CLASSES,
    "check_fit2d_1feature": OTHER_CLASSES,
    "check_classifiers_one_label": ONE_OUTPUT,
    "check_classifiers_train": ONE_OUTPUT,
    "check_estimator_sparse_array": ONE_OUTPUT,
    "check_estimator_sparse_matrix": ONE_OUTPUT,
}
SPARSE = dict.fromkeys(
    [
        "check_classifier_multioutput",
        "check_classifiers_multilabel_output_format_predict",
        "check_classifiers_multilabel_output_format_predict_proba",
        "check_classifiers_multilabel_representation_invariance",
        "check_fit_score_takes_y",
        "check_pipeline_consistency",
    ],
    "the tree answers in sparse matrices",
)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda each: type(each).__name__)
def test_it_passes_the_checks_that_apply(estimator, monkeypatch):
    monkeypatch.setattr("mlf.auto.members.forest.N_TREES", 3)
    monkeypatch.setattr("mlf.solvers.boosting.N_TREES", 3)
    monkeypatch.setattr("mlf.auto.members.crf.N_STEPS", 2)
    expected = NOT_MULTI_LABEL | (SPARSE if isinstance(estimator, mlf.LabelTree) else {})
    if isinstance(estimator, mlf.AutoClassifier):
        expected |= {"check_classifier_multioutput": "the best F is not at a probability of 0.5"}
    results = check_estimator(
        estimator, expected_failed_checks=expected, on_fail=None, on_skip=None
    )
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(result["status"] == "passed" for result in results) > 45 - len(expected)
