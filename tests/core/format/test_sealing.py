import pytest

from ledger.core.format import records, sealing, strictjson
from ledger.core.format.base import sha256
from tests.core.format.examples import HIDDEN_HASH, PRIOR, RECEIPT, START, record

SALT = "9" * 64
each_record = pytest.mark.parametrize("whole", [PRIOR, START, RECEIPT], ids=lambda whole: whole.type)


@each_record
def test_round_trip(whole):
    public, opening = sealing.seal(whole, SALT)
    assert public.sealed == sha256(opening)
    assert sealing.unseal(records.parse(records.encode(public)), opening) == whole


@each_record
def test_what_is_published_holds_no_text_hash_or_salt(whole):
    published = records.encode(sealing.seal(whole, SALT)[0]).decode()
    assert not [secret for secret in ("hush", HIDDEN_HASH, SALT) if secret in published]


def test_outcomes_and_codes_stay_public():
    public, _ = sealing.seal(RECEIPT, SALT)
    assert (public.outcome, public.failure.code, public.violations[0].code) == (
        "rejected",
        "agent.exit",
        "quote.absent",
    )
    assert (public.findings[0].admitted, public.findings[0].line) == (False, None)
    assert public.corpus_sha256 == sha256((SALT + HIDDEN_HASH).encode())


@each_record
def test_other_bytes_do_not_open_it(whole):
    public, opening = sealing.seal(whole, SALT)
    for other in (opening + b" ", opening.replace(b"hush", b"hash"), sealing.seal(whole, "8" * 64)[1]):
        with pytest.raises(ValueError, match="not the bytes"):
            sealing.unseal(public, other)


def test_the_published_outcome_must_be_the_sealed_one():
    public, opening = sealing.seal(RECEIPT, SALT)
    with pytest.raises(ValueError, match="something other"):
        sealing.unseal(public.model_copy(update={"outcome": "admitted"}), opening)


@pytest.mark.parametrize(
    "fields",
    [
        [],
        {"salt": SALT},
        {"salt": 9, "record": RECEIPT.to_json()},
        {"salt": SALT, "record": {}},
        {"salt": SALT, "record": START.to_json()},
        {"salt": SALT, "record": RECEIPT.to_json() | {"sealed": "7" * 64}},
    ],
)
def test_an_opening_that_was_malformed_when_sealed_is_refused(fields):
    opening = strictjson.dumps(fields)
    public = sealing.seal(RECEIPT, SALT)[0].model_copy(update={"sealed": sha256(opening)})
    with pytest.raises(ValueError, match=r"no salt|no type|something other"):
        sealing.unseal(public, opening)


def test_only_some_types_can_be_sealed():
    with pytest.raises(ValueError, match="cannot be sealed"):
        sealing.seal(record("Timestamp", subject="3" * 64, authority=""), SALT)
