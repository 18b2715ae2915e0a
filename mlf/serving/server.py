"""Running the application on uvicorn, until a signal ends it."""

import ipaddress
import logging
import os
import signal
import socket
import sys

from mlf.errors import InputError
from mlf.serving.limits import MOST_HEADER_BYTES, Limits

try:
    import uvicorn

    from mlf.serving.app import application
    from mlf.serving.protocol import TimedProtocol
except ModuleNotFoundError as error:
    if (error.name or "").partition(".")[0] not in ("fastapi", "h11", "starlette", "uvicorn"):
        raise
    raise InputError("mlf serve needs the serve extra: pip install 'mlf[serve]'") from None

from mlf.serving.watching import ModelFile
from mlf.system.parallel import single_threaded_blas

KEEP_ALIVE_SECONDS = 75  # longer than proxies keep an idle connection, so that they close it first
LAST_SECONDS = 120  # for running requests, after a signal
# A prediction gives up Python's lock hundreds of times, and beside a slow request waits a whole
# turn to get it back. Python's own turn is 5 ms.
TURN_SECONDS = 0.0002

log = logging.getLogger("mlf")


def serve(
    path: str,
    host: str,
    port: int,
    limits: Limits,
    n_jobs: int,
    token: str | None,
    device: str | None = None,
) -> None:
    """Take no connection until the model is warm, and return once the last request is answered."""
    # The limit on BLAS is the process's, so two threads that each set and lift it would race.
    with _bound(host, port) as listener, single_threaded_blas():
        file = ModelFile(path, n_jobs, device)
        config = configuration(file, limits, token)
        server = uvicorn.Server(config)
        # uvicorn raises the signal again when it has finished, which is then no failure.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        listener.listen(config.backlog)
        address, port = listener.getsockname()[:2]
        if not (token or ipaddress.ip_address(address).is_loopback):
            log.warning("anyone who can reach %s can use the model; set MLF_TOKEN", address)
        address = f"[{address}]" if ":" in address else address
        log.info("serving model %s at http://%s:%d", file.current.digest[:12], address, port)
        sys.setswitchinterval(TURN_SECONDS)
        server.run([listener])


def configuration(file: ModelFile, limits: Limits, token: str | None) -> uvicorn.Config:
    return uvicorn.Config(
        application(file, limits, token),
        http=TimedProtocol,
        h11_max_incomplete_event_size=MOST_HEADER_BYTES,
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=LAST_SECONDS,
    )


def _bound(host: str, port: int) -> socket.socket:
    listener = None
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP)
        family, kind, protocol, _, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        listener = socket.socket(family, kind, protocol)  # with it, asyncio sets TCP_NODELAY
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        if listener:
            listener.close()
        cause = getattr(error, "strerror", None) or "not a host's name"
        raise InputError(f"cannot listen on {host}, port {port}: {cause}") from None
    return listener
