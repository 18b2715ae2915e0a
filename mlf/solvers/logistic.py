"""Elastic-net logistic regression for many labels at once, by proximal Newton steps.

For each label it minimises, over weights w and an unpenalised intercept b,

    sum_i s_i [log(1 + exp(z_i)) - t_i z_i] + l1 |w|_1 + l2 |w|^2 / 2,    z = X w + b,

with row weights s and targets t from 0 to 1. Labels of like frequency share a block of lanes, and
threads take blocks. docs/methods.md explains the design.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Labels, LabelSets, dense
from mlf.solvers.columns import Columns, keep_rows
from mlf.solvers.dense import WIDTH, Dense, solve
from mlf.solvers.descent import MAX_SWEEPS, Step, aligned, block_scores, descend, new_step
from mlf.solvers.lanes import (
    LANES,
    Lanes,
    any_less,
    at,
    exp_negative,
    if_less,
    inline,
    kernel,
    larger,
    load,
    log1p_unit,
    magnitude,
    spread,
    store,
)
from mlf.solvers.linear import Linear, Penalty, from_block, to_block
from mlf.system.parallel import thread_map
from mlf.system.scikit import warn_of_no_convergence

TOLERANCE = 3e-4
MAX_STEPS = 200
LONG_ROWS = 20  # entries; with fewer, sweeps are cheap beside a step's work for each row
CREEPING = 4  # a plain descent of so many sweeps is worth hastening
# So many rows outgrow the processor's fast caches. A fit to a sample saves the first steps.
MANY_ROWS, SAMPLE = 25_000, 1 / 6


class Block(NamedTuple):
    """Regressions that are solved together, one a lane. Tables are rows by these labels."""

    targets: LabelSets | Floats
    row_weights: Floats  # or one column for all
    limits: Floats | Ints
    start: Linear
    penalty: Penalty
    tol: float
    max_steps: int | None

    def solve(self, X: Columns | Dense) -> tuple[Linear, bool]:
        """Return the regressions, and whether all converged."""
        if isinstance(X, Dense):
            return self._solve_dense(X)
        n_labels = len(self.limits)
        weights, intercept = to_block(self.start, np.arange(n_labels), X)
        tables = self.targets, self.row_weights, self.limits[None]
        done = _newton(
            X,
            new_step(X.n_rows, len(weights)),
            *(_lanes_of(table, n_labels) for table in tables),
            weights,
            intercept,
            *self.penalty,
            self.tol,
            self.max_steps or MAX_STEPS,
            # A fit that is cut short depends on the way that it takes, so that stays plain.
            self.max_steps is None and len(X.rows) > LONG_ROWS * X.n_rows,
        )
        return from_block(weights, intercept, n_labels, X), done

    def _solve_dense(self, X: Dense) -> tuple[Linear, bool]:
        targets = np.ascontiguousarray(dense(self.targets).T, np.float32)
        s = np.ascontiguousarray(self.row_weights.T, np.float32)
        s = np.broadcast_to(s, targets.shape)
        start = self.start.coef.toarray().astype(np.float32), self.start.intercept
        limits = self.tol, self.max_steps or MAX_STEPS
        coef, intercept, done = solve(X, targets, s, *start, self.penalty, *limits)
        return Linear(sparse.csr_array(coef), intercept), done


def fit_logistic(
    X: Columns | Dense,
    targets: LabelSets | Floats,
    penalty: Penalty,
    *,
    row_weights: Floats | None = None,
    start: Linear | None = None,
    limits: Ints | None = None,
    tol: float = TOLERANCE,
    max_steps: int | None = None,
    n_jobs: int | None = None,
    elsewhere: "Callable[[list[Block], Labels | None], list[tuple[Linear, bool]]] | None" = None,
) -> Linear:
    """Return one regression for each column of `targets`.

    Parameters
    ----------
    row_weights : (n_rows,) or (n_rows, n_labels)
    start
        A warm start.
    limits : (n_labels,)
        Label l may use only the features below `limits[l]`. `Dense` rows take no limits.
    tol
        A label is done after a step whose predicted gain is below this share of its objective.
    max_steps
        Stop after so many Newton steps, without the warning that the solver's own limit gives.
    elsewhere
        Solves the blocks in place of threads, on the rows of `X` that are marked, or on all.
    """
    assert limits is None or isinstance(X, Columns)
    n_features, width = (
        (len(X.places), LANES) if isinstance(X, Columns) else (len(X.centres), WIDTH)
    )
    n_labels = targets.shape[1]
    targets = sparse.csc_array(targets) if sparse.issparse(targets) else targets
    s = np.ones(X.n_rows, np.float32) if row_weights is None else row_weights
    s = np.broadcast_to(s.reshape(X.n_rows, -1), targets.shape)
    positive, negative = _class_weights(targets, s)
    # Half a row of each class keeps the probability of a constant label off 0 and 1.
    prior = Linear.constant(np.log((positive + 0.5) / (negative + 0.5)), n_features)
    varying = np.flatnonzero((positive > 0) & (negative > 0))
    varying = varying[np.argsort(-np.minimum(positive, negative)[varying], kind="stable")]
    upper = np.full(n_labels, np.inf) if limits is None else limits

    if start is None and isinstance(X, Columns) and X.n_rows >= MANY_ROWS:
        kept = np.random.default_rng(0).random(X.n_rows) < SAMPLE
        start = fit_logistic(
            keep_rows(X, kept),
            targets[kept],
            Penalty(penalty.l1 * SAMPLE**0.5, penalty.l2 * SAMPLE**0.5),
            row_weights=None if row_weights is None else row_weights[kept],
            limits=limits,
            tol=1e-2,
            max_steps=20,
            n_jobs=n_jobs,
            elsewhere=elsewhere and (lambda blocks, few: elsewhere(blocks, _within(kept, few))),
        )

    def block(labels: Ints) -> Block:
        own = s[:, labels] if s.strides[1] else s[:, :1]
        begun = (start or prior).take(labels)
        return Block(targets[:, labels], own, upper[labels], begun, penalty, tol, max_steps)

    if len(varying) == 0:
        return prior
    groups = np.array_split(varying, -(-len(varying) // width))
    if elsewhere:
        solved = elsewhere([*map(block, groups)], None)
    else:
        solved = thread_map(lambda labels: block(labels).solve(X), groups, n_jobs)
    if max_steps is None and not all(done for _, done in solved):
        message = f"logistic regression did not converge in {MAX_STEPS} steps; scale the features"
        warn_of_no_convergence(message)
    return prior.with_rows(varying, *(linear for linear, _ in solved))


def _within(kept: Labels, few: Labels | None) -> Labels:
    """Return which rows are left if of the `kept` ones only a `few` stay."""
    left = kept.copy()
    left[kept] = True if few is None else few
    return left


def _class_weights(targets: LabelSets | Floats, s: Floats) -> tuple[Floats, Floats]:
    if isinstance(targets, sparse.sparray):
        blocks = (
            slice(first, first + 4 * LANES) for first in range(0, targets.shape[1], 4 * LANES)
        )
        parts = [_class_weights(targets[:, each].toarray("C"), s[:, each]) for each in blocks]
        return tuple(np.hstack(parts))
    complement = np.logical_not(targets) if targets.dtype == np.bool_ else 1 - targets
    positive, negative = (np.einsum("il,il->l", t, s) for t in (targets, complement))
    return positive.astype(np.float64), negative.astype(np.float64)


def _lanes_of(table: LabelSets | Floats | Ints, n_labels: int) -> Floats:
    """Return a table as a block, with zeros in the spare lanes."""
    block = aligned(table.shape[0])
    block[:, :n_labels] = dense(table)
    return block


@inline
def _loss(scores: Floats, change: Floats, size: Lanes, targets: Floats, s: Floats) -> Lanes:
    """Return the loss at `scores + size * change`."""
    total = spread(0.0)
    for first in range(0, len(scores), 128):  # sums of sums lose less to rounding
        part = spread(0.0)
        for i in range(first, min(first + 128, len(scores))):
            z, t = load(scores, i) + size * load(change, i), load(targets, i)
            hinge = z * if_less(z, 0.0, 0.0 - t, 1 - t)
            part += load(s, i) * (hinge + log1p_unit(exp_negative(0.0 - magnitude(z))))
        total += part
    return total


@inline
def _derivatives(scores: Floats, targets: Floats, s: Floats, damping: float, step: Step) -> None:
    for i in range(len(scores)):
        z, t = load(scores, i), load(targets, i)
        e = exp_negative(larger(0.0 - magnitude(z), -25.0))
        likelier = 1 / (1 + e)
        other = e * likelier
        error = if_less(z, 0.0, other - t, (1 - t) - other)
        # A badly wrong row has a steep loss and next to no curvature, and would send a plain
        # Newton step far past the optimum. A floor in proportion to its error prevents that.
        curvature = larger(likelier * other, damping * magnitude(error))
        store(step.gradient, i, load(s, i) * error)
        store(step.curvature, i, load(s, i) * curvature + 1e-20)


@inline
def _penalty_change(
    weights: Floats, step: Step, n_active: int, size: Lanes, l1: float, l2: float
) -> Lanes:
    total = spread(0.0)
    for place in range(n_active):
        w = load(weights, at(step.active, place))
        v = w + size * (load(step.proposal, place) - w)
        total += l1 * (magnitude(v) - magnitude(w)) + 0.5 * l2 * (v - w) * (v + w)
    return total


@kernel
def _newton(
    X: Columns,
    step: Step,
    targets: Floats,
    s: Floats,
    upper: Floats,
    weights: Floats,
    intercept: Floats,
    l1: float,
    l2: float,
    tol: float,
    max_steps: int,
    may_hasten: bool,
) -> bool:
    """Improve a block's `weights` and `intercept` in place; return whether all lanes converged."""
    scores = block_scores(X, weights, intercept)
    limits = load(upper, 0)  # 0 in a lane that is spare or done
    loss = _loss(scores, step.change, spread(0.0), targets, s)
    penalty = spread(0.0)
    for j in range(len(weights)):
        w = load(weights, j)
        penalty += l1 * magnitude(w) + 0.5 * l2 * w * w

    max_sweeps = np.int64(MAX_SWEEPS)  # for a constant, numba would compile `descend` once more
    # From no weights at all the descent creeps. From a warm start, wait and see if it does.
    hastened = may_hasten and not any_less(0.0, penalty)
    damping = 0.18 if hastened else 0.25  # cautious moves need less
    for iteration in range(max_steps):
        _derivatives(scores, targets, s, max(damping * 0.5**iteration, 0.01), step)
        enough = tol * (loss + penalty)
        n_active, shift, gain, n_sweeps = descend(
            X, weights, limits, l1, l2, step, 0.3 * enough, max_sweeps, hastened
        )
        hastened = may_hasten and (hastened or n_sweeps >= CREEPING)

        # Halve each lane's step until its objective falls, give or take rounding.
        size = if_less(0.0, limits, 1.0, 0.0)
        new_loss, added = loss, spread(0.0)
        for halving in range(22):
            new_loss = _loss(scores, step.change, size, targets, s)
            added = _penalty_change(weights, step, n_active, size, l1, l2)
            excess = new_loss + added - loss + 0.01 * size * gain - 1e-6 * (loss + penalty)
            if not any_less(0.0, if_less(0.0, size, excess, 0.0)):
                break
            size = if_less(0.0, excess, size * (0.5 if halving < 20 else 0.0), size)
        loss, penalty = new_loss, penalty + added

        for place in range(n_active):
            j = at(step.active, place)
            store(
                weights,
                j,
                load(weights, j) + size * (load(step.proposal, place) - load(weights, j)),
            )
        for i in range(X.n_rows):
            store(scores, i, load(scores, i) + size * load(step.change, i))
        store(intercept, 0, load(intercept, 0) + size * shift)
        limits = if_less(enough, gain, limits, 0.0)
        if not any_less(0.0, limits):
            return True
    return False
