"""The steps of `auto`: choose members, fit the second stage on folds, and train on all rows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from mlf.auto.ensemble import Viewed
from mlf.auto.members import Member, MemberTrainer
from mlf.auto.pool import PoolLikelihood
from mlf.auto.search import MemberSearch, Tried, is_pooled
from mlf.core.arrays import Floats, Ints
from mlf.core.decisions import Decisions
from mlf.decode.candidates import Window
from mlf.errors import InputError
from mlf.estimator import as_seed
from mlf.second_stage.model import TwoStageModel
from mlf.second_stage.pairs import N_STANDING
from mlf.second_stage.rescoring import MOST_PAIRS, Rescorer
from mlf.second_stage.stage import Decision, SecondStage
from mlf.splits.examples import Examples, Fold
from mlf.splits.split import N_FOLDS, Division, Role, leading
from mlf.system.parallel import n_threads
from mlf.system.progress import progress
from mlf.tuning.budget import Budget, timed
from mlf.tuning.goals import Goal, Judge
from mlf.tuning.racing import enough_folds

if TYPE_CHECKING:
    from mlf.auto.classifier import AutoClassifier

OutOfFold: TypeAlias = Callable[[Decisions], None]

ROWS_TO_RESCORE = 8000  # the second stage is fitted on the first folds that hold so many rows
LEAST_TO_REFIT, ROWS_TO_REFIT = 400, 2000  # the same for a refit, which has nothing to choose
# Under a budget: the fits that a search needs, and the fewest rows that it takes.
LEAST_FITS, LEAST_ROWS = 20, 1500
LEAST_TO_ESTIMATE = 150  # groups
PAIRS_A_SECOND, STAGE_SHARE = 1500, 0.15  # of a budget: for the rescorer, for the second stage


class AutoTraining:
    """One search, and the training of a `group` of `AutoClassifier`s from it.

    Attributes
    ----------
    stage, decisions, models
        The second stage, and for each of the group what it decided and the final model.
    divisions
        The stage's folds, as rows of `examples`. The first holds out the rows of the estimate.
    """

    stage: SecondStage
    decisions: list[Decision]
    models: list[TwoStageModel]
    divisions: list[Division]

    def __init__(
        self, group: Sequence["AutoClassifier"], examples: Examples, kinds: Ints, budget: Budget
    ) -> None:
        self.group, self.examples, self.kinds, self.budget = group, examples, kinds, budget
        self.seed, self.n_jobs = as_seed(group[0].random_state), n_threads(group[0].n_jobs)
        self.window = Window.of(examples.split.guessed())
        self._starts: dict[str, Viewed] = {}  # a fold's model of each member

    def run(self, recorded: Mapping[str, Any] | None, out_of_fold: OutOfFold | None) -> None:
        """Search, unless there are `recorded` members. Those give no estimate."""
        budget, n_rows = self.budget, len(self.examples.split)
        rows, unit = self._affordable_rows()
        if out_of_fold and len(rows) < n_rows:
            raise InputError("the budget is too short for out-of-fold predictions of all rows")
        examples = self.examples.take(rows)
        divisions = examples.split.folds_with_estimate(self.seed)
        if not out_of_fold:
            wanted = min(ROWS_TO_REFIT, max(LEAST_TO_REFIT, 0.35 * len(rows)))
            divisions = leading(
                divisions, *((ROWS_TO_RESCORE, 2) if recorded is None else (wanted, 1))
            )
            if not budget.allows(LEAST_FITS * unit * len(divisions)):
                divisions = divisions[: max(2, int(budget.left / (LEAST_FITS * unit + 1e-9)))]
        self.divisions = [Division(*(rows[own] for own in each)) for each in divisions]
        trainer, folds = self._trainer(examples), [*map(examples.fold, divisions)]
        if recorded is None:
            kept, n_tried = self._search(trainer, folds, unit)
        else:
            kept, n_tried = _recorded(trainer, recorded), len(recorded)
        seconds, weights = self._fit_stage(trainer, kept, folds)
        # So few rows would give a promise that means little, so all held-out rows are scored.
        is_few = folds[0].held.n_groups < LEAST_TO_ESTIMATE and len(divisions) == N_FOLDS
        first_rows = None if is_few else np.arange(len(divisions[0].held))
        del folds
        for each in self.group:
            each.estimate_ = self.stage.estimate(each.aim(), first_rows) if recorded is None else {}
        if out_of_fold:
            decided = self.stage.decide(self.decisions[0], self.group[0].beta)
            out_of_fold(decided.take(np.argsort(np.concatenate([d.held for d in divisions]))))

        if len(rows) < n_rows:  # the penalties were tuned on a sample
            budget.reserved, growth = 0.0, n_rows / len(rows)
            n_final = budget.rows_within(1.5 * seconds * growth**1.2, n_rows, len(rows))
            examples = self.examples.take(self.examples.split.sample(n_final))
            self._starts = {}  # the views are fitted anew
            more = 0.8 * n_final / len(rows)
            trainer, kept = (
                self._trainer(examples),
                [replace(t, member=t.member.for_more_rows(more)) for t in kept],
            )
        self._finish(trainer, kept, weights, examples.whole())
        for each in self.group:
            each.search_ |= {"models_tried": n_tried, "cut_short": bool(budget.cut_short)}

    def _trainer(self, examples: Examples) -> MemberTrainer:
        return MemberTrainer(examples, self.kinds, self.seed, self.n_jobs)

    def _affordable_rows(self) -> tuple[Ints, float]:
        """Return the rows that a search has time for, and the seconds of one fit to them."""
        budget, split = self.budget, self.examples.split
        if not budget.is_limited:
            return np.arange(len(split)), 0.0

        def fit_and_judge(n_rows: int) -> None:
            examples = self.examples.take(split.sample(n_rows))
            trainer, folds = self._trainer(examples), examples.folds(most=1)
            models = trainer.train(trainer.possible([])[0], folds)
            Judge(folds, 0, self.seed, self.n_jobs, self.window)(models, [Goal("gfm", "per-size")])

        fit_and_judge(LEAST_ROWS // 10)  # which loads the compiled kernels
        budget.reserved = STAGE_SHARE * budget.left
        seconds = budget.seconds_for(fit_and_judge, len(split), LEAST_ROWS)
        n_rows = budget.rows_within(2 * LEAST_FITS * seconds, len(split), LEAST_ROWS)
        return split.sample(n_rows), seconds * n_rows / len(split)

    def _search(
        self, trainer: MemberTrainer, folds: Sequence[Fold], unit: float
    ) -> tuple[list[Tried], int]:
        """Return the members to keep, and how many were tried. The first fold judges none."""
        tuning, support = enough_folds(folds[1:]), self.group[0].support
        costs = self.budget, unit, len(folds) - len(tuning)
        search = MemberSearch(trainer, tuning, support, self.window, *costs)
        return search.run(), len(search.tried)

    def _fit_stage(
        self, trainer: MemberTrainer, kept: Sequence[Tried], folds: Sequence[Fold]
    ) -> tuple[float, Floats | None]:
        """Return the seconds that all members take on one fold, and the weights of their pool."""
        by_member, n_tuned = [], len(kept[0].models)
        others, seconds = [folds[0], *folds[1 + n_tuned :]], 0.0
        for each in progress(kept, desc="folds"):
            spent, new = timed(partial(trainer.train, each.member, others))
            by_member.append([new[0], *each.models, *new[1:]])
            self._starts[each.member.name] = new[0]
            seconds += spent / len(others)
        by_fold, weights = list(zip(*by_member, strict=True)), None
        judged = slice(bool(n_tuned), None)  # after a search, the first fold is for the estimate
        if is_pooled(self.group[0].support, folds[judged][0]):
            weights = PoolLikelihood.of(by_fold[judged], folds[judged], self.n_jobs).weights()
        firsts = [trainer.ensemble(own, weights, f) for own, f in zip(by_fold, folds, strict=True)]
        most_pairs = int(min(MOST_PAIRS, PAIRS_A_SECOND * (self.group[0].budget or math.inf)))
        self.stage = SecondStage.fit(
            folds,
            firsts,
            self.window,
            self.seed,
            self.n_jobs,
            self.examples.meanings,
            first_apart=bool(n_tuned),
            most_pairs=most_pairs,
        )
        self.decisions = [self.stage.decision(each.aim()) for each in self.group]
        return seconds, weights

    def _finish(
        self, trainer: MemberTrainer, kept: Sequence[Tried], weights: Floats | None, whole: Fold
    ) -> None:
        members = [each.member for each in kept]
        models = [
            next(
                trainer.walk(each, whole, [each.settings], self.n_jobs, self._starts.get(each.name))
            )
            for each in progress(members, desc="training")
        ]
        trainer.forget()
        first = trainer.ensemble(models, weights, whole)
        staged, self.models = self.stage.models(first, whole, self.decisions), []
        for each, decision, model in zip(self.group, self.decisions, staged, strict=True):
            own = kept
            if decision.alone is not None:  # the model need hold no other member, and no evidence
                own = [replace(kept[decision.alone], weight=1.0)]
                single = trainer.ensemble([models[decision.alone]], None, whole)
                rescorer = Rescorer.idle(1, N_STANDING, whole.Y_train.shape[1]).passing(0)
                model = replace(model, first=single, evidence=[], rescorer=rescorer)
            self.models.append(model)
            each.adopt(model, decision, first.support, self.seed, self.examples.meanings.rules)
            each.members_ = {
                one.member.name: {"weight": round(one.weight, 3), **one.member.settings}
                for one in own
            }
            each.search_ = {
                "rows": len(whole.trained.having(Role.EITHER)),
                "support_share": decision.pooled,
                "rescored": decision.alone is None and decision.pooled < 1,
                "held_out_score": round(decision.policy.score, 6),
                "best_single_score": round(max(decision.single_scores), 6),
            }


def _recorded(trainer: MemberTrainer, recorded: Mapping[str, Any]) -> list[Tried]:
    members = trainer.possible([Member.recorded(name, own) for name, own in recorded.items()])
    weights = np.array([recorded.get(each.name, {}).get("weight", 1) + 1e-9 for each in members])
    return [
        Tried(m, [], w) for m, w in zip(members, (weights / weights.sum()).tolist(), strict=True)
    ]
