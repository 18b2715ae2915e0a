"""The plan: which members are trained, on which rows and folds. It alone chooses, and refuses."""

import math
from dataclasses import dataclass, replace

from mlf.auto import members
from mlf.auto.facts import Facts
from mlf.auto.members.base import Trial
from mlf.auto.members.encoder import FINE_TUNED
from mlf.auto.members.feature_votes import Voting
from mlf.auto.members.linear import Linear
from mlf.auto.members.tree import LabelTrees
from mlf.auto.views import EMBEDDINGS, PLAIN
from mlf.core.arrays import MANY_LABELS, LabelSets
from mlf.encoders.tied import FEW_ROWS
from mlf.errors import InputError
from mlf.estimator import NEEDS_TEXT
from mlf.splits.split import N_FOLDS, Division, Split

# The second stage is fitted on the first folds that hold so many rows: after a search; for a refit,
# at least and at most; for a tree; and for a tree of many labels, which is costly.
ROWS_TO_RESCORE = 8000
LEAST_TO_REFIT, MOST_TO_REFIT = 400, 2000
ROWS_FOR_TREE, ROWS_FOR_LARGE_TREE = 4000, 1000
MOST_HELD_OUT = 10_000  # of a lone fold

LEAST_TO_TUNE = 40  # with fewer rows, those held out cannot judge a fine-tuned encoder
# What the encoder's further folds may cost together, in operations: a minute or two.
SPARE_ON_CPU, SPARE_ON_GPU = 1.5e13, 1e16

# Under a budget: the fits that a search needs on each fold, and the fewest rows that are taken.
LEAST_FITS, LEAST_ROWS = 20, 1500
STAGE_SHARE, TUNING_SHARE = 0.15, 0.7  # of a budget: for the second stage, and for fine-tuning


@dataclass(frozen=True)
class Tuning:
    """How the encoder is fine-tuned. It is costly, so it may get only the first `n_folds`.

    If it trains `on_all` rows, fixed weights join it to the other members, and any folds only
    measure the result. Otherwise the first fold's network goes on to learn its held-out rows.
    """

    n_folds: int
    on_all: bool
    seconds: float = math.inf


@dataclass(frozen=True)
class Plan:
    """The `trials` are fitted on `n_folds` folds of `n_rows` rows; without folds, on all at once.

    If it `searches`, they are first tuned, and those that add nothing are dropped.
    """

    trials: tuple[Trial, ...]
    searches: bool
    n_rows: int
    n_folds: int
    is_sparse: bool
    is_pooled: bool
    tuning: Tuning | None
    is_cut_short: bool = False

    @property
    def tuning_seconds(self) -> float:
        return self.tuning.seconds if self.tuning else 0.0

    def divisions(self, split: Split, seed: int) -> list[Division]:
        """After a search, the first holds out the rows of the estimate."""
        if not self.n_folds:
            return []
        if self.searches:
            return split.folds_with_estimate(seed)[: self.n_folds]
        if self.n_folds == 1:
            return [split.holdout(min(1 / N_FOLDS, MOST_HELD_OUT / len(split)), seed)]
        return split.folds(N_FOLDS, seed)[: self.n_folds]


def make_plan(facts: Facts) -> Plan:
    """Return the plan for such data, or refuse what cannot be done."""
    refuse(facts)
    searches = facts.has_folds and not facts.is_sparse and facts.request.recorded is None
    plan = Plan(
        trials=_trials(facts),
        searches=searches,
        n_rows=facts.n_rows,
        n_folds=_n_folds(facts, searches),
        is_sparse=facts.is_sparse,
        is_pooled=facts.is_pooled,
        tuning=plan_tuning(facts),
    )
    return plan if facts.request.budget is None else _within_budget(plan, facts)


def refuse(facts: Facts) -> None:
    """Raise an error for what is impossible in the nature of the thing."""
    request = facts.request
    if request.encoder and not facts.has_tokens:
        raise InputError(NEEDS_TEXT)
    if not facts.n_rows and not facts.has_label_text:
        raise InputError("there are no rows, and no texts of the labels, to learn from")
    if request.support == "on" and facts.is_partial:
        raise InputError("partial labels show no whole sets, so there is no support to keep to")
    if request.support == "on" and not facts.n_rows:
        raise InputError("without rows there is no support to keep to")


def _trials(facts: Facts) -> tuple[Trial, ...]:
    """Return what each member proposes for such data, the cheapest first."""
    request = facts.request
    if request.tree is not None and facts.n_rows:
        voting = Voting().trials(facts) if facts.has_folds else []
        return Trial(LabelTrees(), PLAIN, request.tree), *voting
    suited = [member for member in members.MEMBERS if member.suits(facts)]
    if request.recorded is None or facts.is_sparse or not facts.has_folds:
        first, *others = (trial for member in suited for trial in member.trials(facts))
        return first, *sorted(others, key=lambda trial: trial.cost)
    by_name = {member.name: member for member in suited}
    trials = []
    for name, settings in request.recorded.items():
        member, _, view = name.partition(" on ")
        if member in by_name and view in facts.views:
            trials.append(Trial.recorded(by_name[member], view, settings))
    if any(trial.member.stands_alone for trial in trials):
        return tuple(trials)
    return (Trial(Linear(), facts.views[0]),)


