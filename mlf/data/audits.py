"""The file that an audit writes."""

import csv
import json
from collections.abc import Sequence
from typing import Any

from mlf.data.dataset import Dataset
from mlf.data.lines import write_text
from mlf.data.predictions import is_csv, label_cell
from mlf.system.files import STANDARD, PathLike, as_spreadsheet_text


def write_audit(path: PathLike | None, entries: Sequence[dict[str, Any]], data: Dataset) -> None:
    """Write JSON Lines or, with each row's labels and text beside its entry, CSV."""
    with write_text(path or STANDARD) as file:
        if not is_csv(path):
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
