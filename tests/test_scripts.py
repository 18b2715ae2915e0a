"""Every script starts, without the libraries and data that only its measurements need."""

import ast
import runpy
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "scripts"
MODULES = "bench_common", "figures_"  # which scripts import
SCRIPTS = sorted(path for path in FOLDER.glob("*.py") if not path.name.startswith(MODULES))


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.stem)
def test_a_script_starts_and_tells_its_usage(path, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(FOLDER)
    monkeypatch.delenv("MLF_MIRROR", raising=False)
    monkeypatch.setattr(sys, "argv", [str(path), "--help"])
    with pytest.raises(SystemExit) as ended:
        runpy.run_path(str(path), run_name="__main__")
    assert ended.value.code == 0 and capsys.readouterr().out.startswith("usage:")
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):  # those in functions too
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "mlf":
            try:
                exec(ast.unparse(node), {})
            except ModuleNotFoundError as error:
                assert error.name in ("torch", "transformers")
