"""What `bundle` wrote, and what `verify` says of a bundle."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from ledger.core.bundles.summary import BundleVerification
from ledger.phrases import count, some
from ledger.render.terminal import verdict
from ledger.render.text import clipped_line, one_line

if TYPE_CHECKING:
    from ledger.core.bundles.contents import Bundled

_MEANING = {
    "verified": "this bundle is what its signed records give. It covers one finding, which may still be false.",
    "failed": "at least one check did not pass. Do not rely on this bundle, its README or its patch.",
    "incomplete": "nothing in this bundle failed, but some checks could not be made. This is not a pass.",
}
_MATCHES = {
    "same_file": "your file is the one that was examined, byte for byte",
    "quote_present": "your file differs, and has the quoted code at line {line}",
    "quote_absent": "your file does not have the quoted code",
    "file_absent": "you have no such file",
}


def verification(found: BundleVerification, allow: Collection[str] = ()) -> Iterator[str]:
    yield from verdict.head(found, _MEANING[found.result], allow)
    yield from verdict.spaced(*verdict.problem_sections(found), _finding(found))
    if found.result != "failed":
        yield from verdict.spaced(verdict.signers(found), verdict.not_established(found))


def _finding(found: BundleVerification) -> Iterator[str]:
    if (it := found.bundle) is None:
        return
    yield f"Finding {it.finding} of run {it.run}: {clipped_line(it.condition, 200)}"
    yield f"  Place:    {clipped_line(it.path, 200)}, line {it.line}"
    commit = f", at {it.commit[:12]}" if it.commit else ""
    yield f"  Project:  {clipped_line(it.project or 'not recorded', 200)}{commit}"
    yield f"  Trial:    {it.trial or 'none'}"
    if found.replay:
        yield f"  Replay:   {found.replay}, on your checkout"
    if found.against:
        yield f"  Against:  {found.against.match}: {_MATCHES[found.against.match].format(line=found.against.line)}"


def written(made: "Bundled") -> Iterator[str]:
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
    yield from verdict.problems("Its reader will see that these were not checked", made.problems)
    yield ""
    yield f"Read its README before you send it: unzip -p {path} README.md"
