"""A labelling config of Label Studio: from its tasks to rows, and from labels to its choices."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any, TypeAlias
from xml.etree import ElementTree

from pydantic import JsonValue
from scipy.special import expit

from mlf.data.tables.cells import shown
from mlf.data.tables.label_forms import clean
from mlf.errors import InputError
from mlf.serving.rows import Line, Record
from mlf.serving.served import Served

Path: TypeAlias = tuple[str, ...]  # of a choice: its ancestors and then itself

MAX_DEPTH = 100
_FIELD = re.compile(r"\$(\w+(?:\.\w+)*)")
_BETWEEN_LEVELS = re.compile(r"\s*[/>]\s*")


@dataclass(frozen=True)
class Choice:
    """`stored` is the path as annotations hold it, with aliases, and `values` as it is shown."""

    stored: Path
    values: Path
    is_leaf: bool

    def names(self) -> set[str]:
        """Return what a label may be called: the choice alone, or after some of its ancestors."""
        paths = self.stored, self.values
        return {_name("/".join(path[level:])) for path in paths for level in range(len(path))}


@dataclass(frozen=True)
class Control:
    """A `Choices` or `Taxonomy` tag."""

    name: str
    to_name: str
    kind: str
    most: int | None  # choices in one result
    has_paths: bool
    only_leaves: bool
    choices: list[Choice]
    field: str | None  # of a task, if that lists further choices

    @classmethod
    def of(cls, tag: ElementTree.Element) -> "Control":
        given = {key.lower(): value for key, value in tag.attrib.items()}
        is_taxonomy = tag.tag == "Taxonomy"
        most = given.get("maxusages", "")
        if not is_taxonomy and given.get("choice") != "multiple":
            most = "1"
        field = _FIELD.fullmatch(given.get("value", ""))
        return cls(
            name=given.get("name", ""),
            to_name=given.get("toname", "").split(",")[0],
            kind=tag.tag.lower(),
            most=int(most[:9]) if most.isdecimal() else None,
            has_paths=is_taxonomy or given.get("allownested") == "true",
            only_leaves=given.get("leafsonly") == "true",
            choices=list(_choices(_listed(tag), None)),
            field=field[1] if field else None,
        )

    @cached_property
    def by_name(self) -> dict[str, list[Choice]]:
        found: dict[str, list[Choice]] = {}
        for choice in self.choices:
            for name in choice.names() if choice.is_leaf or not self.only_leaves else ():
                found.setdefault(name, []).append(choice)
        return found

    def among(self, labels: Sequence[str], data: Record) -> list[Any]:
        """Return the choices for a task's `labels`, which stand best first."""
        more = _look_up(data, self.field) if self.field else None
        own = replace(self, choices=[*self.choices, *_choices(more, None)]) if more else self
        names = [_name(label) for label in labels]
        meant = (_meant(name, own.by_name.get(name, []), names) for name in names)
        paths = list(dict.fromkeys(choice.stored for choice in meant if choice))
        if not self.has_paths:
            return list(dict.fromkeys(path[-1] for path in paths))[: self.most]
        implied = {path[:level] for path in paths for level in range(len(path))}
        return [list(path) for path in paths if path not in implied][: self.most]


def _name(label: str) -> str:
    return _BETWEEN_LEVELS.sub("/", clean(label))


def _meant(name: str, choices: list[Choice], given: Collection[str]) -> Choice | None:
    """Return the choice that a label stands for. If several have its name, their parents tell."""

    def fit(choice: Choice) -> tuple[bool, int]:
        paths = choice.stored, choice.values
        is_whole_path = any(name == _name("/".join(path)) for path in paths)
        return is_whole_path, sum(_name(step) in given for path in paths for step in path[:-1])

    best = max(map(fit, choices), default=None)
    fitting = {choice.stored: choice for choice in choices if fit(choice) == best}
    return next(iter(fitting.values())) if len(fitting) == 1 else None


def _listed(tag: ElementTree.Element, depth: int = 0) -> list[dict[str, Any]]:
    """Return the choices within a tag, in the form in which a task lists its own."""
    if depth > MAX_DEPTH:
        raise InputError(f"the labelling config is past the limit of {MAX_DEPTH} levels")
    found: list[dict[str, Any]] = []
    for child in tag:
        within = _listed(child, depth + 1)
        found += [child.attrib | {"children": within}] if child.tag == "Choice" else within
    return found


