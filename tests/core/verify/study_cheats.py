"""The rows of docs/threat-model.md about studies. The log and its witnesses are a stand-in, `tests.sigsum.Tree`."""

import os
from types import SimpleNamespace

from nacl.signing import SigningKey

from ledger.core.format import sshsig
from ledger.core.format.base import sha256
from ledger.core.format.prior import Site
from ledger.core.format.runtime import AgentPlan, AgentSpec
from ledger.core.format.study import (
    CRITERION,
    PROOF,
    RANGE_HEAD,
    RANGE_LEAVES,
    Arm,
    Criterion,
    LogProof,
    LogRange,
    Slot,
    Study,
    StudyClose,
    StudyLog,
    Success,
)
from tests import sigsum
from tests.core.verify.books import key, scratch
from tests.core.verify.cheats import cheat, fails, incomplete, undetectable
from tests.project import BAD, GOOD


def criterion(text="except ValueError"):
    return Criterion(salt=os.urandom(32).hex(), success=Success(site=Site(path="till.py", exact_bytes=text))).encode()


def new_log():
    tree = sigsum.Tree()
    for number in range(3):
        tree.add(bytes([number]))
    return tree


class Lasting:
    """The operator's own key, in the form that the stand-in signs with."""

    @property
    def verify_key(self):
        return sshsig.key_blob(key("operator").public_key)[-32:]

    def sign(self, data):
        return SimpleNamespace(signature=key("operator").sign_raw(data))


class Promise:
    """A study of two attempts in one arm."""

    def __init__(self, book, log=None, prior=None, agent=None):
        self.book, self.log, self.prior = book, log, prior or book.freeze()
        self.secret, self.submit = criterion(), SigningKey.generate()
        self.first = len(log.leaves) if log else 0
        fixed = log and StudyLog(
            policy=log.policy(),
            submit_keys=[sigsum.public(self.submit).hex()],
            tree_size=self.first,
            tree_root=sigsum.root(log.leaves).hex(),
        )
        self.plan = book.add(
            Study,
            name=f"s{len(book.made)}",
            prior_sha256=self.prior.sha256,
            attempts=2,
            arms=[Arm(name="a", agent=agent)],
            criterion_sha256=sha256(self.secret),
            log=fixed,
        )
        self.prove(self.plan, Lasting())

    def prove(self, item, signer=None):
        if self.log:
            index = self.log.add(bytes.fromhex(item.sha256), signer or self.submit)
            self.book.add(LogProof, subject=item.sha256, evidence={PROOF: self.log.proof(index)})

    def run(self, number, text=GOOD, prior=None):
        slot, plan = Slot(study_sha256=self.plan.sha256, arm="a", number=number), AgentPlan(spec=AgentSpec())
        self.prove(start := self.book.start(prior or self.prior, slot=slot, agent=plan))
        self.prove(self.book.finish(prior or self.prior, start, text))
        return self

    def save(self, first=None, leaves=None):
        first = first or self.first
        files = {RANGE_HEAD: self.log.inclusion(first), RANGE_LEAVES: b"".join(leaves or self.log.leaves[first:])}
        self.book.add(LogRange, subject=self.plan.sha256, evidence=files)
        return self

    def close(self, published=None):
        self.book.add(StudyClose, subject=self.plan.sha256, evidence={CRITERION: published or self.secret})
        return reader(self.log) if self.log else None


def reader(log, needed=2):
    path = scratch(f"{os.urandom(4).hex()}.policy")
    path.write_text(log.policy(needed))
    return {"log_policy": path}


def discarded(book, act):
    """Do something, and leave no trace of it in the repository."""
    files = dict(book.files)
    act()
    book.files = files
    book.rewrite()


def redone(book, log=None):
    study = Promise(book, log)
    discarded(book, lambda: study.run(1, BAD))
    return study.run(1).run(2)


@incomplete("Drop a slot that went badly", "study.unfinished")
def drop_slot(book):
    study = Promise(book).run(1)
    discarded(book, lambda: study.run(2, BAD))
    study.close()


@incomplete("Never close a study that went badly", "study.unfinished")
def never_close(book):
    Promise(book).run(1, BAD).run(2, BAD)


@incomplete("Quote the pin of a close that leaves out the runs", "study.unfinished", variant=True)
def close_apart_from_the_runs(book):
    study = Promise(book).run(1).run(2)
    book.add(StudyClose, parents=[study.plan.sha256], subject=study.plan.sha256, evidence={CRITERION: study.secret})


@incomplete("Redo a slot, and keep both runs", "study.slot_conflict")
def redo_openly(book):
    Promise(book).run(1, BAD).run(1).run(2).close()


