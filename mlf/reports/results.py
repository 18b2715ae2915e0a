"""A plan with its finished cells, and the papers' figures to set beside them."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

from mlf.errors import InputError
from mlf.experiments.cells import Cell
from mlf.experiments.folder import RunFolder, read
from mlf.experiments.plan import Plan, PlannedData


@dataclass(frozen=True)
class Results:
    """One experiment. `cells` holds the finished ones of every plan that is being reported."""

    name: str
    plan: Plan
    cells: dict[str, Cell]
    with_published: bool = True

    def runs(self, data: PlannedData, method: str) -> list[Cell]:
        """Return a method's finished cells on a data set, of the latest revision that has any."""
        keys = data.cells.get(method, [])
        past = [data.earlier[key] for key in keys if key in data.earlier]
        by_revision = [keys, *zip(*past, strict=False)]
        return next(filter(None, map(self._finished, by_revision)), [])

    def _finished(self, keys: Sequence[str]) -> list[Cell]:
        return [self.cells[key] for key in keys if key in self.cells]

    def published(self, data: PlannedData, method: str, measure: str) -> tuple[str, str]:
        """Return the paper's figure and its deviation as printed there, or empty strings."""
        layout = self.plan.table
        place = (layout.published or "", data.published, layout.paper_name(method), measure)
        return _published().get(place, ("", "")) if self.with_published else ("", "")


def load_results(paths: Sequence[str], with_published: bool = True) -> list[Results]:
    """Read run directories and plans. A plan finds its cells in any of the directories."""
    plans: list[tuple[str, Plan]] = []
    folders: dict[Path, RunFolder] = {}
    for path in map(Path, paths):
        if not path.exists():
            raise InputError("no such run directory or plan", path)
        found = sorted(path.glob("[!.]*.plan")) if path.is_dir() else [path]
        if not found:
            raise InputError("holds no .plan file; name a folder that mlf run wrote", path)
        for file in found:
            folders.setdefault(file.parent, RunFolder(file.parent))
            if (named := (file.stem, read(Plan, file))) not in plans:
                plans.append(named)
    datasets = [data for _, plan in plans for data in plan.datasets]
    keys = {k for d in datasets for ks in (*d.cells.values(), *d.earlier.values()) for k in ks}
    cells: dict[str, Cell] = {}
    for key in sorted(keys):
        if cell := next(filter(None, (folder.cell(key) for folder in folders.values())), None):
            cells[key] = cell
    return [Results(name, plan, cells, with_published) for name, plan in plans]


@cache
def _published() -> dict[tuple[str, ...], tuple[str, str]]:
    lines = (files("mlf.reports") / "published.csv").read_text("utf-8").splitlines()
    return {tuple(place): (value, std) for *place, value, std in csv.reader(lines[1:])}
