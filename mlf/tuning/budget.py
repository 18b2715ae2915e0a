"""Keeping a search within a time limit."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

TRIAL_SHARE = 0.1


class Budget:
    """Seconds from now, of which `reserved` are set aside for work that must follow."""

    def __init__(self, seconds: float | None = None) -> None:
        self.end = time.monotonic() + (math.inf if seconds is None else seconds)
        self.reserved = 0.0
        self.cut_short = False

    @property
    def left(self) -> float:
        return self.end - time.monotonic() - self.reserved

    @property
    def is_limited(self) -> bool:
        return math.isfinite(self.end)

    def allows(self, seconds: float) -> bool:
        """Return whether so much time is left, and remember a refusal."""
        enough = seconds < self.left
        self.cut_short |= not enough
        return enough

    def seconds_for(
        self, work: Callable[[int], object], n_rows: int, least: int, grows: bool = True
    ) -> float:
        """Predict how long `work` takes on `n_rows`, by timing it on fewer; 0 without a limit.

        It starts with the `least` rows that tell anything. Fixed costs make a small trial
        overstate, so a trial that `grows` is repeated on more rows while that costs little.
        """
        if not self.is_limited:
            return 0.0
        size = min(least, n_rows)
        while True:
            seconds = timed(lambda: work(size))[0]  # noqa: B023
            if not grows or 16 * size > n_rows or 4 * seconds > TRIAL_SHARE * self.left:
                return seconds * n_rows / size
            size *= 4

    def rows_within(self, seconds: float, n_rows: int, least: int) -> int:
        """Return how many rows there is time for, if all `n_rows` would take so many `seconds`."""
        if n_rows <= least or self.allows(seconds):
            return n_rows
        return max(least, int(n_rows * self.left / max(seconds, 1e-9)))


def timed(work: Callable[[], T]) -> tuple[float, T]:
    """Return the seconds that `work` takes, and its result."""
    started = time.monotonic()
    result = work()
    return time.monotonic() - started, result
