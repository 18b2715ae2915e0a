"""Following a model file as it is replaced."""

import asyncio
import logging
import os

from mlf.errors import InputError, located
from mlf.serving.served import Served

POLL_SECONDS = 0.25

log = logging.getLogger("mlf")


class ModelFile:
    """`current` is the last version that was whole. A request keeps the one it started with."""

    def __init__(self, path: str, n_jobs: int, device: str | None = None) -> None:
        self.path, self.n_jobs = path, n_jobs
        self.device = device
        self._tried = self._version()
        self.current = Served(path, n_jobs, device)

    async def follow(self) -> None:
        """Reload until cancelled, beside the requests. A file must first stand still for a poll."""
        last = self._tried
        while True:
            await asyncio.sleep(POLL_SECONDS)
            before, last = last, self._version()
            if before == last != self._tried:
                await asyncio.to_thread(self.reload)

    def reload(self) -> None:
        """Move to the file as it is now, or say why not."""
        version = self._tried = self._version()
        try:
            new: Served | str = Served(self.path, self.n_jobs, self.device)
        except InputError as error:
            new = str(error)
        except Exception as error:  # whatever the new model does, the old one still works
            new = f"{self.path}: {located(error)}"
        if self._version() != version:  # the digest may be of another file than the model
            return
        if isinstance(new, str):
            log.warning("%s; still serving model %s", new, self.current.digest[:12])
        elif new.digest != self.current.digest:
            self.current = new
            log.info("now serving model %s", new.digest[:12])

    def _version(self) -> tuple[int, ...] | None:
        try:
            found = os.stat(self.path)
        except OSError:
            return None
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
