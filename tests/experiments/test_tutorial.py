import re
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "study.md").read_text(encoding="utf-8")
NUMBER = r"\d+\.\d"


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL))


def test_the_commands_of_the_study_give_what_it_shows(mlf_cli, datasets, monkeypatch):
    monkeypatch.setattr("mlf.experiments.runner.n_threads", lambda _: 1)
    Path("mine.py").write_text(blocks("python"))
    Path("study.yaml").write_text(blocks("yaml"))
    printed = "".join(mlf_cli(*line.split()[1:]).out for line in blocks("sh").splitlines())

    shown = blocks("text")
    assert re.sub(NUMBER, "", printed).startswith(re.sub(NUMBER, "", shown))
    expected, found = ([*map(float, re.findall(NUMBER, text))] for text in (shown, printed))
    assert found[: len(expected)] == pytest.approx(expected, abs=0.3)
    assert r"\label{tab:study}" in Path("tables.tex").read_text()
    for name in re.findall("`(figures/.*?)`", PAGE):
        assert Path(name).read_bytes().startswith(b"%PDF")
