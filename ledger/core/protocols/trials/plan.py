"""What a trial runs: the copies, the commands on each, and the report of how they ended."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Final, NamedTuple

from ledger.core.format.base import sha256
from ledger.core.format.patterns import joined
from ledger.core.format.prior import CorpusFile, Frozen, Manifest
from ledger.core.format.receipt import Finding, GapKey
from ledger.core.format.trial import (
    Command,
    Copies,
    Copy,
    Isolation,
    Probe,
    ProbeAnswer,
    Reproducer,
    Step,
    Suite,
    SuiteResult,
    TrialReport,
    VerificationSpec,
)
from ledger.core.protocols.trials import junit, patches, paths, results
from ledger.core.protocols.trials.results import CommandOutcome, Decision
from ledger.core.protocols.trials.tasks import OWN_FOLDER, Exit, File, Task
from ledger.core.protocols.versions import TRIALS

# The line breaks leave a comment, and the brackets parse in no common language.
SABOTAGE: Final = b"\n)]} sabotaged by evidence-ledger {[(\n"
PROBE_FOLDER: Final = ".ledger-probe"


TIMEOUT: Final = 60.0


class Mismatch(ValueError):
    """A trial's records contradict what they name."""


class FileChange(NamedTuple):
    before: bytes
    after: bytes


@dataclass(frozen=True)
class Planned:
    command: Command
    on: Copy
    condition: str | None
    task: Task
    round: int = 1

    @property
    def lists_tests(self) -> bool:
        return bool(self.task.report or self.task.observed)


Execute = Callable[[Planned], Exit]


def attachment_name(number: int) -> str:
    """Name a reproducer's file as evidence. Its own name could make a test runner or linter act on it."""
    return f"attached-{number}.txt"


def output_name(task: str) -> str:
    return f"{task}.txt"


def tests_name(task: str) -> str:
    return f"{task}-tests.txt"


def digest(hashes: Mapping[str, str]) -> str:
    return sha256(b"".join(f"{hashes[path]}  {path}\0".encode() for path in sorted(hashes)))


def recorded_steps(planned: Sequence[Planned], exits: Sequence[Exit]) -> list[Step]:
    return [
        Step(
            command=step.command,
            on=step.on,
            condition=step.condition,
            argv=step.task.argv,
            ended=end.ended,
            exit_code=end.code,
            output=output_name(step.task.name) if end.output else None,
            round=step.round,
            in_setup=end.in_setup and step.task.setup is not None,
            tests=tests_name(step.task.name) if end.tests is not None and step.lists_tests else None,
            notes=list(end.notes) if step.task.observed else [],
        )
        for step, end in zip(planned, exits, strict=True)
    ]


def exits_of(steps: Sequence[Step], evidence: Callable[[str], bytes | None]) -> list[Exit] | None:
    """Read recorded steps back, or return None if some of their evidence is not at hand."""
    kept = {name: evidence(name) for step in steps for name in (step.output, step.tests) if name}
    if None in kept.values():
        return None
    texts = ((it, kept.get(it.output or "") or b"", kept.get(it.tests or "")) for it in steps)
    return [Exit(it.ended, it.exit_code, out, False, it.in_setup, tests, tuple(it.notes)) for it, out, tests in texts]


def outcomes_of(planned: Sequence[Planned], exits: Sequence[Exit]) -> dict[tuple[Command, Copy], CommandOutcome]:
    grouped: dict[tuple[Command, Copy], list[Exit]] = {}
    for step, end in zip(planned, exits, strict=True):
        if step.command != "probe":
            grouped.setdefault((step.command, step.on), []).append(end)
    return {key: CommandOutcome(ends) for key, ends in grouped.items()}


def probe_answers(steps: Sequence[Step]) -> list[ProbeAnswer]:
    asked = ((step.condition, step) for step in steps if step.condition is not None)
    return [ProbeAnswer(condition=id, answer=results.probe_answer(it.ended, it.exit_code)) for id, it in asked]


def open_points(report: TrialReport, of_finding: Mapping[str, bool]) -> list[GapKey]:
    of_trial = {
        "isolation": report.isolation.network != "blocked" or not report.isolation.separate,
        "execution": True,
        "no_unrecorded_runs": True,
        "independent_time": True,
    }
    return [
        (code, report.finding if code in of_finding else None)
        for code, applies in {**of_finding, **of_trial}.items()
        if applies
    ]


def frozen_tasks(frozen: Frozen) -> dict[Command, Task]:
    """The prior's own commands, on the original."""
    if (given := frozen.settings.verification) is None:
        return {}
    commands: dict[Command, list[str] | None] = {"verification": given.argv, "control": given.control}
    return {command: _task(frozen, command, argv, given.timeout) for command, argv in commands.items() if argv}