def _n_folds(facts: Facts, searches: bool) -> int:
    if not facts.has_folds:
        return 0
    if facts.request.out_of_fold:
        return N_FOLDS
    wanted: float
    if searches:
        wanted = ROWS_TO_RESCORE
    elif facts.is_sparse:
        wanted = ROWS_FOR_LARGE_TREE if facts.n_labels > MANY_LABELS else ROWS_FOR_TREE
    else:
        wanted = min(MOST_TO_REFIT, max(LEAST_TO_REFIT, 0.35 * facts.n_rows))
    least = 2 if searches else 1
    return min(N_FOLDS, max(least, math.ceil(wanted * N_FOLDS / facts.n_rows)))


def reads_encoder(facts: Facts) -> bool:
    """Whether there is an encoder, and a member that uses it."""
    recorded = facts.request.recorded
    if not facts.request.encoder:
        return False
    if not recorded or facts.is_sparse:
        return True
    return any(name == FINE_TUNED or name.endswith(EMBEDDINGS) for name in recorded)


def plan_tuning(facts: Facts) -> Tuning | None:
    """Return None if there is no encoder, or if it stays frozen."""
    encoder, request = facts.encoder, facts.request
    if encoder is None or facts.is_sparse:
        return None
    if request.fine_tune is False:  # without rows, only a tied head can speak for the labels
        return Tuning(0, on_all=True, seconds=0.0) if encoder.is_tied and not facts.n_rows else None
    if request.recorded is not None and FINE_TUNED not in request.recorded:
        return None
    # Only held-out rows can tell what other columns are worth, or fit a pool of sets.
    needs_stage = facts.has_folds and (facts.has_other_columns or request.support == "on")
    on_all = encoder.is_tied and facts.n_rows < FEW_ROWS and not needs_stage
    if not on_all and facts.n_rows < LEAST_TO_TUNE:
        return None
    seconds = TUNING_SHARE * facts.seconds_left
    if encoder.least_seconds > seconds:
        return Tuning(0, on_all=True, seconds=0.0) if on_all and not facts.n_rows else None

    spare = SPARE_ON_GPU if encoder.has_gpu else SPARE_ON_CPU
    n_further = N_FOLDS if request.out_of_fold else int(spare / max(encoder.operations, 1))
    if encoder.seconds:
        n_further = max(0, int(min(n_further, seconds / encoder.seconds - 1)))
        seconds = min(seconds, (1 + n_further) * encoder.seconds)
    n_folds = min(N_FOLDS, n_further if on_all else 1 + n_further)
    return Tuning(n_folds if facts.has_folds else 0, on_all, seconds)


def why_frozen(facts: Facts) -> str:
    """Return why `plan_tuning` has planned none, though nobody has asked for that."""
    if facts.is_sparse:
        return f"there are over {MANY_LABELS:,} labels; --fine-tune scores them all, at a cost"
    if facts.n_rows < LEAST_TO_TUNE:
        return f"there are fewer than {LEAST_TO_TUNE} rows"
    return "the budget is too short to fine-tune it"


def plan_alone(facts: Facts, must_validate: bool) -> Tuning:
    """Return how an encoder is fine-tuned that has no other member beside it."""
    request = replace(facts.request, fine_tune=facts.request.fine_tune is not False)
    tuning = plan_tuning(replace(facts, request=request, has_other_columns=False))
    if tuning is None or (tuning.on_all and must_validate):
        return Tuning(1, on_all=False)
    return tuning


def _within_budget(plan: Plan, facts: Facts) -> Plan:
    """Leave out members that no search will judge, then rows, and then folds."""
    unlimited = plan_tuning(replace(facts, seconds_left=math.inf))
    cut = replace(plan, is_cut_short=plan.tuning != unlimited)
    if not facts.fit_seconds:
        return cut
    left = (1 - STAGE_SHARE) * (facts.seconds_left - plan.tuning_seconds)
    trials = plan.trials
    if plan.is_sparse:
        trials = trials[: max(1, int(left / ((plan.n_folds + 1) * facts.fit_seconds)))]
    seconds_a_fold = facts.fit_seconds * (LEAST_FITS if plan.searches else len(trials))
    n_rows = min(plan.n_rows, max(LEAST_ROWS, int(plan.n_rows * left / (2 * seconds_a_fold))))
    seconds_a_fold *= n_rows / plan.n_rows
    n_folds = plan.n_folds
    if not facts.request.out_of_fold:
        n_folds = min(n_folds, max(2 if plan.searches else 1, int(left / seconds_a_fold) - 1))
    is_cut = (trials, n_rows, n_folds) != (plan.trials, plan.n_rows, plan.n_folds)
    is_cut |= cut.is_cut_short
    return replace(plan, trials=trials, n_rows=n_rows, n_folds=n_folds, is_cut_short=is_cut)


def bytes_needed(is_sparse: bool, n_entries: int, Y: LabelSets, of_one_model: float) -> float:
    """Return the memory that training may take, roughly, for features with so many entries.

    `of_one_model` is what a single model that scores every label would take.
    """
    if is_sparse:
        return 60.0 * n_entries + 600.0 * Y.nnz + 2000.0 * Y.shape[1]
    return 1.5 * of_one_model
