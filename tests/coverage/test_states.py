"""`ledger coverage`. Shell commands that print a trace or a log stand in for the agents and the scanner."""

import json

import pytest

from ledger import Ledger
from ledger.core.format import records, strictjson
from ledger.core.format.base import sha256
from ledger.store.keys import signing_key
from tests.agents.streams import EMPTY, Claude, lines
from tests.core.protocols.decoders.test_sarif import log
from tests.coverage.support import FILES, WORKSPACE, each, make, parts, quiet, scan, states, text
from tests.project import BAD, answer, finding

pytestmark = pytest.mark.slow
ONE, TWO, THIRD = FILES[:3]


def trace(project, **result):
    """The command of a Claude Code that reads the first file whole, and three lines of the second."""
    events = [Claude.init]
    for path, count in ((ONE, 20), (TWO, 3)):
        shown = "\n".join(f"{at}\t{line}" for at, line in enumerate(text(path, count).splitlines(), 1))
        events += [
            Claude.says(path, Claude.use(path, "Read", {"file_path": path[4:]})),
            Claude.gets(path, False, shown),
        ]
    events += [Claude.says("last", {"type": "text", "text": "I read every file."})]
    events += [Claude.result(structured_output=json.loads(EMPTY), **result)]
    return ["--agent", "claude", "--in-corpus", "--", *project.says(lines(*events))]


def test_every_state(tmp_path):
    project = make(tmp_path / "repo", WORKSPACE)
    project.write("src/picture.bin", b"\0\1")
    project.commit()
    first, hidden = project.git("rev-parse", "HEAD"), {"src/picture.bin": "not_covered"}
    assert states(project) == hidden
    said = project.cli("scan", "review.toml", *trace(project)).out
    assert "read 1 of 8 files; 1 in part." in said
    assert states(project) == hidden | {ONE: "examined", TWO: "partly"}
    (run,) = project.ok("coverage")["runs"]
    assert [(it["path"], it["runs"]) for it in project.ok("coverage", "--path", ONE)["files"]] == [(ONE, [run])]
    assert "examined 1 of 8 files" in project.cli("coverage", "--path", "src").out
    scan(project, *quiet(project).command())  # it leaves no trace
    assert states(project) == each("unknown") | hidden | {ONE: "examined", TWO: "partly"}
    assert states(project, "--agent", "command") == each("unknown") | hidden
    project.write(ONE, "changed\n")
    project.write(THIRD, "changed\n")
    assert (states(project)[ONE], states(project).get(THIRD)) == ("stale", None)
    project.commit()
    assert (states(project)[ONE], states(project, "--at", first)[ONE]) == ("stale", "examined")
    assert project.refused("coverage", "--agent", "nobody")["code"] == "agent.unknown_kind"
    assert project.refused("coverage", "--path", "absent")["code"] == "usage"


def test_a_run_that_does_not_succeed_examines_nothing(tmp_path):
    project = make(tmp_path / "repo")
    assert scan(project, *quiet(project).command(after="exit 1")).json["outcome"] == "failed"
    assert scan(project, "--", *project.says(BAD)).json["outcome"] == "rejected"
    assert scan(project, *trace(project, is_error=True)).json["outcome"] == "failed"
    project.ok("begin", "review")
    assert states(project) == {}
    assert scan(project, *quiet(project).command()).json["read"]["examined"] == 8
    assert states(project) == each("examined")


def test_a_file_that_is_only_quoted_or_challenged_is_not_examined(tmp_path):
    project = make(tmp_path / "repo", WORKSPACE)
    claim = finding(path=ONE[4:], exact_bytes=f"# {ONE} 001", novelty="NEW", known_condition_id=None)
    (case,) = scan(project, "--", *project.says(answer(claim))).json["new"]
    part = {"verdict": "cannot_tell", "because": "The line is a comment, and nothing calls it.", "quotes": []}
    reply = dict.fromkeys(("behaviour", "expectation", "consequence", "classification", "test"), part)
    reply |= {"schema": "challenge_response/v1", "not_established": ["Whether the line was once code."]}
    made = project.ok("challenge", case, "--", *project.says(json.dumps(reply)))
    assert [it["outcome"] for it in made["challenges"]] == ["admitted"]
    assert states(project) == each("unknown")


