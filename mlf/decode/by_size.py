"""Exact marginals by size, without a support, for independent labels and mixtures of them."""

import numpy as np

from mlf.core.arrays import Floats
from mlf.decode.candidates import Candidates, Window
from mlf.decode.marginals import Marginals
from mlf.solvers.allocation import filled
from mlf.solvers.lanes import inline, kernel
from mlf.system.kernels import takes

LEAST_SHARE = 1e-6  # a component with less is passed over


def by_size(
    candidates: Candidates,
    proba: Floats,
    rest: Floats,
    window: Window,
    shares: Floats | None = None,
) -> Marginals:
    """Return the candidates' marginals.

    Parameters
    ----------
    proba : (n_rows, n_places) or (n_rows, n_components, n_places)
    rest : (n_rows,) or (n_rows, n_components)
        The expected number of the other labels. They are each unlikely, so their count is Poisson.
    shares : (n_rows, n_components)
    """
    shares = np.ones((len(proba), 1)) if shares is None else shares
    table, empty = _by_size(
        np.ascontiguousarray(shares, np.float32),
        np.ascontiguousarray(proba, np.float32).reshape(*shares.shape, -1),
        np.ascontiguousarray(rest, np.float32).reshape(shares.shape),
        window.largest,
    )
    return Marginals.of_table(table, empty * window.allows_empty, candidates)


@takes("f4[][] f4[][][] f4[][] i8")
@kernel
def _by_size(shares: Floats, proba: Floats, rest: Floats, largest: int) -> tuple[Floats, Floats]:
    n_rows, n_components, n_places = proba.shape
    table, empty = filled((n_rows, n_places, largest), 0, np.float32), filled(n_rows, 0, np.float32)
    room = largest + n_places + 2
    sizes, others = filled(room, 0, np.float64), filled(room, 0, np.float64)
    for i in range(n_rows):
        for k in range(n_components):
            if shares[i, k] < LEAST_SHARE:
                continue
            top = _size_distribution(proba[i, k], max(rest[i, k], 0), largest, sizes)
            empty[i] += shares[i, k] * sizes[0]
            for place in range(n_places):
                # Divide this label out of the distribution, from the end at which errors shrink.
                p = np.float64(proba[i, k, place])
                if p <= 0.5:
                    last, scale = 0.0, 1 / (1 - p)
                    for s in range(largest):
                        others[s] = last = (sizes[s] - p * last) * scale
                else:
                    last, scale = 0.0, 1 / p
                    for s in range(max(top, largest), 0, -1):
                        others[s - 1] = last = (sizes[s] - (1 - p) * last) * scale
                left = 1.0
                for s in range(largest):
                    part = others[s] if s < largest - 1 else left
                    left -= part
                    if p * part > 1e-12:
                        table[i, place, s] += shares[i, k] * p * part
    return table, empty


@inline
def _size_distribution(proba: Floats, rest: float, largest: int, sizes: Floats) -> int:
    """Fill `sizes` with p(|y| = s), and return the highest s that is not negligible."""
    sizes[:] = 0
    sizes[0], top = np.exp(-np.float64(rest)), 0
    while top < largest and (top < rest or sizes[top] > 1e-14):
        top += 1
        sizes[top] = sizes[top - 1] * rest / top
    for p in proba:
        top += 1
        for s in range(top, 0, -1):
            sizes[s] += p * (sizes[s - 1] - sizes[s])
        sizes[0] -= p * sizes[0]
        if sizes[top] < 1e-30:
            sizes[top], top = 0, top - 1
    return top
