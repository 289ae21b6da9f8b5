"""A scanner that writes SARIF, to standard output or to a file. It runs in the copy of the frozen corpus."""

import os
import re
import stat
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ledger.agents.base import Ending, Job
from ledger.agents.command import Command
from ledger.core.errors import UsageError
from ledger.core.format import limits
from ledger.core.format.receipt import Failure
from ledger.core.format.runtime import AgentSpec
from ledger.core.protocols.trials import languages

_BETWEEN_NAMES = re.compile(r"""[\s=:,;<>|&"']+""")


class Scanner(Command):
    reads_prompt = False
    oldest_rules = 2

    def check(self, spec: AgentSpec, command: list[str], base_url: str | None) -> None:
        if not command:
            example = "--agent sarif -- ruff check --output-format sarif ."
            raise UsageError("agent.incomplete", f"There is no scanner to run. Put its command after `--`: {example}")
        super().check(spec, command, base_url)

    def needs_corpus(self, command: list[str]) -> bool:
        return True

    def launch(self, job: Job) -> Ending:
        program, printed = job.command[0], bytearray()
        if os.sep in program and os.path.exists(program):  # as in .venv/bin/ruff, which the copy lacks
            program = os.path.abspath(program)

        def hold(data: bytes) -> None:
            printed.extend(data)
            if len(printed) > limits.TRACE_BYTES:
                job.output(bytes(printed))

        before, code = _files(job), _states(it for it in job.cwd.rglob("*") if languages.of(it.name))
        ending = super().launch(replace(job, command=[program, *job.command[1:]], prompt=b"", output=hold))
        # A log that was there before the launch is some other scan's.
        written = (_read(path) for path, state in _files(job).items() if before.get(path) != state)
        logs = list(dict.fromkeys(data for data in written if b'"runs"' in data))
        if len(logs) > 1 and not ending.stop:
            message = f"The scanner wrote {len(logs)} SARIF files. Have it write one, which may hold several runs."
            ending = replace(ending, stop=Failure(code="scanner.bad_log", message=message, party="operator"))
        now = _states(code)
        if (changed := [it for it in code if now.get(it) != code[it]]) and not ending.stop:
            message = (
                f"The scanner changed {min(changed).relative_to(job.cwd)}, so its log is not about the frozen code. "
                "Turn off its fixes, as with --no-fix."
            )
            ending = replace(ending, stop=Failure(code="scanner.changed_code", message=message, party="operator"))
        if logs:
            job.stderr(bytes(printed))
        job.output(logs[0] if logs else bytes(printed))
        return ending


def _files(job: Job) -> dict[Path, tuple[int, int, int]]:
    """Return the state of each file that could be the log: those that the command names and `*.sarif` where it runs."""
    names = {name for word in job.command[1:] for name in (word, word.partition("=")[2], *_BETWEEN_NAMES.split(word))}
    return _states(sorted({*(job.cwd / name for name in names), *job.cwd.glob("*.sarif")}))


def _states(paths: Iterable[Path]) -> dict[Path, tuple[int, int, int]]:
    found = {}
    for path in paths:
        try:
            status = path.lstat()
        except OSError:
            continue
        if stat.S_ISREG(status.st_mode):
            found[path] = (status.st_ino, status.st_size, status.st_ctime_ns)
    return found


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(limits.TRACE_BYTES + 1)


RUNTIME = Scanner()
