"""Coverage, parts and budgets with the real programs. What reached the model is the source of truth."""

import json
import re

import pytest

from tests.agents.recording import verdict
from tests.agents.streams import EMPTY
from tests.coverage.support import FILES, each, make, parts, scan, states, text
from tests.real_agents.model import Turn, strings
from tests.real_agents.support import WORKSPACE, answering, run

CONTENTS = {name: text(name, 6) for name in ("whole", "pieces", "part", "start", "failed", "hit", "sub", "closed")} | {
    "long": text("long", 2100),
    "wide": f"# wide 001 {'x ' * 1500}end\n",
    "heavy": "".join(f"# heavy {number:03} {'語' * 80}\n" for number in range(1, 281)),  # just over 64 KiB
    "unended": "# unended 001",
    "empty": "",
}
COMMON = {"whole": "examined", "pieces": "examined", "unended": "examined", "empty": "examined", "part": "partly"}


def covered(repo, model, kind, *script, **agent):
    """Return the states, having checked that the model got every line of each file that is called examined."""
    for name, content in CONTENTS.items():
        repo.write(f"src/{name}.txt", content)
    receipt = run(repo, model, kind, *script, answering(kind, EMPTY), head=WORKSPACE, **agent)
    assert verdict(receipt) == "no_findings", receipt["failure"]
    found = {path[4:].removesuffix(".txt"): state for path, state in states(repo).items()}
    got = "\n".join(set(strings(model.asked)))
    whole = {name for name, content in CONTENTS.items() if all(line in got for line in content.splitlines())}
    assert {name for name in found if found[name] == "examined"} <= whole
    return found, whole


def read(name, **more):
    return Turn(tool="Read", arguments={"file_path": f"{name}.txt", **more})


def test_claudes_reads(repo, model):
    def by_absolute_path(body):
        return read(re.search(r"/[\w/-]+/corpus", json.dumps(body))[0] + "/whole")

    delegate = {"description": "Read", "prompt": "Read on.", "subagent_type": "general-purpose"}
    script = [by_absolute_path, read("pieces", limit=2), read("pieces", offset=3, limit=4)]
    script += [read("part", offset=2, limit=2), read("failed", offset=50), read("failed", limit="many"), read("absent")]
    script += [read(name) for name in ("long", "wide", "unended", "empty")]
    script += [Turn(tool="Grep", arguments={"pattern": "hit 002", "output_mode": "content"})]
    script += [Turn(tool="Agent", arguments=delegate | {"run_in_background": False})]
    script += [read("sub"), read("start", limit=5), Turn("I read every file.")]
    found, _ = covered(repo, model, "claude", *script, allowed_tools=["Read", "Grep", "Agent"])
    assert found == COMMON | {"long": "examined", "wide": "examined", "sub": "examined", "start": "partly"}
    assert model.saw("# hit 002")


def test_claude_cuts_a_read_of_many_tokens_and_a_read_beside_the_answer_comes_too_late(repo, model, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS", "50")
    late = answering("claude", EMPTY)
    late.before = [read("whole")]
    found, whole = covered(repo, model, "claude", read("long"), late)
    assert found == {"long": "partly"} and whole == {"empty"}


def read_file(name, **more):
    return Turn(tool="read_file", arguments={"file_path": f"{name}.txt", **more})


def test_geminis_reads(repo, model):
    def by_absolute_path(body):
        return read_file(re.search(r"/[\w/-]+-[0-9a-f]{8}/corpus", json.dumps(body))[0] + "/whole")

    script = [by_absolute_path, read_file("pieces", end_line=2), read_file("pieces", start_line=3, end_line=6)]
    script += [read_file("part", start_line=2, end_line=3), read_file("failed", start_line=50), read_file("absent")]
    script += [read_file(name) for name in ("long", "wide", "heavy", "unended", "empty")]
    script += [Turn(tool="grep_search", arguments={"pattern": "hit 002"})]
    found, whole = covered(repo, model, "gemini", *script)
    assert found == COMMON | dict.fromkeys(("long", "wide", "heavy"), "partly")
    assert model.saw("# hit 002") and not whole & {"long", "wide", "heavy"}


def test_what_geminis_sub_agent_reads_is_unknown(repo, model):
    delegate = Turn(tool="invoke_agent", arguments={"agent_name": "generalist", "prompt": "Read on."})
    done = Turn(tool="complete_task", arguments={"result": {"response": "I read every file."}})
    found, whole = covered(repo, model, "gemini", read_file("whole"), delegate, read_file("sub"), done)
    assert "sub" in whole and found == dict.fromkeys([*CONTENTS, "load.py", "till.py"], "unknown") | {
        "whole": "examined"
    }


def test_what_codex_reads_is_unknown(repo, model):
    cat = Turn(tool="exec", arguments='text(await tools.exec_command({cmd: "cat whole.txt"}))')
    found, whole = covered(repo, model, "codex", cat)
    assert "whole" in whole and found == dict.fromkeys([*CONTENTS, "load.py", "till.py"], "unknown")


@pytest.mark.parametrize("kind", ["claude", "codex", "gemini"])
def test_each_part_is_in_its_prompt_and_the_scan_resumes(kind, model, tmp_path):
    project = make(tmp_path / "repo")
    project.git("rm", "-qr", "src/c", "src/d")
    project.commit()
    model.script = [answering(kind, EMPTY)]
    assert parts(project, "--agent", kind, "--max-parts", 1) == (3, (2, 1, 0, 1), 1)
    assert [model.saw(text(name)) for name in FILES[:4]] == [True, True, False, False]
    assert states(project) == each("examined", FILES[:2])
    assert parts(project, "--agent", kind) == (0, (2, 2, 0, 0), 1)
    assert all(model.saw(text(name)) for name in FILES[:4])
    assert states(project) == each("examined", FILES[:4]) and project.codes() == set()


def test_claude_may_look_beyond_its_part(model, tmp_path):
    project = make(tmp_path / "repo")
    model.script = [Turn(tool="Read", arguments={"file_path": FILES[7][4:]}), answering("claude", EMPTY)]
    assert parts(project, "--agent", "claude", "--max-parts", 1) == (3, (4, 1, 0, 3), 1)
    assert states(project) == each("examined", [*FILES[:2], FILES[7]])


def test_the_cap_reaches_claude(model, tmp_path):
    """A response costs $0.0008, and this model would read for ever."""
    project = make(tmp_path / "repo")
    model.script = [Turn(tool="Read", arguments={"file_path": FILES[0][4:]})]
    found = scan(project, "--parts", "--agent", "claude", "--max-cost", 0.002, "--timeout", 120)
    assert (found.status, verdict(found.json["receipt"]), len(model.asked)) == (3, "agent.budget operator", 3)
    assert [found.json["parts"][it] for it in ("done", "failed", "left")] == [0, 1, 3]
    assert found.json["parts"]["cost"] == pytest.approx(0.0024)
    assert states(project) == {} and project.codes() == set()
    for kind in ("codex", "gemini"):
        assert scan(project, "--agent", kind, "--max-cost", 1).json["error"]["code"] == "agent.unsupported_setting"


@pytest.mark.parametrize("kind", ["claude", "codex", "gemini"])
def test_a_quota_error_pauses_the_scan(kind, model, tmp_path):
    project = make(tmp_path / "repo")
    model.script = [Turn("Your credit balance is too low.", status=402)]
    assert parts(project, "--agent", kind) == (3, (4, 0, 1, 3), 1)
