"""Trying a draft's probes on their own examples, before they are frozen."""

from collections.abc import Sequence
from pathlib import Path

from ledger.core.format.errors import UsageError
from ledger.core.trials.task import Exit
from ledger.core.trials.v1 import planning, results
from ledger.core.trials.v2.trial import in_corpus
from ledger.sandboxes import base
from ledger.sandboxes.selection import Setup
from ledger.storage.copies import Code


def check(root: Path, code: Code, sandbox: str, toolchain: Sequence[Path], key: Path | None = None) -> None:
    """Raise `UsageError` unless every probe says yes to its positive example, and no to its negative one."""
    frozen = code.frozen
    examples = [
        (condition.id, task)
        for condition in frozen.conditions
        if condition.probe
        for task in planning.example_tasks(condition.probe)
    ]
    box = base.create(
        sandbox,
        Setup(sandbox, toolchain).options(root, frozen, own=True, key=key, checkout=code.checkout, rules=frozen.rules),
    )
    try:
        box.check()
        exits = list(box.run(code.load(), [in_corpus(task, frozen) for _, task in examples]))
    except base.SandboxError as error:
        raise UsageError(error.code, f"The probes could not be tried, so nothing was frozen. {error}") from None
    wrong = [
        f"The probe of {id} must exit {wanted} on its {task.name} example, but {_described(end)}"
        for (id, task), end in zip(examples, exits, strict=True)
        for wanted, answer in [(10, "yes") if task.name == "positive" else (0, "no")]
        if results.probe_answer(end.ended, end.code) != answer
    ]
    if wrong:
        raise UsageError("probe.indistinct", "\n".join([*wrong, "Mend the probe or its examples, and freeze again."]))


def _described(end: Exit) -> str:
    what = {
        "exit": f"it exited {end.code}",
        "signal": "a signal ended it",
        "timeout": "it ran out of time",
        "output_limit": "it wrote without end",
        "not_started": "it could not be started (a program outside the system folders needs --toolchain)",
    }[end.ended]
    last = end.output.decode(errors="replace").strip().rpartition("\n")[2][:200]
    return f"{what}: {last}" if last else f"{what}."
