"""Fitting calibrators and a threshold on held-out marginals, and scoring them honestly."""

from collections.abc import Sequence

import numpy as np

from mlf.core.arrays import Floats, Labels, LabelSets
from mlf.decode.calibration import CALIBRATIONS, UNNORMALISED, Calibrator, Tally
from mlf.decode.candidates import Candidates
from mlf.decode.gfm import gfm
from mlf.decode.imputation import imputed
from mlf.decode.marginals import Marginals
from mlf.decode.scored_pairs import ScoredPairs
from mlf.measures.sets import f_from_counts
from mlf.splits.split import N_FOLDS, Split
from mlf.system.parallel import thread_map


class HeldOut:
    """Marginals of rows that their model did not train on, in parts such as folds.

    Each part is calibrated by a fit to the other parts. A single part is cut in five for that.

    Attributes
    ----------
    judged, held
        The rows of all parts in turn: as they came, and with their unknown cells drawn.
    order
        Where those rows stood among the rows that were given.
    """

    def __init__(
        self, parts: Sequence[tuple[Marginals, Split]], beta: float, n_jobs: int | None = None
    ) -> None:
        judged = Split.join([held for _, held in parts])
        self.order = np.arange(len(judged))
        parts = [(marginals, imputed(marginals, held)) for marginals, held in parts]
        if len(parts) == 1:
            ((marginals, held),), numbers = parts, parts[0][1].parts(N_FOLDS)
            cuts = [np.flatnonzero(numbers == number) for number in np.unique(numbers)]
            parts = [(marginals.take(rows), held.take(rows)) for rows in cuts]
            self.order = np.concatenate(cuts)
        self.judged = judged.take(self.order)
        self.parts, self.beta, self.n_jobs = parts, beta, n_jobs
        self.held = Split.join([held for _, held in parts])
        truths = [marginals.truth(held.Y) for marginals, held in parts]
        self.truth, self.n_true = (np.concatenate(each) for each in zip(*truths, strict=True))
        self._chosen: dict[str, Labels] = {}
        self._last_proba: dict[str, Floats] = {}
        self._counted: dict[bool, list[Tally]] = {}

    def _tallies(self, kind: str) -> list[Tally]:
        raw = kind == UNNORMALISED
        if raw not in self._counted:
            largest = max(int(marginals.sizes.max(initial=1)) for marginals, _ in self.parts)

            def count(part: tuple[Marginals, Split]) -> Tally:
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

    def score(self, kind: str) -> float:
        """Return the instance-F of GFM after calibration of this kind."""
        return self._scored(self.settle(kind))

    def predicted(self, kind: str) -> LabelSets:
        """Return the label sets that `score` is of."""
        on = self._choose(self.settle(kind))
        return self._candidates().spread(on)

    def _scored(self, kind: str) -> float:
        on = self._choose(kind)
        hits = (on & self.truth).sum(axis=1)
        f = f_from_counts(hits, self.n_true, on.sum(axis=1), self.beta)
        return float(np.average(f, weights=self.held.weights))

    def _choose(self, kind: str) -> Labels:
        if kind not in self._chosen:
            if kind != "none":
                self._tallies(kind)  # counted once, before the threads need them

            def predict(part: int) -> Labels:
                return gfm(self.calibrated(kind, part), self.beta)[0]

            parts = thread_map(predict, range(len(self.parts)), self.n_jobs)
            self._chosen[kind] = np.concatenate(parts)
        return self._chosen[kind]

    def settle(self, kind: str) -> str:
        """Return the form of `kind` with the best F, the simplest among equals."""
        forms = list(CALIBRATIONS) if kind == "auto" else [kind]
        mass = self.parts[0][0].mass
        if "per-size" in forms and mass is not None and mass.mean() < 0.99:
            forms.append(UNNORMALISED)
        return max(forms, key=self._scored) if forms[1:] else kind

    def label_proba(self, kind: str) -> Floats:
        """Return the calibrated probability of each label in each row."""
        kind = self.settle(kind)
        if kind not in self._last_proba:
            parts = [self.calibrated(kind, k).by_label() for k in range(len(self.parts))]
            self._last_proba = {kind: np.concatenate(parts)}
        return self._last_proba[kind]

    def pairs(self, kind: str) -> ScoredPairs:
        """Return the labels that each row may get, with their calibrated probabilities."""
        return ScoredPairs.of(self._candidates(), self.label_proba(kind), self.held, self.beta)

    def _candidates(self) -> Candidates:
        """Return those of all parts. Marginals that have none are of every label."""
        found = [marginals.candidates for marginals, _ in self.parts if marginals.candidates]
        if found:
            return Candidates.join(found)
        n_labels = self.held.Y.shape[1]
        every = np.broadcast_to(np.arange(n_labels, dtype=np.int32), (len(self.held), n_labels))
        return Candidates(every, n_labels)
