"""Recorded facts in words, for the terminal and the report alike."""

import json
import shlex
from collections.abc import Sequence
from typing import Any

from ledger import wording
from ledger.core.format.challenge import ChallengeReport
from ledger.core.format.trial import Isolation, Step, TrialReport
from ledger.core.verify.reviews import STANDING_TEXT
from ledger.render import words
from ledger.views.show import FindingDetail, ReceiptDetail, ReviewDetail, RunDetail
from ledger.wording import PROBE_TEXT, REASON_TEXT, RESULT_TEXT, clip, count, file_and_line

_MAKERS_TRUST = {
    "trusted": "a reviewer whom the maker of this report trusts",
    "unvouched": "unvouched: neither the prior nor the maker of this report names this key",
}


def meaning(label: str) -> str:
    """Explain an outcome, or a trial's result."""
    return words.OUTCOME_TEXT.get(label) or RESULT_TEXT.get(label) or words.CHALLENGE_TEXT.get(label, "")


def about(run: RunDetail) -> list[tuple[str, str]]:
    """What the start says."""
    facts = [("Started", f"{words.when(run.created)} UTC, by the signer's clock")]
    facts += [("Corrects", f"run {run.corrects}, whose rejected answer it was shown")] if run.corrects else []
    if plan := run.agent:
        named = ", ".join(filter(None, (plan.spec.kind, plan.spec.model)))
        facts.append(("Agent", f"{named}: {shlex.join(plan.command)}" if plan.command else named))
        if caveat := wording.caveat(plan):
            facts.append(("Caveat", caveat))
    elif run.kind != "trial" and not run.sealed:
        facts.append(("Agent", "driven by the operator's own script"))
        facts += [("Model", f"{run.model}, on the operator's word")] if run.model else []
    return facts + [("Earlier", f"{words.SET_ASIDE} It is {item.sha256[:12]}.") for item in run.set_aside]


def order(run: RunDetail) -> str:
    if run.order == "separate" and not run.receipts:
        return "The prior and the start were committed separately, in that order. There is no receipt."
    return words.ORDER_TEXT[run.order]


def ending(receipt: ReceiptDetail) -> list[tuple[str, str]]:
    """What a receipt says of how the run went."""
    ran, runtime = receipt.execution, receipt.runtime
    usage = runtime.usage if runtime else None
    calls = runtime.tool_call_count if runtime else None
    tools = ", ".join(dict.fromkeys(call.name for call in (runtime and runtime.tool_calls) or ()))
    facts: dict[str, Sequence[object]] = {
        "Ended": [
            ran.exit_code is not None and f"exit {ran.exit_code}",
            ran.signal is not None and f"signal {ran.signal}",
            ran.milliseconds is not None and f"after {ran.milliseconds // 1000:,}.{ran.milliseconds % 1000 // 100} s",
            ran.isolated is not None and ("isolated" if ran.isolated else "not isolated"),
        ],
        "Runtime": [
            ran.version and f"version {ran.version}",
            runtime and runtime.model,
            usage and usage.input_tokens is not None and f"{usage.input_tokens:,} tokens in",
            usage and usage.output_tokens is not None and f"{usage.output_tokens:,} out",
            usage and usage.cost_usd is not None and f"${usage.cost_usd:.4f}",
            calls is not None and count(calls, "tool call") + (f" ({tools})" if tools else ""),
        ],
        "Sessions": [f"{it.id} ({it.role}, from {it.source})" for it in receipt.sessions],
        "Checked first": [receipt.checks and f"{count(receipt.checks, 'answer')}, against the rules"],
        "Unwrapped": receipt.unwrapped,
        "Masked": [it.name for it in receipt.not_retained if it.reason == "masked"],
        "Not kept": [f"{it.name} ({it.reason})" for it in receipt.not_retained if it.reason != "masked"],
    }
    joined = {name: ", ".join(part for part in parts if isinstance(part, str)) for name, parts in facts.items()}
    return [(name, text) for name, text in joined.items() if text]


