"""Commands that freeze a prior and record runs."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ledger.cli import options as o
from ledger.cli import output
from ledger.format import limits
from ledger.format.errors import UsageError
from ledger.views.text import count

if TYPE_CHECKING:
    from ledger.actions.results import RunResult
    from ledger.format.runtime import AgentSpec

_AGENT = "The agent"


def init(
    context: typer.Context,
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: the current folder.")] = None,
    key: o.Key = None,
    directory: o.Directory = None,
    as_json: o.Json = False,
) -> None:
    """Start a ledger in a git repository."""
    from ledger.actions import furniture
    from ledger.actions.init import init
    from ledger.store.place import find_root

    given = o.given_folder(context, directory)
    if given is None and folder is None and (above := find_root(Path.cwd())) not in (None, Path.cwd()):
        raise UsageError("ledger.exists", f"This folder belongs to the ledger in {above}. For another: `ledger init .`")
    root = (given or Path()) / (folder or "")
    made = init(root, key)
    there = "" if root.samefile(".") else f"in {root}, "
    lines = [
        f"Started ledger {made.sha256[:12]}.",
        f"Next: {there}edit {furniture.DRAFT_PATH}, then run `ledger freeze {furniture.DRAFT_PATH}`.",
    ]
    output.result(made, as_json, lines)


def freeze(
    context: typer.Context,
    draft: Annotated[Path, typer.Argument(metavar="DRAFT", help="TOML or JSON. Its stem is the prior's name.")],
    corpus: o.Corpus = None,
    manifest: o.Manifest = None,
    sealed: Annotated[bool, typer.Option("--sealed", help="Publish only commitments, until `ledger reveal`.")] = False,
    remap: Annotated[
        list[str] | None, typer.Option("--remap", metavar="HASH:OLD=NEW", help="In a join, give a condition a new id.")
    ] = None,
    sandbox: o.Sandbox = "bubblewrap",
    toolchain: o.Toolchain = None,
    timestamp: o.Timestamp = None,
    key: o.Key = None,
    directory: o.Directory = None,
    as_json: o.Json = False,
) -> None:
    """Sign and commit what is known, and the code to be shown, before any run."""
    prior = o.open_ledger(context, directory, key).freeze(
        o.located(context, directory, draft),
        corpus=o.located(context, directory, corpus),
        manifest=o.located(context, directory, manifest),
        sealed=sealed,
        remap=remap or (),
        sandbox=sandbox,
        toolchain=toolchain or (),
        timestamp=timestamp,
    )
    what = f"{prior.name} ({count(prior.files, 'file')}{', sealed' if prior.sealed else ''})"
    follows = f", succeeding {', '.join(id[:12] for id in prior.predecessors)}" if prior.predecessors else ""
    first = f"Froze {what}{follows}." if prior.created else f"Nothing has changed: {what} is frozen already."
    output.result(prior, as_json, [first, f"Prior: {prior.path}", f"Pin:   {prior.sha256}"])


def prompt(
    context: typer.Context, prior: o.PriorArgument, directory: o.Directory = None, as_json: o.Json = False
) -> None:
    """Print a prior's frozen prompt."""
    from ledger.format.base import sha256

    text = o.open_ledger(context, directory).prompt(prior)
    if as_json:
        output.document({"prompt": text, "prompt_sha256": sha256(text.encode())})
    elif sys.stdout.isatty():
        output.say([text])
    else:
        output.raw(text.encode())


def run(
    context: typer.Context,
    prior: o.PriorArgument,
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="-- COMMAND", help="It gets the prompt on stdin, and answers on stdout."),
    ] = None,
    timeout: Annotated[float | None, typer.Option(metavar="S", help="Default: the prior's limit, else 3600.")] = None,
    sessions: o.Sessions = None,
    corpus: o.Corpus = None,
    in_corpus: Annotated[bool, typer.Option("--in-corpus", help="Run it in a throw-away copy of the corpus.")] = False,
    agent: Annotated[
        str | None,
        typer.Option(
            metavar="KIND", help="command, claude, codex, gemini, openai or trueforge.", rich_help_panel=_AGENT
        ),
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model.", rich_help_panel=_AGENT)] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The server, for openai and trueforge.", rich_help_panel=_AGENT)
    ] = None,
    allow_tool: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A tool that it may call.", rich_help_panel=_AGENT)
    ] = None,
    max_tool_calls: Annotated[
        int | None, typer.Option(metavar="N", help="The limit on tool calls.", rich_help_panel=_AGENT)
    ] = None,
    max_turns: Annotated[
        int | None, typer.Option(metavar="N", help="The limit on model turns.", rich_help_panel=_AGENT)
    ] = None,
    max_tokens: Annotated[
        int | None, typer.Option(metavar="N", help="The limit on output tokens.", rich_help_panel=_AGENT)
    ] = None,
    accept_exit: Annotated[
        list[int] | None,
        typer.Option(metavar="CODE", help="An exit status that is no failure.", rich_help_panel=_AGENT),
    ] = None,
    trial: Annotated[bool, typer.Option("--trial", help="Then try each admitted finding in a sandbox.")] = False,
    sandbox: o.Sandbox = "bubblewrap",
    toolchain: o.Toolchain = None,
    publish: o.Publish = None,
    publish_branch: o.PublishBranch = None,
    publish_all: o.PublishAll = False,
    timestamp: o.Timestamp = None,
    key: o.Key = None,
    directory: o.Directory = None,
    as_json: o.Json = False,
) -> int:
    """Run an agent under a frozen prior. Whatever happens, it ends in a signed receipt."""
    from ledger.actions.attempt import Witnesses
    from ledger.actions.execute import Request, execute

    if command and context.obj[-len(command) :] != command:
        # Either reading could be meant, and a run that was started by mistake stays in the ledger.
        raise UsageError(
            "usage",
            f'It is not clear whether "{command[0]}" starts the agent\'s command, and whose options follow it. '
            "Write: ledger run PRIOR [OPTIONS] -- COMMAND...",
        )
    o.only_with(context, "--trial", trial, "sandbox", "toolchain")
    spec = _spec(
        kind=agent,
        model=model,
        allowed_tools=allow_tool or None,
        max_tool_calls=max_tool_calls,
        max_turns=max_turns,
        max_tokens=max_tokens,
        accept_exit=accept_exit or None,
    )
    witnesses = Witnesses(o.remote(publish, publish_branch, publish_all), timestamp)
    ledger = o.open_ledger(context, directory, key)
    corpus = ledger._input(o.located(context, directory, corpus))
    request = Request(list(command or ()), spec, base_url, timeout, sessions or (), corpus, in_corpus, witnesses)
    writer = ledger._writer()
    if trial:
        from ledger.cli.trials import run_and_try

        return run_and_try(writer, prior, request, sandbox, toolchain or [], as_json)
    return print_run(execute(writer, prior, request, redeliver=False), as_json)


