"""uvicorn's compiled parser of HTTP, with the limit on headers that only its slow one has."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from mlf.serving.limits import MOST_HEADER_BYTES


class BoundedProtocol(HttpToolsProtocol):
    """Counts the bytes of the present request that are not its body."""

    _overhead = 0

    def data_received(self, data: bytes) -> None:
        self._overhead += len(data)
        super().data_received(data)
        if self._overhead > MOST_HEADER_BYTES:
            self.transport.abort()

    def on_body(self, body: bytes) -> None:
        self._overhead -= len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._overhead = 0
        super().on_message_complete()