def filing(finding: FindingDetail) -> str:
    """Say how the agent classifies a finding."""
    claim = finding.said
    text = words.NOVELTY_TEXT.get(claim.novelty) or f'"{clip(claim.novelty, 40)}", which is no class'
    if claim.known_condition_id and not finding.cited:
        unknown = any(it.code == "novelty.unknown_reference" for it in finding.violations)
        text += f', citing "{clip(claim.known_condition_id, 40)}"' + ", which the prior does not have" * unknown
    return text


def further(finding: FindingDetail) -> list[tuple[str, str]]:
    """The optional parts of a claim, each under a heading. The texts are the agent's."""
    claim = finding.said
    scanner = ", ".join(filter(None, (claim.rule, claim.level and f"level {claim.level}")))
    parts = [
        ("The scanner's rule", scanner),
        ("Severity, on its own word", claim.severity and finding.claim.get("severity")),
    ]
    for place in claim.related:
        parts.append((f"It also quotes {clip(place.path, 200)}", place.quote))
        parts += [] if place.after is None else [("Its repair replaces that with", place.after or "(nothing)")]
    if claim.reproducer:
        parts.append(("Its reproducer, which only a trial runs", claim.reproducer.command))
        parts += [(f"The reproducer's file {path}", text) for path, text in claim.reproducer.files.items()]
    return [(heading, text) for heading, text in parts if isinstance(text, str) and text]


def expectation(finding: FindingDetail) -> tuple[str, str] | None:
    """A heading, and the text that says what should happen. A scanner's result has its rule for that."""
    if not (source := finding.said.expected):
        return None if finding.said.rule or finding.claim is None else ("It names no source for what should happen", "")
    place = file_and_line(finding.expected.path or "", finding.expected.line) if finding.expected else source.path
    return f"What should happen, by {clip(place, 200)}", source.quote


def challenge_notes(report: ChallengeReport) -> list[str]:
    same = {True: "The same model made the finding.", False: "Another model made the finding."}
    notes = [same.get(report.same_model, "It is not known whether the same model made the finding.")]  # type: ignore[arg-type]
    if test := report.counter_test:
        notes.append(f"Its counter-test of the {test.refutes}: {wording.SUPPORT_TEXT[test.support]}")
        notes += [_isolation(test.isolation)] if test.isolation else []
    return notes + ["It wrote a reproducer, which only a trial runs."] * bool(report.reproducer)


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def malformed(finding: FindingDetail) -> bool:
    """Tell whether the claim has parts that its usual fields would not show."""
    return finding.claim is not None and any(item.code == "finding.shape" for item in finding.violations)


def trial_notes(report: TrialReport) -> list[str]:
    notes = [REASON_TEXT[report.reason]] if report.reason else []
    notes += words.tests(report)
    if report.probe:
        notes.append(f"Probe: {report.probe}. {PROBE_TEXT[report.probe]}")
    if not report.frozen:
        notes.append("The command was chosen after the finding was known.")
    return [*notes, _isolation(report.isolation)]


def _isolation(isolation: Isolation) -> str:
    if isolation.sandbox == "none":
        return "No sandbox was used."
    return f"Sandbox: {isolation.sandbox}, network {isolation.network}, {isolation.files} files in reach."


def step(item: Step) -> tuple[str, str, str, str]:
    """Return what ran, on which copy, how it ended, and its command line."""
    name = f"probe of {item.condition}" if item.condition else item.command
    return name, words.copy(item), words.ending(item), shlex.join(item.argv)


def standing(review: ReviewDetail, *, published: bool = False) -> str:
    """In a published report, the one who chose whom to trust is not the reader."""
    text = (STANDING_TEXT | (_MAKERS_TRUST if published else {}))[review.standing]
    return text if review.counts else f"{text}. It does not count"
