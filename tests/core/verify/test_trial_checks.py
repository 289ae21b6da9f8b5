"""Trials, approvals and reviews that were signed with something false in them, on simulated ledgers."""

import pytest

from ledger import wording
from ledger.core.format import base, layout
from ledger.core.format.base import sha256
from ledger.core.format.records import Approval
from ledger.core.format.trial import PATCH
from ledger.core.protocols import gaps
from ledger.core.verify import reviews
from tests.core.verify.books import CORPUS_FILE, K1, NOWHERE, Book, key, public
from tests.core.verify.cheats import TIMED_OUT, sealed_run
from tests.project import BAD

OTHER_RUN = "20270101-000000-0000000000"
MISMATCH = {"trial.mismatch"}


def forge(book, type, changes):
    """Sign the last record of a type again. The keys of `changes` are dotted paths into it."""
    fields = book.fields(path := book.last(type))
    for route, value in changes.items():
        *above, last = (int(word) if word.isdigit() else word for word in route.split("."))
        target = fields
        for step in above:
            target = target[step]
        target[last] = value(target[last]) if callable(value) else value
    book.relink(path, fields)
    return book


def cut_short(book, changes=None):
    """Turn the trial's receipt into that of a failure, which fits any start."""
    path = book.last("receipt")
    for item in book.fields(path)["evidence"]:
        del book.files[layout.beside(path, item["name"])]
    ending = {"outcome": "failed", "failure": TIMED_OUT.to_json(), "trial": None, "execution.stopped": True}
    open_points = [gap.to_json() for gap in wording.spell(gaps.OF_FAILED_TRIAL)]
    return forge(book, "receipt", ending | {"evidence": [], "not_established": open_points} | (changes or {}))


def drop(book, type, name):
    del book.files[layout.beside(book.last(type), name)]
    return forge(book, type, {"evidence": lambda items: [item for item in items if item["name"] != name]})


@pytest.mark.parametrize("recipe", ["trial", "relay", "reproducer"])
def test_an_honest_trial(recipe):
    book = Book(recipe)
    assert (book.codes(), book.verify().trials, sum(book.verify().runs.values())) == (set(), {"demonstrated": 1}, 1)
    assert (cut_short(book).codes(), book.verify().trials) == (set(), {"failed": 1})
    book.delete(book.last("receipt"))
    assert book.verify().trials == {"open": 1}


@pytest.mark.parametrize(
    "changes",
    [
        {"trial.run": OTHER_RUN},
        {"trial.finding": "F2"},
        {"trial.frozen": False},
        {"trial.copies.original": NOWHERE},
        {"sessions": []},
    ],
)
def test_a_forged_plan(changes):
    assert forge(cut_short(Book("trial")), "start", changes).codes() == MISMATCH


def test_a_trial_tries_an_admitted_finding_of_a_run_on_its_own_prior():
    book = cut_short(Book("trial"))
    assert forge(book, "start", {"trial.subject": book.ledger}).codes() == MISMATCH
    for edit in ({"kind": "trial"}, {"prior_sha256": NOWHERE}, {"findings.0.admitted": False}):
        book = cut_short(Book("trial"))
        book.made, later = book.made[:4], book.made[4:]
        subject = forge(book, "receipt", edit).id(book.last("receipt"))
        book.made += later
        assert "trial.mismatch" in forge(book, "start", {"trial.subject": subject, "parents": [subject]}).codes()


@pytest.mark.parametrize(
    "changes",
    [
        {"outcome": "admitted"},
        {"execution.stopped": True},
        {"unwrapped": ["fence"]},
        {"response_sha256": NOWHERE},
        {"runtime": {}},
        {"violations": [{"code": "quote.absent", "message": ""}]},
        {"findings": [{"id": "F1", "admitted": True, "violations": [], "path": None, "line": None, "claim": None}]},
        {"trial.run": OTHER_RUN},
        {"trial.isolation.sandbox": "daytona"},
        {"trial.isolation.network": "blocked"},
        {"trial.steps": lambda steps: steps[1:]},
        {"trial.steps.0.exit_code": 0},
        {"trial.steps.0.argv": ["false"]},
        {"trial.steps.0.output": "verification-original.txt"},
        {"not_established": lambda gaps: gaps[1:]},
    ],
)
def test_a_forged_result(changes):
    assert forge(Book("trial"), "receipt", changes).codes() == MISMATCH


def test_a_sandbox_that_can_block_the_network_may_say_so():
    book = forge(Book("trial"), "start", {"trial.sandbox": "bubblewrap"})
    isolated = {"trial.isolation.sandbox": "bubblewrap", "trial.isolation.network": "blocked"}
    isolated["not_established"] = lambda gaps: [gap for gap in gaps if gap["code"] != "isolation"]
    assert forge(book, "receipt", isolated | {"trial.isolation.separate": True}).codes() == set()
    assert forge(book, "receipt", {"trial.isolation.separate": False}).codes() == MISMATCH


