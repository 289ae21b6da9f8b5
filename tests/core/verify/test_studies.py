"""Each check of a study by itself. The log and its witnesses are a stand-in, `tests.sigsum.Tree`."""

import pytest

from ledger.core.format import layout
from ledger.core.format.base import sha256
from ledger.core.format.prior import CorpusFile, Manifest
from ledger.core.format.receipt import Corrected
from ledger.core.format.runtime import AgentPlan, AgentSpec
from ledger.core.format.study import CRITERION, PROOF, RANGE_HEAD, RANGE_LEAVES, Arm, LogRange, Slot, Study, StudyClose
from ledger.core.verify import studies
from tests.core.verify.books import NOWHERE, Book
from tests.core.verify.study_cheats import Promise, criterion, new_log, reader
from tests.project import BAD, SOURCE

SECRET = criterion()


@pytest.fixture
def book():
    return Book("empty")


def promise(book, prior, **fields):
    defaults = {"name": "s", "prior_sha256": prior.sha256, "attempts": 1, "arms": [Arm(name="a")], "log": None}
    return book.add(Study, **defaults | {"criterion_sha256": sha256(SECRET)} | fields)


def slot(plan, arm="a", model=None):
    slot = Slot(study_sha256=plan.sha256, arm=arm, number=1)
    return {"slot": slot, "agent": AgentPlan(spec=AgentSpec(model=model))}


def close(book, plan, **fields):
    return book.add(StudyClose, **{"subject": plan.sha256, "evidence": {CRITERION: SECRET}} | fields)


def checked(book, plan, **demands):
    return next(study for study in studies.examine(book.audit(**demands)) if study.entry.sha256 == plan.sha256)


def said(book, code, **demands):
    return " ".join(problem.message for problem in book.verify(**demands).problems if problem.code == code)


@pytest.mark.parametrize(("subject", "code"), [(None, "study.mismatch"), (NOWHERE, "link.dangling")])
def test_a_close_names_a_study(book, subject, code):
    book.run()
    book.add(StudyClose, subject=subject or book.ledger, evidence={CRITERION: SECRET})
    assert book.codes() == {code}


def test_each_arm_has_its_own_agent(book):
    prior = book.freeze()
    plan = promise(book, prior, arms=[Arm(name=name, agent=AgentSpec(model=name)) for name in "ab"])
    for name in "ab":
        book.run(prior, start=slot(plan, name, model=name))
    close(book, plan)
    assert book.codes() == set()
    assert checked(book, plan).success.site.path == "till.py"


def test_a_script_cannot_fill_a_slot(book):
    plan = promise(book, prior := book.freeze())
    book.run(prior, start=slot(plan) | {"agent": None})
    close(book, plan)
    assert book.codes() == {"study.mismatch"}


def test_a_correction_cannot_fill_a_slot(book):
    prior = book.freeze(settings={"limits": {"corrections": 1}}, rules=2, prompt_builder=2)
    plan = promise(book, prior)
    first = book.run(prior, BAD, start={"agent": slot(plan)["agent"]})
    corrects = Corrected(run=first.record.run, receipt=first.sha256)
    book.run(prior, start=slot(plan) | {"corrects": corrects}, corrects=corrects)
    close(book, plan)
    assert book.codes() == {"study.mismatch", "study.other_runs"}


def test_a_trial_cannot_fill_a_slot(book):
    plan = promise(book, prior := book.freeze())
    book.start(prior, kind="trial", **slot(plan))
    assert "study.mismatch" in book.codes()


def test_a_start_that_names_a_study_in_another_field_fills_none_of_its_slots(book):
    prior = book.freeze()
    plans = [promise(book, prior, name=name) for name in "st"]
    corrects = Corrected(run="20270101-000000-0000000000", receipt=plans[0].sha256)
    trial = Book("trial").fields(Book("trial").last("start"))["trial"] | {"subject": plans[0].sha256}
    book.start(prior, kind="trial", trial=trial, corrects=corrects)
    book.start(prior, kind="trial", trial=trial, **slot(plans[1]))
    assert "study.extra_attempt" in book.codes()
    assert checked(book, plans[0]).slots == {("a", 1): []}


def test_a_slot_of_something_else_is_a_run_beside_the_study_and_a_trial_is_not(book):
    plan = promise(book, prior := book.freeze())
    beside = book.run(prior, start=slot(prior))
    book.start(prior, kind="trial")
    assert [run.id for run in checked(book, plan).other_runs] == [beside.record.run]


def test_a_slot_is_late_behind_any_of_its_parents(book):
    prior = book.freeze()
    plans = [promise(book, prior, name=name) for name in "st"]
    closes = [close(book, plan, parents=[plan.sha256]).sha256 for plan in plans]
    starts = [book.start(prior, parents=closes, **slot(plan)).path for plan in plans]
    assert {item.path for item in book.verify().problems if item.code == "study.mismatch"} == set(starts)


