"""Trying admitted findings in a sandbox. Each is a run of its own, with a start and a receipt."""

import logging
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

from ledger import wording
from ledger.core.errors import UsageError
from ledger.core.format import layout, limits, receipt
from ledger.core.format.base import sha256
from ledger.core.format.patterns import below, joined
from ledger.core.format.prior import Condition, Frozen, Settings
from ledger.core.format.receipt import Execution, Failure, Finding
from ledger.core.format.records import Receipt
from ledger.core.format.trial import PATCH, Attachment, Isolation, Reproducer, SandboxName, TrialPlan
from ledger.core.protocols import gaps
from ledger.core.protocols.challenge.answer import amended
from ledger.core.protocols.trials import examination, paths
from ledger.core.protocols.trials.plan import (
    Mismatch,
    Trial,
    answered,
    attachment_name,
)
from ledger.core.protocols.trials.tasks import Exit, File
from ledger.core.protocols.versions import NEWEST_TRIAL, RULES
from ledger.options import RetestOptions, TrialOptions, TriedRunOptions
from ledger.runs import agent, priors, subjects
from ledger.runs.attempt import Attempt
from ledger.runs.interrupts import Interrupted, Interrupts
from ledger.runs.results import RunResult
from ledger.sandboxes import base
from ledger.sandboxes.setup import settings_for
from ledger.store import copies, files
from ledger.store.records import OpenPrior, Signed, whole_receipt
from ledger.store.secrets.masking import Masker
from ledger.store.writer import Writer, valid_text
from ledger.trials import suites
from ledger.trials.diagnosis import Diagnosis, diagnose
from ledger.trials.steps import StepRecorder

ATTACHED_BYTES = 8 * limits.MIB

log = logging.getLogger("ledger")


def after_run_of(writer: Writer, prior: str, run: TriedRunOptions, *, reproducers: bool) -> TrialOptions:
    frozen = priors.open_for_run(writer, prior).frozen
    return after_run(
        writer, frozen.settings, frozen.conditions, run, reproducers and RULES[frozen.rules].optional_fields
    )


def after_run(
    writer: Writer, settings: Settings, conditions: list[Condition], run: TriedRunOptions, reproducers: bool
) -> TrialOptions:
    """Plan the trials that follow a run. If none could, refuse before the agent is paid for.

    `reproducers` says that the answer may bring a command of its own, and that this is enough.
    """
    if not (reproducers or settings.verification or any(it.probe for it in conditions)):
        raise _nothing_to_run()
    # Any other agent's --base-url is not a TrueForge server, and must not get the relay's key.
    relayed = (run.spec.kind or (settings.agent and settings.agent.kind)) == "trueforge"
    options = TrialOptions.of(run, base_url=run.base_url if relayed else None, model=None, timeout=None)
    settings_for(options, writer.repo.code.root, settings, own=True, key=writer.key)
    return options


@dataclass(frozen=True)
class TrialResult(RunResult):
    """An inconclusive trial has a `diagnosis`, unless it is sealed."""

    diagnosis: Diagnosis | None = None


