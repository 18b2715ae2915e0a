"""Writing predictions: JSON Lines, or the table that the name says."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import lru_cache
from itertools import chain, pairwise
from typing import Any, NamedTuple

from scipy import sparse

from mlf.core.arrays import Labels, Matrix
from mlf.core.decisions import Decisions
from mlf.data.lines import write_text
from mlf.data.tables.cells import folded
from mlf.data.writing import table_format, write_table
from mlf.errors import InputError
from mlf.system.files import PathLike

SCORE = "score:"  # before a label's name, in a table's column of its scores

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
    inputs: Sequence[dict[str, object]] | None = None  # each row's own columns
    accepted: Labels | None = None  # marks the rows that may pass unread


def write_predictions(
    path: PathLike | None, names: Sequence[str], batches: Iterable[Answers | InputError]
) -> int:
    """Write to `path` or stdout, and return how many rows. An error stands for its row.

    In JSON Lines each batch is sent on at once.
    """

    def lines(batch: Answers | InputError) -> Iterable[dict[str, Any]]:
        if isinstance(batch, InputError):
            return [{"error": " ".join(str(batch).splitlines())}]
        return prediction_lines(names, batch)

    if path and (kind := table_format(path)):
        rows = _as_cells(chain.from_iterable(map(lines, batches)), names, kind)
        return write_table(path, rows, _is_ours)
    written = 0
    with write_text(path) if path else nullcontext(sys.stdout) as file:
        for batch in batches:
            for row in lines(batch):
                file.write(json.dumps(row, ensure_ascii=False) + "\n")
                written += 1
            file.flush()
    return written


def prediction_lines(names: Sequence[str], answers: Answers) -> Iterator[dict[str, Any]]:
    """Yield each row's object of JSON."""
    ids, decisions, explanations, no_evidence, inputs, accepted = answers
    for at, labels in enumerate(named_labels(decisions.labels, names)):
        row: dict[str, Any] = {} if ids is None else {"id": ids[at]}
        if inputs is not None:
            row |= _apart(inputs[at], has_id=ids is not None)
        if decisions.is_undecided is not None and decisions.is_undecided[at]:
            yield row | {"labels": None}
            continue
        row["labels"] = labels
        if accepted is not None:
            row["accepted"] = bool(accepted[at])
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


def _apart(columns: dict[str, object], has_id: bool) -> dict[str, object]:
    """Return a row's own columns, renamed where a reader would take them for the prediction's."""
    kept = {}
    for name, value in columns.items():
        if _is_ours(name):
            while (name := f"input_{name}") in columns:
                pass
        if not (has_id and name.strip().lower() == "id"):
            kept[name] = value
    return kept


@lru_cache(2**16)
def _is_ours(name: str) -> bool:
    keys = ("labels", "accepted", "expected f", "scores", "explain", "no evidence", "error")
    return folded(name) in keys or name.lower().startswith(SCORE)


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


def _as_cells(
    rows: Iterable[dict[str, Any]], names: Sequence[str], kind: str
) -> Iterator[dict[str, Any]]:
    cell = label_cell(names, empty="[]")  # an empty row would be skipped, by us and by others
    for row in rows:
        row.pop("no_evidence", None)
        if kind != "parquet" and row["labels"] is not None:
            row["labels"] = cell(row["labels"])
        if "explain" in row:
            row["explain"] = _in_words(row["explain"])
        if (scores := row.pop("scores", None)) is not None:
            row |= {f"{SCORE}{name}": scores.get(name, 0) for name in names}
        yield row


def _in_words(explanation: dict[str, list[tuple[str, float]]]) -> str:
    return " | ".join(
        f"{label}: " + ", ".join(f"{word} ({weight:g})" for word, weight in reasons)
        for label, reasons in explanation.items()
    )
