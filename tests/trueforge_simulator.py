"""A stand-in for a TrueForge 0.1.4 server, checked against recordings in `runtimes/test_simulator.py`.

    with Simulator([call("exec", '{"command": "true"}', "ok"), say("done")]) as server:
        ...  # server.url, server.requests, server.inputs, server.sessions

A script lists what the model does, or is a function from the user message's content to such a list.
"""

import base64
import copy
import itertools
import json
from urllib.parse import parse_qs, urlsplit

from tests.loopback import Server

NOW = "2026-01-01T00:00:00.000Z"
HANG = {"hang": True}
DEFAULTS = {
    "iteration_limit": 100,
    "sandbox": {"enabled": False, "file_downloads": True},
    "dynamic_sub_agents": {"enabled": True},
    "context_management": {"compaction": {"enabled": True}, "large_tool_response": {"enabled": True}},
    "generative_ui": {"enabled": True},
    "ask_user_questions": {"enabled": True},
}
SPEC_KEYS = ("model", "instructions", "messages", "mcp_servers", "response_format", "skills")


def say(content, finish_reason="stop", **fields):
    return {"message": {"content": content, "finish_reason": finish_reason, **fields}}


def call(name, arguments="{}", response="{}"):
    return {"call": name, "arguments": arguments, "response": response}


def fail(message):
    return {"error": message}


def uploads(content):
    """Map the name of each file in a user message to its bytes."""
    return {p["name"]: base64.b64decode(p["data"].partition(",")[2]) for p in content if p["type"] == "file"}


def _filled(defaults, given):
    return {
        key: _filled(value, given.get(key, {})) if isinstance(value, dict) else given.get(key, value)
        for key, value in defaults.items()
    }


def _resolved(spec):
    return {key: spec[key] for key in SPEC_KEYS if key in spec} | {"config": _filled(DEFAULTS, spec.get("config", {}))}


def _error(status, message):
    return status, {"error": {"message": message}}


