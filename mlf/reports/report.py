"""Reports: the same cells always give the same bytes."""

from collections.abc import Sequence
from pathlib import Path

from mlf.reports import formats
from mlf.reports.results import Results
from mlf.reports.tables import make_tables
from mlf.system.files import atomic_write, make_folder

_WRITERS = {
    "markdown": formats.markdown,
    "latex": formats.latex,
    "csv": formats.tidy_csv,
    "html": formats.page,
}


def render(experiments: Sequence[Results], form: str) -> str:
    """Return the tables of all experiments, and in HTML their plots too."""
    sections = []
    for results in experiments:
        plots = []
        if form == "html":
            from mlf.reports.plots import make_plots  # matplotlib is slow to import

            plots = [(plot.caption, plot.image) for plot in make_plots(results, "svg")]
        sections.append(formats.Section(results.name, make_tables(results), plots))
    return _WRITERS[form](sections)


def write_plots(experiments: Sequence[Results], folder: Path, form: str) -> None:
    """Write each plot as EXPERIMENT-PLOT.svg or .pdf."""
    from mlf.reports.plots import make_plots

    make_folder(folder)
    for results in experiments:
        for plot in make_plots(results, form):
            with atomic_write(folder / f"{results.name}-{plot.name}.{form}", binary=True) as file:
                file.write(plot.image)
