"""Sequences of numbered items, such as the words of texts: replacing, pairing and counting them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Matrix
from mlf.solvers.allocation import filled, unfilled
from mlf.solvers.lanes import inline, kernel

_EVEN = np.ones(0, np.float32)
_END = 0xFF  # of a text; UTF-8 has no such byte
_MIX = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Sequences:
    """Sequence i is `items[ends[i] : ends[i + 1]]`. Items are int32, and below `n_distinct`."""

    items: Ints
    ends: Ints
    n_distinct: int

    def __len__(self) -> int:
        return len(self.ends) - 1

    def replaced(self, parts: "Sequences") -> "Sequences":
        """Return these with sequence k of `parts` in place of each item k."""
        items, ends = _replace(self.items, self.ends, parts.items, parts.ends)
        return Sequences(items, ends, parts.n_distinct)

    def renumbered(self, numbers: Ints, n_distinct: int) -> "Sequences":
        """Return these with `numbers[k]` in place of each item k, or with nothing if that is -1."""
        is_kept = numbers >= 0
        ends = np.concatenate([[0], np.cumsum(is_kept)])
        return self.replaced(Sequences(numbers[is_kept].astype(np.int32), ends, n_distinct))

    def take(self, chosen: Ints) -> "Sequences":
        """Return the sequences that have these numbers."""
        alone = Sequences(chosen.astype(np.int32), np.arange(len(chosen) + 1), len(self))
        return alone.replaced(self)

    def pairs(self) -> "tuple[Sequences, Ints]":
        """Return the sequences of neighbouring pairs, and the two items of each distinct pair."""
        items, ends, members = _pair(self.items, self.ends, self.n_distinct)
        return Sequences(items, ends, len(members)), members

    def n_holders(self, owners: Ints | None = None) -> Ints:
        """Count for each item the sequences that hold it, or else their distinct `owners`."""
        owners = np.arange(len(self)) if owners is None else owners.astype(np.int64)
        return _count_owners(self.items, self.ends, self.n_distinct, owners, np.argsort(owners))

    def counts(self, columns: Ints, width: int, weights: Floats = _EVEN) -> Matrix:
        """Return sequences by columns. Item k counts in `columns[k]`, unless that is -1.

        The first items of a sequence count as much as `weights` say, and the others 1. A row's
        columns are in no order.
        """
        columns = columns.astype(np.int32, copy=False)
        data, indices, indptr = _tally(self.items, self.ends, columns, width, weights)
        if len(data) < 2**31:  # or else SciPy would widen the indices too
            indptr = indptr.astype(np.int32)
        return sparse.csr_array((data, indices, indptr), shape=(len(self), width))


def stacked(parts: Sequence[Sequences]) -> Sequences:
    """Return the sequences of all parts in turn. Each part's items get numbers of their own."""
    firsts = np.cumsum([0, *(part.n_distinct for part in parts)]).tolist()
    items = np.concatenate([part.items + first for part, first in zip(parts, firsts, strict=False)])
    sizes = np.concatenate([[0], *(np.diff(part.ends) for part in parts)])
    return Sequences(items, np.cumsum(sizes), firsts[-1])


def split_at_spaces(texts: Iterable[str]) -> tuple[Sequences, str]:
    """Return the texts split at ASCII white space, and a line for each distinct token in turn."""
    content = bytearray()
    for text in texts:
        content += text.encode(errors="surrogatepass")
        content.append(_END)
    return _tokens(content)


def split_lines(lines: str) -> tuple[Sequences, str]:
    """Do the same for texts that are lines, each with its line feed."""
    return _tokens(bytearray(lines.encode(errors="surrogatepass")).replace(b"\n", bytes([_END])))


def _tokens(content: bytearray) -> tuple[Sequences, str]:
    items, ends, lines, n_tokens = _split(np.frombuffer(content, np.uint8))
    return Sequences(items, ends, n_tokens), lines.tobytes().decode(errors="surrogatepass")


@inline
def _divides(byte: int) -> bool:
    return byte == 32 or 9 <= byte <= 13 or byte == _END


