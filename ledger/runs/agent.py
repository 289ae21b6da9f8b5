"""Running an agent under a frozen prior."""

import logging
import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ledger import agents
from ledger.agents import base
from ledger.core.errors import UsageError
from ledger.core.format import layout, limits
from ledger.core.format.prior import Frozen, Settings
from ledger.core.format.receipt import Corrected, Failure, Session
from ledger.core.format.runtime import AgentPlan, AgentSpec
from ledger.core.protocols.conclusion import has_trace
from ledger.core.protocols.prompt import correction
from ledger.core.protocols.versions import NEWEST_DECODER
from ledger.options import RunOptions
from ledger.runs import agent_inputs, priors, receipts
from ledger.runs.agent_inputs import AgentInputs
from ledger.runs.attempt import Assignment, Attempt, Enrolment
from ledger.runs.interrupts import Interrupted, Interrupts
from ledger.runs.results import RunResult
from ledger.store import copies, files, git
from ledger.store.keys import loading, signing_key
from ledger.store.secrets.masking import Masker
from ledger.store.spool import Overflow
from ledger.store.vault import Vault
from ledger.store.writer import Writer

log = logging.getLogger("ledger")

_NEVER_LAUNCHED = ("agent.not_found", "agent.not_started", "agent.prompt_too_long", "sandbox.unavailable")


@dataclass(frozen=True)
class Launch:
    """A run's options, joined with what its prior froze."""

    command: list[str]
    options: RunOptions
    spec: AgentSpec
    timeout: float

    @classmethod
    def of(cls, settings: Settings, rules: int, command: list[str], options: RunOptions) -> "Launch":
        """Raise `UsageError` unless a prior with these settings and rules could be run so."""
        if any("\0" in word for word in command):
            raise UsageError("agent.command", "The command holds a NUL character, which no program can be given.")
        spec = agents.resolve(settings.agent, options.spec, command, options.base_url, settings.presentation)
        runtime, frozen = agents.of(spec), settings.limits.timeout
        if options.isolate and not runtime.local:
            raise UsageError("agent.unsupported_setting", f"--isolate confines a program, and {spec.kind} is a server.")
        if options.max_cost and not runtime.reports_cost:
            message = f"--max-cost cannot be kept, since an agent of the kind {spec.kind} reports no cost."
            raise UsageError("agent.unsupported_setting", f"{message} Limit a scan with --parts --max-parts N.")
        if rules < runtime.oldest_rules:
            needed = f"rules = {runtime.oldest_rules}"
            message = f"--agent {spec.kind} needs later rules than this prior has. Freeze its draft with {needed}."
            raise UsageError("agent.unsupported_setting", message)
        if frozen and options.timeout and options.timeout > frozen:
            message = f"--timeout {options.timeout:g} is longer than the {frozen:g} seconds that the prior froze."
            raise UsageError("run.timeout", message)
        return cls(command, options, spec, float(options.timeout or frozen or limits.TIMEOUT_SECONDS))


