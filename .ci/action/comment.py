"""Keeping one comment on a pull request up to date."""

import os
from collections.abc import Iterator
from itertools import count
from typing import Any
from urllib.parse import quote

import httpx
from job import Stop

# The job's token writes under this name, which no person can have.
_AUTHOR = "github-actions[bot]"


def keep_up_to_date(token: str, request: dict[str, Any], name: str, text: str) -> None:
    marker, number = f"<!-- evidence-ledger: {quote(name, safe='')} -->\n", request["number"]
    with httpx.Client(
        base_url=f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/",
        headers={"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"},
        timeout=30,
        event_hooks={"response": [httpx.Response.raise_for_status]},
    ) as api:
        try:
            if api.get(f"pulls/{number}").json()["head"]["sha"] != request["head"]["sha"]:
                return  # the job of a newer push has the say, whichever ends last
            own = [it["id"] for it in _comments(api, number) if _is_own(it, marker)]
            if own:
                api.patch(f"issues/comments/{own[0]}", json={"body": marker + text})
            else:
                api.post(f"issues/{number}/comments", json={"body": marker + text})
            for id in own[1:]:  # two jobs each found none
                api.delete(f"issues/comments/{id}")
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            cure = " Grant `pull-requests: write`, or set `comment: false`." * (status in (403, 404))
            raise Stop(f"The comment could not be written: GitHub answered {status}.{cure}") from None
        except (httpx.HTTPError, ValueError) as error:
            raise Stop(f"The comment could not be written: {type(error).__name__}.") from None


def _comments(api: httpx.Client, number: int) -> Iterator[dict[str, Any]]:
    for page in count(1):
        reply = api.get(f"issues/{number}/comments", params={"per_page": 100, "page": page})
        yield from reply.json()
        if "next" not in reply.links:
            return


def _is_own(comment: dict[str, Any], marker: str) -> bool:
    return (comment.get("user") or {}).get("login") == _AUTHOR and (comment.get("body") or "").startswith(marker)
