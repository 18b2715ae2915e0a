"""How well a row's text matches a label's names and description.

One regression, shared by all labels, turns the matches into a logit, so a rare label profits from
what the common ones teach. docs/methods-rows.md has the method.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.special import expit

from mlf.core.arrays import FARTHEST, Floats, Ints, Labels, Matrix, Sparse, row_batches
from mlf.core.meanings import GRAM, OTHER, WORD, LabelTexts
from mlf.core.named_inputs import matrix_of
from mlf.core.stored import require, require_indices, require_shape, stored
from mlf.decode.candidates import Candidates
from mlf.second_stage.evidence.base import Evidence, Query, Sizes, TrainingRows
from mlf.solvers.allocation import filled, unfilled
from mlf.solvers.columns import csr_parts
from mlf.solvers.lanes import kernel
from mlf.solvers.nearest import highest
from mlf.splits.split import Role
from mlf.system.kernels import takes

# A match is: the cosines with the best name and with the description, by words and by character
# n-grams; the share of that name's stems that the row holds; whether that is all; and the sum of
# the cosines, as a share of the highest that any label has in the row.
N_TERMS, WHOLE = 7, 5
# What a match is worth before any row is seen, and in how many rows' worth that is believed.
USUAL, FIRMNESS = np.array([2.0, 2.0, 2.0, 2.0, 0.5, 1.0, 3.0]), 0.3
LABELS_A_ROW, COMMONEST = 1.5, 0.25  # expected before any row is seen; the most for one label
N_SUGGESTED = 12  # labels of a row
MOST_HOLDERS = 400  # a feature of more label texts than this tells them apart no more
MOST_PAIRS = 60_000  # that the regression is fitted to


@stored("LabelText")
@dataclass(frozen=True)
class LabelText(Evidence):
    """`index` is features by label texts, each of length 1 in its words and in its n-grams.

    Attributes
    ----------
    owners, is_name, n_words, kinds
        As in `LabelTexts`.
    weights
        Of the terms of a match, and then the intercept.
    counts
        For each label: the training rows that hold its whole name, those of them that have the
        label, and all that have the label.
    rowless
        The labels that only this evidence can speak for.
    """

    N_COLUMNS = N_TERMS + 7

    index: Sparse
    owners: Ints
    is_name: Labels
    n_words: Ints
    kinds: Ints
    weights: Floats
    counts: Floats
    rowless: Labels

    @classmethod
    def fit(cls, rows: TrainingRows) -> "LabelText | None":
        if (texts := rows.meanings.texts) is None:
            return None
        n_labels, rowless = rows.split.Y.shape[1], rows.meanings.rowless
        usual = np.r_[USUAL, np.log(min(LABELS_A_ROW / n_labels, COMMONEST)) - 1.5]
        rowless = np.zeros(n_labels, bool) if rowless is None else rowless
        blank = cls(_indexed(texts, n_labels), *texts[1:], usual, np.zeros((3, n_labels)), rowless)
        real = rows.split.having(Role.EITHER)  # label text would match itself
        return blank._fitted(rows, real) if len(real) else blank

    def _fitted(self, rows: TrainingRows, real: Ints) -> "LabelText":
        counts, cases, n_labels = self.counts.copy(), [], len(self.rowless)
        step = 1 + len(real) * N_SUGGESTED // MOST_PAIRS
        for batch in row_batches(len(real), 8 * N_SUGGESTED * N_TERMS):
            own, (labels, terms) = rows.split.take(real[batch]), self._match(rows.X[real[batch]])
            found = Candidates(labels, n_labels)
            truth, weights = found.gather(own.Y), own.row_weights[:, None] * (labels >= 0)
            if own.unknown is not None:
                weights *= ~found.gather(own.unknown)
            whole = weights * terms[..., WHOLE]
            for at, each in enumerate((whole, whole * truth)):
                counts[at] += np.bincount(labels.ravel().clip(0), each.ravel(), n_labels)
            counts[2] += own.row_weights @ own.Y
            weights = weights * ~self.rowless[labels]
            cases.append(np.dstack([terms, np.ones_like(weights), truth, weights])[::step])
        table = np.concatenate(cases).reshape(-1, N_TERMS + 3).astype(float)
        weights = _regression(table[:, :-2], table[:, -2], table[:, -1], self.weights)
        return replace(self, weights=weights, counts=counts)

    def suggest(self, X: Matrix) -> tuple[Ints, Floats]:
        """Return the labels that match each row best, and their probabilities."""
        labels, terms = self._match(X)
        return labels, expit(self._logits(labels, terms)) * (labels >= 0)

    def describe(self, query: Query) -> list[Floats]:
        labels = query.candidates.labels
        terms, (n_whole, n_right, n_true) = self._match(query.X, labels)[1], self.counts[:, labels]
        whole = terms[..., WHOLE]
        precision = np.log((n_right + 0.5) / (n_whole - n_right + 0.5))
        # A label whose rows nearly always hold its name is unlikely without it.
        unnamed = np.log(((n_true - n_right).clip(0) + 1) / (n_true + 2))
        own = whole * precision, (1 - whole) * unnamed, whole / (1 + n_whole)
        # A longer name that is matched too may hold this one, as "cast iron" holds "iron".
        lengths = whole * np.log1p(self._name_lengths[labels])
        among = (
            lengths,
            whole * lengths.max(axis=1)[:, None] - lengths,
            np.log1p(whole.sum(axis=1))[:, None],
        )
        return [*np.moveaxis(terms, 2, 0), *own, *among, self._logits(labels, terms)]

    def floors(self, labels: Ints, columns: list[Floats]) -> Floats | None:
        if not self.rowless.any():
            return None
        return np.where(self.rowless[labels] & (labels >= 0), columns[-1], -2 * FARTHEST)

    def whole_names(self, x: Matrix, label: int) -> Ints:
        """Return the columns of the words of a label's name, if the one row `x` holds them all."""
        held = sparse.csr_array(x).indices
        held = held[(held < len(self.kinds))]
        held = held[self.kinds[held] == WORD]
        for text in np.flatnonzero((self.owners == label) & self.is_name & (self.n_words > 0)):
            if len(own := held[self.index[held][:, [text]].nonzero()[0]]) >= self.n_words[text]:
                return own
        return held[:0]

    def _logits(self, labels: Ints, terms: Floats) -> Floats:
        """A name that training rows hold without having its label counts for less."""
        logits = np.einsum("...t,t->...", terms, self.weights[:-1]) + self.weights[-1]
        n_whole, n_right, _ = self.counts[:, labels]
        likely = expit(logits)
        revised = np.log(
            (n_right + 4 * likely + 1e-6) / (n_whole - n_right + 4 * (1 - likely) + 1e-6)
        )
        return np.where(terms[..., WHOLE] > 0, revised, logits).clip(-FARTHEST, FARTHEST)

    def _match(self, X: Matrix, labels: Ints | None = None) -> tuple[Ints, Floats]:
        """Return these labels, or else each row's best, and the terms of their matches."""
        chooses = labels is None
        if labels is None:
            labels = np.full((X.shape[0], min(N_SUGGESTED, len(self.rowless))), -1, np.int32)
        terms = _match(*csr_parts(X), *self._arrays, len(self.rowless), labels, chooses)
        return labels, terms

    @cached_property
    def _name_lengths(self) -> Floats:
        """Each label's mean number of words in a name."""
        sums = (
            np.bincount(self.owners, w * self.is_name, len(self.rowless)) for w in (self.n_words, 1)
        )
        return next(sums) / next(sums).clip(1)

    @cached_property
    def _arrays(self) -> tuple[Ints | Floats, ...]:
        texts = (each.astype(np.int32) for each in (self.owners, self.is_name, self.n_words))
        return *csr_parts(self.index), *texts, self.kinds.astype(np.int8), USUAL

    def check(self, sizes: Sizes) -> None:
        n_texts = len(self.owners)
        require_indices("the texts' labels", self.owners, sizes.n_labels, None)
        require_indices("the columns' kinds", self.kinds, OTHER + 1, None)
        require_indices("the texts' lengths", self.n_words, 2**31, n_texts)
        require_shape("the label texts", self.index, len(self.kinds), n_texts)
        require_shape("the texts' kinds", self.is_name, n_texts)
        require_shape("the weights of a match", self.weights, N_TERMS + 1)
        require_shape("the names' counts", self.counts, 3, sizes.n_labels)
        require_shape("the labels without rows", self.rowless, sizes.n_labels)
        is_sound = (self.counts >= 0).all() and (self.counts[1] <= self.counts[0] + 1e-3).all()
        require(is_sound and np.abs(self.weights).max() < 1e6, "the names' counts do not fit")
        require((np.abs(self.index.data) <= 1.001).all(), "a label text is not of unit length")


