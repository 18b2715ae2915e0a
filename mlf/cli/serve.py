"""`mlf serve`."""

import os

import click

from mlf.cli.options import Decorator, device_option
from mlf.errors import InputError
from mlf.serving.limits import Limits
from mlf.system.files import STANDARD


def _limit(name: str, help: str) -> Decorator:
    flag, default = f"--{name.replace('_', '-')}", getattr(Limits, name)
    kind = click.IntRange(1)
    return click.option(flag, type=kind, default=default, show_default=True, metavar="N", help=help)


@click.command()
@click.argument("model")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0: any free."
)
@_limit("max_bytes", "The largest request.")
@_limit("max_rows", "The most rows in a request.")
@_limit("max_queue", "The most requests that wait.")
@click.option("--jobs", type=click.IntRange(1), help="Threads. Default: every allocated core.")
@device_option
def serve(
    model: str, host: str, port: int, jobs: int | None, device: str | None, **limits: int
) -> None:
    """Answer requests for labels over HTTP.

    POST /tag gives what predict writes, and GET / is a page to try a text on. It also speaks
    Hugging Face's text classification and Label Studio's ML backend. When MODEL is replaced, it
    moves to the new one. If MLF_TOKEN is set, requests must carry it.
    """
    if model == STANDARD:
        raise InputError("a server follows its model file, so it cannot read one from stdin")
    from mlf.serving import server

    token = os.environ.get("MLF_TOKEN")
    server.serve(model, host, port, Limits(**limits), jobs or -1, token, device)
