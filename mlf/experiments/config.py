"""The experiment config: data sets, named methods and seeds."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from mlf.config.options import DUPLICATES, FEATURES, GROUPS, READING, TIME, WEIGHTS
from mlf.config.registry import FACTS, METHODS, all_options
from mlf.config.training import OneOrMore, TrainingConfig
from mlf.config.yaml_file import MAX_DEPTH, Document, Place
from mlf.core.rules import RULES
from mlf.data.catalogue.entries import CATALOGUE
from mlf.data.load import locate
from mlf.data.tables.cells import shown, suggestion
from mlf.errors import InputError
from mlf.experiments.plan import Layout
from mlf.experiments.plugins import Plugin, own_settings
from mlf.experiments.probabilities import PROBABILITIES, probabilities_settings
from mlf.experiments.sources import Source

MAX_CELLS = 100_000
DATA_OPTIONS = (*READING, GROUPS, DUPLICATES, TIME, WEIGHTS, *FEATURES)
DATA_KEYS = tuple(option.name for option in DATA_OPTIONS)

Seed = Annotated[int, Field(ge=0, lt=2**32)]
Name = Annotated[str, Field(min_length=1)]


class _Keys(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _File(_Keys):
    extends: Name | None = None
    title: str | None = None
    pipeline: Literal["default", "papers"] = "default"
    datasets: OneOrMore[Any] = []
    seeds: OneOrMore[Seed] = [0]
    methods: dict[str, dict[str, Any]] = {}
    table: Layout = Layout()


class _DataEntry(_Keys):
    name: Name
    train: Name | None = None
    test: Name | None = None
    valid: Name | None = None
    data: Name | None = None
    folds: Annotated[int, Field(ge=2, le=MAX_CELLS)] | None = None
    subsets: OneOrMore[str] | None = None
    cost_scale: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 1
    published: str | None = None
    comparable: bool = True
    note: str | None = None


class _MethodEntry(_Keys):
    """The keys of a method that are no part of its settings, and the model, which decides them."""

    model: Name = "br"
    seed: Seed | None = None
    seeds: OneOrMore[Seed] | None = None
    rules: OneOrMore[Literal[*RULES]] | None = None  # type: ignore[valid-type]
    datasets: OneOrMore[str] | None = None


@dataclass(frozen=True)
class Data:
    """A data set of the table. The runs on several `sources` are pooled."""

    name: str
    sources: list[Source]
    settings: dict[str, Any]
    cost_scale: float
    published: str
    comparable: bool
    note: str | None

    @property
    def folds(self) -> int | None:
        return self.sources[0].folds


@dataclass(frozen=True)
class Method:
    """Checked settings, with the seeds and the data sets to run them on."""

    name: str
    settings: dict[str, Any]
    seeds: list[int]
    datasets: list[str]
    config: str
    line: int | None = None
    plugin: Plugin | None = None
    files: dict[str, str] = field(default_factory=dict)  # another tool's output: paths' patterns


@dataclass(frozen=True)
class Experiment:
    """A checked experiment config."""

    path: Path
    title: str
    datasets: list[Data]
    methods: list[Method]
    table: Layout


def load_experiment(path: str, plugins: Mapping[str, Plugin] | None = None) -> Experiment:
    """Read an experiment config, which may name the methods of `plugins`."""
    file, origins = _read(Path(path))
    document = origins["datasets"]
    if not file.datasets:
        raise document.fault("the key datasets is missing", ())
    datasets: dict[str, Data] = {}
    for number, entry in enumerate(file.datasets):
        place: Place = ("datasets", number)
        place = place if place in document.lines else place[:1]
        data = _data(document, entry if isinstance(entry, dict) else {"name": entry}, place)
        if datasets.setdefault(data.name, data) is not data:
            raise document.fault(f"the data set {shown(data.name)} is listed twice", place)
    methods: dict[str, Method] = {}
    n_cells = 0
    for name, entry in file.methods.items():
        for method in _methods(
            origins["methods"], name, entry, file.seeds, datasets, plugins or {}
        ):
            if methods.setdefault(method.name, method) is not method:
                cause = f"two methods are named {shown(method.name)}"
                raise InputError(cause, method.config, method.line)
            n_cells += len(method.seeds) * sum(
                datasets[each].folds or 1 for each in method.datasets
            )
            if n_cells > MAX_CELLS:
                cause = f"the experiment is past the limit of {MAX_CELLS:,} cells"
                raise InputError(cause, method.config, method.line)
    _check_table(origins["table"], file.table, list(methods.values()))
    if file.table.show == "datasets":
        methods = {FACTS: Method(FACTS, {"model": FACTS}, [0], list(datasets), path)}
    if file.pipeline == "papers":
        taken = {key for data in datasets.values() for key in data.settings}
        for name, method in methods.items():
            methods[name] = replace(method, settings=as_in_papers(method.settings, taken))
    title = file.title or Path(path).stem
    return Experiment(Path(path), title, [*datasets.values()], [*methods.values()], file.table)


def as_in_papers(settings: dict[str, Any], taken: Collection[str] = ()) -> dict[str, Any]:
    """Keep to the support, and to words without stop words, unless the settings say otherwise.

    Nothing is added for the options that are `taken`, as those of a data set are.
    """
    model = settings["model"]
    if model in ("auto", PROBABILITIES):
        return settings
    papers: dict[str, Any] = {"stop_words": True, "characters": False}
    has_rule = METHODS[model].is_decoded if model in METHODS else "decode" in settings
    if has_rule:
        papers["support"] = "on"
    return {key: value for key, value in papers.items() if key not in taken} | settings


def _read(path: Path, depth: int = 0) -> tuple[_File, dict[str, Document]]:
    """Return a config's keys over those of the one that it extends, and where each stands."""
    document = Document(path)
    file = document.check(_File, document.read())
    origins = dict.fromkeys(_File.model_fields, document)
    if file.extends is None:
        return file, origins
    if depth == MAX_DEPTH:
        raise document.fault("the configs extend one another in a circle", ("extends",))
    base, base_origins = _read(Path(os.path.normpath(path.parent / file.extends)), depth + 1)
    inherited = base.model_fields_set - file.model_fields_set
    origins |= {key: base_origins[key] for key in inherited}
    return file.model_copy(update={key: getattr(base, key) for key in inherited}), origins


