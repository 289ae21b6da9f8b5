"""Honest bundles, which the real commands record with keys that are made for the purpose."""

import json
import os
import subprocess
from unittest import mock

from ledger import Ledger
from ledger.core.verify.bundles import archive
from tests.project import DRAFT, QUOTE, ROOT, Project, answer, finding

REPAIR = {"before_exact": QUOTE, "after_exact": QUOTE.replace("pass", "raise")}
CHECK = '[verification]\nargv = ["grep", "-q", "raise", "src/till.py"]\ncwd = "."\n'
SCRIPT = "echo looking; grep -q raise till.py\n"
TWO = answer(finding(repair=REPAIR), finding(exact_bytes="amount = 0", novelty="NEW", known_condition_id=None))
SECRET = "kq7Zp2Lw9Xv4Tn8Rb3Yc"


def make_key(path, kind="ed25519", *options):
    subprocess.run(["ssh-keygen", "-q", "-t", kind, *options, "-N", "", "-C", "", "-f", path], check=True)
    return path


def _run(project, text, *flags, draft=DRAFT, freeze=(), env=None):
    project.write("review.toml", draft)
    project.commit()
    project.ok("freeze", "review.toml", *freeze)
    # By a relative path, so that the records name no folder of this machine.
    project.write("../answer", text)
    return project.ok("run", "review", *flags, "--", "sh", "-c", "echo reading >&2; cat ../answer", env=env)["run"]


def _trial(project, run, *flags):
    project.ok("trial", run, "F1", "--sandbox", "none", *flags)


def _reproduce(project, run):
    _trial(project, run, "--reproducer", "sh again.sh", "--attach", project.write("../again.sh", SCRIPT))


def plain(project):
    _run(project, TWO, "--session", "s-1", draft=DRAFT + "[limits]\ntimeout = 60\n")


def rules_1(project):
    _reproduce(project, _run(project, TWO, draft="rules = 1\n" + DRAFT))


def tried(project):
    related = [{"path": "till.py", "exact_bytes": "amount = 0", "after_exact": "amount = 0.0"}]
    reproducer = {"command": "sh tests/again.sh", "files": [{"path": "tests/again.sh", "text": SCRIPT}]}
    text = answer(finding(repair=REPAIR, severity="low", related=related, reproducer=reproducer))
    _trial(project, _run(project, text, draft='framing = "directed"\n' + DRAFT + CHECK + 'env = { TZ = "UTC" }\n'))


REPORTING = """\
grep -q raise till.py && fault= || fault='<failure/>'
echo "<testsuite><testcase name='raises'>$fault</testcase><testcase name='adds'/></testsuite>" > report.xml
test -z "$fault"
"""
PROBE = """\
[known_conditions.probe]
argv = ["sh", "-c", "! grep -q except $0 || exit 10"]
positive = "except"
negative = "fine"
"""


def reported(project):
    """A trial with a probe, which is judged by a report of tests."""
    project.write("src/test.sh", REPORTING)
    draft = DRAFT + PROBE + '[verification]\nargv = ["sh", "test.sh"]\nreport = "report.xml"\n'
    _trial(project, _run(project, TWO, draft=draft, freeze=["--sandbox", "none"]))


def workspace(project):
    for number in range(130):
        project.write(f"src/more/file-{number}.py", "")
    _run(project, TWO, draft='presentation = "workspace"\n' + DRAFT)


def successor(project):
    _run(project, TWO)
    project.write("src/more.py", "x = 1\r\n")
    _run(project, TWO)


def rejected(project):
    _run(project, f"Here it is:\n```json\n{answer(finding(), finding(exact_bytes='amount'))}\n```\n")


def markup(project):
    words = "```\n# @all <img src=x onerror=alert(1)> [link](https://example.invalid) \u202e\x1b[2J \U0001f600 " * 5
    project.write("src/it's a \u00e9.py", "a = '````'\r\n" + "b = 1\r\n" * 6 + "</script>")
    quote = "a = '````'\r\n" + "b = 1\r\n" * 6 + "</script>"
    repair = {"before_exact": quote, "after_exact": "<b>mended</b>"}
    claim = finding(path="it's a \u00e9.py", exact_bytes=quote, condition=words, why_it_matters=words, repair=repair)
    _run(project, answer(claim))


def sealed(project):
    _reproduce(project, _run(project, TWO, freeze=["--sealed"]))


def rotated(project):
    run = _run(project, TWO)
    project.ok("run", "review", "--", "false")
    new = make_key(project.path.parent / "second")
    project.ok("key", "add", "--root", f"{new}.pub")
    project.ok("key", "remove", f"{os.environ['LEDGER_KEY']}.pub", "--key", new)
    return run


def withdrawn(project):
    _run(project, TWO)
    project.ok("withdraw", next(project.path.glob("receipts/**/stderr.txt")), "--because", "It is private.")


def disclosed(project):
    text = answer(finding(why_it_matters=f"The account {SECRET} is charged too little."))
    project.ok("disclose", _run(project, text, env={"SHOP_TOKEN": SECRET}))


