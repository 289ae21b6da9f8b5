"""Trying admitted findings in a sandbox. Each is a run of its own, with a start and a receipt."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ledger.commands import run as run_command
from ledger.core import gaps
from ledger.core.format import codes, layout, limits
from ledger.core.format.base import sha256
from ledger.core.format.errors import UsageError
from ledger.core.format.receipt import Execution, Failure, Finding, NotRetained
from ledger.core.format.records import Receipt
from ledger.core.format.trial import PATCH, Attachment, Isolation, Reproducer, TrialPlan
from ledger.core.trials.task import Exit, File
from ledger.core.trials.v1 import planning
from ledger.core.trials.v1 import results as rules
from ledger.core.trials.v1.planning import Case
from ledger.recording import lineage, subjects
from ledger.recording.attempt import Attempt, Witnesses
from ledger.recording.interrupts import Interrupted, Interrupts
from ledger.recording.results import RunResult
from ledger.recording.writer import Writer, valid_text
from ledger.redaction.masking import Masker
from ledger.sandboxes import base
from ledger.sandboxes.selection import Setup, corpus_files
from ledger.storage import corpus_location, files
from ledger.storage.record_store import OpenPrior

ATTACHED_BYTES = 8 * limits.MIB
_TIMEOUT = 60.0


@dataclass(frozen=True)
class Request:
    """`reproducer` is a shell command. `attach` and `timeout` go with it."""

    setup: Setup = field(default_factory=Setup)
    reproducer: str | None = None
    attach: Sequence[Path] = ()
    timeout: float | None = None
    corpus: Path | None = None
    witnesses: Witnesses = field(default_factory=Witnesses)


def following(writer: Writer, prior: str, run: run_command.Request, sandbox: str, toolchain: Sequence[Path]) -> Request:
    """Plan the trials of `run --trial`. If none could follow, refuse before the agent is paid for."""
    frozen = lineage.open_for_run(writer, prior).frozen
    kind = run.agent.kind or (frozen.settings.agent and frozen.settings.agent.kind)
    # Any other agent's --base-url is not a TrueForge server, and must not get the relay's key.
    setup = Setup(sandbox, toolchain, base_url=run.base_url if kind == "trueforge" else None)
    if not frozen.settings.verification and not any(condition.probe for condition in frozen.conditions):
        raise _nothing_to_run()
    setup.options(writer.place.root, frozen, own=True, key=writer.key)
    return Request(setup, corpus=run.corpus, witnesses=run.witnesses)


def try_findings(
    writer: Writer, run: str, finding: str | None, request: Request, *, redeliver: bool
) -> Iterator[RunResult]:
    """Yield each trial as it is committed. A refusal or a signal ends the series, as the rest would meet it too."""
    place, store = writer.place, writer.store
    subject = subjects.receipt_of(writer, run)
    receipt = store.whole(subject)
    findings = _chosen(receipt, finding)
    prior = lineage.open_for_run(writer, receipt.prior_sha256)
    _require_kept(receipt, findings, prior)
    reproducer, attached = _reproducer(request, prior, writer.masker(prior=prior))
    plan = store.whole(store.find_run(receipt.run)).agent
    options = request.setup.options(
        place.root, prior.frozen, own=True, key=writer.key, agent=plan.spec if plan else None
    )
    read = corpus_location.reader(place, prior, corpus_location.folder_of(place, prior, request.corpus))
    corpus = corpus_files(prior.frozen, read)
    frozen = replace(prior.frozen, read=lambda file: corpus[file.path].data)
    cases = (Case(frozen, item, reproducer, attached) for item in findings)
    tried = False
    with Interrupts(redeliver=redeliver) as interrupts, files.disk_errors():
        for case in (case for case in cases if case.steps):
            tried = True
            attempt = _open(writer, prior, receipt, subject.sha256, case, request)
            result = _Trial(attempt, case, request.setup.sandbox, options).run(corpus, interrupts)
            yield result
            failure = result.receipt.failure
            if failure and (result.outcome == "refused" or failure.code == "run.interrupted"):
                break
    if not tried:
        raise _nothing_to_run()


def _nothing_to_run() -> UsageError:
    return UsageError(
        "trial.nothing_to_run",
        "The prior froze no [verification] command, and no probe that applies. Add one to the draft and freeze it "
        "again, or give `ledger trial` a command with --reproducer.",
    )


def _chosen(receipt: Receipt, finding: str | None) -> list[Finding]:
    named = [] if finding is None else [subjects.finding_of(receipt, finding)]
    if named and not named[0].admitted:
        raise UsageError("finding.not_admitted", f"{named[0].id} broke a rule, so it cannot be tried.")
    chosen = named or [item for item in receipt.findings if item.admitted]
    if not chosen:
        raise UsageError("trial.no_findings", f"Run {receipt.run} ({receipt.outcome}) has no admitted finding to try.")
    if any(item.claim is None for item in chosen):
        raise UsageError("evidence.not_retained", "That run's answer held a secret, so its findings were not kept.")
    return chosen


def _require_kept(receipt: Receipt, findings: list[Finding], prior: OpenPrior) -> None:
    """A patch repeats the lines around its repair, so it would publish a file that the run withheld."""
    withheld = {item.name for item in receipt.not_retained if item.reason == "held_secret"}
    for finding in findings:
        if (file := prior.frozen.files.get(finding.path or "")) and layout.corpus_path(file.sha256) in withheld:
            raise UsageError(
                "evidence.not_retained",
                f"{finding.id} cites {file.path}, which held a secret and was not kept, so it cannot be tried. "
                "Take the secret out of that file, then freeze and run again.",
            )


def _reproducer(request: Request, prior: OpenPrior, masker: Masker) -> tuple[Reproducer | None, dict[str, bytes]]:
    def refuse(message: str) -> UsageError:
        return UsageError("trial.reproducer", message)

    if request.reproducer is None:
        if request.attach or request.timeout is not None:
            raise refuse("--attach and --timeout go with --reproducer. The frozen commands run as they were frozen.")
        return None, {}
    command, verification = valid_text(request.reproducer), prior.frozen.settings.verification
    if not command.strip() or "\0" in command:
        raise refuse("--reproducer is blank, or holds a NUL. Give a shell command.")
    timeout = request.timeout if request.timeout is not None else verification.timeout if verification else _TIMEOUT
    if not (math.isfinite(timeout) and 0 < timeout <= 10_000_000):
        raise refuse(f"--timeout {timeout:g}: give a number of seconds above 0.")
    taken = {path.partition("/")[0] for path in prior.frozen.files}
    attached: dict[str, bytes] = {}
    for path in request.attach:
        if path.name in taken or path.name in attached:
            raise refuse(f"--attach {path}: the copies already hold a {path.name}. Rename it.")
        attached[path.name] = files.read_input(path, ATTACHED_BYTES, "attached file")
        if sum(map(len, attached.values())) > ATTACHED_BYTES:
            raise refuse("The attached files pass the limit of 8 MiB.")
    # Masking would change what runs, so these are refused.
    for name, data in [("The reproducer", command.encode()), *attached.items()]:
        if masker.holds_secret(data) or masker.holds_local_path(data):
            raise refuse(
                f"{name} holds a secret or a folder of this machine, and would be published. "
                "Use paths inside the corpus, and bring other files with --attach."
            )
    try:
        listed = [Attachment(name=name, sha256=sha256(data)) for name, data in attached.items()]
    except ValueError:
        raise refuse("An attached file's name may hold only letters, digits, dots, dashes and underscores.") from None
    return Reproducer(argv=["sh", "-c", command], timeout=float(timeout), files=listed), attached


def _open(writer: Writer, prior: OpenPrior, receipt: Receipt, subject: str, case: Case, request: Request) -> Attempt:
    plan = TrialPlan(
        subject=subject,
        run=receipt.run,
        finding=case.finding.id,
        rules=planning.RULES,
        sandbox=base.named(request.setup.sandbox),
        frozen=case.reproducer is None,
        reproducer=case.reproducer,
        copies=case.copies,
    )
    kept = {planning.attachment_name(number): data for number, data in enumerate(case.attached.values(), 1)}
    return Attempt.open(
        writer, prior, request.witnesses, kind="trial", sessions=receipt.sessions, trial=plan, evidence=kept
    )


class _Trial:
    """From a committed start to a committed receipt, whatever the sandbox does."""

    def __init__(self, attempt: Attempt, case: Case, sandbox: str, options: base.Options) -> None:
        self._attempt, self._case = attempt, case
        scratch = attempt.spool.scratch
        assert scratch is not None
        self._sandbox = base.create(sandbox, replace(options, scratch=scratch))
        folders = {scratch: "<scratch>", **dict.fromkeys(options.toolchain, "<toolchain>")}
        self._masker = attempt.writer.masker(folders, prior=attempt.prior)
        self._exits: list[Exit] = []
        self._evidence: dict[str, bytes] = {}
        self._missing: list[NotRetained] = []

    def run(self, corpus: Mapping[str, File], interrupts: Interrupts) -> RunResult:
        began = time.monotonic()
        ending: Failure | Isolation
        try:
            with interrupts.allowed():
                ending = self._attempt.refusal or self._execute(corpus)
        except Interrupted as interruption:
            ending = interruption.failure
        except base.SandboxError as error:
            ending = error.failure()
        except Exception as error:
            ending = run_command.own_failure(error)
        failed = isinstance(ending, Failure)
        if trace := bytes(self._sandbox.trace):
            self._keep(layout.TRACE, trace, self._masker.mask_trace(trace))
        return self._attempt.close(
            **(self._failed(ending) if isinstance(ending, Failure) else self._tried(ending)),
            execution=Execution(stopped=failed, milliseconds=round((time.monotonic() - began) * 1000)),
            sessions=self._attempt.start.sessions + self._sandbox.sessions,
            evidence=self._evidence,
            not_retained=self._missing,
        )

    def _execute(self, corpus: Mapping[str, File]) -> Isolation:
        isolation = self._sandbox.check()
        tasks = [step.task for step in self._case.steps]
        with self._attempt.spool.capture(0) as capture:
            for task, end in zip(tasks, self._sandbox.run(corpus, tasks), strict=True):
                name, shown = rules.output_name(task.name), self._masker.mask(end.output)
                self._exits.append(end)
                if end.output:
                    self._keep(name, end.output, shown)
                if end.cut:
                    self._missing.append(NotRetained(name=name, reason="over_limit"))
                # Should the recorder die, this is what the abandoned receipt keeps.
                capture.stderr(f"== {task.name}: {end.ended} {end.code}\n".encode() + shown[: 64 * limits.KIB] + b"\n")
        return isolation

    def _keep(self, name: str, data: bytes, masked: bytes) -> None:
        self._evidence[name] = masked
        if masked != data:
            self._missing.append(NotRetained(name=name, reason="masked"))

    def _failed(self, failure: Failure) -> dict[str, Any]:
        return {
            "outcome": codes.outcome_of(failure),
            "failure": failure.model_copy(update={"message": self._masker.mask_text(failure.message)[:4000]}),
            "not_established": gaps.spell(gaps.OF_FAILED_TRIAL),
        }

    def _tried(self, isolation: Isolation) -> dict[str, Any]:
        plan = self._attempt.start.trial
        assert plan is not None
        report = rules.report(self._case, plan.run, self._exits, isolation)
        if report.patch_sha256:
            self._evidence[PATCH] = rules.patch(self._case)
        return {"outcome": "tried", "trial": report, "not_established": rules.gaps(self._case, report)}
