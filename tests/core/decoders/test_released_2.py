"""Decoder 2 never changes. See `tests/core/pins.py`."""

import itertools
import json
from dataclasses import replace

import pytest

from ledger.core import decoders, rules
from ledger.core.format.base import sha256
from ledger.core.format.prior import Condition
from ledger.core.format.runtime import AgentPlan, AgentSpec
from tests.core.decoders.test_version_1 import CASES
from tests.core.pins import digest, picker, spoiled
from tests.core.rules.answers import frozen

INLINE, WORKSPACE = (replace(frozen(presentation=it), rules=2, prompt_builder=2) for it in ("inline", "workspace"))


def decided(trace, exit_code=0, prior=INLINE, standard=False, **spec):
    plan = AgentPlan(spec=AgentSpec(**spec), decoder=2, standard_command=standard)
    found = decoders.decode(plan, trace, exit_code, prior)
    return (
        None if found.answer is None else sha256(found.answer),
        found.failure and (found.failure.code, found.failure.party),
        [part and part.to_json() for part in (found.report, found.limits, *found.sessions)],
        (found.traced, found.gaps, found.read),
    )


def lines(events):
    return "".join(json.dumps(event, separators=(",", ":")) + "\n" for event in events).encode()


def traces_of_version_1():
    yield {kind: sorted(it.settings) for kind, it in decoders.v2.KINDS.items()}
    for case in CASES:
        trace, spec = case["trace"].encode("latin-1"), case["spec"]
        yield decided(trace, case["exit_code"], **spec)
        yield decided(trace, 3, WORKSPACE, True, **spec | {"accept_exit": [3], "local_instructions": True})
        yield decided(trace, 1, **spec)


def programs():
    said = [{"type": "assistant", "message": {"id": name, "model": "m"}} for name in "aab"]
    said += [
        said[0] | {"message": {"id": "c", "model": "<synthetic>"}},
        said[0] | {"parent_tool_use_id": "t", "message": {}},
    ]
    stats = {"total_tokens": 50, "input_tokens": 0, "output_tokens": 5}
    init, result = {"type": "init"}, {"type": "result", "status": "success", "stats": stats}
    topic = {"type": "tool_use", "tool_name": "update_topic", "tool_id": "1"}
    summary = {"models": {"m": {"tokens": {"prompt": 1, "candidates": 2, "thoughts": 4}}}}
    summary["tools"] = {"totalCalls": 1, "byName": {"update_topic": {}, "ls": {}}}
    ends = [{"api_error": "max_output_tokens"}, {"terminal_reason": "prompt_too_long"}]
    turns = ["reason: content_filter", "reason: max_output_tokens", "ran out of room in the model's context window"]
    errors = ["Reached max session turns", "Maximum session turns exceeded", "Model response was truncated"]
    errors += ["The model response was blocked", "So: Model response was truncated"]
    traces = [
        ("claude", [*said, {"type": "user"}, {"type": "result", "subtype": "success", "result": "{}"} | ends[0]]),
        *(("claude", [{"type": "result"}, {"type": "result"} | end, {"type": "system"}]) for end in ends),
        *(
            (
                "claude",
                [{"type": "system", "subtype": "init", "tools": [tool]}, {"type": "result", "subtype": "success"}],
            )
            for tool in ("Read", "Grep", "Bash", "PowerShell", "Agent", "Task", "mcp__a", "Glob")
        ),
        *(
            ("codex", [{"type": "thread.started"}, {"type": "turn.failed", "error": {"message": f"<{it}>"}}])
            for it in turns
        ),
        *(("gemini", [init, {"type": "error", "message": f"{it}."}]) for it in errors),
        ("gemini", [init, {"type": "message", "message": errors[0]}, result | {"error": {"message": errors[2]}}]),
        ("gemini", [init, {"type": "message", "role": "user"}, result]),
        ("gemini", [init, topic, {"type": "message", "role": "assistant", "content": "{}"}, result]),
        ("gemini", [{"response": "{}", "stats": summary}]),
    ]
    for kind, events in traces:
        for variant in (events, *spoiled(events, 7)):
            yield decided(lines(variant), 0, WORKSPACE, kind=kind, allowed_tools=["ls"])
        yield decided(lines(events[:1]), 1, kind=kind), decided(lines(events), 1, kind=kind)