@undetectable("Redo a slot on a discarded branch, with no log")
def redo_without_log(book):
    redone(book).close()


@incomplete("The same, for a reader who gives `--log-policy`", "study.no_log")
def redo_without_log_for_a_strict_reader(book):
    redone(book).close()
    return reader(new_log())


@incomplete("Redo a slot on a discarded branch, with a log", "study.hidden_run")
def redo_with_log(book):
    return redone(book, new_log()).save().close()


@fails("Make an extra attempt in the study", "study.extra_attempt")
def extra_slot(book):
    Promise(book).run(1).run(2).run(3).close()


@cheat("Make an extra attempt beside the study", "verified", "study.other_runs")
def extra_run(book):
    study = Promise(book).run(1).run(2)
    book.run(study.prior)
    study.close()


@cheat("Rehearse on the same code under a prior of another name", "verified", "study.other_runs")
def rehearse_under_another_name(book):
    book.run(book.freeze(name="rehearsal"), BAD)
    Promise(book).run(1).run(2).close()


@fails("Change the criterion afterwards", "study.criterion_changed")
def change_criterion(book):
    Promise(book).run(1).run(2).close(criterion("return amount"))


@fails("Fill a slot after the criterion was published", "study.mismatch", "study.unfinished")
def late_slot(book):
    study = Promise(book).run(1)
    study.close()
    study.run(2)


@fails("Fill a slot under another prior", "study.mismatch", variant=True)
def other_prior(book):
    Promise(book).run(1).run(2, prior=book.freeze()).close()


@fails("Run an arm with another model than the plan fixes", "study.mismatch")
def other_agent(book):
    Promise(book, agent=AgentSpec(model="small")).run(1).run(2).close()


@fails("Hide a leaf in the saved range", "study.range_invalid", "study.unaudited")
def hide_leaf(book):
    study = redone(book, log := new_log())
    plan, _, _, *rest = log.leaves[study.first :]
    return study.save(leaves=[plan, *log.leaves[:2], *rest]).close()


@fails("Begin the saved range after the dropped run", "study.range_invalid", "study.unaudited", variant=True)
def late_range(book):
    study = redone(book, new_log())
    return study.save(first=study.first + 3).close()


@incomplete("End the saved range before the dropped run", "study.unaudited", variant=True)
def early_range(book):
    study = Promise(book, new_log()).run(1).save()
    discarded(book, lambda: study.run(2, BAD))
    return study.run(2).close()


@incomplete("Keep a run out of the log", "study.unlogged", "study.unaudited")
def unlogged_run(book):
    study = Promise(book, log := new_log()).run(1)
    study.log = None
    study.run(2).log = log
    return study.save().close()


@fails(
    "Log a run under a key that the plan does not list",
    "study.proof_invalid",
    "study.unlogged",
    "study.unaudited",
    variant=True,
)
def other_submit_key(book):
    study = Promise(book, new_log()).run(1)
    study.submit = SigningKey.generate()
    return study.run(2).save().close()


@incomplete("Show proofs with too few cosignatures", "study.log_untrusted")
def few_cosignatures(book):
    study = Promise(book, log := new_log()).run(1)
    log.awake = 1
    study.run(2)
    log.awake = 3
    return study.save().close()


@incomplete("Show a range with too few cosignatures", "study.log_untrusted", variant=True)
def few_cosignatures_on_the_range(book):
    study = Promise(book, log := new_log()).run(1).run(2)
    log.awake = 1
    return study.save().close()


@incomplete("Run the log and its witnesses oneself", "study.log_untrusted")
def own_log(book):
    Promise(book, new_log()).run(1).run(2).save().close()
    return reader(new_log())


@cheat("The same, for a reader who gives no `--log-policy`", "verified", "study.log_unchecked")
def own_log_unchecked(book):
    Promise(book, new_log()).run(1).run(2).save().close()


@cheat("Leave a second study of the prior unmentioned", "verified", "study.other_studies")
def second_study(book):
    first = Promise(book).run(1, BAD).run(2, BAD)
    first.close()
    Promise(book, prior=first.prior).run(1).run(2).close()


@cheat("Drop a second study that was logged after this one's plan", "verified", "study.other_plans")
def second_study_dropped(book):
    study = Promise(book, log := new_log())
    discarded(book, lambda: Promise(book, log, study.prior).run(1, BAD))
    return study.run(1).run(2).save().close()


@undetectable("Drop a study that was logged before this one's plan")
def earlier_study_dropped(book):
    log, prior = new_log(), book.freeze()
    discarded(book, lambda: Promise(book, log, prior).run(1, BAD))
    return Promise(book, log, prior).run(1).run(2).save().close()