def _spec(**flags: Any) -> "AgentSpec":
    from ledger.audit.entries import reason
    from ledger.format.runtime import AgentSpec

    try:
        return AgentSpec(**flags)
    except ValueError as error:
        field, _, why = reason(error).partition(": ")
        flag = field.partition(".")[0].replace("allowed_tools", "allow_tool").replace("kind", "agent")
        raise UsageError("usage", f"--{flag.replace('_', '-')}: {why}.") from None


def print_run(result: "RunResult", as_json: bool) -> int:
    from ledger.views import outcomes

    output.result(result, as_json, outcomes.receipt(result.receipt, result.path, result.sha256))
    return result.exit_code


def begin(
    context: typer.Context,
    prior: o.PriorArgument,
    sessions: o.Sessions = None,
    corpus: o.Corpus = None,
    publish: o.Publish = None,
    publish_branch: o.PublishBranch = None,
    publish_all: o.PublishAll = False,
    timestamp: o.Timestamp = None,
    key: o.Key = None,
    directory: o.Directory = None,
    as_json: o.Json = False,
) -> int:
    """Commit a run's start and print its id, for a script that drives the agent itself."""
    from ledger.actions.results import Refused

    ledger, remote = o.open_ledger(context, directory, key), o.remote(publish, publish_branch, publish_all)
    corpus = o.located(context, directory, corpus)
    try:
        begun = ledger.begin(prior, sessions=sessions or (), corpus=corpus, publish=remote, timestamp=timestamp)
    except Refused as refusal:
        if as_json:
            return print_run(refusal.result, as_json)
        # Stdout stays empty, so that `run=$(ledger begin …)` never holds anything but an id.
        output.note(f"Run {refusal.result.run} {refusal.result.outcome}. Receipt: {refusal.result.path}")
        raise
    output.result(begun, as_json, [begun.run])
    return 0


def finish(
    context: typer.Context,
    run: o.RunArgument,
    response: Annotated[str | None, typer.Option(metavar="FILE", help="The raw answer, or - for stdin.")] = None,
    failed: Annotated[str | None, typer.Option(metavar="WHY", help="Why there is no usable answer.")] = None,
    sessions: o.Sessions = None,
    publish: o.Publish = None,
    publish_branch: o.PublishBranch = None,
    publish_all: o.PublishAll = False,
    timestamp: o.Timestamp = None,
    key: o.Key = None,
    directory: o.Directory = None,
    as_json: o.Json = False,
) -> int:
    """Close a begun run with the agent's answer, or with why it failed."""
    ledger, remote = o.open_ledger(context, directory, key), o.remote(publish, publish_branch, publish_all)
    answer = None if response is None else _answer(context, directory, response)
    result = ledger.finish(run, answer, failed=failed, sessions=sessions or (), publish=remote, timestamp=timestamp)
    return print_run(result, as_json)


def _answer(context: typer.Context, directory: Path | None, file: str) -> bytes:
    from ledger.store.files import read_input

    if file == "-":
        return sys.stdin.buffer.read(limits.ANSWER_BYTES + 1)
    return read_input(o.located(context, directory, Path(file)), limits.ANSWER_BYTES, "answer")


def check(
    context: typer.Context,
    file: Annotated[str, typer.Argument(metavar="FILE", help="The raw answer, or - for stdin.")],
    prior: Annotated[str, typer.Option("--prior", metavar="PRIOR_OR_DRAFT", help="A draft, or a frozen prior.")],
    corpus: o.Corpus = None,
    manifest: o.Manifest = None,
    directory: o.Directory = None,
    as_json: o.Json = False,
) -> int:
    """Hold an answer to the rules. It needs no ledger or key, and records nothing."""
    from ledger.actions.check import check
    from ledger.views import outcomes

    found = check(
        _answer(context, directory, file),
        o.located(context, directory, Path(prior)) if Path(prior).suffix else prior,
        corpus=o.located(context, directory, corpus),
        manifest=o.located(context, directory, manifest),
        folder=o.folder(context, directory),
    )
    lines = [
        f"{file}: {outcomes.headline(found.outcome, found.findings)}",
        *outcomes.judgment(found.violations, found.findings, found.unwrapped),
        *outcomes.not_established(found.not_established),
    ]
    output.result(found, as_json, lines)
    return found.exit_code
