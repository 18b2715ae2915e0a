"""The critical-difference diagram (Demšar, 2006)."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure

_LINE = 0.2  # inches for each line of names, and the unit of the vertical axis


def cliques(ranks: Sequence[float], gap: float) -> list[tuple[int, int]]:
    """Return the first and last place of each longest run of sorted `ranks` closer than `gap`."""
    found: list[tuple[int, int]] = []
    for first, rank in enumerate(ranks):
        last = max(at for at, other in enumerate(ranks) if other - rank < gap)
        if last > max(first, found[-1][1] if found else 0):
            found.append((first, last))
    return found


def rank_figure(ranks: Mapping[str, float], gap: float, heading: str) -> Figure:
    """Draw the methods on an axis of average ranks, the best on the left."""
    names, n_methods = sorted(ranks, key=ranks.__getitem__), len(ranks)
    bars, n_left = cliques([ranks[name] for name in names], gap), (n_methods + 1) // 2
    top = 1 + 0.5 * len(bars)  # of the names
    margin, end = 0.075 * (max(map(len, names)) + 7) + 0.2, max(n_methods, 1 + gap)
    width, height = 4 + 2 * margin, _LINE * (top + n_left + 4.5)
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((margin / width, 0, 4 / width, 1))
    axes.set(xlim=(1, end), ylim=(top + n_left, -4.5))
    axes.set_axis_off()

    def line(xs: Sequence[float], ys: Sequence[float], thickness: float = 0.8) -> None:
        axes.plot(xs, ys, c="0.15", lw=thickness, clip_on=False, solid_capstyle="round")

    axes.text((1 + end) / 2, -3.6, f"Average rank by {heading}", ha="center")
    line([1, 1, 1, 1 + gap, 1 + gap, 1 + gap], [-2.2, -1.8, -2, -2, -1.8, -2.2])
    axes.text(1 + gap / 2, -2.3, f"CD = {gap:.2f}", ha="center")
    line([1, n_methods], [0, 0])
    for rank in range(1, n_methods + 1):
        line([rank, rank], [0, -0.3])
        if (rank - 1) % -(-n_methods // 15) == 0:
            axes.text(rank, -0.5, str(rank), ha="center")
    for place, name in enumerate(names):
        is_left, pad = place < n_left, 0.015 * (end - 1)
        y = top + (place if is_left else n_methods - 1 - place)
        x, side = (1 - pad, "right") if is_left else (n_methods + pad, "left")
        line([ranks[name], ranks[name], x], [0, y, y])
        x += -pad if is_left else pad
        axes.text(x, y, f"{name} ({ranks[name]:.2f})", ha=side, va="center")
    for number, (first, last) in enumerate(bars, 1):
        line([ranks[names[first]], ranks[names[last]]], [0.5 * number] * 2, 3.5)
    return figure
