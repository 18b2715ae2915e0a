"""Finding the rows that are the same, or nearly so. docs/real-rows.md gives the rules."""

import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Matrix
from mlf.solvers.allocation import filled, unfilled
from mlf.solvers.lanes import kernel

# A text repeats another that holds this share of it, and of which it is this share.
CONTAINED, CONTAINING = 0.8, 0.5
# Some of a text's terms propose other texts: the rarest, and those at which the rarer ones make up
# these shares of it. The rarest alone may all be of a name that was filled into a template.
PROBES = (0.0, 0.0, 0.0, 0.2, 0.5)
N_HOLDERS = 12  # texts that each proposes
N_ROUNDS = 5  # of joining groups whose first rows nearly repeat
BATCH = 20_000  # texts
SPACE, LETTER, DIGIT, ALONE = range(4)  # the last is a character that is a word by itself
_MIX = np.uint64(0x9E3779B97F4A7C15)


def repeats(texts: Sequence[str] | None, values: Matrix) -> Ints:
    """Return for each row the number of the first that it repeats, or its own.

    Rows are judged by their texts, and without a word of text by their `values`.
    """
    numbers = equal_rows(values)
    if texts is None:
        return numbers
    terms, ends, digests = _terms(texts)
    has_words = digests != 0
    same = np.where(has_words, _firsts(digests), np.arange(len(texts)))
    distinct = np.flatnonzero((same == np.arange(len(texts))) & has_words)
    near = _join_near(same, distinct, _index(terms, ends, distinct))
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


def _kind(character: str) -> int:
    category = unicodedata.category(character)
    if category == "So" or "\u0e00" <= character <= "\u109f" or "\u1780" <= character <= "\u17ff":
        return ALONE
    if "\u3040" <= character <= "\u9fff":
        return ALONE
    return {"L": LETTER, "M": LETTER, "N": DIGIT}.get(category[0], SPACE)


def _terms(texts: Sequence[str]) -> tuple[NDArray[np.uint64], Ints, NDArray[np.uint64]]:
    """Return hashes of all words and word pairs, where each text's end, and each text's digest."""
    parts, kinds = [], np.full(0x110000, -1, np.int8)
    for first in range(0, len(texts), BATCH):
        batch = [unicodedata.normalize("NFKC", t).casefold() for t in texts[first : first + BATCH]]
        codes = np.frombuffer(" ".join([*batch, ""]).encode("utf-32-le", "replace"), np.int32)
        for code in np.flatnonzero((counts := np.bincount(codes)) * (kinds[: len(counts)] < 0)):
            kinds[code] = _kind(chr(code))
        parts.append(_hash_words(codes, kinds, np.cumsum([len(text) + 1 for text in batch])))
    terms, sizes, digests = (np.concatenate(each) for each in zip(*parts, strict=True))
    return terms, np.r_[0, np.cumsum(sizes)], digests


def _index(terms: NDArray[np.uint64], ends: Ints, rows: Ints) -> Matrix:
    """Return which of these `rows` hold which term: a column for each, the rarest first."""
    places = np.full(len(ends) - 1, -1, np.int64)
    places[rows] = np.arange(len(rows))
    places, shift = np.repeat(places, np.diff(ends)), np.uint64(len(rows).bit_length())
    # Sorted by hash, and within a hash by text, these keys are an inverted index.
    keys = np.sort(((terms >> shift << shift) | places.astype(np.uint64))[places >= 0])
    keys = keys[np.r_[True, keys[1:] != keys[:-1]][: len(keys)]]
    is_first = np.r_[True, (keys[1:] ^ keys[:-1]) >> shift != 0][: len(keys)]
    holders = (keys & ((np.uint64(1) << shift) - np.uint64(1))).astype(np.int32)
    starts = np.r_[np.flatnonzero(is_first), len(keys)]
    shape = len(rows), len(starts) - 1
    index = sparse.csc_array((np.ones(len(keys), bool), holders, starts), shape)
    return index[:, np.argsort(np.diff(starts), kind="stable")]


