"""What a reader brings to a verification: pins, trusted keys and demands."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import cast, get_args

from ledger.arguments import StrPath, several
from ledger.core.format import limits
from ledger.core.format.errors import UsageError, suggestion
from ledger.core.verifier.audit import Policy, Requirement
from ledger.storage import files


def read_policy(
    pins: Iterable[str] = (),
    signers: Iterable[StrPath] = (),
    reviewers: Iterable[StrPath] = (),
    require: Iterable[str] = (),
    timestamp_roots: StrPath | None = None,
    schemas: bool = False,
    log_policy: StrPath | None = None,
) -> Policy:
    hashes = tuple(dict.fromkeys(pin.strip().lower().removeprefix("sha256:") for pin in several(pins)))
    for pin in hashes:
        if not re.fullmatch(r"[0-9a-f]{64}", pin):
            raise UsageError("pin.malformed", f"--pin {pin}: give all 64 hex digits of a record's SHA-256.")
    required = frozenset(several(require))
    for what in required - set(known := get_args(Requirement)):
        raise UsageError(
            "require.unknown", f"--require {what}: choose from {', '.join(known)}.{suggestion(what, known)}"
        )
    roots = None
    if timestamp_roots is not None:
        from ledger.core.verifier import tokens

        data = files.read_input(timestamp_roots, limits.DRAFT_BYTES, "timestamp roots")
        roots = tokens.load_roots(data, os.fspath(timestamp_roots))
    logs = None
    if log_policy is not None:
        from ledger.drafts.plan import read_log_policy

        logs = read_log_policy(Path(log_policy))
    trusted = _keys(signers) or None
    return Policy(hashes, trusted, _keys(reviewers), cast(frozenset[Requirement], required), roots, schemas, logs)


def _keys(paths: Iterable[StrPath]) -> frozenset[str]:
    from ledger.core.format.keyfiles import read_public_keys

    return frozenset(
        key
        for path in several(paths)
        for key in read_public_keys(files.read_input(path, limits.DRAFT_BYTES, "list of keys"), path)
    )