def _task(frozen: Frozen, name: str, argv: list[str], timeout: float) -> Task:
    task, given = Task(name, argv, timeout, {}, frozen.layout.cwd), frozen.settings.verification
    return replace(task, env=given.env, setup=given.setup, report=given.report) if given else task


def answered(frozen: Frozen, finding: Finding, timeout: float | None = None) -> Reproducer | None:
    """Return the reproducer that the answer itself gives. Its files stay in the claim."""
    if not (given := finding.claim.get("reproducer")):
        return None
    timeout = timeout or (frozen.settings.verification.timeout if frozen.settings.verification else TIMEOUT)
    argv = given["command"] if isinstance(given["command"], list) else ["sh", "-c", given["command"]]
    return Reproducer(argv=argv, timeout=timeout, files=[], from_answer=True)


class Trial:
    """One admitted finding on trial under one version of the protocol. `frozen` is the code that the commands run on.

    `attached` holds the bytes of the reproducer's listed files, by name.
    """

    def __init__(
        self,
        version: int,
        frozen: Frozen,
        finding: Finding,
        reproducer: Reproducer | None = None,
        attached: Mapping[str, bytes] | None = None,
        suite: Suite | None = None,
    ) -> None:
        self.version = version
        self.suite = suite
        self.protocol = TRIALS[version]
        self.frozen = frozen
        self._code = frozen if self.protocol.whole_project else _corpus_alone(frozen)
        self.finding = finding
        self.reproducer = reproducer
        self.attached = attached or {}

    @cached_property
    def _folder(self) -> str:
        return self._code.layout.corpus

    @cached_property
    def files(self) -> Mapping[str, CorpusFile]:
        """The files of the original copy, by their path in it."""
        return paths.files(self._code)

    @cached_property
    def _edits(self) -> dict[str, list[patches.Edit]]:
        return patches.edits(self._code, self.finding)

    @cached_property
    def changes(self) -> Mapping[str, FileChange]:
        """What the repair does to each file, by its path in the corpus."""
        originals = {path: self._code.read(self._code.files[path]) for path in self._edits}
        return {path: FileChange(data, patches.applied(data, self._edits[path])) for path, data in originals.items()}

    @cached_property
    def _test_edits(self) -> list[str]:
        return [path for path in self.changes if self._is_test(joined(self._folder, path))]

    def _is_test(self, path: str) -> bool:
        return paths.is_test(self._code.settings, self._folder, path)

    def _overlay(self, contents: Mapping[str, bytes]) -> dict[str, File]:
        listed = self._code.files
        return {joined(self._folder, it): File(data, listed[it].executable) for it, data in contents.items()}

    @cached_property
    def _overlays(self) -> dict[Copy, dict[str, File]]:
        """The repaired copy comes last, so that the agent's code runs after all else."""
        path, quote = str(self.finding.path), self.finding.claim["exact_bytes"].encode()
        sabotaged = self._code.read(self._code.files[path]).replace(quote, SABOTAGE, 1)
        overlays: dict[Copy, dict[str, File]] = {"original": {}, "sabotaged": self._overlay({path: sabotaged})}
        if self.changes:
            overlays["repaired"] = self._overlay({name: change.after for name, change in self.changes.items()})
        return overlays

    @cached_property
    def copies(self) -> Copies:
        hashes = {path: file.sha256 for path, file in self.files.items()}
        digests = {
            copy: digest(hashes | {path: sha256(file.data) for path, file in overlay.items()})
            for copy, overlay in self._overlays.items()
        }
        return Copies(original=digests["original"], sabotaged=digests["sabotaged"], repaired=digests.get("repaired"))

    def _reproducer_task(self, reproducer: Reproducer) -> Task:
        task = _task(self._code, "reproducer", reproducer.argv, reproducer.timeout)
        if not (reproducer.from_answer and self.protocol.guards_reproducer):
            attached = {joined(task.cwd, name): File(data, True) for name, data in self.attached.items()}
            return replace(task, overlay=attached)
        if reproducer != answered(self._code, self.finding, reproducer.timeout if self.protocol.examines else None):
            raise Mismatch("Its reproducer is not the one in the answer.")
        given = self.finding.claim["reproducer"]
        brought = {
            joined(self._folder, file["path"].removeprefix("./")): File(file["text"].encode(), True)
            for file in given.get("files") or ()
        }
        if task.cwd == self._folder:
            return replace(task, overlay=brought)
        # The agent knows only the corpus folder. The setup and the report stay where the prior has them.
        argv = ["sh", "-c", 'cd "./$0" && exec "$@"', _relative(self._folder, task.cwd), *reproducer.argv]
        return replace(task, argv=argv, overlay=brought)

    @cached_property
    def _commands(self) -> dict[Command, Task]:
        return self._chosen_commands()

    def _chosen_commands(self) -> dict[Command, Task]:
        """The first one decides. A frozen command never sees a reproducer's files, which could change what it does."""
        if self.reproducer is None:
            return frozen_tasks(self._code)
        task = self._reproducer_task(self.reproducer)
        if self.protocol.guards_reproducer and (clash := clashing(task.overlay, self.files, self._code)):
            raise Mismatch(f"Its reproducer would write {clash}, where only a new file or a test may go.")
        return {"reproducer": task, **frozen_tasks(self._code)}

    @cached_property
    def steps(self) -> Sequence[Planned]:
        steps = list(self._probes())
        tests = {joined(self._folder, path) for path in self._test_edits}
        for copy, overlay in self._overlays.items():
            for place, (command, task) in enumerate(self._commands.items()):
                if place and copy == "sabotaged":
                    continue
                kept = overlay
                if not place and copy == "repaired":
                    kept = {path: file for path, file in overlay.items() if path not in tests}
                for round in range(1, (1 if place or copy == "sabotaged" else self.protocol.rounds) + 1):
                    name = f"{command}-{copy}" + (f"-{round}" if round > 1 else "")
                    whole = replace(task, name=name, overlay={**task.overlay, **kept})
                    steps.append(Planned(command, copy, None, whole, round))
        return steps

    @property
    def deciding(self) -> Planned | None:
        """The command that decides, as a person would run it on the original."""
        return next((Planned(name, "original", None, task) for name, task in self._commands.items()), None)

    @property
    def reproducer_files(self) -> Mapping[str, File]:
        """The files that the deciding command brings along, by their path in the copy."""
        return self.deciding.task.overlay if self.deciding else {}

    def brings_test(self, name: str) -> bool:
        """Tell whether a file that the reproducer adds spells this test's title, less any parameters."""
        title = junit.title(name).partition("[")[0].encode()
        added = (file.data for path, file in self.reproducer_files.items() if path not in self.files)
        return any(re.search(rb"(?<!\w)%s(?!\w)" % re.escape(title), data) for data in added)

    @property
    def stops_at_failure(self) -> bool:
        """After a test that fails, the rest of such a reproducer never runs."""
        return "&&" in re.sub(r"\bcd \S+ *&&", "", " ".join(self.reproducer.argv if self.reproducer else ()))

    def conduct(self, execute: Execute) -> list[tuple[Planned, Exit]]:
        """Run the steps that the result depends on, and return them in the order in which they ran."""
        return [(step, execute(step)) for step in self.steps]

    def recalled(self, exits: Sequence[Exit]) -> list[Planned]:
        """Return the step that each of the exits belongs to. Raises `Mismatch` if there are too few or too many."""
        left = iter(exits)
        # A time-out ends any trial that asks for a step which was not recorded.
        steps = [step for step, _ in self.conduct(lambda _: next(left, Exit("timeout")))]
        if len(steps) != len(exits):
            raise Mismatch("Its steps are not those that the finding and the prior call for.")
        return steps

    def _probes(self) -> Iterator[Planned]:
        """The probes that bear on the finding: all for a new one, else that of the condition it is filed under."""
        filed = self.finding.claim["known_condition_id"]
        asked = [(it.id, it.probe) for it in self._code.conditions if it.probe and (self._is_new or it.id == filed)]
        for number, (condition, probe) in enumerate(asked, 1):
            task = probe_task(f"probe-{number}", probe, str(self.finding.path))
            yield Planned("probe", "original", condition, in_corpus(task, self._code))

    @property
    def _is_new(self) -> bool:
        return bool(self.finding.claim["novelty"] == "NEW")

    def patch(self, folder: str = "") -> bytes:
        """Return the repair as a patch. Only the one without a `folder` before its paths is signed."""
        return b"".join(
            patches.unified(joined(folder, path), change.before, self._edits[path], self.protocol.hunk_per_edit)
            for path, change in self.changes.items()
        )

    def report(self, run: str, exits: Sequence[Exit], isolation: Isolation) -> TrialReport:
        """Judge the exits of the steps that ran."""
        steps = recorded_steps(self.steps, exits)
        seen = outcomes_of(
            self.steps, exits if self.protocol.reads_output else [Exit(it.ended, it.code) for it in exits]
        )
        verification = self._code.settings.verification
        result, reason, tests = results.decide(
            seen,
            self.protocol,
            report=bool(verification and verification.report),
            code_edits=len(self.changes) > len(self._test_edits),
            test_edits=bool(self._test_edits),
        )
        sabotaged = next((outcome for (_, copy), outcome in seen.items() if copy == "sabotaged"), None)
        fixed = set(tests.fixed if tests else ())
        unnoticed = result == "demonstrated" and bool(sabotaged and not results.noticed(sabotaged, fixed))
        decision, passes = Decision(result, reason, tests), unnoticed and self.protocol.notes_sabotage
        return self._reported(run, decision, steps, isolation, sabotage_passes=passes)

    def _reported(
        self,
        run: str,
        decision: Decision,
        steps: list[Step],
        isolation: Isolation,
        *,
        sabotage_passes: bool,
        suite: SuiteResult | None = None,
        culprit: str | None = None,
    ) -> TrialReport:
        (result, reason, tests), probes = decision, probe_answers(steps)
        return TrialReport(
            run=run,
            finding=self.finding.id,
            result=result,
            reason=reason,
            frozen=self.reproducer is None,
            probe=results.probe_verdict(self._is_new, probes),
            probes=probes,
            steps=steps,
            isolation=isolation,
            patch_sha256=sha256(self.patch()) if result == "demonstrated" else None,
            tests=tests,
            test_edits=self._test_edits,
            sabotage_passes=sabotage_passes,
            suite=suite,
            culprit=culprit,
        )

    def gaps(self, report: TrialReport) -> list[GapKey]:
        return open_points(report, self._open(report))

    def _open(self, report: TrialReport) -> dict[str, bool]:
        shown, tests = report.result == "demonstrated", report.tests
        tried = [step for step in report.steps if step.command != "probe"]
        by_tests = bool(tried and tried[0].tests)
        guards = [it for it in tried if it.on == "original" and it.command != tried[0].command]
        guarded = any(step.exit_code == 0 or (step.tests and step.command == "control") for step in guards)
        survived = any((it.on, it.ended, it.exit_code) == ("sabotaged", "exit", 0) for it in tried)
        return {
            "classification": True,
            "consequence": True,
            "repair_works": not shown,
            "repair_complete": shown,
            "tests_ran": self.protocol.reads_output and not by_tests,
            "report_honest": by_tests,
            "control": shown and not guarded and not (tests and tests.still_passing),
            "control_ran": shown and by_tests and not all(step.tests for step in guards),
            "sabotage_noticed": report.sabotage_passes if self.protocol.notes_sabotage else shown and survived,
            "test_untouched": shown and (bool(self._test_edits) or any(map(self._is_named, self.changes))),
            "frozen_command": not report.frozen,
            "probe_answered": any(probe.answer == "inconclusive" for probe in report.probes),
        }

    def _is_named(self, path: str) -> bool:
        """Tell whether a command spells out this corpus file's path, as a whole word."""
        above = rf"({re.escape(self._folder)}/)?" if self._folder else ""
        word = re.compile(rf"(?<![A-Za-z0-9_./-])(\./)?{above}{re.escape(path)}(?![A-Za-z0-9_./-])")
        return any(word.search(argument) for task in self._commands.values() for argument in task.argv)


