"""What `ledger trial` says of one trial."""

from collections.abc import Iterator

from ledger.core.format import layout
from ledger.core.format.records import Receipt
from ledger.core.format.trial import PATCH, TrialReport
from ledger.core.trials.v1 import results
from ledger.render import words
from ledger.render.terminal import outcomes
from ledger.render.text import one_line


def lines(receipt: Receipt, path: str, pin: str) -> Iterator[str]:
    if (report := receipt.trial) is None:
        run, *rest = outcomes.receipt(receipt, path, pin)
        yield from (run.replace("Run", "Trial", 1), *rest)
        return
    yield f"Trial {receipt.run} of {report.finding}: {report.result}"
    yield from (f"  {line}" for line in explained(report))
    yield "Not established:"
    yield from (f"  {gap.code}: {results.GAP_TEXT[gap.code]}" for gap in receipt.not_established)
    if report.patch_sha256:
        yield f"Patch:   {layout.beside(path, PATCH)}"
    yield f"Receipt: {path}"
    yield f"Pin:     {pin}"
    if report.result == "demonstrated":
        yield f"Next: read the patch, then `ledger approve {receipt.run}`."


def explained(report: TrialReport) -> Iterator[str]:
    yield results.REASON_TEXT[report.reason] if report.reason else results.RESULT_TEXT[report.result]
    rows: dict[str, list[str]] = {}
    for step in report.steps:
        if step.command != "probe":
            rows.setdefault(step.command, []).append(f"{step.on} {words.ending(step)}")
    for command, endings in rows.items():
        yield f"{command}{' (not frozen)' if command == 'reproducer' else ''}: {', '.join(endings)}"
    for probe in report.probes:
        yield f"probe of {one_line(probe.condition)}: {probe.answer}"
    if report.probe:
        yield f"{report.probe}: {results.PROBE_TEXT[report.probe]}"
    yield f"sandbox: {report.isolation.sandbox}, network {report.isolation.network}"
