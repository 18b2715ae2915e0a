"""SPEN's energy over relaxed labels y in [0, 1], its losses, and inference.

    E(x, y) = -y·(B h(x) + b) + c·softplus(G y + g),    h(x) = relu(H relu(u + a) + h0)

u is the product of x and the first layer, which is sparse and trained apart.
"""

from typing import TypeAlias

import autograd.numpy as anp
import numpy as np

from mlf.core.arrays import Floats
from mlf.system.kernels import compiled

Parameters: TypeAlias = dict[str, Floats]

INFERENCE_STEPS = 20
STEP_SIZE = 0.1
_HALVINGS = 8


def local_scores(p: Parameters, u: Floats) -> Floats:
    """Return B h(x) + b."""
    h = _relu(anp.dot(_relu(u + p["a"]), p["H"]) + p["h0"])
    return anp.dot(h, p["B"]) + p["b"]


def _relu(values: Floats) -> Floats:
    return values * (values > 0)


def energy(p: Parameters, local: Floats, y: Floats) -> Floats:
    """Return each row's energy."""
    joint = anp.dot(anp.logaddexp(0, anp.dot(y, p["G"].T) + p["g"]), p["c"])
    return joint - anp.sum(y * local, axis=1)


def log_loss(local: Floats, y: Floats) -> float:
    """Return the mean over rows of the labels' independent logistic losses."""
    return anp.sum(anp.logaddexp(0, local) - y * local) / len(y)


def hinge_loss(p: Parameters, local: Floats, y: Floats, rival: Floats) -> float:
    """Return the mean structured hinge loss, given each row's most violating labels."""
    margin = np.square(rival - y).sum(axis=1)
    return anp.sum(_relu(margin - energy(p, local, rival) + energy(p, local, y))) / len(y)


def infer(
    p: Parameters,
    local: Floats,
    start: Floats,
    truth: Floats | None = None,
    steps: int = INFERENCE_STEPS,
) -> Floats:
    """Return the logits of y after descending E from `start`; with `truth`, E - |y - truth|²."""
    logits, margin = start.copy(), 0.0 if truth is None else 1.0
    _descend(
        p["G"], p["g"], p["c"], local, local if truth is None else truth, margin, steps, logits
    )
    return logits


@compiled(fastmath=True, error_model="numpy")
def _descend(
    G: Floats,
    g: Floats,
    c: Floats,
    local: Floats,
    truth: Floats,
    margin: float,
    steps: int,
    logits: Floats,
) -> None:
    """Take mirror descent steps, each halved until it does not raise the row's objective."""
    n_labels = local.shape[1]
    trial, y = np.empty(n_labels, np.float32), np.empty(n_labels, np.float32)
    slope, next_slope = np.zeros(n_labels, np.float32), np.empty(n_labels, np.float32)
    for i in range(len(local)):
        lowest, size, taken = 0.0, 0.0, -1  # a step of size 0 evaluates the start
        while taken < steps:
            value = 0.0
            for k in range(n_labels):
                trial[k] = logits[i, k] - size * slope[k]
                y[k] = 0.0 if trial[k] < -20 else 1 / (1 + np.exp(-trial[k]))
            for k in range(n_labels):
                gap = y[k] - truth[i, k]
                value -= y[k] * local[i, k] + margin * gap * gap
                next_slope[k] = -local[i, k] - 2 * margin * gap
            for m in range(len(c)):
                unit = g[m]
                for k in range(n_labels):
                    unit += G[m, k] * y[k]
                small = np.exp(-abs(unit))
                value += c[m] * (max(unit, 0.0) + np.log(1 + small))
                pull = np.float32(c[m] * (1.0 if unit > 0 else small) / (1 + small))
                for k in range(n_labels):
                    next_slope[k] += pull * G[m, k]
            if taken < 0 or value <= lowest + 1e-6 * abs(lowest):
                for k in range(n_labels):
                    logits[i, k], slope[k] = trial[k], next_slope[k]
                lowest, size, taken = value, STEP_SIZE, taken + 1
            elif size > STEP_SIZE / 2**_HALVINGS:
                size /= 2
            else:
                break
