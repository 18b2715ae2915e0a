"""Scoring trained models by the instance-F that a decision rule gets on held-out rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlf.decode.calibration import Calibrator
from mlf.decode.candidates import Window
from mlf.decode.decoder import MARGINAL_RULES, Decoder
from mlf.decode.protocols import Conditional
from mlf.decode.support import Support
from mlf.decode.validation import HeldOut
from mlf.errors import InputError
from mlf.measures.precision import PrecisionCurve
from mlf.measures.sets import weighted_score
from mlf.splits.examples import Fold
from mlf.splits.split import Split
from mlf.system.parallel import thread_map

# More held-out rows than this change no choice, and cost time and memory.
MOST_ROWS = 30_000
MOST_CELLS = 2**26  # held-out rows times the sets of the support, or times its (label, size) pairs
LEAST_ROWS = 2_000
# Shares of held-out rows whose label set is in the support. Below the second it is not even tried.
MOSTLY_KNOWN, RARELY_KNOWN = 0.5, 0.25


class Goal(NamedTuple):
    """What a model is tuned for. With no `calibration`, no calibrator or threshold is fitted."""

    rule: str
    calibration: str | None = None
    beta: float = 1.0
    support: str = "on"

    @property
    def needs_validation(self) -> bool:
        """Whether held-out rows are needed even if the hyperparameters are given."""
        calibrated = self.calibration not in (None, "none")
        return calibrated or self.rule == "threshold" or self.support == "auto"

    def for_partial_labels(self) -> "Goal":
        """The sets that partial labels show are not whole, so they make no support."""
        if self.rule not in ("gfm", "threshold", "mode") or (
            self.support == "on" and self.rule != "mode"
        ):
            raise InputError("partial labels show no whole sets, so there is no support to keep to")
        return self._replace(support="off")


class Learned(NamedTuple):
    """What the held-out rows taught, beside a score."""

    calibrator: Calibrator | None = None
    threshold: float = 0.5
    window: Window | None = None
    curve: PrecisionCurve | None = None


class Judge:
    """Scores one model for each fold, over the support of its training rows or in a `window`."""

    def __init__(
        self,
        folds: Sequence[Fold],
        n_samples: int,
        seed: int,
        n_jobs: int | None,
        window: Window | None = None,
    ) -> None:
        self.n_jobs = n_jobs
        if window:
            self.decoders, width = [Decoder(None, window=window)] * len(folds), window.width
        else:
            supports = [Support.of(fold.Y_train) for fold in folds]
            self.decoders = [Decoder(each, n_samples=n_samples, seed=seed) for each in supports]
            n_sets, n_labels = supports[0].sets.shape
            width = max(n_sets, n_labels * len(np.unique(supports[0].sizes)))
        n_rows = min(MOST_ROWS, max(LEAST_ROWS, MOST_CELLS // width)) // len(folds) + 1
        self.folds = [fold.thinned(n_rows, seed) for fold in folds]

    def __call__(
        self, models: Sequence[Conditional], goals: Sequence[Goal]
    ) -> dict[Goal, tuple[float, Learned]]:
        held_out: dict[float, HeldOut] = {}
        results = {}
        for goal in goals:
            rule, kind, beta, _ = goal
            if beta not in held_out and (kind or rule in MARGINAL_RULES):
                held_out[beta] = self.held_out(models, beta)
            learned = Learned()
            if kind:
                pairs, calibrator = held_out[beta].pairs(kind), held_out[beta].calibrator(kind)
                threshold = float(pairs.thresholds("instance-f1"))
                learned = Learned(calibrator, threshold, self.decoders[0].window, pairs.curve())
            if rule == "threshold":
                score = pairs.score("instance-f1", pairs.proba > threshold) if kind else 0.0
            elif rule in MARGINAL_RULES:
                score = held_out[beta].score(kind if kind and rule == "gfm" else "none")
            else:
                score = self._plain_score(models, rule, beta)
            results[goal] = (float(score), learned)
        return results

    def held_out(self, models: Sequence[Conditional], beta: float) -> HeldOut:
        """Return the models' marginals on the held-out rows."""
        marginals = thread_map(
            lambda k: self.decoders[k].marginals(models[k], self.folds[k].X_valid),
            range(len(models)),
            self.n_jobs,
        )
        parts = [(each, fold.held) for each, fold in zip(marginals, self.folds, strict=True)]
        return HeldOut(parts, beta, self.n_jobs)

    def _plain_score(self, models: Sequence[Conditional], rule: str, beta: float) -> float:
        predicted = thread_map(
            lambda k: self.decoders[k].decide(models[k], self.folds[k].X_valid, rule, beta).labels,
            range(len(models)),
            self.n_jobs,
        )
        held, labels = (
            Split.join([fold.held for fold in self.folds]),
            sparse.vstack(predicted, "csr"),
        )
        labels = labels if held.unknown is None else labels > held.unknown
        return weighted_score("instance-f1", held.Y, labels, beta)(held.row_weights.astype(float))


def known_share(fold: Fold) -> float:
    """Return the share of the validation rows whose label set the training rows show."""
    return float((Support.of(fold.Y_train).find(sparse.csr_array(fold.Y_valid)) >= 0).mean())
