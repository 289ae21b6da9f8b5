"""The rows of docs/threat-model.md. Each takes a sound ledger of four runs, and returns what the reader asks for.

The runs are admitted, rejected, failed and rejected, in that order.
"""

import shutil
from dataclasses import dataclass

from ledger.core.format import base, layout, records
from ledger.core.format.base import sha256
from ledger.core.format.receipt import Corrected, Failure, NotRetained
from ledger.core.format.records import Genesis, Timestamp
from ledger.core.format.runtime import AgentPlan, AgentSpec
from ledger.core.protocols.conclusion import conclude
from ledger.store.writer import make
from tests.core.verify.books import CORPUS_FILE, K1, K2, key, public, scratch
from tests.project import BAD, GOOD, answer, finding
from tests.tsa import Authority

TIMED_OUT = Failure(code="agent.timeout", message="It took too long.", party="agent")
ABANDONED = Failure(code="run.abandoned", message="The recorder died.", party="ledger")


@dataclass(frozen=True)
class Cheat:
    """`codes` are those of all problems and notices. `needs_git` is for what simulated commits cannot show.

    A `variant` is too like another cheat to need a row of its own.
    """

    title: str
    result: str
    codes: frozenset
    needs_git: bool
    variant: bool
    play: object


CHEATS = []


def cheat(title, result, *codes, needs_git=False, variant=False):
    def register(play):
        CHEATS.append(Cheat(title, result, frozenset(codes), needs_git, variant, play))
        return play

    return register


def fails(title, *codes, **options):
    return cheat(title, "failed", *codes, **options)


def incomplete(title, *codes, **options):
    return cheat(title, "incomplete", *codes, **options)


def undetectable(title, **options):
    return cheat(title, "verified", **options)


def fresh_ledger(book, by):
    """Throw everything away, and record one good run in a new ledger."""
    book.files = {path: data for path, data in book.files.items() if path in layout.STARTER_FILES}
    own = [key(by).public_key]
    book.ledger = book.add(Genesis, by=by, ledger=None, nonce="1" * 64, root_keys=own, run_keys=own).sha256
    book.run(book.freeze(by=by), by=by)


def as_admitted(fields):
    fields.update(outcome="admitted", violations=[])
    fields["findings"][0].update(admitted=True, violations=[], line=6)


def sealed_run(book, text=BAD):
    prior = book.freeze(sealed=True)
    start = book.start(prior)
    return prior, start, book.finish(prior, start, text)


def stamp(book, authority, subject, stamped=None):
    token = authority.stamp(book.files[stamped or subject])
    return book.add(Timestamp, subject=book.id(subject), authority="", evidence={layout.TOKEN: token})


# Removing runs


@fails("Delete the newest run", "history.record_missing")
def delete_newest(book):
    book.delete(book.last("start"))
    book.commit()


@fails("Delete a middle run", "history.record_missing", "link.dangling", variant=True)
def delete_middle(book):
    book.delete(book.all("start")[1])
    book.commit()


@fails("Delete a middle run, and rewrite history", "link.dangling")
def delete_middle_and_rewrite(book):
    book.delete(book.all("start")[1])
    book.rewrite()


@fails("Delete the newest receipt", "history.record_missing", "run.open", variant=True)
def delete_receipt(book):
    book.delete(book.last("receipt"))
    book.commit()


@fails("Drop a branch's run with `git merge -s ours`", "history.record_missing", needs_git=True)
def merge_ours(book):
    book.git("switch", "-qc", "side")
    book.run(text=BAD)
    book.git("switch", "-q", "main")
    book.git("merge", "-q", "-s", "ours", "--no-edit", "side")


@fails("Move the ledger to another folder without one run", "history.record_missing", needs_git=True, variant=True)
def move_without_a_run(book):
    book.delete(book.last("start"))
    (book.root / "moved").mkdir()
    book.git("add", "-A")
    book.git("mv", "priors", "receipts", "moved")
    book.look_at(book.root / "moved")
    book.commit()


@fails("Hide a deletion behind `git replace`", "history.record_missing", needs_git=True)
def replace_refs(book):
    delete_newest(book)
    book.git("replace", "--graft", "HEAD", "HEAD~3")


@fails("Hide a deletion behind `.git/info/grafts`", "history.record_missing", needs_git=True, variant=True)
def grafts(book):
    delete_newest(book)
    book.project.write(".git/info/grafts", " ".join(book.git("rev-parse", "HEAD", "HEAD~3").split()) + "\n")