def try_findings(
    writer: Writer, run: str, finding: str | None, options: TrialOptions, challenge: Signed[Receipt] | None = None
) -> Iterator[TrialResult]:
    """Yield each trial as it is committed. A refusal or a signal ends the series, as the rest would meet it too.

    `challenge` is one whose repair and reproducer the finding is tried with.
    """
    repo, store = writer.repo, writer.store
    if run.startswith("C-") and finding is None:
        run, finding = _of_case(writer, run)
    subject = subjects.receipt_of(writer, run)
    receipt = whole_receipt(store, subject)
    findings = _chosen(receipt, finding)
    prior = priors.open_for_run(writer, receipt.prior_sha256)
    require_kept(receipt, findings, prior)
    if challenge:
        findings = [amended(item, store.whole(challenge)) for item in findings]
    reproducer, attached = _reproducer(options, prior, writer.masker(prior=prior))
    plan = store.whole(store.find_run(receipt.run)).agent
    code = copies.of_prior(repo, prior, options.corpus)
    fitted = settings_for(
        options,
        repo.code.root,
        prior.frozen.settings,
        own=True,
        key=writer.key,
        agent=plan.spec if plan else None,
        checkout=code.checkout,
        files=paths.files(prior.frozen),
    )
    copy = code.load()
    frozen = copies.reading_from(copy, prior.frozen)

    def planned(item: Finding) -> Trial:
        quoted = joined(frozen.layout.corpus, str(item.path))
        suite = None if frozen.settings.verification else suites.find(copy, quoted, fitted.toolchain)
        given = reproducer or (None if options.frozen_only else _answers_reproducer(frozen, item, options.timeout))
        return examination.trial(NEWEST_TRIAL, frozen, item, given, attached, suite)

    on_original: dict[str, Exit] = {}
    tried = False
    with Interrupts(redeliver=writer.pass_signals) as interrupts, files.disk_errors():
        for trial in filter(_has_a_command, map(planned, findings)):
            tried = True
            attempt = open_start(
                writer, prior, subject, trial, options, challenge=challenge.sha256 if challenge else None
            )
            result = TrialRun(attempt, trial, options.sandbox, fitted, on_original).run(copy, interrupts)
            yield result
            failure = result.receipt.failure
            if failure and (result.outcome == "refused" or failure.code == "run.interrupted"):
                break
    if not tried:
        raise _nothing_to_run()


def _of_case(writer: Writer, case: str) -> tuple[str, str]:
    from ledger.cases.casebook import Casebook
    from ledger.store.reading import open_reading

    with open_reading(writer.repo.home) as (_, reading):
        latest = Casebook.of_ledger(reading).find(case).latest
        return latest.run, latest.finding


def _has_a_command(trial: Trial) -> bool:
    """The project's tests alone can say nothing of a finding without a repair."""
    return bool(trial.steps or (trial.deciding and trial.deciding.command != "suite"))


