"""The rescorer: a new probability for each (row, candidate label) pair.

Its logit is the mean of two. One is linear in the pair's features, with a few weights of each
label's own, which suits few rows. The other is that of boosted trees, which see the first as well.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import expit

from mlf.core.arrays import FARTHEST, Floats, Ints, Labels, Matrix, log_odds
from mlf.core.stored import require, require_shape, stored
from mlf.decode.by_size import by_size
from mlf.decode.candidates import Window
from mlf.decode.joints.independent import Independent
from mlf.decode.marginals import Marginals
from mlf.second_stage.boosting import BoostedTrees
from mlf.second_stage.pairs import Pairs
from mlf.solvers.columns import to_columns
from mlf.solvers.linear import Penalty
from mlf.solvers.logistic import fit_logistic
from mlf.splits.split import Split
from mlf.system.parallel import thread_map

N_PARTS = 4
MOST_PAIRS = 250_000
PENALTY = Penalty(0.0, 10.0)
LEAST_CASES = 40  # true pairs, and false ones, in each part: with fewer there are no trees
LEAST_CHANCE = 0.05  # of a false pair to be in the sample
UNLIKELY = -7.0  # below this linear logit, the trees change no decision and are not asked


@stored("Rescorer")
@dataclass(frozen=True)
class Rescorer:
    """`weights` and `intercept` are shared. `by_label` is labels by the terms of `_own_terms`."""

    weights: Floats
    intercept: float
    by_label: Floats
    trees: BoostedTrees | None = None

    @classmethod
    def idle(cls, n_models: int, n_others: int, n_labels: int) -> "Rescorer":
        return cls(np.zeros(n_models + n_others, "f"), 0.0, np.zeros((n_labels, n_models + 2), "f"))

    def passing(self, feature: int) -> "Rescorer":
        """Return the rescorer that leaves one model's logit, or the first stage's, as it is."""
        weights = np.eye(len(self.weights), dtype=np.float32)[feature]
        return Rescorer(weights, 0.0, np.zeros_like(self.by_label))

    @classmethod
    def fit(
        cls,
        pairs: Pairs,
        held: Split,
        parts: Ints,
        seed: int,
        n_jobs: int,
        most_pairs: int = MOST_PAIRS,
    ) -> "tuple[Rescorer, Floats]":
        """Return the rescorer, and each pair's logit from a fit that did not see its row.

        It is the mean of `N_PARTS` fits, each to all rows but one of their `parts`.
        """
        truth, n_labels, n_models = pairs.candidates.gather(held.Y), held.Y.shape[1], pairs.n_models
        rows, places, weights = _sample(pairs, truth, held, most_pairs, np.random.default_rng(seed))
        X, labels = pairs.features[rows, places], pairs.candidates.labels[rows, places]
        happened, seen = truth[rows, places], parts[rows, None] != np.arange(N_PARTS)
        fewest = min(seen[happened].sum(axis=0).min(), seen[~happened].sum(axis=0).min())
        if fewest < 2:
            kept = cls.idle(n_models, X.shape[1] - n_models, n_labels).passing(n_models)
            return kept, kept(pairs)
        fits = _linear_fits(X, labels, happened, seen * weights[:, None], n_models, n_labels)

        def with_trees(part: int) -> Rescorer:
            own = seen[:, part]
            both = np.c_[X[own], fits[part]._linear(X[own], labels[own])]
            trees = BoostedTrees.fit(both, happened[own], weights[own], seed + part)
            return replace(fits[part], trees=trees)

        if fewest >= LEAST_CASES:
            fits = thread_map(with_trees, range(N_PARTS), n_jobs)
        logits = np.empty(truth.shape, np.float32)

        def rescore(part: int) -> None:
            logits[parts == part] = fits[part](pairs.take(np.flatnonzero(parts == part)))

        thread_map(rescore, range(N_PARTS), n_jobs)
        trees = [fit.trees for fit in fits if fit.trees]
        mean = cls(
            np.mean([fit.weights for fit in fits], axis=0),
            float(np.mean([fit.intercept for fit in fits])),
            np.mean([fit.by_label for fit in fits], axis=0),
            BoostedTrees.mean(trees) if trees else None,
        )
        return mean, logits

    def __call__(self, pairs: Pairs) -> Floats:
        """Return the logits, rows by places."""
        labels = pairs.candidates.labels
        logits = np.where(labels >= 0, self._linear(pairs.features, labels), -2 * FARTHEST)
        if self.trees:
            asked = logits > UNLIKELY
            boosted = self.trees(np.c_[pairs.features[asked], logits[asked]])
            logits[asked] = (logits[asked] + boosted) / 2
        logits = logits if pairs.floors is None else np.maximum(logits, pairs.floors)
        return logits.astype(np.float32)

    def _linear(self, X: Floats, labels: Ints) -> Floats:
        # Without BLAS, whose rounding would depend on the other rows of a batch.
        terms = _own_terms(X, self.by_label.shape[1] - 2)
        own = np.einsum("...f,...f->...", terms, self.by_label[labels])
        logits = np.einsum("...f,f->...", X, self.weights) + own + self.intercept
        return np.nan_to_num(logits).clip(-2 * FARTHEST, 2 * FARTHEST)

    def check(self, n_models: int, n_others: int, n_labels: int) -> None:
        require_shape("the rescorer's weights", self.weights, n_models + n_others)
        require_shape("the labels' own weights", self.by_label, n_labels, n_models + 2)
        largest = max(np.abs(self.weights).max(), np.abs(self.by_label).max())
        require(largest < 1e9, "a weight of the rescorer is too large")
        if self.trees:
            self.trees.check(len(self.weights) + 1)


@dataclass(frozen=True)
class Rescored:
    """A `Joint` of independent labels: the candidates with their new `logits`, and the others."""

    pairs: Pairs
    logits: Floats

    def marginals(self, window: Window) -> Marginals:
        proba = expit(self.logits) * (self.pairs.candidates.labels >= 0)
        return by_size(self.pairs.candidates, proba, self.pairs.rest, window)

    def mode(self) -> Matrix:
        return self.pairs.candidates.spread(self.logits > 0)

    def log_proba(self, sets: Matrix) -> Floats:
        return self._of_all_labels().log_proba(sets)

    def sample(self, n_samples: int, seed: int) -> Matrix:
        return self._of_all_labels().sample(n_samples, seed)

    def _of_all_labels(self) -> Independent:
        proba = self.pairs.candidates.with_others(expit(self.logits))
        return Independent(log_odds(proba.toarray() if sparse.issparse(proba) else proba))


def _own_terms(X: Floats, n_models: int) -> Floats:
    """Return 1, the first stage's logit, and how far each model is from it."""
    first = X[..., n_models : n_models + 1]
    return np.concatenate([np.ones_like(first), first / 3, (X[..., :n_models] - first) / 2], -1)


