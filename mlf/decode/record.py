"""What a model keeps of its held-out rows: counts and curves, and no row.

The promises `accept`, `precision` and `recall` read it, and so does `monitor`.
docs/methods-use.md has the methods.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from mlf.core.arrays import Floats, Ints, Labels, LabelSets, Matrix, Sparse
from mlf.core.decisions import Decisions
from mlf.core.stored import require, require_indices, require_probabilities, require_shape, stored
from mlf.decode.expectation import expected_f
from mlf.errors import InputError
from mlf.measures.bounds import BoundCurve, binomial_bound, sums_before, trials_needed
from mlf.measures.moments import Moments
from mlf.measures.precision import OperatingPoint
from mlf.measures.resampling import design_effect
from mlf.measures.sets import row_f
from mlf.splits.split import Split

LEAST_PROBA = 0.01  # lower probabilities take no part in a row's confidence
MOST_CUTS = 100  # of one label's recall; about


class Acceptance(NamedTuple):
    """A threshold of confidence, the `share` of held-out rows above it, and their mean F."""

    threshold: float
    share: float
    f: float


class _Pairs(NamedTuple):
    """The (row, label) pairs that have a score and whose truth is known, by falling score."""

    rows: Ints
    labels: Ints
    scores: Floats
    is_true: Labels
    is_predicted: Labels


@stored("RecallCurves")
@dataclass(frozen=True)
class RecallCurves:
    """For each of the `labels` in turn, falling `thresholds` with their recall and precision.

    Both count the model's own predictions too. `n_positives` has, for every label, the effective
    number of held-out groups that have it.
    """

    labels: Ints
    thresholds: Floats
    recalls: Floats
    precisions: Floats
    n_positives: Floats

    @classmethod
    def of(cls, pairs: _Pairs, held: Split, effect: float) -> "RecallCurves":
        n_true = held.row_weights.astype(float) @ held.Y
        cells = held.row_weights.astype(float), (held.members, np.arange(len(held)))
        by_group = sparse.csr_array(cells) @ held.Y
        n_positives = n_true**2 / by_group.power(2).sum(axis=0).clip(1e-30) / effect

        # What the model gives anyway counts first, whatever its score.
        order = np.lexsort((~pairs.is_predicted, pairs.labels))
        labels, is_true = pairs.labels[order], pairs.is_true[order]
        weights = held.row_weights[pairs.rows[order]].astype(float)
        hits = sums_before(weights * is_true, labels) + weights * is_true
        totals = sums_before(weights, labels) + weights
        recalls = (hits / n_true[labels].clip(1e-30)).clip(0, 1)
        is_predicted = pairs.is_predicted[order]
        is_last_predicted = is_predicted & ~np.r_[is_predicted[1:] & (np.diff(labels) == 0), False]
        step_before = np.floor(MOST_CUTS * (hits - weights) / n_true[labels].clip(1e-30) + 1e-9)
        is_step = np.floor(MOST_CUTS * recalls + 1e-9) > step_before
        kept = (is_last_predicted | (is_true & is_step & ~is_predicted)) & (recalls > 0)

        scores = pairs.scores[order][kept].astype(float)
        never = np.finfo(np.float32).max
        thresholds = np.where(is_predicted[kept], never, scores - 1e-4 * np.abs(scores) - 1e-9)
        precisions = (hits / totals)[kept].clip(0, 1)
        return cls(
            labels[kept].astype(np.int32),
            thresholds.astype(np.float32),
            recalls[kept].astype(np.float32),
            precisions.astype(np.float32),
            n_positives.astype(np.float32),
        )

    def at(self, label: int, target: float) -> OperatingPoint:
        """Return the highest threshold whose recall is, by its lower bound, at least `target`."""
        own = np.flatnonzero(self.labels == label)
        n_positives = float(self.n_positives[label])
        bounds = binomial_bound(self.recalls[own].astype(float), n_positives)
        for k in own[bounds >= target][:1]:
            precision, recall = float(self.precisions[k]), float(self.recalls[k])
            n_predicted = round(n_positives * recall / precision)
            return OperatingPoint(float(self.thresholds[k]), precision, recall, n_predicted)
        best = math.floor(1000 * bounds.max(initial=0)) / 1000
        cause = f"{n_positives:.0f} held-out positives support a recall of {best:g}, not {target:g}"
        lacking = trials_needed(target) - n_positives
        if 0 < lacking < math.inf:
            cause += f"; that needs at least {math.ceil(lacking - 1e-6):,} more"
        raise InputError(cause)

    def check(self, n_labels: int) -> None:
        require_indices("the recall's labels", self.labels, n_labels, len(self.labels))
        require_shape("the recall's thresholds", self.thresholds, len(self.labels))
        require_shape("the labels' positives", self.n_positives, n_labels)
        for shares in (self.recalls, self.precisions):
            require_probabilities("the recall's curves", shares, len(self.labels))
            require((shares > 0).all(), "a recall or a precision is not above 0")
        require((self.n_positives >= 0).all(), "a count of positives is below 0")


@stored("HeldOutRecord")
@dataclass(frozen=True)
class HeldOutRecord:
    """How a model's decisions fared on rows that it did not train on.

    Attributes
    ----------
    rows
        The rows' F by their confidence. None if no row's labels are all known.
    pairs
        The truth of (row, label) pairs by their score, whose mean is the micro precision.
    n_true
        The summed weight of the true pairs, also of those that had no score.
    outputs
        The moments of each "label"'s probability and of the rows' "doubt", for `monitor`.
    scaling
        If the scores are margins: the slope and the shift that make log-odds of them.
    """

    rows: BoundCurve | None
    pairs: BoundCurve | None
    recall: RecallCurves
    n_true: float
    beta: float
    outputs: dict[str, Moments]
    scaling: Floats | None = None

    @classmethod
    def of(
        cls, decided: Decisions, held: Split, beta: float, are_margins: bool = False
    ) -> "HeldOutRecord":
        """`decided` has the labels and scores of the rows `held`. Unknown cells count for none."""
        predicted = decided.labels if held.unknown is None else decided.labels > held.unknown
        f = row_f(held.Y, predicted, beta)
        groups, weights = held.members, held.row_weights
        effect = design_effect(f, groups, weights, held.periods())

        whole = np.arange(len(held))
        if held.unknown is not None:
            whole = np.flatnonzero(held.unknown.sum(axis=1) == 0)
        known = _known_pairs(decided, held)
        scaling = _platt_scaling(known) if are_margins else None
        likely = _likely(decided.scores, scaling)
        sure = expected_f(decided.labels, likely, beta)[whole]
        rows = BoundCurve.of(sure, sure, f[whole], groups[whole], weights[whole], effect)

        proba = _probabilities(known.scores, scaling)
        cases = known.is_true.astype(float), groups[known.rows], weights[known.rows]
        pairs = BoundCurve.of(known.scores, proba, *cases, effect)
        n_true = float((weights.astype(float) @ held.Y).sum())
        recall = RecallCurves.of(known, held, effect)
        outputs = _output_moments(likely, len(np.unique(groups)) / len(groups))
        return cls(rows, pairs, recall, n_true, float(beta), outputs, scaling)

    def for_accept(self, target: float) -> Acceptance:
        """Return the lowest confidence above which the rows' mean F is at least `target`."""
        if self.rows is None:
            raise InputError("no held-out row has all its labels known, so none shows its F")
        k = _cut(self.rows, target, "a mean F")
        share = self.rows.totals[k] / self.rows.totals[-1]
        return Acceptance(float(self.rows.thresholds[k]), float(share), float(self.rows.means[k]))

    def for_precision(self, target: float) -> OperatingPoint:
        """Return the lowest threshold above which the micro precision is at least `target`."""
        if self.pairs is None:
            raise InputError("no held-out row was given a label, so none shows a precision")
        k = _cut(self.pairs, target, "a precision")
        precision, total = float(self.pairs.means[k]), float(self.pairs.totals[k])
        recall = precision * total / max(self.n_true, 1e-30)
        return OperatingPoint(float(self.pairs.thresholds[k]), precision, recall, round(total))

    def accepted(self, decided: Decisions, target: float) -> Labels:
        """Mark the rows whose labels may pass unread. `decided` has their scores too."""
        confidence = expected_f(decided.labels, _likely(decided.scores, self.scaling), self.beta)
        return confidence > self.for_accept(target).threshold

    def outputs_of(self, scores: Matrix) -> dict[str, Moments]:
        """Return the same moments as `outputs`, for the scores of other rows."""
        return _output_moments(_likely(scores, self.scaling))

    def check(self, n_labels: int) -> None:
        for curve in filter(None, (self.rows, self.pairs)):
            curve.check()
        self.recall.check(n_labels)
        require(self.outputs.keys() == {"label", "doubt"}, "the record lacks the outputs' moments")
        self.outputs["label"].check(n_labels)
        self.outputs["doubt"].check(1)
        if self.scaling is not None:
            require_shape("the margins' scaling", self.scaling, 2)
        require(self.beta > 0 and self.n_true >= 0, "a wrong beta or count in the record")


