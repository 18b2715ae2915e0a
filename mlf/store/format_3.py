"""How files of format 3 join the logits of `auto`'s members and of a fine-tuned encoder.

It is not what later versions do, so no migration could keep its predictions.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from mlf.core.arrays import Floats, dense, log_odds
from mlf.core.named_inputs import NamedInputs
from mlf.core.stored import require, require_shape, stored
from mlf.decode.candidates import Window
from mlf.decode.decoder import Decoder
from mlf.decode.joints.independent import Independent
from mlf.decode.joints.over_support import OverSupport
from mlf.decode.marginals import Marginals
from mlf.decode.support import Support
from mlf.encoders.network import Tuned
from mlf.second_stage.model import TwoStageModel, mix, pooled_marginals

FARTHEST = 12.0


@stored("Blend")
@dataclass(frozen=True)
class Blend:
    """A logistic regression, the same for all labels, on the terms of `_terms`.

    It joins the members' `stack`, as its `decoder` scores the labels, and the network `tuned`.
    By the share `pooled`, the labels are conditioned on their set's being in the `support`.
    """

    stack: TwoStageModel
    decoder: Decoder
    tuned: Tuned
    support: Support
    weights: Floats
    intercept: float
    pooled: float

    @property
    def window(self) -> Window:
        return self.stack.window

    @property
    def width(self) -> int:
        return max(self.stack.width, len(self.support.counts))

    def given(self, X: NamedInputs) -> "Blended":
        scores = self.decoder.apply(self.stack.given(X), "threshold", 1.0, scores=True).scores
        logits = np.stack([log_odds(dense(scores)), self.tuned.logits(X.tokens)], axis=2)
        own = np.einsum("ilt,t->il", _terms(logits), self.weights) + self.intercept
        return Blended(own.clip(-50, 50).astype(np.float32), self.support, self.pooled)

    def check(self, n_features: int, n_labels: int, n_dimensions: int = 0) -> None:
        self.stack.check(n_features, n_labels, n_dimensions)
        for part in (self.decoder, self.tuned, self.support):
            part.check(n_labels)
        require(self.decoder.window == self.window, "the blend's decoder does not fit")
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
