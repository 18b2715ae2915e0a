"""Files of predictions: JSON Lines, or CSV if the name says so."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice, pairwise
from typing import IO, Any, NamedTuple

import numpy as np
from scipy import sparse

from mlf.core.arrays import Labels, Matrix
from mlf.core.decisions import Decisions
from mlf.data.dataset import Dataset, indicators
from mlf.data.lines import Lines, content_suffix, plain_name, read_lines, write_text
from mlf.data.readers.jsonl import json_records
from mlf.data.readers.spreadsheet import open_sheet
from mlf.data.scores import ScoreRows
from mlf.data.tables.cells import find_columns, folded, shown
from mlf.data.tables.label_forms import clean
from mlf.data.tables.literals import literal
from mlf.errors import InputError
from mlf.system.files import STANDARD, PathLike, as_spreadsheet_text, from_spreadsheet_text

# A name that a spreadsheet would not turn into a number, date or truth value, nor we divide.
_PLAIN_NAME = re.compile(
    r"(?!(?:true|false|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*[0-9].*)$)"
    r"[^\W\d_][^|;,\r\n]*(?<!\s)",
    re.IGNORECASE,
)


class Answers(NamedTuple):
    """What is written for a batch of rows."""

    ids: Sequence[object] | None
    decisions: Decisions
    explanations: Sequence[dict[str, list[tuple[str, float]]]] | None = None
    no_evidence: Labels | None = None  # marks the rows with no feature that the model knows


def write_predictions(
    path: PathLike | None, names: Sequence[str], batches: Iterable[Answers]
) -> int:
    """Write to `path` or stdout, and return how many rows. Each batch is sent on at once."""

    def flushed(file: IO[str]) -> Iterator[dict[str, Any]]:
        for batch in batches:
            yield from prediction_lines(names, batch)
            file.flush()

    with write_text(path or STANDARD) as file:
        rows = flushed(file)
        if is_csv(path):
            return _write_csv(file, names, rows)
        written = 0
        for row in rows:
            file.write(json.dumps(row, ensure_ascii=False) + "\n")
            written += 1
        return written


def is_csv(path: PathLike | None) -> bool:
    return plain_name(path or STANDARD).suffix.lower() == ".csv"


def prediction_lines(names: Sequence[str], answers: Answers) -> Iterator[dict[str, Any]]:
    """Yield each row's object of JSON."""
    ids, decisions, explanations, no_evidence = answers
    for at, labels in enumerate(named_labels(decisions.labels, names)):
        row: dict[str, Any] = {} if ids is None else {"id": ids[at]}
        row["labels"] = labels
        if decisions.expected_f is not None:
            row["expected_f"] = round(float(decisions.expected_f[at]), 6)
        if decisions.scores is not None:
            scores = named_scores(decisions.scores, at, names)
            row["scores"] = {name: float(f"{score:.6g}") for name, score in scores}
        if explanations is not None:
            row["explain"] = explanations[at]
        if no_evidence is not None and no_evidence[at]:
            row["no_evidence"] = True
        yield row


def named_labels(labels: Matrix, names: Sequence[str]) -> list[list[str]]:
    """Return the names of each row's labels, in the order in which they are stored."""
    named = [names[label] for label in labels.indices.tolist()]
    return [named[start:end] for start, end in pairwise(labels.indptr.tolist())]


def named_scores(scores: Matrix, row: int, names: Sequence[str]) -> Iterable[tuple[str, float]]:
    """Return the labels that one row has scores for, each with its score."""
    if not sparse.issparse(scores):
        return zip(names, scores[row].tolist(), strict=True)
    own = slice(*scores.indptr[row : row + 2])
    return zip((names[j] for j in scores.indices[own]), scores.data[own].tolist(), strict=True)


def label_cell(names: Sequence[str], empty: str) -> Callable[[list[str]], str]:
    """Return the function that writes some of these `names` in one cell of a table."""
    if all(_PLAIN_NAME.fullmatch(name) for name in names):
        return lambda labels: "|".join(labels) or empty
    return lambda labels: json.dumps(labels, ensure_ascii=False) if labels else empty


def _write_csv(file: IO[str], names: Sequence[str], rows: Iterator[dict[str, Any]]) -> int:
    cell = label_cell(names, empty="[]")  # an empty row would be skipped, by us and by others
    writer = csv.writer(file)
    written = 0
    for written, row in enumerate(rows, 1):
        row.pop("no_evidence", None)
        row["labels"] = cell(row["labels"])
        if "explain" in row:
            row["explain"] = as_spreadsheet_text(_in_words(row["explain"]))
        if isinstance(row.get("id"), str):
            row["id"] = as_spreadsheet_text(row["id"])
        if (scores := row.pop("scores", None)) is not None:
            row |= {f"score:{name}": scores.get(name, 0) for name in names}
        if written == 1:
            if "explain" in row or not all(name.isascii() for name in names):
                file.write("\ufeff")  # without it Excel assumes a local code page
            writer.writerow(row)
        writer.writerow(row.values())
    return written


def _in_words(explanation: dict[str, list[tuple[str, float]]]) -> str:
    return " | ".join(
        f"{label}: " + ", ".join(f"{word} ({weight:g})" for word, weight in reasons)
        for label, reasons in explanation.items()
    )


def read_predictions(path: PathLike) -> Dataset:
    """Return the ids and labels of a file of predictions; any scores are its `values`."""
    source = str(path)
    scores = ScoreRows(source)
    with closing(read_lines(path)) as lines:
        head = list(islice(lines, 1))
        is_table = content_suffix(path) == ".csv" or (
            path == STANDARD and head and head[0][1][0] != "{"
        )
        rows = list((_read_csv if is_table else _read_jsonl)(chain(head, lines), source, scores))
    if not rows:
        raise InputError("the file has no rows", source)
    numbers, ids, labels = zip(*rows, strict=True)
    return Dataset(
        source,
        np.array(numbers),
        *indicators(labels),
        *scores.matrix(len(rows)),
        ids=None if None in ids else list(ids),
    )


def _read_jsonl(
    lines: Lines, source: str, scores: ScoreRows
) -> Iterator[tuple[int, Any, list[str]]]:
    for numbers, records in json_records(lines, source):
        for number, record in zip(numbers, records, strict=True):
            labels = record.get("labels")
            if not isinstance(labels, list) or not all(type(n) in (str, int) for n in labels):
                raise InputError('expected "labels" with a list of names', source, number)
            scores.add(record.get("scores"), number)
            yield number, record.get("id"), [clean(str(name)) for name in labels]


def _read_csv(lines: Lines, source: str, scores: ScoreRows) -> Iterator[tuple[int, Any, list[str]]]:
    sheet = open_sheet(lines, source, ["expected_f"])
    [labels] = find_columns(["labels"], sheet.names, source)
    ids = next((place for place, name in enumerate(sheet.names) if folded(name) == "id"), None)
    scored = [at for at, name in enumerate(sheet.names) if name.lower().startswith("score:")]
    scored_names = [sheet.names[at].partition(":")[2] for at in scored]
    for number, row in sheet.rows:
        if scored:
            scores.add_cells(scored_names, [row[at] for at in scored], number, sheet.delimiter)
        cell = row[labels].strip()
        listed = literal(cell) if cell.startswith("[") else cell.split("|")
        if not isinstance(listed, list) or not all(isinstance(name, str) for name in listed):
            raise InputError(f"{shown(cell)} is not a well-formed list of labels", source, number)
        names = [*filter(None, map(clean, listed))]
        yield number, None if ids is None else from_spreadsheet_text(row[ids]), names
