"""A small corpus, and sound answers about it for tests to spoil."""

import json

from ledger.core.format.base import sha256
from ledger.core.format.prior import Condition, CorpusFile, Frozen, Manifest, Settings
from ledger.core.protocols.rules.judge import judge
from ledger.runs.hints import Hints

FILES = {
    "till.py": b"def total(lines):\n    cents = 0\n    for line in lines:\n"
    b'        cents += line["cents"]\n    return cents\n',
    "close.cmd": b"@echo off\r\ncount.exe\r\nexit 0\r\n",
    "lib/round.go": b"func Round(n int) int {\n\tif n < 5 {\n\t\treturn 0\n\t}\n\treturn 10\n}\n",
    "re\u00e7us/caf\u00e9.txt": 'menu\nth\u00e9 vert\nprint("a\\n")\n'.encode(),
}
CONDITIONS = [
    Condition(id="C-7", name="empty sum", description="A sum over nothing is zero.", superseded_by="C-8"),
    Condition(id="C-8", name="lost status", description="An exit status is thrown away."),
]
ABSENT = object()


def frozen(files=FILES, conditions=CONDITIONS, read=None, not_covered=(), **settings):
    listed = [CorpusFile(path=path, sha256=sha256(data), size=len(data)) for path, data in files.items()]
    manifest = Manifest(files=listed, not_covered=list(not_covered))
    return Frozen(conditions, Settings.model_validate(settings), manifest, read or (lambda file: files[file.path]))


def finding(**changes):
    fields = {
        "condition": "empty sum",
        "path": "till.py",
        "exact_bytes": "cents = 0",
        "why_it_matters": "A lost basket is charged as nothing.",
        "evidence": ["No line checks for an empty basket."],
        "novelty": "CONFIRMS_KNOWN",
        "known_condition_id": "C-7",
        "confidence_basis": "The function is five lines long and I read them all.",
        "not_established": ["Whether a basket can be empty."],
        "repair": None,
        **changes,
    }
    return {key: value for key, value in fields.items() if value is not ABSENT}


def answer(*findings, **changes):
    fields = {"schema": "judgment_response/v1", "findings": list(findings), **changes}
    return json.dumps({key: value for key, value in fields.items() if value is not ABSENT}, ensure_ascii=False)


def judged(raw, prior=None):
    """Judge with and without explanations, and check what must hold of every judgment."""
    raw, prior = raw.encode() if isinstance(raw, str) else raw, prior or frozen()
    full, quick = judge(raw, prior, Hints(prior)), judge(raw, prior)
    assert _without_messages(full) == _without_messages(quick)
    assert (full.outcome == "rejected") == bool(full.violations)
    for item in full.findings:
        assert item.admitted == (not item.violations)
        assert item.violations == [violation for violation in full.violations if violation.finding == item.id]
    assert all(len(violation.message) < 1000 and violation.message.isprintable() for violation in full.violations)
    return full


def _without_messages(judgment):
    return (
        judgment.outcome,
        judgment.unwrapped,
        [(item.code, item.finding, item.field) for item in judgment.violations],
        [(item.id, item.admitted, item.path, item.line, item.claim) for item in judgment.findings],
    )


def codes(raw, prior=None):
    return [violation.code for violation in judged(raw, prior).violations]


def faults(prior=None, **changes):
    return [(item.code, item.field) for item in judged(answer(finding(**changes)), prior).violations]
