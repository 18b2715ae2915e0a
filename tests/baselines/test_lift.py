import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.svm import SVC

from mlf.baselines.lift import Lift, k_means

rng = np.random.default_rng(0)
X = (rng.normal(size=(400, 4)) * (rng.random((400, 4)) < 0.8)).astype("f")
RING = (X[:, :2] ** 2).sum(axis=1) + 0.3 * rng.normal(size=400) > 2


def test_k_means_matches_scikit_learn_from_the_same_start():
    start = X[np.random.default_rng(1).choice(400, 6, replace=False)]
    reference = KMeans(6, init=start, max_iter=20, tol=0).fit(X).cluster_centers_
    centres = k_means(sparse.csr_array(X), 6, np.random.default_rng(1))
    np.testing.assert_allclose(centres.toarray(), reference, atol=1e-4)


def test_is_a_linear_svm_on_the_distances_to_each_classes_centres():
    model = Lift(cost=[1.0]).fit(X[:300], RING[:300])
    centres = model.models_[0].centres.toarray()
    assert len(centres) == 2 * np.ceil(RING[:300].sum() / 10)
    distances = cdist(X, centres)
    reference = SVC(kernel="linear").fit(distances[:300], RING[:300]).decision_function(distances)
    scores = model.decide(X, scores=True).scores[:, 0]
    assert np.abs(scores - reference).mean() < 0.05 * np.abs(reference).mean()
    assert ((scores > 0) == (reference > 0)).mean() > 0.98
    assert ((scores > 0) == RING)[300:].mean() > 0.85  # which no line can reach
