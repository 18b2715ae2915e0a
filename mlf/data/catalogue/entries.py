"""The known data sets, as catalogue.toml lists them."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files


@dataclass(frozen=True)
class Source:
    """One file of a data set: where it is, and how to know it."""

    mirror: str
    sha256: str | None = None
    url: str | None = None
    public_sha256: str | None = None
    content: str | None = None
    rows: int | None = None


@dataclass(frozen=True)
class Entry:
    """A data set. `files` are keyed by their role; `prepare` names a step that makes the splits."""

    about: str
    credit: str
    files: dict[str, Source]
    prepare: str | None = None
    splits: Sequence[str] = ("train", "test")


def _read() -> dict[str, Entry]:
    entries = tomllib.loads((files("mlf.data.catalogue") / "catalogue.toml").read_text("utf-8"))
    for entry in entries.values():
        entry["files"] = {role: Source(**source) for role, source in entry["files"].items()}
    return {name: Entry(**entry) for name, entry in entries.items()}


CATALOGUE = _read()
