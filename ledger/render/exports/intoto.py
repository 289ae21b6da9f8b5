"""in-toto Statements in DSSE envelopes, one a line: one for each receipt, and one for each open run's start.

The subject is the record's file, never the code. Policy engines often ask only whether an artifact has an attestation,
and a run that failed must not vouch for the code that it was given.
"""

import base64
from collections.abc import Callable, Iterator
from typing import Any, Final

from ledger.core.format import sshsig
from ledger.render.exports import escape
from ledger.store.reading import ReceiptView, RunView
from ledger.views.finding import closings, findings_of, trial_result
from ledger.views.selection import Selection, of_run, run_gaps, verification

STATEMENT: Final = "https://in-toto.io/Statement/v1"
PAYLOAD: Final = "application/vnd.in-toto+json"
PREDICATE: Final = "urn:evidence-ledger:attestation:1"


def envelopes(selection: Selection, key: str, sign_raw: Callable[[bytes], bytes]) -> Iterator[str]:
    verified = verification(selection)
    # Go's DSSE library derives this same id from a key, and skips a signature that has any other.
    keyid = sshsig.fingerprint(key)
    for run in selection.runs_and_trials():
        for receipt in closings(run):
            payload = escape.json_line(_statement(run, receipt, verified)).encode()
            signature = sign_raw(b"DSSEv1 %d %b %d %b" % (len(PAYLOAD), PAYLOAD.encode(), len(payload), payload))
            envelope = {
                "payloadType": PAYLOAD,
                "payload": base64.b64encode(payload).decode(),
                "signatures": [{"keyid": keyid, "sig": base64.b64encode(signature).decode()}],
            }
            yield escape.json_line(envelope) + "\n"


def _statement(run: RunView, receipt: ReceiptView | None, verified: dict[str, Any]) -> dict[str, Any]:
    entry = receipt.entry if receipt else run.entry
    plan = run.start.trial
    trial = plan and {"run": plan.run, "finding": plan.finding, "result": trial_result(run, receipt)}
    return {
        "_type": STATEMENT,
        "subject": [{"name": entry.path, "digest": {"sha256": entry.sha256}}],
        "predicateType": PREDICATE,
        "predicate": {
            "kind": run.kind,
            **of_run(run, receipt),
            "not_established": [gap.to_json() for gap in (receipt.gaps if receipt else run_gaps(None))],
            "findings": [finding.fields() for finding in findings_of(receipt)] if receipt else [],
            "trial": trial,
            "verification": verified,
        },
    }
