"""The ``modsel`` command: finds the subcommand, and turns a refusal into one line and status 2."""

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


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Model selection that agrees with R digit for digit.

    Exit status: 0 success, 1 a mismatch was found, 2 bad usage or input, 3 nothing could be
    checked.
    """
