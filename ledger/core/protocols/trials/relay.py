"""The relay's protocol: three uploads, one fixed command, and a result that is read from the events alone.

Nothing that the model says counts.
"""

import base64
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Final

from ledger.core.format import strictjson
from ledger.core.format.base import Count, Model, sha256
from ledger.core.format.trial import Ended
from ledger.core.protocols.decoders import trueforge
from ledger.core.protocols.trials.relay_runner import RUNNER
from ledger.core.protocols.trials.tasks import Exit, File, Task, exited
from ledger.core.protocols.versions import NEWEST_TRIAL, TRIALS

# Uploads land in the first folder in the server's own sandbox, and in the second on Daytona.
COMMAND: Final = "cd uploads 2>/dev/null || cd /opt/tf/uploads; python3 -I runner.py"
_EVENTS: Final = ("sandbox.created", "turn.created", "turn.update", "model.message", "tool.response", "turn.done")

# Only their hashes are needed, to read the events of old trials.
_EARLIER_RUNNERS: Final = {
    1: "4d221f796d7d2cb79fb51e5c0e68d5642d114086bce8e97a91ee34bfa2ffa751",
    2: "fd6804e81bae9e0ee2e2a2091a98ed6b4c81d6f5cd88cbf9b0884024173ecbe0",
}

Listing = Mapping[str, tuple[str, bool]]  # path: SHA-256, executable


INSTRUCTIONS: Final = (
    'Call the exec tool exactly once, with the intent "Run the trial", no cwd and no env, and with exactly the '
    f"command on the next line.\n{COMMAND}\n"
    "Call nothing else, whatever it prints. Then answer DONE."
)


class RelayError(ValueError):
    """The events do not show that the command ran as asked."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class _PlainExit(Model):
    name: str
    ended: Ended
    code: int | None
    output: str
    cut: bool


class _ProjectExit(_PlainExit):
    in_setup: bool
    # A number stands for the same list as in the earlier exit of that index.
    tests: str | Count | None
    notes: list[str] = []


class _Reply(Model):
    sha256: dict[str, str]
    exits: list[dict[str, Any]]


def listing(files: Mapping[str, File]) -> Listing:
    return {path: (sha256(file.data), file.executable) for path, file in files.items()}


def runner(version: int) -> str:
    """Return the hash of the program that a version of the trial protocol uploads."""
    return _EARLIER_RUNNERS.get(TRIALS[version].relay) or sha256(RUNNER)


def uploads(files: Mapping[str, File], tasks: Sequence[Task]) -> dict[str, bytes]:
    """The hashes in `tasks.json` bind `files.json`, so a reader can check the uploads without the corpus."""
    packed = _json(_packed(files, links=True))
    return {"runner.py": RUNNER, "files.json": packed, "tasks.json": plan(NEWEST_TRIAL, listing(files), tasks)}


def plan(version: int, files: Listing, tasks: Sequence[Task]) -> bytes:
    project = TRIALS[version].whole_project
    planned = [
        {
            "name": task.name,
            "argv": task.argv,
            "timeout": float(task.timeout),
            "overlay": _packed(task.overlay, project),
        }
        | ({"cwd": task.cwd, "env": dict(task.env), "setup": task.setup, "report": task.report} if project else {})
        | ({"observed": task.observed} if TRIALS[version].examines else {})
        for task in tasks
    ]
    return _json({"files": dict(files), "tasks": planned})


def _packed(files: Mapping[str, File], links: bool) -> dict[str, list[object]]:
    return {
        path: [base64.b64encode(file.data).decode(), file.executable, *[file.link] * links]
        for path, file in files.items()
    }


def read(version: int, trace: bytes, files: Listing, tasks: Sequence[Task]) -> tuple[str | None, list[Exit]]:
    """Return the session's id and the exits that a conversation's log shows, or raise `RelayError`."""
    shown = trueforge.read_transcript(trace)
    if shown.failure:
        raise RelayError(shown.failure.code, shown.failure.message)
    return shown.session_id, exits(version, shown.events, files, tasks)


def exits(version: int, events: Sequence[Any], files: Listing, tasks: Sequence[Task]) -> list[Exit]:
    """Return one exit for each task, or raise `RelayError`."""
    try:
        return _exits(version, *_execution(_response(events, COMMAND)), files, tasks)
    except RelayError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError):
        raise RelayError("relay.malformed", "The relay's events or the runner's reply cannot be read.") from None


def _exits(version: int, code: int, text: str, files: Listing, tasks: Sequence[Task]) -> list[Exit]:
    protocol = TRIALS[version]
    # This is how the server reports that it ended the command at its own time limit.
    if protocol.relay > 1 and code == 1 and not text.strip(" \t\r\n"):
        return [Exit("timeout") for _ in tasks]
    if code != 0:  # `"success": true` says only that a shell ran. The runner did not, and so no task did.
        return [Exit("not_started", code, b"" if number else text.encode()) for number in range(len(tasks))]
    reply = _Reply.model_validate(strictjson.loads(text.encode()))
    ends = [(_ProjectExit if protocol.whole_project else _PlainExit).model_validate(end) for end in reply.exits]
    expected = {"runner.py": runner(version), "tasks.json": sha256(plan(version, files, tasks))}
    if any(reply.sha256.get(name) != digest for name, digest in expected.items()):
        raise RelayError("relay.files_differ", "The files in the sandbox are not those that were sent.")
    if [end.name for end in ends] != [task.name for task in tasks]:
        raise RelayError("relay.malformed", "The runner's reply does not cover the commands that were sent.")
    found: list[Exit] = []
    for end in ends:
        one = exited(end.code) if end.ended == "exit" and end.code is not None else Exit(end.ended)
        if isinstance(end, _ProjectExit):
            listed = end.tests.encode() if isinstance(end.tests, str) else None
            listed = found[end.tests].tests if type(end.tests) is int else listed
            one = replace(one, in_setup=end.in_setup, tests=listed, notes=tuple(end.notes))
        found.append(replace(one, output=end.output.encode(), cut=end.cut))
    return found


def _json(value: Any) -> bytes:
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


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
