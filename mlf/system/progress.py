"""Progress bars: on stderr, only for the commands, and only when stderr is a terminal."""

from collections.abc import Iterable
from typing import Any

_enabled = False


def enable() -> None:
    """Show bars from now on. The library alone shows none."""
    global _enabled
    _enabled = True


def progress(
    iterable: Iterable[Any] | None = None, total: int | None = None, desc: str = ""
) -> Any:
    """Return a bar that appears after a second and is erased when it closes."""
    from tqdm import tqdm  # slow to import

    return tqdm(iterable, total=total, desc=desc, **bar_settings())


def bar_settings() -> dict[str, Any]:
    return {"disable": None if _enabled else True, "leave": False, "delay": 1}
