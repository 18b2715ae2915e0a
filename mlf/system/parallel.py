"""Threads. The kernels release the GIL, and no result depends on the number of threads."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from mlf.errors import InputError

T = TypeVar("T")
R = TypeVar("R")

# Schedulers that do not pin a job to its cores still state its allocation.
_ALLOCATIONS = ("SLURM_CPUS_PER_TASK", "NSLOTS", "NCPUS", "LSB_DJOB_NUMPROC")


def allocated_cpus() -> int:
    """Return the cores that this job may use, by affinity, cgroup quota and scheduler."""
    from joblib import cpu_count  # slow to import

    stated = [os.environ.get(name, "") for name in _ALLOCATIONS]
    return max(1, min([cpu_count(), *(int(value) for value in stated if value.isdecimal())]))


def n_threads(n_jobs: int | None) -> int:
    """Read `n_jobs` as scikit-learn does: None is 1, -1 is every allocated core."""
    if n_jobs == 0:
        raise InputError("jobs must be positive, or -1 for every core")
    if n_jobs is None:
        return 1
    return n_jobs if n_jobs > 0 else max(1, allocated_cpus() + 1 + n_jobs)


def thread_map(function: Callable[[T], R], items: Iterable[T], n_jobs: int | None) -> list[R]:
    """Return `function` of each item, in order."""
    items = list(items)
    # Counting the cores reads files, which takes a good part of the time to tag one text.
    workers = 1 if len(items) == 1 and n_jobs else min(n_threads(n_jobs), len(items))
    if workers <= 1:
        return [function(item) for item in items]
    pool = ThreadPoolExecutor(workers)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)  # Ctrl-C waits only for the items in flight


def single_threaded_blas() -> AbstractContextManager[Any]:
    """Keep BLAS to one thread: its own would exceed `n_jobs`, and change how its sums round."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # finding the libraries takes several milliseconds
