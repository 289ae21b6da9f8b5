"""The relay's protocol: three uploads, one fixed command, and a result that is read from the events alone.

Nothing that the model says counts. Pure, because `verify` repeats it; it is part of version 1 of the trial rules.
"""

import base64
import json
from collections.abc import Mapping, Sequence
from typing import Any, Final

from ledger.core.decoders.v1 import transcript
from ledger.core.format import strictjson
from ledger.core.format.base import Model, sha256
from ledger.core.format.trial import Ended
from ledger.core.trials.task import Exit, File, Task, exited
from ledger.core.trials.v1.relay_runner import RUNNER

# Uploads land in the first folder in the server's own sandbox, and in the second on Daytona.
COMMAND: Final = "cd uploads 2>/dev/null || cd /opt/tf/uploads; python3 -I runner.py"
INSTRUCTIONS: Final = (
    "Call the exec tool exactly once, with no cwd and no env, and with exactly the command on the next line.\n"
    f"{COMMAND}\n"
    "Call nothing else, whatever it prints. Then answer DONE."
)
_EVENTS: Final = ("sandbox.created", "turn.created", "turn.update", "model.message", "tool.response", "turn.done")

Listing = Mapping[str, tuple[str, bool]]  # path: SHA-256, executable


class RelayError(ValueError):
    """The events do not show that the command ran as asked."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class _Exit(Model):
    name: str
    ended: Ended
    code: int | None
    output: str
    cut: bool


class _Reply(Model):
    sha256: dict[str, str]
    exits: list[_Exit]


def listing(files: Mapping[str, File]) -> Listing:
    return {path: (sha256(file.data), file.executable) for path, file in files.items()}


def uploads(files: Mapping[str, File], tasks: Sequence[Task]) -> dict[str, bytes]:
    """The hashes in `tasks.json` bind `files.json`, so a reader can check the uploads without the corpus."""
    return {"runner.py": RUNNER, "files.json": _json(_packed(files)), "tasks.json": _plan(listing(files), tasks)}


def _plan(files: Listing, tasks: Sequence[Task]) -> bytes:
    planned = [
        {"name": task.name, "argv": task.argv, "timeout": float(task.timeout), "overlay": _packed(task.overlay)}
        for task in tasks
    ]
    return _json({"files": dict(files), "tasks": planned})


def _packed(files: Mapping[str, File]) -> dict[str, tuple[str, bool]]:
    return {path: (base64.b64encode(file.data).decode(), file.executable) for path, file in files.items()}


def _json(value: Any) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def read(trace: bytes, files: Listing, tasks: Sequence[Task]) -> tuple[str | None, list[Exit]]:
    """Return the session's id and the exits that a conversation's log shows, or raise `RelayError`."""
    shown = transcript.read(trace)
    if shown.failure:
        raise RelayError(shown.failure.code, shown.failure.message)
    return shown.session_id, reduce(shown.events, files, tasks)


def reduce(events: Sequence[Any], files: Listing, tasks: Sequence[Task], command: str = COMMAND) -> list[Exit]:
    """Return one exit for each task, or raise `RelayError`."""
    try:
        code, text = _execution(_response(events, command))
        if code != 0:
            # `"success": true` says only that a shell ran. The runner did not, and so no task did.
            return [Exit("not_started", code, b"" if number else text.encode()) for number in range(len(tasks))]
        reply = _Reply.model_validate(strictjson.loads(text.encode()))
    except RelayError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError):
        raise RelayError("relay.malformed", "The relay's events or the runner's reply cannot be read.") from None
    expected = {"runner.py": sha256(RUNNER), "tasks.json": sha256(_plan(files, tasks))}
    if any(reply.sha256.get(name) != digest for name, digest in expected.items()):
        raise RelayError("relay.files_differ", "The files in the sandbox are not those that were sent.")
    if [end.name for end in reply.exits] != [task.name for task in tasks]:
        raise RelayError("relay.malformed", "The runner's reply does not cover the commands that were sent.")
    return [
        exited(end.code, end.output.encode(), end.cut)
        if end.ended == "exit" and end.code is not None
        else Exit(end.ended, None, end.output.encode(), end.cut)
        for end in reply.exits
    ]


def _response(events: Sequence[Any], command: str) -> str:
    """Return the answer to the one call that was allowed."""
    kinds = [event["type"] for event in events]
    if any(kind not in _EVENTS for kind in kinds) or kinds.count("turn.created") != 1:
        raise RelayError("relay.deviated", "The relay's session holds events that one command does not explain.")
    if kinds[-1] != "turn.done" or events[-1].get("state", {}).get("status", "done") != "done":
        raise RelayError("relay.unfinished", "The relay's turn did not run to its end.")
    calls = [(at, call) for at, event in enumerate(events) for call in event.get("tool_calls") or []]
    if len(calls) != 1:
        raise RelayError("relay.deviated", f"The relay's agent made {len(calls)} tool calls, and not exactly one.")
    asked, call = calls[0]
    tool = call["function"]["name"], call["tool_info"]["name"], call["tool_info"]["type"]
    arguments = strictjson.loads(call["function"]["arguments"].encode())
    arguments.pop("intent", None)  # a caption for people, which the model words as it likes
    if tool != ("exec", "exec", "truefoundry-system") or arguments != {"command": command}:
        raise RelayError("relay.deviated", "The relay's agent did not run exactly the command that it was given.")
    answers = [(at, event) for at, event in enumerate(events) if event["type"] == "tool.response"]
    if len(answers) != 1 or answers[0][0] < asked or answers[0][1].get("tool_call_id", call["id"]) != call["id"]:
        raise RelayError("relay.malformed", "The relay's events do not hold exactly one answer to the command.")
    content: str = answers[0][1]["content"]
    return content


def _execution(content: str) -> tuple[int, str]:
    answer = strictjson.loads(content.encode())
    if answer.get("success") is False or "error" in answer:
        raise RelayError("sandbox.failed", f"TrueForge could not run the command: {str(answer.get('error'))[:300]}")
    code, text = answer["response"]["exitCode"], answer["response"]["result"]
    if answer["success"] is not True or type(code) is not int or type(text) is not str:
        raise TypeError
    return code, text