def _nothing_to_run() -> UsageError:
    return UsageError(
        "trial.nothing_to_run",
        "There is nothing to try: no reproducer, no frozen command or probe, and no repair for the project's tests. "
        "Give a command with --reproducer, or let `ledger challenge` write a repair and a reproducer.",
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


def require_kept(receipt: Receipt, findings: list[Finding], prior: OpenPrior) -> None:
    """A patch repeats the lines around its repair, so it would publish a file that the run withheld."""
    withheld = {item.name for item in receipt.not_retained if item.reason == "held_secret"}
    for finding in findings:
        if finding.claim["exact_bytes"] is None:
            raise UsageError("finding.unquoted", f"{finding.id} quotes no code, so it cannot be tried or challenged.")
        if any(file.path == finding.path for file in receipt.masked_files):
            message = f"The scanner found a credential in {finding.path}, which this prior does not mask yet."
            raise UsageError("evidence.not_retained", f"{message} Scan again, and try that run's finding.")
        cited = (prior.frozen.files.get(place or "") for place in (finding.path, *(it.path for it in finding.related)))
        if file := next((it for it in cited if it and layout.corpus_path(it.sha256) in withheld), None):
            raise UsageError(
                "evidence.not_retained",
                f"{finding.id} cites {file.path}, which held a secret and was not kept, so it cannot be tried. "
                "Take the secret out of that file, then freeze and run again.",
            )


def _reproducer(options: TrialOptions, prior: OpenPrior, masker: Masker) -> tuple[Reproducer | None, dict[str, bytes]]:
    def refuse(message: str) -> UsageError:
        return UsageError("trial.reproducer", message)

    if options.reproducer is None:
        return None, {}
    command, verification = valid_text(options.reproducer), prior.frozen.settings.verification
    timeout = (
        options.timeout
        if options.timeout is not None
        else verification.timeout
        if verification
        else examination.SECONDS
    )
    beside = (below(prior.frozen.layout.cwd, path) for path in paths.files(prior.frozen))
    taken = {path.partition("/")[0] for path in beside if path}
    attached: dict[str, bytes] = {}
    for path in options.attach:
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


def _answers_reproducer(frozen: Frozen, finding: Finding, timeout: float | None) -> Reproducer | None:
    given = answered(frozen, finding, timeout or (None if frozen.settings.verification else examination.SECONDS))
    try:
        _ = Trial(NEWEST_TRIAL, frozen, finding, given).deciding
    except Mismatch as error:
        log.warning("%s is tried without its reproducer. %s", finding.id, error)
        return None
    return given


def open_start(
    writer: Writer,
    prior: OpenPrior,
    subject: Signed[Receipt],
    trial: Trial,
    options: RetestOptions,
    retest: str | None = None,
    challenge: str | None = None,
) -> Attempt:
    """Commit the start. A retest's reproducer has its files in the start of the trial that it repeats."""
    receipt = whole_receipt(writer.store, subject)
    plan = TrialPlan(
        subject=subject.sha256,
        run=receipt.run,
        finding=trial.finding.id,
        rules=trial.version,
        sandbox=cast(SandboxName, options.sandbox),
        frozen=trial.reproducer is None,
        reproducer=trial.reproducer,
        copies=trial.copies,
        retest=retest,
        suite=trial.suite,
        challenge=challenge,
    )
    kept = {} if retest else {attachment_name(number): it for number, it in enumerate(trial.attached.values(), 1)}
    return Attempt.open(writer, prior, options, kind="trial", sessions=receipt.sessions, trial=plan, evidence=kept)


class TrialRun:
    """`on_original` holds what the project's own commands gave in earlier trials of this series, on the same files."""

    def __init__(
        self,
        attempt: Attempt,
        trial: Trial,
        sandbox: str,
        options: base.SandboxSettings,
        on_original: dict[str, Exit] | None = None,
    ) -> None:
        self._attempt, self._trial = attempt, trial
        self._steps = StepRecorder(attempt, sandbox, options, on_original)
        self._diagnosis: Diagnosis | None = None

    def run(self, files: Mapping[str, File], interrupts: Interrupts) -> TrialResult:
        began, steps = time.monotonic(), self._steps
        ending: Failure | Isolation
        try:
            with interrupts.allowed():
                ending = self._attempt.refusal or steps.conduct(self._trial, files)
        except Interrupted as interruption:
            ending = interruption.failure
        except base.SandboxError as error:
            ending = error.failure()
        except Exception as error:
            ending = agent.own_failure(error)
        failed = isinstance(ending, Failure)
        steps.keep_trace()
        result = self._attempt.close(
            **(self._failed(ending) if isinstance(ending, Failure) else self._tried(ending)),
            execution=Execution(stopped=failed, milliseconds=round((time.monotonic() - began) * 1000)),
            sessions=self._attempt.start.sessions + steps.sandbox.sessions,
            evidence=steps.evidence,
            not_retained=steps.missing,
        )
        return TrialResult(**vars(result), diagnosis=None if self._attempt.prior.sealed else self._diagnosis)

    def _failed(self, failure: Failure) -> dict[str, Any]:
        return {
            "outcome": receipt.outcome_of(failure),
            "failure": failure.model_copy(update={"message": self._steps.masker.mask_text(failure.message)[:4000]}),
            "not_established": wording.spell(gaps.OF_FAILED_TRIAL),
        }

    def _tried(self, isolation: Isolation) -> dict[str, Any]:
        plan = self._attempt.start.trial
        assert plan is not None
        report = self._trial.report(plan.run, [end for _, end in self._steps.ran], isolation)
        if report.patch_sha256:
            self._steps.evidence[PATCH] = self._trial.patch()
        self._diagnosis = diagnose(report.reason, self._steps.ran, report.suite)
        unknown = wording.spell(self._trial.gaps(report), wording.GAP_TEXT)
        return {"outcome": "tried", "trial": report, "not_established": unknown}
