"""Figures by data set and method, and their places in a table."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean, stdev

from mlf.experiments.cells import Cell
from mlf.experiments.plan import SCORES, PlannedData
from mlf.reports.entries import Entry, Table
from mlf.reports.results import Results

Grid = dict[tuple[str, str], Entry]  # by data set and method


def mean_entry(
    results: Results,
    data: PlannedData,
    method: str,
    measure: str,
    decimals: int,
    value: Callable[[Cell], float | None],
) -> Entry:
    """Return the mean of `value` over a method's runs on a data set."""
    runs = results.runs(data, method)
    values = [found for cell in runs if (found := value(cell)) is not None]
    published, published_std = results.published(data, method, measure)
    is_score = measure in SCORES
    return Entry(
        data.name,
        method,
        measure,
        decimals,
        mean=fmean(values) if values else None,
        std=stdev(values) if len(values) > 1 else None,
        runs=len(values),
        planned=0 if runs and not values and not is_score else len(data.cells.get(method, ())),
        published=published,
        published_std=published_std,
        comparable=data.comparable,
        lacking=len(runs) - len(values) if is_score else 0,
        outdated=any(cell.is_outdated for cell in runs),
    )


def shown_score(cell: Cell, measure: str) -> float | None:
    """Return one of a cell's scores in the unit of the tables."""
    return SCORES[measure].factor * cell.scores[measure] if measure in cell.scores else None


def score_grid(results: Results, measure: str) -> Grid:
    decimals, value = SCORES[measure].decimals, partial(shown_score, measure=measure)
    return {
        (data.name, method): mean_entry(results, data, method, measure, decimals, value)
        for data in results.plan.datasets
        for method in results.plan.methods
    }


def titled(results: Results, title: str, measure: str) -> str:
    """Name the measure where a report has several."""
    return f"{title}: {SCORES[measure].heading}" if results.plan.table.measures[1:] else title


def arrange(results: Results, title: str, grid: Grid, names: Sequence[str] = ()) -> Table:
    """Methods by data sets or, with `columns`, a row for each data set and model."""
    plan, layout = results.plan, results.plan.table
    names = names or [data.name for data in plan.datasets]
    methods = [method for method in plan.methods if (names[0], method) in grid]
    if not layout.columns:
        rows = [([method], [grid[name, method] for name in names]) for method in methods]
        return Table(title, ["Method", *names], rows)
    rows = [
        (
            [name, model],
            [grid.get((name, f"{model} {c}"), Entry(name, "", "", 0)) for c in layout.columns],
        )
        for name in names
        for model in row_names(results, methods)
    ]
    return Table(title, ["Data set", "Model", *layout.columns], rows)


def row_names(results: Results, methods: Sequence[str]) -> list[str]:
    """Return the methods' names without the endings that make the table's columns."""
    return list(dict.fromkeys(p[0] for m in methods if (p := results.plan.table.split(m))))
