"""Real worker processes, some of which are killed."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mlf.cli.main import main
from mlf.experiments import runner

psutil = pytest.importorskip("psutil", reason="comes with the cluster extra")

N_CELLS = 41


@pytest.fixture
def expected(mlf_cli, config, stored):
    """The cells of a longer experiment, computed in this process."""
    config.write_text(config.read_text().replace("[0, 1]", str(list(range(20)))))
    mlf_cli("run", config, "-o", "local", "--jobs", 1)
    assert len(stored("local")) == N_CELLS
    return stored("local")


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.002)
    return found


def has_a_cell():
    return any(Path("out/cells").glob("*.json"))


def test_a_dead_worker_costs_one_job(expected, mlf_cli, config, stored):
    idle = set(multiprocessing.active_children())  # joblib keeps those of earlier tests

    def kill_a_worker():
        wait_for(has_a_cell)
        (set(multiprocessing.active_children()) - idle).pop().kill()

    with ThreadPoolExecutor() as pool:
        pool.submit(kill_a_worker)
        result = mlf_cli("run", config, "-o", "out", "--jobs", 2, status=1)
    assert "its worker died" in result.err
    assert N_CELLS - len(stored("out")) in (1, 2)
    mlf_cli("run", config, "-o", "out", "--jobs", 1)
    assert stored("out") == expected


@pytest.mark.parametrize(("number", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_killed_run_leaves_whole_cells_and_no_worker(expected, config, stored, number, status):
    command = [sys.executable, "-m", "mlf", "run", config, "-o", "out", "--jobs", "2"]
    # In a background job, Ctrl-C is ignored, and a child would inherit that.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        signal.signal(signal.SIGINT, before)
        wait_for(has_a_cell)
        assert len(psutil.Process(process.pid).children()) >= 2
        process.send_signal(number)
        # The workers hold stderr too, so it closes only when they are gone.
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == status
    assert stored("out") and stored("out").items() < expected.items()


def test_a_cluster_that_loses_a_worker_gives_the_local_cells(expected, config, stored):
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, silence_logs=100, **settings) as cluster,
        ThreadPoolExecutor() as pool,
    ):
        arguments = ["run", str(config), "-o", "out", "--scheduler", cluster.scheduler_address]
        running = pool.submit(main, arguments)
        wait_for(lambda: has_a_cell() or running.done())
        workers = cluster.scheduler.workers
        busy = wait_for(lambda: [a for a, worker in list(workers.items()) if worker.processing])[0]
        (pid,) = [nanny.pid for nanny in cluster.workers.values() if nanny.worker_address == busy]
        os.kill(pid, signal.SIGKILL)
        assert len(stored("out")) < N_CELLS
        assert running.result(120) == 0
    assert stored("out") == expected


def test_the_allocation_limits_the_workers(mlf_cli, config, monkeypatch):
    asked = []
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setattr(runner, "run_locally", lambda _, *n: asked.append(n) or (x for x in ()))
    for cores in ("2", "7"):
        monkeypatch.setenv("SLURM_CPUS_PER_TASK", cores)
        mlf_cli("run", config)
    assert asked == [(2, 1), (3, 2)]  # workers and their threads, for three jobs


def test_the_array_template_runs_its_shard(config, stored, tmp_path):
    script = Path(__file__).parents[2] / "scripts" / "array.sbatch"
    slurm = {"SLURM_ARRAY_TASK_ID": "3", "SLURM_ARRAY_TASK_MAX": "3", "SLURM_CPUS_PER_TASK": "1"}
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = ["bash", script, config, "-o", "out"]
    subprocess.run(command, env=os.environ | slurm | path, cwd=tmp_path, check=True)
    assert [cell["seed"] for cell in stored("out").values()] == [1, 1]
