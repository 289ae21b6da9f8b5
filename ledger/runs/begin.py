"""Runs whose agent the caller drives: `begin` and `finish`, and the `with` block."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import Any

from ledger import agents
from ledger.core.errors import LedgerError, RecordingError, UsageError, suggestion
from ledger.core.format import layout
from ledger.core.format.base import Result, sha256
from ledger.core.format.receipt import Failure
from ledger.core.format.records import Receipt, Start
from ledger.core.format.runtime import AgentSpec, Lines
from ledger.core.protocols.parts import count_lines
from ledger.options import BeginOptions, FinishOptions, SessionOption, StrPath, Witnesses, raw_answer
from ledger.runs import agent, priors
from ledger.runs.agent_inputs import AgentInputs
from ledger.runs.attempt import Assignment, Attempt, find_run
from ledger.runs.check import judge
from ledger.runs.interrupts import Interrupted, Interrupts
from ledger.runs.results import CheckResult, Refused, RunResult
from ledger.store import files
from ledger.store.records import OpenPrior
from ledger.store.writer import Writer, valid_text

_MODEL_CHARACTERS = 256


@dataclass(frozen=True)
class Begun(Result):
    """An open run. `sha256` and `path` are its start's. The other files last until it is finished."""

    run: str
    sha256: str
    path: str
    prompt_file: str
    schema_file: str
    corpus_dir: str
    session_file: str


def _open(
    writer: Writer, reference: str | Assignment, options: BeginOptions, *, detached: bool
) -> tuple[Attempt, AgentInputs]:
    assignment = None if isinstance(reference, str) else reference
    prior = priors.open_for_run(writer, reference) if isinstance(reference, str) else reference.prior
    model = _allowed(writer, prior, options.model)
    named = agent.named_sessions(options.sessions, "flag" if detached else "api", writer.masker(prior=prior))
    with Interrupts(redeliver=True) as interrupts, files.disk_errors():
        attempt = Attempt.open(writer, prior, options, sessions=named, model=model, assignment=assignment)
        try:
            with interrupts.allowed():
                inputs = agent.prepare(attempt, options.corpus, assignment, attempt.lending)
            if detached and isinstance(inputs, AgentInputs):
                attempt.detach()
        except Interrupted as interruption:
            inputs = interruption.failure
        except Exception as error:
            inputs = agent.own_failure(error)
        if isinstance(inputs, Failure):
            raise Refused(attempt.end(inputs), inputs.code, inputs.message)
    return attempt, inputs


def _allowed(writer: Writer, prior: OpenPrior, model: str | None) -> str | None:
    """Refuse a run that the prior does not let its caller drive. Return the model's name as it may be published."""
    settings = agent.settings_of(prior.frozen)
    # A prior that froze a runtime, or limits that need its trace, cannot be honoured by handing in an answer.
    spec = AgentSpec(kind="command", model=model)
    agents.resolve(settings.agent, spec, ["the caller"], None, settings.presentation)
    if model is None or (settings.agent and settings.agent.model):
        return model
    return writer.masker(prior=prior).mask_text(model)[:_MODEL_CHARACTERS]


def begin(writer: Writer, reference: str, options: BeginOptions) -> Begun:
    attempt, inputs = _open(writer, reference, options, detached=True)
    paths = (inputs.prompt_file, inputs.schema_file, inputs.corpus_dir, inputs.session_file)
    run = attempt.start.run
    return Begun(run, attempt.start_sha256, layout.start_path(run), *map(os.path.abspath, paths))


def finish(
    writer: Writer,
    reference: str,
    data: bytes | None,
    failed: str | None,
    options: FinishOptions,
) -> RunResult:
    if data is None and failed is None:
        raise UsageError(
            "run.no_ending", "Give the answer with --response FILE, or say why there is none with --failed."
        )
    stop = None if failed is None else _reported(failed)
    with Interrupts(redeliver=True), files.disk_errors():
        with writer.journal.locked():
            run = find_run(writer.store, writer.repo, reference)
            if done := [item for item in writer.store.receipts(run) if item.record.outcome != "abandoned"]:
                item, commit = done[0], writer.journal.closed.get(run)
                if commit and not options.remote and _repeats(writer.store.whole(item), data, stop):
                    return RunResult(run, item.record.outcome, item.sha256, item.path, commit, None, item.record)
                raise UsageError("run.closed", f"Run {run} has its receipt already: {item.path}. Begin a new run.")
            attempt = _take_over(writer, run, options)
        try:
            model = options.model and _allowed(writer, attempt.prior, options.model)
            _keep(attempt, data, stop, options.sessions, model)
            return attempt.conclude()
        finally:
            attempt.spool.release()


