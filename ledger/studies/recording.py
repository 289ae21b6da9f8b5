"""A study as its recorder sees it: which slots are taken, and which of its records are in its log."""

import logging
import os
import re
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from nacl.signing import SigningKey

from ledger.core.errors import LedgerError, UsageError, suggestion
from ledger.core.format import layout, sshsig
from ledger.core.format.base import sha256
from ledger.core.format.records import Start
from ledger.core.format.sigsum import LogPolicy
from ledger.core.format.study import PROOF, LogProof, Slot, Study, StudyClose
from ledger.runs.interrupts import Interrupts
from ledger.store import files
from ledger.store.keys.signer import Signer
from ledger.store.records import RecordStore, Signed, prior_name
from ledger.store.writer import Writer

if TYPE_CHECKING:
    from ledger.studies.log import LogClient

log = logging.getLogger("ledger")

SUBMIT_KEY = "submit.key"


def choose(reference: str, names: dict[str, str]) -> str:
    """Return the hash of the study with this name, or whose hash begins so. `names` maps hashes to names."""
    found = [id for id, name in names.items() if name == prior_name(reference)]
    found = found or [id for id in names if len(reference) >= 6 and id.startswith(reference.lower())]
    if len(found) == 1:
        return found[0]
    if found:
        hashes = ", ".join(id[:12] for id in sorted(found))
        raise UsageError("study.ambiguous", f'"{reference}" could be any of {hashes}. Name one by its hash.')
    advice = suggestion(reference, names.values()) or " `ledger study register FILE` makes one."
    raise UsageError("study.unknown", f'There is no study "{reference}".{advice}')


def private_path(criterion_sha256: str, name: str) -> str:
    """Return where in the vault a study's secret lies. The plan's own hash is not known when it is first kept."""
    return f"studies/{criterion_sha256[:12]}/{name}"


def derive_submit_key(signer: Signer, criterion_sha256: str) -> SigningKey:
    """Ed25519 signs deterministically, so any machine with the operator's key comes to the same fresh key."""
    secret = signer.sign_raw(b"evidence-ledger submit key\0" + criterion_sha256.encode())
    return SigningKey(bytes.fromhex(sha256(secret)))


def connect(key: bytes, policy: LogPolicy, *, submitting: bool = False) -> "LogClient":
    from ledger.network import is_http
    from ledger.studies.log import LogClient

    if not is_http(url := policy.logs.get(key) or "") or re.search("[@?#]", url):
        raise UsageError(
            "log.policy", f"The policy needs the line `log {key.hex()} URL`, with a plain http:// or https:// URL."
        )
    seconds = os.environ.get("LEDGER_LOG_SECONDS") or "60"
    if not re.fullmatch(r"[1-9][0-9]{0,4}", seconds):
        raise UsageError("log.setting", "LEDGER_LOG_SECONDS must be a whole number of seconds, from 1 to 99999.")
    token = os.environ.get("LEDGER_LOG_TOKEN", "").strip() if submitting else ""
    if token and not re.fullmatch(r"[!-~]+ [0-9a-fA-F]{128}", token):
        raise UsageError("log.setting", "LEDGER_LOG_TOKEN must be a domain, a space and 128 hexadecimal digits.")
    return LogClient(key, policy, int(seconds), token)


