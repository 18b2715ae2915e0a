"""A task of Label Studio's full JSON export, as a row."""

import logging
from collections import Counter
from collections.abc import Iterator
from typing import Any

from mlf.data.options import ReadOptions
from mlf.data.tables.cells import folded
from mlf.data.tables.label_columns import LABEL_NAMES

log = logging.getLogger("mlf")


class Tasks:
    """Turns tasks into their data and labels, and leaves other objects as they are."""

    def __init__(self, source: str, options: ReadOptions) -> None:
        self.source, self.has_warned = source, False
        self.label_key = options.labels[0] if options.labels else LABEL_NAMES[0]
        given = (*options.text, *options.features, *options.about_rows().values())
        self.named = {name.partition(".")[0] for name in given}

    def row(self, record: dict[str, Any], line: int) -> dict[str, Any]:
        if not isinstance(data := record.get("data"), dict):
            return record
        annotations = record.get("annotations", record.get("completions"))
        is_annotated = isinstance(annotations, list)
        is_annotated &= all("result" in each for each in _objects(annotations))
        if not is_annotated and not record.keys() <= {"id", "data", "predictions"}:
            return record
        row = {key: value for key, value in record.items() if key in ("id", *self.named)}
        if "data" not in self.named:  # as in --text data.text
            row |= data
        if is_annotated:  # what was imported as labels is out of date
            row = {key: value for key, value in row.items() if folded(key) not in LABEL_NAMES}
            row[self.label_key] = self._labels(annotations, line)
        return row

    def _labels(self, annotations: object, line: int) -> list[str] | None:
        """Return what at least half of the annotations say; of ground truth, if there is any."""
        done = [each for each in _objects(annotations) if not each.get("was_cancelled")]
        done = [each for each in done if each.get("ground_truth")] or done
        votes = Counter(name for each in done for name in dict.fromkeys(_names(each["result"])))
        if min(votes.values(), default=len(done)) < len(done) and not self.has_warned:
            cause = "annotations disagree; a label holds if at least half of them give it"
            log.warning("%s, line %d: %s", self.source, line, cause)
            self.has_warned = True
        return [name for name, count in votes.items() if 2 * count >= len(done)] if done else None


def _objects(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _names(result: object) -> Iterator[str]:
    """Yield the choices and taxonomy paths or, if there are none, the labels of any spans."""
    values = _objects([region.get("value") for region in _objects(result)])
    found = [v[key] for v in values for key in ("choices", "taxonomy") if key in v]
    for listed in found or [v[key] for v in values for key in v if key.endswith("labels")]:
        for name in listed if isinstance(listed, list) else [listed]:
            yield "/".join(map(str, name)) if isinstance(name, list) else str(name)
