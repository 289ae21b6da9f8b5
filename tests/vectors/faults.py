"""One fault for each vector, with the code that the specification gives it. A code of None marks a sound bundle."""

import hashlib

from ledger.core.format import layout, sshkeys, sshsig
from ledger.core.format.base import sha256
from ledger.core.format.records import Genesis, RemovedKey
from ledger.core.format.sshkeys import string
from ledger.core.verify.bundles.archive import FOLDER, INDEX, LINKS, PATCH, README
from tests.project import answer, finding

NOWHERE = "0" * 64


def _armoured(signer, message, namespace=b"evidence-ledger", hash="sha256", tail=b""):
    scope = string(namespace) + string(b"") + string(hash.encode())
    bare = signer.sign_raw(b"SSHSIG" + scope + string(hashlib.new(hash, message).digest()))
    blob = b"SSHSIG\0\0\0\1" + string(sshsig.key_blob(signer.public_key)) + scope
    text = sshkeys.encode(blob + string(sshkeys.to_wire(signer.public_key, bare)) + tail)
    return b"-----BEGIN SSH SIGNATURE-----\n%s\n-----END SSH SIGNATURE-----" % text


def _signed(**how):
    return lambda f: f.signature("receipt", lambda _, data: _armoured(f.signer, data, **how))


def _edit(name, by=None, **changes):
    return lambda f: f.edit(name, {key.replace("__", "."): value for key, value in changes.items()}, by)


def _without(code):
    return lambda gaps: [gap for gap in gaps if gap["code"] != code]


def _moved(f):
    start = f.path("start").removesuffix("start.json")
    elsewhere = f"{FOLDER}receipts/2020-01/01/0000/{start.split('/')[-2]}/"
    f.members = {path.replace(start, elsewhere): data for path, data in f.members.items()}


def _answered(text):
    return lambda f: f.evidence("receipt", "response.txt", text.encode(), response_sha256=sha256(text.encode()))


def _second_receipt(f):
    kept = dict(f.members)
    f.edit("receipt", {"execution.milliseconds": 10**6})
    f.members |= kept


def _unstored(f):
    f.remove("cited")
    f.edit("receipt", {"corpus_files": []})


def _refreshed(change):
    return lambda f: (change(f), f.refresh())


def _tampered_review(key):
    def change(f):
        f.review(key)
        f.signature("review", lambda *_: key.sign(b"something else"))

    return change


