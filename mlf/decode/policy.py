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
from mlf.measures.precision import PrecisionCurve

TRUST = 0.5  # see `ScoredPairs`


class Policy(NamedTuple):
    """A rule with what it needs, and its cross-validated score."""

    rule: str
    calibrator: Calibrator
    threshold: float | Floats
    score: float
    curve: PrecisionCurve | None = None

    def decoder(
        self,
        support: Support | None,
        seed: int,
        window: Window | None = None,
        rules: LabelRules | None = None,
    ) -> Decoder:
        return Decoder(
            support,
            self.calibrator,
            self.threshold,
            seed=seed,
            window=window,
            curve=self.curve,
            rules=rules,
        )


def choose_policy(held_out: HeldOut, metric: str, seed: int) -> Policy:
    """Return GFM for instance-F, and thresholds on the labels' probabilities for the others."""
    if metric == "instance-f1":
        pairs, calibrator = held_out.pairs("auto"), held_out.calibrator("auto")
        return Policy(
            "gfm", calibrator, pairs.thresholds(metric), held_out.score("auto"), pairs.curve()
        )
    if held_out.parts[0][0].candidates:
        # Rescoring gives each label its own offset, so micro-F needs only one threshold.
        pairs, trust = held_out.pairs("none"), TRUST if metric == "macro-f1" else None
        limits, score = pairs.thresholds(metric, trust), pairs.cross_validate(metric, trust)
        return Policy("threshold", UNCALIBRATED, limits, score, pairs.curve())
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
    calibrator, curve = (
        held_out.calibrator(CALIBRATIONS[kind]),
        held_out.pairs(CALIBRATIONS[kind]).curve(),
    )
    return Policy("threshold", calibrator, own, float(scores.max()), curve)
