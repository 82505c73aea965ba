"""The `picosla` command. Each subcommand's module imports the library only when it runs, to start fast."""

import importlib
import io
import logging
import sys
from collections import Counter
from typing import Any

import click

from picosla.claims import claiming
from picosla.cli.common import notice
from picosla.errors import PicoslaError
from picosla.extras import require

# Each is the function `command` of the module of that name, in the order that a user meets them, with its extra.
COMMANDS: dict[str, str | None] = {
    **dict.fromkeys(("demo", "table", "plant", "flash", "doctor", "run", "attach", "history", "plot", "export")),
    **dict.fromkeys(("sweep", "reproduce"), "sweep"),
    **dict.fromkeys(("survey", "select", "rules", "plan", "advise", "arbitrate"), "agents"),
}


def _warn_of_repeats(command: click.Command, arguments: list[str]) -> None:
    """An option that takes one value keeps the last, so that a script can override its defaults, but not in silence."""
    context = click.Context(command, resilient_parsing=True)  # the command itself reports bad usage
    values, _, given = command.make_parser(context).parse_args(list(arguments))
    for option, count in Counter(given).items():
        if count > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
            flag = max(option.opts, key=len)
            notice(f"Warning: {flag} takes one value, and was given {count}. The last, {values[option.name]}, is used.")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"picosla.cli.{cmd_name}").command
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            if (extra := COMMANDS[args[0]]) and not set(ctx.help_option_names) & set(rest):
                require(f"picosla {name}", extra)
            _warn_of_repeats(command, rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with claiming():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (PicoslaError, OSError) as error:
            named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}"
            raise click.ClickException(named or str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="picosla")
def main() -> None:
    """Find and follow the best setting of noisy hardware with a Raspberry Pi Pico."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, redirected output cannot encode α or −
        sys.stdout.reconfigure(errors="replace")
    library = logging.getLogger("picosla")  # its notices go to stderr
    library.setLevel(logging.INFO)
    library.handlers = [logging.StreamHandler()]
