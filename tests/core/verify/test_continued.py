"""An abandoned receipt gives way only to an output that goes on from its own, also where one of them was disclosed."""

import pytest

from ledger.core.format import layout
from ledger.core.format.base import sha256
from ledger.core.format.receipt import NotRetained
from ledger.core.protocols.conclusion import conclude
from tests.core.verify.books import RealBook
from tests.core.verify.cheats import ABANDONED, disclose
from tests.project import GOOD


@pytest.mark.parametrize("withheld", ["abandoned", "final"])
@pytest.mark.parametrize(("kept", "codes"), [(GOOD[:30], set()), ("I found nothing useful", {"run.conflict"})])
def test_a_disclosed_output_is_compared(tmp_path, withheld, kept, codes):
    book = RealBook(tmp_path / "repo", "empty")
    prior = book.freeze()
    start = book.start(prior)
    for which, text, stop in (("abandoned", kept, ABANDONED), ("final", GOOD, None)):
        if which != withheld:
            book.finish(prior, start, text, stop=stop)
            continue
        judged = conclude(book.frozen[prior.sha256], None, text.encode(), None, stop)
        held = NotRetained(name=layout.RESPONSE, reason="held_secret", sha256=sha256(text.encode()))
        findings = [item.model_copy(update={"claim": None}) for item in judged.findings]
        receipt = book.finish(prior, start, text, stop=stop, evidence={}, not_retained=[held], findings=findings)
        disclose(book, receipt, text)
    assert book.project.codes() == codes
