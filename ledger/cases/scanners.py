"""What cases need of a scanner's run: which tool it was, what its command covered, and what a result is known by."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from ledger.cases.code_versions import CodeVersion
from ledger.core.format import layout
from ledger.core.format.base import sha256
from ledger.core.format.prior import Frozen
from ledger.core.protocols.decoders.sarif_places import scanned_files
from ledger.store.reading import ReceiptView, RecordedFinding

# After these options, a path is something other than code to examine.
_NO_TARGET = r"config|exclude|ignore|skip|rule|baseline|output|report|^-[cxofp]$"
# After these programs, a file is the script that they run.
_RUNS = r"(?:^|/)(?:python[0-9.]*|(?:ba|da|z)?sh|node|bun|ruby|perl|php|pwsh)$"
ABSENT = r"(?i)no such file|does not exist"
_COMPLAINT = ABSENT + r"|(failed to|unable to|could not) (lint|read|parse|open|scan|analy[sz]e)"


def described(receipt: ReceiptView) -> list[Any] | None:
    """Return a scanner's command, its tools, the files that it failed on, and the hashes of its masked copies."""
    plan, record, prior = receipt.run.start.agent, receipt.record, receipt.run.prior
    if plan is None or plan.kind != "sarif" or record.runtime is None:
        return None
    # Before format 3, a receipt named the tools only together with their versions, and no file that they failed on.
    named = [re.sub(r" v?[0-9]\S*$", "", it) for it in (record.runtime.model or "").split(", ")]
    erred = record.outcome == "rejected" or any(gap.code == "scanner_errors" for gap in record.not_established)
    files = prior.frozen.files if prior and prior.frozen else {}
    copies = {files[it.path].sha256: [it.path, it.sha256, it.masked] for it in record.masked_files if it.path in files}
    failed = [*(record.runtime.failed_on or ["."] * erred), *_complained_of(receipt, plan.command)]
    return [plan.command, record.runtime.tools or named, failed, copies]


def _complained_of(receipt: ReceiptView, command: list[str]) -> Iterator[str]:
    """Some scanners, such as ruff, exit 0 with a clean log, and say only on stderr what they could not read."""
    said = (receipt.evidence(layout.STDERR) or b"").decode(errors="replace")
    lines = [line for line in said.splitlines() if re.search(_COMPLAINT, line[:2000])]
    known = scanned_files(receipt.frozen) if lines and receipt.frozen else {}
    given = {posixpath.normpath(word) for word in command[1:]}
    for line in lines:
        for word in re.findall(r"[^\s:'\"`,()]+", line):
            parts = word.split("/")
            endings = ["/".join(parts[at:]) for at in range(len(parts))]
            if path := next((it for it in endings if it in known), None):
                yield path
            elif re.search(ABSENT, line) and given.intersection(endings):  # it was sent to a place that is not there
                yield "."


def tool_of(finding: RecordedFinding, tools: list[str]) -> str:
    said = "".join(finding.claim.evidence[:1])
    return next((tool for tool in tools if said.startswith((f"{tool} reports: ", f"{tool} gave no "))), tools[0])


def key_of(finding: RecordedFinding) -> str:
    claim = finding.claim
    words = [claim.fingerprint] if claim.fingerprint else claim.evidence
    return sha256("\0".join([claim.path, *words]).encode())[:16]


def code_of(finding: RecordedFinding, frozen: Frozen | None) -> str | None:
    """A result on a line that cannot be quoted is taken to change whenever its file does."""
    file = scanned_files(frozen).get(finding.path) if frozen and finding.path and finding.line else None
    return file.sha256[:16] if file else None


def mode(command: list[str], tool: str, version: CodeVersion) -> str | None:
    """Return the subcommand. `trivy image` says nothing of what `trivy fs` reported."""
    names = [posixpath.basename(word).lower() for word in command[:-1]]
    word = command[names.index(tool.lower()) + 1] if tool.lower() in names else ""
    return word if re.fullmatch("[a-z]{2,12}", word) and not _path(word, version) else None


def targets(command: list[str], version: CodeVersion) -> tuple[str, ...]:
    """Return the files and folders of the corpus that a command names, unless it names the whole."""
    found = []
    for at, word in enumerate(command[1:], 1):
        if not (
            command[at - 1].startswith("-") and "=" not in command[at - 1] and re.search(_NO_TARGET, command[at - 1])
        ):
            if word in (".", "./", "./..."):
                return ()
            if (path := _path(word, version)) and not (path in version.files and re.search(_RUNS, command[at - 1])):
                found.append(path)
    return tuple(found)


def _path(word: str, version: CodeVersion) -> str | None:
    if not word or word.startswith("-") or len(word) > 500:
        return None
    path = version.from_top(posixpath.normpath(word.removesuffix("/...")))
    return path if path in version.files or any(it.startswith(f"{path}/") for it in version.files) else None
