"""`ledger findings`, `ledger show CASE`, and what `triage` and `scan` say of cases."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from ledger.cases.rows import CaseRow
from ledger.cases.scope import Nearest
from ledger.render import words
from ledger.render.terminal import challenges, log, outcomes, show
from ledger.render.terminal.screen import Screen
from ledger.views.cases import Findings, ShownCase
from ledger.views.groups import CaseGroup
from ledger.wording import EVIDENCE_TEXT, clip, count, file_and_line, some

if TYPE_CHECKING:
    from ledger import Scanned
    from ledger.scan.parts import Parts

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
        notes += ["was fixed, but is reported again or its code is back"] * (("fixed", "reopened") in effects)
        notes += sorted({f"was {status}, but this is another claim" for status, it in effects if it == "other_claim"})
        notes += ["was fixed on another branch"] * (("fixed", "other_branch") in effects)
        notes += ["its code was edited since the last report"] * (case.edited and not notes)
    if case.gone_because == "not_reported":
        unchanged = ", although its code is unchanged" * bool(case.line and case.current and not case.edited)
        notes.append(f"{case.tool} no longer reports it{unchanged}")
    notes += (
        [f"not in this code, but on {case.branch}"] if case.branch else ["only in a pull request"] * case.pull_request
    )
    if case.condition and case.line and not case.current and case.status != "gone":
        notes.append("not seen in the newest code, whose text of this file the ledger does not hold")
    told = {None, "", *(it.because for it in case.disputes)}
    held = (it for it in case.decisions if it.effect == "holds" and it.status == case.status and it.because not in told)
    notes += case.grounds
    notes += [f'{words.review(it)}: "{clip(it.because, 100)}"' for it in case.reviews if not it.counts]
    return notes + [f'because "{clip(it.because or "", 100)}"' for it in held][-1:]


def _rows(cases: Sequence[CaseRow], screen: Screen, indent: int = 0) -> Iterator[str]:
    now = datetime.now(UTC)
    columns = [(it.status, it.evidence, it.severity or "", words.age(it.first_reported, now)) for it in cases]
    statuses, evidences, severities, ages = (max((len(it[at]) for it in columns), default=0) for at in range(4))
    for case, (*_, age) in zip(cases, columns, strict=True):
        cells = [
            screen.paint(case.id, "bold"),
            screen.label(case.status, statuses),
            screen.label(case.evidence, evidences),
        ]
        cells += [(case.severity or "-").ljust(severities)] * bool(severities)
        title = f'"{clip(case.condition, 70)}"' if case.condition else ""
        more = [case.tool, case.project, count(len(case.occurrences), "report") * (len(case.occurrences) > 1)]
        about = f"({', '.join(filter(None, more))})" * any(more)
        cells += [
            screen.paint(age.ljust(ages), "dim"),
            screen.paint(_place(case)),
            screen.paint(title),
            screen.paint(about, "dim"),
        ]
        yield " " * indent + "  ".join(filter(None, cells))
        if notes := _notes(case):
            yield from screen.prose("; ".join(notes), indent + 4, "dim")
        for it in case.disputes[:3]:
            yield from screen.prose(f'{words.dispute(it)}: "{clip(it.because, 200)}"', indent + 4, "warn")


def _groups(groups: Sequence[CaseGroup], screen: Screen) -> Iterator[str]:
    table = [{name: _cell(value) for name, value in group.to_json().items()} for group in groups]
    names = [*(name for name in table[0] if name != "name"), "name"] if table else []
    widths = {name: max(len(name), *(len(row[name]) for row in table)) for name in names[:-1]}
    for row in [dict(zip(names, names, strict=True)), *table] if table else ():
        yield screen.paint("  ".join(row[name].rjust(widths.get(name, 0)) for name in names))


def _cell(value: object) -> str:
    return (
        "-"
        if value is None
        else f"{value:.2f}"
        if isinstance(value, float)
        else f"{value:,}"
        if isinstance(value, int)
        else str(value)
    )


@log.with_verdict
def listing(found: Findings, screen: Screen) -> Iterator[str]:
    yield from _rows(found.cases, screen) if found.groups is None else _groups(found.groups, screen)
    if found.cases or found.groups:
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
    advice = " Next: `ledger show CASE`, or `trial`, `challenge` or `triage`." if found.cases else ""
    if len(found.cases) > 2 * _IN_A_SCAN:
        advice = (
            " `--by rule` counts them, and `ledger triage --rule RULE --as dismissed --because TEXT` decides a rule."
        )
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


@log.with_verdict
def story(shown: ShownCase, screen: Screen) -> Iterator[str]:
    case = shown.case
    title, place = screen.paint(f"Case {case.id}", "bold"), screen.paint(_place(case), "bold")
    yield f"{title}  {screen.label(case.status)}  {screen.label(case.evidence)}  {place}"
    yield from (
        screen.quoted(f"{case.condition}\n{clip(shown.claimed.said.why_it_matters, 600)}", 2) if case.condition else ()
    )
    for it in case.disputes:
        yield from show.heading(f"{words.dispute(it)}:", screen, style="bad")
        yield from screen.quoted(it.because, 2)
        yield from challenges.quotes(it.quotes, 4, screen)
    yield ""
    yield from screen.prose(f"{words.STATUS_TEXT[case.status]} {EVIDENCE_TEXT[case.evidence]}")
    for note in _notes(case):
        yield from screen.prose(f"{note[0].upper()}{note[1:]}.", 2, "warn") if not note.startswith("because") else ()
    if case.disputes and case.status == "open":
        yield f"If you agree with the dispute: {words.triage_command(case.id, case.disputes)}"
    yield ""
    facts = [
        ("Severity", case.severity or "none given"),
        ("Found by", shown.agent),
        ("Rule", case.rule),
        ("Prior", ", ".join(case.priors)),
    ]
    yield from show.table([(name, text) for name, text in facts if text], screen)
    if shown.code_changed:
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
    yield from show.heading(f"Its report, in run {shown.claimed_run}", screen)
    yield from show.finding_lines(shown.claimed, screen, sealed=case.sealed)


def triaged(cases: Sequence[CaseRow], path: str, screen: Screen) -> Iterator[str]:
    yield from _rows(cases, screen) if len(cases) <= _IN_A_TRIAGE else ()
    if len(cases) != 1:
        tally = ", ".join(f"{number:,} {status}" for status, number in Counter(case.status for case in cases).items())
        files = count(len({case.repository_path for case in cases}), "file")
        yield f"{count(len(cases), 'case')} in {files}: {tally or 'none yet'}."
    yield f"Triage: {path}"


def scanned(done: "Scanned", screen: Screen) -> Iterator[str]:
    if done.parts and done.parts.plan:
        yield from _plan(done.parts, screen)
        return
    if done.prior is None:
        yield (
            "Nothing was scanned: the change touches no text of the corpus."
            if not done.parts
            else "No part is planned."
        )
        return
    prior = done.prior
    frozen = f"{prior.name}@{prior.sha256[:6]}, {count(prior.files, 'file')}"
    if done.base is not None:
        yield screen.paint(f"Scanned the base first, in run {done.base.run}: {done.base.outcome}")
    yield screen.paint(f"{'Froze' if prior.created else 'Unchanged:'} {frozen}")
    if done.result is None or (done.parts and done.result):
        pass
    elif (receipt := done.result.receipt).outcome in ("admitted", "no_findings"):
        yield screen.paint(f"Run {receipt.run} {outcomes.headline(receipt.outcome, receipt.findings)}")
        yield from map(screen.paint, outcomes.not_established(receipt.not_established, receipt.run))
        yield f"Pin: {done.result.sha256}"
    else:
        yield from map(screen.paint, outcomes.receipt_line(receipt, done.result.path, done.result.sha256))
    for trial in done.trials or ():
        yield from map(
            screen.paint, outcomes.trial(trial.receipt, trial.path, trial.sha256, getattr(trial, "diagnosis", None))
        )
    for challenge in done.challenges or ():
        yield from challenges.one(challenge, screen)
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
    yield from _examined(done, screen)
    yield from _verdict(done, screen)


def _plan(parts: "Parts", screen: Screen) -> Iterator[str]:
    for it in parts.plan:
        what = (
            f"{it.files[0]}, lines {it.lines[0]} to {it.lines[1]}"
            if it.lines
            else f"{count(len(it.files), 'file')} from {it.files[0]}"
        )
        yield screen.paint(f"{it.number:>5}  {'done' if it.examined else 'to run':<6}  {it.tokens:>8,} tokens  {what}")
    tokens = sum(it.tokens for it in parts.plan if not it.examined)
    yield f"{parts.left:,} of {count(parts.planned, 'part')} would run, with about {tokens:,} tokens of input."
    yield "Nothing was recorded."


def _examined(done: "Scanned", screen: Screen) -> Iterator[str]:
    if it := done.parts:
        cost = f", for ${it.cost:.2f}" if it.cost else ""
        rest = f"{it.failed:,} failed, {it.left:,} left"
        yield f"Parts: {it.done:,} of {it.planned:,} done, {rest}. This scan ran {len(it.runs):,}{cost}."
        if it.left or it.failed:
            yield from screen.prose(f"{it.stopped or ''} The same command goes on from here.".strip(), style="warn")
    if read := done.read:
        more = [f"{read.partly:,} in part"] * bool(read.partly) + [
            f"no trace shows whether it read {read.unknown:,}"
        ] * bool(read.unknown)
        diff = "The prompt held the diff. " * (read.diff and read.examined < read.files)
        yield "; ".join([f"{diff}The scan read {read.examined:,} of {count(read.files, 'file')}", *more]) + "."
    if done.in_doubt:
        doubt = f"The server's count of tokens leaves doubt that {count(len(done.in_doubt), 'prompt')} arrived whole."
        cure = "Give the model a larger context, or scan with --parts and a smaller `part_bytes`."
        yield from screen.prose(f"{doubt} {cure}", style="warn")


def _verdict(done: "Scanned", screen: Screen) -> Iterator[str]:
    gate = f"The gate (--fail-on {done.fail_on})"
    if done.parts and (
        done.parts.left or done.parts.failed or (done.fail_on and done.parts.elsewhere and not done.failing)
    ):
        ending = f", so {gate[0].lower()}{gate[1:]} is not passed" if done.fail_on else ""
        yield from screen.prose(
            f"Some parts are not examined{ending}. There may be more cases than these.", style="bad"
        )
    elif done.result is not None and done.result.exit_code:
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
        cure = " Mend each, or add it to `exclude`. If a model left it unread, scan with --parts."
        yield from screen.prose(f"{start} not examined: {files}.{'' if done.in_doubt else cure}", style="bad")
