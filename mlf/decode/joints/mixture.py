"""Inference in a mixture of products of Bernoulli distributions."""

import heapq
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from mlf.core.arrays import Floats, Ints, Labels, Matrix
from mlf.decode.by_size import by_size
from mlf.decode.candidates import Candidates, Window
from mlf.decode.marginals import Marginals
from mlf.decode.sampling import choose, sample_labels
from mlf.decode.support import normalise
from mlf.solvers.allocation import filled, unfilled
from mlf.solvers.columns import csr_parts
from mlf.solvers.lanes import (
    LANES,
    at,
    exp_negative,
    kernel,
    larger,
    load,
    softplus_lanes,
    spread,
    store,
)

# The search for the mode can take time exponential in the labels when a distribution is nearly
# flat. After so many sets it settles for the best one seen.
MOST_SETS = 20_000


@dataclass(frozen=True)
class Mixed:
    """A `Joint` with `log_shares` (rows by components) and `logits` (by labels as well).

    With `never_empty`, the mode is the most probable of the sets that have a label.
    """

    log_shares: Floats
    logits: Floats
    never_empty: bool = False

    def _log_empty(self) -> Floats:
        """Return log p(component, y is empty)."""
        return (self.log_shares - _log_totals(self.logits)).astype(np.float32)

    def log_proba(self, sets: Matrix) -> Floats:
        highest, mass = _score_sets(self._log_empty(), self.logits, *csr_parts(sets)[:2])
        highest += np.log(mass, out=mass)
        return highest.T

    def mode(self) -> Labels:
        likelier = _log_totals(-np.abs(self.logits)).astype(np.float64)
        return _modes(self.log_shares - likelier, self.logits, self.never_empty)

    def label_proba(self) -> Floats:
        return np.einsum("ik,ikl->il", normalise(self.log_shares), expit(self.logits))

    def marginals(self, window: Window) -> Marginals:
        shares, proba = normalise(self.log_shares), expit(self.logits)
        candidates = Candidates.best(np.einsum("ik,ikl->il", shares, proba), window.n_candidates)
        own = np.take_along_axis(proba, candidates.labels[:, None], axis=2)
        return by_size(candidates, own, proba.sum(axis=2) - own.sum(axis=2), window, shares)

    def sample(self, n_samples: int, seed: int) -> Matrix:
        rng = np.random.default_rng(seed)
        return sample_labels(self.logits, choose(normalise(self.log_shares), n_samples, rng), rng)


def blend_logits(logits: Floats, background: Floats, blend: float) -> Floats:
    """Make each p_k, in place, p_k^(1 - blend) q^blend; return its log mass, up to a constant."""
    before = _log_totals(logits)
    logits *= 1 - blend
    logits += blend * background[:, None]
    return _log_totals(logits) - (1 - blend) * before


@kernel
def _log_totals(logits: Floats) -> Floats:
    """Return the sum of softplus(logits) over labels."""
    n_rows, n_components, n_labels = logits.shape
    totals = filled((n_rows, n_components), 0, np.float32)
    z = filled(-(-n_labels // LANES) * LANES, -np.inf, np.float32)
    sums = unfilled(LANES, np.float32)
    for i in range(n_rows):
        for k in range(n_components):
            for label in range(n_labels):
                z[label] = logits[i, k, label]
            total = spread(0.0)
            for block in range(len(z) // LANES):
                total += softplus_lanes(load(z, block))
            store(sums, 0, total)
            totals[i, k] = sums.sum()
    return totals


@kernel
def _score_sets(
    log_empty: Floats, logits: Floats, indptr: Ints, indices: Ints
) -> tuple[Floats, Floats]:
    """Return m and e, sets by rows, such that p = exp(m) e. The lanes are rows."""
    n_rows, n_components, n_labels = logits.shape
    n_sets, padded = len(indptr) - 1, -(-n_rows // LANES) * LANES
    highest = unfilled((n_sets, padded), np.float32)
    mass = np.empty_like(highest)
    z = filled((n_labels + 1, n_components, LANES), 0, np.float32)
    terms = unfilled((n_components, LANES), np.float32)
    for first in range(0, n_rows, LANES):
        for lane in range(min(LANES, n_rows - first)):
            for k in range(n_components):
                z[n_labels, k, lane] = log_empty[first + lane, k]
                for label in range(n_labels):
                    z[label, k, lane] = logits[first + lane, k, label]
        for s in range(n_sets):
            top = spread(-np.inf)
            for k in range(n_components):
                term = load(z, n_labels * n_components + k)
                for entry in range(at(indptr, s), at(indptr, s + 1)):
                    term += load(z, at(indices, entry) * n_components + k)
                store(terms, k, term)
                top = larger(top, term)
            total = spread(0.0)
            for k in range(n_components):
                total += exp_negative(load(terms, k) - top)
            store(highest, (s * padded + first) // LANES, top)
            store(mass, (s * padded + first) // LANES, total)
    return highest[:, :n_rows], mass[:, :n_rows]


@kernel
def _modes(log_peaks: Floats, logits: Floats, never_empty: bool) -> Labels:
    """Return each row's most probable set, given log p(component, that component's mode).

    Each component lists its sets by falling probability. A set that none has listed yet has at
    most the sum of their next probabilities, so the search ends when the best set reaches that.
    """
    n_rows, n_components, n_labels = logits.shape
    modes = filled((n_rows, n_labels), 0, np.bool_)
    y = unfilled(n_labels, np.bool_)
    # A set is its component's mode with some labels flipped: a linked list of their ranks by |z|.
    ranks, parents = unfilled((2, 2 * MOST_SETS), np.int64)
    for i in range(n_rows):
        z, peaks = logits[i], log_peaks[i] - log_peaks[i].max()
        floors = peaks.copy()  # log p(component, y) = floor + the sum of z over y
        for k in range(n_components):
            for label in range(n_labels):
                floors[k] -= max(z[k, label], 0)
        heaps = [[(0.0, -1)] for _ in range(n_components)]  # (the flips' cost, the last flip)
        cheapest = np.full((n_components, n_labels), -1)
        upcoming, best, n_nodes = np.exp(peaks), -1.0, 0
        for _ in range(MOST_SETS):
            if best >= upcoming.sum():
                break
            k = int(upcoming.argmax())
            if cheapest[k, 0] < 0:
                cheapest[k] = np.argsort(np.abs(z[k]))
            cost, node = heapq.heappop(heaps[k])
            for label in range(n_labels):
                y[label] = z[k, label] > 0
            flip = node
            while flip >= 0:
                y[cheapest[k, ranks[flip]]] ^= True
                flip = parents[flip]
            terms = floors.copy()
            for on in np.flatnonzero(y):
                for other in range(n_components):
                    terms[other] += z[other, on]
            proba = np.exp(terms).sum()
            if proba > best and (y.any() or not never_empty):
                best = proba
                for label in range(n_labels):
                    modes[i, label] = y[label]
            # Two successors reach every set once: add the next flip, or move the last one on.
            rank = ranks[node] + 1 if node >= 0 else 0
            if rank < n_labels:
                cost += abs(z[k, cheapest[k, rank]])
                ranks[n_nodes], parents[n_nodes] = rank, node
                heapq.heappush(heaps[k], (cost, n_nodes))
                if node >= 0:
                    ranks[n_nodes + 1], parents[n_nodes + 1] = rank, parents[node]
                    heapq.heappush(heaps[k], (cost - abs(z[k, cheapest[k, rank - 1]]), n_nodes + 1))
                n_nodes += 2
            upcoming[k] = np.exp(peaks[k] - heaps[k][0][0]) if heaps[k] else 0.0
    return modes
