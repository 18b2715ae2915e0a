"""Finding the rows that are the same, or nearly so. docs/methods-rows.md gives the rules."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Labels, Matrix
from mlf.solvers.allocation import filled, unfilled
from mlf.solvers.lanes import kernel
from mlf.solvers.sequences import Sequences
from mlf.splits.texts import Texts

# A text repeats another that holds this share of it, and of which it is this share.
CONTAINED, CONTAINING = 0.8, 0.5
# Some of a text's terms propose other texts: the rarest, and those at which the rarer ones make up
# these shares of it. The rarest alone may all be of a name that was filled into a template.
PROBES = (0.0, 0.0, 0.0, 0.2, 0.5)
N_HOLDERS = 12  # texts that each proposes
N_ROUNDS = 5  # of joining groups whose first rows nearly repeat
_MIX = np.uint64(0x9E3779B97F4A7C15)


def repeats(texts: Sequence[str] | None, values: Matrix) -> Ints:
    """Return for each row the number of the first that it repeats, or its own.

    Rows are judged by their texts, and without a word of text by their `values`.
    """
    numbers = equal_rows(values)
    if texts is None:
        return numbers
    words, hashes = _words(Texts.of(texts))
    digests = _digests(words.items, words.ends, hashes)
    has_words = digests != 0
    same = np.where(has_words, _firsts(digests), np.arange(len(texts)))
    distinct = np.flatnonzero((same == np.arange(len(texts))) & has_words)
    words = words.take(distinct)
    near = _join_near(same, distinct, *_index(words, hashes))
    return np.where(has_words | has_words[numbers], near, numbers)


def count_repeated(numbers: Ints) -> int:
    """Return how many rows repeat an earlier one, from the answer of `repeats`."""
    return int((numbers != np.arange(len(numbers))).sum())


def equal_rows(X: Matrix) -> Ints:
    """Return for each row the number of the first with its values. Empty rows repeat none."""
    X = sparse.csr_array(X)
    bits = (X.data.astype(float) + 0.0).view(np.uint64)
    terms = _scrambled(_scrambled(X.indices.astype(np.uint64) + _MIX) ^ bits) * (X.data != 0)
    digests = np.diff(np.r_[np.uint64(0), np.cumsum(terms)][X.indptr])
    return np.where(digests != 0, _firsts(digests), np.arange(X.shape[0]))


def joined(
    groups: Ints, pairs: Iterable[Sequence[int]], most: float, *, firsts_always: bool = False
) -> Ints:
    """Return the groups, each under its first row, after joining those of each pair of rows.

    No join makes a group of more than `most` rows, or chains would tie unlike rows into one.
    With `firsts_always`, a pair of two groups' first rows joins them whatever their size.
    """
    firsts = _firsts(groups)
    sizes, parents = np.bincount(firsts, minlength=len(firsts)), firsts.copy()

    def root(row: int) -> int:
        while (parent := parents[row]) != row:
            parents[row], row = parents[parent], parent
        return row

    for pair in pairs:
        first, other = sorted(map(root, pair))
        is_direct = firsts_always and {first, other} == set(pair)
        if first != other and (is_direct or sizes[first] + sizes[other] <= most):
            parents[other], sizes[first] = first, sizes[first] + sizes[other]
    while (parents[parents] != parents).any():
        parents = parents[parents]
    return parents


def _firsts(values: NDArray[np.generic]) -> Ints:
    _, firsts, numbers = np.unique(values, return_index=True, return_inverse=True)
    return firsts[numbers]


def _scrambled(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    bits = (bits ^ (bits >> np.uint64(32))) * _MIX
    return (bits ^ (bits >> np.uint64(29))) * _MIX


def _words(texts: Texts) -> tuple[Sequences, NDArray[np.uint64]]:
    """Return each text's words, and a hash of each distinct word.

    All numbers are one word, unless a text is mostly numbers.
    """
    sequences, words = texts.words(texts.has_unspaced_letters)
    is_number = np.array([word.isnumeric() and not word.isalpha() for word in words], bool)
    items = _with_one_number(sequences.items, sequences.ends, is_number)
    codes = np.frombuffer("".join(words).encode("utf-32-le"), np.uint32).astype(np.uint64)
    ends = np.cumsum([0, *map(len, words)])
    hashes = _digests(np.arange(len(codes), dtype=np.int32), ends, codes)
    return Sequences(items, sequences.ends, len(words) + 1), np.append(hashes, _MIX)


def _index(words: Sequences, hashes: NDArray[np.uint64]) -> tuple[Matrix, Ints]:
    """Return which texts share which words and pairs, and how many more each holds alone.

    There is a column for each shared term, the rarest first.
    """
    pairs, members = words.pairs()
    n_holders = np.concatenate([words.n_holders(), pairs.n_holders()])
    shared = np.flatnonzero(n_holders > 1)
    firsts, seconds = hashes[members[n_holders[len(hashes) :] > 1].T]
    of_pairs = (firsts ^ (firsts >> np.uint64(31))) * _MIX + seconds
    # Terms that are equally rare are in the order of their hashes, whatever that of the texts.
    shared = shared[np.argsort(np.concatenate([hashes[n_holders[: len(hashes)] > 1], of_pairs]))]
    shared = shared[np.argsort(n_holders[shared], kind="stable")]
    columns = np.arange(len(shared), len(shared) + len(n_holders), dtype=np.int32)
    columns[shared] = np.arange(len(shared))
    width = len(shared) + len(n_holders)
    by_word, n_words = _first_columns(words.counts(columns[: len(hashes)], width), len(shared))
    by_pair, n_pairs = _first_columns(pairs.counts(columns[len(hashes) :], width), len(shared))
    return by_word + by_pair, n_words + n_pairs


def _first_columns(counts: Matrix, width: int) -> tuple[Matrix, Ints]:
    """Return by column where the first columns are not 0, and count each row's other entries."""
    first = counts[:, :width]
    held = sparse.csr_array((np.ones(first.nnz, bool), first.indices, first.indptr), first.shape)
    return held.tocsc(), np.diff(counts.indptr - first.indptr)