def execute(
    writer: Writer,
    reference: str | Assignment,
    command: list[str],
    options: RunOptions,
    enrolment: Enrolment | None = None,
) -> RunResult:
    """Where the prior allows corrections, there may be several runs. The result is the last, with the cost of all."""
    assignment = None if isinstance(reference, str) else reference
    prior = priors.open_for_run(writer, reference) if isinstance(reference, str) else reference.prior
    settings = settings_of(prior.frozen)
    launch = Launch.of(settings, prior.frozen.rules, command, options)
    spec, runtime, masker = launch.spec, agents.of(launch.spec), writer.masker(prior=prior)
    plan = AgentPlan(
        spec=_public(spec, settings.agent, masker) if runtime.model_may_be_path else spec,
        decoder=NEWEST_DECODER,
        command=masker.mask_command(runtime.argv(spec, command)),
        in_corpus=options.in_corpus or runtime.needs_corpus(command),
        standard_command=runtime.local and not command,
    )
    sessions = named_sessions(options.sessions, "flag", masker)
    opened = partial(
        Attempt.open,
        writer,
        prior,
        options,
        timeout=launch.timeout,
        sessions=sessions,
        agent=plan,
        enrolment=enrolment,
        assignment=assignment,
    )
    # In a series the signal is passed on to its loop, which stops there.
    with Interrupts(redeliver=writer.pass_signals or bool(enrolment or assignment)) as interrupts, files.disk_errors():
        attempt = opened()
        result = _carry_out(attempt, plan, launch, prior.prompt, interrupts, assignment)
        # In a study, the first answer decides the slot.
        for _ in range(settings.limits.corrections if runtime.reads_prompt and not enrolment else 0):
            if result.outcome != "rejected" or result.published is False or interrupts.received:
                break
            # An answer that held a secret was not kept, and is not sent anywhere either.
            if (answer := attempt.closed_with["evidence"].get(layout.RESPONSE)) is None:
                break
            spent = result.cost
            if options.max_cost:
                if spent is None or options.max_cost - spent < spent:  # another run like these might pass it
                    break
                launch = replace(launch, options=RunOptions.of(options, max_cost=options.max_cost - spent))
            log.warning("Run %s was rejected, so its answer goes back for a correction.", result.run)
            prompt = correction(prior.prompt, answer, attempt.closed_with["violations"], settings)
            attempt = opened(corrects=Corrected(run=result.run, receipt=result.sha256))
            result = _carry_out(attempt, plan, launch, prompt, interrupts, assignment)
            result = replace(result, cost=None if result.cost is None else result.cost + (spent or 0))
        return result


def _carry_out(
    attempt: Attempt,
    plan: AgentPlan,
    launch: Launch,
    prompt: bytes,
    interrupts: Interrupts,
    assignment: Assignment | None,
) -> RunResult:
    began = None
    try:
        with interrupts.allowed(), ExitStack() as lending:
            local = agents.of(launch.spec).local
            inputs = prepare(attempt, launch.options.corpus, assignment, lending if local else None)
            if isinstance(inputs, Failure):
                ending = base.Ending(stop=inputs)
            else:
                if attempt.start.corrects:
                    inputs.prompt_file.write_bytes(prompt)
                began = time.monotonic()
                ending = _launch(attempt, plan, launch, inputs, prompt)
    except Interrupted as interruption:
        ending = base.Ending(stop=interruption.failure)
    except Exception as error:
        ending = base.Ending(stop=own_failure(error))
    milliseconds = None if began is None else round((time.monotonic() - began) * 1000)
    launched = began is not None and not (ending.stop and ending.stop.code in _NEVER_LAUNCHED)
    return attempt.end(
        ending.stop,
        exit_code=ending.exit_code,
        signal=ending.signal,
        milliseconds=milliseconds,
        version=ending.version,
        isolated=launch.options.isolate if launched and agents.of(launch.spec).local else None,
    )


def _public(spec: AgentSpec, frozen: AgentSpec | None, masker: Masker) -> AgentSpec:
    """Mask a --model that is a file's path, as for a local server."""
    if spec.model and os.path.isabs(spec.model) and not (frozen and frozen.model):
        return spec.model_copy(update={"model": masker.mask_text(spec.model)})
    return spec


def settings_of(frozen: Frozen) -> Settings:
    """A part's prompt holds its code, and what a prior froze about its agent does not bind a challenger."""
    changes: dict[str, Any] = {} if frozen.lists_only else {"presentation": "inline"}
    return frozen.settings.model_copy(update=changes | ({"agent": None} if frozen.challenged else {}))


def prepare(
    attempt: Attempt, corpus: Path | None, assignment: Assignment | None, lending: ExitStack | None
) -> AgentInputs | Failure:
    """The copy of an assignment is lent until `lending` is closed. Without that, the agent needs none."""
    repo, prior = attempt.writer.repo, attempt.prior
    if assignment and not attempt.refusal:
        bare = agent_inputs.without_code(prior, attempt.spool)
        if lending is not None:
            lending.enter_context(assignment.copies.lent(bare.corpus_dir))
        return bare
    folder, scanner = (
        copies.folder_of(repo, prior, corpus),
        bool(attempt.start.agent and attempt.start.agent.kind == "sarif"),
    )
    inputs = attempt.refusal or agent_inputs.lay_out(repo, prior, attempt.spool, folder, scanner=scanner)
    if scanner and isinstance(inputs, AgentInputs):
        own = copies.FrozenCode(prior.frozen, copies.folder_of(repo, prior))
        agent_inputs.lend_packages(own.checkout, inputs.prompt_file.parent)
    return inputs


