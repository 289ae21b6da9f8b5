"""A disclosure brings what a receipt withheld, and nothing else. The receipt must then follow from it."""

import pytest

from ledger.core.format import base, layout
from ledger.core.format.base import sha256
from ledger.core.format.receipt import NotRetained, Session
from ledger.core.format.records import Disclosure, Receipt
from ledger.core.protocols.conclusion import conclude
from tests.core.verify.books import CORPUS_FILE, Book
from tests.core.verify.cheats import ABANDONED, disclose, sealed_run, withhold
from tests.core.verify.test_checks import SESSION, TRACE, plan
from tests.project import BAD, GOOD, SOURCE

CITED = {sha256(SOURCE.encode()): SOURCE.encode()}
WORKSPACE = {"presentation": "workspace"}
STILL_WITHHELD = {"evidence.not_retained"}


@pytest.fixture
def book():
    return Book("empty")


def held(name, text):
    return NotRetained(name=name, reason="held_secret", sha256=sha256(text.encode()))


def withhold_answer(book, prior, text=GOOD, **fields):
    judged = conclude(book.frozen[prior.sha256], None, text.encode(), None, None)
    findings = [item.model_copy(update={"claim": None}) for item in judged.findings]
    defaults = {"evidence": {}, "not_retained": [held(layout.RESPONSE, text)], "findings": findings}
    return book.run(prior, text, **defaults | fields)


def bring(book, receipt, **fields):
    return book.add(Disclosure, run=receipt.record.run, **{"subject": receipt.sha256} | fields)


def test_the_audit_holds_the_whole_receipt(book):
    disclose(book, receipt := withhold(book, GOOD), GOOD)
    audit = book.audit()
    assert book.summarise(audit)
    assert audit.record(audit.entries[receipt.sha256], Receipt).findings[0].claim["path"] == "till.py"


def test_its_subject_lies_in_its_own_folder(book):
    receipt = withhold(book, GOOD)
    bring(book, receipt, subject=withhold(book, GOOD).sha256, evidence={layout.RESPONSE: GOOD.encode()})
    assert book.codes() == {"disclosure.mismatch", *STILL_WITHHELD}


def test_it_cannot_replace_an_answer_that_was_kept(book):
    receipt = book.run(text=BAD, not_retained=[held(layout.RESPONSE, GOOD)])
    disclose(book, receipt, GOOD)
    assert book.codes() == {"disclosure.mismatch"}


def test_a_receipt_that_withheld_nothing_has_no_disclosure(book):
    bring(book, book.run(not_retained=[NotRetained(name=layout.STDERR, reason="masked")]))
    assert book.codes() == {"disclosure.mismatch"}


def test_a_sealed_disclosure_discloses_nothing(book):
    bring(book, withhold(book, GOOD), sealed=True, evidence={layout.RESPONSE: GOOD.encode()})
    assert book.codes() == {"evidence.sealed", *STILL_WITHHELD}


def test_a_subject_that_cannot_be_read_is_not_blamed(book):
    disclose(book, sealed_run(book)[2], BAD)
    assert book.codes() == {"evidence.sealed"}
    book = Book("empty")
    later = book.resign((receipt := withhold(book, GOOD)).path, format=base.FORMAT + 1)
    bring(book, receipt, subject=book.id(later), evidence={layout.RESPONSE: GOOD.encode()})
    book.rewrite()
    assert book.codes() == {"record.unknown_format", "run.open"}


@pytest.mark.parametrize(
    ("type", "name", "codes"),
    [
        ("disclosure", layout.RESPONSE, STILL_WITHHELD),
        ("prior", layout.MANIFEST, set()),
        ("receipt", layout.STDERR, set()),
    ],
)
def test_a_withdrawn_file_leaves_it_unchecked_only_if_it_is_needed(book, type, name, codes):
    disclose(book, withhold_answer(book, book.freeze(), evidence={layout.STDERR: b"reading\n"}), GOOD)
    book.withdraw(layout.beside(book.last(type), name))
    audit = book.audit()
    assert {problem.code for problem in audit.problems.all()} == {"evidence.withdrawn", *codes}
    assert [run.closings[0].recomputed for run in audit.runs.values()] == [name == layout.STDERR]


def test_a_cited_file_is_stored_or_withdrawn(book):
    disclose(book, withhold_answer(book, book.freeze(settings=WORKSPACE), corpus={}), GOOD)
    assert book.codes() == {"disclosure.mismatch", *STILL_WITHHELD}
    book = Book("empty")
    disclose(book, withhold_answer(book, book.freeze(settings=WORKSPACE)), GOOD)
    book.withdraw(CORPUS_FILE)
    assert book.codes() == {"evidence.withdrawn", *STILL_WITHHELD}


def test_where_only_a_cited_file_was_withheld_the_answer_stays_with_the_receipt(book):
    prior = book.freeze(settings=WORKSPACE)
    start = book.start(prior)
    book.finish(prior, start, GOOD[:20], stop=ABANDONED)
    bring(book, book.finish(prior, start, corpus={}, not_retained=[held(CORPUS_FILE, SOURCE)]), corpus=CITED)
    assert book.codes() == set()


@pytest.mark.parametrize(
    ("edit", "differs"),
    [
        (lambda it: it.update(outcome="no_findings"), "outcome"),
        (lambda it: it.update(failure=ABANDONED.to_json()), "failure"),
        (lambda it: it["findings"][0].update(line=1), "findings"),
        (lambda it: it["findings"][0].update(claim={"condition": "another"}), "claims"),
        (lambda it: it.update(runtime={}), "runtime"),
        (lambda it: it["sessions"].append(Session(role="judgment", id="x", source="runtime").to_json()), "sessions"),
        (lambda it: it["not_established"].pop(), "not_established"),
    ],
)
def test_what_the_receipt_did_say_must_follow(book, edit, differs):
    """The disclosure fills these fields in, so without a comparison it would mend a false receipt."""
    receipt = withhold(book, GOOD)
    forged = book.resign(receipt.path, edit)
    bring(book, receipt, subject=book.id(forged), evidence={layout.RESPONSE: GOOD.encode()})
    book.rewrite()
    (failure,) = (item for item in book.verify().problems if item.state == "failed")
    assert (failure.code, failure.message.endswith(f"differ: {differs}.")) == ("receipt.mismatch", True)


def test_a_trace_is_disclosed_beside_other_sessions_and_masked_files(book):
    prior, masked = book.freeze(), NotRetained(name=layout.STDERR, reason="masked")
    start = book.start(prior, agent=plan("claude"), sessions=[SESSION])
    judged = conclude(book.frozen[prior.sha256], start.record.agent, TRACE.encode(), None, None)
    receipt = book.finish(
        prior,
        start,
        TRACE,
        evidence={},
        not_retained=[held(layout.TRACE, TRACE), masked, held(layout.RESPONSE, GOOD)],
        findings=[item.model_copy(update={"claim": None}) for item in judged.findings],
        runtime=None,
    )
    bring(book, receipt, evidence={layout.TRACE: TRACE.encode(), layout.RESPONSE: GOOD.encode()})
    audit = book.audit()
    assert (book.codes(), audit.record(audit.entries[receipt.sha256], Receipt).not_retained) == (set(), [masked])