def index_and_top():
    yield "no index", "plain", "bundle.malformed", lambda f: f.remove(INDEX)
    yield "an index that is no JSON", "plain", "bundle.malformed", lambda f: f.put(INDEX, b"{")
    yield "an index spelled otherwise", "plain", "bundle.malformed", lambda f: f.replace(INDEX, b": ", b":\t")
    yield "an index with another key", "plain", "bundle.malformed", lambda f: f.listed(note="trust me")
    yield "an index with 1.0", "plain", "bundle.malformed", lambda f: f.listed(runs=1.0)
    yield "a later bundle", "plain", "record.unknown_format", lambda f: f.listed(bundle=99)
    yield "an absent receipt", "plain", "bundle.mismatch", lambda f: f.listed(receipt=NOWHERE)
    yield "an absent finding", "plain", "bundle.mismatch", lambda f: f.listed(finding="F3")
    yield "a rejected finding", "rejected", "bundle.mismatch", lambda f: f.listed(finding="F2")
    yield "a judgment for a trial", "plain", "bundle.mismatch", lambda f: f.listed(trial=f.id("receipt"))
    yield "a trial of another finding", "rules_1", "bundle.mismatch", lambda f: f.listed(finding="F2")
    yield "no attempts", "plain", "bundle.mismatch", lambda f: f.listed(runs=0)
    yield (
        "the other finding, with its README",
        "plain",
        None,
        lambda f: (f.remove(PATCH), _refreshed(lambda f: f.listed(finding="F2"))(f)),
    )
    yield "readme: another count", "plain", "bundle.mismatch", lambda f: f.listed(ledger_runs=9)
    yield "readme: edited", "plain", "bundle.mismatch", lambda f: f.replace(README, b"No trial is", b"A trial is")
    yield "readme: missing", "plain", "bundle.mismatch", lambda f: f.remove(README)
    yield "patch: edited", "plain", "bundle.mismatch", lambda f: f.replace(PATCH, b"raise", b"break")
    yield "patch: missing", "tried", "bundle.mismatch", lambda f: f.remove(PATCH)
    yield "reproducer: edited", "rules_1", "bundle.mismatch", lambda f: f.replace("again.sh", b"grep", b"curl")
    yield "reproducer: missing", "tried", "bundle.mismatch", lambda f: f.remove("again.sh")
    yield "a file at the top", "plain", "file.unbound", lambda f: f.put("setup.py", b"")
    yield (
        "a file beside a record",
        "plain",
        "file.unbound",
        lambda f: f.put(layout.beside(f.path("receipt"), "a.txt"), b""),
    )
    yield "litter", "plain", None, lambda f: f.put(f"{FOLDER}receipts/.DS_Store", b"")
    yield "a draft", "plain", "file.unbound", lambda f: f.put(f"{FOLDER}priors/review.toml", b"")
    yield (
        "a stray corpus file",
        "plain",
        "file.unbound",
        lambda f: f.put(FOLDER + layout.corpus_path(sha256(b"x")), b"x"),
    )
    yield "a trial that the index omits", "rules_1", "file.unbound", _refreshed(lambda f: f.listed(trial=None))
    yield (
        "a link to nothing",
        "plain",
        "file.unbound",
        lambda f: f.put(f"{LINKS}{f.id('start')}.json", f.members[f.path("start")]),
    )


def signatures(keys):
    invalid = "signature.invalid"
    yield "no signature", "plain", "signature.missing", lambda f: f.remove("receipt.json.sig")
    for name in ("genesis", "prior", "start"):
        yield f"a changed {name}", "plain", invalid, lambda f, name=name: f.replace(name, b'"type"', b' "type"')
    yield "a changed receipt", "plain", invalid, lambda f: f.replace("receipt", b'"admitted"', b'"rejected"')
    yield "a changed ECDSA record", "ecdsa", invalid, lambda f: f.replace("start", b'"type"', b' "type"')
    yield (
        "another key's signature",
        "plain",
        invalid,
        lambda f: f.signature("start", lambda _, data: keys["other"].sign(data)),
    )
    yield "SHA-512, on one line", "plain", None, _signed(hash="sha512")
    yield "SHA-1", "plain", invalid, _signed(hash="sha1")
    yield "another namespace", "plain", invalid, _signed(namespace=b"git")
    yield "bytes after the signature", "plain", invalid, _signed(tail=b"\0")
    yield (
        "CR LF in the armour",
        "plain",
        invalid,
        lambda f: f.signature("start", lambda it, _: it.replace(b"\n", b"\r\n")),
    )
    yield "text after the armour", "plain", invalid, lambda f: f.signature("start", lambda it, _: it + b"\n")
    padded = b"-----\n" + b"\n" * 8192
    yield (
        "a signature over 8 KiB",
        "plain",
        "file.unreadable",
        lambda f: f.signature("start", lambda it, _: it.replace(b"-----\n", padded, 1)),
    )
    for kind, key in keys.items():
        yield f"a review by {kind}", "plain", None, lambda f, key=key: f.review(key)
        yield f"a false review by {kind}", "plain", "review.invalid", _tampered_review(key)


