"""What a researcher brings: a plugin, another tool's output, and data without a split."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import mlf
from mlf.config.registry import METHODS
from mlf.experiments.cells import Rows
from mlf.measures import ranking
from mlf.measures.sets import instance_f
from mlf.splits.split import Split

PLUGIN = """
from dataclasses import dataclass
import json
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

@dataclass
class Spy:
    "It declares nothing, gives no scores, and notes what it sees."
    settings: dict
    def fit(self, X, Y):
        with open("seen.jsonl", "a") as file:
            print(json.dumps({"rows": np.asarray(X)[:, 0].tolist(), **self.settings}), file=file)
        self.common = Y.mean(axis=0) > 0.3
    def predict(self, X):
        return np.tile(self.common, (X.shape[0], 1))

class Probable(Spy):
    def predict_proba(self, X):
        return 0.2 + 0.6 * self.predict(X)

class Vandal(Probable):
    def fit(self, X, Y):
        super().fit(X, Y)
        X[:] = Y[:] = 0
    def predict(self, X):
        X[:] = 0
        return super().predict(X)

class Quitter(Spy):
    def fit(self, X, Y):
        raise SystemExit(0)

METHODS = {
    "vandal": lambda: Vandal({}),
    "quitter": lambda: Quitter({}),
    "logistic": lambda C=1.0: LogisticRegression(C=C),
    "kNN": lambda k: KNeighborsClassifier(k),
    "svm": LinearSVC,
    "bayes": GaussianNB,
    "forest": lambda: RandomForestClassifier(3),
    "spy": lambda **settings: Spy(settings),
    "probable": lambda: Probable({}),
}
"""
END = PLUGIN.count("\n") + 1
RNG = np.random.default_rng(0)
X = np.c_[np.arange(150) / 128, RNG.normal(size=(150, 3)).round(2)].astype("f")
Y = X[:, 1:] + RNG.normal(size=(150, 3)) * 0.7 > [0, 0.5, 1]
SPLIT = "{name: d, train: train.csv, test: test.csv, labels: [a, b, c], standardize: false}"
FOLDED = "{name: d, data: all.csv, folds: 3, labels: [a, b, c], standardize: false}"


@pytest.fixture
def study(mlf_cli, stored):
    """Run some methods with the plugin, and return the cells or the message."""
    parts = {
        "all": slice(150),
        "train": slice(70),
        "valid": slice(70, 100),
        "test": slice(100, 150),
    }
    for name, rows in parts.items():
        np.savetxt(
            f"{name}.csv", np.c_[X, Y][rows], "%.8g", ",", header="n,x,y,z,a,b,c", comments=""
        )
    Path("mine.py").write_text(PLUGIN)

    def run(methods, *more, data=SPLIT, to="out", status=0, plugin=("--plugin", "mine.py")):
        Path("s.yaml").write_text(f"datasets: [{data}]\nmethods: {{{methods}}}")
        jobs = () if {"--jobs", "--scheduler"} & set(more) else ("--jobs", 1)
        result = mlf_cli("run", "s.yaml", "-o", to, *plugin, *jobs, *more, status=status)
        return result.err + result.out if status or "--dry-run" in more else stored(to)

    return run


def predictions(cell):
    return Rows(**cell["rows"]).matrices()[1].toarray()


@pytest.mark.parametrize(
    ("method", "peer"),
    [
        ("model: logistic, C: 1e-1", LogisticRegression(C=0.1)),
        ("model: kNN, k: 3", KNeighborsClassifier(3)),
        ("model: svm", LinearSVC()),
    ],
)
def test_a_plugin_alone_predicts_and_scores_as_it_does_itself(study, method, peer):
    (cell,) = study(f"M: {{{method}}}").values()
    predicted, scores = [], []
    for y in Y[:70].T:
        predicted.append(peer.fit(X[:70], y).predict(X[100:]))
        is_svm = isinstance(peer, LinearSVC)
        scores.append(
            peer.decision_function(X[100:]) if is_svm else peer.predict_proba(X[100:])[:, 1]
        )
    assert np.array_equal(predictions(cell).T, predicted)
    expected = ranking.summary(Y[100:], np.transpose(scores), Y[:70])
    assert {key: cell["scores"][key] for key in expected} == pytest.approx(expected, abs=1e-7)


def test_a_plugin_under_a_rule_is_what_gfm_makes_of_it(study):
    cells = study("M: {model: bayes, rules: [gfm, mode], cv: 3}, alone: {model: bayes}")
    by_rule = {cell["settings"].get("decode"): predictions(cell) for cell in cells.values()}
    expected = mlf.GFMClassifier(GaussianNB(), cv=3).fit(X[:70], Y[:70]).predict(X[100:])
    assert np.array_equal(by_rule["gfm"], expected)
    assert np.array_equal(by_rule["mode"], by_rule[None]) and (by_rule[None] != expected).any()


def test_a_plugin_that_needs_dense_features_gets_them(study, tagged_csv):
    cells = study("M: {model: bayes}", data="{name: d, data: notes.csv, folds: 2}")
    assert all(cell["scores"]["micro_f1"] > 0.5 for cell in cells.values())


def test_settings_reach_a_plugin_as_what_they_look_like(study):
    study("M: {model: spy, a: 3, b: 1e-4, c: '3', d: [[no, x, ~]], e: {f: -.5}, beta: 2, g: 1.2.3}")
    seen = json.loads(Path("seen.jsonl").read_text())
    del seen["rows"]
    expected = {"a": 3, "b": 1e-4, "c": "3", "d": [False, "x", None], "e": {"f": -0.5}}
    assert repr(seen) == repr(expected | {"beta": 2, "g": "1.2.3"})


def test_a_plugins_cells_follow_its_bytes_and_the_seed(study):
    methods = "M: {model: forest, seeds: [0, 1]}, BR: {strength: 0.1, l1_ratio: 0, decode: mode}"
    cells = study(methods)
    assert len({str(cell["rows"]) for cell in cells.values()}) == 3
    assert study(methods, to="again") == cells
    Path("mine.py").rename("moved.py")
    assert "0 of 3 cells left" in study(methods, "--dry-run", plugin=("--plugin", "moved.py"))
    Path("mine.py").write_text(PLUGIN + "# changed")
    assert "2 of 3 cells left" in study(methods, "--dry-run")


def test_processes_shards_and_a_cluster_give_a_plugins_cells_alike(study):
    distributed = pytest.importorskip("distributed")
    methods = "M: {model: forest}"
    alone = study(methods, data=FOLDED)
    assert study(methods, "--jobs", 2, data=FOLDED, to="pool") == alone
    shards = [study(methods, "--shard", f"{n}/2", data=FOLDED, to=f"part{n}") for n in (1, 2)]
    assert shards[0] | shards[1] == alone and sorted(map(len, shards)) == [1, 2]
    options = {"n_workers": 1, "processes": False, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(protocol="tcp", **options) as cluster:
        assert (
            study(methods, "--scheduler", cluster.scheduler_address, data=FOLDED, to="dask")
            == alone
        )


def test_a_measure_that_a_cell_lacks_is_said_to_be_missing(study, mlf_cli):
    study("spy: {model: spy}, svm: {model: svm}}\ntable: {measure: [macro_f1, coverage]")
    text = mlf_cli("report", "out").out
    assert text.count("| spy | not stored |") == text.count("- Not stored: ") == 1


@pytest.mark.parametrize(
    ("methods", "code", "message"),
    [
        ("M: {model: kNN, kk: 1}", "", "line 2: unknown key kk"),
        ("M: {model: kNN}", "", "line 2: M: mine.py raised TypeError"),
        ("M: {model: kNN, k: 1, cv: 2}", "", "unknown key cv; it needs decode or rules"),
        ("M: {model: svm, decode: gfm}", "", "LinearSVC has no predict_proba"),
        ("M: {model: bayes, decode: gfn}", "", "did you mean gfm?"),
        ("M: {model: bayse}", "", "did you mean bayes?"),
        ("M: {model: x, lead: 1}", "METHODS['x'] = lambda lead: 0", "lead is an option of mlf"),
        ("M: {model: br}", "", "mine.py: no config names a method of this plugin"),
        ("M: {model: svm}", "METHODS['BR'] = print", "mlf has a method BR too"),
        ("M: {model: svm}", "del METHODS", "expected a dict METHODS"),
        ("M: {model: svm}", "import absent", f"mine.py, line {END}: ModuleNotFoundError"),
        ("M: {model: svm}", "def", f"mine.py, line {END}: not valid Python"),
        ("M: {model: probabilities, test: p.npy}, N: {model: svm}", "", "or else a threshold"),
        ("M: {model: probabilities, test: p, threshold: 1}, N: {model: svm}", "", "No such file"),
    ],
)
def test_a_wrong_method_is_refused_before_any_work(study, methods, code, message):
    Path("mine.py").write_text(PLUGIN + code)
    assert message in study(methods, status=2)
    assert not Path("out").exists()


def test_a_config_cannot_run_a_plugin(study):
    Path("mine.py").write_text("open('ran', 'w')")
    assert "needs --plugin FILE" in study("M: {model: mine.py}", plugin=(), status=2)
    assert not Path("ran").exists()


def test_folds_are_shared_by_methods_and_tuning_stays_inside_them(study):
    cells = study("M: {model: spy, seeds: [0, 1]}, N: {model: svm}", data=FOLDED).values()
    seen = [set(json.loads(line)["rows"]) for line in Path("seen.jsonl").read_text().splitlines()]
    tests = [np.isin(X[:, 0], list(rows), invert=True) for rows in seen]
    assert (np.sum(tests[:3], axis=0) == 1).all() and (np.sum(tests[3:], axis=0) == 1).all()
    assert len({test.tobytes() for test in tests}) == 6 and len(cells) == 9
    for cell in cells:
        truth = Rows(**cell["rows"]).matrices()[0].toarray()
        assert np.array_equal(truth, Y[tests[3 * cell["seed"] + cell["fold"][0] - 1]])
        assert (np.abs(truth.sum(axis=0) - Y.sum(axis=0) / 3) < 1.5).all()

    Path("seen.jsonl").unlink()
    study("M: {model: probable, decode: gfm, cv: 2, support: on}", data=FOLDED)
    fits = [set(json.loads(line)["rows"]) for line in Path("seen.jsonl").read_text().splitlines()]
    assert len(fits) == 9 and all(rows <= seen[at // 3] for at, rows in enumerate(fits))


def test_a_known_set_with_a_split_is_pooled_for_folds(study, datasets):
    cells = study("M: {model: bayes}", data="{name: emotions, folds: 2}")
    assert sorted(cell["rows"]["count"] for cell in cells.values()) == [296, 297]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("{name: d, data: all.csv}", "data needs folds"),
        ("{name: d, data: all.csv, folds: 1}", "folds should be greater than or equal to 2"),
        (SPLIT.replace("name: d", "name: d, folds: 2"), "folds go with data or a known set alone"),
        (FOLDED, "stored probabilities cannot follow the folds of d"),
    ],
)
def test_wrong_folds_are_refused(study, data, message):
    method = "M: {model: probabilities, test: p.npy, threshold: 0.5}"
    assert message in study(method, data=data, plugin=(), status=2)


@pytest.mark.parametrize("valid", ["valid", "train"])
def test_stored_probabilities_are_decided_as_by_mlf_decode(study, mlf_cli, valid):
    proba = 1 / (1 + np.exp(1 - 2 * X[:, 1:]))
    Path("tool").mkdir()
    np.save("tool/d-valid.npy", proba[70:100] if valid == "valid" else proba[:70])
    np.save("tool/d-test.npy", proba[100:])
    data = SPLIT.replace("test:", "valid: valid.csv, test:") if valid == "valid" else SPLIT
    files = "model: probabilities, test: 'tool/{dataset}-test.npy'"
    methods = f"M: {{{files}, valid: 'tool/{{dataset}}-valid.npy'}}, N: {{{files}, threshold: 0.4}}"
    cells = {"threshold" in c["settings"]: c for c in study(methods, data=data, plugin=()).values()}
    assert cells[True]["scores"]["instance_f1"] == pytest.approx(
        instance_f(Y[100:], proba[100:] > 0.4)
    )
    labels = [word for name in "abc" for word in ("--labels", name)]
    known = "--valid", "tool/d-valid.npy", f"{valid}.csv"
    mlf_cli("decode", "tool/d-test.npy", *known, *labels, "-o", "p.jsonl")
    rows = [json.loads(line)["labels"] for line in Path("p.jsonl").read_text().splitlines()]
    assert predictions(cells[False]).tolist() == [[name in row for name in "abc"] for row in rows]

    shutil.copytree("tool", "moved")
    left = study(methods.replace("tool", "moved"), "--dry-run", data=data, plugin=())
    assert "0 of 2 cells left" in left
    np.save("tool/d-test.npy", proba[101:])
    assert "49 rows, but" in study(methods, data=data, plugin=(), status=1)


def test_a_report_gives_the_command_with_its_plugin(study, mlf_cli):
    study("M: {model: spy}", plugin=("--plugin", Path("mine.py").absolute()))
    assert "- Command: mlf run s.yaml --plugin mine.py. " in mlf_cli("report", "out").out


def test_a_warning_names_the_job_that_gave_it(mlf_cli, config):
    method = "{model: br, l1_ratio: 1, strength: [0.03, 3, 30], calibration: none}"
    config.write_text(f"{config.read_text().splitlines()[0]}\nmethods: {{A: {method}}}")
    lines = mlf_cli("run", config, "--jobs", 1).err.splitlines()
    assert [line for line in lines if "warning" in line] == [
        "mlf: warning: notes, seed 0: A: tuning ended at the edge of its grid: "
        "strength 0.03 is the lowest value tried; list values beyond it"
    ]


def test_a_data_set_can_scale_the_listed_costs(study):
    method = "M: {model: microf, learner: svmperf, cost: [0.1, 1], cv: 2}"
    (cell,) = study(
        method, data=SPLIT.replace("name: d", "name: d, cost_scale: 3"), plugin=()
    ).values()
    assert cell["settings"]["cost"] == [0.3, 3] and set(cell["chosen"]["cost"]) <= {0.3, 3}


def test_a_revised_rule_shows_its_old_figure_as_outdated_until_it_is_redone(
    study, mlf_cli, monkeypatch
):
    methods = "BR: {strength: 0.1, l1_ratio: 0, rules: [mode, gfm-support]}"
    study(methods, plugin=())
    before = mlf_cli("report", "out").out
    monkeypatch.setitem(METHODS, "br", replace(METHODS["br"], revised_rules=("mode",)))
    assert len(study(methods, "--method", "BR gfm*", plugin=())) == 2
    rows = [line for line in mlf_cli("report", "out").out.splitlines() if "(outdated)" in line]
    assert rows[0].startswith("| BR mode | ") and rows[0].replace(" (outdated)", "") in before
    assert len(study(methods, plugin=())) == 3
    assert "outdated" not in mlf_cli("report", "out").out.lower()


def test_a_plugin_that_changes_its_arrays_spoils_no_other_cell(study):
    ((key, clean),) = study("M: {model: logistic}", to="clean").items()
    study("V: {model: vandal}, W: {model: vandal, decode: threshold}")
    assert np.array_equal(predictions(study("M: {model: logistic}")[key]), predictions(clean))


def test_a_plugin_that_exits_fails_its_own_cell_alone(study, stored):
    assert "SystemExit: 0 (mine.py" in study("Q: {model: quitter}, M: {model: logistic}", status=1)
    assert len(stored("out")) == 1


def test_a_revised_method_is_marked_without_a_new_run(study, mlf_cli, monkeypatch):
    study("BR: {strength: 0.1, l1_ratio: 0, rules: [mode, gfm-support]}", plugin=())
    monkeypatch.setitem(METHODS, "br", replace(METHODS["br"], revised_rules=("mode",)))
    for form in ("markdown", "latex", "html"):
        assert "Outdated:" in mlf_cli("report", "out", "--format", form).out
    lines = mlf_cli("report", "out", "--format", "csv").out.splitlines()
    marks = {line.split(",")[2]: line[-1] for line in lines if ",instance_f1," in line}
    assert marks == {"BR mode": "1", "BR gfm-support": "0"}


def test_a_list_among_a_plugins_settings_is_tuned_over(study):
    (cell,) = study("M: {model: kNN, k: [1, 5, 15, 41], cv: 3}").values()
    folds, held_out = Split(sparse.csr_array(Y[:70])).folds(3, 0), {}
    for k in (1, 5, 15, 41):
        predicted = np.zeros_like(Y[:70])
        for fold in folds:
            peer = KNeighborsClassifier(k).fit(X[fold.train], Y[fold.train])
            predicted[fold.held] = peer.predict(X[fold.held])
        held_out[k] = instance_f(Y[:70], predicted)
    best = max(held_out, key=held_out.get)
    assert cell["chosen"] == {"k": best, "cv_instance_f": pytest.approx(held_out[best])}
    expected = KNeighborsClassifier(best).fit(X[:70], Y[:70]).predict(X[100:])
    assert np.array_equal(predictions(cell), expected)


def test_lists_of_any_values_are_tuned_under_a_decision_rule(study):
    tuned = "M: {model: logistic, C: [1e-9, 1, 1e-8], rules: [mode, gfm], cv: 3}"
    cells = study(tuned + ", N: {model: logistic, C: 1, decode: mode, cv: 3}").values()
    by_method = {(c["settings"]["decode"], "C" in c["chosen"]): c for c in cells}
    assert by_method["gfm", True]["chosen"]["C"] == by_method["mode", True]["chosen"]["C"] == 1
    assert by_method["mode", True]["rows"] == by_method["mode", False]["rows"]
    mixed = "S: {model: spy, a: [1, x, ~, [2, 3], {b: 1}], c: [0.5, 2, 3], cv: 2}"
    assert len(study(mixed, to="mixed")) == 1
    assert "lists no value" in study("M: {model: logistic, C: []}", status=2)
