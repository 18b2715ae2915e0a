"""Running the jobs that are left, and storing each cell as soon as it is there."""

import logging
import time
from collections.abc import Sequence
from contextlib import closing

from mlf.experiments.cluster import run_on_cluster
from mlf.experiments.folder import RunFolder
from mlf.experiments.jobs import Job
from mlf.experiments.workers import run_locally
from mlf.parallel import n_threads

log = logging.getLogger("mlf")


def run_jobs(jobs: Sequence[Job], folder: RunFolder, n_jobs: int, scheduler: str | None) -> int:
    """Return the number of cells that failed."""
    started, n_cells = time.perf_counter(), sum(len(job.tasks) for job in jobs)
    # Another run on the same folder may have finished a cell by the time that its turn comes.
    left = (rest for job in jobs if (rest := job.unfinished(folder)).tasks)
    if scheduler:
        outcomes = run_on_cluster(left, scheduler)
    else:
        cores = n_threads(n_jobs)
        n_workers = min(cores, len(jobs))
        outcomes = run_locally(left, n_workers, cores // n_workers)
    n_stored = n_failed = 0
    with closing(outcomes):
        for job, outcome in outcomes:
            for key, cell in outcome.cells.items():
                folder.put_cell(key, cell)
            n_stored += len(outcome.cells)
            n_failed += len(outcome.failures)
            count = f"[{n_stored + n_failed}/{n_cells}]"
            if outcome.cells:
                log.info("%s %s (%.1f s)", count, job, outcome.seconds)
            for task in job.tasks:
                if task.key in outcome.failures:
                    place = f"{job.place}: {task.method}"
                    log.error("%s failed: %s", place, outcome.failures[task.key])
    seconds = time.perf_counter() - started
    log.info("cells stored: %d, failed: %d, in %.1f s", n_stored, n_failed, seconds)
    return n_failed