def form():
    malformed = "record.malformed"
    yield "a key twice", "plain", malformed, lambda f: f.respell("receipt", b'"type"', b'"kind": "trial", "type"')
    yield "a byte-order mark", "plain", malformed, lambda f: f.respell("receipt", b"{", b"\xef\xbb\xbf{")
    yield "half a pair", "plain", malformed, lambda f: f.respell("receipt", b'"text": "', b'"text": "\\ud800')
    yield "6.0 for an integer", "plain", malformed, _edit("receipt", findings__0__line=6.0)
    yield "60 for a number", "plain", None, _edit("start", timeout=60)
    yield "a default left out", "plain", None, lambda f: f.respell("receipt", b'"stopped": false,', b"")
    yield "1.0 for the format", "plain", malformed, _edit("receipt", format=1.0)
    yield "an unknown field", "plain", malformed, _edit("receipt", correct=True)
    yield "a missing field", "plain", malformed, lambda f: f.respell("receipt", b'"failure": null,', b"")
    yield "an unknown outcome", "plain", malformed, _edit("receipt", outcome="proven")
    yield "a hash in capitals", "plain", malformed, _edit("receipt", response_sha256=str.upper)
    yield "a line break after a hash", "plain", malformed, _edit("receipt", response_sha256=lambda it: it + "\n")
    yield "31 February", "plain", malformed, _edit("receipt", created="2027-02-31T00:00:00.000Z")
    yield "evidence twice", "plain", malformed, _edit("receipt", evidence=lambda listed: listed * 2)
    yield "no gaps", "plain", malformed, _edit("receipt", not_established=[])
    yield "a field of format 2 in format 1", "plain", malformed, _edit("prior", format=1)
    yield "a folder that leaves the project", "plain", malformed, _edit("prior", source__folder="../src")
    yield "a later format", "plain", "record.unknown_format", _edit("receipt", format=99)
    yield "later rules", "plain", "record.unknown_format", _edit("prior", rules=99)
    yield "a later decoder", "plain", "record.unknown_format", _edit("start", agent__decoder=99)
    yield "later trial rules", "rules_1", "record.unknown_format", _edit("trial_start", trial__rules=99)
    yield "a record out of place", "plain", "record.misplaced", _moved
    yield "another ledger", "plain", "record.foreign", _edit("receipt", ledger=NOWHERE)
    yield "no parent", "plain", "link.invalid", _edit("start", parents=[])
    yield "a first record with a parent", "plain", "link.invalid", _edit("genesis", parents=[NOWHERE])


def signers(keys):
    other, key = keys["other"], keys["other"].public_key
    first = {"ledger": None, "parents": [], "nonce": NOWHERE, "root_keys": [key], "run_keys": []}

    def removing(accepted):
        def change(f):
            removed = [RemovedKey(key=f.signer.public_key, accepted=[f.id(name) for name in accepted])]
            f.change_keys(root_keys=[key], removed=removed)

        return change

    yield "no first record", "plain", "genesis.missing", lambda f: f.remove_record("genesis")
    yield "two first records", "plain", "genesis.multiple", lambda f: f.add(Genesis, other, **first)
    yield "a first record by no root", "plain", "signer.not_root", _edit("genesis", other)
    yield "an unlisted signer", "plain", "signer.unknown", _edit("receipt", other)
    yield "an added signer", "plain", None, lambda f: (_edit("receipt", other)(f), f.change_keys(run_keys=[key]))
    yield "a key change by no root", "plain", "signer.not_root", lambda f: f.change_keys(other, root_keys=[key])
    yield "keys that fork", "plain", "keys.forked", lambda f: (f.change_keys(), f.change_keys(run_keys=[key]))
    yield "a removed key, accepted", "plain", None, removing(["receipt"])
    yield "a removed key, not accepted", "plain", "signer.removed", removing(["start"])
    yield "a missing link", "rotated", "signer.removed", lambda f: f.remove(*(it for it in f.members if LINKS in it))
    yield (
        "a changed link",
        "rotated",
        "evidence.altered",
        lambda f: f.replace(next(it for it in f.members if LINKS in it), b"{", b" {"),
    )
    yield "the operator upholds", "plain", "review.invalid", lambda f: f.review(None, verdict="upheld")
    yield "a review of no finding", "plain", "review.invalid", lambda f: f.review(other, finding="F9")
    yield "a review with a parent", "plain", "review.invalid", lambda f: f.review(other, parents=[NOWHERE])
    yield (
        "a review with no such class",
        "plain",
        "review.invalid",
        lambda f: f.review(other, verdict="reclassified", reclassified_as="K9"),
    )
    yield "a review of the other finding", "plain", "file.unbound", lambda f: f.review(other, finding="F2")


