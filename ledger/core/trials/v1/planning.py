"""What a trial runs: the three copies of the corpus, and the commands on each.

All of this is version 1 of the trial rules. `verify` derives it again, so a change needs a new version.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Final

from ledger.core.format.base import sha256
from ledger.core.format.frozen import Frozen
from ledger.core.format.prior import Condition
from ledger.core.format.receipt import Finding
from ledger.core.format.trial import Command, Copies, Copy, Probe, Reproducer
from ledger.core.trials.task import File, Task

RULES: Final = 1
# The line breaks leave a comment, and the brackets parse in no common language.
SABOTAGE: Final = b"\n)]} sabotaged by evidence-ledger {[(\n"
PROBE_FOLDER: Final = ".ledger-probe"


@dataclass(frozen=True)
class Planned:
    command: Command
    on: Copy
    condition: str | None
    task: Task


@dataclass(frozen=True)
class Case:
    """One admitted finding on trial. `attached` holds the bytes of the reproducer's files, by name."""

    frozen: Frozen
    finding: Finding
    reproducer: Reproducer | None = None
    attached: Mapping[str, bytes] = field(default_factory=dict)

    @property
    def path(self) -> str:
        assert self.finding.admitted and self.finding.path
        return self.finding.path

    @property
    def is_new(self) -> bool:
        return bool(self.finding.claim["novelty"] == "NEW")

    @cached_property
    def versions(self) -> dict[Copy, bytes]:
        """The cited file in each copy. The repaired one comes last, so the agent's code runs after all else."""
        original = self.frozen.read(self.frozen.files[self.path])
        quote, repair = self.finding.claim["exact_bytes"].encode(), self.finding.claim["repair"]
        versions: dict[Copy, bytes] = {"original": original, "sabotaged": original.replace(quote, SABOTAGE, 1)}
        if repair:
            versions["repaired"] = original.replace(quote, repair["after_exact"].encode(), 1)
        return versions

    @cached_property
    def copies(self) -> Copies:
        digests = {copy: self._digest(data) for copy, data in self.versions.items()}
        return Copies(original=digests["original"], sabotaged=digests["sabotaged"], repaired=digests.get("repaired"))

    def _digest(self, cited: bytes) -> str:
        hashes = {path: file.sha256 for path, file in self.frozen.files.items()} | {self.path: sha256(cited)}
        return sha256(b"".join(f"{hashes[path]}  {path}\0".encode() for path in sorted(hashes)))

    @cached_property
    def probed(self) -> list[Condition]:
        """The conditions whose probes bear on the finding: all for a new one, else the one it is filed under."""
        filed = self.finding.claim["known_condition_id"]
        return [item for item in self.frozen.conditions if item.probe and (self.is_new or item.id == filed)]

    @cached_property
    def steps(self) -> list[Planned]:
        steps = [
            Planned("probe", "original", condition.id, probe_task(f"probe-{number}", condition.probe, self.path))
            for number, condition in enumerate(self.probed, 1)
            if condition.probe
        ]
        commands = self._commands()
        executable = self.frozen.files[self.path].executable
        for copy, data in self.versions.items():
            cited = {} if copy == "original" else {self.path: File(data, executable)}
            # The first command decides, and only it is asked whether it notices the sabotage.
            for command, argv, timeout in commands[:1] if copy == "sabotaged" else commands:
                # A frozen command never sees a reproducer's files, which could change what it does.
                extra = self.attached if command == "reproducer" else {}
                overlay = {name: File(content, True) for name, content in extra.items()} | cited
                steps.append(Planned(command, copy, None, Task(f"{command}-{copy}", argv, timeout, overlay)))
        return steps

    def _commands(self) -> list[tuple[Command, list[str], float]]:
        commands: list[tuple[Command, list[str], float]] = []
        if self.reproducer:
            commands.append(("reproducer", self.reproducer.argv, self.reproducer.timeout))
        if verification := self.frozen.settings.verification:
            commands.append(("verification", verification.argv, verification.timeout))
            if verification.control:
                commands.append(("control", verification.control, verification.timeout))
        return commands


def probe_task(name: str, probe: Probe, path: str, text: str | None = None) -> Task:
    """Ask a probe about the corpus file at `path`, or about `text` written there."""
    script = f"{PROBE_FOLDER}/script"
    overlay = {} if probe.script is None else {script: File(probe.script.encode(), True)}
    if text is not None:
        overlay[path] = File(text.encode())
    argv = probe.argv if any("{file}" in word for word in probe.argv) else [*probe.argv, "{file}"]
    # With "./" in front, no file name reads as an option.
    argv = [word.replace("{script}", f"./{script}").replace("{file}", f"./{path}") for word in argv]
    return Task(name, argv, probe.timeout, overlay)


def example_tasks(probe: Probe) -> list[Task]:
    """The positive example, then the negative. They share one path, so only their text can tell them apart."""
    path = f"{PROBE_FOLDER}/example/{probe.example_name}"
    return [probe_task("positive", probe, path, probe.positive), probe_task("negative", probe, path, probe.negative)]


def attachment_name(number: int) -> str:
    """Name a reproducer's file as evidence. Its own name could make a test runner or linter act on it."""
    return f"attached-{number}.txt"
