"""Making the training and test files of the data sets that are not published as such."""

import csv
import hashlib
import json
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np

from mlf.data.copying import divide_lines, random_fifth
from mlf.data.lines import read_lines, write_text
from mlf.data.readers.arff_header import read_header
from mlf.errors import InputError

Row: TypeAlias = tuple[str, str, list[str]]  # id, text, labels

MAX_UNPACKED = 2**28  # bytes; the largest known archive holds a ninth of this


def members(archive: Path) -> dict[str, bytes]:
    """Return an archive's regular files, by their path below its top folder."""
    found: dict[str, bytes] = {}
    total = 0

    def check(size: int) -> None:
        nonlocal total
        total += size
        if total > MAX_UNPACKED:
            raise InputError("it unpacks to far more than the data set holds")

    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as packed:
            for info in packed.infolist():
                check(info.file_size)
                if not info.is_dir():
                    found[info.filename] = packed.read(info)
    else:
        with tarfile.open(archive, "r:gz") as tar:
            for member in tar:
                check(member.size)
                if member.isfile() and (file := tar.extractfile(member)):
                    found[member.name] = file.read()
    return {name.removeprefix("./").partition("/")[2]: data for name, data in found.items()}


def content_digest(archive: Path) -> str:
    """Return a SHA-256 that does not depend on how the archive was packed."""
    files = sorted(members(archive).items())
    lines = (f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in files)
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def _ohsumed(archive: Path, stem: Path) -> None:
    """Merge the copies that each category's folder holds of an abstract; test on a fifth."""
    texts, labels = {}, dict[str, set[str]]()
    for path, text in sorted(members(archive).items()):
        _, category, name = path.split("/")
        texts[name] = text.decode("latin-1")
        labels.setdefault(name, set()).add(category)
    names = np.array(sorted(texts))
    test = random_fifth(len(names))
    for split, chosen in (("train", names[~test]), ("test", names[test])):
        _write_texts(stem, split, ((n, texts[n], sorted(labels[n])) for n in chosen.tolist()))


def _reuters(archive: Path, stem: Path) -> None:
    files = members(archive)
    rows = [line.split() for line in files["cats.txt"].decode().splitlines() if line.strip()]
    for split, folder in (("train", "training/"), ("test", "test/")):
        chosen = (row for row in rows if row[0].startswith(folder))
        _write_texts(stem, split, ((n, files[n].decode("latin-1"), ls) for n, *ls in chosen))


def _write_texts(stem: Path, split: str, rows: Iterable[Row]) -> None:
    with open(f"{stem}-{split}.jsonl", "a", encoding="utf-8") as file:
        for name, text, labels in rows:
            file.write(json.dumps({"id": name, "text": text, "labels": labels}) + "\n")


def _rewrite(parse: Callable[[IO[str]], Iterable[Row]], file: Path, stem: Path) -> None:
    """Replace a split's file by one that needs no reading options."""
    with file.open(encoding="utf-8", newline="") as text:
        rows = list(parse(text))
    file.unlink()
    _write_texts(stem, file.stem.rpartition("-")[2], rows)


def _goemotions(file: IO[str]) -> Iterable[Row]:
    rows = csv.reader(file, delimiter="\t")
    return ((name, text, labels.split(",")) for text, labels, name in rows)


def _hoc(file: IO[str]) -> Iterable[Row]:
    for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
        yield row["pmid"], row["text"], [name for name in row["labels"].split(";") if name]


def _brighter(file: IO[str]) -> Iterable[Row]:
    for row in csv.DictReader(file):
        yield row.pop("id"), row.pop("text"), [name for name, flag in row.items() if flag == "1"]


def _nlupp(file: Path, stem: Path) -> None:
    """Add a fold to its split: the first ten are for training."""
    fold = int(file.stem.rpartition("fold")[2])
    records = enumerate(json.loads(file.read_bytes()))
    rows = ((f"{fold}-{at}", row["text"], row.get("intents", [])) for at, row in records)
    _write_texts(stem, "train" if fold < 10 else "test", rows)
    file.unlink()


def _split_arff(whole: Path, stem: Path, *, given: bool) -> None:
    """Divide where MEKA's -split says, or else test on a random fifth."""
    lines = read_lines(whole)
    relation, _ = read_header(lines, str(whole))
    starts = [number for number, line in lines if line.strip() and not line.startswith("%")]
    if given:
        test = np.arange(len(starts)) >= int(re.findall(r"-split ([0-9]+)", relation)[0])
    else:
        test = random_fifth(len(starts))
    with write_text(f"{stem}-train.arff") as train, write_text(f"{stem}-test.arff") as other:
        divide_lines(str(whole), "arff", starts, test, [train, other])


# Each takes the fetched file and the path that its outputs start with.
PREPARE: dict[str, Callable[[Path, Path], None]] = {
    "ohsumed": _ohsumed,
    "reuters": _reuters,
    "goemotions": partial(_rewrite, _goemotions),
    "hoc": partial(_rewrite, _hoc),
    "brighter": partial(_rewrite, _brighter),
    "nlupp": _nlupp,
    "meka-split": lambda whole, stem: _split_arff(whole, stem, given=True),
    "random-split": lambda whole, stem: _split_arff(whole, stem, given=False),
}
