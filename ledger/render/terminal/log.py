"""`ledger log`: a line for each run, and under it what the agent claims."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

from ledger.core.verify.problems import Problem
from ledger.render import words
from ledger.render.terminal.screen import Screen
from ledger.render.terminal.verdict import tally
from ledger.views.log import FindingRow, Log, RunRow
from ledger.wording import clip, count, file_and_line

_FINDINGS = 5


class _Checked(Protocol):
    @property
    def result(self) -> str: ...
    @property
    def problems(self) -> list[Problem]: ...


_View = TypeVar("_View", bound=_Checked)


def with_verdict(view: Callable[[_View, Screen], Iterator[str]]) -> Callable[[_View, Screen], Iterator[str]]:
    """A record that does not verify says so before all else. One that does says so last."""

    def framed(found: _View, screen: Screen) -> Iterator[str]:
        if found.result != "verified":
            text = words.banner(found.result, found.problems) + " `ledger verify` lists them." * bool(found.problems)
            yield from screen.prose(text, style="alarm" if found.result == "failed" else "warn")
            yield ""
        yield from view(found, screen)
        if found.result == "verified":
            yield from screen.prose("The record verifies, which makes no finding true.", style="dim")

    return framed


@with_verdict
def lines(log: Log, screen: Screen) -> Iterator[str]:
    labels = max((len(row.label) for row in log.runs), default=0)
    priors = max((len(_prior(row)) for row in log.runs), default=0)
    for row in log.runs:
        prior = screen.paint(_prior(row).ljust(priors))
        cells = [screen.paint(row.run, "bold"), screen.label(row.label, labels), prior, screen.paint(row.summary)]
        cells += [screen.paint(f"model: {clip(row.model, 48)}", "dim")] if row.model else []
        yield "  ".join(cells).rstrip()
        findings = row.findings
        for finding in findings[:_FINDINGS]:
            yield from _finding(finding, row.outcome == "invalid", screen)
        if len(findings) > _FINDINGS:
            yield screen.paint(f"    and {count(len(findings) - _FINDINGS, 'more finding')}", "dim")
    if log.runs:
        yield ""
    yield from screen.prose(_footer(log))


def _prior(row: RunRow) -> str:
    return f"{clip(row.prior or '?', 24)}@{row.prior_sha256[:6]}"


def _finding(finding: FindingRow, invalid: bool, screen: Screen) -> Iterator[str]:
    state = "invalid" if invalid else "admitted" if finding.admitted else "rejected"
    place = file_and_line(clip(finding.path or "", 60), finding.line)
    title = f'"{clip(finding.condition, 60)}"' if finding.condition else ""
    yield f"    {finding.id} {screen.label(state)}  {screen.paint(place)}  {screen.paint(title)}".rstrip()
    if finding.later:
        yield from screen.prose(f"later: {'; '.join(finding.later)}", 7, hang=2)
    yield from screen.prose(f"not established: {words.gaps(finding.not_established, 3)}", 7, "dim", hang=2)


def _footer(log: Log) -> str:
    if not log.total:
        return "The ledger holds no run. `ledger run` records one."
    listed = tally(Counter(row.label for row in log.runs if row.kind == "judgment" and not row.corrects))
    if corrections := Counter(row.label for row in log.runs if row.corrects and row.kind == "judgment"):
        corrected = f"{count(corrections.total(), 'correction')} ({tally(corrections)})"
        listed = corrected if corrections.total() == len(log.runs) else f"{listed}, and {corrected}"
    for kind in ("trial", "challenge"):  # `verify` counts neither among the agents' runs
        if others := Counter(row.label for row in log.runs if row.kind == kind):
            said = f"{count(others.total(), kind)} ({tally(others)})"
            listed = said if listed == "none" else f"{listed}, and {said}"
    if len(log.runs) == log.total:
        return f"{count(log.total, 'run')}: {listed}. `ledger show RUN` shows one."
    if not log.matched:
        return f"No run matches, of {log.total:,} in the ledger."
    cut = f", the newest of {log.matched:,} that match" if len(log.runs) < log.matched < log.total else ""
    return f"Showing {len(log.runs):,} of {count(log.total, 'run')}{cut}: {listed}."
