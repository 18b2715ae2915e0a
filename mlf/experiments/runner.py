"""Running the jobs that are left, and storing each cell as soon as it is there."""

import logging
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain

from mlf.experiments.claims import Claims
from mlf.experiments.cluster import run_on_cluster
from mlf.experiments.compute import Outcome
from mlf.experiments.folder import RunFolder
from mlf.experiments.jobs import Job
from mlf.experiments.workers import run_locally
from mlf.system.parallel import n_threads

log = logging.getLogger("mlf")

PAUSE = 0.5  # seconds between looks at the jobs that another run has


def run_jobs(jobs: Sequence[Job], folder: RunFolder, n_jobs: int, scheduler: str | None) -> int:
    """Return the number of cells that failed."""
    started, n_cells = time.perf_counter(), sum(len(job.tasks) for job in jobs)
    n_stored = n_failed = 0
    with closing(_outcomes(jobs, folder, n_jobs, scheduler)) as outcomes:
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


def _outcomes(
    jobs: Sequence[Job], folder: RunFolder, n_jobs: int, scheduler: str | None
) -> Generator[tuple[Job, Outcome], None, None]:
    """Yield the jobs that no other run does. Wait for the rest, as that run may die."""
    cores, waited = n_threads(n_jobs), False
    with closing(folder.claims()) as claims:
        while jobs:
            theirs: list[Job] = []
            ours = _claimed(jobs, folder, claims, theirs)
            if first := next(ours, None):
                ours, n_workers = chain([first], ours), min(cores, len(jobs))
                if scheduler:
                    outcomes = run_on_cluster(ours, scheduler)
                else:
                    outcomes = run_locally(ours, n_workers, cores // n_workers)
                with closing(outcomes):
                    for job, outcome in outcomes:
                        yield job, outcome
                        claims.release(task.key for task in job.tasks)  # they are stored by now
            elif theirs:
                if not waited:
                    log.info("waiting for %d jobs that another run is computing", len(theirs))
                waited = True
                time.sleep(PAUSE)
            jobs = theirs


def _claimed(
    jobs: Sequence[Job], folder: RunFolder, claims: Claims, theirs: list[Job]
) -> Iterator[Job]:
    """Claim and yield what is left of each job when its turn comes, or else add it to `theirs`."""
    for job in jobs:
        keys = {task.key for task in job.tasks}
        if not claims.take(keys):
            theirs.append(job)
            continue
        rest = job.unfinished(folder)
        claims.release(keys - {task.key for task in rest.tasks})
        if rest.tasks:
            yield rest
