from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

from mlf.experiments.cells import Cell, Rows
from mlf.experiments.plan import Layout, Plan, PlannedData
from mlf.measures.sets import summary
from mlf.reports.intervals import paired_differences
from mlf.reports.plots import make_plots
from mlf.reports.rank_plot import cliques
from mlf.reports.results import Results
from mlf.reports.tables import make_tables

RNG = np.random.default_rng(0)
TRUTH = RNG.random((300, 5)) < 0.3
GOOD = TRUTH ^ (RNG.random(TRUTH.shape) < 0.2)
WORSE = GOOD ^ (RNG.random(TRUTH.shape) < 0.05)
TIME = {"train": 1, "train_cpu": 1, "predict": 0, "shared_by": 1, "threads": 1, "hardware": ""}


def cell(scores, **more):
    fields = {"mlf_version": "0", "dataset": "", "data_digest": "0" * 64, "seed": 0}
    fields["settings"] = {"model": "mine"}
    return Cell(**fields | more, revision=1, scores=scores, time=TIME)


def scored(predicted, rows=slice(None), **more):
    pair = TRUTH[rows], predicted[rows]
    return cell(summary(*pair), rows=Rows.of(*pair), **more)


@pytest.mark.parametrize("measure", ["instance_f1", "micro_f1", "macro_f1", "hamming_loss"])
def test_intervals_agree_with_scipy(measure):
    def gap(rows):
        return (
            summary(TRUTH[rows], WORSE[rows])[measure] - summary(TRUTH[rows], GOOD[rows])[measure]
        )

    runs = {"a": [scored(GOOD)] * 2, "b": [scored(WORSE)]}
    found = paired_differences(runs, "a", measure)
    peer = stats.bootstrap(
        (np.arange(300),), gap, n_resamples=1500, method="percentile", random_state=0
    )
    assert found["b"].interval == pytest.approx(tuple(peer.confidence_interval), abs=0.003)
    assert found["b"].mean == pytest.approx(gap(slice(None))) and found["a"].interval == (0, 0)

    for old in (*runs["a"], *runs["b"]):
        old.rows.labels = None
    expected = None if measure == "macro_f1" else found["b"].interval
    assert paired_differences(runs, "a", measure)["b"].interval == expected


def test_repeating_a_cross_validation_does_not_narrow_the_interval():
    def folds(predicted):
        for seed in range(4):
            numbers = np.random.default_rng(seed).permutation(300) % 3
            yield from (
                scored(predicted, numbers == k, seed=seed, fold=(k + 1, 3)) for k in range(3)
            )

    whole = paired_differences({"a": [scored(GOOD)], "b": [scored(WORSE)]}, "a", "instance_f1")
    runs = {"a": [*folds(GOOD)], "b": [*folds(WORSE)], "one seed": [*folds(WORSE)][:3]}
    found = paired_differences(runs, "a", "instance_f1")
    for method in ("b", "one seed"):
        assert found[method].interval == pytest.approx(whole["b"].interval, abs=0.003)


def study(table, measure="ranking_loss", **layout):
    """Return results with these scores, methods by data sets. NaN is an unfinished cell."""
    cells, datasets, methods = {}, [], [f"m{at}" for at in range(len(table))]
    for number, column in enumerate(table.T):
        keys = {method: [f"{number:010}{at:010}"] for at, method in enumerate(methods)}
        for (key,), value in zip(keys.values(), column, strict=True):
            cells |= {} if np.isnan(value) else {key: cell({measure: value})}
        about = {"published": "", "comparable": True, "note": None, "digests": []}
        datasets.append(PlannedData(name=f"d{number}", cells=keys, **about))
    layout = Layout(measure=measure, plots=["critical-difference"], **layout)
    plan = Plan(config="", title="", table=layout, methods=methods, datasets=datasets)
    return Results("study", plan, cells)


def figures(results):
    entries = (entry for table in make_tables(results) for entry in table.entries())
    return {(e.method, e.measure.removeprefix("ranking_loss_")): e.mean for e in entries}


def test_many_methods_are_ranked_and_tested_on_the_largest_full_block():
    losses = (np.random.default_rng(0).integers(4, size=(4, 9)) + np.arange(4)[:, None]) / 10
    results = study(np.vstack([losses, [0] + [np.nan] * 8]), reference="m1")
    found, ranks = figures(results), stats.rankdata(losses, axis=0).mean(axis=1)
    assert [found[f"m{at}", "average_rank"] for at in range(5)] == [*ranks, None]
    assert found["", "friedman_p"] == pytest.approx(stats.friedmanchisquare(*losses).pvalue)
    assert found["", "critical_difference"] == pytest.approx(2.569 * (20 / 54) ** 0.5, rel=1e-3)
    outcomes = [(np.sign(losses[1] - losses[3]) == sign).sum() for sign in (1, 0, -1)]
    assert [found["m3", key] for key in ("wins", "ties", "losses")] == outcomes
    for at in (0, 2, 3):
        differs = abs(ranks[at] - ranks[1]) > found["", "critical_difference"]
        assert (found[f"m{at}", "nemenyi_p"] < 0.05) == differs
    (plot,) = make_plots(results, "svg")
    assert f"m2 ({ranks[2]:.2f})" in ElementTree.fromstring(plot.image).itertext()


def test_two_methods_get_wilcoxons_test():
    losses = np.random.default_rng(0).random((2, 8)) + np.array([[0], [0.3]])
    found = figures(study(losses))
    assert found["m1", "wilcoxon_p"] == pytest.approx(stats.wilcoxon(*losses).pvalue)
    assert ("", "friedman_p") not in found and not make_plots(study(losses), "svg")


def test_one_data_set_gets_no_test():
    assert {name for _, name in figures(study(np.eye(3)[:, :1]))} == {
        "ranking_loss",
        "average_rank",
    }


def test_bars_join_the_longest_runs_of_close_ranks():
    assert cliques([1, 1.5, 2.2, 2.4, 4, 6, 6], 1) == [(0, 1), (1, 3), (5, 6)]
