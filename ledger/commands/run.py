"""Running an agent under a frozen prior."""

import logging
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from ledger import runtimes
from ledger.arguments import check_timeout
from ledger.core import decoders, rules
from ledger.core.conclusion import has_trace
from ledger.core.format import layout, limits
from ledger.core.format.errors import UsageError
from ledger.core.format.receipt import Corrected, Failure, Session
from ledger.core.format.runtime import AgentPlan, AgentSpec
from ledger.recording import agent_inputs, lineage, receipts
from ledger.recording.agent_inputs import AgentInputs
from ledger.recording.attempt import Attempt, Witnesses
from ledger.recording.interrupts import Interrupted, Interrupts
from ledger.recording.results import RunResult
from ledger.recording.writer import Writer
from ledger.redaction.masking import Masker
from ledger.signing import keys, loading
from ledger.storage import corpus_location, files, git
from ledger.storage.record_store import OpenPrior
from ledger.storage.spool import Overflow
from ledger.storage.vault import Vault

log = logging.getLogger("ledger")

_NEVER_LAUNCHED = ("agent.not_found", "agent.not_started", "agent.prompt_too_long", "sandbox.unavailable")


@dataclass(frozen=True)
class Request:
    command: list[str]
    agent: AgentSpec = field(default_factory=AgentSpec)
    base_url: str | None = None
    timeout: float | None = None
    sessions: Sequence[str] = ()
    corpus: Path | None = None
    in_corpus: bool = False
    witnesses: Witnesses = field(default_factory=Witnesses)
    isolate: bool = False


def execute(writer: Writer, reference: str, request: Request, *, redeliver: bool) -> RunResult:
    """`redeliver` passes a signal on to the calling program once the receipt is committed.

    Where the prior allows corrections, there may be several runs, and the result is the last one's.
    """
    prior = lineage.open_for_run(writer, reference)
    settings = prior.frozen.settings
    if any("\0" in word for word in request.command):
        raise UsageError("agent.command", "The command holds a NUL character, which no program can be given.")
    spec = runtimes.resolve(settings.agent, request.agent, request.command, request.base_url, settings.presentation)
    runtime, masker = runtimes.of(spec), writer.masker(prior=prior)
    if request.isolate and not runtime.local:
        raise UsageError("agent.unsupported_setting", f"--isolate confines a program, and {spec.kind} is a server.")
    if prior.frozen.rules < runtime.oldest_rules:
        needed = f"rules = {runtime.oldest_rules}"
        message = f"--agent {spec.kind} needs later rules than this prior has. Freeze its draft with {needed}."
        raise UsageError("agent.unsupported_setting", message)
    plan = AgentPlan(
        spec=_public(spec, settings.agent, masker) if runtime.model_may_be_path else spec,
        decoder=decoders.DECODER,
        command=masker.mask_command(runtime.argv(spec, request.command)),
        in_corpus=request.in_corpus or runtime.needs_corpus(request.command),
        standard_command=runtime.local and not request.command,
    )
    timeout = _timeout(request.timeout, settings.limits.timeout)
    sessions = named_sessions(request.sessions, "flag", masker)
    request = replace(request, agent=spec)
    opened = partial(Attempt.open, writer, prior, request.witnesses, timeout=timeout, sessions=sessions, agent=plan)
    with Interrupts(redeliver=redeliver) as interrupts, files.disk_errors():
        attempt = opened()
        result = _carry_out(attempt, plan, request, prior.prompt, timeout, interrupts)
        # In a study, the first answer decides the slot.
        for _ in range(settings.limits.corrections if runtime.reads_prompt and not request.witnesses.study else 0):
            if result.outcome != "rejected" or result.published is False or interrupts.received:
                break
            # An answer that held a secret was not kept, and is not sent anywhere either.
            if (answer := attempt.closed_with["evidence"].get(layout.RESPONSE)) is None:
                break
            log.warning("Run %s was rejected, so its answer goes back for a correction.", result.run)
            prompt = rules.build_correction(prior.prompt, answer, attempt.closed_with["violations"], settings)
            attempt = opened(corrects=Corrected(run=result.run, receipt=result.sha256))
            result = _carry_out(attempt, plan, request, prompt, timeout, interrupts)
        return result


def _carry_out(
    attempt: Attempt, plan: AgentPlan, request: Request, prompt: bytes, timeout: float, interrupts: Interrupts
) -> RunResult:
    began = None
    try:
        with interrupts.allowed():
            inputs = prepare(attempt, attempt.prior, request.corpus)
            if isinstance(inputs, Failure):
                ending = runtimes.Ending(stop=inputs)
            else:
                if attempt.start.corrects:
                    inputs.prompt_file.write_bytes(prompt)
                began = time.monotonic()
                ending = _launch(attempt, plan, request, inputs, prompt, timeout)
    except Interrupted as interruption:
        ending = runtimes.Ending(stop=interruption.failure)
    except Exception as error:
        ending = runtimes.Ending(stop=own_failure(error))
    milliseconds = None if began is None else round((time.monotonic() - began) * 1000)
    launched = began is not None and not (ending.stop and ending.stop.code in _NEVER_LAUNCHED)
    return attempt.end(
        ending.stop,
        exit_code=ending.exit_code,
        signal=ending.signal,
        milliseconds=milliseconds,
        version=ending.version,
        isolated=request.isolate if launched and runtimes.of(request.agent).local else None,
    )


