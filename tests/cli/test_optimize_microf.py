import json
import math
import re
from pathlib import Path

import pytest

import mlf


@pytest.mark.parametrize("learner", ["thresholds", "svmperf", "expected-f"])
def test_trains_a_model_that_predicts_like_any_other(mlf_cli, tagged_csv, learner):
    mlf_cli("split", tagged_csv, "--train", "train.csv", "--test", "test.csv")
    options = "--learner", learner, "--order", "random", "--held-out", "test.csv", "--plot", "f.SVG"
    result = mlf_cli("optimize-microf", "train.csv", "-o", "m.mlf", *options)
    assert "held-out micro-F after each loop" in result.err
    assert "<svg" in Path("f.SVG").read_text()
    mlf_cli("predict", "m.mlf", "test.csv", "-o", "p.jsonl", "--scores")
    score = json.loads(mlf_cli("evaluate", "p.jsonl", "test.csv", "--json").out)["micro_f1"]
    assert score > 0.8
    assert mlf.load("m.mlf").classifier.trace_["held_out"][-1] == pytest.approx(score)
    assert "use mlf predict" in mlf_cli("predict-gfm", "m.mlf", "test.csv", status=2).err
    assert "beta 1" in mlf_cli("predict", "m.mlf", "test.csv", "--beta", 2, status=2).err


def test_flags_override_the_config(mlf_cli, tagged_csv):
    Path("c.yaml").write_text("learner: svmperf\ncost: [1, 10]\nmax_loops: 5\nbeta: 2\n")
    mlf_cli(
        "optimize-microf",
        tagged_csv,
        "-o",
        "m.mlf",
        "--config",
        "c.yaml",
        "--max-loops",
        1,
        "--cv",
        2,
    )
    model = mlf.load("m.mlf").classifier
    assert (model.learner, model.cost, model.beta, model.n_loops_) == ("svmperf", [1, 10], 2, 1)
    assert model.cv == 2


def test_infinite_shrinkage_survives_saving(mlf_cli, tagged_csv):
    mlf_cli("optimize-microf", tagged_csv, "-o", "m.mlf", "--shrinkage", "inf")
    model = mlf.load("m.mlf").classifier
    assert (model.shrinkage, model.n_updates_) == (math.inf, 0)
    facts = json.loads(mlf_cli("inspect", "m.mlf", "--json").out, parse_constant=pytest.fail)
    assert facts["chosen"]["shrinkage"] == facts["settings"]["shrinkage"] == "inf"


@pytest.mark.parametrize(
    ("command", "edge"),
    [
        (
            "optimize-microf --learner expected-f --cost 1e-6,1e-5,1e-4",
            "cost 0.0001 is the highest",
        ),
        ("optimize-microf --learner svmperf --cost 1e-6,1,100,1e4", None),
        ("optimize-microf --l1-ratio 1 --strength 0.03,3,30", "strength 0.03 is the lowest"),
        ("train-br --l1-ratio 1 --strength 0.03,3,30", "strength 0.03 is the lowest"),
        ("train-br", None),
    ],
)
def test_tuning_that_ends_at_the_edge_of_its_grid_warns(mlf_cli, tagged_csv, command, edge):
    messages = mlf_cli(*command.split(), tagged_csv, "-o", "m.mlf").err
    assert re.findall(r"\w+ \S+ is the \w+(?= value tried)", messages) == ([edge] if edge else [])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--beta", "0"], "beta"),
        (["--max-loops", "0"], "loops"),
        (["--cost", "1"], "does not apply"),
        (["--plot", "f.txt"], ".png"),
        (["--plot", "missing/f.png"], "missing"),
        (["--holdout", "0.2", "--valid", "d.svm"], "give one"),
        (["--held-out", "none.csv"], "none.csv"),
    ],
)
def test_bad_options_write_nothing(mlf_cli, options, cause):
    Path("d.svm").write_text("1 1:1\n2 2:1\n" * 5)
    assert cause in mlf_cli("optimize-microf", "d.svm", "-o", "m.mlf", *options, status=2).err
    assert not Path("m.mlf").exists()
