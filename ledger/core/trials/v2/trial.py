"""What a trial runs: the copies, the commands on each, and the report of how they ended."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Final

from ledger.core.format.base import sha256
from ledger.core.format.frozen import Frozen
from ledger.core.format.prior import CorpusFile
from ledger.core.format.receipt import Finding, Gap
from ledger.core.format.records import Receipt
from ledger.core.format.trial import Command, Copies, Copy, Isolation, ProbeAnswer, Reproducer, TrialReport
from ledger.core.trials import base
from ledger.core.trials.task import Exit, File, Task
from ledger.core.trials.v1 import planning as first_plan
from ledger.core.trials.v1 import results as first_results
from ledger.core.trials.v2 import paths, records, repair, results

TIMEOUT: Final = 60.0


def frozen_tasks(frozen: Frozen) -> dict[Command, Task]:
    """The prior's own commands, on the original."""
    if (given := frozen.settings.verification) is None:
        return {}
    commands: dict[Command, list[str] | None] = {"verification": given.argv, "control": given.control}
    return {command: _task(frozen, command, argv, given.timeout) for command, argv in commands.items() if argv}


def _task(frozen: Frozen, name: str, argv: list[str], timeout: float) -> Task:
    task, given = Task(name, argv, timeout, {}, paths.layout(frozen).cwd), frozen.settings.verification
    return replace(task, env=given.env, setup=given.setup, report=given.report) if given else task


def answered(frozen: Frozen, finding: Finding) -> Reproducer | None:
    """Return the reproducer that the answer itself gives. Its files stay in the claim."""
    if not (given := finding.claim.get("reproducer")):
        return None
    timeout = frozen.settings.verification.timeout if frozen.settings.verification else TIMEOUT
    argv = given["command"] if isinstance(given["command"], list) else ["sh", "-c", given["command"]]
    return Reproducer(argv=argv, timeout=timeout, files=[], from_answer=True)


