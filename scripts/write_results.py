"""Write the figures of results/ into their blocks of docs/results.md and of the README.

python scripts/write_results.py
"""

import re
from pathlib import Path

import figures_encoders
import figures_monitor
import figures_training
from bench_common import words_given

ROOT = Path(__file__).resolve().parents[1]
PAGES = ROOT / "README.md", ROOT / "docs" / "results.md"
BLOCK = re.compile(r"(<!-- figures: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def tables():
    return figures_training.tables() | figures_encoders.tables() | figures_monitor.tables()


def filled(page):
    blocks = tables()
    return BLOCK.sub(lambda found: f"{found[1]}\n{blocks[found[2]]}\n\n{found[3]}", page)


if __name__ == "__main__":
    words_given(__doc__, None)
    for path in PAGES:
        path.write_text(filled(path.read_text(encoding="utf-8")), encoding="utf-8")
