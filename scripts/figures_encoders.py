"""The tables of docs/results.md on encoders, from the files in results/encoders/."""

import json
from pathlib import Path
from statistics import mean

from figures_common import markdown_table

FOLDER = Path(__file__).resolve().parents[1] / "results" / "encoders"
MEASURES = {"instance_f1": "Instance-F1", "micro_f1": "Micro-F1", "macro_f1": "Macro-F1"}


def tables() -> dict[str, str]:
    """Return the Markdown of each block, by its name."""
    return {
        "encoders-banking": _banking(),
        "encoders-no-rows": _no_rows(),
        "encoders-long-texts": _compared("long-texts", "Training rows, and texts"),
        "encoders-many-labels": _compared("many-labels", "Training rows, and encoder"),
        "encoders-speed": _speed(),
    }


def _read(case: str) -> dict:
    return json.loads((FOLDER / f"{case}.json").read_text())


def _scores(first: str, runs: dict[str, list[dict]]) -> str:
    """Return a row for each name, with the means of its runs."""
    rows = []
    for name, own in runs.items():
        scores = [f"{100 * mean(run[key] for run in own):.1f}" for key in MEASURES]
        minutes = mean(run["cpu_seconds"] for run in own) / 60
        rows.append([name, f"{own[0]['test_rows']:,}", *scores, f"{minutes:.1f}"])
    return markdown_table([first, "Test rows", *MEASURES.values(), "CPU minutes"], rows)


def _banking() -> str:
    whole = _read("all-rows")["auto"]
    runs = {f"All {whole['rows']:,}": [whole]}
    for run in _read("few-rows").values():
        runs.setdefault(f"{run['rows']:,} and the taxonomy", []).append(run)
    return _scores("Training rows", runs)


def _no_rows() -> str:
    run = _read("no-rows")["auto"]
    rows = [
        ["nlupp-banking", f"{100 * run['instance_f1']:.1f}"],
        ["With 300 of cooking, which have no label", f"{100 * run['with_foreign_rows']:.1f}"],
    ]
    return markdown_table(["Test rows", "Instance-F1"], rows)


def _speed() -> str:
    """A GPU is timed by the wall's clock, and a CPU by its own, which other work does not move."""
    rows = []
    for name, run in _read("speed").items():
        rate = "rows_a_second" if "cuda" in name else "rows_a_cpu_second"
        rows.append([name, f"{run['mlf'][rate]:.1f}", f"{run['Trainer'][rate]:.1f}"])
    return markdown_table(["Rows a second in fine-tuning", "mlf", "transformers' `Trainer`"], rows)


def _compared(case: str, first: str) -> str:
    return _scores(first, {name: [run] for name, run in _read(case).items()})
