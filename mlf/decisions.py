"""What a classifier answers for some rows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import sparse

from mlf.arrays import Floats, LabelSets, Matrix


@dataclass
class Decisions:
    """Predicted label sets; from GFM their expected F; on request each label's score.

    A model that scores only some labels of each row gives sparse scores.
    """

    labels: LabelSets
    expected_f: Floats | None = None
    scores: Matrix | None = None

    def __post_init__(self) -> None:
        self.labels = sparse.csr_array(self.labels, dtype=bool)

    @classmethod
    def join(cls, parts: Sequence["Decisions"]) -> "Decisions":
        """Return the rows of all parts."""
        if len(parts) == 1:
            return parts[0]
        return cls(*(_stack([getattr(part, f.name) for part in parts]) for f in fields(cls)))


def _stack(parts: list[Any]) -> Any:
    if parts[0] is None:
        return None
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
