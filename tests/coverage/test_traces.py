"""Which reads a trace shows. The traces are stand-ins, and `tests/real_agents` holds them to the real programs."""

import pytest

from ledger.core.format.base import sha256
from ledger.core.format.prior import CorpusFile, Frozen, Manifest, Settings
from ledger.core.format.runtime import AgentPlan, AgentSpec
from ledger.core.protocols import decoders
from ledger.core.protocols.versions import NEWEST_DECODER
from ledger.coverage.reads import holds
from tests.agents.streams import ANSWER, TEXT, Claude, Gemini, lines

CONTENTS = {"a.py": b"one\ntwo\nthree\n", "empty.py": b"", "large.py": b"a long enough line\n" * 3500}
WHOLE = "1\tone\n2\ttwo\n3\tthree\n4\t"
ANOTHER_COPY = "ledger-20260101-000000-0123456789-01234567/corpus/"


def state(kind, events, path="a.py", decoder=NEWEST_DECODER, in_corpus=True):
    files = [CorpusFile(path=name, sha256=sha256(data), size=len(data)) for name, data in CONTENTS.items()]
    frozen = Frozen([], Settings(presentation="workspace"), Manifest(files=files), lambda file: CONTENTS[file.path])
    plan = AgentPlan(spec=AgentSpec(kind=kind), decoder=decoder, in_corpus=in_corpus)
    decoded = decoders.decode(plan, lines(*events), 0, frozen)
    assert decoded.failure is None
    if reads := [it for it in decoded.report.reads if it.path == path]:
        return "examined" if holds(reads, 1, lambda: CONTENTS[path]) else "partly"
    return "unknown" if decoded.report.unseen_reads else "unexamined"


def call(text, path="a.py", *, tool="Read", length=None, error=False):
    return tool, path, text, length, error


def claude(*calls, with_the_answer=False):
    events = [Claude.init]
    for number, (tool, path, text, length, error) in enumerate(calls):
        id = f"toolu_{number}"
        events.append(Claude.says("last" if with_the_answer else id, Claude.use(id, tool, {"file_path": path})))
        events.append(Claude.gets(id, error, text) | {"tool_use_result": {"file": {"totalLines": length}}})
    events += [Claude.says("last", Claude.use("end", "StructuredOutput", ANSWER)), Claude.gets("end")]
    return [*events, Claude.result(structured_output=ANSWER)]


def gemini(path, tool="read_file", status="success", output="", calls=1):
    return [
        Gemini.event("init"),
        Gemini.event("tool_use", tool_name=tool, tool_id="1", parameters={"file_path": path}),
        Gemini.event("tool_result", tool_id="1", status=status, output=output),
        Gemini.event("message", role="assistant", content=TEXT),
        Gemini.result(tool_calls=calls),
    ]


CLAUDE = {
    "whole": ([call(WHOLE, length=4)], "examined"),
    "by its absolute path": ([call(WHOLE, "<scratch>/corpus/a.py")], "examined"),
    "in two pieces": ([call("2\ttwo\n3\tthree", length=4), call("1\tone", length=4)], "examined"),
    "with a line left out": ([call("1\tone", length=4), call("3\tthree\n4\t", length=4)], "partly"),
    "its start, with no length": ([call("1\tone\n2\ttwo")], "partly"),
    "an error": ([call(WHOLE, error=True)], "unexamined"),
    "past its end": ([call("Warning: the file is shorter than the offset.", length=4)], "unexamined"),
    "a search hit": ([call(WHOLE, tool="Grep")], "unexamined"),
    "a file of that name elsewhere": ([call(WHOLE, "/elsewhere/a.py"), call(WHOLE, "../a.py")], "unexamined"),
    "a decoy in a folder that is named like the copy": ([call(WHOLE, f"x/{ANOTHER_COPY}a.py")], "unexamined"),
    "a notebook that looks numbered": ([call("<cell>\n1\tx\n2\tx\n3\tx\n</cell>")], "unexamined"),
    "a notebook that says it is empty": ([call("<cell>the contents are empty</cell>")], "unexamined"),
    "numbers that skip": ([call("1\tone\n3\tthree")], "partly"),
    "a shell": ([call(WHOLE, tool="Bash")], "unknown"),
    "after a shell has cut the copy short": ([call("", tool="Bash"), call("1\tone", length=1)], "partly"),
    "after a shell has left it alone": ([call("", tool="Bash"), call(WHOLE, length=4)], "examined"),
}


@pytest.mark.parametrize("name", CLAUDE)
def test_claude(name):
    calls, expected = CLAUDE[name]
    assert state("claude", claude(*calls)) == expected


def test_a_result_that_comes_with_the_answer_never_reached_the_model():
    assert state("claude", claude(call(WHOLE, length=4), with_the_answer=True)) == "unexamined"


def test_an_empty_file_can_be_read():
    assert state("claude", claude(call("Warning: the contents are empty.", "empty.py")), "empty.py") == "examined"


def test_a_read_outside_the_copy_is_unknown_and_an_old_decoder_lists_none():
    assert state("claude", claude(call(WHOLE)), in_corpus=False) == "unknown"
    assert state("claude", claude(call(WHOLE, f"/tmp/{ANOTHER_COPY}a.py")), in_corpus=False) == "examined"
    assert state("claude", claude(call(WHOLE)), decoder=2) == "unexamined"


@pytest.mark.parametrize(
    ("tool", "status", "output", "calls", "expected"),
    [
        ("read_file", "success", "", 1, "examined"),
        ("read_file", "success", "Read lines 1-3 of 4 from a.py", 1, "examined"),
        ("read_file", "success", "Read lines 1-2 of 4 from a.py", 1, "partly"),
        ("read_file", "success", "Read lines 5-4 of 4 from a.py", 1, "unexamined"),
        ("read_file", "success", "Read all 4 lines from a.py (some lines were shortened)", 1, "partly"),
        ("read_file", "success", "Skipped binary file: a.py", 1, "unexamined"),
        ("read_file", "error", "", 1, "unexamined"),
        ("grep_search", "success", "", 1, "unexamined"),
        ("grep_search", "success", "", 2, "unknown"),  # a sub-agent's calls are only counted
        ("run_shell_command", "success", "", 1, "unknown"),
    ],
)
def test_gemini(tool, status, output, calls, expected):
    assert state("gemini", gemini("a.py", tool, status, output, calls)) == expected


def test_gemini_may_have_cut_a_large_file_in_silence():
    assert state("gemini", gemini("large.py"), "large.py") == "partly"
