"""A cell: the stored result of one method on one data set with one seed."""

import base64
import hashlib
import json
import zlib
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, model_validator

from mlf.arrays import Ints
from mlf.data.limits import MAX_ROWS
from mlf.experiments.plan import FORMAT_VERSION
from mlf.plain import plain

Finite = Annotated[float, Field(allow_inf_nan=False)]
Bins = list[tuple[int, Finite, int]]  # of each bin: cases, their probabilities' sum, and hits


class Rows(BaseModel):
    """Each test row's hits, true labels and predicted labels, in about a byte a row."""

    count: Annotated[int, Field(gt=0, le=MAX_ROWS)]
    kinds: list[tuple[int, int, int]]
    codes: str  # each row's place in `kinds`: little-endian integers, zlib, base 64

    @classmethod
    def pack(cls, counts: Ints) -> "Rows":
        kinds, codes = np.unique(counts, axis=0, return_inverse=True)
        packed = zlib.compress(codes.astype(_code_type(len(kinds))).tobytes(), 9)
        return cls(count=len(counts), kinds=kinds.tolist(), codes=base64.b64encode(packed).decode())

    def unpack(self) -> Ints:
        """Return rows by (hits, true, predicted)."""
        return np.array(self.kinds)[self._codes()]

    def _codes(self) -> Ints:
        kind = _code_type(len(self.kinds))
        raw = zlib.decompressobj().decompress(base64.b64decode(self.codes), self.count * 4)
        return np.frombuffer(raw, kind)

    @model_validator(mode="after")
    def _check(self) -> "Rows":
        try:
            codes = self._codes()
        except zlib.error as error:
            raise ValueError(str(error)) from None
        if len(codes) != self.count or codes.max() >= len(self.kinds):
            raise ValueError("the codes do not fit the count and the kinds")
        return self


class Cost(BaseModel):
    """Seconds. Training includes tuning, and is that of all `shared_by` cells together."""

    train: Finite
    train_cpu: Finite
    predict: Finite
    shared_by: int
    threads: int
    hardware: str


class Size(BaseModel):
    """The weights of a linear model. `bytes` is what they take in sparse form, uncompressed."""

    weights: int
    features: int
    bytes: int


class Reliability(BaseModel):
    """The marginals by set size on the test rows, before and after calibration."""

    before: Bins
    after: Bins


class Trace(BaseModel):
    """Micro-F after each step of the retraining loop, on the training and the test rows."""

    beta: Finite
    labels: Annotated[int, Field(gt=0)]
    train: Annotated[list[Finite], Field(min_length=1)]
    test: Annotated[list[Finite], Field(min_length=1)]


class Cell(BaseModel):
    """docs/experiments.md describes the fields."""

    format_version: int = FORMAT_VERSION
    mlf_version: str
    dataset: str
    data_digest: str
    settings: dict[str, Any]
    seed: int
    revision: int
    scores: dict[str, Finite]
    chosen: dict[str, Any] = {}
    time: Cost
    size: Size | None = None
    rows: Rows | None = None
    reliability: Reliability | None = None
    trace: Trace | None = None


def cell_key(data_digest: str, settings: dict[str, Any], seed: int, revision: int) -> str:
    """Return the name of a cell. It changes with all that the result depends on."""
    identity = json.dumps([data_digest, plain(settings), seed, revision], sort_keys=True)
    return hashlib.sha256(identity.encode()).hexdigest()[:20]


def _code_type(n_kinds: int) -> str:
    return "<u1" if n_kinds <= 2**8 else "<u4"
