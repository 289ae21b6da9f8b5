"""Matching a log's leaves with a study. The log is a stand-in, `tests.sigsum.Tree`."""

from ledger.core.verify.studies import as_instant, raw_keys
from tests.core.verify.books import Book, key
from tests.core.verify.study_cheats import Lasting, Promise, new_log


def test_only_ed25519_keys_can_submit():
    other = "ecdsa-sha2-nistp256 " + key("operator").public_key.split()[1]
    assert raw_keys([other, key("operator").public_key]) == [Lasting().verify_key]


def test_a_policy_without_witnesses_gives_no_time():
    assert [as_instant(seconds) for seconds in (None, 0, 1)] == [None, None, "1970-01-01T00:00:01Z"]


def test_another_leaf_of_the_plans_signer_does_not_stand_for_the_plan(monkeypatch):
    book, log = Book("empty"), new_log()
    with monkeypatch.context() as patch:
        patch.setattr(Promise, "prove", lambda *_: log.add(bytes(32), Lasting()))
        study = Promise(book, log)
    study.run(1).run(2).save().close()
    assert "study.unaudited" in book.codes()
