"""`ledger verify` for a newcomer: the result, the signers, the runs, then what is not established."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from ledger.audit.problems import Notice, Problem
from ledger.audit.summary import Verification
from ledger.views.text import count, one_line

_PER_CODE = 10

_MEANING = {
    "verified": "every check of the record was made and passed. That does not make any finding true.",
    "failed": "this ledger is not what its signatures and history say. Do not rely on it.",
    "incomplete": "nothing failed, but some checks could not be made. This is not a pass.",
}


def lines(found: Verification, allow: Collection[str] = ()) -> Iterator[str]:
    yield f"{found.result}: {_MEANING[found.result]}"
    if found.result == "incomplete" and found.exit_code(allow) == 0:
        yield "The exit status is 0 only because --allow names each of them."
    for title, state in (("Failed", "failed"), ("Not checked", "unchecked")):
        yield from _section(title, [problem for problem in found.problems if problem.state == state])
    yield from _section("Set aside", found.notices)
    yield ""
    yield f"Signers of {count(found.records, 'record')}:"
    for signer in found.signers:
        trust = "in your --signer list" if signer.trusted else "identity not checked"
        yield f"  {signer.fingerprint}  {', '.join(signer.roles)}  {count(signer.records, 'record')}  ({trust})"
    yield ""
    yield f"Runs: {tally(found.runs)}"
    for prior in found.priors:
        notes = "".join(
            f" ({note})" for note, holds in (("superseded", prior.superseded), ("sealed", prior.sealed)) if holds
        )
        yield f"  {one_line(prior.name)} {prior.sha256[:12]}{notes}: {tally(prior.runs)}"
    if found.trials:
        yield f"Trials: {tally(found.trials)}"
    if found.order:
        yield f"Git order: {tally(Counter(found.order.values()))}"
    if found.pins.given:
        yield f"Pins cover {count(found.pins.covered, 'record')}, and leave {found.pins.uncovered:,} uncovered."
    yield ""
    yield "Not established:"
    yield from (f"  - {gap.text}" for gap in found.not_established)
    if found.result != "failed" and found.heads:
        yield ""
        yield "To hold a later clone to this one: ledger verify" + "".join(f" --pin {head}" for head in found.heads)


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{number:,} {label}" for label, number in counts.items() if number) or "none"


def _section(title: str, items: Sequence[Problem | Notice]) -> Iterator[str]:
    if items:
        yield ""
        yield f"{title}:"
    seen: Counter[str] = Counter()
    for item in items:
        seen[item.code] += 1
        if seen[item.code] <= _PER_CODE:
            yield f"  {item.code}  {one_line(item.path or '')}".rstrip()
            yield f"      {one_line(item.message)}"
    for code, number in seen.items():
        if number > _PER_CODE:
            yield f"  {code}: {number - _PER_CODE:,} more; --json lists them all"
