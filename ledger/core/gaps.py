"""What a receipt leaves unestablished, under version 1 of the rules.

`verify` derives these codes again, so the conditions are permanent. The texts may be improved, and views show these
texts in place of the recorded ones, which nothing checks.
"""

from typing import Final

from ledger.core import decoders
from ledger.core.conclusion import Conclusion
from ledger.core.format.frozen import Frozen
from ledger.core.format.receipt import Finding, Gap, Outcome
from ledger.core.format.records import Prior, Start

TEXT: Final = {
    "classification": "That the finding is filed correctly: new, or an instance of the condition that it cites.",
    "consequence": "That the quoted code does what the finding says, or that it matters.",
    "repair_works": "That the proposed repair works. The rules do not run it.",
    "rejected_claims": "Whether what was rejected is true or false. It broke a rule of form.",
    "absence_of_faults": "That the code is free of faults. The agent only reported none.",
    "no_result": "Anything about the code. The run gave no usable answer.",
    "attested_failure": "That the run ended as recorded. Only the signer attests to it.",
    "completeness": "That the agent found all there is to find.",
    "not_covered": "Anything about the files that the manifest lists as not covered.",
    "files_read": "That the agent read the files. It was given a list of them.",
    "prior_superseded": "That a finding is new against the newest prior. This run used a superseded one.",
    "source_manifest": "That the corpus is the one whose manifest the draft names. That manifest was not given.",
    "tool_use": "Which tools the agent used, if any. Its runtime gave no trace of them.",
    "session": "Which session this was. No session id was given.",
    "agent_identity": "That the answer came from the agent or model named.",
    "no_unrecorded_runs": "That there were no other runs, such as a rehearsal, outside the ledger.",
    "independent_time": "When the run took place. Dates are the signer's own claim.",
    "not_recorded": "Anything to a third party. This check was neither signed nor recorded.",
    **decoders.GAP_TEXT,
}

Key = tuple[str, str | None]

OF_FAILED_TRIAL: Final[list[Key]] = [("no_result", None), ("attested_failure", None), ("independent_time", None)]

_BY_OUTCOME: Final = {"admitted": (), "rejected": ("rejected_claims",), "no_findings": ("absence_of_faults",)}


def of_answer(outcome: Outcome, findings: list[Finding], frozen: Frozen) -> list[Key]:
    keys: list[Key] = []
    for finding in findings:
        if finding.admitted:
            keys += [("classification", finding.id), ("consequence", finding.id)]
            if finding.claim["repair"] is not None:
                keys.append(("repair_works", finding.id))
    codes = [*_BY_OUTCOME.get(outcome, ("no_result",)), "completeness"]
    if frozen.manifest.not_covered:
        codes.append("not_covered")
    return keys + [(code, None) for code in codes]


def of_run(prior: Prior, frozen: Frozen, start: Start, found: Conclusion, *, sessions: bool) -> list[Key]:
    applies = {
        "attested_failure": found.failure is not None,
        "files_read": frozen.settings.presentation == "workspace",
        "prior_superseded": bool(start.superseded_by),
        "source_manifest": prior.source_manifest is not None and not prior.source_manifest.checked,
        "tool_use": not found.decoded.traced,
        "session": not sessions,
        "agent_identity": True,
        "no_unrecorded_runs": True,
        "independent_time": True,
    }
    codes = [*(code for code in applies if applies[code]), *found.decoded.gaps]
    return of_answer(found.outcome, found.findings, frozen) + [(code, None) for code in codes]


def spell(keys: list[Key]) -> list[Gap]:
    return [Gap(code=code, text=TEXT[code], finding=finding) for code, finding in keys]
