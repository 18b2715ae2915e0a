"""Models whose features are the label probabilities that another tool gave."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from mlf.core.arrays import Floats, Labels, LabelSets, Matrix, Sparse, log_odds
from mlf.decode.by_size import by_size
from mlf.decode.candidates import Candidates, Window
from mlf.decode.joints.independent import Independent
from mlf.decode.marginals import Marginals
from mlf.models.wrapped import from_probabilities
from mlf.solvers.columns import to_columns
from mlf.solvers.linear import Penalty
from mlf.solvers.logistic import fit_logistic

MOST_CELLS = 200_000  # for the two parameters of the rescaling


@dataclass(frozen=True)
class RescaledProbabilities:
    """Independent labels whose logits are `slope` times the given ones, plus `shift`.

    With `largest_size`, it gives their exact marginals, a larger set counting as one of that size,
    and needs no support.
    """

    slope: float
    shift: float
    n_labels: int
    largest_size: int | None = None

    @classmethod
    def fit(cls, proba: Floats, Y: Labels) -> "RescaledProbabilities":
        """Mend what class weights or overfitting did to all the probabilities alike (Platt)."""
        step = 1 + Y.size // MOST_CELLS
        logits, truth = from_probabilities(proba[::step]).logits, Y[::step].reshape(-1, 1)
        linear = fit_logistic(to_columns(logits.reshape(-1, 1)), truth, Penalty(0.0, 0.1))
        return cls(float(linear.coef.sum()), float(linear.intercept[0]), Y.shape[1])

    @property
    def width(self) -> int:
        return self.n_labels * (self.largest_size or 1)

    def given(self, X: Matrix) -> Independent | Marginals:
        logits = self.slope * from_probabilities(X).logits + self.shift
        if self.largest_size is None:
            return Independent(logits)
        proba, n_labels = expit(logits), self.n_labels
        every = Candidates(np.broadcast_to(np.arange(n_labels), proba.shape), n_labels)
        window = Window(n_labels, n_labels, self.largest_size, True)
        return replace(by_size(every, proba, np.zeros(len(X)), window), candidates=None)


@dataclass(frozen=True)
class RescaledCandidates:
    """The same for sparse probabilities, of which it takes each row's highest."""

    slope: float
    shift: float
    window: Window

    @classmethod
    def fit(cls, proba: Sparse, Y: LabelSets) -> "RescaledCandidates":
        window = Window.of(Y)
        candidates = Candidates.best(proba, window.n_candidates)
        own, truth = (candidates.gather(each)[candidates.labels >= 0, None] for each in (proba, Y))
        scaling = RescaledProbabilities.fit(own, truth)
        return cls(scaling.slope, scaling.shift, window)

    @property
    def width(self) -> int:
        return self.window.width

    def given(self, X: Sparse) -> Marginals:
        scores = X.copy()
        scores.eliminate_zeros()
        scores.data = expit(self.slope * log_odds(scores.data) + self.shift)
        candidates = Candidates.best(scores, self.window.n_candidates)
        own = candidates.gather(scores)
        return by_size(candidates, own, scores.sum(axis=1) - own.sum(axis=1), self.window)
