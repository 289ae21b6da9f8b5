"""What the reader asks for: pins, signers, timestamps and requirements."""

from collections import Counter

from ledger.core.format import layout, sshsig
from ledger.core.format.graph import ancestry
from ledger.core.format.records import Timestamp
from ledger.core.verifier.links import covered_by
from ledger.core.verifier.state import Audit


def check_pins(audit: Audit) -> None:
    for pin in audit.policy.pins:
        if pin not in audit.entries:
            message = f"The pinned record {pin} is not here: this ledger was cut short or rebuilt, or is another one."
            audit.problems.fail(None, "pin.missing", message)


def signatures_by_key(audit: Audit) -> Counter[str]:
    return Counter(entry.signer for entry in audit.entries.values() if entry.counted and entry.type != "Review")


def check_signers(audit: Audit) -> None:
    trusted = audit.policy.signers
    if trusted is None:
        return
    for key, count in signatures_by_key(audit).items():
        if key not in trusted:
            message = (
                f"--signer does not list the key {sshsig.fingerprint(key)}, which signed {count:,} of the records."
            )
            audit.problems.fail(None, "signer.untrusted", message)


def check_timestamps(audit: Audit) -> None:
    """A verified token dates its subject, and with it every record that the subject fixes."""
    problems, roots = audit.problems, audit.policy.timestamp_roots
    dated, unchecked = [], 0
    for entry, stamp in audit.kept(Timestamp):
        from ledger.core.verifier import tokens

        subject = audit.entries.get(stamp.subject)
        token = audit.evidence(entry, stamp, layout.TOKEN)
        if not any(item.name == layout.TOKEN for item in stamp.evidence):
            problems.fail(entry, "timestamp.invalid", "It holds no token.")
        if token is None or subject is None or (stamped := audit.file(subject.path, subject.sha256)) is None:
            continue
        result = tokens.check_token(token, stamped, roots)
        if result.state == "invalid":
            problems.fail(entry, "timestamp.invalid", f"The token is not valid: {result.reason}.")
        elif result.state == "verified" and result.time:
            dated.append((result.time, stamp.subject))
        elif roots is None:
            unchecked += 1
        else:
            problems.unchecked(entry, "timestamp.untrusted", f"The token proves nothing here: {result.reason}.")
    if unchecked:
        message = f"Without --timestamp-roots, no timestamp proves anything. The ledger holds {unchecked:,}."
        problems.notice(None, "timestamp.unchecked", message)
    for time, id in sorted(dated):
        for covered in ancestry([id], lambda id: () if id in audit.times else covered_by(audit, id)):
            audit.times.setdefault(covered, time)


def check_requirements(audit: Audit) -> None:
    required = audit.policy.require
    for run in audit.counted_runs() if required else ():
        if "separate-commit" in required and run.order != "separate":
            message = f"Prior, start and receipt must be in commits of their own, in order. Git's order is {run.order}."
            audit.problems.fail(run.start, "require.separate_commit", message)
        last = [closing.entry for closing in run.closings] or [run.start]
        if "timestamp" in required and any(entry.sha256 not in audit.times for entry in last):
            message = "No timestamp that verifies against --timestamp-roots covers this run to its end."
            audit.problems.fail(run.start, "require.timestamp", message)