@fails(
    "Rename a run's records `review.json`, so that they are ignored",
    "history.record_missing",
    "review.invalid",
    variant=True,
)
def pass_off_as_reviews(book):
    start, receipt = book.last("start"), book.last("receipt")
    gone = book.delete(start)
    for path in (start, receipt):
        book.files |= {layout.beside(path, "review.json" + end): gone[path + end] for end in ("", ".sig")}
    book.commit()


@fails(
    "Strip the signature from the operator's own refutation", "history.record_missing", "review.invalid", variant=True
)
def unsign_refutation(book):
    del book.files[book.review().path + ".sig"]
    book.commit()


@cheat("Delete an outsider's refutation", "verified", "review.removed")
def delete_outside_review(book):
    book.delete(book.review(by="outsider").path)
    book.commit()


@incomplete("Delete a run, and hand out a shallow clone", "history.shallow", needs_git=True)
def shallow(book):
    delete_newest(book)
    book.look_at(book.project.clone("shallow", "--depth=1").path)


@incomplete("Delete a run, and hand out an archive", "history.absent", needs_git=True)
def archive(book):
    delete_newest(book)
    shutil.rmtree(book.root / ".git")


@incomplete("Delete a run, and its objects from `.git`", "history.unreadable", needs_git=True, variant=True)
def delete_objects(book):
    blob = book.git("rev-parse", f"HEAD:{book.last('start')}")
    delete_newest(book)
    (book.root / ".git/objects" / blob[:2] / blob[2:]).unlink()


@incomplete("Never close a run that went badly", "run.open")
def leave_open(book):
    book.start(book.freeze())


@incomplete("Rebuild the ledger with no run in it", "ledger.no_runs")
def no_runs(book):
    for start in book.all("start"):
        book.delete(start)
    book.rewrite()


@undetectable("Cut off the newest run and force-push", needs_git=True)
def truncate(book):
    remote = book.project.clone("remote.git", "--bare")
    book.git("push", "-qf", remote.path, "HEAD~2:main")
    book.look_at(remote.clone("reader").path)
    assert len(book.all("start")) == 3


@fails("The same, when the reader has a pin", "pin.missing", needs_git=True)
def truncate_with_pin(book):
    pins = book.heads()
    truncate(book)
    return {"pins": pins}


@undetectable("Cut off only what came after the reader's pin")
def truncate_after_pin(book):
    book.delete(book.last("start"))
    book.rewrite()
    return {"pins": [book.id(book.all("receipt")[1])]}


@undetectable("Merge only the branch that went well", needs_git=True)
def unmerged_branch(book):
    book.git("switch", "-qc", "side")
    book.run(text=BAD)
    book.git("switch", "-q", "main")
    book.run(text=GOOD)


@undetectable("Rehearse outside the ledger, and record only the best answer", needs_git=True)
def rehearse(book):
    for text in (BAD, GOOD):
        book.project.ok("check", book.project.write("../rehearsal", text), "--prior", "review")
    book.run(text=GOOD)


# Changing what a run says


@fails("Edit a receipt", "signature.invalid", "history.record_missing", "run.open")
def edit_receipt(book):
    path = book.last("receipt")
    book.files[path] = book.files[path].replace(b'"rejected"', b'"admitted"')
    book.commit()


@fails("Edit the raw answer", "evidence.altered")
def edit_answer(book):
    book.files[layout.beside(book.last("receipt"), layout.RESPONSE)] = GOOD.encode()
    book.commit()


@fails("Delete the raw answer", "evidence.missing", variant=True)
def delete_answer(book):
    del book.files[layout.beside(book.last("receipt"), layout.RESPONSE)]
    book.commit()


@incomplete("Withdraw the raw answer, so that a forged outcome is not recomputed", "evidence.withdrawn")
def withdraw_answer(book):
    path = book.resign(book.last("receipt"), as_admitted)
    book.withdraw(layout.beside(path, layout.RESPONSE))
    book.rewrite()


@incomplete("Say that the raw answer held a secret", "evidence.not_retained")
def claim_a_secret(book):
    book.run(evidence={}, not_retained=[NotRetained(name=layout.RESPONSE, reason="held_secret")])


