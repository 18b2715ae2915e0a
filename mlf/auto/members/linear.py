"""Binary relevance: one elastic-net logistic regression for each label."""

from collections.abc import Iterator

from mlf.auto.facts import Facts
from mlf.auto.members.base import Member, Task, Trial
from mlf.auto.views import EMBEDDINGS, KERNEL, OTHER_VIEWS, SUPERVISED
from mlf.models.br import ROUGHLY, BinaryRelevance, Regressions
from mlf.tuning.search import SettingsPath


class Linear(Member):
    name = "br"
    cost = 1.5
    has_penalty = True

    def suits(self, facts: Facts) -> bool:
        return facts.n_rows > 0 and not facts.is_sparse

    def trials(self, facts: Facts) -> list[Trial]:
        """The best penalty lies about as far down its path for all rescalings of the features."""
        first, *others = (view for view in facts.views if view not in OTHER_VIEWS)
        if not facts.has_folds:
            return [Trial(self, first)]
        dense = [view for view in (EMBEDDINGS, KERNEL) if view in facts.views]
        on_dense = [Trial(self, view, {"l1_ratio": 0.0}, is_raced=True) for view in dense]
        if facts.trees_pay:
            return [trial for trial in on_dense if trial.view == EMBEDDINGS]
        l1_ratio = 0.7 if first == "tf-idf" else 0.3
        trials = [Trial(self, first, {"l1_ratio": l1_ratio}, is_raced=True)]
        if SUPERVISED in facts.views:
            trials.append(Trial(self, SUPERVISED, {"l1_ratio": 0.2}))
        trials += [Trial(self, view, {"l1_ratio": 0.7}) for view in others]
        return trials + on_dense

    def walk(self, task: Task, path: SettingsPath) -> Iterator[Regressions]:
        start = task.start.linear if task.start else None
        return BinaryRelevance().walk(
            task.X, task.split.Y, path, task.n_jobs, task.split, start=start, tol=ROUGHLY
        )
