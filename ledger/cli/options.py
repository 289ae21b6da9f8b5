"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ledger.cli import complete
from ledger.format.errors import UsageError

if TYPE_CHECKING:
    from ledger.actions.api import Ledger
    from ledger.store.publish import Remote

Directory = Annotated[Path | None, typer.Option("-C", metavar="DIR", help="Look for the ledger here, and above.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, also for an error.")]
Key = Annotated[
    Path | None,
    typer.Option("--key", metavar="FILE", help="An Ed25519 OpenSSH key. Default: LEDGER_KEY, else your own."),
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


def given_folder(context: typer.Context, directory: Path | None) -> Path | None:
    """Return -C, which may stand before the command or after it."""
    before = context.find_root().params.get("directory")
    return directory or (Path(before) if before else None)


def folder(context: typer.Context, directory: Path | None) -> Path:
    return given_folder(context, directory) or Path()


def open_ledger(context: typer.Context, directory: Path | None, key: Path | None = None) -> "Ledger":
    from ledger.actions.api import Ledger

    return Ledger.open(folder(context, directory), key=key)


def remote(name: str | None, branch: str | None, everything: bool) -> "Remote | None":
    from ledger.store.publish import Remote

    if name is None and (branch or everything):
        raise UsageError("usage", "--publish-branch and --publish-all go with --publish REMOTE.")
    return None if name is None else Remote(name, branch, everything)
