"""Small cases, built without a ledger."""

import functools

import pytest

from ledger.core.format.base import sha256
from ledger.core.format.prior import CorpusFile, Frozen, Manifest, Settings
from ledger.core.format.receipt import Finding
from ledger.core.format.trial import Isolation
from ledger.sandboxes import base

RUN = "20260101-000000-0123456789"
ISOLATED = Isolation(sandbox="bubblewrap", network="blocked", files="system", separate=True)


@functools.cache
def bubblewrap_works():
    try:
        base.create("bubblewrap", base.SandboxSettings()).check()
    except base.SandboxError:
        return False
    return True


needs_bubblewrap = pytest.mark.skipif(not bubblewrap_works(), reason="needs bubblewrap, with user namespaces")


def frozen(files, conditions=(), **settings):
    listed = [CorpusFile(path=path, sha256=sha256(data), size=len(data)) for path, data in files.items()]
    return Frozen(list(conditions), Settings(**settings), Manifest(files=listed), lambda file: files[file.path])


def finding(quote="old", after="new", path="a.txt", known=None, admitted=True):
    claim = {
        "exact_bytes": quote,
        "novelty": "CONFIRMS_KNOWN" if known else "NEW",
        "known_condition_id": known,
        "repair": None if after is None else {"before_exact": quote, "after_exact": after},
    }
    return Finding(id="F1", admitted=admitted, violations=[], path=path, line=1, claim=claim)
