"""Checks that few ledgers reach, on simulated ones."""

import pytest

from ledger.core.format import base, layout, strictjson
from ledger.core.format.base import sha256
from ledger.core.format.prior import Manifest
from ledger.core.format.receipt import Execution
from ledger.core.verify import links, reviews
from tests.core.verify.books import NOWHERE, Book, key
from tests.core.verify.cheats import ABANDONED, TIMED_OUT, disclose, withhold
from tests.core.verify.test_checks import FILE, WORKSPACE, judged, plan
from tests.project import BAD, GOOD, SOURCE, answer

FAILED = "failed receipt.mismatch"
LONG_AGO = "2020-01-01T00:00:00.000Z"


@pytest.fixture
def book():
    book = Book("empty")
    book.first = book.run()
    return book


def test_a_stray_file_beside_a_record(book):
    book.files[layout.beside(book.first.path, "more.txt")] = b""
    assert judged(book) == "failed file.unbound"


def test_only_a_json_file_is_a_record(book):
    book.sign("receipts/x/receipt.txt", book.files[book.first.path])
    assert judged(book) == "failed file.unbound"


def test_an_editors_lock_beside_a_draft_is_no_fault(book):
    book.irregular["priors/.#review.toml"] = "a link"
    assert judged(book) == "verified"


@pytest.mark.parametrize("later", [True, False])
def test_a_receipt_without_a_start_is_excused_only_by_a_parent_of_a_later_format(book, later):
    start = book.last("start")
    del book.files[start], book.files[start + layout.SIGNATURE]
    if later:
        book.sign(start, strictjson.dumps(book.fields(book.first.path) | {"format": base.FORMAT + 1}))
    else:
        other = book.resign(book.first.path, keep=True, parents=[book.first.sha256])
        book.resign(book.first.path, keep=True, parents=[book.id(other)])
    receipts = {item.path for item in book.verify().problems if item.code == "run.no_start"}
    assert receipts == set(book.all("receipt"))


def test_the_problems_of_a_run_whose_prior_is_gone(book):
    book.delete(book.last("prior"))
    audit = book.audit()
    assert {item.code for item in audit.problems_of(audit.runs[book.first.record.run])} == {"link.dangling"}


def test_a_trial_that_follows_vouches_for_no_other_receipt():
    book = Book("trial")
    receipt = book.run(outcome="no_findings")
    assert not book.audit().runs[receipt.record.run].closings[0].recomputed


def test_records_are_ordered_by_their_ancestors_before_their_clocks(book):
    early = book.resign(book.freeze(commit=False).path, parents=[book.first.sha256, NOWHERE], created=LONG_AGO)
    entries = book.audit().entries
    wanted = [entries[book.id(path)] for path in (book.all("prior")[0], early)]
    assert links.in_order(wanted[::-1], entries) == wanted


def test_a_prior_with_a_base_has_no_successor(book):
    book.freeze("mine", predecessors=[book.freeze("mine", base="1" * 40).sha256])
    assert judged(book) == "failed prior.lineage"


def test_a_prompt_with_a_withheld_word(book):
    book.freeze(settings={"instructions": "Look for a zebra.", "withheld_words": ["zebra"]})
    assert judged(book) == "failed prompt.withheld_word"


@pytest.mark.parametrize(("format", "expected"), [(1, "failed prior.mismatch"), (2, "verified")])
def test_only_format_2_may_leave_out_its_prompt_and_its_files(book, format, expected):
    for fields, without in (({}, layout.PROMPT), ({"corpus": {}}, None)):
        prior = book.freeze(commit=False, **fields)
        book.files.pop(layout.beside(prior.path, str(without)), None)
        evidence = [item for item in book.fields(prior.path)["evidence"] if item["name"] != without]
        path = book.resign(prior.path, format=format, evidence=evidence)
        book.rewrite()
        assert judged(book) == expected
        book.delete(path)


def test_a_prior_stores_only_files_of_its_manifest(book):
    book.freeze(format=2, corpus={sha256(data): data for data in (SOURCE.encode(), b"more")})
    assert judged(book) == "failed prior.mismatch"


def test_a_file_that_a_prior_leaves_to_others_must_be_there():
    book = Book("empty")
    book.freeze(format=2, corpus={})
    assert judged(book) == "failed evidence.missing ledger.no_runs"


def test_a_workspace_may_be_larger_than_any_prompt(book):
    book.freeze(settings=WORKSPACE, manifest=Manifest(files=[FILE.model_copy(update={"size": 2**40})]))
    assert judged(book) == "verified"


@pytest.mark.parametrize(
    ("parts", "expected"),
    [((0, 1), "verified"), ((1, 0), "failed record.malformed"), ((0, 2), "failed evidence.missing")],
)
def test_a_manifest_in_parts(book, parts, expected):
    listing = strictjson.dumps(Manifest(files=[FILE]).to_json())
    pieces = [listing[:9], listing[9:], b"lost"]
    ids = [sha256(pieces[number]) for number in parts]
    stored = {sha256(piece): piece for piece in pieces[:2] if sha256(piece) in ids}
    book.freeze(evidence={}, corpus=stored, manifest_parts=ids)
    assert judged(book) == expected