def evidence():
    altered, missing = "evidence.altered", "evidence.missing"
    for name in ("response.txt", "stderr.txt", "manifest.json", "prompt.txt", "cited"):
        yield f"altered {name}", "plain", altered, lambda f, name=name: f.replace(name, b"e", b"a")
        yield f"missing {name}", "plain", missing, lambda f, name=name: f.remove(name)
    yield "a wrong size", "plain", altered, _edit("receipt", evidence__0__size=1)
    yield "an inherited file missing", "successor", missing, lambda f: f.remove("cited")
    part = lambda f: FOLDER + layout.corpus_path(f.fields("prior")["manifest_parts"][0])  # noqa: E731
    yield "a manifest's part missing", "workspace", missing, lambda f: f.remove(part(f))
    yield (
        "a manifest's parts out of order",
        "workspace",
        "record.malformed",
        _edit("prior", manifest_parts=lambda it: it[::-1]),
    )
    yield "a withdrawal of other bytes", "withdrawn", missing, _edit("withdrawal", file_sha256=NOWHERE)
    yield "no opening", "sealed", "evidence.sealed", lambda f: f.remove(layout.beside(f.path("receipt"), "sealed.json"))
    yield "a changed opening", "sealed", "reveal.mismatch", lambda f: f.replace("sealed.json", b'"salt"', b' "salt"')
    yield "an opening that says otherwise", "sealed", "reveal.mismatch", _edit("trial", trial__result="not_fixed")
    yield "a sealed record that shows text", "sealed", "record.malformed", _edit("trial", trial__isolation__runtime="x")
    yield "no disclosure", "disclosed", "evidence.not_retained", lambda f: f.remove_record("disclosure")
    yield (
        "a disclosure of other bytes",
        "disclosed",
        "disclosure.mismatch",
        lambda f: f.evidence("disclosure", "response.txt", b"{}"),
    )


