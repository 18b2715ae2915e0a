"""uvicorn's parser of HTTP, with a limit on the time that a request's headers may take.

It is the one built on h11. The quicker one, httptools, drops the body of a request that offers
`Upgrade: h2c`, as Java's client and `curl --http2` do.
"""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

from mlf.serving import limits


class TimedProtocol(H11Protocol):
    """Closes a connection whose bytes, for too long, belong to no request that is in hand."""

    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_timer()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle is None or self.cycle.response_complete:
            self._start_timer()
        else:
            self._stop_timer()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def _start_timer(self) -> None:
        if self._timer is None:
            self._timer = self.loop.call_later(limits.HEADER_SECONDS, self.transport.close)

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
