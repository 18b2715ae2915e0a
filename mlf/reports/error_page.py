"""One HTML page of what predictions get wrong. It loads nothing and runs nothing."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from mlf.core.arrays import LabelSets
from mlf.data.dataset import Dataset
from mlf.data.taxonomy import Taxonomy
from mlf.reports.error_plots import error_plots
from mlf.reports.evaluation import Matched, per_label
from mlf.reports.formats import html_figure, page_head
from mlf.reports.mistakes import Mistakes, scored_pairs
from mlf.system.files import PathLike, atomic_write

MOST_LABELS, MOST_CONFUSIONS, MOST_ROWS, MOST_NAMES, MOST_CHARACTERS = 5000, 25, 50, 30, 1000

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


def write_page(
    path: PathLike,
    matched: Matched,
    facts: dict[str, Any],
    train: Dataset | None = None,
    taxonomy: Taxonomy | None = None,
) -> None:
    """Write the page of the first file of predictions, whose measures are `facts`."""
    file, true = matched.files[0], matched.true
    labels = sorted(per_label(matched, 1.0), key=lambda label: -label["true"])
    mistakes = Mistakes.of(matched.labels(true), matched.labels(file))
    pairs = (
        scored_pairs(matched.ranked_labels(true), matched.scores(file)) if file.columns else None
    )
    named = taxonomy.first_names() if taxonomy else {}
    titles = {n: f"{n} ({named[n]})" if named.get(n, n) != n else n for n in matched.names}
    policy = f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
    lines = [
        *page_head("What goes wrong", policy),
        "<h1>What goes wrong</h1>",
        f"<p>Predictions of {_file(file)} against {_file(true)}.</p>",
        *_summary(facts),
        *_plots(error_plots(facts, labels, pairs), has_scores=bool(pairs)),
        *_confusions(mistakes, list(titles.values())),
        *_worst_rows(mistakes, matched, list(titles.values())),
        *_labels(labels, train, titles),
        "</html>\n",
    ]
    with atomic_write(path) as page:
        page.write("\n".join(lines))


def _summary(facts: dict[str, Any]) -> Iterator[str]:
    keys = ("precision", "recall", "f1")
    rows = (
        [average, *(float(facts[f"{average}_{key}"]) for key in keys)]
        for average in ("instance", "micro", "macro")
    )
    yield from _table(["Average", "Precision", "Recall", "F1"], rows)
    yield f"<p>{facts['rows']:,} rows, of which {facts['subset_accuracy']:.1%} are exactly right."
    yield f"True labels that were never predicted: {facts['unpredicted_labels']:,}."
    if "unseen_labels" in facts:
        yield f"True labels that no training row has: {facts['unseen_labels']:,}."
    if "hierarchical_f1" in facts:
        yield f"Hierarchical F1: {facts['hierarchical_f1']:.3f}."
        yield f"Rows whose prediction breaks a rule: {facts['violations']:,}."
    yield "</p>"


def _plots(plots: Sequence[tuple[str, bytes]], has_scores: bool) -> Iterator[str]:
    yield '<h2>Precision and recall</h2>\n<div class="plots">'
    yield from (html_figure(*plot) for plot in plots)
    yield "</div>"
    if not has_scores:
        yield _note("The precision-recall curve and the reliability plot need predict --scores.")
    elif not any(caption.startswith("Reliability") for caption, _ in plots):
        yield _note("The scores are not probabilities, so there is no reliability plot.")


def _confusions(mistakes: Mistakes, names: Sequence[str]) -> Iterator[str]:
    yield "<h2>Which labels are taken for which</h2>"
    if not (found := mistakes.confusions(MOST_CONFUSIONS)):
        yield "<p>No row has both a missed and a wrong label.</p>"
        return
    n_missed = mistakes.missed.sum(axis=0)
    rows = ([_text(names[a]), _text(names[b]), n, int(n_missed[a])] for a, b, n in found)
    yield from _table(["Missed", "Given in its place", "Rows", "Of all its misses"], rows)
    yield _note("The commonest pairs of a label that a row missed and one that it got wrongly.")


def _worst_rows(mistakes: Mistakes, matched: Matched, names: Sequence[str]) -> Iterator[str]:
    yield "<h2>The worst rows</h2>"
    true, (worst, f) = matched.true, mistakes.worst_rows(MOST_ROWS)
    if not len(worst):
        yield "<p>Every row is right.</p>"
        return

    def listed(labels: LabelSets, row: int) -> str:
        own = labels.indices[labels.indptr[row] : labels.indptr[row + 1]]
        more = f" and {len(own) - MOST_NAMES:,} more" if len(own) > MOST_NAMES else ""
        return ", ".join(_text(names[label]) for label in own[:MOST_NAMES]) + more

    columns: dict[str, list[Any]] = {"Row": [matched.row_number(row) for row in worst]}
    for title, cells in (("Id", true.ids), ("Text", true.texts)):
        if cells:
            columns[title] = [_text("" if cells[r] is None else str(cells[r])) for r in worst]
    sets = {"Missed": mistakes.missed, "Wrong": mistakes.surplus, "Right": mistakes.hits}
    columns |= {title: [listed(labels, row) for row in worst] for title, labels in sets.items()}
    yield from _table([*columns, "F1"], zip(*columns.values(), f.tolist(), strict=True))
    yield _note("The rows of lowest F1. They count from 1, without the header.")


def _labels(
    labels: Sequence[dict[str, Any]], train: Dataset | None, titles: dict[str, str]
) -> Iterator[str]:
    yield "<h2>Each label</h2>"
    header = ["Label", "True", "Predicted", "Right", "Precision", "Recall", "F1"]
    keys = ("true", "predicted", "hits", "precision", "recall", "f1")
    rows = [
        [_text(titles[each["label"]]), *(each[key] for key in keys)]
        for each in labels[:MOST_LABELS]
    ]
    if train is not None:
        counts = dict(zip(train.label_names, train.labels.sum(axis=0).tolist(), strict=True))
        header.append("In training")
        for row, label in zip(rows, labels, strict=False):
            row.append(counts.get(label["label"], 0))
    yield from _table(header, rows)
    if len(labels) > MOST_LABELS:
        yield _note(f"The {MOST_LABELS:,} commonest of {len(labels):,}; --per-label lists all.")


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    """A cell is a number, or HTML."""

    def cell(value: Any) -> str:
        if isinstance(value, str):
            return f'<td class="words">{value}</td>'
        return f"<td>{value:.3f}</td>" if isinstance(value, float) else f"<td>{value:,}</td>"

    rows = list(rows)
    kinds = ["name" if isinstance(value, str) else "figure" for value in (rows or [header])[0]]
    titles = (f'<th scope="col" class="{k}">{t}</th>' for t, k in zip(header, kinds, strict=True))
    yield f'<div class="scroll"><table>\n<thead><tr>{"".join(titles)}</tr></thead><tbody>'
    yield from (f"<tr>{''.join(map(cell, row))}</tr>" for row in rows)
    yield "</tbody></table></div>"


def _file(rows: Dataset) -> str:
    return _text(Path(rows.source).name)


def _note(words: str) -> str:
    return f'<p class="notes">{words}</p>'


def _text(words: str) -> str:
    """Return a user's words as HTML. <bdi> keeps their direction of writing from the rest."""
    words = words if len(words) <= MOST_CHARACTERS else words[:MOST_CHARACTERS] + "…"
    return f"<bdi>{html.escape(_UNPRINTABLE.sub('�', words))}</bdi>"
