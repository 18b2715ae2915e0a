"""A folder as data: Parquet shards, or documents with their labels in files beside them."""

import re
from pathlib import Path

from mlf.data.formats import with_magic, with_suffix
from mlf.errors import InputError
from mlf.system.files import reading

LABEL_SUFFIXES = (".tsv", ".key", ".labels", ".lab")  # of several, the first counts

# Such tables keep the files of deleted rows, and only their log says which are live.
_TABLE_LOGS = {
    "_delta_log": "a Delta Lake",
    ".hoodie": "a Hudi",
    "metadata/*.metadata.json": "an Iceberg",
}


def folder_format(folder: Path) -> str:
    return "parquet" if any(map(_is_parquet, _visible(folder))) else "documents"


def shards(folder: Path) -> list[Path]:
    """Return the files that hold a folder's rows, in the order of their numbers.

    `pyarrow.dataset` would put part 10 before part 2, and read a partition zip=01234 as a number.
    """
    for pattern, kind in _TABLE_LOGS.items():
        is_part = any(any(above.glob(pattern)) for above in folder.resolve().parents[:2])
        if is_part or any(folder.rglob(pattern)):
            cause = f"holds {kind} table, whose files include deleted rows"
            raise InputError(f"{cause}; export its rows to a Parquet file", folder)
    files = _visible(folder)
    found = list(filter(_is_parquet, files))
    if not found and any(path.suffix.lower() == ".txt" for path in files):
        found = [path for path in files if path.suffix.lower() in (".txt", *LABEL_SUFFIXES)]
    if not found:
        raise InputError("is a folder without Parquet files or .txt documents; name a file", folder)
    return sorted(found, key=lambda path: re.sub("[0-9]+", lambda n: n[0].zfill(20), str(path)))


def _visible(folder: Path) -> list[Path]:
    """As Spark and Arrow have it, a name that starts with _ or . holds no rows."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path for path in files if not any(p[0] in "_." for p in path.relative_to(folder).parts)]


def _is_parquet(path: Path) -> bool:
    if named := with_suffix(path.suffix):
        return named == ["parquet"]
    if path.suffix.lower() in (".txt", *LABEL_SUFFIXES):
        return False
    with reading(path), path.open("rb") as file:
        return with_magic(file.read(4)) == ["parquet"]
