"""Every row of docs/threat-model.md, played on a real repository."""

import re

import pytest

from tests.core.verify import evidence_cheats, study_cheats
from tests.core.verify.books import Book, RealBook
from tests.core.verify.cheats import CHEATS
from tests.project import ROOT


def each(cheats):
    return pytest.mark.parametrize("cheat", cheats, ids=lambda cheat: cheat.play.__name__)


def play(cheat, book):
    found = book.verify(**cheat.play(book) or {})
    assert {item.code for item in (*found.problems, *found.notices)} == cheat.codes
    assert found.result == cheat.result


STUDIES = [cheat for cheat in CHEATS if cheat.play.__module__ == study_cheats.__name__]


@pytest.mark.slow
@each([cheat for cheat in CHEATS if cheat not in STUDIES])
def test_on_a_real_repository(cheat, tmp_path):
    play(cheat, RealBook(tmp_path / "repo"))


@pytest.mark.slow
@each(STUDIES)
def test_a_study_on_a_real_repository(cheat, tmp_path):
    play(cheat, RealBook(tmp_path / "repo"))


# Those of format 3 need several more recorded ledgers, which takes too long for the quick tests.
@each([cheat for cheat in CHEATS if not (cheat.needs_git or cheat.play.__module__ == evidence_cheats.__name__)])
def test_the_simulator_agrees(cheat):
    play(cheat, Book())


def row(cheat):
    codes = ", ".join(f"`{code}`" for code in sorted(cheat.codes))
    kind = {"failed": "", "incomplete": "incomplete: ", "verified": "notice: "}[cheat.result]
    return cheat.title, kind + codes if codes else "**no**"


def test_the_document_has_these_rows_and_no_others():
    text = (ROOT / "docs/threat-model.md").read_text().partition("## A hostile repository")[0]
    rows = re.findall(r"^\| (?!Cheat \|)(.+) \| ([^;|]+)(?:; .+)? \|$", text, re.MULTILINE)
    assert sorted(rows) == sorted(row(cheat) for cheat in CHEATS if not cheat.variant)
    assert all(cheat.result == "verified" for cheat in CHEATS if not cheat.codes)
