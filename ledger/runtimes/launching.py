"""Start the runtime that a job names."""

import json
from importlib import import_module

from ledger.core.decoders.v1.kinds import KINDS
from ledger.core.format import limits
from ledger.core.format.receipt import Failure
from ledger.core.format.runtime import AgentSpec
from ledger.runtimes import schema
from ledger.runtimes.base import Ending, Job, timed_out
from ledger.runtimes.kinds import endpoint

SCHEMA = "<schema>"  # stands for the answer's schema in a recorded command

# Files in the working folder from which a program would take commands to run, or an endpoint for its key.
_CONFIGURATION = {"codex": (".codex",), "gemini": (".gemini", ".env")}
_GEMINI_INPUT = 8 * limits.MIB


def needs_corpus(spec: AgentSpec, command: list[str]) -> bool:
    """Tell whether the ledger starts the kind's own program, which then runs in the copy of the corpus.

    Words after `--` that begin with an option are added to its command. Other words replace it.
    """
    return spec.kind in ("claude", "codex", "gemini") and (not command or command[0].startswith("-"))


def argv(spec: AgentSpec, command: list[str]) -> list[str]:
    """Return the command that a start records. It is empty for a server."""
    if not needs_corpus(spec, command):
        return list(command)
    program = import_module(f"ledger.runtimes.{spec.kind}")
    model = [f"--model={spec.model}"] if spec.model else []
    return [
        *program.command(spec),
        *model,
        *([program.SCHEMA_OPTION, SCHEMA] if program.SCHEMA_OPTION else []),
        *command,
    ]


def launch(job: Job) -> Ending:
    """Run the agent to its end. A runtime's trouble is in the output or the ending; it is never raised."""
    if KINDS[job.spec.kind or "command"].url_variable:
        return _talk(job)
    from ledger.runtimes import process

    words = argv(job.spec, job.command)
    if not needs_corpus(job.spec, job.command):
        return process.run(words, job)
    for name in _CONFIGURATION.get(words[0], ()):
        if (job.cwd / name).exists():
            return _not_started(
                f"The corpus holds {name}, which {words[0]} would obey as its own configuration. "
                "Add it to the draft's `exclude`, and freeze again."
            )
    if job.spec.kind == "gemini":
        if len(job.prompt) > _GEMINI_INPUT:
            return _not_started('Gemini CLI would cut the prompt off at 8 MiB. Use presentation = "workspace".')
        return process.run(words, job)
    place, strict = words.index(SCHEMA), schema.for_strict_mode(job.schema)
    if job.spec.kind == "claude":
        words[place] = json.dumps(strict or schema.plain(job.schema))
        return process.run(words, job)
    import tempfile

    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(strict, file)
        file.flush()
        # Codex always asks for strict mode, so it gets no schema if there is no strict one.
        words[place - 1 : place + 1] = [words[place - 1], file.name] if strict else []
        return process.run(words, job)


def _talk(job: Job) -> Ending:
    from ledger.network.client import OutOfTime, Unusable

    try:
        import_module(f"ledger.runtimes.{job.spec.kind}").talk(job, endpoint(job.spec.kind, job.base_url) or "")
    except OutOfTime:
        return Ending(stop=timed_out(job.timeout))
    except Unusable as error:
        return _not_started(f"No request was made, because {error}.")
    return Ending()


def _not_started(message: str) -> Ending:
    return Ending(stop=Failure(code="agent.not_started", party="operator", message=message))
