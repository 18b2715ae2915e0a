"""Every pair of choices is trained, saved, loaded, asked and refitted in some run.

A run works, or is refused in one line because its rows are too few to divide.
"""

import json
import re
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

TOPICS = {"bread": "flour yeast oven", "fish": "trout hook bait", "rain": "drizzle cloud storm"}
CHOICES = {
    "model": [
        "auto",
        "auto of many",
        "tree",
        "br",
        "pcc",
        "crf",
        "cbm",
        "lsf",
        "encoder",
        "micro-f",
    ],
    "metric": ["instance-f1", "micro-f1", "macro-f1"],
    "beta": [1, 2],
    "rows": [3, 12, 70],
    "taxonomy": [None, "names", "parents", "exclusive"],
    "data": ["text", "table", "both"],
    "groups": [False, True],
    "time": [False, True],
    "weights": [False, True],
    "partial": [False, True],
    "encoder": [None, "frozen", "tuned"],
}
PLANNED = ("auto", "auto of many", "tree")
TOO_FEW_ROWS = "too few|cannot be divided|at least 2|no row can be held out"


def is_offered(run):
    """Whether the model has such options at all. A choice that is not made yet is missing."""
    model = run.get("model")
    has = {name for name, value in run.items() if value != CHOICES[name][0]}
    if model is None:
        return True
    lacks = set() if model in PLANNED else {"metric"}
    lacks |= set() if model in ("auto", "auto of many", "encoder") else {"encoder"}
    lacks |= set() if model in (*PLANNED, "encoder") else {"taxonomy"}
    lacks |= set() if model in (*PLANNED, "encoder", "br") else {"weights", "partial"}
    return not has & lacks and not (model == "encoder" and run.get("encoder", 1) is None)


def is_possible(run):
    reads = run.get("encoder") or run.get("model") == "encoder"
    return is_offered(run) and not (reads and run.get("data") == "table")


def pairs_of(run):
    return set(combinations(run.items(), 2))


def covering_runs():
    """Draw runs at random, and keep each time the one with the most pairs that are still open."""
    rng = np.random.default_rng(0)
    drawn = ({k: v[rng.integers(len(v))] for k, v in CHOICES.items()} for _ in range(40_000))
    pool = [(run, pairs_of(run)) for run in drawn if is_possible(run)]
    left, runs = set().union(*(pairs for _, pairs in pool)), []
    while left:
        run, pairs = max(pool, key=lambda each: len(each[1] & left))
        runs.append(run)
        left -= pairs
    return runs


RUNS = covering_runs()


def test_the_runs_hold_every_possible_pair():
    wanted = {
        ((one, a), (other, b))
        for one, other in combinations(CHOICES, 2)
        for a, b in product(CHOICES[one], CHOICES[other])
        if is_possible({one: a, other: b})
    }
    assert wanted == set().union(*map(pairs_of, RUNS))


def write_rows(run, folder):
    rng, n_rows = np.random.default_rng(1), run["rows"]
    Y = np.arange(n_rows)[:, None] % 3 == np.arange(3)
    Y[:, 2] |= rng.random(n_rows) < 0.3
    table = pd.DataFrame(Y.astype(int).astype(str), columns=list(TOPICS))
    options = ["--labels", ",".join(TOPICS)]
    if run["partial"]:
        table = table.mask((rng.random(Y.shape) < 0.3) & ~Y, "?")
        options.append("--partial")
    if run["data"] != "table":
        words = [[rng.choice(TOPICS[t].split()) for t in np.array([*TOPICS])[y]] for y in Y]
        fillers = rng.integers(20, size=(n_rows, 4))
        table["text"] = [
            " ".join([*w, *map("filler{}".format, f)]) for w, f in zip(words, fillers, strict=True)
        ]
        options += ["--text", "text"]
    if run["data"] != "text":
        table[["a", "b", "c"]] = (Y + rng.normal(0, 0.3, Y.shape)).round(2)
        options += ["--features", "a,b,c"]
    about = {"groups": np.arange(n_rows) // 2, "time": np.arange(n_rows)}
    for role, values in (about | {"weights": rng.uniform(0.5, 2, n_rows)}).items():
        if run[role]:
            table[f"own {role}"] = values
            options += [f"--{role}", f"own {role}"]
    table.to_csv(folder / "rows.csv", index=False)
    return options


def command(run, folder, encoder):
    model = run["model"].split()[0]
    words = {"auto": ["auto"], "micro-f": ["optimize-microf"]}.get(
        model, ["train", "--model", model]
    )
    words += ["rows.csv", "-o", "m.mlf", "--jobs", 1, "--beta", run["beta"]]
    if run["model"] in PLANNED:
        words += ["--metric", run["metric"]]
    elif model != "encoder":
        words += ["--strength", 0.01, "--l1-ratio", 0.5, "--cv", 2]
    if model == "cbm":
        words += ["--n-components", 2, "--n-iter", 2, "--blend", 0]
    if run["encoder"]:
        words += ["--encoder", encoder]
        words += ["--no-fine-tune"] if run["encoder"] == "frozen" else ["--epochs", 1]
    if run["taxonomy"]:
        parent, rivals = (
            "food" * (run["taxonomy"] == "parents"),
            "dish" * (run["taxonomy"] == "exclusive"),
        )
        lines = ["label,name,parent,exclusive", "food,then,,", "rain,cloud,,"]
        lines += [f"bread,oven,{parent},{rivals}", f"fish,trout,{parent},{rivals}"]
        (folder / "labels.csv").write_text("\n".join(lines))
        words += ["--taxonomy", "labels.csv"]
    return words + write_rows(run, folder)


@pytest.mark.parametrize("run", RUNS, ids=lambda run: "-".join(map(str, run.values())))
def test_a_run_works_or_names_its_cause(run, mlf_cli, tmp_path, tiny, monkeypatch):
    monkeypatch.setattr("mlf.auto.members.forest.N_TREES", 5)
    if run["model"] == "auto of many":
        monkeypatch.setattr("mlf.auto.facts.MANY_LABELS", 2)
    trained = mlf_cli(*command(run, tmp_path, tiny), status=(0, 2))
    if trained.status:
        assert run["rows"] < 70 and re.search(TOO_FEW_ROWS, trained.err.splitlines()[-1])
        return
    mlf_cli("refit", "m.mlf", "rows.csv", "-o", "new.mlf", "--jobs", 1)
    monitored = mlf_cli("monitor", "m.mlf", "rows.csv", "--json")
    assert json.loads(monitored.out)["rows"] == run["rows"] and not monitored.err
    for model in ("m.mlf", "new.mlf"):
        out = mlf_cli("predict", model, "rows.csv", "--explain", "--scores", "--jobs", 1).out
        answers = [json.loads(line) for line in out.splitlines()]
        assert len(answers) == run["rows"]
        for labels in (set(answer["labels"]) for answer in answers):
            assert run["taxonomy"] != "exclusive" or not {"bread", "fish"} <= labels
            assert run["taxonomy"] != "parents" or "food" in labels or labels <= {"rain"}
