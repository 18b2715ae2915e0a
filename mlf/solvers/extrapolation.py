"""Going on along the way that coordinate descent is taking, as conjugate gradients do.

Sweeps creep along the valleys of their objective. Between two sweeps, `extrapolate` goes to the
lowest point in the plane of the last sweep's move, s, and the whole move before it, p. The rows'
residuals are linear in the weights, so this takes no pass over X.
"""

from typing import NamedTuple

from mlf.core.arrays import Floats
from mlf.solvers.lanes import Lanes, if_less, inline, load, magnitude, smaller, spread, store

# Residuals follow the weights only up to rounding. A move must gain more than that error could
# feign, or the next would build on it.
ROUNDING = 1e-7


class Trail(NamedTuple):
    """For each row's residual, and each active weight: its value before the last sweep, and p."""

    rows: Floats
    columns: Floats


@inline
def begin(trail: Floats, values: Floats, stride: int, n: int) -> None:
    """Start one half of a `Trail` at `n` of the `values`."""
    for k in range(n):
        store(trail, 2 * k, load(values, stride * k))
        store(trail, 2 * k + 1, spread(0.0))


@inline
def _advance(trail: Floats, values: Floats, stride: int, n: int, a: Lanes, b: Lanes) -> None:
    for k in range(n):
        now = load(values, stride * k)
        s = now - load(trail, 2 * k)
        further = a * s + b * load(trail, 2 * k + 1)
        store(values, stride * k, now + further)
        store(trail, 2 * k, now + further)
        store(trail, 2 * k + 1, s + further)


@inline
def extrapolate(
    trail: Trail,
    pairs: Floats,
    n_rows: int,
    weights: Floats,
    n_active: int,
    l1: float,
    l2: float,
    total: Lanes,
    residual_sum: Lanes,
    blur: Lanes,
) -> tuple[Lanes, Lanes, Lanes]:
    """Move by a s + b p in the lanes where that gains; return the gain, `residual_sum` and `blur`.

    `pairs` holds each row's residual and curvature, and `total` is the curvatures' sum. `blur` is
    p's rounding error, as a multiple of one sweep's.
    """
    # The objective's slopes and second derivatives along s and p, but for the L1 term.
    ss = sp = pp = slope_s = slope_p = sum_s = sum_p = scale = spread(0.0)
    for i in range(n_rows):
        r, inverse = load(pairs, 2 * i), 1 / load(pairs, 2 * i + 1)
        s, p = r - load(trail.rows, 2 * i), load(trail.rows, 2 * i + 1)
        u, v, scale = s * inverse, p * inverse, scale + r * inverse * r
        ss, sp, pp = ss + u * s, sp + u * p, pp + v * p
        slope_s, slope_p, sum_s, sum_p = slope_s + u * r, slope_p + v * r, sum_s + s, sum_p + p
    mean_s, mean_p = sum_s / total, sum_p / total  # the intercept takes these up
    ss, sp, pp = ss - mean_s * sum_s, sp - mean_s * sum_p, pp - mean_p * sum_p
    slope_s, slope_p = slope_s - mean_s * residual_sum, slope_p - mean_p * residual_sum
    pull_s = pull_p = spread(0.0)  # the L1 term's slopes, if no weight changes its sign
    for k in range(n_active):
        w = load(weights, k)
        s, p = w - load(trail.columns, 2 * k), load(trail.columns, 2 * k + 1)
        u, v = l2 * s, l2 * p
        ss, sp, pp = ss + u * s, sp + u * p, pp + v * p
        pull = if_less(if_less(0.0, magnitude(w), w, s + p), 0.0, -l1, l1)
        slope_s, slope_p = slope_s + u * w, slope_p + v * w
        pull_s, pull_p = pull_s + pull * s, pull_p + pull * p
    ss, pp = ss * 1.001 + 1e-15, pp * 1.001 + 1e-15
    pull_s, pull_p, determinant = pull_s + slope_s, pull_p + slope_p, ss * pp - sp * sp
    a, b = (sp * pull_p - pp * pull_s) / determinant, (sp * pull_s - ss * pull_p) / determinant

    # Signs do change, so take the best of the whole way, half of it and none.
    linear, square = a * slope_s + b * slope_p, 0.5 * (a * a * ss + b * b * pp) + a * b * sp
    whole, half = linear + square, 0.5 * linear + 0.25 * square
    for k in range(n_active if l1 > 0 else 0):
        w = load(weights, k)
        further = a * (w - load(trail.columns, 2 * k)) + b * load(trail.columns, 2 * k + 1)
        whole += l1 * (magnitude(w + further) - magnitude(w))
        half += l1 * (magnitude(w + 0.5 * further) - magnitude(w))
    gain, blur = 0.0 - smaller(whole, half), 1 + magnitude(a) + magnitude(b) * blur
    gain = if_less(ROUNDING * blur * scale, gain, gain, 0.0)
    gain, size = if_less(0.0, square, gain, 0.0), if_less(whole, half, 1.0, 0.5)
    a, b = if_less(0.0, gain, size * a, 0.0), if_less(0.0, gain, size * b, 0.0)
    _advance(trail.rows, pairs, 2, n_rows, a, b)
    _advance(trail.columns, weights, 1, n_active, a, b)
    return gain, residual_sum + a * sum_s + b * sum_p, if_less(0.0, gain, blur, 1.0)
