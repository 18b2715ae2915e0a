"""The one place that decides which rows are held out from which."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Labels, LabelSets, dense
from mlf.errors import InputError
from mlf.splits.stratify import by_rarest_label, choose_test_rows, deal, iterative_fold_numbers

N_FOLDS = 5
N_STEPS, STEP_SHARE = 3, 0.15  # under time: the folds, and the share of the rows in each
N_PERIODS = 8  # spans of time, by which held-out rows show how a score drifts
LEAST_SAMPLED = 20  # a sample takes whole groups only if it gets so many
LEAST_NEGATIVES = 20  # with fewer known, a label's unknown cells stand in for them


class Splitter(Protocol):
    """One of scikit-learn's, such as `GroupKFold`."""

    def split(self, X: Any, y: Any, groups: Any) -> Any: ...


CV: TypeAlias = int | Splitter


class Role(IntEnum):
    """What a row may be used for."""

    EITHER = 0
    TRAINING = 1  # never held out, as a label's own description
    VALIDATION = 2  # never trained on


class Division(NamedTuple):
    """The numbers of the rows to train on, and of the rows to judge that training on."""

    train: Ints
    held: Ints


def leading(folds: Sequence[Division], n_rows: float, least: int = 1) -> list[Division]:
    """Return the first folds that together hold out so many rows."""
    n_short = np.count_nonzero(np.cumsum([len(fold.held) for fold in folds]) < n_rows)
    return list(folds[: max(least, int(n_short) + 1)])


