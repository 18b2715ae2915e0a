import os
import subprocess
import sys
from pathlib import Path

import pytest

from mlf.experiments import runner

SCRIPT = Path(__file__).parents[2] / "scripts/dask.sbatch"
OTHER_RUN = """import sys
from mlf.experiments.folder import RunFolder
print(RunFolder("run").claims().take([sys.argv[1]]), flush=True)
sys.stdin.read()"""


@pytest.mark.parametrize("finishes", [True, False])
def test_a_cell_that_another_run_has_is_left_to_it_unless_it_dies(
    mlf_cli, config, monkeypatch, finishes
):
    mlf_cli("run", config, "-o", "run", "--jobs", 1, "--method", "micro")
    [cell] = Path("run/cells").iterdir()
    cell.rename("finished")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", OTHER_RUN, cell.stem], **pipes) as other:
        assert other.stdout.readline() == b"True\n"

        def while_waiting(_):
            assert not cell.exists()
            if finishes:
                Path("finished").rename(cell)
            other.kill()
            other.wait()

        monkeypatch.setattr(
            runner, "time", type("T", (), {"sleep": while_waiting, "perf_counter": int})
        )
        err = mlf_cli("run", config, "-o", "run", "--jobs", 1).err
    assert "waiting for 1 jobs" in err and f"cells stored: {4 if finishes else 5}," in err
    assert len(list(Path("run/cells").iterdir())) == 5


@pytest.mark.parametrize(
    ("srun", "mlf", "status"), [("exit 9", "exec sleep 99", 1), ("exec sleep 99", "exit 3", 3)]
)
def test_the_slurm_script_ends_with_its_run_or_its_workers(tmp_path, srun, mlf, status):
    scheduler = """echo '{"address": "unused"}' >"$3"; exec sleep 99"""
    for name, body in {"dask": scheduler, "srun": srun, "mlf": mlf}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    path = os.pathsep.join([str(tmp_path), str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = {"PATH": path, "SLURM_JOB_ID": "1", "SLURMD_NODENAME": "unused"}
    done = subprocess.run(["bash", SCRIPT], cwd=tmp_path, env=variables, timeout=60)
    assert done.returncode == status
    assert not (tmp_path / "scheduler-1.json").exists()
