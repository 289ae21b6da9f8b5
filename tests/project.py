"""A real git repository with a ledger, driven as a user would drive it."""

import io
import json
import os
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from ledger.cli import app

ROOT = Path(__file__).resolve().parent.parent
SHARED = ROOT.parent / "shared"
LEDGER = str(Path(sys.executable).with_name("ledger"))

SOURCE = """\
def total(prices):
    amount = 0
    for text in prices:
        try:
            amount += float(text)
        except ValueError:
            pass
    return amount
"""
QUOTE = "        except ValueError:\n            pass"
DRAFT = """\
corpus = "src"

[[known_conditions]]
id = "K1"
name = "swallowed error"
description = "An exception is caught and nothing tells the caller."
"""

_IDENTITY = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")


def finding(**changes):
    """A finding that passes every rule against SOURCE."""
    return {
        "condition": "swallowed error",
        "path": "till.py",
        "exact_bytes": QUOTE,
        "why_it_matters": "A price that cannot be read is left out of the total.",
        "evidence": ["The handler does nothing."],
        "novelty": "CONFIRMS_KNOWN",
        "known_condition_id": "K1",
        "confidence_basis": "The handler is empty, and no caller sees the skipped price.",
        "not_established": ["Whether such prices ever arrive."],
        "repair": None,
    } | changes


def answer(*findings):
    return json.dumps({"schema": "judgment_response/v1", "findings": list(findings)})


GOOD = answer(finding())
BAD = answer(finding(exact_bytes="not in the file"))


@dataclass
class Reply:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Project:
    """`path` is the folder that commands run in."""

    def __init__(self, path):
        self.path = Path(path)

    @classmethod
    def create(cls, path, *init_options):
        path.mkdir(parents=True)
        self = cls(path)
        self.git("init", "-q", *init_options)
        self.write("src/till.py", SOURCE)
        self.write("review.toml", DRAFT)
        self.commit("Add the code")
        return self

    def write(self, name, data):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    def git(self, *args, check=True):
        done = subprocess.run(["git", *_IDENTITY, *map(str, args)], cwd=self.path, capture_output=True)
        assert not (check and done.returncode), done.stderr.decode()
        return done.stdout.decode(errors="replace").strip()

    def commit(self, message="Change something"):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)

    def clone(self, name="clone", *options):
        target = self.path.parent / name
        self.git("clone", "-q", *options, self.path.as_uri(), target)
        return Project(target)

    def git_objects(self):
        """The bytes of every object, reachable or not."""
        command = ["git", "cat-file", "--batch-all-objects", "--batch"]
        return subprocess.run(command, cwd=self.path, capture_output=True, check=True).stdout

    def cli(self, *args, env=None):
        """Run the command line in this process, which is quick. Git and agents are still real processes."""
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
        with chdir(self.path), mock.patch.dict(os.environ, env or {}), redirect_stdout(out), redirect_stderr(err):
            status = app.run([str(arg) for arg in args])
        return Reply(status, *(stream.buffer.getvalue().decode(errors="replace") for stream in (out, err)))

    def spawn(self, *args, env=None, **options):
        """Start the installed command."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL} | options
        return subprocess.Popen([LEDGER, *map(str, args)], cwd=self.path, env=os.environ | (env or {}), **options)

    def installed(self, *args, **options):
        """Run the installed command to its end."""
        with self.spawn(*args, **options) as process:
            out, err = process.communicate(timeout=120)
        return Reply(process.returncode, out.decode(errors="replace"), err.decode(errors="replace"))

    def json(self, *args, **options):
        """Run with --json, and return the document whatever the exit status."""
        at = args.index("--") if "--" in args else len(args)
        return self.cli(*args[:at], "--json", *args[at:], **options).json

    def ok(self, *args, **options):
        document = self.json(*args, **options)
        assert "error" not in document, document
        return document

    def refused(self, *args, **options):
        """Return the error of a wrong call, which must write nothing."""

        def state():
            return self.git("rev-parse", "HEAD", check=False), self.git("status", "--porcelain", check=False)

        before, reply = state(), self.cli(*args, "--json", **options)
        assert (reply.status, state()) == (2, before)
        return reply.json["error"]

    def says(self, text=GOOD):
        """Return the command of an agent that prints `text`."""
        path = self.path.parent / f"answer-{os.urandom(4).hex()}"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return ["cat", str(path)]

    def run(self, text=GOOD, *flags, prior="review", **options):
        return self.ok("run", prior, *flags, "--", *self.says(text), **options)

    def verify(self, *flags):
        return self.ok("verify", *flags)

    def codes(self, *flags):
        """The codes of all problems that `verify` finds. It is empty only for `verified`."""
        return {problem["code"] for problem in self.verify(*flags)["problems"]}
