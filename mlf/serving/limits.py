"""What a server takes on. Light, so that the command can import it at once."""

from dataclasses import dataclass

FULL_BODIES = 16  # all the requests in hand may hold as many bytes as so many of the largest
EXPLAINED_SHARE = 4  # explaining is slow, so such a request may have one part in so many
MOST_HEADER_BYTES = 256_000
UPLOAD_SECONDS = 30.0
MOST_QUICK_ROWS, MOST_QUICK_BYTES = 64, 65_536  # larger requests wait in a queue of their own


@dataclass(frozen=True)
class Limits:
    """The bytes and rows of one request, and the requests in one queue."""

    max_bytes: int = 2_000_000
    max_rows: int = 1000
    max_queue: int = 256


class Refusal(Exception):
    """A request that is answered with this status and one line."""

    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


def busy() -> Refusal:
    return Refusal(503, "the server is busy; try again shortly")
