"""What a classifier answers for some rows."""

from dataclasses import dataclass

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
