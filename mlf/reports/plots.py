"""The plots of an experiment: Pillai et al.'s Fig. 1, reliability, size, time and ranks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from mlf.experiments.cells import Cell
from mlf.experiments.plan import SCORES
from mlf.measures.significance import LEVEL, critical_difference, mean_ranks
from mlf.reports.comparison import full_block
from mlf.reports.drawing import COLOURS, drawing, image_of
from mlf.reports.grids import score_grid, shown_score
from mlf.reports.rank_plot import rank_figure
from mlf.reports.results import Results
from mlf.reports.trace_plot import trace_figure

LEAST_CASES = 20  # a bin with fewer says little about its frequency
_MARKERS = "osD^vPX*"


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    image: bytes


def make_plots(results: Results, form: str) -> list[Plot]:
    """Return, as "svg" or "pdf", those of the plan's plots for which there are cells."""
    if results.plan.table.show == "datasets":
        return []
    makers = {"trace": _traces, "reliability": _reliability, "size": _size, "time": _time}
    makers["critical-difference"] = _ranks
    plots = []
    with drawing(form):
        for kind in results.plan.table.plots:
            for number, (caption, figure) in enumerate(makers[kind](results), 1):
                name = kind if number == 1 else f"{kind}-{number}"
                plots.append(Plot(name, caption, image_of(figure, form)))
    return plots


def _first_runs(results: Results, field: str) -> Iterator[tuple[str, str, Any]]:
    for data in results.plan.datasets:
        for method in results.plan.methods:
            for cell in results.runs(data, method)[:1]:
                if found := getattr(cell, field):
                    yield data.name, method, found


def _traces(results: Results) -> Iterator[tuple[str, Figure]]:
    for name, method, trace in _first_runs(results, "trace"):
        curves = {"beta": trace.beta, "train": trace.train, "held_out": trace.test}
        figure = trace_figure(curves | {"order": range(trace.labels)}, f"{name}: {method}", "test")
        yield f"Micro-F after each label's retraining, in one run of {method} on {name}.", figure


def _reliability(results: Results) -> Iterator[tuple[str, Figure]]:
    by_data: dict[str, list[tuple[str, Any]]] = {}
    for name, method, bins in _first_runs(results, "reliability"):
        by_data.setdefault(name, []).append((method, bins))
    for name, panels in by_data.items():
        figure, grid = _panels(len(panels), 4, (2.7, 2.6))
        for axes, (method, bins) in zip(grid, panels, strict=True):
            axes.plot([0, 1], [0, 1], ":", c="0.5", lw=1)
            for when, look, colour in (("before", "s--", 1), ("after", "o-", 0)):
                table = np.array(getattr(bins, when))
                cases, total, hits = table[table[:, 0] >= LEAST_CASES].T
                axes.plot(total / cases, hits / cases, look, c=COLOURS[colour], ms=4, label=when)
            axes.set(title=method, xlim=(0, 1), ylim=(0, 1), xlabel="Predicted probability")
        grid[0].legend(loc="upper left")
        figure.supylabel(f"Frequency on {name}", size=9)
        caption = (
            f"Reliability on the test rows of {name}, before and after calibration: the "
            "probability that a label is in the set and the set has a given size. "
            f"One run; bins of fewer than {LEAST_CASES} cases are left out."
        )
        yield caption, figure


def _size(results: Results) -> Iterator[tuple[str, Figure]]:
    axis = "Non-zero weights"
    for figure in _scatter(results, axis, lambda cell: cell.size.weights if cell.size else 0):
        yield "Test score against model size, for the methods that have linear weights.", figure


def _time(results: Results) -> Iterator[tuple[str, Figure]]:
    caption = (
        "Test score against the time to tune and train. Decision rules that share their fits "
        "are all shown at the time that they took together."
    )
    for figure in _scatter(results, "CPU seconds", lambda cell: cell.time.train_cpu):
        yield caption, figure


