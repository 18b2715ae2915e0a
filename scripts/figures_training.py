"""The tables of docs/results.md on scores, speed, promises and picking, from results/."""

import json
from pathlib import Path
from statistics import geometric_mean, mean

from figures_common import markdown_table

RESULTS = Path(__file__).resolve().parents[1] / "results"
METRICS = {"instance-f1": "Instance-F1", "micro-f1": "Micro-F1", "macro-f1": "Macro-F1"}
NEW_SETS = ("nlupp-banking", "goemotions", "brighter-chn", "brighter-deu", "hoc", "delicious")
PAPERS_SETS = ("bibtex", "ohsumed", "rcv1-1", "reuters", "yeast", "scene", "emotions")
PEERS = {
    "svm-text": "SVM on words and characters",
    "svm-hinge": "SVM, hinge",
    "svm-squared": "SVM, squared hinge",
    "train_thresholding": "LibMultiLabel, thresholding",
    "train_cost_sensitive_micro": "LibMultiLabel, cost-sensitive",
    "napkinxc": "napkinXC",
}
TREES = {
    "auto-names": "`mlf auto` with the labels' names",
    "auto": "`mlf auto`",
    "omikuji": "Omikuji",
    "omikuji-shallow": "Omikuji, one shallow tree",
    "napkinxc": "napkinXC",
}


def tables():
    """Return the Markdown of each block, by its name."""
    return {
        "headline": _headline(),
        "scores": "\n\n".join(_scores(NEW_SETS, metric) for metric in METRICS),
        "papers-scores": "\n\n".join(_scores(PAPERS_SETS, metric) for metric in METRICS),
        "speed": _speed(),
        "growth": _growth(),
        "many-labels": _many_labels(),
        "taxonomy": _taxonomy(),
        "held-out": _held_out(),
        "partial": _partial(),
        "reach": _reach(),
        "misses": _misses(),
        "picking": _picking(),
    }


def _read(name):
    path = RESULTS / name
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def _runs(name, kind):
    """Return the results of one kind, each with the other parts of its key."""
    found = ((key.split(", "), run) for key, run in _read(name).items())
    return [(parts[1:], run) for parts, run in found if parts[0] == kind]


def _percent(value):
    return "" if value is None else f"{100 * value:.1f}"


def _ours(name, method, metric):
    (cells,) = (each["cells"] for each in _read("auto.plan")["datasets"] if each["name"] == name)
    return _read(f"cells/{cells[method][0]}.json")["scores"][metric.replace("-", "_")]


def _theirs(name, peer, metric):
    return _read(f"peers/{name}-{peer}.json").get(metric, {}).get("test")


def _headline():
    names = ("nlupp-banking", "goemotions", "hoc", "bibtex", "ohsumed", "reuters", "scene")
    metric = "instance-f1"
    best = [max(_theirs(name, peer, metric) or 0 for peer in PEERS) for name in names]
    ours = [_ours(name, f"auto {metric}", metric) for name in names]
    rows = ["The best tuned peer", *map(_percent, best)], ["`mlf auto`", *map(_percent, ours)]
    return markdown_table(["Instance-F1 on the test rows", *names], rows)


def _scores(names, metric):
    rows = {title: [_theirs(name, peer, metric) for name in names] for peer, title in PEERS.items()}
    if metric == "instance-f1":
        rows["`mlf train-br`"] = [_ours(name, "train-br", metric) for name in names]
    rows["`mlf auto`"] = [_ours(name, f"auto {metric}", metric) for name in names]
    cells = [[title, *map(_percent, own)] for title, own in rows.items() if any(own)]
    return markdown_table([METRICS[metric], *names], cells)


def _speed():
    runs = {name: run for name, run in _read("speed.json").items() if "peer" in run}
    pairs = ("auto", "peer"), ("train-br", "peer"), ("refit", "auto")
    ratios = {name: [run[a]["cpu"] / run[b]["cpu"] for a, b in pairs] for name, run in runs.items()}
    rows = []
    for name, run in runs.items():
        seconds = (f"{run[each]['cpu']:.1f}" for each in ("peer", "auto", "train-br", "refit"))
        rows.append([name, *seconds, *(f"{ratio:.2f}" for ratio in ratios[name])])
    means = (f"**{geometric_mean(own):.2f}**" for own in zip(*ratios.values(), strict=True))
    rows.append(["Geometric mean", "", "", "", "", *means])
    shares = ["`auto` / SVM", "`train-br` / SVM", "`refit` / `auto`"]
    return markdown_table(["CPU seconds", "SVM", "`auto`", "`train-br`", "`refit`", *shares], rows)


