"""Launch and decode without a ledger."""

import os
from dataclasses import replace
from pathlib import Path

from ledger import agents
from ledger.agents import base
from ledger.core.format.prior import Frozen, Manifest, Settings
from ledger.core.format.runtime import AgentPlan, AgentSpec
from ledger.core.protocols import decoders
from ledger.core.protocols.versions import NEWEST_DECODER
from tests.loopback import Server

FROZEN = Frozen([], Settings(), Manifest(files=[]), lambda file: b"")
WORKSPACE = replace(FROZEN, settings=Settings(presentation="workspace"))
SCHEMA = {"type": "object", "properties": {"findings": {"type": "array", "items": {"type": "string"}}}}


def job(command=(), *, spec=None, url=None, prompt=b"the prompt", timeout=20, env=None, output=None, stderr=None):
    return base.Job(
        spec=spec or AgentSpec(kind="command"),
        command=list(command),
        base_url=url,
        prompt=prompt,
        schema=SCHEMA,
        schema_file=Path("unused"),
        cwd=Path.cwd(),
        env={"PATH": os.environ["PATH"]} | (env or {}),
        timeout=timeout,
        output=output or (lambda _: None),
        stderr=stderr or (lambda _: None),
    )


def start(job):
    return agents.of(job.spec).launch(job)


def launch(command=(), **options):
    """Return the ending and the output."""
    chunks = []
    ending = start(job(command, output=chunks.append, **options))
    return ending, b"".join(chunks)


def decode(kind, output, exit_code=0, decoder=NEWEST_DECODER, **settings):
    plan = AgentPlan(spec=AgentSpec(kind=kind, **settings), decoder=decoder)
    return decoders.decode(plan, output, exit_code, FROZEN)


class Replies(Server):
    """A chat-completions server that gives these replies in order, and then the last again."""

    def __init__(self, *replies):
        super().__init__()
        self.replies = replies

    def handle(self, request):
        return self.replies[min(len(self.requests), len(self.replies)) - 1]