def _ranks(results: Results) -> Iterator[tuple[str, Figure]]:
    for measure in results.plan.table.measures:
        methods, datasets, scores = full_block(score_grid(results, measure), SCORES[measure].sign)
        if len(methods) > 2 and len(datasets) > 1:
            ranks = dict(zip(methods, mean_ranks(scores).tolist(), strict=True))
            gap = critical_difference(len(methods), len(datasets))
            caption = (
                f"Average ranks by {SCORES[measure].heading} over {len(datasets)} data sets. A bar "
                f"joins methods that Nemenyi's test at {LEVEL:.0%} cannot tell apart: their ranks "
                "differ by less than the critical difference (CD)."
            )
            yield caption, rank_figure(ranks, gap, SCORES[measure].heading)


def _scatter(results: Results, axis: str, cost: Callable[[Cell], float]) -> Iterator[Figure]:
    plan, measure = results.plan, results.plan.table.measures[0]
    points: dict[str, dict[str, tuple[float, float]]] = {}
    for data in plan.datasets:
        for method in plan.methods:
            runs = results.runs(data, method)
            if runs := [cell for cell in runs if cost(cell) > 0 and measure in cell.scores]:
                score = fmean(shown_score(cell, measure) or 0 for cell in runs)
                points.setdefault(data.name, {})[method] = fmean(map(cost, runs)), score
    if not points:
        return
    shown = [method for method in plan.methods if any(method in own for own in points.values())]
    figure, grid = _panels(len(points), 3, (3.6, 3.0), 0.2 * -(-len(shown) // 4))
    handles = {}
    for axes, (name, own) in zip(grid, points.items(), strict=True):
        for method, (x, y) in own.items():
            colour, marker = _look(results, method)
            size = 11 if marker == "*" else 7
            (handles[method],) = axes.plot(x, y, marker, c=colour, ms=size, mec="w", mew=0.4)
        xs = [x for x, _ in own.values()]
        axes.set(title=name, xscale="log", xlabel=axis, xlim=(min(xs) / 2, max(xs) * 2))
        axes.set_ylabel(SCORES[measure].heading + (", %" if SCORES[measure].factor == 100 else ""))
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(xs) < 12 * min(xs) else (1,)))
        axes.xaxis.set_major_formatter(FuncFormatter(_short))
        axes.xaxis.set_minor_formatter(NullFormatter())
    # A legend drops a label that starts with an underscore, unless it is set afterwards.
    marks = [handles[method] for method in shown]
    legend = figure.legend(marks, ["-"] * len(marks), loc="outside lower center", ncols=4)
    for label, method in zip(legend.get_texts(), shown, strict=True):
        label.set_text(method)
    yield figure


def _short(value: float, _: int) -> str:
    unit, suffix = next(((u, s) for u, s in ((1e6, "M"), (1e3, "k")) if value >= u), (1, ""))
    return f"{value / unit:g}{suffix}"


def _look(results: Results, method: str) -> tuple[str, str]:
    """With columns, a model has one colour and a column one marker."""
    layout, methods = results.plan.table, results.plan.methods
    colour = marker = methods.index(method)
    if place := layout.split(method):
        models = list(dict.fromkeys(found[0] for m in methods if (found := layout.split(m))))
        colour, marker = models.index(place[0]), layout.columns.index(place[1])
    return COLOURS[colour % len(COLOURS)], _MARKERS[marker % len(_MARKERS)]


def _panels(
    count: int, most: int, size: tuple[float, float], below: float = 0
) -> tuple[Figure, list[Axes]]:
    n_columns = min(count, most)
    n_rows = -(-count // n_columns)
    width = max(size[0] * n_columns, 8 if below else 0)
    figure = Figure(figsize=(width, size[1] * n_rows + below), layout="constrained")
    return figure, [figure.add_subplot(n_rows, n_columns, at + 1) for at in range(count)]
