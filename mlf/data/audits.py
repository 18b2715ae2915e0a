"""The files of an audit: the held-out probabilities that it may read, and what it writes."""

import csv
import json
import sys
from collections.abc import Sequence
from contextlib import closing, nullcontext
from typing import Any

from mlf.arrays import Matrix
from mlf.data.dataset import Dataset
from mlf.data.lines import content_suffix, read_lines, write_text
from mlf.data.predictions import check_same_rows, is_csv, label_cell, read_predictions
from mlf.data.probabilities import read_probabilities
from mlf.errors import InputError
from mlf.files import PathLike, as_spreadsheet_text


def read_scores(path: str, data: Dataset) -> tuple[Matrix, Sequence[str]]:
    """Return probabilities for the rows of `data`, and their columns' names.

    Unlike other files of probabilities, predictions may score only some labels of each row.
    """
    if content_suffix(path) in (".jsonl", ".ndjson", ".json"):
        with closing(read_lines(path)) as lines:
            is_predicted = '"labels"' in next((line for _, line in lines if line.strip()), "")
        if is_predicted:
            predictions = read_predictions(path)
            check_same_rows(predictions, data)
            if not predictions.columns:
                raise InputError("the predictions have no scores", path)
            return predictions.values, predictions.columns
    found = read_probabilities(path)
    return found.values, found.truth(data)[0]


def write_audit(path: PathLike | None, entries: Sequence[dict[str, Any]], data: Dataset) -> None:
    """Write JSON Lines or, with each row's labels and text beside its entry, CSV."""
    with nullcontext(sys.stdout) if path is None else write_text(path) as file:
        if path is None or not is_csv(path):
            file.writelines(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries)
            return
        lines, cell = [], label_cell(data.label_names, empty="")
        for entry in entries:
            row, labels = entry["row"] - 1, data.labels
            own = labels.indices[labels.indptr[row] : labels.indptr[row + 1]]
            line = entry | {key: cell(entry[key]) for key in ("missing", "surplus")}
            line["duplicates"] = "|".join(map(str, entry.get("duplicates", ())))
            line["labels"] = cell([data.label_names[label] for label in own])
            lines.append(line | ({"text": data.texts[row]} if data.texts else {}))
        if not all(str(value).isascii() for line in lines for value in line.values()):
            file.write("\ufeff")  # without it Excel assumes a local code page
        writer = csv.writer(file)
        writer.writerow(lines[0])
        for values in (line.values() for line in lines):
            writer.writerow(as_spreadsheet_text(v) if isinstance(v, str) else v for v in values)
