"""The ``modsel`` command: finds the subcommand, and turns a refusal into one line and status 2."""

import atexit
import gc
import io
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import click

from modsel import __version__
from modsel.errors import ModselError

SUBCOMMANDS = ["handouts", "select", "check", "validate"]


class Refusal(click.ClickException):
    """Bad usage or input."""

    exit_code = 2


class Commands(click.Group):
    """Imports only the subcommand that was asked for."""

    def main(self, *args: Any, **options: Any) -> Any:
        _print_any_character()
        # By then every file is closed, and a last search for garbage would add a tenth to a run.
        atexit.register(gc.freeze)
        gc.set_threshold(10_000)  # By default, even a short run searches for garbage many times.
        # On Windows, click would expand `*` and `%name%` in a formula as a shell does in a path.
        with _exiting_when_terminated():
            return super().main(*args, **{**options, "windows_expand_args": False})

    def list_commands(self, ctx: click.Context) -> list[str]:
        return SUBCOMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in SUBCOMMANDS:
            return None
        return import_module(f"modsel.commands.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (ModselError, OSError) as error:
            raise Refusal(str(error)) from error
        except click.UsageError as error:
            raise Refusal(error.format_message()) from error


def _print_any_character() -> None:
    """Write UTF-8 to a file or a pipe, where Windows would use a code page that has no ĉ."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


@contextmanager
def _exiting_when_terminated() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into an exception, so that Quarto is stopped and drafts removed."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    # Only the main thread may handle signals, and one that `nohup` ignores must stay ignored.
    in_charge = threading.current_thread() is threading.main_thread()
    numbers = [n for n in numbers if in_charge and signal.getsignal(n) is signal.SIG_DFL]

    def leave(received: int, frame: object) -> None:
        for number in numbers:  # A second signal must not cut the cleaning short.
            signal.signal(number, signal.SIG_IGN)
        raise SystemExit(128 + received)

    for number in numbers:
        signal.signal(number, leave)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Model selection that agrees with R digit for digit.

    Exit status: 0 success, 1 a mismatch was found, 2 bad usage or input, 3 nothing could be
    checked.
    """
