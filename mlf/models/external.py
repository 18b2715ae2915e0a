"""Models whose features are the label probabilities that another tool gave."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from mlf.arrays import Floats, Labels, Matrix
from mlf.decode.joints.independent import Independent
from mlf.decode.marginals import Marginals
from mlf.models.foreign import from_probabilities
from mlf.solvers.columns import to_columns
from mlf.solvers.lanes import kernel
from mlf.solvers.linear import Penalty
from mlf.solvers.logistic import fit_logistic

MOST_CELLS = 200_000  # for the two parameters of the rescaling


@dataclass(frozen=True)
class ExternalProbabilities:
    """Independent labels whose logits are `slope` times the given ones, plus `shift`.

    With `largest_size`, it gives their exact marginals up to that size, and needs no support.
    """

    slope: float
    shift: float
    n_labels: int
    largest_size: int | None = None

    @classmethod
    def fit(cls, proba: Floats, Y: Labels) -> "ExternalProbabilities":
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
        values, empty = _by_size(expit(logits.astype(np.float64)), self.largest_size)
        labels, sizes = np.divmod(np.arange(self.width), self.largest_size)
        return Marginals(values.reshape(len(X), -1), labels, sizes + 1, empty, self.n_labels)


@kernel
def _by_size(proba: Floats, largest: int) -> tuple[Floats, Floats]:
    """Return p(y_l = 1, |y| = s) for s from 1, and p(y is empty), given that |y| <= `largest`."""
    n_rows, n_labels = proba.shape
    values = np.zeros((n_rows, n_labels, largest), np.float32)
    empty = np.zeros(n_rows, np.float32)
    # The distributions of how many labels are on before label l, and from label l on.
    before, after = np.zeros((2, n_labels + 1, largest + 1))
    before[0, 0] = after[n_labels, 0] = 1
    for i in range(n_rows):
        for label in range(n_labels):
            back = n_labels - 1 - label
            for s in range(largest + 1):
                before[label + 1, s] = (1 - proba[i, label]) * before[label, s]
                after[back, s] = (1 - proba[i, back]) * after[back + 1, s]
                if s:
                    before[label + 1, s] += proba[i, label] * before[label, s - 1]
                    after[back, s] += proba[i, back] * after[back + 1, s - 1]
        total = after[0].sum() + 1e-300
        empty[i] = after[0, 0] / total
        for label in range(n_labels):
            for s in range(largest):
                others = 0.0
                for k in range(s + 1):
                    others += before[label, k] * after[label + 1, s - k]
                values[i, label, s] = proba[i, label] * others / total
    return values, empty
