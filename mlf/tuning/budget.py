"""Keeping a search within a time limit."""

import math
import time


class Budget:
    """Seconds from now, of which `reserved` are set aside for work that must follow."""

    def __init__(self, seconds: float | None = None) -> None:
        self.end = time.monotonic() + (math.inf if seconds is None else seconds)
        self.reserved = 0.0
        self.cut_short = False

    @property
    def left(self) -> float:
        return self.end - time.monotonic() - self.reserved

    def allows(self, seconds: float) -> bool:
        """Return whether so much time is left, and remember a refusal."""
        enough = seconds < self.left
        self.cut_short |= not enough
        return enough
