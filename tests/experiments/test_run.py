import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from mlf.config.registry import METHODS
from mlf.experiments.cells import Rows, cell_key
from mlf.experiments.config import load_experiment
from mlf.experiments.folder import RunFolder
from mlf.experiments.jobs import Selection, lay_out
from mlf.measures.sets import f_from_counts

CONFIGS = Path(__file__).parents[2] / "configs"


@pytest.fixture
def run(mlf_cli, config):
    def call(*arguments, to="out", status=0):
        return mlf_cli("run", config, "-o", to, "--jobs", 1, *arguments, status=status)

    return call


def test_a_cell_scores_what_the_commands_score(run, mlf_cli, stored, tmp_path):
    assert "5 of 5 cells left, in 3 jobs" in run().err
    for cell in stored("out").values():
        Path("one.yaml").write_text(json.dumps(cell["settings"] | {"seed": cell["seed"]}))
        command = "train" if cell["settings"]["model"] == "br" else "optimize-microf"
        every_word = "--min-count", 1  # as a cell has, which hands no model to anyone
        mlf_cli(command, "train.csv", "--config", "one.yaml", *every_word, "-o", "m.mlf")
        mlf_cli("predict", "m.mlf", "test.csv", "-o", "p.jsonl", "--scores")
        evaluated = mlf_cli("evaluate", "p.jsonl", "test.csv", "--train", "train.csv", "--json")
        scores = json.loads(evaluated.out)
        counts = {"rows", "repeated_rows", "labels", "unseen_labels", "unpredicted_labels"}
        assert scores.keys() - cell["scores"].keys() == {
            "beta",
            "intervals",
            "without_repeats",
            *counts,
        }
        # A file of predictions rounds its scores, which makes ties.
        assert cell["scores"] == pytest.approx({k: scores[k] for k in cell["scores"]}, abs=0.01)
        assert cell["scores"]["macro_f1"] == pytest.approx(scores["macro_f1"])
        assert 0.5 < scores["instance_f1"] < 1
        row_f = f_from_counts(*Rows(**cell["rows"]).unpack().T)
        assert row_f.mean() == pytest.approx(scores["instance_f1"])
        facts = json.loads(mlf_cli("inspect", "m.mlf", "--json").out)
        assert cell["size"]["weights"] == facts["nonzero_weights"]
        assert cell["size"]["features"] == facts["features_used"]
    assert not any(str(tmp_path) in f.read_text() for f in Path("out").rglob("*.*"))


def test_sharing_a_fit_changes_no_cell(run, stored):
    run()
    for method in ("BR m*", "BR gfm", "micro"):
        run("--method", method, to="alone")
    assert stored("alone") == stored("out")


def test_a_second_run_does_what_is_missing_or_changed(run, config, monkeypatch):
    def left():
        return run("--dry-run").out.splitlines()

    assert len(left()) == 3 and not Path("out").exists()
    run("--seed", 0)
    assert left() == ["notes, seed 1: BR mode, BR gfm"]
    run()
    assert "0 of 5 cells left" in run().err

    config.write_text(config.read_text().replace("BR mode", "renamed").replace(": 1,", ": 1e0,"))
    assert left() == []
    with monkeypatch.context() as patch:
        patch.setitem(METHODS, "microf", replace(METHODS["microf"], revision=99))
        assert left() == ["notes, seed 0: micro"]
    config.write_text(config.read_text().replace("pooled", "per-size"))
    assert left() == ["notes, seed 0: BR gfm", "notes, seed 1: BR gfm"]
    Path("test.csv").write_text(Path("test.csv").read_text() + "\nx4,oven,bread")
    assert "5 of 5 cells left" in run("--dry-run").err


def test_a_finished_run_imports_nothing_slow(run):
    run()
    code = "import sys, mlf.cli.main as m; print(m.main(sys.argv[1:]), *sys.modules)"
    command = [sys.executable, "-c", code, "run", "trial.yaml", "-o", "out"]
    status, *modules = subprocess.run(command, capture_output=True, text=True).stdout.split()
    assert status == "0" and not {"sklearn", "numba", "matplotlib"} & set(modules)


def test_a_damaged_cell_is_redone_and_a_newer_one_is_kept(run, stored):
    run()
    before, file = stored("out"), next(Path("out/cells").iterdir())
    file.write_text(file.read_text()[:99])
    assert "damaged" in run().err and stored("out") == before
    file.write_text('{"format_version": 99}')
    assert "newer mlf" in run(status=2).err and file.read_text() == '{"format_version": 99}'


