"""Each check by itself, on simulated ledgers: one thing is wrong, or nothing is although it looks so."""

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from ledger.core.format import base, layout, limits, schemas, strictjson
from ledger.core.format.base import sha256
from ledger.core.format.prior import CorpusFile, Manifest, Remap, SourceManifest, Uncovered
from ledger.core.format.receipt import Execution, NotRetained, Session
from ledger.core.format.records import Reveal, Timestamp
from ledger.core.format.runtime import AgentPlan, AgentSpec, RuntimeReport
from ledger.core.verify import record
from ledger.core.verify.tree import Commit, Unreadable
from tests.agents.streams import Claude, lines
from tests.core.verify import cheats
from tests.core.verify.books import CORPUS_FILE, K1, K2, NOWHERE, Book, key, public, scratch
from tests.core.verify.cheats import ABANDONED, TIMED_OUT, sealed_run
from tests.project import BAD, GOOD, QUOTE, SOURCE, answer, finding
from tests.tsa import Authority, certificate

FILE = CorpusFile(path="till.py", sha256=sha256(SOURCE.encode()), size=len(SOURCE))
WORKSPACE = {"presentation": "workspace"}
SESSION = Session(role="judgment", id="s-1", source="flag")
TRACE = lines(*Claude.work()[:4], Claude.result(result=GOOD)).decode()


@pytest.fixture
def book():
    """A sound ledger with one run."""
    book = Book("empty")
    book.first = book.run()
    return book


def plan(kind="command", **settings):
    return AgentPlan(spec=AgentSpec(kind=kind, **settings))


def judged(book, **demands):
    """Return the result, and then every code."""
    found = book.verify(**demands)
    return " ".join([found.result, *sorted({item.code for item in (*found.problems, *found.notices)})])


def gaps_of(book, **demands):
    return {gap.code: gap.text for gap in book.verify(**demands).not_established}


# Records and files


def test_links_fail_and_litter_drafts_and_furniture_do_not(book):
    book.files |= dict.fromkeys(["receipts/x/.DS_Store", "receipts/._a.json", "receipts/._a.json.sig"], b"")
    book.files |= dict.fromkeys(["priors/prior.json", "priors/a.json", "priors/a.json.sig"], b"")
    assert judged(book) == "verified"
    book.irregular["receipts/x"] = "a link"
    assert judged(book) == "failed file.link"


@pytest.mark.parametrize("names", [["a.json"], ["a.txt", "a.txt.sig"], ["corpus/aa/aa"], ["x/README.md"]])
def test_unbound_files(book, names):
    book.files |= {f"receipts/{name}": b"{}" for name in names}
    assert judged(book) == "failed file.unbound"


def test_what_is_malformed_is_named(book):
    book.sign("receipts/x/receipt.json", b"[]")
    book.resign(book.first.path, keep=True, outcome="splendid")
    first, second = (item.message for item in book.verify().problems if item.code == "record.malformed")
    assert "malformed: outcome: " in first and "not a record" in second


def test_what_cannot_be_read_fails(book, monkeypatch):
    book.files[book.first.path + ".sig"] += b"\n" * limits.SIGNATURE_BYTES
    assert judged(book) == "failed file.unreadable run.open"
    book = Book("empty")
    book.run(text=GOOD + " " * 30_000)
    monkeypatch.setattr(limits, "FILE_BYTES", 20_000)
    assert judged(book) == "failed file.unreadable"


def test_a_wrong_size_fails(book):
    book.resign(book.first.path, lambda fields: fields["evidence"][0].update(size=1))
    book.rewrite()
    assert judged(book) == "failed evidence.altered"


def test_a_shared_file_is_a_problem_of_every_run_that_rests_on_it(book):
    book.run()
    book.withdraw(CORPUS_FILE)
    audit = book.audit()
    assert [[item.code for item in audit.problems_of(run)] for run in audit.runs.values()] == [
        ["evidence.withdrawn"]
    ] * 2
    assert len(audit.problems.all()) == 1


def test_a_withdrawal_covers_only_the_bytes_that_it_names(book):
    book.withdraw(CORPUS_FILE, file_sha256=NOWHERE)
    assert judged(book) == "failed evidence.missing"


