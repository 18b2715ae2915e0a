"""The `mlf` command: its subcommands, and how messages and failures reach the user.

Command files import numerical libraries inside their functions, which keeps `--help` quick.
"""

import io
import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from difflib import get_close_matches
from importlib import import_module
from typing import Any

import click

from mlf import __version__
from mlf.errors import InputError
from mlf.system import process
from mlf.system.temporaries import remove_temporaries

# In the order that --help shows them; each is module:function within mlf.cli.
COMMANDS = {
    "fetch": "fetch:fetch",
    "inspect": "inspect:inspect",
    "split": "split:split",
    "pick": "pick:pick",
    "train-br": "train:train_br",
    "train": "train:train",
    "optimize-microf": "optimize_microf:optimize_microf",
    "auto": "auto:auto",
    "refit": "refit:refit",
    "predict": "predict:predict",
    "predict-gfm": "predict:predict_gfm",
    "serve": "serve:serve",
    "monitor": "monitor:monitor",
    "decode": "decode:decode",
    "evaluate": "evaluate:evaluate",
    "audit": "audit:audit",
    "compare": "compare:compare",
    "run": "run:run",
    "report": "report:report",
    "compile": "compile:compile_kernels",
}

log = logging.getLogger("mlf")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            near = get_close_matches(cmd_name, COMMANDS, n=1)
            ctx.fail(f"No such command {cmd_name!r}." + "".join(f" Try {n}." for n in near))
        module, _, function = COMMANDS[cmd_name].partition(":")
        return getattr(import_module(f"mlf.cli.{module}"), function)

    def invoke(self, ctx: click.Context) -> Any:
        with _messages_on_stderr(), _ending_on_signals():
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="mlf %(version)s")
def cli() -> None:
    """Train multi-label classifiers to the highest F-measure."""
    from mlf.system import progress

    progress.enable()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status.

    Without `arguments` it is the process's own command line, and the process is to end after it.
    """
    if arguments is None:
        process.dedicate()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        status = cli.main(arguments, prog_name="mlf", standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "mlf"
        return _fail(f"{error.format_message()} (see {command} --help)", 2)
    except click.ClickException as error:
        return _fail(error.format_message(), error.exit_code)
    except InputError as error:
        return _fail(str(error), 2)
    except (click.Abort, KeyboardInterrupt):
        return _fail("interrupted", 130)
    except BrokenPipeError:  # the reader, such as head, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except MemoryError as error:
        return _fail(f"out of memory. {error}", 1)
    except OSError as error:
        return _fail(str(error), 1)
    return status if isinstance(status, int) else 0


def _fail(message: str, status: int) -> int:
    click.echo(f"mlf: {_one_line(message)}", err=True)
    return status


def _one_line(message: str) -> str:
    return " ".join(line.strip() for line in message.splitlines())


class _Lines(logging.Handler):
    """Shows each message on one line, and each warning once."""

    def __init__(self) -> None:
        super().__init__()
        self.warned: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = _one_line(record.getMessage())
        if record.levelno < logging.WARNING:
            click.echo(message, err=True)
        elif message not in self.warned:
            self.warned.add(message)
            click.echo(f"mlf: {record.levelname.lower()}: {message}", err=True)


@contextmanager
def _messages_on_stderr() -> Iterator[None]:
    handler, level = _Lines(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: log.warning("%s", message)
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def _ending_on_signals() -> Iterator[None]:
    """Leave no temporary file on Ctrl-C, or when a scheduler ends the job."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) is not signal.SIG_IGN:  # as in a background job
                stack.callback(signal.signal, number, signal.signal(number, _end))
        yield


def _end(number: int, _: Any) -> None:
    """Raise nothing: inside a kernel or the compiler, an exception is garbled or swallowed."""
    remove_temporaries()
    if number == signal.SIGINT:
        with suppress(OSError):
            os.write(2, b"\nmlf: interrupted\n")  # sys.stderr may be in the middle of a write
    os._exit(128 + number)
