"""From results to tables: the scores and comparisons, model sizes, or the data sets."""

from collections.abc import Callable, Iterable

from mlf.config.registry import FACTS
from mlf.experiments.cells import Cell
from mlf.experiments.plan import COUNTS, DATA_FACTS, SCORES, PlannedData
from mlf.reports.comparison import comparisons
from mlf.reports.entries import Entry, Table
from mlf.reports.grids import Grid, arrange, mean_entry, row_names, score_grid, titled
from mlf.reports.results import Results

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
    if any(entry.outdated for entry in tables[0].entries()):
        notes.append(
            "Outdated: computed before a change to the method's results, and shown, here and in "
            "the comparisons, until mlf run has computed it anew."
        )
    if folds := [f"{data.name} ({data.folds})" for data in results.plan.datasets if data.folds]:
        notes.append(f"A run is one fold of one seed's cross-validation on: {', '.join(folds)}.")
    for data in results.plan.datasets:
        verdict = " is not comparable" if results.with_published and not data.comparable else ""
        if data.note or verdict:
            notes.append(data.name + verdict + (f": {data.note}" if data.note else "."))
    notes += [*layout.notes, _provenance(results)]
    return tables


def _scores(results: Results) -> list[Table]:
    """Return each measure's table, then those that compare the methods by it."""
    layout, tables, others = results.plan.table, [], []
    for measure in layout.measures:
        grid = score_grid(results, measure)
        tables.append(_score_table(results, measure, grid))
        others += comparisons(results, measure, grid)
    others = [*(_counts(results, count) for count in layout.counts), *others]
    return [*tables, *(each for each in others if any(e.mean is not None for e in each.entries()))]


def _score_table(results: Results, measure: str, grid: Grid) -> Table:
    plan, score = results.plan, SCORES[measure]
    for data in plan.datasets:
        for entry in _best((grid[data.name, method] for method in plan.methods), score.sign):
            entry.best_in_dataset = True
    table = arrange(results, titled(results, plan.title, measure), grid)
    table.key = "" if measure == plan.table.measures[0] else measure
    marks = "Bold: best in its row. Star: best" if plan.table.columns else "Bold with a star: best"
    unit = ", in percent" if score.factor == 100 else ""
    table.notes.append(
        f"{score.heading} on the test rows{unit}; over several runs, mean ± standard deviation. "
        f"{'Lower is better. ' if score.sign < 0 else ''}{marks} on its data set."
    )
    if any(entry.lacking for entry in grid.values()):
        table.notes.append(
            "Not stored: the method gives no scores, the measure is undefined on these rows, or "
            "the cell is older than the measure. To renew old cells, run into a new folder."
        )
    if plan.table.columns:
        for _, entries in table.rows:
            for entry in _best(entries, score.sign):
                entry.best_in_row = True
    return table


def _best(entries: Iterable[Entry], sign: int) -> list[Entry]:
    """Figures that look the same are equally good. One alone is not the best of anything."""
    shown = [(sign * round(e.mean, e.decimals), e) for e in entries if e.mean is not None]
    top = max((value for value, _ in shown), default=0)
    return [entry for value, entry in shown if value == top and len(shown) > 1]


def _counts(results: Results, count: str) -> Table:
    def value(cell: Cell) -> float | None:
        return cell.chosen.get(count) if cell.chosen.get("loops", 1) > 1 else None

    plan, (heading, decimals) = results.plan, COUNTS[count]
    grid: Grid = {}
    for method in plan.methods:
        row = [mean_entry(results, data, method, count, decimals, value) for data in plan.datasets]
        if any(entry.runs or entry.published for entry in row):
            grid |= {(entry.dataset, method): entry for entry in row}
    table = arrange(results, f"{heading} of the retraining", grid)
    table.key = count
    table.notes.append(
        "Loops over all labels, the first pass included."
        if count == "loops"
        else "Classifiers replaced after the first pass."
    )
    return table


def _sizes(results: Results) -> list[Table]:
    plan = results.plan
    base, other = plan.table.columns
    rows = []
    for data in plan.datasets:
        for model in row_names(results, plan.methods):
            first, second = f"{model} {base}", f"{model} {other}"
            sizes = mean_entry(results, data, first, "megabytes", 2, _size("bytes", 1e6))
            sizes.comparable = False  # the paper's are sizes of files, in another format
            entries = [sizes]
            for measure, key in (("features_share", "features"), ("size_share", "bytes")):
                whole = mean_entry(results, data, first, key, 0, _size(key, 100)).mean
                entry = mean_entry(results, data, second, measure, 1, _size(key, whole or 1))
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
        entry = mean_entry(
            results, data, FACTS, key, DATA_FACTS[key][1], lambda c: c.scores.get(key)
        )
        entry.std, entry.method = None, ""
        entry.published, _ = results.published(data, "", key)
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
    command = " --plugin ".join([plan.config, *plan.plugins])
    line = f"Command: mlf run {command}. Cells finished: {len(cells)} of {len(keys)}."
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
