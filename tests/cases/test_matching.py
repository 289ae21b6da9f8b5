"""Which findings are one case, and what a case's status is."""

import pytest

from ledger.cases.model import CaseDecision, Correction
from tests.cases.test_quotes import EVAL, HANDLER, LOAD, OLD, SAVE
from tests.cases.worlds import World

EDITED = OLD.replace("False", "True")


@pytest.fixture
def world():
    return World()


def reported(world, text=OLD, quote=EVAL, **options):
    (id,) = world.report(world.version({"a.py": text}, **options), ("a.py", quote))
    return id


def test_overlapping_quotes_are_one_case_and_neighbours_are_not(world):
    version = world.version({"a.py": OLD})
    quotes = (EVAL, "return eval(text", "False})\n", "        text = file.read()\n    ")
    one, two, three, other = (world.report(version, ("a.py", quote))[0] for quote in quotes)
    assert world.partition() == [[one, two, three], [other]]


def test_findings_of_one_answer_and_of_different_rules_stay_apart(world):
    version = world.version({"a.py": OLD})
    wide, narrow = world.report(version, ("a.py", f"return {EVAL}"), ("a.py", "eval(text"))
    narrow_again, wide_again = world.report(version, ("a.py", "eval(text,"), ("a.py", EVAL))
    (one,), (two,), (again,) = (world.report(version, ("a.py", EVAL, rule)) for rule in ("S307", "S102", "S307"))
    assert world.partition() == [[wide, wide_again], [narrow, narrow_again], [one, again], [two]]


@pytest.mark.parametrize(
    ("files", "path"),
    [
        ({"lib/b.py": OLD}, "lib/b.py"),
        ({"b.py": "import os\n" + EDITED, "other.py": "x = 1\n"}, "b.py"),
        ({"a.py": SAVE, "b.py": LOAD}, "b.py"),
        ({"lib/a.py": OLD, "lib/copy.py": OLD}, "lib/a.py"),
        ({"a.py": OLD, "copy.py": OLD}, "a.py"),
        ({"a.py": SAVE, "b.py": LOAD, "c.py": "\n" + LOAD}, None),
        ({"other.py": "x = 1\n"}, None),
    ],
)
def test_a_case_follows_its_code_into_another_file(world, files, path):
    id = reported(world)
    world.version(files)
    found = world.standing(id)
    assert (found.status, found.location and found.location.path) == ("open" if path else "gone", path)


def test_code_that_another_file_had_all_along_is_not_a_move(world):
    (id,) = world.report(world.version({"a.py": OLD, "b.py": LOAD}), ("a.py", EVAL))
    (other,) = world.report(world.version({"a.py": SAVE, "b.py": "import os\n" + LOAD}), ("b.py", EVAL))
    assert world.partition() == [[id], [other]]
    assert world.standing(id).status == "gone"


@pytest.mark.parametrize("files", [{"a.py": SAVE}, {"b.py": EDITED}])
def test_nothing_is_gone_while_the_text_is_not_held(world, files):
    id = reported(world)
    world.version(files, held=False)
    found = world.standing(id)
    assert (found.status, found.current) == ("open", False)
    (again,) = world.report(world.version({"b.py": "import os\n" + OLD}), ("b.py", EVAL))
    assert world.partition() == [[id, again]]


def test_a_case_comes_back_with_its_code(world):
    id = reported(world)
    world.version({"a.py": SAVE})
    assert world.standing(id).status == "gone"
    world.version({"a.py": "import os\n" + OLD})
    assert world.standing(id).location.quote.line == 5


def test_a_quote_of_which_only_the_first_line_is_left_is_gone_until_it_is_reported_there(world):
    id = reported(world, quote=LOAD)
    new = "def load(path):\n    store = Store.default()\n    yield from store.items_under(prefix, sort=True)\n"
    version = world.version({"a.py": new + SAVE})
    assert world.standing(id).status == "gone"
    assert world.partition() == [[id]]
    (again,) = world.report(version, ("a.py", new))
    assert world.partition() == [[id, again]]


