"""What format 3 reads: challengers' answers, reads in traces, scanners' results and parts. Vectors are the seeds."""

import json
from dataclasses import replace

from jsonschema import Draft202012Validator

from ledger.core.format.runtime import AgentPlan, AgentSpec
from ledger.core.protocols import decoders, parts, prompt
from ledger.core.protocols.challenge import answer, result
from ledger.core.protocols.trials.tasks import Exit
from tests.core.protocols import vectors
from tests.fuzz.catalogue import Target
from tests.fuzz.oracles import offsets, survives_a_record


def given(area):
    return [case["given"] for case in vectors.load(vectors.NEWEST / f"{area}.json")["cases"]]


CHALLENGES = given("challenge_answers")
SETTINGS = [*dict.fromkeys(json.dumps({key: it[key] for key in ("prior", "challenged")}) for it in CHALLENGES)]
ABOUT = [vectors.of_run(json.loads(it), 3) for it in SETTINGS]
SHAPE = Draft202012Validator(answer.answer_schema()["properties"]["behaviour"])


def check_challenge(frozen, raw):
    said = answer.judged(raw, frozen)
    survives_a_record(*said.violations)
    assert (said.outcome == "rejected") == bool(said.violations) == (said.given is None)
    if said.given is None:
        return "rejected"
    trial = result.counter_trial(frozen, said)
    failed = [end for _, end in trial.conduct(lambda _: Exit("exit", 1))] if trial else []
    survives_a_record(report := result.report(frozen, said, None, failed))
    for name, part in report.parts.items():
        assert SHAPE.is_valid(said.given[name])
        assert part.quotes or part.verdict != "fails", "a counter-test that failed made a dispute"
        for quote in (it for it in part.quotes if it.line):
            data = frozen.read(frozen.files[quote.path])
            (at,) = offsets(data, quote.exact_bytes.encode())
            assert quote.line == data[:at].count(b"\n") + 1
    assert report.result != "withstood" or {it.given for it in report.parts.values()} <= {"holds", "moot"}
    return report.result


def challenge_seeds():
    for it in CHALLENGES:
        yield SETTINGS.index(json.dumps({key: it[key] for key in ("prior", "challenged")})), it["answer"]


TRACES = given("traces")
READERS = [("claude", True), ("claude", False), ("gemini", True), ("gemini", False), ("openai", False)]
WORKSPACE = vectors.of_run(TRACES[0], 3)


def check_reads(mode, output):
    plan = AgentPlan(spec=AgentSpec(kind=mode[0]), decoder=3, in_corpus=mode[1])
    decoded = decoders.decode(plan, output, 0, WORKSPACE)
    survives_a_record(decoded.report, decoded.failure)
    for it in decoded.report.reads:
        assert it.path in WORKSPACE.files and it.first <= it.last <= it.total, it
        assert decoded.report.tool_call_count or not decoded.traced, "a read with no call"
    assert decoded.traced or decoded.report.unseen_reads or mode[0] == "openai"
    return "read" if decoded.report.reads else "unseen" if decoded.report.unseen_reads else "nothing"


def read_seeds():
    for it in TRACES:
        yield READERS.index((it["spec"]["kind"], it.get("plan", {}).get("in_corpus", False))), it["output"]


LOGS = given("scanner_logs")
TREE = vectors.of_run(LOGS[0], 3)


def check_results(exit_code, log):
    decoded = decoders.decode(AgentPlan(spec=AgentSpec(kind="sarif"), decoder=3), log, exit_code, TREE)
    assert (decoded.failure is None) != (decoded.results is None)
    survives_a_record(decoded.report, decoded.failure, *decoded.results or ())
    for number, it in enumerate(decoded.results or (), 1):
        assert it.id == f"F{number}"
        if (quote := it.claim["exact_bytes"]) is not None:
            assert it.path in decoded.read
            (at,) = offsets(data := TREE.read(TREE.files[it.path]), quote.encode())
            assert it.line == data[:at].count(b"\n") + 1
    return "failed" if decoded.failure else "results"


def check_parts(most, data):
    """The payload is a diff, and the files by name, each as its lines and how often they are repeated."""
    try:
        fields = json.loads(data)
        files = {path: text * min(times, 200) for path, (text, times) in sorted(fields["files"].items())}
        told = {"files": files, "manifest": {"diff": fields["diff"]}, "settings": {"part_bytes": most}}
        json.dumps(told, ensure_ascii=False).encode()
        frozen = vectors.of_run({"prior": told}, 3)
        if not files or not all(type(it) is str for it in files.values()):
            return "passed over"
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError, OverflowError):
        return "passed over"
    planned = parts.plan(frozen)
    frozen = replace(frozen, manifest=frozen.manifest.model_copy(update={"parts": planned}))
    shown = {}
    for part in planned:
        told = prompt.build(replace(frozen, part=part))
        for file in frozen.files_of(part):
            text = parts.text_of(frozen.read(file), part.lines)
            assert text in told
            shown[file.path] = shown.get(file.path, b"") + text
    assert shown == {path: text.encode() for path, text in files.items()}, "a line is in no part, or in two"
    return "by lines" if any(it.lines for it in planned) else "by files"


def part_seeds():
    diff = "diff --git a/b/c b/b/c\n--- a/b/c\n+++ b/b/c\n@@ -1,2 +1,2 @@\n-old\n+new\n same\n"
    for times in (1, 90):
        files = {"a": ["", 1], "b/c": ["one line\r\nand one more\n", times], "b/d/e": ["no end", 9]}
        yield from ((mode, json.dumps({"files": files, "diff": diff * mode})) for mode in (0, 1))


DECODERS = ["core/protocols/decoders/[cgot]*.py"]
TARGETS = {
    "challenges": Target(
        check_challenge,
        challenge_seeds,
        ABOUT,
        {"rejected", "withstood", "disputed", "undecided"},
        ["core/protocols/challenge/*.py"],
    ),
    "reads": Target(check_reads, read_seeds, READERS, {"read", "unseen", "nothing"}, DECODERS),
    "results": Target(
        check_results,
        lambda: [(0, "{}"), *((0, it["output"]) for it in LOGS)],
        [0, 1],
        {"results", "failed"},
        ["core/protocols/decoders/sarif*.py"],
    ),
    "parts": Target(check_parts, part_seeds, [1024, 1500], {"by lines", "by files"}, ["core/protocols/parts.py"]),
}
