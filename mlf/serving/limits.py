"""What a server takes on. Light, so that the command can import it at once."""

from dataclasses import dataclass

FULL_BODIES = 16  # all the requests in hand may hold as many bytes as so many of the largest
TASK_BODIES = 25  # a request for Label Studio's tasks may be so many times as large as another
FULL_TASK_BODIES = 4
EXPLAINED_SHARE = 4  # explaining is slow, so such a request may have one part in so many
MOST_HEADER_BYTES = 256_000
HEADER_SECONDS = 10.0
UPLOAD_SECONDS = 30.0
DISCARD_SECONDS = 5.0  # for the rest of a body that is refused
# Larger requests wait in a queue of their own. An explained row or byte counts many times.
MOST_QUICK_ROWS = 64
SMALL_BYTES = 65_536
EXPLAINING_COST = 16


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