def _public(spec: AgentSpec, frozen: AgentSpec | None, masker: Masker) -> AgentSpec:
    """Mask a --model that is a file's path, as for a local server."""
    if spec.model and os.path.isabs(spec.model) and not (frozen and frozen.model):
        return spec.model_copy(update={"model": masker.mask_text(spec.model)})
    return spec


def prepare(attempt: Attempt, prior: OpenPrior, corpus: Path | None) -> AgentInputs | Failure:
    place = attempt.writer.place
    return attempt.refusal or agent_inputs.lay_out(
        place, prior, attempt.spool, corpus_location.folder_of(place, prior, corpus)
    )


def own_failure(error: Exception) -> Failure:
    if isinstance(error, OSError):
        return Failure(code="disk.error", message=f"The recorder could not write: {error.strerror}.", party="ledger")
    return Failure(code="ledger.error", message=f"The recorder failed: {type(error).__name__}: {error}", party="ledger")


def named_sessions(ids: Sequence[str], source: str, masker: Masker) -> list[Session]:
    if isinstance(ids, str) or not all(id.strip() for id in ids):
        raise UsageError("session.blank", "A session id is blank. Give the real one, or none.")
    return [receipts.session(id, source, masker) for id in dict.fromkeys(ids)]


def _timeout(given: float | None, frozen: float | None) -> float:
    if given is None:
        return float(frozen or limits.TIMEOUT_SECONDS)
    check_timeout(given, "run.timeout")
    if frozen and given > frozen:
        raise UsageError(
            "run.timeout", f"--timeout {given:g} is longer than the {frozen:g} seconds that the prior froze."
        )
    return float(given)


def _isolation(writer: Writer, inputs: AgentInputs) -> runtimes.Isolation:
    places = [place for place in (writer.place, writer.place.checkout) if place]
    paths = [
        *keys.ways_to_sign(writer.key),
        *(Path(os.path.expanduser(it)).absolute() for it in ("~/.ssh", "~/.gnupg")),
    ]
    return runtimes.Isolation(
        hidden=[*paths, keys.default_path().parent, Vault("").folder, *(place.state for place in places)],
        read_only=[folder for place in places for folder in (place.top, place.git_dir)],
        writable=[inputs.session_file],
    )


def _launch(
    attempt: Attempt, plan: AgentPlan, request: Request, inputs: AgentInputs, prompt: bytes, timeout: float
) -> runtimes.Ending:
    env = {
        name: value
        for name, value in os.environ.items()
        if name not in (loading.KEY_VARIABLE, loading.PASSPHRASE_VARIABLE)
    }
    env.update(
        LEDGER_RUN_ID=attempt.start.run,
        LEDGER_PROMPT_FILE=str(inputs.prompt_file),
        LEDGER_SCHEMA_FILE=str(inputs.schema_file),
        LEDGER_CORPUS_DIR=str(inputs.corpus_dir),
        LEDGER_SESSION_FILE=str(inputs.session_file),
    )
    if plan.in_corpus:
        # Under a git hook, these would lead git in the copy back to the user's repository.
        env = {name: value for name, value in env.items() if name not in git.INHERITED} | {
            "PWD": str(inputs.corpus_dir)
        }
    limit = limits.TRACE_BYTES if has_trace(plan) else attempt.prior.frozen.settings.limits.answer_bytes
    try:
        with attempt.spool.capture(limit) as capture:
            job = runtimes.Job(
                spec=request.agent,
                command=request.command,
                base_url=request.base_url,
                prompt=prompt,
                schema=inputs.schema,
                schema_file=inputs.schema_file,
                cwd=inputs.corpus_dir if plan.in_corpus else Path.cwd(),
                env=env,
                timeout=timeout,
                output=capture.output,
                stderr=capture.stderr,
                presentation=attempt.prior.frozen.settings.presentation,
                isolation=_isolation(attempt.writer, inputs) if request.isolate else None,
            )
            ending = runtimes.of(job.spec).launch(job)
    except Overflow as overflow:
        if overflow.args[0] == "output" and not has_trace(plan):
            return runtimes.Ending()  # what was kept is enough for the rules to reject it
        what = (
            f"a trace of over {limit // limits.MIB} MiB" if overflow.args[0] == "output" else "over 256 MiB to stderr"
        )
        return runtimes.Ending(
            stop=Failure(code="agent.output_limit", message=f"The agent wrote {what}.", party="agent")
        )
    if ending.stop and ending.stop.code in _NEVER_LAUNCHED and not attempt.spool.read("output"):
        (attempt.spool.folder / "output").unlink()  # no answer, which is not the same as an empty one
    return ending
