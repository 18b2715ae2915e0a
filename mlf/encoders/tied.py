"""A head that is tied to embeddings of the labels. docs/methods-encoders.md has the method."""

from dataclasses import dataclass, replace

import numpy as np

from mlf.core.arrays import Floats, Ints, LabelSets
from mlf.core.label_rules import label_sets
from mlf.core.meanings import LabelTexts, Meanings
from mlf.core.named_inputs import Tokenized
from mlf.encoders.network import Network, Tuned
from mlf.encoders.pooling import Pooling, unit
from mlf.encoders.telling_tokens import telling_tokens
from mlf.splits.split import Split

OF_MEAN, OF_TOKEN, BIAS = 7.0, 15.0, -8.0  # a logit's weights of its two cosines; its first bias
FEW_ROWS = 500  # of fewer, none is held out: a fifth would cost much and tell little
USUAL_F = 0.7  # the best threshold on true probabilities is the F reached over 1 + beta²
LONG = 256  # tokens
LEAST_AUC, MOST_JUDGED, ENOUGH_CASES = 0.65, 300, 5  # the last two are rows, and a label's rows


@dataclass(frozen=True)
class Tie:
    """The network before any training, and the labels' `names` as rows with the labels `Y`."""

    start: Tuned
    names: Tokenized
    Y: LabelSets
    described: Ints  # the labels that have a text
    is_long: bool  # whether the rows are

    @classmethod
    def of(
        cls,
        network: Network,
        meanings: Meanings,
        texts: Tokenized,
        split: Split,
        n_jobs: int,
        is_long: bool = False,
    ) -> "Tie":
        """`texts` are those of the `split`, which holds the rows that are trained on."""
        told, rules, n_labels = meanings.texts, meanings.rules, split.Y.shape[1]
        vectors = _label_vectors(network, told, texts, split, n_jobs, is_long)
        head = np.zeros((2, n_labels, network.n_hidden + 1), np.float32)
        head[0, :, :-1], head[0, :, -1] = OF_MEAN * vectors, BIAS
        head[1, :, :-1] = OF_TOKEN * vectors
        start = Tuned(network, {}, head.reshape(2 * n_labels, -1), is_tied=True)
        if told is None:
            return cls(start, [], label_sets([], n_labels), np.arange(0), is_long)
        taught = np.flatnonzero(told.is_name | ~np.isin(told.owners, told.owners[told.is_name]))
        Y = label_sets([[label] for label in told.owners[taught]], n_labels)
        Y = rules.closed(Y) if rules else Y
        return cls(start, told.X.tokens[taught], Y, np.unique(told.owners), is_long)

    def misleads(self, texts: Tokenized, split: Split, n_jobs: int) -> bool:
        """Whether the labels' texts fit their rows too poorly to start from."""
        if not len(split):
            return False
        rows = split.order()[:MOST_JUDGED]
        logits = replace(self.start).logits([texts[row] for row in rows], n_jobs)
        return ranks_poorly(logits[:, self.described], split.Y[rows][:, self.described])

    def calibrated(self, tuned: Tuned, n_rows: int) -> Tuned:
        """Correct, by a fixed rule, a network that was trained on the names and so many rows.

        It is too sure of itself, and the names teach it to expect one label, in its very words.
        """
        head = np.float32(0.8) * tuned.head
        head[: len(head) // 2, -1] += 0.4 + 1.5 * len(self.names) / (len(self.names) + n_rows)
        return replace(tuned, head=head)


def ranks_poorly(logits: Floats, Y: LabelSets) -> bool:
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


def are_long(network: Network, texts: Tokenized) -> bool:
    """Whether a head that starts at random would seldom find the tokens that matter in them."""
    assert network.windows
    lengths = [len(text[: network.n_read]) for text in texts]
    return bool(lengths and np.median(lengths) > min(network.windows.size, LONG))


def _label_vectors(
    network: Network,
    told: LabelTexts | None,
    texts: Tokenized,
    split: Split,
    n_jobs: int,
    is_long: bool,
) -> Floats:
    """Return what sets each label's texts apart from those of the others, at length 1.

    A label without any takes the tokens that tell most of it. If the rows are long, all do.
    """
    # They are compared with token vectors, so a model's other pooling or dense layers won't do.
    plain = network if network.pooling == Pooling() else replace(network, pooling=Pooling())
    sums = np.zeros((split.Y.shape[1], network.n_hidden), np.float32)
    if told:
        np.add.at(sums, told.owners, plain.embed(told.X.tokens, n_jobs))
    sums = unit(sums)
    lacking = np.flatnonzero(is_long | ~sums.any(axis=1))
    if len(lacking) and len(split):
        assert network.windows
        read = [text[: network.n_read] for text in texts]
        weights = telling_tokens(read, split, lacking, network.settings["vocab_size"])
        tokens = np.unique(weights.indices)
        alone = [network.windows.around(np.array([token]), texts[0]) for token in tokens]
        sums[lacking] += unit(weights[:, tokens] @ plain.embed(alone, n_jobs))
    # The 1 leaves a lone label some of its vector.
    return unit(unit(sums) - unit(sums).sum(axis=0) / (sums.any(axis=1).sum() + 1))