def test_an_opening_is_held_to_what_any_record_is(book):
    prior = book.freeze(sealed=True)
    opening = strictjson.loads(prior.sealed_files[path := layout.beside(prior.path, layout.OPENING)])
    opening["record"]["evidence"] *= 2
    data = strictjson.dumps(opening)
    book.files |= prior.sealed_files | {path: data}
    book.resign(prior.path, sealed=sha256(data))
    assert any("it lists a name twice" in item.message for item in book.verify().problems)


@pytest.mark.parametrize("where", ["start", "receipt"])
@pytest.mark.parametrize(("model", "expected"), [("a", "verified"), ("b", "failed run.mismatch")])
def test_a_named_model_is_the_frozen_one(book, where, model, expected):
    named = {"named_model": model}
    book.run(book.freeze(settings={"agent": {"model": "a"}}), **{"start": named} if where == "start" else named)
    assert judged(book) == expected


@pytest.mark.parametrize(
    ("text", "stop", "ending", "expected"),
    [
        (GOOD, TIMED_OUT, {"signal": 9}, "verified"),
        (GOOD, TIMED_OUT, {"signal": 9, "exit_code": 0}, FAILED),
        (GOOD * 9, None, {"signal": 9}, "verified"),
        (BAD, None, {"signal": 9}, FAILED),
    ],
    ids=["stopped", "both", "too large", "rejected"],
)
def test_what_can_follow_a_signal(book, text, stop, ending, expected):
    prior = book.freeze(settings={"limits": {"answer_bytes": len(GOOD) * 2}})
    book.run(prior, text, start={"agent": plan()}, stop=stop, execution=Execution(stopped=bool(stop), **ending))
    assert judged(book) == expected


def test_a_receipt_is_continued_by_the_answer_and_by_no_other_file(book):
    start = book.start(prior := book.freeze())
    book.finish(prior, start, "kept", stop=ABANDONED, evidence={layout.STDERR: b"", layout.RESPONSE: b"kept"})
    receipt = book.finish(prior, start, "kept, and more")
    assert judged(book) == "verified"
    book.withdraw(layout.beside(receipt.path, layout.RESPONSE))
    assert judged(book) == "incomplete evidence.withdrawn run.conflict"


@pytest.mark.parametrize(("kept", "expected"), [("", "verified"), ("kept", "incomplete run.conflict")])
def test_a_receipt_with_no_output_continues_only_an_empty_one(book, kept, expected):
    start = book.start(prior := book.freeze())
    output = {"evidence": {layout.RESPONSE: kept.encode()}, "response_sha256": sha256(kept.encode())}
    book.finish(prior, start, None, stop=ABANDONED, **output)
    book.finish(prior, start, None, stop=TIMED_OUT)
    assert judged(book) == expected


@pytest.mark.parametrize("lost", ["start", "prior"])
def test_a_disclosure_without_the_start_or_the_prior_of_its_run(book, lost):
    disclose(book, withhold(book, GOOD), GOOD)
    del book.files[book.last(lost)]
    assert "link.dangling" in book.codes()


@pytest.mark.parametrize("prior", ["missing", "genesis", "sealed"])
def test_a_review_of_a_run_whose_prior_names_nobody(book, prior):
    frozen = book.freeze(sealed=True, settings={"reviewers": [key("named").public_key]})
    id = {"missing": NOWHERE, "genesis": book.ledger, "sealed": frozen.sha256}[prior]
    receipt = book.run(frozen, start={"prior_sha256": id, "sealed": False})
    book.review(by="named", subject=receipt.sha256, run=receipt.record.run)
    assert [item.standing for item in reviews.valid(book.audit())] == ["unvouched"]


def test_a_review_without_a_first_record(book):
    book.review("upheld", by="outsider")
    book.delete(book.last("genesis"))
    assert [item.standing for item in reviews.valid(book.audit())] == ["unvouched"]


def test_a_review_stores_no_file(book):
    book.review(by="outsider", corpus={sha256(SOURCE.encode()): SOURCE.encode()})
    assert judged(book) == "verified review.invalid"


def test_an_outsiders_key_change_is_not_taken_for_a_replaced_ledger(book):
    honest, commits = dict(book.files), book.commits[:]
    book.change_keys(by="outsider")
    book.files, book.commits = honest, [book.commits[-1]._replace(parents=[]), *commits]
    book.commits[1] = commits[0]._replace(parents=[book.commits[0].id])
    assert judged(book) == "verified"


def test_a_trial_is_not_held_to_the_frozen_agent(book):
    trial = Book("trial").fields(Book("trial").last("start"))["trial"]
    book.start(book.freeze(settings={"agent": {"kind": "claude"}}), kind="trial", trial=trial)
    assert judged(book) == "failed link.dangling run.open"


def test_a_claim_that_is_no_object(book):
    book.run(text=answer(7))
    assert judged(book) == "verified"
