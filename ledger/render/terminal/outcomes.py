"""What a recording command, or `check`, says of an answer."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ledger import wording
from ledger.core.format import layout
from ledger.core.format.receipt import Finding, Gap, Outcome, Violation
from ledger.core.format.records import Receipt
from ledger.core.format.trial import PATCH, TrialReport
from ledger.render import words
from ledger.render.text import one_line
from ledger.wording import count, file_and_line, short, some

_SHOWN = 20


def headline(outcome: Outcome, findings: list[Finding]) -> str:
    passed = sum(finding.admitted for finding in findings)
    return {
        "admitted": f"admitted: {count(passed, 'finding')} passed the structural rules, which does not make any true"
        if findings
        else "admitted: it passed the structural rules",
        "no_findings": "no_findings: the agent reported none, which does not show that there are none",
        "rejected": f"rejected: {passed} of {count(len(findings), 'finding')} passed the structural rules"
        if findings
        else "rejected: the answer broke a rule",
    }.get(outcome, outcome)


def judgment(violations: list[Violation], findings: list[Finding], unwrapped: list[str]) -> Iterator[str]:
    if unwrapped:
        yield f"  unwrapped: {', '.join(unwrapped)}"
    yield from (_violation(item, "  ") for item in violations if item.finding is None)
    for finding in findings[:_SHOWN]:
        place = one_line(file_and_line(finding.path or "", finding.line))
        title = finding.claim.get("condition") if isinstance(finding.claim, dict) else None
        title = one_line(title[:80]) if isinstance(title, str) else ""
        yield f"  {finding.id} {'admitted' if finding.admitted else 'rejected'}  {place}  {title}".rstrip()
        yield from (_violation(item, "     ") for item in finding.violations)
    if len(findings) > _SHOWN:
        yield f"  and {count(len(findings) - _SHOWN, 'more finding')}; --json lists them all"


def _violation(item: Violation, indent: str) -> str:
    return f"{indent}{item.code}: {one_line(item.message)}"


def not_established(found: list[Gap], run: str | None = None) -> Iterator[str]:
    """Say it in two lines, since nobody reads eight after every run. `--json` and `show` have each in full."""
    yield f"Not established: {words.gaps((gap.code for gap in found), 3)}."
    yield f"`ledger show {short(run)}` lists them." if run else "Nothing was signed or recorded. --json lists them."


def receipt_line(record: Receipt, path: str, pin: str) -> Iterator[str]:
    said = record.challenge.result if record.challenge else headline(record.outcome, record.findings)
    yield f"Run {record.run} {said}"
    if record.failure:
        yield f"  {record.failure.code} ({record.failure.party}): {one_line(record.failure.message)}"
    yield from judgment(record.violations, record.findings, record.unwrapped)
    for item in record.not_retained:
        if item.reason != "masked":
            yield f"  not retained: {item.name} ({item.reason})"
    yield from not_established(record.not_established, record.run)
    yield f"Receipt: {path}"
    yield f"Pin:     {pin}"


if TYPE_CHECKING:
    from ledger import Diagnosis, DryRun


def trial(
    receipt: Receipt, path: str, pin: str, diagnosis: "Diagnosis | None" = None, noun: str = "Trial"
) -> Iterator[str]:
    if (report := receipt.trial) is None:
        run, *rest = receipt_line(receipt, path, pin)
        yield from (run.replace("Run", noun, 1), *rest)
        return
    yield f"{noun} {receipt.run} of {report.finding}: {report.result}"
    yield from (f"  {line}" for line in explained(report))
    yield from _diagnosed(diagnosis)
    yield from not_established(receipt.not_established, receipt.run)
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
        if step.command != "probe" and step.on in ("original", "repaired", "sabotaged"):
            rows.setdefault(step.command, []).append(f"{words.copy(step)} {words.ending(step)}")
    for command, endings in rows.items():
        name = {"reproducer": "reproducer (not frozen)", "suite": "the project's tests"}.get(command, command)
        yield f"{name}: {', '.join(endings)}"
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