def traced(project):
    """Written events stand in for those of Claude Code."""
    said = {"type": "assistant", "message": {"id": "m1", "model": "m", "content": [{"type": "text", "text": TWO}]}}
    events = [said, {"type": "result", "subtype": "success", "result": TWO, "session_id": "s-9"}]
    _run(project, "".join(json.dumps(event) + "\n" for event in events), "--agent", "claude")


def ecdsa(project):
    _run(project, TWO)


PARTS = ("behaviour", "expectation", "consequence", "classification", "test")
RAISING = "import till\n\ntry:\n    till.total(['x'])\nexcept ValueError:\n    pass\nelse:\n    raise SystemExit(1)\n"
TEST = {"command": "python3 again.py", "files": [{"path": "again.py", "text": RAISING}]}
CLAIM = finding(repair=REPAIR, reproducer=TEST, expected={"path": "till.py", "exact_bytes": "def total(prices):"})


def challenger(**changes):
    """A challenger's answer in which every part holds, but for the changes."""
    part = {"verdict": "holds", "because": "I followed the only path through the function.", "quotes": []}
    fields = {"schema": "challenge_response/v1", **dict.fromkeys(PARTS, part), "counter_test": None, "repair": None}
    return fields | {"reproducer": None, "not_established": ["Who calls this function."]} | changes


def _challenge(project, run, **changes):
    project.write("../challenge", json.dumps(challenger(**changes)))
    done = project.cli("challenge", f"{run}:F1", "--sandbox", "none", "--", "cat", "../challenge")
    assert done.status in (0, 1), done
    return run


def claimed(project):
    """Two agents agree, and nothing was run."""
    return _challenge(project, _run(project, answer(CLAIM)))


def reproduced(project):
    _trial(project, run := _run(project, answer(CLAIM)))
    return run


def withstood(project):
    return _challenge(project, reproduced(project))


def disputed(project):
    """The dispute rests on a counter-test alone."""
    fails = {"verdict": "fails", "because": "The prices that can be read are all counted.", "quotes": []}
    files = [{"path": "counter.py", "text": "import till\n\nassert till.total(['1', 'x', '2']) == 3\n"}]
    test = {"refutes": "consequence", "command": "python3 counter.py", "files": files}
    return _challenge(project, reproduced(project), consequence=fails, counter_test=test)


def scanner(project):
    """A written log stands in for a scanner's."""
    place = {"artifactLocation": {"uri": "till.py"}, "region": {"startLine": 6, "endLine": 7}}
    result = {"ruleId": "S110", "message": {"text": "An error is dropped."}, "locations": [{"physicalLocation": place}]}
    log = {"version": "2.1.0", "runs": [{"tool": {"driver": {"name": "lint", "version": "1.0"}}, "results": [result]}]}
    project.ok("freeze", "review.toml")
    return project.ok("run", "review", "--agent", "sarif", "--", "echo", json.dumps(log))["run"]


def scanner_tried(project):
    """The challenger wrote the repair and the reproducer."""
    return _challenge(project, scanner(project), repair=REPAIR, reproducer=TEST)


EVIDENCE = {it: it.__name__ for it in (claimed, reproduced, withstood, disputed)}
EVIDENCE |= {scanner: "claimed", scanner_tried: "withstood"}
RECIPES = (
    *EVIDENCE,
    plain,
    rules_1,
    tried,
    reported,
    workspace,
    successor,
    rejected,
    markup,
    sealed,
    rotated,
    withdrawn,
    disclosed,
    traced,
    ecdsa,
)


def released(folder):
    """Yield a name and the members of some bundles of the ledger that release 1 recorded."""
    Project(folder).git("clone", "-q", ROOT / "tests/release/format-1.bundle", "released")
    ledger, out = Ledger(folder / "released"), folder / "released.zip"
    for name, run in {
        "format_1": "a7913977fb",
        "format_1_tried": "b97ef73b58",
        "format_1_sealed": "0a454f9a21",
        "decoder: codex": "69c53c0d57",
        "decoder: gemini": "d2ba0ff86b",
        "decoder: openai": "6f682b5f12",
        "decoder: trueforge": "11ee1115ec",
        "trial: through the relay": "0d25b44c9a",
    }.items():
        ledger.bundle(run, "F1", out=out)
        yield name, archive.read(out.read_bytes())


def record(recipe, folder):
    """Return the members of the recipe's bundle, and the file of the key that began its ledger."""
    project = Project.create(folder / recipe.__name__ / "project")
    project.git("remote", "add", "origin", "https://example.invalid/shop/till.git")
    key = make_key(project.path.parent / "key", "ecdsa" if recipe is ecdsa else "ed25519")
    with mock.patch.dict(os.environ, LEDGER_KEY=str(key), LEDGER_SEALED_DIR=str(folder / "sealed")):
        project.ok("init", "--here")
        project.ok("bundle", recipe(project) or "latest", "F1", "--unseal", "--out", "../finding.zip")
    return archive.read((project.path.parent / "finding.zip").read_bytes()), key
