"""`ledger findings`, `ledger show CASE`, and what `triage` and `scan` say of cases."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ledger.cases.rows import CaseRow
from ledger.render import words
from ledger.render.terminal import log, outcomes, show
from ledger.render.terminal.screen import Screen
from ledger.views.cases import Findings, ShownCase
from ledger.wording import clip, count, file_and_line

if TYPE_CHECKING:
    from ledger import Scanned

_IN_A_SCAN = 20
_STORY = 40


def _place(case: CaseRow) -> str:
    # Cases of several corpora stand in one list, and only the repository's path means the same for all of them.
    return "(sealed)" if case.sealed else file_and_line(clip(case.repository_path or case.path or "", 80), case.line)


def _notes(case: CaseRow) -> list[str]:
    effects = {(it.status, it.effect) for it in case.decisions}
    opposed = sorted(status for status, effect in effects if effect == "opposed")
    notes = [f"opposed decisions: {' and '.join(opposed)}"] if opposed else []
    if case.status == "open":
        notes += sorted(f"was {status}, but its code has changed" for status, it in effects if it == "lapsed")
        notes += ["was fixed, but is reported on later code"] * (("fixed", "reopened") in effects)
        notes += ["its code was edited since the last report"] * (case.edited and not notes)
    notes += ["only in a pull request"] * case.pull_request
    if case.line and not case.current:
        notes.append("not seen in the newest code, whose text of this file the ledger does not hold")
    held = (it for it in case.decisions if it.effect == "holds" and it.status == case.status and it.because)
    return notes + [f'because "{clip(it.because or "", 100)}"' for it in held][-1:]


def _rows(cases: Sequence[CaseRow], screen: Screen, indent: int = 0) -> Iterator[str]:
    statuses = max((len(case.status) for case in cases), default=0)
    severities = max((len(case.severity or "") for case in cases), default=0)
    for case in cases:
        cells = [screen.paint(case.id, "bold"), screen.label(case.status, statuses)]
        cells += [(case.severity or "-").ljust(severities)] * bool(severities)
        title = f'"{clip(case.condition, 70)}"' if case.condition else ""
        reported = f"({count(len(case.occurrences), 'report')})" if len(case.occurrences) > 1 else ""
        cells += [screen.paint(_place(case)), screen.paint(title), screen.paint(reported, "dim")]
        yield " " * indent + "  ".join(filter(None, cells))
        if notes := _notes(case):
            yield from screen.prose("; ".join(notes), indent + 4, "dim")


def listing(found: Findings, screen: Screen) -> Iterator[str]:
    yield from log.banner(found.result, found.problems, screen)
    yield from _rows(found.cases, screen)
    if found.cases:
        yield ""
    total = sum(found.counts.values())
    tally = ", ".join(f"{number:,} {status}" for status, number in found.counts.items() if number)
    if not total:
        text = "No run has reported a finding, which does not show that there are none. `ledger scan` runs an agent."
    elif len(found.cases) == total:
        text = f"{count(total, 'case')}: {tally}."
    else:
        text = f"Showing {len(found.cases):,} of {count(total, 'case')} ({tally}). `--all` lists every status."
    advice = " Each is an agent's claim. Next: `ledger show CASE`, `ledger triage CASE`." if found.cases else ""
    yield from screen.prose(text + advice)
    if found.unanswered:
        yield from screen.prose(
            f"No run has succeeded on the newest code of: {', '.join(found.unanswered)}.", 0, "warn"
        )


def story(shown: ShownCase, screen: Screen) -> Iterator[str]:
    case = shown.case
    yield from log.banner(shown.result, shown.problems, screen)
    title, place = screen.paint(f"Case {case.id}", "bold"), screen.paint(_place(case), "bold")
    yield f"{title}  {screen.label(case.status)}  {place}"
    yield from screen.prose(words.STATUS_TEXT[case.status])
    for note in _notes(case):
        yield from screen.prose(f"{note[0].upper()}{note[1:]}.", 2, "warn") if not note.startswith("because") else ()
    yield ""
    facts = [("Severity", case.severity or "none given"), ("Rule", case.rule), ("Prior", ", ".join(case.priors))]
    yield from show.table([(name, text) for name, text in facts if text], screen)
    if shown.excerpt and shown.excerpt != shown.latest.excerpt:
        yield from show.heading("The code now" if case.current else "The code when it was last seen", screen)
        yield from show.excerpt_lines(shown.excerpt, screen)
    yield from show.heading("Story", screen)
    reports = [event for event in shown.story if event.kind == "reported"]
    left_out = {id(event) for event in reports[_STORY // 2 : -_STORY // 2]}
    for event in shown.story:
        if id(event) not in left_out:
            yield from screen.prose(f"{words.when(event.created)}  {event.kind:<8}  {event.text}", 2, hang=31)
            yield from screen.quoted(event.because, 33) if event.because else ()
    if left_out:
        yield f"  And {count(len(left_out), 'more report')}, which --json lists."
    yield from screen.prose(f"{words.DATES} A triage is the operator's word, and no independent verdict.", 2, "dim")
    yield from show.heading(f"Latest report, in run {shown.latest_run}", screen)
    yield from show.finding_lines(shown.latest, screen, sealed=case.sealed)


def triaged(cases: Sequence[CaseRow], path: str, screen: Screen) -> Iterator[str]:
    yield from _rows(cases, screen)
    yield f"Triage: {path}"


def scanned(done: "Scanned", screen: Screen) -> Iterator[str]:
    if done.prior is None or done.result is None:
        yield "Nothing was scanned: the change touches no text of the corpus."
        return
    prior, receipt = done.prior, done.result.receipt
    frozen = f"{prior.name}@{prior.sha256[:6]}, {count(prior.files, 'file')}"
    yield screen.paint(f"{'Froze' if prior.created else 'Unchanged:'} {frozen}")
    if receipt.outcome in ("admitted", "no_findings"):
        yield screen.paint(f"Run {receipt.run} {outcomes.headline(receipt.outcome, receipt.findings)}")
        yield from map(screen.paint, outcomes.not_established(receipt.not_established, receipt.run))
        yield f"Pin: {done.result.sha256}"
    else:
        yield from map(screen.paint, outcomes.receipt_line(receipt, done.result.path, done.result.sha256))
    for trial in done.trials or ():
        yield from map(screen.paint, outcomes.trial(trial.receipt, trial.path, trial.sha256))
    yield ""
    rows = {case.id: case for case in done.cases}
    worth_a_line = {*done.reopened, *done.failing}
    for title, ids, listed in (
        ("New", done.new, done.new),
        ("Still open", done.open, [id for id in done.open if id in worth_a_line]),
        ("Dismissed", done.dismissed, []),
        *([("Fixed", done.fixed, [])] if done.fixed else []),
        ("Gone", done.gone, done.gone),
    ):
        yield f"{screen.paint(f'{title}:'.ljust(11), 'bold')} {len(ids):,}"
        yield from _rows([rows[id] for id in listed[:_IN_A_SCAN]], screen, 2)
        if len(listed) > _IN_A_SCAN:
            yield f"  and {len(listed) - _IN_A_SCAN:,} more; `ledger findings --all` lists them"
    yield from _verdict(done, screen)


def _verdict(done: "Scanned", screen: Screen) -> Iterator[str]:
    gate = f"The gate (--fail-on {done.fail_on})"
    if done.result is not None and done.result.exit_code:
        ending = f", so {gate[0].lower()}{gate[1:]} is not passed" if done.fail_on else ""
        yield from screen.prose(f"The run did not succeed{ending}. There may be more cases than these.", style="bad")
    elif done.fail_on and done.verification == "failed":
        yield from screen.prose(f"{gate} is not passed: the ledger fails verification.", style="bad")
    elif done.failing:
        yield from screen.prose(f"{gate} fails on {count(len(done.failing), 'case')}.", style="bad")
    elif done.fail_on:
        unseen = done.prior.not_covered if done.prior else 0
        yield f"{gate} is passed." + (f" No agent was shown {count(unseen, 'file')} of the corpus." if unseen else "")
