"""Commands that start a ledger and keep it whole."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ledger import options as o
from ledger.cli import call as c
from ledger.cli import output
from ledger.render.text import one_line
from ledger.wording import count

if TYPE_CHECKING:
    from ledger import Recovery


def recover(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="[RUN]...", help="Close these as abandoned, whoever opened them.")
    ] = None,
    source: Annotated[
        str | None, typer.Option("--from", metavar="REF", help="Take missing ancestors from here.")
    ] = None,
    key: c.Key = None,
    *,
    call: c.Call,
) -> int:
    """Commit what was in flight, restore what history holds, and close dead runs."""
    from ledger import Ledger, find_ledger

    start = call.folder  # the ledger itself may be what is missing
    done = Ledger(find_ledger(start) or start, key=key).recover(runs or (), source=source)
    output.result(done, call.as_json, list(_recovery(done)) or ["There was nothing to recover."])
    return 3 if done.lost else 0


def _recovery(done: "Recovery") -> Iterator[str]:
    yield from (f"Committed: {message}" for message in done.committed)
    if done.restored:
        yield f"Restored and committed {count(len(done.restored), 'file')}."
    yield from (f"Closed run {result.run}: {result.outcome}" for result in done.closed)
    for run in done.left_open:
        yield f"Run {run} is open, and may still be going on. To give it up: ledger recover {run}"
    for lost in done.lost:
        if "/" in lost:
            yield f"Not found anywhere: {lost}. Try --from REF, or sign its loss with `ledger withdraw`."
        else:
            yield f"The record {lost[:12]} is named by another, and this branch never had it. Try --from REF."


def publish(
    remote: Annotated[str, typer.Argument(metavar="REMOTE", help="A git remote's name, or a URL.")],
    *,
    options: o.PushOptions,
    call: c.Call,
) -> None:
    """Push the committed records, and none of your other commits."""
    commit = call.open_ledger().publish(remote, options=options)
    output.result({"commit": commit}, call.as_json, [f"The remote holds every committed record, as of {commit[:12]}."])


def reveal(prior: c.PriorArgument, key: c.Key = None, *, call: c.Call) -> int:
    """Publish the material of a sealed prior and its runs."""
    done = call.open_ledger(key).reveal(prior)
    lines = [
        f"Revealed {count(len(done.records), 'record')}.",
        *(f"Still sealed: {path}" for path in done.still_sealed),
    ]
    output.result(done, call.as_json, [*lines, f"Pin: {done.sha256}"])
    return 3 if done.still_sealed else 0


def withdraw(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An evidence file, such as a run's stderr.txt.")],
    because: Annotated[str, typer.Option("--because", metavar="TEXT", help="The reason, which is public.")],
    key: c.Key = None,
    *,
    call: c.Call,
) -> None:
    """Sign the removal of an evidence file. From then on `verify` says `incomplete`."""
    done = call.open_ledger(key).withdraw(file, because)
    output.result(done, call.as_json, [f"Withdrew {file}.", f"Record: {done.path}"])


def disclose(run: c.RunArgument, key: c.Key = None, *, call: c.Call) -> None:
    """Publish what a run withheld, if the value that it holds is no secret after all. This cannot be undone."""
    done = call.open_ledger(key).disclose(run)
    values = f", with the value of {' and of '.join(done.variables)}" if done.variables else ""
    lines = [
        one_line(f"Disclosed {', '.join(done.files)} of run {done.run}{values}."),
        *(["The run is sealed, so this is published by `ledger reveal`."] if done.sealed else []),
        f"Record: {done.path}",
    ]
    output.result(done, call.as_json, lines)


def init(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="Keep it in this folder, among the code.")
    ] = None,
    here: Annotated[bool, typer.Option("--here", help="Keep it in the current folder, among the code.")] = False,
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="The ledger's own branch. Default: ledger.")
    ] = None,
    successor: Annotated[
        bool, typer.Option("--successor", help="Go on from a ledger whose keys are lost, under a new key.")
    ] = False,
    key: c.Key = None,
    *,
    call: c.Call,
) -> None:
    """Start a ledger in a git repository, on a branch of its own."""
    from ledger import EXAMPLE_DRAFT, find_ledger, init

    root = call.folder / (folder or "")
    here = here or (folder is not None and branch is None and not successor)
    made = init(root, key=key, branch=branch, here=here, successor=successor)
    there = "" if root.samefile(".") else f"in {root}, "
    draft = os.path.relpath((find_ledger(root) or root) / EXAMPLE_DRAFT, root)
    lines = [f"Started ledger {made.sha256[:12]}. Its commits go on this branch, and `git push` sends its findings."]
    if made.branch:
        lines = [f"Ledger {made.sha256[:12]} is on the branch {made.branch}. A push of your code sends no finding."]
    if made.succeeds:
        lines.append(f"It succeeds ledger {made.succeeds[:12]}, and keeps its cases. No old key vouches for it.")
    lines.append(
        f"Next: {there}run `ledger scan --agent KIND`. To choose the files or say what is known, edit {draft}."
    )
    output.result(made, call.as_json, lines)
