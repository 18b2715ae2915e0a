"""One HTML page that says which label is worst, on which rows, and why.

It loads nothing and runs nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mlf.core.arrays import Ints
from mlf.data.dataset import Dataset
from mlf.data.taxonomy import Taxonomy
from mlf.reports.error_plots import error_plots
from mlf.reports.error_rows import ErrorRows
from mlf.reports.evaluation import Matched, per_label
from mlf.reports.formats import html_figure, page_head
from mlf.reports.label_plot import Dot, label_plot
from mlf.reports.markup import label_name, note, table, text
from mlf.reports.mistakes import Mistakes, rows_by_label, scored_pairs
from mlf.system.files import PathLike, atomic_write

FIRST_LABELS = 15  # the others' lines are folded away
MOST_LABELS = 5000
MOST_CONFUSIONS = 25
MOST_ROWS = 20  # in one list
ROWS_IN_ALL = 4000  # with many labels, the lists are shorter

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@dataclass(frozen=True)
class _Label:
    """`missed` and `wrong` are its rows, the surest mistake first."""

    number: int
    name: str
    measures: dict[str, Any]
    cost: float
    missed: Ints
    wrong: Ints

    @property
    def link(self) -> str | None:
        return f"#label-{self.number}" if len(self.missed) + len(self.wrong) else None


def write_page(
    path: PathLike,
    matched: Matched,
    facts: dict[str, Any],
    train: Dataset | None = None,
    taxonomy: Taxonomy | None = None,
) -> None:
    """Write the page of the first file of predictions, whose measures are `facts`."""
    file, true = matched.files[0], matched.true
    named = taxonomy.first_names() if taxonomy else {}
    names = [f"{n} ({named[n]})" if named.get(n, n) != n else n for n in matched.names]
    mistakes = Mistakes.of(matched.labels(true), matched.labels(file))
    every_label = _by_cost(matched, mistakes, names)
    labels = every_label[:MOST_LABELS]
    erring = [label for label in labels if label.link]
    most = int(np.clip(ROWS_IN_ALL // max(2 * len(erring), 1), 1, MOST_ROWS))
    worst = mistakes.worst_rows()
    shown = [worst[:MOST_ROWS]]
    for label in erring:
        shown += [label.missed[:most], label.wrong[:most]]
    titles = [label_name(name) for name in names]
    rows = ErrorRows.of(matched, mistakes, titles, np.concatenate(shown).tolist())

    policy = f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
    sources = [text(Path(each.source).name) for each in (file, true)]
    lines = [
        *page_head("What goes wrong", policy),
        '<body class="errors"><h1>What goes wrong</h1>',
        f"<p>Predictions of {sources[0]} against {sources[1]}: {len(worst):,} of",
        f"{facts['rows']:,} rows have an error, and instance-F1 is {facts['instance_f1']:.3f}.</p>",
        *_costs(labels, len(every_label), train),
        *_summary(facts),
        *_plots(matched, facts, labels),
        *_confusions(mistakes, titles),
        *_label_rows(erring, rows, most),
        *_worst_rows(worst, rows),
        "</html>\n",
    ]
    with atomic_write(path) as page:
        page.write("\n".join(lines))


def _by_cost(matched: Matched, mistakes: Mistakes, names: Sequence[str]) -> list[_Label]:
    """Return the labels that are true or predicted, those that cost the most F first."""
    file = matched.files[0]
    scores = matched.scores(file) if file.columns else None
    costs = mistakes.costs()
    missed = rows_by_label(mistakes.missed, scores)
    wrong = rows_by_label(mistakes.surplus, None if scores is None else -scores)
    numbers = {name: number for number, name in enumerate(matched.names)}
    labels = []
    for measures in per_label(matched, 1.0):
        at = numbers[measures["label"]]
        labels.append(_Label(at, names[at], measures, float(costs[at]), missed[at], wrong[at]))
    return sorted(labels, key=lambda label: (-label.cost, not label.link, label.measures["f1"]))


def _costs(labels: Sequence[_Label], n_labels: int, train: Dataset | None) -> Iterator[str]:
    yield '<h2 id="labels">The labels that cost the most F</h2>'
    header = ["Label", "F1", "Cost", "Missed", "Wrong", "True", "Precision", "Recall"]
    trained: dict[str, int] = {}
    if train is not None:
        trained = dict(zip(train.label_names, train.labels.sum(axis=0).tolist(), strict=True))
        header.append("In training")
    rows = []
    for label in labels:
        own = label.measures
        name = label_name(label.name)
        if label.link:
            name = f'<a href="{label.link}">{name}</a>'
        row = [name, own["f1"], label.cost, len(label.missed), len(label.wrong)]
        row += [own["true"], own["precision"], own["recall"]]
        rows.append(row if train is None else [*row, trained.get(own["label"], 0)])
    yield from table(header, rows[:FIRST_LABELS])
    yield note(
        "A label's cost is what instance-F1 would gain if it were right in every row. "
        "Follow a name to its rows."
    )
    if len(rows) > FIRST_LABELS:
        yield f"<details><summary>The other {len(rows) - FIRST_LABELS:,} labels</summary>"
        yield from table(header, rows[FIRST_LABELS:])
        yield "</details>"
    if n_labels > len(labels):
        yield note(f"The page has {len(labels):,} of {n_labels:,} labels; --per-label lists all.")


def _summary(facts: dict[str, Any]) -> Iterator[str]:
    yield "<h2>All labels together</h2>"
    rows = (
        [average, *(float(facts[f"{average}_{key}"]) for key in ("f1", "precision", "recall"))]
        for average in ("instance", "micro", "macro")
    )
    yield from table(["Average", "F1", "Precision", "Recall"], rows)
    yield f"<p>{facts['rows']:,} rows, of which {facts['subset_accuracy']:.1%} are exactly right."
    yield f"True labels that were never predicted: {facts['unpredicted_labels']:,}."
    if "unseen_labels" in facts:
        yield f"True labels that no training row has: {facts['unseen_labels']:,}."
    if "hierarchical_f1" in facts:
        yield f"Hierarchical F1: {facts['hierarchical_f1']:.3f}."
        yield f"Rows whose prediction breaks a rule: {facts['violations']:,}."
    yield "</p>"


def _plots(matched: Matched, facts: dict[str, Any], labels: Sequence[_Label]) -> Iterator[str]:
    yield '<h2>Precision and recall</h2>\n<div class="plots">'
    dots = [
        Dot(label.name, own["recall"], own["precision"], own["true"], label.link)
        for label in labels
        if (own := label.measures)["true"]
    ]
    if dots:
        yield from label_plot(dots)
    file, truth = matched.files[0], matched.ranked_labels(matched.true)
    plots = []
    if file.columns:
        plots = error_plots(facts, scored_pairs(truth, matched.scores(file)), int(truth.sum()))
    yield from (html_figure(*plot) for plot in plots)
    yield "</div>"
    if not file.columns:
        yield note("The precision-recall curve and the reliability plot need predict --scores.")
    elif not any(caption.startswith("Reliability") for caption, _ in plots):
        yield note("The scores are not probabilities, so there is no reliability plot.")


def _confusions(mistakes: Mistakes, titles: Sequence[str]) -> Iterator[str]:
    yield "<h2>Which labels are taken for which</h2>"
    if not (found := mistakes.confusions(MOST_CONFUSIONS)):
        yield "<p>No row has both a missed and a wrong label.</p>"
        return
    n_missed = mistakes.missed.sum(axis=0)
    rows = ([titles[a], titles[b], n, int(n_missed[a])] for a, b, n in found)
    yield from table(["Missed", "Given in its place", "Rows", "Of all its misses"], rows)
    yield note("The commonest pairs of a label that a row missed and one that it got wrongly.")


def _label_rows(labels: Sequence[_Label], rows: ErrorRows, most: int) -> Iterator[str]:
    if not labels:
        return
    yield "<h2>Each label's errors</h2>"
    yield note("Rows count from 1, without the header.")
    if rows.scores is not None:
        yield note("A label's score stands beside it, and its surest mistakes come first.")
    if not any(rows.reasons.values()):
        yield note("With predict --scores --explain, rows also show the words behind wrong labels.")
    for label in labels:
        yield f'<section id="label-{label.number}"><h3>{label_name(label.name)}:'
        yield f"F1&nbsp;{label.measures['f1']:.3f}</h3>"
        for title, own in (("Missed", label.missed), ("Wrong", label.wrong)):
            if len(own):
                yield f"<h4>{title} in {_count(len(own), most)}</h4>"
                yield from rows.listed(own[:most])
        yield '<p><a href="#labels">Back to the labels</a></p></section>'


def _worst_rows(worst: Ints, rows: ErrorRows) -> Iterator[str]:
    yield "<h2>The worst rows</h2>"
    if not len(worst):
        yield "<p>Every row is right.</p>"
        return
    yield f"<p>There are errors in {_count(len(worst), MOST_ROWS)}, the lowest F1 first.</p>"
    yield from rows.listed(worst[:MOST_ROWS])


def _count(n_rows: int, most: int) -> str:
    if n_rows <= most:
        return "1 row" if n_rows == 1 else f"{n_rows} rows"
    return f"{n_rows:,} rows, of which {most} {'is' if most == 1 else 'are'} shown"