def _growth():
    titles = {
        "threads 1": "ohsumed, one thread",
        "threads 2": "ohsumed, two threads",
        "growth 1/10": "goemotions, a tenth of the rows",
        "growth 1/1": "goemotions",
        "echr": "echr, 7,100 long texts",
    }
    runs, rows = _read("speed.json"), []
    for key, title in titles.items():
        whole = (f"{runs[key][each]:,.0f}" for each in ("wall", "cpu", "memory"))
        rows.append([title, *whole, f"{runs[key]['file']:.1f}"])
    return markdown_table(["`mlf auto`", "Seconds", "CPU seconds", "Memory, MB", "File, MB"], rows)


def _many_labels():
    rows = []
    for name, title in TREES.items():
        run = _read(f"tree/{name}.json")
        keys = ("train", "rows_a_second", "memory", "file")
        costs = (f"{run[key]:,.0f}" if "file" in run else "" for key in keys)
        scores = (_percent(run[key]) for key in ("instance", "micro", "p_at_1"))
        rows.append([title, *scores, *costs])
    costs = ["CPU seconds", "Rows tagged a second", "Memory, MB", "File, MB"]
    return markdown_table(["TIB-SID", "Instance-F1", "Micro-F1", "P@1", *costs], rows)


def _taxonomy():
    def score(way, size):
        runs = [run for key, run in _runs("taxonomy.json", way) if key[0] == size]
        return _percent(mean(run["instance_f1"] for run in runs)) if runs else ""

    sizes, foreign = ("0", "50", "100", "300"), _read("taxonomy.json")["foreign"]["instance_f1"]
    rows = [
        ["The labels' own names", *(score("without", size) for size in sizes)],
        ["The taxonomy", *(score("with", size) for size in sizes)],
        ["The taxonomy, with 300 foreign test rows", _percent(foreign), "", "", ""],
    ]
    return markdown_table(["Training rows", *sizes], rows)


def _held_out():
    rows = []
    for (name, column, metric), run in _runs("real-rows.json", "held out"):
        estimate = " ± ".join(_percent(run["estimate"][key]) for key in ("score", "standard_error"))
        half_life = f"{run['half_life']:.0%}" if "half_life" in run else ""
        test = _percent(run[metric.replace("-", "_")])
        rows.append([name, column, METRICS[metric], estimate, test, half_life])
    return markdown_table(["Data", "Held out by", "Measure", "Estimate", "Test", "Half-life"], rows)


def _partial():
    scores = {}
    for (name, model, case, _), run in _runs("real-rows.json", "half"):
        scores.setdefault((name, model), {}).setdefault(case, []).append(run["instance_f1"])
    rows = [
        [f"{name}, `{model}`", *(_percent(mean(own[case])) for case in ("flags", "rows"))]
        for (name, model), own in scores.items()
    ]
    return markdown_table(["Instance-F1", "Half of the flags", "Half of the rows"], rows)


def _reach():
    runs = _runs("promises.json", "reach")
    rows = [[name, target, f"{share:.0%}", f"{f:.3f}"] for (name, target), (share, f) in runs]
    return markdown_table(["Data", "`--accept`", "Test rows accepted", "Their instance-F1"], rows)


def _misses():
    draws, rows = [run for _, run in _runs("promises.json", "draw")], []
    for promise in sorted({promise for draw in draws for promise in draw}):
        target = float(promise.replace("=", " ").split()[-1])
        kept = [draw[promise] for draw in draws if promise in draw]
        n_missed = sum(value < target for value in kept)
        rows.append([f"`{promise}`", len(draws) - len(kept), n_missed, f"{mean(kept):.3f}"])
    return markdown_table(
        [f"Of {len(draws)} training sets", "Refused", "Missed", "Mean delivered"], rows
    )


def _picking():
    gains = {}
    for (name, _), scores in _runs("pick.json", "gain"):
        gains.setdefault(name, []).extend(f"{score:.1f}" for score in scores)
    header = ["Instance-F1", "100 at random", "100 picked", "200 at random", "100 picked twice"]
    runs = _runs("pick.json", "scale")
    costs = [[f"{int(n_rows):,}", *(f"{each:,.0f}" for each in run)] for (n_rows,), run in runs]
    first = markdown_table(header, [[name, *own] for name, own in gains.items()])
    return first + "\n\n" + markdown_table(["Rows of the pile", "Seconds", "Memory, MB"], costs)
