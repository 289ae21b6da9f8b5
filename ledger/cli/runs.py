"""Commands that record runs."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ledger import UsageError
from ledger.cli import options as o
from ledger.cli import output

if TYPE_CHECKING:
    from ledger import RunResult

_AGENT = "The agent"

NamedModel = Annotated[str | None, typer.Option("--model", metavar="NAME", help="The model, on your word.")]


@dataclass(kw_only=True)
class RunOptions:
    """Those of `run`, which `scan` has too."""

    command: o.AgentCommand = None
    timeout: Annotated[float | None, typer.Option(metavar="S", help="Default: the prior's limit, else 3600.")] = None
    sessions: o.Sessions = None
    corpus: o.Corpus = None
    in_corpus: o.InCorpus = False
    isolate: Annotated[
        bool, typer.Option("--isolate", help="Hide the key and ssh-agent, and make the repository read-only.")
    ] = False
    agent: Annotated[
        str | None,
        typer.Option(
            metavar="KIND",
            help="command, claude, codex, gemini, openai, trueforge, or sarif for a scanner.",
            rich_help_panel=_AGENT,
        ),
    ] = None
    model: Annotated[str | None, typer.Option(metavar="NAME", help="The model.", rich_help_panel=_AGENT)] = None
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The server, for openai and trueforge.", rich_help_panel=_AGENT)
    ] = None
    allow_tool: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A tool that it may call.", rich_help_panel=_AGENT)
    ] = None
    max_tool_calls: Annotated[
        int | None, typer.Option(metavar="N", help="The limit on tool calls.", rich_help_panel=_AGENT)
    ] = None
    max_turns: Annotated[
        int | None, typer.Option(metavar="N", help="The limit on model turns.", rich_help_panel=_AGENT)
    ] = None
    max_tokens: Annotated[
        int | None, typer.Option(metavar="N", help="The limit on output tokens.", rich_help_panel=_AGENT)
    ] = None
    accept_exit: Annotated[
        list[int] | None,
        typer.Option(metavar="CODE", help="An exit status that is no failure.", rich_help_panel=_AGENT),
    ] = None
    trial: Annotated[bool, typer.Option("--trial", help="Then try each admitted finding in a sandbox.")] = False
    sandbox: o.Sandbox = "bubblewrap"
    toolchain: o.Toolchain = None
    witnesses: o.Witnesses
    key: o.Key = None

    def arguments(self, call: o.Call, usage: str) -> dict[str, Any]:
        """Return the keyword arguments of `Ledger.execute`."""
        if self.command and call.words[-len(self.command) :] != self.command:
            # Either reading could be meant, and a run that was started by mistake stays in the ledger.
            raise UsageError(
                "usage",
                f'It is not clear whether "{self.command[0]}" starts the agent\'s command, and whose options follow '
                f"it. Write: ledger {usage} [OPTIONS] -- COMMAND...",
            )
        call.only_with("--trial", self.trial, "sandbox", "toolchain")
        spec = o.agent_spec(
            kind=self.agent,
            model=self.model,
            allowed_tools=self.allow_tool or None,
            max_tool_calls=self.max_tool_calls,
            max_turns=self.max_turns,
            max_tokens=self.max_tokens,
            accept_exit=self.accept_exit or None,
        )
        return {
            "agent": spec,
            "base_url": self.base_url,
            "timeout": self.timeout,
            "sessions": self.sessions or (),
            "corpus": call.located(self.corpus),
            "in_corpus": self.in_corpus,
            "isolate": self.isolate,
            **self.witnesses.arguments(),
        }


def run(prior: o.PriorArgument, given: RunOptions, call: o.Call) -> int:
    """Run an agent under a frozen prior. Whatever happens, it ends in a signed receipt."""
    options = given.arguments(call, "run PRIOR")
    ledger = call.open_ledger(given.key)
    # If no trial could follow, say so before the agent is paid for.
    trying = given.trial and ledger.trial_options(
        prior, agent=options["agent"], base_url=given.base_url, sandbox=given.sandbox, toolchain=given.toolchain or ()
    )
    result = ledger.execute(prior, given.command or (), **options)
    if trying:
        from ledger.cli.trials import try_after

        shared = {name: options[name] for name in ("corpus", "publish", "timestamp")}
        return try_after(ledger, result, trying | shared, call.as_json)
    return print_run(result, call.as_json)


def print_run(result: "RunResult", as_json: bool) -> int:
    from ledger.render.terminal import outcomes

    output.result(result, as_json, outcomes.receipt(result.receipt, result.path, result.sha256))
    return result.exit_code


def begin(
    prior: o.PriorArgument,
    model: NamedModel = None,
    sessions: o.Sessions = None,
    corpus: o.Corpus = None,
    *,
    witnesses: o.Witnesses,
    key: o.Key = None,
    call: o.Call,
) -> int:
    """Commit a run's start and print its id, for a script that drives the agent itself."""
    from ledger import Refused

    ledger = call.open_ledger(key)
    corpus = call.located(corpus)
    try:
        begun = ledger.begin(prior, sessions=sessions or (), corpus=corpus, model=model, **witnesses.arguments())
    except Refused as refusal:
        if call.as_json:
            return print_run(refusal.result, call.as_json)
        # Stdout stays empty, so that `run=$(ledger begin …)` never holds anything but an id.
        output.note(f"Run {refusal.result.run} {refusal.result.outcome}. Receipt: {refusal.result.path}")
        raise
    output.result(begun, call.as_json, [begun.run])
    return 0


def finish(
    run: o.RunArgument,
    response: Annotated[str | None, typer.Option(metavar="FILE", help="The raw answer, or - for stdin.")] = None,
    failed: Annotated[str | None, typer.Option(metavar="WHY", help="Why there is no usable answer.")] = None,
    model: NamedModel = None,
    sessions: o.Sessions = None,
    *,
    witnesses: o.Witnesses,
    key: o.Key = None,
    call: o.Call,
) -> int:
    """Close a begun run with the agent's answer, or with why it failed."""
    ledger = call.open_ledger(key)
    answer = None if response is None else call.answer(response)
    result = ledger.finish(run, answer, failed=failed, sessions=sessions or (), model=model, **witnesses.arguments())
    return print_run(result, call.as_json)
