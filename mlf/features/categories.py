"""Columns that are taken as given: categories, other 0/1 columns, and sparse data."""

from dataclasses import dataclass

import numpy as np

from mlf.core.arrays import Ints, Matrix
from mlf.core.stored import require_indices, stored
from mlf.data.dataset import Dataset, move_columns
from mlf.features.block import FeatureSettings
from mlf.features.inputs import Inputs
from mlf.features.numbers import numeric_columns


@stored("Categories")
@dataclass(frozen=True)
class Categories:
    """A missing value is 0."""

    columns: Ints

    @classmethod
    def fit(cls, rows: Dataset, settings: FeatureSettings) -> "tuple[Categories, Matrix] | None":
        block = cls(np.delete(np.arange(rows.values.shape[1]), numeric_columns(rows)))
        return (block, block(rows)) if len(block.columns) else None

    def __call__(self, rows: Dataset) -> Matrix:
        values, places = rows.values, np.full(rows.values.shape[1], -1)
        places[self.columns] = np.arange(len(self.columns))
        absent = np.isnan(values.data) | (values.data == 0)
        return move_columns(values, np.where(absent, -1, places[values.indices]), len(self.columns))

    def names(self, inputs: Inputs) -> list[str]:
        return np.array(inputs.names(), object)[self.columns].tolist()

    def parts(self) -> dict[str, Ints]:
        return {"categories": np.arange(len(self.columns))}

    def check(self, inputs: Inputs) -> None:
        require_indices("sparse columns", self.columns, inputs.width, None)
