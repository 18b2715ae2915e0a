"""Choosing the rows of a pile that are most worth labelling.

The most doubtful rows are odd and alike, and teach no more than random ones. These cover the pile
instead, by greedy facility location: the next row is the one that most raises the sum, over the
pile, of each row's similarity to its nearest picked or labelled row. With a model, each row counts
in that sum by the model's doubt of it.

The sum is estimated on a random sample of the pile, so a large pile costs little more than reading
it. When a sample has given its share of the rows, another is drawn.
"""

import heapq
import math
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.preprocessing import normalize

from mlf.core.arrays import Floats, Ints, Matrix, dense
from mlf.data.dataset import Dataset
from mlf.data.joining import join
from mlf.errors import InputError
from mlf.estimator.classifier import as_seed
from mlf.features.block import FeatureSettings
from mlf.features.featurizer import Featurizer
from mlf.features.inputs import Inputs
from mlf.tagger.python_rows import rows_like, text_rows, unlabelled_rows
from mlf.tagger.row_choices import repeating
from mlf.tagger.tagger import Tagger

SAMPLE = 10_000  # rows, whose similarities with each other take 400 MB
ROWS_TO_A_PICK = 10  # of a sample. With fewer, a pick would cover little but itself
BLOCK = 512  # rows whose similarities, or scores, are computed at once
COSINE_WEIGHT = 0.75  # less favours long texts: good for intents, bad for emotions
LONE_WEIGHT = 1e-3  # of a word that only one row has


def pick(
    texts: Any, n: int, tagger: Tagger | None = None, labelled: Any = None, *, seed: int = 0
) -> list[int]:
    """Return the positions of the `n` rows that are most worth labelling, the best first.

    Parameters
    ----------
    texts
        The pile: strings, or any other rows that a `Tagger` takes.
    tagger
        A trained one. Rows that it is in doubt of then count for more.
    labelled
        Rows of the same kind that have labels already. What they cover counts for less, and rows
        that repeat them are passed over, so fewer than `n` may be left.
    """
    if isinstance(n, bool) or not isinstance(n, Integral) or n < 1:
        raise InputError(f"n must be a whole number from 1, not {n!r:.40}")
    if tagger is None:
        pile = unlabelled_rows(texts)
        inputs = Inputs.of(pile)
    elif isinstance(tagger, Tagger) and hasattr(tagger, "featurizer_"):
        inputs = tagger.featurizer_.inputs
        pile = rows_like(texts, inputs)
    else:
        raise InputError("tagger must be a trained mlf.Tagger")
    done = [] if labelled is None else [rows_like(labelled, inputs)]
    return pick_rows(pile, int(n), tagger, done, as_seed(seed))


def pick_rows(
    pile: Dataset, n: int, tagger: Tagger | None, labelled: list[Dataset], seed: int
) -> list[int]:
    """Do as `pick` does, on rows that are read already."""
    random = np.random.default_rng(seed)
    by_text = any(pile.texts or ())
    labelled = [_compared(part, by_text) for part in labelled if len(part)]
    compared = _compared(pile, by_text)
    is_open = np.ones(len(pile), bool)
    picked: list[int] = []
    while len(picked) < n and is_open.any():
        sample = np.sort(random.permutation(np.flatnonzero(is_open))[:SAMPLE])
        is_whole = len(sample) == is_open.sum()
        for part in labelled:
            is_open[sample[repeating(compared.take(sample), part)]] = False
        sample = sample[is_open[sample]]
        if not len(sample):
            continue
        share = len(sample) if is_whole else math.ceil(len(sample) / ROWS_TO_A_PICK)
        share = min(share, n - len(picked))
        weights = np.ones(len(sample), np.float32)
        if tagger is not None:
            weights = _doubts(tagger, pile.take(sample))
        rows = join([compared.take(np.array([*sample, *picked])), *labelled])
        offers, needs = _offers_and_needs(rows)
        chosen = sample[cover(offers, needs[: len(sample)], weights, share)]
        is_open[chosen] = False
        picked += chosen.tolist()
    return picked


