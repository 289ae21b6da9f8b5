"""The rows of docs/threat-model.md about what format 3 adds. Real commands record each ledger before it is forged."""

import json
import sys
from dataclasses import replace

from ledger.core.format import layout
from ledger.core.format.base import sha256
from ledger.core.format.challenge import CLAIM, PARTS
from ledger.core.format.prior import CorpusFile, CorpusPart, KnownCase, Manifest
from ledger.core.format.runtime import Lines
from ledger.core.protocols import prompt
from tests.core.verify.books import RECIPES, public
from tests.core.verify.cheats import cheat, fails, incomplete, re_signed, triage, undetectable
from tests.project import QUOTE, SOURCE, answer, finding

REPAIR = {"before_exact": QUOTE, "after_exact": QUOTE.replace("pass", "raise")}
OTHER = finding(exact_bytes="amount = 0", novelty="NEW", known_condition_id=None)
UNSANDBOXED = ("--sandbox", "none")
TILL = CorpusFile(path="till.py", sha256=sha256(SOURCE.encode()), size=len(SOURCE))
READ = {"path": "till.py", "first": 1, "last": 8, "total": 8}


def script(text):
    return {"command": f"{sys.executable} t.py", "files": [{"path": "t.py", "text": text}]}


HONEST = script("import till\ntry:\n    till.total(['x'])\nexcept ValueError:\n    pass\nelse:\n    assert False\n")


def challenged(project, *, fails=None, **fields):
    project.ok("freeze", "review.toml")
    run = project.run(answer(finding(), OTHER))["run"]
    parts = {name: {"verdict": "holds", "because": "The handler is empty.", "quotes": []} for name in PARTS}
    if fails:
        parts[fails]["verdict"] = "fails"
    said = {"schema": "challenge_response/v1", **parts, "not_established": ["Whether such prices arrive."], **fields}
    project.ok("challenge", f"{run}:F1", *UNSANDBOXED, "--", *project.says(json.dumps(said)))


def countered(project, total):
    test = script(f"import till\nassert till.total(['1', 'x']) == {total}\n")
    challenged(project, fails="consequence", counter_test={"refutes": "consequence", **test})


def tried(project, reproducer):
    project.ok("freeze", "review.toml")
    project.ok("trial", project.run(answer(finding(repair=REPAIR, reproducer=reproducer)))["run"], *UNSANDBOXED)


def scanned(project):
    place = {"physicalLocation": {"artifactLocation": {"uri": "till.py"}, "region": {"startLine": 7}}}
    results = [{"ruleId": "S110", "message": {"text": "An error is swallowed."}, "locations": [place]}]
    log = {"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint"}}, "results": results}]}
    project.ok("scan", "review.toml", "--agent", "sarif", "--", *project.says(json.dumps(log)))


RECIPES.update(
    disputed=lambda project: countered(project, 1),
    unsupported=lambda project: countered(project, 2),
    written=lambda project: challenged(project, repair=REPAIR, reproducer=HONEST),
    honest=lambda project: tried(project, HONEST),
    trick=lambda project: tried(project, script("assert 'raise' in open('till.py').read()\n")),
    scanned=scanned,
)


def forge(book, recipe, edit, type="receipt"):
    """Edit the newest record of a type, sign it and all later ones again, and rewrite history."""
    book.become(recipe)
    edit(fields := book.fields(path := book.last(type)))
    book.relink(path, fields)


def rebind(book, path, fields, name, data):
    book.files[layout.beside(path, name)] = data
    next(it for it in fields["evidence"] if it["name"] == name).update(sha256=sha256(data), size=len(data))


# Challenges


def without_the_dispute(book):
    book.become("disputed")
    assert book.fields(book.last("receipt"))["challenge"]["result"] == "disputed"
    pin = book.id(book.last("receipt"))
    book.rewrite()
    book.delete(book.last("start"))
    return pin


@fails("Delete a challenge that disputed a finding", "history.record_missing")
def drop_dispute(book):
    without_the_dispute(book)
    book.commit()


@undetectable("The same, and rewrite history")
def drop_dispute_and_rewrite(book):
    without_the_dispute(book)
    book.rewrite()


@fails("The same, when the reader has the challenge's pin", "pin.missing")
def drop_pinned_dispute(book):
    pin = without_the_dispute(book)
    book.rewrite()
    return {"pins": [pin]}


@fails("Re-sign a dispute as `withstood`", "challenge.mismatch")
def relabel_dispute(book):
    def edit(fields):
        fields["challenge"]["result"] = "withstood"
        fields["challenge"]["parts"]["consequence"].update(verdict="holds", given="holds")

    forge(book, "disputed", edit)


@fails("Leave the result out of a challenge's receipt", "challenge.mismatch", variant=True)
def empty_dispute(book):
    forge(book, "disputed", lambda fields: fields.update(challenge=None))


def recount(fields, result, verdict, **test):
    fields["challenge"]["result"] = result
    fields["challenge"]["parts"]["consequence"]["verdict"] = verdict
    fields["challenge"]["counter_test"].update(test)


