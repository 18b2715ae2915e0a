"""What a member is asked: whether it suits the data, where to try it, and to be fitted."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

from mlf.auto.facts import Facts
from mlf.auto.views import KERNEL
from mlf.core.meanings import Meanings
from mlf.decode.protocols import Conditional
from mlf.splits.split import Split
from mlf.tuning.search import SettingsPath

KERNEL_COST = 20  # times a fit to sparse features
BEST = "the best"  # stands for the view, with its settings, on which BR does best


class Task(NamedTuple):
    """A fold's training rows, as a view shows them.

    `start` is a model of the same trial, none of whose rows is held out of this fold.
    """

    X: Any
    split: Split
    meanings: Meanings
    seed: int
    n_jobs: int
    scheduler: str | None = None
    start: Any = None


@dataclass(frozen=True)
class Member:
    """A kind of model. A subclass writes `trials` and `fit`.

    What it fits is a `@stored` dataclass with `width`, `given` and `check`. If it suits a sparse
    plan, that has `shortlist` too.
    """

    name: ClassVar[str]
    cost: ClassVar[float] = 1.0  # of one fit, in fits of BR; roughly
    has_penalty: ClassVar[bool] = False  # an elastic net's, which a search must find
    stands_alone: ClassVar[bool] = True  # whether it can be a model's only member

    def suits(self, facts: Facts) -> bool:
        """Return whether it can be trained on such data at all."""
        return facts.has_folds and not facts.is_sparse and not facts.is_partial

    def trials(self, facts: Facts) -> "list[Trial]":
        """Return the views, with settings, on which it is worth trying."""
        raise NotImplementedError

    def fit(self, task: Task, settings: Mapping[str, Any]) -> Conditional:
        raise NotImplementedError

    def walk(self, task: Task, path: SettingsPath) -> Iterator[Conditional]:
        """Yield the model for each step of a path. Write it to start each fit from the last."""
        return (self.fit(task, settings) for settings in path)


@dataclass(frozen=True)
class Trial:
    """A member on a view.

    If it `is_raced`, a search follows its path of penalties. Any other with a penalty takes the
    place on its own path that the first trial's best had. `weight` is its share of the vote.
    """

    member: Member
    view: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    is_raced: bool = False
    weight: float = 1.0

    @classmethod
    def recorded(cls, member: Member, view: str, record: Mapping[str, Any]) -> "Trial":
        """Undo `record`."""
        settings = {key: value for key, value in record.items() if key != "weight"}
        return cls(member, view, settings, weight=record.get("weight", 1.0) + 1e-9)

    def record(self) -> dict[str, Any]:
        return {"weight": round(self.weight, 3), **self.settings}

    @property
    def name(self) -> str:
        return f"{self.member.name} on {self.view}"

    @property
    def cost(self) -> float:
        return self.member.cost * (KERNEL_COST if self.view == KERNEL else 1)

    def for_more_rows(self, times: float) -> "Trial":
        """The best penalty on the mean loss falls about as the root of the number of rows."""
        if "strength" not in self.settings:
            return self
        strength = float(f"{self.settings['strength'] / max(times, 1) ** 0.5:.3g}")
        return replace(self, settings={**self.settings, "strength": strength})
