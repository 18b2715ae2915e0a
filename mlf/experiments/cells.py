"""A cell: the stored result of one method on one data set with one seed."""

import base64
import hashlib
import json
import zlib
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, model_validator
from scipy import sparse

from mlf.config.registry import revision
from mlf.core.arrays import Ints, Matrix
from mlf.core.plain import plain
from mlf.data.limits import MAX_ROWS
from mlf.experiments.plan import FORMAT_VERSION
from mlf.measures.sets import counts

Finite = Annotated[float, Field(allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
Bins = list[tuple[int, Finite, int]]  # of each bin: cases, their probabilities' sum, and hits


class Rows(BaseModel):
    """Each test row's hits, true labels and predicted labels: how many, and which.

    `codes` and `labels` are little-endian integers, zlib, base 64.
    """

    count: Annotated[int, Field(gt=0, le=MAX_ROWS)]
    kinds: list[tuple[Count, Count, Count]]
    codes: str  # each row's place in `kinds`
    width: Annotated[int, Field(gt=0, lt=2**31)]  # the number of labels
    labels: str | None = None  # the true ones row by row, then the predicted ones

    @classmethod
    def of(cls, truth: Matrix, predicted: Matrix) -> "Rows":
        kinds, codes = np.unique(np.c_[counts(truth, predicted, 1)], axis=0, return_inverse=True)
        labels = np.concatenate([each.nonzero()[1] for each in (truth, predicted)])
        return cls(
            count=truth.shape[0],
            kinds=kinds.tolist(),
            codes=_pack(codes, len(kinds)),
            width=truth.shape[1],
            labels=_pack(labels, truth.shape[1]),
        )

    def unpack(self) -> Ints:
        """Return rows by (hits, true, predicted)."""
        return np.array(self.kinds)[unpacked(self.codes, len(self.kinds), self.count)]

    def matrices(self) -> tuple[Matrix, Matrix] | None:
        """Return the truth and the predictions. None if only their counts were stored."""
        if self.labels is None:
            return None
        ends = np.r_[0, self.unpack()[:, 1:].T.cumsum()]
        labels = unpacked(self.labels, self.width, int(ends[-1])).astype(np.int32)
        parts = np.ones(len(labels), bool), labels, ends
        both = sparse.csr_array(parts, shape=(2 * self.count, self.width))
        return both[: self.count], both[self.count :]

    @model_validator(mode="after")
    def _check(self) -> "Rows":
        counts = self.unpack()
        if self.labels is not None:
            unpacked(self.labels, self.width, int(counts[:, 1:].sum()))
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
    fold: tuple[int, int] | None = None
    inputs_digest: str | None = None
    scores: dict[str, Finite]
    chosen: dict[str, Any] = {}
    time: Cost
    size: Size | None = None
    rows: Rows | None = None
    reliability: Reliability | None = None
    trace: Trace | None = None

    @model_validator(mode="after")
    def _check(self) -> "Cell":
        if not isinstance(self.settings.get("model"), str):
            raise ValueError("the settings name no model")
        return self

    @property
    def is_outdated(self) -> bool:
        """Whether the results of its method have changed since it was computed."""
        return self.revision < revision(self.settings)

    @property
    def test_set(self) -> tuple[str, int, int]:
        """What cells with the same test rows share: the data, and any folds' seed and number."""
        return self.data_digest, *((self.seed, self.fold[0]) if self.fold else (0, 0))


def cell_key(
    data_digest: str, settings: dict[str, Any], seed: int, revision: int, **more: Any
) -> str:
    """Return the name of a cell. It changes with all that the result depends on."""
    settings = plain(settings)
    has_effect = settings.get("decode", "gfm") in ("gfm", "threshold")
    if settings.get("support") == "auto" or not has_effect:  # as if it had not been given
        settings = {key: value for key, value in settings.items() if key != "support"}
    parts = [data_digest, settings, seed, revision]
    parts += [[name, value] for name, value in sorted(more.items()) if value is not None]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def _number_type(limit: int) -> np.dtype[Any]:
    return np.dtype("<u1" if limit <= 2**8 else "<u4")


def _pack(numbers: Ints, limit: int) -> str:
    packed = zlib.compress(numbers.astype(_number_type(limit)).tobytes(), 9)
    return base64.b64encode(packed).decode()


def unpacked(text: str, limit: int, count: int) -> Ints:
    """Return `count` numbers below `limit`, or raise ValueError."""
    try:
        raw = zlib.decompressobj().decompress(base64.b64decode(text), 4 * count + 4)
    except zlib.error as error:
        raise ValueError(str(error)) from None
    numbers = np.frombuffer(raw, _number_type(limit))
    if len(numbers) != count or (numbers >= limit).any():
        raise ValueError("the numbers do not fit their count and limit")
    return numbers
