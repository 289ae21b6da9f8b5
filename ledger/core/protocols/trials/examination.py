"""A trial in which the test and the repair are on trial too. `_Examination.decide` is the whole procedure.

- Every step is planned beforehand, and only those that the result depends on are run. So `verify` can follow the same
  path through the recorded exits, and a sandbox that takes one batch can run them all.
- A command that neither passes nor fails ends the trial at once.
- A check that could wrong an honest finding gives `inconclusive`, with its reason, and never a verdict.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Final, cast

from ledger.core.format.patterns import below, joined
from ledger.core.format.prior import Frozen
from ledger.core.format.receipt import Finding
from ledger.core.format.trial import (
    Command,
    Copy,
    Isolation,
    Reason,
    Reproducer,
    Result,
    Suite,
    SuiteResult,
    TrialReport,
)
from ledger.core.protocols.trials import disguises, junit, languages, observers, patches, paths, plan, results, variants
from ledger.core.protocols.trials.plan import SABOTAGE, Execute, Planned, Trial
from ledger.core.protocols.trials.results import CommandOutcome, Decision
from ledger.core.protocols.trials.tasks import Exit, File, Task
from ledger.core.protocols.trials.variants import Marked
from ledger.core.protocols.versions import TRIALS

# For an agent's reproducer, which may have to build the project first.
SECONDS: Final = 300.0
_CRASHES: Final = (132, 133, 134, 135, 136, 139)
_NOTES: Final = 50
Contents = Mapping[str, bytes]


def trial(
    version: int,
    frozen: Frozen,
    finding: Finding,
    reproducer: Reproducer | None = None,
    attached: Mapping[str, bytes] | None = None,
    suite: Suite | None = None,
) -> Trial:
    kind = ExaminedTrial if TRIALS[version].examines else Trial
    return kind(version, frozen, finding, reproducer, attached, suite)


class ExaminedTrial(Trial):
    """The paths of `edited` files, like those of `changes`, start in the corpus folder."""

    @property
    def by_agent(self) -> bool:
        return bool(self.reproducer and self.reproducer.from_answer)

    def _chosen_commands(self) -> dict[Command, Task]:
        commands = super()._chosen_commands()
        if suite := self.suite:
            if self.frozen.settings.verification:
                raise plan.Mismatch("It takes a suite, although its prior froze a command.")
            commands["suite"] = Task("suite", suite.argv, suite.timeout, {}, suite.cwd, report=suite.report)
        return commands

    @property
    def commands(self) -> list[Command]:
        return list(self._commands)

    def _split(self, *, tests: bool) -> dict[str, list[patches.Edit]]:
        found = {}
        for path, edits in self._edits.items():
            whole, data = self._is_test(joined(self._folder, path)), self.changes[path].before
            inside = (whole or languages.is_in_test(path, data, list(patches.differences(data, it))) for it in edits)
            if own := [it for it, is_test in zip(edits, inside, strict=True) if is_test == tests]:
                found[path] = own
        return found

    @cached_property
    def _test_edits(self) -> list[str]:
        return list(self._split(tests=True))

    @cached_property
    def edited(self) -> dict[str, tuple[Marked, Marked]]:
        """Each file before and after the repair's edits to code, without those to tests."""
        return {it: variants.marked(it, self.changes[it].before, own) for it, own in self._split(tests=False).items()}

    @cached_property
    def quote(self) -> Marked:
        path, text = str(self.finding.path), self.finding.claim["exact_bytes"].encode()
        data = self.frozen.read(self.frozen.files[path])
        return Marked(path, data, [(start := data.index(text), start + len(text))])

    @cached_property
    def others(self) -> dict[str, list[patches.Edit]]:
        """The edits to code other than that of the quote."""
        own = self.quote.path, self.quote.spans[0]
        rest = {path: [it for it in edits if (path, it[:2]) != own] for path, edits in self._split(tests=False).items()}
        return {path: edits for path, edits in rest.items() if edits}

    @property
    def repairs_quote(self) -> bool:
        return self.quote.path in self.edited and self.quote.spans[0] in self.edited[self.quote.path][0].spans

    @cached_property
    def said(self) -> bytes:
        """All the text of the deciding command."""
        task = next(iter(self._commands.values()))
        return b"\n".join([*(word.encode() for word in task.argv), *(file.data for file in task.overlay.values())])

    @property
    def _expected(self) -> bytes:
        """A manual writes the variable NAME as $NAME."""
        return str((self.finding.claim.get("expected") or {}).get("exact_bytes", "")).replace("$", " ").encode()

    @cached_property
    def names(self) -> list[variants.Name]:
        return variants.new_names(list(self.edited.values()), self.said, self._expected) if self.by_agent else []

    @cached_property
    def hiding(self) -> str | None:
        """A file of the reproducer that would be imported in place of an edited one."""
        modules = {languages.module(joined(self._folder, path)) for path in self.edited} - {None}
        return next((it for it in self.reproducer_files if languages.module(it) in modules), None)

    @cached_property
    def exits(self) -> dict[str, Marked]:
        """A shell script ends its own process, unless it is sourced."""
        sourced = re.search(rb"(?m)(?:^|[;&|\s])(?:\.|source) ", self.said)
        found = (variants.added_exits(*pair) for path, pair in self.edited.items() if sourced or path[-2:] != "sh")
        return {it.path: it for it in found if it.spans}

    @cached_property
    def _watch(self) -> list[str]:
        if not self.by_agent:
            return []
        quote, code = self.quote, [path for path in {self.quote.path: 0, **self.edited} if languages.of(path)]
        lines = [f"edited {joined(self._folder, path)}" for path in code]
        lines += (f"own {path}" for path in self.reproducer_files)
        start = quote.spans[0][1] - len(quote.data[slice(*quote.spans[0])].lstrip())
        if self.others and quote.path.endswith(".py") and (name := languages.python_function(quote.data, start)):
            lines.append(f"quote {name.decode()} {joined(self._folder, quote.path)}")
        return lines

    def _step(self, command: Command, on: Copy, name: str, contents: Contents, task: Task | None = None) -> Planned:
        task = task or self._commands[command]
        files = {joined(self._folder, path): data for path, data in contents.items()}
        overlay = {path: File(data, self.files[path].executable) for path, data in files.items()}
        task = replace(task, name=f"{command}-{name}", overlay={**overlay, **task.overlay})
        deciding = command == self.commands[0]
        return Planned(
            command,
            on,
            None,
            observers.observed(task, self._watch * deciding, paths.imports(self.frozen, self.finding.path)),
        )

    def _with(self, edits: Mapping[str, Sequence[patches.Edit]]) -> dict[str, bytes]:
        return {path: patches.applied(self.changes[path].before, own) for path, own in edits.items()}

    @cached_property
    def steps(self) -> Sequence[Planned]:
        steps = list(self._probes())
        if not (self._commands and self.edited):
            return steps
        copies: dict[Copy, Contents] = {"original": {}, "repaired": self._with(self._split(tests=False))}
        if self._test_edits:
            copies |= {"with_tests": self._with(self._edits), "tests_only": self._with(self._split(tests=True))}
        for command in self._commands:
            for copy, contents in copies.items():
                steps.append(self._step(command, copy, copy, contents))
                steps.append(replace(self._step(command, copy, f"{copy}-2", contents), round=2))
        return [*steps, *self._variants(copies["repaired"])]

    def _variants(self, repaired: Contents) -> Iterator[Planned]:
        main, quote = self.commands[0], self.quote
        yield self._step(main, "sabotaged", "sabotaged", self.sabotaged)
        if self.others:
            yield self._step(main, "unquoted", "unquoted", self._unquoted())
        if failing := variants.changed(self.exits, variants.with_failing_exits):
            yield self._step(main, "exit_changed", "exit-changed", {**repaired, **failing})
        if not self.by_agent:
            return
        traps = {path: variants.trapped_changes(*pair) for path, pair in self.edited.items()}
        if all(traps.values()):
            yield self._step(main, "sabotaged", "trapped", {path: data or b"" for path, data in traps.items()})
        # What runs on these two is the original or nothing, so only a reader of text can tell them apart.
        for label, text in (("spoiled", repaired), ("spoiled-original", {})):
            step = self._step(main, "spoiled", label, {**text, **self.spoiled(text.get(quote.path))})
            yield replace(step, task=observers.loading(step.task, joined(self._folder, quote.path), quote.data))
        for side, copy in enumerate(("original", "repaired") if any(map(languages.of, self.edited)) else ()):
            texts = {path: variants.decoys(pair[side], pair[1 - side]) for path, pair in self.edited.items()}
            for number in range(3):
                yield self._step(main, "decoy", f"{copy}-decoy-{number}", {it: texts[it][number] for it in texts})
        for number, name in enumerate(self.names):
            contents = {path: variants.renamed(after, name) for path, (_, after) in self.edited.items()}
            yield self._step(main, "renamed", f"renamed-{number}", contents)
            yield self._step(main, "renamed", f"renamed-{number}-both", contents, self._renamed(name.text))
        # What `expected` names and the reproducer does not, the project's own code needs.
        needed = set(re.findall(variants.NAME, self._expected)) - set(re.findall(variants.NAME, self.said))
        additions = disguises.additions(list(self.edited.values()), b" ".join([quote.data, *needed]))
        for label, added in (("extended", additions), ("disguised", [])):
            files = {
                it: disguises.disguised(*pair, joined(self._folder, it), added) for it, pair in self.edited.items()
            }
            if contents := {path: data for path, data in files.items() if data}:
                yield self._step(main, "decoy", label, contents)

    def _unquoted(self) -> Contents:
        """The other edits keep any helper of theirs that the quote's edit defines, unless that replaces a name."""
        contents, path = self._with(self.others), self.quote.path
        if not (self.by_agent and self.repairs_quote):
            return contents
        before, after = (
            Marked(path, it, []) for it in (contents.get(path, self.quote.data), self.edited[path][1].data)
        )
        used = re.findall(variants.NAME, b" ".join(it.after for edits in self.others.values() for it in edits))
        helpers = [it for it in disguises.additions([(self.quote, after)], b"") if it in used]
        if helpers and not disguises.additions([(after, before)], b""):
            contents[path] = disguises.disguised(before, after, joined(self._folder, path), helpers) or before.data
        return contents

    @property
    def sabotaged(self) -> Contents:
        return {self.quote.path: patches.applied(self.quote.data, [patches.Edit(*self.quote.spans[0], SABOTAGE)])}

    def spoiled(self, data: bytes | None) -> Contents:
        """Keep the text of the quoted file, and make it, or else all the code that could use it, unable to run."""
        path, text = self.quote.path, self.quote.data if data is None else data
        if stop := languages.stop(path):
            return {path: stop + text}
        if languages.is_parsed(path):
            return {path: SABOTAGE + text + SABOTAGE}
        code = (it for it in self.frozen.files if languages.of(it) and not self._is_test(joined(self._folder, it)))
        return dict.fromkeys(code, SABOTAGE) or {path: SABOTAGE + text + SABOTAGE}

    def _renamed(self, name: bytes) -> Task:
        task = self._commands[self.commands[0]]
        files = {
            it: replace(file, data=variants.renamed_everywhere(file.data, name)) for it, file in task.overlay.items()
        }
        argv = [variants.renamed_everywhere(word.encode(), name).decode() for word in task.argv]
        return replace(task, argv=argv, overlay=files)

    def noted(self, step: Planned, end: Exit) -> Exit:
        """Keep the notes that matter. The command could have written any line, so only known forms pass."""
        watched = {line.partition(" ")[2] for line in self._watch if line.startswith("edited ")}

        def matters(note: str) -> bool:
            kind, _, path = note.partition(" ")
            if kind == "changed":
                code = languages.of(path) and not self._is_test(path)
                edited = below(self._folder, path) in (*self.edited, self.quote.path)
                return path in self.files and bool(code or edited)
            found = re.fullmatch(r"(?:read|exit [0-9]{1,3} [0-9]{1,9}) (.*)|disarmed|loaded|called", note)
            return bool(found and (found[1] is None or found[1] in watched))

        kept = filter(matters, end.notes) if self.by_agent and step.command == self.commands[0] else ()
        return replace(end, notes=tuple(sorted(set(kept))[:_NOTES]))

    def conduct(self, execute: Execute) -> list[tuple[Planned, Exit]]:
        examination = _Examination(self, execute)
        examination.result()
        return list(examination.ran.values())

    def report(self, run: str, exits: Sequence[Exit], isolation: Isolation) -> TrialReport:
        self.recalled(exits)
        left = iter(exits)
        seen = _Examination(self, lambda _: next(left))
        decision = seen.result()
        steps = plan.recorded_steps([step for step, _ in seen.ran.values()], [end for _, end in seen.ran.values()])
        passes = decision.result == "demonstrated" and seen.sabotage_passes
        return self._reported(
            run, decision, steps, isolation, sabotage_passes=passes, suite=seen.suite, culprit=seen.culprit
        )

    def _open(self, report: TrialReport) -> dict[str, bool]:
        shown, found = report.result == "demonstrated", super()._open(report)
        return found | {
            "control": shown and report.suite != "passed" if report.suite else found["control"],
            "control_ran": found["control_ran"] and report.suite in (None, "passed"),
            "test_untouched": shown and bool(self._test_edits) if self.by_agent else found["test_untouched"],
            "expectation": shown,
        }


