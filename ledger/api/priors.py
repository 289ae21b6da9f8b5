"""Freezing drafts, and using priors without a run."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ledger.api.base import Base
from ledger.arguments import StrPath, several, several_paths

if TYPE_CHECKING:
    from ledger.recording.results import CheckResult, FreezeResult


class Priors(Base):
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
        base: str | None = None,
    ) -> FreezeResult:
        """Sign and commit a draft with its corpus. `sandbox` and `toolchain` are for trying the draft's probes.

        With `base`, a git reference, the prior presents only what changed since then, and supersedes nothing.
        """
        from ledger.commands.freeze import freeze
        from ledger.storage.corpus_location import given

        return freeze(
            self._writer(),
            given(self.root, draft),
            corpus=self._input(corpus),
            manifest=self._input(manifest),
            sealed=sealed,
            remap=several(remap),
            sandbox=sandbox,
            toolchain=several_paths(toolchain),
            timestamp=timestamp,
            base=base,
        )

    def check(
        self, answer: bytes | str, prior: StrPath, *, corpus: StrPath | None = None, manifest: StrPath | None = None
    ) -> CheckResult:
        """Hold a raw answer to the rules of a draft or a frozen prior. Nothing is recorded."""
        from ledger.commands.check import check

        return check(answer, prior, corpus=corpus, manifest=manifest, folder=self.root)

    def prompt(self, prior: StrPath) -> str:
        """Return a prior's frozen prompt."""
        from ledger.storage.record_store import RecordStore

        store = RecordStore(self.root)
        return store.open_prior(store.find_prior(os.fspath(prior))).prompt.decode()
