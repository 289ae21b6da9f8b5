"""What a recording command, or `check`, says of an answer."""

from collections.abc import Iterator

from ledger.core.format.receipt import Finding, Gap, Outcome, Violation
from ledger.core.format.records import Receipt
from ledger.phrases import count, file_and_line, short
from ledger.render import codes
from ledger.render.text import one_line

_SHOWN = 20


def headline(outcome: Outcome, findings: list[Finding]) -> str:
    passed = sum(finding.admitted for finding in findings)
    return {
        "admitted": f"admitted: {count(passed, 'finding')} passed the structural rules, which does not make any true",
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
    yield f"Not established: {codes.gaps((gap.code for gap in found), 3)}."
    yield f"`ledger show {short(run)}` lists them." if run else "Nothing was signed or recorded. --json lists them."


def receipt(record: Receipt, path: str, pin: str) -> Iterator[str]:
    yield f"Run {record.run} {headline(record.outcome, record.findings)}"
    if record.failure:
        yield f"  {record.failure.code} ({record.failure.party}): {one_line(record.failure.message)}"
    yield from judgment(record.violations, record.findings, record.unwrapped)
    for item in record.not_retained:
        if item.reason != "masked":
            yield f"  not retained: {item.name} ({item.reason})"
    yield from not_established(record.not_established, record.run)
    yield f"Receipt: {path}"
    yield f"Pin:     {pin}"