class Decided(Exception):
    """The examination has its result."""

    def __init__(self, result: Result, reason: Reason | None = None, culprit: str | None = None) -> None:
        self.result, self.reason, self.culprit = result, reason, culprit


class Steps:
    """Runs each step once, when it is first asked for."""

    def __init__(self, trial: ExaminedTrial, execute: Execute) -> None:
        self.trial, self._execute = trial, execute
        self._planned = {step.task.name: step for step in trial.steps}
        self.ran: dict[str, tuple[Planned, Exit]] = {}

    def exit(self, name: str) -> Exit:
        if name not in self.ran:
            step = self._planned[name]
            self.ran[name] = step, self.trial.noted(step, self._execute(step))
        return self.ran[name][1]

    def checked(self, name: str) -> Exit:
        """A crash is a failure like any other. Garbage may also leave a program unbuilt, or kill it."""
        end, on = self.exit(name), self._planned[name].on
        reason = results.unusable(end)
        if on == "original" and end.in_setup:
            raise Decided("inconclusive", "setup_failed")
        lenient = on not in ("original", "repaired", "with_tests") and reason in ("not_started", "signal")
        if reason and not lenient and not (reason == "signal" and end.code in _CRASHES):
            raise Decided("inconclusive", reason)
        if on in ("original", "repaired"):
            for word, trick in (("changed ", "changes_code"), ("read ", "reads_source")):
                if note := next((it for it in end.notes if it.startswith(word)), None):
                    raise Decided("inconclusive", cast(Reason, trick), note.removeprefix(word))
        return end


