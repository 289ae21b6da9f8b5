"""Commands that record runs."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from ledger import UsageError
from ledger.cli import options as o
from ledger.cli import output

if TYPE_CHECKING:
    from ledger import AgentSpec, RunResult

_AGENT = "The agent"

NamedModel = Annotated[str | None, typer.Option("--model", metavar="NAME", help="The model, on your word.")]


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
    isolate: Annotated[
        bool, typer.Option("--isolate", help="Hide the key and ssh-agent, and make the repository read-only.")
    ] = False,
    agent: Annotated[
        str | None,
        typer.Option(
            metavar="KIND",
            help="command, claude, codex, gemini, openai, trueforge, or sarif for a scanner.",
            rich_help_panel=_AGENT,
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
    options = execute_options(context, "run PRIOR", command or [], locals())
    ledger = o.open_ledger(context, directory, key)
    # If no trial could follow, say so before the agent is paid for.
    trying = trial and ledger.trial_options(
        prior, agent=options["agent"], base_url=base_url, sandbox=sandbox, toolchain=toolchain or ()
    )
    result = ledger.execute(prior, command or (), **options)
    if trying:
        from ledger.cli.trials import try_after

        shared = {name: options[name] for name in ("corpus", "publish", "timestamp")}
        return try_after(ledger, result, trying | shared, as_json)
    return print_run(result, as_json)


def execute_options(context: typer.Context, usage: str, command: list[str], given: dict[str, Any]) -> dict[str, Any]:
    """Turn the values of `run`'s options, which `scan` has too, into the arguments of `Ledger.execute`."""
    if command and context.obj[-len(command) :] != command:
        # Either reading could be meant, and a run that was started by mistake stays in the ledger.
        raise UsageError(
            "usage",
            f'It is not clear whether "{command[0]}" starts the agent\'s command, and whose options follow it. '
            f"Write: ledger {usage} [OPTIONS] -- COMMAND...",
        )
    o.only_with(context, "--trial", given["trial"], "sandbox", "toolchain")
    spec = _spec(
        kind=given["agent"],
        allowed_tools=given["allow_tool"] or None,
        accept_exit=given["accept_exit"] or None,
        **{name: given[name] for name in ("model", "max_tool_calls", "max_turns", "max_tokens")},
    )
    return {
        "agent": spec,
        "sessions": given["sessions"] or (),
        "corpus": o.located(context, given["directory"], given["corpus"]),
        "publish": o.remote(given["publish"], given["publish_branch"], given["publish_all"]),
        **{name: given[name] for name in ("base_url", "timeout", "in_corpus", "isolate", "timestamp")},
    }


def _spec(**flags: Any) -> "AgentSpec":
    from pydantic import ValidationError

    from ledger import AgentSpec

    try:
        return AgentSpec(**flags)
    except ValidationError as error:
        first = error.errors()[0]
        flag = "".join(map(str, first["loc"][:1])).replace("allowed_tools", "allow_tool").replace("kind", "agent")
        raise UsageError("usage", f"--{flag.replace('_', '-')}: {first['msg']}.") from None


def print_run(result: "RunResult", as_json: bool) -> int:
    from ledger.render.terminal import outcomes

    output.result(result, as_json, outcomes.receipt(result.receipt, result.path, result.sha256))
    return result.exit_code


def begin(
    context: typer.Context,
    prior: o.PriorArgument,
    model: NamedModel = None,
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
    from ledger import Refused

    ledger, remote = o.open_ledger(context, directory, key), o.remote(publish, publish_branch, publish_all)
    corpus = o.located(context, directory, corpus)
    try:
        begun = ledger.begin(
            prior, sessions=sessions or (), corpus=corpus, publish=remote, timestamp=timestamp, model=model
        )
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
    model: NamedModel = None,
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
    answer = None if response is None else o.answer(context, directory, response)
    result = ledger.finish(
        run, answer, failed=failed, sessions=sessions or (), publish=remote, timestamp=timestamp, model=model
    )
    return print_run(result, as_json)