def _repeats(receipt: Receipt, data: bytes | None, stop: Failure | None) -> bool:
    """Tell whether this call is another try of the one that the receipt came from."""
    failure = receipt.failure and receipt.failure.code
    return (receipt.response_sha256, failure) == (None if data is None else sha256(data), stop and stop.code)


def _take_over(writer: Writer, run: str, witnesses: Witnesses) -> Attempt:
    foreign = UsageError(
        "run.not_yours", f"Run {run} belongs to another recorder. If that has died, run `ledger recover {run}`."
    )
    start = writer.store.record(layout.start_path(run), Start)
    if start and not _is_driven(start.record):  # before a spool is made for it
        raise foreign
    attempt = Attempt.resume(writer, run, witnesses)
    if not _is_driven(attempt.start) or not attempt.spool.claim():
        attempt.spool.release()
        raise foreign
    if attempt.spool.read("ended.json"):
        attempt.spool.release()
        raise RecordingError("run.ended", f"Run {run} has ended, and its answer is kept. `ledger recover` commits it.")
    return attempt


def _is_driven(start: Start) -> bool:
    return start.agent is None and start.kind == "judgment"


def _keep(
    attempt: Attempt, data: bytes | None, stop: Failure | None, sessions: Sequence[str] = (), model: str | None = None
) -> None:
    """Spool the ending. After this, any command can write the receipt."""
    try:
        attempt.remember_secrets()
        if sessions:
            attempt.spool.save("flag.json", {"ids": list(sessions)})
        if model:
            attempt.spool.save("model.json", {"named_model": model})
        if data is not None:
            attempt.spool.put("output", data[: attempt.prior.frozen.settings.limits.answer_bytes + 1])
        attempt.save_ending(stop)
    except OSError as error:
        raise RecordingError(
            "disk.full" if files.is_full(error) else "disk.error",
            f"The answer could not be kept: {error.strerror}. The run is still open. Mend that, and hand it in again.",
        ) from error


def _reported(why: str) -> Failure:
    if not why.strip():
        raise UsageError("run.no_reason", "Say in a few words why the run failed.")
    return Failure(code="agent.reported_failure", message=valid_text(why), party="agent")


def _failure_of(error: BaseException) -> Failure:
    message = valid_text(f"{type(error).__name__}: {error}".removesuffix(": "))
    code = "run.interrupted" if isinstance(error, KeyboardInterrupt) else "run.exception"
    return Failure(code=code, message=message, party="operator")


