"""From a draft and a corpus folder to a prior's content. `freeze` signs that content, and `check` only uses it."""

import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ledger import agents
from ledger.core.errors import UsageError
from ledger.core.format import limits
from ledger.core.format.base import sha256
from ledger.core.format.prior import CorpusFile, Frozen, Manifest, Settings, SourceManifest
from ledger.core.format.runtime import AgentSpec
from ledger.core.protocols import parts, prompt
from ledger.core.protocols.versions import NEWEST_RULES
from ledger.drafts.change import PullRequest, require_same_folder
from ledger.drafts.draft import Draft, read_draft, read_source_manifest
from ledger.store import corpus, files, support
from ledger.store.secrets.credentials import Search

# The largest corpus that presentation = "auto" puts into the prompt: about 70,000 tokens.
AUTO_INLINE_BYTES = 256 * limits.KIB
# About 130,000 tokens, which is the whole context of many models.
_SERVER_BYTES = 512 * limits.KIB


@dataclass(frozen=True)
class Prepared:
    """`inline` holds an inline corpus's bytes, by hash. `base` is the commit that a change is compared with."""

    data: bytes
    draft: Draft
    folder: Path
    frozen: Frozen
    inline: dict[str, bytes]
    source: SourceManifest | None
    source_data: bytes | None
    base: str | None


def prepare(
    path: Path,
    folder: Path | None,
    manifest: Path | None,
    *,
    root: Path | None,
    search: Search | None = None,
    base: str | None = None,
    complete: bool = False,
    version: int = NEWEST_RULES,
    agent: AgentSpec | None = None,
    seen: corpus.Keep | None = None,
    in_parts: bool = False,
) -> Prepared:
    """`root` is the ledger's folder, if there is one; without it, `corpus` is taken from the draft's own folder.

    `version` is that of the rules and of the prompt, unless the draft names one. `agent` is one that is about to run,
    to which the presentation is fitted. `seen` is shown each file as it is read, and `search` masks credentials.
    `complete` refuses a change since `base` of which some code cannot be presented.
    """
    data = files.read_input(path, limits.DRAFT_BYTES, "draft")
    draft = read_draft(data, str(path))
    settings, version = draft.settings, draft.rules or version
    prompt.check_settings(settings, version)
    if settings.agent:
        agents.check_spec(settings.agent, "inline" if draft.auto or in_parts else settings.presentation)
    if settings.challenger:
        agents.check_spec(settings.challenger)
    if in_parts and version < 3:
        raise UsageError("draft.invalid", f"--parts needs the newest prompt. Take `rules = {version}` out of {path}.")
    if base is not None and manifest:
        raise UsageError("usage", "--base and --manifest each choose the files. Give one of them.")
    written = corpus_folder(path, settings.corpus, folder, root)
    folder = Path(os.path.realpath(written))
    if base is not None and complete and root and (top := corpus.repository(root)):
        require_same_folder(base, written, top)
    source = SourceManifest(sha256=draft.manifest_sha256, checked=False) if draft.manifest_sha256 else None
    listed = source_data = None
    if manifest:
        source_data = files.read_input(manifest, limits.DRAFT_BYTES, "manifest")
        listed = read_source_manifest(source_data, str(manifest))
        if source and source.sha256 != sha256(source_data):
            raise UsageError(
                "manifest.mismatch",
                f"{manifest}: its SHA-256 is {sha256(source_data)}, but {path} names {source.sha256}. "
                "Give the manifest that the draft was written for, byte for byte.",
            )
        source = SourceManifest(sha256=sha256(source_data), checked=True)
        settings = settings.model_copy(update={"verification": settings.verification or listed.verification})

    def read(file: CorpusFile) -> bytes:
        content = inline.get(file.sha256) or file.presented(files.read_or_none(folder / file.path))
        if content is None:
            raise UsageError("corpus.changed", f"{file.path} changed while it was being read. Try again.")
        return content

    def note(entry: dict[str, Any], content: bytes) -> None:
        if b"\r" in content and b"\r\n" in content:  # the first test only saves time
            crlf.add(entry["path"])
        finder.see(entry["path"], content)
        if seen:
            seen(entry, content)

    finder = search or Search()
    crlf: set[str] = set()
    inline: dict[str, bytes] = {}
    only = [file.path for file in listed.files] if listed else None
    scan = partial(corpus.scan, folder, settings, note, only=only)
    changed = (
        PullRequest.since(base, folder, root=root, complete=complete) if base is not None and folder.is_dir() else None
    )
    # A scanner reads the whole tree, and is compared with what it reports on the base.
    scanner = any(it and it.kind == "sarif" for it in (agent, settings.agent))
    partly = changed and not scanner
    found = changed.manifest(lambda among: scan(among=among), settings, read, finder) if changed and partly else scan()
    if changed and scanner:
        changed.require_all_given(found, settings)
    if listed and (change := corpus.describe_change(Manifest(files=listed.files), found, folder)):
        raise UsageError("manifest.corpus_differs", f"{folder} is not the corpus that {manifest} lists ({change}).")
    found = finder.masked(found, read)
    if not any(file.size for file in found.files):
        raise UsageError(
            "corpus.empty",
            f"The corpus {folder} holds no text to present (files not covered: {len(found.not_covered):,}). "
            "Check the path, `include`, `exclude` and git's ignore rules.",
        )
    if scanner or in_parts:  # a scanner may find credentials, and each part's run stores its own files
        settings = settings.model_copy(update={"presentation": "workspace"})
    else:
        settings = _presented(settings, found, agent or settings.agent, auto=draft.auto)
    if settings.presentation == "inline":
        inline.update((file.sha256, read(file)) for file in found.files)
    elif version > 1:
        found = found.model_copy(update={"crlf": [file.path for file in found.files if file.path in crlf]})
    if version > 1:
        found = support.added(found, folder, settings, root, always=version > 2)
    frozen = Frozen(draft.conditions, settings, found, read, version, version)
    if in_parts:
        frozen = replace(frozen, manifest=found.model_copy(update={"parts": parts.plan(frozen)}))
    return Prepared(data, draft, folder, frozen, inline, source, source_data, changed.base if changed else None)


