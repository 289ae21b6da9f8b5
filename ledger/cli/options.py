"""Options that several commands share."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, overload

import typer

from ledger import UsageError
from ledger.cli import complete

if TYPE_CHECKING:
    from ledger import Ledger, Remote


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
        metavar="RUN", help="A run's id, the start of its last part, or `latest`.", autocompletion=complete.runs
    ),
]
Corpus = Annotated[
    Path | None, typer.Option("--corpus", metavar="DIR", help="The corpus folder, in place of the draft's.")
]
Manifest = Annotated[
    Path | None, typer.Option("--manifest", metavar="FILE", help="A judgment_corpus/v1 file that lists the corpus.")
]
Sessions = Annotated[
    list[str] | None, typer.Option("--session", metavar="ID", help="A session id of the agent's runtime.")
]
Timestamp = Annotated[
    str | None, typer.Option("--timestamp", metavar="URL", help="Have this RFC 3161 authority stamp the records.")
]
Publish = Annotated[
    str | None,
    typer.Option("--publish", metavar="REMOTE", help="Push the start before the launch, and the receipt after."),
]
PublishBranch = Annotated[
    str | None, typer.Option("--publish-branch", metavar="NAME", help="The remote's branch. Default: the upstream.")
]
PublishAll = Annotated[bool, typer.Option("--publish-all", help="Let your own unpushed commits go along.")]
Sandbox = Annotated[str, typer.Option("--sandbox", metavar="NAME", help="bubblewrap, daytona, trueforge or none.")]
Toolchain = Annotated[
    list[Path] | None, typer.Option("--toolchain", metavar="DIR", help="A folder that the sandbox may read.")
]
Pins = Annotated[list[str] | None, typer.Option("--pin", metavar="SHA256", help="A record that must be present.")]
Signers = Annotated[
    list[Path] | None,
    typer.Option("--signer", metavar="FILE", help="Public keys that must cover every operator record."),
]
Reviewers = Annotated[
    list[Path] | None, typer.Option("--reviewer", metavar="FILE", help="Public keys whose reviews you trust.")
]
TimestampRoots = Annotated[
    Path | None,
    typer.Option("--timestamp-roots", metavar="FILE", help="Root certificates of authorities that you trust."),
]
LogPolicy = Annotated[
    Path | None,
    typer.Option("--log-policy", metavar="FILE", help="A Sigsum policy: the logs and witnesses that you trust."),
]


def _earlier(context: typer.Context, name: str) -> Any:
    """Return an option that was given before the command's name."""
    above = context.parent
    while above and not above.params.get(name):
        above = above.parent
    return above and above.params[name]


def given_folder(context: typer.Context, directory: Path | None) -> Path | None:
    """Return -C, which may stand before the command or after it."""
    before = _earlier(context, "directory")
    return directory or (Path(before) if before else None)


def folder(context: typer.Context, directory: Path | None) -> Path:
    return given_folder(context, directory) or Path()


@overload
def located(context: typer.Context, directory: Path | None, path: Path) -> Path: ...
@overload
def located(context: typer.Context, directory: Path | None, path: None) -> None: ...
def located(context: typer.Context, directory: Path | None, path: Path | None) -> Path | None:
    """Find an input in the current folder or in that of -C. Some people mean the one, and users of git the other."""
    given = given_folder(context, directory)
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


def only_with(context: typer.Context, flag: str, present: bool, *names: str) -> None:
    """Refuse options that do nothing without `flag`. Ignoring them would pass for doing what they ask."""
    for name in () if present else names:
        if (source := context.get_parameter_source(name)) and source.name == "COMMANDLINE":
            option = f"--{name.replace('_', '-')}"
            raise UsageError("usage", f"{option} does nothing without {flag}. Add that, or leave {option} out.")


def open_ledger(context: typer.Context, directory: Path | None, key: Path | None = None) -> "Ledger":
    from ledger import Ledger

    return Ledger.open(folder(context, directory), key=key, pass_signals=False)


def read_ledger(context: typer.Context, directory: Path | None, key: Path | None = None) -> "Ledger":
    """For views, which look for the ledger themselves: below the folder too, and without git."""
    from ledger import Ledger

    return Ledger(folder(context, directory), key=key)


def remote(name: str | None, branch: str | None, everything: bool) -> "Remote | None":
    from ledger import Remote

    if name is None and (branch or everything):
        raise UsageError("usage", "--publish-branch and --publish-all go with --publish REMOTE.")
    return None if name is None else Remote(name, branch, everything)


def trust(
    pins: list[str] | None, signers: list[Path] | None, reviewers: list[Path] | None, roots: Path | None
) -> dict[str, Any]:
    return {"pins": pins or (), "signers": signers or (), "reviewers": reviewers or (), "timestamp_roots": roots}


def answer(context: typer.Context, directory: Path | None, file: str) -> bytes:
    from ledger import read_answer

    return read_answer(sys.stdin.buffer if file == "-" else located(context, directory, Path(file)))