def test_a_later_format_may_have_files_and_names_of_its_own(book):
    fields = book.fields(book.first.path) | {"type": "Novelty", "parents": [book.first.sha256, {}]}
    path = book.sign("receipts/x/novelty.json", strictjson.dumps(fields))
    book.files |= {"receipts/x/data": b"", "receipts/corpus/aa/aa": b""}
    book.commit()
    assert judged(book) == "incomplete record.unknown_format"
    assert book.verify().heads == [book.id(path)]
    book.files["receipts/y/data"] = b""
    assert judged(book) == "failed file.unbound record.unknown_format"


@pytest.mark.parametrize("changes", [{"parents": 7}, {"parents": [NOWHERE]}])
def test_the_links_of_a_later_format_are_not_judged(book, changes):
    book.resign(book.first.path, format=base.FORMAT + 1, **changes)
    book.rewrite()
    assert judged(book) == "incomplete record.unknown_format run.open"


def test_an_outsider_cannot_plead_a_later_format(book):
    book.resign(book.last("genesis"), by="outsider", keep=True)
    book.resign(book.last("genesis"), by="outsider", format=base.FORMAT + 1)
    assert judged(book) == "failed signer.unknown"


def test_a_later_key_change_leaves_new_keys_unchecked(book):
    book.resign(book.change_keys(runners=["ci"], commit=False).path, format=base.FORMAT + 1)
    book.run(by="ci")
    assert judged(book) == "incomplete record.unknown_format"
    assert book.verify().runs["admitted"] == 1


def test_records_that_follow_a_later_format_are_not_blamed(book):
    for sealed in (False, True):
        prior = book.freeze(commit=False, sealed=sealed)
        later = book.id(book.resign(prior.path, format=base.FORMAT + 1))
        book.freeze(prior.record.name, predecessors=[later])
    start = book.start(prior, prior_sha256=later, commit=False)
    later_start = book.id(book.resign(start.path, format=base.FORMAT + 1))
    book.finish(prior, start, parents=[later_start], prior_sha256=later, sealed=False)
    book.run(prior, start={"prior_sha256": later, "sealed": False})
    book.add(Reveal, prior_sha256=later, records=[later])
    assert judged(book) == "incomplete record.unknown_format"


def test_schemas(book, monkeypatch):
    assert judged(book, schemas=True) == "verified"
    monkeypatch.setattr(schemas, "of", lambda name, model: False)
    record._validator.cache_clear()
    try:
        assert (judged(book), judged(book, schemas=True)) == ("verified", "failed schema.invalid")
    finally:
        record._validator.cache_clear()


def test_a_file_that_changes_while_it_is_read(book):
    audit = book.audit()
    book.files[book.first.path] += b" "
    with pytest.raises(Unreadable):
        audit.record(audit.entries[book.first.sha256], type(book.first.record))
    with pytest.raises(TypeError):
        audit.record(audit.entries[book.ledger], type(book.first.record))


# Keys and links


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"root_keys": [key("ci").public_key]}, "failed ledger.no_runs signer.not_root"),
        ({"ledger": NOWHERE}, "failed ledger.no_runs link.invalid"),
        ({"parents": [NOWHERE]}, "failed ledger.no_runs link.dangling link.invalid"),
        ({"sealed": NOWHERE}, "failed ledger.no_runs record.malformed"),
        ({"format": base.FORMAT + 1}, "incomplete ledger.no_runs record.unknown_format"),
    ],
)
def test_the_first_record(changes, expected):
    book = Book("empty")
    book.resign(book.last("genesis"), **changes)
    book.rewrite()
    assert judged(book) == expected


def test_no_first_record(book):
    book.delete(book.last("genesis"))
    assert judged(book) == "failed genesis.missing history.ledger_replaced link.dangling"
    assert book.verify().ledger is None


def test_key_changes_that_do_not_count(book):
    for fields, expected in [
        ({"previous": [NOWHERE]}, "failed signer.not_root"),
        ({"previous": [book.first.sha256]}, "failed signer.not_root"),
        ({"ledger": NOWHERE}, "failed record.foreign"),
        ({"by": "outsider"}, "failed signer.not_root"),
    ]:
        change = book.change_keys(roots=["outsider"], commit=False, **fields)
        assert judged(book) == expected
        assert [item.key for item in book.verify().signers] == [key("operator").public_key]
        book.delete(change.path)


