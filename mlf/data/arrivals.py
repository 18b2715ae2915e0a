"""Reading a pipe so that no row waits for one that has not been sent yet."""

import io
import re
import select
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import IO, Any, TypeVar

from mlf.data.limits import MAX_LINE

T = TypeVar("T")

_CHUNK = 2**16
_WRITTEN_LINE = re.compile(rb"\S[^\n]*+\n")


class _Pipe(io.BufferedIOBase):
    """Hands out a line at a time, so that all that has arrived and is unread lies here."""

    def __init__(self, file: Any) -> None:
        self.file, self.unread, self.has_ended = file, bytearray(), False

    def readable(self) -> bool:
        return True

    def read1(self, size: int = -1) -> bytes:
        if not self.unread and not self.has_ended:
            self._receive()
        size = _CHUNK if size < 0 else size
        end = self.unread.find(b"\n", 0, size) + 1 or size
        line = bytes(self.unread[:end])
        del self.unread[:end]
        return line

    def is_idle(self) -> bool:
        """Tell whether the next line that holds anything has yet to arrive."""
        while not self.has_ended and len(self.unread) <= MAX_LINE:
            if b"\n" in self.unread and _WRITTEN_LINE.search(self.unread):
                return False
            if not select.select([self.file], [], [], 0)[0]:
                return True
            self._receive()
        return False

    def _receive(self) -> None:
        chunk = self.file.read1(_CHUNK)
        self.unread += chunk
        self.has_ended = not chunk


_pipes: ContextVar[list[_Pipe] | None] = ContextVar("pipes", default=None)


@contextmanager
def as_they_arrive() -> Iterator[None]:
    """Let batches end where a pipe runs dry.

    Only for prediction: in training, the sender's pace must not decide the columns' roles.
    """
    token = _pipes.set([])
    try:
        yield
    finally:
        _pipes.reset(token)


def watched(file: IO[bytes]) -> Any:
    """Return what to read `file` through."""
    pipes = _pipes.get()
    if pipes is not None and not file.seekable():
        with suppress(OSError):  # Windows cannot watch a pipe
            select.select([file], [], [], 0)
            pipes[:] = [_Pipe(file)]
            return pipes[0]
    return file


def is_idle() -> bool:
    """Tell whether reading on would wait for the sender."""
    return any(pipe.is_idle() for pipe in _pipes.get() or ())


def look_ahead(lines: Iterable[tuple[int, T]], most: int) -> list[tuple[int, T]]:
    """Return up to `most` numbered lines or rows; of a pipe, wait only for one that is written."""
    head, is_written = [], False
    for number, line in lines:
        head.append((number, line))
        is_written = is_written or bool(str(line).strip())
        if len(head) == most or (is_written and is_idle()):
            break
    return head
