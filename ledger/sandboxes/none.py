"""No sandbox: the agent's code runs as the user, in a throw-away copy. Chosen only by name."""

import os
from collections.abc import Iterator, Mapping, Sequence

from ledger.core.format.trial import Isolation
from ledger.core.trials.task import Exit, File, Task
from ledger.sandboxes import local
from ledger.sandboxes.base import Sandbox, unavailable


class Unconfined(Sandbox):
    def check(self) -> Isolation:
        if os.name != "posix":
            raise unavailable("Commands run only on Linux and macOS. Use --sandbox daytona or --sandbox trueforge.")
        folders = len(self.options.toolchain)
        return Isolation(sandbox="none", network="open", files="host", separate=False, toolchain_folders=folders)

    def run(self, files: Mapping[str, File], tasks: Sequence[Task]) -> Iterator[Exit]:
        path = local.search_path(self.options.toolchain, os.environ.get("PATH", os.defpath))
        for task in tasks:
            with local.copy_of({**files, **task.overlay}, self.options.scratch) as copy:
                env = {"PATH": path, "HOME": str(copy.parent), "TMPDIR": str(copy.parent), "LANG": "C.UTF-8"}
                try:
                    end = local.execute(task.argv, task.timeout, env, cwd=copy)
                except OSError as error:
                    end = Exit("not_started", output=f"{task.argv[0]}: {error.strerror}\n".encode())
            yield end