def test_a_failed_cell_is_reported_and_the_rest_go_on(run, stored, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("mlf.models.gfm.GFMClassifier.fit_examples", lambda *_, **__: 1 / 0)
        result = run(status=1)
    assert "notes, seed 1: BR gfm failed: ZeroDivisionError" in result.err
    assert [cell["settings"]["model"] for cell in stored("out").values()] == ["microf"]
    assert "4 of 5 cells left" in run().err


def test_shards_do_each_cell_once_in_any_order(run, stored):
    run()
    for number in (2, 4, 1, 3):
        run("--shard", f"{number}/4", to="shared")
        run("--shard", f"{number}/4", to=f"own{number}")
    assert stored("shared") == stored("out")
    assert sorted(len(stored(f"own{number}")) for number in range(1, 5)) == [0, 1, 2, 2]
    for wrong in ("0/4", "5/4", "1", "a/b"):
        assert "from 1 to N" in run("--shard", wrong, status=2).err


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seeds: [0", "sedes: [0", "line 2: unknown key sedes; did you mean seeds?"),
        ("decode: mode", "decod: mode", "line 4: unknown key decod; did you mean decode?"),
        ("seeds: 0", "rulez: 0", "line 6: unknown key rulez; did you mean rules?"),
        ("pooled", "poled", "not poled; did you mean pooled?"),
        ("model: microf", "model: liblinar", "did you mean liblinear?"),
        ("microf, learner", "lift, ratoi", "line 6: unknown key ratoi; did you mean ratio?"),
        ("cost: 1", "cost: -1", "line 6: cost should be greater than 0"),
        ("cost: 1", "strength: 1", "line 6: micro: strength does not apply"),
        ("mode: {model: br", "mode: {model: lsf", "line 4: BR mode: this model cannot decode"),
        ("seeds: 0", "datasets: note", "did you mean notes?"),
        ("seeds: 0", "seeds: 0, seed: 1", "give seed or seeds"),
        ("seeds: 0", "jobs: 2", "on the command line"),
        (
            "[{name",
            "[bibtx, {name",
            "line 1: there is no known data set bibtx; did you mean bibtex",
        ),
        ("test.csv", "absent.csv", "absent.csv: no such file"),
        (", test: test.csv", "", "give both train and test"),
        ("test.csv", "test.csv, lables: x", "did you mean labels?"),
        ("seeds: [0, 1]", "seeds:\xa0[0, 1]", "line 2 has a no-break space"),
        ("seeds: [0, 1]", "extends: trial.yaml", "in a circle"),
        ("seeds: [0, 1]", "table: {columns: [mode, gfm]}", "line 6: the name micro does not end"),
        ("seeds: [0, 1]", "table: {reference: mikro}", "did you mean micro?"),
        ("seeds: [0, 1]", "table: {measure: micro_f}", "did you mean micro_f1?"),
    ],
)
def test_a_wrong_config_is_refused_before_any_work(run, config, old, new, message):
    config.write_text(config.read_text().replace(old, new))
    assert message in run(status=2).err
    assert not Path("out").exists()


def test_an_experiment_past_the_limit_is_refused(run, monkeypatch):
    monkeypatch.setattr("mlf.experiments.config.MAX_CELLS", 4)
    assert "line 6: the experiment is past the limit of 4 cells" in run(status=2).err


def test_a_selection_that_matches_nothing_is_refused(run):
    assert "did you mean notes?" in run("--dataset", "note", status=2).err
    assert "seed 7" in run("--seed", 7, status=2).err


def test_a_config_extends_one_in_another_folder(mlf_cli, config):
    Path("more").mkdir()
    methods = "methods: {BR: {rules: [mode, gfm], seed: 3}}"
    Path("more/other.yaml").write_text(f"extends: ../trial.yaml\n{methods}")
    listed = mlf_cli("run", "more/other.yaml", "--dry-run").out
    assert listed == "notes, seed 3: BR mode, BR gfm\n"


def test_a_baseline_runs_beside_the_models(run, config, stored):
    pytest.importorskip("liblinear")
    config.write_text(config.read_text() + "  SVM: {model: liblinear, penalty: l1, min_count: 2}")
    run("--method", "SVM", "--seed", 0)
    (cell,) = stored("out").values()
    assert cell["settings"] == {"model": "liblinear", "penalty": "l1", "min_count": 2}
    assert cell["scores"]["instance_f1"] > 0.7


def test_reliability_counts_each_true_label_once(run, stored):
    run("--method", "BR gfm", "--seed", 0)
    (cell,) = stored("out").values()
    before, after = (np.array(cell["reliability"][when]) for when in ("before", "after"))
    n_known = Rows(**cell["rows"]).unpack()[:, 1].sum() - 1  # training has no "snow"
    assert before[:, 2].sum() == after[:, 2].sum() == n_known
    for cases, total, _ in (before.T, after.T):
        bins = np.flatnonzero(cases)
        assert np.allclose(total[bins] / cases[bins], bins / 10 + 0.05, atol=0.051)


@pytest.mark.parametrize("n_labels", [3, 400])
def test_rows_survive_packing(n_labels):
    truth, predicted = np.random.default_rng(0).random((2, 2000, n_labels)) < 0.3
    rows = Rows.model_validate_json(Rows.of(truth, predicted).model_dump_json())
    assert np.array_equal(
        rows.unpack().T, [(truth & predicted).sum(1), truth.sum(1), predicted.sum(1)]
    )
    assert np.array_equal([each.toarray() for each in rows.matrices()], [truth, predicted])
    with pytest.raises(ValueError, match="do not fit"):
        Rows(**rows.model_dump() | {"width": n_labels - 1})


def test_a_stored_cell_opens_under_its_old_key_and_its_new(tmp_path):
    (tmp_path / "cells").mkdir()
    text = (Path(__file__).parent / "cell-v1.json").read_text()
    (tmp_path / "cells" / "103c54f8465bcf41411d.json").write_text(text)
    folder, stated = RunFolder(tmp_path), json.loads(text)["settings"]
    cell = folder.cell("103c54f8465bcf41411d")
    papers = stated | {"support": "on", "stop_words": True, "characters": False}
    assert folder.cell(cell_key(cell.data_digest, papers, 0, 1)) == cell
    assert folder.cell(cell_key(cell.data_digest, stated, 0, 1)) is None
    assert cell.rows.width == 6
    row_f = f_from_counts(*cell.rows.unpack().T)
    assert row_f.mean() == pytest.approx(cell.scores["instance_f1"])


def test_the_papers_tables_share_their_cells(datasets, tmp_path):
    experiments = [load_experiment(str(path)) for path in sorted(CONFIGS.glob("*.yaml"))]
    plans, jobs = lay_out(experiments, Selection(["bibtex"]), RunFolder(tmp_path))
    cells = {name: plan.datasets[0].cells for name, plan in plans.items()}
    assert cells["wang-2"]["CBM LSCG"] == cells["wang-5"]["CBM+LSCG"]
    assert cells["wang-2"]["BR Standard"] == cells["wang-3"]["BR L2"]
    assert cells["wang-2"]["CRF LS"] == cells["wang-4"]["CRF with pairs S"]
    assert cells["pillai-2"]["micro-F"][:1] == cells["pillai-fig1"]["micro-F"]
    assert len(set(plans["pillai-2"].datasets[1].cells["micro-F"])) == 5
    assert [job.turn for job in jobs] == sorted(job.turn for job in jobs)
    assert cells["wang-2"]["Plain CBM L"] == cells["wang-3"]["Plain CBM L1L2"]
    assert cells["wang-2"]["Plain CBM LSCG"] == cells["wang-5"]["Plain CBM+LSCG"]
    # One job for each penalty, one for today's defaults, and further seeds of the sampling column.
    assert [job.seed for job in jobs if job.tasks[0].settings["model"] == "br"] == [0, 0, 0, 1, 2]


@pytest.mark.parametrize("name", ["wang-2", "wang-5", "pillai-2"])
def test_the_configs_for_own_copies_load_once_the_files_are_there(name, tmp_path):
    text = (CONFIGS / "own" / f"{name}.yaml").read_text().replace("../", f"{CONFIGS}/")
    (tmp_path / "data").mkdir()
    for word in text.split():
        if word.startswith("data/"):
            (tmp_path / word.rstrip(",}")).touch()
    (tmp_path / "own.yaml").write_text(text)
    own = load_experiment(str(tmp_path / "own.yaml"))
    assert own.methods[0].settings and own.table.published == name
    assert all(data.comparable for data in own.datasets)


def test_the_papers_methods_keep_rare_words_and_numbers(mlf_cli, tagged_csv):
    rows = tagged_csv.read_text().replace("filler1 ", "4929881733065521 ", 1)
    tagged_csv.write_text(rows.replace("filler2 ", "pemberton ", 1))
    data = {"name": "notes", "train": str(tagged_csv), "test": str(tagged_csv), "characters": False}
    methods = {"BR": {"model": "br", "strength": 0.01, "l1_ratio": 0}}
    Path("e.yaml").write_text(json.dumps({"datasets": [data], "methods": methods, "seeds": [0]}))
    mlf_cli("run", "e.yaml", "-o", "run", "--jobs", 1)
    (cell,) = (json.loads(path.read_text()) for path in Path("run/cells").rglob("*.json"))
    n_words = json.loads(mlf_cli("inspect", tagged_csv, "--json").out)["features"]
    assert cell["size"]["features"] == n_words
