"""Running jobs on this machine. Each worker is a process, so one that dies costs one job."""

import logging
import multiprocessing
import os
import signal
import threading
import warnings
from collections.abc import Generator, Iterator
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from tqdm import tqdm

from mlf.experiments.compute import Outcome, compute
from mlf.experiments.jobs import Job


def run_locally(
    jobs: Iterator[Job], n_workers: int, threads: int
) -> Generator[tuple[Job, Outcome], None, None]:
    """Yield each job with its outcome as it ends. A job is drawn only when a worker is free."""
    if n_workers == 1:
        yield from ((job, compute(job, threads)) for job in jobs)
        return
    context = multiprocessing.get_context("spawn")
    processes: dict[Connection, BaseProcess] = {}
    busy: dict[Connection, Job] = {}
    try:
        while True:
            while len(busy) < n_workers and (job := next(jobs, None)):
                pipe = next((each for each in processes if each not in busy), None)
                if pipe is None:
                    pipe, far_end = context.Pipe()
                    process: BaseProcess = context.Process(target=_serve, args=(far_end, threads))
                    process.start()
                    processes[pipe] = process
                    far_end.close()
                busy[pipe] = job
                pipe.send(job)
            if not busy:
                return
            ready: list[Any] = wait(list(busy))
            for pipe in ready:
                job = busy.pop(pipe)
                try:
                    outcome = pipe.recv()
                except (EOFError, OSError):
                    outcome = Outcome.failed(job, _death(processes.pop(pipe)))
                yield job, outcome
    finally:
        for process in processes.values():
            process.kill()
            process.join()


def _death(process: BaseProcess) -> str:
    process.join()
    hint = "; if memory ran out, lower --jobs" if process.exitcode == -9 else ""
    return f"its worker died with status {process.exitcode}{hint}"


def _serve(pipe: Connection, threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent gets it too, and ends the workers
    threading.Thread(target=_end_with_parent, daemon=True).start()
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed process leaks
    logging.basicConfig(format="mlf: warning: %(message)s")
    warnings.showwarning = lambda message, *_, **__: logging.warning("%s", message)
    try:
        while True:
            pipe.send(compute(pipe.recv(), threads))
    except (EOFError, OSError):
        return


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
