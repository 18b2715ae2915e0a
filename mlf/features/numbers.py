"""Dense numeric columns, standardised."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Matrix
from mlf.core.stored import require, require_indices, require_shape, stored
from mlf.data.dataset import Dataset
from mlf.data.limits import MAX_VALUE
from mlf.features.block import FeatureSettings
from mlf.features.inputs import Inputs


def is_mostly_filled(values: Matrix) -> bool:
    return bool(values.nnz > values.shape[0] * values.shape[1] / 2)


def numeric_columns(rows: Dataset) -> Ints:
    """Return the columns that hold more than 0 and 1, unless the data are sparse."""
    values = rows.values
    if not (rows.dense or is_mostly_filled(values)):
        return np.zeros(0, np.intp)
    return np.flatnonzero(np.bincount(values.indices[(values.data != 1) & ~np.isnan(values.data)]))


@stored("Numbers")
@dataclass(frozen=True)
class Numbers:
    """A missing value is its column's mean."""

    columns: Ints
    mean: Floats
    scale: Floats
    standardize: bool

    @classmethod
    def fit(cls, rows: Dataset, settings: FeatureSettings) -> "tuple[Numbers, Matrix] | None":
        columns = numeric_columns(rows)
        if not len(columns):
            return None
        values = np.ma.masked_invalid(rows.values[:, columns].toarray())
        mean, spread = values.mean(axis=0).filled(0), values.std(axis=0).filled(0)
        scale = np.where(spread > 1e-12 * np.abs(mean), spread, 1.0)
        block = cls(columns, mean, scale, bool(settings.standardize))
        return block, block(rows)

    def __call__(self, rows: Dataset) -> Matrix:
        values = rows.values[:, self.columns].toarray()
        values = np.where(np.isnan(values), self.mean, values)
        if self.standardize:
            values = np.clip((values - self.mean) / self.scale, -MAX_VALUE, MAX_VALUE)
        return sparse.csr_array(values)

    def names(self, inputs: Inputs) -> list[str]:
        return np.array(inputs.names(), object)[self.columns].tolist()

    def parts(self) -> dict[str, Ints]:
        return {"numbers": np.arange(len(self.columns))}

    def check(self, inputs: Inputs) -> None:
        require_indices("numeric columns", self.columns, inputs.width, None)
        require_shape("means", self.mean, len(self.columns))
        require_shape("scales", self.scale, len(self.columns))
        require((self.scale > 0).all(), "a column's scale is not above 0")
