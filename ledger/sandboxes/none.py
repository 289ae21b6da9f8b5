"""No sandbox: the agent's code runs as the user, in a throw-away copy. Chosen only by name."""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from ledger.core.format.trial import Isolation
from ledger.core.protocols.trials.tasks import Exit, File, Task
from ledger.sandboxes import local
from ledger.sandboxes.base import Sandbox, staged, unavailable


class Unconfined(Sandbox):
    local = True

    def check(self) -> Isolation:
        if os.name != "posix":
            raise unavailable("Commands run only on Linux and macOS. Use --sandbox daytona or --sandbox trueforge.")
        folders = len(self.options.toolchain)
        return Isolation(sandbox="none", network="open", files="host", separate=False, toolchain_folders=folders)

    def run(self, files: Mapping[str, File], tasks: Sequence[Task]) -> Iterator[Exit]:
        local.warmed(self.options, partial(self._run, files))
        for task in tasks:
            yield self._run(files, task)

    def _run(self, files: Mapping[str, File], task: Task) -> Exit:
        with local.copy_for(task, files, self.options) as copy:
            return staged(task, local.Copy(copy, files, partial(self._execute, task, copy)))

    def _execute(self, task: Task, copy: Path, argv: list[str]) -> Exit:
        path = local.search_path(self.options.toolchain, f"{os.environ.get('PATH', os.defpath)}:{copy.parent}/bin")
        env = {"PATH": path, "HOME": str(copy.parent), "TMPDIR": str(copy.parent), "LANG": "C.UTF-8"}
        env |= local.environment(self.options, task, copy, copy)
        try:
            return local.execute(argv, task.timeout, env, cwd=copy / task.cwd)
        except OSError as error:
            return Exit("not_started", output=f"{argv[0]}: {error.strerror}\n".encode())
