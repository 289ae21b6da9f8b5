"""`Ledger`: every command as a method. Each loads its action when called, to keep start-up short."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TypedDict, Unpack

from ledger.actions.arguments import StrPath, raw_answer, several
from ledger.format.errors import UsageError
from ledger.store import files
from ledger.store.place import Place, existing_folder, find_root, no_ledger

if TYPE_CHECKING:
    from datetime import date

    from ledger.actions.attempt import Witnesses
    from ledger.actions.driven import Begun, Run
    from ledger.actions.export import Exported
    from ledger.actions.keys import KeyListing, KeysChanged
    from ledger.actions.proposal import Applied, Approved
    from ledger.actions.results import CheckResult, FreezeResult, Recorded, Recovery, RunResult
    from ledger.actions.reveal import Revealed
    from ledger.actions.site import Reported
    from ledger.actions.stamp import Stamped
    from ledger.actions.writer import Writer
    from ledger.audit.summary import Verification
    from ledger.format.runtime import AgentSpec
    from ledger.store.publish import Remote
    from ledger.views.details import Shown
    from ledger.views.rows import Log


class Trust(TypedDict, total=False):
    """What a reader brings: hashes that must be present, and files of keys and certificates that they trust."""

    pins: Iterable[str]
    signers: Iterable[StrPath]
    reviewers: Iterable[StrPath]
    timestamp_roots: StrPath | None


def optional_path(path: StrPath | None) -> Path | None:
    return None if path is None else Path(path)


def witnesses(publish: str | Remote | None, timestamp: str | None) -> Witnesses:
    from ledger.actions.attempt import Witnesses
    from ledger.store.publish import Remote

    return Witnesses(Remote(publish) if isinstance(publish, str) else publish, timestamp)


class Ledger:
    """A ledger's folder, and the key to sign with: `key`, else `LEDGER_KEY`, else the one in the user's config folder.

    A wrong call raises `UsageError`, and trouble with the machine raises `RecordingError`. A run that fails raises
    nothing: look at its result's `outcome`. Warnings go to the logger named "ledger".
    """

    def __init__(self, root: StrPath, *, key: StrPath | None = None) -> None:
        """Take `root` as it is. `open` looks for a ledger."""
        self.root = existing_folder(root)
        self.key = optional_path(key)

    def __repr__(self) -> str:
        return f"Ledger({str(self.root)!r})"

    @classmethod
    def open(cls, folder: StrPath = ".", *, key: StrPath | None = None) -> Ledger:
        """Find the ledger in `folder` or above it."""
        start = existing_folder(folder)
        if (root := find_root(start)) is None:
            raise no_ledger(start)
        return cls(root, key=key)

    @classmethod
    def init(cls, folder: StrPath = ".", *, key: StrPath | None = None) -> Ledger:
        """Start a ledger in a folder of a git repository."""
        from ledger.actions.init import init

        init(Path(folder), optional_path(key))
        return cls(folder, key=key)

    @property
    def _place(self) -> Place:
        # One for each call: a place knows whether it holds the lock, so threads must not share one.
        return Place.of(self.root)

    def _writer(self, *, outsider: bool = False) -> Writer:
        """Check the key, then finish whatever an earlier command left."""
        from ledger.actions.attempt import settle
        from ledger.actions.writer import Writer

        writer = Writer(self._place, self.key, outsider=outsider)
        if not outsider:
            settle(writer)
        return writer

    def freeze(
        self,
        draft: StrPath,
        *,
        corpus: StrPath | None = None,
        manifest: StrPath | None = None,
        sealed: bool = False,
        remap: Sequence[str] = (),
        sandbox: str = "bubblewrap",
        toolchain: Sequence[StrPath] = (),
        timestamp: str | None = None,
    ) -> FreezeResult:
        """Sign and commit a draft with its corpus. `sandbox` and `toolchain` are for trying the draft's probes."""
        from ledger.actions.freeze import freeze
        from ledger.actions.whereabouts import given

        return freeze(
            self._writer(),
            given(self.root, draft),
            corpus=self._input(corpus),
            manifest=self._input(manifest),
            sealed=sealed,
            remap=several(remap),
            sandbox=sandbox,
            toolchain=[Path(folder) for folder in several(toolchain)],
            timestamp=timestamp,
        )

    def _input(self, path: StrPath | None) -> Path | None:
        from ledger.actions.whereabouts import given

        return None if path is None else given(self.root, path)

    def check(
        self, answer: bytes | str, prior: StrPath, *, corpus: StrPath | None = None, manifest: StrPath | None = None
    ) -> CheckResult:
        """Hold a raw answer to the rules of a draft or a frozen prior. Nothing is recorded."""
        from ledger.actions.check import check

        return check(answer, prior, corpus=corpus, manifest=manifest, folder=self.root)

    def prompt(self, prior: StrPath) -> str:
        """Return a prior's frozen prompt."""
        from ledger.actions.shelf import Shelf

        shelf = Shelf(self.root)
        return shelf.open_prior(shelf.find_prior(os.fspath(prior))).prompt.decode()

    def execute(
        self,
        prior: StrPath,
        command: Sequence[StrPath] = (),
        *,
        agent: str | AgentSpec | None = None,
        base_url: str | None = None,
        timeout: float | None = None,
        sessions: Sequence[str] = (),
        corpus: StrPath | None = None,
        in_corpus: bool = False,
        publish: str | Remote | None = None,
        timestamp: str | None = None,
    ) -> RunResult:
        """Launch an agent and record it, as `ledger run` does."""
        from ledger.actions.execute import Request, execute
        from ledger.format.runtime import AgentSpec

        if isinstance(command, str):
            raise UsageError("agent.command", 'Give the command as a list of words, such as ["python3", "agent.py"].')
        request = Request(
            [os.fspath(word) for word in command],
            agent if isinstance(agent, AgentSpec) else AgentSpec(kind=agent),
            base_url,
            timeout,
            several(sessions),
            self._input(corpus),
            in_corpus,
            witnesses(publish, timestamp),
        )
        return execute(self._writer(), os.fspath(prior), request, redeliver=True)

    def run(
        self,
        prior: StrPath,
        *,
        sessions: Sequence[str] = (),
        corpus: StrPath | None = None,
        publish: str | Remote | None = None,
        timestamp: str | None = None,
    ) -> Run:
        """Record an agent that you drive yourself: `with ledger.run("name") as run: run.answer(ask(run.prompt))`."""
        from ledger.actions.driven import Run

        return Run(
            self._writer(), os.fspath(prior), several(sessions), self._input(corpus), witnesses(publish, timestamp)
        )

    def begin(
        self,
        prior: StrPath,
        *,
        sessions: Sequence[str] = (),
        corpus: StrPath | None = None,
        publish: str | Remote | None = None,
        timestamp: str | None = None,
    ) -> Begun:
        """Commit a start that another process may finish. Raises `Refused` if the prompt may not be sent."""
        from ledger.actions.driven import begin

        return begin(
            self._writer(), os.fspath(prior), several(sessions), self._input(corpus), witnesses(publish, timestamp)
        )

    def finish(
        self,
        run: str,
        response: bytes | str | None = None,
        *,
        failed: str | None = None,
        sessions: Sequence[str] = (),
        publish: str | Remote | None = None,
        timestamp: str | None = None,
    ) -> RunResult:
        """Close a begun run with the agent's raw answer, or with why it `failed` and whatever it did answer."""
        from ledger.actions.driven import finish

        raw = None if response is None else raw_answer(response)
        return finish(self._writer(), run, raw, failed, several(sessions), witnesses(publish, timestamp))

    def verify(
        self,
        *,
        require: Iterable[str] = (),
        schemas: bool = False,
        replay: str | None = None,
        toolchain: Iterable[StrPath] = (),
        **trust: Unpack[Trust],
    ) -> Verification:
        """Check the whole ledger. It needs no key, and writes nothing."""
        from ledger.actions.verify import verify

        return verify(self.root, require=require, schemas=schemas, replay=replay, toolchain=toolchain, **trust)

    def log(
        self,
        *,
        prior: Iterable[str] = (),
        outcome: Iterable[str] = (),
        path: Iterable[StrPath] = (),
        since: str | date | None = None,
        until: str | date | None = None,
        limit: int | None = None,
        **trust: Unpack[Trust],
    ) -> Log:
        """List the runs, with the verifier's result."""
        from ledger.actions.read import log

        return log(self.root, prior=prior, outcome=outcome, path=path, since=since, until=until, limit=limit, **trust)

    def show(self, run: str = "latest", finding: str | None = None, **trust: Unpack[Trust]) -> Shown:
        """Describe one run, or one finding of it."""
        from ledger.actions.read import show

        return show(self.root, run, finding, **trust)

    def report(self, out: StrPath, *, title: str | None = None, **trust: Unpack[Trust]) -> Reported:
        """Write a static site."""
        from ledger.actions.read import report

        return report(self.root, out, title=title, **trust)

    def export(
        self,
        format: str,
        out: StrPath | BinaryIO,
        *,
        run: str | None = None,
        finding: str | None = None,
        prior: str | None = None,
        **trust: Unpack[Trust],
    ) -> Exported:
        """Write the ledger, or a part of it, in another tool's format."""
        from ledger.actions.export import export

        return export(self.root, format, out, run=run, finding=finding, prior=prior, key=self.key, **trust)

    def recover(self, runs: Sequence[str] = (), *, source: str | None = None) -> Recovery:
        """Commit what was in flight, restore what history holds, and close dead runs and those named."""
        from ledger.actions.recover import recover

        return recover(self._place, self.key, several(runs), source)

    def publish(self, remote: str | Remote) -> str:
        """Push the committed records, and return the remote branch's commit."""
        from ledger.store.publish import Remote, publish

        with files.disk_errors():
            return publish(self._place, Remote(remote) if isinstance(remote, str) else remote)

    def reveal(self, prior: StrPath) -> Revealed:
        """Publish the material of a sealed prior and its runs."""
        from ledger.actions.reveal import reveal

        return reveal(self._writer(), os.fspath(prior))

    def withdraw(self, file: StrPath, because: str) -> Recorded:
        """Sign the removal of an evidence file."""
        from ledger.actions.withdraw import withdraw

        return withdraw(self._writer(), Path(file), because)

    def trial(
        self,
        run: str,
        finding: str | None = None,
        *,
        sandbox: str = "bubblewrap",
        toolchain: Sequence[StrPath] = (),
        reproducer: str | None = None,
        attach: Sequence[StrPath] = (),
        timeout: float | None = None,
        corpus: StrPath | None = None,
        image: str | None = None,
        model: str | None = None,
        base_url: str | None = None,
        publish: str | Remote | None = None,
        timestamp: str | None = None,
    ) -> list[RunResult]:
        """Try one finding in a sandbox, or each admitted one. A result is in `receipt.trial`."""
        from ledger.actions.trial import Request, try_findings
        from ledger.actions.trial_setup import Setup

        setup = Setup(sandbox, [Path(path) for path in several(toolchain)], image=image, base_url=base_url, model=model)
        attached = [Path(path) for path in several(attach)]
        request = Request(setup, reproducer, attached, timeout, self._input(corpus), witnesses(publish, timestamp))
        return list(try_findings(self._writer(), run, finding, request, redeliver=True))

    def review(
        self, run: str, finding: str, verdict: str, because: str, *, reclassified_as: str | None = None
    ) -> Recorded:
        """Sign a verdict on a finding. Any key may, but an operator's key cannot uphold."""
        from ledger.actions.review import review

        return review(self._writer(outsider=True), run, finding, verdict, because, reclassified_as)

    def approve(self, run: str, finding: str | None = None) -> Approved:
        """Sign the exact patch that a `demonstrated` trial proposed."""
        from ledger.actions.proposal import approve

        return approve(self._writer(), run, finding)

    def apply(self, run: str, finding: str | None = None, *, corpus: StrPath | None = None) -> Applied:
        """Write an approved patch into the corpus, if its target is unchanged."""
        from ledger.actions.proposal import apply

        return apply(self._place, run, finding, self._input(corpus))

    def keys(self) -> KeyListing:
        """List the ledger's keys, and say which one is yours."""
        from ledger.actions.keys import show

        return show(self.root, self.key)

    def add_key(self, public_key: StrPath, *, root: bool = False) -> KeysChanged:
        """List a run key, or a root key, given as a file or as an `ssh-ed25519 …` line."""
        from ledger.actions.keys import add

        return add(self._writer(outsider=True), public_key, root=root)

    def remove_key(self, public_key: StrPath, *, accept: Sequence[str] = ()) -> KeysChanged:
        """Remove a key, or `accept` more of a removed key's records."""
        from ledger.actions.keys import remove

        return remove(self._writer(outsider=True), public_key, accept=several(accept))

    def join_keys(self) -> KeysChanged:
        """End a fork of the key changes."""
        from ledger.actions.keys import join

        return join(self._writer(outsider=True))

    def stamp(self, url: str) -> Stamped:
        """Have an RFC 3161 authority date every committed record."""
        from ledger.actions.stamp import stamp

        return stamp(self._writer(), url)