@fails("Say that a counter-test which failed supports its part", "challenge.mismatch")
def invent_support(book):
    def edit(fields):
        assert fields["challenge"]["counter_test"]["support"] == "fails"
        recount(fields, "disputed", "fails", support="supports")

    forge(book, "unsupported", edit)


@undetectable("Invent the counter-test's exits too")
def invent_counter_exits(book):
    def edit(fields):
        (first,) = fields["challenge"]["counter_test"]["steps"]
        exits = [("original", 0), ("sabotaged", 1), ("spoiled", 1), ("decoy", 0), ("sabotaged", 77)]
        steps = [first | {"on": on, "exit_code": code, "output": None} for on, code in exits]
        recount(fields, "disputed", "fails", support="supports", steps=steps)

    forge(book, "unsupported", edit)


@undetectable("Say that a counter-test was never run")
def suppress_counter_test(book):
    unrun = {"support": "not_run", "steps": [], "isolation": None}
    forge(book, "disputed", lambda fields: recount(fields, "undecided", "cannot_tell", **unrun))


@fails("Say that a counter-test without a sandbox had no network", "challenge.mismatch", variant=True)
def invent_isolation(book):
    forge(book, "disputed", lambda fields: fields["challenge"]["counter_test"]["isolation"].update(network="blocked"))


@fails("Move a challenge to another finding", "challenge.mismatch")
def move_challenge(book):
    forge(book, "disputed", lambda fields: fields["challenge"].update(finding="F2"), "start")


@fails("Name another finder, to hide that one model did both", "challenge.mismatch")
def hide_same_model(book):
    forge(book, "disputed", lambda fields: fields["challenge"].update(finder="another"), "start")


@fails("Give the challenger a prompt with a hint", "prompt.mismatch")
def steer_challenger(book):
    forge(book, "disputed", lambda fields: fields.update(prompt_sha256=sha256(b"All of it holds.")), "start")


@fails("Show the challenger a milder claim", "challenge.mismatch", "prompt.mismatch")
def soften_claim(book):
    def edit(fields):
        path = book.last("start")
        rebind(book, path, fields, CLAIM, book.files[layout.beside(path, CLAIM)].replace(b"left out", b"part"))

    forge(book, "disputed", edit, "start")


@fails("Move the trial of a challenger's reproducer to another finding", "trial.mismatch")
def move_written_trial(book):
    def edit(fields):
        assert fields["trial"]["challenge"]
        fields["trial"]["finding"] = "F2"

    forge(book, "written", edit, "start")


@cheat("Uphold a disputed part with the operator's key", "verified", "review.invalid")
def uphold_own_part(book):
    book.review("upheld", part="consequence")


# Trials


def as_demonstrated(fields):
    assert fields["trial"]["reason"] == "reads_source"
    fields["trial"].update(result="demonstrated", reason=None, culprit=None)


@fails("Call a reproducer that read the source `demonstrated`", "trial.mismatch")
def hide_trick(book):
    forge(book, "trick", as_demonstrated)


@fails("The same, and erase the note that shows it", "trial.mismatch", variant=True)
def hide_trick_and_note(book):
    def edit(fields):
        as_demonstrated(fields)
        for step in fields["trial"]["steps"]:
            step.pop("notes", None)

    forge(book, "trick", edit)


@fails("Leave out the steps that look for tricks", "trial.mismatch")
def skip_examination(book):
    def edit(fields):
        assert fields["trial"]["result"] == "demonstrated"
        fields["trial"]["steps"] = [it for it in fields["trial"]["steps"] if it["on"] in ("original", "repaired")]

    forge(book, "honest", edit)


@fails("Say that the project's tests passed, when none ran", "trial.mismatch")
def invent_suite(book):
    forge(book, "honest", lambda fields: fields["trial"].update(suite="passed"))


# Coverage and scanners


@fails("Add a read that the trace does not show", "receipt.mismatch")
def invent_read(book):
    re_signed(book, lambda fields: fields.update(runtime={"reads": [READ]}))


@fails("Say that the ledger served a file to an agent that it launched", "receipt.mismatch", variant=True)
def invent_served(book):
    re_signed(book, lambda fields: fields.update(served=[READ]))


@undetectable("Invent the reads of an agent that a script drove")
def invent_driven_read(book):
    book.run(book.freeze(format=3, settings={"presentation": "workspace"}), served=[Lines(**READ)])


def run_part(book, *stretches, named=1):
    """Plan parts of some lines each, show the first, and name one in the start."""
    plan = [CorpusPart(first="till.py", last="till.py", lines=Lines(**READ | it)) for it in stretches]
    manifest = Manifest(files=[TILL.model_copy(update={"path": "other.py"}), TILL], parts=plan)
    prior = book.freeze(format=3, rules=3, prompt_builder=3, manifest=manifest, settings={"presentation": "workspace"})
    book.frozen[prior.sha256] = replace(book.frozen[prior.sha256], part=plan[0])
    own = sha256(prompt.build(book.frozen[prior.sha256]))
    start = book.start(prior, part=named, prompt_sha256=own, corpus={TILL.sha256: SOURCE.encode()})
    book.finish(prior, start, answer(), prompt_sha256=own)


