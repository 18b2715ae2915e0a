"""The files of one data set, and a digest of them that needs no parsing."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from mlf.data.catalogue.entries import CATALOGUE
from mlf.data.catalogue.fetch import is_fetched
from mlf.data.folders import shards
from mlf.data.load import locate
from mlf.data.readers.arff_header import label_file
from mlf.system.files import reading


@dataclass(frozen=True)
class Source:
    """Each part is an absolute path or a known split, so that any machine can find it.

    With `folds`, the rows of `train` and of any `test` are pooled and cross-validated.
    """

    train: str
    test: str | None
    valid: str | None = None
    folds: int | None = None

    def is_here(self) -> bool:
        """Tell whether it can be read without a download."""
        names = (spec.partition(":")[0] for spec in self._specs())
        return all(name not in CATALOGUE or is_fetched(name) for name in names)

    def size(self) -> int:
        """Return the bytes of the training file."""
        return sum(file.stat().st_size for file in _files(self.train))

    def digest(self) -> str:
        """Return a SHA-256 of the files' bytes, whatever their names."""
        files = [file for spec in self._specs() for file in _files(spec)]
        files += [xml for file in files if (xml := label_file(file))]
        return hashlib.sha256(b"".join(map(file_digest, files))).hexdigest()

    def _specs(self) -> list[str]:
        return [spec for spec in (self.train, self.test, self.valid) if spec]


def _files(spec: str) -> list[Path]:
    return shards(path) if (path := locate(spec)).is_dir() else [path]


def file_digest(path: Path) -> bytes:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
