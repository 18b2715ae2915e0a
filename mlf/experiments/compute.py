"""Computing the cells of one job. Any process on any machine gives the same ones."""

import os
import platform
import re
import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from mlf import __version__
from mlf.arrays import Labels, Matrix
from mlf.baselines.registry import BASELINE_OPTIONS, build_baseline
from mlf.config.training import TrainingConfig, build_tagger
from mlf.data.dataset import Dataset
from mlf.data.load import load_data, load_like
from mlf.data.options import ReadOptions
from mlf.errors import InputError
from mlf.estimator import Fold
from mlf.experiments import measures
from mlf.experiments.cells import Cell, Cost
from mlf.experiments.config import DATA_KEYS
from mlf.experiments.jobs import Job, Task
from mlf.experiments.revisions import FACTS, REVISIONS
from mlf.experiments.sources import Source
from mlf.microf.classifier import MicroFClassifier
from mlf.parallel import allocated_cpus
from mlf.plain import plain
from mlf.tagger.gfm import GFMClassifier, fit_together
from mlf.tagger.tagger import Prepared, Tagger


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
        classifier = _tagger(task.settings, 0, 1).classifier
        if isinstance(classifier, GFMClassifier):
            classifier.goal()
        elif isinstance(classifier, MicroFClassifier):
            classifier.check_settings()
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
    tagger, classifiers = taggers[0], [each.classifier for each in taggers]
    settings = job.tasks[0].settings
    options = _data_config(settings).read_options()
    train, test, valid = _load(job.source, job.digest, options)
    prepared = _prepare(_Features(tagger, train, valid))
    tagger._adopt(prepared)
    X = tagger._transform(test)
    # Labels that training lacks follow the others, and count as misses.
    truth = test.labels_as(list(dict.fromkeys([*train.label_names, *test.label_names])))

    # With one thread, its own clock leaves out the other jobs of a threaded worker.
    cpu_clock = time.thread_time if threads == 1 else time.process_time
    started, started_cpu = time.perf_counter(), cpu_clock()
    if len(classifiers) > 1:
        tagger.classifier = _Together(classifiers)  # type: ignore[assignment]
    more = {"held_out": (X, truth)} if isinstance(tagger.classifier, MicroFClassifier) else {}
    if settings["model"] != FACTS:
        tagger._fit_prepared(prepared, **more)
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
            results = measures.of_data(prepared, tagger.kept_, truth)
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
            revision=REVISIONS[settings["model"]],
            time=cost,
            **results,
        )


def _data_config(settings: dict[str, Any]) -> TrainingConfig:
    return TrainingConfig(**{key: settings[key] for key in DATA_KEYS if key in settings})


def _tagger(settings: dict[str, Any], seed: int, threads: int) -> Tagger:
    model = settings["model"]
    if model != FACTS and model not in BASELINE_OPTIONS:
        return build_tagger(TrainingConfig(**settings, seed=seed, jobs=threads))
    tagger = build_tagger(_data_config(settings))
    if model != FACTS:
        own = {key: value for key, value in settings.items() if key not in ("model", *DATA_KEYS)}
        tagger.classifier = build_baseline(model, own, threads, seed)
    return tagger


@dataclass(frozen=True)
class _Together:
    """Stands for several classifiers in a tagger, which makes the folds once for all."""

    classifiers: Sequence[GFMClassifier]

    def get_params(self, deep: bool) -> dict[str, Any]:
        return self.classifiers[0].get_params(deep)

    BLOCKS = ()

    def fit(self, X: Matrix, Y: Labels, folds: Sequence[Fold] | None) -> None:
        fit_together(self.classifiers, X, Y, folds)


@lru_cache(maxsize=4)
def _load(
    source: Source, digest: str, options: ReadOptions
) -> tuple[Dataset, Dataset, Dataset | None]:
    train = load_data(source.train, options)
    valid = load_like(source.valid, train) if source.valid else None
    test = load_like(source.test, train)
    if source.digest() != digest:
        raise InputError("the worker's copy differs from the data that the run began with")
    return train, test, valid


class _Features:
    """Equal for taggers that make the same features of the same rows."""

    def __init__(self, tagger: Tagger, train: Dataset, valid: Dataset | None) -> None:
        self.make = lambda: tagger._prepare(train, valid)
        self.identity = train, valid, repr(tagger.featurizer.get_params())

    def __hash__(self) -> int:
        return hash(self.identity)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Features) and self.identity == other.identity


@lru_cache(maxsize=4)
def _prepare(features: _Features) -> Prepared:
    prepared = features.make()
    del features.make  # or the cache would keep the trained model alive
    return prepared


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
