"""One trial or retest, from its committed start to its committed receipt, whatever the sandbox does."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from ledger.commands import run as run_command
from ledger.commands.diagnosis import Diagnosis, diagnose
from ledger.core import gaps
from ledger.core.format import codes, layout, limits
from ledger.core.format.receipt import Execution, Failure, NotRetained
from ledger.core.format.trial import PATCH, Isolation
from ledger.core.trials.base import Trial
from ledger.core.trials.task import Exit, File
from ledger.core.trials.v2.records import output_name, tests_name
from ledger.recording.attempt import Attempt
from ledger.recording.interrupts import Interrupted, Interrupts
from ledger.recording.results import RunResult
from ledger.sandboxes import base


@dataclass(frozen=True)
class TrialResult(RunResult):
    """An inconclusive trial has a `diagnosis`, unless it is sealed."""

    diagnosis: Diagnosis | None = None


class TrialRun:
    def __init__(self, attempt: Attempt, trial: Trial, sandbox: str, options: base.Options) -> None:
        self._attempt, self._trial = attempt, trial
        scratch = attempt.spool.scratch
        assert scratch is not None
        self._sandbox = base.create(sandbox, replace(options, scratch=scratch))
        folders = {scratch: "<scratch>", **dict.fromkeys(options.toolchain, "<toolchain>")}
        if options.checkout and not options.checkout.is_relative_to(attempt.writer.place.top):
            folders[options.checkout] = "<checkout>"
        self._masker = attempt.writer.masker(folders, prior=attempt.prior)
        self._exits: list[Exit] = []
        self._evidence: dict[str, bytes] = {}
        self._missing: list[NotRetained] = []
        self._diagnosis: Diagnosis | None = None

    def run(self, files: Mapping[str, File], interrupts: Interrupts) -> TrialResult:
        began = time.monotonic()
        ending: Failure | Isolation
        try:
            with interrupts.allowed():
                ending = self._attempt.refusal or self._execute(files)
        except Interrupted as interruption:
            ending = interruption.failure
        except base.SandboxError as error:
            ending = error.failure()
        except Exception as error:
            ending = run_command.own_failure(error)
        failed = isinstance(ending, Failure)
        if trace := bytes(self._sandbox.trace):
            self._keep(layout.TRACE, trace, self._masker.mask_trace(trace))
        result = self._attempt.close(
            **(self._failed(ending) if isinstance(ending, Failure) else self._tried(ending)),
            execution=Execution(stopped=failed, milliseconds=round((time.monotonic() - began) * 1000)),
            sessions=self._attempt.start.sessions + self._sandbox.sessions,
            evidence=self._evidence,
            not_retained=self._missing,
        )
        return TrialResult(**vars(result), diagnosis=None if self._attempt.prior.sealed else self._diagnosis)

    def _execute(self, files: Mapping[str, File]) -> Isolation:
        isolation = self._sandbox.check()
        tasks = [step.task for step in self._trial.steps]
        with self._attempt.spool.capture(0) as capture:
            for task, end in zip(tasks, self._sandbox.run(files, tasks), strict=True):
                # The result is judged from what is kept, since that is all that a reader has.
                name = output_name(task.name)
                shown = end.output and self._keep(name, end.output, self._masker.mask(end.output))
                tests = end.tests
                if tests is not None:
                    tests = self._keep(tests_name(task.name), tests, self._masker.mask(tests))
                self._exits.append(replace(end, output=shown, tests=tests))
                if end.cut:
                    self._missing.append(NotRetained(name=name, reason="over_limit"))
                # Should the recorder die, this is what the abandoned receipt keeps.
                capture.stderr(f"== {task.name}: {end.ended} {end.code}\n".encode() + shown[: 64 * limits.KIB] + b"\n")
        return isolation

    def _keep(self, name: str, data: bytes, masked: bytes) -> bytes:
        self._evidence[name] = masked
        if masked != data:
            self._missing.append(NotRetained(name=name, reason="masked"))
        return masked

    def _failed(self, failure: Failure) -> dict[str, Any]:
        return {
            "outcome": codes.outcome_of(failure),
            "failure": failure.model_copy(update={"message": self._masker.mask_text(failure.message)[:4000]}),
            "not_established": gaps.spell(gaps.OF_FAILED_TRIAL),
        }

    def _tried(self, isolation: Isolation) -> dict[str, Any]:
        plan = self._attempt.start.trial
        assert plan is not None
        report = self._trial.report(plan.run, self._exits, isolation)
        if report.patch_sha256:
            self._evidence[PATCH] = self._trial.patch()
        self._diagnosis = diagnose(report.reason, self._trial.steps, self._exits)
        return {"outcome": "tried", "trial": report, "not_established": self._trial.gaps(report)}
