"""The decision rules, applied to a trained model in batches of rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, LabelSets, Matrix, batch_of, dense, log_odds, row_batches
from mlf.core.decisions import Decisions
from mlf.core.label_rules import LabelRules
from mlf.core.stored import require, stored
from mlf.decode.calibration import Calibrator
from mlf.decode.candidates import Window
from mlf.decode.constrained import constrained_gfm
from mlf.decode.expectation import expected_f
from mlf.decode.gfm import gfm
from mlf.decode.joints.independent import Independent
from mlf.decode.marginals import Marginals
from mlf.decode.no_label import best_scores, score_floor
from mlf.decode.protocols import Conditional
from mlf.decode.record import HeldOutRecord
from mlf.decode.sampling import sample_marginals
from mlf.decode.support import Support
from mlf.measures.precision import PrecisionCurve
from mlf.splits.split import Role, Split
from mlf.system.parallel import thread_map

MARGINAL_RULES = ("gfm-support", "gfm", "threshold")  # all that a model without a `Joint` serves


@stored("Decoder")
@dataclass(frozen=True)
class Decoder:
    """All that the rules need beside the model.

    With a `window`, the rules "gfm" and "threshold" do without the support. Every answer keeps the
    `rules`. Under "gfm", a row whose best score is below the `floor` gets no label. The `record` is
    that of held-out rows; files of formats 3 and 4 have only their precision `curve`. If it
    `keeps_scores`, the calibrator serves GFM alone: its steps would blur the order of good scores.
    """

    support: Support | None
    calibrator: Calibrator | None = None
    threshold: float | Floats = 0.5  # one for all labels, or one for each
    n_samples: int = 1000
    seed: int = 0
    window: Window | None = None
    curve: PrecisionCurve | None = None
    rules: LabelRules | None = None
    record: HeldOutRecord | None = None
    floor: float = 0.0
    keeps_scores: bool = False

    def validated(
        self,
        trained: Split,
        decided: Decisions | None,
        held: Split | None,
        beta: float,
        may_be_empty: bool,
    ) -> "Decoder":
        """Return the decoder with what its answers for `held` rows teach, if there are any.

        `trained` are the rows of the final model. If `may_be_empty`, it gets a floor.
        """
        trained = trained.take(trained.having(Role.EITHER))  # label text is no row
        floor = score_floor(trained, decided, held, beta) if may_be_empty else 0.0
        if decided is None or held is None:
            return replace(self, floor=floor)
        decided = replace(decided, labels=_floored(decided.labels, decided.scores, floor))
        return replace(self, floor=floor, record=HeldOutRecord.of(decided, held, beta))

    def decide(
        self,
        model: Conditional,
        X: Matrix,
        rule: str,
        beta: float = 1.0,
        scores: bool = False,
        n_jobs: int | None = None,
    ) -> Decisions:
        """Predict by `rule`. The scores are the label probabilities after calibration."""

        def decide(rows: slice) -> Decisions:
            return self.apply(model.given(batch_of(X, rows)), rule, beta, scores)

        return Decisions.join(thread_map(decide, self._batches(model, X.shape[0], rule), n_jobs))

    def apply(self, given: Any, rule: str, beta: float, scores: bool = False) -> Decisions:
        """Decide one batch of rows, from its distribution or its marginals."""
        if self.rules is None or rule.startswith("gfm"):
            return self._apply(given, rule, beta, scores)
        found = self._apply(given, rule, beta, True)
        labels = self.rules.mended(found.labels, found.scores)
        return Decisions(labels, None, found.scores if scores else None)

    def _apply(self, given: Any, rule: str, beta: float, scores: bool) -> Decisions:
        proba = None
        if scores or rule in ("gfm", "threshold"):
            raw = self._marginals(given, self.window)
            marginals = self.calibrator(raw) if self.calibrator else raw
            by_label = (raw if self.keeps_scores else marginals).by_label()
            candidates = marginals.candidates
            if scores:
                proba = candidates.with_others(by_label) if candidates else by_label
        if rule == "mode":
            return Decisions(given.mode(), None, proba)
        if rule == "support-mode":
            assert self.support
            return Decisions(self.support.best(given.log_proba(self.support.sets)), None, proba)
        if rule == "threshold":
            limit = self.threshold
            if candidates and isinstance(limit, np.ndarray):
                limit = limit[candidates.labels]
            return Decisions(marginals.label_sets(by_label > limit), None, proba)
        if rule == "gfm-support":
            marginals = self._marginals(given, None)
        elif rule == "gfm-samples":
            marginals = sample_marginals(given.sample(self.n_samples, self.seed), self.n_samples)
        if self.rules:
            labels, expected = constrained_gfm(marginals, beta, self.rules)
        else:
            chosen, expected = gfm(marginals, beta)
            labels = marginals.label_sets(chosen)
        is_calibrated = self.calibrator is not None and self.calibrator.kind != "none"
        if rule == "gfm" and (is_calibrated or self.floor):
            # Calibration treats each marginal alone, so that GFM's own sum is no expectation.
            own = candidates.spread(by_label) if candidates else by_label
            labels = _floored(labels, own, self.floor)
            expected = expected_f(labels, own, beta, self._allows_empty)
        return Decisions(labels, expected, proba)

    @property
    def _allows_empty(self) -> bool:
        if self.floor:
            return True
        if self.window:
            return self.window.allows_empty
        return self.support is not None and bool(self.support.sizes.min() == 0)

    def marginals(self, model: Conditional, X: Matrix) -> Marginals:
        """Return the marginals of all rows, before calibration."""
        batches = self._batches(model, X.shape[0], "gfm")
        parts = (self._marginals(model.given(X[rows]), self.window) for rows in batches)
        return Marginals.join([part.take(slice(None)) for part in parts])

    def log_odds(self, model: Conditional, X: Matrix, labels: Ints) -> Floats:
        """Return rows by these `labels`, before calibration, whose steps hide small changes."""

        def of(given: Any) -> Floats:
            if self.window and isinstance(given, Independent):
                return given.logits[:, labels]
            if self.support and not (self.window or isinstance(given, Marginals)):
                return self.support.log_odds(given.log_proba(self.support.sets), labels)
            marginals = self._marginals(given, self.window)
            proba, candidates = marginals.by_label(), marginals.candidates
            proba = candidates.with_others(proba) if candidates else proba
            return log_odds(dense(proba[:, labels]))

        batches = self._batches(model, X.shape[0], "gfm")
        return np.concatenate([of(model.given(X[rows])) for rows in batches])

    def _batches(self, model: Conditional, n_rows: int, rule: str) -> list[slice]:
        width = max(model.width, self.window.width if self.window else 0)
        if self.support and not (self.window and rule in ("gfm", "threshold")):
            sets = self.support.sets
            n_pairs = min(sets.nnz, sets.shape[1] * int(self.support.sizes.max()))
            width = max(width, sets.shape[0], n_pairs)
            if rule == "gfm-samples":
                width = max(width, self.n_samples * max(8, sets.shape[1] // 8))
        return list(row_batches(n_rows, width))

    def _marginals(self, given: Any, window: Window | None) -> Marginals:
        if isinstance(given, Marginals):
            return given
        if window:
            return given.marginals(window)
        assert self.support
        return self.support.marginals(given.log_proba(self.support.sets))

    def check(self, n_labels: int) -> None:
        require(self.support or self.window, "there is neither a support nor a window")
        if self.support:
            self.support.check(n_labels)
        if self.window:
            self.window.check(n_labels)
        if self.calibrator:
            self.calibrator.check()
        if self.rules:
            self.rules.check(n_labels)
        if self.curve:
            self.curve.check()
        if self.record:
            self.record.check(n_labels)
        require(0 <= self.floor <= 1, "the floor of the scores is no probability")
        require(np.shape(self.threshold) in ((), (n_labels,)), "the thresholds do not fit")
        require(0 < self.n_samples < 2**31 and self.seed >= 0, "a wrong number of samples or seed")


def _floored(labels: LabelSets, scores: Matrix, floor: float) -> LabelSets:
    """Return the label sets, but none for a row whose best score is below the `floor`."""
    if not floor:
        return labels
    kept = sparse.csr_array(labels.multiply((best_scores(scores) >= floor)[:, None]))
    kept.eliminate_zeros()
    return kept
