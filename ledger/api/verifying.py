"""Verifying the ledger."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Unpack

from ledger.api.base import Base
from ledger.arguments import Progress, StrPath, Trust

if TYPE_CHECKING:
    from ledger.core.verifier.summary import Verification


class Verifying(Base):
    def verify(
        self,
        *,
        require: Iterable[str] = (),
        log_policy: StrPath | None = None,
        schemas: bool = False,
        replay: str | None = None,
        toolchain: Iterable[StrPath] = (),
        corpus: StrPath | None = None,
        base_url: str | None = None,
        model: str | None = None,
        against: StrPath | None = None,
        progress: Progress | None = None,
        **trust: Unpack[Trust],
    ) -> Verification:
        """Check the whole ledger. It needs no key, and writes nothing."""
        from ledger.commands.verify import verify

        return verify(
            self.root,
            require=require,
            log_policy=log_policy,
            schemas=schemas,
            replay=replay,
            toolchain=toolchain,
            corpus=corpus,
            base_url=base_url,
            model=model,
            against=against,
            progress=progress,
            **trust,
        )
