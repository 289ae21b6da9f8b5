"""A finding with a reproducer, and challengers' answers to it. Commands that print them stand in for models."""

import json

from tests.project import QUOTE, answer, finding

PARTS = ("behaviour", "expectation", "consequence", "classification", "test")
REPAIR = {"before_exact": QUOTE, "after_exact": QUOTE.replace("pass", "raise")}
NO_SANDBOX = ("--sandbox", "none")


def script(text):
    return {"command": "python3 -S check.py", "files": [{"path": "check.py", "text": text}]}


RAISES = script("from till import total\ntry:\n    total(['x'])\nexcept ValueError:\n    pass\nelse:\n    assert 0\n")
SKIPS = "from till import total\nassert total(['1', 'x']) == 1\n"


def part(verdict="holds", *quotes):
    because = "I followed every caller of total, and this is what I saw."
    return {"verdict": verdict, "because": because, "quotes": [{"path": "till.py", "exact_bytes": it} for it in quotes]}


def response(**changes):
    rest = {"counter_test": None, "repair": None, "reproducer": None, "not_established": ["Who calls it elsewhere."]}
    return json.dumps({"schema": "challenge_response/v1", **dict.fromkeys(PARTS, part()), **rest, **changes})


DISPUTES = response(consequence=part("fails", "return amount"))


def reported(project, *, tried=False):
    """Return the id of a case whose finding has a repair and a reproducer."""
    project.run(answer(finding(repair=REPAIR, reproducer=RAISES)))
    id = case(project)["id"]
    assert not tried or project.cli("trial", id, *NO_SANDBOX).status == 0
    return id


def case(project):
    (found,) = project.ok("findings", "--all")["cases"]
    return found


def challenge(project, subject, text, *flags):
    """Return the exit status and the one challenge."""
    reply = project.cli("challenge", subject, *NO_SANDBOX, *flags, "--json", "--", *project.says(text))
    (made,) = reply.json["challenges"]
    return reply.status, made
