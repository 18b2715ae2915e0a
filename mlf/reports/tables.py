"""From results to tables: the scores and comparisons, model sizes, or the data sets."""

from collections.abc import Callable, Iterable, Sequence
from statistics import fmean, stdev

from mlf.experiments.cells import Cell
from mlf.experiments.plan import COUNTS, DATA_FACTS, SCORES, PlannedData
from mlf.experiments.revisions import FACTS
from mlf.reports.comparison import BY_ROW, N_RESAMPLES, average_ranks, paired_intervals
from mlf.reports.entries import Entry, Table
from mlf.reports.results import Results

Grid = dict[tuple[str, str], Entry]  # by data set and method

# The facts that each paper lists.
_FACTS = {
    "wang-1": ("labels", "label_sets", "features", "rows", "cardinality", "rows_per_label"),
    "pillai-1": (
        *("train_rows", "test_rows", "features", "labels"),
        *("least_frequency", "most_frequency"),
    ),
}


def make_tables(results: Results) -> list[Table]:
    """Return the table that the plan asks for, then those that compare its methods."""
    layout = results.plan.table
    tables = {"scores": _scores, "sizes": _sizes, "datasets": _datasets}[layout.show](results)
    notes = tables[0].notes
    if any(entry.published for entry in tables[0].entries()):
        notes.append(
            "A figure marked paper is the published one, not ours. "
            "Ours minus that follows, if the data are comparable."
        )
    for data in results.plan.datasets:
        if data.note or not data.comparable:
            verdict = "" if data.comparable else " is not comparable"
            notes.append(data.name + verdict + (f": {data.note}" if data.note else "."))
    notes += [*layout.notes, _provenance(results)]
    return tables


def _entry(
    results: Results,
    data: PlannedData,
    method: str,
    measure: str,
    decimals: int,
    value: Callable[[Cell], float | None],
) -> Entry:
    runs = results.runs(data, method)
    values = [found for cell in runs if (found := value(cell)) is not None]
    name = "" if method == FACTS and results.plan.table.show == "datasets" else method
    published, published_std = results.published(data, name, measure)
    return Entry(
        data.name,
        name,
        measure,
        decimals,
        mean=fmean(values) if values else None,
        std=stdev(values) if len(values) > 1 else None,
        runs=len(values),
        planned=0 if runs and not values else len(data.cells.get(method, ())),
        published=published,
        published_std=published_std,
        comparable=data.comparable,
    )


def _scores(results: Results) -> list[Table]:
    plan, measure = results.plan, results.plan.table.measure
    heading, decimals = SCORES[measure]
    sign = -1 if measure == "hamming_loss" else 1
    grid = {
        (data.name, method): _entry(
            results, data, method, measure, decimals, lambda cell: percent(cell, measure)
        )
        for data in plan.datasets
        for method in plan.methods
    }
    for data in plan.datasets:
        for entry in _best((grid[data.name, method] for method in plan.methods), sign):
            entry.best_in_dataset = True
    table = _arrange(results, plan.title, grid)
    marks = "Bold: best in its row. Star: best" if plan.table.columns else "Bold with a star: best"
    table.notes.append(
        f"{heading} on the test rows, in percent; over several runs, mean ± standard deviation. "
        f"{marks} on its data set."
    )
    if plan.table.columns:
        for _, entries in table.rows:
            for entry in _best(entries, sign):
                entry.best_in_row = True
    counts = [_counts(results, count) for count in plan.table.counts]
    others = [*counts, _differences(results, grid), _ranks(results, grid, sign)]
    return [table, *(each for each in others if any(e.mean is not None for e in each.entries()))]


def percent(cell: Cell, measure: str) -> float | None:
    """Return one of a cell's scores in percent."""
    return 100 * cell.scores[measure] if measure in cell.scores else None


def _best(entries: Iterable[Entry], sign: int) -> list[Entry]:
    """Figures that look the same are equally good. One alone is not the best of anything."""
    shown = [(sign * round(e.mean, e.decimals), e) for e in entries if e.mean is not None]
    top = max((value for value, _ in shown), default=0)
    return [entry for value, entry in shown if value == top and len(shown) > 1]


def _arrange(results: Results, title: str, grid: Grid, names: Sequence[str] = ()) -> Table:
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
        for model in _models(results, methods)
    ]
    return Table(title, ["Data set", "Model", *layout.columns], rows)


def _models(results: Results, methods: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(p[0] for m in methods if (p := results.plan.table.split(m))))


def _counts(results: Results, count: str) -> Table:
    def value(cell: Cell) -> float | None:
        return cell.chosen.get(count) if cell.chosen.get("loops", 1) > 1 else None

    plan, (heading, decimals) = results.plan, COUNTS[count]
    grid: Grid = {}
    for method in plan.methods:
        row = [_entry(results, data, method, count, decimals, value) for data in plan.datasets]
        if any(entry.runs or entry.published for entry in row):
            grid |= {(entry.dataset, method): entry for entry in row}
    table = _arrange(results, f"{heading} of the retraining", grid)
    table.notes.append(
        "Loops over all labels, the first pass included."
        if count == "loops"
        else "Classifiers replaced after the first pass."
    )
    return table


