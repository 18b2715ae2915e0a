"""Choosing, on held-out marginals, the calibration and the decisions that suit a measure."""

from typing import NamedTuple

import numpy as np

from mlf.core.arrays import Floats
from mlf.core.label_rules import LabelRules
from mlf.decode import thresholds
from mlf.decode.calibration import CALIBRATIONS, UNCALIBRATED, Calibrator
from mlf.decode.candidates import Window
from mlf.decode.decoder import Decoder
from mlf.decode.support import Support
from mlf.decode.validation import HeldOut

TRUST = 0.5  # see `ScoredPairs`


class Policy(NamedTuple):
    """A rule with what it needs, and its cross-validated score."""

    rule: str
    calibrator: Calibrator | None
    threshold: float | Floats
    score: float

    @property
    def calibration(self) -> str:
        return self.calibrator.kind if self.calibrator else "none"

    def decoder(
        self,
        support: Support | None,
        seed: int,
        window: Window | None = None,
        rules: LabelRules | None = None,
    ) -> Decoder:
        return Decoder(
            support, self.calibrator, self.threshold, seed=seed, window=window, rules=rules
        )


def choose_policy(held_out: HeldOut, metric: str, seed: int) -> Policy:
    """Return GFM for instance-F, and thresholds on the labels' probabilities for the others."""
    if metric == "instance-f1":
        return instance_policy(held_out, "gfm", "auto")
    if held_out.parts[0][0].candidates:
        # Rescoring gives each label its own offset, so micro-F needs only one threshold.
        pairs, trust = held_out.pairs("none"), TRUST if metric == "macro-f1" else None
        limits, score = pairs.thresholds(metric, trust), pairs.cross_validate(metric, trust)
        return Policy("threshold", UNCALIBRATED, limits, score)
    Y, beta = held_out.truth, held_out.beta
    scores = np.array(
        [
            thresholds.cross_validate_shrinkage(
                held_out.label_proba(kind), held_out.held, metric, beta, seed
            )
            for kind in CALIBRATIONS
        ]
    )
    kind, shrinkage = np.unravel_index(scores.argmax(), scores.shape)
    fit = thresholds.micro_thresholds if metric == "micro-f1" else thresholds.macro_thresholds
    own = fit(held_out.label_proba(CALIBRATIONS[kind]), Y, beta, thresholds.SHRINKAGES[shrinkage])
    return Policy("threshold", held_out.calibrator(CALIBRATIONS[kind]), own, float(scores.max()))


def instance_policy(held_out: HeldOut, rule: str, calibration: str) -> Policy:
    """Return a calibrator of this kind, and the threshold that is best for instance-F.

    The score is that of the threshold under the rule "threshold", and else that of GFM.
    """
    pairs = held_out.pairs(calibration)
    threshold = float(pairs.thresholds("instance-f1"))
    if rule == "threshold":
        score = pairs.score("instance-f1", pairs.proba > threshold)
    else:
        score = held_out.score(calibration if rule == "gfm" else "none")
    return Policy(rule, held_out.calibrator(calibration), threshold, score)


def without_validation(metric: str, beta: float, usual_f: float) -> Policy:
    """Return the policy that takes the probabilities for true, as no held-out row says better.

    The best threshold on true probabilities is the F that it reaches, over 1 + beta².
    """
    rule = "gfm" if metric == "instance-f1" else "threshold"
    return Policy(rule, UNCALIBRATED, usual_f / (1 + beta**2), 0.0)
