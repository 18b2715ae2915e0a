"""SPEN's parameters, and the Adam steps of its three stages of training."""

from typing import Any

import numpy as np
from autograd import grad
from autograd.tracer import getval
from scipy import sparse
from scipy.special import expit, logit

from mlf.baselines import spen_energy as net
from mlf.core.arrays import Floats, Ints, Labels, Matrix
from mlf.decode.joints.independent import smoothed_frequencies
from mlf.system.kernels import compiled

BATCH = 32
MEASUREMENTS = 16  # rows of G
RATES = {"local": 5e-4, "energy": 1e-3, "joint": 5e-5}
_LOCAL, _GLOBAL = ("a", "H", "h0", "B", "b"), ("G", "g", "c")
_TRAINED = {"local": _LOCAL, "energy": _GLOBAL, "joint": _LOCAL + _GLOBAL}


class Network:
    """The parameters, with "W" the first layer, and the first stage's, which start inference."""

    def __init__(self, X: Matrix, Y: Labels, hidden: int, seed: int) -> None:
        rng, n_labels = np.random.default_rng(seed), Y.shape[1]
        used = np.bincount(sparse.csr_array(X).indices, minlength=X.shape[1]) > 0
        drawn = {
            "W": rng.normal(0, X.shape[1] ** -0.5, (X.shape[1], hidden)) * used[:, None],
            "a": np.zeros(hidden),
            "H": rng.normal(0, (2 / hidden) ** 0.5, (hidden, hidden)),
            "h0": np.zeros(hidden),
            "B": rng.normal(0, hidden**-0.5, (hidden, n_labels)),
            "b": logit(smoothed_frequencies(Y)),
            "G": rng.normal(0, 1, (MEASUREMENTS, n_labels)),
            "g": np.zeros(MEASUREMENTS),
            "c": np.zeros(MEASUREMENTS),
        }
        self.p: net.Parameters = {name: each.astype(np.float32) for name, each in drawn.items()}
        self.first: net.Parameters | None = None

    def scores(self, X: Matrix) -> Floats:
        """Return the logits that inference reaches or, in the first stage, the local ones."""
        local = _local(self.p, X)
        return local if self.first is None else net.infer(self.p, local, _local(self.first, X))


def _local(p: net.Parameters, X: Matrix) -> Floats:
    return net.local_scores(p, X @ p["W"])


class Stage:
    """Trains in place: its "local" scores, the "energy" between labels, or both, "joint"."""

    def __init__(
        self, name: str, network: Network, X: Matrix, Y: Labels, decay: float, seed: int
    ) -> None:
        self.name, self.p, self.decay = name, network.p, decay
        self.X, self.Y = sparse.csr_array(X), Y.astype(np.float32)
        self.rng, self.steps = np.random.default_rng([seed, list(RATES).index(name)]), 0
        self.moments = {key: np.zeros((2, *each.shape), np.float32) for key, each in self.p.items()}
        if name != "local":
            network.first = network.first or {key: each.copy() for key, each in self.p.items()}
            self.starts = _local(network.first, X)

    def epoch(self) -> None:
        order = self.rng.permutation(len(self.Y))
        for first in range(0, len(order), BATCH):
            self._step(order[first : first + BATCH])

    def gradients(self, rows: Ints) -> tuple[net.Parameters, Ints]:
        """Return the batch's gradients, and the features to which the rows of W's belong."""
        trained, y = {key: self.p[key] for key in _TRAINED[self.name]}, self.Y[rows]
        if self.name != "energy":
            batch = self.X[rows]
            trained["u"] = batch @ self.p["W"]

        def loss(p: net.Parameters) -> float:
            local = self.starts[rows] if self.name == "energy" else net.local_scores(p, p["u"])
            if self.name == "local":
                return net.log_loss(local, y)
            rival = net.infer(self.p, getval(local), self.starts[rows], y)  # held fixed
            return net.hinge_loss(p, local, y, expit(rival))

        slopes = grad(loss)(trained)
        if self.name == "energy":
            return slopes, rows[:0]
        present, columns = np.unique(batch.indices, return_inverse=True)
        narrow = sparse.csc_array((batch.data, columns, batch.indptr), (len(present), len(rows)))
        slopes["W"] = narrow @ slopes.pop("u").astype(np.float32)
        return slopes, present

    def _step(self, rows: Ints) -> None:
        slopes, present = self.gradients(rows)
        self.steps += 1
        clip = 1 / max(1.0, np.sqrt(sum(float(np.vdot(each, each)) for each in slopes.values())))
        rate = RATES[self.name] * np.sqrt(1 - 0.999**self.steps) / (1 - 0.9**self.steps)
        for key, slope in slopes.items():
            slope = np.ascontiguousarray(np.atleast_2d(slope), np.float32)
            places = present.astype(np.intp) if key == "W" else np.arange(len(slope))
            values, means, squares = np.atleast_2d(self.p[key], *self.moments[key])
            decay = np.float32(self.decay if key.isupper() else 0)  # on the matrices alone
            _adam(values, means, squares, places, slope, np.float32(clip), decay, np.float32(rate))


@compiled(fastmath=True, error_model="numpy")
def _adam(
    values: Floats,
    means: Floats,
    squares: Floats,
    places: Ints,
    slopes: Floats,
    clip: Any,
    decay: Any,
    rate: Any,
) -> None:
    """Update the rows of `values` at `places`, and no others."""
    for at, place in enumerate(places):
        value, mean, square, slope = values[place], means[place], squares[place], slopes[at]
        for k in range(len(value)):
            # The offset keeps idle moments out of the subnormal range, where arithmetic is slow.
            pull = clip * slope[k] + decay * value[k] + np.float32(1e-15)
            mean[k] += np.float32(0.1) * (pull - mean[k])
            square[k] += np.float32(0.001) * (pull * pull - square[k])
            value[k] -= rate * mean[k] / (np.sqrt(square[k]) + np.float32(1e-8))