def test_a_run_keys_attempt_to_become_a_root_is_cured_by_deleting_it(book):
    cheats.promote(book)
    book.delete(book.last("keychange"))
    assert judged(book) == "verified"
    book.delete(book.last("keychange"))
    assert judged(book) == "failed history.record_missing"


def test_a_key_that_is_listed_and_removed_at_once_is_removed(book):
    book.change_keys(roots=["operator", "thief"], runners=["thief"], removed={"thief": []})
    assert [item.roles for item in book.verify().signers] == [["root"], ["removed"]]
    book.change_keys(roots=["thief"], by="thief")
    assert judged(book) == "failed signer.not_root"


def test_a_key_that_is_silently_dropped_is_removed_with_nothing_accepted(book):
    book.change_keys(runners=["ci"])
    book.run(by="ci")
    book.change_keys()
    assert judged(book) == "incomplete signer.removed"


def test_a_root_hands_over_and_joins_a_fork(book):
    one = book.change_keys(roots=["operator", "next"])
    other = book.change_keys(runners=["ci"], previous=[book.ledger])
    book.change_keys(roots=["operator", "next"], previous=[one.sha256, other.sha256])
    book.change_keys(roots=["next"], removed={"operator": [book.first.sha256]})
    book.review(by="operator")
    book.run(book.freeze(by="next"), by="next")
    assert judged(book) == "verified"


def test_what_a_removed_key_signs_cannot_fail_or_mend_the_ledger(book):
    book.change_keys(runners=["ci"])
    prior = book.freeze()
    start = book.start(prior)
    tip = book.change_keys(removed={"ci": []})
    book.finish(prior, start, BAD, by="ci", outcome="admitted")
    forged = book.freeze(by="ci", parents=[NOWHERE], prompt=b"x", corpus={NOWHERE: b""}, sealed=False)
    del book.files[layout.beside(forged.path, layout.PROMPT)]
    book.freeze(by="ci", sealed=True)
    book.files |= book.freeze(by="ci", sealed=True).sealed_files
    found = book.verify(signers=[public("operator")], pins=[forged.sha256])
    assert judged(book, signers=[public("operator")]) == "incomplete run.open signer.removed"
    assert (found.records, found.pins.covered, found.heads, len(found.priors)) == (8, 0, [tip.sha256], 2)
    book.withdraw(CORPUS_FILE, by="ci")
    assert judged(book) == "failed evidence.missing run.open signer.removed"


def test_a_run_on_a_removed_keys_prior_is_not_covered_by_allowing_the_removal(book):
    book.change_keys(runners=["ci"])
    book.change_keys(removed={"ci": []})
    book.run(book.freeze(by="ci", prompt=b"Look at line 6."))
    assert judged(book) == "incomplete run.unchecked signer.removed"
    assert [book.verify().exit_code(allow) for allow in (["signer.removed"], ["signer.removed", "run.unchecked"])] == [
        3,
        0,
    ]


def test_parents(book):
    book.freeze(parents=[])
    assert judged(book) == "failed link.invalid"
    book = Book()
    book.freeze(parents=[book.review().sha256])
    assert judged(book) == "failed link.invalid"


@pytest.mark.parametrize("fields", [{"parents": [NOWHERE]}, {"evidence": {"a": b""}}, {"ledger": NOWHERE}])
def test_a_bad_review_is_set_aside(book, fields):
    review = book.review(by="outsider", **fields)
    book.files.pop(layout.beside(review.path, "a"), None)
    assert judged(book) == "verified review.invalid"


def test_a_review_is_no_head_and_needs_no_trusted_key(book):
    book.review(by="outsider")
    book.review(by="outsider", subject=NOWHERE)
    assert judged(book, signers=[public("operator")]) == "verified review.invalid"
    assert book.verify().heads == [book.first.sha256]