def cover(offers: Matrix, needs: Matrix, weights: Floats, n: int) -> Ints:
    """Return `n` rows in the order of greedy facility location. Of equals, the earlier comes first.

    Row j covers row i by `offers[j] @ needs[i]`. Any further `offers` are of rows taken already.
    """
    n_rows = needs.shape[0]
    columns = needs.T.tocsr() if sparse.issparse(needs) else needs.T
    nearest = np.zeros(n_rows, np.float32)
    for start in range(n_rows, offers.shape[0], BLOCK):
        nearest = np.maximum(nearest, dense(offers[start : start + BLOCK] @ columns).max(axis=0))
    similarities = np.empty((n_rows, n_rows), np.float32)
    for start in range(0, n_rows, BLOCK):
        block = slice(start, min(start + BLOCK, n_rows))
        similarities[block] = dense(offers[block] @ columns)

    def gain(row: int) -> float:
        return float((weights * np.maximum(similarities[row] - nearest, 0)).sum())

    # A row's gain only shrinks, so one that is still ahead of the others' old gains is the best.
    queue = [(-gain(row), row) for row in range(n_rows)]
    heapq.heapify(queue)
    chosen: list[int] = []
    while len(chosen) < n:
        _, row = heapq.heappop(queue)
        entry = (-gain(row), row)
        if queue and entry > queue[0]:
            heapq.heappush(queue, entry)
        else:
            chosen.append(row)
            nearest = np.maximum(nearest, similarities[row])
    return np.array(chosen, np.intp)


def _compared(rows: Dataset, by_text: bool) -> Dataset:
    """Return no more of the rows than they are compared by: their text, or else their columns.

    Beside a text, a column of little import would have as much say as all the words.
    """
    if not by_text:
        no_labels = sparse.csr_array((len(rows), 0), dtype=bool)
        alone = Dataset(rows.source, rows.lines, no_labels, (), rows.values, rows.columns)
        return replace(alone, dense=rows.dense, layout=replace(rows.layout, partial=False))
    if rows.texts is None:
        raise InputError("the pile has text, and these rows have none", rows.source)
    return replace(text_rows(rows.texts), source=rows.source)


def _offers_and_needs(rows: Dataset) -> tuple[Matrix, Matrix]:
    """Return two matrices whose product says how well one row covers another, 1 at most.

    For columns it is the cosine. For texts it is a mean of that and of the share of the other's
    squared tf-idf that lies in words of this one, so that a text which says more covers more.
    """
    _, X = Featurizer.fit(rows, FeatureSettings(stop_words=False, min_count=1))
    if rows.texts is None:
        X = normalize(X)
        return X, X
    # Such words would make a row seem far from all others. They count where it has no more.
    is_lone = np.bincount(X.indices)[X.indices] == 1
    X.data[is_lone] *= LONE_WEIGHT
    X = normalize(X)
    offers = sparse.hstack([X, X.sign()], "csr")
    needs = sparse.hstack([COSINE_WEIGHT * X, (1 - COSINE_WEIGHT) * X.power(2)], "csr")
    return offers, needs


def _doubts(tagger: Tagger, rows: Dataset) -> Floats:
    """Return each row's sum of p(1 - p) over the labels. A margin is taken for log-odds."""
    doubts = []
    for start in range(0, len(rows), BLOCK):
        scores = tagger.decide(rows.take(slice(start, start + BLOCK)), scores=True).scores
        if scores is None:
            raise InputError("this model gives no scores, so it cannot say what it is in doubt of")
        if hasattr(tagger, "decision_function"):
            scores = expit(dense(scores))
        doubts.append((scores - scores * scores).sum(axis=1))
    return np.concatenate(doubts).astype(np.float32)
