"""Reading a YAML config into a pydantic model, with the line of any fault."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from mlf.data.lines import read_lines
from mlf.data.tables.cells import shown, suggestion
from mlf.errors import InputError
from mlf.system.files import PathLike

Schema = TypeVar("Schema", bound=BaseModel)
Place: TypeAlias = tuple[str | int, ...]

MAX_CHARACTERS = 2**18
MAX_DEPTH = 20
MAX_VALUES = 100_000  # once aliases are expanded

_PLAIN_TAGS = ("str", "int", "float", "bool", "null", "timestamp", "value", "seq", "map", "merge")


def load_config(
    schema: type[Schema], path: PathLike | None, flags: Mapping[str, Any] | None = None
) -> Schema:
    """Return the file's settings, overridden by `flags`, checked against `schema`.

    Every scalar but null reaches the schema as the string that was typed. So 1e-4 is a number
    where the schema wants one, and a column called no or 007 keeps its name.
    """
    flags = flags or {}
    document = Document(path)
    return document.check(schema, {**document.read(), **flags}, flags=flags)


def _describe(error: Any, name: str, schema: type[BaseModel], also: Sequence[str]) -> str:
    if error["type"] == "extra_forbidden":
        keys = [*_keys_at(schema, error["loc"][:-1]), *also]
        return f"unknown key {name}{suggestion(str(error['loc'][-1]), keys)}"
    if error["type"] == "missing":
        return f"the key {error['loc'][-1]} is missing"
    if error["type"] == "value_error":
        return f"{name}: {error['ctx']['error']}"
    value = shown(str(error["input"]))
    hint = "; write a decimal point, or a list in [ ]" if re.search(r"^\d+,\d", value) else ""
    if error["type"] == "literal_error":
        hint = suggestion(value, re.findall("'([^']*)'", error["ctx"]["expected"]))
    rule = re.sub(r"^\w+ should|, unable to .*| or instance of \w+", "", error["msg"])
    return f"{name} should {rule.strip()}, not {value}{hint}".replace("dictionary", "mapping")


def _keys_at(annotation: Any, place: Place) -> list[str]:
    """Return the keys that the schema allows at `place`."""
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return [key for inner in get_args(annotation) for key in _keys_at(inner, place)]
    fields = annotation.model_fields
    for at, step in enumerate(place):
        if isinstance(step, str) and step in fields:
            inner = _keys_at(fields[step].annotation, place[at + 1 :])
            if inner:
                return inner
    return list(fields)


@dataclass
class Document:
    """Builds plain values from YAML's nodes, so that no tag can construct an object."""

    path: PathLike | None
    lines: dict[Place, int] = field(default_factory=dict)
    quoted: dict[Place, bool] = field(default_factory=dict)  # of each scalar
    n_values: int = 0

    def check(
        self,
        schema: type[Schema],
        values: Any,
        at: Place = (),
        *,
        flags: Collection[str] = (),
        also: Sequence[str] = (),
    ) -> Schema:
        """Return the `values` found `at` a place, checked. The keys `also` are valid there too."""
        try:
            return schema.model_validate(values)
        except ValidationError as failure:
            # Of a union's alternatives, the one that got furthest is the one that was meant.
            first = failure.errors()[0]["loc"][:1]
            rivals = [error for error in failure.errors() if error["loc"][:1] == first]
            unknown = [error for error in failure.errors() if error["type"] == "extra_forbidden"]
            error = max(unknown or rivals, key=lambda error: len(error["loc"]))
        if error["loc"] and error["loc"][0] in flags:
            flag = "--" + str(error["loc"][0]).replace("_", "-")
            raise InputError(_describe(error, flag, schema, also))
        place = at
        for step in error["loc"]:  # which also holds the names of unions' alternatives
            place = (*place, step) if (*place, step) in self.lines else place
        keys = [step for step in (place or error["loc"]) if isinstance(step, str)]
        name = shown(keys[-1]) if keys else "the config"
        raise self.fault(_describe(error, name, schema, also), place)

    def fault(self, cause: str, place: Place) -> InputError:
        """Return an error that names the line of `place`."""
        return InputError(cause, self.path, self.lines.get(place))

    def read(self) -> dict[str, Any]:
        """Return the file's values: mappings, lists, strings and None."""
        if self.path is None:
            return {}
        text = ""
        for _, line in read_lines(self.path):
            text += line
            if len(text) > MAX_CHARACTERS:
                raise InputError(f"past the limit of {MAX_CHARACTERS:,} characters", self.path)
        try:
            root = yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            mark, problem = error.problem_mark, str(error.problem)
            cause = "indent with spaces, not tabs" if "'\\t'" in problem else problem
            number = mark.line + 1 if mark else None
            if "\xa0" in text:
                at = text.count("\n", 0, text.index("\xa0")) + 1
                cause += f" (line {at} has a no-break space, which YAML takes for a letter)"
            raise InputError(f"not valid YAML: {cause}", self.path, number) from None
        except (yaml.YAMLError, ValueError, OverflowError) as error:
            raise InputError(f"not valid YAML: {str(error).splitlines()[0]}", self.path) from None
        except RecursionError:
            raise InputError(f"nested past the limit of {MAX_DEPTH} levels", self.path) from None
        values = None if root is None else self._build(root, (), 0)
        if values is not None and not isinstance(values, dict):
            raise self._fault("expected lines of the form key: value", root)
        return values or {}

    def _fault(self, cause: str, node: Any) -> InputError:
        return InputError(cause, self.path, node.start_mark.line + 1)

    def _build(self, node: yaml.Node, place: Place, depth: int) -> Any:
        self.n_values += 1
        if depth > MAX_DEPTH:
            raise self._fault(f"nested past the limit of {MAX_DEPTH} levels", node)
        if self.n_values > MAX_VALUES:
            raise self._fault(f"aliases expand past the limit of {MAX_VALUES:,} values", node)
        tag = node.tag.removeprefix("tag:yaml.org,2002:")
        if tag not in _PLAIN_TAGS:
            raise self._fault(f"the tag {shown(tag)} is not allowed", node)
        self.lines.setdefault(place, node.start_mark.line + 1)
        if isinstance(node, yaml.ScalarNode):
            self.quoted.setdefault(place, node.style is not None)
            return None if tag == "null" else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self._build(v, (*place, at), depth + 1) for at, v in enumerate(node.value)]
        return self._mapping(node, place, depth + 1)

    def _mapping(self, node: yaml.Node, place: Place, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: list[yaml.Node] = []
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._fault("a key must be a name", key)
            if key.tag.endswith(":merge"):
                merged += value.value if isinstance(value, yaml.SequenceNode) else [value]
            elif key.value in own:
                raise self._fault(f"the key {shown(key.value)} is given twice", key)
            else:
                self.lines.setdefault((*place, key.value), key.start_mark.line + 1)
                own[key.value] = self._build(value, (*place, key.value), depth)
        for other in merged:
            if not isinstance(other, yaml.MappingNode):
                raise self._fault("<< takes a mapping", other)
            own = self._build(other, place, depth) | own
        return own
