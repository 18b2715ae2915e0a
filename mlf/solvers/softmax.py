"""Elastic-net log-linear models over a table of label sets: the CRF, and multinomial regression.

With z = X W + b, a row gives the set y the score sum_l y_l z_l + sum_{l<m} y_l y_m v_lm, and
normalises over the table. The solver minimises the summed log loss plus the penalty on W and v.
Multinomial regression is the table of the sets with one label each.

A step keeps only the diagonal of the loss's Hessian in z, which leaves each label the subproblem
that `descent` solves. A common factor on the curvature, and Nesterov's momentum, make up for the
terms left out.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlf.core.arrays import Floats, Ints, Labels, Matrix
from mlf.solvers.allocation import filled
from mlf.solvers.columns import Columns, csr_parts, to_columns
from mlf.solvers.descent import Step, block_scores, descend, new_step
from mlf.solvers.lanes import LANES, at, kernel, larger, load, magnitude, spread, store
from mlf.solvers.linear import Linear, Penalty, from_block, to_block
from mlf.solvers.partition import partition
from mlf.system.parallel import thread_map
from mlf.system.scikit import warn_of_no_convergence

TOLERANCE = 1e-3
SWEEPS = 3  # of coordinate descent, in a step
MAX_STEPS = 1000


class PairTerms(NamedTuple):
    """Which sets hold each pair of labels (sets by pairs), and how many rows have each set."""

    membership: Matrix
    counts: Ints


class _Block(NamedTuple):
    """Up to `LANES` linear functions and their values."""

    weights: Floats
    intercept: Floats
    scores: Floats


def fit_softmax(
    X: Columns,
    targets: Labels | Floats,
    penalty: Penalty,
    *,
    sets: Matrix | None = None,
    pairs: PairTerms | None = None,
    start: tuple[Linear, Linear | None] | None = None,
    tol: float = TOLERANCE,
    max_steps: int | None = None,
    n_jobs: int | None = None,
) -> tuple[Linear, Linear | None]:
    """Return z as a function of the features and, with `pairs`, v as one of a set's pairs.

    Parameters
    ----------
    targets : (n_rows, n_labels)
        Each row's true set, or its expectation.
    sets
        The table, a `csr_array`. None is multinomial regression.
    tol
        Stop once the last five steps together gained less than this share of the objective.
    max_steps
        Stop after so many steps, without the warning that the solver's own limit gives.
    """
    problem = _Problem(X, targets, penalty, sets, pairs, n_jobs)
    point = previous = problem.blocks_of(start)
    history = [problem.objective(point)]
    stiffness, streak = 1.0, 0
    for _ in range(max_steps or MAX_STEPS):
        ahead = _extrapolate(point, previous, streak / (streak + 3))
        proposal, objective, needed = problem.step(ahead, stiffness)
        if objective <= history[-1] * (1 + 1e-7):
            previous, point, streak = point, proposal, streak + 1
            history.append(objective)
            stiffness = float(np.clip(needed, max(0.5, 0.85 * stiffness), 2 * stiffness))
            if len(history) > 5 and history[-6] - objective <= tol * objective + 1e-6 * X.n_rows:
                break
        elif streak == 0 and stiffness > 1e4:  # not even a tiny step helps: rounding has taken over
            break
        else:
            stiffness *= 2 if streak == 0 or needed > stiffness else 1
            streak = 0
    else:
        if max_steps is None:
            message = f"a log-linear model did not converge in {MAX_STEPS} steps"
            warn_of_no_convergence(message)
    return problem.functions_of(point)


class _Problem:
    """The data in blocks of lanes: one for each `LANES` labels, then one for the pairs."""

    def __init__(
        self,
        X: Columns,
        targets: Labels | Floats,
        penalty: Penalty,
        sets: Matrix | None,
        pairs: PairTerms | None,
        n_jobs: int | None,
    ) -> None:
        n_labels = targets.shape[1]
        self.totals = targets.sum(axis=0, dtype=np.float64)
        order = np.argsort(-self.totals, kind="stable")
        self.groups = np.split(order, range(LANES, n_labels, LANES))
        padded = np.zeros((len(self.groups) * LANES, X.n_rows), np.float32)
        padded[:n_labels] = targets.T[order]
        self.targets = np.ascontiguousarray(padded.reshape(-1, LANES, X.n_rows).transpose(0, 2, 1))
        table = sparse.eye_array(n_labels, format="csr") if sets is None else sets
        self.sets = csr_parts(table[:, order])[:2]
        self.penalty, self.pairs, self.n_jobs, self.order = penalty, pairs, n_jobs, order
        self.columns = [X] * len(self.groups) + ([to_columns(pairs.membership)] if pairs else [])
        self.widths = [len(group) for group in self.groups] + ([1] if pairs else [])

    def blocks_of(self, start: tuple[Linear, Linear | None] | None) -> list[_Block]:
        X = self.columns[0]
        prior = Linear.constant(np.log((self.totals + 0.5) / (X.n_rows + 1)), len(X.places))
        linear, links = start or (prior, None)
        parts = [(linear, group) for group in self.groups]
        if self.pairs:
            nothing = Linear.constant(np.zeros(1), self.pairs.membership.shape[1])
            parts.append((links or nothing, np.zeros(1, np.intp)))
        blocks = []
        for (functions, rows), columns in zip(parts, self.columns, strict=True):
            weights, intercept = to_block(functions, rows, columns)
            blocks.append(_Block(weights, intercept, block_scores(columns, weights, intercept)))
        return blocks

    def functions_of(self, blocks: list[_Block]) -> tuple[Linear, Linear | None]:
        parts = [
            from_block(block.weights, block.intercept, width, columns)
            for block, width, columns in zip(blocks, self.widths, self.columns, strict=True)
        ]
        links = parts.pop() if self.pairs else None
        return Linear.stack(parts).take(np.argsort(self.order)), links

    def objective(self, blocks: list[_Block]) -> float:
        return self._loss(blocks, False)[0] + sum(self.penalty.of(b.weights) for b in blocks)

    def step(self, blocks: list[_Block], stiffness: float) -> tuple[list[_Block], float, float]:
        """Return the next point, its objective, and the stiffness that the loss showed."""
        loss, gradients, curvatures = self._loss(blocks, True)

        def solve(k: int) -> tuple[_Block, Floats]:
            space = new_step(self.columns[k].n_rows, len(blocks[k].weights))
            block = _Block(*(each.copy() for each in blocks[k]))
            arrays = (space, *block, gradients[k], curvatures[k])
            settings = (self.widths[k], stiffness, *self.penalty, SWEEPS, False)
            return block, _propose(self.columns[k], *arrays, *settings)

        solved = thread_map(solve, range(len(blocks)), self.n_jobs)
        proposal = [block for block, _ in solved]
        slope, bend, penalty = np.array([sums for _, sums in solved], np.float64).sum(axis=(0, 2))
        new_loss = self._loss(proposal, False)[0]
        needed = 2 * (new_loss - loss - slope) / bend if bend > 1e-6 * loss else stiffness
        return proposal, new_loss + penalty, needed

    def _loss(self, blocks: list[_Block], derive: bool) -> tuple[float, list[Floats], list[Floats]]:
        """Return the loss and, if `derive`, each block's gradient and diagonal curvature."""
        z = np.stack([block.scores for block in blocks[: len(self.groups)]])
        n_sets = len(self.sets[0]) - 1
        bonus = blocks[-1].scores[:, 0].copy() if self.pairs else np.zeros(n_sets, np.float32)
        loss, means, by_set = partition(z, self.targets, *self.sets, bonus, derive, self.n_jobs)
        if self.pairs:
            loss -= float(self.pairs.counts @ bonus.astype(np.float64))
        if not derive:
            return loss, [], []
        gradients, curvatures = list(means - self.targets), list(means * (1 - means))
        if self.pairs:
            by_set[0] -= self.pairs.counts
            gradient, curvature = np.zeros((2, n_sets, LANES), np.float32)
            gradient[:, 0], curvature[:, 0] = by_set
            gradients.append(gradient)
            curvatures.append(curvature)
        return loss, gradients, curvatures