def own_failure(error: Exception) -> Failure:
    if isinstance(error, OSError):
        return Failure(code="disk.error", message=f"The recorder could not write: {error.strerror}.", party="ledger")
    return Failure(code="ledger.error", message=f"The recorder failed: {type(error).__name__}: {error}", party="ledger")


def named_sessions(ids: Sequence[str], source: str, masker: Masker) -> list[Session]:
    return [receipts.session(id, source, masker) for id in dict.fromkeys(ids)]


def confinement(writer: Writer, writable: list[Path]) -> base.Confinement:
    repos = [repo for repo in (writer.repo, writer.repo.checkout) if repo]
    paths = [
        *signing_key.ways_to_sign(writer.key),
        *(Path(os.path.expanduser(it)).absolute() for it in ("~/.ssh", "~/.gnupg")),
    ]
    return base.Confinement(
        hidden=[*paths, signing_key.default_path().parent, Vault("").folder, *(place.state for place in repos)],
        read_only=[folder for repo in repos for folder in (repo.top, repo.git_dir)],
        writable=writable,
    )


def hidden(writer: Writer) -> list[Path]:
    keys = signing_key.means_to_sign(writer.key, writer.signer.public_key)
    return [*keys, Vault("").folder, writer.repo.state / "withheld"]


def environment(copy: Path | None) -> dict[str, str]:
    """Return ours, without the ways to sign. `copy` is where the program starts, if that is a copy of the corpus."""
    # Under a git hook, git's own variables would lead it from the copy back to the user's repository.
    left_out = (loading.KEY_VARIABLE, loading.PASSPHRASE_VARIABLE, *(git.INHERITED if copy else ()))
    return {name: value for name, value in os.environ.items() if name not in left_out} | (
        {"PWD": str(copy)} if copy else {}
    )


def _launch(attempt: Attempt, plan: AgentPlan, launch: Launch, inputs: AgentInputs, prompt: bytes) -> base.Ending:
    env = environment(inputs.corpus_dir if plan.in_corpus else None)
    env.update(
        LEDGER_RUN_ID=attempt.start.run,
        LEDGER_PROMPT_FILE=str(inputs.prompt_file),
        LEDGER_SCHEMA_FILE=str(inputs.schema_file),
        LEDGER_CORPUS_DIR=str(inputs.corpus_dir),
        LEDGER_SESSION_FILE=str(inputs.session_file),
    )
    limit = limits.TRACE_BYTES if has_trace(plan) else attempt.prior.frozen.settings.limits.answer_bytes
    try:
        with attempt.spool.capture(limit) as capture:
            job = base.Job(
                spec=launch.spec,
                command=launch.command,
                base_url=launch.options.base_url,
                prompt=prompt,
                schema=inputs.schema,
                schema_file=inputs.schema_file,
                cwd=inputs.corpus_dir if plan.in_corpus else Path.cwd(),
                env=env,
                timeout=launch.timeout,
                output=capture.output,
                stderr=capture.stderr,
                presentation=settings_of(attempt.prior.frozen).presentation,
                budget=launch.options.max_cost,
                hidden=hidden(attempt.writer) if agents.of(launch.spec).local else (),
                exposed=attempt.note_exposure,
                isolation=confinement(attempt.writer, [inputs.session_file]) if launch.options.isolate else None,
            )
            ending = agents.of(job.spec).launch(job)
    except Overflow as overflow:
        if overflow.args[0] == "output" and not has_trace(plan):
            return base.Ending()  # what was kept is enough for the rules to reject it
        what = (
            f"a trace of over {limit // limits.MIB} MiB" if overflow.args[0] == "output" else "over 256 MiB to stderr"
        )
        return base.Ending(stop=Failure(code="agent.output_limit", message=f"The agent wrote {what}.", party="agent"))
    if ending.stop and ending.stop.code in _NEVER_LAUNCHED and not attempt.spool.read("output"):
        (attempt.spool.folder / "output").unlink()  # no answer, which is not the same as an empty one
    return ending
