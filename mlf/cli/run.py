"""`mlf run`: compute the cells of an experiment."""

import logging
import re
from pathlib import Path

import click

from mlf.errors import InputError

log = logging.getLogger("mlf")


def _shard(_: click.Context, __: click.Parameter, value: str | None) -> tuple[int, int]:
    parts = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", "1/1" if value is None else value)
    if parts is None or not 1 <= int(parts[1]) <= int(parts[2]):
        raise click.BadParameter(f"must be I/N with I from 1 to N, not {value}.")
    return int(parts[1]), int(parts[2])


@click.command()
@click.argument("configs", nargs=-1, required=True, metavar="CONFIG...")
@click.option("-o", "--output", metavar="RUN_DIR", help="Default: runs/ and the config's name.")
@click.option(
    "--plugin",
    multiple=True,
    metavar="FILE",
    help="Run this Python file for its METHODS; repeatable.",
)
@click.option("--dry-run", is_flag=True, help="List the cells that are left, and stop.")
@click.option("--dataset", multiple=True, metavar="NAME", help="Only this; repeatable; * matches.")
@click.option("--method", multiple=True, metavar="NAME", help="Only this; repeatable; * matches.")
@click.option("--seed", multiple=True, type=int, help="Only this of the seeds; repeatable.")
@click.option("--jobs", type=int, help="Cores to use. Default: every allocated core.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this dask.distributed scheduler.")
@click.option("--shard", metavar="I/N", callback=_shard, help="Do share I of N, counted from 1.")
def run(
    configs: tuple[str, ...],
    output: str | None,
    plugin: tuple[str, ...],
    dry_run: bool,
    dataset: tuple[str, ...],
    method: tuple[str, ...],
    seed: tuple[int, ...],
    jobs: int | None,
    scheduler: str | None,
    shard: tuple[int, int],
) -> int:
    """Run an experiment, or what is left of it.

    Every data set, method and seed of CONFIG gives a cell, which is stored in RUN_DIR as soon as
    it is finished. The exit status is 1 if a cell failed. mlf report makes the tables.
    """
    if scheduler and jobs is not None:
        raise click.UsageError("with --scheduler the workers set the cores; leave out --jobs.")
    if jobs == 0:
        raise click.UsageError("--jobs must be positive, or -1 for every core.")
    from mlf.experiments import jobs as planning
    from mlf.experiments.config import load_experiment
    from mlf.experiments.folder import RunFolder
    from mlf.experiments.plugins import load_plugins

    plugins = load_plugins(plugin)
    experiments = [load_experiment(path, plugins) for path in dict.fromkeys(configs)]
    used = {m.plugin.name for each in experiments for m in each.methods if m.plugin}
    if unused := [path for path in plugin if path not in used]:
        raise InputError("no config names a method of this plugin", unused[0])
    folder = RunFolder(output or Path("runs", Path(configs[0]).stem))
    plans, work = planning.lay_out(experiments, planning.Selection(dataset, method, seed), folder)
    work = planning.shard(work, *shard)
    left = [rest for job in work if (rest := job.unfinished(folder)).tasks]
    if left:
        from mlf.experiments.compute import check

        for task in {
            (t.config, t.method, *t.files.values()): t for job in left for t in job.tasks
        }.values():
            check(task)
    n_cells, n_left = (sum(len(job.tasks) for job in each) for each in (work, left))
    if not dry_run:
        folder.create()
        for name, plan in plans.items():
            folder.put_plan(name, plan)
    log.info("%s: %d of %d cells left, in %d jobs", folder.path, n_left, n_cells, len(left))
    if dry_run or not left:
        for job in left:
            click.echo(str(job))
        return 0
    from mlf.experiments.runner import run_jobs

    return 1 if run_jobs(left, folder, jobs or -1, scheduler) else 0
