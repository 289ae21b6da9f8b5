"""What the vectors leave open: a sender with a key of their own changes one thing, and what a result says."""

from dataclasses import replace
from types import SimpleNamespace as Stub

import pytest

from ledger import wording
from ledger.bundles import bundle
from ledger.core.format import base, layout, records, strictjson
from ledger.core.format.base import sha256
from ledger.core.format.prior import Settings
from ledger.core.protocols.versions import TRIALS
from ledger.core.verify.audit import Policy
from ledger.core.verify.bundles import archive, checks, readme
from ledger.core.verify.bundles.archive import FOLDER, INDEX, LINKS
from ledger.core.verify.bundles.subject import Subject
from tests.core.verify.books import NOWHERE, Book, key, scratch
from tests.core.verify.bundles.test_vectors import BUNDLES
from tests.core.verify.cheats import stamp
from tests.core.verify.test_trial_checks import cut_short
from tests.project import QUOTE, SOURCE
from tests.tsa import Authority
from tests.vectors.forger import Forger

ZIPS = {vector["name"]: vector["zip"] for vector in BUNDLES}
MISMATCH = {"bundle.mismatch"}


def vector(name):
    return Forger(archive.read(ZIPS[name]), key("outsider"))


def members_of(book):
    own = (path for path in book.files if path not in layout.STARTER_FILES and not layout.is_draft(path))
    return {FOLDER + path: book.files[path] for path in own}


def bundled(book, trial=None):
    """Put all of a ledger's records in a bundle about its first finding."""
    attempts = {"runs": 1, "ledger_runs": 1, "trials": 2, "demonstrated": 1}
    listed = {"bundle": 1, "receipt": book.id(book.all("receipt")[0]), "finding": "F1"}
    listed |= {"trial": trial and book.id(trial), "attempts": attempts}
    forger = Forger(members_of(book) | {INDEX: strictjson.dumps(listed)}, key("operator"))
    forger.refresh()
    return forger


def opened(forger):
    return checks.examine_members(forger.members, Policy())


def problems(forger):
    return checks.summarise(opened(forger)).problems


def codes(forger):
    return {problem.code for problem in problems(forger)}


def unbound(forger):
    return {problem.path.rpartition("/")[2] for problem in problems(forger) if problem.code == "file.unbound"}


def wrong_index(forger):
    return [(problem.code, problem.path) for problem in problems(forger)] == [("bundle.mismatch", INDEX)]


@pytest.fixture
def book():
    book = Book("empty")
    book.run()
    return book


@pytest.mark.parametrize("text", [b"[]", b'{"bundle": "2"}'])
def test_an_index_of_another_shape(text):
    (forger := vector("plain")).put(INDEX, text)
    assert codes(forger) == {"bundle.malformed"}


@pytest.mark.parametrize("counts", [{"runs": 0}, {"runs": 2}, {"demonstrated": 0}, {"trials": 0}])
def test_the_counts_cover_what_the_bundle_holds(counts):
    (forger := vector("tried")).listed(**counts)
    assert wrong_index(forger)


def test_a_trial_that_demonstrated_nothing_is_counted_as_that():
    book = Book("undemonstrated")
    (forger := bundled(book, book.last("receipt"))).listed(trials=1, demonstrated=0)
    forger.refresh()
    assert codes(forger) == set()
    forger.listed(demonstrated=1)
    assert wrong_index(forger)


@pytest.mark.parametrize("name", ["a rejected finding", "a trial of another finding", "a judgment for a trial"])
def test_it_is_the_index_that_is_wrong(name):
    assert wrong_index(vector(name))


def test_its_trial_reached_a_result_on_this_receipt_and_is_no_retest():
    for book in (cut_short(Book("trial")), Book("retest")):
        assert wrong_index(bundled(book, book.last("receipt")))
    book = Book("trial")
    forger = bundled(book, book.last("receipt"))
    other = book.run()
    forger.members |= members_of(book)
    forger.listed(receipt=other.sha256)
    assert wrong_index(forger)


def test_what_speaks_of_other_things_has_no_place_in_it(book):
    other = book.run()
    stamp(book, Authority(scratch("tsa")), other.path)
    book.withdraw(layout.beside(other.path, layout.RESPONSE))
    assert unbound(bundled(book)) >= {"timestamp.json", "withdrawal.json"}


def test_a_review_of_the_same_finding_of_another_run_is_not_counted_or_kept(book):
    other = book.run()
    book.review(by="outsider", subject=other.sha256, run=other.record.run)
    forger = bundled(book)
    assert (opened(forger).subject.verdicts, "review.json" in unbound(forger)) == ([], True)


def test_a_timestamp_that_is_not_counted_has_no_place_in_it(book):
    book.change_keys(runners=["ci"])
    subject = book.last("receipt")
    evidence = {layout.TOKEN: Authority(scratch("tsa")).stamp(book.files[subject])}
    book.add(records.Timestamp, by="ci", subject=book.id(subject), authority="", evidence=evidence)
    book.change_keys(removed={"ci": []})
    assert "timestamp.json" in unbound(bundled(book))


def test_an_opening_belongs_only_to_a_sealed_record():
    forger = vector("plain")
    forger.put(layout.beside(forger.path("receipt"), layout.OPENING), b"{}")
    assert unbound(forger) == {layout.OPENING}


def test_records_lie_only_below_the_bundles_folder():
    forger = vector("plain")
    path = forger.path("receipt") + layout.SIGNATURE
    forger.put(path.removeprefix(FOLDER), forger.members.pop(path))
    assert codes(forger) >= {"signature.missing"}


