"""`ledger findings`, `ledger show CASE`, and what `triage` and `scan` say of cases."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ledger.cases.rows import CaseRow
from ledger.cases.scope import Nearest
from ledger.render import words
from ledger.render.terminal import log, outcomes, show
from ledger.render.terminal.screen import Screen
from ledger.views.cases import Findings, ShownCase
from ledger.wording import clip, count, file_and_line, some

if TYPE_CHECKING:
    from ledger import Scanned

_IN_A_SCAN = 20
_IN_A_TRIAGE = 10
_STORY = 40


def _place(case: CaseRow) -> str:
    # Cases of several corpora stand in one list, and only the repository's path means the same for all of them.
    return (
        "(sealed)"
        if case.sealed
        else file_and_line(clip(case.repository_path or case.path or "(the project)", 80), case.line)
    )


def _notes(case: CaseRow) -> list[str]:
    effects = {(it.status, it.effect) for it in case.decisions}
    opposed = sorted(status for status, effect in effects if effect == "opposed")
    notes = [f"opposed decisions: {' and '.join(opposed)}"] if opposed else []
    if case.status == "open":
        notes += sorted(f"was {status}, but its code has changed" for status, it in effects if it == "lapsed")
        notes += ["was fixed, but is reported on later code"] * (("fixed", "reopened") in effects)
        notes += sorted({f"was {status}, but this is another claim" for status, it in effects if it == "other_claim"})
        notes += ["was fixed on another branch"] * (("fixed", "other_branch") in effects)
        notes += ["its code was edited since the last report"] * (case.edited and not notes)
    if case.gone_because == "not_reported":
        unchanged = ", although its code is unchanged" * bool(case.line and case.current and not case.edited)
        notes.append(f"{case.tool} no longer reports it{unchanged}")
    notes += (
        [f"not in this code, but on {case.branch}"] if case.branch else ["only in a pull request"] * case.pull_request
    )
    if case.line and not case.current and case.status != "gone":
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
    if not total and found.elsewhere:
        text = "This code has no case, which does not show that it has no fault."
    elif not total:
        text = "No run has reported a finding, which does not show that there are none. `ledger scan` runs an agent."
    elif len(found.cases) == total:
        text = f"{count(total, 'case')}: {tally}."
    else:
        text = f"Showing {len(found.cases):,} of {count(total, 'case')} ({tally}). `--all` lists every status."
    advice = " Each is an agent's claim. Next: `ledger show CASE`, `ledger triage CASE`." if found.cases else ""
    yield from screen.prose(text + advice)
    for nearest in found.at:
        yield from _nearest(nearest, len(found.at) > 1, screen)
    if found.elsewhere:
        yield from screen.prose(
            f"Other branches have {count(found.elsewhere, 'more case')}. `--at REF` lists a branch's."
        )
    if found.unanswered:
        yield from screen.prose(
            f"No run has succeeded on the newest code of: {', '.join(found.unanswered)}.", 0, "warn"
        )


def _nearest(it: Nearest, several: bool, screen: Screen) -> Iterator[str]:
    project, scanned = f"{it.project}: " * several, " at ".join(filter(None, (it.ref, it.commit and it.commit[:12])))
    if it.prior_sha256 is None:
        yield from screen.prose(f"{project}Neither this commit nor any before it has been scanned.", 0, "warn")
    elif it.asked and it.behind != 0:
        how = f"{count(it.behind, 'commit')} behind" if it.behind else "of a commit that is not here"
        yield from screen.prose(f"{project}The nearest scan is {how}: {scanned or 'it names none'}.", 0, "warn")
    elif scanned and not it.asked:
        yield from screen.prose(f"{project}This is as of {scanned}.")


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
    yield from _rows(cases, screen) if len(cases) <= _IN_A_TRIAGE else ()
    if len(cases) != 1:
        tally = ", ".join(f"{number:,} {status}" for status, number in Counter(case.status for case in cases).items())
        files = count(len({case.repository_path for case in cases}), "file")
        yield f"{count(len(cases), 'case')} in {files}: {tally or 'none yet'}."
    yield f"Triage: {path}"


def scanned(done: "Scanned", screen: Screen) -> Iterator[str]:
    if done.prior is None or done.result is None:
        yield "Nothing was scanned: the change touches no text of the corpus."
        return
    prior, receipt = done.prior, done.result.receipt
    frozen = f"{prior.name}@{prior.sha256[:6]}, {count(prior.files, 'file')}"
    if done.base is not None:
        yield screen.paint(f"Scanned the base first, in run {done.base.run}: {done.base.outcome}")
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
    elif done.fail_on and done.doubts:
        why = words.problem_codes(done.doubts)
        yield from screen.prose(f"{gate} is not passed: it rests on checks that could not be made: {why}.", style="bad")
    elif done.fail_on and not done.unexamined:
        yield f"{gate} is passed."
        if done.problems:
            yield from screen.prose(
                f"Of other records, some could not be checked: {words.problem_codes(done.problems)}."
            )
    if done.unexamined:
        files = "some files, which it does not name" if done.unexamined == ["."] else some(done.unexamined)
        start = f"{gate} is not passed, since these were" if done.fail_on and not done.failing else "These were"
        yield from screen.prose(f"{start} not examined: {files}. Mend each, or add it to `exclude`.", style="bad")
