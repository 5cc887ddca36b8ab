"""The list of commands, and how each way of ending becomes an exit status."""

import sys
from collections.abc import Sequence
from inspect import signature
from typing import Annotated

import typer

from stillwave import __version__
from stillwave.cli import cancel, demo, denoise, inspect, methods, separate, stream, terminal, train
from stillwave.core.errors import InputError

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    denoise.Denoise,
    cancel.Cancel,
    separate.Separate,
    inspect.Inspect,
    stream.Stream,
    train.Train,
    methods.Methods,
    demo.Demo,
):
    # Typer makes an object of the class. Help lists its own options before those that it inherits.
    options = sorted(signature(command).parameters.values(), key=lambda each: each.name not in command.__annotations__)
    command.__signature__ = signature(command).replace(parameters=options)  # type: ignore[union-attr]
    app.command()(command)


@app.callback(invoke_without_command=True)
def stillwave(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False
) -> None:
    """Take the noise out of measured signals, with no settings and no clean copy."""
    if version:
        print(f"stillwave {__version__}")
    elif not context.invoked_subcommand:
        print(context.get_help())


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The status is 0 when it is done, 2 for bad input, 1 where the machine failed, 130 when stopped."""
    if arguments is None:
        terminal.spare_the_collector()
    words = list(sys.argv[1:] if arguments is None else arguments)
    try:
        with terminal.attached():
            command = app(words, prog_name="stillwave", standalone_mode=False)
            return command.run(words) if hasattr(command, "run") else command or 0
    except typer.TyperException as error:
        return terminal.fail(f"{error.format_message()} See --help.", 2)
    except (InputError, OSError, MemoryError) as error:
        return terminal.fail(terminal.explain(error), 2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt:
        return terminal.fail("stopped; no file was left half written", 130)
