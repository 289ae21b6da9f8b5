"""One attempt, from its committed start to its committed receipt. Runs and trials both go through here."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from ledger.core.errors import LedgerError, RecordingError, UsageError
from ledger.core.format import layout, strictjson
from ledger.core.format.base import sha256
from ledger.core.format.challenge import CLAIM, ChallengePlan
from ledger.core.format.prior import Frozen
from ledger.core.format.receipt import Corrected, Execution, Failure, Session
from ledger.core.format.records import Kind, Receipt, Start
from ledger.core.format.runtime import AgentPlan
from ledger.core.format.study import Slot
from ledger.core.format.trial import TrialPlan
from ledger.core.protocols.conclusion import narrowed, with_results
from ledger.core.protocols.prompt import own_files
from ledger.core.protocols.versions import NEWEST_GAPS
from ledger.options import Remote, Witnesses
from ledger.runs import agent_inputs, priors, receipts
from ledger.runs.interrupts import Interrupted, Interrupts
from ledger.runs.results import RunResult
from ledger.store import copies
from ledger.store.journal import Change
from ledger.store.publish import pinned, publish
from ledger.store.records import OpenPrior, RecordStore, Signed
from ledger.store.repository import Repository
from ledger.store.secrets.masking import Masker
from ledger.store.spool import Spool
from ledger.store.vault import Material, Withheld
from ledger.store.writer import Writer, now, valid_text

if TYPE_CHECKING:
    from ledger.core.format.trial import Isolation
    from ledger.core.protocols.challenge.answer import Answer
    from ledger.core.protocols.trials.plan import Trial
    from ledger.core.protocols.trials.tasks import Exit

log = logging.getLogger("ledger")


# It adds the evidence of the steps to the receipt's fields, and returns their exits. None if they could not be run.
CounterTester = Callable[["Attempt", "Trial", dict[str, Any]], "tuple[list[Exit], Isolation] | None"]


@dataclass(frozen=True)
class Assignment:
    """A run on one part of its prior, or on one finding. `prior` is narrowed to that.

    `copies` lends the agent the frozen code, whatever the checkout has become.
    """

    prior: OpenPrior
    copies: agent_inputs.Copies
    part: int | None = None
    challenge: ChallengePlan | None = None
    counter_tester: CounterTester | None = None

    def start_fields(self) -> dict[str, Any]:
        frozen = self.prior.frozen
        return {
            "kind": "challenge" if self.challenge else "judgment",
            "part": self.part,
            "challenge": self.challenge,
            "prompt_sha256": sha256(self.prior.prompt),
            "evidence": {CLAIM: strictjson.dumps(frozen.challenged.to_json())} if frozen.challenged else {},
            "corpus": {file.sha256: frozen.read(file) for file in own_files(frozen)},
        }


class Enrolment(Protocol):
    """A run's place in a study."""

    def take(self) -> Slot:
        """It is called under the lock with which the start is committed."""

    def witness(self, writer: Writer, item: Signed[Any]) -> str | None:
        """Log a start or a receipt. Return why the agent may not be launched."""


