"""Options that several commands share, alone and in `groups`."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, overload

import typer

from ledger import UsageError
from ledger.cli import complete

if TYPE_CHECKING:
    from ledger import AgentSpec, Ledger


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
AgentCommand = Annotated[
    list[str] | None, typer.Argument(metavar="-- COMMAND", help="It gets the prompt on stdin, and answers on stdout.")
]
InCorpus = Annotated[bool, typer.Option("--in-corpus", help="Run it in a throw-away copy of the corpus.")]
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


@dataclass
class Call:
    """What every command takes: where to look for the ledger, and how to print."""

    context: typer.Context
    directory: Directory = None
    as_json: Json = False

    @property
    def words(self) -> list[str]:
        """The command line as it was typed, with its `--`."""
        return list(self.context.obj)

    @property
    def given_folder(self) -> Path | None:
        """That of -C, which may stand before the command or after it."""
        before = _earlier(self.context, "directory")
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

    def only_with(self, flag: str, present: bool, *names: str) -> None:
        """Refuse options that do nothing without `flag`. Ignoring them would pass for doing what they ask."""
        for name in () if present else names:
            if (source := self.context.get_parameter_source(name)) and source.name == "COMMANDLINE":
                option = f"--{name.replace('_', '-')}"
                raise UsageError("usage", f"{option} does nothing without {flag}. Add that, or leave {option} out.")

    def open_ledger(self, key: Path | None = None) -> "Ledger":
        from ledger import Ledger

        return Ledger.open(self.folder, key=key, pass_signals=False)

    def read_ledger(self, key: Path | None = None) -> "Ledger":
        """For views, which look for the ledger themselves: below the folder too, and without git."""
        from ledger import Ledger

        return Ledger(self.folder, key=key)


@dataclass
class Trust:
    """What a reader brings to a verification."""

    pins: Pins = None
    signers: Signers = None
    reviewers: Reviewers = None
    timestamp_roots: TimestampRoots = None

    def arguments(self) -> dict[str, Any]:
        lists = {"pins": self.pins or (), "signers": self.signers or (), "reviewers": self.reviewers or ()}
        return {**lists, "timestamp_roots": self.timestamp_roots}


@dataclass
class Witnesses:
    """Who else gets the records of a run."""

    publish: Annotated[
        str | None,
        typer.Option("--publish", metavar="REMOTE", help="Push the start before the launch, and the receipt after."),
    ] = None
    publish_branch: PublishBranch = None
    publish_all: PublishAll = False
    timestamp: Timestamp = None

    def __post_init__(self) -> None:
        if self.publish is None and (self.publish_branch or self.publish_all):
            raise UsageError("usage", "--publish-branch and --publish-all go with --publish REMOTE.")

    def arguments(self) -> dict[str, Any]:
        from ledger import Remote

        remote = None if self.publish is None else Remote(self.publish, self.publish_branch, self.publish_all)
        return {"publish": remote, "timestamp": self.timestamp}


def agent_spec(**flags: Any) -> "AgentSpec":
    from pydantic import ValidationError

    from ledger import AgentSpec

    try:
        return AgentSpec(**flags)
    except ValidationError as error:
        first = error.errors()[0]
        flag = "".join(map(str, first["loc"][:1])).replace("allowed_tools", "allow_tool").replace("kind", "agent")
        raise UsageError("usage", f"--{flag.replace('_', '-')}: {first['msg']}.") from None
