"""What `ledger trial` and `ledger retest` say."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ledger.core.format import layout
from ledger.core.format.records import Receipt
from ledger.core.format.trial import PATCH, TrialReport
from ledger.core.trials import wording
from ledger.phrases import count, some
from ledger.render import words
from ledger.render.terminal import outcomes
from ledger.render.text import one_line

if TYPE_CHECKING:
    from ledger import Diagnosis, DryRun


def lines(
    receipt: Receipt, path: str, pin: str, diagnosis: "Diagnosis | None" = None, noun: str = "Trial"
) -> Iterator[str]:
    if (report := receipt.trial) is None:
        run, *rest = outcomes.receipt(receipt, path, pin)
        yield from (run.replace("Run", noun, 1), *rest)
        return
    yield f"{noun} {receipt.run} of {report.finding}: {report.result}"
    yield from (f"  {line}" for line in explained(report))
    yield from _diagnosed(diagnosis)
    yield from outcomes.not_established(receipt.not_established, receipt.run)
    if report.patch_sha256:
        yield f"Patch:   {layout.beside(path, PATCH)}"
    yield f"Receipt: {path}"
    yield f"Pin:     {pin}"
    if report.result == "demonstrated":
        yield f"Next: read the patch, then `ledger approve {receipt.run}`."
    elif report.result == "still_fails":
        yield "A retest runs on frozen code. If you have mended it since, freeze it and retest again."


def explained(report: TrialReport) -> Iterator[str]:
    yield wording.REASON_TEXT[report.reason] if report.reason else wording.RESULT_TEXT[report.result]
    rows: dict[str, list[str]] = {}
    for step in report.steps:
        if step.command != "probe":
            rows.setdefault(step.command, []).append(f"{words.copy(step)} {words.ending(step)}")
    for command, endings in rows.items():
        yield f"{command}{' (not frozen)' if command == 'reproducer' else ''}: {', '.join(endings)}"
    yield from map(one_line, words.tests(report))
    for probe in report.probes:
        yield f"probe of {one_line(probe.condition)}: {probe.answer}"
    if report.probe:
        yield f"{report.probe}: {wording.PROBE_TEXT[report.probe]}"
    yield f"sandbox: {report.isolation.sandbox}, network {report.isolation.network}"


def dry_run(found: "DryRun") -> Iterator[str]:
    yield "The set-up works." if found.reason is None else f"The set-up is broken: {found.reason}."
    if found.reason:
        yield f"  {wording.REASON_TEXT[found.reason]}"
    held = f"{count(found.files, 'presented file')} and {count(found.support, 'support file')}"
    yield f"  A copy holds {held}. Commands start in {'its top folder' if found.cwd == '.' else one_line(found.cwd)}."
    for it in found.commands:
        ending = f"exit {it.exit_code}" if it.ended == "exit" else it.ended.replace("_", " ")
        yield f"  {it.command}: {one_line(shlex.join(it.argv))}"
        yield f"    {'its setup: ' if it.in_setup else ''}{ending}"
        if it.passing is not None and it.failing is not None:
            failing = f": {one_line(some(it.failing))}" if it.failing else ""
            yield f"    {count(it.passing, 'test')} passed, {len(it.failing):,} failed{failing}"
    yield from _diagnosed(found.diagnosis)
    yield "Nothing was recorded."


def _diagnosed(diagnosis: "Diagnosis | None") -> Iterator[str]:
    if diagnosis and diagnosis.output:
        yield f"The last lines of the {diagnosis.step}:"
        yield from (f"  | {one_line(line)}" for line in diagnosis.output)
    if diagnosis and diagnosis.cure:
        yield f"Likely cure: {diagnosis.cure}"
