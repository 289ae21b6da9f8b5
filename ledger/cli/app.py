"""The table of commands, and the one place where an error becomes a message and an exit status."""

import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import takewhile
from keyword import iskeyword
from typing import Annotated, Any

import typer

from ledger import LedgerError, UsageError, __version__
from ledger.cli import help, output
from ledger.cli.call import Directory, Json
from ledger.cli.groups import expanded

# Each command's help panel and module, which defines a function or a `Typer` of the same name.
COMMANDS = {
    "Find and follow": {"upkeep": "init", "cases": "scan findings coverage triage learn"},
    "Record step by step": {"priors": "freeze prompt check", "runs": "run begin finish", "mcp": "mcp skill"},
    "Read and verify": {"verify": "verify", "read": "log show report", "export": "export", "demo": "demo"},
    "Test a finding": {"trials": "trial challenge retest review approve apply"},
    "Measure": {"study": "study"},
    "Send a finding": {"bundles": "bundle import checker"},
    "Maintain": {"upkeep": "recover publish reveal withdraw disclose", "keys": "key stamp"},
}


def _root(
    context: typer.Context,
    directory: Directory = None,
    as_json: Json = False,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Record what AI agents report about code, in signed receipts that a stranger can verify from a clone.

    To begin, run these in a git repository. Everything else can wait until you want it.

    1. `ledger init` starts a ledger.
    2. `ledger scan --agent KIND` records an agent's review of the code.
    3. `ledger findings` lists what needs your attention.

    Exit status: 0 passed, 1 rejected or failed verification, 2 wrong call, 3 run failed or check incomplete, 4 gate
    tripped.
    """
    if version:
        output.result({"version": __version__}, as_json, [f"evidence-ledger {__version__}"])
        raise typer.Exit
    if context.invoked_subcommand is None:
        raise UsageError("usage", "Name a command. `ledger --help` lists them, and `ledger demo` shows them at work.")


def _add(app: typer.Typer, name: str, command: Any, panel: str) -> None:
    if isinstance(command, typer.Typer):
        for own in command.registered_commands:
            own.cls, own.callback = help.PlainCommand, own.callback and expanded(own.callback)
        app.add_typer(command, name=name, cls=help.PlainGroup, rich_help_panel=panel)
    else:
        app.command(name, cls=help.PlainCommand, rich_help_panel=panel)(expanded(command))


def build(only: str | None = None) -> typer.Typer:
    """Build the application, or just one command of it, which starts faster."""
    app = typer.Typer(name="ledger", cls=help.PlainGroup, pretty_exceptions_enable=False, rich_markup_mode="markdown")
    app.callback(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})(_root)
    table = [
        (panel, module, name)
        for panel, modules in COMMANDS.items()
        for module, names in modules.items()
        for name in names.split()
    ]
    for panel, module, name in [row for row in table if row[2] == only] or table:
        _add(app, name, getattr(import_module(f"ledger.cli.{module}"), name + "_" * iskeyword(name)), panel)
    return app


def _named(arguments: Sequence[str]) -> str | None:
    words = iter(arguments)
    for word in words:
        if word == "-C":
            next(words, None)
        elif not word.startswith(("-C", "--json")):
            return word
    return None


def _wrong_call(message: str, named: str | None, arguments: Sequence[str]) -> UsageError:
    message += "" if message.endswith((".", "?")) else "."
    if named in ("run", "scan", "challenge") and "--" not in arguments and message.startswith("No such option"):
        message += " If it is the agent's, put `--` before the agent's command."
    known = any(named in names.split() for modules in COMMANDS.values() for names in modules.values())
    return UsageError("usage", f"{message} See `ledger {f'{named} ' if known else ''}--help`.")


def run(arguments: Sequence[str]) -> int:
    as_json = "--json" in takewhile(lambda word: word != "--", arguments)
    named = _named(arguments)
    handler = output.Warnings()
    logging.getLogger("ledger").addHandler(handler)
    try:
        status = build(named)(list(arguments), prog_name="ledger", standalone_mode=False, obj=list(arguments))
        sys.stdout.flush()
        return status if isinstance(status, int) else 0
    except typer.TyperException as error:
        return output.error(_wrong_call(error.format_message(), named, arguments), as_json)
    except LedgerError as error:
        return output.error(error, as_json)
    except (typer.Abort, KeyboardInterrupt):
        return output.error(
            LedgerError("interrupted", "Interrupted. `ledger recover` finishes what was in flight."), as_json
        )
    except BrokenPipeError:
        return output.reader_left()
    except Exception as error:
        if os.environ.get("LEDGER_DEBUG"):
            raise
        if isinstance(error, OSError):
            return output.error(LedgerError("disk.error", f"{error.filename or 'A file'}: {error.strerror}."), as_json)
        message = f"{type(error).__name__}: {error}\nThis is a fault in evidence-ledger. LEDGER_DEBUG=1 shows where."
        return output.error(LedgerError("ledger.error", message), as_json)
    finally:
        logging.getLogger("ledger").removeHandler(handler)
