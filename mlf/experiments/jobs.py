"""From configs to plans, and to jobs: the groups of cells that share their fits."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from mlf.config.registry import FACTS, METHODS, revision
from mlf.data.tables.cells import shown, suggestion
from mlf.errors import InputError
from mlf.experiments.cells import cell_key
from mlf.experiments.config import Data, Experiment, Method
from mlf.experiments.folder import RunFolder, read
from mlf.experiments.plan import Plan, PlannedData
from mlf.experiments.plugins import Plugin
from mlf.experiments.probabilities import PROBABILITIES, probabilities_path
from mlf.experiments.sources import Source, file_digest

# Cells that differ only in these share one walk through the hyperparameters.
RULE_KEYS = ("decode", "calibration", "no_calibration", "support")


@dataclass(frozen=True)
class Task:
    """A cell to compute, and where a config asks for it."""

    key: str
    method: str
    settings: dict[str, Any]
    config: str
    line: int | None
    plugin: Plugin | None = None
    files: dict[str, Path] = field(default_factory=dict)  # another tool's output
    inputs_digest: str | None = None  # of the plugin or the files
    earlier: Sequence[str] = ()  # the keys at past revisions, the latest first


@dataclass(frozen=True)
class Job:
    """What one worker does at a time."""

    dataset: str
    source: Source
    digest: str
    seed: int
    turn: int  # 0 for a method's first seed
    tasks: list[Task] = field(default_factory=list)
    fold: tuple[int, int] | None = None  # which, from 1, of how many

    @property
    def place(self) -> str:
        return f"{self.dataset}, seed {self.seed}" + (f", fold {self.fold[0]}" if self.fold else "")

    def __str__(self) -> str:
        return f"{self.place}: {', '.join(task.method for task in self.tasks)}"

    def effort(self) -> float:
        model = self.tasks[0].settings["model"]
        other = 0.01 if model in (FACTS, PROBABILITIES) else 1
        return (METHODS[model].effort if model in METHODS else other) * self.source.size()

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
            earlier: dict[str, list[str]] = {}
            for method in (each for each in experiment.methods if data.name in each.datasets):
                for job in _runs(data, digests, method):
                    (task,) = job.tasks
                    cells.setdefault(method.name, []).append(task.key)
                    earlier |= {task.key: list(task.earlier)} if task.earlier else {}
                    seeded = job.seed in (selection.seeds or [job.seed])
                    if selected and seeded and _matches(method.name, selection.methods):
                        _join(jobs, job)
            about = {
                key: getattr(data, key)
                for key in ("name", "published", "comparable", "note", "folds")
            }
            planned.append(PlannedData(**about, digests=digests, cells=cells, earlier=earlier))
        plugins = dict.fromkeys(each.plugin.name for each in experiment.methods if each.plugin)
        plans[name] = Plan(
            config=experiment.path.name,
            plugins=[Path(plugin).name for plugin in plugins],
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
    """Yield a job of one cell for each seed and fold or, with subsets, for each of those."""
    settings = _settings(data, method)
    seeds = method.seeds if len(data.sources) == 1 else method.seeds[:1]
    folds = [(number + 1, data.folds) for number in range(data.folds)] if data.folds else [None]
    for part, (source, digest) in enumerate(zip(data.sources, digests, strict=True)):
        name = data.name if len(data.sources) == 1 else source.train.partition(":")[0]
        for (turn, seed), fold in product(enumerate(seeds), folds):
            files = {
                role: probabilities_path(pattern, method.config, name, seed)
                for role, pattern in method.files.items()
            }
            inputs = method.plugin.digest if method.plugin else files_digest(files)
            key, *earlier = (
                cell_key(digest or source.train, settings, seed, past, fold=fold, inputs=inputs)
                for past in range(revision(settings), 0, -1)
            )
            asked = method.name, settings, method.config, method.line
            task = Task(key, *asked, method.plugin, files, inputs, earlier)
            yield Job(name, source, digest or "", seed, turn + part, [task], fold)


def _settings(data: Data, method: Method) -> dict[str, Any]:
    settings = data.settings | method.settings
    if "cost" in settings and data.cost_scale != 1 and method.plugin is None:
        cost = settings["cost"]
        scaled = [float(f"{each * data.cost_scale:.12g}") for each in np.atleast_1d(cost)]
        settings["cost"] = scaled if isinstance(cost, list) else scaled[0]
    return settings


def files_digest(files: dict[str, Path]) -> str | None:
    """Return a SHA-256 of the files' bytes. One that is absent is refused only if it is needed."""
    parts = (file_digest(path) if path.is_file() else b"" for path in files.values())
    return hashlib.sha256(b"".join(parts)).hexdigest() if files else None


def _join(jobs: dict[str, Job], new: Job) -> None:
    (task,) = new.tasks
    is_decoded = task.plugin is None or "decode" in task.settings
    own = (
        ("metric",)
        if task.settings["model"] in ("auto", "tree")
        else RULE_KEYS
        if is_decoded
        else ()
    )
    shared = {k: v for k, v in task.settings.items() if k not in own}
    identity = [new.digest, new.seed, new.fold, task.inputs_digest, is_decoded, shared]
    job = jobs.setdefault(json.dumps(identity, sort_keys=True), new)
    if all(task.key != other.key for other in job.tasks):
        job.tasks.append(task)
