import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mlf

PACKAGE = Path(mlf.__file__).parent
INNER = "import numba\n@numba.njit(inline='always')\ndef step(x): return x + {}\n"
OUTER = """from mlf.system.kernels import compiled
from mlf.inner import step
@compiled()
def kernel(x): return step(x)
print(kernel(1), len(kernel.stats.cache_hits))
"""


@pytest.fixture
def run(tmp_path):
    """Run a kernel in a copy of mlf. Return its result, and whether it came from the cache."""
    (tmp_path / "mlf").mkdir()
    for file in PACKAGE.glob("*.py"):
        shutil.copy(file, tmp_path / "mlf")
    unbuilt = shutil.ignore_patterns("__pycache__")
    shutil.copytree(PACKAGE / "system", tmp_path / "mlf/system", ignore=unbuilt)
    (tmp_path / "mlf/inner.py").write_text(INNER.format(1))
    (tmp_path / "mlf/outer.py").write_text(OUTER)

    def run(**variables):
        clean = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA", "XDG"))}
        command = [sys.executable, "-B", "-m", "mlf.outer"]
        out = subprocess.check_output(command, cwd=tmp_path, env=clean | variables)
        return tuple(map(int, out.split()))

    return run


def test_a_kernel_is_compiled_again_if_what_it_inlines_changes_or_its_file_is_damaged(
    run, tmp_path
):
    assert run() == (2, False)
    (tmp_path / "mlf/inner.py").write_text(INNER.format(5))
    assert run() == (6, False)
    [file] = tmp_path.rglob("*.nbc")
    file.write_bytes(file.read_bytes()[:-9])
    assert run() == (6, False)
    assert run() == (6, True)


def test_machines_of_two_kinds_share_a_folder_but_no_file(run, tmp_path):
    shared = {"NUMBA_CACHE_DIR": str(tmp_path / "shared")}
    assert run(**shared) == run(**shared, NUMBA_CPU_NAME="generic") == (2, False)
    assert len(list((tmp_path / "shared").rglob("*.nbc"))) == 2


def test_a_kernel_runs_where_no_cache_can_be_written(run, tmp_path):
    for name in ("mlf/__pycache__", "home"):  # files in the way stop even root
        (tmp_path / name).touch()
    assert run(HOME=str(tmp_path / "home")) == (2, False)
    assert not list(tmp_path.rglob("*.nbc"))


def test_no_kernel_uses_numbas_own_cache():
    assert not [file for file in PACKAGE.rglob("*.py") if "cache=True" in file.read_text("utf-8")]
