"""Servers that cut the prompt, refuse the schema or answer as gateways do, played by a loopback stand-in."""

import pytest

from ledger.core.format.runtime import AgentSpec
from ledger.core.protocols.versions import NEWEST_DECODER
from tests.agents.jobs import Replies, decode, launch
from tests.agents.recording import freeze, gaps, record, verdict
from tests.agents.streams import EMPTY, PROMPT_TOKENS, completion

AGENT = {"kind": "openai", "model": "m"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("usage", "expected", "doubted"),
    [
        ({"prompt_tokens": 4096}, "runtime.prompt_truncated runtime", True),
        ({"prompt_tokens": 15_000}, "no_findings", True),
        ({"prompt_tokens": 30_000}, "no_findings", False),
        ({"prompt_tokens": 32_768}, "no_findings", True),
        ({"prompt_tokens": 32_770}, "no_findings", True),
        ({"prompt_tokens": 32_773}, "no_findings", False),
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


@pytest.mark.slow
@pytest.mark.parametrize(("share", "expected"), [(1, "no_findings"), (0.5, "runtime.prompt_truncated runtime")])
def test_a_prompt_cut_to_half_is_told_from_one_that_is_deeply_indented(share, expected, repo):
    repo.write("src/deep.py", "".join(f"{' ' * 40}something_lengthy(argument_{n % 7})\n" for n in range(1000)))
    freeze(repo, AGENT)
    with Replies((200, completion(EMPTY) | {"usage": {"prompt_tokens": int(9000 * share)}})) as server:
        receipt, _ = record(repo, "--base-url", server.url)
    assert (verdict(receipt), "whole_prompt" in gaps(receipt)) == (expected, share < 1)


def heard(*replies, decoder=NEWEST_DECODER):
    with Replies(*replies) as server:
        _, output = launch(spec=AgentSpec(**AGENT), url=server.url)
    return decode("openai", output, None, decoder, model="m")


def test_a_gateways_cost_is_kept_and_a_408_is_retried():
    paid = completion() | {"usage": {"prompt_tokens": PROMPT_TOKENS, "cost": 0.0125}}
    decoded = heard((408, {}, {"Retry-After": "0"}), (200, paid))
    assert (decoded.failure, decoded.report.usage.cost_usd) == (None, 0.0125)
    assert [retry.status for retry in decoded.report.retries] == [408]
    assert heard((200, paid), decoder=2).report.usage.cost_usd is None


@pytest.mark.parametrize(
    ("error", "code", "words"),
    [
        ({"message": "Provider returned error", "metadata": {"raw": "no credit"}}, "runtime.http_error", "no credit"),
        ({"code": "content_filter", "message": "Filtered."}, "agent.refusal", "Filtered."),
        ({"code": "context_length_exceeded", "message": "Too much."}, "runtime.context_exceeded", "part_bytes"),
        ({"message": "-", "metadata": {"raw": "prompt is too long"}}, "runtime.context_exceeded", "--parts"),
    ],
)
def test_an_error_is_named_for_its_cause(error, code, words):
    failure = heard((400, {"error": error})).failure
    assert failure.code == code and words in failure.message
    assert heard((400, {"error": error}), decoder=2).failure.code == "runtime.http_error"
