"""Every row of docs/threat-model.md, played on a real repository."""

import re

import pytest

from tests.core.verify import study_cheats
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


@each([cheat for cheat in CHEATS if not cheat.needs_git])
def test_the_simulator_agrees(cheat):
    play(cheat, Book())


def test_the_document_has_these_rows_and_no_others():
    text = (ROOT / "docs/threat-model.md").read_text()
    rows = re.findall(r"^\| (.+) \| `(verified|failed|incomplete)` \| (.+) \|$", text, re.MULTILINE)
    documented = [(title, result, set(re.findall(r"`([a-z]+\.[a-z_]+)`", cell))) for title, result, cell in rows]
    assert documented == [(cheat.title, cheat.result, cheat.codes) for cheat in CHEATS]
    assert [cell.startswith("not detectable") for _, _, cell in rows] == [not cheat.codes for cheat in CHEATS]
    assert len(rows) >= 30
