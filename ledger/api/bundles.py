"""One finding for a maintainer, and the maintainer's answer."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ledger.api.base import Base
from ledger.arguments import Progress, StrPath

if TYPE_CHECKING:
    from ledger.commands.reply import Replied
    from ledger.core.bundles.contents import Bundled


class Bundles(Base):
    def bundle(
        self,
        run: str,
        finding: str | None = None,
        *,
        out: StrPath = "finding.zip",
        unseal: bool = False,
        progress: Progress | None = None,
    ) -> Bundled:
        """Write one finding, with all that is needed to check it. `run` may also be a case or a trial.

        It needs no key. A sealed run is written only with `unseal`, and stays sealed in the ledger.
        """
        from ledger.commands.bundle import bundle

        return bundle(self.root, run, finding, out, unseal=unseal, progress=progress)

    def import_reply(self, reply: StrPath, *, reviewers: Iterable[StrPath] = ()) -> Replied:
        """Commit the review that `review_bundle` wrote. With `reviewers`, files of keys, its key must be in one."""
        from ledger.commands.reply import import_reply

        return import_reply(self._place, reply, reviewers)
