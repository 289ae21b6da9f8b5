"""A short report for a maintainer or a CI summary. Whatever is not the ledger's own word stands in a code span."""

import shlex
from collections.abc import Iterable, Iterator

from ledger import wording
from ledger.cases import rows
from ledger.core.format import sshsig
from ledger.core.format.receipt import Gap, Violation
from ledger.core.format.trial import TrialReport
from ledger.core.protocols.trials import patches
from ledger.core.protocols.trials.plan import Trial
from ledger.core.protocols.versions import NEWEST_TRIAL
from ledger.core.verify import reviews
from ledger.core.verify.entries import Entry
from ledger.render import words
from ledger.render.exports.escape import block, span
from ledger.render.terminal import verdict
from ledger.store.reading import ReceiptView, RunView
from ledger.views.finding import FindingView, closings, trial_result
from ledger.views.selection import Selection, of_run, run_gaps
from ledger.wording import count

_ITEMS = 10
_CASES = 50
_BYTES = 1_000_000  # a step summary on GitHub may have 1 MiB


def report(selection: Selection) -> Iterator[str]:
    room = _BYTES
    for number, part in enumerate(filter(None, _parts(selection))):
        if (room := room - len(part.encode()) - 2) < 0:
            yield "\n**The rest is left out, to stay under 1 MiB.** `ledger report` has it all.\n"
            return
        yield ("\n" if number else "") + part + "\n"


def _cases(selection: Selection) -> Iterator[str]:
    """Lead with what needs attention."""
    cases = rows.by_urgency(case for case, item in selection.cases() if selection.finding in (None, item.finding))
    lines = []
    for case in cases[:_CASES]:
        place = wording.file_and_line(case.repository_path or "the project", case.line)
        said = ", ".join(filter(None, (case.status, f"**{case.evidence.word}**", case.severity)))
        notes = "".join(f"; {span(text, 200)}" for text in wording.grounds(case.evidence))
        claim = f"{span(case.statement.condition or case.id, 120)} at {span(place, 200)}"
        lines.append(f"- {claim}: {said}{notes} (`{case.id}`)")
        lines += (f"  - {words.dispute(it)}: {span(it.because, 400)}" for it in case.evidence.disputes[:_ITEMS])
    yield "\n".join(lines + [f"- And {count(len(cases) - _CASES, 'more case')}."] * (len(cases) > _CASES))


def _parts(selection: Selection) -> Iterator[str]:
    found = selection.reading.verification
    problems = f" Problems: {words.problem_codes(found.problems)}." if found.problems else ""
    banner = f"> **{words.RESULT_TITLE[found.result]}.** {words.RESULT_TEXT[found.result]}{problems}"
    yield from [*_cases(selection), banner] if found.result == "verified" else [banner, *_cases(selection)]
    yield f"Runs in the ledger: {verdict.tally(found.runs)}. This report covers {count(len(selection.ids), 'run')}."
    for run in selection.runs(newest_first=True):
        for receipt in closings(run):
            yield from _run(selection, run, receipt)
    yield "---"
    yield _gaps("Not established of the ledger", found.not_established)