def _indexed(texts: LabelTexts, n_labels: int) -> Sparse:
    """Weight each feature by how few labels have it, so that what all texts share counts for 0."""
    X = sparse.coo_array(matrix_of(texts.X))
    is_text = texts.kinds[X.col] != OTHER
    rows, columns, values = X.row[is_text], X.col[is_text], X.data[is_text].astype(float)
    pairs = np.unique(columns.astype(np.int64) * n_labels + texts.owners[rows])
    n_holders = np.bincount(pairs // n_labels, minlength=X.shape[1])
    values *= np.log((n_labels + 1.001) / (n_holders[columns] + 1))
    parts = 2 * rows + (texts.kinds[columns] == GRAM)
    values /= np.sqrt(np.bincount(parts, values**2))[parts]
    return sparse.csr_array((values.astype("f"), (columns, rows)), X.shape[::-1])


def _regression(X: Floats, truth: Floats, weights: Floats, usual: Floats) -> Floats:
    """Return the weights of a logistic regression whose penalty pulls toward the `usual` ones."""
    own = usual.copy()
    for _ in range(25):
        proba = expit(X @ own)
        curvature = (X.T * (weights * proba * (1 - proba))) @ X + FIRMNESS * np.eye(len(own))
        step = np.linalg.solve(
            curvature, X.T @ (weights * (proba - truth)) + FIRMNESS * (own - usual)
        )
        own -= step / max(1, np.abs(step).max() / 2)
        if np.abs(step).max() < 1e-2:
            break
    return own


@takes("i8[] i4[] f4[] i8[] i4[] f4[] i4[] i4[] i4[] i1[] f8[] i8 i4[][] b1")
@kernel
def _match(
    indptr: Ints,
    indices: Ints,
    data: Floats,
    starts: Ints,
    texts: Ints,
    values: Floats,
    owners: Ints,
    is_name: Ints,
    n_words: Ints,
    kinds: Ints,
    usual: Floats,
    n_labels: int,
    labels: Ints,
    chooses: bool,
) -> Floats:
    """Return rows by places by terms. If it `chooses`, it fills `labels` with each row's best."""
    out = filled((labels.shape[0], labels.shape[1], N_TERMS), 0, np.float32)
    sums, met = filled((len(owners), 4), 0, np.float32), unfilled(len(owners), np.int32)
    terms, owning = filled((n_labels, N_TERMS), 0, np.float32), unfilled(n_labels, np.int32)
    scores, lengths = unfilled(n_labels, np.float32), unfilled(2, np.float32)
    for i in range(len(labels)):
        n_met = n_owning = 0
        lengths[0] = lengths[1] = 1e-20
        for k in range(indptr[i], indptr[i + 1]):
            j = indices[k]
            if j >= len(kinds) or kinds[j] == OTHER:
                continue
            part = int(kinds[j] == GRAM)
            lengths[part] += data[k] * data[k]
            if starts[j + 1] - starts[j] <= MOST_HOLDERS:
                for entry in range(starts[j], starts[j + 1]):
                    text = texts[entry]
                    if sums[text, 3] == 0:
                        met[n_met], sums[text, 3], n_met = text, 1, n_met + 1
                    sums[text, part] += data[k] * values[entry]
                    sums[text, 2] += kinds[j] == WORD
        for k in range(indptr[i], indptr[i + 1]):  # common words only complete a name
            j = indices[k]
            if j < len(kinds) and kinds[j] == WORD and starts[j + 1] - starts[j] > MOST_HOLDERS:
                for entry in range(starts[j], starts[j + 1]):
                    sums[texts[entry], 2] += sums[texts[entry], 3]
        for text in met[:n_met]:
            label, first = owners[text], 0 if is_name[text] else 2
            if terms[label, N_TERMS - 1] == 0:
                owning[n_owning], terms[label, N_TERMS - 1], n_owning = label, 1, n_owning + 1
            for part in range(2):
                cosine = min(sums[text, part] / np.sqrt(lengths[part]), 1)
                terms[label, first + part] = max(terms[label, first + part], cosine)
            if is_name[text] and n_words[text]:
                terms[label, WHOLE - 1] = max(
                    terms[label, WHOLE - 1], min(sums[text, 2] / n_words[text], 1)
                )
                terms[label, WHOLE] = terms[label, WHOLE - 1] == 1
            sums[text, 0] = sums[text, 1] = sums[text, 2] = sums[text, 3] = 0
        top = 0.0
        for label in owning[:n_owning]:
            total = terms[label, 0] + terms[label, 1] + terms[label, 2] + terms[label, 3]
            terms[label, N_TERMS - 1], top = total, max(top, total)
        for place in range(n_owning):
            terms[owning[place], N_TERMS - 1] /= top + 0.05
            scores[place] = 0
            for term in range(N_TERMS):
                scores[place] += usual[term] * terms[owning[place], term]
        for place in range(highest(scores[:n_owning], labels[i]) if chooses else 0):
            labels[i, place] = owning[labels[i, place]]
        for place in range(labels.shape[1]):
            for term in range(N_TERMS if labels[i, place] >= 0 else 0):
                out[i, place, term] = terms[labels[i, place], term]
        for label in owning[:n_owning]:
            for term in range(N_TERMS):
                terms[label, term] = 0
    return out
