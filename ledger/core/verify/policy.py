"""What the reader asks for: pins, signers, timestamps and requirements."""

from collections import Counter
from collections.abc import Iterator

from ledger.core.format import layout, sshsig
from ledger.core.format.records import Timestamp, ancestry
from ledger.core.verify.audit import Audit
from ledger.core.verify.links import covered_by
from ledger.core.verify.problems import Found, failed, notice, unchecked


def check_pins(audit: Audit) -> Iterator[Found]:
    for pin in audit.policy.pins:
        if pin not in audit.entries:
            message = f"The pinned record {pin} is not here: this ledger was cut short or rebuilt, or is another one."
            yield failed(None, "pin.missing", message)


def check_successors(audit: Audit) -> Iterator[Found]:
    """A pin from before a successor says nothing of the successor's key."""
    pins, signers = audit.policy.pins, audit.policy.signers or ()
    for entry in (audit.entries[id] for id in (audit.keys.successors if audit.keys else ()) if id in audit.entries):
        heads = ", ".join(id[:12] for id in entry.parents)
        message = f"This ledger succeeds another, whose heads were {heads}. No key of that ledger vouches for it."
        pinned = entry.sha256 in ancestry(pins, lambda id: covered_by(audit, id))
        if pins and not pinned and entry.signer not in signers:
            yield unchecked(entry, "keys.successor_unvouched", f"{message} Nor does any of your pins.")
        else:
            yield notice(entry, "keys.successor", message)


def signatures_by_key(audit: Audit) -> Counter[str]:
    return Counter(entry.signer for entry in audit.entries.values() if entry.counted and entry.type != "Review")


def check_signers(audit: Audit) -> Iterator[Found]:
    trusted = audit.policy.signers
    if trusted is None:
        return
    for key, count in signatures_by_key(audit).items():
        if key not in trusted:
            message = (
                f"--signer does not list the key {sshsig.fingerprint(key)}, which signed {count:,} of the records."
            )
            yield failed(None, "signer.untrusted", message)


def check_timestamps(audit: Audit) -> tuple[list[Found], dict[str, str]]:
    """A verified token dates its subject, and with it every record that the subject fixes."""
    roots = audit.policy.timestamp_roots
    problems, dated, rootless = [], [], 0
    for entry, stamp in audit.kept(Timestamp):
        from ledger.core.verify import timestamps

        subject = audit.entries.get(stamp.subject)
        token = audit.evidence(entry, stamp, layout.TOKEN)
        if not any(item.name == layout.TOKEN for item in stamp.evidence):
            problems.append(failed(entry, "timestamp.invalid", "It holds no token."))
        if token is None or subject is None or (stamped := audit.file(subject.path, subject.sha256)) is None:
            continue
        result = timestamps.check_token(token, stamped, roots)
        if result.state == "invalid":
            problems.append(failed(entry, "timestamp.invalid", f"The token is not valid: {result.reason}."))
        elif result.state == "verified" and result.time:
            dated.append((result.time, stamp.subject))
        elif roots is None:
            rootless += 1
        else:
            problems.append(unchecked(entry, "timestamp.untrusted", f"The token proves nothing here: {result.reason}."))
    if rootless:
        message = f"Without --timestamp-roots, no timestamp proves anything. The ledger holds {rootless:,}."
        problems.append(notice(None, "timestamp.unchecked", message))
    times: dict[str, str] = {}
    for time, id in sorted(dated):
        for covered in ancestry([id], lambda id: () if id in times else covered_by(audit, id)):
            times.setdefault(covered, time)
    return problems, times


def check_requirements(audit: Audit) -> Iterator[Found]:
    required = audit.policy.require
    for run in audit.counted_runs() if required else ():
        if "separate-commit" in required and (order := audit.order.get(run.id, "unknown")) != "separate":
            message = f"Prior, start and receipt must be in commits of their own, in order. Git's order is {order}."
            yield failed(run.start, "require.separate_commit", message)
        last = [closing.entry for closing in run.closings] or [run.start]
        if "timestamp" in required and any(entry.sha256 not in audit.times for entry in last):
            message = "No timestamp that verifies against --timestamp-roots covers this run to its end."
            yield failed(run.start, "require.timestamp", message)
