"""A run directory that a release wrote stays finished and readable. Never rewrite `released/`."""

import shutil
from pathlib import Path

import pytest

REVISED = {"Auto", "CBM"}  # methods whose revision was raised since


@pytest.fixture(autouse=True)
def _copy(tmp_path):
    shutil.copytree(Path(__file__).parent / "released", tmp_path, dirs_exist_ok=True)


def cells():
    return {file.name: file.read_bytes() for file in Path("run/cells").iterdir()}


def test_the_report_has_the_figures_that_it_had(mlf_cli):
    result = mlf_cli("report", "run", "--format", "csv")
    assert result.out.splitlines() == Path("report.csv").read_text("utf-8").splitlines()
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
