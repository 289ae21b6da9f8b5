"""`ledger show`: a run, each claim beside its code and its limits, and the chain of records."""

from collections.abc import Iterable, Iterator

from ledger.core.format.receipt import Gap
from ledger.core.verify.reviews import CAVEAT
from ledger.render import facts, words
from ledger.render.terminal import challenges, log
from ledger.render.terminal.screen import Screen
from ledger.render.text import inert
from ledger.views.excerpts import Line
from ledger.views.show import FindingDetail, Link, ReceiptDetail, RunDetail, Shown
from ledger.wording import clip, count, file_and_line

_OVERLAPS = 10


@log.with_verdict
def lines(shown: Shown, screen: Screen) -> Iterator[str]:
    run = shown.run
    yield f"{screen.paint(f'{_noun(run)} {run.run}', 'bold')}  {screen.label(run.label)}"
    yield from screen.prose(facts.meaning(run.label))
    for problem in run.problems:
        failed = problem.state == "failed"
        text = f"{'Failed' if failed else 'Not checked'}: {problem.code}: {problem.message} ({problem.path})"
        yield from screen.prose(text, 2, "bad" if failed else "warn", hang=2)
    for lost in run.lost_reviews:
        yield from screen.prose(f"{words.LOST_REVIEW} ({lost.path})", 2, "warn", hang=2)
    yield ""
    prior = f"{run.prior or 'unknown'} {run.prior_sha256[:12]}{', already superseded' if run.superseded else ''}"
    tries = (
        [("Tries" if run.kind == "trial" else "Challenges", f"{run.subject.finding} of run {run.subject.run}")]
        if run.subject
        else []
    )
    yield from table([("Prior", prior), *tries, *facts.about(run)], screen)
    for receipt in (*run.set_aside, *run.receipts):
        yield from _receipt(run, receipt, screen)
    if not run.receipts:
        yield from heading("Not established", screen)
        yield "  Anything about the code, or about how the run ended."
    yield from _chain(run, screen)


def _noun(run: RunDetail) -> str:
    return "Run" if run.kind == "judgment" else run.kind.capitalize()


def heading(text: str, screen: Screen, indent: int = 0, style: str = "bold") -> Iterator[str]:
    yield ""
    yield " " * indent + screen.paint(text, style)


def table(rows: Iterable[tuple[str, str]], screen: Screen) -> Iterator[str]:
    for name, text in rows:
        first, *rest = screen.prose(text, 13)
        yield f"  {screen.paint(name.ljust(11), 'dim')}{first[13:]}"
        yield from rest


def _receipt(run: RunDetail, receipt: ReceiptDetail, screen: Screen) -> Iterator[str]:
    if run.label != receipt.label:
        yield from heading(f"Receipt {receipt.sha256[:12]} says: {receipt.label}", screen)
    yield from table([*facts.ending(receipt), ("Basis", words.BASIS_TEXT[receipt.basis])], screen)
    if failure := receipt.failure:
        yield from heading(f"{failure.code} (party: {failure.party})", screen, style="bad")
        yield from screen.quoted(failure.message, 2)
    for violation in receipt.violations:
        yield from heading(violation.code, screen, style="warn")
        yield from screen.quoted(violation.message, 2)
    if receipt.trial:
        yield ""
        yield from _trial(receipt, 2, screen)
    if receipt.challenge:
        yield ""
        yield from challenges.report(receipt.challenge, 2, screen)
    for output in receipt.output:
        yield from heading(f"{output.name}{', in part' if output.cut else ''}", screen)
        yield from screen.quoted(output.text, 2)
    for finding in receipt.findings:
        yield from finding_lines(finding, screen, sealed=run.sealed, invalid=run.outcome == "invalid")
    yield from heading(f"Not established by this {_noun(run).lower()}", screen, style="warn")
    yield from _gaps(receipt.not_established, 2, screen)


def _gaps(gaps: list[Gap], indent: int, screen: Screen) -> Iterator[str]:
    for gap in gaps:
        yield from screen.prose(f"{gap.code}: {gap.text}", indent, hang=2)


