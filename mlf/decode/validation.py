"""Fitting calibrators and a threshold on held-out marginals, and scoring them honestly."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Labels, LabelSets
from mlf.decode.calibration import CALIBRATIONS, UNNORMALISED, Calibrator, Tally
from mlf.decode.candidates import Candidates
from mlf.decode.gfm import gfm
from mlf.decode.marginals import Marginals
from mlf.decode.scored_pairs import LEAST_PROBA, ScoredPairs
from mlf.measures.precision import PrecisionCurve
from mlf.measures.sets import f_from_counts
from mlf.system.parallel import thread_map

THRESHOLDS = np.linspace(0.02, 0.8, 40)


class HeldOut:
    """Marginals of rows that their model did not train on, in parts such as folds.

    Each part is calibrated by a fit to the other parts. A single part is cut in five for that.
    """

    def __init__(
        self, parts: Sequence[tuple[Marginals, LabelSets]], beta: float, n_jobs: int | None = None
    ) -> None:
        if len(parts) == 1:
            marginals, Y = parts[0]
            cuts = [np.arange(first, Y.shape[0], 5) for first in range(min(5, Y.shape[0]))]
            parts = [(marginals.take(rows), Y[rows]) for rows in cuts]
        self.parts, self.beta, self.n_jobs = parts, beta, n_jobs
        truths = [marginals.truth(Y) for marginals, Y in parts]
        self.truth, self.n_true = (np.concatenate(each) for each in zip(*truths, strict=True))
        self._row_f: dict[str, Floats] = {}
        self._last_proba: dict[str, Floats] = {}
        self._counted: dict[bool, list[Tally]] = {}

    def _tallies(self, kind: str) -> list[Tally]:
        raw = kind == UNNORMALISED
        if raw not in self._counted:
            largest = max(int(marginals.sizes.max(initial=1)) for marginals, _ in self.parts)

            def count(part: tuple[Marginals, LabelSets]) -> Tally:
                return Tally.of(part[0].unnormalised() if raw else part[0], part[1], largest)

            self._counted[raw] = thread_map(count, self.parts, self.n_jobs)
        return self._counted[raw]

    def calibrator(self, kind: str) -> Calibrator:
        """Return the calibrator of all parts."""
        kind = self.settle(kind)
        return Calibrator.fit(kind, Tally.total(self._tallies(kind)))

    def calibrated(self, kind: str, part: int) -> Marginals:
        """Return one part's marginals, calibrated without its help."""
        marginals = self.parts[part][0]
        if kind == "none" or len(self.parts) == 1:
            return marginals
        others = [tally for k, tally in enumerate(self._tallies(kind)) if k != part]
        return Calibrator.fit(kind, Tally.total(others))(marginals)

    def row_f(self, kind: str) -> Floats:
        """Return each row's F under GFM after calibration of this kind."""
        return self._scored(self.settle(kind))

    def _scored(self, kind: str) -> Floats:
        if kind not in self._row_f:
            if kind != "none":
                self._tallies(kind)  # counted once, before the threads need them

            def predict(part: int) -> Labels:
                return gfm(self.calibrated(kind, part), self.beta)[0]

            on = np.concatenate(thread_map(predict, range(len(self.parts)), self.n_jobs))
            hits = (on & self.truth).sum(axis=1)
            self._row_f[kind] = f_from_counts(hits, self.n_true, on.sum(axis=1), self.beta)
        return self._row_f[kind]

    def settle(self, kind: str) -> str:
        """Return the form of `kind` with the best F, the simplest among equals."""
        forms = list(CALIBRATIONS) if kind == "auto" else [kind]
        mass = self.parts[0][0].mass
        if "per-size" in forms and mass is not None and mass.mean() < 0.99:
            forms.append(UNNORMALISED)
        return max(forms, key=lambda form: self._scored(form).mean()) if forms[1:] else kind

    def label_proba(self, kind: str) -> Floats:
        """Return the calibrated probability of each label in each row."""
        kind = self.settle(kind)
        if kind not in self._last_proba:
            parts = [self.calibrated(kind, k).by_label() for k in range(len(self.parts))]
            self._last_proba = {kind: np.concatenate(parts)}
        return self._last_proba[kind]

    def curve(self, kind: str) -> PrecisionCurve | None:
        """Return the precision and recall of the calibrated probabilities."""
        proba = self.label_proba(kind)
        possible = proba > LEAST_PROBA
        return PrecisionCurve.of(proba[possible], self.truth[possible], self.n_true.sum())

    def pairs(self, kind: str) -> ScoredPairs:
        """Return the labels that each row may get, with their calibrated probabilities."""
        proba, Y = self.label_proba(kind), sparse.vstack([Y for _, Y in self.parts], "csr")
        candidates = [marginals.candidates for marginals, _ in self.parts if marginals.candidates]
        if not candidates:
            every = np.broadcast_to(np.arange(Y.shape[1], dtype=np.int32), proba.shape)
            candidates = [Candidates(every, Y.shape[1])]
        return ScoredPairs.of(Candidates.join(candidates), proba, Y, self.beta)

    def threshold(self, kind: str) -> tuple[float, float]:
        """Return the threshold on label probabilities with the best instance-F, and that F."""
        proba = self.label_proba(kind)
        rows, labels = np.nonzero(proba > THRESHOLDS[0])
        values, hit, n_true = proba[rows, labels], self.truth[rows, labels], self.n_true
        scores = []
        for threshold in THRESHOLDS:
            on = values > threshold
            hits, n_on = (np.bincount(rows[keep], minlength=len(proba)) for keep in (on & hit, on))
            scores.append(f_from_counts(hits, n_true, n_on, self.beta).mean())
        best = np.flatnonzero(scores == np.max(scores))
        return float(THRESHOLDS[best[len(best) // 2]]), float(np.max(scores))
