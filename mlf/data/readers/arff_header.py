"""The declarations of an ARFF file, and which of its attributes are labels."""

import re
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from mlf.data.limits import MAX_COLUMNS
from mlf.data.lines import Lines, plain_name
from mlf.data.options import ReadOptions
from mlf.data.tables.cells import find_columns, shown
from mlf.errors import InputError

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(rf"""{_QUOTED}|[{{}},]|%.*|[^\s{{}},%'"][^\s{{}},%]*+|\S""")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_KINDS = {"real": "numeric", "integer": "numeric"} | {k: k for k in ("numeric", "string", "date")}


@dataclass(frozen=True)
class Attribute:
    name: str
    kind: str  # numeric, nominal, string or date
    values: tuple[str, ...] = ()


def tokens(line: str, source: str, number: int) -> list[str]:
    """Return a line's braces, commas and words, quotes still on, without its comment."""
    found = [token for token in _TOKEN.findall(line) if token[0] != "%"]
    if "'" in found or '"' in found:
        raise InputError("a quote is never closed", source, number)
    return found


def unquote(token: str) -> str:
    """Return the text that a token stands for."""
    if not token.startswith(("'", '"')):
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def read_header(lines: Lines, source: str) -> tuple[str, list[Attribute]]:
    """Read up to @data; return the relation's name and the attributes."""
    relation = ""
    attributes: dict[str, Attribute] = {}
    for number, line in lines:
        words = tokens(line, source, number)
        keyword = words[0].lower() if words else None
        if keyword == "@data":
            if not attributes:
                raise InputError("no attribute is declared before @data", source, number)
            return relation, list(attributes.values())
        if keyword == "@relation":
            relation = " ".join(map(unquote, words[1:]))
        elif keyword == "@attribute":
            attribute = _attribute(words[1:], source, number)
            if attribute.name in attributes:
                cause = f"attribute {shown(attribute.name)} is declared twice"
                raise InputError(cause, source, number)
            if len(attributes) == MAX_COLUMNS:
                raise InputError(f"past the limit of {MAX_COLUMNS:,} attributes", source, number)
            attributes[attribute.name] = attribute
        elif keyword is not None:
            cause = f"expected @relation, @attribute or @data, not {shown(words[0])}"
            raise InputError(cause, source, number)
    raise InputError("there is no @data line", source)


def _attribute(words: list[str], source: str, number: int) -> Attribute:
    if len(words) < 2:
        raise InputError("an attribute needs a name and a type", source, number)
    name = unquote(words[0])
    if words[1] == "{" and words[-1] == "}":
        values = tuple(dict.fromkeys(unquote(word) for word in words[2:-1] if word != ","))
        if values:
            return Attribute(name, "nominal", values)
    if words[1].lower() not in _KINDS:
        cause = f"the type of attribute {shown(name)} is not numeric, string, date or {{values}}"
        raise InputError(cause, source, number)
    return Attribute(name, _KINDS[words[1].lower()])


def label_file(path: str | Path) -> Path | None:
    """Return Mulan's list of labels for x.arff, x-train.arff or x-test.arff: x.xml."""
    plain = plain_name(path)
    stems = (plain.stem, re.sub(r"(?i)[-_.](train|test|valid|val|dev)\w*$", "", plain.stem))
    return next((xml for stem in stems if (xml := plain.with_name(stem + ".xml")).is_file()), None)


def find_labels(relation: str, names: list[str], source: str, options: ReadOptions) -> list[int]:
    """Return the labels' places: by the options, else Mulan's XML file, else MEKA's -C."""
    wanted, xml = options.labels, label_file(source)
    if len(wanted) == 1 and wanted[0].lower().endswith(".xml"):
        xml, wanted = Path(wanted[0]), ()
    if wanted:
        return sorted(find_columns(wanted, names, source))
    if xml:
        return sorted(find_columns(_listed_labels(xml), names, f"{source} (labels from {xml})"))
    option = re.search(r"(?:^|[\s:])-[Cc]\s+(-?[0-9]{1,9})\b", relation)
    count = int(option[1]) if option else 0
    if abs(count) > len(names):
        raise InputError(f"-C {count} asks for more than the {len(names)} attributes", source)
    places = list(range(len(names)))
    return places[:count] if count >= 0 else places[count:]


def _listed_labels(xml: Path) -> list[str]:
    try:
        elements = list(ElementTree.parse(xml).iter())
    except (ElementTree.ParseError, OSError, LookupError, ValueError) as error:
        raise InputError(f"not a readable list of labels ({error})", xml) from None
    return [e.get("name", "") for e in elements if e.tag.rpartition("}")[2] == "label"]
