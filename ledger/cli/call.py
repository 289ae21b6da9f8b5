"""What every command takes, and the arguments that several share. Their options are in `ledger.options`."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, overload

import typer

from ledger import UsageError
from ledger.cli import complete

if TYPE_CHECKING:
    from ledger import Ledger


def _here_or_earlier(context: typer.Context, value: bool) -> bool:
    return value or bool(_earlier(context, "as_json"))


Directory = Annotated[Path | None, typer.Option("-C", metavar="DIR", help="Look for the ledger here, and above.")]
Json = Annotated[
    bool, typer.Option("--json", callback=_here_or_earlier, help="Print one JSON document, also for an error.")
]
Key = Annotated[
    Path | None,
    typer.Option("--key", metavar="FILE", help="An OpenSSH key. Default: LEDGER_KEY, else your own."),
]
PriorArgument = Annotated[
    str,
    typer.Argument(
        metavar="PRIOR", help="A name (its newest version), a hash or a path.", autocompletion=complete.priors
    ),
]
RunArgument = Annotated[
    str,
    typer.Argument(
        metavar="RUN", help="A run's id or its short form, a receipt's hash, or `latest`.", autocompletion=complete.runs
    ),
]
AgentCommand = Annotated[
    list[str] | None, typer.Argument(metavar="-- COMMAND", help="It gets the prompt on stdin, and answers on stdout.")
]


def _earlier(context: typer.Context, name: str) -> Any:
    """Return an option that was given before the command's name."""
    above = context.parent
    while above and not above.params.get(name):
        above = above.parent
    return above and above.params[name]


@dataclass
class Call:
    """What every command takes: where to look for the ledger, and how to print."""

    invocation: typer.Context
    directory: Directory = None
    as_json: Json = False

    @property
    def words(self) -> list[str]:
        """The command line as it was typed, with its `--`."""
        return list(self.invocation.obj)

    @property
    def given_folder(self) -> Path | None:
        """That of -C, which may stand before the command or after it."""
        before = _earlier(self.invocation, "directory")
        return self.directory or (Path(before) if before else None)

    @property
    def folder(self) -> Path:
        return self.given_folder or Path()

    @overload
    def located(self, path: Path) -> Path: ...
    @overload
    def located(self, path: None) -> None: ...
    def located(self, path: Path | None) -> Path | None:
        """Find an input here or in the folder of -C. Some people mean the one, and users of git the other."""
        given = self.given_folder
        if path is None or given is None or not os.path.exists(given / path):
            return path
        if not os.path.exists(path):
            return given / path
        if not os.path.samefile(path, given / path):
            here, there = os.path.abspath(path), os.path.abspath(given / path)
            raise UsageError(
                "usage", f"With -C, {path} could be {here} or {there}. Give the full path of the one you mean."
            )
        return path

    def answer(self, file: str) -> bytes:
        from ledger import read_answer

        return read_answer(sys.stdin.buffer if file == "-" else self.located(Path(file)))

    def agent_command(self, command: list[str] | None, usage: str) -> list[str]:
        if command and self.words[-len(command) :] != command:
            # Either reading could be meant, and a run that was started by mistake stays in the ledger.
            raise UsageError(
                "usage",
                f'It is not clear whether "{command[0]}" starts the agent\'s command, and whose options follow it. '
                f"Write: ledger {usage} [OPTIONS] -- COMMAND...",
            )
        return command or []

    def only_with(self, flag: str, present: bool, *names: str) -> None:
        """Refuse options that do nothing without `flag`. Ignoring them would pass for doing what they ask."""
        for name in () if present else names:
            if (source := self.invocation.get_parameter_source(name)) and source.name == "COMMANDLINE":
                option = f"--{name.replace('_', '-')}"
                raise UsageError("usage", f"{option} does nothing without {flag}. Add that, or leave {option} out.")

    def open_ledger(self, key: Path | None = None) -> "Ledger":
        from ledger import Ledger

        return Ledger.open(self.folder, key=key, pass_signals=False)

    def read_ledger(self, key: Path | None = None) -> "Ledger":
        """For views, which look for the ledger themselves: below the folder too, and without git."""
        from ledger import Ledger

        return Ledger(self.folder, key=key)
