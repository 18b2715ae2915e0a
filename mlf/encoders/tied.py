"""A head that is tied to the labels' own embeddings. docs/encoders.md has the method."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from mlf.core.arrays import Floats, Ints, Labels, LabelSets
from mlf.core.label_rules import label_sets
from mlf.core.meanings import LabelTexts, Meanings
from mlf.encoders.network import Network, Tuned
from mlf.encoders.pooling import Pooling, unit
from mlf.encoders.tokens import Texts
from mlf.splits.split import Role, Split

OF_MEAN, OF_TOKEN, BIAS = 7.0, 15.0, -8.0  # a logit's weights of its two cosines; its first bias
FEW_ROWS = 500  # of fewer, none is held out: a fifth would cost much and tell little
USUAL_F = 0.7  # the best threshold on true probabilities is the F reached over 1 + beta²
N_STANDING_IN = 8  # rows that describe a label without any text
LEAST_AUC, MOST_JUDGED, ENOUGH_CASES = 0.65, 300, 5  # the last two are rows, and a label's rows

log = logging.getLogger("mlf")


@dataclass(frozen=True)
class Tie:
    """The network before any training, and the labels' `names` as rows with the labels `Y`."""

    start: Tuned
    names: Texts
    Y: LabelSets

    @classmethod
    def of(
        cls,
        network: Network,
        meanings: Meanings,
        texts: Texts,
        split: Split,
        is_held: Labels,
        n_jobs: int,
    ) -> "Tie | None":
        """Return None without a taxonomy, or if the labels' texts do not fit their rows.

        The texts in `meanings` are tokens alone. `texts` are those of the `split`.
        """
        told, rules, rowless = meanings
        if told is None or rowless is None:
            return None
        rows = np.setdiff1d(split.having(Role.EITHER), np.flatnonzero(is_held))
        texts, split = [texts[row] for row in rows], split.take(rows)
        own, n_labels = network.texts(told.X), split.Y.shape[1]
        vectors = _label_vectors(network, told, texts, split.Y, n_jobs)
        head = np.zeros((2, n_labels, network.n_hidden + 1), np.float32)
        head[0, :, :-1], head[0, :, -1] = OF_MEAN * vectors, BIAS
        head[1, :, :-1] = OF_TOKEN * vectors
        start = Tuned(network, {}, head.reshape(2 * n_labels, -1), is_tied=True)
        if len(split):
            rows, labels = split.order()[:MOST_JUDGED], np.unique(told.owners)
            logits = replace(start).logits([texts[row] for row in rows], n_jobs)
            if misleads(logits[:, labels], split.Y[rows][:, labels]):
                log.info("to this encoder the labels' texts tell too little; its head is not tied")
                return None
        taught = np.flatnonzero(told.is_name | ~np.isin(told.owners, told.owners[told.is_name]))
        Y = label_sets([[label] for label in told.owners[taught]], n_labels)
        return cls(start, [own[at] for at in taught.tolist()], rules.closed(Y) if rules else Y)

    def calibrated(self, tuned: Tuned, n_rows: int) -> Tuned:
        """Correct, by a fixed rule, a network that was trained on the names and so many rows.

        It is too sure of itself, and the names teach it to expect one label, in its very words.
        """
        head = np.float32(0.8) * tuned.head
        head[: len(head) // 2, -1] += 0.4 + 1.5 * len(self.names) / (len(self.names) + n_rows)
        return replace(tuned, head=head)


def has_few_rows(split: Split) -> bool:
    return len(split.having(Role.EITHER)) < FEW_ROWS


def misleads(logits: Floats, Y: LabelSets) -> bool:
    """Whether the labels' mean AUC is below `LEAST_AUC` by over two standard errors."""
    from scipy.stats import rankdata  # slow to import, and prediction does not need it

    n_true, n_rows = Y.sum(axis=0), len(logits)
    n_false = n_rows - n_true
    weights = np.minimum(np.minimum(n_true, n_false), ENOUGH_CASES)
    if not weights.any():
        return False
    n_pairs, weights = np.maximum(n_true * n_false, 1), weights / weights.sum()
    wins = (Y.toarray() * rankdata(logits, axis=0)).sum(axis=0) - n_true * (n_true + 1) / 2
    variance = weights**2 @ ((n_rows + 1) / (12 * n_pairs))  # of Mann and Whitney's statistic
    return bool(weights @ (wins / n_pairs) + 2 * variance**0.5 < LEAST_AUC)


def _label_vectors(
    network: Network, told: LabelTexts, texts: Texts, Y: LabelSets, n_jobs: int
) -> Floats:
    """Return what sets each label's texts apart from those of the others, at length 1."""
    n_labels, by_label = Y.shape[1], Y.T.tocsr()
    own, owners = [*network.texts(told.X)], told.owners
    for label in np.setdiff1d(np.arange(n_labels), owners):
        rows: Ints = by_label[[label]].indices[:N_STANDING_IN]
        own, owners = own + [texts[row] for row in rows], np.r_[owners, np.full(len(rows), label)]
    # They are compared with token vectors, so a model's other pooling or dense layers won't do.
    plain = network if network.pooling == Pooling() else replace(network, pooling=Pooling())
    sums = np.zeros((n_labels, network.n_hidden), np.float32)
    np.add.at(sums, owners, plain.embed(own, n_jobs))
    # The 1 leaves a lone label some of its vector.
    return unit(unit(sums) - unit(sums).sum(axis=0) / (len({*owners}) + 1))