def runs():
    wrong, other = "receipt.mismatch", "run.mismatch"
    yield "another manifest's hash", "plain", "prior.mismatch", lambda f: f.evidence("prior", "manifest.json", b"{}")
    yield "another draft", "plain", "prior.mismatch", _edit("prior", draft_sha256=NOWHERE)
    yield "a condition twice", "plain", "record.malformed", _edit("prior", known_conditions=lambda it: it * 2)
    yield (
        "prompt: other instructions",
        "plain",
        "prompt.mismatch",
        _edit("prior", settings__instructions="Look at line 6."),
    )
    yield "prompt: another condition", "rules_1", "prompt.mismatch", _edit("prior", known_conditions__0__name="other")
    yield (
        "prompt: a withheld word",
        "plain",
        "prompt.withheld_word",
        _edit("prior", settings__withheld_words=["corpus"]),
    )
    yield "no prior", "plain", "bundle.unchecked", lambda f: f.remove_record("prior")
    yield "no start", "plain", "run.no_start", lambda f: f.remove_record("start")
    yield "two receipts", "plain", "run.conflict", _second_receipt
    yield "a trial with no plan", "plain", other, _edit("start", kind="trial")
    yield "more time than the prior allows", "plain", other, _edit("start", timeout=61.0)
    yield "another parent", "plain", other, _edit("receipt", parents=[NOWHERE])
    yield "another commit", "plain", other, _edit("receipt", prior_commit="0" * 40)
    yield "another prompt", "plain", other, _edit("receipt", prompt_sha256=NOWHERE)
    yield "a session left out", "plain", other, _edit("receipt", sessions=[])
    yield "a false outcome", "rejected", wrong, _edit("receipt", outcome="admitted")
    yield "a false admission", "rejected", wrong, _edit("receipt", findings__1__admitted=True)
    yield "another violation", "rejected", wrong, _edit("receipt", violations__0__code="quote.absent")
    yield (
        "another message and field",
        "rejected",
        None,
        _edit("receipt", violations__0__message="", violations__0__field=None),
    )
    yield "wrapping left out", "rejected", wrong, _edit("receipt", unwrapped=["fence"])
    yield (
        "a rejected answer that was masked",
        "rejected",
        None,
        _edit("receipt", not_retained=[{"name": "response.txt", "reason": "masked"}]),
    )
    yield (
        "an admitted answer that was cut",
        "plain",
        wrong,
        _edit("receipt", not_retained=[{"name": "response.txt", "reason": "over_limit"}]),
    )
    yield "another line", "plain", wrong, _edit("receipt", findings__0__line=1)
    yield "another claim", "plain", wrong, _edit("receipt", findings__1__claim__condition="grave")
    yield "a finding left out", "plain", wrong, _edit("receipt", findings=lambda it: it[:1])
    yield "another related line", "tried", wrong, _edit("receipt", findings__0__related__0__line=9)
    yield "another answer", "plain", wrong, _answered(answer(finding()))
    yield "another answer's hash", "plain", wrong, _edit("receipt", response_sha256=NOWHERE)
    yield "a failed exit", "plain", wrong, _edit("receipt", execution__exit_code=1)
    yield "no exit", "plain", wrong, _edit("receipt", execution__exit_code=None)
    yield "a signal", "plain", wrong, _edit("receipt", execution__signal=9)
    yield "an invented report", "plain", wrong, _edit("receipt", runtime={"model": "m"})
    yield "a cited file not stored", "workspace", wrong, _unstored
    yield "decoder: another model", "traced", wrong, _edit("receipt", runtime__model="best")
    gaps = "receipt.not_established"
    yield "gaps out of order", "plain", gaps, _edit("receipt", not_established=lambda it: it[::-1])
    yield "another text for a gap", "plain", None, _edit("receipt", not_established__0__text="")
    for base, code in (
        ("plain", "tool_use"),
        ("plain", "repair_works"),
        ("workspace", "files_read"),
        ("tried", "severity"),
        ("tried", "blind_run"),
    ):
        yield f"no gap {code}", base, gaps, _edit("receipt", not_established=_without(code))


def trials():
    yield "trial: another fixed test", "reported", "trial.mismatch", _edit("trial", trial__tests__fixed=["adds"])
    yield "trial: another probe's answer", "reported", "trial.mismatch", _edit("trial", trial__probes__0__answer="no")
    yield (
        "trial: a second round that passes",
        "reported",
        "trial.mismatch",
        _edit("trial", trial__steps__3__exit_code=0),
    )
    yield (
        "trial: a list with no test",
        "reported",
        "trial.mismatch",
        lambda f: f.evidence("trial", "verification-repaired-tests.txt", b""),
    )
    for base in ("rules_1", "tried"):
        for name, change in {
            "a false result": _edit("trial", trial__result="not_fixed"),
            "an exit that gives another": _edit("trial", trial__steps__0__exit_code=0),
            "another command": _edit("trial", trial__steps__0__argv=["true"]),
            "a step left out": _edit("trial", trial__steps=lambda it: it[1:]),
            "another patch": lambda f: f.evidence("trial", "proposal.patch", b""),
            "other copies": _edit("trial_start", trial__copies__repaired=NOWHERE),
            "marked as frozen": _edit("trial_start", trial__frozen=True),
            "isolation without a sandbox": _edit("trial", trial__isolation__network="blocked"),
            "a gap left out": _edit("trial", not_established=_without("frozen_command")),
        }.items():
            yield f"trial: {name}, in {base}", base, "trial.mismatch", change