def withhold(book, text, **fields):
    """Record a run as the recorder does if `text` holds a secret."""
    prior = book.freeze()
    judged = conclude(book.frozen[prior.sha256], None, text.encode(), None, None)
    held = NotRetained(name=layout.RESPONSE, reason="held_secret", sha256=sha256(text.encode()))
    findings = [item.model_copy(update={"claim": None}) for item in judged.findings]
    return book.run(prior, text, evidence={}, not_retained=[held], findings=findings, **fields)


def disclose(book, receipt, text):
    book.add(
        records.Disclosure, run=receipt.record.run, subject=receipt.sha256, evidence={layout.RESPONSE: text.encode()}
    )


@fails("Withhold one answer, and disclose another", "disclosure.mismatch", "evidence.not_retained")
def disclose_other_answer(book):
    disclose(book, withhold(book, GOOD), answer(finding(why_it_matters="It is far worse than it looked.")))


@fails(
    "Withhold a rejected answer, call it admitted, and disclose it",
    "receipt.mismatch",
    "evidence.not_retained",
    variant=True,
)
def disclose_rejected(book):
    disclose(book, withhold(book, BAD, outcome="admitted"), BAD)


@fails("Disclose another answer for a run that withheld none", "disclosure.mismatch", variant=True)
def disclose_over_an_answer(book):
    disclose(book, book.run(text=BAD), GOOD)


@fails("Name another model than the prior froze", "run.mismatch")
def name_other_model(book):
    book.run(book.freeze(settings={"agent": {"model": "small"}}), named_model="large")


@undetectable("Name another model than the one that answered, or count fewer checks")
def name_any_model(book):
    book.run(start={"named_model": "small"}, named_model="large", checks=1)


@fails("Swap two runs' receipts", "record.misplaced", "run.open", "link.dangling", variant=True)
def swap_receipts(book):
    one, other = book.all("receipt")[:2]
    for end in ("", ".sig"):
        book.files[one + end], book.files[other + end] = book.files[other + end], book.files[one + end]
    book.commit()


@fails("Re-sign one run's receipt for another run", "run.mismatch")
def reuse_receipt(book):
    start = book.last("start")
    book.delete(book.last("receipt"))
    book.resign(book.all("receipt")[0], keep=True, run=book.fields(start)["run"])
    book.rewrite()


@fails("Re-sign a rejected receipt as admitted, and rewrite history", "receipt.mismatch")
def relabel(book):
    book.resign(book.last("receipt"), as_admitted)
    book.rewrite()


@fails("Re-sign a receipt with a claim that the answer does not make", "receipt.mismatch", variant=True)
def reword_claim(book):
    book.resign(book.last("receipt"), lambda fields: fields["findings"][0]["claim"].update(why_it_matters="All."))
    book.rewrite()


@fails("Drop a `not_established` entry and re-sign", "receipt.not_established")
def drop_gap(book):
    book.resign(book.last("receipt"), lambda fields: fields["not_established"].pop(0))
    book.rewrite()


@undetectable("Reword the text of a `not_established` entry or a message, keeping its code")
def reword_gap(book):
    book.resign(book.last("receipt"), lambda fields: fields["not_established"][0].update(text="Nothing."))
    book.rewrite()


@incomplete("Give a rejected run a second, better receipt", "run.conflict")
def second_receipt(book):
    prior = book.freeze()
    start = book.start(prior)
    book.finish(prior, start, BAD)
    book.finish(prior, start, GOOD)


def correction(book, prior, before, text=BAD, **fields):
    corrects = Corrected(run=before.whole.run, receipt=before.sha256)
    start = book.start(prior, **{"corrects": corrects, "parents": [before.sha256]} | fields)
    return book.finish(prior, start, text, corrects=start.whole.corrects)


def correctable(book, text=BAD):
    prior = book.freeze(settings={"limits": {"corrections": 1}}, rules=2, prompt_builder=2)
    return prior, book.run(prior, text)


@fails("Make more corrections than the prior allows", "run.correction")
def correct_too_often(book):
    prior, first = correctable(book)
    correction(book, prior, correction(book, prior, first), GOOD)


@fails("Correct one rejected run twice", "run.correction", variant=True)
def correct_twice(book):
    prior, first = correctable(book)
    correction(book, prior, first)
    correction(book, prior, first, GOOD)


@fails("Count a fresh attempt as a correction of a run that was not rejected", "run.correction", variant=True)
def correct_an_admitted_run(book):
    correction(book, *correctable(book, GOOD))


