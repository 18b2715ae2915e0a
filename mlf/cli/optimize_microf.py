"""`mlf optimize-microf`: train for the highest micro-F."""

import logging
from pathlib import Path
from typing import Any

import click

from mlf.cli.training import Training, training_options
from mlf.errors import InputError
from mlf.system.files import atomic_write, check_output

log = logging.getLogger("mlf")

_PLOT_FORMATS = ("png", "svg", "pdf")


@click.command("optimize-microf")
@training_options(["microf"])
@click.option("--held-out", metavar="DATA", help="Also trace micro-F here. It chooses nothing.")
@click.option("--plot", metavar="FILE", help="Draw micro-F by step, as .png, .svg or .pdf.")
def optimize_microf(held_out: str | None, plot: str | None, **options: Any) -> None:
    """Train for the highest micro-F, one label at a time."""
    if plot is not None:
        _check_plot(plot, held_out, options)
    check_output(options["output"], held_out)
    job = Training(model="microf", **options)
    if job.config.valid and job.config.holdout:
        raise InputError("valid and holdout each name the rows to tune on; give one of them")
    from mlf.data.load import load_like

    rows = load_like(held_out, job.data) if held_out else None
    traced = None if rows is None else job.prepared.arrays(rows)
    trace = job.run(held_out=traced).classifier_.trace_

    for key, name in (("train", "training"), ("held_out", "held-out")):
        if trace[key] is not None:
            by_loop = ", ".join(f"{f:.4f}" for f in trace[key][:: len(trace["order"])])
            log.info("%s micro-F after each loop: %s", name, by_loop)
    if plot is not None:
        from mlf.reports.trace_plot import trace_figure

        with atomic_write(plot, binary=True) as file:
            trace_figure(trace).savefig(file, format=_format_of(plot), dpi=150)
        log.info("wrote %s", plot)


def _format_of(plot: str) -> str:
    return Path(plot).suffix.lower().removeprefix(".")


def _check_plot(plot: str, held_out: str | None, options: dict[str, Any]) -> None:
    if _format_of(plot) not in _PLOT_FORMATS:
        raise InputError("a plot's name must end in .png, .svg or .pdf", plot)
    if Path(plot).resolve() == Path(options["output"]).resolve():
        raise InputError("is named as both the model and the plot", plot)
    check_output(plot, *options["data"], options["valid"], options["config"], held_out)
