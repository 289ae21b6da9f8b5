"""Running a trial's steps in a sandbox, and keeping what they print as evidence."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace

from ledger.core.format import layout, limits
from ledger.core.format.receipt import NotRetained
from ledger.core.format.trial import Isolation
from ledger.core.protocols.trials.plan import Planned, Trial, output_name, tests_name
from ledger.core.protocols.trials.tasks import Exit, File
from ledger.runs.attempt import Attempt
from ledger.sandboxes import base
from ledger.store import copies


class StepRecorder:
    def __init__(
        self, attempt: Attempt, sandbox: str, options: base.SandboxSettings, on_original: dict[str, Exit] | None = None
    ) -> None:
        self._spool, scratch = attempt.spool, attempt.spool.scratch
        assert scratch is not None
        self.sandbox = base.create(sandbox, replace(options, scratch=scratch))
        folders = {scratch: "<scratch>", **dict.fromkeys(options.toolchain, "<toolchain>")}
        if options.checkout and not options.checkout.is_relative_to(attempt.writer.repo.top):
            folders[options.checkout] = "<checkout>"
        self.masker = attempt.writer.masker(folders, prior=attempt.prior)
        self._known = {} if on_original is None or self.sandbox.batch else on_original
        self.ran: list[tuple[Planned, Exit]] = []
        self.evidence: dict[str, bytes] = {}
        self.missing: list[NotRetained] = []

    def conduct(self, trial: Trial, files: Mapping[str, File]) -> Isolation:
        """The result is judged from what is kept, since that is all that a reader has."""
        isolation, credentials = self.sandbox.check(), copies.credentials_in(files, trial.frozen)
        execute = self.sandbox.executor(files, trial.steps, credentials)

        def kept(name: str, data: bytes) -> bytes:
            return self._keep(name, data, self.masker.mask(credentials.mask(data)))

        def record(step: Planned) -> Exit:
            name, shared = (
                step.task.name,
                step.on == "original" and step.command in ("suite", "verification", "control"),
            )
            key = repr(step.task)
            end = self._known[key] if shared and key in self._known else execute(step)
            if shared:
                self._known[key] = end
            output = end.output and kept(output_name(name), end.output)
            tests = None if end.tests is None or not step.lists_tests else kept(tests_name(name), end.tests)
            if end.cut:
                self.missing.append(NotRetained(name=output_name(name), reason="over_limit"))
            # Should the recorder die, this is what the abandoned receipt keeps.
            note(f"== {name}: {end.ended} {end.code}\n".encode() + output[: 64 * limits.KIB] + b"\n")
            return replace(end, output=output, tests=tests)

        with ExitStack() as stack:
            of_trial = trial.deciding is None or trial.deciding.command != "counter_test"
            note = stack.enter_context(self._spool.capture(0)).stderr if of_trial else len
            self.ran = trial.conduct(record)
        return isolation

    def keep_trace(self) -> None:
        if trace := bytes(self.sandbox.trace):
            self._keep(layout.TRACE, trace, self.masker.mask_trace(trace))

    def _keep(self, name: str, data: bytes, masked: bytes) -> bytes:
        self.evidence[name] = masked
        if masked != data:
            self.missing.append(NotRetained(name=name, reason="masked"))
        return masked
