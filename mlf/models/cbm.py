"""The conditional Bernoulli mixture (CBM)."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mlf.arrays import Labels, Matrix
from mlf.estimator import as_seed, check_positive
from mlf.models.base import ProbabilisticModel
from mlf.models.em import Mixture, label_clusters, run_em
from mlf.progress import progress
from mlf.solvers.linear import Linear, Penalty
from mlf.tuning.folds import N_FOLDS
from mlf.tuning.penalties import PenaltyGrid, candidates
from mlf.tuning.search import Attempt, Outcome, Path, Settings


class BernoulliMixture(ProbabilisticModel):
    """A gate chooses among components, each a BR model; it predicts the most probable set.

    Parameters
    ----------
    n_components
        K. Data with fewer label sets get one component for each at most.
    n_iter
        The number of EM iterations.
    """

    model_: Mixture

    def __init__(
        self,
        *,
        n_components: Any = None,
        n_iter: Any = None,
        strength: Any = None,
        l1_ratio: Any = None,
        cv: int = N_FOLDS,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        super().__init__(
            strength=strength, l1_ratio=l1_ratio, cv=cv, n_jobs=n_jobs, random_state=random_state
        )
        self.n_components = n_components
        self.n_iter = n_iter

    def _walk(self, X: Matrix, Y: Labels, path: Path, n_jobs: int) -> Iterator[Mixture]:
        settings, done = path[0], 0
        shares = label_clusters(Y, settings["n_components"], as_seed(self.random_state))
        penalty = Penalty.elastic_net(settings["strength"], settings["l1_ratio"], len(Y))
        iterations = run_em(X, Y, shares, penalty, n_jobs)
        for settings in path:
            for _ in progress(range(done, settings["n_iter"]), desc="EM"):
                mixture = next(iterations)
            done = settings["n_iter"]
            yield mixture

    def _weights(self) -> tuple[Matrix, NDArray[np.intp]]:
        gate, experts = self.model_.gate, self.model_.experts
        n_components = len(gate.intercept)
        owners = np.r_[np.full(n_components, -1), np.tile(self.classes_, n_components)]
        return Linear.stack([gate, experts]).coef, owners