# Priors


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"corpus_sha256": NOWHERE}, "failed prior.mismatch"),
        ({"prompt_sha256": NOWHERE}, "failed prior.mismatch"),
        ({"corpus": {}}, "failed prior.mismatch"),
        ({"manifest": Manifest(files=[]), "corpus": {}}, "failed prior.mismatch"),
        ({"manifest": Manifest(files=[FILE.model_copy(update={"size": 1})])}, "failed prior.mismatch"),
        ({"manifest": Manifest(files=[FILE, FILE])}, "failed record.malformed"),
        ({"conditions": [K1, K1]}, "failed record.malformed"),
        ({"known_conditions": None}, "failed record.malformed"),
        ({"source_manifest": SourceManifest(sha256=NOWHERE, checked=True)}, "failed prior.mismatch"),
        ({"source_manifest": SourceManifest(sha256=NOWHERE, checked=False)}, "verified"),
        ({"prompt_builder": 99, "prompt": b"other"}, "incomplete record.unknown_format"),
        ({"also": {"draft.txt": b"draft"}}, "verified"),
    ],
)
def test_a_prior(book, fields, expected):
    book.freeze(**fields)
    assert judged(book) == expected


def test_a_prior_without_settings(book):
    prior = book.freeze(commit=False)
    path = book.resign(prior.path, settings=None)
    book.run(prior, start={"prior_sha256": book.id(path)})
    assert judged(book) == "failed record.malformed"


def test_one_file_under_many_paths_is_not_made_into_a_prompt(book, monkeypatch):
    book.freeze(manifest=Manifest(files=[FILE.model_copy(update={"path": f"{n}"}) for n in range(100)]), prompt=b"x")
    monkeypatch.setattr(limits, "FILE_BYTES", 100 * FILE.size)
    assert judged(book) == "failed prompt.mismatch"
    monkeypatch.setattr(limits, "FILE_BYTES", 100 * FILE.size - 1)
    assert judged(book) == "failed prior.mismatch"


def test_a_withdrawn_manifest_leaves_the_runs_unchecked(book):
    book.withdraw(layout.beside(book.last("prior"), layout.MANIFEST))
    assert judged(book) == "incomplete evidence.withdrawn"


def test_predecessors(book):
    for id, expected in [
        (book.first.sha256, "failed prior.lineage"),
        (book.id(book.last("prior")), "failed prior.lineage"),
        (NOWHERE, "failed link.dangling"),
    ]:
        prior = book.freeze("mine", predecessors=[id], commit=False)
        assert judged(book).replace(" history.uncommitted", "") == expected
        book.delete(prior.path)


def test_two_clones_successors_and_their_join(book):
    base = book.freeze("mine")
    rival = K2.model_copy(update={"name": "rival"})
    sides = [book.freeze("mine", [K1, it], predecessors=[base.sha256], parents=[base.sha256]) for it in (K2, rival)]
    book.run(base, start={"parents": [base.sha256]})  # a third clone, which knew of neither
    remap = Remap(prior=sides[1].sha256, old_id="K2", new_id="K3")
    joined = [K1, K2, rival.model_copy(update={"id": "K3"})]
    join = book.freeze("mine", joined, predecessors=[side.sha256 for side in sides], remaps=[remap])
    book.run(base, start={"superseded_by": [sides[0].sha256]})
    assert judged(book) == "verified"
    mine = [(it.sha256, it.superseded, it.runs["admitted"]) for it in book.verify().priors if it.name == "mine"]
    assert (mine[0], mine[-1]) == ((base.sha256, True, 2), (join.sha256, False, 0))


def test_a_lineage_is_checked_once_both_ends_are_revealed(book):
    old = book.freeze("mine", sealed=True)
    new = book.freeze("mine", [K2], sealed=True, predecessors=[old.sha256])
    for first, second in ((old, new), (new, old)):
        assert judged(book) == "incomplete evidence.sealed"
        book.reveal(first)
        assert judged(book) == "incomplete evidence.sealed"
        assert {it.sha256 for it in book.verify().priors if it.sealed} == {second.sha256}
        book.reveal(second)
        assert judged(book) == "failed prior.condition_changed"
        for path in book.all("reveal"):
            book.delete(path)
        book.files = {path: data for path, data in book.files.items() if path not in book.vault or path == CORPUS_FILE}
        book.rewrite()


# Runs