@dataclass(frozen=True, eq=False)
class Split:
    """The rows' labels, and all that bears on how the rows may be divided. None means no rule.

    Attributes
    ----------
    groups
        Rows with the same number are held out together.
    times
        Held-out rows are later than those trained on.
    weights
        How much each row counts. All are above 0, and about 1 on average.
    unknown
        Marks the cells of `Y` that nobody has judged. They are 0 in `Y`.
    roles
        Each row's `Role`. Validation rows take the place of all folds.
    """

    Y: LabelSets
    groups: Ints | None = None
    times: Floats | None = None
    weights: Floats | None = None
    unknown: LabelSets | None = None
    roles: Ints | None = None

    def __len__(self) -> int:
        return self.Y.shape[0]

    def take(self, rows: Ints) -> "Split":
        return Split(*(None if each is None else each[rows] for each in self._fields()))

    @classmethod
    def join(cls, parts: Sequence["Split"]) -> "Split":
        """Return the rows of all `parts`, which were taken from one split."""

        def stack(each: Sequence[Any]) -> Any:
            if each[0] is None:
                return None
            return sparse.vstack(each, "csr") if sparse.issparse(each[0]) else np.concatenate(each)

        return cls(*map(stack, zip(*(part._fields() for part in parts), strict=True)))

    def with_commonest_labels(self, n_labels: int) -> "Split":
        if self.Y.shape[1] <= n_labels:
            return self
        common = np.argsort(-self.Y.sum(axis=0), kind="stable")[:n_labels]
        unknown = None if self.unknown is None else self.unknown[:, common]
        return replace(self, Y=self.Y[:, common], unknown=unknown)

    def _fields(self) -> list[Any]:
        return [getattr(self, field.name) for field in fields(self)]

    def having(self, *roles: Role) -> Ints:
        """Return the rows that have one of these roles."""
        own = np.zeros(len(self)) if self.roles is None else self.roles
        return np.flatnonzero(np.isin(own, roles))

    @property
    def whole(self) -> Division:
        """All rows that may be trained on, and the validation rows."""
        return Division(self.having(Role.EITHER, Role.TRAINING), self.having(Role.VALIDATION))

    def folds(self, cv: CV = N_FOLDS, seed: int | None = 0) -> list[Division]:
        """Return the folds of a cross-validation; fewer than asked if the rows allow no more."""
        if not hasattr(cv, "split") and (not isinstance(cv, Integral) or int(cv) < 2):
            raise InputError(f"cross-validation needs at least 2 folds, not {cv!r}")
        if len(self.whole.held):
            return [self.whole]
        free = self._free
        if not isinstance(cv, int | np.integer):
            y = dense(free.Y).squeeze(axis=1) if free.Y.shape[1] == 1 else dense(free.Y)
            return self._kept_apart([*cv.split(np.zeros((len(free), 1)), y, free.groups)])
        if self.times is not None:
            return self._forward(min(cv, N_STEPS), STEP_SHARE)
        free._require_groups(cv)
        return self._numbered(free._fold_numbers(cv, seed))

    def folds_with_estimate(self, seed: int) -> list[Division]:
        """Return two folds or more. The first holds out the `estimate_rows`."""
        is_first = self.estimate_rows[self._free_rows]
        if len(self.whole.held):
            first = self._held_out(is_first)
            return [first, Division(first.train, self.whole.held)]
        if self.times is None:
            numbers, others = np.zeros(len(is_first), np.intp), np.flatnonzero(~is_first)
            numbers[others] = 1 + self._free.take(others)._fold_numbers(N_FOLDS - 1, seed)
            return self._numbered(numbers)
        if len(steps := self._forward(N_STEPS, STEP_SHARE)) > 1:
            return steps
        ((train, held),) = steps
        if not (halves := self.take(held).parts(2)).any():
            raise InputError("too few rows are later than the others to choose and to estimate")
        return [Division(train, held[halves == half]) for half in (0, 1)]

    @cached_property
    def estimate_rows(self) -> Labels:
        """A fifth of the rows, the same for any seed, on which no choice is to be judged."""
        marked, free = np.zeros(len(self), bool), self._free
        if self.times is not None:
            marked[self._forward(1, STEP_SHARE)[0].held] = True
        else:
            free._require_groups(N_FOLDS)
            marked[self._free_rows] = free.parts(N_FOLDS, seed=5) == 0
        return marked

    def holdout(self, share: float, seed: int | None) -> Division:
        """Return one division that holds out about this share of the rows."""
        if len(self.whole.held):
            return self.whole
        if self.times is not None:
            return self._forward(1, share)[0]
        free = self._free
        free._require_groups(2)
        wanted = min(max(1, round(share * len(free))), len(free) - 1)
        ranks = np.random.default_rng(seed).permutation(len(free._sizes))
        return self._held_out(free._filled_up(np.argsort(ranks), wanted))

    def test_rows(self, share: float, seed: int) -> Labels:
        """Mark about this share of the rows, and of each label's rows, as a test set.

        Under time they are the latest rows, whatever their groups.
        """
        if self.times is not None:
            return self.times >= self._cuts(1, share)[0]
        self._require_groups(2)
        chosen = choose_test_rows(self._group_labels, share, seed)
        if self.groups is None:
            return chosen
        # Groups differ in size, so their share is not that of the rows.
        shuffled = np.random.default_rng(seed).permutation(len(chosen))
        order = shuffled[np.argsort(~chosen[shuffled], kind="stable")]
        return self._filled_up(order, min(max(1, round(share * len(self))), len(self) - 1))

    def outer_folds(self, n_folds: int, seed: int) -> list[Division]:
        """Return the folds of an experiment, which keep every label's rows even."""
        if self.times is not None:
            steps = self._forward(n_folds, 1 / (n_folds + 1))[::-1]
            if len(steps) < n_folds:
                cause = "too few distinct times, or too few late rows of new groups"
                raise InputError(f"{n_folds} folds cannot be made: {cause}")
            return steps
        self._require_groups(n_folds)
        if self._sizes.max() > max(1, len(self) / (10 * n_folds)):
            return self._numbered(self._fold_numbers(n_folds, seed))
        numbers = iterative_fold_numbers(self._group_labels, n_folds, seed)
        return self._numbered(numbers[self.members])

    def parts(self, n_parts: int, seed: int | None = None, first: Labels | None = None) -> Ints:
        """Return a part for each of some held-out rows, so that each is judged by the others.

        Groups are dealt out in turn or, with a `seed`, at random. The rows marked `first` are the
        part 0, and no others are.
        """
        if first is not None:
            numbers, others = np.zeros(len(self), np.intp), np.flatnonzero(~first)
            numbers[others] = 1 + self.take(others).parts(n_parts - 1, seed)
            return numbers
        order = np.arange(len(self._sizes))
        if seed is not None:
            order = np.argsort(np.random.default_rng(seed).permutation(len(order)))
        return deal(order, self._sizes, n_parts)[self.members]

    def order(self, seed: int = 0) -> Ints:
        """Return the rows in a random order of their groups; under time, the latest first."""
        ranks = np.argsort(np.random.default_rng(seed).permutation(len(self._sizes)))
        keys = [ranks[self.members]] + ([] if self.times is None else [-self.times])
        return np.lexsort(keys)

    def sample(self, n_rows: int, seed: int = 0) -> Ints:
        """Return so many rows, rising, and those that have a role of their own.

        It can be divided as all rows can: it takes from every time, and from many groups.
        """
        free = replace(self.take(self._free_rows), times=None)
        if LEAST_SAMPLED * free._sizes.max(initial=0) > n_rows:
            free = replace(free, groups=None)
        rows = self._free_rows[free.order(seed)[:n_rows]]
        return np.sort(np.r_[rows, self.having(Role.TRAINING, Role.VALIDATION)])

    def periods(self) -> Ints | None:
        """Return each row's span of time, of a few of about equal size; None without times."""
        if self.times is None:
            return None
        earlier = np.searchsorted(np.sort(self.times), self.times)
        return np.unique(N_PERIODS * earlier // len(self), return_inverse=True)[1]

    @property
    def n_groups(self) -> int:
        return len(self._sizes)

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self), np.float32) if self.weights is None else self.weights

    def cell_weights(self) -> Floats | None:
        """Return the weights for a regression: by row, by row and label, or None for all 1."""
        if self.unknown is None:
            return self.weights
        cells = np.where(self.unknown.toarray(), self.unknown_weights, np.float32(1))
        return cells * self.row_weights[:, None]

    @cached_property
    def unknown_weights(self) -> Floats:
        """For each label, how much an unknown cell counts as a negative; as a rule 0.

        A new label comes with a few positives and hardly a known negative. Its unknown cells then
        weigh so much that it is as common as the typical label.
        """
        assert self.unknown is not None
        positives, n_unknown = self.Y.sum(axis=0), self.unknown.sum(axis=0)
        negatives = len(self) - positives - n_unknown
        is_settled = (negatives >= LEAST_NEGATIVES) & (positives > 0)
        odds = np.median(negatives[is_settled] / positives[is_settled]) if is_settled.any() else 3
        lacking = (1 - negatives / LEAST_NEGATIVES).clip(0) * (negatives < positives.clip(1))
        return (lacking * positives.clip(1) * odds / n_unknown.clip(1)).clip(0, 1).astype("f")

    @cached_property
    def n_judged(self) -> Floats:
        """For each label, the weight of the rows that tell of it."""
        total = np.full(self.Y.shape[1], float(self.row_weights.sum(dtype=float)))
        if self.unknown is None:
            return total
        return total - (1 - self.unknown_weights) * (self.row_weights @ self.unknown)

    def guessed(self) -> LabelSets:
        """Return `Y` with its unknown cells drawn by their labels' frequencies, to size things."""
        if self.unknown is None:
            return self.Y
        drawn, shares = self.unknown.copy(), (self.row_weights @ self.Y) / self.n_judged.clip(1e-9)
        drawn.data = np.random.default_rng(0).random(drawn.nnz) < shares[drawn.indices]
        return self.Y + drawn

    @cached_property
    def members(self) -> Ints:
        """Each row's group, numbered from 0 without gaps."""
        if self.groups is None:
            return np.arange(len(self))
        return np.unique(self.groups, return_inverse=True)[1]

    @cached_property
    def _sizes(self) -> Ints:
        return np.bincount(self.members)

    @property
    def _group_labels(self) -> LabelSets:
        if self.groups is None:
            return self.Y
        cells = np.ones(len(self), bool), (self.members, np.arange(len(self)))
        return (sparse.csr_array(cells) @ self.Y).sorted_indices()

    @cached_property
    def _free_rows(self) -> Ints:
        return self.having(Role.EITHER)

    @cached_property
    def _free(self) -> "Split":
        """The rows that may be held out."""
        if len(self._free_rows) < 2:
            n_rows = len(self._free_rows)
            raise InputError(f"holding rows out needs at least 2, but there is {n_rows} sample")
        return self if self.roles is None else replace(self.take(self._free_rows), roles=None)

    def _require_groups(self, n_parts: int) -> None:
        if len(self._sizes) < min(n_parts, len(self)):
            cause = f"the rows form {len(self._sizes)} group(s), too few to divide in {n_parts}"
            raise InputError(f"{cause}; give more rows, or finer groups")

    def _fold_numbers(self, n_folds: int, seed: int | None) -> Ints:
        return deal(by_rarest_label(self._group_labels, seed), self._sizes, n_folds)[self.members]

    def _filled_up(self, order: Ints, wanted: int) -> Labels:
        """Mark the rows of groups in this order, passing over those that would overshoot."""
        chosen = np.zeros(len(order), bool)
        for group, size in zip(order.tolist(), self._sizes[order].tolist(), strict=True):
            if size < 2 * wanted:
                chosen[group], wanted = True, wanted - size
        if chosen.all() or not chosen.any():
            chosen[self._sizes.argmin()] ^= True
        return chosen[self.members]

    def _held_out(self, marked: Labels) -> Division:
        """`marked` has an entry for each row that may be held out."""
        held = self._free_rows[marked]
        return Division(np.setdiff1d(self.whole.train, held, assume_unique=True), held)

    def _numbered(self, numbers: Ints) -> list[Division]:
        return [self._held_out(numbers == number) for number in np.unique(numbers)]

    def _cuts(self, n_steps: int, share: float) -> Floats:
        """Return, latest first, the times at which held-out spans of about this share begin."""
        assert self._free.times is not None
        times, counts = np.unique(self._free.times, return_counts=True)
        if len(times) < 2:
            raise InputError("all rows have the same time, so none is later than the others")
        later = 1 - np.cumsum(counts[:-1]) / counts.sum()
        cuts: list[float] = []
        for step in range(min(n_steps, len(later))):  # each step leaves a time for those to come
            last = len(later) if not cuts else int(np.searchsorted(times, cuts[-1])) - 1
            first = min(n_steps, len(later)) - step - 1
            cuts.append(times[1 + first + np.abs(later[first:last] - (step + 1) * share).argmin()])
        return np.array(cuts)

    def _forward(self, n_steps: int, share: float) -> list[Division]:
        """Return folds that train on the past and hold out what follows, the latest first."""
        cuts, times = self._cuts(n_steps, share), self._free.times
        assert times is not None
        spans = zip(cuts, [np.inf, *cuts[:-1]], strict=True)
        masks = ((times < start, (times >= start) & (times < end)) for start, end in spans)
        return self._kept_apart(
            [(np.flatnonzero(past), np.flatnonzero(now)) for past, now in masks]
        )

    def _kept_apart(self, pairs: Sequence[tuple[Ints, Ints]]) -> list[Division]:
        """Return divisions of the free rows, less the held-out rows whose group is trained on."""
        rows, members, found = self._free_rows, self._free.members, []
        for train, held in pairs:
            held = held[~np.isin(members[held], members[train])]
            if len(held):
                found.append(
                    Division(np.union1d(rows[train], self.having(Role.TRAINING)), rows[held])
                )
        if not found:
            raise InputError("no row can be held out: each late one has its group among the others")
        return found
