"""The error that the commands report in one line."""

import traceback
from os import PathLike
from pathlib import Path


class InputError(ValueError):
    """Something the user gave is wrong. The message is one line: file, line, cause."""

    def __init__(
        self, cause: str, file: str | PathLike[str] | None = None, line: int | None = None
    ) -> None:
        super().__init__(cause, file, line)
        self.cause, self.file, self.line = cause, file, line

    def __str__(self) -> str:
        if self.file is None:
            return self.cause
        place = f"{self.file}" if self.line is None else f"{self.file}, line {self.line}"
        return f"{place}: {self.cause}"


def located(error: BaseException) -> str:
    """Return an unforeseen error's type and message, and the place that raised it."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"
