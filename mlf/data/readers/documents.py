"""A folder of documents, as Annif and Maui keep them: NAME.txt, with its labels in NAME.tsv."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
from scipy import sparse

from mlf.core.arrays import Labels
from mlf.data.dataset import Dataset, unknown_rows, whole_cells
from mlf.data.faults import sound
from mlf.data.folders import LABEL_SUFFIXES, shards
from mlf.data.limits import MAX_LINE
from mlf.data.lines import batched, read_lines
from mlf.data.options import ReadOptions
from mlf.errors import InputError


def read_documents(folder: Path, source: str, options: ReadOptions) -> Iterator[Dataset]:
    """Yield batches. A document's id is its name, and its number stands for its line."""
    if not isinstance(folder, Path):
        raise InputError("is a file, but the format documents is that of a folder", source)
    files = {(path.with_suffix(""), path.suffix.lower()): path for path in shards(folder)}
    stems = [stem for stem, suffix in files if suffix == ".txt"]
    texts = (_text(files[stem, ".txt"]) for stem in stems)
    for numbers, batch in batched(enumerate(texts, 1), len):
        own = [stems[number - 1] for number in numbers]
        names = [stem.relative_to(folder).as_posix() for stem in own]
        beside = [[files[s, end] for end in LABEL_SUFFIXES if (s, end) in files] for s in own]
        cells = [json.dumps(_labels(paths[0])) if paths else "" for paths in beside]
        data = Dataset(
            source,
            np.array(numbers),
            *whole_cells(cells),
            sparse.csr_array((len(numbers), 0)),
            texts=sound(batch),
            ids=list(names),
            layout=ReadOptions(partial=options.partial),
            joined=True,
        )
        is_alone = np.array([not paths for paths in beside])
        name = names[is_alone.argmax()]
        data = unknown_rows(data, is_alone, f"{name}.txt has no {name}.tsv or .key with its labels")
        yield replace(
            data, unlabelled=data.unlabelled and InputError(data.unlabelled.cause, source)
        )


def copy(data: Dataset, rows: Labels, file: IO[bytes]) -> None:
    """Write some documents as JSON Lines."""
    part = data.take(rows)
    for row, (name, text) in enumerate(zip(part.ids or (), part.texts or (), strict=True)):
        labels = [part.label_names[label] for label in part.labels[[row]].indices]
        line = json.dumps({"id": name, "text": text, "labels": labels}, ensure_ascii=False)
        file.write(f"{line}\n".encode())


def _text(path: Path) -> str:
    if path.stat().st_size > MAX_LINE:
        raise InputError(f"the document is past the limit of {MAX_LINE:,} bytes", path)
    return "".join(line for _, line in read_lines(path)).strip()


def _labels(path: Path) -> list[str]:
    """Each line is a label. What follows a tab is its name, and a URI stands in angle brackets."""
    firsts = (line.strip().partition("\t")[0].strip() for _, line in read_lines(path))
    return [re.sub(r"^<([^>]*)>.*", r"\1", first) for first in firsts if first]