def token_counts():
    text = "word42 " * 2000 + "\u8a9e" * 500
    prior = replace(frozen({}, [], instructions=text), rules=2, prompt_builder=2)

    def counted(tokens, cached=0):
        usage = {"prompt_tokens": tokens, "prompt_tokens_details": {"cached_tokens": cached}}
        reply = {"choices": [{"message": {"content": "{}"}}], "usage": usage}
        return decided(lines([{"status": 500}, {"status": 200, "response": reply}]), None, prior, kind="openai")

    fewest = 3652
    enough = -(-len(rules.build_prompt(prior)) // 5)
    yield from (counted(tokens) for tokens in (None, 0, 1, fewest - 1, fewest, enough - 1, enough))
    yield from (counted(tokens, cached) for tokens, cached in ((1, fewest - 1), (2000, 2000), (2000, 2001)))


SCANNED = {
    "a.py": b"import os\nx = eval(a)\nx = eval(a)\n\n \nend\n",
    "d/a.py": b"one\r\ntwo\r\none\r\ntwo",
    "d e/%41\xe9.py": "\ufeff\U0001f600\xe9 = one + two\n\xe9\xe9\n".encode(),
    "long.txt": b"ab" * 3000 + b"\n" + b"same\n" * 40 + b"".join(b"%d," % number for number in range(2000)),
    "book.ipynb": b'{\n "cells": []\n}\n',
    "empty.py": b"",
}
KNOWN = [
    Condition(id=name, name="n", description="d", rules=["R1", name], superseded_by=later)
    for name, later in (("K1", "K3"), ("K2", None), ("K3", None))
]
SCAN = replace(frozen(SCANNED, KNOWN, corpus="./x/../src/"), rules=2)


def scanned(*results, prior=SCAN, **run):
    return decided(
        json.dumps({"version": "2.1.0", "runs": [{"results": results} | run]}).encode(), 0, prior, kind="sarif"
    )


def at(uri="a.py", region=None, **location):
    return {"locations": [{"physicalLocation": {"artifactLocation": {"uri": uri} | location, "region": region}}]}


def sarif_logs():
    notices = {
        "toolExecutionNotifications": [{"level": "error"}],
        "toolConfigurationNotifications": [{"level": "note"}],
    }
    run = {"tool": {"driver": {"name": "a", "version": "1", "semanticVersion": "2"}}, "results": [at()]}
    run |= {"invocations": [{"executionSuccessful": True} | notices], "externalPropertyFileReferences": {"results": []}}
    quiet = [{"suppressions": [{"status": "accepted"}]}, {"kind": "notApplicable"}, {"baselineState": "absent"}]
    whole = {"version": "2.1.0", "runs": [run, {"results": quiet}]}
    for log in spoiled(whole, None, False, "error"):
        yield decided(json.dumps(log).encode(), 0, SCAN, kind="sarif")
    empty, text = json.dumps(whole | {"runs": whole["runs"][1:]}), json.dumps(whole)
    for log, status in itertools.product((empty, text), (None, 0, 1, 2, 3)):
        yield decided(log.encode(), status, SCAN, kind="sarif", accept_exit=[3])
    for before, after in itertools.product(("\ufeff", "Working\n \t\r", "Working ", "[\n"), ("\nDone.", "}")):
        yield decided((before + text + after).encode(), 0, SCAN, kind="sarif")
    for depth in (63, 64):
        yield decided((text[:-1] + ', "x": ' + "[" * depth + "]" * depth + "}").encode(), 0, SCAN, kind="sarif")
    tools = [
        {"results": [], "tool": {"driver": {"name": "n" * 190 + "ab"[number % 2] * number}}} for number in range(14)
    ]
    yield decided(json.dumps(whole | {"runs": tools}).encode(), 0, SCAN, kind="sarif")
    for limits in ({"findings": 1}, {"findings": 2, "answer_bytes": 9}):
        yield scanned(at(), at(), prior=frozen(SCANNED, limits=limits))


def sarif_results():
    rule = {
        "id": "R1",
        "defaultConfiguration": {"level": "note"},
        "messageStrings": {"m": {"text": "{0} {{x}} {1} {2}"}},
    }
    rule |= {"fullDescription": {"text": "f" * 501}, "shortDescription": {"text": "..."}}
    rule["properties"] = {"issue_severity": "HIGH"}
    driver = {"name": "lint", "rules": [{"id": "K1"}, {"id": "R1"}, {"shortDescription": {"text": "s" * 500}}]}
    extension = {
        "rules": [rule, rule | {"id": "R2"}],
        "globalMessageStrings": {"m": {"text": "g {0}"}, "n": {"text": "h"}},
    }
    tool = {"driver": driver, "extensions": [extension]}
    whole = {"ruleId": "R1/x", "ruleIndex": 0, "rule": {"id": "R2", "index": 1, "toolComponent": {"index": 0}}}
    whole |= {"kind": "fail", "message": {"id": "m", "arguments": ["a" * 201, 1], "markdown": "md"}}
    results = [
        whole,
        *spoiled(whole, -1, 2, " ", "n", "R1"),
        {},
        {"ruleIndex": 2},
        {"ruleId": "K1"},
        {"ruleId": "R" * 2001},
    ]
    results += [{"message": {"text": it}} for it in ("\n first\r\nsecond", "{{0}}", "x" * 2001, "\u200b")]
    results += [{"message": {"id": "m", "arguments": ["a"]}}, {"ruleId": "short", "message": {"text": "name"}}]
    results += [{"level": level, "kind": kind} for level in ("none", "error", "fatal") for kind in ("open", "pass")]
    scores = (0, 0.1, "3.9", 4, "6.99", 7.0, 8.9, "9", 10, 10.1, "1e1", "\u0667", True, None)
    results += [{"properties": {"security-severity": it}} for it in scores]
    results += [{"properties": {"issue_severity": it}} for it in ("Low", "cr\u0130tical", "odd")]
    yield scanned(*(at() | result for result in results), tool=tool)
    yield from (scanned(at() | whole, at() | {"ruleId": "R2"}, tool=it) for it in spoiled(tool))


def sarif_addresses():
    pick, copy = picker(1), "/ledger-20270102-030405-0123456789-89abcdef/corpus/"
    starts = ["", "", "./", "../", "src/", "x/../", "/../", "../../", "/", "/w/", "file:///w/", "C:\\w\\", "/v/", "\\"]
    starts += [f"file:///tmp{copy}", "<scratch>/corpus/", "<scratch>/", "/w/d/", "/w/./x/../"]
    names = ["a.py", "d/a.py", "d\\a.py", "d%20e/%2541%C3%A9.py", "d e/%41e\u0301.py", "%ff", "b.py", ""]
    bases = {
        "D": {"uri": "d/", "uriBaseId": "W"},
        "W": {"uri": "file:///w"},
        "E": {"uri": "d"},
        "N": {"uriBaseId": "W"},
    }
    bases["LOOP"] = {"uri": "x" * 300, "uriBaseId": "LOOP"}
    artifacts = [{"location": {"uri": "a.py", "uriBaseId": "E"}}]
    for _ in range(150):
        places = [
            at(pick(starts) + pick(names), uriBaseId=pick([None] * 6 + [*bases]), index=pick([0, 1]))
            for _ in range(pick([1, 2, 5]))
        ]
        yield scanned(*places, prior=pick([SCAN, frozen(SCANNED)]), originalUriBaseIds=bases, artifacts=artifacts)


def sarif_regions():
    pick, small = picker(2), [None, None, -1, 0, 1, 1, 2, 2, 3, 4, 5, 6, 7, 8, 9, 17, 30]
    fields = ["startLine startColumn endColumn", "startLine endLine", "startLine startColumn endLine endColumn"]
    fields += ["charOffset charLength", "byteOffset byteLength", "startLine charOffset byteOffset"]
    snippets = [None] * 12 + ["one", "\ufeff o n\te\r\n", "else", "Redacted", "requires login", "a***", "\u017f"]
    for run in (
        {},
        {"columnKind": "utf16CodeUnits"},
        *({"tool": {"driver": {"name": it}}} for it in ("ESLint", "Bandit")),
    ):
        regions = [
            {name: pick(small * 4 + [2.0, "2", True]) for name in pick(fields).split()}
            | {"snippet": {"text": pick(snippets)}}
            for _ in range(150)
        ]
        yield scanned(*(at(pick([*SCANNED, *[*SCANNED][:3]]), region) for region in regions), **run)
    wide = [{"startLine": line} for line in (1, 2, 20, 41, 42)] + [{"charOffset": it} for it in (900, 3000, 5000)]
    yield scanned(*(at("long.txt", region) for region in wide), at("a.py", {"byteOffset": 30, "byteLength": 11}))


RELEASED = [
    (traces_of_version_1, "2a9b4d477e73b36cb285a9274210bb7e5e9de46c58fb69b945f8f4b7e20d3080"),
    (programs, "3568ec4f1d7403622db379b8bdfa730283a95999e4c37b5f2831a553ac19979c"),
    (token_counts, "b83b986254fbdd2683e0a995b77cfc05a75db7944e9bd6deab592b8d553cfe98"),
    (sarif_logs, "2115530b1b7e6c287199441b659419d466f6a351c5d3c42a928a5bfe39446bf1"),
    (sarif_results, "66a9542b5f0675f0d5d562a2b68a116be5fab163b21554297033957374df0577"),
    (sarif_addresses, "a013aa7624b4ea5cb85dd94912ed5508732ed789ba7ed2e52a00e7b7b6a5b226"),
    (sarif_regions, "c41cdbb737721df5448a1178ad2178372ec8da0131d3955db2367624ba7485b9"),
]


@pytest.mark.parametrize(("behaviour", "expected"), RELEASED, ids=lambda it: getattr(it, "__name__", ""))
def test_version_2_never_changes(behaviour, expected):
    assert digest(behaviour()) == expected