def _differences(results: Results, scores: Grid) -> Table:
    plan, measure = results.plan, results.plan.table.measure
    grid = {
        place: Entry(*place, f"{measure}_difference", entry.decimals, planned=entry.planned)
        for place, entry in scores.items()
    }
    for data in plan.datasets:
        means = {m: mean for m in plan.methods if (mean := scores[data.name, m].mean) is not None}
        if len(means) < 2 or measure not in BY_ROW:
            continue
        reference = plan.table.reference or max(means, key=means.__getitem__)
        if reference not in means:
            continue
        runs = {method: results.runs(data, method) for method in means}
        for method, (low, high) in paired_intervals(runs, reference, measure).items():
            entry = grid[data.name, method]
            entry.mean, entry.reference = means[method] - means[reference], reference
            entry.runs = len(runs[method])
            entry.interval = None if method == reference else (100 * low, 100 * high)
    table = _arrange(results, f"Difference from {plan.table.reference or 'the best method'}", grid)
    table.notes.append(
        f"In points, with the 95% interval of a paired bootstrap: {N_RESAMPLES:,} resamples of the "
        "test rows. It leaves out the variation between seeds and between training sets"
        + ("." if plan.table.reference else ", and that the best was picked on these rows.")
    )
    return table


def _ranks(results: Results, scores: Grid, sign: int) -> Table:
    by_method: dict[str, dict[str, float]] = {method: {} for method in results.plan.methods}
    for (name, method), entry in scores.items():
        if entry.mean is not None:
            by_method[method][name] = sign * entry.mean
    ranks, datasets = average_ranks(by_method)
    grid = {("", m): Entry("", m, "average_rank", 1, ranks.get(m)) for m in by_method}
    table = _arrange(results, "Average ranks", grid, [""])
    if results.plan.table.columns:
        table.header, table.rows = table.header[1:], [(n[1:], row) for n, row in table.rows]
    else:
        table.header[1] = "Rank"
    table.notes.append(
        f"Among the {len(ranks)} methods with a result on each of: {', '.join(datasets)}. "
        "1 is the best."
    )
    return table


def _sizes(results: Results) -> list[Table]:
    plan = results.plan
    base, other = plan.table.columns
    rows = []
    for data in plan.datasets:
        for model in _models(results, plan.methods):
            first, second = f"{model} {base}", f"{model} {other}"
            sizes = _entry(results, data, first, "megabytes", 2, _size("bytes", 1e6))
            entries = [sizes]
            for measure, key in (("features_share", "features"), ("size_share", "bytes")):
                whole = _entry(results, data, first, key, 0, _size(key, 100)).mean
                entry = _entry(results, data, second, measure, 1, _size(key, whole or 1))
                if not whole:
                    entry.mean, entry.std, entry.runs = None, None, 0
                entry.published, _ = results.published(data, model, measure)
                entries.append(entry)
            rows.append(([data.name, model], entries))
    header = [f"{base} size, MB", f"{other} features used, %", f"{other} size, %"]
    note = (
        f"Percentages are of the {base} model. Size is that of the weights in sparse form, at 8 "
        "bytes each and uncompressed."
    )
    return [Table(plan.title, ["Data set", "Model", *header], rows, [note])]


def _size(key: str, unit: float) -> Callable[[Cell], float | None]:
    return lambda cell: getattr(cell.size, key) / unit if cell.size else None


def _datasets(results: Results) -> list[Table]:
    plan = results.plan

    def fact(data: PlannedData, key: str) -> Entry:
        entry = _entry(results, data, FACTS, key, DATA_FACTS[key][1], lambda c: c.scores.get(key))
        entry.std = None
        return entry

    keys = _FACTS.get(plan.table.published or "", tuple(DATA_FACTS))
    rows = [([DATA_FACTS[key][0]], [fact(data, key) for data in plan.datasets]) for key in keys]
    header = ["", *(data.name for data in plan.datasets)]
    note = (
        "Label sets are those of the training rows, and features those that the models get. "
        "Labels are counted over training and test rows."
    )
    return [Table(plan.title, header, rows, [note])]


def _provenance(results: Results) -> str:
    plan = results.plan
    keys = {key for data in plan.datasets for keys in data.cells.values() for key in keys}
    cells = [results.cells[key] for key in sorted(keys) if key in results.cells]
    line = f"Command: mlf run {plan.config}. Cells finished: {len(cells)} of {len(keys)}."
    if not cells:
        return line
    # Cells that shared a fit each carry its whole time; it counts once.
    fits = {(c.data_digest, c.seed, c.time.train, c.time.train_cpu): c.time for c in cells}
    seconds = sum(time.train_cpu for time in fits.values())
    spent = f"{seconds:.0f} s" if seconds < 120 else f"{seconds / 60:.0f} min"
    versions = ", ".join(sorted({cell.mlf_version for cell in cells}))
    hardware = "; ".join(sorted({cell.time.hardware for cell in cells}))
    cost = (
        "" if plan.table.show == "datasets" else f" Tuning and training took {spent} of CPU time."
    )
    return f"{line}{cost} mlf {versions} on {hardware}."
