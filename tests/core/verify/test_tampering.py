"""Every byte is covered, and nothing that a key can sign makes the verifier raise."""

import copy
import random

import pytest

from ledger.core.format import layout, sealing, strictjson
from ledger.core.format.base import sha256
from ledger.core.format.records import Approval
from ledger.core.format.runtime import AgentPlan, AgentSpec
from ledger.render.terminal import verdict
from tests.agents.streams import Claude, lines
from tests.core.verify import cheats
from tests.core.verify.books import NOWHERE, Book
from tests.project import answer, finding


def full_book():
    """A ledger with every type of record but a timestamp and a withdrawal."""
    book = Book("trial")
    trial = book.last("receipt")
    book.add(Approval, subject=book.id(trial), patch_sha256=book.fields(trial)["trial"]["patch_sha256"])
    book.review()
    book.change_keys(runners=["ci"], removed={"thief": book.heads()})
    book.reveal(*cheats.sealed_run(book))
    trace = lines(Claude.init, Claude.result(result=answer(finding())))
    prior = book.freeze(settings={"presentation": "workspace", "agent": {"kind": "claude"}})
    book.run(prior, trace.decode(), start={"agent": AgentPlan(spec=AgentSpec(kind="claude"))})
    assert not book.codes()
    return book


@pytest.mark.parametrize("thorough", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_changed_byte_in_any_record_signature_or_evidence_fails(thorough):
    book, chance = full_book(), random.Random(4)
    paths = sorted(path for path in book.files if path not in layout.STARTER_FILES and not layout.is_draft(path))
    assert len(paths) > 45
    for path in paths:
        data = book.files[path]
        for at in [chance.randrange(len(data)), *([0, len(data) - 1, len(data) // 2] if thorough else [])]:
            book.files[path] = data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :]
            assert book.verify().result == "failed", (path, at)
        del book.files[path]
        assert not thorough or book.verify().result == "failed", path
        book.files[path] = data


def places(value, at=()):
    yield at
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 2)):
            yield from places(value[key], (*at, key))


def spoil(fields, chance, hashes):
    """Change one value, mostly to another of its own type, which gets past the models."""
    *route, last = chance.choice(list(places(fields))[1:])
    for key in route:
        fields = fields[key]
    old = fields[last]
    words = ["", "..", "\x1b[2J", "trial", "judgment", "tried", "abandoned", "workspace", "openai", "F2", "Review"]
    alike = {
        str: [*hashes, NOWHERE] if isinstance(old, str) and len(old) == 64 else words,
        int: [-1, 0, 2, 10**30],
        bool: [not old],
        list: [[], old * 2 if isinstance(old, list) else [], [chance.choice(hashes)]],
        type(None): [chance.choice(hashes), 1, "x", {}],
    }
    fields[last] = chance.choice([None, *alike.get(type(old), [{}]), *alike.get(type(old), [[]])])


@pytest.mark.parametrize("rounds", [30, pytest.param(6000, marks=pytest.mark.slow)])
def test_a_signed_but_malformed_record_gives_codes_and_never_an_exception(rounds):
    sound, chance, seen = full_book(), random.Random(rounds), set()
    hashes = [sound.id(path) for path in sound.made]
    for _ in range(rounds):
        book = copy.copy(sound)
        book.files, book.made = dict(sound.files), list(sound.made)
        path = chance.choice(sound.made)
        fields = book.fields(path)
        spoil(fields, chance, hashes)
        book.relink(path, fields)
        found = book.verify()
        seen |= {problem.code for problem in found.problems}
        assert strictjson.dumps(found.to_json()) and "\x1b" not in "".join(verdict.lines(found))
    assert {"record.malformed", "run.mismatch", "receipt.mismatch", "trial.mismatch", "link.dangling"} <= seen


@pytest.mark.parametrize(
    "data",
    [b"", b"[]", b"{}", b"\xff", b'{"signer": 1}', b"[" * 100_000, b'{"a": 1, "a": 2}', b'{"signer": "x", "a": NaN}'],
    ids=lambda data: repr(data[:20]),
)
def test_signed_bytes_that_are_no_record(data):
    book = Book()
    book.sign("receipts/x/receipt.json", data)
    assert book.codes() == {"record.malformed"}


def test_an_opening_that_never_held_a_record():
    book = Book()
    prior = book.freeze(sealed=True, commit=False)
    book.files[layout.beside(prior.path, layout.OPENING)] = opening = b"[" * 1000
    book.resign(prior.path, sealed=sha256(opening))
    book.commit()
    assert book.codes() == {"reveal.mismatch"}
    assert sealing.is_concealed(prior.record) and not sealing.is_concealed(prior.whole)
