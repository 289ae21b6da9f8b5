"""Commands that find and follow cases."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ledger import options as o
from ledger.cli import call as c
from ledger.cli import output
from ledger.cli.views import exit_status, print_view, screen
from ledger.wording import count


def scan(
    draft: Annotated[
        str | None, typer.Argument(metavar="DRAFT", help="A draft's path or name. Default: the one in priors/.")
    ] = None,
    command: c.AgentCommand = None,
    key: c.Key = None,
    *,
    options: o.ScanOptions,
    call: c.Call,
) -> int:
    """Freeze the code if it has changed, run an agent on it, and say which cases are new."""
    from ledger.render.terminal.cases import scanned

    command, words = list(command or ()), call.words
    if draft is not None and "--" in words and words[words.index("--") + 1 :] == [draft, *command]:
        command, draft = [draft, *command], None
    command = call.agent_command(command, "scan [DRAFT]")
    call.only_with("--trial", options.trial or options.challenge, "sandbox", "toolchain")
    with output.progress("Parts", after=0) as progress:
        named = None if draft is None else call.located(Path(draft))
        done = call.open_ledger(key).scan(named, command, progress=progress, options=options)
    print_view(done, call.as_json, scanned(done, screen()))
    if not (done.fail_on and done.exit_code == 0):  # a gate that is passed has said what it did not rest on
        exit_status(done.verification or "verified", done.problems)
    return done.exit_code


def findings(options: o.FindingsOptions, call: c.Call) -> int:
    """List the cases that need attention: findings, followed across runs and changes to the code."""
    from ledger.render.terminal import cases

    with output.progress() as progress:
        found = call.read_ledger().findings(progress=progress, options=options)
    print_view(found, call.as_json, cases.listing(found, screen()))
    return exit_status(found.result, found.problems)


def coverage(options: o.CoverageOptions, call: c.Call) -> int:
    """Show which files were examined as they now are, by whom and when."""
    from ledger.render.terminal.coverage import lines

    with output.progress() as progress:
        found = call.read_ledger().coverage(progress=progress, options=options)
    print_view(found, call.as_json, lines(found, screen()))
    return exit_status(found.result, found.problems)


def triage(
    cases: Annotated[
        list[str] | None, typer.Argument(metavar="CASE...", help="A case's id, the start of it, or RUN:FINDING.")
    ] = None,
    status: Annotated[
        str | None,
        typer.Option("--as", metavar="STATUS", help="accepted (it is real), dismissed, wont_fix, fixed or open."),
    ] = None,
    because: Annotated[str, typer.Option(metavar="TEXT", help="Your reasons, which are published.")] = "",
    same_as: Annotated[str | None, typer.Option(metavar="CASE", help="Join them to this case.")] = None,
    split: Annotated[
        str | None, typer.Option(metavar="RUN:FINDING", help="Take this finding out, as a case of its own.")
    ] = None,
    rule: Annotated[
        str | None, typer.Option("--rule", metavar="RULE", help="Decide every case of this rule, and later ones too.")
    ] = None,
    path: Annotated[
        str | None, typer.Option(metavar="GLOB", help="With --rule: only in this file, folder or glob.")
    ] = None,
    key: c.Key = None,
    *,
    call: c.Call,
) -> int:
    """Sign your decision on cases, or correct how findings were matched."""
    from ledger.render.terminal.cases import triaged

    done = call.open_ledger(key).triage(
        cases or (), status, because, same_as=same_as, split=split, rule=rule, path=path
    )
    print_view(done, call.as_json, triaged(done.cases, done.path, screen()))
    return 0


def learn(
    draft: Annotated[Path | None, typer.Argument(metavar="DRAFT", help="Default: the one in priors/.")] = None,
    *,
    options: o.ReviewerOption,
    call: c.Call,
) -> int:
    """Write triaged cases into a draft, so that the next prompt tells the agent of them."""
    ledger = call.open_ledger()
    done = ledger.learn(call.located(draft), options=options)
    name = os.path.relpath(done.draft)
    if done.added or done.updated:
        said = f"{name}: added {count(len(done.added), 'case')}, updated {len(done.updated):,}. Read it, then scan."
    elif done.unchanged:
        said = f"{name} is up to date, with {count(len(done.unchanged), 'case')}."
    else:
        said = f"{name} is unchanged: none of its cases is triaged. See `ledger triage --help`."
    output.result(done, call.as_json, [said])
    return 0
