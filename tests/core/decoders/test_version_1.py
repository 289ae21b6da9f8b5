"""Decoder 1 is frozen. `version-1.jsonl` holds traces and what release 1 made of them; it is never regenerated."""

import hashlib
import json
from pathlib import Path

import pytest

from tests.runtimes.jobs import decode

CASES = [json.loads(line) for line in Path(__file__).with_name("version-1.jsonl").read_text().splitlines()]


def result(case, trace):
    """Everything that `verify` compares. A failure's message is not compared, so it may be improved."""
    decoded = decode(output=trace, exit_code=case["exit_code"], decoder=1, **case["spec"])
    assert decoded.gaps == []
    return {
        "answer": None if decoded.answer is None else decoded.answer.decode("latin-1"),
        "failure": decoded.failure and [decoded.failure.code, decoded.failure.party],
        "sessions": [session.to_json() for session in decoded.sessions],
        "report": decoded.report and decoded.report.to_json(),
        "traced": decoded.traced,
    }


def damaged(case):
    """Hash the results for the trace with each line left out, doubled and cut in half."""
    rows = case["trace"].encode("latin-1").splitlines(keepends=True)[:20]
    found = [
        result(case, b"".join([*rows[:at], changed, *rows[at + 1 :]]))
        for at, row in enumerate(rows)
        for changed in (b"", row * 2, row[: len(row) // 2])
    ]
    return hashlib.sha256(json.dumps(found, sort_keys=True).encode()).hexdigest()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_version_1_decides_what_it_did(case):
    assert result(case, case["trace"].encode("latin-1")) == case["result"]
    assert damaged(case) == case["damaged"]
