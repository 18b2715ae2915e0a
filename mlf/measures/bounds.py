"""Lower confidence bounds on the mean of values from 0 to 1. See docs/methods-use.md."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from mlf.core.arrays import Floats, Ints
from mlf.core.stored import require, require_probabilities, require_shape, stored

RISK = 0.1  # every promise holds at 90% confidence
CUT_RATIO = 1.02  # each cut lets so many times as many cases pass as the one before


def binomial_bound(share: Floats, n_trials: Floats | float) -> Floats:
    """Return Clopper and Pearson's lower bound. The number of trials need not be whole."""
    successes = np.maximum(share * n_trials, 1e-9)
    return betaincinv(successes, np.maximum(n_trials - successes, 0) + 1, RISK)


def trials_needed(target: float) -> float:
    """Return the fewest trials, all of them successes, whose bound reaches `target`."""
    return math.inf if target >= 1 else math.ceil(math.log(RISK) / math.log(target))


@stored("BoundCurve")
@dataclass(frozen=True)
class BoundCurve:
    """What held-out cases came to whose score is above each of the falling `thresholds`.

    Attributes
    ----------
    totals, n_groups
        The cases' summed weight, and their effective number of groups.
    means, bounds
        The mean of their values, and its lower bound.
    forecasts
        The mean that the model itself expected, which no true label has had a part in.
    """

    thresholds: Floats
    totals: Floats
    n_groups: Floats
    means: Floats
    bounds: Floats
    forecasts: Floats

    @classmethod
    def of(
        cls,
        scores: Floats,
        forecasts: Floats,
        values: Floats,
        groups: Ints,
        weights: Floats,
        design_effect: float = 1.0,
    ) -> "BoundCurve | None":
        """Take an entry for each case. The variance is multiplied by the `design_effect`."""
        if not len(scores):
            return None
        order = np.argsort(-scores, kind="stable")
        scores = scores[order].astype(float)
        weights = weights[order].astype(float)
        gains = weights * values[order]
        last = cut_places(scores)

        # Each case adds to its group's sums, and so to the sums of their squares and products.
        weights_before = sums_before(weights, groups[order])
        gains_before = sums_before(gains, groups[order])
        weight_squares = np.cumsum(weights * (2 * weights_before + weights))[last]
        gain_squares = np.cumsum(gains * (2 * gains_before + gains))[last]
        products = np.cumsum(gains * (weights_before + weights) + weights * gains_before)[last]
        totals = np.cumsum(weights)[last]
        total_gains = np.cumsum(gains)[last]

        # One more group, whose value is 0, stands for a bad case that was not seen. For values of
        # 0 and 1 without groups, the beta distribution below is then Clopper and Pearson's.
        n_groups = totals**2 / weight_squares
        unseen = totals / n_groups
        centres = (total_gains / (totals + unseen)).clip(1e-9, 1 - 1e-9)
        residuals = gain_squares - 2 * centres * products + centres**2 * weight_squares
        variances = (residuals.clip(0) + (centres * unseen) ** 2) / (totals + unseen) ** 2
        variances *= design_effect * (n_groups + 1) / (n_groups + 2)
        sizes = np.maximum(centres * (1 - centres) / variances - 1, 1)
        bounds = betaincinv(centres * sizes, (1 - centres) * sizes, RISK)

        expected = np.cumsum(weights * forecasts[order])[last] / totals
        means = total_gains / totals
        return cls(thresholds_after(scores, last), totals, n_groups, means, bounds, expected)

    def cut(self, target: float) -> int | None:
        """Return the lowest cut that keeps to `target`, or None.

        Taking the best of many cuts would make the bound too kind. So they are tested in turn,
        until the first that fails. The start is chosen without the labels: it is the cut at which
        the model's own forecast would pass most clearly.
        """
        clearness = (self.forecasts - target) * np.sqrt(self.n_groups)
        is_large = self.n_groups >= min(2 * trials_needed(target), self.n_groups.max())
        start = int(np.argmax(np.where(is_large, clearness, -np.inf)))
        n_passed = int(np.cumprod(self.bounds[start:] >= target).sum())
        return start + n_passed - 1 if n_passed else None

    def best_below(self, target: float) -> float:
        """Return the highest target below this one that some cut keeps to, in thousandths."""
        lower = (step / 1000 for step in range(math.ceil(1000 * target) - 1, 0, -1))
        return next((each for each in lower if self.cut(each) is not None), 0.0)

    def check(self) -> None:
        require_shape("the curve's thresholds", self.thresholds, None)
        for sizes in (self.totals, self.n_groups):
            require_shape("the curve's counts", sizes, len(self.thresholds))
            require((sizes > 0).all(), "a count of the curve is not above 0")
        for shares in (self.means, self.bounds, self.forecasts):
            require_probabilities("the curve's means", shares, len(self.thresholds))


def cut_places(falling: Floats) -> Ints:
    """Return the last case above each cut. No cut divides equal scores."""
    n_cuts = int(math.log(len(falling)) / math.log(CUT_RATIO)) + 1
    places = np.r_[(CUT_RATIO ** np.arange(n_cuts)).astype(np.intp), len(falling)] - 1
    return np.unique(np.searchsorted(-falling, -falling[places], side="right") - 1)


def thresholds_after(falling: Floats, last: Ints) -> Floats:
    """Return a threshold between the score at each of these places and the next."""
    following = np.r_[falling[1:], falling[-1] - 1e-3 * abs(falling[-1]) - 1e-9]
    return (falling[last] + following[last]) / 2


def sums_before(values: Floats, groups: Ints) -> Floats:
    """Return for each entry the sum of the earlier entries of its group."""
    order = np.argsort(groups, kind="stable")
    running = np.cumsum(values[order]) - values[order]
    firsts = np.searchsorted(groups[order], groups[order])
    sums = np.empty(len(values))
    sums[order] = running - running[firsts]
    return sums
