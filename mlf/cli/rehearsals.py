"""Small jobs that between them call every kernel, with the types that real data give it."""

import logging
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

import mlf
from mlf.config.registry import METHODS
from mlf.decode.candidates import Candidates
from mlf.solvers import dense, nearest
from mlf.solvers.columns import csr_parts, keep_rows, to_columns
from mlf.solvers.knapsack import tree_knapsack
from mlf.solvers.linear import Penalty
from mlf.solvers.logistic import fit_logistic
from mlf.system.kernels import declared
from mlf.system.parallel import single_threaded_blas

N_ROWS = 400
LABELS = [f"{parent}/{child}" for parent in ("home", "money") for child in ("cold", "dry", "late")]
# Settings under which a method calls other kernels than it does by default.
OTHER_SETTINGS: dict[str, list[dict[str, Any]]] = {
    "microf": [{"learner": "svmperf"}, {"learner": "expected-f"}],
    "tree": [{"branching": 2}],
}


def tasks() -> list[Callable[[], None]]:
    """Return the jobs, for as many processes as there are. The first takes longest."""
    found: list[Callable[[], None]] = [partial(rehearse, "auto", "texts")]
    found += [partial(_compile_declared, number) for number in range(len(declared()))]
    found.append(partial(rehearse, "auto", "texts with a taxonomy"))
    found.append(partial(call_rare_kernels))
    for name, method in METHODS.items():
        is_installed = method.extra is None or find_spec(method.extra[1])
        if is_installed and name != "encoder":  # which needs a download, and has no own kernel
            for settings in (None, *OTHER_SETTINGS.get(name, ())):
                found += [partial(rehearse, name, rows, settings) for rows in ("texts", "numbers")]
    return found


def _compile_declared(number: int) -> None:
    kernel, signature = declared()[number]
    kernel.compile(signature)


def call_rare_kernels() -> None:
    """Call those that training reaches only on large data, or where labels break a taxonomy."""
    random = np.random.default_rng(0)
    X = random.random((dense.ROWS_A_COLUMN * dense.LEAST_COLUMNS, dense.LEAST_COLUMNS), np.float32)
    with single_threaded_blas():
        fit_logistic(dense.arrange(X), X[:, :2] > 0.5, Penalty(1.0, 1.0))
    keep_rows(to_columns(X), X[:, 0] > 0.5)
    Candidates.best(sparse.csr_array(X), 2)
    indptr, _, values = csr_parts(X)
    nearest._least_kept(indptr, values, 2)
    root = np.zeros(1, np.int64)
    tree_knapsack(np.zeros(1), root, np.zeros(2, np.int64), root[:0], root, 1)


def rehearse(name: str, rows: str, settings: dict[str, Any] | None = None) -> None:
    """Train a method on made-up rows, store it, and predict in every way that it can."""
    method = METHODS[name]
    X, labels = _made_up(rows)
    taxonomy = None
    if rows == "texts with a taxonomy":
        taxonomy = pd.DataFrame({"label": LABELS})  # whose paths give the parents
    log = logging.getLogger("mlf")
    was_disabled = log.disabled
    log.disabled = True  # what training says of these rows is of no use to anyone
    try:
        with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
            tagger = mlf.Tagger(method.load()(**settings or {}), taxonomy=taxonomy).fit(X, labels)
            if method.stored:
                mlf.save(tagger, Path(folder, "model.mlf"))
                tagger = mlf.load(Path(folder, "model.mlf"))
                tagger.explain(X[:2])
            for rule in tagger.classifier_.rules():
                tagger.decide(X, rule)
                tagger.decide(X[:2], rule, scores=bool(method.stored))
    finally:
        log.disabled = was_disabled


def _made_up(rows: str) -> tuple[Any, list[list[str]]]:
    """Return texts or numbers that tell one of each row's two labels, and the labels."""
    random = np.random.default_rng(0)
    chosen = np.array([random.choice(len(LABELS), 2, replace=False) for _ in range(N_ROWS)])
    labels = np.array(LABELS)[chosen].tolist()
    if rows == "numbers":
        return random.normal(np.eye(len(LABELS))[chosen[:, 0]], 0.5), labels
    letters = random.choice([*"klmnop"], (N_ROWS, 6, 3))
    noise = [" ".join(map("".join, words)) for words in letters]
    return [f"{words} {own[0]}" for words, own in zip(noise, labels, strict=True)], labels