@pytest.mark.parametrize(
    ("settings", "start", "expected"),
    [
        ({"limits": {"timeout": 5.0}}, {"agent": plan(), "timeout": 5.0}, "verified"),
        ({"limits": {"timeout": 5.0}}, {"agent": plan(), "timeout": 6.0}, "failed run.mismatch"),
        ({"limits": {"timeout": 5.0}}, {"agent": plan()}, "failed run.mismatch"),
        ({"limits": {"timeout": 5.0}}, {}, "verified"),
        ({"agent": {"model": "a"}}, {"agent": plan(model="a")}, "verified"),
        ({"agent": {"model": "a"}}, {"agent": plan(model="b")}, "failed run.mismatch"),
        ({"agent": {"kind": "command", "model": "a", "accept_exit": [1]}}, {}, "verified"),
        ({"agent": {"kind": "claude"}}, {}, "failed run.mismatch"),
        ({"agent": {"allowed_tools": []}}, {}, "failed run.mismatch"),
        ({}, {"agent": plan(None)}, "verified"),
        ({}, {"agent": plan().model_copy(update={"decoder": 99})}, "incomplete record.unknown_format"),
        ({}, {"kind": "trial"}, "failed run.mismatch"),
    ],
)
def test_a_start(book, settings, start, expected):
    book.run(book.freeze(settings=settings), start=start)
    assert judged(book) == expected


def test_a_start_names_a_prior(book):
    book.run(start={"prior_sha256": book.ledger})
    assert judged(book) == "failed run.mismatch"


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"kind": "trial"}, "run.mismatch"),
        ({"prior_commit": "1" * 40}, "run.mismatch"),
        ({"corpus_sha256": NOWHERE}, "run.mismatch"),
        ({"prompt_sha256": NOWHERE}, "run.mismatch"),
        ({"sessions": []}, "run.mismatch"),
        ({"outcome": "no_findings"}, "receipt.mismatch"),
        ({"failure": TIMED_OUT}, "receipt.mismatch"),
        ({"execution": Execution(stopped=True)}, "receipt.mismatch"),
        ({"response_sha256": NOWHERE}, "receipt.mismatch"),
        ({"sessions": [SESSION, Session(role="judgment", id="x", source="runtime")]}, "receipt.mismatch"),
        ({"runtime": RuntimeReport(model="any")}, "receipt.mismatch"),
        ({"unwrapped": ["fence"]}, "receipt.mismatch"),
        ({"evidence": {}}, "receipt.mismatch"),
        (
            {"evidence": {}, "not_retained": [NotRetained(name=layout.RESPONSE, reason="over_limit")]},
            "receipt.mismatch",
        ),
        ({"not_retained": [NotRetained(name=layout.RESPONSE, reason="masked")]}, "receipt.mismatch"),
        ({"not_retained": [NotRetained(name=layout.RESPONSE, reason="held_secret")]}, "receipt.mismatch"),
    ],
)
def test_a_receipt(book, fields, code):
    receipt = book.run(start={"sessions": [SESSION]}, **fields)
    assert judged(book) == f"failed {code}"
    assert not book.audit().runs[receipt.record.run].closings[0].recomputed


def test_a_receipt_answers_its_own_start_and_prior(book):
    start = book.start(prior := book.freeze())
    for fields in ({"parents": [start.sha256, book.ledger]}, {"prior_sha256": book.first.record.prior_sha256}):
        receipt = book.finish(prior, start, **fields)
        assert judged(book) == "failed run.mismatch"
        book.delete(receipt.path)
        book.rewrite()
    book.finish(prior, start, run="20270101-000000-ffffffffff")
    assert judged(book) == "failed run.no_start run.open"


@pytest.mark.parametrize(
    "edit",
    [
        lambda it: it["findings"][0].update(line=1),
        lambda it: it["findings"][0]["claim"].update(extra=True),
        lambda it: it["violations"].append({"code": "quote.absent", "message": ""}),
    ],
)
def test_findings_are_compared_exactly(book, edit):
    prior = book.freeze(settings={"extra_schema": {"type": "integer"}})
    receipt = book.run(prior, answer(finding(extra=1)), not_retained=[NotRetained(name="stderr.txt", reason="masked")])
    assert judged(book) == "verified"
    book.resign(receipt.path, edit)
    book.rewrite()
    assert judged(book) == "failed receipt.mismatch"