class Trial(base.Trial):
    rules = 2

    @cached_property
    def _folder(self) -> str:
        return paths.layout(self.frozen).corpus

    @cached_property
    def files(self) -> Mapping[str, CorpusFile]:
        return paths.files(self.frozen)

    @cached_property
    def _edits(self) -> dict[str, list[repair.Edit]]:
        return repair.edits(self.frozen, self.finding)

    @cached_property
    def changes(self) -> Mapping[str, base.Change]:
        originals = {path: self.frozen.read(self.frozen.files[path]) for path in self._edits}
        return {path: base.Change(data, repair.applied(data, self._edits[path])) for path, data in originals.items()}

    @cached_property
    def _test_edits(self) -> list[str]:
        return [path for path in self.changes if self._is_test(paths.joined(self._folder, path))]

    def _is_test(self, path: str) -> bool:
        return paths.is_test(self.frozen.settings, self._folder, path)

    def _overlay(self, contents: Mapping[str, bytes]) -> dict[str, File]:
        listed = self.frozen.files
        return {paths.joined(self._folder, it): File(data, listed[it].executable) for it, data in contents.items()}

    @cached_property
    def _overlays(self) -> dict[Copy, dict[str, File]]:
        """The repaired copy comes last, so that the agent's code runs after all else."""
        path, quote = str(self.finding.path), self.finding.claim["exact_bytes"].encode()
        sabotaged = self.frozen.read(self.frozen.files[path]).replace(quote, first_plan.SABOTAGE, 1)
        overlays: dict[Copy, dict[str, File]] = {"original": {}, "sabotaged": self._overlay({path: sabotaged})}
        if self.changes:
            overlays["repaired"] = self._overlay({name: change.after for name, change in self.changes.items()})
        return overlays

    @cached_property
    def copies(self) -> Copies:
        hashes = {path: file.sha256 for path, file in self.files.items()}
        digests = {
            copy: records.digest(hashes | {path: sha256(file.data) for path, file in overlay.items()})
            for copy, overlay in self._overlays.items()
        }
        return Copies(original=digests["original"], sabotaged=digests["sabotaged"], repaired=digests.get("repaired"))

    def _reproducer_task(self, reproducer: Reproducer) -> Task:
        task = _task(self.frozen, "reproducer", reproducer.argv, reproducer.timeout)
        if not reproducer.from_answer:
            attached = {paths.joined(task.cwd, name): File(data, True) for name, data in self.attached.items()}
            return replace(task, overlay=attached)
        if reproducer != answered(self.frozen, self.finding):
            raise base.Mismatch("Its reproducer is not the one in the answer.")
        given = self.finding.claim["reproducer"]
        brought = {
            paths.joined(self._folder, file["path"].removeprefix("./")): File(file["text"].encode(), True)
            for file in given.get("files") or ()
        }
        if task.cwd == self._folder:
            return replace(task, overlay=brought)
        # The agent knows only the corpus folder. The setup and the report stay where the prior has them.
        argv = ["sh", "-c", 'cd "./$0" && exec "$@"', _relative(self._folder, task.cwd), *reproducer.argv]
        return replace(task, argv=argv, overlay=brought)

    @cached_property
    def _commands(self) -> dict[Command, Task]:
        """The first one decides. A frozen command never sees a reproducer's files, which could change what it does."""
        if self.reproducer is None:
            return frozen_tasks(self.frozen)
        task = self._reproducer_task(self.reproducer)
        if clash := clashing(task.overlay, self.files, self.frozen):
            raise base.Mismatch(f"Its reproducer would write {clash}, where only a new file or a test may go.")
        return {"reproducer": task, **frozen_tasks(self.frozen)}

    @cached_property
    def steps(self) -> Sequence[base.Planned]:
        steps = list(self._probes())
        tests = {paths.joined(self._folder, path) for path in self._test_edits}
        for copy, overlay in self._overlays.items():
            for place, (command, task) in enumerate(self._commands.items()):
                if place and copy == "sabotaged":
                    continue
                kept = overlay
                if not place and copy == "repaired":
                    kept = {path: file for path, file in overlay.items() if path not in tests}
                for round in (1,) if place or copy == "sabotaged" else (1, 2):
                    name = f"{command}-{copy}" + ("-2" if round == 2 else "")
                    whole = replace(task, name=name, overlay={**task.overlay, **kept})
                    steps.append(base.Planned(command, copy, None, whole, round))
        return steps

    def _probes(self) -> Iterator[base.Planned]:
        """The probes that bear on the finding: all for a new one, else that of the condition it is filed under."""
        filed = self.finding.claim["known_condition_id"]
        asked = [(it.id, it.probe) for it in self.frozen.conditions if it.probe and (self._is_new or it.id == filed)]
        for number, (condition, probe) in enumerate(asked, 1):
            task = first_plan.probe_task(f"probe-{number}", probe, str(self.finding.path))
            yield base.Planned("probe", "original", condition, in_corpus(task, self.frozen))

    @property
    def _is_new(self) -> bool:
        return bool(self.finding.claim["novelty"] == "NEW")

    def patch(self, folder: str = "") -> bytes:
        return b"".join(
            repair.unified(paths.joined(folder, path), change.before, self._edits[path])
            for path, change in self.changes.items()
        )

    def report(self, run: str, exits: Sequence[Exit], isolation: Isolation) -> TrialReport:
        steps, seen = records.steps(self.steps, exits), records.outcomes(self.steps, exits)
        verification = self.frozen.settings.verification
        result, reason, tests = results.decide(
            seen,
            report=bool(verification and verification.report),
            code_edits=len(self.changes) > len(self._test_edits),
            test_edits=bool(self._test_edits),
        )
        probes = [
            ProbeAnswer(condition=step.condition, answer=first_results.probe_answer(step.ended, step.exit_code))
            for step in steps
            if step.condition is not None
        ]
        sabotaged = next((outcome for (_, copy), outcome in seen.items() if copy == "sabotaged"), None)
        fixed = set(tests.fixed if tests else ())
        return TrialReport(
            run=run,
            finding=self.finding.id,
            result=result,
            reason=reason,
            frozen=self.reproducer is None,
            probe=first_results.probe_verdict(self._is_new, probes),
            probes=probes,
            steps=steps,
            isolation=isolation,
            patch_sha256=sha256(self.patch()) if result == "demonstrated" else None,
            tests=tests,
            test_edits=self._test_edits,
            sabotage_passes=result == "demonstrated" and bool(sabotaged and not results.noticed(sabotaged, fixed)),
        )

    def gaps(self, report: TrialReport) -> list[Gap]:
        shown, tests = report.result == "demonstrated", report.tests
        tried = [step for step in report.steps if step.command != "probe"]
        by_tests = bool(tried and tried[0].tests)
        guards = [it for it in tried if it.on == "original" and it.command != tried[0].command]
        guarded = any(step.exit_code == 0 or (step.tests and step.command == "control") for step in guards)
        of_finding = {
            "classification": True,
            "consequence": True,
            "repair_works": not shown,
            "repair_complete": shown,
            "tests_ran": not by_tests,
            "report_honest": by_tests,
            "control": shown and not guarded and not (tests and tests.still_passing),
            "control_ran": shown and by_tests and not all(step.tests for step in guards),
            "sabotage_noticed": report.sabotage_passes,
            "test_untouched": shown and (bool(self._test_edits) or any(map(self._is_named, self.changes))),
            "frozen_command": not report.frozen,
            "probe_answered": any(probe.answer == "inconclusive" for probe in report.probes),
        }
        return records.gaps(report, of_finding)

    def _is_named(self, path: str) -> bool:
        """Tell whether a command spells out this corpus file's path, as a whole word."""
        above = rf"({re.escape(self._folder)}/)?" if self._folder else ""
        word = re.compile(rf"(?<![A-Za-z0-9_./-])(\./)?{above}{re.escape(path)}(?![A-Za-z0-9_./-])")
        return any(word.search(argument) for task in self._commands.values() for argument in task.argv)

    def recorded_exits(self, receipt: Receipt, report: TrialReport, evidence: base.Evidence) -> list[Exit] | None:
        return records.exits(self, receipt, report, evidence)


def in_corpus(task: Task, frozen: Frozen) -> Task:
    """Move a task that was planned for the corpus alone to the corpus folder of a whole copy."""
    folder = paths.layout(frozen).corpus
    return replace(task, cwd=folder, overlay={paths.joined(folder, path): it for path, it in task.overlay.items()})


def clashing(brought: Mapping[str, File], files: Mapping[str, CorpusFile], frozen: Frozen) -> str | None:
    """Return the first path that a reproducer may not write. It may add files and replace tests."""
    taken = {*files, *brought}
    folders = {path[:at] for path in taken for at, letter in enumerate(path) if letter == "/"} if brought else ()
    for path in brought:
        parts = path.split("/")
        if (
            "\0" in path
            or any(part.lower() in ("", ".", "..", ".git") for part in parts)
            or path in folders
            or any("/".join(parts[:depth]) in taken for depth in range(1, len(parts)))
            or (path in files and not paths.is_test(frozen.settings, paths.layout(frozen).corpus, path))
        ):
            return path
    return None


def _relative(folder: str, start: str) -> str:
    return paths.joined("/".join(".." for part in start.split("/") if part), folder)
