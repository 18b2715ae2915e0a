"""Reading a pipe so that no row waits for one that has not been sent yet."""

import io
import re
import select
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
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


@dataclass
class _Answering:
    with_input: bool
    is_piped: bool = False
    pipe: _Pipe | None = None


_answering: ContextVar[_Answering | None] = ContextVar("answering", default=None)


@contextmanager
def as_they_arrive(*, with_input: bool = False) -> Iterator[None]:
    """Let batches end where a pipe runs dry, and a malformed row cost no other.

    Only for prediction: in training, the sender's pace must not decide the columns' roles.
    """
    token = _answering.set(_Answering(with_input))
    try:
        yield
    finally:
        _answering.reset(token)


def is_answering() -> bool:
    return _answering.get() is not None


def wants_input() -> bool:
    """Tell whether a batch is to hold each row's own columns."""
    return bool((state := _answering.get()) and state.with_input)


def is_piped() -> bool:
    """Tell whether chance decides which rows are in one batch."""
    return bool((state := _answering.get()) and state.is_piped)


def watched(file: IO[bytes]) -> Any:
    """Return what to read `file` through."""
    if (state := _answering.get()) and not file.seekable():
        state.is_piped = True
        with suppress(OSError):  # Windows cannot watch a pipe
            select.select([file], [], [], 0)
            state.pipe = _Pipe(file)
            return state.pipe
    return file


def is_idle() -> bool:
    """Tell whether reading on would wait for the sender."""
    return bool((state := _answering.get()) and state.pipe and state.pipe.is_idle())


def look_ahead(lines: Iterable[tuple[int, T]], most: int) -> list[tuple[int, T]]:
    """Return up to `most` numbered lines or rows; of a pipe, wait only for one that is written."""
    head, is_written, size = [], False, 0
    for number, line in lines:
        head.append((number, line))
        is_written = is_written or bool(str(line).strip())
        size += len(line) if isinstance(line, str) else 0
        if len(head) == most or size > MAX_LINE or (is_written and is_idle()):
            break
    return head
