"""Means and variances that add up over batches, and a test of whether two means differ.

docs/methods-use.md has the method.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import rel_entr

from mlf.core.arrays import Floats, Matrix
from mlf.core.stored import require, require_shape, stored

LEAST_ROWS = 30  # fewer do not show their own variance
_TINY = 1e-12


@stored("Moments")
@dataclass(frozen=True)
class Moments:
    """For each column, how many values it had, their sum, and the sum of their squares.

    `groups_a_row` is below 1 where rows repeat or come in groups, and so count for less.
    """

    counts: Floats
    sums: Floats
    squares: Floats
    groups_a_row: float = 1.0

    @classmethod
    def of(cls, values: Matrix, groups_a_row: float = 1.0) -> "Moments":
        """Take rows by columns, or one value a row. In a dense matrix, NaN is no value."""
        if sparse.issparse(values):
            values = values.astype(float)
            counts = np.full(values.shape[1], float(values.shape[0]))
            return cls(counts, values.sum(axis=0), values.power(2).sum(axis=0), groups_a_row)
        values = np.asarray(values, float).reshape(len(values), -1)
        counts = (~np.isnan(values)).sum(axis=0, dtype=float)
        return cls(counts, np.nansum(values, axis=0), np.nansum(values**2, axis=0), groups_a_row)

    def __add__(self, other: "Moments") -> "Moments":
        return replace(
            self,
            counts=self.counts + other.counts,
            sums=self.sums + other.sums,
            squares=self.squares + other.squares,
        )

    @property
    def means(self) -> Floats:
        return self.sums / self.counts.clip(1)

    @property
    def variances(self) -> Floats:
        return (self.squares / self.counts.clip(1) - self.means**2).clip(0)

    def check(self, width: int) -> None:
        for each in (self.counts, self.sums, self.squares):
            require_shape("the moments", each, width)
        are_counts = (self.counts >= 0).all() and (self.squares >= 0).all()
        require(are_counts and 0 < self.groups_a_row <= 1, "a count of the moments is wrong")


def added(parts: dict[str, Moments], more: dict[str, Moments]) -> dict[str, Moments]:
    """Return the sums by name. `parts` is empty before the first batch."""
    return {name: parts[name] + more[name] for name in more} if parts else more


def z_scores(before: Moments, now: Moments, allowance: Floats | float = 0.0) -> Floats:
    """Return how many standard errors the means lie apart, beyond an `allowance`.

    All values are from 0 to 1. This is the root of the binomial likelihood ratio, scaled by the
    values' dispersion. Unlike Student's test, it holds for a rare word or label too.
    """
    n_before = before.counts * before.groups_a_row
    n_now = now.counts * before.groups_a_row
    difference = now.means - before.means
    start = (before.means + difference.clip(-allowance, allowance)).clip(0, 1)
    end = now.means.clip(0, 1)
    shared = (n_before * start + n_now * end) / (n_before + n_now).clip(_TINY)
    ratio = n_before * _divergence(start, shared) + n_now * _divergence(end, shared)
    dispersion = np.max([_dispersion(each) for each in (before, now, before + now)], axis=0)
    dispersion[np.minimum(n_before, n_now) < LEAST_ROWS] = 1  # the most that it can be
    return np.sqrt(2 * ratio.clip(0) / dispersion.clip(1e-9))


def _divergence(share: Floats, other: Floats) -> Floats:
    other = other.clip(_TINY, 1 - _TINY)
    return rel_entr(share, other) + rel_entr(1 - share, 1 - other)


def _dispersion(moments: Moments) -> Floats:
    """Return the variance as a share of that of zeros and ones with the same mean."""
    return moments.variances / (moments.means * (1 - moments.means)).clip(_TINY)