@kernel
def _split(content: NDArray[np.uint8]) -> tuple[Ints, Ints, NDArray[np.uint8], int]:
    """A hash table with linear probing numbers the tokens. It doubles when half full."""
    most = len(content) // 2 + 1  # what is not written to takes no memory
    items = unfilled(most, np.int32)
    ends = unfilled(len(content) + 1, np.int64)
    lines = unfilled(len(content), np.uint8)
    starts = unfilled(most + 1, np.int64)  # of each distinct token's line
    hashes = unfilled(most, np.uint32)
    table = filled(256, -1, np.int32)
    n_items = n_texts = n_tokens = place = ends[0] = starts[0] = 0
    while place < len(content):
        if _divides(content[place]):
            if content[place] == _END:
                n_texts += 1
                ends[n_texts] = n_items
            place += 1
            continue
        first = place
        digest = np.uint64(0)
        while not _divides(content[place]):
            digest = (digest + np.uint64(content[place] + 1)) * _MIX
            place += 1
        own = np.uint32(digest >> np.uint64(32))
        size = place - first
        slot = own & (len(table) - 1)
        while table[slot] >= 0:
            start = starts[table[slot]]
            if hashes[table[slot]] == own and starts[table[slot] + 1] - start == size + 1:
                n_same = 0
                while n_same < size and lines[start + n_same] == content[first + n_same]:
                    n_same += 1
                if n_same == size:
                    break
            slot = (slot + 1) & (len(table) - 1)
        items[n_items] = table[slot] if table[slot] >= 0 else n_tokens
        n_items += 1
        if table[slot] >= 0:
            continue
        table[slot] = n_tokens
        hashes[n_tokens] = own
        for k in range(size):
            lines[starts[n_tokens] + k] = content[first + k]
        lines[starts[n_tokens] + size] = 10
        starts[n_tokens + 1] = starts[n_tokens] + size + 1
        n_tokens += 1
        if 2 * n_tokens > len(table):
            table = filled(2 * len(table), -1, np.int32)
            for token in range(n_tokens):
                slot = hashes[token] & (len(table) - 1)
                while table[slot] >= 0:
                    slot = (slot + 1) & (len(table) - 1)
                table[slot] = token
    return items[:n_items], ends[: n_texts + 1], lines[: starts[n_tokens]], n_tokens


@kernel
def _replace(items: Ints, ends: Ints, parts: Ints, part_ends: Ints) -> tuple[Ints, Ints]:
    size = 0
    for item in items:
        size += part_ends[item + 1] - part_ends[item]
    out = unfilled(size, np.int32)
    out_ends = filled(len(ends), 0, np.int64)
    end = 0
    for i in range(len(ends) - 1):
        for k in range(ends[i], ends[i + 1]):
            for place in range(part_ends[items[k]], part_ends[items[k] + 1]):
                out[end] = parts[place]
                end += 1
        out_ends[i + 1] = end
    return out, out_ends


@kernel
def _pair(items: Ints, ends: Ints, n_distinct: int) -> tuple[Ints, Ints, Ints]:
    """Sort the pairs by their first item, by counting. A table then tells the second ones apart."""
    out_ends = filled(len(ends), 0, np.int64)
    cursors = filled(n_distinct + 1, 0, np.int64)
    for i in range(len(ends) - 1):
        out_ends[i + 1] = out_ends[i] + max(ends[i + 1] - ends[i] - 1, 0)
        for k in range(ends[i], ends[i + 1] - 1):
            cursors[items[k] + 1] += 1
    for first in range(n_distinct):
        cursors[first + 1] += cursors[first]
    seconds = unfilled(out_ends[-1], np.int32)
    for i in range(len(ends) - 1):
        for k in range(ends[i], ends[i + 1] - 1):
            seconds[cursors[items[k]]] = items[k + 1]
            cursors[items[k]] += 1

    members = unfilled((len(seconds), 2), np.int32)
    numbers = filled(n_distinct, -1, np.int32)
    n_pairs = start = 0
    for first in range(n_distinct):
        n_before = n_pairs
        for place in range(start, cursors[first]):
            second = seconds[place]
            if numbers[second] < n_before:
                numbers[second] = n_pairs
                members[n_pairs, 0] = first
                members[n_pairs, 1] = second
                n_pairs += 1
            seconds[place] = numbers[second]
        cursors[first], start = start, cursors[first]

    out = unfilled(len(seconds), np.int32)
    for i in range(len(ends) - 1):
        for k in range(ends[i], ends[i + 1] - 1):
            out[out_ends[i] + k - ends[i]] = seconds[cursors[items[k]]]
            cursors[items[k]] += 1
    return out, out_ends, members[:n_pairs]


@kernel
def _count_owners(items: Ints, ends: Ints, n_distinct: int, owners: Ints, order: Ints) -> Ints:
    counts = filled(n_distinct, 0, np.int32)
    last_owners = filled(n_distinct, -1, np.int32)
    for i in order:
        for k in range(ends[i], ends[i + 1]):
            counts[items[k]] += last_owners[items[k]] != owners[i]
            last_owners[items[k]] = owners[i]
    return counts


@kernel
def _tally(
    items: Ints, ends: Ints, columns: Ints, width: int, weights: Floats
) -> tuple[Floats, Ints, Ints]:
    data = unfilled(len(items), np.float32)
    indices = unfilled(len(items), np.int32)
    indptr = filled(len(ends), 0, np.int64)
    entries = filled(width, -1, np.int64)  # each column's latest
    end = 0
    for i in range(len(ends) - 1):
        for place in range(ends[i + 1] - ends[i]):
            column = columns[items[ends[i] + place]]
            if column < 0:
                continue
            if entries[column] < indptr[i]:
                entries[column] = end
                indices[end] = column
                data[end] = 0
                end += 1
            data[entries[column]] += weights[place] if place < len(weights) else np.float32(1)
        indptr[i + 1] = end
    return data[:end], indices[:end], indptr
