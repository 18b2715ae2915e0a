"""Joining the stack's and a fine-tuned encoder's logits, on rows that neither trained on."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from mlf.auto.stack import mix
from mlf.core.arrays import Floats, Ints, LabelSets, row_batches
from mlf.core.stored import require, require_shape, stored
from mlf.decode.candidates import Window
from mlf.decode.joints.independent import Independent
from mlf.decode.marginals import Marginals
from mlf.decode.policy import Policy, choose_policy
from mlf.decode.support import Support
from mlf.decode.validation import HeldOut
from mlf.measures.sets import score
from mlf.solvers.columns import to_columns
from mlf.solvers.linear import Penalty
from mlf.solvers.logistic import fit_logistic

FARTHEST = 12.0
# From the regression's terms to each part's. A mean is cheap in the penalty, a difference dear.
TOGETHER = np.array([[5, 5, 0, 0], [0.2, -0.2, 0, 0], [0, 0, 0.2, 0], [0, 0, 0, 0.2]])
ENCODER_ALONE = np.array([[0, 10, 0, 0], [0, 0, 0, 0.2]])
STACK, ENCODER, BLEND = "stack", "encoder", "blend"


@stored("Blend")
@dataclass(frozen=True)
class Blend:
    """A logistic regression, the same for all labels, on the terms of `_terms`.

    By the share `pooled`, the labels are conditioned on their set's being in the support.
    """

    weights: Floats
    intercept: float
    pooled: float

    @classmethod
    def fit(cls, logits: Floats, Y: LabelSets, design: Floats) -> "Blend":
        """`logits` is rows by labels by the two parts."""
        X, truth = _terms(logits).reshape(-1, 4) @ design.T, Y.toarray().reshape(-1, 1)
        fitted = fit_logistic(to_columns(X), truth, Penalty(0.0, 1.0), tol=1e-5, max_steps=50)
        return cls(fitted.coef.toarray()[0] @ design, float(fitted.intercept[0]), 0.0)

    @property
    def encoder_share(self) -> float:
        own = self.weights[:2].clip(1e-9)
        return float(own[1] / own.sum())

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
        known = self.support.marginals(self.log_proba(self.support.sets))
        table = known.within(free.candidates, window.largest)
        return mix(free, Marginals.of_table(table, known.empty, free.candidates), self.pooled)


def _terms(logits: Floats) -> Floats:
    """Return each part's logit, and the log of how many other labels each part expects."""
    proba = expit(logits)
    others = np.maximum(proba.sum(axis=1, keepdims=True) - proba, 0)
    return np.concatenate([logits.clip(-FARTHEST, FARTHEST), np.log(others + 0.1)], axis=2)


class Choice(NamedTuple):
    """The `scores` of both parts and their blend; unless the stack won, what is to decide."""

    scores: dict[str, float]
    blend: Blend | None = None
    policy: Policy | None = None


@dataclass(frozen=True)
class Blending:
    """Held-out rows: the parts' `logits`, the labels that the stack alone predicts, and `Y`.

    `shares` are those of the support that are worth trying.
    """

    logits: Floats
    by_stack: LabelSets
    Y: LabelSets
    support: Support
    window: Window
    shares: tuple[float, ...]
    metric: str
    beta: float
    seed: int

    def take(self, rows: Ints) -> "Blending":
        return replace(self, logits=self.logits[rows], by_stack=self.by_stack[rows], Y=self.Y[rows])

    def choose(self) -> Choice:
        """Return the blend, or the part that scores higher on these rows."""
        found = {BLEND: self._best(TOGETHER), ENCODER: self._best(ENCODER_ALONE)}
        scores = {name: policy.score for name, (_, policy) in found.items()}
        scores[STACK] = score(self.metric, self.Y, self.by_stack, self.beta)
        return Choice(scores, *found.get(max(scores, key=scores.__getitem__), ()))

    def predict(self, choice: Choice) -> LabelSets:
        if not (choice.blend and choice.policy):
            return self.by_stack
        decoder = choice.policy.decoder(self.support, self.seed, self.window)
        return decoder.apply(self._marginals(choice.blend), choice.policy.rule, self.beta).labels

    def _best(self, design: Floats) -> tuple[Blend, Policy]:
        fitted, found = Blend.fit(self.logits, self.Y, design), []
        for share in self.shares:
            blend = replace(fitted, pooled=share)
            held_out = HeldOut([(self._marginals(blend), self.Y)], self.beta)
            found.append((blend, choose_policy(held_out, self.metric, self.seed)))
        return max(found, key=lambda pair: pair[1].score)

    def _marginals(self, blend: Blend) -> Marginals:
        batches = row_batches(len(self.logits), max(self.support.sets.shape))
        joints = (blend.given(self.logits[rows], self.support) for rows in batches)
        return Marginals.join([each.marginals(self.window).take(slice(None)) for each in joints])
