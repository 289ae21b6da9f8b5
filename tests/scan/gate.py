"""A small shell corpus with one real fault: `gate.sh` lets an empty list of checks pass."""

import json

from tests.project import answer, finding

VERDICT = 'case " $* " in *" failed "*) exit 1;; esac'
FIXED = f"[ $# -gt 0 ] || exit 1\n{VERDICT}"
EMPTY_FAILS = '[ -n "$kept" ] || exit 2'
FILES = {
    "gate.sh": f"# Exits 0 if the checks allow a release.\n{VERDICT}\n",
    "intake.sh": f'kept="$*"\n{EMPTY_FAILS}\necho "$kept"\n',
    "test_empty.sh": "echo trying no checks\n! sh gate.sh\n",
    "test_basics.sh": "sh gate.sh passed && ! sh gate.sh passed failed\n",
}
VERIFICATION = 'argv = ["sh", "test_empty.sh"]\ncontrol = ["sh", "test_basics.sh"]\n'
PROBE = """
[known_conditions.probe]
argv = ["sh", "{script}"]
script = 'if sh "$1"; then exit 10; fi'
positive = "exit 0"
negative = '[ $# -gt 0 ]'
"""
CONDITION = """
[[known_conditions]]
id = "K1"
name = "empty input passes"
description = "Given nothing to judge, the program reports success."
"""


def draft(verification=VERIFICATION, probe="", top=""):
    table = f"[verification]\n{verification}" if verification else ""
    return f'corpus = "app"\n{top}\n{table}{CONDITION}{probe}'


def prepare(repo, text=None, *flags):
    for name, data in FILES.items():
        repo.write(f"app/{name}", data)
    repo.write("gate.toml", text or draft())
    repo.commit()
    repo.ok("init", "--here")
    return repo.json("freeze", "gate.toml", *flags)


def claim(after=FIXED, quote=VERDICT, path="gate.sh", new=False):
    repair = None if after is None else {"before_exact": quote, "after_exact": after}
    novelty = {"novelty": "NEW", "known_condition_id": None} if new else {}
    return finding(condition="empty input passes", path=path, exact_bytes=quote, repair=repair, **novelty)


def run(repo, *claims, flags=()):
    return repo.run(answer(*claims or [claim()]), *flags, prior="gate")


def tried(repo, run_id, *flags):
    """Return the exit status and the document of a trial. Without --sandbox among the flags, none is used."""
    reply = repo.cli("trial", run_id, *flags, *([] if "--sandbox" in flags else ["--sandbox", "none"]), "--json")
    return reply.status, reply.json


def evidence(repo, document, name):
    return (repo.path / document["path"]).with_name(name).read_text()


def code(document):
    assert "error" in document, json.dumps(document)[:300]
    return document["error"]["code"]
