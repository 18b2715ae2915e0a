"""Telling when tuning has ended at the edge of its grid, so that a better value may lie beyond."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

# The hyperparameters whose range goes on past a grid's ends. A share's grid spans its range.
OPEN_ENDS = {
    **dict.fromkeys(("strength", "cost"), ("lowest", "highest")),
    **dict.fromkeys(("n_components", "n_iter", "passes"), ("highest",)),
}

log = logging.getLogger("mlf")


def edge(scores: Mapping[float, float], chosen: float) -> str | None:
    """Return "lowest" or "highest" if the score still rises toward that end, and else None.

    A level stretch at an end is a limit that has been reached, unless the whole grid is level and
    short of a perfect score: then it has missed the values that matter.
    """
    others = [score for value, score in scores.items() if value != chosen]
    if not others or min(scores) < chosen < max(scores):
        return None
    if scores[chosen] > max(others) or min(others) == scores[chosen] < 1:
        return "lowest" if chosen == min(scores) else "highest"
    return None


def edges(chosen: dict[str, Any], tried: Sequence[tuple[dict[str, Any], float]]) -> Iterator[str]:
    """Describe each of the `chosen` settings that lies at an edge of those `tried`."""
    for name in (name for name in chosen if name in OPEN_ENDS and isinstance(chosen[name], Real)):
        lines: dict[tuple[Any, ...], dict[float, float]] = {}  # along which only `name` varies
        for settings, score in tried:
            rest = tuple((key, repr(v)) for key, v in sorted(settings.items()) if key != name)
            if isinstance(settings.get(name), Real):
                lines.setdefault(rest, {})[settings[name]] = score
        through = [rest for rest, line in lines.items() if chosen[name] in line and len(line) > 1]
        own = {(key, repr(value)) for key, value in chosen.items()}
        nearest = max(through, key=lambda rest: len(own.intersection(rest)), default=None)
        if nearest is not None and (end := edge(lines[nearest], chosen[name])) in OPEN_ENDS[name]:
            yield f"{name} {chosen[name]:g} is the {end} value tried"


def warn_of_edges(found: Iterable[str]) -> None:
    if text := ", and ".join(found):
        log.warning("tuning ended at the edge of its grid: %s; list values beyond it", text)