def test_a_trace_is_decoded_again(book):
    receipt = book.run(text=TRACE, start={"agent": plan("claude")})
    assert judged(book) == "verified" and "tool_use" not in {gap.code for gap in receipt.record.not_established}
    limited = book.freeze(settings={"limits": {"answer_bytes": len(GOOD)}})
    assert book.run(limited, TRACE, start={"agent": plan("claude")}).record.outcome == "admitted"
    book.run(text=TRACE, start={"agent": plan("claude")}, evidence={layout.TRACE: TRACE.encode(), layout.RESPONSE: b""})
    assert judged(book) == "failed receipt.mismatch"


@pytest.mark.parametrize(("spare", "outcome"), [(0, "failed"), (1, "rejected")])
def test_an_exit_status_counts_unless_the_answer_passed_its_limit(book, spare, outcome):
    prior = book.freeze(settings={"limits": {"answer_bytes": len(GOOD) - spare}})
    cut = [NotRetained(name=layout.RESPONSE, reason="over_limit")] * spare
    book.run(prior, start={"agent": plan()}, execution=Execution(exit_code=1), not_retained=cut)
    problems = book.verify().problems
    assert [f"outcome is {outcome}" in item.message for item in problems] == [True] * (not spare)


def test_a_failure_is_attested_however_it_came(book):
    for stop, start in ((None, {}), (None, {"agent": plan()}), (TIMED_OUT, {"agent": plan("claude")})):
        receipt = book.run(text=None, stop=stop, start=start).record
        assert receipt.outcome == "failed" and "attested_failure" in {gap.code for gap in receipt.not_established}
    assert book.run(stop=TIMED_OUT).record.outcome == "failed"
    assert judged(book) == "verified" and "failures (4)" in gaps_of(book)["attested_failure"]


def test_a_failure_that_the_recorder_did_not_cause_must_follow_from_the_evidence(book):
    book.run(text=None, failure=TIMED_OUT)
    assert judged(book) == "failed receipt.mismatch"


def test_evidence_is_found_by_name(book):
    path = book.last("prior")
    book.relink(path, book.fields(path) | {"evidence": book.fields(path)["evidence"][::-1]})
    assert judged(book) == "verified"


def test_a_removal_leaves_the_other_roots_in_charge(book):
    book.change_keys(removed={"thief": []})
    book.change_keys(runners=["ci"], removed={"thief": []})
    assert judged(book) == "verified"


def test_what_a_receipt_leaves_open(book):
    def codes(receipt):
        return [gap.code for gap in receipt.record.not_established]

    always = ["agent_identity", "no_unrecorded_runs", "independent_time"]
    assert codes(book.first) == ["classification", "consequence", "completeness", "tool_use", "session", *always]
    for checked in (False, True):
        prior = book.freeze(
            settings=WORKSPACE,
            manifest=Manifest(files=[FILE], not_covered=[Uncovered(path="a", reason="binary")]),
            source_manifest=SourceManifest(sha256=sha256(b""), checked=checked),
            also={"source-manifest.json": b""} if checked else {},
        )
        text = answer(finding(repair={"before_exact": QUOTE, "after_exact": ""}), finding(path="b"))
        assert codes(book.run(prior, text, start={"sessions": [SESSION], "superseded_by": [NOWHERE]})) == [
            *("classification", "consequence", "repair_works", "rejected_claims", "completeness", "not_covered"),
            *("files_read", "prior_superseded", *["source_manifest"] * (not checked), "tool_use", *always),
        ]
    assert judged(book) == "verified"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, "verified"),
        ({"corpus": {}}, "failed receipt.mismatch"),
        (
            {"corpus": {}, "not_retained": [NotRetained(name=CORPUS_FILE, reason="held_secret")]},
            "incomplete evidence.not_retained",
        ),
    ],
)
def test_a_workspace_receipt_stores_what_it_cites(fields, expected):
    book = Book("empty")
    book.run(book.freeze(settings=WORKSPACE), **fields)
    assert judged(book) == expected
    if not fields:
        book.withdraw(CORPUS_FILE)
        assert judged(book) == "incomplete evidence.withdrawn"