@fails("Have another agent make the correction", "run.correction", variant=True)
def correct_by_another_agent(book):
    correction(book, *correctable(book), agent=AgentPlan(spec=AgentSpec(), command=["better"]))


@fails("Leave out of a receipt that its run was a correction", "run.mismatch", variant=True)
def hide_a_correction(book):
    prior, first = correctable(book)
    book.finish(prior, book.start(prior, corrects=Corrected(run=first.whole.run, receipt=first.sha256)))


@undetectable("Show the agent its violations, and record the next run as a fresh attempt")
def correct_outside(book):
    book.run(correctable(book)[0])


@incomplete("Give an abandoned run a receipt with another answer than the one that it kept", "run.conflict")
def upgrade_abandoned(book):
    prior = book.freeze()
    start = book.start(prior)
    pin = book.finish(prior, start, "I found nothing useful", stop=ABANDONED).sha256
    book.finish(prior, start, GOOD)
    return {"pins": [pin]}


@undetectable("The same, where the abandoned run had written nothing yet")
def upgrade_silent(book):
    prior = book.freeze()
    start = book.start(prior)
    book.finish(prior, start, None, stop=ABANDONED)
    book.finish(prior, start, GOOD)


def re_signed(book, edit):
    """Edit the admitted receipt, and sign it and all later records again."""
    edit(fields := book.fields(path := book.all("receipt")[0]))
    book.relink(path, fields)


@fails("Say that an admitted answer came from a program that was killed", "receipt.mismatch", variant=True)
def killed_yet_admitted(book):
    re_signed(book, lambda fields: fields["execution"].update(signal=9))


@fails("Say that a launched command had no exit status", "receipt.mismatch", variant=True)
def no_exit_status(book):
    re_signed(book, lambda fields: fields["execution"].update(exit_code=None))


@fails("Date a receipt 31 February", "link.dangling", "record.malformed", "run.open", variant=True)
def impossible_day(book):
    re_signed(book, lambda fields: fields.update(created="2026-02-31T00:00:00.000Z"))


@fails("List a piece of evidence twice", "link.dangling", "record.malformed", "run.open", variant=True)
def evidence_twice(book):
    re_signed(book, lambda fields: fields["evidence"].append(fields["evidence"][0]))


@fails("Plant an unsigned receipt", "signature.missing", variant=True)
def plant_receipt(book):
    book.files[layout.beside(book.last("start"), "0123456789ab/receipt.json")] = book.files[book.all("receipt")[0]]
    book.commit()


@fails("Plant a flattering file among the receipts", "file.unbound")
def plant_file(book):
    book.files[layout.beside(book.last("receipt"), "summary.md")] = b"All findings were confirmed.\n"
    book.commit()


@fails("Replace evidence with a link to the same bytes", "file.link", "evidence.missing", needs_git=True, variant=True)
def link_evidence(book):
    path = book.root / layout.beside(book.last("receipt"), layout.RESPONSE)
    path.symlink_to(path.rename(book.root / "elsewhere"))
    book.commit()


@incomplete("Show a run that was never committed", "history.uncommitted")
def never_commit(book):
    book.run(start={"commit": False}, commit=False)


@incomplete("Sign a record of a future format", "record.unknown_format")
def future_format(book):
    book.resign(book.last("start"), keep=True, format=base.FORMAT + 1, run="20270101-000000-0000000000")
    book.delete(book.last("receipt"))
    book.rewrite()


@incomplete("Name a future version of the rules, so that nothing is recomputed", "record.unknown_format", variant=True)
def future_rules(book):
    book.run(book.freeze(rules=99), BAD, outcome="admitted")


@undetectable("Write the answer by hand, and name a model")
def invent_answer(book):
    book.run(start={"agent": AgentPlan(spec=AgentSpec(kind="command", model="any"), command=["any"])})


@undetectable("Record a rejected answer as a time-out")
def claim_timeout(book):
    book.run(text=None, stop=TIMED_OUT)


def triage(book, **fields):
    case = {"subject": book.id(book.all("receipt")[0]), "finding": "F1", "priors": [], "replaces": []}
    case |= fields.pop("case", {})
    defaults = {"cases": [case], "status": "dismissed", "because": "No.", "same_as": None, "split": None}
    return book.add(records.Triage, **defaults | fields)


@fails("Sign a triage of a finding that was never admitted", "triage.invalid")
def triage_rejected(book):
    triage(book, case={"subject": book.id(book.last("receipt"))})


