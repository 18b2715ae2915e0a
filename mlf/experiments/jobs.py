"""From configs to plans, and to jobs: the groups of cells that share their fits."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from mlf.config.registry import FACTS, METHODS, revision
from mlf.data.tables.cells import shown, suggestion
from mlf.errors import InputError
from mlf.experiments.cells import cell_key
from mlf.experiments.config import Data, Experiment, Method
from mlf.experiments.folder import RunFolder, read
from mlf.experiments.plan import Plan, PlannedData
from mlf.experiments.sources import Source

# Cells that differ only in these share one walk through the hyperparameters.
RULE_KEYS = ("decode", "calibration", "no_calibration")


@dataclass(frozen=True)
class Task:
    """A cell to compute, and where a config asks for it."""

    key: str
    method: str
    settings: dict[str, Any]
    config: str
    line: int | None


@dataclass(frozen=True)
class Job:
    """What one worker does at a time."""

    dataset: str
    source: Source
    digest: str
    seed: int
    turn: int  # 0 for a method's first seed
    tasks: list[Task] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.dataset}, seed {self.seed}: {', '.join(task.method for task in self.tasks)}"

    def effort(self) -> float:
        model = self.tasks[0].settings["model"]
        return (0.01 if model == FACTS else METHODS[model].effort) * self.source.size()

    def unfinished(self, folder: RunFolder) -> "Job":
        return replace(self, tasks=[task for task in self.tasks if folder.cell(task.key) is None])


@dataclass(frozen=True)
class Selection:
    """Names or shell patterns of data sets and methods, and seeds. Empty means all."""

    datasets: Sequence[str] = ()
    methods: Sequence[str] = ()
    seeds: Sequence[int] = ()

    def check(self, experiments: Sequence[Experiment]) -> None:
        """Refuse what matches nothing."""
        datasets = [data.name for each in experiments for data in each.datasets]
        methods = [method for each in experiments for method in each.methods]
        for kind, patterns, names in (
            ("data set", self.datasets, datasets),
            ("method", self.methods, [method.name for method in methods]),
        ):
            for pattern in patterns:
                if not any(_matches(name, [pattern]) for name in names):
                    hint = suggestion(pattern, names)
                    raise InputError(f"no {kind} of the config matches {shown(pattern)}{hint}")
        for seed in self.seeds:
            if not any(seed in method.seeds for method in methods):
                raise InputError(f"no method of the config has the seed {seed}")


def lay_out(
    experiments: Sequence[Experiment], selection: Selection, folder: RunFolder
) -> tuple[dict[str, Plan], list[Job]]:
    """Return each config's whole plan by name, and the selected jobs, finished or not.

    First seeds come first, so that the tables fill early; and long jobs before short ones, so
    that workers end together.
    """
    selection.check(experiments)
    digest_of = cache(Source.digest)
    plans: dict[str, Plan] = {}
    jobs: dict[str, Job] = {}
    for experiment in experiments:
        name = experiment.path.stem
        if name in plans:
            raise InputError(f"another config is named {name} too", experiment.path)
        planned = []
        for data in experiment.datasets:
            selected = _matches(data.name, selection.datasets)
            digests = _digests(data, selected, digest_of, folder, name)
            cells: dict[str, list[str]] = {}
            for method in (each for each in experiment.methods if data.name in each.datasets):
                for job in _runs(data, digests, method):
                    cells.setdefault(method.name, []).append(job.tasks[0].key)
                    seeded = job.seed in (selection.seeds or [job.seed])
                    if selected and seeded and _matches(method.name, selection.methods):
                        _join(jobs, job)
            about = {key: getattr(data, key) for key in ("name", "published", "comparable", "note")}
            planned.append(PlannedData(**about, digests=digests, cells=cells))
        plans[name] = Plan(
            config=experiment.path.name,
            title=experiment.title,
            table=experiment.table,
            methods=[method.name for method in experiment.methods],
            datasets=planned,
        )
    return plans, sorted(jobs.values(), key=lambda job: (job.turn, -job.effort()))


def shard(jobs: Sequence[Job], number: int, n_shards: int) -> list[Job]:
    """Return share `number`, from 1, of all jobs. It does not depend on which are finished."""
    loads = [0.0] * min(n_shards, len(jobs))
    own = []
    for job in jobs:
        lightest = loads.index(min(loads))
        loads[lightest] += job.effort()
        if lightest == number - 1:
            own.append(job)
    return own


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return not patterns or any(name == each or fnmatchcase(name, each) for each in patterns)


def _digests(
    data: Data, selected: bool, digest_of: Callable[[Source], str], folder: RunFolder, name: str
) -> list[str | None]:
    """A data set that is left out is not fetched: it keeps the digests of the last plan."""
    if selected or all(source.is_here() for source in data.sources):
        return [digest_of(source) for source in data.sources]
    with suppress(InputError):
        for before in read(Plan, folder.plan_path(name)).datasets:
            if before.name == data.name and len(before.digests) == len(data.sources):
                return before.digests
    return [None] * len(data.sources)


def _runs(data: Data, digests: list[str | None], method: Method) -> Iterator[Job]:
    """Yield a job of one cell for each seed or, if the data set has subsets, for each of those."""
    settings = data.settings | method.settings
    seeds = method.seeds if len(data.sources) == 1 else method.seeds[:1]
    for part, (source, digest) in enumerate(zip(data.sources, digests, strict=True)):
        name = data.name if len(data.sources) == 1 else source.train.partition(":")[0]
        for turn, seed in enumerate(seeds):
            key = cell_key(digest or source.train, settings, seed, revision(settings["model"]))
            task = Task(key, method.name, settings, method.config, method.line)
            yield Job(name, source, digest or "", seed, turn + part, [task])


def _join(jobs: dict[str, Job], new: Job) -> None:
    (task,) = new.tasks
    shared = {key: value for key, value in task.settings.items() if key not in RULE_KEYS}
    job = jobs.setdefault(json.dumps([new.digest, new.seed, shared], sort_keys=True), new)
    if all(task.key != other.key for other in job.tasks):
        job.tasks.append(task)