def _sample(
    pairs: Pairs, truth: Labels, held: Split, most: int, rng: np.random.Generator
) -> tuple[Ints, Ints, Floats]:
    """Return the rows, places and weights of a sample that favours true and likely pairs."""
    proba, labels = pairs.features[..., pairs.n_models + 1], pairs.candidates.labels
    weights = (labels >= 0) * held.row_weights[:, None]
    if pairs.floors is not None:  # no row has such a label, which must teach nothing of matches
        weights *= pairs.floors <= -2 * FARTHEST
    if held.unknown is not None:
        weights *= np.where(pairs.candidates.gather(held.unknown), held.unknown_weights[labels], 1)
    for sure in (0.01, 0.03, 0.1, 0.3):
        chances = np.where(truth, 1, (proba / sure).clip(LEAST_CHANCE, 1)) * (weights > 0)
        if chances.sum() <= most:
            break
    share = min(1, most / max(chances.sum(), 1))
    rows, places = np.nonzero(rng.random(chances.shape, np.float32) < share * chances)
    return rows, places, (weights[rows, places] / chances[rows, places]).astype(np.float32)


def _linear_fits(
    X: Floats, labels: Ints, happened: Labels, weights: Floats, n_models: int, n_labels: int
) -> list[Rescorer]:
    """Fit one regression for each column of `weights`, as a change to the first stage's logit.

    Whitening lets coordinate descent converge, although the features are nearly collinear.
    """
    centre = X.mean(axis=0, dtype=np.float64)
    spread = X.std(axis=0, dtype=np.float64) + 1e-3
    standard = (X - centre) / spread
    values, vectors = np.linalg.eigh(standard.T @ standard / len(X))
    # The first stage's logit is the one feature that may take a large weight cheaply.
    whiten = vectors / np.sqrt(values.clip(0) + 0.02)
    whiten = np.c_[whiten, 10 * np.eye(X.shape[1])[n_models]]
    terms = _own_terms(X, n_models)
    n_terms = terms.shape[1]
    columns = (labels[:, None] * n_terms + np.arange(n_terms)).ravel()
    parts = terms.ravel(), columns, np.arange(0, terms.size + 1, n_terms)
    own = sparse.csr_array(parts, shape=(len(X), n_labels * n_terms))
    design = sparse.hstack([sparse.csr_array((standard @ whiten).astype("f")), own], "csr")
    targets = np.broadcast_to(happened[:, None], weights.shape)
    linear = fit_logistic(
        to_columns(design), targets, PENALTY, row_weights=weights, tol=2e-3, max_steps=30
    )
    fits = []
    for coef, intercept in zip(linear.coef.toarray(), linear.intercept, strict=True):
        shared = whiten @ coef[: whiten.shape[1]] / spread
        by_label = coef[whiten.shape[1] :].reshape(n_labels, n_terms)
        fits.append(Rescorer(shared.astype("f"), float(intercept - shared @ centre), by_label))
    return fits
