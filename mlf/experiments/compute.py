"""Computing the cells of one job. Any process on any machine gives the same ones."""

import logging
import os
import platform
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from mlf import __version__
from mlf.config.registry import FACTS, METHODS, revision
from mlf.config.training import TrainingConfig
from mlf.core.arrays import Matrix
from mlf.core.plain import plain
from mlf.data.dataset import Dataset, align, concatenate
from mlf.data.load import load_like, load_several
from mlf.data.options import ReadOptions
from mlf.errors import InputError, located
from mlf.experiments import measures
from mlf.experiments.cells import Cell, Cost
from mlf.experiments.config import DATA_KEYS
from mlf.experiments.jobs import Job, Task, files_digest
from mlf.experiments.plugin_classifier import build_plugin
from mlf.experiments.probabilities import PROBABILITIES, ProbabilitiesMethod, probabilities_arrays
from mlf.experiments.sources import file_digest
from mlf.system.parallel import allocated_cpus
from mlf.tagger.build import build_tagger
from mlf.tagger.prepared import Prepared
from mlf.tagger.row_choices import counted, split_of
from mlf.tagger.tagger import Tagger

N_RECENT = 4
_recent: dict[Any, tuple[Prepared, Matrix, Matrix]] = {}  # by data and settings, oldest first


class Trial(NamedTuple):
    """Classifiers, the keywords to fit them with, and the test rows `X` to score them on."""

    classifiers: list[Any]
    arguments: dict[str, Any]
    X: Matrix
    train: Matrix  # the training rows' labels
    truth: Matrix  # the test rows'. Those that a classifier does not know follow the others
    n_features: int
    chosen: dict[str, Any]  # while the features were made


@dataclass
class Outcome:
    """What a job gave: cells by key, and the cause for each cell that failed."""

    cells: dict[str, Cell] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    seconds: float = 0.0

    @classmethod
    def failed(cls, job: Job, cause: str) -> "Outcome":
        return cls(failures={task.key: cause for task in job.tasks})


def check(task: Task) -> None:
    """Refuse settings that are each valid but do not go together. Nothing is trained."""
    try:
        for path in task.files.values():
            file_digest(path)
        if not task.files:
            tagger = _tagger(task, 0, 1)
            tagger.classifier.check_settings()
            tagger.classifier.check_takes("weights" in task.settings, False)
            tagger.feature_settings()  # which finds any encoder
    except InputError as error:
        raise InputError(f"{task.method}: {error}", task.config, task.line) from None


def compute(job: Job, threads: int = 1) -> Outcome:
    """Train, predict and score. A failure is returned, not raised."""
    outcome, started = Outcome(), time.perf_counter()
    try:
        with threadpool_limits(1), _named_warnings(job):
            _compute(job, threads, outcome)
    except (Exception, SystemExit) as error:  # a plugin may call sys.exit
        unfinished = (task.key for task in job.tasks if task.key not in outcome.cells)
        cause = str(error) if isinstance(error, InputError) else located(error)
        outcome.failures = dict.fromkeys(unfinished, cause)
    outcome.seconds = time.perf_counter() - started
    return outcome


@contextmanager
def _named_warnings(job: Job) -> Iterator[None]:
    """Begin each warning of this thread with its job, since many jobs write to one log."""
    log, thread = logging.getLogger("mlf"), threading.get_ident()

    def name(record: logging.LogRecord) -> bool:
        if record.thread == thread and record.levelno == logging.WARNING:
            record.msg, record.args = f"{job}: {record.getMessage()}", None
        return True

    log.addFilter(name)
    try:
        yield
    finally:
        log.removeFilter(name)


def _compute(job: Job, threads: int, outcome: Outcome) -> None:
    model = job.tasks[0].settings["model"]
    trial = _probabilities_trial(job) if model == PROBABILITIES else _trial(job, threads)
    first, *others = trial.classifiers

    # With one thread, its own clock leaves out the other jobs of a threaded worker.
    cpu_clock = time.thread_time if threads == 1 else time.process_time
    started, started_cpu = time.perf_counter(), cpu_clock()
    if model == PROBABILITIES:
        first.fit(**trial.arguments)
    elif model != FACTS:
        first.fit_examples(others=others, **trial.arguments)
    seconds, cpu_seconds = time.perf_counter() - started, cpu_clock() - started_cpu

    for task, classifier in zip(job.tasks, trial.classifiers, strict=True):
        started = time.perf_counter()
        predicted = None if model == FACTS else classifier.decide(trial.X).labels
        cost = Cost(
            train=round(seconds, 3),
            train_cpu=round(cpu_seconds, 3),
            predict=round(time.perf_counter() - started, 3),
            shared_by=len(job.tasks),
            threads=threads,
            hardware=_hardware(),
        )
        if predicted is None:
            results = measures.of_data(trial.train, trial.truth, trial.n_features)
        else:
            beta = getattr(classifier, "beta", 1.0)
            results = measures.of_model(
                classifier, trial.X, trial.train, trial.truth, predicted, beta
            )
            results["chosen"] |= trial.chosen
        outcome.cells[task.key] = Cell(
            mlf_version=__version__,
            dataset=job.dataset,
            data_digest=job.digest,
            settings=plain(task.settings),
            seed=job.seed,
            revision=revision(task.settings),
            fold=job.fold,
            inputs_digest=task.inputs_digest,
            time=cost,
            **results,
        )


