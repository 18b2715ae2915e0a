import re
import runpy
import tomllib
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[1]


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert capsys.readouterr().out.startswith("[['billing']]\n(5, 20) (5,)")


def test_the_reference_of_commands_is_that_of_their_options():
    script = runpy.run_path(str(ROOT / "scripts" / "write_commands.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert script["filled"](page) == page, "run python scripts/write_commands.py"


def test_the_path_from_the_readme_through_the_how_to_pages_is_short():
    site = yaml.safe_load((ROOT / "mkdocs.yml").read_text(encoding="utf-8"))
    parts = {title: pages for part in site["nav"] for title, pages in part.items()}
    path = [parts["Home"], parts["Tutorial"], *parts["How to"]]
    assert sum(len((ROOT / page).read_text(encoding="utf-8").split()) for page in path) < 6000


def test_the_pages_that_the_source_names_exist():
    sources = (path.read_text(encoding="utf-8") for path in ROOT.glob("mlf/**/*.py"))
    named = {page for source in sources for page in re.findall(r"docs/[\w-]+\.md", source)}
    assert named and not {page for page in named if not (ROOT / page).exists()}


def test_the_layers_in_the_docs_are_those_that_are_checked():
    root = Path(__file__).parents[1]
    contracts = tomllib.loads((root / "pyproject.toml").read_text())["tool"]["importlinter"]
    checked = [re.findall(r"mlf\.(\w+)", row) for row in contracts["contracts"][0]["layers"]]
    table = (
        (root / "docs/architecture.md").read_text().partition("## Layers")[2].partition("\n## ")[0]
    )
    rows = [line.split("|")[1] for line in table.splitlines() if line.startswith("| `")]
    assert [re.findall(r"`(\w+)", row) for row in rows] == checked


def test_the_figures_in_the_docs_are_those_of_the_results(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    script = runpy.run_path(str(ROOT / "scripts" / "write_results.py"))
    pages = [path.read_text(encoding="utf-8") for path in script["PAGES"]]
    assert [*map(script["filled"], pages)] == pages, "run python scripts/write_results.py"
    placed = [name for page in pages for _, name, _ in script["BLOCK"].findall(page)]
    assert sorted(placed) == sorted(script["tables"]())
