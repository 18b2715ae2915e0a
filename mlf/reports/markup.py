"""Pieces of HTML for the page of errors. A user's words stay text in each."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

MOST_CHARACTERS = 1000
_JOINT = re.compile("(?<=[_:/])")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff]")


def escaped(words: str, most: int = MOST_CHARACTERS) -> str:
    words = words if len(words) <= most else words[:most] + "…"
    return html.escape(_UNPRINTABLE.sub("�", words))


def text(words: str, most: int = MOST_CHARACTERS) -> str:
    """Return a user's words as HTML. <bdi> keeps their direction of writing from the rest."""
    return f"<bdi>{escaped(words, most)}</bdi>"


def label_name(label: str) -> str:
    """Return a label as HTML, which may wrap after the marks that join its words."""
    return f"<bdi>{_JOINT.sub('<wbr>', escaped(label))}</bdi>"


def note(words: str) -> str:
    return f'<p class="notes">{words}</p>'


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    """A cell is a number, or HTML."""

    def cell(value: Any) -> str:
        if isinstance(value, str):
            return f'<td class="words"><div>{value}</div></td>'
        return f"<td>{value:.3f}</td>" if isinstance(value, float) else f"<td>{value:,}</td>"

    rows = list(rows)
    kinds = ["name" if isinstance(value, str) else "figure" for value in (rows or [header])[0]]
    titles = (f'<th scope="col" class="{k}">{t}</th>' for t, k in zip(header, kinds, strict=True))
    yield f'<div class="scroll"><table>\n<thead><tr>{"".join(titles)}</tr></thead><tbody>'
    yield from (f"<tr>{''.join(map(cell, row))}</tr>" for row in rows)
    yield "</tbody></table></div>"