def test_a_real_receipt_overrides_abandoned_ones(book):
    start = book.start(prior := book.freeze())
    for _ in range(2):
        book.finish(prior, start, None, stop=ABANDONED, execution=Execution(stopped=True, milliseconds=_))
    assert (judged(book), book.verify().runs["abandoned"]) == ("verified", 1)
    book.finish(prior, start, BAD)
    assert (judged(book), book.verify().runs["abandoned"], book.verify().runs["rejected"]) == ("verified", 0, 1)


def test_a_receipt_that_was_not_recomputed_is_never_excused_by_another_problem(book, monkeypatch):
    monkeypatch.setattr("ledger.core.verify.run._recompute", lambda *_: False)
    book.run(commit=False)
    book.state = "shallow"
    assert [item.code for item in book.verify().problems].count("run.unchecked") == 2


# Seals


def test_a_run_is_sealed_if_and_only_if_its_prior_is(book):
    book.run(start={"sealed": True})
    assert judged(book) == "failed evidence.sealed run.mismatch"
    book = Book("empty")
    book.run(sealed=True)
    assert judged(book) == "failed evidence.sealed run.mismatch"


@pytest.mark.parametrize("opened", [(0,), (0, 1), (0, 2), (1, 2)])
def test_a_partial_reveal_is_incomplete(book, opened):
    prior = book.freeze(sealed=True, settings={"agent": {"kind": "claude"}})
    start = book.start(prior, agent=plan("claude"), sessions=[SESSION.model_copy(update={"source": "session_file"})])
    made = (prior, start, book.finish(prior, start, TRACE))
    book.reveal(*(made[at] for at in opened), prior_sha256=prior.sha256)
    assert judged(book) == "incomplete evidence.sealed"
    book.reveal(*made)
    assert judged(book) == "verified"


def test_sealed_material_and_its_reveal_come_together(book):
    made = sealed_run(book)
    book.files |= book.vault
    assert judged(book) == "failed reveal.missing"
    book.reveal(*made)
    for name in (layout.OPENING, layout.RESPONSE):
        del book.files[layout.beside(made[2].path, name)]
    assert judged(book) == "failed evidence.missing"


def test_a_reveal_names_a_prior_and_sealed_records(book):
    prior = book.freeze(sealed=True)
    for fields, code in [
        ({"prior_sha256": book.ledger}, "link.invalid"),
        ({"records": [prior.sha256, book.ledger]}, "link.invalid"),
        ({"prior_sha256": NOWHERE, "records": [prior.sha256, NOWHERE]}, "link.dangling"),
    ]:
        reveal = book.reveal(prior, **fields)
        assert judged(book) == f"failed {code}"
        book.delete(reveal.path)
        book.rewrite()


# History


def test_history_that_is_not_there(book):
    for book.state in ("shallow", "absent"):
        assert (judged(book), set(book.verify().order.values())) == (f"incomplete history.{book.state}", {"unknown"})
    book.state, book.commits = "full", []
    assert judged(book) == "incomplete history.absent"


def test_only_this_ledgers_signed_records_must_stay(book):
    before = dict(book.files)
    book.freeze(by="outsider")
    book.freeze(ledger=NOWHERE)
    book.review(by="outsider", ledger=NOWHERE)
    book.sign("tool/state.json", b"[]")
    book.sign("tool/state.txt", book.files[book.first.path] + b" ")
    book.files |= {"a.json": book.files[book.first.path] + b"\n", "b.json": book.files[book.first.path] + b"\t"}
    book.files["a.json.sig"] = book.files[book.first.path + ".sig"]
    book.commit()
    book.files = before
    assert judged(book) == "verified"


def test_a_ledger_that_lay_elsewhere_is_only_noted(book):
    other = book.resign(book.last("genesis"), keep=True, nonce=NOWHERE)
    book.files |= {f"old/{path}": data for path, data in book.delete(other).items()}
    book.commit()
    book.files = {path: data for path, data in book.files.items() if not path.startswith("old/")}
    assert judged(book) == "verified history.other_ledger"


