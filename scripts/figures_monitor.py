"""The tables of what scripts/bench_monitor.py measured."""

import json
from collections import defaultdict
from pathlib import Path

from figures_common import markdown_table

RESULTS = Path(__file__).resolve().parents[1] / "results" / "monitor.json"
CHANGES = {
    "footer": "A footer",
    "slips": "Typing slips",
    "elsewhere": "A third from elsewhere",
    "other units": "A column in other units",
    "test years": "The test years",
}
UNCHANGED = {
    "100": "100 rows",
    "same years": "300",
    "1000": "1,000",
    "10000": "10,000",
    "100000": "100,000",
}


def tables() -> dict[str, str]:
    """Return the samples with an alarm, of all samples: changed ones, and unchanged ones."""
    counts = defaultdict(list)
    for key, cases in json.loads(RESULTS.read_text(encoding="utf-8")).items():
        for case, count in cases.items():
            counts[key.split()[0], case].append(count)
    return {
        "monitor-changes": _table(counts, CHANGES),
        "monitor-false-alarms": _table(counts, UNCHANGED),
    }


def _table(counts, titles):
    def cell(name, case):
        found = counts.get((name, case))
        return "{} of {}".format(*map(sum, zip(*found, strict=True))) if found else ""

    names = dict.fromkeys(name for name, _ in counts)
    rows = [[name, *(cell(name, case) for case in titles)] for name in names]
    return markdown_table(["Set", *titles.values()], rows)
