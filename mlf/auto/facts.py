"""What a plan is made from: the user's request, and a few facts about the data and the machine."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlf.core.arrays import MANY_LABELS
from mlf.core.named_inputs import NamedInputs
from mlf.decode.support import Support
from mlf.models.tree.shape import BRANCHING, SPARE
from mlf.splits.examples import Examples
from mlf.splits.split import N_FOLDS, Role, Split
from mlf.tuning.goals import RARELY_KNOWN

TREE_SAVING = 3  # trees stand in for BR where they are so many times less work


@dataclass(frozen=True, kw_only=True)
class Request:
    """The settings of one training. Those of `AutoClassifier` have its names.

    Attributes
    ----------
    recorded, half_life
        Another model's members, to train in place of a search, and how fast its old rows faded.
    tree
        The settings of a label tree that is to be the only member.
    """

    support: str = "auto"
    budget: float | None = None
    encoder: str | None = None
    fine_tune: bool | None = None
    epochs: float | None = None
    device: str | None = None
    recorded: Mapping[str, Any] | None = None
    half_life: float | None = None
    tree: Mapping[str, int] | None = None
    out_of_fold: bool = False
    scheduler: str | None = None
    seed: int = 0
    n_jobs: int = 1

    def is_sparse(self, n_labels: int) -> bool:
        """Whether each member is to score only a shortlist of labels for each row."""
        if self.tree is not None:
            return True
        # A support and a fine-tuned head score every label.
        return n_labels > MANY_LABELS and self.support != "on" and not self.fine_tune


@dataclass(frozen=True, kw_only=True)
class EncoderFacts:
    """What one fine-tuning on all rows costs, in floating-point `operations` and in `seconds`.

    It `is_tied` if the labels' texts can stand for the head. Seconds are timed only under a budget.
    """

    operations: float = 0.0
    seconds: float = 0.0
    least_seconds: float = 0.0
    has_gpu: bool = False
    is_tied: bool = False


@dataclass(frozen=True, kw_only=True)
class Facts:
    """Nothing here is learnt, so a plan can be made, and tested, without training.

    Attributes
    ----------
    n_rows
        The rows that may be held out. Label text and validation rows do not count.
    views
        The names of the forms of the features that there are, the likeliest to win first.
    known_share
        The share of the rows whose label set another row has too.
    encoder
        None if there is none, or if the budget has left it out.
    fit_seconds, seconds_left
        Under a budget: what the first member takes on all rows, and the time that remains.
    """

    request: Request
    n_rows: int
    n_labels: int
    labels_a_row: float = 1.0
    views: tuple[str, ...] = ()
    known_share: float = 1.0
    is_partial: bool = False
    is_weighted: bool = False
    has_label_text: bool = False
    has_other_columns: bool = False
    has_tokens: bool = False
    encoder: EncoderFacts | None = None
    fit_seconds: float = 0.0
    seconds_left: float = math.inf

    @classmethod
    def of(cls, examples: Examples, request: Request, views: tuple[str, ...] = ()) -> "Facts":
        split, texts = examples.split, examples.meanings.texts
        rows = split.take(split.having(Role.EITHER))
        return cls(
            request=request,
            n_rows=len(rows),
            n_labels=split.Y.shape[1],
            labels_a_row=rows.Y.nnz / max(1, len(rows)),
            views=views,
            known_share=_known_share(rows),
            is_partial=split.unknown is not None,
            is_weighted=split.weights is not None,
            has_label_text=texts is not None,
            has_other_columns=not set(examples.blocks) <= {"words", "pairs", "characters"},
            has_tokens=isinstance(examples.X, NamedInputs),
        )

    @property
    def has_folds(self) -> bool:
        return self.n_rows >= N_FOLDS

    @property
    def is_sparse(self) -> bool:
        return self.request.is_sparse(self.n_labels)

    @property
    def trees_pay(self) -> bool:
        """Whether label trees should stand in for BR, by the regressions that a row trains."""
        leaves = BRANCHING / SPARE  # under one cluster
        n_regressions = self.n_labels / leaves + self.labels_a_row * leaves
        is_less_work = self.n_labels > max(BRANCHING, TREE_SAVING * n_regressions)
        return self.is_sparse or (is_less_work and self.views[:1] == ("tf-idf",))

    @property
    def is_pooled(self) -> bool:
        """Whether the members get a pool: a distribution over the label sets of training."""
        if self.request.support != "auto":
            return self.request.support == "on"
        if self.is_partial or self.trees_pay or not self.has_folds:
            return False
        return self.known_share > RARELY_KNOWN


def _known_share(rows: Split) -> float:
    """Good and Turing's estimate, from one row of each group."""
    if not len(rows):
        return 0.0
    firsts = np.unique(rows.members, return_index=True)[1]
    counts = Support.of(rows.Y[firsts]).counts
    return 1 - float((counts == 1).sum()) / len(firsts)
