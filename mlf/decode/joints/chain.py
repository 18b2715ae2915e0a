"""Inference in a chain of logistic regressions."""

from dataclasses import dataclass

import numpy as np

from mlf.core.arrays import Floats, Ints, Labels, Matrix
from mlf.decode.candidates import Candidates, Window
from mlf.decode.marginals import Marginals
from mlf.decode.sampling import N_SAMPLES, sample_labels, sample_marginals
from mlf.solvers.allocation import filled, unfilled
from mlf.solvers.lanes import LANES, at, kernel, load, softplus_lanes, store


@dataclass(frozen=True)
class Chained:
    """A `Joint` in which each label depends on those before it.

    Place k of the chain holds label `order[k]`. `logits` (rows by places) and `links` (what place
    m, when on, adds to the logit of each later place) are in the chain's order; the methods take
    and give labels in the data's order.
    """

    logits: Floats
    links: Floats
    order: Ints
    beam_width: int

    def log_proba(self, sets: Matrix) -> Floats:
        sets = sets[:, self.order]
        bits = sets.toarray() > 0
        # In dictionary order, a set shares its longest prefix with the one before: the walk of a
        # prefix tree.
        walk = np.lexsort(np.packbits(bits, axis=1).T[::-1])
        shared = np.r_[0, (bits[walk[1:]] != bits[walk[:-1]]).argmax(axis=1)]
        signs = np.where(bits, np.float32(-1), np.float32(1))
        shifts = np.ascontiguousarray(sets @ self.links, np.float32)
        return _score_sets(self.logits, shifts, np.ascontiguousarray(signs), walk, shared).T

    def mode(self) -> Labels:
        return _beam_search(self.logits, self.links, self.beam_width)[:, np.argsort(self.order)]

    def marginals(self, window: Window) -> Marginals:
        """A chain has no closed form for them, so these are frequencies in samples."""
        drawn = sample_marginals(self.sample(N_SAMPLES, 0), N_SAMPLES)
        candidates = Candidates.best(drawn.by_label(), window.n_candidates)
        table = drawn.within(candidates, window.largest)
        return Marginals.of_table(table, drawn.empty * window.allows_empty, candidates)

    def sample(self, n_samples: int, seed: int) -> Matrix:
        components = np.zeros((len(self.logits), n_samples), np.intp)
        rng = np.random.default_rng(seed)
        samples = sample_labels(self.logits[:, None], components, rng, self.links)
        samples.indices = self.order[samples.indices].astype(samples.indices.dtype)
        samples.has_sorted_indices = False
        return samples


@kernel
def _score_sets(logits: Floats, shifts: Floats, signs: Floats, walk: Ints, shared: Ints) -> Floats:
    """Return log p, sets by rows. The lanes are rows."""
    n_rows, n_labels = logits.shape
    out = unfilled((len(walk), n_rows), np.float32)
    base = filled((n_labels, LANES), 0, np.float32)
    prefix = filled((n_labels + 1, LANES), 0, np.float32)  # log p of the first k labels
    for first in range(0, n_rows, LANES):
        n_lanes = min(LANES, n_rows - first)
        for lane in range(n_lanes):
            for label in range(n_labels):
                base[label, lane] = logits[first + lane, label]
        for step, s in enumerate(walk):
            total = load(prefix, shared[step])
            for label in range(shared[step], n_labels):
                z = load(base, label) + at(shifts, s * n_labels + label)
                total -= softplus_lanes(at(signs, s * n_labels + label) * z)
                store(prefix, label + 1, total)
            for lane in range(n_lanes):
                out[s, first + lane] = prefix[n_labels, lane]
    return out


@kernel
def _beam_search(logits: Floats, links: Floats, width: int) -> Labels:
    n_rows, n_labels = logits.shape
    best = filled((n_rows, n_labels), 0, np.bool_)
    # A path is a linked list of its labels that are on; -1 is the empty list.
    node_label, node_parent = unfilled((2, n_labels * width), np.int64)
    paths, next_paths = unfilled((2, width), np.int64)
    costs, next_costs = unfilled((2, width), np.float64)
    for i in range(n_rows):
        paths[0], costs[0], n_paths, n_nodes = -1, 0.0, 1, 0
        for label in range(n_labels):
            n_next = 0
            for beam in range(n_paths):
                z, node = np.float64(logits[i, label]), paths[beam]
                while node >= 0:
                    z += links[node_label[node], label]
                    node = node_parent[node]
                common = costs[beam] + np.log1p(np.exp(-abs(z)))
                for on in (False, True):
                    cost = common + max(-z if on else z, 0.0)
                    if n_next == width and cost >= next_costs[width - 1]:
                        continue
                    place = min(n_next, width - 1)
                    while place and next_costs[place - 1] > cost:
                        next_costs[place] = next_costs[place - 1]
                        next_paths[place] = next_paths[place - 1]
                        place -= 1
                    next_costs[place], next_paths[place] = cost, n_nodes if on else paths[beam]
                    n_next = min(n_next + 1, width)
                    if on:
                        node_label[n_nodes], node_parent[n_nodes] = label, paths[beam]
                        n_nodes += 1
            paths, next_paths, costs, next_costs = next_paths, paths, next_costs, costs
            n_paths = n_next
        node = paths[0]
        while node >= 0:
            best[i, node_label[node]] = True
            node = node_parent[node]
    return best
