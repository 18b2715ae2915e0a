"""Label Studio's ML backend: from a project's config and tasks to rows, and back to choices."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import fmean
from xml.etree import ElementTree

from pydantic import BaseModel, Field, JsonValue, SkipValidation
from scipy.special import expit

from mlf.data.tables.cells import shown
from mlf.data.tables.label_forms import clean
from mlf.errors import InputError
from mlf.serving.rows import SOURCE, Line, Record
from mlf.serving.served import Served

_FIELD = re.compile(r"\$(\w+(?:\.\w+)*)")


class SetupRequest(BaseModel):
    project: str | int | None = None
    config: str | None = Field(None, alias="schema", description="The labelling config, in XML")


class SetupResponse(BaseModel):
    model_version: str


class Task(BaseModel):
    data: dict[str, SkipValidation[JsonValue]]


class PredictRequest(BaseModel):
    tasks: list[Task]
    project: str | int | None = None
    label_config: str | None = Field(None, description="Default: the one that /setup was given")


class Suggestion(BaseModel):
    result: list[dict[str, JsonValue]]
    score: float
    model_version: str


class PredictResponse(BaseModel):
    results: list[Suggestion]
    model_version: str


class Event(BaseModel):
    action: str


@dataclass(frozen=True)
class Choices:
    """A `Choices` tag. `stored` has, by each name of a choice, what annotations hold for it."""

    name: str
    to_name: str
    is_multiple: bool
    stored: dict[str, str]
    field: str | None  # of a task, if that lists further choices

    @classmethod
    def of(cls, tag: ElementTree.Element) -> "Choices":
        field = _FIELD.fullmatch(tag.get("value", ""))
        return cls(
            tag.get("name", ""),
            tag.get("toName", "").split(",")[0],
            tag.get("choice") == "multiple",
            _stored([choice.attrib for choice in tag.iter("Choice")]),
            field[1] if field else None,
        )

    def among(self, labels: Sequence[str], data: Record) -> list[str]:
        """Return the choices for a task's `labels`, which stand best first."""
        more = _look_up(data, self.field) if self.field else None
        stored = self.stored | _stored(more) if isinstance(more, list) else self.stored
        found = list(dict.fromkeys(stored[label] for label in labels if label in stored))
        return found if self.is_multiple else found[:1]


def _stored(choices: Sequence[object]) -> dict[str, str]:
    found = {}
    for key in ("value", "alias"):
        for choice in choices:
            if isinstance(choice, dict) and choice.get(key):
                found[clean(str(choice[key]))] = str(choice.get("alias") or choice[key])
    return found


class Project:
    """What a labelling config asks of one model."""

    def __init__(self, config: str, model: Served) -> None:
        root, self.model = _parsed(config), model
        tags = [Choices.of(tag) for tag in root.iter("Choices") if tag.get("perRegion") != "true"]
        if not tags:
            raise InputError("the labelling config has no Choices tag")
        self.tags = _offering(tags, model.answerer.label_names)
        to_name = self.tags[0].to_name
        shows = next((tag.attrib for tag in root.iter() if tag.get("name") == to_name), None)
        if shows is None:
            raise InputError(f"the labelling config has no tag named {shown(to_name)}")
        if model.reader.text and shows.get("valueType") == "url":
            raise InputError("the tasks hold addresses, which mlf does not fetch; import the texts")
        self.template = shows.get("value", "")

    def row(self, data: Record, number: int) -> JsonValue:
        """Return the task's columns, where the text on show serves for a text column."""
        reader = self.model.reader
        if not reader.text:
            return data
        if reader.only_text and len(reader.text) == 1:
            return self._text(data, number)
        if reader.text[0] in data or (reader.text[1:] and not reader.only_text):
            return data
        text = self._text(data, number)
        return text if reader.only_text else data | {reader.text[0]: text}

    def _text(self, data: Record, number: int) -> str:
        """Return the fields that the annotator sees, without the config's own words."""
        texts = []
        for field in dict.fromkeys(_FIELD.findall(self.template)) or self.model.reader.text:
            value = _look_up(data, field)
            if isinstance(value, list | dict) or (value is None and field not in data):
                raise InputError(f"the task has no text under {shown(field)}", SOURCE, number)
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
                "type": "choices",
                "value": {"choices": list(chosen)},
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


def _offering(tags: list[Choices], labels: Collection[str]) -> list[Choices]:
    known = set(labels)
    if found := [tag for tag in tags if tag.field or not known.isdisjoint(tag.stored)]:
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