def _trial(job: Job, threads: int) -> Trial:
    taggers = [_tagger(task, job.seed, threads) for task in job.tasks]
    classifiers, fold = [each.classifier for each in taggers], job.fold and (job.seed, job.fold)
    private = job.tasks[0].settings["model"] == "auto"  # the others keep the papers' features
    shared = taggers[0].feature_settings(), taggers[0].duplicates, private
    key = job.source, job.digest, fold, _read_options(job), repr(shared)
    if (found := _recent.get(key)) is None:  # jobs often share their features
        train, valid, test = _rows(job)
        prepared = taggers[0].prepare(train, valid, private=private)
        found = _recent[key] = prepared, *prepared.arrays(test)
        for oldest in list(_recent)[:-N_RECENT]:
            _recent.pop(oldest, None)
    prepared, X, truth = found
    arguments: dict[str, Any] = {"examples": prepared.examples}
    if getattr(classifiers[0], "budget", None):
        arguments["spent"] = prepared.seconds
    if job.tasks[0].settings["model"] == "microf":
        arguments["held_out"] = X, truth
    n_features = X.shape[1] if prepared.kept is None else int(prepared.kept.sum())
    chosen = {"lead": prepared.origin["lead"]} if "lead" in prepared.origin else {}
    trained = prepared.examples.Y[prepared.examples.split.whole.train]
    return Trial(classifiers, arguments, X, trained, truth, n_features, chosen)


def _probabilities_trial(job: Job) -> Trial:
    (task,), (train, valid, test) = job.tasks, _rows(job)
    arguments, X, names = probabilities_arrays(task.files, train, valid, test)
    if files_digest(task.files) != task.inputs_digest:
        raise InputError("the probabilities differ from those that the run began with")
    names = list(dict.fromkeys([*names, *train.label_names, *test.label_names]))
    trained, truth = (align(rows.labels, rows.label_names, names) for rows in (train, test))
    own = {key: value for key, value in task.settings.items() if key not in ("model", *DATA_KEYS)}
    return Trial([ProbabilitiesMethod(job.seed, **own)], arguments, X, trained, truth, 0, {})


def _tagger(task: Task, seed: int, threads: int) -> Tagger:
    if task.settings["model"] in METHODS:
        tagger = build_tagger(TrainingConfig(**task.settings, seed=seed, jobs=threads))
    else:
        tagger = build_tagger(_data_config(task, jobs=threads))
    tagger.duplicates = _duplicates(task)
    tagger.empty = "none"  # as the test rows' empty sets are scored, so are those of training
    if task.plugin:
        tagger.classifier = build_plugin(task.plugin, task.settings, seed, threads)
    return tagger


def _duplicates(task: Task) -> str:
    """Published figures rest on folds that ignore repeats, so a data set must ask for others."""
    asked = "groups" in task.settings or "time" in task.settings
    return task.settings.get("duplicates", "together" if asked else "apart")


def _data_config(task: Task, **more: Any) -> Any:
    return TrainingConfig(**{k: v for k, v in task.settings.items() if k in DATA_KEYS}, **more)


def _read_options(job: Job) -> ReadOptions:
    return _data_config(job.tasks[0]).read_options()


def _rows(job: Job) -> tuple[Dataset, Dataset | None, Dataset]:
    """Return the training, validation and test rows."""
    train = load_several([job.source.train], _read_options(job))
    valid, test = (load_like(s, train) if s else None for s in (job.source.valid, job.source.test))
    if job.source.digest() != job.digest:
        raise InputError("the worker's copy differs from the data that the run began with")
    if job.fold is None:
        assert test is not None
        return train, valid, test
    rows, (number, n_folds) = train if test is None else concatenate([train, test]), job.fold
    if len(rows) < n_folds:
        raise InputError(f"{len(rows)} rows are too few for {n_folds} folds", rows.source)
    rows = counted(rows)
    division = split_of(rows, _duplicates(job.tasks[0])).outer_folds(n_folds, job.seed)[number - 1]
    return rows.take(division.train), None, rows.take(division.held)


@cache
def _hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    parts = [named[1] if named else platform.processor() or platform.machine()]
    parts.append(f"{allocated_cpus()} cores")
    if hasattr(os, "sysconf"):
        parts.append(f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 2**30:.0f} GB")
    return ", ".join(parts)