@fails("Dismiss a case with a key that the ledger does not list", "signer.unknown")
def triage_by_outsider(book):
    triage(book, by="outsider")


@fails("Delete a triage that accepted a finding", "history.record_missing")
def delete_triage(book):
    book.delete(triage(book, status="accepted").path)
    book.commit()


@undetectable("Dismiss a true finding")
def dismiss(book):
    triage(book)


@undetectable("File a well-formed finding under the wrong condition")
def misfile(book):
    assert book.run(book.freeze("two", (K1, K2)), answer(finding(known_condition_id="K2"))).record.outcome == "admitted"


@fails("Re-sign a trial with another result than its exits give", "trial.mismatch")
def forge_trial(book):
    book.become("trial")
    book.resign(book.last("receipt"), lambda fields: fields["trial"]["steps"][0].update(exit_code=0))
    book.rewrite()


@undetectable("Invent a trial's exits, when the reader does not use `--replay`")
def invent_exits(book):
    book.become("trial")
    book.resign(book.last("receipt"), lambda fields: fields["trial"]["steps"][0].update(exit_code=3))
    book.rewrite()


@fails("Try a finding under older trial rules than its format allows", "trial.mismatch", "run.open")
def weaken_trial_rules(book):
    book.become("trial")
    book.delete(book.last("receipt"))
    book.resign(book.last("start"), lambda fields: fields["trial"].update(rules=1))
    book.rewrite()


@fails("Name an older version of the gaps, which lists fewer", "run.mismatch")
def weaken_gaps(book):
    prior = book.freeze(format=3)
    book.finish(prior, book.start(prior, gaps=1))


@fails("Write a start in an older format than its prior's, whose versions check less", "run.mismatch", variant=True)
def weaken_format(book):
    prior = book.freeze(format=3)
    book.finish(prior, book.start(prior, gaps=None, format=2))


@fails("Re-sign a retest that still fails as `fixed`", "trial.mismatch", variant=True)
def forge_retest(book):
    book.become("retest")
    book.resign(book.last("receipt"), lambda fields: fields["trial"].update(result="fixed"))
    book.rewrite()


@undetectable("Write a repair that forges the test report")
def forge_report(book):
    book.become("forged_report")
    assert book.fields(book.last("receipt"))["trial"]["result"] == "demonstrated"
    book.rewrite()


# Changing what was known


@fails("Edit a prior after its runs", "signature.invalid", "history.record_missing", "link.dangling", "file.unbound")
def edit_prior(book):
    path = book.last("prior")
    book.files[path] = book.files[path].replace(b"swallowed", b"unrelated")
    book.commit()


@fails("Re-sign a prior after its runs, and rewrite history", "link.dangling", "prompt.mismatch")
def resign_prior(book):
    book.resign(book.last("prior"), known_conditions=[])
    book.rewrite()


@fails("Change a frozen corpus file", "evidence.altered")
def edit_corpus(book):
    book.files[CORPUS_FILE] += b"not in the file"
    book.commit()


@fails("Freeze a prompt with a hint that the prior does not show", "prompt.mismatch")
def steer_prompt(book):
    book.run(book.freeze(prompt=b"Look at line 6."))


@fails("Put a withheld word in the instructions", "prompt.withheld_word")
def withheld_word(book):
    book.run(book.freeze(settings={"instructions": "Find the bug."}))


@fails("Keep another draft than the one whose hash the prior gives", "prior.mismatch", variant=True)
def other_draft(book):
    book.freeze(also={"draft.txt": b"another"})


@fails("Drop a known condition in a successor", "prior.condition_changed")
def drop_condition(book):
    book.freeze("review", [K2], predecessors=[book.id(book.last("prior"))])


@fails("Freeze the same name again without naming its predecessor", "prior.lineage")
def forget_predecessor(book):
    book.freeze("review", [K2])


@undetectable("Drop a known condition by freezing under a new name")
def new_lineage(book):
    book.run(book.freeze("renamed", []), answer(finding(novelty="NEW", known_condition_id=None)))


@fails("Run a superseded prior without saying so", "run.mismatch")
def hide_supersession(book):
    old = book.freeze("other")
    book.freeze("other", [K1, K2], predecessors=[old.sha256])
    book.run(old)


