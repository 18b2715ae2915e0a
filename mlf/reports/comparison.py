"""The tables that compare methods: differences on each data set, and ranks and tests over all."""

import numpy as np

from mlf.core.arrays import Floats
from mlf.experiments.plan import SCORES, SET_SCORES
from mlf.measures import significance
from mlf.measures.resampling import N_RESAMPLES
from mlf.reports.entries import Entry, Table
from mlf.reports.grids import Grid, arrange, titled
from mlf.reports.intervals import paired_differences
from mlf.reports.results import Results

_OUTCOMES = ("wins", "ties", "losses")


def comparisons(results: Results, measure: str, scores: Grid) -> list[Table]:
    """Return the tables for one measure. Some may have no figure."""
    methods, datasets, block = full_block(scores, SCORES[measure].sign)
    tables = {"differences": _differences(results, measure, scores)}
    if methods:
        tables["ranks"] = _ranks(results, measure, methods, datasets, block)
    if len(datasets) > 1:
        if len(methods) > 2:
            tables["friedman"] = _friedman(measure, block)
        tables["wins"] = _wins(results, measure, methods, block)
    for kind, table in tables.items():
        table.title, table.key = titled(results, table.title, measure), f"{measure} {kind}"
    return list(tables.values())


def full_block(scores: Grid, sign: int) -> tuple[list[str], list[str], Floats]:
    """Return methods, data sets and their scores times `sign`, with no gap among them.

    It is the largest such block that the data sets of some method span.
    """
    means: dict[str, dict[str, float]] = {}
    for (name, method), entry in scores.items():
        own = means.setdefault(method, {})
        if entry.mean is not None:
            own[name] = sign * entry.mean

    def having(datasets: list[str]) -> list[str]:
        return [method for method, own in means.items() if all(name in own for name in datasets)]

    blocks = [list(own) for own in means.values() if own and len(having(list(own))) > 1]
    if not blocks:
        return [], [], np.empty((0, 0))
    datasets = max(blocks, key=lambda names: len(names) * len(having(names)))
    methods = having(datasets)
    return methods, datasets, np.array([[means[m][name] for name in datasets] for m in methods])


def _differences(results: Results, measure: str, scores: Grid) -> Table:
    plan, score = results.plan, SCORES[measure]
    grid = {
        place: Entry(*place, f"{measure}_difference", entry.decimals, planned=entry.planned)
        for place, entry in scores.items()
    }
    for data in plan.datasets:
        means = {m: mean for m in plan.methods if (mean := scores[data.name, m].mean) is not None}
        if len(means) < 2 or measure not in SET_SCORES:
            continue
        reference = plan.table.reference or max(means, key=lambda m: score.sign * means[m])
        if reference not in means:
            continue
        runs = {m: [c for c in results.runs(data, m) if measure in c.scores] for m in means}
        for method, found in paired_differences(runs, reference, measure).items():
            entry = grid[data.name, method]
            entry.mean, entry.runs = score.factor * found.mean, found.runs
            entry.reference, entry.outdated = reference, scores[data.name, method].outdated
            if found.interval and method != reference:
                entry.interval = score.factor * found.interval[0], score.factor * found.interval[1]
    table = arrange(results, f"Difference from {plan.table.reference or 'the best method'}", grid)
    table.notes.append(
        f"In points, with the 95% interval of a paired bootstrap: {N_RESAMPLES:,} resamples of the "
        "test rows. It leaves out the variation between seeds and between training sets"
        + ("." if plan.table.reference else ", and that the best was picked on these rows.")
    )
    return table


def _ranks(
    results: Results, measure: str, methods: list[str], datasets: list[str], block: Floats
) -> Table:
    ranks = dict(zip(methods, significance.mean_ranks(block).tolist(), strict=True))
    is_first = measure == results.plan.table.measures[0]
    name = "average_rank" if is_first else f"{measure}_average_rank"
    grid = {("", m): Entry("", m, name, 1, ranks.get(m)) for m in results.plan.methods}
    table = arrange(results, "Average ranks", grid, [""])
    if results.plan.table.columns:
        table.header, table.rows = table.header[1:], [(n[1:], row) for n, row in table.rows]
    else:
        table.header[1] = "Rank"
    table.notes.append(
        f"Among the {len(ranks)} methods with a result on each of: {', '.join(datasets)}. "
        "1 is the best."
    )
    return table


def _friedman(measure: str, block: Floats) -> Table:
    statistic, p = significance.friedman(block)
    figures = {
        "friedman_statistic": ("Chi-square", 2, statistic),
        "friedman_p": ("p", 4, p),
        "critical_difference": (
            "Critical difference",
            2,
            significance.critical_difference(*block.shape),
        ),
    }
    rows = [
        ([title], [Entry("", "", f"{measure}_{key}", decimals, value)])
        for key, (title, decimals, value) in figures.items()
    ]
    note = (
        f"Of {len(block)} methods on {block.shape[1]} data sets. If p is small, methods whose "
        "average ranks are further apart than the critical difference differ, by Nemenyi's test "
        f"at {significance.LEVEL:.0%}."
    )
    return Table("Friedman's test", ["", "Value"], rows, [note])


def _wins(results: Results, measure: str, methods: list[str], block: Floats) -> Table:
    ranks, reference = significance.mean_ranks(block), results.plan.table.reference
    base = methods.index(reference) if reference in methods else int(ranks.argmin())
    test, rows = "Wilcoxon" if len(methods) == 2 else "Nemenyi", []
    for at, method in enumerate(methods):
        if at == base:
            continue
        if len(methods) == 2:
            p = significance.wilcoxon(block[at], block[base])
        else:
            p = significance.nemenyi(ranks[at] - ranks[base], *block.shape)
        counts = zip(_OUTCOMES, significance.wins_ties_losses(block[at], block[base]), strict=True)
        entries = [Entry("", method, f"{measure}_{key}", 0, count) for key, count in counts]
        rows.append(([method], [*entries, Entry("", method, f"{measure}_{test.lower()}_p", 4, p)]))
    note = (
        f"Over {block.shape[1]} data sets, each counted once by its unrounded mean. The p-value "
        + ("is two-sided." if len(methods) == 2 else "allows for comparing all pairs of methods.")
    )
    header = ["Method", *map(str.title, _OUTCOMES), f"{test} p"]
    return Table(f"Wins, ties and losses against {methods[base]}", header, rows, [note])