def _choices(listed: object, parent: Choice | None) -> Iterator[Choice]:
    for entry in listed if isinstance(listed, list) else ():
        if not isinstance(entry, dict) or not (entry.get("value") or entry.get("alias")):
            continue
        stored = str(entry.get("alias") or entry["value"])
        value = str(entry.get("value") or stored)
        choice = Choice(
            stored=(*parent.stored, stored) if parent else (stored,),
            values=(*parent.values, value) if parent else (value,),
            is_leaf=not entry.get("children"),
        )
        yield choice
        yield from _choices(entry.get("children"), choice)


class Project:
    """What a labelling config asks of one model."""

    def __init__(self, config: str, model: Served) -> None:
        root, self.model = _parsed(config), model
        controls = (tag for tag in root.iter() if tag.tag in ("Choices", "Taxonomy"))
        tags = [Control.of(tag) for tag in controls if tag.get("perRegion") != "true"]
        if not tags:
            raise InputError("the labelling config has no Choices tag, and no Taxonomy")
        self.tags = _offering(tags, model.answerer.label_names)
        to_name = self.tags[0].to_name
        shows = next((tag.attrib for tag in root.iter() if tag.get("name") == to_name), None)
        if shows is None:
            raise InputError(f"the labelling config has no tag named {shown(to_name)}")
        if model.reader.text and shows.get("valueType") == "url":
            raise InputError("the tasks hold addresses, which mlf does not fetch; import the texts")
        self.template = shows.get("value", "")

    def row(self, data: Record) -> JsonValue:
        """Return the task's columns, where the text on show serves for a text column."""
        reader = self.model.reader
        if not reader.text:
            return data
        if reader.only_text and len(reader.text) == 1:
            return self._text(data)
        if reader.text[0] in data or (reader.text[1:] and not reader.only_text):
            return data
        text = self._text(data)
        return text if reader.only_text else data | {reader.text[0]: text}

    def _text(self, data: Record) -> str:
        """Return the fields that the annotator sees, without the config's own words."""
        texts = []
        for field in dict.fromkeys(_FIELD.findall(self.template)) or self.model.reader.text:
            value = _look_up(data, field)
            if isinstance(value, list | dict) or (value is None and field not in data):
                raise InputError(f"the task has no text under {shown(field)}")
            texts.append("" if value is None else str(value))
        return "\n".join(texts)

    def suggestion(self, data: Record, line: Line) -> Record:
        """Return the prediction for a task, given its row's line with scores."""
        scores = line["scores"]
        labels = sorted(line["labels"], key=lambda label: -scores.get(label, 0))
        result: list[JsonValue] = [
            {
                "from_name": tag.name,
                "to_name": tag.to_name,
                "type": tag.kind,
                "value": {tag.kind: chosen},
            }
            for tag in self.tags
            if (chosen := tag.among(labels, data))
        ]
        return {"result": result, "score": self._score(line), "model_version": self.model.digest}

    def _score(self, line: Line) -> float:
        """Return how sure the model is, by which annotators can take the doubtful tasks first."""
        if line.get("no_evidence"):
            return 0.0
        if "expected_f" in line:
            return min(1.0, line["expected_f"])
        scores = line["scores"]
        chances = {k: expit(v) for k, v in scores.items()} if self.model.has_margins else scores
        if line["labels"]:
            return fmean(chances.get(label, 0) for label in line["labels"])
        return float(1 - max(chances.values(), default=0))


def _parsed(config: str) -> ElementTree.Element:
    if "<!DOCTYPE" in config:  # its entities could expand to any size
        raise InputError("the labelling config may not have a DOCTYPE")
    try:
        return ElementTree.fromstring(config.strip())
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"the labelling config is not valid XML: {error}") from None


def _offering(tags: list[Control], labels: Collection[str]) -> list[Control]:
    known = set(map(_name, labels))
    if found := [tag for tag in tags if tag.field or not known.isdisjoint(tag.by_name)]:
        return found
    some = ", ".join(map(shown, list(labels)[:3]))
    raise InputError(f"no Choice of the labelling config is a label of the model, such as {some}")


def _look_up(data: Record, field: str) -> JsonValue:
    """Return a task's field, whose dots may lead into objects."""
    if field in data:
        return data[field]
    found: JsonValue = data
    for key in field.split("."):
        found = found.get(key) if isinstance(found, dict) else None
    return found
