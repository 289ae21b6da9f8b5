"""Registering a study from its plan and, if it has one, its log's policy."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field, TypeAdapter

from ledger import agents, documents
from ledger.core.errors import LedgerError, UsageError, suggestion
from ledger.core.format import limits, sshsig
from ledger.core.format.base import Model, Result, Text, sha256
from ledger.core.format.prior import Settings, Site
from ledger.core.format.runtime import AgentSpec
from ledger.core.format.sigsum import NO_QUORUM
from ledger.core.format.study import CRITERION, Arm, Arms, Attempts, Criterion, Name, Study, StudyLog, Success
from ledger.core.protocols.decoders import given, same
from ledger.runs import priors
from ledger.store import copies, files
from ledger.store.policy import read_log_policy
from ledger.store.records import OpenPrior, prior_name
from ledger.store.writer import Writer
from ledger.studies import recording

log = logging.getLogger("ledger")


class PlanFile(Model):
    editor_schema: str | None = Field(default=None, alias="$schema")
    prior: Text
    attempts: Attempts
    arms: Arms
    success: Success


def read_plan(path: Path) -> PlanFile:
    fields = documents.load(files.read_input(path, limits.DRAFT_BYTES, "plan"), path.name, "plan")
    if "agent" in fields:
        message = "an agent belongs to one arm. Write its table as [arms.agent], below that arm's [[arms]]."
        raise UsageError("plan.unknown_key", f"{path.name}: {message}")
    return documents.validate(PlanFile, fields, path.name, "plan")


@dataclass(frozen=True)
class StudyRegistered(Result):
    """`logged` is None for a study without a log, and false if the log failed after the plan was committed."""

    name: str
    sha256: str
    path: str
    commit: str
    prior_sha256: str
    attempts: int
    arms: list[str]
    logged: bool | None

    def __bool__(self) -> bool:
        return self.exit_code == 0

    @property
    def exit_code(self) -> int:
        return 3 if self.logged is False else 0


def register(writer: Writer, file: Path, policy_file: Path | None) -> StudyRegistered:
    plan, name = read_plan(file), _name(file)
    prior = priors.open_for_run(writer, plan.prior)
    _check(writer, file, plan, prior)
    criterion = Criterion(salt=os.urandom(32).hex(), success=plan.success).encode()
    commitment = sha256(criterion)
    private = {CRITERION: criterion}
    fixed = None
    if policy_file is not None:
        fixed, private[recording.SUBMIT_KEY] = _fix_log(writer, policy_file, commitment)
    with writer.recording():
        if any(item.record.name == name for item in writer.store.dated(Study)):
            raise UsageError(
                "study.exists",
                f'The study "{name}" is registered, and a plan cannot be changed. For another study, rename the file.',
            )
        if priors.commit_of(writer.repo, prior.signed, writer.repo.head()) is None:
            raise UsageError("prior.not_committed", "The prior is not committed on this branch. Freeze it again.")
        writer.store.vault.keep(
            {recording.private_path(commitment, key): data for key, data in private.items()}, writer.repo.top
        )
        new = writer.sign(
            Study,
            sealed=prior.sealed,
            name=name,
            prior_sha256=prior.signed.sha256,
            attempts=plan.attempts,
            arms=plan.arms,
            criterion_sha256=commitment,
            log=fixed,
        )
        commit = writer.record(f"Register the study {name}", new)
    if file.resolve().is_relative_to(writer.repo.top) and plan.success.site:
        log.warning("An agent could read the criterion in %s. The study no longer needs it: move it away.", file)
    logged = None if fixed is None else _logged(writer, recording.OpenStudy(writer.store, new))
    arms = [arm.name for arm in plan.arms]
    return StudyRegistered(name, new.sha256, new.path, commit, prior.signed.sha256, plan.attempts, arms, logged)


def _name(file: Path) -> str:
    try:
        return TypeAdapter[str](Name).validate_python(prior_name(file.stem))
    except ValueError:
        message = "A study is named by its file, in up to 100 characters with no space at either end. Rename the file."
        raise UsageError("plan.invalid", message) from None


def _check(writer: Writer, file: Path, plan: PlanFile, prior: OpenPrior) -> None:
    """Refuse a plan that no run could keep, or that none could succeed in."""
    settings = prior.frozen.settings
    faults = [_arm_fault(arm, settings) for arm in plan.arms]
    if plan.success.site:
        faults.append(_site_fault(writer, plan.success.site, prior))
    if plan.success.trial and not settings.verification:
        faults.append("success is a trial, and the prior freezes no [verification] command. Add one, and freeze again.")
    if fault := next(filter(None, faults), None):
        raise UsageError("plan.invalid", f"{file.name}: {fault}")
    if plan.success.review and not settings.reviewers:
        log.warning("The prior names no reviewers, so a review will count only for readers who trust its key.")
    if settings.limits.corrections:
        log.warning("The prior allows corrections. A study makes none: the first answer decides each slot.")


def _arm_fault(arm: Arm, settings: Settings) -> str | None:
    frozen, own = given(settings.agent or AgentSpec()), given(arm.agent or AgentSpec())
    for name, value in own.items():
        if not same(frozen.get(name, value), value):
            return f'the arm "{arm.name}" sets agent.{name}, and the prior freezes another value for it.'
    if os.path.isabs(own.get("model", "")):
        return f'the model of the arm "{arm.name}" is a path on this machine, and the plan is public. Give it a name.'
    agents.check_spec(AgentSpec(**frozen | own), settings.presentation)
    return None


def _site_fault(writer: Writer, site: Site, prior: OpenPrior) -> str | None:
    frozen, quote = prior.frozen, site.exact_bytes.encode()
    if site.path not in frozen.files:
        return f"success.site.path is not a file of the prior's corpus.{suggestion(site.path, frozen.files)}"
    read = copies.reader(writer.repo, prior, copies.folder_of(writer.repo, prior))
    try:
        data = read(frozen.files[site.path])
    except LookupError:
        return f"the frozen bytes of {site.path} are not at hand. If it has changed, freeze the prior again."
    if quote not in data:
        ends = " That file ends its lines with \\r\\n." if quote.replace(b"\n", b"\r\n") in data else ""
        return f"success.site.exact_bytes does not occur in {site.path} as it was frozen.{ends}"
    if data.find(quote) != data.rfind(quote):
        return f"success.site.exact_bytes occurs more than once in {site.path}. Give more of the text around it."
    return None


def _fix_log(writer: Writer, policy_file: Path, commitment: str) -> tuple[StudyLog, bytes]:
    """Return what the plan says of the log, and the seed of the submit key."""
    policy = read_log_policy(policy_file)
    if not writer.signer.public_key.startswith(f"{sshsig.KEY_TYPE} "):
        raise UsageError("log.key_type", "Sigsum takes only Ed25519 keys. Register the study with one.")
    key = next((key for key, url in policy.logs.items() if url), next(iter(policy.logs)))
    _, head = recording.connect(key, policy, submitting=True).head()
    if len(policy.logs) > 1:
        log.warning("The policy names several logs, and a study has one: %s.", policy.logs[key])
    if policy.quorum == NO_QUORUM:
        log.warning("The policy asks for no witness, so the log could show each reader another history.")
    submit = recording.derive_submit_key(writer.signer, commitment)
    keys = [bytes(submit.verify_key).hex()]
    fixed = StudyLog(policy=policy.text(key), submit_keys=keys, tree_size=head.size, tree_root=head.root.hex())
    return fixed, bytes(submit)


def _logged(writer: Writer, study: recording.OpenStudy) -> bool:
    try:
        study.prove(writer, study.signed)
    except LedgerError as error:
        log.warning("%s The plan is committed, and `ledger study run` logs it before anything else.", error.message)
        return False
    return True
