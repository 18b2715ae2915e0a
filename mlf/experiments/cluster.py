"""Running jobs on dask.distributed. Workers send their cells back: they write nothing."""

from collections.abc import Generator, Iterator

from mlf import __version__
from mlf.config.registry import METHODS
from mlf.experiments.compute import Outcome, compute
from mlf.experiments.jobs import Job
from mlf.system.workers import connect


def run_on_cluster(jobs: Iterator[Job], address: str) -> Generator[tuple[Job, Outcome], None, None]:
    """Yield each job with its outcome as it ends. The scheduler repeats a dead worker's jobs."""
    with connect(address) as client:
        from distributed import as_completed

        version = _version()
        waiting = {
            client.submit(_compute, job, version, priority=-rank, pure=False): job
            for rank, job in enumerate(jobs)
        }
        for future in as_completed(list(waiting), loop=client.loop):
            job = waiting.pop(future)
            try:
                outcome = future.result()
            except Exception as error:
                outcome = Outcome.failed(job, f"{type(error).__name__}: {error}")
            future.release()
            yield job, outcome


def _compute(job: Job, version: object) -> Outcome:
    """Take one thread, which is what dask counts a task as."""
    if version != _version():
        return Outcome.failed(job, f"the worker has another version of mlf ({__version__})")
    return compute(job)


def _version() -> object:
    return __version__, {
        name: (method.revision, method.revised_rules) for name, method in METHODS.items()
    }