class OpenStudy:
    """`plan` is as it is published, which is all that a sealed one needs for its slots and its log."""

    def __init__(self, store: RecordStore, signed: Signed[Study]) -> None:
        self.store = store
        self.signed = signed
        self.plan = signed.record
        self._starts: dict[str, Signed[Start] | None] = {}

    @classmethod
    def find(cls, store: RecordStore, reference: str) -> "OpenStudy":
        plans = {item.sha256: item for item in store.dated(Study)}
        return cls(store, plans[choose(reference, {id: item.record.name for id, item in plans.items()})])

    def starts(self) -> list[Signed[Start]]:
        """Look again for the study's starts. Only those that mention it are parsed, and each only once."""
        id = self.signed.sha256
        for run in set(self.store.run_ids()) - self._starts.keys():
            path = layout.start_path(run)
            if (data := files.read_or_none(self.store.root / path)) is None:
                continue
            if id.encode() not in data:
                self._starts[run] = None
            elif item := self.store.record(path, Start):
                self._starts[run] = item if item.record.slot and item.record.slot.study_sha256 == id else None
        return [item for _, item in sorted(self._starts.items()) if item]

    def records(self) -> list[Signed[Any]]:
        """Return the plan, and each start followed by its receipts: all that belongs in the log."""
        found: list[Signed[Any]] = [self.signed]
        for start in self.starts():
            found += [start, *self.store.receipts(start.record.run)]
        return found

    def taken(self, arm: str) -> set[int]:
        return {slot.number for item in self.starts() if (slot := item.record.slot) and slot.arm == arm}

    def closes(self) -> list[Signed[StudyClose]]:
        return [item for item in self.store.dated(StudyClose) if item.record.subject == self.signed.sha256]

    def require_open(self) -> None:
        if self.closes():
            raise UsageError("study.closed", f'The study "{self.plan.name}" is closed, so no slot can be filled.')

    def unlogged(self) -> list[Signed[Any]]:
        proved = {item.record.subject for item in self.store.dated(LogProof)}
        return [item for item in self.records() if item.sha256 not in proved] if self.plan.log else []

    @cached_property
    def log(self) -> "LogClient":
        assert self.plan.log
        return connect(self.plan.log.key, self.plan.log.trust, submitting=True)

    def submit_key(self, signer: Signer) -> SigningKey:
        assert self.plan.log
        path = self.store.vault.folder / private_path(self.plan.criterion_sha256, SUBMIT_KEY)
        seed = files.read_or_none(path, 32) or b""
        key = SigningKey(seed) if len(seed) == 32 else derive_submit_key(signer, self.plan.criterion_sha256)
        if bytes(key.verify_key) not in self.plan.log.submitters:
            raise UsageError(
                "study.no_submit_key",
                f"This machine lacks the study's submit key. Sign with the key that registered it, or copy {path} "
                "from the machine that did.",
            )
        return key

    def prove(self, writer: Writer, item: Signed[Any]) -> None:
        """Log a committed record, and commit its proof. The log is asked outside the lock."""
        message = bytes.fromhex(item.sha256)
        if item is not self.signed:
            key = self.submit_key(writer.signer)
            public, sign = bytes(key.verify_key), lambda data: key.sign(data).signature
        elif writer.signer.public_key == self.plan.signer:
            public, sign = sshsig.key_blob(self.plan.signer)[-32:], writer.signer.sign_raw
        else:
            why = "The plan is not in the log yet, and only the key that registered it can put it there"
            raise UsageError("study.unlogged", f"{why}: `ledger study audit {self.plan.name}` with that key.")
        with Interrupts.waiting(earlier=isinstance(item.record, Start)):
            proof = self.log.submit(message, public, sign)
        with writer.recording():
            new = writer.sign(LogProof, subject=item.sha256, evidence={PROOF: proof})
            writer.record(f"Keep the log's proof for {item.record.type.lower()} {item.sha256[:12]}", new)

    def catch_up(self, writer: Writer) -> None:
        """Log what could not be logged at the time."""
        for item in self.unlogged():
            self.prove(writer, item)


class SlotTaken(Exception):
    """Another process was quicker."""


@dataclass(frozen=True)
class SlotEnrolment:
    """One run's place in a study."""

    study: OpenStudy
    arm: str
    number: int

    def take(self) -> Slot:
        """Call it under the lock with which the start is committed."""
        self.study.require_open()
        if self.number in self.study.taken(self.arm):
            raise SlotTaken
        return Slot(study_sha256=self.study.signed.sha256, arm=self.arm, number=self.number)

    def witness(self, writer: Writer, item: Signed[Any]) -> str | None:
        """Log a start or a receipt. Return why the agent may not be launched; a receipt can be logged later."""
        try:
            if self.study.plan.log:
                self.study.prove(writer, item)
        except LedgerError as error:
            if isinstance(item.record, Start):
                return error.message
            log.warning("%s The receipt is committed, and `ledger study audit` logs it later.", error.message)
        return None
