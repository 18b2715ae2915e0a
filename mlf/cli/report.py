"""`mlf report`: tables and plots from the cells of a run."""

from pathlib import Path

import click

from mlf.cli.options import choice
from mlf.errors import InputError
from mlf.system.files import atomic_write, check_output

_SUFFIXES = {".md": "markdown", ".tex": "latex", ".csv": "csv", ".html": "html", ".htm": "html"}


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN_DIR...")
@click.option(
    "--format",
    "form",
    type=choice("markdown", "latex", "csv", "html"),
    help="Default: by the output's name, else markdown.",
)
@click.option("-o", "--output", metavar="FILE", help="Default: stdout.")
@click.option("--plots", metavar="FOLDER", help="Also write each plot here: SVG, or PDF for LaTeX.")
@click.option("--no-published", is_flag=True, help="Leave out the papers' figures.")
def report(
    runs: tuple[str, ...],
    form: str | None,
    output: str | None,
    plots: str | None,
    no_published: bool,
) -> None:
    """Make the tables and plots of finished or partial runs.

    RUN_DIR is a folder of mlf run, or one of its .plan files for that table alone.
    """
    suffix = Path(output or "").suffix.lower()
    if output is not None:
        check_output(output)
        if suffix in (".plan", ".json", ".yaml", ".yml"):
            raise InputError(f"name a file that ends in {', '.join(_SUFFIXES)}", output)
    form = form or _SUFFIXES.get(suffix, "markdown")
    from mlf.reports.report import render, write_plots
    from mlf.reports.results import load_results

    results = load_results(runs, with_published=not no_published)
    text = render(results, form)
    if plots is not None:
        write_plots(results, Path(plots), "pdf" if form == "latex" else "svg")
    if output is None:
        click.echo(text, nl=False)
    else:
        with atomic_write(output) as file:
            file.write(text)
