"""Runs whose agent the caller drives: `begin` and `finish`, and the `with` block."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import Any

from ledger import agents
from ledger.actions import execute, lineage
from ledger.actions.attempt import Attempt, Witnesses
from ledger.actions.results import Refused, RunResult
from ledger.actions.workbench import Workbench
from ledger.actions.writer import Writer, valid_text
from ledger.format import layout
from ledger.format.errors import LedgerError, UsageError
from ledger.format.receipt import Failure
from ledger.format.result import Result
from ledger.format.runtime import AgentSpec
from ledger.store import files
from ledger.store.spool import Spool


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
    writer: Writer,
    reference: str,
    sessions: Sequence[str],
    corpus: Path | None,
    witnesses: Witnesses,
    *,
    detached: bool,
) -> tuple[Attempt, Workbench]:
    prior = lineage.open_for_run(writer, reference)
    settings = prior.frozen.settings
    # A prior that froze a runtime, or limits that need its trace, cannot be honoured by handing in an answer.
    agents.resolve(settings.agent, AgentSpec(kind="command"), ["the caller"], None, settings.presentation)
    named = execute.named_sessions(sessions, "flag" if detached else "api", writer.masker(public=prior.prompt))
    with files.disk_errors():
        attempt = Attempt.open(writer, prior, witnesses, sessions=named, detached=detached)
        try:
            bench = execute.prepare(attempt, prior, corpus)
        except Exception as error:
            bench = execute.own_failure(error)
        except BaseException as error:
            attempt.end(_failure_of(error))
            raise
        if isinstance(bench, Failure):
            raise Refused(attempt.end(bench), bench.code, bench.message)
    return attempt, bench


def begin(writer: Writer, reference: str, sessions: Sequence[str], corpus: Path | None, witnesses: Witnesses) -> Begun:
    attempt, bench = _open(writer, reference, sessions, corpus, witnesses, detached=True)
    attempt.spool.release()
    paths = (bench.prompt_file, bench.schema_file, bench.corpus_dir, bench.session_file)
    run = attempt.start.run
    return Begun(
        run, attempt.start_sha256, layout.start_path(run), *(os.path.relpath(p, writer.place.root) for p in paths)
    )


def finish(
    writer: Writer,
    reference: str,
    response: bytes | str | None,
    failed: str | None,
    sessions: Sequence[str],
    witnesses: Witnesses,
) -> RunResult:
    if response is None and failed is None:
        raise UsageError(
            "run.no_ending", "Give the answer with --response FILE, or say why there is none with --failed."
        )
    stop = None if failed is None else _reported(failed)
    execute.named_sessions(sessions, "flag", writer.masker())
    if witnesses.timestamp:
        from ledger.actions import stamp

        stamp.prepare(witnesses.timestamp)
    with files.disk_errors():
        with writer.journal.locked():
            spooled = [spool.run for spool in Spool.all(writer.place) if spool.run == reference and spool.commit]
            run = spooled[0] if spooled else writer.shelf.find_run(reference).record.run
            if done := [item for item in writer.shelf.receipts(run) if item.record.outcome != "abandoned"]:
                raise UsageError("run.closed", f"Run {run} has its receipt already: {done[0].path}. Begin a new run.")
            attempt = Attempt.resume(writer, run, witnesses)
            driven = attempt.start.agent is None and attempt.start.kind == "judgment"
            if not driven or not attempt.spool.claim() or attempt.spool.load("ended.json"):
                attempt.spool.release()
                message = f"Run {run} belongs to another recorder. If that has died, run `ledger recover {run}`."
                raise UsageError("run.not_yours", message)
        attempt.spool.save("flag.json", {"ids": list(sessions)})
        return _hand_in(attempt, response, stop)


def _hand_in(attempt: Attempt, response: bytes | str | None, stop: Failure | None) -> RunResult:
    if response is not None:
        data = response.encode("utf-8", "surrogatepass") if isinstance(response, str) else bytes(response)
        limit = attempt.prior.frozen.settings.limits.answer_bytes
        files.replace(attempt.spool.folder / "output", data[: limit + 1])
    return attempt.end(stop)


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
        self, writer: Writer, reference: str, sessions: Sequence[str], corpus: Path | None, witnesses: Witnesses
    ) -> None:
        self._open = partial(_open, writer, reference, sessions, corpus, witnesses, detached=False)
        self._state: tuple[Attempt, Workbench] | None = None
        self._sessions: list[str] = []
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

    @property
    def _entered(self) -> tuple[Attempt, Workbench]:
        if self._state is None:
            raise UsageError("run.not_started", "Use the run in a `with` block, which commits its start.")
        return self._state

    @property
    def id(self) -> str:
        return self._entered[0].start.run

    @property
    def prompt(self) -> str:
        return self._entered[0].prior.prompt.decode()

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

    def session(self, id: str) -> None:
        """Note a session id of the agent's runtime."""
        attempt = self._live()
        execute.named_sessions([id], "api", attempt.masker)
        self._sessions.append(id)
        with files.disk_errors():
            attempt.spool.save("api.json", {"ids": self._sessions})

    def answer(self, raw: bytes | str) -> RunResult:
        """Judge the agent's raw answer, and commit the receipt."""
        if not isinstance(raw, bytes | bytearray | str):
            raise TypeError(f"Give the raw answer as bytes or text, not as {type(raw).__name__}.")
        return self._end(raw, None)

    def fail(self, why: str) -> RunResult:
        """Commit a receipt that says the agent gave no usable answer."""
        return self._end(None, _reported(why))

    def _live(self) -> Attempt:
        if self._ended:
            raise UsageError("run.closed", f"Run {self.id} has ended. Another answer needs another run.")
        return self._entered[0]

    def _end(self, raw: bytes | str | None, stop: Failure | None) -> RunResult:
        attempt = self._live()
        self._ended = True
        try:
            with files.disk_errors():
                self._result = _hand_in(attempt, raw, stop)
        finally:
            attempt.spool.release()
        return self._result
