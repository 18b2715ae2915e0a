"""Tasks that share one large matrix, run on threads or on dask.distributed."""

import logging
import threading
import uuid
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

from mlf import __version__
from mlf.errors import InputError
from mlf.system.parallel import n_threads, thread_map
from mlf.system.progress import progress

R = TypeVar("R")

log = logging.getLogger("mlf")


def connect(address: str) -> Any:
    """Return a client of the dask scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs dask: pip install 'mlf[cluster]'") from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no dask scheduler answers there: {error}", address) from None
    if not client.nthreads():
        log.info("waiting for the scheduler's first worker")
    return client


class Workers:
    """`n_jobs` threads or, with a `scheduler`, its workers. Use it in a `with` statement.

    A matrix goes to each worker once, as a plugin: unlike scattered data, the scheduler keeps it
    for workers that join later or replace a dead one, and never drops a copy as idle.
    """

    def __init__(self, n_jobs: int | None, scheduler: str | None = None) -> None:
        self.n_jobs = n_threads(n_jobs)
        self._client = connect(scheduler) if scheduler else None
        self._sent: dict[str, Any] = {}
        self._sending = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._client:
            with self._client:
                for name in self._sent:
                    self._client.unregister_worker_plugin(name)

    def map(
        self, function: Callable[..., R], X: Any, tasks: Sequence[Sequence[Any]], desc: str = ""
    ) -> list[R]:
        """Return `function(X, *task)` for each task, in order."""
        if self._client:
            with self._sending:
                shared, submit = (function, self._send(X), __version__), self._client.submit
            futures = [submit(_run, _Opaque(task), *shared, pure=False) for task in tasks]
            return [each.result() for each in (progress(futures, desc=desc) if desc else futures)]
        with progress(total=len(tasks), desc=desc) as bar:

            def run(task: Sequence[Any]) -> R:
                result = function(X, *task)
                bar.update()
                return result

            return thread_map(run, tasks, self.n_jobs)

    def _send(self, X: Any) -> str:
        from distributed import WorkerPlugin

        class Holder(WorkerPlugin):
            held = _Opaque(X)

        for name, sent in self._sent.items():
            if sent is X:
                return name
        name = f"mlf-{uuid.uuid4()}"
        assert self._client
        self._client.register_plugin(Holder(), name=name)
        self._sent[name] = X
        return name


class _Opaque:
    """Keeps dask from looking into tuples and lists for tasks of its own."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _run(task: _Opaque, function: Callable[..., R], name: str, version: str) -> R:
    from distributed import get_worker

    if version != __version__:
        raise InputError(f"a worker has another version of mlf ({__version__})")
    holder: Any = get_worker().plugins[name]
    return function(holder.held.value, *task.value)