def _run(selection: Selection, run: RunView, receipt: ReceiptView | None) -> Iterator[str]:
    known = of_run(run, receipt)
    yield f"## Run {run.id}: {'INVALID, shown as ' if run.invalid else ''}{known['recorded_outcome'] or 'open'}"
    prior = f"{span(run.prior.name)} " if run.prior else ""
    yield f"{words.meaning(run, receipt)} Prior: {prior}`{run.prior_sha256[:12]}`."
    if known["code_commit"]:
        origin = f" of {span(known['code_origin'], 200)}" if known["code_origin"] else ""
        changed = ", with changes that were not committed" if known["code_differs"] else ""
        yield f"The code is commit `{known['code_commit']}`{origin}{changed}, by the signer's word."
    yield _list(f"**{words.LOST_REVIEW}** {span(item.path or '')}" for item in run.lost_reviews)
    if known["failure_code"]:
        message = f": {span(known['failure_message'])}" if known["failure_message"] else ""
        yield f"Failure `{known['failure_code']}` ({known['failure_party']}){message}"
    yield _list(f"Problem `{problem.code}`: {span(problem.message)}" for problem in run.problems)
    findings = selection.findings(receipt) if receipt else []
    if receipt:
        yield _violations([item for item in receipt.record.violations if item.finding is None], receipt.sealed)
        for finding in findings[:_CASES]:
            yield from _finding(selection, finding)
        yield f"And {count(len(findings) - _CASES, 'more finding')}." * (len(findings) > _CASES)
    yield _gaps("Not established of this run", run_gaps(receipt))
    entry = receipt.entry if receipt else run.entry
    yield f"The record is {span(selection.prefix + entry.path)}. To check it, in the ledger's folder of a clone:"
    yield block(
        "ledger verify" + "".join(f" --pin {it.sha256}" for it in (entry, *_later(findings))), "sh", limit=10**6
    )


def _later(findings: list[FindingView]) -> Iterator[Entry]:
    """The receipt's pin fixes nothing that came after it."""
    for finding in findings:
        yield from (receipt.entry for trial in (*finding.trials, *finding.challenges) for receipt in trial.receipts)
        yield from (item.entry for item in finding.reviews if item.counts)


def _finding(selection: Selection, finding: FindingView) -> Iterator[str]:
    state = "admitted" if finding.admitted else "rejected"
    if finding.receipt.basis != "recomputed":
        state = f"recorded as {state}, {finding.receipt.basis}"
    title = f": {span(finding.claim.condition, 120)}" if finding.claim.condition else ""
    yield f"### {finding.id} ({state}){title}"
    yield _violations(finding.record.violations, finding.sealed)
    yield from _case(finding)
    if finding.sealed:
        yield words.SEALED
    elif finding.claim.quote or finding.claim.why_it_matters:
        yield from _reproducer(finding)
        yield from _claim(selection, finding)
    yield _gaps("Not established", finding.gaps)
    yield from _reviews(finding)


def _reproducer(finding: FindingView) -> Iterator[str]:
    if not finding.trials:
        yield "**Reproducer:** none. No trial was made, so nothing has been run."
    for trial in finding.trials:
        for receipt in closings(trial):
            result = trial_result(trial, receipt)
            found = receipt.record.trial if receipt else None
            heading = f"**Reproducer** (trial {trial.id}): `{result}`."
            if receipt is None or found is None or found.result != result:
                yield f"{heading} It shows nothing either way."
            else:
                yield f"{heading} {wording.REASON_TEXT[found.reason] if found.reason else wording.RESULT_TEXT[result]}"
                yield from _steps(trial, found)
                yield _list(span(text) for text in words.tests(found))
                yield _gaps("Not established by the trial", receipt.gaps)


def _steps(trial: RunView, found: TrialReport) -> Iterator[str]:
    endings: dict[str, list[str]] = {}
    for step in found.steps:
        if step.command != "probe":
            ending = words.ending(step)
            endings.setdefault(f"{shlex.join(step.argv)}\n# {step.command}", []).append(
                f"{ending} on {words.copy(step)}"
            )
    if endings:
        # Not marked as shell: a stranger's command is to be read before it is run.
        yield block("\n".join(f"{command}: {', '.join(ends)}" for command, ends in endings.items()))
        plan = trial.start.trial
        files = ", ".join(span(file.name) for file in plan.reproducer.files) if plan and plan.reproducer else ""
        beside = f", with {files} from beside {span(trial.entry.path)}" if files else ""
        layout = trial.prior.frozen.manifest.layout if trial.prior and trial.prior.frozen else None
        where = (
            f"in {span(layout.cwd or '.')} of a copy of the project" if layout else "at the top of a copy of the corpus"
        )
        yield f"Each ran {where}{beside}. Sandbox: {found.isolation.sandbox}."