def test_a_failed_trial_has_no_result_and_a_run_has_no_trial():
    report = Book("trial").fields(Book("trial").last("receipt"))["trial"]
    assert (
        forge(
            Book("trial"), "receipt", {"outcome": "failed", "failure": TIMED_OUT.to_json(), "execution.stopped": True}
        ).codes()
        == MISMATCH
    )
    book = Book("empty")
    book.run(trial=report)
    assert book.codes() == {"receipt.mismatch"}


def test_evidence_that_a_trial_must_keep():
    assert drop(Book("trial"), "receipt", PATCH).codes() == MISMATCH
    assert drop(Book("relay"), "receipt", layout.TRACE).codes() == MISMATCH
    assert drop(Book("reproducer"), "start", "attached-1.txt").codes() == MISMATCH


@pytest.mark.parametrize(
    ("recipe", "type", "name"),
    [("relay", "receipt", layout.TRACE), ("reproducer", "start", "attached-1.txt"), ("trial", None, CORPUS_FILE)],
)
def test_a_trial_without_its_inputs_is_not_recomputed(recipe, type, name):
    book = Book(recipe)
    book.withdraw(layout.beside(book.last(type), name) if type else name)
    assert book.codes() == {"evidence.withdrawn"}
    assert [run.closings[0].recomputed for run in book.audit().runs.values() if run.kind == "trial"] == [False]


def test_a_trial_of_a_finding_that_was_not_recomputed_is_not_either():
    book = Book("trial")
    book.withdraw(layout.beside(book.all("receipt")[0], layout.RESPONSE))
    assert book.codes() == {"evidence.withdrawn"}
    assert [run.closings[0].recomputed for run in book.audit().runs.values()] == [False, False]


def test_a_trial_whose_subject_is_gone_or_of_a_later_format():
    book = Book("trial")
    subject = book.all("receipt")[0]
    book.relink(subject, book.fields(subject) | {"format": base.FORMAT + 1})
    book.add(Approval, subject=book.id(book.all("receipt")[0]), patch_sha256=NOWHERE)
    assert book.codes() == {"record.unknown_format", "run.open"}
    book.delete(book.all("receipt")[0])
    book.rewrite()
    assert book.codes() == {"link.dangling", "run.open"}


def test_a_trial_of_a_removed_keys_receipt_is_not_recomputed():
    book = Book("trial")
    subject = book.id(book.resign(book.all("receipt")[0], by="ci"))
    book.made.insert(0, book.made.pop())  # so that it is not signed again
    forge(book, "start", {"trial.subject": subject, "parents": [subject]})
    book.change_keys(runners=["ci"])
    book.change_keys(removed={"ci": []})
    assert book.codes() == {"run.open", "run.unchecked", "signer.removed"}


def test_later_trial_rules_are_unchecked():
    assert forge(Book("trial"), "start", {"trial.rules": 99, "trial.copies": None}).codes() == {"record.unknown_format"}


def test_relayed_exits_follow_from_the_events():
    assert forge(Book("relay"), "receipt", {"sessions.1.id": "another"}).codes() == MISMATCH
    assert forge(Book("relay"), "receipt", {"trial.steps.0.exit_code": 2}).codes() == MISMATCH
    book = Book("relay")
    book.files[layout.beside(book.last("receipt"), layout.TRACE)] = b""
    empty = {"name": layout.TRACE, "sha256": sha256(b""), "size": 0}
    changes = {"evidence": lambda items: [empty if item["name"] == layout.TRACE else item for item in items]}
    assert forge(book, "receipt", changes).codes() == MISMATCH


@pytest.mark.parametrize(
    ("fields", "codes"),
    [
        ({}, set()),
        ({"patch_sha256": NOWHERE}, {"approval.mismatch"}),
        ({"sealed": True}, {"approval.mismatch", "evidence.sealed"}),
    ],
)
def test_an_approval(fields, codes):
    book = Book("trial")
    trial = book.last("receipt")
    book.add(Approval, subject=book.id(trial), **{"patch_sha256": book.fields(trial)["trial"]["patch_sha256"]} | fields)
    assert book.codes() == codes


def test_only_a_demonstrated_repair_is_approved():
    book = forge(Book("trial"), "receipt", {"trial.result": "blind"})
    patch = book.fields(book.last("receipt"))["trial"]["patch_sha256"]
    for path in (book.last("genesis"), *book.all("receipt")):
        approval = book.add(Approval, subject=book.id(path), patch_sha256=patch)
        assert [item.code for item in book.verify().problems if item.path == approval.path] == ["approval.mismatch"]


