"""The rows on the page of errors, each with its text, its columns, its labels and their reasons."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from mlf.core.arrays import Floats, LabelSets, Matrix
from mlf.reports.evaluation import Matched
from mlf.reports.markup import text
from mlf.reports.mistakes import Mistakes
from mlf.reports.row_details import columns_of, reasons_of

MOST_NAMES = 30
MOST_COLUMNS = 30
LONGEST_VALUE = 200


@dataclass(frozen=True)
class ErrorRows:
    """`columns` and `reasons` are by a row's number in its file."""

    matched: Matched
    mistakes: Mistakes
    titles: Sequence[str]  # of the labels, in HTML
    scores: Matrix | None
    f: Floats
    columns: dict[int, dict[str, object]]
    reasons: dict[int, list[str]]

    @classmethod
    def of(
        cls, matched: Matched, mistakes: Mistakes, titles: Sequence[str], shown: Iterable[int]
    ) -> "ErrorRows":
        """Read what there is to tell of the rows that are to be `shown`."""
        file = matched.files[0]
        places = {matched.row_number(row) - 1 for row in shown}
        columns = columns_of(matched.true, places)
        scores = matched.scores(file) if file.columns else None
        reasons = reasons_of(file, places)
        return cls(matched, mistakes, titles, scores, mistakes.row_f(), columns, reasons)

    def listed(self, rows: Iterable[int]) -> Iterator[str]:
        yield '<ol class="rows">'
        for row in rows:
            yield f"<li>{''.join(self._parts(row))}</li>"
        yield "</ol>"

    def _parts(self, row: int) -> Iterator[str]:
        true, number = self.matched.true, self.matched.row_number(row)
        own_id = ""
        if true.ids and true.ids[row] is not None:
            own_id = f", id {text(str(true.ids[row]), LONGEST_VALUE)}"
        yield f'<p class="notes">Row {number:,}{own_id}: F1 {self.f[row]:.2f}</p>'
        if true.texts:
            yield f'<p class="text" dir="auto">{text(true.texts[row])}</p>'
        if columns := self.columns.get(number - 1):
            yield f'<p class="text">{_values(columns)}</p>'
        mistakes = self.mistakes
        sets = {"Missed": mistakes.missed, "Wrong": mistakes.surplus, "Right": mistakes.hits}
        for title, labels in sets.items():
            if names := self._names(labels, row):
                yield f'<p><b class="{title.lower()}">{title}</b> {names}</p>'
        right = tuple(f"{self.matched.names[label]}: " for label in mistakes.hits[[row]].indices)
        lines = [line for line in self.reasons.get(number - 1, []) if not line.startswith(right)]
        for line in lines[:MOST_NAMES]:
            yield f'<p class="notes">Why {text(line)}</p>'

    def _names(self, labels: LabelSets, row: int) -> str:
        own = labels.indices[labels.indptr[row] : labels.indptr[row + 1]]
        names = [self.titles[label] + self._score(row, label) for label in own[:MOST_NAMES]]
        more = f" and {len(own) - MOST_NAMES:,} more" if len(own) > MOST_NAMES else ""
        return ", ".join(names) + more

    def _score(self, row: int, label: int) -> str:
        if self.scores is None:
            return ""
        own = slice(*self.scores.indptr[row : row + 2])
        found = self.scores.data[own][self.scores.indices[own] == label]
        return f"&nbsp;({found[0]:.2f})" if len(found) else ""


def _values(columns: dict[str, object]) -> str:
    cells = []
    for name, cell in list(columns.items())[:MOST_COLUMNS]:
        value = "–" if cell in (None, "") else str(cell)
        cells.append(f"{text(name, LONGEST_VALUE)}: <b>{text(value, LONGEST_VALUE)}</b>")
    if len(columns) > MOST_COLUMNS:
        cells.append(f"and {len(columns) - MOST_COLUMNS:,} more columns")
    return "; ".join(cells)
