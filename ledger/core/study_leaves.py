"""Matching the leaves of a log with the records of a study."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime

from ledger.core.format import sshsig
from ledger.core.format.study import Study
from ledger.core.sigsum.proofs import Range, checksum_of

_YEAR_9999 = 253_402_300_799


@dataclass(frozen=True)
class Leaves:
    """`order` gives the index of each record's first leaf, and `absent` lists the records that have none.

    `hidden` are the indexes of leaves under the study's submit keys that match no record. `other_plans` are those under
    the ledger's own keys that match no plan. Such a key may serve other ledgers, so these prove less.
    """

    order: dict[str, int]
    absent: list[str]
    hidden: list[int]
    other_plans: list[int]


def raw_keys(keys: Collection[str]) -> list[bytes]:
    """Return those of a ledger's keys that Sigsum can take."""
    return [sshsig.key_blob(key)[-32:] for key in keys if key.startswith(f"{sshsig.KEY_TYPE} ")]


def sort_leaves(found: Range, plan: Study, records: list[str], plans: Collection[str], keys: Collection[str]) -> Leaves:
    """`records` are the hashes of the plan, which comes first, and of its starts and receipts."""
    assert plan.log
    own, *runs = records
    by_checksum = {checksum_of(id): id for id in runs}
    order: dict[str, int] = {}
    hidden = []
    for index, checksum in found.signed_by(plan.log.submitters):
        if checksum in by_checksum:
            order.setdefault(by_checksum[checksum], index)
        else:
            hidden.append(index)
    for index, checksum in found.signed_by(raw_keys([plan.signer])):
        if checksum == checksum_of(own):
            order.setdefault(own, index)
    known = {checksum_of(id) for id in plans}
    others = [index for index, checksum in found.signed_by(raw_keys(keys)) if checksum not in known]
    return Leaves(order, [id for id in records if id not in order], hidden, others)


def as_instant(seconds: int | None) -> str | None:
    """Spell the time of a quorum. A policy that wants no witness gives none."""
    return datetime.fromtimestamp(min(seconds, _YEAR_9999), UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if seconds else None