class Attempt:
    """`start` is the whole start, and `start_sha256` the hash of the one published.

    If `refusal` is set, nothing may be launched: pass it to `end`. `closed_with` are the fields of the receipt,
    unsealed, once it is signed.
    """

    def __init__(self, writer: Writer, prior: OpenPrior, start: Start, start_sha256: str, witnesses: Witnesses) -> None:
        self.writer = writer
        self.prior = prior
        self.start = start
        self.start_sha256 = start_sha256
        self.remote, self.timestamp = witnesses.remote, witnesses.timestamp
        self.enrolment: Enrolment | None = None
        self.spool = Spool(writer.repo, start.run)
        self.refusal: Failure | None = None
        self.closed_with: dict[str, Any] = {}
        # Runs a challenger's counter-test. A process that only finds the run ended has none.
        self.counter_tester: CounterTester | None = None
        self.read_original: agent_inputs.Read | None = None
        self.lending = ExitStack()  # of the copy, while the caller drives the agent
        self._unpublished = False
        self._signed = False

    @classmethod
    def open(
        cls,
        writer: Writer,
        prior: OpenPrior,
        witnesses: Witnesses,
        *,
        kind: Kind = "judgment",
        timeout: float | None = None,
        sessions: Sequence[Session] = (),
        agent: AgentPlan | None = None,
        model: str | None = None,
        trial: TrialPlan | None = None,
        evidence: Mapping[str, bytes] | None = None,
        corrects: Corrected | None = None,
        enrolment: Enrolment | None = None,
        assignment: Assignment | None = None,
    ) -> "Attempt":
        """Sign and commit a start."""
        repo, item = writer.repo, prior.signed
        remote = witnesses.remote and pinned(repo, witnesses.remote)
        own: dict[str, Any] = assignment.start_fields() if assignment else {"kind": kind, "evidence": evidence}
        with writer.recording():
            head, created = repo.head(), now()
            commit = priors.commit_of(repo, item, head)
            successors = [it for it in writer.store.priors(item.record.name) if item.sha256 in it.record.predecessors]
            run = f"{re.sub('[-:]', '', created[:19]).replace('T', '-')}-{os.urandom(5).hex()}"
            after = [*([] if commit else [item.sha256]), *([corrects.receipt] if corrects else [])]
            new = writer.sign(
                Start,
                parents=sorted({*writer.heads(head), *after}),
                created=created,
                gaps=None if trial else NEWEST_GAPS,
                sealed=prior.sealed,
                run=run,
                prior_sha256=item.sha256,
                prior_commit=commit,
                superseded_by=sorted(successor.sha256 for successor in successors),
                timeout=timeout,
                sessions=list(sessions),
                agent=agent,
                named_model=model,
                trial=trial,
                slot=enrolment and enrolment.take(),
                corrects=corrects,
                **own,
            )
            self = cls(writer, prior, new.whole, new.sha256, witnesses)
            self.remote, self.enrolment = remote, enrolment
            self.counter_tester = assignment.counter_tester if assignment else None
            self.read_original = assignment.copies.read if assignment else None
            # Even a refused run names its prior, so that must go along, or no clone would verify.
            brought = new.files if commit else priors.uncommitted_files(writer, item) | new.files
            self._commit_start(Change(f"Start {self._label}", brought, base=head, opens=run))
        if successors and self.start.kind == "judgment":
            log.warning("This prior has been superseded, and the receipt will say so.")
        if repo.detached() and not remote:
            log.warning("HEAD is detached, so no branch holds this run. Keep it with `git switch -c NAME`, or push it.")
        if commit is None:
            message = "The prior was not committed before the run. It is now, so run again."
            self.refusal = Failure(code="prior.not_committed", message=message, party="operator")
            return self
        try:
            if error := self._witness(new, self.spool.commit):
                # Git's own words may name a private host, so they stay out of the receipt.
                log.warning("%s", error)
                message = "The start could not be published, so the agent was not launched."
                self.refusal = Failure(code="publish.failed", message=message, party="operator")
        except Interrupted as interruption:
            self.refusal = interruption.failure
        self._unpublished = self.refusal is not None
        return self

    def _commit_start(self, change: Change) -> None:
        try:
            self._create_spool(detached=False)
            self.writer.commit(change)
        except BaseException as error:
            try:
                if any(note["opens"] == self.start.run for _, note in self.writer.journal.pending(self.writer.ledger)):
                    why = str(error).partition("\n")[0] or type(error).__name__
                    message = f"The start could not be committed: {why}"
                    self.save_ending(Failure(code="start.not_committed", message=message, party="ledger"))
                elif not self.spool.commit:
                    self.spool.remove()
            finally:
                self.spool.release()
            raise

    def _create_spool(self, *, detached: bool) -> None:
        remote = self.remote
        self.spool.create(
            {
                "ledger": self.writer.ledger,
                "detached": detached,
                "secrets": self.writer.masker(prior=self.prior).fingerprints(),
                # A URL may hold a password, so it is not kept.
                "remote": remote and vars(remote) | ({"name": None} if "@" in remote.name else {}),
            }
        )

    def detach(self) -> None:
        """Let the run outlive this process: from now on `recover` leaves it open."""
        self.spool.save_state((self.spool.state or {}) | {"detached": True})
        self.spool.release()

    def remember_secrets(self) -> None:
        """Add this environment's secrets to the start's, for whoever comes to write the receipt."""
        self.__dict__.pop("masker", None)
        self.spool.save("secrets.json", {"secrets": self.masker.fingerprints()})

    @classmethod
    def resume(cls, writer: Writer, run: str, witnesses: Witnesses | None = None) -> "Attempt":
        """Take up a run that another process started, here or elsewhere. Call it while recording."""
        store, spool = writer.store, Spool(writer.repo, run)
        if spool.commit and not (writer.repo.root / layout.start_path(run)).exists():
            writer.commit(Change(f"Bring along the start of run {run}", base=spool.commit))
        item = store.record(layout.start_path(run), Start)
        priors = store.prior_by_hash(item.record.prior_sha256) if item else []
        if item is None or not priors:
            raise UsageError("run.unknown", f"The start or the prior of run {run} is missing. Run `ledger verify`.")
        state = spool.state
        prior, start = store.open_prior(priors[0]), store.whole(item)
        claim = store.evidence(item.path, start, CLAIM) if start.challenge else None
        prior = replace(prior, frozen=narrowed(prior.frozen, start, claim))
        self = cls(writer, prior, start, item.sha256, witnesses or Witnesses())
        if state and (first := state["remote"]):
            if self.remote is None and first["name"]:
                self.remote = Remote(first["name"], first["branch"])
            elif self.remote and first["name"] in (None, self.remote.name):
                self.remote = replace(self.remote, branch=self.remote.branch or first["branch"])
        if state is None:
            self.spool.remove()
            self._create_spool(detached=True)
            self.spool.mark_committed(writer.repo.head())
        return self

    @property
    def _label(self) -> str:
        return f"{'run' if self.start.kind == 'judgment' else self.start.kind} {self.start.run}"

    @cached_property
    def masker(self) -> Masker:
        state = self.spool.state or {}
        folders = {Path(state["scratch"]): "<scratch>"} if state else {}
        fingerprints = (self.spool.load("secrets.json") or state).get("secrets", ())
        return self.writer.masker(folders, fingerprints=fingerprints, prior=self.prior)

    def note_exposure(self) -> None:
        """Call it before a program is launched that can read the key. Whoever writes the receipt then says so."""
        if not self.key_exposed:
            log.warning("The signing key cannot be hidden from the agent on this system. The receipt will say so.")
            self.spool.put("exposed", b"1")

    @property
    def key_exposed(self) -> bool:
        return self.spool.read("exposed") is not None

    def save_ending(self, stop: Failure | None, **execution: int | str | None) -> None:
        self.spool.save("ended.json", {"stop": stop and stop.to_json(), "execution": execution})

    def end(self, stop: Failure | None, **execution: int | str | None) -> RunResult:
        """Write the receipt from what is spooled. If that fails, the next command writes it."""
        try:
            self.save_ending(stop, **execution)
            return self.conclude()
        finally:
            self.spool.release()

    @cached_property
    def _original(self) -> agent_inputs.Read:
        repo = self.writer.repo
        elsewhere = copies.originals(repo, self.prior, copies.folder_of(repo, self.prior))
        elsewhere = self.read_original or elsewhere
        return agent_inputs.originals(self.spool, self.prior.frozen, elsewhere)

    def frozen(self) -> Frozen:
        """Return the prior's content, with its files as they were when the run began."""
        return replace(self.prior.frozen, read=lambda file: file.presented(self._original(file)) or b"")

    def conclude(self, ending: Mapping[str, Any] | None = None, *, keep_spool: bool = False) -> RunResult:
        """Write the receipt for the spooled ending, or for `ending`. The caller releases the spool."""
        ending = ending or self.spool.load("ended.json") or {}
        stop = Failure.model_validate(ending["stop"]) if ending["stop"] else None
        execution = Execution(stopped=stop is not None, key_exposed=self.key_exposed, **ending["execution"])
        frozen = self.frozen()
        try:
            kept = receipts.Kept(self.masker, frozen, self._original, masks=self.prior.whole.format > 2)
            fields = receipts.build(self.prior.whole, self.start, self.spool, kept, execution, stop)
            if answer := fields.pop("challenged", None):
                self._settle(answer, kept, fields)
            return self._close(fields, keep_spool)
        except Exception as error:
            # Trying again would end the same way, so the run is recorded as failed, with the answer unjudged.
            lasting = (
                error.code == "file.too_large" if isinstance(error, LedgerError) else not isinstance(error, OSError)
            )
            if stop or self._signed or not lasting:
                raise
            message = f"The answer could not be judged and recorded: {type(error).__name__}: {error}"
        stop = Failure(code="ledger.error", message=valid_text(message), party="ledger")
        return self.conclude({**ending, "stop": stop.to_json()}, keep_spool=keep_spool)

    def _settle(self, answer: "Answer", kept: receipts.Kept, fields: dict[str, Any]) -> None:
        """Add a challenge's report to the fields of its receipt."""
        from ledger.core.protocols.challenge import material, result

        same = material.same_model(self.start, fields["runtime"], fields.get("named_model"))
        trial, ran = None if kept.withheld else result.counter_trial(kept.frozen, answer), None
        if trial and self.counter_tester:
            ran = self.counter_tester(self, trial, fields)
        report = result.report(kept.frozen, answer, same, *(ran or ([], None)), prompt_unread=fields["prompt_unread"])
        fields["challenge"] = report.concealed() if report and kept.withheld else report

    def close(self, *, keep_spool: bool = False, **fields: Any) -> RunResult:
        """Sign and commit the receipt. `fields` are `Receipt`'s, and `evidence` and `corpus` as for `make`."""
        try:
            return self._close(fields, keep_spool)
        finally:
            self.spool.release()

    def _close(self, fields: dict[str, Any], keep_spool: bool) -> RunResult:
        writer, start = self.writer, self.start
        defaults = {
            "run": start.run,
            "kind": start.kind,
            "prior_sha256": start.prior_sha256,
            "prior_commit": start.prior_commit,
            "corpus_sha256": self.prior.whole.corpus_sha256,
            "prompt_sha256": start.prompt_sha256 or self.prior.whole.prompt_sha256,
            "sessions": start.sessions,
            "corrects": start.corrects,
            **dict.fromkeys(("failure", "response_sha256", "runtime", "trial")),
            **{name: [] for name in ("unwrapped", "violations", "findings", "not_retained")},
        }
        state, aside, results = self.spool.state, fields.pop("withheld", Material()), fields.pop("derived", None)
        with writer.journal.locked():
            new = writer.sign(Receipt, parents=[self.start_sha256], sealed=self.prior.sealed, **defaults | fields)
            if aside.files:
                self._set_aside(aside, new.sha256)
            self._signed, self.closed_with = True, fields
            try:
                label = it.result if (it := new.record.trial or new.record.challenge) else new.record.outcome
                closes = None if keep_spool else start.run
                change = Change(f"Record {self._label}: {label}", new.files, base=self.spool.commit, closes=closes)
                if closes:
                    self.spool.make_room()
                commit = writer.commit(change)
            finally:
                self.spool.release()
        published = self._publish_receipt(new, commit, followed=bool(state and state["remote"]))
        record = with_results(new.record, None, None, None)
        if results and not self.prior.sealed:
            record = record.model_copy(update={"findings": results})
        cost = new.whole.runtime.usage.cost_usd if new.whole.runtime and new.whole.runtime.usage else None
        withheld = sorted(aside.variables)
        return RunResult(start.run, record.outcome, new.sha256, new.path, commit, published, record, withheld, cost)

    def _set_aside(self, material: Material, receipt: str) -> None:
        run = self.start.run
        folder = Withheld(self.writer.repo, self.writer.store.vault, run, receipt).keep(material)
        log.warning(
            "%s holds the value of %s, so it is not published, and `verify` will say `incomplete`. It is kept in %s. "
            "If that value is no secret: ledger disclose %s",
            "The agent's output" if material.files.keys() & {layout.RESPONSE, layout.TRACE} else "A cited file",
            " and of ".join(sorted(material.variables)),
            folder,
            run,
        )

    def _publish_receipt(self, item: Signed[Receipt], commit: str, *, followed: bool) -> bool | None:
        """`followed` says that the run began with a remote."""
        remote = self.remote
        if self._unpublished:
            return None if remote is None else False
        if remote and followed:  # whatever is checked out by now is not what the user agreed to push
            self.remote = replace(remote, everything=False)
        try:
            error = self._witness(item, commit, quiet=followed)
        except Interrupted:
            error = "Interrupted." if remote else None
        if error:
            log.warning("%s\nThe receipt is committed here. Push it with `ledger publish`.", error)
        return None if remote is None else not error

    def _witness(self, item: Signed[Any], commit: str | None, *, quiet: bool = False) -> str | None:
        """Log, stamp and publish a record. Return why it could not be published; a missing stamp is only a warning."""
        repo = self.writer.repo
        if self.enrolment and (refusal := self.enrolment.witness(self.writer, item)):
            return refusal
        if self.timestamp:
            from ledger.runs import stamp

            stamp.after(self.writer, item, self.timestamp)
        if self.enrolment or self.timestamp:
            head = repo.head()
            if repo.committed(head, item.path):  # else the branch has changed again
                commit = head
        try:
            if self.remote:
                # The signal that ended a run must not also keep its receipt from the remote.
                with Interrupts.waiting(earlier=isinstance(item.record, Start)):
                    publish(repo, self.remote, commit, quiet=quiet)
        except RecordingError as error:
            return error.message
        return None