def _drop_challenge(f):
    run = f.path("challenge_start").removesuffix("start.json")
    f.remove(*(path for path in f.members if path.startswith(run)))


def _other_claim(f):
    told = f.members[f.path("claim.json")].replace(b"swallowed error", b"slow loop")
    f.evidence("challenge_start", "claim.json", told)


def _in_a_folder(f):
    f.members = {f"finding/{name}": data for name, data in f.members.items()} | {"__MACOSX/finding/._README.md": b""}


def challenges():
    wrong, top = "challenge.mismatch", "bundle.mismatch"
    yield "readme: a dropped dispute", "disputed", top, _drop_challenge
    # Nothing that is left tells of it. Only the ledger does.
    yield "a dropped dispute, with its README", "disputed", None, _refreshed(_drop_challenge)
    yield "a dropped receipt", "disputed", "run.open", _refreshed(lambda f: f.remove_record("challenge"))
    yield "a dispute in version 1", "disputed", "file.unbound", _refreshed(lambda f: f.listed(bundle=1))
    yield "readme: another word", "disputed", top, lambda f: f.replace(README, b": disputed", b": withstood")
    yield "readme: disputes elsewhere", "withstood", top, lambda f: f.edit_index(attempts={"other_disputes": 1})
    yield (
        "an altered claim.json",
        "withstood",
        "evidence.altered",
        lambda f: f.replace("claim.json", b"error", b"fault"),
    )
    yield "prompt: another claim", "withstood", "prompt.mismatch", _other_claim
    yield (
        "no gap challenge_right",
        "withstood",
        "receipt.not_established",
        _edit("challenge", not_established=_without("challenge_right")),
    )
    yield "a later challenge", "withstood", "record.unknown_format", _edit("challenge_start", challenge__version=99)
    for name, change in {
        "another result": _edit("challenge", challenge__result="withstood"),
        "another verdict": _edit("challenge", challenge__parts__consequence__verdict="holds"),
        "another reason": _edit("challenge", challenge__parts__consequence__because="It is fine."),
        "a counter-test that failed": _edit("challenge", challenge__counter_test__steps__0__exit_code=1),
        "a counter-test that never ran": _edit("challenge", challenge__counter_test__steps=[]),
        "moved to another finding": _edit("challenge_start", challenge__finding="F2"),
        "another finder": _edit("challenge_start", challenge__finder="best"),
        "a trial that it was not shown": _edit("challenge_start", challenge__trial=None),
    }.items():
        yield f"challenge: {name}", "disputed", wrong, change
    yield "trial: no challenge wrote it", "scanner_tried", "trial.mismatch", _edit("trial_start", trial__challenge=None)


def later():
    yield "a folder around it", "claimed", None, _in_a_folder
    yield "another expected line", "claimed", "receipt.mismatch", _edit("receipt", findings__0__expected__line=2)
    yield "older gaps", "claimed", "run.mismatch", _edit("start", gaps=2)
    yield "an older decoder", "scanner", "run.mismatch", _edit("start", agent__decoder=2)
    yield "trial: an older protocol", "reproduced", "trial.mismatch", _edit("trial_start", trial__rules=2)
    yield "decoder: more results", "scanner", "receipt.mismatch", _edit("receipt", results=2)
    yield "decoder: another result", "scanner", "bundle.mismatch", lambda f: f.edit_index(result={"line": 1})


def every(keys):
    for group in (index_and_top(), signatures(keys), form(), signers(keys), evidence(), runs(), trials()):
        yield from group
    yield from (*challenges(), *later())
