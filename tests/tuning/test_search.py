import numpy as np
import pytest

from mlf.tuning.folds import fold_numbers
from mlf.tuning.penalties import PenaltyGrid
from mlf.tuning.search import Search

X = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)


def search_for(peak, strength=None):
    """Return the best λ for a score that peaks at `peak`, and all that were tried."""
    tried = []

    def judge(models, goals):
        tried.append(models[0])
        return dict.fromkeys(goals, (-abs(np.log(models[0] / peak)), None))

    search = Search([None], lambda fold, path, n_jobs: (s["strength"] for s in path), judge, 1)
    outcome = search.run(PenaltyGrid.of(X, strength, 0.5, ()).search, ["goal"])["goal"]
    return outcome.settings["strength"], tried


@pytest.mark.parametrize("peak", [1e-4, 3e-3, 5.0])
def test_a_path_finds_a_peak_on_either_side_of_its_start_and_stops(peak):
    best, tried = search_for(peak)
    assert peak / 1.42 < best < peak * 1.42
    assert sum(strength < best for strength in tried) <= 2 or tried[0] < best


def test_listed_values_are_all_tried():
    assert search_for(1, [1e-3, 1, 0.1, 0.01, 1e-4]) == (1, [1, 0.1, 0.01, 1e-3, 1e-4])


def test_folds_are_even_and_spread_a_rare_label():
    Y = np.random.default_rng(0).random((103, 4)) < 0.5
    Y[:, 2] = np.arange(103) < 5
    numbers = fold_numbers(Y, 5, seed=3)
    assert sorted(numbers[:5]) == [0, 1, 2, 3, 4] and np.ptp(np.bincount(numbers)) == 1
