"""`ledger learn`."""

import json
import tomllib

import pytest

from ledger.cases import learn
from ledger.drafts.draft import read_draft
from tests.cases.test_cases import NOTHING, PARSE, change, project, scan, triage  # noqa: F401
from tests.project import DRAFT, SOURCE, answer, finding

AWKWARD = 'a "quoted" \\ line\r\n\x1b[0m\x7f\t\'\'\' """ é \U0001f600'
CONDITION = {"name": AWKWARD, "description": "d", "case": "C-1", "status": "dismissed", "because": AWKWARD}
SITE = {"path": "a.py", "exact_bytes": AWKWARD}
INLINE = '{ id = "K1", name = "n", description = "d" }'
SAVED = {
    "plain": ("# mine\n" + DRAFT + "\n[limits]  # kept\ntimeout = 5").encode(),
    "no conditions": b'corpus = "src"  # mine\n[limits]\ntimeout = 5\n# the end',
    "empty list": b'known_conditions = []  # mine\ncorpus = "src"\n',
    "inline list": f"known_conditions = [\n  {INLINE},  # mine\n]\n".encode(),
    "windows": ("\ufeff# mine\n" + DRAFT).replace("\n", "\r\n").encode(),
    "utf-16": ("# mine\n" + DRAFT).replace("\n", "\r\n").encode("utf-16"),
    "json": json.dumps(tomllib.loads(DRAFT) | {"instructions": "# mine"}, indent=4).encode(),
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_a_draft_keeps_its_comments_and_any_text_stays_text(data):
    before = read_draft(data, "a.toml")
    once = learn.edited_draft(data, "a.toml", {"C-1": CONDITION | {"sites": [SITE]}})
    later = {"status": "open", "because": None, "sites": [SITE | {"path": "b.py"}]}
    twice = learn.edited_draft(once, "a.toml", {"C-1": later, "C-2": CONDITION})
    after = read_draft(twice, "a.toml")
    *old, one, two = after.conditions
    assert (old, after.settings) == (before.conditions, before.settings) and b"# mine" in twice
    assert (one.status, one.because, two.because, two.name) == ("open", None, AWKWARD, AWKWARD)
    assert [site.to_json() for site in one.sites] == [SITE, SITE | {"path": "b.py"}]
    assert twice.count(b"\r\n") in (0, twice.count(b"\n"))


def test_sites_that_someone_rewrote_as_tables_are_added_to():
    draft = DRAFT + '[[known_conditions.sites]]\npath = "z.py"\nexact_bytes = "z"\n\n[limits]\ntimeout = 5\n'
    changed = learn.edited_draft(draft.encode(), "a.toml", {"K1": {"status": "open", "sites": [SITE]}})
    (condition,) = read_draft(changed, "a.toml").conditions
    assert (condition.status, [site.path for site in condition.sites]) == ("open", ["z.py", "a.py"])


@pytest.mark.slow
def test_the_next_prompt_tells_what_was_decided(project):  # noqa: F811
    (id,) = scan(project)["new"]
    assert project.ok("learn", "review.toml")["added"] == []
    triage(project, id)
    assert project.ok("learn", "review.toml")["added"] == [id]
    written = (project.path / "review.toml").read_text()
    assert written.startswith(DRAFT) and project.ok("learn", "review")["unchanged"] == [id]
    assert (project.path / "review.toml").read_text() == written

    change(project, SOURCE + PARSE)
    assert scan(project, answer(finding(known_condition_id=id)))["dismissed"] == [id]
    prompt = project.cli("prompt", "review").out
    assert '"dismissed"' in prompt and "Prices are checked before" in prompt

    change(project, SOURCE.replace("ValueError", "Exception"))
    scan(project, NOTHING)
    assert project.ok("learn", "review.toml")["updated"] == [id]
    learnt = tomllib.loads((project.path / "review.toml").read_text())["known_conditions"][1]
    assert (learnt["status"], len(learnt["sites"]), "because" in learnt) == ("open", 2, False)
    change(project, PARSE)
    assert scan(project, NOTHING)["gone"] == [id] and project.codes() == set()