def _extrapolate(point: list[_Block], previous: list[_Block], momentum: float) -> list[_Block]:
    if momentum == 0:
        return point
    return [
        _Block(*(now + momentum * (now - before) for now, before in zip(*pair, strict=True)))
        for pair in zip(point, previous, strict=True)
    ]


@kernel
def _propose(
    X: Columns,
    step: Step,
    weights: Floats,
    intercept: Floats,
    scores: Floats,
    gradient: Floats,
    curvature: Floats,
    n_lanes: int,
    stiffness: float,
    l1: float,
    l2: float,
    n_sweeps: int,
    hastened: bool,
) -> Floats:
    """Move a block by one step; return by lane: g.u, u.h.u and the new penalty."""
    for i in range(X.n_rows):
        g = load(gradient, i)
        store(step.gradient, i, g)
        # As in `logistic`, a floor keeps badly wrong rows from taking huge steps.
        store(step.curvature, i, stiffness * larger(load(curvature, i), 0.25 * magnitude(g)) + 1e-7)
    limits = filled(LANES, 0, np.float32)
    for lane in range(n_lanes):
        limits[lane] = np.inf
    n_active, shift, _, _ = descend(
        X, weights, load(limits, 0), l1, l2, step, spread(0.0), n_sweeps, hastened
    )

    store(intercept, 0, load(intercept, 0) + shift)
    sums = filled((3, LANES), 0, np.float32)
    for i in range(X.n_rows):
        u = load(step.change, i)
        store(scores, i, load(scores, i) + u)
        store(sums, 0, load(sums, 0) + u * load(gradient, i))
        store(sums, 1, load(sums, 1) + u * u * load(step.curvature, i) / stiffness)
    penalty = filled(LANES, 0, np.float64)
    for place in range(n_active):
        store(weights, at(step.active, place), load(step.proposal, place))
        for lane in range(LANES):
            w = np.float64(step.proposal[place, lane])
            penalty[lane] += l1 * abs(w) + 0.5 * l2 * w * w
    for lane in range(LANES):
        sums[2, lane] = penalty[lane]
    return sums
