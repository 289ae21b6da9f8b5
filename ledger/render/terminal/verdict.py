"""`ledger verify` for a newcomer: the result, the signers, the runs, then what is not established.

Its length does not grow with runs, versions, heads or problems. Whatever is left out is counted, and is in `--json`.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from ledger.core.verifier.problems import Notice, Problem
from ledger.core.verifier.summary import PriorSummary, Verification
from ledger.phrases import count
from ledger.render.text import clipped_line

_SHOWN = 3
_SIGNERS = 8
_SCREEN = 24

_MEANING = {
    "verified": "every check of the record was made and passed. That does not make any finding true.",
    "failed": "at least one check did not pass. Do not rely on this ledger.",
    "incomplete": "nothing failed, but some checks could not be made. This is not a pass.",
}


def lines(found: Verification, allow: Collection[str] = ()) -> Iterator[str]:
    body = spaced(*problem_sections(found), signers(found), _runs(found), not_established(found), _pins(found))
    yield from head(found, _MEANING[found.result], allow)
    yield from body
    if len(body) > _SCREEN:  # the first line has scrolled away
        yield from ("", f"Result: {found.result}")


def head(found: Verification, meaning: str, allow: Collection[str]) -> Iterator[str]:
    yield f"{found.result}: {meaning}"
    if found.result == "incomplete" and found.exit_code(allow) == 0:
        yield "The exit status is 0 only because --allow names each of them."


def problem_sections(found: Verification) -> list[Iterable[str]]:
    return [
        problems("Failed", [item for item in found.problems if item.state == "failed"]),
        problems("Not checked", [item for item in found.problems if item.state == "unchecked"]),
        problems("Set aside", found.notices),
    ]


def not_established(found: Verification) -> list[str]:
    return ["Not established:", *(f"  - {gap.text}" for gap in found.not_established)]


def spaced(*sections: Iterable[str]) -> list[str]:
    """Put an empty line before each section that has any."""
    return [line for section in map(list, sections) if section for line in ("", *section)]


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{number:,} {label}" for label, number in counts.items() if number) or "none"


def problems(title: str, items: Sequence[Problem | Notice]) -> Iterator[str]:
    by_code: dict[str, list[Problem | Notice]] = {}
    for item in items:
        by_code.setdefault(item.code, []).append(item)
    if by_code:
        yield f"{title}:"
    for code, same in by_code.items():
        for message, group in groupby(same[:_SHOWN], lambda item: item.message):
            yield from (f"  {code}  {clipped_line(item.path or '', 200)}".rstrip() for item in group)
            yield f"      {clipped_line(message, 1000)}"
        if len(same) > _SHOWN:
            yield f"  {code}: {len(same) - _SHOWN:,} more; --json lists them all"


def signers(found: Verification) -> Iterator[str]:
    asked = all(gap.code != "signer_identity" for gap in found.not_established)
    if found.signers:
        yield f"Signers of {count(found.records, 'record')}:"
    for signer in found.signers[:_SIGNERS]:
        trust = f"{'in' if signer.trusted else 'not in'} your --signer list" if asked else "identity not checked"
        yield f"  {signer.fingerprint}  {', '.join(signer.roles)}  {count(signer.records, 'record')}  ({trust})"
    if rest := found.signers[_SIGNERS:]:
        yield f"  and {count(len(rest), 'more key')}, with {count(sum(item.records for item in rest), 'record')}"


def _runs(found: Verification) -> Iterator[str]:
    yield f"Runs: {tally(found.runs)}"
    if found.corrections:
        yield f"Of those, corrections and not fresh attempts: {tally(found.corrections)}"
    # Every lineage is listed, however many: otherwise failed attempts could be filed where nobody sees them.
    for name, versions in groupby(found.priors, lambda prior: prior.name):
        yield from _lineage(clipped_line(name, 80), list(versions))
    if found.trials:
        yield f"Trials: {tally(found.trials)}"
    if found.order:
        yield f"Git order: {tally(Counter(found.order.values()))}"


def _lineage(name: str, versions: list[PriorSummary]) -> Iterator[str]:
    if len(versions) == 1:
        yield f"  {name} {_version(versions[0])}"
        return
    yield f"  {name}, {count(len(versions), 'version')}: {_total(versions)}"
    newest = sorted(versions, key=lambda prior: not prior.superseded)[::-1]
    yield from (f"    {_version(prior)}" for prior in newest[:_SHOWN])
    if rest := newest[_SHOWN:]:
        yield f"    {count(len(rest), 'other version')}: {_total(rest)}"


def _version(prior: PriorSummary) -> str:
    notes = " (superseded)" * prior.superseded + " (sealed)" * prior.sealed
    return f"{prior.sha256[:12]}{notes}: {tally(prior.runs)}"


def _total(versions: Iterable[PriorSummary]) -> str:
    total: Counter[str] = Counter()
    for prior in versions:
        total.update(prior.runs)
    return tally(total)


def _pins(found: Verification) -> Iterator[str]:
    if found.pins.given:
        yield f"Your pins cover {count(found.pins.covered, 'record')}, and leave {found.pins.uncovered:,} uncovered."
    if found.result == "failed" or not found.heads or (found.pins.given and not found.pins.uncovered):
        return
    if len(found.heads) > _SHOWN:
        yield f"To hold a later clone to this one, give --pin for each of the {len(found.heads):,} `heads` in --json."
    else:
        yield "To hold a later clone to this one:"
        yield "  ledger verify" + "".join(f" --pin {head}" for head in found.heads)
