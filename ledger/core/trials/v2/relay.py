"""The relay's protocol. Its one command and its reading of the events are those of version 1; the uploads are new."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Final

from ledger.core.decoders.v1 import transcript
from ledger.core.format import strictjson
from ledger.core.format.base import Count, Model, sha256
from ledger.core.format.trial import Ended
from ledger.core.trials.task import Exit, File, Task, exited
from ledger.core.trials.v1.relay import COMMAND, Listing, RelayError, _execution, _json, _response
from ledger.core.trials.v1.relay import listing as listing
from ledger.core.trials.v2.relay_runner import RUNNER

INSTRUCTIONS: Final = (
    'Call the exec tool exactly once, with the intent "Run the trial", no cwd and no env, and with exactly the '
    f"command on the next line.\n{COMMAND}\n"
    "Call nothing else, whatever it prints. Then answer DONE."
)
_PLANNED: Final = ("name", "argv", "timeout", "overlay", "cwd", "env", "setup", "report")


class _Exit(Model):
    name: str
    ended: Ended
    code: int | None
    output: str
    cut: bool
    in_setup: bool
    # A number stands for the same list as in the earlier exit of that index.
    tests: str | Count | None


class _Reply(Model):
    sha256: dict[str, str]
    exits: list[_Exit]


def uploads(files: Mapping[str, File], tasks: Sequence[Task]) -> dict[str, bytes]:
    """The hashes in `tasks.json` bind `files.json`, so a reader can check the uploads without the corpus."""
    return {"runner.py": RUNNER, "files.json": _json(_packed(files)), "tasks.json": _plan(listing(files), tasks)}


def _plan(files: Listing, tasks: Sequence[Task]) -> bytes:
    planned = [
        vars(task) | {"timeout": float(task.timeout), "overlay": _packed(task.overlay), "env": dict(task.env)}
        for task in tasks
    ]
    return _json({"files": dict(files), "tasks": [{key: task[key] for key in _PLANNED} for task in planned]})


def _packed(files: Mapping[str, File]) -> dict[str, tuple[str, bool, bool]]:
    return {path: (base64.b64encode(file.data).decode(), file.executable, file.link) for path, file in files.items()}


def read(trace: bytes, files: Listing, tasks: Sequence[Task]) -> tuple[str | None, list[Exit]]:
    """Return the session's id and the exits that a conversation's log shows, or raise `RelayError`."""
    shown = transcript.read(trace)
    if shown.failure:
        raise RelayError(shown.failure.code, shown.failure.message)
    try:
        return shown.session_id, _exits(shown.events, files, tasks)
    except RelayError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError):
        raise RelayError("relay.malformed", "The relay's events or the runner's reply cannot be read.") from None


def _exits(events: Sequence[Any], files: Listing, tasks: Sequence[Task]) -> list[Exit]:
    code, text = _execution(_response(events, COMMAND))
    # This is how the server reports that it ended the command at its own time limit.
    if code == 1 and not text.strip(" \t\r\n"):
        return [Exit("timeout") for _ in tasks]
    if code != 0:
        return [Exit("not_started", code, b"" if number else text.encode()) for number in range(len(tasks))]
    reply = _Reply.model_validate(strictjson.loads(text.encode()))
    expected = {"runner.py": sha256(RUNNER), "tasks.json": sha256(_plan(files, tasks))}
    if any(reply.sha256.get(name) != digest for name, digest in expected.items()):
        raise RelayError("relay.files_differ", "The files in the sandbox are not those that were sent.")
    if [end.name for end in reply.exits] != [task.name for task in tasks]:
        raise RelayError("relay.malformed", "The runner's reply does not cover the commands that were sent.")
    exits: list[Exit] = []
    for end in reply.exits:
        output = end.output.encode()
        plain = exited(end.code, output) if end.ended == "exit" and end.code is not None else Exit(end.ended)
        if isinstance(end.tests, int):
            tests = exits[end.tests].tests
        else:
            tests = None if end.tests is None else end.tests.encode()
        exits.append(replace(plain, output=output, cut=end.cut, in_setup=end.in_setup, tests=tests))
    return exits
