"""Which elastic-net penalties to try."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mlf.config.registry import all_options
from mlf.core.arrays import Matrix, Sparse
from mlf.tuning.search import Attempt, Outcome, Settings

PATH_LENGTH = 14


def candidates(name: str, value: Any) -> list[Any] | None:
    """Return a hyperparameter's listed values, or None if it is left to the defaults."""
    return None if value is None else all_options()[name].values(value)


@dataclass(frozen=True)
class PenaltyGrid:
    """Values of λ and α. Where no λ is listed, paths halve it from a start that suits the data."""

    strengths: Sequence[float] | None
    l1_ratios: Sequence[float]
    n_rows: int
    typical_value: float
    row_square: float

    @classmethod
    def of(cls, X: Matrix, strength: Any, l1_ratio: Any, ratios: Sequence[float]) -> "PenaltyGrid":
        strengths = candidates("strength", strength)
        ratios = candidates("l1_ratio", l1_ratio) or ratios
        if strengths:
            return cls(sorted(set(strengths), reverse=True), ratios, X.shape[0], 1.0, 1.0)
        X = sparse.csr_array(X)
        spread = _spread(X)
        return cls(None, ratios, X.shape[0], np.sqrt(spread / max(X.nnz, 1)), spread / X.shape[0])

    @property
    def is_single(self) -> bool:
        return self.strengths is not None and len(self.strengths) == len(self.l1_ratios) == 1

    def first_strength(self, l1_ratio: float) -> float:
        """Return a λ that is a little too strong for most data.

        A useful L1 penalty is about one row's pull on a weight, that is, a typical feature value;
        a useful L2 penalty is a small share of a row's squared length.
        """
        per_unit = l1_ratio / (2 * self.typical_value) + 2 * (1 - l1_ratio) / (
            0.4 * self.row_square
        )
        return float(f"{1 / (self.n_rows * per_unit):.2g}")

    def search(
        self,
        attempt: Attempt,
        others: Settings | None = None,
    ) -> Outcome:
        """Return the best penalty, with the settings in `others` held fixed."""

        def follow(l1_ratio: float, strengths: Sequence[float]) -> Outcome:
            shared = {"l1_ratio": l1_ratio, **(others or {})}
            return attempt(
                [{"strength": strength, **shared} for strength in strengths], bool(self.strengths)
            )

        outcomes = []
        for l1_ratio in self.l1_ratios:
            if self.strengths:
                outcomes.append(follow(l1_ratio, self.strengths))
                continue
            first = self.first_strength(l1_ratio)
            outcomes.append(follow(l1_ratio, [first / 2**k for k in range(PATH_LENGTH)]))
            if outcomes[-1].step == 0:  # the peak may lie on the other side
                outcomes.append(follow(l1_ratio, [first * 2**k for k in range(1, PATH_LENGTH)]))
        return best_of(outcomes)


def row_variance(X: Sparse) -> float:
    """Return the mean squared distance of a row from the rows' mean."""
    return _spread(X) / X.shape[0]


def _spread(X: Sparse) -> float:
    sums = np.bincount(X.indices, X.data)
    spread = np.square(X.data, dtype=np.float64).sum() - sums @ sums / X.shape[0]
    return float(spread) if spread > 1e-12 else 1.0


def best_of(outcomes: Sequence[Outcome]) -> Outcome:
    """Return the outcome with the highest score, the first among equals."""
    return max(outcomes, key=lambda outcome: outcome.score)
