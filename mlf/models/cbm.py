"""The conditional Bernoulli mixture (CBM)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from mlf.core.arrays import LabelSets, Matrix, dense
from mlf.core.stored import require, stored
from mlf.decode.joints.mixture import Mixed, blend_logits
from mlf.estimator import as_seed
from mlf.models.base import ProbabilisticModel
from mlf.models.em import label_clusters, run_em
from mlf.solvers.columns import to_columns
from mlf.solvers.linear import Linear, Penalty
from mlf.solvers.logistic import fit_logistic
from mlf.splits.split import CV, N_FOLDS
from mlf.system.progress import progress
from mlf.tuning.penalties import PenaltyGrid, best_of, candidates
from mlf.tuning.search import Attempt, Outcome, Settings, SettingsPath

DEFAULTS: dict[str, list[Any]] = {
    "n_components": [5, 20, 50],
    "n_iter": [1, 2, 4, 8, 16, 32],
    "blend": [0.0, 0.35, 0.7],
}


@stored("Mixture")
@dataclass(frozen=True)
class Mixture:
    """A trained CBM. `experts` holds the first component's labels, then the next one's.

    With a `background` BR model q, p(y) is proportional to sum_k π_k p_k(y)^(1 - b) q(y)^b for
    b = `blend`, which is again a mixture of products of Bernoulli distributions.

    `never_empty` says that every training row had a label. The mode then has one too.
    """

    gate: Linear
    experts: Linear
    background: Linear | None = None
    blend: float = 0.0
    never_empty: bool = False

    @property
    def width(self) -> int:
        return len(self.experts.intercept)

    def given(self, X: Matrix) -> Mixed:
        scores = self.gate(X)
        logits = self.experts(X).reshape(*scores.shape, -1)
        if self.background:
            scores += blend_logits(logits, self.background(X), self.blend)
        return Mixed(log_softmax(scores, axis=1), logits, self.never_empty)

    def check(self, n_features: int, n_labels: int) -> None:
        self.gate.check(n_features, None)
        self.experts.check(n_features, len(self.gate.intercept) * n_labels)
        if self.background:
            self.background.check(n_features, n_labels)
        require(0 <= self.blend <= 1, "a wrong blend")


class BernoulliMixture(ProbabilisticModel):
    """A gate chooses among components, each a BR model; it predicts the most probable set.

    Parameters
    ----------
    n_components
        K. Data with fewer label sets get one component for each at most.
    n_iter
        The number of EM iterations.
    blend
        How far, from 0 to 1, each component is pulled toward a BR model of all rows.
    scale_penalty
        Whether a component's penalty is scaled by the root of its share of the rows. Without this
        and with a blend of 0, the model is that of Wang et al.
    """

    model_: Mixture

    def __init__(
        self,
        *,
        n_components: Any = None,
        n_iter: Any = None,
        blend: Any = None,
        scale_penalty: bool = True,
        strength: Any = None,
        l1_ratio: Any = None,
        cv: CV = N_FOLDS,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        super().__init__(
            strength=strength, l1_ratio=l1_ratio, cv=cv, n_jobs=n_jobs, random_state=random_state
        )
        self.n_components = n_components
        self.n_iter = n_iter
        self.blend = blend
        self.scale_penalty = scale_penalty

    def _values(self, name: str) -> list[Any]:
        return sorted(set(candidates(name, getattr(self, name)) or DEFAULTS[name]))

    def _given_settings(self, grid: PenaltyGrid) -> Settings | None:
        penalty, own = super()._given_settings(grid), {key: self._values(key) for key in DEFAULTS}
        if penalty is None or any(len(values) > 1 for values in own.values()):
            return None
        return {**penalty, **{key: values[0] for key, values in own.items()}}

    def _plan(self, grid: PenaltyGrid, attempt: Attempt) -> Outcome:
        """Tune in turn: the penalty on one component (BR), K and the blend, λ again, and EM."""
        sizes, iterations, blends = map(self._values, DEFAULTS)
        start = super()._given_settings(grid)
        start = start or grid.search(attempt, {"n_components": 1, "n_iter": 1, "blend": 0}).settings

        def vary(base: Settings, key: str, values: list[Any], whole: bool = True) -> Outcome:
            return attempt([{**base, key: value} for value in values], whole)

        starts = [{**start, "n_components": size, "n_iter": iterations[0]} for size in sizes]
        if not (self.scale_penalty or grid.strengths):  # start where scaling would put it
            for each in starts:
                each["strength"] /= each["n_components"] ** 0.5
        best = best_of([vary(each, "blend", blends) for each in starts])
        first = best.settings["strength"]
        if others := [s for s in grid.strengths or [2 * first, first / 2] if s != first]:
            best = best_of([best, vary(best.settings, "strength", others)])
        if len(iterations) > 1:
            best = best_of([best, vary(best.settings, "n_iter", iterations, bool(self.n_iter))])
        return best

    def walk(self, X: Matrix, Y: LabelSets, path: SettingsPath, n_jobs: int) -> Iterator[Mixture]:
        Y = dense(Y)  # EM holds a score for each row, label and component
        shares = label_clusters(Y, path[0]["n_components"], as_seed(self.random_state))
        columns, background = to_columns(X), None
        em_penalty = background_penalty = None
        never_empty = bool(Y.any(axis=1).all())
        for settings in path:
            penalty = Penalty.elastic_net(settings["strength"], settings["l1_ratio"], Y.shape[0])
            blend = float(settings["blend"])
            if (blend or shares.shape[1] == 1) and penalty != background_penalty:
                background = fit_logistic(columns, Y, penalty, start=background, n_jobs=n_jobs)
                background_penalty = penalty
            if background and shares.shape[1] == 1:
                gate = Linear.constant(np.zeros(1), X.shape[1])
                yield Mixture(gate, background, never_empty=never_empty)
                continue
            if penalty != em_penalty:
                iterations = run_em(X, Y, shares, penalty, n_jobs, scale_penalty=self.scale_penalty)
                em_penalty, done = penalty, 0
            for _ in progress(range(done, settings["n_iter"]), desc="EM"):
                gate, experts = next(iterations)
            done = settings["n_iter"]
            yield Mixture(gate, experts, background if blend else None, blend, never_empty)

    def linear_weights(self) -> tuple[Matrix, NDArray[np.intp]]:
        model = self.model_
        parts = [model.gate, model.experts, *([model.background] if model.background else [])]
        n_components = len(model.gate.intercept)
        by_label = np.tile(self.classes_, n_components + len(parts) - 2)
        return Linear.stack(parts).coef, np.r_[np.full(n_components, -1), by_label]
