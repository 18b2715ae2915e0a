"""The models that `auto` joins. Each is a kind of model, a view of the features, and settings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mlf.auto.ensemble import Ensemble, View, Viewed
from mlf.core.arrays import Floats, Ints
from mlf.decode.support import Support
from mlf.features.selection import divergences
from mlf.features.views import KernelMap, Kind, Rescaled, Standardised, linear_views
from mlf.models.br import ROUGHLY, BinaryRelevance
from mlf.models.crf import PairwiseCRF
from mlf.models.forest import Forest
from mlf.models.neighbours import Neighbours
from mlf.models.tree.stage import BRANCHING, TreeMember, fit_nodes
from mlf.splits.examples import Examples, Fold
from mlf.system.parallel import thread_map
from mlf.system.workers import Workers
from mlf.tuning.penalties import PenaltyGrid
from mlf.tuning.search import Settings, SettingsPath

MOST_TABLE_COLUMNS = 2000  # for the kernel and the forest, which make them dense
FEW_COLUMNS = 200  # so few columns are a table, even if sparse
CRF_STEPS = 20  # of its solver; the many that follow change held-out scores little
SUPERVISED = "supervised tf-idf"


@dataclass(frozen=True)
class Member:
    """How to train one model."""

    model: str
    view: str
    settings: Settings

    @classmethod
    def recorded(cls, name: str, settings: Settings) -> "Member":
        """Return the member of an entry of `AutoClassifier.members_`."""
        model, _, view = name.partition(" on ")
        return cls(model, view, {key: value for key, value in settings.items() if key != "weight"})

    @property
    def name(self) -> str:
        return f"{self.model} on {self.view}"

    def for_more_rows(self, times: float) -> "Member":
        """The best penalty on the mean loss falls about as the root of the number of rows."""
        if "strength" not in self.settings:
            return self
        strength = float(f"{self.settings['strength'] / max(times, 1) ** 0.5:.3g}")
        return replace(self, settings=self.settings | {"strength": strength})


class MemberTrainer:
    """Trains members on the folds of some examples, whose columns are of these `kinds`."""

    def __init__(self, examples: Examples, kinds: Ints, seed: int, n_jobs: int) -> None:
        self.X = X = examples.take(examples.split.whole.train).X
        self.seed, self.n_jobs, self.models = seed, n_jobs, ["br"]
        if examples.split.unknown is None:
            self.models += [
                "neighbours",
                "forest",
                "tree",
                *["crf"] * (examples.split.weights is None),
            ]
        self.linear = linear_views(X, kinds)
        self._views: dict[str, View] = dict(self.linear)
        table = (kinds == Kind.NUMBERS) | (kinds == Kind.CATEGORIES)
        if table.sum() > FEW_COLUMNS and (kinds == Kind.NUMBERS).sum() < table.sum() / 4:
            table = kinds == Kind.NUMBERS
        self.table = Standardised.fit(X, table) if 0 < table.sum() <= MOST_TABLE_COLUMNS else None
        self.has_embeddings = kinds[-1] == Kind.EMBEDDINGS
        if self.has_embeddings:
            self._views["embeddings"] = Standardised.unchanged(kinds == Kind.EMBEDDINGS)

    @property
    def nearness(self) -> Rescaled | Standardised:
        """The view in which rows are compared for the rescorer."""
        return self.table if "standardised" in self.linear and self.table else self._first_view

    @property
    def _first_view(self) -> Rescaled:
        return next(iter(self.linear.values()))

    def possible(self, members: Sequence[Member]) -> list[Member]:
        """Return the members whose view these features have, or else a BR on the first view."""
        views = [*self._views, *(("table", "kernel") if self.table else ())]
        views += [SUPERVISED] * ("tf-idf" in views)
        kept = [each for each in members if each.view in views and each.model in self.models]
        if any(each.model != "neighbours" for each in kept):
            return kept
        grid = PenaltyGrid.of(self._first_view(self.X), None, 0.7, ())
        return [Member("br", views[0], {"strength": grid.first_strength(0.7) / 4, "l1_ratio": 0.7})]

    def view(self, name: str, fold: Fold) -> View:
        """Return the view for a model of this fold. One that sees labels is fitted to the fold."""
        if name == SUPERVISED:
            plain = self.linear["tf-idf"]
            told = divergences(fold.X_train, fold.Y_train)[: len(plain.weights)]
            return replace(plain, weights=plain.weights * np.sqrt(told))
        return self.shared_view(name)

    def shared_view(self, name: str) -> View:
        """Call it before threads need the view, so that it is made once."""
        if name not in self._views:
            assert self.table
            self._views[name] = self.table
            if name == "kernel":
                self._views[name] = view = KernelMap.fit(self.X, self.table, self.seed)
                view.remember(self.X)
        return self._views[name]

    def walk(
        self,
        member: Member,
        fold: Fold,
        path: SettingsPath,
        n_jobs: int,
        start: Viewed | None = None,
    ) -> Iterator[Viewed]:
        """Yield the member's model for each step of `path`, in place of its own settings.

        `start` is a model of the same member, none of whose rows is held out of this fold.
        """
        view, split = self.view(member.view, fold), fold.trained
        X, Y = view(fold.X_train), fold.Y_train
        models: Iterator[object]
        if member.model == "neighbours":
            models = iter([Neighbours.fit(X, split, self.seed)])
        elif member.model == "forest":
            models = iter([Forest.fit(X, Y, self.seed, n_jobs, split.weights)])
        elif member.model == "tree":
            rows, workers = np.arange(len(split)), Workers(n_jobs)
            models = iter([TreeMember(fit_nodes(X, rows, split, BRANCHING, self.seed, workers))])
        elif member.model == "crf":
            models = PairwiseCRF().walk(X, Y, path, n_jobs, CRF_STEPS)
        else:
            begun = start.model.linear if start else None
            models = BinaryRelevance().walk(X, Y, path, n_jobs, split, start=begun, tol=ROUGHLY)
        return (Viewed(view, model) for model in models)

    def train(self, member: Member, folds: Sequence[Fold]) -> list[Viewed]:
        """Threads take folds. Where the folds do not divide evenly, the last ones share them."""
        if member.view != SUPERVISED:
            self.shared_view(member.view)
        n_whole = len(folds) - len(folds) % self.n_jobs

        def train(fold: Fold, n_jobs: int = 1) -> Viewed:
            return next(self.walk(member, fold, [member.settings], n_jobs))

        models = thread_map(train, folds[:n_whole], self.n_jobs)
        return models + [train(fold, self.n_jobs) for fold in folds[n_whole:]]

    def forget(self) -> None:
        """Free what the views remember of the training rows."""
        if isinstance(view := self._views.get("kernel"), KernelMap):
            view.remembered.clear()

    def ensemble(self, models: Sequence[Viewed], weights: Floats | None, fold: Fold) -> Ensemble:
        return Ensemble(list(models), weights, Support.of(fold.Y_train), self.nearness)
