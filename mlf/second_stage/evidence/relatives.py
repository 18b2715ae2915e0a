"""How likely a label's parent, children, siblings and rivals are."""

from dataclasses import dataclass

import numpy as np

from mlf.core.arrays import Floats, Ints, Matrix, log_odds
from mlf.core.label_rules import LabelRules
from mlf.core.stored import stored
from mlf.decode.candidates import Candidates
from mlf.second_stage.evidence.base import Evidence, Query, Sizes, TrainingRows


@stored("Relatives")
@dataclass(frozen=True)
class Relatives(Evidence):
    """Of several parents, the first counts. Labels that are no candidates count as impossible."""

    N_COLUMNS = 7

    rules: LabelRules

    @classmethod
    def fit(cls, rows: TrainingRows) -> "Relatives | None":
        return cls(rows.meanings.rules) if rows.meanings.rules else None

    def describe(self, query: Query) -> list[Floats]:
        rules, labels, proba = self.rules, query.candidates.labels, query.proba
        spread, parents = query.candidates.spread(proba), rules.first_parents[labels]

        def at(places: Ints, table: Matrix) -> Floats:
            return Candidates(places.astype(np.int32), len(rules.rivals)).gather(table)

        def logits(proba: Floats) -> Floats:
            return log_odds(proba.clip(1e-3, 1 - 1e-3))

        has_children = np.bincount(rules.parents.indices, minlength=len(rules.rivals))[labels] > 0
        best_child = at(labels, spread.power(4) @ rules.parents) ** 0.25  # nearly the highest
        siblings = at(parents, spread @ rules.parents) - proba
        rivals = at(rules.rivals[labels], spread @ rules.rival_sets) - proba
        parent = at(parents, spread)
        return [
            1.0 * (parents >= 0),
            logits(parent) * (parents >= 0),
            logits(proba / (parent + 1e-3)) * (parents >= 0),
            1.0 * has_children,
            logits(best_child) * has_children,
            np.sqrt(siblings.clip(0)),
            np.sqrt(rivals.clip(0)),
        ]

    def check(self, sizes: Sizes) -> None:
        self.rules.check(sizes.n_labels)