def _join_near(groups: Ints, rows: Ints, index: Matrix) -> Ints:
    """Join the groups of texts that nearly repeat. `index` holds the terms of the distinct `rows`.

    A text finds only its nearest few, so the rows of one template first form several groups. Each
    later round compares the first rows of the groups that have grown with those of all groups.
    """
    # What many texts hold, such as a greeting or a signature, says little of any of them.
    weights = 1 / (1 + np.diff(index.indptr) / max(20, len(rows) / 100))
    most = max(10, len(groups) // 20)
    asking = np.arange(len(rows))
    for step in range(N_ROUNDS):
        pairs = rows[_near_pairs(index, weights, asking)]
        if not len(pairs):
            break
        groups = joined(groups, pairs, most, firsts_always=step > 0)
        is_first = groups[rows] == rows
        rows = rows[is_first]
        index = index[is_first]
        asking = np.flatnonzero(np.isin(rows, groups[pairs]))
    return groups


def _near_pairs(index: Matrix, weights: Floats, asking: Ints) -> Ints:
    """Return the pairs of an `asking` text and one that it nearly repeats, the nearest first."""
    by_text = index.tocsr()
    partners, shares = _partners(
        asking,
        by_text.indptr.astype(np.int64),
        by_text.indices.astype(np.int64),
        index.indptr.astype(np.int64),
        index.indices.astype(np.int32),
        weights,
        by_text @ weights,
    )
    texts, probes = np.nonzero(shares)
    order = np.argsort(-shares[texts, probes], kind="stable")
    return np.c_[texts, partners[texts, probes]][order]


@kernel
def _hash_words(
    codes: Ints, kinds: Ints, ends: Ints
) -> tuple[NDArray[np.uint64], Ints, NDArray[np.uint64]]:
    """Every text ends in a space. All numbers are one word, unless a text is mostly numbers."""
    terms, digests = unfilled(2 * len(codes), np.uint64), unfilled(len(ends), np.uint64)
    sizes, words = unfilled(len(ends), np.int64), unfilled(len(codes), np.uint64)
    is_number, n_terms, start = unfilled(len(codes), np.bool_), 0, 0
    for text in range(len(ends)):
        n_words = n_numbers = 0
        word, has_letter, before = np.uint64(0), False, SPACE
        for place in range(start, ends[text]):
            kind = kinds[codes[place]]
            if before != SPACE and (kind == SPACE or max(kind, before) == ALONE):
                words[n_words], is_number[n_words] = word, not has_letter
                n_words, n_numbers = n_words + 1, n_numbers + (not has_letter)
                word, has_letter = np.uint64(0), False
            if kind != SPACE:
                word = (word ^ (word >> np.uint64(31)) ^ np.uint64(codes[place])) * _MIX
                has_letter |= kind != DIGIT
            before = kind
        first, digest, last = n_terms, np.uint64(0), np.uint64(0)
        for k in range(n_words):
            word = _MIX if is_number[k] and 2 * n_numbers < n_words else words[k]
            digest = (digest ^ (digest >> np.uint64(31)) ^ word) * _MIX
            terms[n_terms], terms[n_terms + 1] = (
                word,
                (last ^ (last >> np.uint64(31))) * _MIX + word,
            )
            n_terms, last = n_terms + 1 + (k > 0), word
        sizes[text], digests[text], start = n_terms - first, digest, ends[text]
    out = unfilled(n_terms, np.uint64)
    for k in range(n_terms):
        out[k] = terms[k]
    return out, sizes, digests


@kernel
def _partners(
    asking: Ints,
    indptr: Ints,
    terms: Ints,
    starts: Ints,
    holders: Ints,
    weights: Floats,
    totals: Floats,
) -> tuple[Ints, Floats]:
    """Return for each asking text and probe the best text that contains it, and their share."""
    partners = filled((len(totals), len(PROBES)), 0, np.int32)
    shares = filled((len(totals), len(PROBES)), 0, np.float64)
    probes = unfilled(len(PROBES), np.int64)
    for i in asking:
        n_probes = 0
        rarer = held_by_others = 0.0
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
