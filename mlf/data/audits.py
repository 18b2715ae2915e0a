"""The file that an audit writes."""

import json
from collections.abc import Sequence
from typing import Any

from mlf.data.dataset import Dataset
from mlf.data.lines import write_text
from mlf.data.predictions import label_cell
from mlf.data.writing import table_format, write_table
from mlf.system.files import STANDARD, PathLike


def write_audit(path: PathLike | None, entries: Sequence[dict[str, Any]], data: Dataset) -> None:
    """Write JSON Lines or, with each row's labels and text beside its entry, a table."""
    if not path or not table_format(path):
        with write_text(path or STANDARD) as file:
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
    write_table(path, lines)