def test_models_and_scanners_are_counted_apart(tmp_path):
    project = make(tmp_path / "repo")
    assert scan(project, "--agent", "sarif", "--", "sh", "-c", "exit 2").json["outcome"] == "failed"
    assert states(project, "--agent", "sarif") == {}
    assert scan(project, "--agent", "sarif", "--", *project.says(json.dumps(log()))).status == 0
    assert (states(project), states(project, "--agent", "sarif")) == ({}, each("examined"))
    scan(project, *quiet(project).command())
    assert project.refused("coverage", "--agent", "sarif", "--agent", "command")["code"] == "usage"


@pytest.mark.parametrize("forgery", ["runtime", "served"])
def test_verify_recomputes_the_reads(forgery, tmp_path):
    project = make(tmp_path / "repo", WORKSPACE, "--here")
    path = project.path / scan(project, *trace(project)).json["path"]
    fields, claimed = json.loads(path.read_text()), [{"path": THIRD[4:], "first": 1, "last": 20, "total": 20}]
    fields |= {"served": claimed} if forgery == "served" else {"runtime": fields["runtime"] | {"reads": claimed}}
    data = strictjson.dumps(records.parse(strictjson.dumps(fields)).to_json())
    project.git("reset", "-q", "--soft", "HEAD~")
    project.git("reset", "-q")
    folder = path.parent.rename(path.parent.with_name(sha256(data)[: len(path.parent.name)]))
    (folder / path.name).write_bytes(data)
    (folder / f"{path.name}.sig").write_bytes(signing_key.load(None).sign(data))
    project.commit()
    assert project.codes() == {"receipt.mismatch"}
    assert states(project) == {} and project.cli("coverage").status == 1


def test_reads_through_python(tmp_path):
    project = make(tmp_path / "repo", WORKSPACE)
    project.ok("freeze", "review.toml")
    with Ledger(project.path).run("review") as run:
        run.read(THIRD[4:])
        run.fail("It gave up.")
    with Ledger(project.path).run("review") as run:
        run.read(ONE[4:], 0, 100)
        run.read(ONE[4:], 50)
        run.read(TWO[4:], 1)  # all but the first byte
        run.answer(EMPTY)
    assert states(project) == {ONE: "examined", TWO: "partly"} and project.codes() == set()


def test_through_mcp_only_the_pages_that_were_asked_for_count(tmp_path):
    drive = pytest.importorskip("tests.mcp.test_server", reason="needs the mcp extra").drive
    project = make(tmp_path / "repo")
    project.write(TWO, text(TWO, 5000))
    project.commit()
    project.ok("freeze", "review.toml")

    async def script(call, _):
        run = (await call("begin", prior="review"))["run"]
        assert len(await call("prompt", run=run)) == 2  # a page, and word of the rest
        await call("read", run=run, path=ONE[4:])
        await call("read", run=run, path=TWO[4:])
        assert (await call("finish", run=run, answer=EMPTY))["outcome"] == "no_findings"

    drive(project, script)
    assert states(project) == each("unknown") | {ONE: "examined", TWO: "partly"}


def test_sealed_parts_resume_and_show_only_once_revealed(tmp_path):
    project = make(tmp_path / "repo")
    command = quiet(project).command()
    assert parts(project, "--sealed", "--max-parts", 1, *command) == (3, (4, 1, 0, 3), 1)
    assert parts(project, "--sealed", *command) == (0, (4, 4, 0, 0), 3)
    assert parts(project, "--sealed", "--dry-run", *command) == (0, (4, 4, 0, 0), 0)
    assert states(project) == {}
    assert "a/one.py" not in project.git("grep", "-h", "", "ledger")
    project.ok("reveal", "review")
    assert states(project) == each("examined") and project.codes() == set()