def test_a_case_is_not_gone_while_one_branch_has_it(world):
    id = reported(world)
    base = world.versions[0]
    left, right = world.version({"a.py": "import os\n" + OLD}, base), world.version({"a.py": SAVE}, base)
    assert world.standing(id).status == "open"
    world.version({"a.py": "import os\n" + SAVE}, left, right)
    assert world.standing(id).status == "gone"


def test_a_split_takes_out_one_finding_and_undoes_a_join(world):
    version = world.version({"a.py": OLD})
    one, two, three, other = (world.report(version, ("a.py", quote))[0] for quote in (EVAL, EVAL, EVAL, HANDLER))
    assert world.partition(corrections=[Correction("split", two, one)]) == [[one, three], [two], [other]]
    assert world.partition(corrections=[Correction("split", one, two)]) == [[one], [two, three], [other]]
    join = Correction("same_as", other, one)
    assert world.partition(corrections=[join]) == [[one, two, three, other]]
    assert world.partition(corrections=[join, Correction("split", other, one)]) == [[one, two, three], [other]]


def decided(id, *steps):
    """Each step is a kind and a status, and may name the steps that it replaces. All are made on the first version."""
    return [
        CaseDecision(str(n), kind, id, ("v0",), status, 100 + n, tuple(rest))
        for n, (kind, status, *rest) in enumerate(steps)
    ]


@pytest.mark.parametrize(
    ("steps", "same", "edited", "deleted"),
    [
        ([], "open", "open", "gone"),
        ([("triage", "dismissed")], "dismissed", "open", "gone"),
        ([("triage", "wont_fix")], "wont_fix", "open", "gone"),
        ([("triage", "accepted")], "accepted", "accepted", "gone"),
        ([("triage", "fixed")], "fixed", "fixed", "fixed"),
        ([("review", "dismissed")], "dismissed", "open", "gone"),
        ([("review", "accepted")], "open", "open", "gone"),
        ([("review", "dismissed"), ("review", "accepted")], "open", "open", "gone"),
        ([("triage", "dismissed"), ("triage", "accepted")], "open", "accepted", "gone"),
        ([("triage", "dismissed"), ("triage", "accepted", "0")], "accepted", "accepted", "gone"),
        ([("review", "dismissed"), ("triage", "open", "0")], "open", "open", "gone"),
        ([("triage", "accepted"), ("review", "dismissed")], "open", "accepted", "gone"),
        ([("triage", "accepted"), ("retest", "fixed")], "fixed", "fixed", "fixed"),
        ([("triage", "fixed"), ("retest", "open")], "open", "open", "open"),
        ([("triage", "wont_fix"), ("retest", "open")], "wont_fix", "open", "open"),
    ],
)
def test_what_decisions_come_to_as_the_code_changes(steps, same, edited, deleted):
    found = []
    for text in ("import os\n" + OLD.replace("    ", "  "), EDITED, SAVE):
        id = reported(world := World())
        world.version({"a.py": text})
        found.append(world.standing(id, decisions=decided(id, *steps)).status)
    assert found == [same, edited, deleted]


def test_a_fixed_case_opens_only_on_later_code(world):
    id = reported(world)
    decisions = decided(id, ("triage", "fixed"))
    reported(world)
    assert world.standing(id, decisions=decisions).status == "fixed"
    reported(world, "import os\n" + OLD)
    assert world.standing(id, decisions=decisions).status == "open"


def test_a_pull_request_leaves_the_main_line_as_it_was_and_hands_its_cases_on(world):
    id = reported(world)
    before = world.standing(id)
    brought = reported(world, SAVE, HANDLER, pull_request=True)
    pushed = world.version({"a.py": "import os\n" + SAVE}, pull_request=True)
    cases = world.cases()
    assert (world.standing(id).status, world.standing(id).location.quote) == ("open", before.location.quote)
    assert cases.state(cases.by_id[id], [pushed]).status == "gone"
    assert cases.state(cases.by_id[brought], [pushed]).known and not world.standing(brought).known
    world.version({"a.py": "import os\n" + SAVE})
    assert world.standing(brought).known and world.standing(brought).status == "open"
