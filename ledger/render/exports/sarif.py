"""SARIF 2.1.0: an invocation for each run, and a result for each case.

Consumers take a successful invocation without results to mean that old alerts are fixed. So an invocation is successful
only if its run's whole answer was admitted, was recomputed, and is shown here.
"""

import logging
import re
from collections.abc import Iterable, Iterator
from typing import Any, Final
from urllib.parse import quote

import ledger
from ledger import wording
from ledger.cases import rows
from ledger.cases.casebook import CaseView
from ledger.cases.model import Occurrence
from ledger.core.format.base import sha256
from ledger.core.format.prior import Condition
from ledger.render import words
from ledger.render.exports import escape
from ledger.render.exports.escape import line
from ledger.render.text import inert
from ledger.store.claims import QuotedText
from ledger.store.reading import PriorView, ReceiptView, RunView
from ledger.views.finding import FindingView, closings
from ledger.views.selection import Selection, of_code, of_run, run_gaps, verification
from ledger.wording import PROBE_TEXT, clip

Json = dict[str, Any]

SCHEMA: Final = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
FINGERPRINT: Final = "evidenceLedgerQuote/v1"

_BASES: Final = {
    "%SRCROOT%": {"description": {"text": "The top of the repository."}},
    "CORPUS": {"description": {"text": "A corpus folder that lies outside the repository."}},
}
_HELP: Final = (
    "An agent reported this, and the report passed the ledger's structural rules: the quote occurs once in the frozen "
    "file. That does not make it true, or rightly filed."
)
_ELSEWHERE: Final = 10
_ABSOLUTE: Final = re.compile("(?:https?|ssh|git)://")
_LEVELS: Final[dict[str | None, str]] = {"critical": "error", "high": "error", "low": "note"}
_SCORES: Final[dict[str | None, float]] = {"critical": 9.5, "high": 8.0, "medium": 5.5, "low": 2.0}
# Of more results than this, GitHub shows only the most severe.
_SHOWN: Final = 5000
_OF_FINDING: Final = ("challenges", "finding", "not_established", "trials", "probes", "reviews", "elsewhere")
_OF_RUN: Final = ("run", "outcome", "basis", "problems", "prior_sha256", "receipt_sha256", "not_established")


