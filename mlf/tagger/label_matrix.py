"""Predictions that know the names of their columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlf.data.tables.label_cells import in_label_order


class LabelMatrix(np.ndarray):
    """An array of rows by `label_names`.

    Taggers that were trained on different rows may know different labels. When their predictions
    are stacked, as by `cross_val_predict`, the columns are matched by name: the result has the
    labels of all, in the order that a tagger of all the rows would give them.
    """

    label_names: tuple[str, ...] | None = None  # None for any array that is derived from one

    @classmethod
    def of(cls, values: Any, names: Sequence[str]) -> Any:
        """Return sparse `values` as they are."""
        if not isinstance(values, np.ndarray):
            return values
        matrix = values.view(cls)
        matrix.label_names = tuple(names)
        return matrix

    def __reduce__(self) -> Any:
        return LabelMatrix.of, (np.asarray(self), self.label_names or ())

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        stacks_rows = function in (np.concatenate, np.vstack) and not args[1:]
        if stacks_rows and not kwargs.get("axis"):
            names = [getattr(part, "label_names", None) for part in args[0]]
            if all(names) and len(set(names)) > 1:
                args = (_aligned(args[0]),)
        return super().__array_function__(function, types, args, kwargs)


def _aligned(parts: Sequence[LabelMatrix]) -> list[Any]:
    names = in_label_order({name for part in parts for name in part.label_names or ()})
    places = {name: place for place, name in enumerate(names)}
    aligned = [np.zeros((len(part), len(names)), part.dtype) for part in parts]
    for whole, part in zip(aligned, parts, strict=True):
        whole[:, [places[name] for name in part.label_names or ()]] = part
    return aligned