def test_a_sealed_study_is_not_blamed_for_what_is_hidden(book):
    plan = promise(book, prior := book.freeze(sealed=True), sealed=True)
    book.run(prior, start=slot(plan))
    close(book, plan, sealed=True, evidence={CRITERION: criterion()})
    assert book.codes() == {"evidence.sealed"}


def test_a_criterion_that_is_malformed_or_withdrawn_gives_no_success(book):
    plan = promise(book, prior := book.freeze(), criterion_sha256=sha256(b"{}"))
    book.run(prior, start=slot(plan))
    closed = close(book, plan, evidence={CRITERION: b"{}"})
    assert (book.codes(), checked(book, plan).success) == ({"study.mismatch"}, None)
    book.withdraw(layout.beside(closed.path, CRITERION))
    assert (book.codes(), checked(book, plan).success) == ({"evidence.withdrawn"}, None)


def test_a_close_covers_the_records_that_count(book):
    book.change_keys(removed={"ci": []})
    plan = promise(book, prior := book.freeze())
    start = book.start(prior, **slot(plan))
    receipt = book.finish(prior, start)
    assert "is not closed" in said(book, "study.unfinished")
    close(book, plan, parents=[start.sha256])
    assert "close it again" in said(book, "study.unfinished")
    book.finish(prior, start, BAD, by="ci")
    close(book, plan, parents=[receipt.sha256])
    assert book.codes() == {"signer.removed"}


def test_priors_are_related_by_name_or_by_code(book):
    def on_other_code(**fields):
        file = CorpusFile(path="other.py", sha256=sha256(SOURCE.encode()), size=len(SOURCE))
        return book.freeze(manifest=Manifest(files=[file]), **fields)

    old = on_other_code(name="mine")
    earlier, _ = promise(book, old), promise(book, on_other_code(name="another"))
    plan = promise(book, book.freeze("mine", predecessors=[old.sha256]))
    assert [entry.sha256 for entry in checked(book, plan).other_studies] == [earlier.sha256]
    assert checked(book, promise(book, old, prior_sha256=NOWHERE)).other_studies == []


def test_the_log_gives_the_order_of_rival_runs_only_if_it_holds_them_all(book):
    study = Promise(book, log := new_log())
    runs = [f"20270101-000000-000000000{number}" for number in (2, 1)]
    for run in runs:
        study.prove(book.start(study.prior, run=run, **slot(study.plan)))
    study.save()
    found = checked(book, study.plan, **reader(log))
    assert [run.id for run in found.slots["a", 1]] == runs
    assert (found.log.tree_size, bool(found.log.witnessed)) == (len(log.leaves), True)
    study.run(2)
    assert [run.id for run in checked(book, study.plan).slots["a", 1]] == sorted(runs)


def test_the_longest_witnessed_range_counts_wherever_it_lies(book):
    study = Promise(book, log := new_log()).run(1).run(2)
    short = {RANGE_HEAD: log.inclusion(study.first), RANGE_LEAVES: b"".join(log.leaves[study.first :])}
    log.add(b"another")
    study.save()
    for day in ("2020-01-01", "2099-01-01"):
        saved = book.add(LogRange, subject=study.plan.sha256, evidence=short)
        book.resign(saved.path, created=f"{day}T00:00:00.000Z")
    assert checked(book, study.plan).log.tree_size == len(log.leaves)


def test_a_witnessed_range_that_ends_early_does_not_vouch_for_a_longer_one(book):
    study = Promise(book, log := new_log()).run(1).save().run(2)
    log.awake = 1
    demands = study.save().close()
    assert "too few cosignatures" in said(book, "study.log_untrusted", **demands)
    assert "is not a log of your policy" in said(book, "study.log_untrusted", **reader(new_log()))


def test_two_studies_keep_their_proofs_and_ranges_apart(book):
    for _ in range(2):
        Promise(book, new_log()).run(1).run(2).save().close()
    assert book.codes() == {"study.log_unchecked", "study.other_studies"}


@pytest.mark.parametrize(
    ("type", "name", "code"),
    [
        ("logproof", PROOF, "study.unlogged"),
        ("logrange", RANGE_HEAD, "study.unaudited"),
        ("logrange", RANGE_LEAVES, "study.unaudited"),
    ],
)
def test_withdrawn_evidence_of_logging_proves_nothing(book, type, name, code):
    demands = Promise(book, new_log()).run(1).run(2).save().close()
    book.withdraw(layout.beside(book.last(type), name))
    assert book.codes(**demands) == {"evidence.withdrawn", code}


def test_a_logged_study_without_a_first_record(book):
    Promise(book, new_log()).run(1).run(2).save().close()
    book.delete(book.last("genesis"))
    assert "genesis.missing" in book.codes()