def _claim(selection: Selection, finding: FindingView) -> Iterator[str]:
    claim, place = finding.claim, finding.place
    path = selection.repository_path(finding) or finding.path or claim.path
    yield f"**Quote** from {span(path)}" + (f", line {place.line}" if place else ", not found in a frozen file")
    yield block(claim.quote)
    yield "**The agent says**"
    cited = finding.cited
    filed = f"Filed as {span(claim.novelty, 40)}"
    if cited:
        filed += f" under {span(cited.id)} {span(cited.name, 120)}: {span(cited.description)}"
    yield _list(
        [
            f"Why it matters: {span(claim.why_it_matters)}",
            f"Expected by {span(claim.expected.path, 200)}: {span(claim.expected.quote)}"
            if claim.expected
            else "No source is named for what should happen.",
            filed,
            f"Evidence: {_spans(claim.evidence)}",
            f"Grounds: {span(claim.confidence_basis)}",
            f"Left open: {_spans(claim.not_established)}",
        ]
    )
    against = [wording.PROBE_TEXT[probe] for probe in finding.probes]
    against += [f"It {span(item.text) if item.condition else item.text}." for item in finding.overlaps[:_ITEMS]]
    if against:
        yield "**Against that filing**"
        yield _list(against)
    prior = finding.receipt.run.prior
    if claim.related and finding.admitted and finding.receipt.basis == "recomputed" and prior and prior.frozen:
        folder = path.removesuffix(str(finding.path)).rstrip("/")
        if patch := Trial(NEWEST_TRIAL, prior.frozen, finding.record).patch(folder):
            yield "**Proposed repair**"
            yield block(patch.decode(), "diff")
    elif claim.repair and place and finding.admitted:
        start, end = (len(place.text[:at].encode()) for at in (place.start, place.end))
        edit = patches.Edit(start, end, claim.repair.after.encode())
        yield "**Proposed repair**"
        yield block(patches.unified(path, place.text.encode(), [edit]).decode(), "diff")


def _case(finding: FindingView) -> Iterator[str]:
    if case := finding.case:
        decisions = (rows.decision_row(case.book, decision) for decision in case.state.decisions)
        reasons = "".join(f" The {it.kind} says: {span(it.because)}" for it in decisions if it.because)
        yield f"Case `{case.id}` is `{case.status}`, and this claim is `{finding.evidence}`.{reasons}"
        yield _list(map(words.elsewhere, reversed(finding.elsewhere)))


def _reviews(finding: FindingView) -> Iterator[str]:
    if finding.reviews:
        yield f"**Reviews{', disputed' if finding.disputed else ''}.** {reviews.CAVEAT}"
        # Anyone can add reviews, so those that count must not be crowded out.
        ordered = sorted(finding.reviews, key=lambda item: not item.counts)
        yield _list(
            (
                f"{item.review.verdict}{'' if item.counts else ' (not counted)'}, by "
                f"`{sshsig.fingerprint(item.review.signer)}` ({reviews.STANDING_TEXT[item.standing]}): "
                f"{span(item.review.because)}"
                for item in ordered
            ),
            max(_ITEMS, sum(item.counts for item in ordered)),
        )


def _violations(violations: list[Violation], sealed: bool) -> str:
    return _list(f"Broke `{item.code}`" + ("" if sealed else f": {span(item.message)}") for item in violations)


def _gaps(title: str, gaps: Iterable[Gap]) -> str:
    """Make a list: in a paragraph, "That the repair works." would read as a claim."""
    return f"**{title}:**\n" + "".join(f"\n- {gap.text}" for gap in gaps)


def _spans(texts: list[str]) -> str:
    more = [f"and {len(texts) - _ITEMS:,} more"] if len(texts) > _ITEMS else []
    return "; ".join([*map(span, texts[:_ITEMS]), *more]) or "(empty)"


def _list(items: Iterable[str], most: int = _ITEMS) -> str:
    lines = list(items)
    if len(lines) > most:
        lines[most:] = [f"and {len(lines) - most:,} more"]
    return "\n".join(f"- {line}" for line in lines)
