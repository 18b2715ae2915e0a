import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import GroupKFold

from mlf.errors import InputError
from mlf.splits.examples import with_validation
from mlf.splits.split import Split


def numbers_of(divisions):
    held = np.concatenate([each.held for each in divisions])
    assert sorted(held) == list(range(len(held)))
    sizes = [len(each.held) for each in divisions]
    return np.repeat(np.arange(len(sizes)), sizes)[np.argsort(held)]


def test_folds_are_even_and_spread_a_rare_label():
    Y = np.random.default_rng(0).random((103, 4)) < 0.5
    Y[:, 2] = np.arange(103) < 5
    numbers = numbers_of(Split(sparse.csr_array(Y)).folds(5, seed=3))
    assert sorted(numbers[:5]) == [0, 1, 2, 3, 4] and np.ptp(np.bincount(numbers)) == 1


def test_stratified_folds_spread_every_label_and_are_equally_large():
    Y = np.random.default_rng(0).random((503, 12)) < np.geomspace(0.02, 0.4, 12)
    numbers = numbers_of(Split(sparse.csr_array(Y)).outer_folds(5, 0))
    held = np.array([Y[numbers == fold].sum(axis=0) for fold in range(5)])
    assert np.ptp(np.bincount(numbers)) == 1 and np.ptp(held, axis=0).max() <= 2
    assert (numbers != numbers_of(Split(sparse.csr_array(Y)).outer_folds(5, 1))).mean() > 0.5


def random_split(seed, timed):
    rng = np.random.default_rng(seed)
    n_rows = rng.integers(60, 300)
    groups = rng.integers(n_rows // rng.integers(1, 4), size=n_rows)
    times = (groups // 3 + rng.integers(2, size=n_rows)).astype(float) if timed else None
    return Split(sparse.csr_array(rng.random((n_rows, 4)) < 0.3), groups, times)


@pytest.mark.parametrize("timed", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_no_division_parts_a_group_or_trains_on_the_future(seed, timed):
    split = random_split(seed, timed)
    divisions = [*split.folds(4, seed), *split.folds_with_estimate(seed), split.holdout(0.3, seed)]
    for train, held in [*divisions, *split.outer_folds(3, seed)]:
        assert len(held) and not np.isin(split.groups[held], split.groups[train]).any()
        if timed:
            assert split.times[train].max() < split.times[held].min()
        else:
            assert len(train) + len(held) == len(split)
    for numbers in (split.parts(4), split.parts(3, seed)):
        assert len({*zip(split.groups, numbers, strict=True)}) == len({*split.groups})
    first = split.folds_with_estimate(seed)[0].held
    assert timed or np.array_equal(first, np.flatnonzero(split.estimate_rows))


@pytest.mark.parametrize("seed", range(8))
def test_groups_of_any_size_give_parts_of_about_the_size_asked_for(seed):
    split = random_split(seed, False)
    largest = np.bincount(split.groups).max()
    assert np.ptp(np.bincount(numbers_of(split.folds(5, seed)))) <= largest
    test = split.test_rows(0.25, seed)
    assert abs(test.sum() - len(split) / 4) <= largest
    assert not np.isin(split.groups[test], split.groups[~test]).any()


def test_a_splitter_of_scikit_learn_gives_its_own_folds():
    split = random_split(0, False)
    theirs = GroupKFold(3).split(split.groups, groups=split.groups)
    for ours, (train, held) in zip(split.folds(GroupKFold(3)), theirs, strict=True):
        assert np.array_equal(ours.train, train) and np.array_equal(ours.held, held)


def test_validation_rows_are_never_trained_on_and_never_give_the_estimate():
    split = with_validation(random_split(1, False), random_split(2, False))
    n_own = len(random_split(1, False))
    first, second = split.folds_with_estimate(0)
    assert max(*first.train, *first.held, *second.train) < n_own == second.held.min()
    assert [len(each.train) for each in split.folds()] == [n_own]


def test_too_few_groups_or_times_get_a_message():
    Y = sparse.csr_array(np.ones((30, 1), bool))
    with pytest.raises(InputError, match="3 group"):
        Split(Y, np.arange(30) % 3).folds()
    with pytest.raises(InputError, match="same time"):
        Split(Y, times=np.ones(30)).folds()
