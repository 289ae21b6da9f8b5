"""Launching `codex exec`."""

import json
import tempfile
from contextlib import ExitStack
from dataclasses import replace

from ledger.core.format.runtime import AgentSpec
from ledger.runtimes import schema
from ledger.runtimes.base import Job
from ledger.runtimes.program import SCHEMA, Program


class Codex(Program):
    configuration = (".codex",)

    def options(self, spec: AgentSpec) -> list[str]:
        words = ["codex", "exec", "--json", "--sandbox", "read-only", "--skip-git-repo-check"]
        if "web_search" not in (spec.allowed_tools or ()):
            words += ["--config", 'web_search="disabled"']
        return [*words, "--output-schema", SCHEMA]

    def prepare(self, job: Job, cleanup: ExitStack) -> Job:
        words, strict = list(job.command), schema.for_strict_mode(job.schema)
        file = cleanup.enter_context(tempfile.NamedTemporaryFile("w", suffix=".json"))  # noqa: SIM115
        json.dump(strict, file)
        file.flush()
        # Codex always asks for strict mode, so it gets no schema if there is no strict one.
        place = words.index(SCHEMA)
        words[place - 1 : place + 1] = [words[place - 1], file.name] if strict else []
        return replace(job, command=words)


RUNTIME = Codex()