def _data(document: Document, values: dict[str, Any], place: Place) -> Data:
    reading = {key: value for key, value in values.items() if key in DATA_KEYS}
    own = {key: value for key, value in values.items() if key not in reading}
    entry = document.check(_DataEntry, own, place, also=DATA_KEYS)
    settings = document.check(TrainingConfig, reading, place).given(DATA_OPTIONS)
    specs = {
        role: _spec(document, spec, (*place, role))
        for role in ("train", "test", "valid", "data")
        if (spec := getattr(entry, role))
    }
    if entry.subsets and specs:
        raise document.fault("give subsets or files, not both", place)
    if entry.folds and (entry.subsets or specs.keys() - {"data"}):
        raise document.fault("folds go with data or a known set alone", (*place, "folds"))
    if entry.data:
        if not entry.folds:
            raise document.fault("data needs folds, or else give train and test", (*place, "data"))
        sources = [Source(specs["data"], None, folds=entry.folds)]
    elif entry.train or entry.test:
        if not (entry.train and entry.test):
            raise document.fault("give both train and test; mlf split makes them", place)
        sources = [Source(specs["train"], specs["test"], specs.get("valid"))]
    else:
        names = entry.subsets or [entry.name]
        for name in names:
            if name not in CATALOGUE:
                advice = "; for files write {name: NAME, train: FILE, test: FILE}"
                hint = suggestion(name, list(CATALOGUE)) or advice
                raise document.fault(f"there is no known data set {shown(name)}{hint}", place)
        sources = [_known(name, specs.get("valid"), entry.folds) for name in names]
    published = entry.published or entry.name
    about = published, entry.comparable, entry.note
    return Data(entry.name, sources, settings, entry.cost_scale, *about)


def _known(name: str, valid: str | None, folds: int | None) -> Source:
    if folds and "all" in CATALOGUE[name].files:
        return Source(name, None, folds=folds)
    return Source(f"{name}:train", f"{name}:test", valid, folds)


def _spec(document: Document, spec: str, place: Place) -> str:
    """Return a known split as it is, and a file's path from the config's folder."""
    beside = Path(document.path or "").parent / Path(spec).expanduser()
    if beside.is_file() or (beside.is_dir() and spec not in CATALOGUE):
        return str(beside.absolute())
    name, _, split = spec.partition(":")
    if name in CATALOGUE and split in CATALOGUE[name].splits:
        return spec
    if spec in CATALOGUE and "all" in CATALOGUE[spec].files:
        return spec
    try:
        locate(spec if name in CATALOGUE or split else beside)
    except InputError as error:
        raise document.fault(str(error), place) from None
    raise document.fault(f"{beside} is not a file", place)


