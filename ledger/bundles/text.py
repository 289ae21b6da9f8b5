"""`ledger bundle --text`: one finding as plain text with no attachment, as mailing lists and private forms ask."""

import textwrap

from ledger import wording
from ledger.core.verify.bundles import readme
from ledger.core.verify.bundles.subject import Subject

_WIDTH = 72


def report(subject: Subject) -> str:
    claim, source, word = subject.finding.claim, subject.prior.source, readme.evidence(subject)
    expected, located = claim.get("expected"), subject.finding.expected
    commit = f"{subject.commit}{' (with uncommitted changes)' * bool(source and source.differs)}"
    parts = [
        _prose(claim["condition"]),
        _prose(claim["why_it_matters"]),
        f"Place:    {subject.path}, line {subject.finding.line}\n"
        f"Project:  {(source and source.origin) or 'not recorded'}\n"
        f"Commit:   {commit if subject.commit else 'not recorded'}\n"
        f"Evidence: {word}",
        _quoted(claim["exact_bytes"]),
        *filter(None, ["\n".join(readme.objections(subject))]),
    ]
    if expected and located:
        parts += [
            f"What should happen, by {wording.file_and_line(str(located.path), located.line)}:",
            _quoted(expected["exact_bytes"]),
        ]
    else:
        parts.append("No source was named for what should happen.")
    parts.append(_prose(" ".join([readme.trial_text(subject).replace("**", ""), *readme.circumstances(subject)])))
    if subject.report and (deciding := subject.trial.deciding):
        parts.append(f"To run it, at the top of the project:\n\n    {readme.run_text(deciding.task, subject.top)}")
    elif given := claim.get("reproducer"):
        parts.append(f"Its reproducer, which was not run:\n\n{_indented(str(given['command']))}")
    brought = {path: data.decode(errors="replace") for path, data in readme.reproducer(subject).items()}
    if not subject.report:
        brought = {file["path"]: file["text"] for file in (claim.get("reproducer") or {}).get("files") or ()}
    parts += (f"With this as {path}:\n\n{_indented(content)}" for path, content in brought.items())
    parts.append(_prose(f"The finder leaves open: {' '.join(claim['not_established'])}"))
    helped = " An AI agent challenged it." * bool(subject.challenges)
    parts.append(_prose(f"This was found by {subject.agent}.{helped} Signed records of it can be sent on request."))
    parts.append(f"Receipt: {subject.index.receipt}")
    if patch := subject.trial.patch(subject.folder):
        parts.append(f"The proposed repair:\n\n{patch.decode()}".removesuffix("\n"))
    return "\n\n".join(parts) + "\n"


def _prose(text: str) -> str:
    """It is folded into one paragraph, so that no line of it can pass for one of the report's own."""
    return textwrap.fill(
        " ".join(wording.abridged(text).split()), _WIDTH, break_long_words=False, break_on_hyphens=False
    )


def _quoted(text: str) -> str:
    return textwrap.indent(wording.abridged(text).strip("\r\n").replace("\r\n", "\n"), "> ", lambda line: True)


def _indented(text: str) -> str:
    return textwrap.indent(text.rstrip("\n"), "    ")
