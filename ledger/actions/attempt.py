"""One attempt, from its committed start to its committed receipt. Runs and trials both go through here."""

import logging
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ledger.actions import lineage, receipts, whereabouts, workbench
from ledger.actions.results import RunResult
from ledger.actions.shelf import OpenPrior, Signed
from ledger.actions.writer import Writer, now
from ledger.format import layout
from ledger.format.errors import RecordingError, UsageError
from ledger.format.receipt import Execution, Failure, Session
from ledger.format.records import Kind, Receipt, Start
from ledger.format.runtime import AgentPlan
from ledger.format.trial import TrialPlan
from ledger.store.journal import Change
from ledger.store.publish import Remote, publish
from ledger.store.secrets import Masker
from ledger.store.spool import Spool

log = logging.getLogger("ledger")


@dataclass(frozen=True)
class Witnesses:
    """Others who get the start before the launch, and the receipt after it: a git remote, a timestamp authority."""

    remote: Remote | None = None
    timestamp: str | None = None


class Attempt:
    """`start` is the whole start, and `start_sha256` the hash of the one published.

    If `refusal` is set, nothing may be launched: pass it to `end`.
    """

    def __init__(self, writer: Writer, prior: OpenPrior, start: Start, start_sha256: str, witnesses: Witnesses) -> None:
        self.writer = writer
        self.prior = prior
        self.start = start
        self.start_sha256 = start_sha256
        self.witnesses = witnesses
        self.spool = Spool(writer.place, start.run)
        self.refusal: Failure | None = None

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
        trial: TrialPlan | None = None,
        evidence: Mapping[str, bytes] | None = None,
        detached: bool = False,
    ) -> "Attempt":
        """Sign and commit a start. A `detached` run outlives this process, so `recover` leaves it open."""
        place, item = writer.place, prior.signed
        if witnesses.timestamp:
            from ledger.actions import stamp

            stamp.prepare(witnesses.timestamp)
        with writer.recording():
            head, created = place.head(), now()
            commit = lineage.commit_of(place, item, head)
            successors = [it for it in writer.shelf.priors(item.record.name) if item.sha256 in it.record.predecessors]
            run = f"{re.sub('[-:]', '', created[:19]).replace('T', '-')}-{os.urandom(5).hex()}"
            new = writer.sign(
                Start,
                parents=writer.heads(head) if commit else sorted({*writer.heads(head), item.sha256}),
                created=created,
                sealed=prior.sealed,
                evidence=evidence,
                run=run,
                kind=kind,
                prior_sha256=item.sha256,
                prior_commit=commit,
                superseded_by=sorted(successor.sha256 for successor in successors),
                timeout=timeout,
                sessions=list(sessions),
                agent=agent,
                trial=trial,
            )
            self = cls(writer, prior, new.whole, new.sha256, witnesses)
            # Even a refused run names its prior, so that must go along, or no clone would verify.
            files = new.files if commit else lineage.uncommitted_files(writer, item) | new.files
            self._commit_start(Change(f"Start {self._label}", files, base=head, opens=run), detached)
        if successors and kind == "judgment":
            log.warning("This prior has been superseded, and the receipt will say so.")
        if commit is None:
            message = "The prior was not committed before the run. It is now, so run again."
            self.refusal = Failure(code="prior.not_committed", message=message, party="operator")
        elif error := self._witness(new):
            self.refusal = Failure(code="publish.failed", message=error, party="operator")
        return self

    def _commit_start(self, change: Change, detached: bool) -> None:
        self._create_spool(detached)
        try:
            self.writer.commit(change)
        except (RecordingError, OSError) as error:
            try:
                if any(note["opens"] == self.start.run for _, note in self.writer.journal.pending(self.writer.ledger)):
                    message = f"The start could not be committed: {str(error).splitlines()[0]}"
                    self._save_ending(Failure(code="start.not_committed", message=message, party="ledger"))
            finally:
                self.spool.release()
            raise

    def _create_spool(self, detached: bool) -> None:
        remote = self.witnesses.remote
        self.spool.create(
            {
                "ledger": self.writer.ledger,
                "detached": detached,
                "secrets": self.writer.masker(public=self.prior.prompt).remember(),
                # Only a run's own `finish` goes back to these. A URL may hold a password, so it is not kept.
                "remote": vars(remote) if detached and remote and "@" not in remote.name else None,
            }
        )

    @classmethod
    def resume(cls, writer: Writer, run: str, witnesses: Witnesses | None = None) -> "Attempt":
        """Take up a run that another process started, here or elsewhere. Call it while recording."""
        shelf, spool = writer.shelf, Spool(writer.place, run)
        if spool.commit and not (writer.place.root / layout.start_path(run)).exists():
            writer.commit(Change(f"Bring along the start of run {run}", base=spool.commit))
        item = shelf.record(layout.start_path(run), Start)
        priors = shelf.prior_by_hash(item.record.prior_sha256) if item else []
        if item is None or not priors:
            raise UsageError("run.unknown", f"The start or the prior of run {run} is missing. Run `ledger verify`.")
        state = spool.load("state.json")
        witnesses = witnesses or Witnesses()
        if state and state["remote"] and not witnesses.remote:
            witnesses = replace(witnesses, remote=Remote(**state["remote"]))
        self = cls(writer, shelf.open_prior(priors[0]), shelf.whole(item), item.sha256, witnesses)
        if state is None:
            self.spool.remove()
            self._create_spool(detached=True)
            self.spool.mark_committed(writer.place.head())
        return self

    @property
    def _label(self) -> str:
        return f"{'trial' if self.start.kind == 'trial' else 'run'} {self.start.run}"

    @cached_property
    def masker(self) -> Masker:
        state = self.spool.load("state.json") or {}
        folders = {Path(state["scratch"]): "<scratch>"} if state else {}
        return self.writer.masker(folders, remembered=state.get("secrets", ()), public=self.prior.prompt)

    def _save_ending(self, stop: Failure | None, **execution: int | None) -> None:
        self.spool.save("ended.json", {"stop": stop and stop.to_json(), "execution": execution})

    def end(self, stop: Failure | None, **execution: int | None) -> RunResult:
        """Write the receipt from what is spooled. If that fails, the next command writes it."""
        try:
            self._save_ending(stop, **execution)
            return self.conclude()
        finally:
            self.spool.release()

    def conclude(self, ending: Mapping[str, Any] | None = None, *, keep_spool: bool = False) -> RunResult:
        ending = ending or self.spool.load("ended.json") or {}
        stop = Failure.model_validate(ending["stop"]) if ending["stop"] else None
        execution = Execution(stopped=stop is not None, **ending["execution"])
        place = self.writer.place
        elsewhere = whereabouts.reader(place, self.prior, whereabouts.folder_of(place, self.prior))
        frozen = replace(self.prior.frozen, read=workbench.frozen_reader(self.spool, self.prior.frozen, elsewhere))
        fields = receipts.build(self.prior.whole, frozen, self.start, self.spool, self.masker, execution, stop)
        return self.close(keep_spool=keep_spool, **fields)

    def close(self, *, keep_spool: bool = False, **fields: Any) -> RunResult:
        """Sign and commit the receipt. `fields` are `Receipt`'s, and `evidence` and `corpus` as for `make`."""
        writer, start = self.writer, self.start
        defaults = {
            "run": start.run,
            "kind": start.kind,
            "prior_sha256": start.prior_sha256,
            "prior_commit": start.prior_commit,
            "corpus_sha256": self.prior.whole.corpus_sha256,
            "prompt_sha256": self.prior.whole.prompt_sha256,
            "sessions": start.sessions,
            **dict.fromkeys(("failure", "response_sha256", "runtime", "trial")),
            **{name: [] for name in ("unwrapped", "violations", "findings", "not_retained")},
        }
        try:
            with writer.journal.locked():
                new = writer.sign(Receipt, parents=[self.start_sha256], sealed=self.prior.sealed, **defaults | fields)
                label = new.record.trial.result if new.record.trial else new.record.outcome
                closes = None if keep_spool else start.run
                change = Change(f"Record {self._label}: {label}", new.files, base=self.spool.commit, closes=closes)
                commit = writer.commit(change)
        finally:
            self.spool.release()
        refused = self.refusal is not None and self.refusal.code == "publish.failed"
        if not refused and (error := self._witness(new)):
            log.warning("%s\nThe receipt is committed here. Push it with `ledger publish`.", error)
            refused = True
        published = None if self.witnesses.remote is None else not refused
        return RunResult(start.run, new.record.outcome, new.sha256, new.path, commit, published, new.record)

    def _witness(self, item: Signed[Any]) -> str | None:
        """Stamp and publish a record. Return why it could not be published; a missing stamp is only a warning."""
        if self.witnesses.timestamp:
            from ledger.actions import stamp

            stamp.after(self.writer, item, self.witnesses.timestamp)
        try:
            if self.witnesses.remote:
                publish(self.writer.place, self.witnesses.remote)
        except RecordingError as error:
            return error.message
        return None


def settle(writer: Writer) -> list[RunResult]:
    """Finish what an earlier command could not: commit pending changes, and write the receipts of ended runs."""
    ended = [spool for spool in Spool.all(writer.place) if (spool.folder / "ended.json").exists()]
    if not ended and not writer.journal.pending(writer.ledger):
        return []
    results = []
    with writer.recording():
        for spool in ended:
            state = spool.load("state.json")
            if state and state["ledger"] == writer.ledger and spool.commit and spool.claim():
                try:
                    attempt = Attempt.resume(writer, spool.run)
                    attempt.witnesses = Witnesses()
                    results.append(attempt.conclude())
                    log.warning("Wrote the receipt of run %s, which had ended: %s.", spool.run, results[-1].outcome)
                except UsageError as error:
                    log.warning("Run %s has ended, but its receipt must wait: %s", spool.run, error)
                finally:
                    spool.release()
    return results
