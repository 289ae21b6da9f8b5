"""Servers that cut the prompt or refuse the schema, played by a loopback stand-in."""

import pytest

from tests.agents.jobs import Replies
from tests.agents.recording import freeze, gaps, record, verdict
from tests.agents.streams import EMPTY, completion

AGENT = {"kind": "openai", "model": "m"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("usage", "expected", "doubted"),
    [
        ({"prompt_tokens": 4096}, "runtime.prompt_truncated runtime", True),
        ({"prompt_tokens": 15_000}, "no_findings", True),
        ({"prompt_tokens": 30_000}, "no_findings", False),
        ({"prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 30_000}}, "no_findings", False),
        ({"prompt_tokens": 0}, "no_findings", True),
        (None, "no_findings", True),
    ],
)
def test_the_tokens_must_account_for_the_prompt(usage, expected, doubted, repo):
    repo.write("src/rates.py", "".join(f"def rate_{n}(km):\n    return km * {n}\n" for n in range(2000)))
    freeze(repo, AGENT)
    with Replies((200, completion(EMPTY) | {"usage": usage})) as server:
        receipt, _ = record(repo, "--base-url", server.url)
    assert (verdict(receipt), "whole_prompt" in gaps(receipt)) == (expected, doubted)


REFUSED = (400, {"error": {"message": "This response_format type is unavailable now"}})


@pytest.mark.parametrize(
    ("replies", "formats", "expected"),
    [
        ([REFUSED, (200, completion())], ["json_schema", "json_object"], "admitted"),
        ([REFUSED, REFUSED, (200, completion())], ["json_schema", "json_object", None], "admitted"),
        ([REFUSED], ["json_schema", "json_object", None], "runtime.http_error operator"),
        ([(400, {"error": "no such model"})], ["json_schema"], "runtime.http_error operator"),
    ],
)
def test_a_refused_response_format_is_loosened(replies, formats, expected, repo):
    freeze(repo, AGENT)
    with Replies(*replies) as server:
        receipt, _ = record(repo, "--base-url", server.url)
    assert [request.body.get("response_format", {}).get("type") for request in server.requests] == formats
    assert (verdict(receipt), len(receipt["runtime"]["retries"])) == (expected, len(formats) - 1)
