"""Refusing work that would not fit in memory, before it starts."""

import math
import os
from contextlib import suppress
from pathlib import Path

from mlf.errors import InputError

GB = 1e9
PROGRAM = 0.4 * GB  # Python, the libraries and the compiled kernels
_CGROUPS = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}  # v2, v1


def allowed_bytes(root: Path = Path("/")) -> float:
    """Return the least of the machine's memory, the cgroups' limits and the process's own."""
    limits = [math.inf]
    with suppress(AttributeError, ImportError):  # Windows has neither
        import resource

        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
        limits += [resource.getrlimit(k)[0] for k in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            if controller in _CGROUPS:
                mount, name = _CGROUPS[controller]
                for folder in (Path(group), *Path(group).parents):
                    with suppress(OSError, ValueError):  # no such file, or "max"
                        path = root / "sys/fs/cgroup" / mount / folder.relative_to("/") / name
                        limits.append(int(path.read_text()))
    return min(limit for limit in limits if limit > 0)


def require_memory(needed: float, work: str, advice: str) -> None:
    if (total := needed + PROGRAM) > (allowed := allowed_bytes()):
        sizes = f"about {total / GB:,.1f} GB of memory, but {allowed / GB:,.1f} GB is allowed"
        raise InputError(f"{work} would take {sizes}; {advice}")
