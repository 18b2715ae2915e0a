import numpy as np
import pytest

from mlf.tuning.penalties import PenaltyGrid
from mlf.tuning.search import Outcome, Search, ladder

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


@pytest.mark.parametrize("peak", [0.001, 1, 10, 1e5])
def test_the_ladder_finds_a_peak_on_either_side_and_beyond_a_plateau(peak):
    def attempt(path):
        return Outcome(max(0, 3.5 - abs(np.log10(path[0]["c"] / peak))), path, 0, None)

    assert ladder("c", None, 1.0, 10)(attempt).settings == {"c": peak}


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([0.1, 0.2, 0.3], "strength 100 is the highest value tried"),
        ([0.3, 0.2, 0.1], "strength 1 is the lowest value tried"),
        ([0.0, 0.0, 0.0], "strength 1 is the lowest value tried"),
        ([0.1, 0.3, 0.2], None),
        ([0.3, 0.3, 0.2], None),
        ([1.0, 1.0, 1.0], None),
    ],
)
def test_an_outcome_at_the_edge_of_the_grid_says_so(scores, expected):
    def judge(models, goals):
        return {"f": (scores[round(np.log10(models[0]["strength"]))] - models[0]["l1_ratio"], None)}

    def plan(attempt):
        paths = ([{"strength": s, "l1_ratio": a} for s in (1, 10, 100)] for a in (0.5, 0))
        return [attempt(path, True) for path in paths][1]

    outcome = Search([None], lambda fold, path, n_jobs: iter(path), judge, 1).run(plan, ["f"])["f"]
    assert outcome.edges == ((expected,) if expected else ())


def test_goals_share_the_paths_that_they_both_want():
    walked = []

    def walk(fold, path, n_jobs):
        walked.append(path[0]["c"])
        return iter(path)

    def judge(models, goals):
        return {peak: (-abs(np.log10(models[0]["c"] / peak)), None) for peak in goals}

    found = Search([None], walk, judge, 1).run(ladder("c", None, 1.0, 10), [100, 0.1])
    assert [found[peak].settings["c"] for peak in (100, 0.1)] == [100, 0.1]
    assert sorted(walked) == [0.01, 0.1, 1, 10, 100, 1000]
