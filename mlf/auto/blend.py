"""How files of format 3 join the logits of `auto`'s members and of a fine-tuned encoder."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from mlf.core.arrays import Floats
from mlf.core.stored import require, require_shape, stored
from mlf.decode.candidates import Window
from mlf.decode.joints.independent import Independent
from mlf.decode.joints.over_support import OverSupport
from mlf.decode.marginals import Marginals
from mlf.decode.support import Support
from mlf.second_stage.model import mix, pooled_marginals

FARTHEST = 12.0


@stored("Blend")
@dataclass(frozen=True)
class Blend:
    """A logistic regression, the same for all labels, on the terms of `_terms`.

    By the share `pooled`, the labels are conditioned on their set's being in the support.
    """

    weights: Floats
    intercept: float
    pooled: float

    def given(self, logits: Floats, support: Support) -> "Blended":
        own = np.einsum("ilt,t->il", _terms(logits), self.weights) + self.intercept
        return Blended(own.clip(-50, 50).astype(np.float32), support, self.pooled)

    def check(self) -> None:
        require_shape("the blend's weights", self.weights, 4)
        require(0 <= self.pooled <= 1, "a wrong share of the support")


@dataclass(frozen=True)
class Blended(Independent):
    support: Support
    pooled: float

    def marginals(self, window: Window) -> Marginals:
        free = super().marginals(window)
        if not self.pooled:
            return free
        assert free.candidates
        pool = OverSupport(self.log_proba(self.support.sets), self.support)
        return mix(free, pooled_marginals(pool, free.candidates, window), self.pooled)


def _terms(logits: Floats) -> Floats:
    """Return each part's logit, and the log of how many other labels each part expects."""
    proba = expit(logits)
    others = np.maximum(proba.sum(axis=1, keepdims=True) - proba, 0)
    return np.concatenate([logits.clip(-FARTHEST, FARTHEST), np.log(others + 0.1)], axis=2)
