"""What a request must pass before it is read: the token, and the limits on bytes."""

import asyncio
import base64
import hmac
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from starlette.requests import ClientDisconnect, Request

from mlf.serving.limits import DISCARD_SECONDS, SMALL_BYTES, UPLOAD_SECONDS, Refusal, busy


def require_token(request: Request, token: str | None) -> None:
    """Take it as a bearer token, or as the password of basic authentication."""
    if not token:
        return
    scheme, _, value = request.headers.get("authorization", "").partition(" ")
    given = value.strip().encode("latin-1") if scheme.lower() in ("bearer", "basic") else b""
    if scheme.lower() == "basic":
        try:
            given = base64.b64decode(given, validate=True).partition(b":")[2]
        except ValueError:
            given = b""
    if not hmac.compare_digest(given, os.fsencode(token)):
        raise Refusal(401, "give the token, as a bearer token or as the password")


async def discard_body(request: Request) -> None:
    """Read what is left of a refused request, if the connection will close after the answer.

    Closed with bytes unread, it would be reset, and a proxy or client would lose the answer.
    """
    headers = request.headers
    is_old = request.scope["http_version"] == "1.0"
    closes = is_old or "close" in headers.get("connection", "").lower()
    if not closes or "expect" in headers:  # such a client sends its body only when asked
        return
    with suppress(ClientDisconnect, TimeoutError, RuntimeError):  # the last: it is read already
        async with asyncio.timeout(DISCARD_SECONDS):
            async for _ in request.stream():
                pass


class Intake:
    """Counts the bytes of all requests, from their arrival until they are answered.

    A small request is let in however many bytes the others hold, so stalled ones cannot bar it.
    """

    def __init__(self, most: int, n_full: int) -> None:
        self.most = most
        self.room = n_full * most
        self.held = 0

    @asynccontextmanager
    async def body(self, request: Request) -> AsyncIterator[bytes]:
        """Yield the body. Of one that is refused, no more is kept than it took to tell."""
        self._check(int(request.headers.get("content-length", 0)), 0)
        chunks, size = [], 0
        try:
            try:
                async with asyncio.timeout(UPLOAD_SECONDS):
                    async for chunk in request.stream():
                        self._check(len(chunk), size)
                        chunks.append(chunk)
                        size, self.held = size + len(chunk), self.held + len(chunk)
            except ClientDisconnect:
                raise Refusal(408, "the client left before its body had arrived") from None
            except TimeoutError:
                raise Refusal(408, f"the body did not arrive in {UPLOAD_SECONDS:g} s") from None
            chunks = [b"".join(chunks)]
            yield chunks[0]
        finally:
            self.held -= size

    def _check(self, more: int, size: int) -> None:
        if size + more > self.most:
            raise Refusal(413, f"the request is past the limit of {self.most:,} bytes")
        if size + more > SMALL_BYTES and self.held + more > self.room:
            raise busy()