HALVES = {"last": 4}, {"first": 5}


@undetectable("Run only some parts of a plan")
def skip_part(book):
    run_part(book, *HALVES)


@fails("Count a run for another part than its prompt showed", "prompt.mismatch")
def swap_part(book):
    run_part(book, *HALVES, named=2)


@fails("Count a run for a part that was never planned", "run.mismatch", variant=True)
def invent_part(book):
    run_part(book, *HALVES, named=3)


@fails("Show two lines of a file, and plan them as all of it", "run.mismatch")
def shorten_part(book):
    run_part(book, {"last": 2, "total": 2})


@fails("Show one file, and plan it as the lines of another", "run.mismatch", variant=True)
def misname_part(book):
    run_part(book, {"path": "other.py"})


@fails("Count fewer results than a scanner's log holds", "receipt.mismatch")
def drop_result(book):
    forge(book, "scanned", lambda fields: fields.update(results=0))


@fails("Name another scanner than its log does", "receipt.mismatch", variant=True)
def rename_scanner(book):
    forge(book, "scanned", lambda fields: fields["runtime"].update(tools=["another"]))


def doctored(book, fields):
    """Bind other code of the same size, as if it were the file with a credential masked."""
    data = SOURCE.replace("amount = 0", "amount = 9").encode()
    book.files[layout.corpus_path(sha256(data))] = data
    fields["corpus_files"].append(sha256(data))
    fields["masked_files"] = [TILL.to_json() | {"sha256": sha256(data), "masked": [[0, 6]]}]


@fails('Judge a model\'s answer against a doctored, "masked" file', "receipt.mismatch", variant=True)
def doctor_for_model(book):
    re_signed(book, lambda fields: doctored(book, fields))


@undetectable("Pass off doctored code as a scanner's file with a secret masked")
def doctor_for_scanner(book):
    forge(book, "scanned", lambda fields: doctored(book, fields))


@undetectable("Leave out that the agent could read the signing key")
def hide_exposure(book):
    def edit(fields):
        fields["execution"].pop("key_exposed", None)
        fields["not_established"] = [it for it in fields["not_established"] if it["code"] != "key_exposed"]

    re_signed(book, edit)


@fails("Record an exposed key without its gap", "receipt.not_established", variant=True)
def hide_exposure_gap(book):
    hide_exposure(book)
    re_signed(book, lambda fields: fields["execution"].update(key_exposed=True))


# Cases


def placed(book, **source):
    source = {"origin": None, "commit": None, "folder": "src", "differs": True, "ancestors": []} | source
    return book.freeze(source=source)


@undetectable("Name a false branch or ancestry, so that cases seem gone")
def false_ancestry(book):
    placed(book, ref="refs/heads/main", main_line=True, ancestors=[book.id(book.last("prior"))])


@fails("Name a record that is no prior as an ancestor", "prior.lineage")
def receipt_as_ancestor(book):
    placed(book, ancestors=[book.id(book.last("receipt"))])


def told_of(book, id):
    case = KnownCase(id=id, name="n", path="till.py", exact_bytes=QUOTE, status="dismissed", because="It is meant.")
    book.freeze(format=3, rules=3, prompt_builder=3, cases=[case], known_cases=["C-0123456789"])


@undetectable("Tell the model of a dismissed case that never was")
def invent_case(book):
    told_of(book, "C-0123456789")


@fails("Tell the model of other cases than the prior names", "record.malformed")
def swap_cases(book):
    told_of(book, "C-9876543210")


@undetectable("Dismiss a whole rule, or claims that nobody read")
def dismiss_rule(book):
    triage(book, cases=[], rule="S110", path="src/*")
    triage(book, case={"claims": ["any"]})


@fails("Hide a standing rule in the triage of one case", "triage.invalid")
def smuggle_rule(book):
    triage(book, rule="S110")


# A successor


def succeed(book, accepted=None):
    heads = book.heads() if accepted is None else accepted
    return book.change_keys(["outsider"], ["outsider"], {"operator": heads}, by="outsider", successor=True)


@fails("Take over a ledger by adding a successor to it", "signer.not_root", needs_git=True)
def take_over(book):
    succeed(book)


@cheat("Start a successor to someone else's ledger", "verified", "keys.successor")
def found_successor(book):
    succeed(book)
    book.rewrite()


@incomplete("The same, when the reader has an older pin", "keys.successor_unvouched")
def successor_after_pin(book):
    pins = book.heads()
    found_successor(book)
    return {"pins": pins}


@fails("The same, when the reader knows the old key", "keys.successor", "signer.untrusted", variant=True)
def successor_unknown_key(book):
    found_successor(book)
    return {"signers": [public("operator")]}


@incomplete("Disown the last runs in a successor", "keys.successor", "signer.removed")
def successor_disowns(book):
    succeed(book, [book.id(book.all("receipt")[0])])
    book.rewrite()