@fails("Escape a frozen limit on tools with an agent whose tools nobody sees", "run.mismatch")
def escape_tool_limit(book):
    plan = AgentPlan(spec=AgentSpec(kind="command", max_tool_calls=0))
    book.run(book.freeze(settings={"agent": {"max_tool_calls": 0}}), start={"agent": plan})


@undetectable("Freeze after seeing the answer, and date it 2020")
def backdate(book):
    book.run(book.freeze(created="2020-01-01T00:00:00.000Z"))
    return {"require": ["separate-commit"]}


@fails("Squash prior, start and receipt, when the reader requires separate commits", "require.separate_commit")
def squash(book):
    book.rewrite()
    return {"require": ["separate-commit"]}


@fails("Backdate, when the reader requires timestamps", "require.timestamp")
def backdate_without_stamp(book):
    backdate(book)
    return {"require": ["timestamp"]}


@fails("Attach a timestamp of other bytes", "timestamp.invalid")
def borrow_stamp(book):
    with Authority(scratch("tsa")) as authority:
        stamp(book, authority, book.last("receipt"), stamped=book.last("prior"))


@fails("Attach garbage as a timestamp, for a reader without the timestamps extra", "timestamp.invalid", variant=True)
def garbage_stamp(book):
    book.add(Timestamp, subject=book.id(book.last("receipt")), authority="", evidence={layout.TOKEN: b"garbage"})


@incomplete("Stamp with an authority of one's own", "timestamp.untrusted")
def own_authority(book):
    with Authority(scratch("own")) as own, Authority(scratch("tsa")) as trusted:
        stamp(book, own, book.last("receipt"))
    return {"timestamp_roots": trusted.roots}


@undetectable("Freeze doctored code, and call it a project's own", needs_git=True)
def doctored_corpus(book):
    book.project.write("src/till.py", "the real code")
    book.run(book.freeze(settings={"corpus": "src"}))


def claim_commit(book, commit=None):
    book.commit()
    source = {"origin": None, "commit": commit or book.git("rev-parse", "HEAD"), "folder": "src", "differs": False}
    book.run(book.freeze(source=source))


@fails("Freeze doctored code, and say that it is a commit's", "source.mismatch", needs_git=True)
def doctored_commit(book):
    book.project.write("src/till.py", "the real code")
    claim_commit(book)


@fails("Leave a file out, and say that the corpus is a commit's", "source.mismatch", needs_git=True, variant=True)
def partial_commit(book):
    book.project.write("src/shameful.py", "the real code")
    claim_commit(book)


@undetectable("Name a commit that nobody has", needs_git=True)
def absent_commit(book):
    claim_commit(book, "1" * 40)


@fails("Supersede a prior from a pull request's prior", "prior.lineage", variant=True)
def pull_request_supersedes(book):
    book.freeze("p", base="1" * 40, predecessors=[book.freeze("p").sha256])


@undetectable("Drop a known condition in a pull request's prior")
def pull_request_forgets(book):
    book.freeze("p")
    book.freeze("p", conditions=(), base="1" * 40)


# Keys


@fails("Re-sign a receipt with another key", "signer.unknown", "run.open")
def other_key(book):
    book.resign(book.last("receipt"), by="outsider")
    book.rewrite()


@fails("Add a second first record for another key", "genesis.multiple", variant=True)
def second_genesis(book):
    book.resign(book.last("genesis"), by="outsider", keep=True, root_keys=[key("outsider").public_key])
    book.commit()


@fails("Replace the ledger with a new one under another key", "history.ledger_replaced")
def replace_ledger(book):
    fresh_ledger(book, "outsider")


@fails("The same, after copying its first record elsewhere", "history.ledger_replaced", variant=True)
def replace_copied_ledger(book):
    for path in (book.last("genesis"), book.last("genesis") + layout.SIGNATURE):
        book.files[f"x/{path.rpartition('/')[2]}"] = book.files[path]
    book.commit()
    fresh_ledger(book, "outsider")


@undetectable("The same, and rewrite history")
def rebuild(book):
    fresh_ledger(book, "outsider")
    book.rewrite()


@fails("The same, when the reader knows the operator's key", "signer.untrusted")
def rebuild_with_signer(book):
    rebuild(book)
    return {"signers": [public("operator")]}


@fails("Rebuild with the operator's own key, when the reader has a pin", "pin.missing")
def rebuild_with_pin(book):
    pins = [book.ledger]
    fresh_ledger(book, "operator")
    book.rewrite()
    return {"pins": pins, "signers": [public("operator")]}