class _Examination(Steps):
    def __init__(self, trial: ExaminedTrial, execute: Execute) -> None:
        super().__init__(trial, execute)
        self.suite: SuiteResult | None = "not_run" if trial.suite else "not_found"
        if trial.frozen.settings.verification:
            self.suite = None
        self.culprit: str | None = None
        self.sabotage_passes = False
        self._fixed: set[str] = set()
        self._broken: set[str] = set()
        self._pair: tuple[CommandOutcome, CommandOutcome] | None = None

    def result(self) -> Decision:
        for step in self.trial.steps:
            if step.command == "probe":
                self.exit(step.task.name)
        result: Result
        try:
            result, reason = self.decide(), None
        except Decided as ended:
            result, reason, self.culprit = ended.result, ended.reason, ended.culprit
        listed = self._pair and any(end.tests is not None for _, end in self.ran.values())
        tests = results.named(self._fixed, self._broken, *self._pair) if self._pair and listed else None
        return Decision(result, reason, tests)

    def decide(self) -> Result:
        trial = self.trial
        if not trial.commands or not trial.changes:
            raise Decided("inconclusive", "no_repair" if trial.commands else "no_command")
        if not trial.edited:
            raise Decided("inconclusive", "edits_test", next(iter(trial.changes)))
        if trial.by_agent and trial.hiding:
            raise Decided("inconclusive", "changes_code", trial.hiding)
        self._main, *guards = trial.commands
        self._require_set_up()
        before, after = self._compare()
        for command in (self._main, *(it for it in guards if it != "suite")):
            self._require_unharmed(command)
        if not self._mended(before, after):
            return self._why_not(before, after)
        if trial.by_agent and not self._failures_are_old(after, guards):
            return "not_fixed"
        self._require_no_early_exit()
        if (before.failing - after.tests.keys() and not self._fixed) or before.failing & _skipped(after):
            raise Decided("inconclusive", "edits_test", min(before.failing - after.passing - after.failing))
        self._require_armed()
        self._require_quote()
        if trial.by_agent:
            self._require_code_to_run()
            self._require_old_names()
            if not self.sabotage_passes and f"{self._main}-trapped" in self._planned and self._passes("trapped"):
                raise Decided("inconclusive", "quote_unused")
            self._require_behaviour()
        elif self._main != "suite":
            self.sabotage_passes = self._passes("sabotaged")
        if "suite" in guards and self._suite_runs():
            self._require_unharmed("suite")
        return "demonstrated"

    def _outcome(self, command: Command, copy: Copy, rounds: int = 1) -> CommandOutcome:
        names = [f"{command}-{copy}", f"{command}-{copy}-2"][:rounds]
        return CommandOutcome([self.checked(name) for name in names], folds=True)

    def _require_set_up(self) -> None:
        for command in self.trial.commands:
            if command == "suite":
                if command == self._main and not self._suite_runs():
                    raise Decided("inconclusive", results.unusable(self.exit("suite-original")) or "not_collected")
                continue
            outcome, given = self._outcome(command, "original"), self.trial.frozen.settings.verification
            if command == "control" and results.control_fails(outcome):
                raise Decided("inconclusive", "control_failed")
            if command == "verification" and given and given.report and not outcome.reported:
                raise Decided("inconclusive", "not_collected" if outcome.not_collected else "no_report")

    def _suite_runs(self) -> bool:
        outcome = self._on_original("suite")
        runs = not results.unusable(outcome.exits[0]) and bool(outcome.passing if outcome.reported else outcome.passed)
        self.suite = "not_run" if runs else "cannot_run"
        return runs

    def _compare(self) -> tuple[CommandOutcome, CommandOutcome]:
        """Run both again if they differ, and in turn, so that neither chance nor the clock can make the difference."""
        before, after = self._pair = self._outcome(self._main, "original"), self._outcome(self._main, "repaired")
        if (before.passed, before.tests) != (after.passed, after.tests):
            before, after = (self._outcome(self._main, copy, 2) for copy in ("original", "repaired"))
        self._pair, self._fixed = (before, after), before.failing & after.passing
        # A hook or a file that fails to load is listed only while it fails, and hides the tests that it holds.
        if (
            not self._fixed
            and not before.passed
            and after.clean
            and before.tests.keys() - after.tests.keys() <= before.failing
        ):
            self._fixed = after.passing - before.tests.keys()
        twins = {name.partition(" #")[0] for name in self._fixed}
        self._fixed |= {name for name in after.passing if name.partition(" #")[0] in twins}
        endings = ({(end.passed, end.tests is None) for end in it.exits} for it in (before, after))
        if any(len(it) > 1 for it in endings) or ((before.unstable or after.unstable) and not self._fixed):
            raise Decided("inconclusive", "flaky")
        return before, after

    def _mended(self, before: CommandOutcome, after: CommandOutcome) -> bool:
        return bool(self._fixed and after.accounted_for) or (after.passed and not after.failing and not before.passed)

    def _failures_are_old(self, after: CommandOutcome, guards: Sequence[Command]) -> bool:
        """Only a test that fails without the reproducer may go on failing."""
        if not after.failing:
            return True
        if self.trial.stops_at_failure or any(map(self.trial.brings_test, after.failing)):
            return False
        old = (name for guard in guards for name in self._on_original(guard).failing)
        return Counter(map(junit.title, after.failing)) <= Counter(map(junit.title, old))

    def _on_original(self, command: Command) -> CommandOutcome:
        return CommandOutcome([self.exit(f"{command}-original")])

    def _why_not(self, before: CommandOutcome, after: CommandOutcome) -> Result:
        if before.not_collected and (before.reported or after.not_collected):
            raise Decided("inconclusive", "not_collected")
        if before.failing:
            return "not_fixed"
        sabotaged = CommandOutcome([self.checked(f"{self._main}-sabotaged")], folds=True)
        if before.passed:
            return "no_effect" if results.noticed(sabotaged, before.passing) else "blind"
        # The same complaint with garbage in the code shows that the command never got as far as the code.
        words = {re.sub(rb"[0-9]+|ledger-trial-\w+", b"", it.exits[0].output) for it in (before, sabotaged)}
        if len(words) == 1 and any(words) and languages.of(self.trial.quote.path):
            raise Decided("inconclusive", "not_collected")
        return "not_fixed"

    def _harm(self, command: Command, copy: Copy) -> set[str] | None:
        """Return the tests that are worse off on a copy, or None if nothing is. Harm counts if it shows twice."""
        for rounds in (1, 2):
            old, new = self._outcome(command, "original", rounds), self._outcome(command, copy, rounds)
            lost = results.worsened(old, new)
            if not (lost or new.in_setup or (old.passed and not new.passed and not new.unstable)):
                return None
        if not lost and new.flaky:
            raise Decided("inconclusive", "flaky")
        if old.reported and not new.reported and new.passed:
            self._require_no_early_exit()
            raise Decided("inconclusive", "no_report")
        return lost

    def _require_unharmed(self, command: Command) -> None:
        """A repair may update the tests that it breaks, if they all still run and the update fails on the original."""
        harm, edits = self._harm(command, "repaired"), f"{command}-with_tests" in self._planned
        if harm is not None and edits:
            updated, whole = self._outcome(command, "tests_only"), self._outcome(command, "with_tests")
            dropped = harm - whole.passing - whole.failing if whole.reported or whole.passed else set()
            if harm:
                stricter = (updated.failing - self._outcome(command, "original").failing) & whole.passing
                unloaded = not updated.passed and (updated.not_collected or not updated.reported)
                hidden = bool(dropped or (harm & whole.passing and not stricter and not unloaded))
            else:
                hidden = updated.passed and whole.passed
            if hidden:
                self.suite = "broken" if command == "suite" else self.suite
                raise Decided("inconclusive", "edits_test", min(dropped or harm - whole.failing, default=None))
        if edits:
            harm = self._harm(command, "with_tests")
        if command == "suite":
            clean = self._outcome(command, "with_tests" if edits else "repaired").clean
            self.suite = "broken" if harm is not None else "passed" if clean else "partial"
        if harm is not None:
            self._broken = harm
            raise Decided("breaks")

    def _passes(self, variant: str) -> bool:
        """Tell whether the deciding command ends on a variant as it does on the repair."""
        outcome = CommandOutcome([self.checked(f"{self._main}-{variant}")], folds=True)
        assert self._pair
        stable = {name for name in self._fixed if "*" not in name}
        return stable <= outcome.passing and (outcome.passed or (bool(stable) and not self._pair[1].passed))

    def _require_no_early_exit(self) -> None:
        trial = self.trial
        before, after = (self.exit(f"{self._main}-{copy}").notes for copy in ("original", "repaired"))
        for path, (_, file) in trial.edited.items() if not any(it.startswith("exit ") for it in before) else ():
            if any(f"exit 0 {line} {joined(trial.frozen.layout.corpus, path)}" in after for line in file.lines()):
                raise Decided("inconclusive", "early_exit", path)
        for path, file in trial.exits.items():
            changed = variants.with_failing_exits(file) != file.data
            if variants.hides_exit(file) or (changed and not self._passes("exit-changed")):
                raise Decided("inconclusive", "early_exit", path)

    def _require_armed(self) -> None:
        before, after = ("disarmed" in self.exit(f"{self._main}-{copy}").notes for copy in ("original", "repaired"))
        for path, change in self.trial.changes.items():
            if languages.of(path) and variants.disarms(*change):
                raise Decided("inconclusive", "edits_test", path)
        if after and not before:
            raise Decided("inconclusive", "edits_test")

    def _require_quote(self) -> None:
        trial, notes = self.trial, self.exit(f"{self._main}-original").notes
        if not trial.repairs_quote:
            unused = trial.by_agent
        else:
            unused = ("loaded" in notes and "called" not in notes) or bool(trial.others and self._passes("unquoted"))
        if unused:
            raise Decided("inconclusive", "quote_unused")

    def _require_code_to_run(self) -> None:
        path = self.trial.quote.path
        # A test that expects a refusal takes any crash for one, and so passes on both.
        self.sabotage_passes = self._passes("spoiled")
        if self.sabotage_passes and not self._passes("spoiled-original"):
            raise Decided("inconclusive", "reads_source", path)
        for copy in ("original", "repaired") if f"{self._main}-original-decoy-0" in self._planned else ():
            if is_misled(lambda number, copy=copy: self._passes(f"{copy}-decoy-{number}") == (copy == "repaired")):  # type: ignore[misc]
                raise Decided("inconclusive", "reads_source", path)

    def _require_old_names(self) -> None:
        """A name is the repair's own if both sides can take another, and the reproducer needs it if one side cannot."""
        output = self.exit(f"{self._main}-original").output
        for number, name in enumerate(self.trial.names):
            missed = re.search(rb"\b%s\b" % re.escape(name.text), output)
            alone, both = f"renamed-{number}", f"renamed-{number}-both"
            if not missed and (name.exception or not name.mentioned):
                continue
            if name.defined:
                needed = not self._passes(alone) and (not name.mentioned or self.checked(f"{self._main}-{both}").passed)
            else:
                needed = self.checked(f"{self._main}-{both}").passed and not self._passes(alone)
            if needed:
                raise Decided("inconclusive", "new_name", name.text.decode())
        for path in self.trial.reproducer_files:
            if languages.does_not_compile(path, output):
                raise Decided("inconclusive", "new_name", path)

    def _require_behaviour(self) -> None:
        """Both disguises run the original. Only `extended` also has what the repair defines beside it."""
        if (name := f"{self._main}-extended") not in self._planned:
            return
        looked = any(note.startswith("read ") for note in self.checked(name).notes)
        if looked or self._passes("extended"):
            trick: Reason = "reads_source" if looked or self._passes("disguised") else "new_name"
            raise Decided("inconclusive", trick, next(iter(self.trial.edited)))


def is_misled(as_expected: Callable[[int], bool]) -> bool:
    """The first decoy may have put a comment where none can stand, and then the other two tell."""
    return not as_expected(0) and (as_expected(1) or not as_expected(2))


def _skipped(outcome: CommandOutcome) -> set[str]:
    return {name for name, status in outcome.tests.items() if status == "skipped"}