def test_nothing_is_opened_once_a_record_has_failed():
    found = opened(vector("altered stderr.txt"))
    assert (found.subject, {problem.code for problem in found.audit.problems.all()}) == (None, {"evidence.altered"})


def test_a_receipt_that_is_not_counted_covers_no_finding():
    forger = vector("a removed key, not accepted")
    assert (opened(forger).subject, codes(forger)) == (None, {"bundle.unchecked", "run.open", "signer.removed"})


def test_a_reader_is_not_told_to_recover():
    assert [problem.message for problem in problems(vector("missing stderr.txt"))] == [
        "This file is missing, and a signed record binds it."
    ]
    assert "Upgrade evidence-ledger" in " ".join(problem.message for problem in problems(vector("later rules")))


@pytest.mark.parametrize(("name", "says"), [("readme: edited", "was edited"), ("readme: missing", "is missing")])
def test_what_happened_to_the_readme(name, says):
    assert [says in problem.message for problem in problems(vector(name))] == [True]


@pytest.mark.parametrize("parents", [7, [{}]])
def test_a_link_with_odd_parents_leads_nowhere(book, parents):
    link = strictjson.dumps({"signer": key("ci").public_key, "parents": parents})
    book.change_keys(removed={"ci": [sha256(link)]})
    (forger := bundled(book)).put(checks.link_name(sha256(link)), link)
    assert codes(forger) == set()


def test_a_link_is_followed_only_under_its_own_name():
    forger = vector("rotated")
    name = next(name for name in forger.members if name.startswith(LINKS))
    forger.put(f"{LINKS}{NOWHERE}.json", forger.members.pop(name))
    assert codes(forger) >= {"evidence.altered", "signer.removed"}


def test_links_may_lie_behind_a_record_that_is_here():
    book = Book("empty")
    book.change_keys(runners=["ci"])
    earlier = book.freeze(by="ci")
    book.change_keys(removed={"ci": [book.run(by="ci").sha256]})
    link = book.delete(earlier.path)[earlier.path]
    (forger := bundled(book)).put(checks.link_name(earlier.sha256), link)
    assert codes(forger) == set()


def test_a_later_first_record_leaves_it_incomplete(book):
    book.relink(path := book.last("genesis"), book.fields(path) | {"format": base.FORMAT + 1})
    assert codes(bundled(book)) == {"record.unknown_format"}


def test_a_later_key_record_binds_no_known_file(book):
    book.resign(book.change_keys(runners=["ci"]).path, format=base.FORMAT + 1)
    assert codes(bundled(book)) == {"record.unknown_format"}


@pytest.mark.parametrize("name", ["Readme.md", "repair.patch", "evidence-ledger/a"])
def test_a_reproducer_may_not_take_a_name_of_the_bundle(monkeypatch, name):
    monkeypatch.setattr(readme, "reproducer", lambda found: {name: b""})
    assert [it.state for it in problems(vector("tried")) if "needs for itself" in it.message] == ["failed"]


def test_only_a_trial_brings_a_reproducer():
    found = opened(vector("tried")).subject
    brought = Stub(reproducer_files={"r.sh": Stub(data=b"")})
    assert readme.reproducer(replace(found, trial=brought, report=None)) == {}


def test_the_gaps_of_findings_are_not_those_of_the_bundle():
    assert "classification" in wording.GAPS.keys() - opened(vector("plain")).subject.gaps


@pytest.mark.parametrize(("written", "folder"), [("./src/", "src"), ("~/src", ""), ("C:src", ""), ("../src", "")])
def test_a_corpus_folder_that_leaves_the_project_is_not_named(written, folder):
    frozen = Stub(manifest=Stub(layout=None), settings=Settings(corpus=written))
    assert Subject(None, Stub(source=None), frozen, *[None] * 10).folder == folder


@pytest.mark.parametrize(("rules", "top"), [(1, "a/src"), (2, "a")])
def test_the_top_of_a_trials_copy(rules, top):
    prior, frozen = Stub(source=Stub(folder="a/src")), Stub(manifest=Stub(layout=Stub(corpus="src")))
    assert Subject(None, prior, frozen, None, None, Stub(protocol=TRIALS[rules]), *[None] * 7).top == top


@pytest.mark.parametrize(
    ("text", "match", "line"),
    [(SOURCE, "same_file", 6), (QUOTE, "quote_present", 1), ("", "quote_absent", None), (None, "file_absent", None)],
)
def test_only_the_same_file_closes_the_gap_of_its_origin(text, match, line):
    found = opened(vector("plain"))
    against = checks.compare(found.subject, None if text is None else text.encode())
    open_points = {gap.code: gap.text for gap in checks.summarise(found, against).not_established}
    assert (against.match, against.line, "corpus_origin" in open_points) == (match, line, match != "same_file")


def test_what_a_result_says():
    found = opened(vector("tried"))
    for replay in (None, "no_effect", "demonstrated"):
        result = checks.summarise(found, replay=replay)
        assert [gap.code for gap in result.not_established] == [
            *("other_runs", "later_records", "corpus_origin"),
            *["execution"] * (replay != "demonstrated"),
            *("classification", "signer_identity", "agent_identity", "independent_time"),
        ]
    assert "--against" in result.not_established[2].text
    assert (result.bundle.trial, result.bundle.project) == ("demonstrated", "https://example.invalid/shop/till.git")


def test_what_a_bundle_discloses():
    forger = vector("workspace")
    told = bundle.contents(forger.members, opened(forger).subject, False)
    assert (told.other_findings, told.files, told.evidence) == (["F2"], ["till.py"], ["response.txt", "stderr.txt"])