def test_a_deletion_shows_behind_other_versions_of_the_signature(book):
    for number in range(40):
        book.files[book.first.path + ".sig"] = b"%d" % number
        book.commit()
    book.delete(book.first.path)
    assert judged(book) == "failed history.record_missing run.open"


@pytest.mark.parametrize(
    ("commits", "order"),
    [
        ("P S R", "separate"),
        ("P SR", "same_commit"),
        ("PS R", "same_commit"),
        ("S P R", "out_of_order"),
        ("P R S", "out_of_order"),
        ("S R", "out_of_order"),
        ("P S", "unknown"),
        ("P R", "unknown"),
        ("P ^S R", "out_of_order"),
    ],
)
def test_git_order(book, commits, order):
    """Each word is a commit of the prior, the start or the receipt. `^` marks one without parents."""
    genesis, *own = book.commits[-4:]
    book.commits = [genesis._replace(parents=[])]
    for word in commits.split():
        added = [file for letter, commit in zip("PSR", own, strict=True) if letter in word for file in commit.files]
        book.commits.append(Commit(word, [] if "^" in word else [book.commits[-1].id], added))
    assert list(book.verify().order.values()) == [order]
    assert ("git_order" in gaps_of(book)) == (order != "separate")
    assert ("require.separate_commit" in judged(book, require=["separate-commit"])) == (order != "separate")


# The reader's demands


def test_a_timestamp_dates_what_its_subject_fixes(book):
    with Authority(scratch("tsa")) as authority:
        demands = {"timestamp_roots": authority.roots, "require": ["timestamp"]}
        cheats.stamp(book, authority, book.last("start"))
        assert judged(book) == "verified timestamp.unchecked"
        assert judged(book, **demands) == "failed require.timestamp"
        assert "no verified stamp: 1." in gaps_of(book, **demands)["independent_time"]
        cheats.stamp(book, authority, book.last("receipt"))
    book.rewrite()
    assert judged(book, **demands) == "verified"
    assert len(book.verify(**demands).timestamps) == 4 and "stamped" in gaps_of(book, **demands)["independent_time"]
    book.withdraw(layout.beside(book.last("timestamp"), layout.TOKEN))
    assert judged(book, **demands) == "failed evidence.withdrawn require.timestamp"


def test_a_self_signed_stamper_that_carries_a_trusted_root_is_not_trusted(book):
    trusted, own = Authority(scratch("tsa")), Authority(scratch("self-signed"))
    signer = load_pem_private_key((own.folder / "signer.key").read_bytes(), None)
    usage = x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.TIME_STAMPING])
    (own.folder / "signer.pem").write_bytes(certificate("Own", signer, "Own", signer, usage, (-1, 1)))
    own.roots.write_bytes(trusted.roots.read_bytes())
    cheats.stamp(book, own, book.last("receipt"))
    assert judged(book, timestamp_roots=trusted.roots) == "incomplete timestamp.untrusted"


def test_a_timestamp_has_a_token_and_a_subject(book):
    book.add(Timestamp, subject=book.ledger, authority="", evidence={"other": b""})
    assert judged(book) == "failed timestamp.invalid"
    book.add(Timestamp, subject=NOWHERE, authority="", evidence={layout.TOKEN: b""})
    assert judged(book) == "failed link.dangling timestamp.invalid"


def test_the_summary(book):
    book.change_keys(runners=["ci"])
    demands = {"signers": [public("operator")], "pins": [book.first.sha256]}
    found = book.verify(**demands)
    assert (found.exit_code(), found.ledger, found.trials) == (0, book.ledger, {})
    assert (found.pins.covered, found.pins.uncovered) == (4, 1)
    assert [(it.roles, it.records, it.trusted) for it in found.signers] == [(["root"], 5, True), (["run"], 0, False)]
    assert gaps_of(book).keys() - gaps_of(book, **demands).keys() == {"signer_identity"}
    assert "--pin" in gaps_of(book)["not_rebuilt"] and "1 uncovered" in gaps_of(book, **demands)["not_rebuilt"]
    assert "attested_failure" not in gaps_of(book) and "stamped" not in gaps_of(Book("empty"))["independent_time"]
    assert book.verify(pins=[NOWHERE]).exit_code(["pin.missing"]) == 1
