"""Views and exports."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, BinaryIO, Unpack

from ledger.api.base import Base
from ledger.arguments import Progress, StrPath, Trust

if TYPE_CHECKING:
    from datetime import date

    from ledger.commands.export import Exported
    from ledger.commands.report_folder import Reported
    from ledger.query.details import Shown
    from ledger.query.rows import Log


class Reading(Base):
    def log(
        self,
        *,
        prior: Iterable[str] = (),
        outcome: Iterable[str] = (),
        path: Iterable[StrPath] = (),
        since: str | date | None = None,
        until: str | date | None = None,
        limit: int | None = None,
        progress: Progress | None = None,
        **trust: Unpack[Trust],
    ) -> Log:
        """List the runs, with the verifier's result."""
        from ledger.commands.log import log

        return log(
            self.root,
            prior=prior,
            outcome=outcome,
            path=path,
            since=since,
            until=until,
            limit=limit,
            progress=progress,
            **trust,
        )

    def show(
        self,
        run: str = "latest",
        finding: str | None = None,
        *,
        context: int = 3,
        progress: Progress | None = None,
        **trust: Unpack[Trust],
    ) -> Shown:
        """Describe one run, or one finding of it. `context` counts the lines around each quote."""
        from ledger.commands.show import show

        return show(self.root, run, finding, context=context, progress=progress, **trust)

    def report(
        self,
        out: StrPath,
        *,
        title: str | None = None,
        log_policy: StrPath | None = None,
        progress: Progress | None = None,
        writing: Progress | None = None,
        **trust: Unpack[Trust],
    ) -> Reported:
        """Write a static site. `progress` follows the checks, and `writing` the pages."""
        from ledger.commands.report import report

        return report(self.root, out, title=title, log_policy=log_policy, progress=progress, writing=writing, **trust)

    def export(
        self,
        format: str,
        out: StrPath | BinaryIO,
        *,
        run: str | None = None,
        finding: str | None = None,
        prior: str | None = None,
        progress: Progress | None = None,
        **trust: Unpack[Trust],
    ) -> Exported:
        """Write the ledger, or a part of it, in another tool's format."""
        from ledger.commands.export import export

        return export(
            self.root, format, out, run=run, finding=finding, prior=prior, key=self.key, progress=progress, **trust
        )
