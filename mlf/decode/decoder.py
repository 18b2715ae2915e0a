"""The decision rules, applied to a trained model in batches of rows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from mlf.arrays import Floats, Labels, Matrix, row_batches
from mlf.decisions import Decisions
from mlf.decode.calibration import Calibrator
from mlf.decode.gfm import gfm
from mlf.decode.marginals import Marginals
from mlf.decode.protocols import Conditional, Joint
from mlf.decode.sampling import sample_marginals
from mlf.decode.support import Support
from mlf.stored import require, stored

MARGINAL_RULES = ("gfm-support", "gfm", "threshold")  # all that a model without a `Joint` serves


@stored("Decoder")
@dataclass(frozen=True)
class Decoder:
    """All that the rules need beside the model."""

    support: Support
    calibrator: Calibrator | None = None
    threshold: float | Floats = 0.5  # one for all labels, or one for each
    n_samples: int = 1000
    seed: int = 0

    def decide(
        self, model: Conditional, X: Matrix, rule: str, beta: float = 1.0, scores: bool = False
    ) -> Decisions:
        """Predict by `rule`. The scores are the label probabilities after calibration."""
        n_rows, n_labels = X.shape[0], self.support.sets.shape[1]
        labels = []
        expected = np.empty(n_rows) if rule.startswith("gfm") else None
        proba = np.empty((n_rows, n_labels), np.float32) if scores else None
        for rows in self._batches(model, n_rows, rule):
            given = model.given(X[rows])
            marginals = self._marginals(given) if scores or rule in MARGINAL_RULES else None
            chosen, expected_f = self._apply(rule, given, marginals, beta)
            labels.append(sparse.csr_array(chosen))
            if expected is not None:
                expected[rows] = expected_f
            if proba is not None and marginals is not None:
                proba[rows] = self._calibrated(marginals).by_label()
        return Decisions(sparse.vstack(labels, "csr"), expected, proba)

    def marginals(self, model: Conditional, X: Matrix) -> Marginals:
        """Return the marginals of all rows, before calibration."""
        batches = self._batches(model, X.shape[0], "gfm")
        parts = [self._marginals(model.given(X[rows])) for rows in batches]
        values = np.empty((X.shape[0], len(parts[0].labels)), np.float32)
        np.concatenate([part.values for part in parts], out=values)
        empty = np.concatenate([part.empty for part in parts])
        masses = [part.mass for part in parts if part.mass is not None]
        mass = np.concatenate(masses) if masses else None
        return replace(parts[0], values=values, empty=empty, mass=mass)

    def _batches(self, model: Conditional, n_rows: int, rule: str) -> list[slice]:
        sets = self.support.sets
        n_pairs = min(sets.nnz, sets.shape[1] * int(self.support.sizes.max()))
        width = max(model.width, sets.shape[0], n_pairs)
        if rule == "gfm-samples":
            width = max(width, self.n_samples * max(8, sets.shape[1] // 8))
        return list(row_batches(n_rows, width))

    def _marginals(self, given: Joint | Marginals) -> Marginals:
        if isinstance(given, Marginals):
            return given
        return self.support.marginals(given.log_proba(self.support.sets))

    def _calibrated(self, marginals: Marginals) -> Marginals:
        return self.calibrator(marginals) if self.calibrator else marginals

    def _apply(
        self, rule: str, given: Joint | Marginals, marginals: Marginals | None, beta: float
    ) -> tuple[Labels, Floats | None]:
        if rule in MARGINAL_RULES:
            assert marginals is not None
            if rule == "threshold":
                return self._calibrated(marginals).by_label() > self.threshold, None
            return gfm(self._calibrated(marginals) if rule == "gfm" else marginals, beta)
        assert not isinstance(given, Marginals)
        if rule == "mode":
            return given.mode(), None
        if rule == "support-mode":
            return self.support.best(given.log_proba(self.support.sets)), None
        return gfm(sample_marginals(given.sample(self.n_samples, self.seed), self.n_samples), beta)

    def check(self, n_labels: int) -> None:
        self.support.check(n_labels)
        if self.calibrator:
            self.calibrator.check()
        require(np.shape(self.threshold) in ((), (n_labels,)), "the thresholds do not fit")
        require(0 < self.n_samples < 2**31 and self.seed >= 0, "a wrong number of samples or seed")
