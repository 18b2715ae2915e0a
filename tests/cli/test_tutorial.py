import io
import re
import shlex
import subprocess
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text("utf-8")


def run(line, mlf_cli, monkeypatch):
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


def first_words(text):
    """Figures differ between processors, and with them the models that `auto` keeps."""
    lines = (line for line in text.splitlines() if not re.match(r"\w+ on ", line))
    return {found[0] for line in lines if (found := re.match(r"\S*?[a-zA-Z]+", line))}


def test_the_tutorial_runs_and_prints_what_it_shows(mlf_cli, monkeypatch, capsys):
    for name, content in re.findall(r"(?s)`(\w+\.csv)`:\n\n```csv\n(.*?)```", PAGE):
        Path(name).write_text(content, "utf-8")
    steps = re.findall(r"```sh\n([^`]*)```(?:\n\n```text\n([^`]*)```)?", PAGE)
    for commands, shown in steps:
        printed = "".join(run(line, mlf_cli, monkeypatch) for line in commands.splitlines())
        assert first_words(shown) - {"with", "shipping", "package"} <= first_words(printed)
    assert len(steps) >= 8 and '"labels": ["bug"]' in printed
    assert re.match(r"24,t24,[0-9.]+,delivery,account", Path("doubts.csv").read_text().split()[1])
    assert "t101,billing" in Path("tagged.csv").read_text()
    [code] = re.findall(r"(?s)```python\n(.*?)```", PAGE)
    exec(code, {})
    assert capsys.readouterr().out == "['account']\n"
