"""Matching each row against the labels' names and descriptions, which needs no rows.

Where there are folds, the second stage weighs the same matches as evidence.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from mlf.auto.ensemble import Shortlist
from mlf.auto.facts import Facts
from mlf.auto.members.base import Member, Task, Trial
from mlf.auto.views import FEATURES
from mlf.core.arrays import Matrix, log_odds
from mlf.core.stored import stored
from mlf.decode.candidates import Candidates
from mlf.decode.joints.independent import Independent
from mlf.second_stage.evidence.base import Sizes, TrainingRows
from mlf.second_stage.evidence.label_text import LabelText


@stored("Matches")
@dataclass(frozen=True)
class Matches:
    text: LabelText

    @property
    def width(self) -> int:
        return len(self.text.rowless)

    def given(self, X: Matrix) -> Independent:
        return Independent(log_odds(self.shortlist(X, 0).proba.toarray()))

    def shortlist(self, X: Matrix, n_places: int) -> Shortlist:
        labels, proba = self.text.suggest(X)
        return Shortlist.of(Candidates(labels, self.width), proba, log_odds(proba))

    def check(self, n_features: int, n_labels: int) -> None:
        self.text.check(Sizes(n_features, 0, n_labels))


class LabelMatching(Member):
    name = "label text"

    def suits(self, facts: Facts) -> bool:
        return facts.has_label_text and not facts.has_folds

    def trials(self, facts: Facts) -> list[Trial]:
        return [Trial(self, FEATURES)]

    def fit(self, task: Task, settings: Mapping[str, Any]) -> Matches:
        text = LabelText.fit(TrainingRows(task.X, None, task.split, task.meanings))
        assert text
        return Matches(text)
