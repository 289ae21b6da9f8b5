"""A rule-based challenger, and not a model.

It knows one objection: a guard that returns a failing status does not let empty input pass. Of any other claim it says
that it cannot tell.
"""

import json
import re
import sys
from typing import Any

PARTS = ("behaviour", "expectation", "consequence", "classification", "test")


def challenge(claim: dict[str, Any]) -> dict[str, Any]:
    answer: dict[str, Any] = {"schema": "challenge_response/v1", "counter_test": None, "repair": None}
    answer |= {"reproducer": None, "not_established": ["What the callers of this code do with its status."]}
    answer |= {name: _part("cannot_tell", "My one rule says nothing about this part.") for name in PARTS}
    if status := re.search(r"return ([1-9]\d*)", claim["exact_bytes"]):
        quote = {"path": claim["path"], "exact_bytes": claim["exact_bytes"]}
        test = f"from {claim['path'].removesuffix('.py')} import main\n\nassert main([]) == {status[1]}\n"
        files = [{"path": "counter.py", "text": test}]
        answer |= {
            "behaviour": _part("holds", "The guard does treat empty input as a case of its own."),
            "consequence": _part("fails", f"Empty input gives status {status[1]}, which nobody takes for success."),
            "classification": _part("fails", "It is filed under empty input that passes, and here it fails.", quote),
            "counter_test": {"refutes": "consequence", "command": "python3 counter.py", "files": files},
        }
    return answer


def _part(verdict: str, because: str, *quotes: dict[str, str]) -> dict[str, Any]:
    return {"verdict": verdict, "because": because, "quotes": list(quotes)}


if __name__ == "__main__":
    shown = sys.stdin.buffer.read().decode().partition("\n=== BEGIN ")[2].partition("\n")[2]
    print(json.dumps(challenge(json.JSONDecoder().raw_decode(shown)[0]), indent=2))
