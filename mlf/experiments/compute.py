"""Computing the cells of one job. Any process on any machine gives the same ones."""

import os
import platform
import re
import time
import traceback
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from mlf import __version__
from mlf.arrays import Labels, Matrix
from mlf.config.registry import FACTS, revision
from mlf.config.training import TrainingConfig
from mlf.data.load import load_data, load_like
from mlf.errors import InputError
from mlf.experiments import measures
from mlf.experiments.cells import Cell, Cost
from mlf.experiments.config import DATA_KEYS
from mlf.experiments.jobs import Job, Task
from mlf.parallel import allocated_cpus
from mlf.plain import plain
from mlf.tagger.build import build_tagger
from mlf.tagger.prepared import Prepared
from mlf.tagger.tagger import Tagger

N_RECENT = 4
_recent: dict[Any, tuple[Prepared, Matrix, Labels]] = {}  # by data and settings, oldest first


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
        _tagger(task.settings, 0, 1).classifier.check_settings()
    except InputError as error:
        raise InputError(f"{task.method}: {error}", task.config, task.line) from None


def compute(job: Job, threads: int = 1) -> Outcome:
    """Train, predict and score. A failure is returned, not raised."""
    outcome, started = Outcome(), time.perf_counter()
    try:
        with threadpool_limits(1):
            _compute(job, threads, outcome)
    except Exception as error:
        unfinished = (task.key for task in job.tasks if task.key not in outcome.cells)
        outcome.failures = dict.fromkeys(unfinished, _cause(error))
    outcome.seconds = time.perf_counter() - started
    return outcome


def _compute(job: Job, threads: int, outcome: Outcome) -> None:
    taggers = [_tagger(task.settings, job.seed, threads) for task in job.tasks]
    classifiers, settings = [each.classifier for each in taggers], job.tasks[0].settings
    prepared, X, truth = _features(job, taggers[0])
    arguments = prepared.arguments(classifiers[0])
    if settings["model"] == "microf":
        arguments["held_out"] = X, truth

    # With one thread, its own clock leaves out the other jobs of a threaded worker.
    cpu_clock = time.thread_time if threads == 1 else time.process_time
    started, started_cpu = time.perf_counter(), cpu_clock()
    if len(classifiers) > 1:
        classifiers[0].fit_with(classifiers[1:], **arguments)
    elif settings["model"] != FACTS:
        classifiers[0].fit(**arguments)
    seconds, cpu_seconds = time.perf_counter() - started, cpu_clock() - started_cpu

    for task, classifier in zip(job.tasks, classifiers, strict=True):
        started = time.perf_counter()
        predicted = None if settings["model"] == FACTS else classifier.predict(X) == 1
        cost = Cost(
            train=round(seconds, 3),
            train_cpu=round(cpu_seconds, 3),
            predict=round(time.perf_counter() - started, 3),
            shared_by=len(job.tasks),
            threads=threads,
            hardware=_hardware(),
        )
        if predicted is None:
            results = measures.of_data(prepared, prepared.kept, truth)
        else:
            results = measures.of_model(classifier, X, truth, predicted, settings.get("beta", 1.0))
            if "lead" in prepared.origin:
                results["chosen"]["lead"] = prepared.origin["lead"]
        outcome.cells[task.key] = Cell(
            mlf_version=__version__,
            dataset=job.dataset,
            data_digest=job.digest,
            settings=plain(task.settings),
            seed=job.seed,
            revision=revision(settings["model"]),
            time=cost,
            **results,
        )


def _tagger(settings: dict[str, Any], seed: int, threads: int) -> Tagger:
    model = {"model": "br"} if settings["model"] == FACTS else {}
    return build_tagger(TrainingConfig(**settings | model, seed=seed, jobs=threads))


def _features(job: Job, tagger: Tagger) -> tuple[Prepared, Matrix, Labels]:
    """Return the training rows, and the test rows' features and labels. Jobs often share them."""
    settings = job.tasks[0].settings
    options = TrainingConfig(**{k: settings[k] for k in DATA_KEYS if k in settings}).read_options()
    key = job.source, job.digest, options, repr(tagger.feature_settings())
    if (found := _recent.get(key)) is None:
        train = load_data(job.source.train, options)
        valid = load_like(job.source.valid, train) if job.source.valid else None
        test = load_like(job.source.test, train)
        if job.source.digest() != job.digest:
            raise InputError("the worker's copy differs from the data that the run began with")
        prepared = tagger.prepare(train, valid)
        found = _recent[key] = prepared, *prepared.arrays(test)
        for oldest in list(_recent)[:-N_RECENT]:
            _recent.pop(oldest, None)
    return found


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"


@cache
def _hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    parts = [named[1] if named else platform.processor() or platform.machine()]
    parts.append(f"{allocated_cpus()} cores")
    if hasattr(os, "sysconf"):
        parts.append(f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 2**30:.0f} GB")
    return ", ".join(parts)
