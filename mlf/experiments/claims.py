"""Which cells a run is computing, so that runs in one folder share the work."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from mlf.system.locks import try_lock, unlock


class Claims:
    """A claim is a lock on a byte of one empty file. Without locks, every claim succeeds."""

    def __init__(self, path: Path) -> None:
        self.held: set[int] = set()
        try:
            self.descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        except PermissionError:  # another user's; a file that is only read cannot be locked
            self.descriptor = os.open(os.devnull, os.O_RDONLY)

    def take(self, keys: Iterable[str]) -> bool:
        """Claim all of these cells, or none if another run has one."""
        keys = list(keys)
        for byte in sorted(map(_byte, keys)):
            locked = try_lock(self.descriptor, byte)
            if locked is False:
                self.release(keys)
                return False
            if locked:
                self.held.add(byte)
        return True

    def release(self, keys: Iterable[str]) -> None:
        for byte in self.held.intersection(map(_byte, keys)):
            unlock(self.descriptor, byte)
            self.held.remove(byte)

    def close(self) -> None:
        os.close(self.descriptor)


def _byte(key: str) -> int:
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:7])