class Simulator(Server):
    """The hooks make it misbehave. `on_create` and `on_turn` edit the stored spec, and `on_events` the turn's events,
    in place. `intercept` may answer a request instead of the server."""

    def __init__(self, script=(), *, page=100, on_create=None, on_turn=None, on_events=None, intercept=None):
        super().__init__()
        self.script, self.page = script, page
        self.on_create, self.on_turn, self.on_events, self.intercept = on_create, on_turn, on_events, intercept
        self.models = ["scripted/m1"]
        self.sessions, self.turns, self.events = {}, {}, {}
        self.inputs = []  # the content of each user message that arrived
        self._ids = (f"01sim{number:021d}" for number in itertools.count())

    def handle(self, request):
        if self.intercept and (answer := self.intercept(request)):
            return answer
        url = urlsplit(request.path)
        if not url.path.startswith("/api/v1/sessions"):
            return _error(404, "Not found")
        name, *rest = url.path.split("/")[4:] or [None]
        if name is None:
            return self._create(copy.deepcopy(request.body["agent"]["spec"]))
        if request.method == "DELETE":
            self.sessions.pop(name, None)
            return 204, b""
        if name not in self.sessions:
            return _error(404, f"Session not found: {name}")
        session = self.sessions[name]
        match request.method, rest:
            case "GET", []:
                return 200, {"data": session}
            case "PATCH", []:
                session["agent"]["spec"] = _resolved(request.body["agent"]["spec"])
                return 200, {"data": session}
            case "POST", ["cancel"]:
                for turn in self._turns_of(session):
                    if turn["state"]["status"] == "running":
                        self._end(turn, {"status": "cancelled", "reason": "client-cancelled"})
                return 200, {}
            case "POST", ["turns"]:
                return 200, {"data": self._turn(session, request.body["input"])}
            case "GET", ["turns", turn]:
                return 200, {"data": self.turns[turn]}
            case "GET", ["turns", turn, "events"]:
                return self._page(self.events[turn], parse_qs(url.query))
        return _error(404, "Not found")

    def _turns_of(self, session):
        return [turn for turn in self.turns.values() if turn["session_id"] == session["id"]]

    def _create(self, spec):
        if spec["model"]["name"] not in self.models:
            return _error(422, f'Unknown model "{spec["model"]["name"]}"')
        spec = _resolved(spec)
        if self.on_create:
            self.on_create(spec)
        session = {"id": next(self._ids), "agent": {"type": "inline", "spec": spec}, "title": None}
        session |= {"created_by": "trueforge-default", "created_at": NOW, "updated_at": NOW}
        self.sessions[session["id"]] = session
        return 201, {"data": session}

    def _turn(self, session, given):
        content, spec = given[0]["content"], session["agent"]["spec"]
        self.inputs.append(content)
        if isinstance(content, str):
            session["title"] = session["title"] or content[:50]
        earlier = self._turns_of(session)
        shared = {"previous_turn_id": earlier[-1]["id"] if earlier else None, "input": given}
        shared["state"] = {"status": "running"}
        turn = {"id": f"{next(self._ids)}.local", "session_id": session["id"], "created_at": NOW, **shared}
        self.turns[turn["id"]], self.events[turn["id"]] = turn, []
        accepted = dict(turn)
        if spec["config"]["sandbox"]["enabled"]:
            self._emit(turn, "sandbox.created", None, sandbox_id=f"v1:local:sandboxes/{session['id']}")
        self._emit(turn, "turn.created", None, turn_id=turn["id"], **shared)
        if state := self._play(turn, spec, self.script(content) if callable(self.script) else self.script):
            self._end(turn, state)
        if self.on_turn:
            self.on_turn(spec)
        if self.on_events:
            self.on_events(self.events[turn["id"]])
        return accepted

    def _play(self, turn, spec, script):
        limit = spec["config"]["iteration_limit"]
        system = {"get_current_datetime", *(["exec"] if spec["config"]["sandbox"]["enabled"] else [])}
        usage = {"input_tokens": 10, "output_tokens": 5}
        for number, step in enumerate(script, 1):
            if number > limit:
                return {"status": "error", "message": f"You have reached iteration limit of {limit}"}
            if "hang" in step:
                return None
            if "error" in step:
                return {"status": "error", "message": step["error"]}
            if "message" in step:
                message = self._emit(turn, "model.message", "main", **{"usage": usage, **step["message"]})
                if message["finish_reason"] == "length":
                    return {"status": "error", "message": "max_tokens breached"}
                return {"status": "done", "output": dict(message), "required_actions": []}
            name, unknown = step["call"], {"type": "mcp", "server_id": "unknown", "server_name": "unknown"}
            made = {"id": f"call_{number}", "type": "function"}
            made["function"] = {"name": name, "arguments": step["arguments"]}
            made["tool_info"] = {"name": name} | ({"type": "truefoundry-system"} if name in system else unknown)
            self._emit(turn, "model.message", "main", tool_calls=[made], finish_reason="tool_calls", usage=usage)
            self._emit(turn, "tool.response", "main", tool_call_id=made["id"], content=step["response"])
        raise AssertionError("the script ended without a last message")

    def _end(self, turn, state):
        messages = sum(event["type"] == "model.message" for event in self.events[turn["id"]])
        metrics = {"total_input_tokens": 10 * messages, "total_output_tokens": 5 * messages}
        turn["state"] = state | {"completed_at": NOW, "metrics": metrics | {"total_tokens": 15 * messages}}
        self._emit(turn, "turn.done", None, state=copy.deepcopy(turn["state"]))

    def _emit(self, turn, kind, thread, **fields):
        event = {"type": kind, "id": next(self._ids), "created_at": NOW, "thread_id": thread, **fields}
        self.events[turn["id"]].append(event)
        return event

    def _page(self, events, query):
        def token(offset):
            return base64.b64encode(b'{"offset":%d}' % offset).decode()

        limit = int(query.get("limit", [100])[0])
        if limit > 100:
            return _error(400, "limit is too big")
        limit = min(limit, self.page)
        offset = json.loads(base64.b64decode(query["page_token"][0]))["offset"] if "page_token" in query else 0
        pagination = {"limit": limit}
        if offset + limit < len(events):
            pagination["next_page_token"] = token(offset + limit)
        if offset:
            pagination["previous_page_token"] = token(max(0, offset - limit))
        return 200, {"data": events[offset : offset + limit], "pagination": pagination}