def log(selection: Selection) -> Iterator[str]:
    cases = selection.cases()
    rules, notices = _rules(selection, [case for case, _ in cases]), []
    if len(cases) > _SHOWN:
        cut = f"GitHub shows only the {_SHOWN:,} most severe of these {len(cases):,} results, and refuses over 25,000."
        logging.getLogger("ledger").warning("%s Export one --prior, or leave a rule out of the scan.", cut)
        notices.append(_notification("warning", "ledger.many_results", cut))
    head = {
        "tool": {"driver": {"name": "evidence-ledger", "version": ledger.__version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "originalUriBaseIds": _BASES,
        **_provenance(selection, cases),
        "properties": {"verification": verification(selection)},
    }
    yield f'{{"version":"2.1.0","$schema":"{SCHEMA}","runs":[\n{escape.json_line(head)[:-1]},\n"invocations":'
    yield from _array(_invocations(selection, notices))
    yield ',\n"results":'
    yield from _array(_result(selection, case, FindingView.of(case.book.finding(item))) for case, item in cases)
    yield "}]}\n"


def _provenance(selection: Selection, cases: list[tuple[CaseView, Occurrence]]) -> Json:
    """Name the commit only if the whole log is about it, since a consumer opens every region there."""
    priors = selection.prior_views()
    newest = priors if len(priors) == 1 else [it for it in priors if not (it.superseded or it.record.base)]
    placed = (_placed(selection, case, FindingView.of(case.book.finding(item)))[0] for case, item in cases)
    codes = {tuple(of_code(prior).values()) for prior in {*newest, *placed}}
    if len(codes) != 1:
        return {}
    origin, commit, differs = codes.pop()
    if not (commit and not differs and origin and _ABSOLUTE.match(origin)):
        return {}
    uri = quote(origin, safe="/:@~+")
    return {
        "versionControlProvenance": [
            {"repositoryUri": uri, "revisionId": commit, "mappedTo": {"uriBaseId": "%SRCROOT%"}}
        ]
    }


def _placed(selection: Selection, case: CaseView, finding: FindingView) -> tuple[PriorView | None, QuotedText | None]:
    return (finding.receipt.run.prior, finding.place) if selection.one_run else case.quoted(finding.claim.quote)


def _array(items: Iterable[Json]) -> Iterator[str]:
    yield "["
    for number, item in enumerate(items):
        yield (",\n" if number else "\n") + escape.json_line(item)
    yield "\n]"


def _text(text: str, limit: int = 1000) -> str:
    """Quote anybody's text in a message, where braces are placeholders and `[text](target)` is a link."""
    # Some viewers render even a plain message as Markdown, hence the code span.
    return escape.span(text, limit).replace("{", "{{").replace("}", "}}").replace("](", "] (")


def _rule_id(prior: str, condition: Condition | None) -> str:
    kind = f"known/{quote(condition.id, safe='')}" if condition else "new"
    return f"{quote(prior, safe='')}/{kind}"


def _rule_of(first: FindingView) -> str:
    return line(first.claim.rule)[:255] or _rule_id(*_filing(first))


def _rules(selection: Selection, cases: list[CaseView]) -> list[Json]:
    firsts = [_first(case) for case in cases]
    filings = [_filing(first) for first in firsts if not first.claim.rule]
    for prior in selection.prior_views():
        filings += [] if prior.sealed else [(prior.name, condition) for condition in (None, *prior.conditions)]
    rules: dict[str, Json] = {}
    for id, condition in {_rule_id(name, condition): condition for name, condition in filings}.items():
        short = f"Filed under {_text(condition.name, 80)}" if condition else "Filed as new"
        full = _text(condition.description, 800) if condition else "The agent cited no known condition."
        if len(full) > 1024 and condition:  # code scanning's limit, which escapes can pass
            full = _text(condition.description, 90)
        rules[id] = {"shortDescription": {"text": short}, "fullDescription": {"text": full}, "help": {"text": _HELP}}
    scores: dict[str, set[float | None]] = {}
    for case, first in zip(cases, firsts, strict=True):
        scores.setdefault(id := _rule_of(first), set()).add(_SCORES.get(case.severity))
        if id not in rules:
            about = first.claim.why_it_matters
            rules[id] = {
                "shortDescription": {
                    "text": f"{_text(first.claim.rule, 200)} of {_text(case.latest.tool or 'a scanner', 80)}"
                },
                "fullDescription": {"text": _text(about, 90)},
                "help": {"text": _text(about)},
            }
    # GitHub takes a score only from the rule, so a rule has one if all its results agree.
    for id, (score, *others) in scores.items():
        if score and not others:
            rules[id]["properties"] = {"security-severity": str(score), "tags": ["security"]}
    return [{"id": id, **rules[id]} for id in sorted(rules)]


def _notification(level: str, code: str, text: str) -> Json:
    return {"level": level, "descriptor": {"id": code}, "message": {"text": text}}


def _invocations(selection: Selection, more: list[Json]) -> Iterator[Json]:
    found = selection.reading.verification
    level = {"verified": "note", "incomplete": "warning", "failed": "error"}[found.result]
    notices = [_notification(level, f"ledger.{found.result}", words.banner(found.result, found.problems)), *more]
    if not selection.ids:
        notices.append(_notification("error", "ledger.no_runs", "There is no run to export, so no code was examined."))
        yield {"executionSuccessful": False, "toolConfigurationNotifications": notices}
    made, good = list[Json](), dict[object, Json]()
    for run in selection.runs(newest_first=True):
        for receipt in closings(run):
            invocation = _invocation(selection, run, receipt) | {"toolConfigurationNotifications": notices}
            if invocation["executionSuccessful"]:
                good.setdefault(_work(run), invocation)
            elif run.outcome in ("failed", "refused", "abandoned", "rejected") and (later := good.get(_work(run))):
                text = f"The earlier run {run.id} ended {run.outcome}. This one did its work again."
                later["toolExecutionNotifications"].append(_notification("warning", "run.repeated", text))
                continue
            made.append(invocation)
    yield from reversed(made)


def _work(run: RunView) -> object:
    """A model may stand in for another, and a scanner only for itself."""
    plan, part, frozen = run.start.agent, run.start.part, run.prior.frozen if run.prior else None
    scanner = tuple(plan.command) if plan and plan.kind == "sarif" else None
    piece = frozen.manifest.parts[part - 1] if part and frozen and not run.invalid else None
    return run.prior and (run.prior.name, run.prior.record.base), scanner, piece


def _invocation(selection: Selection, run: RunView, receipt: ReceiptView | None) -> Json:
    known = of_run(run, receipt)
    successful = (
        known["outcome"] in ("admitted", "no_findings")
        and known["basis"] == "recomputed"
        and run.outcome != "conflict"
        and selection.reading.verification.result != "failed"
    )
    unknown = " ".join(gap.text for gap in run_gaps(receipt))
    summary = f"Run {run.id}: {known['outcome']}. {words.meaning(run, receipt)} Not established: {unknown}"
    notes = [_notification("note" if successful else "error", f"run.{known['outcome']}", summary)]
    if code := known["failure_code"]:
        notes.append(_notification("error", code, _text(known["failure_message"] or "sealed")))
    for item in receipt.record.violations if receipt else ():
        message = _text("sealed" if known["sealed"] else item.message)
        notes.append(_notification("error", item.code, f"{item.finding or 'The answer'} was rejected: {message}"))
    for problem in run.problems:
        level = "error" if problem.state == "failed" else "warning"
        notes.append(_notification(level, problem.code, _text(problem.message)))
    notes += [_notification("warning", item.code, words.LOST_REVIEW) for item in run.lost_reviews]
    return {
        "executionSuccessful": successful,
        "exitCodeDescription": known["outcome"],
        "startTimeUtc": run.entry.created,
        **({"endTimeUtc": receipt.entry.created} if receipt else {}),
        "toolExecutionNotifications": notes,
        "properties": {name: known[name] for name in _OF_RUN},
    }


def _artifact(selection: Selection, prior: PriorView | None, path: str | None) -> Json:
    inside = selection.from_top(prior, path)
    if path is None:  # code scanning takes no result without a place
        return {"uri": ".", "uriBaseId": "%SRCROOT%"}
    return {"uri": quote(inside or str(path)), "uriBaseId": "%SRCROOT%" if inside else "CORPUS"}


def _filing(finding: FindingView) -> tuple[str, Condition | None]:
    prior = finding.receipt.run.prior
    return prior.name if prior else "", finding.cited


def _first(case: CaseView) -> FindingView:
    """A consumer knows an alert by its rule and fingerprints, so those are the first finding's for good."""
    return FindingView.of(case.book.finding(next(item for item in case.occurrences if not item.sealed)))


def _result(selection: Selection, case: CaseView, finding: FindingView) -> Json:
    claim, first = finding.claim, _first(case)
    filed, born = _rule_id(*_filing(first)), _artifact(selection, first.receipt.run.prior, first.path)
    prior, place = _placed(selection, case, finding)
    artifact = _artifact(selection, prior, place.path if place else finding.path)
    region = _region(place) if place else {"startLine": max(finding.line or 1, 1)}
    text = place.text[place.start : place.end] if place else claim.quote
    snippet = {} if escape.hides(text) or not text else {"snippet": {"text": text}}
    known, score, level = finding.fields(), _SCORES.get(case.severity), case.statement.level
    result = {
        "ruleId": _rule_of(first),
        "level": _LEVELS.get(case.severity, "warning") if case.severity or level in (None, "none") else level,
        **({"rank": score * 10} if score else {}),
        "message": {"text": " ".join(_sentences(selection, case, finding))},
        "locations": [{"physicalLocation": {"artifactLocation": artifact, "region": region | snippet}}],
        "partialFingerprints": {
            "evidenceLedgerCase/v1": case.id,
            FINGERPRINT: sha256("\0".join((filed, born["uri"], first.claim.quote)).encode()),
            "primaryLocationLineHash": f"{case.id}:1",  # the only one that GitHub reads
        },
        "suppressions": list(_suppressions(case)),
        "properties": {
            "case": case.id,
            "status": case.status,
            "evidence": finding.evidence,
            "severity": case.severity,
            **({"security-severity": str(score)} if score else {}),
            "occurrences": len(case.occurrences),
            "run": finding.receipt.run.id,
            "receipt_sha256": finding.receipt.entry.sha256,
            "basis": finding.receipt.basis,
            "file_sha256": place.sha256 if place else None,
            **of_code(prior),
            **{name: known[name] for name in _OF_FINDING},
        },
    }
    if claim.repair and place and text == claim.quote and not escape.hides(claim.repair.after):
        replacement = {"deletedRegion": region, "insertedContent": {"text": claim.repair.after}}
        result["fixes"] = [
            {
                "description": {"text": "The agent's proposal. The rules do not run it."},
                "artifactChanges": [{"artifactLocation": artifact, "replacements": [replacement]}],
            }
        ]
    return result


def _suppressions(case: CaseView) -> Iterator[Json]:
    for decision in case.state.decisions if case.status in ("dismissed", "wont_fix") else ():
        row = rows.decision_row(case.book, decision)
        known = {"status": row.status, "kind": row.kind, "record_sha256": row.sha256, "signer": row.signer}
        justification = inert(clip(row.because or row.status, 1000))
        yield {"kind": "external", "status": "accepted", "justification": justification, "properties": known}


def _region(place: QuotedText) -> Json:
    mark = int(place.text.startswith("\ufeff"))  # SARIF does not count a byte order mark
    return {
        "startLine": place.line,
        "startColumn": max(place.column - mark * (place.line == 1), 1),
        "endLine": place.end_line,
        "endColumn": place.end_column - mark * (place.end_line == 1),
    }


def _sentences(selection: Selection, case: CaseView, finding: FindingView) -> Iterator[str]:
    claim = finding.claim
    if selection.reading.verification.result == "failed":
        yield f"{words.RESULT_TITLE['failed']}."
    who = f"{_text(case.latest.tool, 80)} reports" if case.latest.tool else "An agent claims"
    yield f"{who} {_text(claim.condition, 120)} ({case.status}, {finding.evidence})."
    yield f"\n\nIt says: {_text(claim.why_it_matters)}"
    yield from (f"{words.dispute(it)}: {_text(it.because, 400)}" for it in case.evidence.disputes[:_ELSEWHERE])
    yield from (f"{_text(text, 200)}." for text in wording.grounds(case.evidence))
    if finding.receipt.basis != "recomputed":
        yield words.BASIS_TEXT[finding.receipt.basis]
    if results := finding.trial_results:
        yield f"Trials: {', '.join(results)}."
    yield from (PROBE_TEXT[probe] for probe in finding.probes)
    if verdicts := [item.review.verdict for item in finding.reviews if item.counts]:
        yield f"Reviews that count: {', '.join(verdicts)}."
    yield from (f"{words.elsewhere(item)}." for item in finding.elsewhere[-_ELSEWHERE:])
    if finding.receipt.run.lost_reviews:
        yield words.LOST_REVIEW
    if claim.repair and escape.hides(claim.repair.after):
        yield "Its repair holds invisible characters, and is not offered as a fix."
    yield f"This is {finding.id} of run {finding.receipt.run.id}, and case {case.id}, which is {case.status}."
    yield f"Not established: {' '.join(gap.text for gap in finding.gaps)}"