def _join_near(groups: Ints, rows: Ints, index: Matrix, n_own: Ints) -> Ints:
    """Join the groups of texts that nearly repeat. `index` holds the terms of the distinct `rows`.

    A text finds only its nearest few, so the rows of one template first form several groups. Each
    later round compares the first rows of the groups that have grown with those of all groups.
    """
    # What many texts hold, such as a greeting or a signature, says little of any of them.
    many = max(20, len(rows) / 100)
    weights = 1 / (1 + np.diff(index.indptr) / many)
    own_weights = n_own / (1 + 1 / many)
    most = max(10, len(groups) // 20)
    asking = np.arange(len(rows))
    for step in range(N_ROUNDS):
        pairs = rows[_near_pairs(index, weights, own_weights, asking)]
        if not len(pairs):
            break
        groups = joined(groups, pairs, most, firsts_always=step > 0)
        is_first = groups[rows] == rows
        rows = rows[is_first]
        index = index[is_first]
        own_weights = own_weights[is_first]
        asking = np.flatnonzero(np.isin(rows, groups[pairs]))
    return groups


def _near_pairs(index: Matrix, weights: Floats, own_weights: Floats, asking: Ints) -> Ints:
    """Return the pairs of an `asking` text and one that it nearly repeats, the nearest first."""
    by_text = index.tocsr()
    partners, shares = _partners(
        asking,
        by_text.indptr.astype(np.int64),
        by_text.indices.astype(np.int32, copy=False),
        index.indptr.astype(np.int64),
        index.indices.astype(np.int32, copy=False),
        weights,
        own_weights,
    )
    texts, probes = np.nonzero(shares)
    order = np.argsort(-shares[texts, probes], kind="stable")
    return np.c_[texts, partners[texts, probes]][order]


@kernel
def _with_one_number(words: Ints, ends: Ints, is_number: Labels) -> Ints:
    """Put one new word in place of every number, in the texts that are not mostly numbers."""
    out = unfilled(len(words), np.int32)
    for i in range(len(ends) - 1):
        n_numbers = 0
        for k in range(ends[i], ends[i + 1]):
            n_numbers += is_number[words[k]]
        has_few = 2 * n_numbers < ends[i + 1] - ends[i]
        for k in range(ends[i], ends[i + 1]):
            out[k] = len(is_number) if has_few and is_number[words[k]] else words[k]
    return out


@kernel
def _digests(items: Ints, ends: Ints, hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Return a hash of each sequence from those of its items, and 0 for an empty one."""
    digests = unfilled(len(ends) - 1, np.uint64)
    for i in range(len(digests)):
        digest = np.uint64(0)
        for k in range(ends[i], ends[i + 1]):
            digest = (digest ^ (digest >> np.uint64(31)) ^ hashes[items[k]]) * _MIX
        digests[i] = digest
    return digests


@kernel
def _partners(
    asking: Ints,
    indptr: Ints,
    terms: Ints,
    starts: Ints,
    holders: Ints,
    weights: Floats,
    own_weights: Floats,
) -> tuple[Ints, Floats]:
    """Return for each asking text and probe the best text that contains it, and their share."""
    totals = unfilled(len(own_weights), np.float64)
    for i in range(len(totals)):
        totals[i] = own_weights[i]
        for k in range(indptr[i], indptr[i + 1]):
            totals[i] += weights[terms[k]]
    partners = filled((len(totals), len(PROBES)), 0, np.int32)
    shares = filled((len(totals), len(PROBES)), 0, np.float64)
    probes = unfilled(len(PROBES), np.int64)
    for i in asking:
        n_probes = 0
        rarer = own_weights[i]
        held_by_others = 0.0
        for k in range(indptr[i], indptr[i + 1]):
            term = terms[k]
            if starts[term + 1] - starts[term] > 1:
                held_by_others += weights[term]
                if n_probes < len(PROBES) and rarer >= PROBES[n_probes] * totals[i]:
                    probes[n_probes] = term
                    n_probes += 1
            rarer += weights[term]
        if held_by_others < CONTAINED * totals[i]:
            continue
        for probe in range(n_probes):
            first, end = starts[probes[probe]], starts[probes[probe] + 1]
            for entry in range(first, min(end, first + N_HOLDERS)):
                j, shared = holders[entry], 0.0
                if j == i or totals[j] * CONTAINING > totals[i] + 1:
                    continue
                a, b = indptr[i], indptr[j]
                while a < indptr[i + 1] and b < indptr[j + 1]:
                    shared += weights[terms[a]] * (terms[a] == terms[b])
                    a, b = a + (terms[a] <= terms[b]), b + (terms[b] <= terms[a])
                share = shared / max(totals[i], totals[j])
                is_near = shared >= CONTAINED * totals[i] and shared + 1 >= CONTAINING * totals[j]
                if is_near and share > shares[i, probe]:
                    partners[i, probe], shares[i, probe] = j, share
    return partners, shares
