"""What each runtime prints, for stand-ins to replay. No real claude, codex or gemini is ever run.

The shapes are from the type declarations of @anthropic-ai/claude-agent-sdk 0.3.358, @openai/codex-sdk 0.169.0 and
@google/gemini-cli-core 0.61.0.
"""

import json

SOURCE = """\
def load(rows):
    for row in rows:
        try:
            yield int(row)
        except ValueError:
            continue
"""
FINDING = {
    "condition": "a row that cannot be parsed is dropped",
    "path": "load.py",
    "exact_bytes": "except ValueError:",
    "why_it_matters": "The caller cannot tell that a row was lost.",
    "evidence": ["The handler only continues."],
    "novelty": "CONFIRMS_KNOWN",
    "known_condition_id": "K1",
    "confidence_basis": "The handler has no other statement, and nothing counts the rows.",
    "not_established": ["Whether real input has such rows."],
    "repair": None,
}
ANSWER = {"schema": "judgment_response/v1", "findings": [FINDING]}
TEXT = json.dumps(ANSWER)
EMPTY = json.dumps({"schema": "judgment_response/v1", "findings": []})
PROMPT_TOKENS = 4000  # enough for a small prompt, which would otherwise seem to have been cut
SESSION = "5f0c1c9e-7d53-4a52-9a53-0d6a3f1b2c44"


def lines(*events):
    return b"".join(json.dumps(event, separators=(",", ":")).encode() + b"\n" for event in events)


class Claude:
    init = {"type": "system", "subtype": "init", "session_id": SESSION, "model": "m-1", "tools": ["Read"]}

    @staticmethod
    def says(message_id, *blocks, parent=None):
        message = {"id": message_id, "role": "assistant", "model": "m-1", "content": list(blocks)}
        return {"type": "assistant", "message": message, "parent_tool_use_id": parent, "session_id": SESSION}

    @staticmethod
    def use(call_id, name, arguments):
        return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}

    @staticmethod
    def gets(call_id, is_error=False, content="ok"):
        block = {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": is_error}
        return {"type": "user", "message": {"role": "user", "content": [block]}, "session_id": SESSION}

    @staticmethod
    def result(**fields):
        return {
            "type": "result",
            "subtype": "success",
            "is_error": False,
            "num_turns": 3,
            "result": "",
            "stop_reason": "end_turn",
            "total_cost_usd": 0.25,
            "usage": {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 20},
            "modelUsage": {"m-1": {"inputTokens": 60, "outputTokens": 20}},
            "permission_denials": [],
            "session_id": SESSION,
        } | fields

    @classmethod
    def work(cls):
        return [
            cls.init,
            cls.says("msg_1", {"type": "text", "text": "I will read it."}),
            cls.says("msg_1", cls.use("toolu_1", "Read", {"file_path": "load.py"})),
            cls.gets("toolu_1"),
            cls.says("msg_2", cls.use("toolu_2", "StructuredOutput", ANSWER)),
            cls.gets("toolu_2"),
        ]

    @classmethod
    def success(cls):
        return [*cls.work(), cls.result(structured_output=ANSWER)]


class Codex:
    start = [{"type": "thread.started", "thread_id": SESSION}, {"type": "turn.started"}]
    end = {"type": "turn.completed", "usage": {"input_tokens": 100, "cached_input_tokens": 40, "output_tokens": 20}}

    @staticmethod
    def item(item_id, kind, stage="completed", **fields):
        return {"type": f"item.{stage}", "item": {"id": item_id, "type": kind, **fields}}

    @classmethod
    def work(cls):
        ran = {"command": "cat load.py", "aggregated_output": ""}
        return [
            *cls.start,
            cls.item("item_0", "reasoning", text="Thinking."),
            cls.item("item_1", "agent_message", text=EMPTY),  # a schema constrains the commentary too
            cls.item("item_2", "command_execution", "started", **ran, status="in_progress"),
            cls.item("item_2", "command_execution", **ran, exit_code=0, status="completed"),
            cls.item("item_3", "agent_message", text=TEXT),
        ]

    @classmethod
    def success(cls):
        return [*cls.work(), cls.end]


class Gemini:
    @staticmethod
    def event(kind, **fields):
        return {"type": kind, "timestamp": "2026-01-01T00:00:00.000Z", **fields}

    @classmethod
    def work(cls):
        return [
            cls.event("init", session_id=SESSION, model="auto"),
            cls.event("message", role="user", content=EMPTY),
            cls.event("message", role="assistant", content=f"So far: {EMPTY}", delta=True),
            cls.event("tool_use", tool_name="read_file", tool_id="read-1", parameters={"file_path": "load.py"}),
            cls.event("tool_result", tool_id="read-1", status="success", output=""),
            cls.event("message", role="assistant", content=TEXT[:50], delta=True),
            cls.event("message", role="assistant", content=TEXT[50:], delta=True),
        ]

    @classmethod
    def result(cls, status="success", tool_calls=1, **fields):
        stats = {"input_tokens": 100, "output_tokens": 20, "tool_calls": tool_calls, "models": {"m-1": {}}}
        return cls.event("result", status=status, stats=stats, **fields)

    @classmethod
    def success(cls):
        return [*cls.work(), cls.result()]

    @staticmethod
    def summary(**fields):
        stats = {
            "models": {"m-1": {"tokens": {"prompt": 100, "candidates": 20}}},
            "tools": {"totalCalls": 2, "byName": {"read_file": {"count": 2}}},
        }
        return json.dumps({"session_id": SESSION, "response": TEXT, "stats": stats} | fields, indent=2).encode()


def completion(content=TEXT, finish_reason="stop", **message):
    return {
        "id": SESSION,
        "object": "chat.completion",
        "model": "m-1",
        "choices": [
            {"index": 0, "finish_reason": finish_reason, "message": {"role": "assistant", "content": content} | message}
        ],
        "usage": {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": 20, "total_tokens": PROMPT_TOKENS + 20},
    }
