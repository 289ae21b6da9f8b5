"""Version 1 of what lies at the top of a bundle never changes. See `tests/core/pins.py`."""

from types import SimpleNamespace as Stub

from ledger.core.bundles.index import Attempts
from ledger.core.bundles.subject import Subject
from ledger.core.bundles.v1 import text, top
from ledger.core.format.prior import Source
from ledger.core.trials.base import Mismatch
from tests.core.pins import digest, picker
from tests.core.trials.test_released_2 import some_trial

RESULTS = ["demonstrated", "demonstrated", "no_effect", "blind", "not_fixed", "breaks", "inconclusive"]
GAPS = ["frozen_command", "tests_ran", "control", "test_untouched", "sabotage_noticed", "blind_run", "report_honest"]
TEXTS = ["Plain.", " a\t\r\nb\xa0c ", "```` @x", "\x1b[2J\u202e\U000e0041", "word " * 60, "x" * 270, "\U0001f600" * 271]
TEXTS += ["a" * 44 + " " + "b" * 45, "a" * 45 + " " + "b" * 45, "\n1\r\n2\n\n4\n5\n", "1\n2\n3\n4\n5\n6", "y" * 90]
SOURCES = [
    None,
    Source(origin="https://example.org/a", commit="1" * 40, folder="top/src", differs=False, code_commit="2" * 40),
    Source(origin=None, commit="1" * 40, folder=".", differs=True),
    Source(origin=None, commit=None, folder="it's src", differs=False),
]


def some_subject(pick):
    """The records that a README reads only a field of are stand-ins."""
    trial = some_trial(pick)
    if trial.reproducer and not trial.reproducer.from_answer:
        trial.attached = {pick(["r.sh", "-r[1]*?"]): b"r"}
    said = {name: pick(TEXTS) for name in ("condition", "why_it_matters", "exact_bytes")}
    finding = trial.finding.model_copy(update={"claim": said | {"not_established": [pick(TEXTS), "More."]}})
    tests = pick([None, Stub(fixed=["a", "b", "c", "d"][: pick(range(5))])])
    return Subject(
        index=Stub(attempts=Attempts(runs=1, ledger_runs=2000, trials=4, demonstrated=3)),
        prior=Stub(source=pick(SOURCES)),
        frozen=trial.frozen,
        receipt=Stub(outcome=pick(["admitted", "rejected"])),
        finding=finding,
        trial=trial,
        report=pick([None, *[Stub(result=pick(RESULTS), tests=tests)] * 4]),
        gaps=frozenset(pick(GAPS) for _ in range(3)),
        verdicts=[pick(["upheld", "refuted", "reclassified", "undecided"]) for _ in range(pick([0, 1, 4]))],
        core=[],
    )


def tops():
    yield text.block("text", ["".join(map(chr, [*range(0x2100), *range(0xFEF0, 0x10000), *range(0xDFFF0, 0xE0090)]))])
    yield text.command([*map(chr, range(1, 0x100)), ""])
    pick = picker(1)
    for _ in range(200):
        subject = some_subject(pick)
        try:
            yield {name: data.decode() for name, data in (top.summary(subject) | top.reproducer(subject)).items()}
        except Mismatch:
            continue


def test_version_1_never_changes():
    assert digest(tops()) == "856bc971003499ffd4520e5fad14728e3295990fa739f338e2e822e677a442b8"