@pytest.mark.parametrize(
    ("fields", "valid"),
    [
        ({}, True),
        ({"run": OTHER_RUN}, False),
        ({"finding": "F2"}, False),
        ({"verdict": "upheld"}, True),
        ({"verdict": "upheld", "by": "operator"}, False),
        ({"reclassified_as": "NEW"}, False),
        ({"verdict": "reclassified", "reclassified_as": K1.id}, True),
        ({"verdict": "reclassified", "reclassified_as": "K9"}, False),
    ],
)
def test_a_review(fields, valid):
    book = Book("empty")
    book.run()
    book.review(**{"by": "outsider"} | fields)
    assert (book.codes(), len(list(reviews.valid(book.audit())))) == (set() if valid else {"review.invalid"}, valid)


def test_a_review_needs_an_open_and_counted_receipt():
    book = Book("empty")
    book.change_keys(runners=["ci"])
    book.change_keys(removed={"ci": []})
    for item in (sealed_run(book)[2], book.run(text=BAD, by="ci"), book.start(book.freeze())):
        book.review(by="outsider", subject=item.sha256, run=item.record.run)
    assert [item.code for item in book.verify().notices] == ["review.invalid"] * 3


def test_whose_review_counts():
    book = Book("empty")
    book.change_keys(removed={"ci": [], "thief": [], "enlisted": []})
    book.run(book.freeze(settings={"reviewers": [key("named").public_key, key("enlisted").public_key]}))
    for by in ("named", "friend", "outsider", "operator", "ci", "thief", "enlisted"):
        book.review(by=by)
    book.review("undecided")
    found = reviews.valid(book.audit(reviewers=[public("friend"), public("ci")]))
    assert sorted((item.standing, item.review.verdict, item.counts) for item in found) == [
        ("frozen", "refuted", True),
        *[("operator", "refuted", True)] * 3,
        ("operator", "undecided", False),
        ("trusted", "refuted", True),
        *[("unvouched", "refuted", False)] * 2,
    ]


def test_only_reviews_that_count_make_a_dispute():
    book, demands = Book("empty"), {"reviewers": [public("friend")]}
    book.run()
    for by, verdict in [("operator", "refuted"), ("outsider", "upheld"), ("friend", "undecided"), ("friend", "upheld")]:
        assert not reviews.disputed(list(reviews.valid(book.audit(**demands))))
        book.review(verdict, by=by)
    assert reviews.disputed(list(reviews.valid(book.audit(**demands))))


def test_trials_alone_are_no_runs():
    book = Book("trial")
    book.delete(book.all("start")[0])
    assert "ledger.no_runs" in book.codes()


def test_the_tried_receipt_itself_must_have_been_recomputed():
    book = Book("trial")
    subject = book.all("receipt")[0]
    book.resign(subject, keep=True, created="2020-01-01T00:00:00.000Z")
    book.withdraw(layout.beside(subject, layout.RESPONSE))
    assert [run.closings[0].recomputed for run in book.audit().runs.values() if run.kind == "trial"] == [False]


def test_a_removed_keys_trial_receipt_cannot_fail_the_ledger():
    book = Book("trial")
    book.change_keys(removed={"ci": []})
    book.resign(book.last("receipt"), by="ci", keep=True, outcome="admitted")
    book.commit()
    assert book.codes() == {"signer.removed"}


@pytest.mark.parametrize("sealed", [None, "prior", "start", "receipt"])
def test_a_trial_that_is_revealed_in_part(sealed):
    book = Book("revealed")
    trial = book.last("receipt")
    patch = sha256(book.files[layout.beside(trial, PATCH)])
    approval = book.add(Approval, sealed=True, subject=book.id(trial), patch_sha256=patch)
    book.reveal(approval, prior_sha256=book.id(book.last("prior")))
    assert book.codes() == set()
    if sealed:
        path, reveal = book.last(sealed), book.all("reveal")[0]
        for name in [name for name in book.files if layout.beside(name, "") == layout.beside(path, "")]:
            if not name.startswith(path):
                del book.files[name]
        if sealed == "prior":
            del book.files[CORPUS_FILE]
        book.made = [reveal, *book.made[-2:]]
        still = [id for id in book.fields(reveal)["records"] if id != book.id(path)]
        book.delete(book.made.pop())
        book.delete(book.made.pop())
        book.resign(reveal, records=still)
        book.reveal(
            book.add(Approval, sealed=True, subject=book.id(trial), patch_sha256=patch),
            prior_sha256=book.fields(trial)["prior_sha256"],
        )
        book.rewrite()
        assert book.codes() == {"evidence.sealed"}
