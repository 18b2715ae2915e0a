"""Fig. 1 of Pillai et al.: micro-F after each step of the retraining loop."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator


def trace_figure(trace: Mapping[str, Any], title: str = "", held_out: str = "held-out") -> Figure:
    """Draw a `MicroFClassifier.trace_`. `held_out` names the second curve, if there is one."""
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.add_subplot()
    n_labels, n_steps = len(trace["order"]), len(trace["train"])
    loops = 1 + np.arange(n_steps) / n_labels
    curves = (("train", "training", "#0072b2", "-"), ("held_out", held_out, "#d55e00", "--"))
    for key, name, colour, style in curves:
        if trace[key] is not None:
            label = f"{name}: {trace[key][0]:.3f} to {trace[key][-1]:.3f}"
            axes.step(
                loops, trace[key], style, where="post", c=colour, label=label, marker="o", ms=4,
                markevery=n_labels,
            )  # fmt: skip
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set_xlabel(f"Loops completed over the {n_labels} labels (1 is the first pass)")
    axes.set_ylabel(f"Micro-F{trace['beta']:g}")
    axes.set_title(title, parse_math=False)
    axes.grid(color="0.9")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return figure