def _presented(settings: Settings, manifest: Manifest, agent: AgentSpec | None, *, auto: bool) -> Settings:
    size = sum(file.size for file in manifest.files)
    if auto and size > _SERVER_BYTES and not _can_read(agent):
        message = f"The corpus has {size:,} bytes, and this agent cannot read files, so all would be in one prompt."
        raise UsageError("corpus.too_large", f'{message} Scan with --parts, or set presentation = "inline".')
    if auto and (size + len(manifest.diff) <= AUTO_INLINE_BYTES or not _can_read(agent)):
        settings = settings.model_copy(update={"presentation": "inline"})
    if settings.presentation == "inline" and size > limits.INLINE_CORPUS_BYTES:
        raise UsageError(
            "corpus.too_large",
            f"An inline corpus is limited to {limits.INLINE_CORPUS_BYTES // limits.MIB} MiB. Scan with --parts, "
            'narrow it with `include` or `exclude`, or set presentation = "workspace".',
        )
    return settings


def _can_read(agent: AgentSpec | None) -> bool:
    try:
        if agent:
            agents.check_spec(agent, "workspace")
    except UsageError:
        return False
    return True


def corpus_folder(draft: Path, written: str | None, given: Path | None, root: Path | None) -> Path:
    if given is not None:
        return given
    if not written or "\0" in written:
        raise UsageError("corpus.missing", f'{draft}: it names no corpus. Add corpus = "FOLDER", or give --corpus.')
    written = os.path.expanduser(written.replace("\\", "/"))
    bases = [root] if root else [draft.parent, Path()]
    return next((base for base in bases if (base / written).is_dir()), bases[0]) / written
