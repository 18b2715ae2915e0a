"""Each label as a dot of precision and recall, in SVG that stands within the page.

Unlike an image, it lets a dot tell its name to the pointer, and lead to the label's rows.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from mlf.reports.drawing import COLOURS
from mlf.reports.markup import escaped

MOST_DOTS = 500
LONGEST_NAME = 22
LEFT, TOP, SIDE, WIDTH, HEIGHT = 44, 16, 290, 350, 346
LETTER, LINE = 6.2, 12  # the room that a name takes


class Dot(NamedTuple):
    name: str
    recall: float
    precision: float
    n_true: int
    link: str | None

    @property
    def point(self) -> tuple[float, float]:
        return LEFT + SIDE * self.recall, TOP + SIDE * (1 - self.precision)


def label_plot(dots: Sequence[Dot]) -> Iterator[str]:
    """Yield the figure's HTML. Names are written in the order of `dots`, wherever there is room."""
    which = "each label" if len(dots) <= MOST_DOTS else f"the {MOST_DOTS} labels that cost most"
    dots = dots[:MOST_DOTS]
    yield f'<figure><svg viewBox="0 0 {WIDTH} {HEIGHT}" font-size="11">'
    yield from _axes()
    most = max(dot.n_true for dot in dots)
    for dot in dots[::-1]:
        x, y = dot.point
        radius = 2.5 + 6 * (dot.n_true / most) ** 0.5
        look = f'cx="{x:.1f}" cy="{y:.1f}" r="{radius:.1f}" fill="{COLOURS[0]}" opacity="0.4"'
        circle = f"<circle {look}><title>{escaped(dot.name)}</title></circle>"
        yield f'<a href="{dot.link}">{circle}</a>' if dot.link else circle
    yield from _names(dots)
    yield f"</svg><figcaption>Precision and recall of {which}. A larger dot has more true rows."
    yield "Point at a dot for its name, or follow it to its rows.</figcaption></figure>"


def _axes() -> Iterator[str]:
    for step in range(6):
        x, y = LEFT + SIDE * step / 5, TOP + SIDE * (1 - step / 5)
        yield f'<path d="M{x} {TOP}v{SIDE}M{LEFT} {y}h{SIDE}" stroke="#e4e4e4"/>'
        yield f'<text x="{x}" y="{TOP + SIDE + 18}" text-anchor="middle">{step / 5}</text>'
        yield f'<text x="{LEFT - 10}" y="{y + 4}" text-anchor="end">{step / 5}</text>'
    yield f'<text x="{LEFT + SIDE / 2}" y="{HEIGHT - 4}" text-anchor="middle">Recall</text>'
    turned = f'transform="translate(11 {TOP + SIDE / 2}) rotate(-90)"'
    yield f'<text {turned} text-anchor="middle">Precision</text>'


def _names(dots: Sequence[Dot]) -> Iterator[str]:
    taken: list[tuple[float, float, float]] = []  # each name's start, end and height

    def is_free(start: float, end: float, y: float) -> bool:
        clashes = (start < b and a < end and abs(y - c) < LINE for a, b, c in taken)
        return start >= LEFT and end <= WIDTH and not any(clashes)

    for dot in dots:
        x, y = dot.point
        width = LETTER * min(len(dot.name), LONGEST_NAME + 1)
        for anchor, at, start in (("start", x + 6, x + 6), ("end", x - 6, x - 6 - width)):
            if is_free(start, start + width, y):
                taken.append((start, start + width, y))
                place = f'x="{at:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}"'
                yield f"<text {place}>{escaped(dot.name, LONGEST_NAME)}</text>"
                break