def _likely(scores: Matrix, scaling: Floats | None) -> Sparse:
    """Return the probabilities that count in a row's confidence: its labels' expected F."""
    proba = sparse.csr_array(_probabilities(scores, scaling), copy=True)
    proba.data[proba.data < LEAST_PROBA] = 0
    return proba


def _output_moments(proba: Sparse, groups_a_row: float = 1.0) -> dict[str, Moments]:
    """A row's doubt d, the sum of p (1 - p), is kept as d / (1 + d), which is below 1."""
    doubts = (proba - proba.power(2)).sum(axis=1).clip(0)
    return {
        "label": Moments.of(proba, groups_a_row),
        "doubt": Moments.of(doubts / (1 + doubts), groups_a_row),
    }


def _probabilities(scores: Matrix, scaling: Floats | None) -> Matrix:
    return scores if scaling is None else expit(scaling[0] * scores + scaling[1])


def _platt_scaling(pairs: _Pairs) -> Floats:
    from sklearn.linear_model import LogisticRegression  # slow to import

    if pairs.is_true.all() or not pairs.is_true.any():
        return np.array([1.0, 0.0])
    spread = float(pairs.scores.std()) or 1.0
    fitted = LogisticRegression().fit(pairs.scores[:, None] / spread, pairs.is_true)
    return np.array([fitted.coef_[0, 0] / spread, fitted.intercept_[0]], float)


def _cut(curve: BoundCurve, target: float, what: str) -> int:
    if (k := curve.cut(target)) is None:
        best = curve.best_below(target)
        raise InputError(f"held-out rows support {what} of {best:g}, not {target:g}")
    return k


def _known_pairs(decided: Decisions, held: Split) -> _Pairs:
    scores: Sparse = sparse.csr_array(decided.scores)
    order = np.argsort(-scores.data, kind="stable")
    rows, labels = (each[order] for each in scores.tocoo().coords)

    def marked(sets: LabelSets | None) -> Labels:
        if sets is None or not len(rows):
            return np.zeros(len(rows), bool)
        return np.asarray(sets[rows, labels]).ravel()

    is_known = ~marked(held.unknown)
    rows, labels, order = rows[is_known], labels[is_known], order[is_known]
    return _Pairs(rows, labels, scores.data[order], marked(held.Y), marked(decided.labels))
