"""`ledger verify` for a newcomer: the result, the signers, the runs, then what is not established.

Its length does not grow with runs, versions, heads or problems. Whatever is left out is counted, and is in `--json`.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from ledger.core.verify.bundles.checks import BundleVerification
from ledger.core.verify.problems import Notice, Problem
from ledger.core.verify.summary import PriorSummary, Verification
from ledger.render.text import clipped_line, one_line
from ledger.wording import EVIDENCE_TEXT, count, some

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
    if found.challenges:
        yield f"Challenges: {tally(found.challenges)}"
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


if TYPE_CHECKING:
    from ledger.bundles.bundle import Bundled

_BUNDLE_MEANING = {
    "verified": "this bundle is what its signed records give. It covers one finding, which may still be false.",
    "failed": "at least one check did not pass. Do not rely on this bundle, its README or its patch.",
    "incomplete": "nothing in this bundle failed, but some checks could not be made. This is not a pass.",
}
_MATCHES = {
    "same_file": "your file is the one that was examined, byte for byte",
    "quote_present": "your file differs, and has the quoted code at line {line}",
    "line_ends": "your file is the one that was examined, but for its line ends",
    "repaired": "your file already has the repair",
    "quote_absent": "your file does not have the quoted code",
    "file_absent": "you have no such file",
}


def bundle_verification(found: BundleVerification, allow: Collection[str] = ()) -> Iterator[str]:
    yield from head(found, _BUNDLE_MEANING[found.result], allow)
    yield from spaced(*problem_sections(found), _finding(found))
    if found.result != "failed":
        yield from spaced(signers(found), not_established(found))


def _finding(found: BundleVerification) -> Iterator[str]:
    if (it := found.bundle) is None:
        return
    yield f"Finding {it.finding} of run {it.run}: {clipped_line(it.condition, 200)}"
    yield f"  Evidence: {it.evidence}. {EVIDENCE_TEXT[it.evidence]}"
    yield f"  Place:    {clipped_line(it.path, 200)}, line {it.line}"
    commit = f", at {it.commit[:12]}" if it.commit else ""
    yield f"  Project:  {clipped_line(it.project or 'not recorded', 200)}{commit}"
    yield f"  Trial:    {it.trial or 'none'}"
    for challenge in it.challenges:
        yield f"  Challenge: {challenge.result}"
        yield from (f"    {name} fails: {clipped_line(part.because, 400)}" for name, part in challenge.failed.items())
    if it.attempts.other_disputes:
        yield f"  Disputes of the same claim in other runs, by the sender's count: {it.attempts.other_disputes}"
    for review in it.reviews:
        said = f"{review.verdict}{f' ({review.part})' if review.part else ''}, by {review.signer} ({review.standing})"
        yield f"  Review:   {said}: {clipped_line(review.because, 400)}"
    if found.replay:
        yield f"  Replay:   {found.replay}, on your checkout"
    if found.against:
        yield f"  Against:  {found.against.match}: {_MATCHES[found.against.match].format(line=found.against.line)}"


def bundle_written(made: "Bundled") -> Iterator[str]:
    more, path = made.discloses, one_line(made.path)
    trial = f"trial: {made.trial}" if made.trial else "no trial"
    yield f"Wrote {path}: finding {made.finding} of run {made.run} ({trial}), {made.size / 1000:,.0f} KB."
    yield ""
    yield "Beside that finding, it discloses:"
    if more.other_findings:
        yield f"  - {count(len(more.other_findings), 'other finding')} of the run: {some(more.other_findings)}"
    yield f"  - the text of {count(len(more.files), 'file')} of the corpus: {one_line(some(more.files))}"
    yield f"  - the names of {count(more.listed_files, 'file')}"
    yield f"  - the prior, with its instructions and {count(more.known_conditions, 'known condition')}"
    yield f"  - what the agent and the commands printed: {one_line(some(more.evidence))}"
    if more.other_records:
        yield f"  - {count(more.other_records, 'other record')}, to show that a removed key's records were accepted"
    if more.sealed:
        yield "All of that is still sealed in the ledger. Keep this file out of the repository."
    yield from problems("Its reader will see that these were not checked", made.problems)
    yield ""
    yield f"Read its README before you send it: unzip -p {path} README.md"