def in_corpus(task: Task, frozen: Frozen) -> Task:
    """Move a task that was planned for the corpus alone to the corpus folder of a whole copy."""
    folder = frozen.layout.corpus
    return replace(task, cwd=folder, overlay={joined(folder, path): it for path, it in task.overlay.items()})


def clashing(brought: Mapping[str, File], files: Mapping[str, CorpusFile], frozen: Frozen) -> str | None:
    """Return the first path that a reproducer may not write. It may add files and replace tests."""
    taken = {*files, *brought}
    folders = {path[:at] for path in taken for at, letter in enumerate(path) if letter == "/"} if brought else ()
    for path in brought:
        parts = path.split("/")
        if (
            "\0" in path
            or any(part.lower() in ("", ".", "..", ".git") for part in parts)
            or (parts[0] == OWN_FOLDER and frozen.rules > 2)
            or path in folders
            or any("/".join(parts[:depth]) in taken for depth in range(1, len(parts)))
            or (path in files and not paths.is_test(frozen.settings, frozen.layout.corpus, path))
        ):
            return path
    return None


def _relative(folder: str, start: str) -> str:
    return joined("/".join(".." for part in start.split("/") if part), folder)


def _corpus_alone(frozen: Frozen) -> Frozen:
    """Leave out all that makes a copy a project: a command then starts in the corpus folder, and no file is a test."""
    plain: dict[str, object] = {"env": {}, "setup": None, "report": None, "tests": []}
    given = frozen.settings.verification or VerificationSpec.model_construct(argv=[])
    settings = frozen.settings.model_copy(update={"verification": given.model_copy(update=plain)})
    return replace(frozen, settings=settings, manifest=Manifest(files=frozen.manifest.files))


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