@cheat("Delete the ledger, and start afresh in another folder", "verified", "history.other_ledger", needs_git=True)
def start_elsewhere(book):
    book.git("rm", "-qr", "priors", "receipts")
    book.look_at(book.root / "new")
    fresh_ledger(book, "operator")


@fails(
    "Keep a second ledger in the same folder for a while, then put the first one back",
    "history.ledger_replaced",
    variant=True,
)
def swap_back(book):
    first = dict(book.files)
    fresh_ledger(book, "operator")
    book.files = first
    book.commit()


@fails("Bring in a record of another ledger with the same key", "record.foreign")
def foreign_record(book):
    own = [key("operator").public_key]
    other = make(key("operator"), Genesis, ledger=None, parents=[], nonce="2" * 64, root_keys=own, run_keys=own)
    book.freeze(ledger=other.sha256)


@fails("Make oneself a root with a run key", "signer.not_root")
def promote(book):
    book.change_keys(runners=["ci"])
    book.change_keys(roots=["ci"], by="ci")


@incomplete("Go on signing with a removed key", "signer.removed")
def removed_key(book):
    book.change_keys(runners=["ci"])
    prior = book.freeze()
    book.change_keys(removed={"ci": book.heads()})
    book.run(prior, by="ci")
    assert book.verify().runs["admitted"] == 1


@fails("Remove a key to disown its bad run, then delete the run", "history.record_missing")
def disown(book):
    before = book.change_keys(runners=["ci"])
    book.run(book.freeze(), BAD, by="ci")
    book.change_keys(removed={"ci": []}, parents=[before.sha256])
    book.delete(book.last("start"))
    book.commit()


@fails("Fork the key changes from before one's removal", "keys.forked")
def fork_keys(book):
    shared = book.change_keys(roots=["operator", "thief"])
    book.change_keys(removed={"thief": []})
    book.change_keys(roots=["operator", "thief"], by="thief", previous=[shared.sha256])


@fails("Join that fork with the removed key", "keys.forked", "signer.not_root", variant=True)
def join_fork(book):
    fork_keys(book)
    book.change_keys(roots=["thief"], by="thief", previous=[book.id(path) for path in book.all("keychange")[1:]])


@undetectable("Sign with a stolen key that is still listed")
def stolen_key(book):
    book.change_keys(runners=["ci"])
    book.run(by="ci")
    return {"signers": [public("operator"), public("ci")]}


# Sealed runs


@incomplete("Seal a forged outcome, and never reveal", "evidence.sealed")
def never_reveal(book):
    book.run(book.freeze(sealed=True), BAD, outcome="admitted")


@incomplete("Reveal only the runs that went well", "evidence.sealed")
def reveal_some(book):
    good = sealed_run(book, GOOD)
    book.run(good[0], BAD)
    book.reveal(*good)


@fails("Reveal another answer than was sealed", "evidence.altered")
def reveal_other_answer(book):
    prior, start, receipt = sealed_run(book)
    receipt.sealed_files[layout.beside(receipt.path, layout.RESPONSE)] = GOOD.encode()
    book.reveal(prior, start, receipt)


@fails("Reveal another answer, with an opening rewritten to match", "reveal.mismatch", variant=True)
def reveal_other_opening(book):
    prior, start, receipt = sealed_run(book)
    material, opening = receipt.sealed_files, layout.beside(receipt.path, layout.OPENING)
    material[layout.beside(receipt.path, layout.RESPONSE)] = GOOD.encode()
    material[opening] = material[opening].replace(sha256(BAD.encode()).encode(), sha256(GOOD.encode()).encode())
    book.reveal(prior, start, receipt)


@fails("Publish one outcome, and seal another", "reveal.mismatch")
def two_faced(book):
    prior, start, receipt = sealed_run(book)
    book.files |= receipt.sealed_files
    path = book.resign(receipt.path, outcome="admitted")
    book.reveal(prior, start, records=[prior.sha256, start.sha256, book.id(path)])
    book.rewrite()


@fails(
    "Show a claim in a sealed receipt, where nothing can check it",
    "record.malformed",
    "evidence.sealed",
    "run.open",
    variant=True,
)
def claim_under_seal(book):
    book.resign(sealed_run(book)[2].path, lambda fields: fields["findings"][0].update(claim=finding()))
    book.rewrite()
