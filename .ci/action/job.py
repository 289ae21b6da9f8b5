"""What the steps share: the event, the inputs, and a folder in which each leaves word for the next."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from ledger import LedgerError
from ledger.render.exports.escape import line

PREFIX = "LEDGER_ACTION_"
GATED = ("pull_request", "merge_group")


class Stop(Exception):
    """A step cannot go on. The message holds nothing of a finding, so any repository may show it."""


@dataclass(frozen=True)
class Plan:
    """`words` follow `ledger scan`. `shown` says that findings may be seen, and `recorded` that they are pushed."""

    words: list[str]
    shown: bool
    recorded: bool
    sarif: bool


class Job:
    def __init__(self) -> None:
        self.work = Path(self.input("work"))
        self.event_name = os.environ["GITHUB_EVENT_NAME"]
        # The ledger hides its folder of sealed material from every agent, so the secrets are kept there.
        self.private = self.work / "private"
        self.key = self.private / "key"
        self.git_config = self.private / "git-config"

    @cached_property
    def event(self) -> Any:
        return json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())

    def input(self, name: str) -> str:
        return os.environ[PREFIX + name.upper().replace("-", "_")].strip()

    def switch(self, name: str) -> bool:
        if (value := self.input(name)) not in ("true", "false"):
            raise Stop(f"The input {name} must be true or false.")
        return value == "true"

    @property
    def may_show(self) -> bool:
        """An event that does not say that the repository is private counts as public."""
        return self.switch("publish-in-public") or (self.event.get("repository") or {}).get("private") is True

    @property
    def fork(self) -> bool:
        if self.event_name != "pull_request":
            return False
        head = self.event["pull_request"]["head"]["repo"] or {}  # null once the fork is deleted
        return head.get("full_name") != os.environ["GITHUB_REPOSITORY"]

    @property
    def outsider(self) -> bool:
        """GitHub gives these no secrets, and by default a token that cannot write."""
        return self.fork or os.environ.get("GITHUB_ACTOR") == "dependabot[bot]"

    def keep(self, name: str, value: Any) -> None:
        (self.work / f"{name}.json").write_text(json.dumps(asdict(value) if isinstance(value, Plan) else value))

    def kept(self, name: str) -> Any:
        path = self.work / f"{name}.json"
        return json.loads(path.read_bytes()) if path.exists() else None

    @cached_property
    def plan(self) -> Plan | None:
        return Plan(**kept) if (kept := self.kept("plan")) else None

    def ledger(self, *words: str, env: dict[str, str] | None = None) -> tuple[int, dict[str, Any]]:
        """Run a command of the ledger's, and return its exit status and its document."""
        own = {"LEDGER_KEY": str(self.key), "LEDGER_SEALED_DIR": str(self.private)}
        inherited = {name: it for name, it in (env or os.environ).items() if not name.startswith(PREFIX)}
        with subprocess.Popen(
            [sys.executable, "-I", "-m", "ledger", "--json", *words],
            env=inherited | own,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if self.plan and self.plan.shown else subprocess.DEVNULL,
        ) as process:
            # A cancelled job signals only this process, and the ledger must get to write its receipt.
            numbers = (signal.SIGINT, signal.SIGTERM)
            before = [signal.signal(number, lambda it, _: process.send_signal(it)) for number in numbers]
            printed, _ = process.communicate()
            for number, handler in zip(numbers, before, strict=True):
                signal.signal(number, handler)
        try:
            return process.returncode, json.loads(printed)
        except ValueError:
            return process.returncode or 3, {}


def git(*words: str, check: bool = True) -> str:
    done = subprocess.run(["git", *words], capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
    if check and done.returncode:
        raise Stop(f"git {words[0]} failed: {done.stderr.strip()}")
    return done.stdout.strip()


def output(name: str, value: object) -> None:
    with Path(os.environ["GITHUB_OUTPUT"]).open("a") as file:
        file.write(f"{name}={value}\n")


def annotate(level: str, text: str) -> None:
    print(f"::{level}::{line(text).replace('%', '%25')}", flush=True)


def main(step: Callable[[Job], int]) -> NoReturn:
    job = Job()
    try:
        sys.exit(step(job))
    except (Stop, LedgerError) as error:
        message = f"{error.message} [{error.code}]" if isinstance(error, LedgerError) else str(error)
        job.keep("stops", [*(job.kept("stops") or ()), message])
        annotate("error", message)
        sys.exit(1)
