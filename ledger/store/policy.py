"""What a reader brings to a verification: pins, trusted keys and demands."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import cast, get_args

from ledger.core.errors import UsageError, suggestion
from ledger.core.format import limits, sigsum
from ledger.core.verify.audit import Policy, Requirement
from ledger.documents import decode, lines
from ledger.options import StrPath, Trust, VerifyOptions, several
from ledger.store import files


def read_policy(trust: Trust) -> Policy:
    given = VerifyOptions.of(trust)
    hashes = tuple(dict.fromkeys(pin.strip().lower().removeprefix("sha256:") for pin in given.pins))
    for pin in hashes:
        if not re.fullmatch(r"[0-9a-f]{64}", pin):
            raise UsageError("pin.malformed", f"--pin {pin}: give all 64 hex digits of a record's SHA-256.")
    required = frozenset(given.require)
    for what in required - set(known := get_args(Requirement)):
        raise UsageError(
            "require.unknown", f"--require {what}: choose from {', '.join(known)}.{suggestion(what, known)}"
        )
    roots = None
    if given.timestamp_roots is not None:
        from ledger.core.verify import timestamps

        data = files.read_input(given.timestamp_roots, limits.DRAFT_BYTES, "timestamp roots")
        roots = timestamps.load_roots(data, os.fspath(given.timestamp_roots))
    logs = None
    if given.log_policy is not None:
        logs = read_log_policy(given.log_policy)
    trusted = _keys(given.signers) or None
    return Policy(
        hashes, trusted, _keys(given.reviewers), cast(frozenset[Requirement], required), roots, given.schemas, logs
    )


def _keys(paths: Iterable[StrPath]) -> frozenset[str]:
    from ledger.store.keys.key_lists import read_public_keys

    return frozenset(
        key
        for path in several(paths)
        for key in read_public_keys(files.read_input(path, limits.DRAFT_BYTES, "list of keys"), path)
    )


def read_log_policy(path: Path) -> sigsum.LogPolicy:
    try:
        data = files.read_input(path, sigsum.POLICY_BYTES, "log policy")
        if len(data) > sigsum.POLICY_BYTES:  # it has been cut, and may be shorter than the limit as text
            raise sigsum.BadPolicy(f"it is longer than {sigsum.POLICY_BYTES // limits.KIB} KiB")
        return sigsum.parse_policy("\n".join(lines(decode(data, "strict"))))
    except (sigsum.BadPolicy, UnicodeDecodeError) as error:
        why = error if isinstance(error, sigsum.BadPolicy) else "it is not UTF-8 text"
        raise UsageError("log.policy", f"{path} is not a Sigsum policy: {why}.") from None
