"""A run directory that a release wrote stays finished and readable. Never rewrite `released/`."""

import json
import shutil
from pathlib import Path

import pytest

from mlf.experiments.config import load_experiment
from mlf.experiments.folder import RunFolder
from mlf.experiments.jobs import Selection, lay_out
from mlf.experiments.migrations import migrated
from mlf.reports.results import load_results

REVISED = {"Auto", "CBM"}  # methods whose revision was raised since


@pytest.fixture(autouse=True)
def _copy(tmp_path):
    shutil.copytree(Path(__file__).parent / "released", tmp_path, dirs_exist_ok=True)


def cells():
    return {file.name: file.read_bytes() for file in Path("run/cells").iterdir()}


def test_the_report_has_the_figures_that_it_had(mlf_cli):
    result = mlf_cli("report", "run", "--format", "csv")
    lines = [line.rpartition(",") for line in result.out.splitlines()]
    assert [line[0] for line in lines] == Path("report.csv").read_text("utf-8").splitlines()
    assert "Auto" in {line[0].split(",")[2] for line in lines if line[2] == "1"} <= REVISED
    assert result.err == ""


def test_the_plots_can_be_drawn(mlf_cli):
    mlf_cli("report", "run", "--plots", "plots")
    kinds = {file.stem.split("-")[1] for file in Path("plots").iterdir()}
    assert kinds == {"trace", "reliability", "size", "time"}


def test_nothing_is_left_to_run(mlf_cli):
    for config in map(Path, ("trial.yaml", "facts.yaml")):
        config.write_text("pipeline: papers\n" + config.read_text())
    result = mlf_cli("run", "trial.yaml", "facts.yaml", "-o", "run", "--dry-run")
    left = {line.partition(": ")[2] for line in result.out.splitlines()}
    assert left <= REVISED and f" of {len(cells())} cells left" in result.err


def test_every_stored_cell_of_the_papers_tables_is_found_by_its_config(datasets):
    root = Path(__file__).parents[2]
    configs = [load_experiment(str(root / "configs" / f"{n}.yaml")) for n in ("wang-2", "pillai-2")]
    folder = RunFolder(root / "results")
    plans, _ = lay_out(configs, Selection(["bibtex"]), folder)
    for name, plan in plans.items():
        [stored] = load_results([str(folder.plan_path(name))])
        for data, before in zip(plan.datasets, stored.plan.datasets, strict=True):
            for method, keys in before.cells.items():
                for old, new in zip(keys, data.cells[method], strict=True):
                    if old in stored.cells:
                        found = map(folder.cell, [new, *data.earlier.get(new, ())])
                        assert stored.cells[old] in found, (name, data.name, method)


def test_a_plugins_stored_list_is_one_value():
    cell = json.loads((Path(__file__).parent / "cell-v1.json").read_text())
    settings = {"model": "net", "layers": [8, 4], "labels": ["a", "b"]}
    cell |= {"format_version": 2, "settings": settings, "inputs_digest": "0"}
    assert migrated(cell, "0" * 20)["settings"] == settings | {"layers": [[8, 4]]}
