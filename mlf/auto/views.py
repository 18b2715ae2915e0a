"""The forms of the inputs that members are trained on, by name."""

from dataclasses import replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from mlf.auto.ensemble import View, Viewed
from mlf.core.named_inputs import matrix_of
from mlf.features.selection import divergences
from mlf.features.views import (
    KernelMap,
    Kind,
    Rescaled,
    Standardised,
    column_kinds,
    linear_views,
    plain_view,
)
from mlf.solvers.prototypes import group_means
from mlf.splits.examples import Examples, Fold
from mlf.splits.split import Split

# The views beside those of `linear_views`. docs/auto.md describes them all.
SUPERVISED, PLAIN, TABLE, KERNEL = "supervised tf-idf", "plain", "table", "kernel"
EMBEDDINGS, FEATURES = "embeddings", "features"  # these two inputs as they are
OTHER_VIEWS = (SUPERVISED, PLAIN, TABLE, KERNEL, EMBEDDINGS, FEATURES)

MOST_TABLE_COLUMNS = 2000  # for the kernel and the forest, which make them dense
FEW_COLUMNS = 200  # so few columns are a table, even if sparse


class Views:
    """The views of some examples. Those that see no label are shared by all folds."""

    def __init__(self, examples: Examples, seed: int) -> None:
        trained = examples.take(examples.split.whole.train)
        self.X, self.groups, self.seed = matrix_of(trained.X), trained.split.members, seed
        self.kinds = column_kinds(self.X, examples.blocks)
        self.linear = linear_views(self.X, self.kinds)
        self._by_fold: WeakKeyDictionary[Split, Rescaled] = WeakKeyDictionary()
        self.has_embeddings = getattr(examples.X, "embeddings", None) is not None

    @property
    def names(self) -> tuple[str, ...]:
        names = [*self.linear, PLAIN, FEATURES]
        if "tf-idf" in self.linear:
            names.append(SUPERVISED)
        if self.has_embeddings:
            names.append(EMBEDDINGS)
        if self._table:
            names += [TABLE, KERNEL]
        return tuple(names)

    def fit(self, name: str, fold: Fold) -> Viewed:
        """Return the view for a model of this fold, as yet without the model."""
        if name == EMBEDDINGS:
            return Viewed(None, None, "embeddings")
        if name == SUPERVISED:
            return Viewed(self._supervised(fold), None)
        return Viewed(self.shared(name), None)

    def _supervised(self, fold: Fold) -> Rescaled:
        if fold.trained not in self._by_fold:
            plain = self.linear["tf-idf"]
            telling = divergences(matrix_of(fold.X_train), fold.Y_train)
            self._by_fold[fold.trained] = replace(plain, weights=plain.weights * np.sqrt(telling))
        return self._by_fold[fold.trained]

    def shared(self, name: str) -> View | None:
        """Call it before threads need the view, so that it is made once."""
        if name == PLAIN:
            return self._plain
        if name == KERNEL:
            return self._kernel
        return self._table if name == TABLE else self.linear.get(name)

    def nearness(self, is_sparse: bool) -> Rescaled | Standardised:
        """Return the view in which rows are compared for the rescorer."""
        if is_sparse:
            return self._plain
        if "standardised" in self.linear and self._table:
            return self._table
        return next(iter(self.linear.values()))

    def forget(self) -> None:
        """Free what the views remember of the training rows."""
        if "_kernel" in vars(self):
            self._kernel.remembered.clear()

    @cached_property
    def _plain(self) -> Rescaled:
        return plain_view(self.X, self.kinds)

    @cached_property
    def _table(self) -> Standardised | None:
        is_number = self.kinds == Kind.NUMBERS
        chosen = is_number | (self.kinds == Kind.CATEGORIES)
        if chosen.sum() > FEW_COLUMNS and is_number.sum() < chosen.sum() / 4:
            chosen = is_number
        return Standardised.fit(self.X, chosen) if 0 < chosen.sum() <= MOST_TABLE_COLUMNS else None

    @cached_property
    def _kernel(self) -> KernelMap:
        assert self._table
        means, spread = group_means(self._table(self.X), self.groups, self.seed)
        view = KernelMap.around(means, spread, self._table, self.X.shape[0], self.seed)
        view.remember(self.X)
        return view
