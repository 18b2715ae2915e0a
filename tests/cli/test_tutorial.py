"""The examples of the README and the tutorial. MLF_WRITE_DOCS=1 writes their output into them."""

import io
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
STEP = re.compile(r"```(sh|python)\n([^`]*)```(?:\n\n```text\n([^`]*)```)?")


@pytest.fixture
def run_page(mlf_cli, monkeypatch, capsys, datasets):
    """Run a page's examples, check them against what it shows, and return all that they print."""

    def run_line(line):
        """Return what a terminal shows. mlf runs in this process, and other commands in a shell."""
        shown = piped = ""
        for command in line.split(" | "):
            if command.startswith("mlf "):
                monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
                _, piped, messages = mlf_cli(*shlex.split(command)[1:])
                shown += messages
            else:
                piped = subprocess.check_output(command, shell=True, input=piped, text=True)
        return shown + piped

    def run_step(step):
        language, code, shown = step.groups()
        if language == "python":
            exec(code, {})
            printed = capsys.readouterr().out
        else:
            printed = "".join(map(run_line, code.splitlines()))
        printed = re.sub(
            r"(?m)^(downloading|compiling).*\n", "", printed
        )  # only a first run says so
        if not os.environ.get("MLF_WRITE_DOCS"):
            assert first_words(shown or "") == first_words(printed), code
        return f"```{language}\n{code}```" + (f"\n\n```text\n{printed}```" if printed else "")

    def run(name):
        page = STEP.sub(run_step, (ROOT / name).read_text("utf-8"))
        if os.environ.get("MLF_WRITE_DOCS"):
            (ROOT / name).write_text(page, "utf-8")
        return page

    return run


def first_words(text):
    """Figures differ between processors, and with them the models that `auto` keeps."""
    lines = (line for line in text.splitlines() if not re.match(r"\w+ on |label text", line))
    return {found[0] for line in lines if (found := re.match(r"\S*?[a-zA-Z]+", line))}


def figure(pattern, page):
    return float(re.search(pattern, page)[1])


def test_the_readmes_example_runs_and_prints_what_it_shows(run_page):
    page = run_page("README.md")
    assert figure(r"instance +\S+ +\S+ +(\S+)", page) > 0.82 and '"lost_stolen"]' in page


def test_the_tutorial_runs_and_bears_out_its_text(run_page):
    page = run_page("docs/tutorial.md")
    assert figure(r"estimated instance-F1: (\S+)", page) < figure(
        r"instance +\S+ +\S+ +(\S+)", page
    )
    assert figure(r"whose F1 is (\d\S+)", page) >= 0.8
    assert "a typical text has" in page and "'phone' is in 100% of rows" in page
    assert figure(r'(\d+):.*"id": "3-37".*"surplus": .*"pin"', page) <= 25
    assert figure(r"instance_f1 +\S+ +\S+ +\S+ +(\S+)", page) > 0