def find_run(store: RecordStore, repo: Repository, reference: str) -> str:
    """Return a run's id. One that is in flight here is found although this branch lacks it."""
    if any(spool.run == reference and spool.commit for spool in Spool.all(repo)):
        return reference
    return store.find_run(reference).record.run


def settle(writer: Writer) -> None:
    """Finish what an earlier command could not: commit pending changes, and write the receipts of ended runs.

    What still cannot be done is only a warning, since the caller may have an answer of its own to keep.
    """
    spools = [spool for spool in Spool.all(writer.repo) if spool.read("ended.json")]
    if not spools and not writer.journal.pending(writer.ledger):
        return
    try:
        with writer.journal.locked(), unpublished_receipts(writer.repo), writer.recording():
            for spool in spools:
                state = spool.state
                if state and state["ledger"] == writer.ledger and spool.commit and spool.claim():
                    _settle_run(writer, spool)
    except LedgerError as error:
        log.warning("An earlier record is still waiting to be committed. %s", error.message.partition("\n")[0])


def _settle_run(writer: Writer, spool: Spool) -> None:
    try:
        if (result := close_ended(writer, spool.run)) is not None:
            log.warning("Wrote the receipt of run %s, which had ended: %s.", spool.run, result.outcome)
    finally:
        spool.release()


def close_ended(writer: Writer, run: str) -> RunResult | None:
    """Write the receipt of a run that has ended, or warn that it cannot be written yet."""
    try:
        attempt = Attempt.resume(writer, run)
        attempt.remote = None
        return attempt.conclude()
    except UsageError as error:
        log.warning("Run %s has ended, but its receipt must wait: %s", run, error)
        return None


@contextmanager
def unpublished_receipts(repo: Repository) -> Iterator[None]:
    """Say which runs are closed in the block although their remote still shows them as open. Hold the lock."""
    spools = [spool for spool in Spool.all(repo) if (spool.state or {}).get("remote")]
    yield
    for spool in spools:
        if spool.state is None:
            log.warning("Run %s was begun with --publish. Push its receipt with `ledger publish`.", spool.run)