def finding_lines(finding: FindingDetail, screen: Screen, *, sealed: bool, invalid: bool = False) -> Iterator[str]:
    state = "invalid" if invalid else "admitted" if finding.admitted else "rejected"
    place = file_and_line(finding.path or clip(finding.said.path, 200), finding.line)
    yield ""
    yield screen.paint("-" * min(screen.width or 72, 72), "dim")
    yield f"{screen.paint(finding.id, 'bold')} {screen.label(state)}  {screen.paint(place, 'bold')}".rstrip()
    if finding.case:
        status, evidence = screen.label(finding.status or ""), screen.label(finding.evidence or "")
        yield f"  case {finding.case}, which is now {status}; evidence: {evidence}"
    if finding.later:
        yield from screen.prose(f"later: {'; '.join(finding.later)}", 2, "bold", hang=2)
    for violation in finding.violations:
        yield from screen.prose(f"{violation.code}: {violation.message}", 2, "warn", hang=2)
    if sealed:
        yield from screen.prose(words.SEALED, 2)
    else:
        yield from _claim(finding, screen)
    yield ""
    yield from screen.prose(
        f"Not established by this run: {words.gaps(it.code for it in finding.not_established)}.", 2, "warn"
    )
    yield from _later(finding, screen)


def _claim(finding: FindingDetail, screen: Screen) -> Iterator[str]:
    claim = finding.said

    def said(title: str, *texts: str) -> Iterator[str]:
        if any(texts):
            yield from heading(title, screen, 2)
            for text in texts:
                yield from screen.quoted(f"- {text}" if len(texts) > 1 else text, 4)

    if finding.excerpt:
        yield ""
        yield from excerpt_lines(finding.excerpt, screen)
    else:
        yield from said("Quote, which could not be placed in a frozen file", claim.quote)
    yield from said("The scanner reports" if claim.rule else "The agent claims", claim.condition)
    if claim.why_it_matters:
        yield from screen.quoted(claim.why_it_matters, 4)
    if expected := facts.expectation(finding):
        yield from heading(expected[0], screen, 2)
        yield from screen.quoted(expected[1], 4) if expected[1] else ()
    if claim.novelty and not (claim.rule and claim.novelty == "NEW"):
        yield from heading(f"The agent files it as {facts.filing(finding)}", screen, 2)
    if cited := finding.cited:
        yield from screen.quoted(f"{cited.id}: {cited.name}\n{cited.description}", 4)
        if cited.superseded_by:
            yield from screen.prose(f"The prior marks it as superseded by {cited.superseded_by}.", 4, "warn")
    for overlap in finding.overlaps[:_OVERLAPS]:
        yield from screen.prose(f"But it {overlap.text}.", 4, "warn")
    if len(finding.overlaps) > _OVERLAPS:
        yield f"    And {count(len(finding.overlaps) - _OVERLAPS, 'more overlap')}."
    yield from said("The agent's evidence", *claim.evidence)
    yield from said("The agent's grounds for confidence", claim.confidence_basis)
    yield from said("What the agent leaves open", *claim.not_established)
    for title, text in facts.further(finding):
        yield from said(title, text)
    yield from said("Extra", "" if claim.extra is None else facts.as_json(claim.extra))
    yield from said("The finding as it was given", facts.as_json(finding.claim) if facts.malformed(finding) else "")
    if finding.diff:
        yield from heading("Proposed repair", screen, 2)
    for change in finding.diff:
        gutter = "@" if change.sign == "@" else f"{change.sign} |"
        for number, piece in enumerate(screen.pieces(change.text, 6)):
            text = f"{gutter.replace('|', ':') if number else gutter} {piece}"
            yield f"  {screen.paint(text, change.sign)}".rstrip()