class Run:
    """A run in a `with` block. Entering commits its start; leaving without an answer records it as failed.

    Entering raises `Refused` if the prompt may not be sent.
    """

    def __init__(
        self,
        writer: Writer,
        reference: str | Assignment,
        options: BeginOptions,
        then: Callable[[RunResult], object] = lambda result: None,
    ) -> None:
        self._then = then
        self._open = partial(_open, writer, reference, options, detached=False)
        self._state: tuple[Attempt, AgentInputs] | None = None
        self._sessions: list[str] = []
        self._checks = 0
        self._served: dict[Lines, None] = {}
        self._prompt_read = 0
        self._ended = False
        self._result: RunResult | None = None

    def __enter__(self) -> "Run":
        if self._state:
            raise UsageError("run.closed", "A run can be entered once. Call `Ledger.run` again.")
        self._state = self._open()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._ended:
            return
        silence = Failure(code="agent.no_answer", message="The block ended without an answer.", party="operator")
        try:
            self._end(None, _failure_of(error) if error else silence)
        except LedgerError as trouble:
            if error is None:
                raise
            error.add_note(f"The run's receipt is not committed yet: {trouble}")
        finally:
            self._ended = True
            self._entered[0].spool.release()

    @property
    def _entered(self) -> tuple[Attempt, AgentInputs]:
        if self._state is None:
            raise UsageError("run.not_started", "Use the run in a `with` block, which commits its start.")
        return self._state

    @property
    def id(self) -> str:
        return self._entered[0].start.run

    @property
    def prompt(self) -> str:
        """The receipt says so if this was never asked for."""
        self._prompt_read = len(prompt := self._entered[0].prior.prompt)
        return prompt.decode()

    @property
    def schema(self) -> dict[str, Any]:
        """The answer's JSON Schema."""
        return self._entered[1].schema

    @property
    def corpus_dir(self) -> Path:
        """A throw-away copy of the frozen corpus."""
        return self._entered[1].corpus_dir

    @property
    def result(self) -> RunResult:
        if self._result is None:
            raise UsageError("run.open", "This run has no receipt yet.")
        return self._result

    @property
    def ended(self) -> bool:
        """True once its ending is kept, even if the receipt could not be committed yet."""
        return self._ended

    def read(self, path: StrPath, start: int = 0, end: int | None = None) -> bytes:
        """Return a corpus file's frozen bytes, or some of them. The receipt lists the whole lines that were read."""
        frozen, path = self._live().frozen(), os.fspath(path)
        if path not in frozen.files:
            raise UsageError(
                "file.unreadable", f'The corpus has no file "{path[:200]}".{suggestion(path, frozen.files)}'
            )
        data = frozen.read(frozen.files[path])
        total, (start, end, _) = count_lines(data), slice(start, end).indices(len(data))
        first = data.count(b"\n", 0, max(start - 1, 0)) + 1 + (start > 0)
        last = total if end >= len(data) else data.count(b"\n", 0, end)
        if first <= last:
            self._served[Lines(path=path, first=first, last=last, total=total)] = None
            self._note_served()
        return data[start:end]

    def page(self, path: str | None, start: int, size: int) -> tuple[str, int | None]:
        """Return whole lines of a file, or else of the prompt, from the offset `start`, and where the rest begins."""
        frozen = self._live().frozen()
        known = path is not None and path in frozen.files
        data = frozen.read(frozen.files[str(path)]) if known else self._entered[0].prior.prompt
        end = len(data) if start + size >= len(data) else data.rfind(b"\n", start, start + size) + 1 or start + size
        while end < len(data) and data[end] & 0xC0 == 0x80:
            end += 1
        if path is not None:
            self.read(path, start, end)
        elif start <= self._prompt_read:
            self._prompt_read = max(end, self._prompt_read)
        return data[start:end].decode(errors="replace"), end if end < len(data) else None

    def _note_served(self) -> None:
        attempt = self._live()
        unread = self._prompt_read < len(attempt.prior.prompt)
        with files.disk_errors():
            attempt.spool.save("served.json", {"lines": [it.to_json() for it in self._served], "unread": unread})

    def check(self, raw: bytes | str) -> CheckResult:
        """Hold an answer to the rules without ending the run. The receipt counts these calls in `checks`."""
        attempt, answer = self._live(), raw_answer(raw)
        with files.disk_errors():  # first, so that no check goes uncounted
            attempt.spool.save("checks.json", {"checks": self._checks + 1})
        self._checks += 1
        return judge(answer, attempt.frozen())

    def session(self, id: str) -> None:
        """Note a session id of the agent's runtime."""
        attempt = self._live()
        self._sessions += SessionOption(sessions=[id]).sessions
        with files.disk_errors():
            attempt.spool.save("api.json", {"ids": self._sessions})

    def answer(self, raw: bytes | str) -> RunResult:
        """Judge the agent's raw answer, and commit the receipt."""
        self._note_served()
        return self._end(raw_answer(raw), None)

    def fail(self, why: str) -> RunResult:
        """Commit a receipt that says the agent gave no usable answer."""
        return self._end(None, _reported(str(why)))

    def _live(self) -> Attempt:
        if self._ended:
            raise UsageError("run.closed", f"Run {self.id} has ended. Another answer needs another run.")
        return self._entered[0]

    def _end(self, data: bytes | None, stop: Failure | None) -> RunResult:
        attempt = self._live()
        with Interrupts(redeliver=True), files.disk_errors(), attempt.lending:
            _keep(attempt, data, stop)
            self._ended = True
            try:
                self._result = attempt.conclude()
            finally:
                attempt.spool.release()
        self._then(self._result)
        return self._result
