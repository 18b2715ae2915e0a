"""`mlf compile`."""

import logging
import time
import warnings

import click

log = logging.getLogger("mlf")


@click.command("compile")
@click.option("--jobs", type=click.IntRange(1), help="Processes. Default: every allocated core.")
def compile_kernels(jobs: int | None) -> None:
    """Compile the solvers now, so that no later command waits for that.

    Run it once in an image or on a cluster, on each kind of processor that will use mlf.
    """
    from joblib import Parallel, delayed

    from mlf.cli.rehearsals import tasks
    from mlf.system.kernels import writable_folder
    from mlf.system.parallel import n_threads
    from mlf.system.progress import progress

    started = time.perf_counter()
    folder = writable_folder()
    work = [delayed(task)() for task in tasks()]
    # numba compiles under one lock, so threads would only take turns.
    pool = Parallel(n_threads(jobs or -1), batch_size=1, return_as="generator_unordered")
    # Between jobs, joblib replaces a process that has grown, as compiling makes it do.
    warnings.filterwarnings("ignore", "A worker stopped")
    for _ in progress(pool(work), total=len(work), desc="compiling"):
        pass
    log.info("the kernels are in %s, after %.0f s", folder, time.perf_counter() - started)
