"""Trying admitted findings in a sandbox. Each is a run of its own, with a start and a receipt."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ledger.arguments import check_timeout
from ledger.commands import run as run_command
from ledger.commands.trial_run import TrialResult, TrialRun
from ledger.core import trials
from ledger.core.format import layout, limits
from ledger.core.format.base import sha256
from ledger.core.format.errors import UsageError
from ledger.core.format.frozen import Frozen
from ledger.core.format.receipt import Finding
from ledger.core.format.records import Receipt
from ledger.core.format.trial import Attachment, Reproducer, TrialPlan
from ledger.core.trials.base import Mismatch, Trial
from ledger.core.trials.v1.planning import attachment_name
from ledger.core.trials.v2 import paths
from ledger.core.trials.v2.trial import TIMEOUT, answered
from ledger.recording import lineage, subjects
from ledger.recording.attempt import Attempt, Witnesses
from ledger.recording.interrupts import Interrupts
from ledger.recording.writer import Writer, valid_text
from ledger.redaction.masking import Masker
from ledger.sandboxes import base
from ledger.sandboxes.selection import Setup
from ledger.storage import copies, files
from ledger.storage.disclosures import whole_receipt
from ledger.storage.record_store import OpenPrior, Signed

ATTACHED_BYTES = 8 * limits.MIB

log = logging.getLogger("ledger")


@dataclass(frozen=True)
class Request:
    """`reproducer` is a shell command. `attach` and `timeout` go with it.

    With `frozen_only`, a reproducer in the answer is left aside.
    """

    setup: Setup = field(default_factory=Setup)
    reproducer: str | None = None
    attach: Sequence[Path] = ()
    timeout: float | None = None
    corpus: Path | None = None
    witnesses: Witnesses = field(default_factory=Witnesses)
    frozen_only: bool = False


def following(
    writer: Writer, prior: str, run: run_command.Request, sandbox: str, toolchain: Sequence[Path], *, reproducers: bool
) -> Request:
    """Plan the trials of `run --trial`. If none could follow, refuse before the agent is paid for.

    `reproducers` says that it is enough if the answer may bring a command of its own.
    """
    frozen = lineage.open_for_run(writer, prior).frozen
    kind = run.agent.kind or (frozen.settings.agent and frozen.settings.agent.kind)
    # Any other agent's --base-url is not a TrueForge server, and must not get the relay's key.
    setup = Setup(sandbox, toolchain, base_url=run.base_url if kind == "trueforge" else None)
    brought = reproducers and frozen.rules > 1
    if not (brought or frozen.settings.verification or any(it.probe for it in frozen.conditions)):
        raise _nothing_to_run()
    setup.options(writer.place.code.root, frozen, own=True, key=writer.key)
    return Request(setup, corpus=run.corpus, witnesses=run.witnesses)


def try_findings(
    writer: Writer, run: str, finding: str | None, request: Request, *, redeliver: bool
) -> Iterator[TrialResult]:
    """Yield each trial as it is committed. A refusal or a signal ends the series, as the rest would meet it too."""
    place, store = writer.place, writer.store
    subject = subjects.receipt_of(writer, run)
    receipt = whole_receipt(store, subject)
    findings = _chosen(receipt, finding)
    prior = lineage.open_for_run(writer, receipt.prior_sha256)
    _require_kept(receipt, findings, prior)
    reproducer, attached = _reproducer(request, prior, writer.masker(prior=prior))
    plan = store.whole(store.find_run(receipt.run)).agent
    code = copies.of_prior(place, prior, request.corpus)
    options = request.setup.options(
        place.code.root,
        prior.frozen,
        own=True,
        key=writer.key,
        agent=plan.spec if plan else None,
        checkout=code.checkout,
        rules=prior.frozen.rules,
    )
    copy = code.load()
    frozen = copies.reading_from(copy, prior.frozen)
    planned = (
        trials.of(frozen.rules, frozen, item, reproducer, attached)
        if reproducer or request.frozen_only
        else _with_answers_reproducer(frozen, item)
        for item in findings
    )
    tried = False
    with Interrupts(redeliver=redeliver) as interrupts, files.disk_errors():
        for trial in (trial for trial in planned if trial.steps):
            tried = True
            attempt = open_start(writer, prior, subject, trial, request)
            result = TrialRun(attempt, trial, request.setup.sandbox, options).run(copy, interrupts)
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
        cited = (prior.frozen.files.get(place or "") for place in (finding.path, *(it.path for it in finding.related)))
        if file := next((it for it in cited if it and layout.corpus_path(it.sha256) in withheld), None):
            raise UsageError(
                "evidence.not_retained",
                f"{finding.id} cites {file.path}, which held a secret and was not kept, so it cannot be tried. "
                "Take the secret out of that file, then freeze and run again.",
            )


def _reproducer(request: Request, prior: OpenPrior, masker: Masker) -> tuple[Reproducer | None, dict[str, bytes]]:
    def refuse(message: str) -> UsageError:
        return UsageError("trial.reproducer", message)

    if request.reproducer is not None and request.frozen_only:
        raise refuse("--reproducer and --frozen-only each choose the command that decides. Give one of them.")
    if request.reproducer is None:
        if request.attach or request.timeout is not None:
            raise refuse("--attach and --timeout go with --reproducer. The frozen commands run as they were frozen.")
        return None, {}
    command, verification = valid_text(request.reproducer), prior.frozen.settings.verification
    if not command.strip() or "\0" in command:
        raise refuse("--reproducer is blank, or holds a NUL. Give a shell command.")
    timeout = request.timeout if request.timeout is not None else verification.timeout if verification else TIMEOUT
    check_timeout(timeout, "trial.reproducer")
    beside = (paths.below(paths.layout(prior.frozen).cwd, path) for path in paths.files(prior.frozen))
    taken = {path.partition("/")[0] for path in beside if path}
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


def _with_answers_reproducer(frozen: Frozen, finding: Finding) -> Trial:
    given = answered(frozen, finding) if frozen.rules > 1 else None
    trial = trials.of(frozen.rules, frozen, finding, given)
    try:
        _ = trial.steps
    except Mismatch as error:
        log.warning("%s is tried without its reproducer. %s", finding.id, error)
        return trials.of(frozen.rules, frozen, finding)
    return trial


def open_start(
    writer: Writer,
    prior: OpenPrior,
    subject: Signed[Receipt],
    trial: Trial,
    request: Request,
    retest: str | None = None,
) -> Attempt:
    """Commit the start. A retest's reproducer has its files in the start of the trial that it repeats."""
    receipt = whole_receipt(writer.store, subject)
    plan = TrialPlan(
        subject=subject.sha256,
        run=receipt.run,
        finding=trial.finding.id,
        rules=trial.rules,
        sandbox=base.named(request.setup.sandbox),
        frozen=trial.reproducer is None,
        reproducer=trial.reproducer,
        copies=trial.copies,
        retest=retest,
    )
    kept = {} if retest else {attachment_name(number): it for number, it in enumerate(trial.attached.values(), 1)}
    return Attempt.open(
        writer, prior, request.witnesses, kind="trial", sessions=receipt.sessions, trial=plan, evidence=kept
    )
