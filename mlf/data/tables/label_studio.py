"""A task of Label Studio's full JSON export, as a row."""

import logging
from collections.abc import Iterable
from typing import Any

from mlf.data.options import ReadOptions
from mlf.data.tables.cells import folded, shown
from mlf.data.tables.label_columns import LABEL_NAMES
from mlf.data.tables.label_forms import DISAGREEMENT, majority
from mlf.errors import InputError

log = logging.getLogger("mlf")

Object = dict[str, Any]
_CHOICES = ("choices", "taxonomy")


class Tasks:
    """Turns tasks into their data and labels, and leaves other objects as they are.

    A project may ask several questions, each in a tag of its own. --labels names the tags.
    """

    def __init__(self, source: str, options: ReadOptions) -> None:
        self.source = source
        self.has_warned = False
        # The column that is made for each entry of --labels, and the tags that it stands for.
        self.wanted = {
            entry: {*map(folded, (entry, *entry.split(",")))} for entry in options.labels
        }
        self.wanted = self.wanted or {LABEL_NAMES[0]: set()}
        self.wanted.get(LABEL_NAMES[0], set()).update(LABEL_NAMES)
        self.tags: dict[str, bool] = {}  # those seen so far, and whether each holds choices
        self.is_named: bool | None = None  # whether the first annotations had a wanted tag
        given = (*options.text, *options.features, *options.about_rows().values())
        self.named = {name.partition(".")[0] for name in given}

    def survey(self, records: Iterable[Object]) -> InputError | None:
        """Note the tags of a batch. Return a fault if it is in doubt which hold the labels."""
        for record in records:
            for annotation in _annotations(record) or ():
                for region in filter(_names, _objects(annotation["result"])):
                    self.tags[str(region.get("from_name", ""))] = _is_choice(region)
        if self.is_named is None and self.tags:
            wanted = set[str]().union(*self.wanted.values())
            self.is_named = not wanted.isdisjoint(map(folded, self.tags))
        rivals = [tag for tag, is_choice in self.tags.items() if is_choice] or list(self.tags)
        if self.is_named or len(rivals) < 2:
            return None
        cause = f"the annotations answer several tags: {', '.join(map(shown, rivals))}"
        return InputError(f"{cause}; --labels names those that hold the labels", self.source)

    def row(self, record: Object, line: int) -> Object:
        if not isinstance(data := record.get("data"), dict):
            return record
        annotations = _annotations(record)
        if annotations is None and not record.keys() <= {"id", "data", "predictions"}:
            return record
        row = {key: value for key, value in record.items() if key in ("id", *self.named)}
        if "data" not in self.named:  # as in --text data.text
            row |= data
        if annotations is not None:  # what was imported as labels is out of date
            row = {key: value for key, value in row.items() if folded(key) not in LABEL_NAMES}
            for column, tags in self.wanted.items():
                row[column] = self._labels(annotations, tags, line)
        return row

    def _labels(self, annotations: list[Object], tags: set[str], line: int) -> list[str] | None:
        """Return what at least half of the annotations say; of ground truth, if there is any."""
        done = [each for each in annotations if not each.get("was_cancelled")]
        done = [each for each in done if each.get("ground_truth")] or done
        answers = [self._answer(_objects(each["result"]), tags) for each in done]
        if len(set(map(frozenset, answers))) > 1 and not self.has_warned:
            log.warning("%s, line %d: %s", self.source, line, DISAGREEMENT)
            self.has_warned = True
        return majority(answers) if done else None

    def _answer(self, regions: list[Object], tags: set[str]) -> list[str]:
        """Without a named tag, choices come before the labels of spans."""
        if self.is_named:
            regions = [each for each in regions if folded(str(each.get("from_name"))) in tags]
        elif any(self.tags.values()):
            regions = list(filter(_is_choice, regions))
        return [name for region in regions for name in _names(region)]


def _annotations(record: Object) -> list[Object] | None:
    listed = record.get("annotations", record.get("completions"))
    if not isinstance(listed, list) or not isinstance(record.get("data"), dict):
        return None
    annotations = _objects(listed)
    return annotations if all("result" in each for each in annotations) else None


def _objects(value: object) -> list[Object]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _is_choice(region: Object) -> bool:
    return isinstance(region.get("value"), dict) and any(key in region["value"] for key in _CHOICES)


def _names(region: Object) -> list[str]:
    """Return a region's choices, its taxonomy paths joined by /, or the labels of its span."""
    names = []
    for value in _objects([region.get("value")]):
        for key in (key for key in value if key in _CHOICES or key.endswith("labels")):
            for name in value[key] if isinstance(value[key], list) else [value[key]]:
                names.append("/".join(map(str, name)) if isinstance(name, list) else str(name))
    return names
