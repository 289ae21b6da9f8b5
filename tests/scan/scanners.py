"""A stand-in for a scanner. It is a real process, which writes SARIF with a result for each match of a pattern."""

import sys

PROGRAM = """
import json, pathlib, re, sys
pattern, each, after = sys.argv[1:]
run = {"tool": {"driver": {"name": "matcher"}}, "results": []}
for path in sorted(it for it in pathlib.Path().rglob("*") if it.is_file() and ".git" not in it.parts):
    for number, line in enumerate(path.read_text("latin-1").split("\\n"), 1):
        for text in re.findall(pattern, line):
            place = {"artifactLocation": {"uri": path.as_posix()}, "region": {"startLine": number}}
            result = {"ruleId": "M1", "level": "error", "message": {"text": "A match."}}
            result["locations"] = [{"physicalLocation": place}]
            run["results"].append(result)
            exec(each)
exec(after)
print(json.dumps({"version": "2.1.0", "runs": [run]}))
"""


class Scanner:
    """The Python in `each` may edit a `result` and its `place`, given the matched `text`, and `after` the `run`."""

    def __init__(self, project, pattern=r"eval\(", each="", after=""):
        self.project = project
        (program := project.path.parent / "matcher.py").write_text(PROGRAM)
        self.command = [sys.executable, "-IS", str(program), pattern, each, after]

    def scan(self, *flags):
        """Return the document, with the exit status in it."""
        reply = self.project.cli("scan", "--json", "--agent", "sarif", *flags, "--", *self.command)
        assert "error" not in reply.json, reply.json
        return reply.json | {"exit": reply.status}

    def gate(self, base="main"):
        return self.scan("--base", base, "--fail-on", "new")


def commit(project, files):
    """A file whose content is None is removed."""
    for name, data in files.items():
        (project.path / name).unlink() if data is None else project.write(name, data)
    project.commit()
    return project.git("rev-parse", "HEAD")


def start(project, files):
    """Commit the files, and make the ledger that a plain `init` gives."""
    commit(project, files)
    project.ok("init")
    return project


def cases(project, *flags):
    return project.ok("findings", "--all", *flags)["cases"]


def standing(project, *flags):
    return sorted((case["path"] or "", case["status"]) for case in cases(project, *flags))


def failing(done):
    """Return the paths of the cases that tripped the gate. Its exit status must agree."""
    assert done["exit"] == (4 if done["failing"] else 0), done
    return sorted(case["path"] or "" for case in done["cases"] if case["id"] in done["failing"])


def decide(project, *what, status="dismissed"):
    return project.ok("triage", *what, "--as", status, "--because", "It was looked into.")
