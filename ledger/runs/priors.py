"""A prior's versions, and the commits that hold them."""

import re
from contextlib import suppress

from ledger.core.errors import UsageError
from ledger.core.format import layout
from ledger.core.format.records import Prior
from ledger.core.verify.tree import blob_id
from ledger.store import files
from ledger.store.journal import Change
from ledger.store.records import OpenPrior, Signed
from ledger.store.repository import Repository
from ledger.store.writer import Writer


def committed_versions(repo: Repository, name: str, head: str | None) -> dict[str, str]:
    """Return the lineage's files in `head`. A version that the work tree lacks is an error, not a way around it."""
    committed = repo.committed(head, layout.lineage_folder(name))
    for path in committed:
        if layout.is_record(path) and not (repo.root / path).exists():
            raise UsageError("prior.damaged", f"{path} is committed, but missing here. Run `ledger recover`.")
    return committed


def versions(writer: Writer, name: str) -> list[Signed[Prior]]:
    committed_versions(writer.repo, name, writer.repo.head())
    return [item for item in writer.store.priors(name) if writer.accepted(item)]


def open_for_run(writer: Writer, reference: str) -> OpenPrior:
    item = writer.store.find_prior(reference, writer.accepted)
    if not writer.accepted(item):
        raise UsageError(
            "signer.removed", f"{item.path} was signed by a removed key, and not accepted. Name another by its hash."
        )
    return writer.store.open_prior(item)


def commit_of(repo: Repository, item: Signed[Prior], head: str | None) -> str | None:
    """Return the commit that added the prior, or None unless `head` holds it whole."""
    committed = committed_versions(repo, item.record.name, head)
    needed = [item.path + layout.SIGNATURE, *(layout.beside(item.path, file.name) for file in item.record.evidence)]
    if head is None or committed.get(item.path) != blob_id(item.data, repo.algorithm):
        return None
    if not all(path in committed for path in needed):
        return None
    # Finding the commit walks all history since, so the answer is kept for as long as history only grows.
    memo = repo.state / "prior-commits" / item.sha256
    commit, _, seen = (files.read_or_none(memo) or b"").decode(errors="replace").partition(" ")
    whole = all(re.fullmatch(f"[0-9a-f]{{{len(head)}}}", id) for id in (commit, seen))
    if not whole or not repo.git.is_ancestor(seen, head):
        commit = repo.git.text("rev-list", "-1", head, "--", repo.prefix + item.path)
    with suppress(OSError):
        files.replace(memo, f"{commit} {head}".encode())
    return commit


def uncommitted_files(writer: Writer, item: Signed[Prior]) -> dict[str, bytes]:
    """Return what must be committed for the prior and its ancestors to be whole."""
    from ledger.store import restore

    return restore.plan(writer.repo, only=item.sha256).files


def commit_late(writer: Writer, item: Signed[Prior]) -> str:
    return writer.commit(Change(f"Freeze the prior {item.record.name}", uncommitted_files(writer, item)))
