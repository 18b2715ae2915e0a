"""A conditional random field over the label sets seen in training."""

from collections.abc import Iterator

from mlf.auto.facts import Facts
from mlf.auto.members.base import BEST, Member, Task, Trial
from mlf.decode.protocols import Conditional
from mlf.models.crf import PairwiseCRF
from mlf.tuning.search import SettingsPath

N_STEPS = 20  # of its solver; the many that follow change held-out scores little


class ConditionalRandomField(Member):
    name = "crf"
    cost = 8.0

    def suits(self, facts: Facts) -> bool:
        return super().suits(facts) and not facts.is_weighted

    def trials(self, facts: Facts) -> list[Trial]:
        return [Trial(self, BEST)] if facts.is_pooled and not facts.trees_pay else []

    def walk(self, task: Task, path: SettingsPath) -> Iterator[Conditional]:
        return PairwiseCRF().walk(task.X, task.split.Y, path, task.n_jobs, N_STEPS)