def excerpt_lines(excerpt: list[Line], screen: Screen) -> Iterator[str]:
    digits = len(str(excerpt[-1].number))
    for line in excerpt:
        before, quoted, after = (inert(text).replace("\t", "    ") for text in (line.before, line.quoted, line.after))
        gutter = f"  {'>' if line.in_quote else ' '} {line.number or '':>{digits}} | "
        plain = "" if line.in_quote else "dim"
        yield (screen.paint(gutter + before, plain) + screen.paint(quoted, "mark") + screen.paint(after)).rstrip()
        if quoted and (before.strip() or after.strip()):
            from rich.cells import cell_len

            yield f"{'| ':>{len(gutter)}}{' ' * cell_len(before)}{'^' * cell_len(quoted)}"


def _later(finding: FindingDetail, screen: Screen) -> Iterator[str]:
    for other in finding.elsewhere:
        text = f"The same case, as {other.finding} of run {other.run}: {'; '.join(other.notes)}"
        yield from screen.prose(text, 2, "bold", hang=2)
    for trial in finding.trials:
        yield ""
        yield f"  {screen.paint(f'Trial {trial.run}', 'bold')}  {screen.label(trial.label)}"
        yield from screen.prose(facts.meaning(trial.label), 4)
        for receipt in trial.receipts:
            if receipt.basis != "recomputed":
                yield from screen.prose(words.BASIS_TEXT[receipt.basis], 4, "warn")
            if receipt.failure:
                yield from screen.quoted(f"{receipt.failure.code}: {receipt.failure.message}", 4)
            yield from _trial(receipt, 4, screen)
            unknown = words.gaps(gap.code for gap in receipt.not_established)
            yield from screen.prose(f"Not established by this trial: {unknown}.", 4, "warn")
    for run in finding.challenges:
        yield ""
        yield f"  {screen.paint(f'Challenge {run.run}', 'bold')}  {screen.label(run.label)}"
        for report in filter(None, (receipt.challenge for receipt in run.receipts)):
            yield from challenges.report(report, 4, screen, brief=True)
    for review in finding.reviews:
        verdict = screen.label(review.verdict) if review.counts else f"{review.verdict}, not counted"
        target = screen.paint(f" as {review.reclassified_as}" if review.reclassified_as else "")
        target += f" ({review.part})" if review.part else ""
        yield ""
        yield f"  {screen.paint(f'Review {review.record.sha256[:12]}', 'bold')}  {verdict}{target}"
        yield from screen.prose(f"Signed by {review.record.signer}, {facts.standing(review)}.", 4)
        yield from screen.quoted(review.because, 4)
    if finding.reviews:
        yield from screen.prose(CAVEAT, 2, "dim")


def _trial(receipt: ReceiptDetail, indent: int, screen: Screen) -> Iterator[str]:
    if receipt.trial is None:
        return
    steps = [facts.step(step) for step in receipt.trial.steps]
    widths = [max(map(len, column)) for column in zip(*steps, strict=True)]
    for step in steps:
        cells = [cell.ljust(width) for cell, width in zip(step[:3], widths, strict=False)]
        yield " " * indent + screen.paint("  ".join([*cells, clip(step[3], 200)]))
    for note in facts.trial_notes(receipt.trial):
        yield from screen.prose(note, indent)
    for approval in receipt.approvals:
        yield from screen.prose(f"Its patch was approved by {approval.signer} ({approval.sha256[:12]}).", indent)


def _chain(run: RunDetail, screen: Screen) -> Iterator[str]:
    yield from heading("Chain of records", screen)
    standing = {receipt.sha256 for receipt in run.receipts}
    for link in run.chain:
        yield from _link(link, link.type == "Receipt" and link.sha256 not in standing, screen)
    yield from screen.prose(facts.order(run), 2, "dim")
    if run.outcome != "invalid":
        yield from heading("To check this yourself", screen)
        yield "  ledger verify" + "".join(f" --pin {id}" for id in run.pins)


def _link(link: Link, set_aside: bool, screen: Screen) -> Iterator[str]:
    stamped = f", existed by {words.when(link.stamped)}" if link.stamped else ""
    note = ", set aside" if set_aside else ""
    yield f"  {link.type:<8} {link.sha256[:12]}  {words.when(link.created)}{stamped}{note}  {link.signer}"
    yield f"           {screen.paint(link.path, 'dim')}"
