"""Values as strict JSON holds them. Nothing numerical is imported, so any command may use it."""

import math
from typing import Any


def plain(value: Any) -> Any:
    """Return `value` without arrays, tuples or infinity."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