def _methods(
    document: Document,
    name: str,
    values: dict[str, Any],
    seeds: list[int],
    datasets: dict[str, Data],
    plugins: Mapping[str, Plugin],
) -> list[Method]:
    place = ("methods", name)
    own = {key: value for key, value in values.items() if key in _MethodEntry.model_fields}
    rest = {key: value for key, value in values.items() if key not in own}
    entry = document.check(_MethodEntry, own, place)
    model = entry.model if entry.model in plugins else entry.model.lower()
    if model not in (known := [*METHODS, PROBABILITIES, *plugins]):
        hint = suggestion(model, known) or "; a method of your own needs --plugin FILE"
        raise document.fault(f"there is no model {shown(entry.model)}{hint}", (*place, "model"))
    for key, advice in (("valid", "to the data set"), ("jobs", "on the command line, as --jobs")):
        if key in values and model in METHODS:
            raise document.fault(f"{key} belongs {advice}", (*place, key))
    for key in (
        values.keys() & {"groups", "duplicates", "time", "weights"} if model in METHODS else ()
    ):
        raise document.fault(f"{key} belongs to the data set", (*place, key))
    for key in values.keys() & {"partial", "taxonomy", "empty"} if model in METHODS else ():
        raise document.fault(f"experiments take no {key}", (*place, key))
    for pair in (("seed", "seeds"), ("decode", "rules")):
        if all(key in values for key in pair):
            raise document.fault(f"give {pair[0]} or {pair[1]}, not both", (*place, pair[1]))
    if entry.rules and not (model in plugins or (model in METHODS and METHODS[model].is_decoded)):
        raise document.fault(f"the model {model} has no rules", (*place, "rules"))
    for other in entry.datasets or datasets:
        if other not in datasets:
            cause = f"{shown(other)} is not among the datasets{suggestion(other, list(datasets))}"
            raise document.fault(cause, (*place, "datasets"))
        if model == PROBABILITIES and datasets[other].folds:
            cause = f"stored probabilities cannot follow the folds of {shown(other)}"
            raise document.fault(f"{cause}; list the other sets under datasets", place)

    files: dict[str, str] = {}
    if model == PROBABILITIES:
        settings, files = probabilities_settings(document, rest, place)
    elif model in plugins:
        rest |= {"decode": entry.rules[0]} if entry.rules else {}
        keywords = own_settings(document, plugins[model].methods[model], rest, place)
        ours = {key: value for key, value in rest.items() if key not in keywords}
        settings = _settings(document, "br", ours, place) | {"model": model, **keywords}
    else:
        settings = _settings(document, model, rest, place)
    seeds = list(dict.fromkeys(entry.seeds or (seeds if entry.seed is None else [entry.seed])))
    at = str(document.path), document.lines.get(place)
    method = Method(
        name, settings, seeds, entry.datasets or list(datasets), *at, plugins.get(model), files
    )
    return [
        replace(method, name=f"{name} {rule}", settings=settings | {"decode": rule})
        for rule in entry.rules or ()
    ] or [method]


def _settings(document: Document, model: str, values: dict[str, Any], at: Place) -> dict[str, Any]:
    also = list(_MethodEntry.model_fields)
    config = document.check(TrainingConfig, {"model": model, **values}, at, also=also)
    settings = {"model": model, **config.given(all_options().values())}
    for option in METHODS[model].options:
        if option.name in settings and METHODS[model].stored is None:
            settings[option.name] = getattr(config, option.name)  # a baseline's lists stay lists
        if settings.get(option.name) == option.implied:
            settings.pop(option.name, None)
    return settings


def _check_table(document: Document, table: Layout, methods: list[Method]) -> None:
    names = [method.name for method in methods]
    if table.show == "datasets":
        if names:
            raise document.fault("a table that shows the datasets takes no methods", ("methods",))
        return
    if not names:
        raise document.fault("the key methods is missing or empty", ())
    if table.show == "sizes" and len(table.columns) != 2:
        cause = "a table of sizes needs two columns: the base and what is compared with it"
        raise document.fault(cause, ("table",))
    if table.reference is not None and table.reference not in names:
        cause = f"{shown(table.reference)} is not a method{suggestion(table.reference, names)}"
        raise document.fault(cause, ("table", "reference"))
    for method in methods:
        if table.columns and table.split(method.name) is None:
            cause = f"the name {shown(method.name)} does not end in one of the table's columns"
            raise InputError(cause, method.config, method.line)
